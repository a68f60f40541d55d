"""Dates, times and amounts as people type them. What could mean two things is refused."""

import re
from datetime import date, datetime

from offhook.errors import InputError
from offhook.protocols.atep.values import Money, require_plausible

_WHEN = re.compile(
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"(?:(?:t|,?\s+)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<offset>z|[+-]\d\d:?\d\d)?)?",
    re.ASCII,
)
_MONEY = re.compile(r"(\d{1,9}(?:\.\d\d?)?)\s*([A-Z]{3})", re.ASCII)
_QUANTITY = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)\d{1,9}(?:\.\d+)?", re.ASCII)  # not 1.000
_EXAMPLE = 'Write the year first, as in 2030-03-14, "2030-03-14 14:30" or "2030-03-14 2:30pm".'


def read_when(typed: str) -> date | datetime:
    """Read a day or a moment. A moment has a zone only if an offset was typed."""
    found = _WHEN.fullmatch(typed.strip().lower())
    if not found:
        raise InputError(f'"{typed}" is not a date that can be read in one way only. {_EXAMPLE}')
    try:
        day = date(int(found["year"]), int(found["month"]), int(found["day"]))
        require_plausible(day)
        if not found["hour"]:
            return day
        time = f"{_hour(found):02}:{found['minute'] or '00'}:{found['second'] or '00'}"
        return datetime.fromisoformat(f"{day}T{time}{(found['offset'] or '').upper()}")
    except ValueError as problem:
        raise InputError(f'"{typed}": {problem}. {_EXAMPLE}') from None


def read_moment(typed: str) -> datetime:
    when = read_when(typed)
    if not isinstance(when, datetime):
        raise InputError(f'"{typed}" has no time of day. {_EXAMPLE}')
    return when


def _hour(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    if not found["half"]:
        if len(found["hour"]) == 1 or (hour <= 12 and not found["minute"]):
            raise ValueError("that could be am or pm")
        return hour
    if not 1 <= hour <= 12:
        raise ValueError("with am or pm, the hour is from 1 to 12")
    return hour % 12 + 12 * (found["half"] == "p")


def read_quantity(typed: str) -> float:
    if _QUANTITY.fullmatch(typed.strip()):
        return float(typed)
    raise InputError(f'"{typed}" is not a quantity that can be read in one way, as 1250 or 1.5.')


def read_money(typed: str) -> Money:
    if found := _MONEY.fullmatch(typed.strip().upper()):
        return Money(float(found[1]), found[2])
    raise InputError(f'"{typed}" is not an amount and a currency, as in "1250.50 USD".')
