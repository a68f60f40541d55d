"""How a session begins: `hello` and `bind` (ATEP 5.3)."""

import asyncio

from msgspec import structs

from offhook.business.atep.sessions import LegRequest, Session
from offhook.business.atep.step import Step
from offhook.business.business import Business, rate_limited
from offhook.errors import Unreachable, VerificationError
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.frames import new_challenge
from offhook.protocols.atep.handshake import BINDING_S, FASTEST_PACE_MS
from offhook.protocols.atep.matching import HELLO_LIFETIME, Sighting
from offhook.protocols.atep.messages import Bind, Bound, Hello, HelloAck
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from offhook.runtime.limits import Rate
from offhook.runtime.net.addresses import registrable_domain
from offhook.runtime.store import Transaction

REGISTRY_SECONDS = 1.5
"""Within the two seconds in which a `hello` must be answered."""
RETRY_SECONDS = 60
NO_CALL = (
    "No call matched your `hello`, so we keyed no challenge. `call_ref` must give the numbers that "
    "our end saw, and the time of connection within 8 s, for exactly one call."
)
STRANGERS_FACTOR = 10
"""Domains are cheap, so all strangers together open only this many times one's sessions."""


async def open_session(business: Business, request: Envelope) -> Envelope:
    """Answer a `hello`. A refusal is raised, and opens nothing."""
    hello, now = request.expect(Hello), clock.now()
    await _check_welcome(business, hello.caller_card)
    # Its clock may be minutes out, but it measured both times on that one clock.
    connected_at = now - (request.ts - hello.call_ref.connected_at)
    if abs(now - connected_at) > HELLO_LIFETIME:
        raise AtepError("expired", "The call in `call_ref` is more than 10 minutes old.")

    if hello.resume:
        session = await _resumed(business, hello)
    else:
        session = Session(id=new_id("s"), hello=hello, challenge=new_challenge(), expires_at=now)
    step = Step(business, session)
    step.accept(request)
    step.reply(
        HelloAck(
            session=session.id,
            challenge=session.challenge,
            records=business.records(session.hello),
            accepts=business.card.intents,
            healthcare=business.settings.healthcare,
            dtmf_ms=hello.dtmf_ms and FASTEST_PACE_MS,
        )
    )

    ref = hello.call_ref

    async def record(tx: Transaction) -> None:
        for name in (f"id {request.id}", f"nonce {ref.nonce}"):
            if not await business.sessions.first_use(tx, hello.caller_card, name):
                raise AtepError("malformed", "This `hello` has been seen before.")
        seen = Sighting(
            f"{session.id}/{session.version}", ref.nonce, ref.caller, ref.dialled, connected_at
        )
        await business.sightings.add(tx, "hello", seen)

    await step.save(record)
    await business.sightings.announce_hello(ref.nonce)
    assert step.first_reply
    return step.first_reply


async def _resumed(business: Business, hello: Hello) -> Session:
    """A released session, made ready to bind to the call that redialled (5.4)."""
    session = await business.sessions.load(hello.resume or "")
    if (
        session is None
        or session.hello.caller_card != hello.caller_card
        or not session.released
        or session.unanswered
        or session.expires_at < clock.now()
    ):
        raise AtepError("expired", "You have no such released session.")
    records = hello.records or session.hello.records
    session.hello = structs.replace(
        hello, spoken=session.hello.spoken, records=records, no_record=session.hello.no_record
    )
    session.challenge, session.binding, session.spoken_aloud = new_challenge(), True, True
    return session


async def _check_welcome(business: Business, platform: str) -> None:
    settings = business.settings
    if settings.accepts_agents == "no":
        raise AtepError("declined", "We do not accept agents.")
    if until := await business.do_not_call.until(platform):
        raise AtepError("do_not_call", "Please do not call us.", until=until)
    most = settings.sessions_per_minute
    await business.limit("sessions", f"domain {registrable_domain(platform)}", Rate(most, 60))
    if not settings.trusts(platform):
        await business.limit("sessions", "strangers", Rate(STRANGERS_FACTOR * most, 60))
        if settings.accepts_agents == "verified_only":
            await _check_verified(business, platform)


async def _check_verified(business: Business, platform: str) -> None:
    try:
        async with asyncio.timeout(REGISTRY_SECONDS):
            verified = await business.discovery.is_verified(await business.finder.by_url(platform))
    except (Unreachable, VerificationError, TimeoutError):
        # `declined` would forbid the caller to try again, for a fault that is not its own.
        raise rate_limited("We cannot reach our registry just now.", RETRY_SECONDS) from None
    if not verified:
        raise AtepError("declined", "We accept only platforms that a registry has verified.")


async def bind(step: Step, request: Envelope) -> None:
    session = step.session
    if not session.binding:
        raise AtepError("binding_failed", "The session is already bound.")
    # Of guesses sent together, only the first to be saved is answered. The rest are `Overtaken`.
    if request.expect(Bind).heard != session.challenge:
        raise await _failure(step, "That is not the challenge that we keyed.")
    callback = await step.leg_reply(LegRequest("vouch", seconds=BINDING_S))
    if callback is None:
        raise await _failure(step, "Your challenge was not heard on the call.")
    if not (session.hello.spoken or session.hello.resume):
        session.heard = callback or None
    session.binding = session.released = False
    step.reply(Bound(clock.now()))


async def explained(step: Step, error: Error) -> Error:
    """The reply to a caller's `error`: the same, unless we know better why a binding failed."""
    if error.code != "binding_failed" or not step.session.binding:
        return error
    return (await _failure(step, error.detail.text)).body


async def _failure(step: Step, otherwise: str | None) -> AtepError:
    matched = await step.business.sightings.was_matched(step.session.hello.call_ref.nonce)
    return AtepError("binding_failed", otherwise if matched else NO_CALL)
