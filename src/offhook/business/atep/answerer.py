"""Steps a session for each message that the caller sends, and finishes what a crash left open."""

from typing import Any

from offhook.business import screening
from offhook.business.atep import handshake, intents, mandates, receipts
from offhook.business.atep.delegation import accept_delegation
from offhook.business.atep.sessions import Overtaken
from offhook.business.atep.step import Step
from offhook.business.business import Business
from offhook.errors import Unreachable, VerificationError
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError, Code, Error
from offhook.protocols.atep.messages import Fallback, Intent, ReleaseAck
from offhook.protocols.atep.session import ENDED, State, advance
from offhook.runtime import clock

MAX_MESSAGES = 400
"""In one session's log."""


async def respond(step: Step, request: Envelope) -> Envelope | None:
    """The reply to an authentic request, or None if it is not known yet. A rejection is raised."""
    session = step.session
    if request.id in session.message_ids:
        raise AtepError("malformed", "A message with this `id` has been seen before.")
    if session.unanswered:
        raise AtepError("malformed", "The last request is still being worked on. Poll for it.")
    if request.type == "receipt":
        return await receipts.countersign(step, request)
    if session.state is State.EXPIRED:
        raise AtepError("expired", "The session has timed out.")
    if session.log_has_gap and request.type in ("intent", "handoff"):
        raise AtepError("expired", "This session ended with its handoff.", unlogged=True)
    withheld = screening.withheld(step, request)
    if withheld and not screening.asks_for_a_person(step, request):
        if request.type == "fallback":  # its words are not kept, but the call goes on by voice
            await step.save(state=advance(session.state, "caller", request.body))
        raise withheld
    expired = clock.now() > session.expires_at and session.state not in ENDED
    step.accept(request, store=withheld is None)
    try:
        if expired or len(session.message_ids) > MAX_MESSAGES:
            raise AtepError("expired", "The session has timed out, or gone on for too long.")
        await _handle(step, request)
    except Overtaken:
        raise
    except AtepError as refusal:
        if refusal.body.is_rejection and not step.recorded:
            raise
        # Once a request is in the log, so must its reply be, which a rejection cannot.
        step.reply(_loggable(refusal.body))
    except (Unreachable, VerificationError):
        step.reply(AtepError("declined", "Your card could not be fetched again.").body)
    if session.state in ENDED and session.state is not State.VOICE:  # voice inherits the hold
        await receipts.withdraw(step)
    await step.save()
    return step.first_reply


async def _handle(step: Step, request: Envelope) -> None:
    match request.type:
        case "bind":
            await handshake.bind(step, request)
        case "delegation":
            await accept_delegation(step, request)
        case "intent":
            screening.refuse_emergency(step, request.expect(Intent))
            await intents.answer(step, request.expect(Intent))
        case "handoff":
            await intents.answer(step, Intent("handoff", request.wire["body"]))
        case "mandate":
            await intents.answer(step, await mandates.accept_mandate(step, request))
        case "confirm":
            await receipts.confirm(step, request)
        case "release":
            step.reply(ReleaseAck())
        case "fallback":
            step.reply(Fallback("Continuing by voice."))
        case "error" if isinstance(request.body, Error) and not request.body.is_rejection:
            step.reply(await handshake.explained(step, request.body))
        case _:
            raise AtepError("malformed", f"We have no use for `{request.type}` here.")


def _loggable(error: Error) -> Error:
    return AtepError("declined", error.detail.text).body if error.is_rejection else error


async def resume(business: Business, job: dict[str, Any]) -> None:
    """Answer a request that was saved and then abandoned."""
    session = await business.sessions.load(job["session"])
    if session is None or not session.unanswered:
        return
    step = Step(business, session)
    if session.committed:
        await receipts.settle(step)
    else:
        await receipts.withdraw(step)
        code: Code = "binding_failed" if session.binding else "needs_human"
        step.reply(AtepError(code, "We could not finish that request.").body)
        await step.save()
    if session.unanswered:
        raise Unreachable("The desk has not said whether a confirmed booking was made.")
