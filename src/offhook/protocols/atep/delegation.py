"""Authority (7.1, 7.2): the standing delegation, and the mandate for one action."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import product
from typing import Annotated, Literal

from msgspec import Meta, field

from offhook.errors import VerificationError
from offhook.protocols import signing
from offhook.protocols.atep.card import SignedCard, origin
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import IntentName
from offhook.protocols.atep.values import (
    CLOCK_SKEW,
    Id,
    Money,
    Name,
    Number,
    Shape,
    Terms,
    Text,
    Time,
    Url,
    require,
    require_plausible,
)
from offhook.protocols.canonical import Json, canonical, digest, read_object, without

MAX_LIFETIME = timedelta(hours=24)
MAX_MANDATE_LIFETIME = timedelta(hours=1)
UNREACHABLE_GRACE = timedelta(hours=1)
"""Until a delegation is this old, an unreachable revocation URL counts as not revoked."""

_CONTEXT = ["https://www.w3.org/ns/credentials/v2", "https://atep.io/credentials/v1"]
_VERIFIABLE = "VerifiableCredential"


class DelegatingPrincipal(Shape, frozen=True):
    id: Id
    name: Name
    contact: Number
    platform: Url


class DateWindow(Shape, frozen=True):
    start: date
    end: date


class Caps(Shape, frozen=True):
    max_spend: Money | None = None
    date_window: DateWindow | None = None
    max_bookings: Annotated[int, Meta(ge=0)] | None = None


class HealthcareAuthorization(Shape, frozen=True):
    statement: Text
    authorized_at: date


class Delegation(Shape, frozen=True, kw_only=True):
    principal: DelegatingPrincipal
    scope: Annotated[tuple[IntentName, ...], Meta(min_length=1)]
    caps: Caps
    identity_verification: Literal["none"]
    issued: Time
    expires: Time
    revocation_url: Url
    credential: str = ""

    def __post_init__(self) -> None:
        require_plausible(self.issued, self.expires)
        require(self.expires - self.issued <= MAX_LIFETIME, "a delegation lasts 24 hours at most")

    def check_in_force(self, now: datetime) -> None:
        if not self.issued - CLOCK_SKEW <= now < self.expires:
            raise AtepError("delegation_insufficient", "The delegation is not in force.")

    def check_covers(self, intent: str, now: datetime) -> None:
        self.check_in_force(now)
        if intent not in self.scope:
            raise AtepError("delegation_insufficient", f"The delegation does not cover {intent}.")

    def check_date(self, day: date) -> None:
        """Refuse a booking on a `day`, at the business, that the delegation does not cover."""
        window = self.caps.date_window
        if window and not window.start <= day <= window.end:
            raise AtepError("delegation_insufficient", "That day is outside `date_window`.")

    def check_bookings(self, made: int) -> None:
        if self.caps.max_bookings is not None and made >= self.caps.max_bookings:
            raise AtepError("delegation_insufficient", "`max_bookings` has been reached.")

    def check_spend(self, cost: Money | None, spent: float) -> None:
        cap = self.caps.max_spend
        if cap and cost and cost.amount:
            total = round(spent + cost.amount, 6)  # 0.1 + 0.2 must fit a cap of 0.3
            if cost.currency != cap.currency or total > cap.amount:
                raise AtepError(
                    "delegation_insufficient", f"{cost} is more than `max_spend` allows."
                )

    def check_revocation(self, revoked: bool | None, now: datetime) -> None:
        """Refuse a delegation that is revoked, or is too old to trust unchecked.

        `revoked` is what `revocation_url` said, or None if it could not be reached.
        """
        self.check_in_force(now)
        if revoked:
            raise AtepError("delegation_insufficient", "The delegation has been revoked.")
        if revoked is None and now - self.issued >= UNREACHABLE_GRACE:
            raise AtepError("delegation_insufficient", "Its revocation URL cannot be reached.")


def sign_delegation(
    delegation: Delegation, key: signing.SigningKey, healthcare: HealthcareAuthorization | None
) -> Json:
    """A delegation's wire form, with its signed credential.

    The credential carries its payload, because `healthcare_authorization` is sent nowhere else.
    """
    body = delegation.to_wire()
    subject = {**body, "healthcare_authorization": healthcare.to_wire()} if healthcare else body
    credential = canonical(_credential(subject, delegation.principal.platform))
    return {**body, "credential": key.sign(credential, attached=True)}


def verify_delegation(
    wire: Json, platform: SignedCard, now: datetime
) -> HealthcareAuthorization | None:
    """Check the credential against the card at `principal.platform`, or raise."""
    subject = verify_credential(wire, platform, now, "AtepDelegation")
    try:
        authorization = subject.get("healthcare_authorization")
        return HealthcareAuthorization.from_wire(authorization) if authorization else None
    except ValueError as problem:
        raise VerificationError(f"Its `healthcare_authorization` is wrong: {problem}") from None


def verify_credential(wire: Json, platform: SignedCard, now: datetime, kind: str) -> Json:
    """Check a delegation's or a mandate's `credential`, and return the subject that it signs."""
    body, jws, keys = without(wire, "credential"), str(wire.get("credential")), platform.card.keys
    if not (payload := signing.attached_payload(jws)):
        signing.verify_any(jws, _detached_readings(body, platform, kind), keys, now)
        return body
    signing.verify(jws, payload, keys, now)
    try:
        subject = credential = read_object(payload)
        if "credentialSubject" in credential:
            require({_VERIFIABLE, kind} <= set(credential["type"]), "wrong type")
            subject = dict(credential["credentialSubject"])
        require(terms_digest(subject) == terms_digest(body), "wrong subject")
    except (ValueError, KeyError, TypeError):
        raise VerificationError("It is signed over other terms than those it came with.") from None
    return subject


def _detached_readings(body: Json, platform: SignedCard, kind: str) -> Iterator[Json]:
    """The bare body, as section 3 signs anything, and each credential that the schema allows."""
    yield body
    names = (platform.url, origin(platform.url), platform.card.party.id)
    dated = {"validFrom": body.get("issued"), "validUntil": body.get("expires")}
    for dates, context, name in product(({}, dated), (_CONTEXT, _CONTEXT[:1]), names):
        for issuer in (name, {"id": name}):
            yield {**_credential(body, issuer, kind), "@context": context, **dates}


def terms_digest(wire: Json) -> str:
    """A digest of what a delegation or mandate grants, leaving out its credential."""
    return digest(canonical(without(wire, "credential", "healthcare_authorization")))


def _credential(subject: Json, issuer: object, kind: str = "AtepDelegation") -> Json:
    types = [_VERIFIABLE, kind]
    return {"@context": _CONTEXT, "type": types, "issuer": issuer, "credentialSubject": subject}


class Mandate(Shape, frozen=True, kw_only=True):
    action: IntentName = field(name="for")
    reference: Id
    terms: Terms
    issued: Time
    expires: Time
    credential: str = ""

    def __post_init__(self) -> None:
        require_plausible(self.issued, self.expires)
        require(
            self.expires - self.issued <= MAX_MANDATE_LIFETIME, "a mandate lasts an hour at most"
        )

    def covers(self, action: str, reference: str, terms: Terms) -> bool:
        return (self.action, self.reference, self.terms) == (action, reference, terms)

    def check_in_force(self, now: datetime, shown_at: datetime | None = None) -> None:
        """Refuse a mandate that is not in force.

        `shown_at` is when the terms were stated, which a mandate cannot precede.
        """
        if shown_at and self.issued < shown_at - CLOCK_SKEW:
            raise AtepError("mandate_required", "The mandate predates the terms.", terms=self.terms)
        if not self.issued - CLOCK_SKEW <= now < self.expires:
            raise AtepError("mandate_required", "The mandate is not in force.", terms=self.terms)
