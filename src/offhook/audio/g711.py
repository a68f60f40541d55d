"""ITU-T G.711 mu-law: one byte a sample, as a sign, a three-bit segment and a four-bit step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offhook.audio.pcm import Samples

_CODES = np.arange(256)
_EVERY_SAMPLE = np.arange(1 << 16).astype(np.int16).astype(np.int64)
_SIGN = 0x80
_MU_BIAS = 0x84


@dataclass(frozen=True)
class Law:
    """A companding law, as a table for each direction."""

    _codes: NDArray[np.uint8]
    _levels: Samples

    def encode(self, samples: Samples) -> bytes:
        return self._codes.take(samples.view(np.uint16)).tobytes()

    def decode(self, payload: bytes) -> Samples:
        return self._levels.take(np.frombuffer(payload, np.uint8))


def _segment(magnitude: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.searchsorted(256 << np.arange(7), magnitude, side="right")


def _mu_law() -> Law:
    biased = np.minimum(np.abs(_EVERY_SAMPLE) + _MU_BIAS, 0x7FFF)
    segment = _segment(biased)
    codes = ~((_EVERY_SAMPLE < 0) * _SIGN | segment << 4 | (biased >> segment + 3) & 15)

    bits = ~_CODES
    levels = (((bits & 15) << 3) + _MU_BIAS << (bits >> 4 & 7)) - _MU_BIAS
    return Law(codes.astype(np.uint8), np.where(bits & _SIGN, -levels, levels).astype(np.int16))


MU_LAW = _mu_law()
