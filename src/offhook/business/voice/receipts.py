"""Our own receipt for what was done by voice (ATEP 5.5). Only we sign it."""

from offhook.business.atep.sessions import Grant, Proposal
from offhook.business.business import Business
from offhook.protocols.atep import receipt as receipts
from offhook.protocols.canonical import canonical, digest
from offhook.runtime import clock
from offhook.runtime.store import Transaction

NO_DELEGATION = digest(canonical({}))
"""A receipt must name a delegation, and most callers by voice have none."""


async def issue(
    tx: Transaction,
    business: Business,
    session: str,
    done: Proposal,
    principal: receipts.PrincipalRef,
    grant: Grant | None,
) -> None:
    identity = business.identity
    receipt = receipts.Receipt(
        session=session,
        intent=done.intent,
        outcome=done.outcome,
        outcome_channel="voice",
        reference=done.reference,
        summary=done.summary,
        details=done.details,
        principal=principal,
        party=receipts.PartyRef(identity.party.id, identity.party.name, identity.url),
        delegation=grant.digest if grant else NO_DELEGATION,
        disclosures=receipts.Sentences(None, business.hello),
        recorded=receipts.Recorded(None, None),
        machine_only=False,
        log_hash=receipts.log_hash([]),
        issued=clock.now().astimezone(business.zone).replace(microsecond=0),
        signatures=receipts.UNSIGNED,
    )
    wire = receipts.sign_receipt(receipt.to_wire(), "answerer", identity.keyring.key)
    cards = {"caller": None, "answerer": identity.signed_card.wire}
    await business.archive.add_receipt(tx, wire, cards)
