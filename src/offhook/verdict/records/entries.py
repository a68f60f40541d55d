"""One booking as a business recorded it, and a set of them."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import NamedTuple

from msgspec import Struct

from offhook.errors import InputError

MAX_ENTRIES = 200_000
TOO_MANY = f"more than the limit of {MAX_ENTRIES:,} bookings"
_COMPARED_DIGITS = 9  # a number ends the same with or without its country code and trunk prefix
_FEWEST_DIGITS = 7


class Entry(Struct, frozen=True, kw_only=True):
    place: str
    """Where a person can find it: a line of the spreadsheet, or an event's title."""
    day: date
    at: time | None = None
    name: str = ""
    numbers: frozenset[str] = frozenset()
    codes: frozenset[str] = frozenset()
    party: int | None = None
    cancelled: bool = False
    unsettled: str | None = None
    """Its status, if that is short of a booking: `pending`, `waitlist`."""
    series: str | None = None
    """The same for each occurrence of an event that repeats."""

    def __str__(self) -> str:
        return f"{self.place} ({self.day}{'' if self.at is None else f' {self.at:%H:%M}'})"


class Records(NamedTuple):
    entries: tuple[Entry, ...]
    first: date
    last: date
    """The days that they cover. Nothing is called missing outside these."""
    keeps_cancelled: bool = False
    """A cancelled booking stays listed. Otherwise it is deleted."""
    zone: tzinfo | None = None


def number_key(written: str | None) -> str | None:
    """The part of a phone number that is compared."""
    digits = re.sub(r"\D", "", re.sub(r"\.0$|(ext|x)\.? ?\d+$", "", written or ""))
    return digits[-_COMPARED_DIGITS:] if len(digits) >= _FEWEST_DIGITS else None


def code_key(written: str | None) -> str | None:
    return re.sub(r"[\W_]", "", written or "").upper() or None


def on_own_clock(moment: datetime, zone: tzinfo | None) -> datetime:
    """A time as the business would say it on the phone."""
    if moment.tzinfo is None:
        return moment
    if zone is None and moment.tzname() == UTC.tzname(None):
        raise InputError("its times are in UTC: say where the business is with --timezone")
    return moment.astimezone(zone) if zone else moment
