"""Named lists of phrases, kept as data in each language's folder, and found in one pass.

A phrase is written as it is spoken; case, accents and number style do not matter. Also:

    (a|b c)   either; these nest      (a|b)?   or nothing
    #         any number              *        up to three words of any kind
    _         exactly one word        ^ and $  the start and the end of the text
    ~         a word that ends in "ed", as an English verb does in the past
    <name>    any phrase of that name in the file's [parts] table

Phrases become one automaton over words, whose states are built when first reached, so loading
is quick and a text costs about one dictionary look-up for each word.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from offhook.language.words import LANGUAGES, digit_words

GAP_WORDS = 3

_NUMBER, _PAST, _ANY, _START, _END = "#", "~", "_", "^", "$"
_SYNTAX = "()|#~*_^$<"
_TOKEN = re.compile(r"\)\?|<\w+>|[()|#~*_^$]|[^()|#~*_^$<]+")

Phrases = Mapping[str, Sequence[str]]
_Parts = dict[str, list[list[str]]]

_words = cache(digit_words)  # phrases share many pieces


class Match(NamedTuple):
    """A phrase of the list `name`, found at `words[start:end]`."""

    name: str
    start: int
    end: int
    language: str


class _Step:
    """One word of one phrase, with the steps that may follow; or, with `found`, its end."""

    __slots__ = ("follow", "found", "word")

    def __init__(
        self, word: str, follow: list["_Step"], found: tuple[str, str] | None = None
    ) -> None:
        self.word, self.follow, self.found = word, follow, found


class _State:
    """Every step that some words could have led to."""

    __slots__ = ("_has_wildcards", "_moves", "_states", "found")

    def __init__(self, steps: list[_Step]) -> None:
        self._moves: dict[str, list[_Step]] = {}
        self._states: dict[str, _State] = {}
        self.found = sorted({step.found for step in steps if step.found})
        for step in dict.fromkeys(steps):
            if not step.found:
                self._moves.setdefault(step.word, []).extend(step.follow)
        self._has_wildcards = _NUMBER in self._moves or _PAST in self._moves

    def after(self, word: str) -> "_State | None":
        moves = self._moves
        if word not in moves:
            # Unlisted words share states, so memory is bounded by the phrases, not by the input.
            if self._has_wildcards and (kind := _wildcard(word)) in moves:
                word = kind
            elif _ANY in moves and word != _END:
                word = _ANY
            else:
                return None
        state = self._states.get(word)
        if state is None:
            steps = moves[word] + moves.get(_wildcard(word), [])
            if word not in (_START, _END):
                steps += moves.get(_ANY, [])
            state = self._states[word] = _State(steps)
        return state


def _wildcard(word: str) -> str:
    """The sign that stands for a word in a phrase, or "" where only `_` does."""
    if word.isdigit():
        return _NUMBER
    return _PAST if word.endswith("ed") and not word.endswith("eed") and len(word) > 3 else ""


class Cues:
    """Finds phrases in the output of `digit_words`. Give it each language's `cues` and `parts`."""

    def __init__(self, languages: Mapping[str, Mapping[str, Phrases]]) -> None:
        first: list[_Step] = []
        for language, tables in languages.items():
            parts = {
                name: [_tokens(each, language) for each in phrases]
                for name, phrases in tables.get("parts", {}).items()
            }
            for name, phrases in tables["cues"].items():
                written = [_tokens(each, language) for each in phrases]
                first += _either(written, [_Step("", [], (name, language))], parts)
        self._root = _State(first)

    def find(self, spoken: Sequence[str]) -> list[Match]:
        """Every match, overlapping ones too, ordered by where it starts."""
        padded = [_START, *spoken, _END]
        count = len(spoken)
        first = self._root.after
        matches = []
        for start, word in enumerate(padded):
            state, at = first(word), start
            while state is not None:
                for name, language in state.found:
                    matches.append(Match(name, max(start - 1, 0), min(at, count), language))
                at += 1
                state = state.after(padded[at]) if at <= count + 1 else None
        return matches

    def names(self, spoken: Sequence[str]) -> set[str]:
        """The names of the lists that have a phrase in these words."""
        return {match.name for match in self.find(spoken)}


def language_file(language: str, name: str) -> dict[str, Any]:
    """The contents of `languages/<language>/<name>.toml`."""
    path = files(__package__) / "languages" / language / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8"))


@cache
def load_cues(name: str, languages: tuple[str, ...] = LANGUAGES) -> Cues:
    """The `[cues]` tables of `languages/*/<name>.toml`, as one matcher."""
    return Cues({language: language_file(language, name) for language in languages})


def _either(phrases: list[list[str]], follow: list[_Step], parts: _Parts) -> list[_Step]:
    return [step for each in phrases for step in _group(reversed(each), follow, parts)]


def _tokens(phrase: str, language: str) -> list[str]:
    if phrase.count("(") != phrase.count(")"):
        raise ValueError(f"unbalanced brackets in the phrase {phrase!r}")
    pieces: list[str] = _TOKEN.findall(phrase)
    return [
        token
        for piece in pieces
        for token in ([piece] if piece[0] in _SYNTAX else _words(piece, language))
    ]


def _group(tokens: Iterator[str], follow: list[_Step], parts: _Parts) -> list[_Step]:
    """The first steps of a group, read backwards so that each step knows what follows it."""
    others: list[_Step] = []
    steps = follow
    for token in tokens:
        if token == "(":
            break
        if token == "|":
            others, steps = others + steps, follow
        elif token == ")":
            steps = _group(tokens, steps, parts)
        elif token == ")?":
            steps = _group(tokens, steps, parts) + steps
        elif token == "*":
            after_gap = steps
            for _ in range(GAP_WORDS):
                steps = [_Step(_ANY, steps), *after_gap]
        elif token[0] == "<":
            steps = _either(parts[token[1:-1]], steps, parts)
        else:
            steps = [_Step(token, steps)]
    return others + steps
