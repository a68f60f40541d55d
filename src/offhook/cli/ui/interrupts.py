"""Ctrl-C. The first ends a command in good order, and a second ends the process at once."""

import signal
import threading
from collections.abc import Awaitable
from types import FrameType
from typing import TypeVar

T = TypeVar("T")


async def interruptible(command: Awaitable[T]) -> T:
    """Run a command so that one Ctrl-C cancels it, and a second ends the process.

    Left to asyncio, the second raises inside whatever is closing, which logs tracebacks.
    """
    cancel = signal.getsignal(signal.SIGINT)  # asyncio's own, unless the signal is ignored
    if not callable(cancel) or threading.current_thread() is not threading.main_thread():
        return await command

    def interrupt(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        cancel(number, frame)

    signal.signal(signal.SIGINT, interrupt)
    try:
        return await command
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, cancel)
