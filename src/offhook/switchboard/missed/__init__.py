"""Missed calls: sealed notes, and alerts to paired devices."""
