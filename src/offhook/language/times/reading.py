"""Puts a turn's days, times and parts of the day together: pairs, ranges and exclusions."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import time
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

from msgspec.structs import replace

from offhook.language.times.clocks import LISTED, find_clocks, in_half
from offhook.language.times.days import find_days
from offhook.language.times.values import Clock, Day, TimeMention
from offhook.language.words import Grammar, Scan, blanked, scan

LUNCH_STARTS, LUNCH_ENDS, WORK_ENDS = time(12), time(13), time(17)
MAX_SHARED = 8
"""No more days than this share one list of times, so that results stay linear in the text."""

_INCLUDING = ("by", "no", "not", "nothing", "pas")
"""How a lead starts that leaves its day in the range: "by Friday", "not before Friday"."""

_GLUE = r"(?:(?:,|THE|THE_HOUR|ON|AT|AT_OR_TO|IN|FOR|OF|OF_OR_FROM|ABOUT|DASH|word) )"
_CLOSE = Grammar(rf"{_GLUE}{{0,3}}(?:(?:AFTER|BEFORE|BETWEEN|FROM|UNTIL) (?:THE_HOUR )?)?")
_PART = Grammar(
    r"(?P<meal>(?:AFTER|BEFORE) (?:THE )?LUNCH |AFTER_WORK )"
    r"|(?<!PER )(?<! A )(?!(?<= 1 )NIGHT)(?P<part>MORNING|AFTERNOON|EVENING|NIGHT|MIDDAY) "
)
_ARTICLES = r"(?:(?:THE|THE_HOUR|ON|AT|AT_OR_TO|IN|FOR|ABOUT) ){0,3}"
_TO = Grammar(r"(?:, )?(?:TO|UNTIL|DASH|AT_OR_TO) (?:(?:THE|THE_HOUR|ABOUT) ){0,2}")
_AND = Grammar(r"AND (?:THE |THE_HOUR )?")
_OR = Grammar(rf"(?:, )?(?:(?:OR|AND) )?{_ARTICLES}")
_LEAD = Grammar(
    r"(?P<lead>FROM|OF_OR_FROM|BETWEEN|AFTER|BEFORE|UNTIL) (?:(?:THE|THE_HOUR|ABOUT) ){0,2}"
)
_DENIED = Grammar(rf"(?P<how>NOT|LESS|INSTEAD_OF) {_ARTICLES}(?:BETWEEN |FROM )?")
_TAIL = Grammar(r"ONWARDS |AT_THE_LATEST ")
_MOVED = Grammar(r"MOVE (?:[^\s.]+ ){0,8}")
_MOVED_TO = Grammar(r"(?:(?:word|TABLE|,) ){0,2}(?:TO|AT_OR_TO|FOR) (?:THE |THE_HOUR )?")
_OPEN = Grammar(r"(?:OPEN|HOURS|MAYBE_FREE) (?:[^\s.]+ ){0,8}")
_ONE = Grammar(r"1 (?!\d|OH |OCLOCK |AM |PM |ISH |IN THE |ON |OR \d|TO \d)")
_DATED_THING = Grammar(r"THE (?:(?!AT )\S+ ){0,2}(?:WEEKDAY\d|MORNING|AFTERNOON|EVENING) ")
_ANY_THING = Grammar(r"(?:word|Name|THE|THIS|NEXT|A|FOR|\d+TH|\w+_OF_(?:TWO|SEVERAL)) ")
_CHOICE = Grammar(
    r"(?<!\d )(?<! A )(?:(?P<rank>[1-5])TH|(?P<first>FIRST_OF_SEVERAL)"
    r"|(?P<second>SECOND_OF_TWO)|LAST_OF_SEVERAL) "
    r"(?!NOT_A_CHOICE|OPEN|TIME word|OF MONTH|OF_OR_FROM MONTH|MONTH|WEEK|DAY|STREET|UNIT)"
)


@dataclass
class _Piece:
    """A day or a time, with the fields that it gives a `TimeMention`, and its place."""

    start: int
    end: int
    fields: dict[str, Any]
    flags: set[str] = field(default_factory=set)

    @property
    def is_day(self) -> bool:
        return not self.fields.keys().isdisjoint(("day", "first_day", "last_day"))


def read_times(
    text: str, *, asked: Literal["day", "time"] | None = None, language: str | None = None
) -> list[TimeMention]:
    """Each day and time in a turn, in order: "Friday at 6 or 8:30, or Saturday" is three.

    `asked` is the question that the turn answers, so that a bare "seven" or "9" is read.
    """
    return list(_read(text, asked, language))


def read_choice(text: str, *, language: str | None = None) -> int | None:
    """Which of several offers a turn takes, as an index: "the first one" is 0, "the last" -1."""
    turn = scan(text, language)
    _, symbols = find_days(turn, asked=False)
    chosen = set()
    for found in _CHOICE.find(symbols):
        before = symbols[max(found.start() - 8, 0) : found.start()]
        alone = symbols.strip(" .") in (found[0].strip(), f"{found[0]}1", f"{found[0]}word")
        if not before.endswith("NOT THE ") and (
            before.endswith("THE ")
            or (alone and found["rank"])
            or symbols.startswith("1 ", found.end())
            or turn.language != "en"
        ):
            chosen.add(
                int(found["rank"]) - 1
                if found["rank"]
                else 0
                if found["first"]
                else 1
                if found["second"]
                else -1
            )
    return chosen.pop() if len(chosen) == 1 else None


@lru_cache(maxsize=32)
def _read(text: str, asked: str | None, language: str | None) -> tuple[TimeMention, ...]:
    turn = scan(text, language)
    found, symbols = find_days(turn, asked=asked == "day")
    symbols = blanked(symbols, _pronouns(turn, asked=asked == "time"), "#")
    days = [
        _Piece(start, end, {"first_day": day, "last_day": last} if last else {"day": day})
        for start, end, day, last in found
    ]
    clocks = [
        _Piece(
            each.start,
            each.end,
            {"clock": each.clock},
            {name for name in ("approximate", "doubtful") if getattr(each, name)},
        )
        for each in find_clocks(symbols, turn.language, asked=asked == "time")
    ]
    times = _with_parts(clocks, turn.symbols)
    pieces = sorted(days + times, key=lambda piece: piece.start)
    if not pieces:
        return ()
    _mark_moves(pieces, turn.symbols)
    pieces = _with_ranges(pieces, turn)
    _mark_denials(pieces, turn.symbols)
    return tuple(_when(group, turn) for group in _paired(pieces, turn.symbols))


def _pronouns(turn: Scan, *, asked: bool) -> list[tuple[int, int]]:
    """Each "one" that is no hour: of "the Tuesday morning one", and of "that one" if `asked`."""
    spans = []
    for one in _ONE.find(turn.symbols):
        at, word = one.start(), turn.source(one.start())
        is_attached = turn.text[turn.source(at - 1).end : word.start].isspace()
        is_led = _DATED_THING.precedes(turn.symbols, at) or (
            asked and _ANY_THING.precedes(turn.symbols, at)
        )
        if word.written.isalpha() and is_attached and is_led:
            spans.append(one.span())
    return spans


def _with_parts(clocks: list[_Piece], symbols: str) -> list[_Piece]:
    """Settles AM or PM from parts of the day and from neighbours. A part with no time stays."""
    starts, alone = [clock.start for clock in clocks], []
    parts = list(_PART.find(symbols))
    for part in parts:
        if meal := part["meal"]:
            hour = WORK_ENDS if "WORK" in meal else LUNCH_ENDS if "AFTER" in meal else LUNCH_STARTS
            bound = "latest" if "BEFORE" in meal else "earliest"
            alone.append(_Piece(*part.span(), {bound: Clock((hour,))}, {"approximate"}))
            continue
        at = bisect_left(starts, part.start())
        before, after = clocks[at - 1] if at else None, clocks[at] if at < len(clocks) else None
        gap = (
            re.sub(r"TODAY |TOMORROW |WEEKDAY\d ", "", symbols[before.end : part.start()])
            if before and part.start() - before.end < 60
            else "."
        )
        if before and "part" not in before.fields and _CLOSE.fills(gap, 0, len(gap)):
            owner = before
        elif after and _CLOSE.fills(symbols, part.end(), after.start):
            owner = after
        elif len(parts) == 1 and clocks and not re.search(" (?:OR|NOT|INSTEAD_OF) ", symbols):
            owner = clocks[0]
        else:
            alone.append(_Piece(*part.span(), {"part": part["part"].lower()}))
            continue
        owner.fields = {
            "clock": in_half(owner.fields["clock"], part["part"]),
            "part": part["part"].lower(),
        }
        if (
            owner is before
            and "DAY" not in symbols[before.end : part.start()]
            and len(gap) == part.start() - before.end
        ):
            owner.end = part.end()
    pairs = [(a, b) for a, b in pairwise(clocks) if LISTED.fills(symbols, a.end, b.start)]
    for first, second in (*reversed(pairs), *pairs):
        _share_half(
            first,
            second,
            ranged=not _OR.fills(symbols, first.end, second.start)
            or bool(_AND.fills(symbols, first.end, second.start)),
        )
    meals = {meal for meal in ("LUNCH", "DINNER") if f" {meal} " in symbols}
    if len(meals) == 1 and not alone:
        for clock in clocks:
            clock.fields["clock"] = in_half(clock.fields["clock"], min(meals))
    return clocks + alone


def _share_half(first: _Piece, second: _Piece, *, ranged: bool) -> None:
    """The 6 of "6 or 8:30 PM" is in the evening, and the 9 of "9 to 5 PM" in the morning."""
    a, b = first.fields["clock"], second.fields["clock"]
    if len(a.candidates) > len(b.candidates):
        fitting = [each for each in a.candidates if ranged and each < b.candidates[0]]
        first.fields["clock"] = Clock((max(fitting, default=a.nearest(b.candidates[0])),))
    elif len(a.candidates) < len(b.candidates):
        fitting = [each for each in b.candidates if ranged and each > a.candidates[0]]
        second.fields["clock"] = Clock((min(fitting, default=b.nearest(a.candidates[0])),))
    elif len(a.candidates) == 2:
        later = [each for each in b.candidates if ranged and each > a.candidates[0]]
        likeliest = min(later, default=b.nearest(a.candidates[0]))
        second.fields["clock"] = Clock(tuple(sorted(b.candidates, key=lambda t: t != likeliest)))


def _mark_moves(pieces: list[_Piece], symbols: str) -> None:
    """In "move it from Tuesday at 3 to Friday", what comes before the "to" is the old time."""
    for at, (first, second) in enumerate(pairwise(pieces)):
        if not _MOVED_TO.fills(symbols, first.end, second.start):
            continue
        link = symbols[first.end : second.start]
        if "TO " not in link.replace("AT_OR_TO", "") and first.is_day and not second.is_day:
            continue  # "mardi à 15 h" is one moment
        old = [first]
        if (
            at
            and pieces[at - 1].is_day != first.is_day
            and _CLOSE.fills(symbols, pieces[at - 1].end, first.start)
        ):
            old.insert(0, pieces[at - 1])
        lead = _LEAD.precedes(symbols, old[0].start)
        moved = _MOVED.precedes(symbols, old[0].start)
        if "FOR" in link and not (moved and first.is_day == second.is_day):
            continue
        bare = (
            lead
            and lead["lead"] == "FROM"
            and old[0].is_day
            and second.is_day
            and lead.start() < 12
        )
        if moved or (bare and not _OPEN.precedes(symbols, old[0].start)):
            for piece in old:
                piece.flags |= {"former"} if moved else {"former", "doubtful"}


def _with_ranges(pieces: list[_Piece], turn: Scan) -> list[_Piece]:
    symbols, joined = turn.symbols, list[_Piece]()
    for piece in pieces:
        last = joined[-1] if joined else None
        name, ends = (
            ("day", ("first_day", "last_day"))
            if piece.is_day
            else ("clock", ("earliest", "latest"))
        )
        if last and name in last.fields and name in piece.fields and "former" not in last.flags:
            lead = _LEAD.precedes(symbols, last.start)
            between = lead and lead["lead"] == "BETWEEN"
            if (_AND if between else _TO).fills(symbols, last.end, piece.start):
                values = (last.fields[name], piece.fields[name])
                joined[-1] = _Piece(
                    last.start,
                    piece.end,
                    dict(zip(ends, values, strict=True)),
                    last.flags | piece.flags,
                )
                continue
        joined.append(piece)
    for piece in joined:
        if "former" not in piece.flags:
            _open_range(piece, turn)
    return joined


def _open_range(piece: _Piece, turn: Scan) -> None:
    """Makes a range with one end of "after five", "until Friday" and "from 3 onwards"."""
    symbols = turn.symbols
    name, ends = (
        ("day", ("first_day", "last_day")) if piece.is_day else ("clock", ("earliest", "latest"))
    )
    lead, tail = _LEAD.precedes(symbols, piece.start), _TAIL.follows(symbols, piece.end)
    word = tail[0].strip() if tail else lead["lead"] if lead else ""
    if name not in piece.fields or word in ("", "OF_OR_FROM", "BETWEEN"):
        return
    if word == "FROM" and piece.is_day and _MOVED.precedes(symbols, piece.start):
        piece.flags.add("former")
        return
    value = piece.fields.pop(name)
    includes_it = lead and turn.source(lead.start()).plain in _INCLUDING
    if isinstance(value, Day) and word in ("AFTER", "BEFORE") and not includes_it:
        value = replace(value, shift=1 if word == "AFTER" else -1)
    piece.fields[ends[word not in ("AFTER", "FROM", "ONWARDS")]] = value
    piece.start, piece.end = (
        lead.start() if lead else piece.start,
        tail.end() if tail else piece.end,
    )


def _mark_denials(pieces: list[_Piece], symbols: str) -> None:
    """Marks what "not" and "instead of" rule out. They reach over a list."""
    last = None
    for piece in pieces:
        if denial := _DENIED.precedes(symbols, piece.start):
            piece.flags.add("former" if denial["how"] == "INSTEAD_OF" else "excluded")
        elif (
            last
            and symbols.startswith(("OR ", "AND "), last.end)
            and _OR.fills(symbols, last.end, piece.start)
        ):
            piece.flags |= last.flags & {"excluded"}
        elif (
            last
            and last.is_day != piece.is_day
            and not symbols.startswith(",", last.end)
            and _CLOSE.fills(symbols, last.end, piece.start)
            and "word" not in symbols[last.end : piece.start]
        ):
            piece.flags |= last.flags & {"excluded", "former"}
        if symbols.startswith("IS_OUT ", piece.end):
            piece.flags.add("excluded")
            if (
                last
                and last.is_day != piece.is_day
                and _CLOSE.fills(symbols, last.end, piece.start)
            ):
                last.flags.add("excluded")
        last = piece


def _paired(pieces: list[_Piece], symbols: str) -> list[list[_Piece]]:
    """A time belongs to the day before it, or to the one after where times come first."""
    runs: list[list[_Piece]] = []
    for piece in pieces:
        last = runs[-1][-1] if runs else None
        if (
            last
            and last.is_day == piece.is_day
            and _standing(last) == _standing(piece)
            and (_OR.fills(symbols, last.end, piece.start))
        ):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    groups: list[list[_Piece]] = []
    at, current = 0, []  # type: int, list[_Piece]
    while at < len(runs):
        run, following = runs[at], runs[at + 1] if at + 1 < len(runs) else None
        after = runs[at + 2] if at + 2 < len(runs) else None
        if (
            following
            and _go_together(run, following, symbols)
            and not (
                after
                and _go_together(following, after, symbols)
                and _distance(following, after, symbols) < _distance(run, following, symbols)
            )
        ):
            days, times = (run, following) if run[0].is_day else (following, run)
            groups += [[day] for day in days[:-MAX_SHARED]]
            groups += [[day, each] for day in days[-MAX_SHARED:] for each in times]
            current = days[-1:] if not _standing(days[-1]) else []
            at += 2
            continue
        if run[0].is_day:
            current = []
        groups += [[*current, piece] if "former" not in piece.flags else [piece] for piece in run]
        at += 1
    return groups


def _standing(piece: _Piece) -> set[str]:
    return piece.flags & {"excluded", "former"}


def _go_together(first: list[_Piece], second: list[_Piece], symbols: str) -> bool:
    a, b = first[-1], second[0]
    apart = symbols.startswith(("OR ", ", OR "), a.end)
    return a.is_day != b.is_day and _standing(a) == _standing(b) and not apart


def _distance(first: list[_Piece], second: list[_Piece], symbols: str) -> int:
    """0 for a day and a time said in one breath, 1 within a sentence, and otherwise 2."""
    start, end = first[-1].end, second[0].start
    return 0 if _CLOSE.fills(symbols, start, end) else 1 + (". " in symbols[start:end])


def _when(group: list[_Piece], turn: Scan) -> TimeMention:
    start, end = turn.span(min(p.start for p in group), max(p.end for p in group))
    fields = {name: value for piece in group for name, value in piece.fields.items()}
    fields |= {flag: True for piece in group for flag in piece.flags}
    return TimeMention(start=start, end=end, **fields)
