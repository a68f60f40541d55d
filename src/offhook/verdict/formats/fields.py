"""What the formats have in common: the user's hints, times, claims and limits."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from offhook.errors import InputError

MAX_TURNS = 10_000
MAX_ENTRIES = 3 * MAX_TURNS  # messages, tool calls and results together
MAX_TEXT_CHARS = 2**21  # of a plain transcript or subtitles, with their names and times
TOO_MANY_TURNS = f"the call has more than the limit of {MAX_TURNS:,} turns"
MAX_SECONDS = 1e13  # admits any epoch time, and keeps out infinity and NaN
Seconds = Annotated[float, Meta(ge=-MAX_SECONDS, le=MAX_SECONDS)]
Record = Mapping[str, Any]
DateOrder = Literal["dmy", "mdy"]

_GOAL_KEYS = ("goal", "task", "objective", "call_goal", "call_purpose", "purpose")
_CLAIMED = re.compile(
    r"true|y(es)?|1|pass(ed)?|success(ful)?|succeeded|completed?|confirmed|done|booked"
    r"|excellent|good|(strongly )?agree"
)
_FIRST_MILLISECONDS = 1e11  # as seconds, this is the year 5138
_YEARS = range(1990, 2200)


class Hints(Struct, frozen=True, kw_only=True):
    """What the user knows and an export may not say."""

    claim: str | None = None
    """The dotted path of the field that claims success, in place of the vendor's own."""
    assume_complete: bool = False
    """Take a call with no claim as claimed. A call reported as failed stays failed."""
    goal: str | None = None
    """The goal of calls that have none."""
    us: tuple[str, ...] = ()
    """Our side's names, where speakers are named rather than `us` and `them`."""
    inbound: bool = False
    """Our agent answered the calls whose record does not give a direction."""
    zone: tzinfo | None = None
    """The speakers' time zone, for records that give their times in UTC."""
    dates: DateOrder | None = None
    """How a spreadsheet's dates such as 01/02/2030 are written."""


def keyword(value: str | None) -> str:
    """A role or status as it is compared, whatever its case or the marks around it."""
    return unicodedata.normalize("NFKC", value or "").strip(" .\t").lower()


def as_claim(value: object) -> bool | None:
    """Whether a field's value claims success. None if it says nothing."""
    word = "" if value is None else keyword(str(value))
    return bool(_CLAIMED.fullmatch(word)) if word else None


def at_path(record: object, path: str) -> Any:
    """The value at a dotted path such as `result.booked` or `recipients.0.status`, or None."""
    for step in path.split("."):
        if isinstance(record, Mapping):
            record = record.get(step)
        elif isinstance(record, list) and step.isdecimal() and int(step) < len(record):
            record = record[int(step)]
        else:
            return None
    return record


def goal_among(record: Record, *paths: str) -> str | None:
    """A goal that the user passed to the platform as a variable of the call."""
    found = (at_path(record, f"{path}.{key}") for path in paths for key in _GOAL_KEYS)
    return next((goal for goal in found if isinstance(goal, str) and goal.strip()), None)


def text_at(record: object, *paths: str) -> str | None:
    """The first of these fields that holds a word or a number."""
    found = (at_path(record, path) for path in paths)
    return next((str(each) for each in found if type(each) in (str, int) and each != ""), None)


def words_of(text: str) -> list[str]:
    """Its words in lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f'\u2019]", "", letters))


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (LookupError, ValueError, OSError):
        raise InputError(f"{name!r} is not a time zone, such as America/Chicago") from None


def as_moment(value: object) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970. None for anything else."""
    moment = value if isinstance(value, datetime) else None
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str) and not re.fullmatch(r"\d{9,}(\.\d+)?", value):
            moment = datetime.fromisoformat(value.strip())
        elif isinstance(value, str | int | float):
            count = float(value)
            moment = datetime.fromtimestamp(
                count / (1000 if count > _FIRST_MILLISECONDS else 1), UTC
            )
    return moment if moment and moment.year in _YEARS else None


def seconds_between(start: datetime | None, moment: datetime | None) -> float | None:
    if start is None or moment is None or (start.tzinfo is None) != (moment.tzinfo is None):
        return None
    return round((moment - start).total_seconds(), 3)


def local_start(
    value: object, hints: Hints, dialled: str | None = None, zone: str | None = None
) -> datetime | None:
    """When a call began, in its speakers' time zone, from which "tomorrow" is counted.

    The zone is the user's, or else the record's own `zone`, or else that of the number dialled.
    """
    moment = as_moment(value)
    if moment is None or moment.tzinfo is None or moment.utcoffset():
        return moment
    if hints.zone:
        return moment.astimezone(hints.zone)
    with suppress(InputError):
        return moment.astimezone(zone_named(zone or _zone_of(dialled) or ""))
    return moment


def _zone_of(number: str | None) -> str | None:
    if not number:
        return None
    import phonenumbers
    from phonenumbers.timezone import time_zones_for_geographical_number

    with suppress(phonenumbers.NumberParseException):
        first, *others = time_zones_for_geographical_number(phonenumbers.parse(number))
        return None if others else str(first)
    return None
