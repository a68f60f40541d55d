"""The smaller values of a booking: whom it is for, a change of time, and how a list is meant.

Their words are in `data/<language>/wishes.toml`, as patterns over folded words.
"""

import re
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from offhook.language.words import LANGUAGES, compiled, scan, vocabulary

Marker = Literal[
    "soonest", "now", "later", "earlier", "adding", "both", "only", "denial", "repair", "anyone",
    "junior", "name", "number", "last_digits", "time", "day", "service", "party", "provider",
    "assent", "dissent", "hedge", "withdrawal", "late", "checking", "has_booking", "this_number",
    "small_talk", "instead", "anew", "firm_yes", "keeping", "for_staff",
    "accepts_fee", "calling_off", "booking", "message_wish", "address", "making_sure",
]  # fmt: skip
"""A meaning that a few words carry, or the item that a correction names."""

_UNITS = {"minutes": 1, "hours": 60, "days": 24 * 60, "weeks": 7 * 24 * 60}


class NamedGuest(Struct, frozen=True):
    """Someone other than the speaker, whom a booking is for."""

    age: int | None = None
    may_be_a_child: bool = False
    """A son or a daughter, of whatever age."""


def marks(text: str, marker: Marker, *, at_end: bool = False) -> bool:
    """Whether a text has one of a marker's words. With `at_end`, as its last."""
    return _find(text, marker, "$" if at_end else "") is not None


def words_after(text: str, marker: Marker) -> str | None:
    """The folded words that follow a marker's. None if the text does not have it."""
    found = _find(text, marker)
    return found and found.string[found.end() :]


def read_guest(text: str, *, asked: bool = False) -> NamedGuest | None:
    """Reads "for my wife" and "my son needs…". If we `asked` about them, an age is enough."""
    found, years = _find(text, "guest"), _find(text, "age")
    if not (found or (asked and years)):
        return None
    age = next((int(each) for each in years.groups() if each), None) if years else None
    return NamedGuest(age, not found or bool(_find(found[0], "offspring")))


def without_age(text: str) -> str:
    """The text without an age, since the six of "he's six" is no hour and no party."""
    turn, found = scan(text), _find(text, "age")
    if not found:
        return text
    words = [word for word in turn.words if word.plain.isalnum()]
    first = found.string.count(" ", 0, found.start())
    start, end = words[first].start, words[first + found[0].count(" ")].end
    return text[:start] + " " * (end - start) + text[end:]


def read_shift(text: str) -> timedelta | None:
    """Reads "an hour later" and "the day before". Earlier is negative."""
    for unit, minutes in _UNITS.items():
        for way, sign in (("later", 1), ("earlier", -1)):
            if found := _find(text, "shift", unit=unit, way=way):
                count = 0.5 if found["half"] else int(found["count"] or 1)
                return timedelta(minutes=sign * count * minutes)
    return None


def read_wait(text: str) -> timedelta | None:
    """How long from now, in "in an hour", "20 minutes from now" and "right now"."""
    for unit in ("hours", "minutes"):
        if found := _find(text, "wait", unit=unit):
            count = 0.5 if found["half"] else int(found["count"] or (2 if found["couple"] else 1))
            more = 30 if found["and_a_half"] else int(found["more"] or 0)
            return timedelta(minutes=count * _UNITS[unit] + more)
    return timedelta() if marks(text, "now") else None


def content_words(text: str) -> list[str]:
    """The folded words that say what a text is about."""
    plain = {word for each in LANGUAGES for word in vocabulary(each, "wishes")["plain"].split()}
    return [w for w in _words(text) if len(w) > 2 and w.isalpha() and w not in plain]


def _words(text: str) -> list[str]:
    return [word.plain for word in scan(text).words if word.plain.isalnum()]


def _find(text: str, name: str, tail: str = "", **parts: str) -> re.Match[str] | None:
    """A few words do not show their language, so each language's pattern is tried."""
    said = " ".join(_words(text))
    for language in LANGUAGES:
        table = vocabulary(language, "wishes")
        pattern = table[name]
        for part in re.findall(r"<<(\w+)>>", pattern):
            pattern = pattern.replace(f"<<{part}>>", f"(?:{table[parts.get(part, part)]})")
        if found := compiled(rf"\b(?:{pattern})\b{tail}").search(said):
            return found
    return None
