"""The terminal: results go to `console`, progress and problems to `errors`."""

import errno
import json
import os
import re
from pathlib import Path
from typing import IO, Any

import msgspec
from rich.console import Console
from rich.text import Text


class PipedConsole(Console):
    """A console that handles a closed pipe. rich would exit with 1, which here means "not done"."""

    def on_broken_pipe(self) -> None:
        """Stop if nobody reads the results. A call goes on without its commentary."""
        discard(self.file)
        if not self.stderr:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


# Long lines are left for the terminal to wrap, so that a path or URL can be copied whole.
console = PipedConsole(highlight=False, emoji=False, soft_wrap=True)
errors = PipedConsole(highlight=False, emoji=False, soft_wrap=True, stderr=True)

_LINE_BREAKS = re.compile(r"[\t-\r\x85\u2028\u2029]+")
# Control codes drive the terminal, direction marks reorder what is read, surrogates cannot print.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(words: object, style: str = "") -> Text:
    """Someone else's words as one inert line: no markup, escape codes or forged lines.

    Print the result or pass it to `Text.assemble`. In an f-string it would be markup again.
    """
    return Text(_UNPRINTABLE.sub("\ufffd", _LINE_BREAKS.sub(" ", str(words))), style)


def print_json(value: object) -> None:
    """Print one line of JSON, in ASCII so that it is safe to print."""
    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def discard(stream: IO[Any]) -> None:
    """Discard whatever is still to be written to a stream."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def print_error(message: str) -> None:
    # A message may quote a peer, so its later lines are indented and cannot pass for our own.
    lines = Text("\n  ").join(plain(line) for line in message.splitlines())
    errors.print(Text.assemble(("error: ", "bold red"), lines))
