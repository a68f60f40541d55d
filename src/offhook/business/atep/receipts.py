"""From the caller's `confirm` to a receipt that both signed (ATEP 6.4, 7.5).

The order is what survives a crash: record the intent, commit at the desk, then sign.
"""

from msgspec import structs

from offhook.business.atep import mandates
from offhook.business.atep.delegation import is_revoked
from offhook.business.atep.sessions import Grant, Overtaken, Proposal, Session
from offhook.business.atep.spoken_hello import corrects, likely_hello
from offhook.business.atep.step import Effect, Step
from offhook.business.bookings import changes
from offhook.business.bookings.commitment import AgreedChange
from offhook.business.business import Business
from offhook.business.desk import AcceptedQuote
from offhook.business.receipts import draft_receipt, keep_receipt, signed_by_us
from offhook.conversation.records.misdelivery import (
    Misdelivered,
    check_addressee,
    report_misdelivery,
)
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import Confirm, Result
from offhook.protocols.atep.receipt import (
    Receipt,
    log_hash,
    receipt_id,
    sign_receipt,
    verify_signature,
    with_signature,
)
from offhook.protocols.atep.session import State
from offhook.protocols.atep.values import Shape
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.store import Transaction

REVOCATION_SECONDS = 3


async def confirm(step: Step, request: Envelope) -> None:
    answer, business, session = request.expect(Confirm), step.business, step.session
    proposal = session.proposal
    assert proposal  # the state table lets `confirm` through only after our read-back
    try:
        if disagreement := await _disagreement(step, answer, proposal):
            await withdraw(step)
            return step.reply(Confirm(proposal.intent, proposal.summary, False, disagreement))
        await check_revocation(business, session.granted)
        await changes.check_unchanged(business, proposal)
        await step.save(_reservation(business, session, proposal), committed=True)
    except AtepError as refusal:
        if not isinstance(refusal, Overtaken):
            session.approval = None  # it may be why, and then asking again must bring a new one
            await withdraw(step)
        raise
    await settle(step)


async def _disagreement(step: Step, answer: Confirm, proposal: Proposal) -> str | None:
    if not answer.accept:
        return "Not confirmed, at your word."
    if (answer.intent, answer.summary) != (proposal.intent, proposal.summary):
        return "The summaries differ."
    if answer.log_hash and answer.log_hash != log_hash((await step.log())[:-1]):
        return "Our logs of this session differ."
    return None


async def check_revocation(business: Business, grant: Grant) -> None:
    revoked = await is_revoked(business, grant.delegation, REVOCATION_SECONDS)
    grant.delegation.check_revocation(revoked, clock.now())


def _reservation(business: Business, session: Session, proposal: Proposal) -> Effect:
    """Uses up the caps, the mandate and the quota, in the transaction that records the intent."""
    change, claims = AgreedChange(business, proposal, session.granted), business.claims

    async def reserve(tx: Transaction) -> None:
        await change.begin(tx)
        await change.reserve(tx, session.granted.delegation.principal)
        if proposal.approval:
            await mandates.use_up(tx, business, proposal.approval)
        if proposal.intent == "quote" and not await claims.take_offer(tx, proposal.reference or ""):
            raise AtepError("not_available", "That quote has already been accepted.")

    return reserve


async def settle(step: Step) -> None:
    """Commit what was confirmed, and sign. While the desk is silent, the request stays open."""
    business, session = step.business, step.session
    proposal = session.proposal
    assert proposal
    change = AgreedChange(business, proposal, session.granted)
    if (done := await change.commit()) is None:
        return  # it may or may not be booked, so only asking again can tell
    session.proposal = session.approval = None

    async def account(tx: Transaction) -> None:
        await change.close(tx, done=done)
        if quoted := proposal.quoted:
            principal = session.granted.delegation.principal
            accepted = AcceptedQuote(
                quoted.description,
                quoted.offer,
                reference=proposal.reference or "",
                at=clock.now(),
                name=principal.name,
                contact=principal.contact,
            )
            await business.inbox.add_quote(tx, accepted)

    if done:
        await issue_receipt(step, proposal, account)
    else:
        session.committed = False
        step.reply(AtepError("not_available", "That time has just been taken.").body)
        await step.save(account)


async def withdraw(step: Step) -> None:
    """Drop what was proposed, and free its hold."""
    proposal, step.session.proposal = step.session.proposal, None
    await changes.release(step.business, proposal)


async def report_done(step: Step, response: Shape, done: Proposal, *effects: Effect) -> None:
    """Send the result and receipt of something that needs no confirming.

    Whatever can fail comes before the result that says so.
    """
    step.reply(Result(done.intent, response.to_wire()))
    await issue_receipt(step, done, *effects)


async def issue_receipt(step: Step, done: Proposal, *effects: Effect) -> None:
    """Sign, and store the receipt in one transaction with `effects`."""
    business, session = step.business, step.session
    hello, grant, log = session.hello, session.granted, await step.log()
    if not hello.spoken:
        spoken = likely_hello(hello, grant.delegation.principal, session.heard)
        hello = structs.replace(hello, spoken=spoken)
    receipt = draft_receipt(
        business, session.id, done, grant, hello, log, bool(session.machine_only)
    )
    wire, kept = signed_by_us(business, receipt), None if session.log_has_gap else log
    session.committed = False
    step.reply(receipt, wire)
    await step.save(*effects, lambda tx: keep_receipt(tx, business, wire, kept))


async def countersign(step: Step, request: Envelope) -> Envelope:
    """Take the caller's signature, however late. Only a timely one is part of the log."""
    business, session, identity = step.business, step.session, step.business.identity
    receipt, wire = request.expect(Receipt), request.wire["body"]
    await _check_addressee(business, session, receipt)
    stored = await business.archive.bundle(receipt_id(wire), with_log=False)
    wrong = None if stored else await _corrected(step, wire)
    if not (stored or wrong) or receipt.session != session.id:
        raise AtepError("malformed", "That is not a receipt of this session.")
    ours = stored["receipt"] if stored else sign_receipt(wire, "answerer", identity.keyring.key)
    complete = with_signature(ours, "caller", receipt.signatures.caller)

    def signed_by(found: SignedCard) -> Json:
        verify_signature(complete, "caller", found.card)
        return found.wire

    what = "The receipt's `signatures.caller`"
    cards = {
        "caller": await business.check_signature(what, session.hello.caller_card, signed_by),
        "answerer": stored["cards"]["answerer"] if stored else identity.signed_card.wire,
    }

    async def store(tx: Transaction) -> None:
        if wrong and not await business.archive.rename_receipt(tx, wrong, receipt_id(wire)):
            raise Overtaken
        await business.archive.add_receipt(tx, complete, cards)

    if session.state is not State.SIGNED:
        await business.runtime.store.run(store)
        return identity.seal(receipt, session.id, wire_body=complete)
    step.accept(request)
    step.reply(receipt, complete)
    await step.save(store)
    assert step.first_reply
    return step.first_reply


async def _corrected(step: Step, theirs: Json) -> str | None:
    """The id of a receipt of ours that differs from this only in a hello that we had to guess."""
    session = step.session
    if session.hello.spoken or not session.grant:
        return None
    name = session.grant.delegation.principal.name
    waiting = await step.business.archive.awaiting_signature(session.id)
    return next((receipt_id(ours) for ours in waiting if corrects(theirs, ours, name)), None)


async def _check_addressee(business: Business, session: Session, receipt: Receipt) -> None:
    """Only a caller that has bound a call and delegated can make us write to anyone."""
    if not (business.settings.healthcare and session.grant):
        return
    try:
        check_addressee(receipt, session.grant.delegation.principal.id, business.identity.party.id)
    except Misdelivered:
        sender = await business.finder.by_url(session.hello.caller_card)
        await report_misdelivery(
            business.runtime, business.key, business.identity, sender, session.id
        )
        raise
