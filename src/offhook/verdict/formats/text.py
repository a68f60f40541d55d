"""Plain transcripts: `Speaker: words`, or the speaker on a line above, with or without times."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from offhook.calls.transcript import Turn
from offhook.errors import InputError
from offhook.protocols.dialtone import REPLY_FIELDS, REQUEST_FIELDS
from offhook.verdict.formats import native
from offhook.verdict.formats.fields import (
    MAX_TEXT_CHARS,
    MAX_TURNS,
    TOO_MANY_TURNS,
    Hints,
    Record,
    as_moment,
    seconds_between,
)

MAX_LINES = 10 * MAX_TURNS
HOUR, DAY = 3600, 86_400

_DATE = r"\d{4}-\d\d-\d\d[T ]"
_TIME = (
    rf"(?:{_DATE})?(?:\d{{1,2}}:){{1,2}}\d\d(?:[.,]\d{{1,9}})?"
    r"(?:Z|(?<=:\d\d:\d\d)[+-]\d\d:\d\d(?![:\d])|(?<=\.\d{3})[+-]\d\d:\d\d(?![:.\d])"
    r"|(?<=\.\d{6})[+-]\d\d:\d\d| ?[AaPp][Mm]\b)?|\d{1,5}(?:\.\d{1,3})?s\b|\d{1,5}\.\d{1,3}"
)
_STAMP = rf"[\[(]?({_TIME})(?: ?(?:-+>?|[\u2013\u2014\u2192]|to) ?({_TIME}))?[\])]?"
_NAME = r"([^\W\d_][\w .'-]{0,39}?)"
_COLON = r":(?!//|(?<=\d:)\d)"  # not a URL's, nor the one in "at 7:30"
_BULLET = re.compile(r"^(?:[-*+>\u2022\u2013]|#{1,6}|\d{1,4}[.)]) ")
_BREAK = re.compile(r"<br ?/?>|</(?:p|div|li)>")
_STYLING = re.compile(
    r"</?(?:p|div|li|ul|span|b|i|em|strong)(?: [^<>]{0,200})?>|\x1b\[[\d;]{0,20}m"
)
_LEAD = rf"(?:\**{_STAMP}\**[ |:-]{{1,3}})?\**\[?{_NAME}\]?\**(?:[ ,|-]{{0,3}}{_STAMP})?\**"
_SAID = re.compile(rf"{_LEAD} ?{_COLON}\**(.*)")
_NAME_ALONE = re.compile(rf"{_LEAD}()")
_STAMP_ALONE = re.compile(_STAMP)
_HEADINGS = {
    **{name: name for name in ("goal", "id", "direction", "number")},
    "call id": "id",
    "date": "started_at",
    "started": "started_at",
    "phone": "number",
    **dict.fromkeys(("call", "time", "duration", "from", "to", "transcript"), ""),
}
_SPOKEN_FIELDS = frozenset(name.lower() for name in REQUEST_FIELDS + REPLY_FIELDS)
_MAX_NAME_WORDS = 3


class _Opening(NamedTuple):
    """The line on which a turn begins."""

    name: str
    start: str | None
    end: str | None
    words: str


def lines_of(text: str) -> list[str]:
    """The text's lines with their spacing tidied. Raises `InputError` past the limits."""
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"larger than the limit of {MAX_TEXT_CHARS:,} characters for a transcript")
    lines = text.splitlines()
    if len(lines) > MAX_LINES:
        raise InputError(f"the transcript has more than the limit of {MAX_LINES:,} lines")
    return [" ".join(line.split()) for line in lines]


def parse(text: str) -> Record:
    """The transcript as a record in our own format, its speakers still under their names."""
    if len(text) <= MAX_TEXT_CHARS:  # copied from a web page or a terminal, it may be styled
        text = _STYLING.sub("", _BREAK.sub("\n", text))
    lines = [_BULLET.sub("", line) for line in lines_of(text)]
    headings = _take_headings(lines)
    inline, alone = _inline_openings(lines), _openings_alone(lines)
    openings = alone if len(alone) > len(inline) else inline
    if not openings:
        raise InputError("neither JSON, subtitles, a table of calls nor lines of `Speaker: words`")
    if len(openings) > MAX_TURNS:
        raise InputError(TOO_MANY_TURNS)
    turns = _turns(lines, openings)
    began = _set_times(turns) or as_moment(headings.pop("started_at", None))
    return {**headings, "started_at": began, "turns": turns}


def turns_of(text: str, us: Sequence[str]) -> tuple[Turn, ...]:
    """The turns in a vendor's own plain transcript, where `us` are its names for our agent."""
    return native.read({"turns": parse(text)["turns"]}, Hints(us=tuple(us)))[0].turns


def _take_headings(lines: list[str]) -> dict[str, str]:
    """Blanks the lines such as `Goal: ...` that come before the first speaker."""
    headings: dict[str, str] = {}
    for number, line in enumerate(lines):
        if opening := _opening(_SAID, line):
            if opening.name not in _HEADINGS:
                break
            lines[number] = ""
            headings[_HEADINGS[opening.name]] = opening.words
    if headings.get("direction", "").lower() not in ("inbound", "outbound"):
        headings.pop("direction", None)
    return {name: value for name, value in headings.items() if name and value}


def _opening(shape: re.Pattern[str], line: str) -> _Opening | None:
    found = shape.fullmatch(line)
    if not found or len(found[3].split()) > _MAX_NAME_WORDS:
        return None
    name = found[3].strip().lower()
    return _Opening(name, found[1] or found[4], found[2] or found[5], found[6].strip())


def _inline_openings(lines: Sequence[str]) -> dict[int, _Opening]:
    found = ((number, _opening(_SAID, line)) for number, line in enumerate(lines))
    return {number: each for number, each in found if each and each.name not in _SPOKEN_FIELDS}


def _openings_alone(lines: Sequence[str]) -> dict[int, _Opening]:
    """A short line is a name if words follow it, and it is timed, set apart or seen again."""
    found: dict[int, _Opening] = {}
    awaits_words = False
    for number, line in enumerate(lines):
        if not line or _STAMP_ALONE.fullmatch(line):
            continue
        opening = None if awaits_words or line.endswith(".") else _opening(_NAME_ALONE, line)
        awaits_words = opening is not None
        if opening:
            found[number] = opening
    seen = Counter(opening.name for opening in found.values())
    openings = {
        number: opening
        for number, opening in found.items()
        if opening.start or seen[opening.name] > 1 or not (number and lines[number - 1])
    }
    return openings if len(openings) > 1 else {}


def _turns(lines: Sequence[str], openings: dict[int, _Opening]) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    above: tuple[str | None, str | None] = None, None
    for number, line in enumerate(lines):
        if opening := openings.get(number):
            start, end = (opening.start, opening.end) if opening.start else above
            turns.append({"speaker": opening.name, "text": [], "start": start, "end": end})
            above, line = (None, None), opening.words
        elif stamp := _STAMP_ALONE.fullmatch(line):
            if turns and not turns[-1]["text"] and not turns[-1]["start"]:
                if (
                    any(map(str.strip, lines[number + 1 : number + 2]))
                    and number + 1 not in openings
                ):
                    turns[-1] |= {"start": stamp[1], "end": stamp[2]}
                    continue
            elif number + 1 in openings and not openings[number + 1].start:
                above = stamp[1], stamp[2]
                continue
        if turns and line:
            turns[-1]["text"].append(line)
    return [turn | {"text": " ".join(turn["text"])} for turn in turns]


def _set_times(turns: Sequence[dict[str, Any]]) -> datetime | None:
    """Turn each written time into seconds from the start. Returns the start, if it has a date."""
    written = [turn["start"] for turn in turns if turn["start"]]
    if not written:
        return None
    began, first, last = as_moment(written[0]), seconds_in(written[0]), seconds_in(written[-1])
    # Times of day with no seconds are too coarse to show how quickly anyone replied.
    by_minute = written[0].count(":") == 1 and (
        bool(began) or written[0][-1] in "Mm" or 0 <= last - first < len(written) - 1
    )
    zero = first if first >= HOUR or written[0][-1] in "Mm" else 0.0
    for turn in turns:
        for key in "start", "end":
            if turn[key] is None or by_minute:
                turn[key] = None
            elif began:
                turn[key] = seconds_between(began, as_moment(turn[key]))
            else:
                turn[key] = round((seconds_in(turn[key]) - zero) % DAY, 3)
    return began


def seconds_in(written: str) -> float:
    """The seconds in `1:02.5`, `62.5s` or, from midnight, `2:05:09 PM`."""
    clock = re.search(r"[\d:.,]+", re.sub(_DATE, "", written))
    parts = reversed(clock[0].replace(",", ".").split(":")) if clock else ()
    seconds = sum(float(part) * 60.0**place for place, part in enumerate(parts))
    half = written[-2:].lower()
    return seconds % (DAY / 2) + DAY / 2 * (half == "pm") if half in ("am", "pm") else seconds
