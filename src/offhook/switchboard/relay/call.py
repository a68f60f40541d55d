"""A call: two ends, and the three frames that cross between them. Nothing here waits or stores."""

import asyncio
import secrets
from collections.abc import Callable

import msgspec

from offhook.errors import PeerError
from offhook.protocols.switchboard import (
    PONGS,
    Bye,
    Connected,
    Frame,
    FrameReader,
    Moment,
    PickedUp,
    Ringing,
    Say,
    Talk,
    encode,
)
from offhook.runtime.limits import Rate, RateWindow
from offhook.runtime.web.sockets import NORMAL_CLOSE, Loss
from offhook.switchboard.accounts.lines import handle_of
from offhook.switchboard.relay.links import Dialling, Link, conclude
from offhook.switchboard.settings import MINUTE, Limits

_CALL_ID_BYTES = 16
_MOMENT = encode(Moment())
_decode = msgspec.json.Decoder(Talk).decode
_READER = FrameReader(Talk)


class HeldWords:
    """Words that the other end cannot take yet."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.says: list[bytes] = []

    def add(self, say: bytes) -> bool:
        """Hold the words. False if there is no room."""
        size = len(say) + sum(map(len, self.says))
        if len(self.says) >= self._limits.waiting_messages or size > self._limits.waiting_bytes:
            return False
        self.says.append(say)
        return True

    def take(self) -> list[bytes]:
        says, self.says = self.says, []
        return says


class End:
    """Listens to one link of a call."""

    __slots__ = ("_call", "_says", "_signals", "forward", "link")

    def __init__(self, call: "RelayedCall", link: Link, forward: Callable[[bytes], None]) -> None:
        self.link, self.forward, self._call = link, forward, call
        self._says = RateWindow(Rate(call.limits.says_per_minute, MINUTE))
        self._signals = RateWindow(Rate(call.limits.signals_per_minute, MINUTE))

    def heard(self, data: bytes) -> None:
        try:
            frame = _decode(data)
        except (ValueError, RecursionError):
            frame = None
        if type(frame) is not Say:
            self._signal(frame, data)
        elif self._says.take():
            self._call.end(Loss.TOO_FAST)
        else:
            self.forward(data)

    def _signal(self, frame: Frame | None, data: bytes) -> None:
        if isinstance(frame, Bye):
            self._call.hang_up(self, data)
        elif self._signals.take():
            self._call.end(Loss.TOO_FAST)
        elif frame:
            self.forward(_MOMENT)
        elif data in PONGS:
            self.link.send(PONGS[data])
        elif not _is_of_another_kind(data):
            self._call.end(Loss.BAD_FRAME)

    def lost(self, why: Loss) -> None:
        if why is Loss.GONE:
            self._call.hang_up(self, encode(Bye(why)))
        else:
            self._call.end(why)


def _is_of_another_kind(data: bytes) -> bool:
    """A well-formed frame that does not cross is dropped, and the call goes on."""
    try:
        return _READER.read(data) is None
    except PeerError:
        return False


class RelayedCall:
    """One call, from its first ring. However it ends, each function in `when_over` runs once."""

    def __init__(
        self, dial: Dialling, gen: int, link: Link, limits: Limits, seconds: float
    ) -> None:
        self.id = secrets.token_hex(_CALL_ID_BYTES)
        self.dial = dial
        self.gen = gen  # of the line that was called
        self.limits = limits
        self.when_over: list[Callable[[], None]] = []
        self.over = False
        self._seconds = seconds
        self._early = HeldWords(limits)
        self._ends = [End(self, link, self._keep_for_pickup)]
        link.accept(self._ends[0])
        link.send(encode(Ringing(self.id)))

    @property
    def ringing(self) -> bool:
        return len(self._ends) == 1 and not self.over

    def connect(self, link: Link) -> None:
        caller = self._ends[0]
        answerer = End(self, link, caller.link.send)
        caller.forward = link.send
        self._ends.append(answerer)
        timer = asyncio.get_running_loop().call_later(self._seconds, self.end, "time_up")
        self.when_over.append(timer.cancel)
        link.accept(answerer)
        who = self.dial.caller
        link.send(encode(PickedUp(self.id, who, handle_of(who), self.dial.intent)))
        for say in self._early.take():
            link.send(say)
        caller.link.send(encode(Connected(self.id)))

    def hang_up(self, leaver: End, bye: bytes) -> None:
        for end in self._finish():
            if end is not leaver:
                end.link.send(bye)
            end.link.close()

    def end(self, reason: str, code: int = NORMAL_CLOSE) -> None:
        """The switchboard ends the call, and tells both ends why."""
        bye = encode(Bye(reason))
        for end in self._finish():
            end.link.send(bye)
            end.link.close(code)

    def withdraw(self) -> Callable[[Frame], None]:
        """Stop ringing, and return a function that tells the caller the outcome."""
        [caller] = self._finish()
        return lambda outcome: conclude(caller.link, outcome)

    def _keep_for_pickup(self, data: bytes) -> None:
        if data is not _MOMENT and not self._early.add(data):
            self.end(Loss.TOO_BIG)

    def _finish(self) -> list[End]:
        ends, self._ends, self.over = self._ends, [], True
        while self.when_over:
            self.when_over.pop()()
        return ends
