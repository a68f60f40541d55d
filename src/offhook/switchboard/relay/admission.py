"""Decides whether a call rings, knocks, must pay or is refused, and tells the caller which."""

from collections.abc import Callable
from typing import Literal

from offhook.errors import InputError, Unreachable
from offhook.protocols.switchboard import (
    WAKE_SIGNATURE,
    Away,
    Busy,
    Frame,
    Knock,
    Knocked,
    Missed,
    Refused,
    encode,
    is_private,
    wake_signature,
)
from offhook.protocols.switchboard.door import Price, Wake
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.limits import Rate
from offhook.switchboard.accounts.lines import StoredLine, handle_of
from offhook.switchboard.missed.alerts import MissedCalls
from offhook.switchboard.recent import Recent
from offhook.switchboard.relay.board import Board, Ringer
from offhook.switchboard.relay.call import RelayedCall
from offhook.switchboard.relay.links import Dialling, Link, turn_away
from offhook.switchboard.relay.payments import Paid, check_payment, terms
from offhook.switchboard.settings import MINUTE, Limits


class Admission:
    def __init__(
        self,
        runtime: Runtime,
        missed: MissedCalls,
        limits: Limits,
        board_of: Callable[[str], Board],  # ask again after each wait: an empty board is swept away
    ) -> None:
        self._runtime, self._missed, self._limits = runtime, missed, limits
        self._board_of = board_of
        self._knockers, self._payments = Recent(), Recent()
        self.calls_from: dict[str, set[RelayedCall]] = {}

    async def dial(self, line: StoredLine, dial: Dialling, link: Link) -> None:
        if outcome := await self._decide(line, dial, link):
            turn_away(link, outcome)

    async def _decide(self, line: StoredLine, dial: Dialling, link: Link) -> Frame | None:
        """Why the call does not ring; or None, and it is ringing."""
        door = line.door
        if dial.by_request and is_private(line.address) and not door.web_calls:
            return Refused("web_calls_off")
        if dial.caller in door.block:
            return Refused()
        if dial.caller in door.allow or door.strangers == "ring":
            return await self._ring(line, dial, link, None)
        if door.strangers == "knock":
            return await self._knock(line, dial)
        if door.strangers == "pay" and door.price:
            return await self._charge(line, dial, link, door.price)
        return Refused()

    async def _charge(
        self, line: StoredLine, dial: Dialling, link: Link, price: Price
    ) -> Frame | None:
        url = f"{self._runtime.public_url}/call/{line.address}"
        if not dial.payment:
            return terms(price, url, "Call again with a payment in PAYMENT-SIGNATURE.")
        try:
            paid = check_payment(dial.payment, price, clock.timestamp())
        except InputError as error:
            return terms(price, url, str(error))
        spent = (line.seal, paid.identity)
        if spent in self._payments:
            return terms(price, url, "That payment has already rung this line.")
        self._payments.add(spent, self._limits.payment_memory_seconds)
        outcome = await self._ring(line, dial, link, paid)
        if outcome:
            self._refund(line, paid)
        return outcome

    def _refund(self, line: StoredLine, paid: Paid | None) -> None:
        """Nobody picked up, so nobody may settle it, and it can be used again."""
        if paid:
            self._payments.discard((line.seal, paid.identity))

    async def _ring(
        self, line: StoredLine, dial: Dialling, link: Link, paid: Paid | None
    ) -> Frame | None:
        wake = line.door.wake
        held = await self._board_of(line.address).is_held()  # a dead node's answerers are now gone
        may_wake = (
            wake is not None
            and not (held or self._is_full(line, dial, self._board_of(line.address)))
            and await self._within("ring wakes", line, self._limits.ring_wakes_per_minute)
        )
        # From here until the call is on the board there is no wait, so capacity is exact.
        board = self._board_of(line.address)
        if self._is_full(line, dial, board):
            return await self._busy(line, dial)
        if any(answerer.slots > 0 for answerer in board.live()):
            self._place(line, dial, link, paid)[1].ring_next()
        elif wake and may_wake and not board.answerers:
            call, ringer = self._place(line, dial, link, paid)
            self._runtime.spawn(self._ring_hook(line, wake, call, ringer.ring_for_hook(), paid))
        elif wake or board.answerers:
            return await self._busy(line, dial)
        else:
            return await self._away(line, dial)
        return None

    def _is_full(self, line: StoredLine, dial: Dialling, board: Board) -> bool:
        if len(board.calls) >= line.door.capacity:
            return True
        if not (dial.by_request and is_private(line.address)):
            return False
        by_request = sum(call.dial.by_request for call in board.calls.values())
        return by_request >= self._limits.private_web_calls

    def _place(
        self, line: StoredLine, dial: Dialling, link: Link, paid: Paid | None
    ) -> tuple[RelayedCall, Ringer]:
        limits, board = self._limits, self._board_of(line.address)
        seconds = limits.call_seconds
        if dial.by_request and is_private(line.address):
            seconds = min(seconds, limits.private_web_call_seconds)
        call = RelayedCall(dial, line.gen, link, limits, seconds)
        board.calls[call.id] = call
        self.calls_from.setdefault(dial.caller, set()).add(call)
        call.when_over.append(lambda: self._forget(board, call))
        talk_url = f"ws{self._runtime.public_url.removeprefix('http')}/talk/{line.address}"
        copy = paid.copy if paid else None
        return call, Ringer(board, call, talk_url, copy, lambda: self._refund(line, paid))

    def _forget(self, board: Board, call: RelayedCall) -> None:
        del board.calls[call.id]
        self.calls_from[call.dial.caller].remove(call)
        if not self.calls_from[call.dial.caller]:
            del self.calls_from[call.dial.caller]

    async def _ring_hook(
        self, line: StoredLine, wake: Wake, call: RelayedCall, ring: bytes, paid: Paid | None
    ) -> None:
        if not await self._post(wake, ring, self._limits.ring_wake_seconds) and call.ringing:
            tell_caller = call.withdraw()
            self._refund(line, paid)
            tell_caller(await self._away(line, call.dial))

    async def _away(self, line: StoredLine, dial: Dialling) -> Away:
        return Away(notified=bool(await self._missed.tell(line, dial, "call", alert=True)))

    async def _busy(self, line: StoredLine, dial: Dialling) -> Busy:
        told = await self._missed.tell(line, dial, "call", alert=False)
        if told == "now":
            waiting = Missed(await self._missed.notes.count(line.address))
            self._board_of(line.address).tell_answerers(waiting)
        return Busy(notified=bool(told))

    async def _knock(self, line: StoredLine, dial: Dialling) -> Frame:
        outcome = await self._pass_on_knock(line, dial)
        if outcome == "busy":
            return Busy()
        told = await self._missed.tell(line, dial, "knock", alert=line.door.alert_knocks)
        return Knocked() if outcome == "received" else Away(notified=bool(told))

    async def _pass_on_knock(
        self, line: StoredLine, dial: Dialling
    ) -> Literal["received", "away", "busy"]:
        wake, limits = line.door.wake, self._limits
        knocker = (line.seal, dial.caller, dial.intent)
        if not (wake or await self._board_of(line.address).is_held()):
            return "away"
        if knocker in self._knockers:
            return "received"
        if not await self._within("knocks", line, limits.knocks_per_minute):
            return "busy"
        if knocker in self._knockers:  # their other knock got through while we waited
            return "received"
        knock = Knock(dial.caller, handle_of(dial.caller), dial.intent)
        board = self._board_of(line.address)
        board.tell_answerers(knock)
        received = await board.is_held()
        if not received and wake:
            if not await self._within("knock wakes", line, limits.knock_wakes_per_minute):
                return "busy"
            received = await self._post(wake, encode(knock), limits.knock_wake_seconds)
        if received:
            self._knockers.add(knocker, limits.knock_memory_seconds)
        return "received" if received else "away"

    async def _within(self, what: str, line: StoredLine, per_minute: int) -> bool:
        """Count one against the line's limit, if there is room for it."""
        key = f"switchboard {what} {line.address}"
        return not await self._runtime.limiter.take(key, Rate(per_minute, MINUTE))

    async def _post(self, wake: Wake, body: bytes, seconds: float) -> bool:
        signature = wake_signature(wake.secret, body)
        headers = {"Content-Type": "application/json", WAKE_SIGNATURE: signature}
        try:
            reply = await self._runtime.fetcher.request("POST", wake.url, body, headers, seconds)
        except Unreachable:
            return False
        return reply.status // 100 == 2
