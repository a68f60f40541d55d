"""The one tree of errors. A message says what failed and, where it can, what to try."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class OffhookError(Exception):
    """The root of every error that Offhook raises on purpose."""


class UsageError(OffhookError):
    """We were asked for something that cannot be done as asked."""


class SettingsError(UsageError):
    """A setting is unknown, missing or wrong."""


class MissingExtra(UsageError):
    """A feature's optional packages are not installed."""


class InputError(OffhookError):
    """A file or value cannot be read as what it should be."""


class VerificationError(OffhookError):
    """Something was read, and it does not prove what it claims."""


class PeerError(OffhookError):
    """The other side broke its protocol, or refused."""


class Unreachable(OffhookError):
    """No answer came. Unlike a `PeerError`, this says nothing of what the other side did."""


class CallEnded(OffhookError):
    """The call is over, so nothing more can be said or pressed on it."""


class StoreError(OffhookError):
    """The database could not do the work."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wrap the imports of an optional package, so that its absence names the fix.

    The recursion limit is put back afterwards. The wallet's libraries raise it so far that on
    Python 3.11 deeply nested JSON would crash the process, where it should be refused.
    """
    limit = sys.getrecursionlimit()
    try:
        yield
    except ModuleNotFoundError as missing:
        need = f"{feature} needs the `{extra}` extra."
        raise MissingExtra(f"{need} {how_to_install(extra)}") from missing
    finally:
        sys.setrecursionlimit(limit)


def how_to_install(*extras: str) -> str:
    return f'In Offhook\'s folder, run: pip install ".[{",".join(extras)}]"'
