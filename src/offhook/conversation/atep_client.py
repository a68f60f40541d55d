"""The caller's end of a session over HTTPS (ATEP 6.1): one request at a time, none lost."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct, field

from offhook.calls.events import Exchanged
from offhook.errors import Unreachable, VerificationError
from offhook.identity.finder import CardFinder
from offhook.identity.identity import Identity
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.envelope import MAX_ENVELOPE_BYTES, NEXT_HEADER, Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.messages import Hello, Release, ReleaseAck, Working
from offhook.protocols.atep.session import (
    RELEASED_LIMIT,
    State,
    advance,
    new_time_limit,
    still_machine_only,
)
from offhook.protocols.atep.values import Shape, Side
from offhook.protocols.canonical import Json
from offhook.protocols.signing import from_b64url
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher

PATIENCE_S = 45.0
"""For one reply, through `working` and retries."""
MAX_FAILURES = 4
FIRST_RETRY_S = 0.25
POLL_S = (0.02, 5.0)
"""The bounds on the wait that `working` asks for."""

_HEADERS = {"Content-Type": "application/json", NEXT_HEADER: "?1"}


class Progress(Struct, kw_only=True):
    """All there is to a session on our side, so that it can be stored and taken up again."""

    peer: SignedCard
    session: str | None = None
    state: State = State.NEW
    log: list[bytes] = field(default_factory=list)
    message_ids: list[str] = field(default_factory=list)
    machine_only: bool | None = None
    released: bool = False
    expires_at: datetime | None = None


class Stalled(Unreachable):
    """The answerer can be reached, but has been `working` for too long."""


class Rejected(AtepError):
    """The answerer says that it has not taken a request, so nothing came of it."""


class AtepClient:
    def __init__(
        self,
        identity: Identity,
        finder: CardFinder,
        fetcher: Fetcher,
        progress: Progress,
        note: Callable[..., object] = lambda *_: None,
    ) -> None:
        self._identity, self._finder, self._fetcher, self._note = identity, finder, fetcher, note
        self.progress = progress
        self._next: dict[str, str] = {}
        """The envelope that came along with their last reply, by that reply's id."""
        self.human_audible = False
        self.on_release: Callable[[], Awaitable[object]] | None = None
        """Hangs up, once a `release` of theirs has been acknowledged."""

    def seal(self, body: Shape, wire_body: Json | None = None) -> Envelope:
        advance(self.progress.state, "caller", body)
        session = None if isinstance(body, Hello) else self.progress.session
        return self._identity.seal(
            body, session, human_audible=self.human_audible, wire_body=wire_body
        )

    async def send(self, body: Shape, wire_body: Json | None = None) -> Envelope:
        return await self.deliver(self.seal(body, wire_body))

    async def deliver(
        self, request: Envelope, *, maybe_sent: bool = False, patience: float = PATIENCE_S
    ) -> Envelope:
        """Send a request, and return the reply, even a logged `error`. Raises on a rejection."""
        self._note(Exchanged, "us", request.type, _about(request))
        reply = await self._until_answered(request, request.id, maybe_sent, patience)
        self.progress.session = self.progress.session or reply.session
        self._append("caller", request)
        self._append("answerer", reply)
        return await self._past_release(reply, asked=isinstance(request.body, Release))

    async def send_unlogged(self, body: Shape, wire_body: Json) -> Envelope:
        """Send a message outside the log, such as a countersignature after the session."""
        request = self._identity.seal(body, self.progress.session, wire_body=wire_body)
        return await self._post(request)

    async def poll(self) -> Envelope:
        """The answerer's next message. It cannot push, so this is how it speaks twice running."""
        reply = await self._until_answered(None, self.progress.message_ids[-1], True, PATIENCE_S)
        self._append("answerer", reply)
        return await self._past_release(reply)

    async def _past_release(self, reply: Envelope, *, asked: bool = False) -> Envelope:
        """They may send `release` in place of any reply (5.4), which then comes after our ack."""
        if not isinstance(reply.body, Release) or self.progress.released:
            return reply
        self.progress.released = True
        self.progress.expires_at = clock.now() + RELEASED_LIMIT
        if self.progress.state is not State.CONFIRMED:  # or nothing of ours may come yet
            reply = await self.send(ReleaseAck())
        if self.on_release:
            await self.on_release()
        awaited = asked or not isinstance(reply.body, Release | ReleaseAck)
        return reply if awaited else await self.poll()

    async def _until_answered(
        self, request: Envelope | None, after: str, sent: bool, patience: float
    ) -> Envelope:
        """After a lost reply, ask for it. Send again only if they say that nothing came."""
        failures = 0
        try:
            async with asyncio.timeout(patience):
                while True:
                    try:
                        reply = await self._poll(after) if sent and self.progress.session else None
                        if reply is None and request is None:
                            raise Unreachable("The answerer no longer knows this session.")
                        if reply is None and request:
                            sent = True
                            reply = await self._post(request)
                    except Unreachable:
                        if (failures := failures + 1) == MAX_FAILURES:
                            raise
                        await asyncio.sleep(FIRST_RETRY_S * 2 ** (failures - 1))
                        continue
                    assert reply
                    if not isinstance(reply.body, Working):
                        return reply
                    wait = min(reply.body.retry_after_ms, 1000 * POLL_S[1]) / 1000
                    await asyncio.sleep(max(wait, POLL_S[0]))
        except TimeoutError:
            raise Stalled(f"No reply came within {patience:.0f} s.") from None

    async def _post(self, request: Envelope) -> Envelope:
        url = self._messages_url() if request.session else self.progress.peer.card.endpoint
        reply = await self._request("POST", url, request.form)
        if reply is None:
            raise Unreachable("The card's endpoint is not there.")
        if not (isinstance(reply.body, Error) and reply.body.is_rejection):
            return reply
        # It may be a replay because another copy got there first: an earlier one, or a proxy's.
        if request.session and (late := await self._poll(request.id)):
            return late
        raise Rejected.received(reply.body)

    async def _poll(self, after: str) -> Envelope | None:
        if came_along := self._next.pop(after, None):
            with suppress(ValueError, AtepError):  # a proxy may have spoilt it, so ask
                return await self._authentic(read_envelope(from_b64url(came_along)))
        return await self._request("GET", f"{self._messages_url()}?after={quote(after, safe='')}")

    def _messages_url(self) -> str:
        endpoint = self.progress.peer.card.endpoint.rstrip("/")
        return f"{endpoint}/{quote(self.progress.session or '', safe='')}/messages"

    async def _request(self, method: str, url: str, body: bytes | None = None) -> Envelope | None:
        answer = await self._fetcher.request(
            method, url, body, _HEADERS, max_bytes=MAX_ENVELOPE_BYTES
        )
        if answer.status == 404:
            return None
        try:
            reply = read_envelope(answer.body)
        except AtepError:
            if answer.status == 200:
                raise
            raise Unreachable(f"The endpoint answered {answer.status}.") from None
        self._next = {reply.id: answer.headers.get(NEXT_HEADER, "")}
        return await self._authentic(reply)

    async def _authentic(self, reply: Envelope) -> Envelope:
        def signed_by(found: SignedCard) -> SignedCard:
            reply.verify(found.card, clock.now())
            return found

        try:
            self.progress.peer = await self._finder.checked(self.progress.peer.url, signed_by)
        except VerificationError as problem:
            raise AtepError("bad_signature", str(problem)) from None
        if (
            self.progress.session not in (None, reply.session)
            or reply.id in self.progress.message_ids
        ):
            raise AtepError("malformed", "The reply is a replay, or of another session.")
        return reply

    def _append(self, sender: Side, envelope: Envelope) -> None:
        progress = self.progress
        progress.state = advance(progress.state, sender, envelope.body)
        progress.log.append(envelope.form)
        progress.message_ids.append(envelope.id)
        progress.machine_only = still_machine_only(progress.machine_only, envelope)
        releasing = isinstance(envelope.body, ReleaseAck) and not progress.released
        progress.released = (progress.released or releasing) and envelope.type != "bound"
        if limit := new_time_limit(progress.state, released=progress.released, releasing=releasing):
            progress.expires_at = clock.now() + limit
        if sender == "answerer":
            self._note(Exchanged, "them", envelope.type, _about(envelope))


def _about(envelope: Envelope) -> str | None:
    return getattr(envelope.body, "intent", None) or getattr(envelope.body, "code", None)
