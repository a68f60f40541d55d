"""A business's own bookings, from a spreadsheet or a calendar, and calls checked against them."""
