"""What a caller asks for, read from words that came through a recognizer. There is no I/O here."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Literal

from offhook.business.desk.services import ServiceSettings
from offhook.conversation.answers import read_code
from offhook.conversation.phrases import Phrasebook, spoken_words
from offhook.errors import InputError
from offhook.runtime.numbers import parse_number, region_of
from offhook.verdict.words import fold, words

PHRASES = Phrasebook("offhook.business.voice")

MAX_NAME_WORDS = 5
MAX_NAME_CHARS = 80
MIN_NUMBER_DIGITS = 8
MAX_REFERENCE_CHARS = 32
LIKENESS = 0.75
"""A word this close to one in a service's name is taken for it."""
MIN_TELLING_CHARS = 4
"""A shorter word or code could be anything."""
MAX_SERVICE_WORDS = 6

Errand = Literal["cancel", "move", "look_up", "message", "hours", "book"]
_ERRANDS: tuple[Errand, ...] = ("message", "cancel", "move", "look_up", "hours", "book")
"""Earlier ones win: "cancel my booking" is no request to book."""

_REPEATS = {"double": 2, "doble": 2, "triple": 3}
_SPELT = re.compile(r"\b[^\W\d](?:[ ,.-]+[^\W\d]\b(?!['\u2019])){2,}")
_PROPER = re.compile(r"[A-Z][a-z]+")
_NAME_WORD = re.compile(r"(?:Dr|Mrs?|Ms|St|[A-Z])\.|[^\W\d_]+(?:['\u2019-][^\W\d_]+)*|\S")


def read_errand(text: str) -> Errand | None:
    cues = PHRASES.hears(text)
    return next((each for each in _ERRANDS if each in cues and f"not_{each}" not in cues), None)


def read_name(text: str, *, asked: bool = False) -> str | None:
    """The name after words such as "my name is". If it was `asked` for, they are not needed."""
    if lead := _lead("name_leads").search(text):
        text = text[lead.end() :]
    elif not asked or "stalls" in PHRASES.hears(text):
        return None
    while filler := _lead("name_fillers").match(text := text.lstrip(" ,.:")):
        text = text[filler.end() :]
    if spelt := _SPELT.match(text):
        return "".join(fold(spelt[0])).title()[:MAX_NAME_CHARS]
    found = [word.title() if text.islower() else word for word in _NAME_WORD.findall(text)]
    parts: list[str] = []
    for at, word in enumerate(found):
        # Where case tells anything, a capital makes a name of "Ben Good", and of "Una Li".
        beside = found[1:2] if at == 0 else [word]
        capital = not text.islower() and any(map(_PROPER.fullmatch, beside))
        plain = " ".join(words(word))
        common = plain.isdigit() or (plain in small_talk() and "." not in word)
        if not word[0].isalpha() or (common and not capital):
            break
        parts.append(word)
    name = " ".join(parts)
    return name if name and len(parts) <= MAX_NAME_WORDS and len(name) <= MAX_NAME_CHARS else None


def read_number(text: str, own_number: str) -> str | None:
    """A telephone number in E.164. One with no country code is in the same country as ours."""
    for digits in digit_runs(text):
        if len(digits) < MIN_NUMBER_DIGITS:
            continue
        readings = [f"+{digits}", digits] if "+" in text else [digits, f"+{digits}"]
        for typed in readings:
            with suppress(InputError):
                return parse_number(typed, region_of(own_number))
    return None


def digit_runs(text: str) -> list[str]:
    """Each run of digits, with "oh", "double five" and "for" heard as they were meant."""
    runs, repeat = [""], 1
    spoken = [word for word in words(text) if word not in _listed("hesitations")]
    heard = [_sounds_like().get(word, word) for word in spoken]
    for at, (word, digits) in enumerate(zip(spoken, heard, strict=True)):
        # "To" and "for" are digits only before one that is said singly, or last after one.
        neighbour = heard[at + 1] if at + 1 < len(heard) else heard[at - 1]
        among = word in ("oh", "o") or neighbour in _REPEATS or re.fullmatch(r"\d", neighbour)
        if word in _REPEATS:
            repeat = _REPEATS[word]
        elif digits.isdecimal() and (word == digits or among):
            runs[-1] += digits * repeat
            repeat = 1
        else:
            runs.append("")
    return [run for run in runs if run]


def read_reference(text: str, *, asked: bool = False) -> str | None:
    """If it was `asked` for, "kay seven you are" is K7UR."""
    plain = read_code(text, asked=asked)
    if asked:
        respelt = " ".join(_sounds_like().get(word, word) for word in _among_a_code(text))
        heard = read_code(respelt, asked=True) or ""
        if len(heard) > max(len(plain or ""), MIN_TELLING_CHARS - 1):  # not "why are you"
            plain = heard
    return plain[:MAX_REFERENCE_CHARS] if plain else None


def _among_a_code(text: str) -> list[str]:
    pieces = re.findall(r"[\w'\u2019]+", text)
    return [piece.lower() if piece.istitle() and piece[1:].isalpha() else piece for piece in pieces]


def read_service(text: str, services: Sequence[ServiceSettings]) -> ServiceSettings | None:
    """The one service that is named: in full, or by a word that no other has."""
    said = spoken_words(text)
    lengths = range(1, MAX_SERVICE_WORDS + 1)
    joined = {"".join(said[at : at + n]) for at in range(len(said)) for n in lengths}
    for service in sorted(services, key=lambda each: -len(each.name)):
        if not joined.isdisjoint("".join(spoken_words(n)) for n in (service.name, service.id)):
            return service
    heard = {word for word in said if len(word) >= MIN_TELLING_CHARS} - small_talk()
    named = [service for service in services if _is_hinted(service, heard)]
    return named[0] if len(named) == 1 else None


def _is_hinted(service: ServiceSettings, heard: set[str]) -> bool:
    own = spoken_words(service.name)
    telling = {word for word in (*own, "".join(own)) if len(word) >= MIN_TELLING_CHARS}
    return any(get_close_matches(word, heard, 1, LIKENESS) for word in telling - small_talk())


def read_message(text: str) -> str | None:
    """The message, where it comes in the same breath as the wish to leave one."""
    lead = _lead("message_leads").search(text)
    return text[lead.end() :].strip() or None if lead else None


def without(text: str, names: Sequence[str]) -> str:
    """The text less our own names for things, so that a "Blood test" is not clinical talk."""
    for name in names:
        text = re.sub(rf"\b{re.escape(name)}\b", " ", text, flags=re.IGNORECASE)
    return text


def without_cue(text: str, cue: str) -> str:
    spoken = spoken_words(text)
    found = [match for match in PHRASES.find(spoken) if match.name == cue]
    covered = {at for match in found for at in range(match.start, match.end)}
    return " ".join(word for at, word in enumerate(spoken) if at not in covered)


@cache
def _lead(name: str) -> re.Pattern[str]:
    either = "|".join(table[name] for table in PHRASES.tables.values()).replace("'", "['\u2019]?")
    return re.compile(rf"\b(?:{either})(?:\b|(?<=[:,]))", re.IGNORECASE)


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(word for table in PHRASES.tables.values() for word in fold(table[name]))


@cache
def small_talk() -> frozenset[str]:
    """Words that are part of no name, and say nothing about anyone."""
    return _listed("not_names") | _listed("hesitations")


@cache
def _sounds_like() -> dict[str, str]:
    return dict(PHRASES.tables["en"]["sounds_like"])
