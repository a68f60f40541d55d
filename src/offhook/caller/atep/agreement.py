"""Holds an answerer to what was asked: its read-back, and then its receipt (ATEP 6.4, 7.5)."""

import re
from datetime import datetime

from msgspec import Struct

from offhook.caller.atep.read_back import amounts_in, tells_time
from offhook.conversation.atep_client import Progress
from offhook.conversation.records.misdelivery import check_addressee
from offhook.errors import VerificationError
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import Confirm
from offhook.protocols.atep.receipt import PrincipalRef, Receipt, log_hash, verify_signature
from offhook.protocols.atep.values import Money
from offhook.protocols.canonical import Json, read_object


class AtepAgreement(Struct, frozen=True, kw_only=True):
    """What we understand to have been agreed."""

    intent: str
    outcome: str
    reference: str | None
    principal: PrincipalRef
    delegation: str
    mandate: str | None = None
    cost: Money | None = None
    """What the principal approved."""
    service: str | None = None
    start: datetime | None = None
    summary: str | None = None
    response: Json | None = None


def objection(agreed: AtepAgreement, read_back: Confirm, card: Card) -> str | None:
    """Why the read-back cannot be accepted, if it cannot."""
    if read_back.intent != agreed.intent or not read_back.accept:
        return "The read-back is not for what was asked."
    if agreed.reference and agreed.reference not in read_back.summary:
        return "The read-back does not give the reference."
    text = _without_names(read_back.summary, agreed, card)
    if agreed.start and not tells_time(
        text, agreed.start.astimezone(card.zone or agreed.start.tzinfo)
    ):
        return "The read-back gives another day or time."
    if not amounts_in(text) <= _known_amounts(agreed):
        return "The read-back names a sum that the principal has not approved."
    return None


def _without_names(summary: str, agreed: AtepAgreement, card: Card) -> str:
    """A name may hold a month, a time or a price that says nothing of this booking."""
    names = [agreed.reference, agreed.principal.name, card.party.name]
    for name in filter(None, [*names, *(service.name for service in card.services)]):
        summary = re.sub(rf"(?<![\w:.]){re.escape(name)}(?![\w:])", " ", summary, count=1)
    return summary


def _known_amounts(agreed: AtepAgreement) -> set[float]:
    """What was approved, and what a later cancellation would cost, which needs its own mandate."""
    later = ((agreed.response or {}).get("cancellation_terms") or {}).get("fee") or {}
    return {0.0, agreed.cost.amount if agreed.cost else 0.0, later.get("amount", 0.0)}


def check_receipt(agreed: AtepAgreement, wire: Json, progress: Progress) -> Receipt:
    """Raise unless the receipt is what we agreed to. Its envelope ends `progress.log`."""
    receipt, card = Receipt.from_wire(wire), progress.peer.card
    check_addressee(receipt, agreed.principal.id, card.party.id)
    try:
        verify_signature(wire, "answerer", card)
    except VerificationError as problem:
        raise AtepError("bad_signature", f"The receipt's signature fails. {problem}") from None
    details = receipt.details or {}
    checks = {
        "session": receipt.session == progress.session,
        "outcome": (receipt.intent, receipt.outcome) == (agreed.intent, agreed.outcome),
        "outcome_channel": receipt.outcome_channel == "atep",
        "reference": agreed.reference in (None, receipt.reference),
        "summary": receipt.summary == agreed.summary
        if agreed.summary
        else amounts_in(_without_names(receipt.summary, agreed, card)) <= {0.0},
        "cost": all(_is_approved(details.get(name), agreed) for name in ("fee", "price")),
        "recorded": receipt.recorded.caller == read_object(progress.log[0])["body"]["records"],
        "service": agreed.service is None
        or details.get("service", agreed.service) == agreed.service,
        "start": agreed.start is None
        or "start" not in details
        or _is(details["start"], agreed.start),
        "principal": receipt.principal.name == agreed.principal.name
        and receipt.principal.platform in (None, agreed.principal.platform),
        "party": receipt.party.card in (None, progress.peer.url),
        "delegation": receipt.delegation == agreed.delegation,
        "mandate": receipt.mandate == agreed.mandate,
        "machine_only": progress.machine_only or not receipt.machine_only,
        "log_hash": receipt.log_hash == log_hash(progress.log[:-1]),
    }
    if wrong := [name for name, holds in checks.items() if not holds]:
        raise AtepError(
            "malformed", f"The receipt differs from what was agreed in: {', '.join(wrong)}."
        )
    return receipt


def _is_approved(written: object, agreed: AtepAgreement) -> bool:
    try:
        cost = Money.from_wire(written) if written else None
    except ValueError:
        return False
    return cost is None or not cost.amount or cost == agreed.cost


def _is(written: object, moment: datetime) -> bool:
    try:
        return datetime.fromisoformat(str(written)) == moment
    except ValueError:
        return False
