"""What synthesized voices share: a long text starts to play while its end is still being made."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator

import numpy as np

from offhook.audio.pcm import FRAME_MS, Samples, count, peak_at, silence
from offhook.verdict.words import fold, language_of

REMEMBERED_PHRASES = 256
MIN_PHRASE_CHARS = 40
"""A phrase must last long enough for the next to be made, or the gap would end our turn."""
LONG_PHRASE_CHARS = 100
"""Past this, a comma will do for a place to stop."""
PAUSE_MS = 120
KEPT_QUIET_MS = 160
"""On each side of a sound. A voice that dwells on a colon would seem to have ended our turn."""
QUIET_DBM = -36

_LONG_NUMBER = re.compile(r"\+?(\d{7,})")
_SPELT = re.compile(r"\b(?:[A-Z0-9],? ){2,}[A-Z0-9]\b")
_ALIKE = "Alpha Bravo Charlie Delta Echo Fox Golf Mike November Papa Sierra Tango Victor Zulu"
"""For the letters that a telephone line makes alike."""
_SENTENCE_END = re.compile(r"(?:\w{4}\.|[!?])$")
"""A stop after a short word may be an abbreviation's."""


class Synthesizer(ABC):
    """A subclass writes `synthesize`."""

    def __init__(self) -> None:
        self._sounds: dict[tuple[str, str], Samples] = {}

    @abstractmethod
    async def synthesize(self, phrase: str, language: str) -> Samples: ...

    async def render(self, text: str) -> Samples:
        return np.concatenate([silence(0), *[part async for part in self.stream(text, None)]])

    async def stream(self, text: str, language: str | None) -> AsyncGenerator[Samples]:
        language = language or language_of(fold(text))
        if language == "en":
            text = _SPELT.sub(_spell_out, text)
        parts = [asyncio.create_task(self._sound(phrase, language)) for phrase in _phrases(text)]
        try:
            for number, part in enumerate(parts):
                yield np.concatenate((silence(PAUSE_MS if number else 0), await part))
        finally:
            for part in parts:
                part.cancel()
            await asyncio.gather(*parts, return_exceptions=True)

    async def _sound(self, phrase: str, language: str) -> Samples:
        sound = self._sounds.pop((phrase, language), None)
        if sound is None:
            sound = _tightened(await self.synthesize(phrase, language))
        self._sounds[phrase, language] = sound
        if len(self._sounds) > REMEMBERED_PHRASES:
            del self._sounds[next(iter(self._sounds))]
        return sound


def _tightened(sound: Samples) -> Samples:
    """Without the quiet that is further than `KEPT_QUIET_MS` from any sound."""
    frame = count(FRAME_MS)
    frames = np.pad(sound, (0, frame - len(sound) % frame)).reshape(-1, frame)
    loud = abs(frames).max(axis=1) >= peak_at(QUIET_DBM)
    reach = KEPT_QUIET_MS // FRAME_MS
    near = np.convolve(loud, np.ones(2 * reach + 1))[reach:-reach] > 0
    return frames[near].ravel()


def _spell_out(code: re.Match[str]) -> str:
    """Turns "B 4 K" into "B as in Bravo, 4, K"."""
    words = {word[0]: f"{word[0]} as in {word}" for word in _ALIKE.split()}
    if words.keys().isdisjoint(code[0]):
        return code[0]
    return ", ".join(words.get(each, each) for each in code[0] if each.isalnum())


def _phrases(text: str) -> list[str]:
    phrases = [""]
    for word in text.split():
        # Left whole, a phone number is counted out in billions.
        phrases[-1] += " " + _LONG_NUMBER.sub(lambda number: " ".join(number[1]), word)
        length = len(phrases[-1])
        if (length >= MIN_PHRASE_CHARS and _SENTENCE_END.search(word)) or (
            length >= LONG_PHRASE_CHARS and word[-1] in ",;:."
        ):
            phrases.append("")
    return [phrase.strip() for phrase in phrases if phrase]
