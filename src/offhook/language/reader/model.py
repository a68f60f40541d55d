"""Runs the reader's two networks."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from offhook.calls.transcript import Commitment
from offhook.language.acts import Role
from offhook.language.reader.engine import open_network

WEIGHTS = Path(__file__).parent / "weights"
ROLES = ("goal", "caller", "business")
COMMITMENTS: tuple[Commitment | None, ...] = (
    "booking", "cancellation", "reschedule", "refund", "payment", "information", None,
)  # fmt: skip
WIDTH = 256
MAX_TOKENS = 128
REMEMBERED_TURNS = 1024  # the detector, the record and the judge each ask about the same turn

Floats = NDArray[np.float32]


class EncodedTurn(NamedTuple):
    """What a turn says, taken alone."""

    vector: Floats
    peaks: Floats
    """For each act, how strongly any one word suggests it."""
    peaks_at: list[int]
    """The offset of that word in the text."""
    voice: tuple[float, float, float]
    """Log odds that a person, a phone system or an AI agent said it."""


class Memory(NamedTuple):
    """A call after some turn: what the network keeps of it, and what it makes of that turn."""

    goal: Floats
    state: Floats
    acts: Floats
    met: float
    kinds: Floats


class Model:
    """The weights in one folder. Calls and threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._encoder = open_network(folder / "encoder.onnx")
        self._context = open_network(folder / "context.onnx")
        self.encode = lru_cache(REMEMBERED_TURNS)(self._encode)

    def begin(self, goal: str | None) -> Memory:
        encoded, nothing = self.encode(goal or ""), np.zeros((1, WIDTH), np.float32)
        return self.step(Memory(encoded.vector, nothing, nothing, 0.0, nothing), "goal", encoded)

    def step(self, memory: Memory, role: Role | Literal["goal"], turn: EncodedTurn) -> Memory:
        inputs = {
            "vector": turn.vector,
            "peaks": turn.peaks,
            "role": np.array([ROLES.index(role)], np.int64),
            "goal": memory.goal,
            "state": memory.state,
        }
        state, acts, met, kinds = self._context.run(None, inputs)
        return Memory(memory.goal, state, acts[0], float(met[0]), kinds[0])

    def _encode(self, text: str) -> EncodedTurn:
        # One turn at a time: 8-bit arithmetic would let a batch's other turns sway the result.
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        ids = np.array([tokens.ids], np.int64)
        vector, peaks, places, voice = self._encoder.run(None, {"ids": ids})
        starts = [start for start, _ in tokens.offsets]
        starts[-1] = starts[-2]  # the closing token has no place of its own
        human, ivr, agent = voice[0].tolist()
        return EncodedTurn(vector, peaks, [starts[at] for at in places[0]], (human, ivr, agent))


@cache
def shipped_model() -> Model:
    return Model(WEIGHTS)
