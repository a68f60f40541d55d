"""Calls inside one process, with no audio. Tests can script keys to be dropped or doubled."""

import asyncio
import secrets
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from offhook.errors import Unreachable
from offhook.legs.leg import (
    BeepHeard,
    Handler,
    HungUp,
    KeyHeard,
    Leg,
    LegInfo,
    SpeechEnded,
    SpeechStarted,
    WordsHeard,
    attend,
)
from offhook.protocols.atep.handshake import STANDARD_PACE_MS
from offhook.runtime import clock
from offhook.runtime.tasks import Tasks

SECONDS_PER_WORD = 0.4


@dataclass(frozen=True, kw_only=True)
class Faults:
    """What goes wrong with the keys that one side presses, counted from 1 in each call."""

    lose: Collection[int] = ()
    double: Collection[int] = ()
    delay: Mapping[int, float] = field(default_factory=dict)
    """Seconds by which a key is late. A line keeps order, so later keys queue behind it."""
    drop_all: bool = False

    def copies(self, nth: int) -> int:
        if self.drop_all or nth in self.lose:
            return 0
        return 2 if nth in self.double else 1


@dataclass(kw_only=True)
class MemoryNetwork:
    """A telephone network of the numbers given to `phone`."""

    speed: float = 1.0
    """How many times faster than life speech and keys go."""
    from_caller: Faults = field(default_factory=Faults)
    from_answerer: Faults = field(default_factory=Faults)
    withhold_caller_id: bool = False
    shared_call_id: bool = True
    """False for a call across carriers, where no id reaches from end to end."""
    speech_events: bool = True
    """False for a stack that gives words without saying when speech starts and ends."""
    in_band: bool = False
    """True if keys keep the pace that `press` is given, rather than the usual one."""
    _handlers: dict[str, Handler] = field(default_factory=dict, init=False)
    _answering: Tasks = field(default_factory=Tasks, init=False)

    def phone(self, number: str) -> "MemoryPhone":
        return MemoryPhone(self, number)

    def connect(self, caller: str | None, dialled: str) -> tuple["MemoryLeg", "MemoryLeg"]:
        """The caller's and the answerer's ends of a call that no handler attends."""
        info = LegInfo(
            kind="memory",
            connected_at=clock.now(),
            caller=caller,
            dialled=dialled,
            call_id=secrets.token_hex(16) if self.shared_call_id else None,
            in_band=self.in_band,
        )
        shown = replace(info, caller=None) if self.withhold_caller_id else info
        near = MemoryLeg(info, self, self.from_caller)
        far = MemoryLeg(shown, self, self.from_answerer)
        near.peer, far.peer = far, near
        return near, far

    def listen(self, number: str, handler: Handler) -> None:
        self._handlers[number] = handler

    def ring(self, caller: str | None, dialled: str) -> "MemoryLeg":
        """Have `dialled` answer a call, and return the caller's end."""
        if dialled not in self._handlers:
            raise Unreachable(f"Nobody answers at {dialled}.")
        near, far = self.connect(caller, dialled)
        self._answering.spawn(attend(far, self._handlers[dialled]))
        return near


@dataclass(frozen=True)
class MemoryPhone:
    network: MemoryNetwork
    number: str

    async def prepare(self, text: str) -> None:
        """Do nothing, as words need no rendering here."""

    async def dial(self, target: str, *, caller_id: str | None = None) -> Leg:
        return self.network.ring(caller_id or self.number, target)

    def shares_call_id(self, target: str) -> bool:
        return self.network.shared_call_id

    def answer_with(self, handler: Handler) -> None:
        self.network.listen(self.number, handler)


class MemoryLeg(Leg):
    peer: "MemoryLeg"

    def __init__(self, info: LegInfo, network: MemoryNetwork, faults: Faults) -> None:
        super().__init__(info)
        self._network = network
        self._faults = faults
        self._loop = asyncio.get_running_loop()
        self._began = self._loop.time()
        self._turn = asyncio.Lock()
        self._pressed = 0
        self._gap_ends = self._began
        self._in_flight: deque[tuple[float, str]] = deque()

    async def say(self, text: str) -> None:
        async with self._turn:
            self.require_live()
            peer = self.peer
            start = self._loop.time() - peer._began
            self._signal(SpeechStarted())
            try:
                await self.wait(len(text.split()) * SECONDS_PER_WORD / self._network.speed)
            finally:
                self._signal(SpeechEnded())
            peer.emit(WordsHeard(text, start, self._loop.time() - peer._began))

    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        pace = (pace_ms if self.info.in_band else STANDARD_PACE_MS) / 1000 / self._network.speed
        async with self._turn:
            self.require_live()
            for key in keys:
                await self.wait(max(0.0, self._gap_ends - self._loop.time()) + pace)
                self._gap_ends = self._loop.time() + pace
                self._send(key)

    def beep(self) -> None:
        """Sound a mailbox's tone."""
        self.peer.emit(BeepHeard())

    async def hang_up(self) -> None:
        if not self.ended.is_set():
            self.peer.emit(HungUp())
            self.emit(HungUp("we hung up"))

    async def transfer(self, target: str) -> None:
        self.require_live()
        far = self.peer
        new = self._network.ring(far.info.caller, target).peer
        far.peer, new.peer = new, far
        self.emit(HungUp("transferred"))

    def _signal(self, event: SpeechStarted | SpeechEnded) -> None:
        if self._network.speech_events:
            self.peer.emit(event)

    def _send(self, key: str) -> None:
        self._pressed += 1
        due = self._loop.time() + self._faults.delay.get(self._pressed, 0.0)
        idle = not self._in_flight
        self._in_flight.extend([(due, key)] * self._faults.copies(self._pressed))
        if idle:
            self._deliver(self._loop.time())

    def _deliver(self, now: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= now:
            self.peer.emit(KeyHeard(self._in_flight.popleft()[1]))
        if self._in_flight:
            due = self._in_flight[0][0]
            self._loop.call_at(due, self._deliver, due)


def connected_pair(
    network: MemoryNetwork | None = None,
    *,
    caller: str = "+14635550142",
    dialled: str = "+14635550100",
) -> tuple[MemoryLeg, MemoryLeg]:
    """The caller's and the answerer's ends of one call, on `network` or a faultless one."""
    return (network or MemoryNetwork()).connect(caller, dialled)
