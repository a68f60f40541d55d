"""What every leg that carries sound has in common: audio in becomes events, words become audio."""

import asyncio
import re
from abc import abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from offhook.audio.dtmf import KeyDetector, check_keys, tones
from offhook.audio.pcm import Samples, count, silence
from offhook.errors import UsageError
from offhook.legs.hearing import TRANSCRIBE_SECONDS, AudioHearing
from offhook.legs.hearing import Ears as Ears
from offhook.legs.leg import KeyHeard, Leg, LegInfo
from offhook.protocols.atep.handshake import STANDARD_PACE_MS

SAME_PRESS_SECONDS = 0.4
"""An event and a tone for one key are one press if they come within this of each other."""
_PIECE = count(60)
"""A backlog of audio is heard in pieces, so that its keys and its speech stay in order."""
_LAST_QUESTION = re.compile(r"(?:^|[.!?] )([^.!?\d]+\?)$")

Tap = Callable[[Literal["us", "them"], Samples], None]
_Path = Literal["event", "tone"]


class Voice(Protocol):
    async def render(self, text: str) -> Samples:
        """The sound of `text`. The same text again comes at once."""


@runtime_checkable
class StreamingVoice(Protocol):
    def stream(self, text: str, language: str | None) -> AsyncGenerator[Samples]:
        """The sound of `text` in parts, each as soon as it is made."""

    def prepare(self, texts: Iterable[str], language: str) -> None:
        """Make these in the background, so that they start at once."""


def sounds_of(voice: Voice, text: str, language: str | None) -> AsyncGenerator[Samples]:
    if isinstance(voice, StreamingVoice):
        return voice.stream(text, language)
    return all_at_once(voice, text)


async def all_at_once(voice: Voice, text: str) -> AsyncGenerator[Samples]:
    yield await voice.render(text)


class AudioLeg(Leg):
    """The base of legs that carry sound.

    A subclass plays audio, and passes on what arrives to `hear`, `hear_key` and `end`.
    """

    carries_sound = True

    def __init__(self, info: LegInfo, voice: Voice, ears: Ears | None = None) -> None:
        super().__init__(info)
        self._voice = voice
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._tones_settle = self._loop.time()
        self._detector = KeyDetector()
        self._unpaired: deque[tuple[_Path, str, float]] = deque()
        self._taps: list[Tap] = []
        self._hearing = AudioHearing(self, ears, self._events.put_nowait)
        if ears:  # every sound then ends in `WordsHeard` or `NoWords`
            self.recognition_s = TRANSCRIBE_SECONDS

    @abstractmethod
    async def play(self, samples: Samples) -> None:
        """Send audio, telling `played` as it leaves. Return when all has; stop if cancelled."""

    async def send_events(self, keys: str) -> None:
        """Send keys beside the audio. Only called where `info.in_band` is false."""
        raise UsageError(f"A {self.info.kind} call can only send keys as tones.")

    async def say(self, text: str) -> None:
        async with self._turn:
            self.require_live()
            # One with a value in it could make a recognizer hear that value.
            asked = _LAST_QUESTION.search(text)
            self.question = asked[1] if asked else ""
            async with aclosing(sounds_of(self._voice, text, self.language)) as sounds:
                async for sound in sounds:
                    await self.play(sound)

    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        check_keys(keys)
        async with self._turn:
            self.require_live()
            if self.info.in_band:
                await self._play_tones(keys, pace_ms)
            else:
                await self.send_events(keys)

    @property
    def quiet_s(self) -> float:
        return self._hearing.activity.quiet_s

    def heed(self) -> None:
        self._hearing.heed()

    def admit(self) -> bool:
        return self._hearing.admit()

    def prepare(self, sentences: Iterable[str]) -> None:
        if isinstance(self._voice, StreamingVoice):
            self._voice.prepare(sentences, self.language or "en")

    def tap(self, listener: Tap) -> None:
        """Give `listener` the call's audio from now on, theirs as it comes and ours as it goes."""
        self._taps.append(listener)

    def played(self, samples: Samples) -> None:
        self._hearing.echo.played(samples)
        for listener in self._taps:
            listener("us", samples)

    def hear(self, samples: Samples) -> None:
        """Take the far end's next audio. Silence must be fed too, as it is what ends speech."""
        for listener in self._taps:
            listener("them", samples)
        for at in range(0, len(samples), _PIECE):
            self._hear_piece(samples[at : at + _PIECE])

    def hear_key(self, key: str) -> None:
        """Take a key that came beside the audio."""
        self._count_once("event", key)

    def end(self, reason: str) -> None:
        """End the call. Its last words still come before `HungUp`."""
        if not self.ended.is_set():
            self._hearing.end(reason)

    async def _play_tones(self, keys: str, pace_ms: int) -> None:
        # A press does not wait out its last gap, so one that follows closely begins with it.
        gap = silence(pace_ms if self._loop.time() < self._tones_settle else 0)
        try:
            await self.play(np.concatenate((gap, tones(keys, pace_ms, pace_ms))))
        finally:
            self._tones_settle = self._loop.time() + 2 * pace_ms / 1000

    def _hear_piece(self, samples: Samples) -> None:
        self._hearing.hear(samples)
        for key in self._detector.feed(samples):
            self._count_once("tone", key)

    def _count_once(self, path: _Path, key: str) -> None:
        """Gateways that turn tones into events often let the tone through as well."""
        now = self._loop.time()
        while self._unpaired and now - self._unpaired[0][2] > SAME_PRESS_SECONDS:
            self._unpaired.popleft()
        for earlier in self._unpaired:
            if earlier[0] != path and earlier[1] == key:
                self._unpaired.remove(earlier)
                return
        self._unpaired.append((path, key, now))
        # A frame follows its hello at once, and nobody should wait out a pause to learn that.
        self._hearing.end_speech(before_frame=key == "#")
        self.emit(KeyHeard(key))
