"""A reviewer's marks, in a file of JSON Lines that only grows. The last line for a call stands."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from offhook.errors import InputError
from offhook.runtime.files import PRIVATE_FILE

Mark = Literal["right", "wrong"]


class MarkedCall(Struct, frozen=True):
    key: str
    mark: Mark | None
    """None takes a mark back."""
    id: str | None = None
    done: bool | None = None
    """The verdict that was marked."""


class MarkFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.marks: dict[str, Mark | None] = {}
        whole, _, cut_short = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
        try:
            for each in msgspec.json.Decoder(MarkedCall).decode_lines(whole):
                self.marks[each.key] = each.mark
            if cut_short:
                last = msgspec.json.decode(cut_short, type=MarkedCall)
                self.marks[last.key] = last.mark
        except msgspec.DecodeError as error:
            raise InputError(f"{path} is not a file of marks: {error}") from None
        self._gap = b"\n" if cut_short else b""

    def add(self, marked: MarkedCall) -> None:
        """Store a mark durably. A write that fails leaves the file as it was."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        line = self._gap + msgspec.json.encode(marked) + b"\n"
        with os.fdopen(os.open(self.path, flags, PRIVATE_FILE), "ab", buffering=0) as file:
            size = file.tell()
            if file.write(line) != len(line):
                file.truncate(size)
                raise OSError("the disk is full")
            os.fsync(file.fileno())
        self.marks[marked.key], self._gap = marked.mark, b""
