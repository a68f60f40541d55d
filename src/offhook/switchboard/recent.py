"""Short-lived facts, which the switchboard keeps only in memory."""

import asyncio
from collections.abc import Hashable


class Recent:
    """A set whose members expire."""

    def __init__(self) -> None:
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}

    def __contains__(self, member: Hashable) -> bool:
        return member in self._timers

    def add(self, member: Hashable, seconds: float) -> None:
        self.discard(member)
        self._timers[member] = asyncio.get_running_loop().call_later(seconds, self.discard, member)

    def discard(self, member: Hashable) -> None:
        if timer := self._timers.pop(member, None):
            timer.cancel()
