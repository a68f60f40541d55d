"""Bookings in a CSV or XLSX file, whose columns are known by their headings."""

import re
from collections.abc import Iterable
from datetime import datetime, time, tzinfo
from itertools import islice

from offhook.errors import InputError
from offhook.verdict.formats.fields import DateOrder, as_claim, words_of
from offhook.verdict.formats.stream import NOT_UTF8, UNDECODED
from offhook.verdict.formats.tables import Cells, TableRow, columns_of, date_order, read_moment
from offhook.verdict.records.entries import (
    MAX_ENTRIES,
    TOO_MANY,
    Entry,
    Records,
    code_key,
    number_key,
    on_own_clock,
)

HEADINGS = "a `date` or `start` column, and one for the `name`, `phone` or `code`"
_WHOSE = ("customer", "client", "guest", "patient", "invitee", "attendee", "contact")
_WHAT = ("appointment", "booking", "reservation", "visit", "event")


def _each(firsts: Iterable[str], last: str) -> str:
    return ", ".join(f"{first} {last}".strip() for first in firsts)


_COLUMNS = {
    "day": f"{_each(_WHAT, 'date')}, start date, date, day, check in, fecha, jour",
    "start": f"start date time, date time, datetime, date and time, starts at, start at, "
    f"scheduled at, {_each(_WHAT, 'time')}, start time, start, time, when, hora, heure",
    "name": f"{_each(_WHOSE, 'name')}, full name, name, {_each(_WHOSE, '')}, nombre, nom, "
    "cliente, summary, subject, title",
    "first": f"first name, {_each(_WHOSE, 'first name')}, prenom",
    "last": f"last name, surname, {_each(_WHOSE, 'last name')}, apellido",
    "number": f"{_each(_WHOSE, 'phone')}, {_each(_WHOSE, 'phone number')}, phone, phone number, "
    "mobile, mobile number, mobile phone, cell, telephone, tel, telefono, contact number, number",
    "code": "confirmation code, confirmation number, confirmation, reference, ref, code, "
    f"{_each(_WHAT, 'reference')}, {_each(_WHAT, 'code')}, {_each(_WHAT, 'id')}",
    "party": "party, party size, guests, covers, people, pax, size, personas, couverts",
    "status": f"status, {_each(_WHAT, 'status')}, state, estado, statut",
    "cancelled": "cancelled, canceled, is cancelled, is canceled",
    "cancelled on": "cancelled at, canceled at, cancelled on, canceled on, date cancelled, "
    "date canceled, cancellation date, cancellation time, deleted at",
}
_CANCELLED = re.compile(r"cancel|annul|anul|delet|void|declin|reject")
_UNSETTLED = re.compile(
    r"pend|wait|tentativ|request|draft|hold|fail|expire|abandon|not confirm|attente"
)
_CLOCK = re.compile(
    r"(\d\d?)(?:[:h.](\d\d)?(?::\d\d)?)? ?(?:([ap])\.? ?m?\.?)?(?: ?(?:[-\u2013]|to) ?\d.*)?",
    re.IGNORECASE,
)
_A_DATE = re.compile(r"[1-9]\d{3}|[1-9]\d?[/.]\d")
_HAS_TIME = re.compile(r"\d[:h]\d\d|\d ?[ap]\.?m|^\d{9,}|^\d{5}\.\d", re.IGNORECASE)


def is_header(cells: Cells) -> bool:
    columns = columns_of(cells, _COLUMNS).keys()
    return bool(columns & {"day", "start"} and columns & {"name", "last", "number", "code"})


def read(rows: Iterable[TableRow], zone: tzinfo | None, dates: DateOrder | None) -> Records:
    """Read a spreadsheet's bookings.

    A row that cannot be read stops everything, since its booking would be called missing.
    """
    named: list[tuple[int, dict[str, str]]] = []
    headings: list[str] = []
    for line, cells in islice(rows, MAX_ENTRIES + 1):
        if list(cells) != headings:
            headings, columns = list(cells), columns_of(cells, _COLUMNS)
        row = {column: " ".join(cells[heading].split()) for column, heading in columns.items()}
        if re.search(r"\d", _when(row)):  # or it is a note, a total or a booking with no date
            named.append((line, row))
    if len(named) > MAX_ENTRIES:
        raise InputError(TOO_MANY)
    if not named:
        raise InputError("it holds no bookings")
    order = dates or date_order(_when(row) for _, row in named)
    entries = []
    for line, row in named:
        try:
            entries.append(_entry(f"the booking on line {line}", row, zone, order))
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
    days = [entry.day for entry in entries]
    return Records(tuple(entries), min(days), max(days), any(e.cancelled for e in entries), zone)


def _when(row: dict[str, str]) -> str:
    return f"{row.get('day', '')} {row.get('start', '')}"


def _entry(place: str, row: dict[str, str], zone: tzinfo | None, order: DateOrder | None) -> Entry:
    if any(map(UNDECODED.search, row.values())):
        raise InputError(NOT_UTF8)
    day, start = row.get("day", ""), row.get("start", "")
    clock = _CLOCK.fullmatch(start) if day else None
    written = day if clock or not start else start
    moment = on_own_clock(read_moment(written, order), zone)
    status = " ".join(words_of(row.get("status", "")))
    party = re.match(r"\d{1,4}", row.get("party", ""))
    ended = _A_DATE.search(f"{row.get('cancelled', '')} {row.get('cancelled on', '')}")
    parts = (row.get("first"), row.get("last"))
    return Entry(
        place=place,
        day=moment.date(),
        at=_time(clock) if clock else _time_in(moment, written),
        name=" ".join(filter(None, parts if all(parts) else (*parts, row.get("name")))),
        numbers=frozenset(filter(None, [number_key(row.get("number"))])),
        codes=frozenset(filter(None, [code_key(row.get("code"))])),
        party=int(party[0]) if party else None,
        cancelled=bool(_CANCELLED.search(status) or as_claim(row.get("cancelled")) or ended),
        unsettled=status if _UNSETTLED.search(status) else None,
    )


def _time_in(moment: datetime, written: str) -> time | None:
    return time(moment.hour, moment.minute) if _HAS_TIME.search(written) else None


def _time(clock: re.Match[str]) -> time:
    hour, half = int(clock[1]), (clock[3] or "").lower()
    try:
        at = time(hour % 12 + 12 * (half == "p") if half else hour, int(clock[2] or 0))
    except ValueError:
        raise InputError(f'"{clock[0]:.40}" is not a time such as 19:00') from None
    if not half and clock[0].lower().endswith("pm") and hour < 12:
        raise InputError(f'"{clock[0]:.40}" does not say whether it starts before or after noon')
    return at
