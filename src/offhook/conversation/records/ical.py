"""A receipt as an iCalendar event (RFC 5545)."""

import uuid
from datetime import UTC, datetime, timedelta

from icalendar import Calendar, Event

from offhook.conversation.records.description import appointment_in
from offhook.errors import UsageError
from offhook.protocols.atep.receipt import Receipt

SEQUENCE_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
"""SEQUENCE must grow with each change and fit 32 bits, so it counts seconds from here."""

_STATUS = {"booked": "CONFIRMED", "rescheduled": "CONFIRMED", "cancelled": "CANCELLED"}


def to_ical(receipt: Receipt) -> bytes:
    """The receipts of one booking share a UID, so importing a later one updates the event."""
    appointment = appointment_in(receipt)
    if appointment is None or receipt.outcome not in _STATUS:
        raise UsageError("This receipt names no appointment, so it makes no calendar entry.")
    # With the card's URL in it, one business cannot overwrite the event of another.
    booking = f"{receipt.party.card or receipt.party.id}#{receipt.reference or receipt.session}"
    title = ": ".join(filter(None, [receipt.party.name, appointment.service]))
    notes = filter(None, [receipt.summary, appointment.instructions])
    start = appointment.start.astimezone(UTC)
    event = Event()
    event.add("UID", str(uuid.uuid5(uuid.NAMESPACE_URL, booking)))
    event.add("SEQUENCE", max(0, int((receipt.issued - SEQUENCE_EPOCH).total_seconds())))
    event.add("DTSTAMP", receipt.issued.astimezone(UTC))
    event.add("DTSTART", start)
    if appointment.duration_minutes:
        event.add("DTEND", start + timedelta(minutes=appointment.duration_minutes))
    event.add("STATUS", _STATUS[receipt.outcome])
    event.add("SUMMARY", printable(title))
    event.add("DESCRIPTION", "\n".join(map(printable, notes)))
    calendar = Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//Offhook//Receipt//EN")
    calendar.add_component(event)
    return bytes(calendar.to_ical())


def printable(text: str) -> str:
    """The text without control characters, which iCalendar and CalDAV's XML forbid."""
    return "".join(char if char.isprintable() else " " for char in text)
