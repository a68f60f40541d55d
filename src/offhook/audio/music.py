"""Tells hold music from speech and noise: it never falls quiet, and it holds notes that change."""

from collections import deque

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offhook.audio.pcm import Samples, count, peak_at

JUDGED_MS = 5000
MIN_DBM = -45
QUIET_PERCENT = 20
"""How much of the time music may be softer than `MIN_DBM`."""
MIN_CHANGE = 0.05
"""The share of the sound's energy that must come and go, as a steady tone's does not."""
NOTE_MS = 100
MIN_LIKENESS = 0.2
"""Of the pitches heard `NOTE_MS` apart. Speech stays near 0.05, and music near 0.35."""

_JUDGED, _HOP = count(JUDGED_MS), count(NOTE_MS / 2)
_TAPER = np.hanning(512)
_NOTE_BINS = slice(10, 140)
_NEIGHBOURS = 4
_FLOOR = 50


class MusicDetector:
    """Keeps the last seconds of one direction of a call, and does no work until it is asked."""

    def __init__(self) -> None:
        self._pieces: deque[Samples] = deque()
        self._kept = 0

    def feed(self, samples: Samples) -> None:
        self._pieces.append(samples)
        self._kept += len(samples)
        while self._kept - len(self._pieces[0]) >= _JUDGED:
            self._kept -= len(self._pieces.popleft())

    def is_playing(self) -> bool:
        if self._kept < _JUDGED:
            return False
        sound = np.concatenate(self._pieces, dtype=np.float32)[-_JUDGED:]
        frames = sliding_window_view(sound, len(_TAPER))[::_HOP]
        if np.percentile((frames**2).mean(axis=1), QUIET_PERCENT) < peak_at(MIN_DBM) ** 2 / 2:
            return False
        spectra = abs(np.fft.rfft(frames * _TAPER))[:, _NOTE_BINS]
        if spectra.var(axis=0).sum() < MIN_CHANGE * (spectra**2).mean(axis=0).sum():
            return False
        spectra = np.log(spectra + _FLOOR)
        around = sliding_window_view(spectra, 2 * _NEIGHBOURS + 1, axis=1).mean(axis=2)
        pitches = spectra[:, _NEIGHBOURS:-_NEIGHBOURS] - around
        pitches -= pitches.mean(axis=0)  # which leaves nothing of a hum
        pitches /= np.linalg.norm(pitches, axis=1, keepdims=True) + 1e-9
        return bool(np.median((pitches[2:] * pitches[:-2]).sum(axis=1)) >= MIN_LIKENESS)
