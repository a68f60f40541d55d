"""Telling customers about their bookings: by text, or by asking staff to ring them."""
