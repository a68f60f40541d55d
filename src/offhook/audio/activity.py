"""Voice activity: when the far end starts and stops speaking.

Speech is sound that stands above the line's noise and keeps changing. A long tone does not
change, and a keypad tone is over or steady before enough changing frames have gone by.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offhook.audio.pcm import FRAME_MS, RATE_HZ, Samples, count, peak_at, silence

MIN_SOUND_MS = 80
PAUSE_MS = 700
"""The quiet that ends an utterance. Pauses inside a hello reach 500 ms."""
LEAD_IN_MS = 200
"""Kept before an utterance, whose first consonant may be too soft to notice."""
UNMASKED_LEAD_IN_MS = 900
"""Kept before one that was at first taken for our own echo."""
MAX_UTTERANCE_MS = 30_000
"""Hold music never pauses, so an utterance is closed here and another begins."""
NOISE_MEMORY_MS = 1500
MIN_DBM = -42
MIN_OVER_NOISE_DB = 8

TONE_BINS = 6
"""Two sine waves fill three bins each."""
PURE_SHARE = 0.99
STEADY_SHARE = 0.8
MAX_CHANGE = 0.03
BEEP_MS = range(120, 1400)
"""Longer than this is a ringing tone."""
BEEP_SHARE = 0.93
BEEP_WOBBLE = 1.25
MIN_BEEP_HZ = 380

_FRAME = count(FRAME_MS)
_TAPER = np.hanning(_FRAME).astype(np.float32)
_MIN_ENERGY = peak_at(MIN_DBM) ** 2 * _FRAME / 2
_OVER_NOISE = 10 ** (MIN_OVER_NOISE_DB / 10)


@dataclass(frozen=True, slots=True)
class Onset:
    """Speech has begun."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """Speech has ended. `start` and `end` are in seconds of the audio that was fed."""

    samples: Samples
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Beep:
    """One steady pitch has ended."""


Change = Onset | Utterance | Beep


class VoiceActivity:
    def __init__(self) -> None:
        self._unread: Samples = np.zeros(0, np.int16)
        self._energies: deque[float] = deque(maxlen=NOISE_MEMORY_MS // FRAME_MS)
        self._spectrum = np.zeros(_FRAME // 2 + 1, np.float32)
        self._kept: list[Samples] = []
        self._min_energy = _MIN_ENERGY
        self._now_ms = 0
        self._sound_ms = 0
        self._start_ms: int | None = None
        self._end_ms = 0
        self._lead_in_ms = LEAD_IN_MS
        self._held_until_ms = 0
        self._beep_ms, self._beep_bin, self._beep_energy = 0, 0, 0.0

    @property
    def in_utterance(self) -> bool:
        return self._start_ms is not None

    @property
    def is_quiet(self) -> bool:
        """Whether the line is quiet. False as soon as a sound may turn out to be speech."""
        return not self._sound_ms

    @property
    def last_sound_s(self) -> float:
        return self._end_ms / 1000

    @property
    def quiet_s(self) -> float:
        """How long ago the last sound of speech was."""
        return (self._now_ms - self._end_ms) / 1000

    def hold_open(self, seconds: float) -> None:
        """Let the present pause last this long before it ends the utterance."""
        self._held_until_ms = self._end_ms + round(seconds * 1000)

    def sound_from(self, sample: int) -> Samples:
        """The open utterance's sound, from a point up to which it was taken before."""
        return np.concatenate([silence(0), *self._kept[sample // _FRAME :]])

    def feed(self, samples: Samples, echo: float = 0, *, unmasked: bool = False) -> list[Change]:
        """Take the next samples, however many, and return what began or ended in them.

        Sound whose mean square is below `echo` may be our own, and is no speech. With `unmasked`,
        what was lately passed over for that reason has turned out to be theirs.
        """
        self._lead_in_ms = UNMASKED_LEAD_IN_MS if unmasked else LEAD_IN_MS
        self._min_energy = max(_MIN_ENERGY, echo * _FRAME)
        signal = np.concatenate((self._unread, samples))
        whole = len(signal) - len(signal) % _FRAME
        self._unread = signal[whole:]
        changes = (self._step(signal[at : at + _FRAME]) for at in range(0, whole, _FRAME))
        return [change for change in changes if change]

    def finish(self) -> Utterance | None:
        """End the utterance now, if there is one, without waiting for its pause."""
        if self._start_ms is None:
            return None
        utterance = Utterance(
            np.concatenate(self._kept), self._start_ms / 1000, self._end_ms / 1000
        )
        self._start_ms, self._sound_ms, self._kept = None, 0, []
        return utterance

    def _step(self, frame: Samples) -> Change | None:
        self._now_ms += FRAME_MS
        self._kept.append(frame)
        signal, before = frame.astype(np.float32), self._spectrum
        energy = float(signal.dot(signal))
        self._energies.append(energy)
        if loud := energy >= max(self._min_energy, min(self._energies) * _OVER_NOISE):
            self._spectrum = np.abs(np.fft.rfft(signal * _TAPER))
        beeped = self._follow_beep(energy if loud else 0)
        speech = loud and not _is_tone(self._spectrum, before)
        self._sound_ms = self._sound_ms + FRAME_MS if speech else 0
        if beeped:
            return Beep()
        if self._sound_ms >= MIN_SOUND_MS:
            self._end_ms, self._held_until_ms = self._now_ms, 0
            if self._start_ms is None:
                self._start_ms = self._now_ms - self._sound_ms
                del self._kept[: -(self._lead_in_ms + MIN_SOUND_MS) // FRAME_MS]
                return Onset()
        if self._start_ms is None:
            del self._kept[: -(UNMASKED_LEAD_IN_MS + MIN_SOUND_MS) // FRAME_MS]
            return None
        paused = self._now_ms >= max(self._end_ms + PAUSE_MS, self._held_until_ms)
        too_long = self._now_ms - self._start_ms >= MAX_UTTERANCE_MS
        return self.finish() if paused or too_long else None

    def _follow_beep(self, energy: float) -> bool:
        """Whether a beep ended with the last frame. It is one pitch at one level."""
        peak, pure = 0, False
        if energy:
            peak = int(self._spectrum.argmax())
            around = self._spectrum[max(peak - 1, 0) : peak + 2]
            pure = around.dot(around) >= BEEP_SHARE * self._spectrum.dot(self._spectrum)
            pure = pure and peak * RATE_HZ / _FRAME >= MIN_BEEP_HZ
        level = self._beep_energy / BEEP_WOBBLE <= energy <= self._beep_energy * BEEP_WOBBLE
        if pure and level and self._beep_ms and abs(peak - self._beep_bin) <= 1:
            self._beep_ms += FRAME_MS
            return False
        ended = self._beep_ms in BEEP_MS
        self._beep_ms, self._beep_bin, self._beep_energy = FRAME_MS * int(pure), peak, energy
        return ended


def _is_tone(spectrum: NDArray[np.float32], before: NDArray[np.float32]) -> bool:
    """True of two clean sine waves, or of noisy ones that are just as they were a frame ago."""
    total = float(spectrum.dot(spectrum))
    peaks = np.sort(spectrum)[-TONE_BINS:]
    in_peaks = float(peaks.dot(peaks))
    if in_peaks >= PURE_SHARE * total:
        return True
    change = spectrum - before
    return in_peaks >= STEADY_SHARE * total and change.dot(change) <= MAX_CHANGE * total
