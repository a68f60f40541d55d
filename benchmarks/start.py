"""How long a command takes to start, as the median of several runs.

A command's own `--help` imports its module and runs none of it. Some load more as they run, so a
few are also timed whole. The ratio is to an empty program on the same argument parser, which
`offhook --help` does not load, so it is not published.
"""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import OFFHOOK, Result, compiled, run_command
from offhook.cli import COMMANDS

RUNS = 5
EMPTY = (sys.executable, "-c", "import cyclopts; cyclopts.App('empty')(['--help'])")
CALLER = ("--principal", "Alex Example", "--contact", "+1 463 555 0142")


def measure() -> Result:
    with compiled(), TemporaryDirectory() as folder:
        ours, peer = _median_ms(*OFFHOOK, "--help"), _median_ms(*EMPTY)
        details = {}
        run_command(*OFFHOOK, "init", "caller", folder, *CALLER)
        for command in "keys list", "receipts list":
            details[f"ms for all of `{command}`"] = _median_ms(
                *OFFHOOK, *command.split(), "--config", Path(folder, "offhook.toml")
            )
        starts = {name: _median_ms(*OFFHOOK, name, "--help", runs=3) for name in COMMANDS}
    for name, milliseconds in starts.items():
        print(f"{milliseconds:8.0f} ms: offhook {name} --help")
    ranked = sorted(starts, key=starts.__getitem__)
    details |= {
        "ms for `verify` to start": starts["verify"],
        "ms for `call` to start": starts["call"],
        "ms for the median command to start": starts[ranked[len(ranked) // 2]],
        f"ms for the slowest, `{ranked[-1]}`, to start": starts[ranked[-1]],
    }
    return Result("start", ours, peer, "ms for `--help`", peer / ours, details)


def _median_ms(*command: object, runs: int = RUNS) -> float:
    return 1000 * statistics.median(run_command(*command).seconds for _ in range(runs))
