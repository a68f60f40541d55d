"""A call in progress: the leg, with everything that crosses it put on the timeline."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Self

from offhook.calls.events import Connected, Ended, Pressed, Spoke
from offhook.conversation.timeline import Timeline
from offhook.errors import CallEnded
from offhook.legs.leg import (
    HungUp,
    KeyHeard,
    Leg,
    LegEvent,
    SpeechStarted,
    WordsHeard,
)
from offhook.protocols.atep.handshake import STANDARD_PACE_MS

LAST_WORDS_S = 60.0
"""How long past the call's cap we may still be speaking. On hold, speech never gets out."""
TOO_LONG = "We ended the call, as it had gone on for too long."


class LiveCall:
    """A call in progress.

    Use it with `async with`, which hangs up at the end. Only this reads the leg's events.
    """

    def __init__(self, leg: Leg, timeline: Timeline) -> None:
        self.leg = leg
        self.timeline = timeline
        self.listeners: list[Callable[[LegEvent], object]] = []
        self.putting_through = False
        self.transfer_reason = ""
        self.ends_at = math.inf
        """The call's cap, on the loop's clock."""
        self._connected = timeline.now()
        self._speech_started: float | None = None

    async def __aenter__(self) -> Self:
        self.timeline.add(Connected, self.leg.info.kind, self.leg.info.attestation)
        self._listening = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.hang_up()

    async def say(self, text: str) -> None:
        start = round(self.timeline.now(), 3)
        try:
            await self._within_cap(self.leg.say(text))
        except asyncio.CancelledError:
            self.timeline.add(Spoke, "us", start, text, True)
            raise
        self.timeline.add(Spoke, "us", start, text)

    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        await self._within_cap(self.leg.press(keys, pace_ms))
        self.timeline.add(Pressed, "us", keys)

    async def put_through(self, target: str, reason: str = "") -> None:
        """Put the far end through to a person, who sees the `reason` while their phone rings."""
        self.putting_through, self.transfer_reason = True, reason
        try:
            await self.leg.put_through(target)
        finally:
            self.putting_through = False

    async def hang_up(self) -> None:
        await self.leg.hang_up()
        await asyncio.shield(self._listening)

    async def _within_cap(self, sending: Awaitable[None]) -> None:
        left = max(self.ends_at - asyncio.get_running_loop().time(), 0) + LAST_WORDS_S
        try:
            async with asyncio.timeout(left if math.isfinite(left) else None) as limit:
                await sending
        except TimeoutError:
            if not limit.expired():
                raise
            await self.leg.hang_up()
            raise CallEnded(TOO_LONG) from None

    async def _listen(self) -> None:
        while True:
            event = await self.leg.next_event()
            self._note(event)
            for listener in tuple(self.listeners):
                listener(event)
            if isinstance(event, HungUp):
                return

    def _note(self, event: LegEvent) -> None:
        match event:
            case KeyHeard():
                self.timeline.add(Pressed, "them", event.key)
            case SpeechStarted():
                self._speech_started = round(self.timeline.now(), 3)
            case WordsHeard():
                start, self._speech_started = self._speech_started, None
                if event.start is not None:
                    start = round(self._connected + event.start, 3)
                end = None if event.end is None else self._connected + event.end
                self.timeline.add(Spoke, "them", start, event.text, at=end)
            case HungUp():
                self.timeline.add(Ended, event.reason)
