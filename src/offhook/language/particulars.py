"""The other items of a request: with whom, where, and under what name."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from msgspec import Struct

from offhook.language.words import LANGUAGES, fold, listed, scan

ALIKE = 0.8
"""Two names that share this much are one name, as a recognizer may have spelt it."""

_TITLES = ("dr", "dre", "dra", "doctor", "doctora", "docteur", "mr", "mrs", "ms", "miss")
_WORD = r"[A-ZÀ-Þ][^\W\d_]+(?:-[^\W\d_]+)?"
_NAME = rf"(?P<name>(?:(?i:{'|'.join(_TITLES)})\.? )?{_WORD}(?: {_WORD})?)"
_WITH = re.compile(rf"\b(?i:with|avec|con) (?:l[ea] |el )?{_NAME}")
_SUBJECT = re.compile(
    rf"\b{_NAME}(?:['\u2019]s got|(?:['\u2019]s| is) (?:free|available)"
    r"| (?:has|can|could|peut|tiene|puede))(?![\w'\u2019])"
)
_AT = re.compile(rf"\b(?i:at|our|à|en|notre|nuestr[oa]) (?:the |our )?{_NAME}")
_BRANCH = re.compile(r"\b(?:our|the) (\w+) (?:branch|location|office|store)\b", re.IGNORECASE)
_UNDER = re.compile(rf"\b(?i:under(?: the name(?: of)?)?|au nom de|a nombre de) {_NAME}")
_FOR = re.compile(rf"\b(?i:for|pour|para) {_NAME}")


class Particulars(Struct, frozen=True, kw_only=True):
    """The proper names in a turn, by the part that each plays. Most are found by their capitals."""

    providers: tuple[str, ...] = ()
    """As in "with Jess"."""
    subjects: tuple[str, ...] = ()
    """As in "Jess has a ten o'clock". A department may stand there too."""
    places: tuple[str, ...] = ()
    """As in "at Northside" and "our Northside branch"."""
    names: tuple[str, ...] = ()
    """As in "under Alex Example"."""
    guests: tuple[str, ...] = ()
    """As in "for Alex Example". An occasion may stand there too."""


def read_particulars(text: str) -> Particulars:
    def found(pattern: re.Pattern[str]) -> tuple[str, ...]:
        return tuple(filter(None, (_proper(each["name"]) for each in pattern.finditer(text))))

    return Particulars(
        providers=found(_WITH),
        subjects=found(_SUBJECT),
        places=found(_AT) or tuple(_BRANCH.findall(text)),
        names=found(_UNDER),
        guests=found(_FOR),
    )


def is_named(name: str, text: str) -> bool:
    """Whether a text has any part of a name."""
    return any(_is_among(part, _parts(text)) for part in _parts(name))


def is_same_name(heard: str, known: str) -> bool:
    """Whether every part of a name that was heard is part of the known one."""
    return all(_is_among(part, _parts(known)) for part in _parts(heard))


def _proper(words: str) -> str:
    """Less any word that has a capital for another reason, such as a weekday or "Okay"."""
    return " ".join(word for word in words.split() if not _is_common(word))


def _is_common(word: str) -> bool:
    plain = fold(word).rstrip(".")
    if plain in _TITLES:
        return False
    is_listed = any(plain in listed(language, "not_names") for language in LANGUAGES)
    return is_listed or scan(word).symbols.split() not in (["word"], ["Name"])


def _parts(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]{2,}", fold(text)) if word not in _TITLES]


def _is_among(part: str, words: Iterable[str]) -> bool:
    return any(SequenceMatcher(None, part, word).ratio() >= ALIKE for word in words)
