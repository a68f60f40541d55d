"""Calls by web request. A mailbox is the caller's link, and holds words between requests."""

import asyncio
from collections.abc import Callable
from typing import cast

import msgspec

from offhook.protocols.switchboard import Bye, Connected, Frame, Ringing, Say, encode
from offhook.runtime.web.sockets import DEAF, NORMAL_CLOSE, Listener, Loss
from offhook.switchboard.relay.call import HeldWords
from offhook.switchboard.relay.links import LaterRequest, Link, kind_of
from offhook.switchboard.settings import Limits


class Mailbox:
    def __init__(
        self,
        request: Link,
        say: str | None,
        limits: Limits,
        mailboxes: dict[str, "Mailbox"],
        sign: Callable[[str], str],
    ) -> None:
        self._first_say, self._limits, self._mailboxes, self._sign = say, limits, mailboxes, sign
        self._loop = asyncio.get_running_loop()
        self._began = self._loop.time()
        self._call = self._ct = ""
        self._caller = DEAF
        self._waiting = HeldWords(limits)
        self._thinking = False
        self._reason: str | None = None
        self._over = False
        self._ct_delivered = False
        self._timer: asyncio.TimerHandle | None = None
        self._request: Link | None = None
        self._hold(request)

    # The caller's side

    def turn(self, turn: LaterRequest, request: Link) -> None:
        if self._request:  # there should be one at a time, so the older makes way
            self._answer()
        self._hold(request)
        if turn.say is not None:
            self._caller.heard(encode(Say(turn.say)))
        if turn.bye and not self._over:
            self._reason = "bye"
            self._caller.heard(encode(Bye(self._reason)))
        if self._over or self._waiting.says:
            self._answer()
        elif self._request:
            self._after(self._limits.hold_seconds, self._answer)

    def request_lost(self, request: Link) -> None:
        request.close()
        if request is not self._request:
            return
        self._request = None
        if self._ct_delivered:
            self._after(self._limits.idle_seconds, self._expire)
        else:  # with no `ct`, the caller has no way back to this call
            self._caller.lost(Loss.GONE)

    # The call's side

    def accept(self, listener: Listener) -> None:
        self._caller = listener
        if self._request is None:
            self._loop.call_soon(listener.lost, Loss.GONE)

    def refuse(self, status: int, body: bytes = b"") -> None:
        self.send(body)

    def send(self, data: bytes) -> None:
        match kind_of(data):
            case "say":
                self._thinking = False
                if not self._waiting.add(data):
                    self._caller.lost(Loss.TOO_BIG)
                self._answer()
            case "moment":
                self._thinking = True
            case "ringing":
                self._call = msgspec.json.decode(data, type=Ringing).call
            case "connected":
                self._connected()
            case "bye":
                self._reason = msgspec.json.decode(data, type=Bye).reason
            case _:  # the call did not connect
                self._release(data)

    def close(self, code: int = NORMAL_CLOSE) -> None:
        self._over, self._caller = True, DEAF
        self._answer()
        self._after(self._limits.idle_seconds if self._ct_delivered else 0, self._expire)

    def _connected(self) -> None:
        self._ct = self._sign(self._call)
        self._mailboxes[self._call] = self
        hold = self._began + self._limits.hold_seconds - self._loop.time()
        if self._first_say is None:
            self._after(min(hold, self._limits.greeting_seconds), self._answer)
        else:
            self._after(hold, self._answer)
            self._caller.heard(encode(Say(self._first_say)))

    # Requests

    def _hold(self, request: Link) -> None:
        self._request = request
        request.accept(_Departure(self, request))

    def _answer(self) -> None:
        if self._request is None:
            return
        says = cast(list[Say], [msgspec.Raw(say) for say in self._waiting.take()])  # byte for byte
        frame: Frame = Connected(self._call, self._ct, says, thinking=self._thinking and not says)
        if self._over:
            frame = Bye(self._reason or "bye", says)
        self._ct_delivered = self._ct_delivered or not self._over
        self._release(encode(frame))
        self._after(self._limits.idle_seconds, self._expire)

    def _release(self, data: bytes) -> None:
        request, self._request = self._request, None
        if request:
            request.send(data)
            request.close()

    def _expire(self) -> None:
        if self._over:
            self._mailboxes.pop(self._call, None)
            self._timer = None  # it points back here, and would keep uncollected words in memory
        else:
            self._reason = "idle"
            self._caller.heard(encode(Bye(self._reason)))

    def _after(self, seconds: float, then: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, then)


class _Departure:
    """Notices a request that is dropped while held, so that no words are sent after it."""

    def __init__(self, mailbox: Mailbox, request: Link) -> None:
        self._mailbox, self._request = mailbox, request

    def heard(self, data: bytes) -> None:
        pass

    def lost(self, why: Loss) -> None:
        self._mailbox.request_lost(self._request)
