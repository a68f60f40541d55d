"""How loud our own voice may come back, so that it is not taken for the far end's.

This cancels nothing. It learns what share of our sound the line returns, and names the level
below which the far end's audio proves nothing. On a clean line that level soon falls to zero.
Until it has, sound below it is compared with ours, and is theirs if the two have nothing in common.
"""

from collections import deque
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from offhook.audio.pcm import FRAME_MS, Samples, count, peak_at, silence

LONGEST_DELAY_MS = 700
LOUDEST_ECHO_DB = -8
"""What is assumed until the line has shown less."""
MARGIN_DB = 6
FIRST_MARGIN_DB = 10
"""For the share that one comparison shows, which has heard only a syllable or two."""
STRETCH_MS = 500
REMEMBERED_STRETCHES = 16
MIN_TEACHING_DBM = -25
"""Our quieter sounds teach nothing, as their echo would be lost in the line's noise."""
COMPARED_MS = 400
COMPARE_EVERY_MS = 100
EARLIEST_MS = 100
"""A leg may tell of our sound a little after it has left."""
MIN_COMPARED_DBM = -42
MIN_COMPARED_MS = 120
"""How much of the compared sound must be that loud. A short word has little more."""
RULED_OUT_MS = 1000
"""How long a voice that was no echo is trusted, through its pauses and soft last words."""
UNLIKE, ALIKE = 0.45, 0.62
"""Correlations. Another voice is mostly below the first, and a room's echo above the second."""

_FRAME = count(FRAME_MS)
_DELAY, _STRETCH = count(LONGEST_DELAY_MS), count(STRETCH_MS)
_COMPARED, _KEPT = count(COMPARED_MS), count(2000)
_MIN_COMPARED = peak_at(MIN_COMPARED_DBM) ** 2 / 2
_TAPER = np.hanning(256).astype(np.float32)
_HOP = count(10)
_VOICE_BINS = slice(8, 80)


class EchoGuard:
    """Estimates the level of our own echo.

    Time is counted in the far end's samples. Levels are the mean square of a loudest frame.
    """

    def __init__(self) -> None:
        self._now = 0
        self._ours: deque[tuple[int, float]] = deque()
        self._theirs: deque[tuple[int, float]] = deque()
        self._shares: deque[float] = deque(maxlen=REMEMBERED_STRETCHES)
        self._next_lesson = 0
        self._sent, self._sent_until, self._returned = silence(0), 0, silence(0)
        self._next_comparison = self._ruled_out_until = 0
        self._found = False

    @property
    def is_ruled_out(self) -> bool:
        """Whether their latest sound, though as soft as an echo, was found to be none."""
        return self._now < self._ruled_out_until

    def played(self, samples: Samples) -> None:
        late = self._now - self._sent_until
        gap = np.zeros(min(late, _KEPT) if late > count(EARLIEST_MS) else 0, np.int16)
        self._sent = np.concatenate((self._sent[-_KEPT:], gap, samples))
        self._sent_until = (self._now if len(gap) else self._sent_until) + len(samples)
        if not self._ours:
            self._next_lesson = self._now + _STRETCH + _DELAY
        self._ours.append((self._now, _level(samples)))

    def heard(self, samples: Samples) -> float:
        """Take the far end's next audio, and return the level that our echo in it may reach."""
        self._now += len(samples)
        if not self._ours:
            return 0.0
        self._theirs.append((self._now, _level(samples)))
        for levels in self._ours, self._theirs:
            while levels and levels[0][0] < self._now - _STRETCH - _DELAY:
                levels.popleft()
        if self._now >= self._next_lesson:
            self._learn()
        share = min([10 ** (LOUDEST_ECHO_DB / 10), *self._shares])
        ours = max((level for at, level in self._ours if at >= self._now - _DELAY), default=0)
        self._returned = np.concatenate((self._returned, samples))[-_COMPARED:]
        if share * ours > _MIN_COMPARED and not self._found and self._now >= self._next_comparison:
            self._compare()
        return 0.0 if self.is_ruled_out else share * ours

    def _compare(self) -> None:
        """Look for our sound in theirs at every delay."""
        self._next_comparison = self._now + count(COMPARE_EVERY_MS)
        if len(returned := self._returned) < _COMPARED // 2:
            return
        theirs = _spectrogram(returned)
        levels = 2 * (theirs**4).sum(axis=1) / (len(_TAPER) * _TAPER.dot(_TAPER))
        if (levels >= _MIN_COMPARED).sum() * _HOP < count(MIN_COMPARED_MS):
            return
        delays = _DELAY + 2 * count(EARLIEST_MS)
        ahead = self._sent_until - self._now - count(EARLIEST_MS)
        sent = self._sent[:-ahead] if ahead > 0 else np.pad(self._sent, (0, -ahead))
        sent = np.pad(sent, (delays + len(returned), 0))[-delays - len(returned) :]
        ours = sliding_window_view(_spectrogram(sent), theirs.shape)[:, 0]
        likenesses = (_shape(ours) * _shape(theirs)).sum(axis=(1, 2))
        self._found = (likeness := float(likenesses.max())) > ALIKE
        if self._found:
            self._ruled_out_until = 0
            source = sent[int(likenesses.argmax()) * _HOP :][: len(returned)]
            self._shares.append(_level(returned) / _level(source) * 10 ** (FIRST_MARGIN_DB / 10))
        elif likeness < UNLIKE:
            self._ruled_out_until = self._now + count(RULED_OUT_MS)

    def _learn(self) -> None:
        """A stretch whose echo is all back bounds the share. Their speech only loosens it."""
        self._next_lesson = self._now + _STRETCH
        sent = max((level for at, level in self._ours if at < self._now - _DELAY), default=0)
        if sent >= peak_at(MIN_TEACHING_DBM) ** 2 / 2:
            returned = max((level for _, level in self._theirs), default=0)
            self._shares.append(returned / sent * 10 ** (MARGIN_DB / 10))


def _spectrogram(sound: NDArray[Any]) -> NDArray[Any]:
    frames = sliding_window_view(sound, len(_TAPER))[::_HOP] * _TAPER
    return np.asarray(abs(np.fft.rfft(frames))[:, _VOICE_BINS] ** 0.5)


def _shape(spectrograms: NDArray[Any]) -> NDArray[Any]:
    """How each pitch rises and falls, apart from the line's tone and the sound's loudness."""
    change = spectrograms - spectrograms.mean(axis=-2, keepdims=True)
    change -= change.mean(axis=-1, keepdims=True)
    return np.asarray(change / (np.linalg.norm(change, axis=(-2, -1), keepdims=True) + 1e-9))


def _level(samples: Samples) -> float:
    signal = samples.astype(np.float32)
    frames = (signal[at : at + _FRAME] for at in range(0, len(signal), _FRAME))
    return max((float(frame.dot(frame)) / _FRAME for frame in frames), default=0)
