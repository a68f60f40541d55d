"""A clock that jumps to the next timer whenever the event loop has nothing else to do.

    with virtual_time():
        await asyncio.sleep(30 * 86400)  # returns at once, thirty days later

Between jumps the clock stands still, so a slow machine cannot make a timeout fire. It does not
jump while bytes are ready on a socket or the loop's executor has work, so the store, and servers
on the same loop, behave as they really do. It cannot see other processes or your own threads:
wait for those inside `real_time()`.
"""

import asyncio
import selectors
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from unittest.mock import patch

from offhook.errors import UsageError
from offhook.runtime import clock

SMALLEST_STEP_SECONDS = 1e-6  # a smaller one is lost when added to a timestamp
SETTLE_SECONDS = 0.00005  # for the kernel to carry bytes across loopback
PATIENCE_SECONDS = 1.0  # outside work that takes longer may itself be waiting for a timer

_Ready = list[tuple[selectors.SelectorKey, int]]
_clocks: dict[asyncio.AbstractEventLoop, "_VirtualClock"] = {}


class _VirtualClock:
    def __init__(self, loop: Any) -> None:
        self.now: float = loop.time()
        self._outstanding = 0
        self._outstanding_since = 0.0
        self._selector: selectors.BaseSelector = loop._selector
        self._select: Callable[[float | None], _Ready] = loop._selector.select
        self._run_in_executor: Callable[..., asyncio.Future[Any]] = loop.run_in_executor

    def hold(self) -> None:
        self._outstanding += 1
        self._outstanding_since = time.monotonic()

    def release(self, *_: object) -> None:
        self._outstanding -= 1

    def run_in_executor(self, *args: Any) -> asyncio.Future[Any]:
        future = self._run_in_executor(*args)
        self.hold()
        future.add_done_callback(self.release)
        return future

    def select(self, timeout: float | None = None) -> _Ready:
        """Where the loop would sleep for `timeout`, the clock moves instead."""
        if not timeout:
            return self._select(timeout)
        if self._outstanding:
            patience = self._outstanding_since + PATIENCE_SECONDS - time.monotonic()
            ready = self._select(max(timeout, patience))
        else:
            if len(self._selector.get_map()) > 1:  # one socket is the loop's own
                time.sleep(SETTLE_SECONDS)
            ready = self._select(0)
        if not ready:
            self.now += max(timeout, SMALLEST_STEP_SECONDS)
        return ready


@contextmanager
def virtual_time(start: datetime | None = None) -> Iterator[None]:
    """Put the running loop and `runtime.clock` on virtual time, from `start` or from now.

    asyncio has no public hook for this, so it patches two private members of the selector loop. A
    Python that lacks either raises an error here.
    """
    loop: Any = asyncio.get_running_loop()
    if not hasattr(loop, "_selector"):
        raise UsageError("Virtual time needs asyncio's own selector loop, not uvloop.")
    virtual = _VirtualClock(loop)
    epoch = (start.timestamp() if start else clock.timestamp()) - virtual.now
    with (
        patch.dict(_clocks, {loop: virtual}),
        patch.object(clock, "source", lambda: epoch + virtual.now),
        patch.object(loop, "time", lambda: virtual.now),
        patch.object(loop, "_clock_resolution", SMALLEST_STEP_SECONDS),
        patch.object(loop, "run_in_executor", virtual.run_in_executor),
        patch.object(loop._selector, "select", virtual.select),
    ):
        yield


@contextmanager
def real_time() -> Iterator[None]:
    """Keep the clock from jumping while something outside this loop is awaited."""
    virtual = _clocks.get(asyncio.get_running_loop())
    if virtual:
        virtual.hold()
    try:
        yield
    finally:
        if virtual:
            virtual.release()
