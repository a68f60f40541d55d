"""Opening hours as people type them, and the real moments at which they open and close.

Moments are whole seconds since the epoch. Aware datetimes that share a zone compare by their wall
clocks, which is wrong in the hour that daylight saving repeats, so none is ever compared here.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from typing import get_args
from zoneinfo import ZoneInfo, available_timezones

from offhook.protocols.atep.values import Day, require, require_plausible

DAY_MINUTES = 24 * 60
DAY_SECONDS = DAY_MINUTES * 60
MAX_CLOSED_DAYS = 366
# "09:00-05:00" is more likely a slip for 17:00 than a day of twenty hours.
DOUBTFUL_SHIFT_MINUTES = 18 * 60
# "1-5" and "6:00-11:00" may well mean the afternoon and the evening.
EARLIEST_PLAIN_HOUR = 7

Span = tuple[int, int]
Week = tuple[tuple[Span, ...], ...]  # from Monday, in minutes after that day's midnight
TypedHours = dict[str, str | tuple[str, ...]]

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASH = r"\s*(?:[-\u2013\u2014]|\bto\b)\s*"
_CLOCK = r"([0-9]{1,2})(?:[:.]([0-5][0-9]))?\s*(am|pm)?"
_SHIFT = re.compile(_CLOCK + _DASH + _CLOCK)
_DATE = r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
_DATES = re.compile(rf"{_DATE}(?:(?:{_DASH}|\s*\.\.\s*){_DATE})?")


def read_zone(name: str) -> ZoneInfo:
    # "EST" is a zone too, but one without summer time, which nobody who types it means.
    if "/" in name or name == "UTC":
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    zones = sorted(zone for zone in available_timezones() if "/" in zone)
    known = {zone.rpartition("/")[2].lower(): zone for zone in zones} | {"utc": "UTC"}
    close = get_close_matches(name.rpartition("/")[2].lower(), known, n=1, cutoff=0.8)
    example = known[close[0]] if close else "America/New_York"
    raise ValueError(f'`timezone` cannot be {name!r}. Name a region and city, as in "{example}".')


def read_week(hours: TypedHours) -> Week:
    shifts: dict[int, tuple[Span, ...]] = {}
    for days, typed in hours.items():
        text = (typed if isinstance(typed, str) else ",".join(typed)).strip().lower()
        parts = [] if text == "closed" else [part.strip() for part in text.split(",")]
        for day in _read_days(days):
            require(day not in shifts, f"`hours` gives {_DAYS[day].title()} twice. Give it once.")
            shifts[day] = tuple(sorted(_read_shift(part) for part in parts if part))
    week = tuple(shifts.get(day, ()) for day in range(7))
    require(any(week), '`hours` needs an open day, as in mon-fri = "09:00-17:00".')
    for day in range(7):
        overnight = [(0, closes - DAY_MINUTES) for _, closes in week[day - 1][-1:]]
        require(
            all(first[1] <= second[0] for first, second in pairwise([*overnight, *week[day]])),
            f"`hours` overlap on {_DAYS[day].title()}. End each range before the next begins.",
        )
    return week


def _read_days(typed: str) -> list[int]:
    days: list[int] = []
    for part in typed.lower().replace("daily", "mon-sun").split(","):
        ends = [_read_day(name) for name in re.split(_DASH, part.strip(), maxsplit=1)]
        days += [(ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1)]
    return days


def _read_day(name: str) -> int:
    for day, full in enumerate(_DAYS):
        if len(name) > 1 and full.startswith(name):
            return day
    raise ValueError(f"`hours` has no day {name!r}. Write days as mon, mon-fri or daily.")


def _read_shift(typed: str) -> Span:
    fix = 'Write 24-hour times, as in "09:00-17:00", or am and pm on both, as in "9am-5pm".'
    found = _SHIFT.fullmatch(typed)
    if not found or bool(found[3]) != bool(found[6]):
        raise ValueError(f"`hours` cannot be {typed!r}. {fix}")
    for hour, minute, half in (found.group(1, 2, 3), found.group(4, 5, 6)):
        real = 1 <= int(hour) <= 12 if half else (int(hour), int(minute or 0)) <= (24, 0)
        require(real, f"`hours` {typed!r} has a time that no clock shows. {fix}")
    opens, closes = _minutes(*found.group(1, 2, 3)), _minutes(*found.group(4, 5, 6))
    require(opens < DAY_MINUTES, f"`hours` {typed!r} opens at 24:00. Write 00:00 on the next day.")
    require(opens != closes, f'`hours` {typed!r} has no length. All day is "00:00-24:00".')
    length = (closes - opens) % DAY_MINUTES or DAY_MINUTES
    if not found[3] and 0 < int(found[1]) <= 12 and 0 < int(found[4]) <= 12:
        if closes < opens:
            doubtful = found[4][0] != "0" or length >= DOUBTFUL_SHIFT_MINUTES
        else:
            doubtful = found[1][0] != "0" and int(found[1]) < EARLIEST_PLAIN_HOUR
        require(not doubtful, f"`hours` {typed!r} could mean am or pm. {fix}")
    return opens, opens + length


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    return hours * 60 + int(minute or 0)


def read_closed(closed: Iterable[object]) -> frozenset[date]:
    """Read closed days: dates, bare or quoted, and ranges that include both ends."""
    days: set[date] = set()
    for typed in map(str, closed):
        wrong = f'`closed` cannot be {typed!r}. Write "2027-12-25" or "2027-12-24 to 2028-01-02".'
        found = _DATES.fullmatch(typed.strip().lower())
        if not found:
            raise ValueError(wrong)
        try:
            first, last = date.fromisoformat(found[1]), date.fromisoformat(found[2] or found[1])
            require_plausible(first, last)
        except ValueError:
            raise ValueError(wrong) from None
        count = (last - first).days + 1
        require(count > 0, f"`closed` {typed!r} ends before it starts. Check the years.")
        require(count <= MAX_CLOSED_DAYS, f"`closed` {typed!r} is over a year. Check the years.")
        days.update(first + timedelta(n) for n in range(count))
    return frozenset(days)


def card_week(week: Week) -> dict[Day, tuple[tuple[str, str], ...]]:
    """The week's hours as a card gives them.

    A card has no 24:00 and no rule for a range past midnight, so one is split at 23:59.
    """
    weekly = {}
    for day, name in enumerate(get_args(Day)):
        spans = [(0, end - DAY_MINUTES) for _, end in week[day - 1] if end > DAY_MINUTES]
        spans += [(start, min(end, DAY_MINUTES - 1)) for start, end in week[day]]
        if spans:
            weekly[name] = tuple((_clock(start), _clock(end)) for start, end in spans)
    return weekly


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def shifts_around(
    week: Week, closed: frozenset[date], zone: ZoneInfo, start: int, end: int
) -> list[Span]:
    """In order, every shift that touches `start` to `end`. A shift belongs to the day it opens."""
    first = local(start, zone).date() - timedelta(1)
    days = (first + timedelta(n) for n in range((local(end, zone).date() - first).days + 1))
    spans = (
        (moment(day, opens, zone), moment(day, closes, zone))
        for day in days
        if day not in closed
        for opens, closes in week[day.weekday()]
    )
    return [(opens, closes) for opens, closes in spans if opens < closes]


def shared(these: Sequence[Span], those: Sequence[Span]) -> list[Span]:
    return [(max(a, c), min(b, d)) for a, b in these for c, d in those if a < d and c < b]


@lru_cache(maxsize=4096)
def moment(day: date, minutes: int, zone: ZoneInfo) -> int:
    """When the zone's clocks first reach that many minutes after the day's midnight."""
    wall = datetime.combine(day, time()) + timedelta(minutes=minutes)
    before, after = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if before <= after:
        return before
    # The clocks skip this time, so they reach it when they jump.
    return after + bisect_left(
        range(after, before), wall, key=lambda at: local(at, zone).replace(tzinfo=None)
    )


def local(at: float, zone: ZoneInfo) -> datetime:
    """The time on the zone's clocks, with a fixed offset so that it compares as it should."""
    wall = datetime.fromtimestamp(at, zone)
    return wall.replace(tzinfo=timezone(wall.utcoffset() or timedelta()), fold=0)
