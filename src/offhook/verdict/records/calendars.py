"""Bookings as the events of an iCalendar file (RFC 5545)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import Any

import recurring_ical_events
from icalendar import Calendar, Component

from offhook.errors import InputError
from offhook.verdict.formats.fields import zone_named
from offhook.verdict.records.entries import (
    MAX_ENTRIES,
    TOO_MANY,
    Entry,
    Records,
    code_key,
    number_key,
    on_own_clock,
)

MAX_TITLE_CHARS = 60
MAX_TEXT_CHARS = 4000  # of an event, searched for a name, a number and a code
_DAY = timedelta(days=1)
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|\d\d?:\d\d|https?://\S+")
_NUMBER = re.compile(r"(?<!\w)\d(?:[ ().-]{0,2}\d){6,14}(?!\w)")
_CODE = re.compile(
    r"\b(?i:ref(?:erence)?|confirmation|code|booking id)(?i: code| number| no\.?)?[:# ]{1,3}"
    r"([A-Z\d][A-Z\d-]{2,20})\b"
)
_NAME = re.compile(r"(?im)^(?:name|customer|client|patient|guest|booked by|invitee) ?: ?(.+)")
_PARTY = re.compile(
    r"(?i)\b(?:party(?: of| size)?:?|table for|guests:|covers:) ?(\d{1,3})\b(?![:.]\d| ?[ap]m)"
    r"|(?<![:\d])\b(\d{1,3}) (?:guests|people|covers|pax)\b"
)
_CANCELLED_TITLE = re.compile(r"(?i)\W*(cancell?ed|annul[eé]e?|cancelad[ao])\b")


def read(
    files: Sequence[str | bytes], zone: tzinfo | None, days: tuple[date, date] | None = None
) -> Records:
    """Read a calendar's bookings.

    `days` are those that were asked for. Otherwise they run from the first event to the last.
    """
    with _understood():
        calendars = [each for ics in files for each in Calendar.from_ical(ics, multiple=True)]
        zone = zone or _own_zone(calendars)
        events = [event for calendar in calendars for event in calendar.walk("VEVENT")]
        single = [_entry(event, zone) for event in events if not _repeats(event)]
        if not (days or single):
            raise InputError("it holds no bookings")
        first, last = days or (min(e.day for e in single), max(e.day for e in single))
        repeated = (
            _entry(event, zone, repeats=True) for event in _occurrences(events, first, last)
        )
        entries = (*single, *islice(repeated, MAX_ENTRIES))
    if len(entries) > MAX_ENTRIES:
        raise InputError(TOO_MANY)
    return Records(entries, first, last, zone=zone)


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError) as error:
        raise InputError(f"not a valid calendar ({type(error).__name__})") from None


def _own_zone(calendars: Iterable[Component]) -> tzinfo | None:
    named = next((each["X-WR-TIMEZONE"] for each in calendars if "X-WR-TIMEZONE" in each), "UTC")
    return None if named in ("UTC", "Etc/UTC") else zone_named(str(named))


def _repeats(event: Component) -> bool:
    return any(name in event for name in ("RRULE", "RDATE", "RECURRENCE-ID"))


def _occurrences(events: Iterable[Component], first: date, last: date) -> Iterator[Component]:
    series = Calendar()
    for event in filter(_repeats, events):
        rule = event.get("RRULE") or {}
        if {"SECONDLY", "MINUTELY", "HOURLY"}.isdisjoint(rule.get("FREQ", ())):  # no booking
            series.add_component(event)
    for event in (
        recurring_ical_events.of(series).after(first - _DAY) if series.subcomponents else ()
    ):
        start = event.decoded("DTSTART")
        if (start.date() if isinstance(start, datetime) else start) > last + _DAY:
            return
        yield event


def _entry(event: Component, zone: tzinfo | None, *, repeats: bool = False) -> Entry:
    start, at = event.decoded("DTSTART"), None
    if isinstance(start, datetime):
        moment = on_own_clock(start, zone)
        start, at = moment.date(), time(moment.hour, moment.minute)
    if not isinstance(start, date):
        raise ValueError("DTSTART")
    title, status = str(event.get("SUMMARY", "")), str(event.get("STATUS", "")).upper()
    notes = re.sub(r"<[^<>]{0,200}>", "\n", str(event.get("DESCRIPTION", ""))[:MAX_TEXT_CHARS])
    words = _DATE_OR_TIME.sub(
        ";", f"{title:.{MAX_TEXT_CHARS}}\n{notes}\n{event.get('CONTACT', '')}"
    )
    guests = [str(guest.params.get("CN", "")) for guest in _listed(event.get("ATTENDEE"))]
    party = _PARTY.search(words)
    return Entry(
        place=f'the event "{title:.{MAX_TITLE_CHARS}}"',
        day=start,
        at=at,
        name=" ".join([f"{title:.{MAX_TEXT_CHARS}}", *_NAME.findall(notes), *guests]),
        numbers=frozenset(filter(None, map(number_key, _NUMBER.findall(words)))),
        codes=frozenset(filter(None, map(code_key, _CODE.findall(words)))),
        party=int(party[1] or party[2]) if party else None,
        cancelled=status == "CANCELLED" or bool(_CANCELLED_TITLE.match(title[:MAX_TITLE_CHARS])),
        unsettled="tentative" if status == "TENTATIVE" else None,
        series=str(event.get("UID")) if repeats else None,
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
