"""The business's receipt for something done, over ATEP or by voice (ATEP 7.5, 5.5)."""

from collections.abc import Sequence

from offhook.business.atep.sessions import Grant, Proposal
from offhook.business.business import Business
from offhook.protocols.atep import receipt as atep
from offhook.protocols.atep.messages import Hello
from offhook.protocols.canonical import Json, canonical, digest
from offhook.runtime import clock
from offhook.runtime.store import Transaction

NO_DELEGATION = digest(canonical({}))
"""A receipt must name a delegation, and most callers by voice have none."""


def draft_receipt(
    business: Business,
    session: str,
    done: Proposal,
    whose: Grant | atep.PrincipalRef,
    hello: Hello | None = None,
    log: Sequence[bytes] = (),
    machine_only: bool = False,
) -> atep.Receipt:
    """Draft a receipt, unsigned. With no `hello`, it is for what was done by voice."""
    if isinstance(whose, Grant):
        principal, delegation = atep.PrincipalRef.of(whose.delegation.principal), whose.digest
    else:
        principal, delegation = whose, NO_DELEGATION
    recorded = (hello.records, business.records(hello)) if hello else (None, None)
    return atep.Receipt(
        session=session,
        intent=done.intent,
        outcome=done.outcome,
        outcome_channel="atep" if hello else "voice",
        reference=done.reference,
        summary=done.summary,
        details=done.details,
        principal=principal,
        party=atep.PartyRef.of(business.identity.signed_card),
        delegation=delegation,
        mandate=done.approval.digest if hello and done.approval else None,
        disclosures=atep.Sentences(hello.spoken if hello else None, business.hello),
        recorded=atep.Recorded(*recorded),
        machine_only=machine_only,
        log_hash=atep.log_hash(log),
        issued=clock.now().astimezone(business.zone).replace(microsecond=0),
        signatures=atep.UNSIGNED,
    )


def signed_by_us(business: Business, receipt: atep.Receipt) -> Json:
    return atep.sign_receipt(receipt.to_wire(), "answerer", business.identity.keyring.key)


async def keep_receipt(
    tx: Transaction, business: Business, wire: Json, log: Sequence[bytes] | None = None
) -> None:
    """Store a receipt. The caller's card is added if its signature comes."""
    cards = {"caller": None, "answerer": business.identity.signed_card.wire}
    await business.archive.add_receipt(tx, wire, cards, log)
