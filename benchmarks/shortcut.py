"""From dialling to a verified receipt by switchboard, against the same booking over SIP.

Both sides are Offhook: the phone call has in-band keys at the faster pace. Caller and business are
separate processes on loopback, and each booking compared is the first that its processes make.
"""

import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import offhook
from benchmarks.harness import Result, in_new_process
from benchmarks.parties import running_parties
from offhook.testing.demo_parties import over_sip

COLD_STARTS = 3
WARM_CALLS = 20


def measure() -> Result:
    runs = [in_new_process(_by_switchboard) for _ in range(COLD_STARTS)]
    ours, by_phone = statistics.median(run[0] for run in runs), in_new_process(_by_phone)
    warm = statistics.median(each for run in runs for each in run[1:])
    details = {"ms for a later booking by switchboard, once warm": warm}
    return Result("shortcut", ours, by_phone, "ms to a verified receipt", by_phone / ours, details)


async def _by_switchboard() -> list[float]:
    async with running_parties() as parties:
        return [await _milliseconds(parties.book) for _ in range(1 + WARM_CALLS)]


async def _by_phone() -> float:
    with tempfile.TemporaryDirectory() as folder:
        async with over_sip(Path(folder)) as phones:
            return await _milliseconds(lambda: phones.call(offhook.Book("check-up")))


async def _milliseconds(book: Callable[[], Awaitable[offhook.CallReport]]) -> float:
    began = time.perf_counter()
    report = await book()
    if not (report.bundle and offhook.verify(report.bundle).both_signed):
        raise RuntimeError(f"a booking failed: {report.reasons}")
    return 1000 * (time.perf_counter() - began)
