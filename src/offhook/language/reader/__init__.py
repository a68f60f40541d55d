"""The default reader: a small learned model that ships in the package and runs on one core.

An encoder reads each turn alone, and a recurrent network then weighs it with the goal and the turns
before it. A turn therefore costs the same however long the call, and reads the same live as in a
transcript. `python -m evaluation train-reader` rebuilds both.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from offhook.calls.transcript import Commitment
from offhook.language.acts import ACTS, Act, Reading, Role, Sign
from offhook.language.reader.model import COMMITMENTS, Model, shipped_model

FAINTEST = 0.05  # an act that is less likely than this is left out of a reading
PIECE_WORDS = 60
WORDS_BEFORE, WORDS_AFTER = 10, 18
SURE_OF_A_QUESTION = 0.9  # in doubt, a goal is binding

_SENTENCE = re.compile(r"\S.*?(?:(?<![ap]\.m)(?<!\b[DM]r)[.!?…]+(?=\s|$)|$)", re.DOTALL)


class LearnedReader:
    """Reads one call with the shipped model. The class itself is a `Reader`."""

    def __init__(self, goal: str | None, model: Model | None = None) -> None:
        self._model = model or shipped_model()
        self._memory = self._model.begin(goal)
        self._goal_kinds = self._memory.kinds if goal else None

    @property
    def commitment(self) -> Commitment | None:
        kinds = self._memory.kinds if self._goal_kinds is None else self._goal_kinds
        chances = dict(zip(COMMITMENTS, kinds.tolist(), strict=True))
        if chances.pop("information") >= SURE_OF_A_QUESTION:
            return "information"
        return max(chances, key=chances.__getitem__)

    def read(self, role: Role, text: str) -> Reading:
        acts: dict[Act, Sign] = {}
        for piece in pieces_of(text):
            encoded = self._model.encode(piece)
            self._memory = self._model.step(self._memory, role, encoded)
            for at in np.flatnonzero(self._memory.acts >= FAINTEST):
                act, chance = ACTS[at], round(float(self._memory.acts[at]), 3)
                if act not in acts or chance > acts[act].confidence:
                    acts[act] = Sign(_words_at(piece, encoded.peaks_at[at]), chance)
        return Reading(acts, round(self._memory.met, 3))

    def read_all(self, turns: Sequence[tuple[Role, str]]) -> list[Reading]:
        return [self.read(role, text) for role, text in turns]


def manner_of(text: str) -> tuple[float, float, float]:
    """Log odds that a person, a phone system or an AI agent would say a turn, by its opening."""
    return shipped_model().encode(next(pieces_of(text), "")).voice


def pieces_of(text: str) -> Iterator[str]:
    """A turn whole, or if it is longer than the encoder was taught on, some sentences at a time."""
    words: list[str] = []
    for sentence in _SENTENCE.findall(text):
        more = sentence.split()
        if words and len(words) + len(more) > PIECE_WORDS:
            yield " ".join(words)
            words = []
        words += more
        while len(words) > PIECE_WORDS:
            yield " ".join(words[:PIECE_WORDS])
            del words[:PIECE_WORDS]
    if words:
        yield " ".join(words)


def _words_at(text: str, offset: int) -> str:
    """The sentence at an offset or, where a recognizer wrote no stops, the words around it."""
    sentence = next((found for found in _SENTENCE.finditer(text) if offset < found.end()), None)
    start, words = (sentence.start(), sentence[0].split()) if sentence else (0, text.split())
    if len(words) <= WORDS_BEFORE + WORDS_AFTER:
        return " ".join(words)
    at = text.count(" ", start, offset + 1)
    return " ".join(words[max(at - WORDS_BEFORE, 0) : at + WORDS_AFTER])
