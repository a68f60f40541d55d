"""What a registry is asked and answers (4.4), and our proof against a relayed binding."""

import hashlib
import re
from typing import Annotated, Literal

from msgspec import Meta

from offhook.protocols.atep.statement import Level
from offhook.protocols.atep.values import Id, Number, Shape, Text, Time, Url

PlatformCode = Annotated[str, Meta(pattern=r"^[0-9]{2,6}\Z")]

PROOF_REQUEST = "#9#"
"""No frame of ATEP's starts with 9 (14), so other answerers ignore it."""
PROOF_REQUESTS = 2
"""In one call, in case the line loses the first."""

_PROOF_DIGITS = 20
_PROOF = re.compile(rf"#9[0-9]{{{_PROOF_DIGITS}}}#")
_PART_OF_A_PROOF = re.compile(r"#9[0-9]|[0-9]{12}")


class Conformance(Shape, frozen=True):
    """What a registry lists of a tester's statement (11)."""

    level: Level
    tester: Url
    issued: Time
    not_testable: tuple[Id, ...] = ()


class NumberEntry(Shape, frozen=True):
    number: Number
    card: Url
    party: Id
    verified_at: Time
    platform: PlatformCode | None = None
    # Added fields, which other implementations ignore:
    proven: bool = False
    """Whoever answered the number named this very card, so the binding was not relayed."""
    conformance: Conformance | None = None


class PlatformEntry(Shape, frozen=True):
    code: PlatformCode
    card: Url
    party: Id
    verified_at: Time
    conformance: Conformance | None = None


class CardEntry(Shape, frozen=True):
    card: Url
    verified_at: Time
    numbers: tuple[Number, ...] = ()
    platform: PlatformCode | None = None
    conformance: Conformance | None = None


class PartyCards(Shape, frozen=True):
    party: Id
    cards: tuple[CardEntry, ...]


class Registration(Shape, frozen=True):
    number: Number
    card: Url


class Verification(Shape, frozen=True):
    """The state of a number's verification, or a refusal. Only a registration's reply has an id."""

    status: Literal["pending", "verified", "failed"]
    reason: Text | None = None
    verification_id: Id | None = None


def proof_frame(card_url: str) -> str:
    """The keypad frame that proves which card answers a number: a digest of the card's URL.

    It travels on the call itself, where a relay cannot change it.
    """
    digest = int.from_bytes(hashlib.sha256(card_url.encode()).digest())
    return f"#9{digest % 10**_PROOF_DIGITS:0{_PROOF_DIGITS}}#"


def heard_proof(keys: str) -> str | None:
    """The first whole proof among the keys heard after a request for one."""
    found = _PROOF.search(keys)
    return found[0] if found else None


def tried_to_prove(keys: str) -> bool:
    """Whether the keys hold a proof that the line spoilt, which is not the same as none."""
    return bool(_PART_OF_A_PROOF.search(keys))
