"""Runs a speech model beside the event loop, which has the audio to pace."""

import asyncio
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

MAX_THREADS = 4
"""Models of this size gain little from more."""
LOAD_MEMORY_S = 10

T = TypeVar("T")

# onnxruntime reads this as it loads, and otherwise reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def cores() -> int:
    """How many processor cores we may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def model_threads() -> int:
    """How many threads one job gets: half of the cores."""
    return min(max(cores() // 2, 1), MAX_THREADS)


class ModelWorker:
    """Runs jobs in order, so many at once. A job whose caller has given up is never begun."""

    def __init__(self, name: str, at_once: int = 1) -> None:
        self._thread = ThreadPoolExecutor(at_once, name)
        self.at_once = at_once
        self.jobs = 0
        self._load, self._load_at = 0.0, time.monotonic()

    @property
    def load(self) -> float:
        """The share of the last few seconds that was spent on jobs."""
        kept = math.exp((self._load_at - time.monotonic()) / LOAD_MEMORY_S)
        return self._load * kept + (1 - kept) * min(self.jobs / self.at_once, 1)

    async def run(self, job: Callable[[], T]) -> T:
        self._count(1)
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, job)
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        self._load, self._load_at = self.load, time.monotonic()
        self.jobs += change
