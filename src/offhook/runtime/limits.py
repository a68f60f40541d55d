"""One rule for every rate: at most `count` admissions in any span of `seconds`."""

import asyncio
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from typing import Protocol

import msgspec

MAX_KEYS = 100_000  # for each rate


class Rate(msgspec.Struct, frozen=True):
    count: int
    seconds: float


class RateWindow:
    """Counts one thing against a rate in one process, such as a socket's frames."""

    __slots__ = ("_expiries", "_loop", "_rate")

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._expiries: list[float] = []
        self._loop = asyncio.get_running_loop()  # asking for it costs more than the rest of `take`

    def take(self) -> float:
        """Count one. Returns 0.0 if admitted, else the seconds to wait, and counts nothing."""
        now = self._loop.time()
        expiries = self._expiries
        if expiries and expiries[0] <= now:
            del expiries[: bisect_right(expiries, now)]
        if len(expiries) >= self._rate.count:
            return expiries[0] - now if expiries else self._rate.seconds
        expiries.append(now + self._rate.seconds)
        return 0.0

    def is_empty(self) -> bool:
        return not self._expiries or self._expiries[-1] <= self._loop.time()


class Limiter(Protocol):
    async def take(self, key: str, rate: Rate) -> float:
        """Count one for this key and rate. Returns 0.0 if admitted, else the seconds to wait."""


class MemoryLimiter:
    """The limiter of a single node. When it is full, it forgets the key that is longest unused.

    Each rate has its own table, so a flood of one kind cannot erase another kind's counts.
    """

    def __init__(self, max_keys: int = MAX_KEYS) -> None:
        self._max_keys = max_keys
        self._tables: defaultdict[Rate, OrderedDict[int, RateWindow]] = defaultdict(OrderedDict)

    async def take(self, key: str, rate: Rate) -> float:
        windows = self._tables[rate]
        digest = hash(key)  # strangers choose keys: this is small, and keyed afresh per process
        if digest in windows:
            windows.move_to_end(digest)
            return windows[digest].take()
        while windows and (
            len(windows) >= self._max_keys or next(iter(windows.values())).is_empty()
        ):
            windows.popitem(last=False)
        windows[digest] = RateWindow(rate)
        return windows[digest].take()
