"""Confirmation codes and dictated numbers."""

import re
from bisect import bisect_left

from msgspec import Struct

from offhook.language.money import read_amounts
from offhook.language.spelling import Run, spelled_runs
from offhook.language.times import TimeMention, read_times
from offhook.language.words import Scan, compiled, listed, scan, vocabulary

MIN_CODE_CHARS = 3
MIN_LETTERS_ONLY = 4
MAX_CODE_CHARS = 32
LEAD_WORDS = 8
"""Between "your reference" and the code there may be "for the Friday booking is"."""
CLOSE_WORDS = 3

_PHONE_NUMBER = re.compile(r"(?:1?\d{10}|0\d{9,10}|\d*55501\d\d)[AIU]?")  # or "…, you can"
_COUNTED = re.compile(
    r"(?:PEOPLE|OF_US|UNIT|MINUTES|HOURS|DAY|WEEK) |(?:(?:Name|word) ){0,2}STREET "
)


class Code(Struct, frozen=True, kw_only=True):
    """A code in capitals with no separators, and where it is in the text."""

    value: str
    start: int
    end: int


def read_codes(text: str, *, asked: bool = False, language: str | None = None) -> list[Code]:
    """Each code that the text names as one. If a code was `asked` for, it need not be named."""
    turn = scan(text, language)
    if not (asked or _says(turn, "code_leads", 0, len(turn.words))):
        return []
    codes = _codes(turn, language, asked=asked, by_sound=False)
    if asked:
        heard = _codes(turn, language, asked=True, by_sound=True)
        # "Kay seven you are" is K7UR, but the "for" of "4 8 2 for Friday" is no 4.
        if _longest(heard) > max(_longest(codes) + 1, MIN_LETTERS_ONLY - 1):
            return heard
    return codes


def read_digits(text: str, *, language: str | None = None) -> str:
    """The longest dictated number, with "oh", "double five" and "for" heard as they were meant.

    It starts with `+` if that was said, and is empty if there is no digit.
    """
    turn = scan(text, language)
    table, words = vocabulary(turn.language, "words"), [w.plain for w in turn.words]
    words = [word for word in words if word not in (",", "-", ".", "/", "dash")]
    sounds = {"oh": "0", "o": "0"} if turn.language == "en" else {}
    sounds |= table["letters"] | table["sounds_like"]
    heard = [sounds.get(word, word).replace(".", "").replace(",", "") for word in words]
    runs, repeat = [""], 1
    for at, (word, digits) in enumerate(zip(words, heard, strict=True)):
        # "To" and "for" are digits only before one that is said singly, or last after one.
        beside = heard[at + 1] if at + 1 < len(heard) else heard[at - 1]
        among = word in ("oh", "o") or beside in table["repeats"] or re.fullmatch(r"\d", beside)
        if word in table["repeats"]:
            repeat = table["repeats"][word]
        elif digits.isdecimal() and (word not in sounds or among or turn.language != "en"):
            runs[-1] += digits[0] * (repeat - 1) + digits
            repeat = 1
        else:
            runs.append("+" if word in ("+", "plus", "mas") else "")
    return max((run for run in runs if run != "+"), key=len, default="")


def has_phone_number(text: str, *, language: str | None = None) -> bool:
    """Whether the longest dictated number has as many digits as a phone number of that language."""
    whole = vocabulary(scan(text, language).language, "words")["phone_number"]
    return bool(compiled(whole).fullmatch(read_digits(text, language=language).lstrip("+")))


def _longest(codes: list[Code]) -> int:
    return max((len(code.value) for code in codes), default=0)


def _says(turn: Scan, pattern: str, start: int, end: int) -> re.Match[str] | None:
    """The last match of one of the language's patterns among some words."""
    said = " ".join(word.plain for word in turn.words[max(start, 0) : end])
    found = compiled(rf"\b(?:{vocabulary(turn.language, 'words')[pattern]})(?!\w)").finditer(said)
    return max(found, key=lambda match: match.end(), default=None)


def _codes(turn: Scan, hint: str | None, *, asked: bool, by_sound: bool) -> list[Code]:
    priced = [(each.start, each.end) for each in read_amounts(turn.text, language=hint)]
    whens = read_times(turn.text, language=hint)
    timed = [(each.start, each.end) for each in whens if not asked or _is_plain(each, turn.text)]
    taken = sorted(priced + timed)
    codes = []
    for run in spelled_runs(turn, by_sound=by_sound):
        start, end, value = turn.words[run.first].start, turn.words[run.last].end, _value(turn, run)
        at = bisect_left(taken, (start + 1,))
        if at and taken[at - 1][1] >= end:
            continue
        shortest = MIN_LETTERS_ONLY if value.isalpha() else MIN_CODE_CHARS
        if shortest <= len(value) <= MAX_CODE_CHARS and _is_code(turn, run, asked=asked):
            codes.append(Code(value=value, start=start, end=end))
    return codes


def _is_plain(when: TimeMention, text: str) -> bool:
    """Whether a time is beyond doubt. In answer to "what is the code?", "four fifteen" is not."""
    exact = when.clock is not None and len(when.clock.candidates) == 1
    return bool(when.day) or bool(
        re.search(r"[:/]|[ap]\.?m" if exact else "[:/]", text[when.start : when.end], re.I)
    )


def _value(turn: Scan, run: Run) -> str:
    value = run.value
    half = value[: len(value) // 2]
    if len(half) > MIN_CODE_CHARS and half * 2 == value and not half.isdecimal():
        return half  # said, then spelled
    before = [word.plain for word in turn.words[max(run.first - 2, 0) : run.first]]
    if before in (["is", "for"], ["references", "for"]) and not value.isdecimal():
        return f"4{value}"
    # "Your code is Luigi 47": a code may open with a word of its own.
    if len(before) == 2 and before[0] in listed(turn.language, "links") and value.isdecimal():
        word = before[1]
        if word.isalpha() and len(word) > 3 and word not in listed(turn.language, "not_names"):
            return word.upper() + value
    return value


def _is_code(turn: Scan, run: Run, *, asked: bool) -> bool:
    if _COUNTED.match(turn.symbols, turn.place_after(turn.words[run.last].end)):
        return False
    lead = _says(turn, "code_leads", run.first - LEAD_WORDS - 2, run.first)
    other = _says(turn, "other_numbers", run.first - LEAD_WORDS - 2, run.first)
    links = listed(turn.language, "links")
    if other and other.string.count(" ", other.end()) <= CLOSE_WORDS:
        # In "your reference for the table is", the table is not what is numbered.
        aside = other[0] in ("table", "room", "mesa") and other.string.split()[-1] in links
        if not lead or (other.end() > lead.end() and not aside):
            return False
    between = lead.string[lead.end() :].split() if lead else []
    close = lead is not None and len(between) <= 2
    if _PHONE_NUMBER.fullmatch(run.value) and not close:
        return False
    if lead:
        denials = listed(turn.language, "denials")
        before = re.split(r"[,.]", lead.string[: lead.start()])[-1].split()[-CLOSE_WORDS:]
        denied = not denials.isdisjoint(before + between) and "problem" not in before
        return (close and between[-1:] != ["."]) or not (denied or "." in between[1:])
    named_after = _says(turn, "code_leads", run.last + 1, run.last + 2 + CLOSE_WORDS)
    return asked or bool(named_after and turn.words[run.last + 1].plain in links)
