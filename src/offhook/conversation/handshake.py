"""Drives the ATEP handshake on a live call. It holds no rule of the protocol."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from offhook.calls.events import Reached
from offhook.conversation.live import LiveCall
from offhook.errors import CallEnded
from offhook.legs.leg import HungUp, KeyHeard, LegEvent, SpeechEnded, SpeechStarted, WordsHeard
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.frames import HelloFrame
from offhook.protocols.atep.handshake import FASTEST_PACE_MS, Action, GiveHello, Handshake
from offhook.protocols.atep.values import Side


class HandshakeDriver:
    """Runs the handshake on a leg.

    Runs inside `async with`. Leaving lets a hello that has begun be spoken whole.
    """

    def __init__(
        self,
        call: LiveCall,
        side: Side,
        hello: str,
        frame: HelloFrame,
        unannounced: str | None = None,
        takes_keys: Callable[[], bool] | None = None,
    ) -> None:
        """`unannounced` stands in for the hello and the frame, unless their frame has come.

        `takes_keys` says whether a menu or a mailbox has answered, which then gets no frame.
        """
        self._call, self.hello, self._frame = call, hello, frame
        self._unannounced, self._takes_keys = unannounced, takes_keys
        self.frame_keyed = False
        self._speaking_since = math.inf
        self._loop = asyncio.get_running_loop()
        self._handshake = Handshake(side, self._loop.time())
        self._changed = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._acting: asyncio.Task[None] | None = None
        self._open = True
        self._words_come_late = False
        self.dtmf_ms = FASTEST_PACE_MS if call.leg.info.in_band else None
        """The pace to offer for binding frames."""

    async def __aenter__(self) -> Self:
        self._call.listeners.append(self._hear)
        self._step()
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._open = False
        self._changed.set()
        self._call.listeners.remove(self._hear)
        if self._timer:
            self._timer.cancel()
        if self._acting:
            if error and not issubclass(error, Exception):
                self._acting.cancel()
            else:
                await self._acting

    @property
    def caller_frame_ended(self) -> float | None:
        return self._handshake.caller_frame_ended

    async def peer(self) -> HelloFrame | None:
        """Their hello frame as soon as it is heard, or None once it is too late for one."""
        await self._until(lambda: self._handshake.peer or self._handshake.absent)
        if self._handshake.peer:
            self._call.timeline.add(Reached, "frame", str(self._handshake.peer))
        return self._handshake.peer

    def challenges(self, ours: str, theirs: str, pace_ms: int) -> None:
        self._handshake.challenges(ours, theirs, pace_ms)
        self._step()

    async def matched(self) -> None:
        """Wait until their challenge is heard and ours is keyed, or raise `binding_failed`."""
        await self._until(lambda: self._handshake.matched or self._handshake.failure)
        if self._handshake.failure:
            raise AtepError("binding_failed", self._handshake.failure)

    async def hello_given(self) -> None:
        await self._until(lambda: self._handshake.hello_ended is not None)

    def binding_limit(self) -> asyncio.Timeout:
        """Ends a block when the time for binding does. For use once the caller's frame is over."""
        return asyncio.timeout_at(self._handshake.binding_deadline)

    async def _until(self, settled: Callable[[], object]) -> None:
        while not settled():
            self._call.leg.require_live()
            if not self._open:
                raise AtepError("binding_failed", "The handshake is over.")
            self._changed.clear()
            await self._changed.wait()

    def _hear(self, event: LegEvent) -> None:
        now = self._loop.time()
        match event:
            case KeyHeard():
                self._handshake.keys_heard(event.key, now)
            case SpeechStarted():
                self._handshake.speech_started(now)
                self._speaking_since = now
            case SpeechEnded():
                self._speaking_since = math.inf
                self._handshake.speech_ended(now - self._call.leg.quiet_s)
                self._words_come_late = True
            case WordsHeard() if not self._words_come_late:  # some stacks give nothing else
                self._handshake.speech_ended(now)
                self._speaking_since = math.inf
            case HungUp():
                self._open = False
        self._step()

    def _step(self, due: float = -math.inf) -> None:
        self._changed.set()
        if self._timer:
            self._timer.cancel()
        if not self._open:
            return
        # A timer may fire a hair before its time.
        if action := self._handshake.step(max(due, self._loop.time())):
            self._acting = asyncio.create_task(self._act(action))
        if math.isfinite(deadline := self._handshake.deadline):
            self._timer = self._loop.call_at(deadline, self._step, deadline)

    async def _act(self, action: Action) -> None:
        with suppress(CallEnded):
            if isinstance(action, GiveHello):
                await self._give_hello()
            else:
                await self._call.press(str(action.frame), action.pace_ms)
            self._handshake.finished(self._loop.time())
            self._step()

    async def _give_hello(self) -> None:
        began = self._loop.time()
        if self._unannounced and not self._handshake.peer:
            await self._call.say(self._unannounced)
        else:
            await self._call.say(self.hello)
        # Only a recording talks right through our hello, and its words may not have come yet.
        is_menu = self._takes_keys and (self._speaking_since < began or self._takes_keys())
        if self._handshake.peer or not (self._unannounced or is_menu):
            await self._key_frame()

    async def answer_frame(self) -> None:
        """Key our frame after all, if it was kept back and theirs has come since."""
        if self._handshake.hello_ended is not None and not self.frame_keyed:
            await self._key_frame()

    async def _key_frame(self) -> None:
        self.frame_keyed = True
        await self._call.press(str(self._frame))
