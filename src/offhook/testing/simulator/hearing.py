"""How a far end makes out days, times, numbers and names in what Offhook says.

It shares nothing with the product's reader, so that one mistake cannot be made on both sides.
"""

import calendar
import re
from datetime import date, datetime, time, timedelta
from difflib import SequenceMatcher
from typing import NamedTuple

from text_to_num import alpha2digit  # type: ignore[import-untyped]

ALIKE = 0.75  # of the letters of two names that one would not tell apart by ear

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_WEEKDAY, _MONTH, _NTH = "|".join(_WEEKDAYS), "|".join(_MONTHS), r"\d\d?(?!\d|:| [ap]m)"
_DAY = re.compile(
    rf"(?P<iso>\d{{4}}-\d\d-\d\d)|(?:(?:{_WEEKDAY}),? )?(?:the )?"
    rf"(?:(?P<month>{_MONTH}) (?:the )?(?P<nth>{_NTH})(?:st|nd|rd|th)?"
    rf"|(?<![\d:])(?P<nth_first>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<month_last>{_MONTH})\b)"
    rf"|(?P<weekday>{_WEEKDAY})|(?P<near>today|tonight|tomorrow)"
)
_HALF = r"[ap]m\b|in the (?:morning|afternoon|evening)"
_TIME = re.compile(
    rf"(?<![\d:])(?P<hour>\d\d?)(?::(?P<minute>\d\d))?(?: o'clock)? ?(?P<half>{_HALF})"
    r"|(?<![\d:+-])(?P<hour24>\d\d?):(?P<minute24>\d\d)|\b(?P<noon>noon|midday)"
)


class HeardTime(NamedTuple):
    """A day, a time or both, as they were said."""

    day: date | None
    at: time | None

    def names(self, moment: datetime) -> bool:
        return self.day in (None, moment.date()) and self.at == moment.time()


def plain(text: str) -> str:
    """The text in lower case, with numbers in digits."""
    text = re.sub(r"\b([ap])\.m\b\.?", r"\1m", text.lower().replace("\u2019", "'"))
    return " ".join(alpha2digit(text, "en").split())


def has(text: str, words: str) -> bool:
    """Whether any of the phrases in `a|b` is there, as whole words."""
    said = plain(text)
    return any(re.search(rf"(?<!\w){re.escape(plain(w))}(?!\w)", said) for w in words.split("|"))


def sentences(text: str) -> list[str]:
    return [each for each in re.split(r"(?<!\bDr\.)(?<=[.?!])\s+", text.strip()) if each]


def mentions(text: str, today: date) -> list[HeardTime]:
    """Each time with its day, and each day that has no time."""
    found: list[HeardTime] = []
    for sentence in map(plain, sentences(text)):
        days = [(each, _day(each, today)) for each in _DAY.finditer(sentence)]
        used = set()
        for clock in _TIME.finditer(sentence):
            earlier = [day for said, day in days if said.start() < clock.start()]
            later = [(said, day) for said, day in days if said.start() >= clock.end()]
            on_later = later and sentence[clock.end() : later[0][0].start()].strip() in ("on", "")
            day = later[0][1] if later and (on_later or not earlier) else [None, *earlier][-1]
            used.add(day)
            found.append(HeardTime(day, _time(clock)))
        found += [HeardTime(day, None) for _, day in days if day and day not in used]
    return found


def _day(said: re.Match[str], today: date) -> date | None:
    if said["iso"]:
        return date.fromisoformat(said["iso"])
    if said["near"]:
        return today + timedelta(said["near"] == "tomorrow")
    if said["weekday"]:
        return today + timedelta((_WEEKDAYS.index(said["weekday"]) - today.weekday()) % 7)
    month = _MONTHS.index(said["month"] or said["month_last"]) + 1
    nth = int(said["nth"] or said["nth_first"])
    year = today.year + ((month, nth) < (today.month, today.day))
    return date(year, month, nth) if 1 <= nth <= calendar.monthrange(year, month)[1] else None


def _time(said: re.Match[str]) -> time:
    if said["noon"]:
        return time(12)
    if said["hour24"]:
        hour = int(said["hour24"])
        return time((hour + 12 * (hour < 8)) % 24, int(said["minute24"]) % 60)
    late = said["half"] not in ("am", "in the morning")
    return time(int(said["hour"]) % 12 + 12 * late, int(said["minute"] or 0) % 60)


def party_size(text: str) -> int | None:
    said = re.sub(r"\btwo\b", "2", re.sub(r"\bone\b", "1", plain(text)))
    found = re.search(r"(?:table for|party of) (\d+)\b(?!:| [ap]m)|(\d+) (?:people|person)", said)
    return int(found[1] or found[2]) if found else None


def phone_digits(text: str) -> str | None:
    """A phone number, or the end of one."""
    said = alpha2digit(text.lower(), "en", 0)
    found = re.search(r"ending (?:in |with )?((?:\d[ ,-]*){2,})|((?:\d[ ,()-]*){7,})", said)
    return re.sub(r"\D", "", found[1] or found[2]) if found else None


def characters(text: str) -> str:
    """The letters and digits of a code that was said one at a time."""
    said = re.sub(r"\b(\w) (?:as in|for) \w+", r"\1", alpha2digit(text.lower(), "en", 0))
    return re.sub(r"[\W_]", "", said).upper()


def alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.casefold(), other.casefold()).ratio() >= ALIKE


def same_name(stored: str, true: str) -> bool:
    """Whether a name that was heard is the true one.

    Each of its words sounds like one of the true name's, so a surname alone will do.
    """
    words, truth = (re.findall(r"[^\W\d_]+", name) for name in (stored, true))
    return bool(words) and (
        "".join(words).casefold() == "".join(truth).casefold()
        or all(any(alike(word, each) for each in truth) for word in words)
    )
