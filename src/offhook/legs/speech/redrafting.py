"""Live recognition by a model that takes only whole clips, which reads again as speech goes on."""

import asyncio

import numpy as np

from offhook.audio.pcm import Samples, count
from offhook.legs.hearing import Context, LiveEars, Recognizer, Words
from offhook.legs.leg import Leg

SETTLED_MS = 5500
"""A clip this long is not read again. The next begins at its pause, so a long turn ends quickly."""


class ClipEars(LiveEars):
    """A subclass writes `transcribe`."""

    def follow(self, leg: Leg) -> Recognizer:
        return _Redrafter(self, leg)


class _Clip:
    """Read at most once, however many drafts it is part of."""

    def __init__(self, ears: ClipEars, leg: Leg, sound: Samples) -> None:
        self._ears, self._leg, self._sound = ears, leg, sound
        self._reading: asyncio.Task[str] | None = None

    def read(self) -> asyncio.Task[str]:
        if self._reading is None:
            leg = self._leg
            reading = self._ears.transcribe(self._sound, leg.language or "en", Context.of(leg))
            self._reading = asyncio.create_task(reading)
            self._reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._reading


class _Redrafter(Recognizer):
    def __init__(self, ears: ClipEars, leg: Leg) -> None:
        self._ears, self._leg = ears, leg
        self._settled: list[_Clip] = []
        self._open: list[Samples] = []

    def hear(self, speech: Samples) -> None:
        self._open.append(speech)

    def words(self) -> Words:
        sound = np.concatenate(self._open)
        clip = _Clip(self._ears, self._leg, sound)
        if settles := len(sound) >= count(SETTLED_MS):
            self._settled, self._open = [*self._settled, clip], []
        settled = self._settled

        async def read() -> str:
            kept = [asyncio.shield(each.read()) for each in settled]
            parts = await asyncio.gather(*kept, *([] if settles else [clip.read()]))
            return " ".join(filter(None, parts))

        return read

    def next_utterance(self) -> None:
        self._settled, self._open = [], []
