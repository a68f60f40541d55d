"""Links, which connect a client to a line's home node, and the requests that they carry.

A link may be a socket on this node, a held HTTP request, or either of those on another node. The
home cannot tell them apart, which is why each rule of a call is written once.
"""

import asyncio
from typing import Protocol

import msgspec
from msgspec import Struct

from offhook.protocols.switchboard import CLOSE_CODES, Bye, Frame, Intent, Refusal, encode
from offhook.runtime.web.sockets import DEAF, NORMAL_CLOSE, Listener, Loss

NO_CALL = encode(Bye("no_call", []))  # the answer to a `LaterRequest` of a call that is not there


class Link(Protocol):
    def accept(self, listener: Listener) -> None: ...
    def refuse(self, status: int, body: bytes = b"") -> None: ...
    def send(self, data: bytes) -> None: ...
    def close(self, code: int = NORMAL_CLOSE) -> None: ...


class HoldingLine(Struct, frozen=True, tag=True):
    gen: int


class Dialling(Struct, frozen=True, tag=True):
    caller: str
    gen: int  # the caller's
    intent: Intent
    payment: str | None
    by_request: bool = False
    say: str | None = None  # request mode's first words


class PickingUp(Struct, frozen=True, tag=True):
    call: str
    token: str


class LaterRequest(Struct, frozen=True, tag=True):
    """A later request of a request-mode call."""

    call: str
    say: str | None
    bye: bool


class Counting(Struct, frozen=True, tag=True):
    """A request for how many answerers and calls a line has."""


Errand = HoldingLine | Dialling | PickingUp | LaterRequest | Counting


def conclude(link: Link, last: Frame | Refusal) -> None:
    """Send an accepted link its last frame, and close it with that frame's code."""
    kind, data = (last.code, last.frame) if isinstance(last, Refusal) else (last.t, encode(last))
    link.send(data)
    link.close(CLOSE_CODES.get(kind, NORMAL_CLOSE))


def turn_away(link: Link, last: Frame | Refusal) -> None:
    link.accept(DEAF)
    conclude(link, last)


class _Kind(Struct):
    t: str


def kind_of(frame: bytes) -> str:
    """The `t` of a frame that we made, or have already checked."""
    return msgspec.json.decode(frame, type=_Kind).t


class HeldRequest:
    """A link that carries one frame: the answer to an HTTP request, or None if it was cut off."""

    def __init__(self) -> None:
        self.answer: asyncio.Future[bytes | None] = asyncio.get_running_loop().create_future()
        self._listener = DEAF

    def accept(self, listener: Listener) -> None:
        self._listener = listener
        if self.answer.cancelled():
            asyncio.get_running_loop().call_soon(self.abandon)

    def refuse(self, status: int, body: bytes = b"") -> None:
        self.send(body)

    def send(self, data: bytes) -> None:
        if not self.answer.done():
            self.answer.set_result(data)

    def close(self, code: int = NORMAL_CLOSE) -> None:
        self._listener = DEAF
        if not self.answer.done():
            self.answer.set_result(None)

    def abandon(self) -> None:
        """Note that the client has stopped waiting. Harmless once it has its answer."""
        self.answer.cancel()
        listener, self._listener = self._listener, DEAF
        listener.lost(Loss.GONE)
