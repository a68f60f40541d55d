"""The answerer's HTTPS endpoint (ATEP 6.1). Every reply is a signed envelope, and on time."""

import asyncio
import re
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.business.atep import answerer, handshake
from offhook.business.atep.sessions import Overtaken, Session
from offhook.business.atep.step import Step
from offhook.business.business import Business, rate_limited
from offhook.business.voice.countersigning import countersign
from offhook.errors import StoreError
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.envelope import MAX_NEXT_BYTES, NEXT_HEADER, Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import Hello, Working
from offhook.protocols.atep.receipt import Receipt
from offhook.protocols.atep.session import REPLY_LIMIT_S
from offhook.protocols.atep.values import CLOCK_SKEW, Shape, new_id
from offhook.protocols.signing import b64url
from offhook.runtime import clock, load, logs
from offhook.runtime.limits import Rate

WORKING_AFTER_S = 0.6 * REPLY_LIMIT_S
"""The rest is for the network. A node that lags says `working` sooner still."""
SOONEST_WORKING_S = 0.25
RETRY_AFTER_MS = 250
HELLO_FLOOD_FACTOR = 5
"""One address may send this many times a platform's `hello`s, each of which costs us a fetch."""

_RANDOM_ID = re.compile(r"m_[0-9a-f]{32}")


class AtepEndpoint:
    def __init__(self, business: Business) -> None:
        self._business = business
        self._working_on: set[tuple[str, str]] = set()
        """Requests that were answered `working`, by session and id. They may not be saved yet."""

    @property
    def routes(self) -> list[Route]:
        base = self._business.endpoint_path
        paths = (f"{base}/{{session}}/messages", base, f"{base}/{{session}}")
        return [
            *(Route(path, self._post, methods=["POST"]) for path in paths),
            Route(paths[0], self._poll, methods=["GET"]),
        ]

    async def _post(self, http: Request) -> Response:
        runtime = self._business.runtime
        patience = max(WORKING_AFTER_S - 2 * runtime.load.lag(), SOONEST_WORKING_S)
        deadline = runtime.loop.time() + patience
        session = http.path_params.get("session", "")[:128] or None
        try:
            request = read_envelope(await http.body())
            if session not in (None, request.session):
                raise AtepError("malformed", "The path and the envelope name different sessions.")
            session = request.session
            replies = await (self._message if session else self._hello)(http, request, deadline)
        except AtepError as refusal:
            return self._unlogged(refusal.body, session)
        except TimeoutError:  # its card is still on its way, so a poll gets 404 and it sends again
            replies = []
        if not replies:
            return self._unlogged(Working(RETRY_AFTER_MS), session)
        response = _json(replies[0].form)
        if NEXT_HEADER in http.headers and replies[1:] and len(replies[1].form) <= MAX_NEXT_BYTES:
            response.headers[NEXT_HEADER] = b64url(replies[1].form)
        return response

    async def _hello(self, http: Request, request: Envelope, deadline: float) -> list[Envelope]:
        await self._admit_stranger(http, request, request.expect(Hello).caller_card, deadline)
        return [await handshake.open_session(self._business, request)]

    async def _admit_stranger(
        self, http: Request, request: Envelope, card_url: str, deadline: float
    ) -> None:
        """For a request that names a card of its own choosing."""
        business, runtime = self._business, self._business.runtime
        if not runtime.load.admits():
            raise rate_limited("We are overloaded.", load.RETRY_SECONDS)
        address = runtime.client_address(http.client.host if http.client else "", http.headers)
        rate = Rate(HELLO_FLOOD_FACTOR * business.settings.sessions_per_minute, 60)
        await business.limit("sessions", f"address {address}", rate)
        await self._authenticate(request, card_url, deadline)

    async def _message(self, http: Request, request: Envelope, deadline: float) -> list[Envelope]:
        """The reply and any that follows it, or none if it is not known yet."""
        business, body = self._business, request.body
        if isinstance(body, Receipt) and body.outcome_channel == "voice":
            await self._admit_stranger(http, request, body.principal.platform or "", deadline)
            return [await countersign(business, request)]
        session = await business.sessions.load(request.session or "")
        if session is None:
            raise AtepError("expired", "There is no such session.")
        await self._authenticate(request, session.hello.caller_card, deadline)
        step = Step(business, session)
        # The work goes on if the caller leaves or is told to wait.
        work = business.runtime.spawn(_attempt(step, request))
        await asyncio.wait([work], timeout=deadline - asyncio.get_running_loop().time())
        if not work.done():
            self._working_on.add(key := (session.id, request.id))
            work.add_done_callback(lambda _: self._working_on.discard(key))
            saving = business.runtime.spawn(_keep_open(step))
            if not business.runtime.store.serves_alone:  # its poll may reach another node
                await asyncio.shield(saving)
            return []
        if isinstance(outcome := work.result(), Exception):
            raise outcome
        return [outcome, *step.replies[1:]] if outcome else []

    async def _authenticate(self, request: Envelope, card_url: str, deadline: float) -> None:
        def signed_by(found: SignedCard) -> None:
            request.verify(found.card, clock.now())

        await self._business.check_signature("The envelope's `sig`", card_url, signed_by, deadline)

    async def _poll(self, http: Request) -> Response:
        """An unknown session and an unknown `after` look the same, as polls prove nothing."""
        sessions, after = self._business.sessions, http.query_params.get("after")
        named = http.path_params["session"]
        if (named, after) in self._working_on:
            return self._unlogged(Working(RETRY_AFTER_MS), named)
        session = await sessions.load(named) if named.isprintable() else None
        if session is None or after not in session.message_ids or _guessable(session, after):
            return Response(status_code=404)
        position = session.message_ids.index(after)
        following = next((at for at in session.answerer_at if at > position), None)
        if following is None:
            return self._unlogged(Working(RETRY_AFTER_MS), session.id)
        stored = await sessions.logged(session.id, following)
        envelope = read_envelope(stored)
        if clock.now() - envelope.ts < CLOCK_SKEW / 2:
            return _json(stored)
        fresh = self._business.identity.seal(
            envelope.body, session.id, wire_body=envelope.wire["body"]
        )
        return _json(fresh.form)

    def _unlogged(self, body: Shape, session: str | None) -> Response:
        return _json(self._business.identity.seal(body, session or new_id("s")).form)


def _guessable(session: Session, message_id: str | None) -> bool:
    """Once a session's id has been spoken aloud, only a message's id keeps a poll private."""
    return session.spoken_aloud and not _RANDOM_ID.fullmatch(message_id or "")


async def _attempt(step: Step, request: Envelope) -> Envelope | AtepError | StoreError | None:
    """Returns what is to be expected, so that only a surprise is logged as a failed task."""
    try:
        with step.business.runtime.load.attending("message"), logs.about(session=step.session.id):
            return await answerer.respond(step, request)
    except (AtepError, StoreError) as expected:
        return expected


async def _keep_open(step: Step) -> None:
    with suppress(Overtaken, StoreError):  # the work itself meets the same, and reports it
        await step.keep_open()


def _json(body: bytes) -> Response:
    return Response(body, 200, {"Cache-Control": "no-store"}, "application/json")
