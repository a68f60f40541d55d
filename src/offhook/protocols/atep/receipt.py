"""The receipt (7.5): what was agreed, signed by both sides."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self

from offhook.protocols import signing
from offhook.protocols.atep.card import Card, SignedCard
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.intents import IntentName
from offhook.protocols.atep.values import (
    Digest,
    Id,
    Shape,
    Side,
    Text,
    Time,
    Url,
    require_plausible,
)
from offhook.protocols.canonical import Json, canonical, digest, without

Outcome = Literal[
    "booked",
    "rescheduled",
    "cancelled",
    "not_found",
    "quoted",
    "quote_accepted",
    "message_taken",
    "handed_off",
    "declined",
    "not_available",
]


class PrincipalRef(Shape, frozen=True):
    id: Id
    name: Text
    platform: Url | None = None

    @classmethod
    def of(cls, principal: DelegatingPrincipal) -> Self:
        return cls(principal.id, principal.name, principal.platform)


class PartyRef(Shape, frozen=True):
    id: Id
    name: Text
    card: Url | None = None

    @classmethod
    def of(cls, found: SignedCard) -> Self:
        return cls(found.card.party.id, found.card.party.name, found.url)


class Sentences(Shape, frozen=True):
    caller: Text | None
    answerer: Text | None


class Recorded(Shape, frozen=True):
    caller: bool | None
    answerer: bool | None


class Signatures(Shape, frozen=True, forbid_unknown_fields=True):
    caller: str | None
    answerer: str | None


UNSIGNED = Signatures(None, None)


class Receipt(Shape, frozen=True, kw_only=True):
    session: Id
    intent: IntentName
    outcome: Outcome
    outcome_channel: Literal["atep", "voice"]
    reference: Id | None = None
    summary: Text
    details: Json | None = None
    principal: PrincipalRef
    party: PartyRef
    delegation: Digest
    mandate: Digest | None = None
    disclosures: Sentences
    recorded: Recorded
    machine_only: bool
    log_hash: Digest
    issued: Time
    signatures: Signatures

    def __post_init__(self) -> None:
        require_plausible(self.issued)


def signed_form(receipt: Json) -> bytes:
    """The canonical form of a receipt that our signatures cover, and that its id is made from."""
    return canonical(without(receipt, "signatures"))


def receipt_id(receipt: Json) -> str:
    """A receipt's id: the same on both sides, and before and after the second signature."""
    return "r_" + digest(signed_form(receipt)).removeprefix("sha256:")[:24]


def sign_receipt(receipt: Json, side: Side, key: signing.SigningKey) -> Json:
    return with_signature(receipt, side, key.sign(signed_form(receipt)))


def with_signature(receipt: Json, side: Side, signature: str | None) -> Json:
    """Add one side's signature. Theirs holds on our copy only if they changed nothing."""
    return {**receipt, "signatures": {**receipt["signatures"], side: signature}}


def verify_signature(receipt: Json, side: Side, card: Card) -> signing.Jwk:
    """Check one side's signature on a receipt.

    A key is judged as of the day of the receipt, so rotating it breaks no old one.
    """
    signature, issued = str(receipt["signatures"][side]), Receipt.from_wire(receipt).issued
    return signing.verify_any(signature, _readings(receipt, side), card.keys, issued)


def _readings(receipt: Json, side: Side) -> Iterator[Json]:
    """Ways to sign "without the other's signature", ours first. All cover the same terms."""
    yield without(receipt, "signatures")
    other = "answerer" if side == "caller" else "caller"
    for theirs in ({}, {other: None}, {other: receipt["signatures"][other]}):
        for own in ({}, {side: None}):
            yield {**receipt, "signatures": theirs | own}


def log_hash(log: Iterable[bytes]) -> str:
    """The digest of an array of envelopes, each already in canonical form."""
    return digest(b"[" + b",".join(log) + b"]")
