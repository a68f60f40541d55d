"""Recognizes "are you a robot?", however it is put, so that it can be answered truthfully.

Known phrases become symbols ("am I speaking with" and "hablo con" read alike), and a linear model
scores the runs of symbols around each mention of a machine or a person. Talk with no such mention
is never the question. `python -m evaluation train-detector` rebuilds the weights.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files

import msgspec

from offhook.language.words import digit_words
from offhook.verdict.cues import load_cues
from offhook.verdict.linear import Linear, log_odds

CONTEXT_SYMBOLS = 6  # on each side of a mention
LONGEST_RUN = 4
TYPO_LIKENESS = 0.88
TYPO_LETTERS = range(4, 14)

_MENTIONS = frozenset({"MACHINE", "MACHINES", "AUTOMATED", "PERSON", "SOMEONE", "REAL"})
_OFTEN_MISTYPED = (
    "robot",
    "chatbot",
    "human",
    "humain",
    "person",
    "computer",
    "machine",
    "artificial",
    "intelligence",
    "actually",
    "actual",
    "talking",
    "speaking",
    "about",
    "this",
    "real",
)
_BEING = r"(?:(?:REAL|AUTOMATED|MACHINES?|PERSON) |REAL SOMEONE |SOMEONE REAL )+"
_ASKING = r"(?:ARE_YOU|IS_IT|AM_I TALKING_TO) "
_ENDING = r"(?:\$|OR|RIGHT|BECAUSE|ARE_YOU|YOU_ARE|I_AM|you|i)(?: |$)"
# The commonest whole forms of the question; the model weighs these like any other run.
_FORMS = {
    "(asks)": re.compile(_ASKING + _BEING),
    "(asks and stops)": re.compile(_ASKING + _BEING + _ENDING),
    "(asks us plainly)": re.compile(r"(?:ARE_YOU|AM_I TALKING_TO) (?:MACHINES? |REAL PERSON )"),
    "(either)": re.compile(
        r"(?:PERSON|REAL \S+) OR (?:\S+ )?(?:MACHINE|AUTOMATED)|MACHINE OR PERSON"
    ),
    "(asks for someone)": re.compile(r"(?:PERSON|SOMEONE) (?:who|that|i|in|from|at|for|qui|que) "),
    "(no machine)": re.compile(
        r"^(?!.*(?:MACHINE|AUTOMATED|REAL PERSON|REAL SOMEONE|SOMEONE REAL))"
    ),
    "(asks which)": re.compile(
        rf"(?:\^ |{_ASKING}(?:\S+ ){{0,5}}){_BEING}OR (?:\S+ ){{0,2}}{_BEING}"
    ),
    "(supposes)": re.compile(rf"(?:YOU_ARE|this is) {_BEING}RIGHT"),
    "(of oneself)": re.compile(rf"(?:AM_I|I_AM) {_BEING}(?!HOW_ABOUT_YOU|ARE_YOU)"),
    "(returns it)": re.compile(r"I_AM (?:\S+ ){1,3}(?:HOW_ABOUT_YOU|ARE_YOU \$)"),
    "(reports)": re.compile(rf"(?:REPORTED|how|why) (?:\S+ ){{0,2}}(?:YOU_ARE |{_ASKING})"),
}
_UNSAID = frozenset({"A", "JUST", "um", "uh", "er", "euh", "eh"})


def asks_if_robot(text: str, weights: Linear | None = None) -> bool:
    """Whether a turn asks if the one who hears it is a person or a machine."""
    runs = question_features(text)
    return bool(runs) and log_odds(runs, weights or _shipped_weights()) > 0


def question_features(text: str) -> set[str]:
    """The runs of symbols near each mention of a machine or a person."""
    said = ["^", *symbols(text), "$"]
    runs: set[str] = set()
    for at, symbol in enumerate(said):
        if symbol not in _MENTIONS:
            continue
        near = said[max(at - CONTEXT_SYMBOLS, 0) : at + CONTEXT_SYMBOLS + 1]
        phrase = " ".join(near) + " "
        runs.update(name for name, form in _FORMS.items() if form.search(phrase))
        for length in range(1, LONGEST_RUN + 1):
            runs.update(" ".join(near[i : i + length]) for i in range(len(near) - length + 1))
        # A pair with a gap bridges words that were never seen: "are you a <anything> robot".
        runs.update(f"{before} … {symbol}" for before in said[max(at - 4, 0) : at])
    return runs


def symbols(text: str) -> Iterator[str]:
    """A text's words, with each known phrase as its list's name and padding dropped."""
    spoken = [_respelt(word) for word in digit_words(text)]
    matches = sorted(load_cues("robot_question").find(spoken), key=lambda match: match.end)
    longest = {match.start: match for match in matches}
    at = 0
    while at < len(spoken):
        match = longest.get(at)
        name, at = (match.name, match.end) if match else (spoken[at], at + 1)
        if name == "AM_I_TALKING_TO":
            yield from ("AM_I", "TALKING_TO")
        elif name not in _UNSAID:
            yield name


@lru_cache(maxsize=4096)
def _respelt(word: str) -> str:
    """Puts right two letters swapped, or a letter dropped or added inside a long word."""
    if len(word) not in TYPO_LETTERS:
        return word
    swapped = [known for known in _OFTEN_MISTYPED if sorted(known) == sorted(word)]
    alike = [known for known in _OFTEN_MISTYPED if (known[0], known[-1]) == (word[0], word[-1])]
    return (swapped or get_close_matches(word, alike, 1, TYPO_LIKENESS) or [word])[0]


@cache
def _shipped_weights() -> dict[str, float]:
    path = files(__package__) / "robot_question.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, float])
