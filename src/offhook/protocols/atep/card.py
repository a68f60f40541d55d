"""The card (4.1): who a party is, where it listens and which keys sign for it."""

import re
from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from offhook.errors import VerificationError
from offhook.protocols import signing
from offhook.protocols.atep.intents import IntentName
from offhook.protocols.atep.values import (
    Day,
    Id,
    Language,
    Minutes,
    Name,
    Number,
    Shape,
    Text,
    Time,
    Url,
    require,
    require_plausible,
)
from offhook.protocols.canonical import Json

WELL_KNOWN_PATH = "/.well-known/atep.json"
MAX_LIFETIME = timedelta(days=400)

ClockTime = Annotated[str, Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]\Z")]
Email = Annotated[str, Meta(pattern=r"^[^@\s]+@[^@\s]+\Z", max_length=254)]
HumanAvailable = Literal["always", "business_hours", "never"]
AcceptsAgents = Literal["yes", "verified_only", "no"]

_MACHINE = re.compile(r"AI|A\.I\.|[Aa]rtificial|[Aa]utomated|[Vv]irtual")
_ROLE = re.compile(r"[Aa]ssistant|[Aa]gent")


class Party(Shape, frozen=True):
    id: Id
    name: Name
    kind: Literal["business", "platform"]
    website: Url | None = None


class Reason(Shape, frozen=True):
    id: Id
    name: Text


class Service(Shape, frozen=True):
    id: Id
    name: Text
    duration_minutes: Minutes | None = None
    reasons: tuple[Reason, ...] = ()


class Hours(Shape, frozen=True):
    timezone: Id
    weekly: dict[Day, tuple[tuple[ClockTime, ClockTime], ...]] | None = None


class Policies(Shape, frozen=True):
    records_calls: bool | None = None
    no_record_mode: bool | None = None
    human_available: HumanAvailable | None = None
    accepts_agents: AcceptsAgents | None = None
    no_sales: bool | None = None
    retention_days: Annotated[int, Meta(ge=1)] | None = None
    do_not_call_days: Annotated[int, Meta(ge=0)] | None = None


class Contact(Shape, frozen=True):
    technical: Email
    abuse: Email | None = None


class CardLine(Shape, frozen=True):
    """A switchboard line that reaches the same party as its number."""

    switchboard: str
    address: str


class Card(Shape, frozen=True, kw_only=True):
    atep: Annotated[str, Meta(pattern=r"^1\.[0-9]+\Z")]
    party: Party
    numbers: tuple[Number, ...] = ()
    endpoint: Url
    keys: tuple[signing.Jwk, ...]
    intents: Annotated[tuple[IntentName, ...], Meta(min_length=1)]
    services: tuple[Service, ...] = ()
    hours: Hours | None = None
    languages: tuple[Language, ...] = ()
    policies: Policies = Policies()
    disclosure: Text
    healthcare: bool = False
    a2a: Url | None = None
    line: Any = None
    """Added: a `CardLine`. Left unread, since another implementation may use the name too."""
    contact: Contact
    issued: Time
    expires: Time

    def __post_init__(self) -> None:
        require(self.numbers or self.party.kind == "platform", "a business needs `numbers`")
        require(any(key.crv == "Ed25519" for key in self.keys), "`keys` needs an Ed25519 key")
        require_plausible(self.issued, self.expires)
        require(self.expires - self.issued <= MAX_LIFETIME, "a card lasts 400 days at most")
        check_disclosure(self.disclosure, self.party.name)
        if self.healthcare:
            require(
                self.policies.retention_days
                and self.policies.human_available in ("always", "business_hours"),
                "a healthcare card needs `retention_days` and a person available",
            )

    @property
    def zone(self) -> tzinfo | None:
        """The party's time zone, if it names one that exists."""
        try:
            return ZoneInfo(self.hours.timezone) if self.hours else None
        except (KeyError, ValueError, OSError):
            return None

    def service(self, service_id: str) -> Service | None:
        return next((service for service in self.services if service.id == service_id), None)


def check_disclosure(sentence: str, name: str) -> None:
    require(
        " ".join(name.casefold().split()) in " ".join(sentence.casefold().split())
        and _MACHINE.search(sentence)
        and _ROLE.search(sentence),
        f"`disclosure` must name the party and say that an AI speaks, as in: "
        f"This is {name}'s AI assistant.",
    )


class SignedCard(Struct, frozen=True):
    """A card whose signature holds. It is self-signed, so the party *is* `url`."""

    url: str
    card: Card
    wire: Json


def read_card(url: str, wire: Json, now: datetime) -> SignedCard:
    """Check a card's shape, signature and expiry, or raise `VerificationError`."""
    try:
        card = Card.from_wire(wire)
        signing.verify_signed(wire, card.keys, card.issued)
    except (ValueError, VerificationError) as problem:
        raise VerificationError(f"The card at {url} is not valid: {problem}") from None
    if card.expires <= now:
        raise VerificationError(
            f"The card at {url} expired on {card.expires:%Y-%m-%d}. Its owner must sign it again."
        )
    return SignedCard(url, card, wire)


def is_hosted_by(hosted: SignedCard, platform: SignedCard) -> bool:
    """Whether a card is on a platform's domain, and signed with its key (4.1)."""
    try:
        signing.verify_signed(hosted.wire, platform.card.keys, hosted.card.issued)
    except VerificationError:
        return False
    return same_origin(hosted.url, platform.url)


def origin(url: str) -> str:
    return "/".join(url.split("/")[:3])


def same_origin(url: str, other: str) -> bool:
    try:
        first, second = urlsplit(url), urlsplit(other)
        return (first.hostname, first.port or 443) == (second.hostname, second.port or 443)
    except ValueError:
        return False
