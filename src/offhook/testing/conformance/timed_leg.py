"""The call as the tester hears it, and the rules that bind either side on it (ATEP 5)."""

import asyncio
import math
from collections.abc import Callable

from offhook.legs.audio import AudioLeg
from offhook.legs.leg import (
    KeyHeard,
    Leg,
    LegEvent,
    SpeechEnded,
    SpeechStarted,
    WordsHeard,
)
from offhook.protocols.atep.frames import Frame, FrameParser, HelloFrame
from offhook.protocols.atep.handshake import HELLO_DUE_S, STANDARD_PACE_MS
from offhook.testing.conformance.findings import Findings

FRAME_DUE_S = 2.0
DIGIT_S = 0.5
TRANSIT_S = 0.5
"""Allowed on top of each time limit, for the line and for our own hearing."""


class TimedLeg(Leg):
    """A leg that notes when each thing crossed it, on the loop's clock."""

    def __init__(self, leg: Leg, alter_keys: Callable[[str], str] = str) -> None:
        super().__init__(leg.info)
        self._leg, self._alter_keys, self.ended = leg, alter_keys, leg.ended
        self._now = asyncio.get_running_loop().time
        self._parser = FrameParser()
        self._keys: list[float] = []
        self.heard: list[tuple[float, LegEvent]] = []
        self.frames: list[tuple[float, float, Frame]] = []
        """Theirs, each with the times of its first and last key."""
        self.connected = self._now()
        self.our_frame_ended: float | None = None
        self.gives_words = not isinstance(leg, AudioLeg)

    async def say(self, text: str) -> None:
        await self._leg.say(text)

    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        await self._leg.press(self._alter_keys(keys), pace_ms)
        self.our_frame_ended = self.our_frame_ended or self._now()

    async def hang_up(self) -> None:
        await self._leg.hang_up()

    async def next_event(self) -> LegEvent:
        event = await self._leg.next_event()
        self.heard.append((self._now(), event))
        if isinstance(event, KeyHeard):
            self._keys.append(self._now())
            for frame in self._parser.feed(event.key):
                self.frames.append((self._keys[-len(str(frame))], self._now(), frame))
        return event

    @property
    def hello_span(self) -> tuple[float, float]:
        """When their first frame began and ended."""
        return self.frames[0][:2] if self.frames else (math.inf, math.inf)

    def sounds(self, after: float = -math.inf, before: float = math.inf) -> list[float]:
        """When they began to speak, or on a leg that gives only words, when those came."""
        started = self._times(SpeechStarted) or self._times(WordsHeard)
        return [at for at in started if after < at < before]

    def words(self, after: float = -math.inf, before: float = math.inf) -> str:
        return " ".join(
            event.text
            for at, event in self.heard
            if isinstance(event, WordsHeard) and after < at <= before
        )

    def judge_hello(self, findings: Findings, due_from: float) -> HelloFrame:
        began, ended = self.hello_span
        sounds = self.sounds(before=began)
        if findings.check("hello", sounds, "Nothing was said before the frame."):
            late = sounds[0] - due_from
            findings.check("hello", late <= HELLO_DUE_S + TRANSIT_S, f"It took {late:.1f} s.")
        frame = self.frames[0][2] if self.frames else None
        if not isinstance(frame, HelloFrame):
            raise findings.stop("frame", "No hello frame was heard in time.")
        findings.check("frame", True)
        if spoken := [at for at in self._times(SpeechEnded, WordsHeard) if at <= began]:
            gap = began - spoken[-1]
            findings.check(
                "frame-timing", gap <= FRAME_DUE_S + TRANSIT_S, f"It waited {gap:.1f} s."
            )
        gaps = len(str(frame)) - 1
        in_time = ended - began <= gaps * DIGIT_S + TRANSIT_S
        findings.check("frame-timing", in_time, f"A digit took {(ended - began) / gaps:.2f} s.")
        return frame

    def judge_silence(self, findings: Findings) -> None:
        spoke = self.sounds(after=self.hello_span[1])
        findings.check("silence", not spoke, "It spoke after its frame.")

    def _times(self, *kinds: type) -> list[float]:
        return [at for at, event in self.heard if isinstance(event, kinds)]


def other_digits(challenge: str) -> str:
    return f"{(int(challenge) + 1111) % 10_000:04}"
