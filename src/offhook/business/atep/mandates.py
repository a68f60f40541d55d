"""The answerer's side of a mandate (ATEP 7.2): ask for one, then check the one that comes."""

from msgspec import structs

from offhook.business.atep.sessions import Approval, Session, WaitingIntent
from offhook.business.atep.step import Step
from offhook.business.business import Business
from offhook.protocols.atep.delegation import Mandate, terms_digest, verify_credential
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import Intent
from offhook.protocols.atep.values import Terms
from offhook.protocols.canonical import canonical, digest
from offhook.runtime import clock
from offhook.runtime.store import Transaction


def require_mandate(session: Session, intent: Intent, reference: str, terms: Terms) -> None:
    """Return if the session holds a mandate for exactly this. Otherwise ask for one."""
    held = session.approval and session.approval.mandate
    if held and held.covers(intent.intent, reference, terms) and clock.now() < held.expires:
        return
    session.waiting = WaitingIntent(intent, reference, terms, clock.now())
    raise AtepError("mandate_required", terms.text, terms=terms)


async def accept_mandate(step: Step, request: Envelope) -> Intent:
    """Check and keep a mandate, and return the intent that was waiting for it."""
    mandate, wire, session = request.expect(Mandate), request.wire["body"], step.session
    waiting = session.waiting
    if waiting is None:
        raise AtepError("malformed", "No intent is waiting for a mandate.")
    await step.business.check_signature(
        "The mandate's `credential`",
        session.granted.delegation.principal.platform,
        lambda found: verify_credential(wire, found, clock.now(), "AtepMandate"),
    )
    if not mandate.covers(waiting.intent.intent, waiting.reference, waiting.terms):
        raise AtepError("mandate_required", "The mandate is for other terms.", terms=waiting.terms)
    mandate.check_in_force(clock.now(), waiting.shown_at)
    unsigned = structs.replace(mandate, credential="")
    session.approval = Approval(unsigned, digest(canonical(wire)), terms_digest(wire))
    session.waiting = None
    return waiting.intent


async def use_up(tx: Transaction, business: Business, approval: Approval) -> None:
    """Mark a mandate as used. One serves one action, once."""
    mandate = approval.mandate
    mandate.check_in_force(clock.now())
    if not await business.sessions.first_use(tx, "mandate", approval.key):
        raise AtepError("mandate_required", "That mandate has been used.", terms=mandate.terms)
