"""A receipt or a milestone in plain words, for a terminal or a page. Show these as data."""

from datetime import datetime

from msgspec import Struct, ValidationError

from offhook.protocols.atep.bundle import Verified
from offhook.protocols.atep.receipt import Receipt
from offhook.protocols.atep.values import Minutes, Shape, Time, require_plausible

MILESTONES = {
    "frame": "They speak ATEP",
    "bound": "Bound: this call and the HTTPS session have the same ends",
    "released": "Released: the rest needs no phone line",
    "voice": "By voice",
    "receipt": "Signed: we have a receipt",
}


class Appointment(Shape, frozen=True):
    """What a receipt's `details` say of a time that was booked, moved or given up."""

    start: Time
    duration_minutes: Minutes | None = None
    service: str | None = None
    provider: str | None = None
    instructions: str | None = None

    def __post_init__(self) -> None:
        require_plausible(self.start)


class ReceiptInWords(Struct, frozen=True):
    title: str
    """The outcome, such as "Booked"."""
    summary: str
    facts: tuple[tuple[str, str], ...]
    """Labels with their values, in reading order."""


def appointment_in(receipt: Receipt) -> Appointment | None:
    """`details` has no fixed shape, so another implementation's may hold no time."""
    try:
        return Appointment.from_wire(receipt.details)
    except ValidationError:
        return None


def describe(receipt: Receipt) -> ReceiptInWords:
    """What the receipt says. Whether that is true is for `verify` to tell."""
    recorders = [side for side in ("caller", "answerer") if getattr(receipt.recorded, side)]
    facts = [
        ("With", receipt.party.name),
        ("For", receipt.principal.name),
        ("Reference", receipt.reference),
        *_details(receipt),
        ("Approval", receipt.mandate and "The principal approved the terms."),
        ("Recorded by", " and ".join(f"the {side}" for side in recorders)),
        ("Agreed", "by voice" if receipt.outcome_channel == "voice" else None),
        ("Issued", written_time(receipt.issued)),
    ]
    title = receipt.outcome.replace("_", " ").capitalize()
    return ReceiptInWords(title, receipt.summary, tuple((label, v) for label, v in facts if v))


def intact(verified: Verified) -> str:
    """What a bundle proves by itself, which is never who signed it."""
    signed = (
        "both signatures hold"
        if verified.both_signed
        else f"only the {verified.signers[0].side} signed, and that signature holds"
    )
    if verified.log_messages is None:
        return f"{signed}; there is no log to check"
    return f"{signed}, and the log of {verified.log_messages} messages matches"


def written_time(moment: datetime) -> str:
    """In the offset that it came with, which for a booking is the business's own."""
    return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M} ({moment.tzname()})"


def _details(receipt: Receipt) -> list[tuple[str, str | None]]:
    details = dict(receipt.details or {})
    facts: list[tuple[str, str | None]] = []
    if appointment := appointment_in(receipt):
        minutes = appointment.duration_minutes
        length = f", for {minutes} minutes" if minutes else ""
        facts.append(("When", written_time(appointment.start) + length))
        details |= {"start": None, "duration_minutes": None}
    # These labels are the answerer's to choose, so they are left in lower case, unlike ours.
    return facts + [(name.replace("_", " ").lower(), _words(v)) for name, v in details.items()]


def _words(value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return "yes" if value else "no"
        case {"amount": int() | float() as amount, "currency": currency}:
            return f"{amount:.2f} {currency}"
        case dict():
            return ", ".join(f"{name}: {_words(member)}" for name, member in value.items())
        case list():
            return "; ".join(filter(None, map(_words, value)))
    return str(value)
