"""Seconds from the end of the caller's frame to `bound`, over SIP between two processes.

Ours is the faster in-band pace. The peer is this same code keying at the 380 ms a digit of the
specification's example, so the ratio measures the pace and not another implementation. Each pace
is timed on the first calls of new processes.
"""

import asyncio
import os
import statistics
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Result, in_new_process
from offhook.calls.tasks import Availability
from offhook.protocols.atep import handshake
from offhook.testing.demo_parties import Dtmf, over_sip, run_clinic

CALLS = 3
SPECIFICATION_PACE_MS = 190  # a tone and a pause of this length make 380 ms a digit
PACE_VARIABLE = "BINDING_PACE_MS"


def measure() -> Result:
    ours = in_new_process(_median, "in-band")
    peer = in_new_process(_median, "in-band", SPECIFICATION_PACE_MS)
    details = {
        "s in-band at 100/100 ms": in_new_process(_median, "in-band", handshake.STANDARD_PACE_MS),
        "s with RFC 4733 events": in_new_process(_median, "events"),
    }
    return Result("binding", ours, peer, "s to `bound`", peer / ours, details)


async def _median(dtmf: Dtmf, pace_ms: int | None = None) -> float:
    pace = {PACE_VARIABLE: str(pace_ms or "")}
    with patch.dict(os.environ, pace), _paced(), tempfile.TemporaryDirectory() as folder:
        async with over_sip(Path(folder), dtmf, module=__name__) as parties:
            calls = (_binding_seconds(parties, delay) for delay in range(CALLS))
            seconds = await asyncio.gather(*calls)
    return statistics.median(seconds)


async def _binding_seconds(parties, delay: float) -> float:
    await asyncio.sleep(delay)  # the calls overlap to save time, but do not move in step
    report = await parties.call(Availability("check-up"))
    if not report.done or report.binding_seconds is None:
        raise RuntimeError(f"a call failed: {report.reasons}")
    return report.binding_seconds


def _paced():
    """No setting slows the pace, so both processes have the handshake's limits replaced."""
    forced = int(os.environ[PACE_VARIABLE] or 0)
    return patch.multiple(
        handshake,
        FASTEST_PACE_MS=forced or handshake.FASTEST_PACE_MS,
        STANDARD_PACE_MS=forced or handshake.STANDARD_PACE_MS,
    )


if __name__ == "__main__":
    with _paced():
        run_clinic()
