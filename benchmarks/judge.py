"""Calls judged a second on one core, the wait for a live turn, and one call from the shell.

It has no peer: no other program does this work. The ratio is to our own floor, which is the time
that the reader's encoder alone takes over the same turns.
"""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

import msgspec

import offhook
from benchmarks.harness import OFFHOOK, Result, compiled
from evaluation.scores import transcript_of
from evaluation.sets import blind_calls
from offhook.language.reader import LearnedReader, pieces_of
from offhook.language.reader.model import shipped_model
from offhook.language.request import RequestRecord
from offhook.verdict.detector import Detector

CALLS = 300
SHELL_RUNS = 5


def measure() -> Result:
    everything = blind_calls()
    calls = [transcript_of(call) for call in everything[:: max(len(everything) // CALLS, 1)]]
    offhook.judge(calls[0])
    texts = [piece for call in calls for turn in call.turns for piece in pieces_of(turn.text)]
    ours = len(calls) / _cold_seconds(lambda: [offhook.judge(call) for call in calls])
    floor = len(calls) / _cold_seconds(lambda: [shipped_model().encode(text) for text in texts])
    waits = sorted(wait for call in calls[::3] for wait in _live_ms(call))
    details = {
        "turns a call": sum(len(call.turns) for call in calls) / len(calls),
        "ms for the median live turn": statistics.median(waits),
        "ms for the 99th percentile": waits[len(waits) * 99 // 100],
        "ms for the slowest live turn": waits[-1],
        "ms for one call from the shell": 1000 * _shell_seconds(calls[0]),
    }
    return Result("judge", ours, floor, "calls a second", ours / floor, details)


def _live_ms(call: offhook.Transcript) -> list[float]:
    """Each turn through the reader, the record and the detector."""
    reader, detector = LearnedReader(call.goal), Detector()
    record = RequestRecord(call.goal, reader.commitment)

    def hear(at: int, turn: offhook.Turn) -> None:
        role = "caller" if turn.speaker == "us" else "business"
        record.hear(at, role, turn.text, reader.read(role, turn.text))
        detector.hear(turn)

    turns = (partial(hear, *each) for each in enumerate(call.turns))
    return [1000 * _cold_seconds(turn, time.perf_counter) for turn in turns]


def _shell_seconds(call: offhook.Transcript) -> float:
    command, export, times = [*OFFHOOK, "judge", "-", "--json"], msgspec.json.encode(call), []
    with compiled():
        for _ in range(SHELL_RUNS):
            began = time.perf_counter()
            subprocess.run(command, input=export, stdout=subprocess.DEVNULL, check=True)
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def _cold_seconds(
    work: Callable[[], object], now: Callable[[], float] = time.process_time
) -> float:
    shipped_model().encode.cache_clear()
    began = now()
    work()
    return now() - began
