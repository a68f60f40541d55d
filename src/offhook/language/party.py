"""How many people a booking is for."""

import re

from msgspec import Struct

from offhook.language.times.clocks import find_clocks
from offhook.language.times.days import COUNTED, find_days
from offhook.language.words import Grammar, Scan, blanked, scan

MAX_PARTY = 500

_OTHER_COUNT = rf"(?!{COUNTED}|HOURS |H |PER |DIGITS |\d+ |LETTER |OH |NIGHT |OF )"
_SIZE = r"(?P<size>\d{1,3}) (?:(?:OR|TO|DASH) (?P<most>\d{1,3}) )?"
_STATED = Grammar(
    rf"(?:{_SIZE}(?:word )??(?:PEOPLE|OF_US) "
    r"|(?<!PER )(?<!\w\w\w )A (?P<one>PEOPLE) |(?<=FOR )A PEOPLE )"
)
_NAMED = Grammar(
    rf"(?:PARTY|WE_ARE|PEOPLE(?= (?:word |TO ))) (?:(?:word|TO|ABOUT|OF|FOR|A) ){{0,3}}"
    rf"{_SIZE}{_OTHER_COUNT}"
)
_FOR = Grammar(rf"FOR (?:(?:word|ABOUT) )??{_SIZE}(?:{_OTHER_COUNT}|(?<! 1 )(?=OF (?:MY|word) ))")
_BARE = Grammar(rf"(?<!\d ){_SIZE}{_OTHER_COUNT}(?!Name Name )")
_NOT_A_SIZE = Grammar(r"(?:LABEL (?:word ){0,2}|MONEY_\w+ |LETTER |OH |IN )")
_MENU = Grammar(r"LABEL \d (?:, )?")
_MEMBER = (
    r"(?:ME |ALONE |(?:MY )?(?:(?:\d\d?|A) (?:OF MY |word )?)?(?:KIND|COMPANIONS?|PAIR|COUPLE) "
    r"|\d\d? (?:PEOPLE )?(?=AND |WITH )"
    rf"|(?:(?<= ME AND )|(?<=ALONE AND ))(?:MY )?\d\d? (?:PEOPLE |{_OTHER_COUNT}))"
)
_GROUP = Grammar(rf"{_MEMBER}(?:(?:, )?(?:AND |WITH )?{_MEMBER}){{0,8}}")
_EACH_MEMBER = Grammar(_MEMBER)
_ALONE = Grammar(r"(?:ALONE|(?<=FOR )ME) (?!AND |WITH |MY )")


class PartySize(Struct, frozen=True, kw_only=True):
    """A number of people, and where it is in the text."""

    size: int
    most: int | None = None
    """The 5 of "four or five"."""
    doubtful: bool = False
    """The words could mean something else: "book it for 7" may name the hour."""
    start: int
    end: int


def read_party(text: str, *, asked: bool = False, language: str | None = None) -> PartySize | None:
    """How many people. If that was `asked`, a bare number is the answer. A later size corrects."""
    turn = scan(text, language)
    _, symbols = find_days(turn, asked=False)
    clocks = find_clocks(symbols, turn.language, asked=False)
    spans = [
        (each.start, each.end)
        for each in clocks
        if not (
            asked
            and (each.doubtful or each.approximate)
            and symbols[each.start : each.end].strip().isdecimal()
        )
    ]
    symbols = blanked(symbols, spans)
    group = _group(turn, symbols, asked=asked)
    stated = _last(_STATED, turn, symbols) or _last(_NAMED, turn, symbols)
    if group and (not stated or (group.start < stated.end and stated.start < group.end)):
        return group
    if found := stated or _last(
        _FOR, turn, symbols, doubtful=not asked and not clocks and " TABLE " not in symbols
    ):
        return found
    for alone in _ALONE.find(symbols):
        # "A table for myself" is for one, and "a table for me" may be for any number.
        if alone[0] != "ME " or turn.source(alone.start()).plain == "myself":
            start, end = turn.span(*alone.span())
            return PartySize(size=1, start=start, end=end)
    return _last(_BARE, turn, symbols) if asked else None


def _last(
    grammar: Grammar, turn: Scan, symbols: str, *, doubtful: bool = False
) -> PartySize | None:
    party = None
    for found in grammar.find(symbols):
        size = int(found["size"] or 1)
        if found[0] == "1 OF_US " and not symbols.endswith("FOR ", 0, found.start()):
            continue  # "one of us is a vegan"
        withdrawn = re.search(
            r" (?:NOT|INSTEAD_OF|FROM) (?:FOR )?$",
            symbols[max(found.start() - 20, 0) : found.start()],
        )
        if withdrawn and found["most"] and " TO " in found[0]:
            size, most = int(found["most"]), None  # "from 4 to 6 people" changes the size
        elif withdrawn or (grammar is _BARE and _NOT_A_SIZE.precedes(symbols, found.start())):
            continue
        else:
            most = int(found["most"]) if found["most"] else None
        if 0 < size <= MAX_PARTY and not _MENU.precedes(symbols, found.start()):
            start, end = turn.span(*found.span())
            party = PartySize(
                size=size, most=most, doubtful=doubtful or bool(most), start=start, end=end
            )
    return party


def _group(turn: Scan, symbols: str, *, asked: bool) -> PartySize | None:
    """People who are listed: "me, my wife and 2 kids". Nobody is counted if some are not."""
    for found in _GROUP.find(symbols):
        members = [
            each[0].replace("ALONE", "ME").split() for each in _EACH_MEMBER.find(f" {found[0]}")
        ]
        kinds = {symbol for member in members for symbol in member}
        counts = [_count(member) for member in members if member != ["ME"]]
        numbered = any(symbol.isdecimal() for symbol in kinds)
        joined = "AND " in found[0] or "WITH " in found[0]
        along = symbols.endswith("WITH ", 0, found.start()) and (asked or "TABLE" in symbols)
        along = along and "KIND" not in kinds  # the speaker is one of "four adults"
        if not counts or None in counts or symbols.endswith("INCLUDING ", 0, found.start()):
            continue
        named = not kinds.isdisjoint(("KIND", "COMPANION", "COMPANIONS", "PAIR", "COUPLE"))
        if not named and ("ME" not in kinds or turn.source(found.end() - 1).plain == "i"):
            continue  # "for two, and I need a high chair"
        speaker = ("ME" in kinds and joined) or along
        wanted = asked or symbols.endswith("FOR ", 0, found.start())
        if speaker or (numbered and (wanted or joined or "KIND" in kinds)) or (wanted and joined):
            start, end = turn.span(*found.span())
            size = sum(filter(None, counts)) + speaker
            # "My wife and daughter" may or may not come with the speaker.
            return PartySize(
                size=size, doubtful="MY" in kinds and not speaker, start=start, end=end
            )
    return None


def _count(member: list[str]) -> int | None:
    number = next((int(symbol) for symbol in member if symbol.isdecimal()), None)
    if member[-1] == "COUPLE":
        return 2 * (number or 1)
    if member[-1] == "KIND":
        return number or (1 if "A" in member or "MY" in member else None)
    return number or {"COMPANION": 1, "PAIR": 2}.get(member[-1])
