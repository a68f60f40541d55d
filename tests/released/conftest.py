import runpy
from unittest.mock import patch

import pytest


@pytest.fixture
def command(capsys):
    """Runs `python -m offhook` in this process, and returns its exit code and all it printed."""

    def run(*arguments):
        with (
            patch("sys.argv", ["offhook", *map(str, arguments)]),
            patch("gc.freeze"),  # these three would outlast the command
            patch("gc.set_threshold"),
            patch("signal.signal"),
            pytest.raises(SystemExit) as ended,
        ):
            runpy.run_module("offhook")
        return ended.value.code, "".join(capsys.readouterr())

    return run
