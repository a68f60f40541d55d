"""Notices that the caller has spoken without asking for their words, which may cost a model."""

import asyncio
from contextlib import suppress

from offhook.legs.leg import HungUp, LegEvent, SpeechStarted, WordsHeard


class SpeechDetection:
    """Listens to a live call for any speech of the caller's."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()
        self._speaking = self._spoken = False

    def __call__(self, event: LegEvent) -> None:
        self._speaking = isinstance(event, SpeechStarted)
        self._spoken |= isinstance(event, WordsHeard | HungUp)
        self._changed.set()

    async def wait(self, quiet_s: float | None = None) -> None:
        """Wait until words have come since the last time, or the line has been quiet so long."""
        with suppress(TimeoutError):
            while not self._spoken:
                self._changed.clear()
                async with asyncio.timeout(None if self._speaking else quiet_s):
                    await self._changed.wait()
        self._spoken = False
