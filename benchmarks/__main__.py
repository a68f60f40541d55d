"""`python -m benchmarks NAME [--json]` runs the `measure()` of benchmarks/NAME.py.

`python -m benchmarks all [NAME ...]` runs several, and publishes their figures in the docs.
"""

import argparse
import sys
import time
import traceback
from pathlib import Path

from benchmarks import report
from benchmarks.harness import Result, in_new_process, run


def main(command: list[str]) -> int:
    modules = Path(__file__).parent.glob("[!_]*.py")
    names = sorted(path.stem for path in modules if "def measure(" in path.read_text("utf-8"))
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("name", choices=["all", *names], type=lambda name: name.replace("-", "_"))
    parser.add_argument("only", nargs="*", metavar="NAME", help="after `all`, run only these")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    arguments = parser.parse_args(command)

    if arguments.only and (arguments.name != "all" or set(arguments.only) - set(report.PUBLISHED)):
        parser.error(f"only `all` takes names, and only these: {', '.join(report.PUBLISHED)}")
    if arguments.name == "all":
        return _publish(arguments.only or list(report.PUBLISHED), arguments.json)
    _show(run(arguments.name), arguments.json)
    return 0


def _publish(names: list[str], as_json: bool) -> int:
    """Each runs in a fresh process. One that fails keeps its last figures, and stops no other."""
    failed = []
    for name in names:
        began = time.monotonic()
        try:
            result = in_new_process(run, name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        else:
            _show(result, as_json)
            report.publish(result)
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
    if failed:
        print(f"These failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def _show(result: Result, as_json: bool) -> None:
    for what, figure in (result.peers | result.details).items():
        print(f"{report.rounded(figure):>8} {what}")
    print(result.line() if as_json else result, flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
