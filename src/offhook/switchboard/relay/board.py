"""A line's live state at its home node: the answerers that hold it, and its calls."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from typing import Any

from offhook.errors import PeerError
from offhook.protocols.switchboard import (
    PONGS,
    Cancel,
    Decline,
    Frame,
    FrameReader,
    FromAnswerer,
    NoAnswer,
    Ready,
    Refusal,
    Ring,
    encode,
)
from offhook.runtime.limits import Rate, RateWindow
from offhook.runtime.web.sockets import Loss
from offhook.switchboard.accounts.lines import handle_of
from offhook.switchboard.cluster.trunks import any_reached
from offhook.switchboard.relay.call import RelayedCall
from offhook.switchboard.relay.links import Link, conclude
from offhook.switchboard.settings import MINUTE, Limits

_TOKEN_BYTES = 24
_READER = FrameReader(FromAnswerer)


def _now() -> float:
    return asyncio.get_running_loop().time()


class Board:
    __slots__ = ("answerers", "calls", "limits", "rings")

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.answerers: list[Answerer] = []
        self.calls: dict[str, RelayedCall] = {}  # ringing or connected
        self.rings: dict[str, Ringer] = {}

    def live(self) -> list["Answerer"]:
        """The answerers that we have heard from lately. The rest are disconnected."""
        since = _now() - self.limits.answerer_silence_seconds
        for answerer in [each for each in self.answerers if each.last_heard <= since]:
            answerer.dismiss(Refusal("no_answer", "Nothing was heard from you, not even a ping."))
        return self.answerers

    async def is_held(self) -> bool:
        """Whether a live answerer has been given every frame so far. It may ask another node."""
        return await any_reached([answerer.link for answerer in self.live()])

    def tell_answerers(self, frame: Frame) -> None:
        data = encode(frame)
        for answerer in self.live():
            answerer.link.send(data)


class Answerer:
    """Listens to one `/answer` socket."""

    __slots__ = ("_board", "_frames", "busy", "free", "gen", "last_heard", "link")

    def __init__(self, board: Board, link: Link, gen: int) -> None:
        self.link, self.gen, self._board = link, gen, board
        self.free = 0  # calls that it takes at once; none until it says `ready`
        self.busy = 0  # calls that it is being rung for, or is on
        self.last_heard = _now()
        self._frames = RateWindow(Rate(board.limits.answerer_frames_per_minute, MINUTE))
        board.answerers.append(self)
        link.accept(self)

    @property
    def slots(self) -> int:
        return self.free - self.busy

    def heard(self, data: bytes) -> None:
        self.last_heard = _now()
        if self._frames.take():
            self.dismiss(Refusal("rate_limited", "Too many frames."))
        elif data in PONGS:
            self.link.send(PONGS[data])
        else:
            self._obey(data)

    def _obey(self, data: bytes) -> None:
        try:
            frame = _READER.read(data)
        except PeerError:
            self.dismiss(Refusal("bad_request", "Send `ready`, `decline` or the text `ping`."))
            return
        if isinstance(frame, Ready):
            self.free = frame.free
        elif isinstance(frame, Decline) and (ringer := self._board.rings.get(frame.call)):
            ringer.pass_over(self)

    def lost(self, why: Loss) -> None:
        self.link.close()
        self.leave()

    def dismiss(self, why: Refusal) -> None:
        conclude(self.link, why)
        self.leave()

    def leave(self) -> None:
        if self in self._board.answerers:
            self._board.answerers.remove(self)
            for ringer in list(self._board.rings.values()):
                ringer.pass_over(self)

    def release(self) -> None:
        self.busy -= 1


class Ringer:
    """Offers a call to one answerer at a time, or to a wake hook, each with a token of its own."""

    def __init__(
        self,
        board: Board,
        call: RelayedCall,
        talk_url: str,
        paid: dict[str, Any] | None,
        when_unanswered: Callable[[], None],
    ) -> None:
        self._board, self._call, self._talk_url, self._paid = board, call, talk_url, paid
        self._when_unanswered = when_unanswered
        self._deadline = _now() + board.limits.ring_seconds
        self._tried: set[Answerer] = set()
        self._rung: Answerer | None = None
        self._token = ""
        self._timer: asyncio.TimerHandle | None = None
        board.rings[call.id] = self
        call.when_over.append(self._cancel)

    def ring_next(self) -> None:
        self._take_back()
        untried = [each for each in self._board.live() if each not in self._tried]
        best = max(untried, key=lambda answerer: answerer.slots, default=None)
        if best is None or best.slots <= 0 or round(self._deadline - _now(), 1) <= 0:
            self._give_up()
            return
        self._tried.add(best)
        self._rung = best
        best.busy += 1
        best.link.send(self._offer(self._board.limits.ring_answerer_seconds, self.ring_next))

    def ring_for_hook(self) -> bytes:
        return self._offer(self._board.limits.ring_seconds, self._give_up)

    def pass_over(self, answerer: Answerer) -> None:
        if answerer is self._rung:
            self.ring_next()

    def pick_up(self, token: str, link: Link) -> bool:
        if not hmac.compare_digest(token.encode(), self._token.encode()):
            return False
        if self._rung:  # its slot stays taken for the whole call
            self._call.when_over.append(self._rung.release)
            self._rung = None
        self._stop()
        self._call.connect(link)
        return True

    def _offer(self, seconds: float, when_expired: Callable[[], None]) -> bytes:
        left = round(self._deadline - _now(), 1)
        seconds = min(seconds, left, self._board.limits.talk_token_seconds)
        self._token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._timer = asyncio.get_running_loop().call_later(seconds, when_expired)
        call, dial = self._call.id, self._call.dial
        ring = Ring(
            call=call,
            caller=dial.caller,
            handle=handle_of(dial.caller),
            intent=dial.intent,
            paid=self._paid,
            connect=f"{self._talk_url}/{call}",
            token=self._token,
            expires_in=int(seconds) if seconds == int(seconds) else seconds,
        )
        return encode(ring)

    def _give_up(self) -> None:
        self._stop()
        self._when_unanswered()
        self._call.withdraw()(NoAnswer())

    def _cancel(self) -> None:
        if self._rung:
            self._rung.link.send(encode(Cancel(self._call.id)))
        self._stop()

    def _stop(self) -> None:
        self._take_back()
        self._board.rings.pop(self._call.id, None)

    def _take_back(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._rung:
            self._rung.release()
        self._rung = self._timer = None
