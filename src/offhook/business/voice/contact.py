"""A caller's name and number, as they give them and as they correct them. There is no I/O here."""

import re
from contextlib import suppress
from typing import NamedTuple

from offhook.errors import InputError
from offhook.language.codes import read_digits
from offhook.language.names import Name, letter_likeness, likeness, read_name, respell
from offhook.language.wishes import marks
from offhook.language.words import plain_words, scan
from offhook.runtime.numbers import parse_number, region_of

MIN_NUMBER_DIGITS = 8
MAX_NATIONAL_DIGITS = 10
MIN_GROUP_DIGITS = 3
"""Fewer do not show which part of a number they correct."""
MISHEARD_DIGITS = 2
MAX_REPEATED_DIGITS = 3
SAME_NAME = 0.8
CORRECTED_NAME = 0.5

# How a recognizer writes "Callback 4 6 3 … 0. ATEP.": "Call back for 63…08HEP."
_FOUR_AS_A_WORD = re.compile(r"(?<=back) for (?=\d)", re.IGNORECASE)
_ATEP_AS_A_DIGIT = re.compile(r"8[- ]?[a-z]{0,2}[ae][pct]+\b", re.IGNORECASE)


class HeardName(NamedTuple):
    text: str
    spelled: tuple[str, ...] = ()
    """The parts that they spelled, which the read-back spells too."""


def volunteered_name(text: str) -> Name | None:
    """A name that the caller gave without being asked.

    A first name in passing, as in "this is April", is not the name for a booking.
    """
    name = read_name(text)
    return name if name and (" " in name.text or read_name(text.lower())) else None


def asked_name(text: str) -> Name | None:
    """The name in a reply to our asking. Of "Oliver, Oliver Mitchell", the fuller one."""
    name = read_name(text, asked=True)
    rest = read_name(" " * name.end + text[name.end :], asked=True) if name else None
    if name and rest and not rest.spelled:
        if name.text in rest.text.split():
            return Name(text=rest.text, start=name.start, end=rest.end)
        if name.spelled and " " not in name.text + rest.text:  # the surname follows a spelling
            return Name(
                text=f"{name.text} {rest.text}", spelled=True, start=name.start, end=rest.end
            )
    return name


def as_heard(name: Name, text: str) -> HeardName:
    said = set(plain_words(text)) if name.spelled else set(plain_words(name.text))
    letters = "".join(word for word in plain_words(text) if len(word) == 1)
    parts = {part: "".join(plain_words(part)) for part in name.text.split()}
    spelled = [p for p, plain in parts.items() if plain in letters or plain not in said]
    return HeardName(name.text, tuple(spelled) if name.spelled else ())


def corrected_name(old: HeardName, text: str) -> HeardName | None:
    """A name after the caller's correction.

    By a spelling, a hint, or the name or one part of it said again. The rest stays.
    """
    parts = old.text.split()
    if (new := respell(old.text, text)) != old.text:
        fuller = read_name(text)
        new = fuller.text if fuller and len(fuller.text.split()) >= len(parts) else new
        changed = [part for part in new.split() if part not in parts or part in old.spelled]
        return HeardName(" ".join(new.split()), tuple(changed))
    name = asked_name(text)
    if name and name.spelled:  # it was right, and is now beyond doubt
        named = [part for part in parts if part in name.text.split() or part in old.spelled]
        return HeardName(old.text, tuple(named or parts))
    if name is None or name.text in (old.text, *parts) or marks(name.text, "assent"):
        return None
    if " " not in name.text and len(parts) > 1:
        nearest = max(parts, key=lambda part: letter_likeness(part, name.text))
        if letter_likeness(nearest, name.text) >= CORRECTED_NAME:
            return HeardName(" ".join(name.text if part == nearest else part for part in parts))
    is_meant = volunteered_name(text) or letter_likeness(old.text, name.text) >= CORRECTED_NAME
    return as_heard(name, text) if is_meant else None


def keeping_spelled(new: HeardName, old: HeardName) -> HeardName:
    """A part that was spelled outweighs the same part when it is only said again."""
    parts, before = new.text.split(), old.text.split()
    if new.spelled or len(parts) != len(before):
        return new
    pairs = zip(parts, before, strict=True)
    kept = [
        b if b in old.spelled and letter_likeness(a, b) >= CORRECTED_NAME else a for a, b in pairs
    ]
    return HeardName(" ".join(kept), tuple(part for part in kept if part in old.spelled))


def without(text: str, start: int, end: int) -> str:
    """The text with spaces for a part of it, so that all places stay true."""
    return text[:start] + " " * (end - start) + text[end:]


def is_near(number: str, other: str) -> bool:
    """Whether two phone numbers differ, but by no more than a recognizer's slip."""
    slips = sum(a != b for a, b in zip(number, other, strict=False))
    return len(number) == len(other) and 0 < slips <= MISHEARD_DIGITS


def is_same_name(said: str, booked: str) -> bool:
    """Whether two names match, allowing for misspelling, and for one part said alone."""
    fewer, more = sorted((plain_words(said), plain_words(booked)), key=len)
    # Those who share a phone differ in their first names, so only a surname may go by its sound.
    is_surname = len(fewer) > 1 and likeness(fewer[-1], more[-1]) >= SAME_NAME
    rest = fewer[:-1] if is_surname else fewer
    within = all(any(letter_likeness(word, each) >= SAME_NAME for each in more) for word in rest)
    return bool(fewer) and (within or letter_likeness(said, booked) >= (1 + SAME_NAME) / 2)


def read_number(text: str, own_number: str) -> str | None:
    """A telephone number in E.164. One with no country code is in the same country as ours."""
    digits, region = read_digits(text), region_of(own_number)
    if number := _parsed(digits, region):
        return number
    # With a digit lost or heard twice, a number of our own country would pass for one of another.
    if len(digits) <= MAX_NATIONAL_DIGITS:
        return None
    foreign = _parsed(f"+{digits}", region)
    if foreign and any(_parsed(each, region) for each in _without_a_repeat(digits)):
        return None
    return foreign


def _parsed(digits: str, region: str | None) -> str | None:
    with suppress(InputError):
        return parse_number(digits, region) if len(digits) >= MIN_NUMBER_DIGITS else None
    return None


def _without_a_repeat(digits: str) -> list[str]:
    """Each way to drop one repeat of a few digits, but for that in a country code such as 33."""
    return [
        digits[:at] + digits[at + size :]
        for size in range(1, MAX_REPEATED_DIGITS + 1)
        for at in range(1, len(digits))
        if digits[at : at + size] == digits[at + size : at + 2 * size]
    ]


def read_callback(hello: str, own_number: str) -> str | None:
    """The number in an agent's hello. A foreign one may be ours with a stray digit, so is left."""
    number = read_number(_ATEP_AS_A_DIGIT.sub("", _FOUR_AS_A_WORD.sub(" 4 ", hello)), own_number)
    return number if number and region_of(number) == region_of(own_number) else None


def corrected_number(old: str, text: str, own_number: str) -> str | None:
    """A phone number after the caller's correction.

    By "it ends in 43", "0143, not 0142", or one group said again. None if that is unclear.
    """
    turn = scan(text)
    cut = turn.source(at + 1).start if (at := turn.symbols.find(" NOT ")) >= 0 else len(text)
    before, after = (read_digits(part).lstrip("+") for part in (text[:cut], text[cut:]))
    new = before or after
    if before and after:
        at = old.rfind(after) if len(before) == len(after) else -1
    elif not before:
        return None
    elif marks(text, "last_digits"):
        at = len(old) - len(new)
    else:
        wrong = {
            at: sum(a != b for a, b in zip(old[at:], new, strict=False))
            for at in range(len(old) - len(new), 1, -1)
        }
        at = min(wrong, key=wrong.__getitem__, default=-1)
        if len(new) < MIN_GROUP_DIGITS or wrong.get(at, len(new)) > len(new) // 2:
            return None
    if at < 1 or not re.fullmatch(r"\d+", new):
        return None
    return read_number(old[:at] + new + old[at + len(new) :], own_number)
