"""What `offhook line` keeps on disk: a line with its secret, and its messages. Both are 0600."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter
from msgspec import Struct

from offhook.conversation.brains.settings import BrainSettings
from offhook.conversation.line_answerer import LineMessage
from offhook.errors import InputError, UsageError
from offhook.legs.switchboard.client import Challenge, Line, Switchboard
from offhook.runtime.files import PRIVATE_FILE, write_private
from offhook.runtime.net.fetch import trusting

DEFAULT_LINE = Path("~/.offhook/line.json")
MAX_INBOX_BYTES = 64 * 1024 * 1024  # so that callers cannot fill the disk

LinePath = Annotated[
    Path, Parameter("--line", env_var="OFFHOOK_LINE", help="The file that holds the line's secret.")
]


class AnswerOptions(Struct, frozen=True, omit_defaults=True):
    brain: BrainSettings
    listen: str
    wake: str | None = None
    facilitator: str | None = None
    facilitator_key: str | None = None


class LineFile(Struct, omit_defaults=True):
    switchboard: str
    secret: str | None = None
    ca: str | None = None  # the path of a private authority's certificate
    challenge: Challenge | None = None  # until the domain is proven
    service: AnswerOptions | None = None  # what `answer --install` was given

    @classmethod
    def load(cls, path: Path) -> "LineFile":
        try:
            return msgspec.json.decode(path.expanduser().read_text("utf-8-sig"), type=cls)
        except FileNotFoundError:
            raise UsageError(
                f"There is no line in {path}. Get one with `offhook line new URL`, or name "
                "yours with --line."
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a line's file, in UTF-8 JSON: {error}.") from None

    def save(self, path: Path) -> None:
        content = msgspec.json.format(msgspec.json.encode(self)) + b"\n"
        write_private(path.expanduser().resolve(), content)

    def board(self) -> Switchboard:
        return Switchboard(self.switchboard, trusting(Path(self.ca), "ca") if self.ca else None)


@asynccontextmanager
async def open_line(path: Path) -> AsyncIterator[Line]:
    saved = LineFile.load(path)
    if saved.secret is None:
        raise UsageError("This line's domain is not proven yet. Run `offhook line prove`.")
    async with saved.board() as board:
        try:
            line = Line(board, saved.secret)
        except InputError:  # whose message would quote the secret
            raise InputError(f"The secret in {path} is damaged.") from None
        yield line


class MessageFile:
    """Messages as JSON Lines, beside the line's file."""

    def __init__(self, line_path: Path) -> None:
        self.path = line_path.expanduser().with_suffix(".messages.jsonl")

    async def keep(self, message: LineMessage) -> None:
        await asyncio.to_thread(self._append, msgspec.json.encode(message) + b"\n")

    def _append(self, entry: bytes) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        with os.fdopen(os.open(self.path, flags, PRIVATE_FILE), "ab") as file:
            if file.tell() > MAX_INBOX_BYTES:
                raise OSError(f"{self.path} is full. Move it away to take more messages.")
            file.write(entry)
            file.flush()
            os.fsync(file.fileno())

    def read(self) -> list[LineMessage]:
        try:
            return msgspec.json.Decoder(LineMessage).decode_lines(self.path.read_text("utf-8-sig"))
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: {error}.") from None
