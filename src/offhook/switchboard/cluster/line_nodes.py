"""Routes each line to its home: the one node that holds, and so can count, its calls.

The home is a column of the line's row. It stays put until that node stops answering on the bus;
then the next node to need the line takes it, by a compare-and-set in the store.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import msgspec

from offhook.errors import StoreError, Unreachable
from offhook.protocols.switchboard import Refusal
from offhook.runtime.context import Runtime
from offhook.runtime.load import POLL_SECONDS
from offhook.runtime.web.sockets import RESTART_CLOSE
from offhook.switchboard.accounts.lines import Lines, LineStanding, StoredLine
from offhook.switchboard.cluster import trunks
from offhook.switchboard.relay.exchange import LocalLines
from offhook.switchboard.relay.links import (
    Dialling,
    Errand,
    HeldRequest,
    HoldingLine,
    Link,
    turn_away,
)
from offhook.switchboard.settings import Limits

log = logging.getLogger(__name__)

PROBE_SECONDS = 3
_CHANGES = "switchboard.changes"
_OVERLOADED = "The switchboard has more calls than it can take. Try again."
_MOVING = "The line is moving to another node. Try again."


class LineNodes:
    def __init__(
        self, runtime: Runtime, node: str, lines: Lines, exchange: LocalLines, limits: Limits
    ) -> None:
        self.node = node
        self._runtime, self._lines, self._exchange = runtime, lines, exchange
        self._trunks = trunks.Trunks(runtime, node, limits, self._arrive)
        self._closed = False

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        bus = self._runtime.bus
        with (
            closing(await bus.subscribe(trunks.subject(self.node), self._trunks.receive)),
            closing(await bus.subscribe(_CHANGES, self._changed)),
            closing(await bus.serve(_probe_subject(self.node), self._answer_probe)),
            closing(self),
        ):
            yield

    def close(self) -> None:
        """Let go of every line and link, so that other nodes take over at once."""
        self._closed = True
        self._exchange.close()
        self._trunks.close()

    async def finish_calls(self) -> None:
        """For a node that is draining: let go of each line as soon as its calls are over."""
        while self._exchange.release_idle_lines() or self._trunks.carry_calls():
            await asyncio.sleep(POLL_SECONDS)

    async def connect(self, line: StoredLine, errand: Errand, link: Link) -> None:
        load = self._runtime.load
        if isinstance(errand, Dialling) and not load.admits_call():
            raise Refusal("busy", _MOVING if load.draining else _OVERLOADED)
        leaving = load.draining and isinstance(errand, HoldingLine)
        if line.home != self.node and not (self._closed or leaving):
            line = await self._find_home(line)
        if self._closed or leaving:
            link.close(RESTART_CLOSE)
        elif line.home == self.node:
            await self._exchange.connect(line, errand, link)
        else:
            self._trunks.open(line.home, line.address, errand, link)

    async def ask(self, line: StoredLine, errand: Errand) -> bytes:
        """Connect an HTTP request, and wait for its one frame. Safe to cancel."""
        request = HeldRequest()
        try:
            await asyncio.shield(self.connect(line, errand, request))
            answer = await request.answer
        finally:
            request.abandon()
        if answer is None:
            raise Refusal("busy", _MOVING)
        return answer

    async def announce(self, line: StoredLine) -> None:
        """Drop the sockets of an older secret now, without waiting for each node's next check."""
        standing = LineStanding(line.address, line.state, line.gen, line.home)
        self._exchange.apply([standing])
        with suppress(Unreachable):
            await self._runtime.bus.publish(_CHANGES, msgspec.json.encode(standing))

    def _changed(self, message: bytes) -> None:
        self._exchange.apply([msgspec.json.decode(message, type=LineStanding)])

    async def _find_home(self, line: StoredLine) -> StoredLine:
        if await self._would_hold(line.home, line):
            return line
        if await self._would_hold(self.node, line):  # else it is the bus that is down, not the home
            await self._lines.move(line, self.node)
            if moved := await self._lines.up(line.address):
                return moved
        raise Refusal("busy", _MOVING)

    async def _would_hold(self, node: str, line: StoredLine) -> bool:
        subject, address = _probe_subject(node), line.address.encode()
        try:
            return bool(await self._runtime.bus.request(subject, address, PROBE_SECONDS))
        except Unreachable:
            return False

    async def _answer_probe(self, address: bytes) -> bytes:
        leaving = self._runtime.load.draining and not self._exchange.has_calls(address.decode())
        return b"" if self._closed or leaving else b"here"

    async def _arrive(self, address: str, errand: Errand, link: Link) -> None:
        if isinstance(errand, Dialling) and self._runtime.load.draining:
            return turn_away(link, Refusal("busy", _MOVING))
        try:
            line = await self._lines.up(address)
            if line and line.home == self.node and not self._closed:
                await self._exchange.connect(line, errand, link)
                return None
        except StoreError as error:
            log.error("a link from another node failed in the store: %s", error)
        link.close(RESTART_CLOSE)


def _probe_subject(node: str) -> str:
    return f"switchboard.nodes.{node}"
