"""What we say and what we listen for, kept as data: one TOML file for each language.

A file's `[say]` table holds sentences with `{parts}`. Its `[cues]` and `[parts]` tables hold
phrases, written as `verdict/cues.py` explains. Cues are heard in every language at once.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.resources import files
from typing import Any

from offhook.language.words import LANGUAGES, digit_words
from offhook.verdict.cues import Cues, Match

_DIGITS_MEET_LETTERS = r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)"
_CURRENCY = "USD|EUR|GBP"
_TIME_OR_SUM = rf"\d\d?H\d\d|\d{{1,4}}(?:[AP]M|ST|ND|RD|TH|{_CURRENCY})|(?:{_CURRENCY})\d{{1,4}}"
_WRITTEN_CODE = rf"\b(?!(?:{_TIME_OR_SUM})\b)(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{{4,}}\b"  # K7AM
_CODE_OR_SEAM = re.compile(f"({_WRITTEN_CODE})|{_DIGITS_MEET_LETTERS}")


def spoken_words(text: str) -> list[str]:
    """`digit_words`, with "7pm" and "19h30" taken apart. A code such as "K3EUR2" stays whole."""
    return digit_words(_CODE_OR_SEAM.sub(lambda found: found[1] or " ", text))


def language_for(tag: str) -> str:
    """The language that we speak for a tag: `fr` for `fr-CA`, and English if we lack it."""
    language = tag.partition("-")[0].lower()
    return language if language in LANGUAGES else LANGUAGES[0]


class Phrasebook:
    """The files `<package>/<folder>/{en,fr,es}.toml`, read at first use."""

    def __init__(self, package: str, folder: str = "languages") -> None:
        self._package, self._folder = package, folder

    def say(self, name: str, language: str, /, **parts: object) -> str:
        return str(self.tables[language_for(language)]["say"][name]).format(**parts)

    def hears(self, text: str) -> set[str]:
        """The names of the cues in a text."""
        return self._cues.names(spoken_words(text))

    def find(self, spoken: Sequence[str]) -> list[Match]:
        return self._cues.find(spoken)

    def symbols(self, text: str) -> Iterator[str]:
        """The words of a text, with each phrase of a cue named in capitals replaced by the name."""
        spoken = spoken_words(text)
        found = sorted(self.find(spoken), key=lambda match: match.end)
        longest = {match.start: match for match in found if match.name.isupper()}
        at = 0
        while at < len(spoken):
            match = longest.get(at)
            symbol, at = (match.name, match.end) if match else (spoken[at], at + 1)
            yield symbol

    @cached_property
    def tables(self) -> dict[str, dict[str, Any]]:
        folder = files(self._package) / self._folder
        return {
            each: tomllib.loads((folder / f"{each}.toml").read_text("utf-8")) for each in LANGUAGES
        }

    @cached_property
    def _cues(self) -> Cues:
        return Cues(self.tables)


COMMON = Phrasebook("offhook.conversation")
"""What both sides of a call say."""
