"""Reads free text for an emergency (ATEP 8.6), and for being plainly about scheduling (9)."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from offhook.language.words import bare_words

CALL_DIRECTLY = (
    "This reads as an emergency, and ATEP must not be used where minutes matter. "
    "Call them, or the emergency services, directly."
)

_NUMBER = re.compile(r"[0-9]{1,4}(st|nd|rd|th|er|am|pm|h[0-9]{0,2})?|[0-9]{10,15}")
_PUNCTUATION = frozenset(".,;:!?¿¡'\u2019\"()-\u2013\u2014+")


def is_emergency(text: str) -> bool:
    """Whether a text names an emergency. "Not an emergency" and "emergency contact" do not."""
    said = f" {' '.join(bare_words(text))} "
    for harmless in _phrases("harmless"):
        said = said.replace(harmless, " ")
    return any(phrase in said for phrase in _phrases("emergency"))


def is_clinical(text: str) -> bool:
    """Whether a text has clinical words.

    A first net, which sends a call to a person. What is stored passes `is_about_scheduling`.
    """
    said = f" {' '.join(bare_words(text))} "
    return any(phrase in said for phrase in _phrases("clinical"))


def is_about_scheduling(text: str, names: Iterable[str] = ()) -> bool:
    """Whether every word is on one language's list, is a number, or is part of `names`.

    No list knows all that is clinical, so this one holds what is not.
    """
    if not all(
        char.isalnum() or char.isspace() or char in _PUNCTUATION
        for char in unicodedata.normalize("NFC", text)
    ):
        return False
    said = {word for word in bare_words(text) if not _NUMBER.fullmatch(word)}
    said -= set(bare_words(" ".join(names)))
    return any(said <= allowed for allowed in _vocabularies())


@cache
def _phrases(kind: str) -> list[str]:
    listed = (phrase for table in _tables() for phrase in table[kind].split(","))
    return [f" {' '.join(bare_words(phrase))} " for phrase in listed]


@cache
def _vocabularies() -> list[frozenset[str]]:
    return [frozenset(bare_words(table["scheduling"])) for table in _tables()]


@cache
def _tables() -> list[dict[str, str]]:
    return list(tomllib.loads((files(__package__) / "screening.toml").read_text("utf-8")).values())
