"""Bookings as iCalendar events, and others' events as taken time (RFC 5545). No I/O."""

from collections.abc import Iterator
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from icalendar import Calendar, Component, Event

from offhook.business.desk import Booking
from offhook.business.desk.hours import DAY_SECONDS, Span, moment
from offhook.business.desk.schedule import Busy, Occupied
from offhook.business.desk.services import ServiceSettings
from offhook.conversation.records.ical import printable
from offhook.errors import needs_extra
from offhook.runtime import clock

with needs_extra("caldav", "The CalDAV desk"):
    import recurring_ical_events

_LAST_SECOND = time(23, 59, 59)
_PRIVATE = ("PRIVATE", "CONFIDENTIAL")


def widened(start: int, end: int) -> tuple[datetime, datetime]:
    """A span, widened for a search.

    All-day and floating times have no zone, and a search may place them up to a day off.
    """
    margin = DAY_SECONDS + 2 * 3600
    return datetime.fromtimestamp(start - margin, UTC), datetime.fromtimestamp(end + margin, UTC)


def occupied_times(
    ics: bytes, span: Span, zone: ZoneInfo, all_day_is_busy: bool
) -> Iterator[Occupied]:
    """Each occurrence that takes time, by its UID. Its location may name a provider or table."""
    calendar = Calendar.from_ical(ics)
    for series in calendar.events:
        _end_on_its_own_clock(series)
    for event in recurring_ical_events.of(calendar).between(*widened(*span)):
        # Calendar apps mark an all-day event as free unless told otherwise, even "CLOSED".
        takes_the_day = all_day_is_busy and not isinstance(event.start, datetime)
        if (takes_the_day or _word(event, "TRANSP") != "TRANSPARENT") and not is_cancelled(event):
            provider, start, end = time_of(event, zone)
            title = None if _word(event, "CLASS") in _PRIVATE else str(event.get("SUMMARY", ""))
            if start < end:
                yield Occupied("elsewhere", provider, start, end, str(event["UID"]), title)


def is_cancelled(event: Component) -> bool:
    return _word(event, "STATUS") == "CANCELLED"


def time_of(event: Event, zone: ZoneInfo) -> Busy:
    return event.location, _second(event.start, zone), _second(event.end, zone)


def new_event(uid: str, booking: Booking, service: ServiceSettings) -> Calendar:
    details = {
        "Reference": booking.reference,
        "Phone": booking.contact,
        "Reason": service.reasons.get(booking.reason or ""),
        "Note": booking.note,
    }
    event = Event()
    event.add("UID", uid)
    event.add("SUMMARY", printable(f"{booking.name}: {service.name}"))
    event.add("DESCRIPTION", "\n".join(printable(f"{k}: {v}") for k, v in details.items() if v))
    set_time(event, booking)
    calendar = Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//Offhook//Desk//EN")
    calendar.add_component(event)
    return calendar


def set_time(event: Event, booking: Booking) -> None:
    """Set an event's time. Whatever else a person has added to it stays."""
    start = booking.start.astimezone(UTC)
    event.pop("DURATION", None)
    event.start, event.end = start, start + timedelta(minutes=booking.duration_minutes or 0)
    event.DTSTAMP = clock.now()
    if booking.provider:
        event.location = booking.provider


def _end_on_its_own_clock(series: Event) -> None:
    """RFC 5545 wants a timed series' UNTIL in UTC, yet apps write a date or a local time.

    A date includes the whole of that day. Left alone, either would be read as early as UTC has it.
    """
    for rule in series.rrules:
        start, (until, *_) = series.start, rule.get("UNTIL", [None])
        if until and until.year == MAXYEAR:  # apps write "for ever" so, and it would overflow
            del rule["UNTIL"]
        elif until and isinstance(start, datetime):
            last = until if isinstance(until, datetime) else datetime.combine(until, _LAST_SECOND)
            if last.tzinfo is None:
                zoned = start.tzinfo and last.replace(tzinfo=start.tzinfo).astimezone(UTC)
                rule["UNTIL"] = [zoned or last]


def _second(when: date, zone: ZoneInfo) -> int:
    """A date, or a time with no zone, is on the business's clocks."""
    if not isinstance(when, datetime):
        return moment(when, 0, zone)
    return int(when.replace(tzinfo=when.tzinfo or zone).timestamp())


def _word(event: Component, name: str) -> str:
    return str(event.get(name, "")).upper()
