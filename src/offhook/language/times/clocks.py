"""Finds the times of day in a turn's symbols, once its days are blanked."""

import re
from datetime import time
from typing import NamedTuple

from offhook.language.times.days import COUNTED
from offhook.language.times.values import Clock
from offhook.language.words import Grammar, blanked

FIRST_MORNING_HOUR = 8
"""With no other hint, "at 8" is likelier in the morning and "at 7" in the evening."""

_PART = r"(?:MORNING|AFTERNOON|EVENING|NIGHT) "
_FRACTIONS = {"HALF": 30, "QUARTER": 15}
_CLOCK = Grammar(
    r"(?:(?P<offset>HALF|QUARTER|5|10|20|25|\d\d?(?= MINUTES| PAST)) (?:MINUTES )?"
    r"(?P<way>PAST|AFTER|TO|BEFORE|UNTIL|FOR(?= THE_HOUR)|(?<=QUARTER )OF) (?:THE_HOUR )?"
    r"|(?P<half_past>HALF ))?"
    r"(?:(?P<hour>\d\d?)(?P<mark>[:.])(?P<minute>\d\d)(?::00)? (?:H )?"
    r"|(?P<joined>\d{3,4}) (?:H )?"
    r"|(?:12 (?=NOON|MIDNIGHT))?(?P<whole>\d\d?|NOON|MIDNIGHT) (?P<h>H )?"
    r"(?:(?:(?P<less>LESS )|(?P<and>AND ))?"
    r"(?P<said>OH \d|[0-5]\d|HALF|QUARTER|(?:(?<=LESS )|(?<=AND )|(?<= H ))\d) "
    rf"(?:MINUTES |(?!{COUNTED}|PAST |OCLOCK )))?)"
    r"(?P<ish>ISH )?(?P<oclock>OCLOCK |NOON )?(?P<half>AM |PM )?(?P<ish_after>ISH )?"
)
_DIGIT_RUN = Grammar(r"(?:(?:\d+|OH) ){3,}")
_NOT_AN_HOUR = Grammar(rf"{COUNTED}|PER |(?:(?:Name|word|\d+TH) )?(?:Name ){{0,3}}STREET |LETTER ")
_NOT_A_BARE_HOUR = Grammar(r"Name |DIGITS |\d+ (?!AM |PM )|(?:word ){1,2}STREET |OF (?:MY|THE) ")
_OTHER_NUMBER = Grammar(r"(?:LETTER (?:, )?|MONEY_\w+ |DIGITS |DURING (?:ABOUT )?|STREET )")
_LABELLED = Grammar(r"(?:LABEL|PRICE) (?:(?:word|OF|ABOUT|THE|A) ){0,3}|(?:PARTY|WE_ARE) ")
_ADDRESS_OR_PRICE = Grammar(r"(?:LABEL|PRICE) (?:word )?AT ")
_LEAD = Grammar(
    r"(?:AT|THE_HOUR|AFTER|BEFORE|UNTIL|INSTEAD_OF) (?:ABOUT )?|~+ (?:, )?(?:ABOUT )?"
    rf"|{_PART}(?:ABOUT )?|TIME (?:(?:word|TO|OF|FOR|ABOUT) ){{0,3}}"
)
_WEAK_LEAD = Grammar(r"(?:ABOUT|SUGGEST) |MOVE (?:\S+ ){0,4}TO ")
_TAIL = Grammar(rf"(?:IN THE |AT |OF_OR_FROM THE |IN )?{_PART}(?!\d)|ONWARDS |AT_THE_LATEST ")
_DAY_TAIL = Grammar(r"(?:ON )?~")
_RANGE_LEAD = Grammar(r"(?:FROM|BETWEEN|OPEN|HOURS(?: word)?) (?:~+ )?")
_RANGE_LINK = Grammar(r"(?:TO|AND|UNTIL|DASH) ")
_BETWEEN = Grammar(r"BETWEEN (?:THE_HOUR )?")
_HOUR_ARTICLE = Grammar(r"THE_HOUR ")
LISTED = Grammar(
    r"(?:, )?(?:(?:OR|AND|TO|UNTIL|DASH|AT_OR_TO|INSTEAD_OF|NOT) )?"
    r"(?:(?:AT|AT_OR_TO|THE_HOUR|ABOUT) ){0,2}"
)
"""What may stand between two times of one list or range."""


class FoundClock(NamedTuple):
    """A time and its place among the symbols."""

    start: int
    end: int
    clock: Clock
    approximate: bool
    doubtful: bool
    sure: bool
    """False for a number that is a time only if it is listed with one."""


def find_clocks(symbols: str, language: str, *, asked: bool) -> list[FoundClock]:
    runs = [run.span() for run in _DIGIT_RUN.find(symbols) if _is_dictated(run)]
    symbols = blanked(symbols, runs, "#")
    found: list[FoundClock] = []
    for match in _CLOCK.find(symbols):
        for each in _split(match, language):
            if clock := _read(each, language):
                found.append(clock)
    if asked and not any(each.sure for each in found):
        found = [
            each._replace(sure=not symbols.endswith("FOR ", 0, each.start) or len(found) == 1)
            for each in found
        ]
    for at in (*range(len(found) - 1), *range(len(found) - 2, -1, -1)):
        first, second = found[at : at + 2]
        if not (first.sure and second.sure) and _are_both_times(first, second, symbols):
            found[at : at + 2] = first._replace(sure=True), second._replace(sure=True)
    return [each for each in found if each.sure]


def in_half(clock: Clock, part: str) -> Clock:
    """The one candidate that a part of the day leaves."""
    if len(clock.candidates) == 1:
        return clock
    if part in ("MIDDAY", "LUNCH"):
        return Clock((clock.nearest(time(13)),))
    early, late = sorted(clock.candidates)
    small_hours = part == "NIGHT" and early.hour < 4
    return Clock((early if small_hours or (part == "MORNING" and early.hour) else late,))


def _is_dictated(run: re.Match[str]) -> bool:
    """Whether numbers in a row are a phone number or a code, and not "for 2, seven thirty"."""
    pieces = run[0].split()
    return len(pieces) > 3 or sum(len(piece) for piece in pieces if piece != "OH") > 6


def _split(match: re.Match[str], language: str) -> list[re.Match[str]]:
    """ "From 10 to 6" and "between 9 and 10" are two times each, and "for 2 7 30" ends in one."""
    symbols, (start, end) = match.string, match.span()
    ranged = match["way"] in ("TO", "UNTIL") and _RANGE_LEAD.precedes(symbols, start)
    counted = match["way"] == "AFTER" and symbols.endswith("FOR ", 0, start)
    if (ranged or counted) and match["offset"].isdecimal() and "MINUTES" not in match[0]:
        cut = match.start("way")
    elif (
        match["and"]
        and match["said"].isdecimal()
        and (
            language != "es"
            or (_BETWEEN.precedes(symbols, start) and not symbols.startswith("AND ", end))
        )
    ):
        cut = match.start("and")
    elif match["said"] and re.match(r"[0-5]\d ", symbols[end : end + 3]) and not match["h"]:
        return list(match.re.finditer(symbols, match.start("said"), end + 6))
    else:
        return [match]
    return [*match.re.finditer(symbols, start, cut), *match.re.finditer(symbols, cut, end)]


def _read(match: re.Match[str], language: str) -> FoundClock | None:
    symbols, (start, end) = match.string, match.span()
    clock = _clock(match)
    if clock is None:
        return None
    certain = match["half"] or match["oclock"] or match["mark"] == ":"
    if _OTHER_NUMBER.precedes(symbols, start) and not (
        match["mark"] == ":"
        or (certain and not re.search(r"LETTER (, )?$", symbols[max(start - 9, 0) : start]))
    ):
        return None
    if match["h"] and symbols.endswith("IN ", 0, start):
        return None
    lead = _LEAD.precedes(symbols, start)
    if not certain:
        if _NOT_AN_HOUR.follows(symbols, end) or _ADDRESS_OR_PRICE.precedes(symbols, start):
            return None
        if _LABELLED.precedes(symbols, start) and not match["way"]:
            return None
        hours = symbols.startswith("HOURS ", end)
        if hours and not (
            _HOUR_ARTICLE.precedes(symbols, start) or len(match["joined"] or "") == 4
        ):
            is_alone = re.fullmatch(r" (?:1[3-9]|2[0-3]) HOURS (?:\. )?", symbols)  # "19hr"
            return FoundClock(start, end, clock, False, False, sure=False) if is_alone else None
    ish = bool(match["ish"] or match["ish_after"])
    named = match["whole"] in ("NOON", "MIDNIGHT")
    sure = bool(
        certain or named or match["way"] or match["half_past"] or match["h"] or match["less"]
    )
    doubtful = match["way"] == "TO" and match["offset"] in ("5", "10") and "MINUTES" not in match[0]
    if not sure:
        tail = _TAIL.follows(symbols, end)
        if _NOT_A_BARE_HOUR.follows(symbols, end):
            return None
        usual = clock.candidates[0].minute % 5 == 0
        weak = _WEAK_LEAD.precedes(symbols, start) or (
            language != "en" and symbols.endswith("AT_OR_TO ", 0, start) and match["said"]
        )
        counts = symbols.endswith("FOR ", 0, start)
        if match["joined"]:
            sure = usual and bool(
                lead or tail or ish or weak or counts or _DAY_TAIL.follows(symbols, end)
            )
        elif match["minute"] or match["said"]:
            sure = bool(lead or tail or ish or weak) or usual
        else:
            sure = bool(lead or ish or (tail and not (counts and "THE" not in tail[0])))
            if (
                language != "en"
                and lead
                and lead[0].startswith(("AFTER", "BEFORE", "UNTIL", "INST"))
            ):
                sure = False
            if not sure and (weak or (_DAY_TAIL.follows(symbols, end) and not counts)):
                sure = doubtful = 1 < int(match["whole"]) <= 12  # not "how about one in town"
    about = symbols.endswith(("ABOUT ", "ABOUT THE_HOUR "), 0, start)
    return FoundClock(start, end, clock, ish or about, doubtful, sure)


def _clock(match: re.Match[str]) -> Clock | None:
    written = match["hour"] or match["whole"] or match["joined"][:-2]
    hour = {"NOON": 12, "MIDNIGHT": 0}[written] if written.isalpha() else int(written)
    said = match["minute"] or match["said"] or (match["joined"] or "0")[-2:]
    minute = _FRACTIONS.get(said) or int(said.removeprefix("OH "))
    if hour > 23 or minute > 59:
        return None
    offset = 30 if match["half_past"] else 0
    if match["offset"]:
        offset = _FRACTIONS.get(match["offset"]) or int(match["offset"])
        offset *= 1 if match["way"] in ("PAST", "AFTER") else -1
    if match["half"] and hour <= 12:
        hours = [hour % 12 + 12 * (match["half"] == "PM ")]
    elif hour == 0 or hour > 12 or written == "NOON" or match["oclock"] == "NOON ":
        hours = [hour]
    elif hour >= FIRST_MORNING_HOUR or written.startswith("0"):
        hours = [hour, (hour + 12) % 24]
    else:
        hours = [hour + 12, hour]
    minutes = (-minute if match["less"] else minute) + offset
    return Clock(tuple(time(*divmod((each * 60 + minutes) % (24 * 60), 60)) for each in hours))


def _are_both_times(first: FoundClock, second: FoundClock, symbols: str) -> bool:
    """The 6 of "6 or 8:30" is a time, and so are both numbers of "between 2 and 4"."""
    if first.end == second.start or not LISTED.fills(symbols, first.end, second.start):
        return False
    link = symbols[first.end : second.start]
    if first.sure:
        return link != ", " or not symbols.startswith(("FOR ", "AND "), second.end)
    if second.sure:
        counts = symbols.endswith(("FOR ", "OF ", "OF_OR_FROM "), 0, first.start)
        if link.startswith("AT_OR_TO"):
            return symbols.endswith("OF_OR_FROM ", 0, first.start)
        linked = link.startswith(
            ("OR ", "TO ", "DASH ", "UNTIL ", "INSTEAD_OF ", ", OR ", ", NOT ")
        )
        return linked or (
            not counts
            and link in ("AND ", ", ")
            and bool(
                _BETWEEN.precedes(symbols, first.start)
                or (link == ", " and symbols.startswith(("OR ", ", OR "), second.end))
            )
        )
    ranged = _RANGE_LINK.fills(symbols, first.end, second.start)
    return bool(ranged and _RANGE_LEAD.precedes(symbols, first.start))
