"""The ready-made answerer: a talk-only brain on a line, taking messages and returning calls."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

from msgspec import Struct, field

from offhook.calls.transcript import Direction, Turn
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.tools import HangUp, Say, TakeMessage, Tool
from offhook.errors import CallEnded, PeerError, Unreachable
from offhook.legs.switchboard.answering import Answering, Settle
from offhook.legs.switchboard.client import Line
from offhook.legs.switchboard.leg import CALL_SECONDS, SwitchboardLeg
from offhook.protocols.switchboard import Frame, Hello, Knock, Missed
from offhook.runtime import clock

log = logging.getLogger(__name__)

MAX_TURNS = 40  # each is a model call that the owner pays for
OPENING_SECONDS = 2  # a caller who has said nothing by then is greeted

_FAREWELL = re.compile(r"\b(?:good ?)?bye\W*\Z", re.I)
_APOLOGY = "Sorry, I cannot answer just now. Please call again later."


class LineMessage(Struct, frozen=True):
    at: datetime
    caller: str = field(name="from")
    text: str


Keep = Callable[[LineMessage], Awaitable[None]]
"""Returns once the message is safe."""


class LineAnswerer:
    def __init__(self, line: Line, brain: Brain, keep: Keep, settle: Settle | None = None) -> None:
        self._line, self._brain, self._keep = line, brain, keep
        self.answering = Answering(line, self._answer, settle=settle, notice=self._notice)
        self._calls = 0
        self._notes_waiting = asyncio.Event()
        self._free = asyncio.Event()
        self._free.set()

    async def run(self, *, on_socket: bool = True) -> None:
        """Answer until cancelled. Off the socket, serve `answering.wake_route` meanwhile."""
        if not on_socket:  # a socket's hello says whether any are waiting
            self._notes_waiting.set()
        returning = asyncio.create_task(self._return_calls(on_socket))
        try:
            await (self.answering.hold() if on_socket else returning)
        finally:
            returning.cancel()
            await asyncio.wait([returning])
            await self.answering.close()

    def _notice(self, frame: Frame) -> None:
        match frame:
            case Hello(line):
                log.info("Answering %s", line)
            case Knock():
                log.info("A stranger knocked. `offhook line missed` shows who.")
        if isinstance(frame, Hello | Missed) and frame.missed:
            self._notes_waiting.set()

    async def _answer(self, leg: SwitchboardLeg) -> None:
        self._calls += 1
        self._free.clear()
        try:
            await talk(leg, self._brain, self._keep)
        finally:
            self._calls -= 1
            if not self._calls:
                self._free.set()

    async def _return_calls(self, on_socket: bool) -> NoReturn:
        while True:
            with suppress(TimeoutError):  # a wake hook is not told of missed calls, so it looks
                async with asyncio.timeout(None if on_socket else CALL_SECONDS):
                    await self._notes_waiting.wait()
            await self._free.wait()
            self._notes_waiting.clear()
            try:
                await self._call_back()
            except (PeerError, Unreachable) as error:
                log.warning("Missed calls could not be read: %s", error)

    async def _call_back(self) -> None:
        """A note stays until its call is returned, so a stranger's waits for the owner."""
        slips = await self._line.missed()
        door = await self._line.door() if slips else {}
        welcome = set(door.get("allow", ())) - set(door.get("block", ()))
        for caller in dict.fromkeys(slip.caller for slip in slips if slip.caller in welcome):
            try:
                leg = await self._line.call(caller)
            except Unreachable:
                log.info("A missed call could not be returned. Its note is kept.")
                continue
            try:
                await self._line.clear(slip for slip in slips if slip.caller == caller)
                await talk(leg, self._brain, self._keep, "outbound")
            finally:
                await leg.hang_up()


async def talk(
    leg: SwitchboardLeg, brain: Brain, keep: Keep, direction: Direction = "inbound"
) -> None:
    """Hold one conversation and hang up. The caps hold whatever the brain proposes."""
    reason = "time_up"
    try:
        async with asyncio.timeout(CALL_SECONDS):
            reason = await _Conversation(leg, brain, keep, direction).run()
    except (TimeoutError, CallEnded):
        pass
    except (PeerError, Unreachable, OSError) as error:
        log.warning("A call was cut short: %s", error)
        reason = "failed"
        with suppress(CallEnded):
            await leg.say(_APOLOGY)
    await leg.hang_up(reason)


class _Conversation:
    def __init__(self, leg: SwitchboardLeg, brain: Brain, keep: Keep, direction: Direction) -> None:
        self._leg, self._brain, self._keep, self._direction = leg, brain, keep, direction
        self._turns: list[Turn] = []

    async def run(self) -> str:
        """Returns the reason to hang up with."""
        heard = await self._leg.hear(OPENING_SECONDS) if self._direction == "inbound" else None
        for turns_left in reversed(range(MAX_TURNS)):
            if heard is not None:
                self._turns.append(Turn("them", heard))
            actions = await self._think()
            await self._act(actions)
            if HangUp() in actions or self._both_said_goodbye():
                return "done"
            if turns_left and (heard := await self._leg.hear()) is None:
                return "idle"
        return "turns_up"

    async def _think(self) -> list[Tool]:
        leg, turns = self._leg, tuple(self._turns)
        async with leg.thinking():
            return await self._brain.decide(
                Situation(call=leg.call, turns=turns, direction=self._direction, other=leg.other)
            )

    async def _act(self, actions: list[Tool]) -> None:
        for action in actions:
            if isinstance(action, TakeMessage):
                await self._keep(LineMessage(clock.now(), self._leg.other, action.text))
                log.info("Took a message. `offhook line messages` shows it.")
        # One `say` a turn, which keeps two quick machines within the switchboard's rate.
        if words := " ".join(action.text for action in actions if isinstance(action, Say)):
            self._turns.append(Turn("us", words))
            with suppress(CallEnded):  # what they said before hanging up is still to be heard
                await self._leg.say(words)

    def _both_said_goodbye(self) -> bool:
        return len({turn.speaker for turn in self._turns[-2:] if _FAREWELL.search(turn.text)}) == 2
