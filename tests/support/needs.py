"""What a test needs from outside. Without it the test is skipped, except in CI, where it fails."""

import importlib
import os
import shutil
import sys
from types import ModuleType
from typing import NoReturn

import pytest


def missing(what: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide {what}", pytrace=False)
    pytest.skip(f"needs {what}", allow_module_level=True)


def program(name: str, path: str | None = None) -> str:
    """The full path of a program, looked for on `path` or else on PATH."""
    return shutil.which(name, path=path) or shutil.which(name) or missing(f"the program {name}")


def module(name: str) -> ModuleType:
    limit = sys.getrecursionlimit()  # eth_account raises it for every later test
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(f"the Python module {name}")
    finally:
        sys.setrecursionlimit(limit)
