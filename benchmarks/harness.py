"""What the benchmarks share: their result, and servers whose CPU time and memory can be read."""

import asyncio
import importlib
import inspect
import os
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple, Self, TypeVar
from unittest.mock import patch

import msgspec
import psutil

START_SECONDS = 60
STOP_SECONDS = 15
POLL_SECONDS = 0.05
LINES_SHOWN = 30
SPARE_FILES = 1000
OFFHOOK = (sys.executable, "-m", "offhook")
UNLIMITED = 1_000_000_000  # for a rate that a benchmark raises

T = TypeVar("T")


class Result(msgspec.Struct, frozen=True):
    name: str
    ours: float
    peer: float
    unit: str
    ratio: float  # above 1 means that we are ahead
    details: dict[str, float] = {}  # other figures, by what they count
    peers: dict[str, float] = {}  # every peer's figure, where there are several

    @classmethod
    def against_best(cls, name: str, ours: float, peers: dict[str, float], unit: str) -> Self:
        """The result for a cost, whose ratio is to the peer that costs least."""
        best = min(peers.values())
        return cls(name, ours, best, unit, best / ours, peers=peers)

    def __str__(self) -> str:
        figures = f"ours {self.ours:.4g}, peer {self.peer:.4g} {self.unit}"
        return f"{self.name}: {figures} (ratio {self.ratio:.2f}; above 1 is ahead)"

    def line(self) -> str:
        members = ("name", "ours", "peer", "unit", "ratio")
        return msgspec.json.encode({name: getattr(self, name) for name in members}).decode()


def run(name: str) -> Result:
    return _finish(importlib.import_module(f"benchmarks.{name}").measure)


def in_new_process(work: Callable[..., T | Awaitable[T]], *arguments: object) -> T:
    """Do `work` where nothing has been warmed by earlier work."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_finish, work, *arguments).result()


def _finish(work: Callable[..., T | Awaitable[T]], *arguments: object) -> T:
    result = work(*arguments)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float


def run_command(*command: object) -> Usage:
    """Run a command that must succeed."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Usage(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


@contextmanager
def compiled() -> Iterator[None]:
    """From its second run on, a command finds its bytecode, as it does after `pip install`."""
    with TemporaryDirectory() as cache, patch.dict(os.environ):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", cache)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        yield


def allow_open_files(sockets: int) -> None:
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, sockets + SPARE_FILES), most))


class Server:
    """A running server. Its figures include every thread and child process."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def cpu_seconds(self) -> float:
        """User and system time so far. It counts in ticks of 10 ms, so measure over seconds."""
        times = (process.cpu_times() for process in self._family())
        return float(sum(t.user + t.system + t.children_user + t.children_system for t in times))

    def memory_bytes(self) -> int:
        """Resident memory now."""
        return sum(process.memory_info().rss for process in self._family())

    def _family(self) -> list[psutil.Process]:
        process = psutil.Process(self.pid)
        return [process, *process.children(recursive=True)]


async def in_flight(at_once: int, total: int, work: Callable[[], Awaitable[object]]) -> None:
    """Do `work` `total` times, beginning another whenever one ends."""
    turns = iter(range(total))

    async def worker() -> None:
        for _ in turns:
            await work()

    async with asyncio.TaskGroup() as workers:
        for _ in range(at_once):
            workers.create_task(worker())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def run_server(
    command: Sequence[str | Path], port: int, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Start `command`, wait until it listens on loopback `port`, and stop it afterwards.

    The end of its output is shown if the benchmark fails.
    """
    with (
        TemporaryFile() as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            _wait_until_listening(process, port)
            yield Server(process.pid)
        except Exception:
            output.seek(0)
            sys.stderr.buffer.writelines(output.readlines()[-LINES_SHOWN:])
            raise
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()


def run_offhook(config: Path, port: int) -> AbstractContextManager[Server]:
    """`offhook serve`, with settings that listen on `port`. Warm it up before measuring."""
    return run_server([*OFFHOOK, "serve", "--config", config], port)


def _wait_until_listening(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(POLL_SECONDS)
    raise RuntimeError(f"{process.args!r} did not start listening on port {port}")
