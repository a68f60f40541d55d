"""Live recognition by a model that takes only whole clips, which reads again as speech goes on."""

import asyncio
import re

import numpy as np

from offhook.audio.pcm import Samples, count
from offhook.legs.hearing import Context, LiveEars, Recognizer, Words
from offhook.legs.leg import Leg

SETTLED_MS = 3500
"""A clip this long that ends a sentence is not read again, so a long turn is soon recognized."""
LONGEST_MS = 15_000
"""Nor is one this long, wherever it ends."""

_ENDS_A_SENTENCE = re.compile(r"(?:[a-z]{3}|[ap]\.?m)[.?!]$", re.IGNORECASE)
_SPELLS = re.compile(r"\b(?:as [ia]n|reference|code)\b", re.IGNORECASE)


class ClipEars(LiveEars):
    """The base of recognizers that take whole clips. A subclass writes `transcribe`."""

    def follow(self, leg: Leg) -> Recognizer:
        return _Redrafter(self, leg)


class _Clip:
    """Read at most once, however many drafts it is part of."""

    def __init__(self, ears: ClipEars, leg: Leg, sound: Samples) -> None:
        self._ears, self._leg, self._sound = ears, leg, sound
        self._reading: asyncio.Task[str] | None = None

    @property
    def is_long(self) -> bool:
        return len(self._sound) >= count(SETTLED_MS)

    @property
    def is_settled(self) -> bool:
        """A code that is cut in two is misheard on both sides of the cut."""
        reading = self._reading
        if len(self._sound) >= count(LONGEST_MS):
            return True
        if not (self.is_long and reading and reading.done()) or reading.exception():
            return False
        return bool(_ENDS_A_SENTENCE.search(text := reading.result()) and not _SPELLS.search(text))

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
        self._last: _Clip | None = None
        self._last_parts = 0

    def hear(self, speech: Samples) -> None:
        self._open.append(speech)

    def words(self) -> Words:
        if self._last and self._last.is_settled:
            self._settled = [*self._settled, self._last]
            del self._open[: self._last_parts]
        settled, clip = self._settled, _Clip(self._ears, self._leg, np.concatenate(self._open))
        self._last, self._last_parts = clip, len(self._open)

        async def read() -> str:
            # A long clip is worth finishing even if they go on, since it may be settled.
            parts = [await asyncio.shield(each.read()) for each in settled]
            parts.append(await (asyncio.shield(clip.read()) if clip.is_long else clip.read()))
            return " ".join(filter(None, parts))

        return read

    def next_utterance(self) -> None:
        self._settled, self._open, self._last = [], [], None
