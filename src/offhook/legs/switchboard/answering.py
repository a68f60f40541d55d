"""Keeping a line reachable, on a socket or behind a wake hook, and picking up its calls."""

import asyncio
import hmac
import logging
import random
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NoReturn

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.errors import CallEnded, PeerError, Unreachable
from offhook.legs.leg import attend
from offhook.legs.switchboard.client import Line
from offhook.legs.switchboard.leg import SwitchboardLeg
from offhook.legs.switchboard.wire import Wire
from offhook.protocols import switchboard as frames
from offhook.protocols.switchboard import Frame, FrameReader, Refusal, Ring
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

PING_SECONDS = 25
SILENCE_SECONDS = 35
LASTED_SECONDS = 60  # only a connection that lasts this long resets the backoff
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1, 30

Settle = Callable[[dict[str, Any]], Awaitable[bool]]
"""Takes a ring's `paid`, and says whether the money has moved."""

_WAKES = FrameReader(Ring | frames.Knock)
_LOCKED_OUT = ("bad_pass", "no_line", "refused")


class Answering:
    """Answers a line, running `handler` on each call. `notice` is given every other frame.

    It takes as many calls at once as the door's `capacity`, and no paid ones without `settle`.
    """

    def __init__(
        self,
        line: Line,
        handler: Callable[[SwitchboardLeg], Awaitable[None]],
        *,
        settle: Settle | None = None,
        notice: Callable[[Frame], object] = lambda frame: None,
    ) -> None:
        self._line, self._handler, self._settle, self._notice = line, handler, settle, notice
        self._calls = Tasks()
        self.admits: Callable[[], bool] = lambda: True
        """Asked at each ring. One that is declined goes on to the line's other answerers."""

    async def hold(self) -> NoReturn:
        """Stay on the socket, reconnecting for ever. Raises `Refusal` if we are locked out."""
        loop, delays, refused = asyncio.get_running_loop(), _backoff(), False
        while True:
            began, locked_out = loop.time(), False
            try:
                await self._hold_once()
            except (PeerError, Unreachable) as error:
                locked_out = isinstance(error, Refusal) and error.code in _LOCKED_OUT
                log.warning("Not connected: %s", error)
            if loop.time() - began >= LASTED_SECONDS:
                delays, refused = _backoff(), False
            if locked_out and refused:
                raise Refusal(
                    "bad_pass",
                    f"{self._line.board.host} turned this line away twice running. Its secret "
                    "was rotated, or the line is gone, dark or suspended.",
                )
            refused = locked_out
            await asyncio.sleep(next(delays))

    def wake_route(self, secret: str) -> Route:
        """The wake hook, for a door whose `wake` has this secret. Any path will do."""

        async def wake(request: Request) -> Response:
            body = await request.body()
            signature = request.headers.get(frames.WAKE_SIGNATURE, "").encode()
            if not hmac.compare_digest(signature, frames.wake_signature(secret, body).encode()):
                return Response(status_code=HTTPStatus.UNAUTHORIZED)
            frame = _WAKES.read(body)
            taken = frame is not None and self._take(frame)
            return Response(status_code=HTTPStatus.OK if taken else HTTPStatus.CONFLICT)

        return Route("/{path:path}", wake, methods=["POST"])

    async def close(self) -> None:
        """Hang up the calls in progress."""
        await self._calls.close()

    async def _hold_once(self) -> None:
        wire = await self._line.open_answer()
        pinging = asyncio.create_task(_ping(wire))
        try:
            while frame := await wire.receive(SILENCE_SECONDS):
                if isinstance(frame, frames.Fault):
                    raise Refusal(frame.t, frame.detail or frame.t)
                if isinstance(frame, frames.Hello):
                    await wire.send(frames.Ready(frame.capacity))
                if not self._take(frame) and isinstance(frame, Ring):
                    await wire.send(frames.Decline(frame.call))
            if wire.close_code == frames.CLOSE_CODES["bad_pass"]:
                raise Refusal("bad_pass", "The switchboard closed the socket with 4401.")
        finally:
            pinging.cancel()
            await wire.close()

    def _take(self, frame: Frame) -> bool:
        if not isinstance(frame, Ring):
            self._notice(frame)
        elif frame.paid is not None and self._settle is None:
            log.warning("Declined a paid call: there is no facilitator to settle it with.")
            return False
        elif not self.admits():
            return False
        else:
            self._calls.spawn(self._answer(frame))
        return True

    async def _answer(self, ring: Ring) -> None:
        async def talk(_: object) -> None:
            if await self._is_paid_for(ring, leg):
                await self._handler(leg)
            else:
                await leg.hang_up("payment_failed")

        with suppress(CallEnded):
            leg = await self._line.pick_up(ring)  # first: an ended ring's payment is not ours
            await attend(leg, talk)

    async def _is_paid_for(self, ring: Ring, leg: SwitchboardLeg) -> bool:
        if ring.paid is None:
            return True
        try:
            async with leg.thinking():
                return self._settle is not None and await self._settle(ring.paid)
        except (PeerError, Unreachable) as error:
            log.warning("A payment was not confirmed as settled: %s", error)
            return False


async def _ping(wire: Wire) -> None:
    while True:
        await asyncio.sleep(PING_SECONDS)
        await wire.ping()


def _backoff() -> Iterator[float]:
    """With jitter, so that a restarted switchboard does not get every answerer at once."""
    longest = FIRST_RETRY_SECONDS
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, LAST_RETRY_SECONDS)
