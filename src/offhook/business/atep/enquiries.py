"""Answers `quote` and `message` (ATEP 8.5, 8.6)."""

from datetime import timedelta

from msgspec import structs

from offhook.business.atep import receipts
from offhook.business.atep.asked import Asked
from offhook.business.atep.sessions import Proposal
from offhook.business.desk import Quoted
from offhook.business.quotas import new_reference
from offhook.protocols.atep.intents import (
    Description,
    MessageRequest,
    MessageResponse,
    QuoteRequest,
    QuoteResponse,
)
from offhook.runtime import clock

QUOTA_PERIOD = timedelta(days=1)


async def message(asked: Asked, request: MessageRequest) -> None:
    business, name = asked.business, asked.principal.name
    await receipts.check_revocation(business, asked.grant)
    reference = await _claim(asked)
    summary = asked.say("message_taken", name=name, reference=reference)
    await receipts.report_done(
        asked.step,
        MessageResponse("message_taken", reference, business.settings.expected_response),
        Proposal(intent="message", outcome="message_taken", reference=reference, summary=summary),
        lambda tx: business.inbox.add(tx, reference, name, request),
    )


async def quote(asked: Asked, request: QuoteRequest) -> None:
    if request.accept and request.reference:
        await _accept_quote(asked, request.reference)
    elif request.description:
        await _give_quote(asked, request.description)


async def _give_quote(asked: Asked, description: Description) -> None:
    offer = await asked.business.ask_desk(asked.desk.quote(description))
    if offer is None:
        return asked.result(QuoteResponse("needs_human"))
    reference = await _claim(asked, Quoted(description, offer))
    asked.result(QuoteResponse("quoted", reference=reference, **structs.asdict(offer)))


async def _accept_quote(asked: Asked, reference: str) -> None:
    quoted = await asked.business.claims.quoted(asked.principal, reference)
    if quoted is None or quoted.offer.valid_until < clock.now():
        return asked.result(QuoteResponse("declined", reference=reference))
    price, name = quoted.offer.price, asked.principal.name
    text = f"{asked.say('quote_terms', price=price)} {quoted.offer.terms or ''}"
    await asked.authorize(reference, text, price)
    await asked.propose(
        QuoteResponse("quote_accepted", price, reference=reference),
        Proposal(
            intent="quote",
            outcome="quote_accepted",
            reference=reference,
            summary=asked.say("quote_accepted", price=price, name=name, reference=reference),
            quoted=quoted,
            cost=price,
            approval=asked.session.approval,
        ),
    )


async def _claim(asked: Asked, quoted: Quoted | None = None) -> str:
    """A new reference of the principal's, which counts against the strangers' quota."""
    reference, until = new_reference(), clock.now() + QUOTA_PERIOD
    await asked.business.runtime.store.run(
        lambda tx: asked.business.claims.add(
            tx, reference, asked.principal, "messages", until, quoted
        )
    )
    return reference
