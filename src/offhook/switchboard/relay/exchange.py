"""The lines whose home is this node. Every link to one of them ends here, wherever it began."""

import asyncio
import logging
import math
from http import HTTPStatus

from offhook.errors import StoreError
from offhook.protocols.switchboard import Hello, Refusal, encode
from offhook.protocols.switchboard.passes import CallToken
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.web.sockets import RESTART_CLOSE, Loss
from offhook.switchboard.accounts.lines import Lines, LineStanding, StoredLine
from offhook.switchboard.keys import Keys
from offhook.switchboard.missed.alerts import MissedCalls
from offhook.switchboard.relay.admission import Admission
from offhook.switchboard.relay.board import Answerer, Board
from offhook.switchboard.relay.links import (
    NO_CALL,
    Counting,
    Dialling,
    Errand,
    HoldingLine,
    LaterRequest,
    Link,
    PickingUp,
    turn_away,
)
from offhook.switchboard.relay.mailbox import Mailbox
from offhook.switchboard.settings import Limits

log = logging.getLogger(__name__)

WATCH_SECONDS = 2  # how soon a change by another process, such as a command, reaches sockets
_OVERLAP_SECONDS = 15  # each look reaches back this far, for slow commits and unequal clocks
_WATCHES_A_SWEEP = 15

_GONE = Refusal("gone", "That ring has ended, or its token has been used.")
_RESTART = "restart"  # the reason in a `bye`
_OUTDATED = Refusal("bad_pass", "The line is down, or its secret has changed.")


class LocalLines:
    def __init__(
        self,
        runtime: Runtime,
        node: str,
        lines: Lines,
        keys: Keys,
        missed: MissedCalls,
        limits: Limits,
    ) -> None:
        self._runtime, self._node, self._lines, self._key = runtime, node, lines, keys.passes
        self._notes, self._limits = missed.notes, limits
        self._admission = Admission(runtime, missed, limits, self._board)
        self._boards: dict[str, Board] = {}
        self._mailboxes: dict[str, Mailbox] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def connect(self, line: StoredLine, errand: Errand, link: Link) -> None:
        board = self._board(line.address)
        _drop_outdated(board, line.gen)
        match errand:
            case HoldingLine():
                await self._seat(line, errand.gen, link)
            case Dialling():
                await self._dial(line, errand, link)
            case PickingUp():
                ringer = board.rings.get(errand.call)
                if not (ringer and ringer.pick_up(errand.token, link)):
                    link.refuse(HTTPStatus.GONE, _GONE.frame)
            case LaterRequest() if mailbox := self._mailboxes.get(errand.call):
                mailbox.turn(errand, link)
            case LaterRequest():
                link.send(NO_CALL)
                link.close()
            case Counting():
                link.send(encode({"answerers": len(board.live()), "calls": len(board.calls)}))
                link.close()

    async def _seat(self, line: StoredLine, gen: int, link: Link) -> None:
        missed = await self._notes.count(line.address)
        board = self._board(line.address)
        if gen < line.gen:
            turn_away(link, _OUTDATED)
        elif len(board.live()) >= self._limits.answerers:
            full = f"A line holds {self._limits.answerers} answerers at most."
            turn_away(link, Refusal("rate_limited", full))
        else:
            Answerer(board, link, gen)
            link.send(encode(Hello(line.address, line.door.capacity, len(board.answerers), missed)))

    async def _dial(self, line: StoredLine, dial: Dialling, link: Link) -> None:
        def sign(call: str) -> str:
            exp = math.ceil(clock.timestamp() + self._limits.call_seconds)
            return CallToken(line.address, exp, call, self._node).sign(self._key)

        if dial.by_request:
            link = Mailbox(link, dial.say, self._limits, self._mailboxes, sign)
        await self._admission.dial(line, dial, link)

    def apply(self, changes: list[LineStanding]) -> None:
        """Drop every socket that these lines, as they now stand, should not have."""
        for line in changes:
            gen = line.gen if line.state == "up" else math.inf  # which outdates every socket
            for call in list(self._admission.calls_from.get(line.address, ())):
                if call.dial.gen < gen:
                    call.end(Loss.GONE)
            if board := self._boards.get(line.address):
                _drop_outdated(board, gen)
                if line.home != self._node:
                    _clear(board, Loss.GONE)

    def has_calls(self, address: str) -> bool:
        return address in self._boards and bool(self._boards[address].calls)

    def release_idle_lines(self) -> bool:
        """Send the answerers of lines with no calls to another node. True if any line is left."""
        for board in self._boards.values():
            if not board.calls:
                _clear(board, _RESTART)
        return any(board.calls for board in self._boards.values())

    def close(self) -> None:
        for board in self._boards.values():
            _clear(board, _RESTART)
        if self._watcher:
            self._watcher.cancel()

    def _board(self, address: str) -> Board:
        if address not in self._boards:
            self._boards[address] = Board(self._limits)
            if self._watcher is None:
                self._watcher = self._runtime.spawn(self._watch())
        return self._boards[address]

    async def _watch(self) -> None:
        """Runs only while some line is in use here."""
        looked = clock.timestamp()
        while self._boards:
            for _ in range(_WATCHES_A_SWEEP):
                await asyncio.sleep(WATCH_SECONDS)
                now = clock.timestamp()
                try:
                    self.apply(await self._lines.changed_since(min(looked, now) - _OVERLAP_SECONDS))
                    looked = now
                except StoreError as error:
                    log.warning("changes to lines cannot be seen for now: %s", error)
            self._boards = {
                address: board
                for address, board in self._boards.items()
                if board.live() or board.calls
            }
        self._watcher = None


def _drop_outdated(board: Board, gen: float) -> None:
    for call in [call for call in board.calls.values() if call.gen < gen]:
        call.end(Loss.GONE)
    for answerer in [answerer for answerer in board.answerers if answerer.gen < gen]:
        answerer.dismiss(_OUTDATED)


def _clear(board: Board, reason: str) -> None:
    for call in list(board.calls.values()):
        call.end(reason, RESTART_CLOSE)
    for answerer in list(board.answerers):
        answerer.link.close(RESTART_CLOSE)
        answerer.leave()
