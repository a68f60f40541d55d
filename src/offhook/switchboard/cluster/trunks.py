"""Links between nodes. A trunk carries all the links from one node to one line-holding node.

The bus may lose a message, and a node may die without a word. So each direction of a trunk is
numbered and beats. A gap or a silence cuts the trunk and ends its links, with `peer_lost`: a call
may drop, but it never goes on with words missing.
"""

import asyncio
import itertools
import secrets
from collections.abc import Callable, Coroutine, Sequence
from enum import IntEnum
from typing import Any

import msgspec
from msgspec import Struct

from offhook.errors import Unreachable
from offhook.protocols.switchboard import Bye, encode
from offhook.runtime.context import Runtime
from offhook.runtime.limits import Rate, RateWindow
from offhook.runtime.web.sockets import DEAF, NORMAL_CLOSE, RESTART_CLOSE, Listener, Loss
from offhook.switchboard.relay.links import Counting, Errand, HoldingLine, Link
from offhook.switchboard.settings import MINUTE, Limits

BEAT_SECONDS = 1
SILENCE_SECONDS = 4
_TRUNK_ID_BYTES = 8

Arrive = Callable[[str, Errand, Link], Coroutine[Any, Any, None]]


class _Op(IntEnum):
    BEAT = 0
    CUT = 1
    # Towards the line's home: what a link's listener is told.
    OPEN = 2
    HEARD = 3
    LOST = 4
    HERE = 5
    # From it: what a link is told.
    ACCEPT = 6
    REFUSE = 7
    SEND = 8
    CLOSE = 9
    CHECK = 10  # draws HERE, which so vouches for every message before it


class _Message(Struct, array_like=True):
    trunk: str
    sender: str
    number: int
    op: _Op
    link: int
    code: int
    data: bytes


_read_message = msgspec.msgpack.Decoder(_Message).decode
_read_opening = msgspec.msgpack.Decoder(tuple[str, Errand]).decode


class Trunks:
    def __init__(self, runtime: Runtime, node: str, limits: Limits, arrive: Arrive) -> None:
        self.runtime, self.node, self.arrive = runtime, node, arrive
        self.trunks: dict[str, _Trunk] = {}
        self._outgoing: dict[str, _Trunk] = {}
        # The home applies the real limits. This one only keeps a flood off the bus.
        most = limits.answerer_frames_per_minute + limits.says_per_minute
        self._flood = Rate(most + limits.signals_per_minute, MINUTE)

    def open(self, home: str, address: str, errand: Errand, link: Link) -> None:
        trunk = self._outgoing.get(home)
        if trunk is None or trunk.id not in self.trunks:
            trunk = self._outgoing[home] = _Trunk(self, secrets.token_hex(_TRUNK_ID_BYTES), home)
        near = _Near(trunk, link, RateWindow(self._flood), errand)
        trunk.put(_Op.OPEN, near.id, data=msgspec.msgpack.encode((address, errand)))

    def receive(self, raw: bytes) -> None:
        message = _read_message(raw)
        trunk = self.trunks.get(message.trunk)
        if trunk is None and message.number == 0 and message.op is _Op.OPEN:
            trunk = _Trunk(self, message.trunk, message.sender)
        if trunk:
            trunk.receive(message)

    def carry_calls(self) -> bool:
        links = (link for trunk in self.trunks.values() for link in trunk.links.values())
        return any(isinstance(link, _Near) and link.on_a_call for link in links)

    def close(self) -> None:
        for trunk in list(self.trunks.values()):
            trunk.cut()


async def any_reached(links: Sequence[Link]) -> bool:
    """Whether one of these links has been given all that was sent to it so far.

    A link on a node that has died looks open until its trunk falls silent, so that node is asked.
    """
    far = [link for link in links if isinstance(link, _Far)]
    if len(far) < len(links):
        return True
    for check in asyncio.as_completed([link.check() for link in far]):
        if await check:
            return True
    return False


def subject(node: str) -> str:
    return f"switchboard.trunks.{node}"


class _Trunk:
    def __init__(self, owner: Trunks, id: str, peer: str) -> None:
        self.id, self._owner, self._peer = id, owner, peer
        self.links: dict[int, _Near | _Far] = {}
        self.link_ids = itertools.count()
        self._sent, self._received = itertools.count(), itertools.count()
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._last_heard = self._loop.time()
        self._timer = self._loop.call_later(BEAT_SECONDS, self._beat)
        self._pump = owner.runtime.spawn(self._publish())
        owner.trunks[id] = self

    def put(self, op: _Op, link: int = 0, code: int = 0, data: bytes = b"") -> None:
        if self.id in self._owner.trunks:
            message = _Message(self.id, self._owner.node, next(self._sent), op, link, code, data)
            self._outbox.put_nowait(msgspec.msgpack.encode(message))

    def receive(self, message: _Message) -> None:
        self._last_heard = self._loop.time()
        if message.number != next(self._received) or message.op is _Op.CUT:
            self.cut()
        elif message.op is _Op.OPEN:
            address, errand = _read_opening(message.data)
            self._owner.runtime.spawn(self._owner.arrive(address, errand, _Far(self, message.link)))
        elif message.op is not _Op.BEAT and (link := self.links.get(message.link)):
            link.obey(message)

    def cut(self) -> None:
        self.put(_Op.CUT)
        self._outbox.put_nowait(None)
        self._owner.trunks.pop(self.id, None)
        self._timer.cancel()
        self._loop.call_later(SILENCE_SECONDS, self._pump.cancel)  # if the bus is stuck
        while self.links:
            self.links.popitem()[1].severed()

    def _beat(self) -> None:
        self._timer = self._loop.call_later(BEAT_SECONDS, self._beat)
        if self._loop.time() - self._last_heard > SILENCE_SECONDS:
            self.cut()
        else:
            self.put(_Op.BEAT)

    async def _publish(self) -> None:
        try:
            while message := await self._outbox.get():
                await self._owner.runtime.bus.publish(subject(self._peer), message)
        except Unreachable:
            self.cut()


class _Near:
    """On the node that has the real link: stands in for its listener."""

    def __init__(self, trunk: _Trunk, link: Link, flood: RateWindow, errand: Errand) -> None:
        self.id = next(trunk.link_ids)
        self._trunk, self._link, self._flood = trunk, link, flood
        self.on_a_call = not isinstance(errand, HoldingLine | Counting)
        self._lost = False
        trunk.links[self.id] = self

    def heard(self, data: bytes) -> None:
        if self._flood.take():
            self.lost(Loss.TOO_FAST)
        elif not self._lost:
            self._trunk.put(_Op.HEARD, self.id, data=data)

    def lost(self, why: Loss) -> None:
        if not self._lost:
            self._lost = True
            self._trunk.put(_Op.LOST, self.id, data=why.encode())

    def obey(self, message: _Message) -> None:
        match message.op:
            case _Op.SEND:
                self._link.send(message.data)
            case _Op.CHECK if not self._lost:
                self._trunk.put(_Op.HERE, self.id)
            case _Op.ACCEPT:
                self._link.accept(self)
            case _Op.REFUSE:
                del self._trunk.links[self.id]
                self._link.refuse(message.code, message.data)
            case _Op.CLOSE:
                del self._trunk.links[self.id]
                self._link.close(message.code)

    def severed(self) -> None:
        if self.on_a_call:
            self._link.send(encode(Bye(Loss.GONE)))
        self._link.close(RESTART_CLOSE)


class _Far:
    """On the line's home: stands in for the link."""

    def __init__(self, trunk: _Trunk, id: int) -> None:
        self._trunk, self._id = trunk, id
        self._listener = DEAF
        self._checks: list[asyncio.Future[bool]] = []
        trunk.links[id] = self

    def accept(self, listener: Listener) -> None:
        self._listener = listener
        self._trunk.put(_Op.ACCEPT, self._id)
        if self._id not in self._trunk.links:
            asyncio.get_running_loop().call_soon(self.severed)

    def send(self, data: bytes) -> None:
        self._trunk.put(_Op.SEND, self._id, data=data)

    def refuse(self, status: int, body: bytes = b"") -> None:
        self._finish(_Op.REFUSE, status, body)

    def close(self, code: int = NORMAL_CLOSE) -> None:
        self._finish(_Op.CLOSE, code, b"")

    def check(self) -> asyncio.Future[bool]:
        self._checks.append(check := asyncio.get_running_loop().create_future())
        self._trunk.put(_Op.CHECK, self._id)
        return check

    def obey(self, message: _Message) -> None:
        if message.op is _Op.HEARD:
            self._listener.heard(message.data)
        elif message.op is _Op.HERE:
            self._checks.pop(0).set_result(True)
        else:
            self._lose(Loss(message.data.decode()))

    def severed(self) -> None:
        self._lose(Loss.GONE)

    def _lose(self, why: Loss) -> None:
        listener, self._listener = self._listener, DEAF
        listener.lost(why)
        self._fail_checks()

    def _finish(self, op: _Op, code: int, data: bytes) -> None:
        self._listener = DEAF
        self._fail_checks()
        if self._trunk.links.pop(self._id, None):
            self._trunk.put(op, self._id, int(code), data)

    def _fail_checks(self) -> None:
        while self._checks:
            self._checks.pop().set_result(False)
