"""The client of any switchboard: getting a line, keeping its door, and calling from it."""

import secrets
import ssl
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct, field
from yarl import URL

from offhook.errors import CallEnded, PeerError, SettingsError, Unreachable
from offhook.legs.switchboard.leg import SwitchboardLeg
from offhook.legs.switchboard.outcomes import NotConnected
from offhook.legs.switchboard.payments import Budget, settleable
from offhook.legs.switchboard.wire import CLOSE_SECONDS, Wire, connect
from offhook.protocols import switchboard as frames
from offhook.protocols.switchboard import FrameReader, Intent, Refusal, line_of, parse_address
from offhook.protocols.switchboard.door import Slip
from offhook.protocols.switchboard.passes import Role
from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.net.own_service import OwnService

RING_SECONDS = 35  # the switchboard's own 25, and some to spare

T = TypeVar("T")

_TO_CALLER = FrameReader(frames.ToCaller)
_TO_TALKER = FrameReader(frames.ToTalker)
_TO_ANSWERER = FrameReader(frames.ToAnswerer)


class Challenge(Struct, frozen=True):
    """A domain's challenge. Publish `challenge` at a place in `prove`, and keep `claim` secret."""

    address: str
    challenge: str
    prove: dict[str, Any]
    claim: str = ""


class _Issued(Struct):
    secret: str


class _Pass(Struct):
    token: str = field(name="pass")


class _Slips(Struct):
    slips: list[Slip]


class _Fault(Struct):
    t: str = ""
    error: str = ""
    detail: str = ""


class Switchboard(OwnService):
    """The client of one switchboard.

    `async with Switchboard(url) as board`, then `board.register()` or `Line(board, secret)`.
    """

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(url, tls)
        if not keeps_secrets(str(self.url)):
            raise SettingsError(f"Reach {self.host} by https://, or a line's secret goes in clear.")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def register(self, invite: str = "") -> "Line":
        """Get a new private line. Its secret is shown once, so save it."""
        issued = await self.ask("register", {"invite": invite}, _Issued)
        return Line(self, issued.secret)

    async def challenge(self, domain: str, invite: str = "", claim: str = "") -> Challenge:
        """Get a domain's challenge: the first step to a listed line. `prove` is the second."""
        claim = claim or secrets.token_urlsafe()
        body = {"kind": "listed", "domain": parse_address(domain), "invite": invite, "claim": claim}
        return msgspec.structs.replace(await self.ask("register", body, Challenge), claim=claim)

    async def prove(self, challenge: Challenge) -> "Line":
        body = {"domain": challenge.address, "claim": challenge.claim}
        return Line(self, (await self.ask("register/verify", body, _Issued)).secret)

    async def ask(self, path: str, body: object, shape: type[T], credential: str = "") -> T:
        """Make one request. Raises `Refusal` if the switchboard refuses it."""
        reply = await self.request(path, body, credential)
        no_route = reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
        if reply.status >= 400:
            with suppress(ValueError, RecursionError):
                fault = msgspec.json.decode(reply.body, type=_Fault)
                code = fault.t or fault.error
                if code and (code in frames.STATUSES or not no_route):
                    raise Refusal(code, f"{self.host} said {code}. {fault.detail}".strip())
        if no_route:
            raise PeerError(
                f"{self.host} has no switchboard at that URL. Give its base URL, such as "
                f"{self.url.origin()}, and check that its settings have a [switchboard] table."
            )
        return self.read(reply, shape)


class Line:
    def __init__(self, board: Switchboard, secret: str) -> None:
        self.board, self.secret = board, secret
        self.address = line_of(secret)

    async def new_pass(self, role: Role) -> str:
        return (await self.board.ask("pass", {"role": role}, _Pass, self.secret)).token

    async def door(self, **changes: object) -> dict[str, Any]:
        """Change any settings that are given. Returns them all, with live answerers and calls."""
        if changes.get("price") is not None:
            changes["price"] = settleable(changes["price"])
        owner = await self.new_pass("owner")
        return await self.board.ask("line", changes or None, dict[str, Any], owner)

    async def rotate(self) -> Self:
        """Replace `secret`, which drops every socket. Save the new one."""
        self.secret = (await self.board.ask("line/rotate", {}, _Issued, self.secret)).secret
        return self

    async def missed(self) -> list[Slip]:
        return (await self.board.ask("slips", {}, _Slips, self.secret)).slips

    async def clear(self, slips: Iterable[Slip]) -> None:
        if ids := [slip.id for slip in slips]:
            await self.board.ask("slips", {"clear": ids}, dict[str, Any], self.secret)

    async def call(
        self, address: str, *, intent: Intent = "talk", budget: Budget | None = None
    ) -> SwitchboardLeg:
        """Call a line, and return once it picks up, or raise `NotConnected`. Hang up when done."""
        address, headers = parse_address(address), {"X-Intent": str(intent)}
        try:
            return await self._ring(address, headers)
        except NotConnected as outcome:
            frame = outcome.frame
            payment = budget and isinstance(frame, frames.Pay) and budget.pay(frame.x402)
            if not payment:
                raise
        return await self._ring(address, headers | {"PAYMENT-SIGNATURE": payment})

    async def _ring(self, address: str, headers: dict[str, str]) -> SwitchboardLeg:
        board, url = self.board, self.board.url / "call" / address
        wire = await connect(board.session, url, await self.new_pass("caller"), _TO_CALLER, headers)
        try:
            frame = await wire.receive(RING_SECONDS)
            if isinstance(frame, frames.Ringing):
                frame = await wire.receive(RING_SECONDS)
            if frame is None:
                raise Unreachable(f"{board.host} dropped the call before it was answered.")
            if not isinstance(frame, frames.Connected):
                raise NotConnected(frame, self.address)
        except BaseException:
            await wire.close()
            raise
        return SwitchboardLeg(wire, frame.call, address)

    async def call_by_request(
        self, address: str, turns: Iterable[str], *, intent: Intent = "talk"
    ) -> AsyncGenerator[str, None]:
        """Call over plain HTTP requests: say each turn in order, and yield the replies."""
        path, token = f"call/{parse_address(address)}", None
        try:
            for words in turns:
                fields = {"say": words, **({"ct": token} if token else {"intent": intent})}
                while True:
                    frame = await self._turn(path, fields)
                    token = None if isinstance(frame, frames.Bye) else frame.ct or token
                    for said in frame.reply or ():
                        yield said.text
                    if isinstance(frame, frames.Bye):
                        raise CallEnded(frame.reason or "hung up")
                    if frame.reply:
                        break
                    fields = {"ct": token or ""}
        finally:  # however we stop, or the line stays busy until the call times out
            if token:
                with suppress(Unreachable):
                    await self.board.request(path, {"ct": token, "bye": "1"}, None, CLOSE_SECONDS)

    async def _turn(self, path: str, fields: dict[str, str]) -> frames.Connected | frames.Bye:
        credential = None if "ct" in fields else await self.new_pass("caller")
        reply = await self.board.request(path, fields, credential, 2 * RING_SECONDS)
        match _TO_CALLER.read(reply.body):
            case frames.Connected() | frames.Bye() as frame:
                return frame
            case None:
                raise PeerError(f"{self.board.host} answered with a frame of an unknown kind.")
            case frame:
                raise NotConnected(frame, self.address)

    async def open_answer(self) -> Wire:
        """Open the socket that rings arrive on. `Answering` holds it, and reopens it."""
        board = self.board
        answerer = await self.new_pass("answerer")
        return await connect(board.session, board.url / "answer", answerer, _TO_ANSWERER)

    async def pick_up(self, ring: frames.Ring) -> SwitchboardLeg:
        """Pick up a ringing call. Raises `CallEnded` if the ring is over."""
        wire = await connect(self.board.session, URL(ring.connect), ring.token, _TO_TALKER)
        try:
            if not isinstance(await wire.receive(RING_SECONDS), frames.PickedUp):
                raise CallEnded("The ring ended before it was picked up.")
        except BaseException:
            await wire.close()
            raise
        return SwitchboardLeg(wire, ring.call, ring.caller)
