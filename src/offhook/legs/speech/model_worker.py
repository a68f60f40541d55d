"""Runs a speech model beside the event loop, and leaves the loop a core to pace audio with."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

MAX_THREADS = 4
"""Models of this size gain little from more."""

T = TypeVar("T")

# onnxruntime reads this as it loads, and otherwise reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def model_threads() -> int:
    """Half of the cores that we may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(max((cores or 1) // 2, 1), MAX_THREADS)


class ModelWorker:
    """One job at a time, in order. A job whose caller has given up is never begun."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)

    async def run(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, job)
