"""How a booking is put into words: in sentences, or in DIALTONE's fields."""

import re

from offhook.business.atep.sessions import Proposal
from offhook.business.bookings import changes
from offhook.business.bookings.by_voice import Standing
from offhook.business.desk import Booking
from offhook.business.voice.dialogue import Dialogue
from offhook.conversation.answers import say_code
from offhook.protocols import dialtone
from offhook.protocols.atep.sentences import spoken_number
from offhook.protocols.atep.values import Terms

_STATUSES = {"booked": "confirmed", "rescheduled": "rescheduled", "cancelled": "cancelled"}


def read_back(dialogue: Dialogue, proposal: Proposal) -> str:
    """It has no reference, which is told only once it is real."""
    booking = proposal.booking
    assert booking
    summary = dialogue.words(f"read_back_{proposal.intent}", **_parts(dialogue, booking))
    late = booking.cancellation_terms.text if booking.cancellation_terms else ""
    return " ".join(filter(None, [summary, late, dialogue.words("is_that_right")]))


def terms(dialogue: Dialogue, proposal: Proposal, charge: Terms | None) -> str:
    booking = proposal.booking
    assert booking
    change = dialogue.words(f"read_back_{proposal.intent}", **_parts(dialogue, booking))
    if proposal.cost:
        return f"{change} {dialogue.words('fee', fee=proposal.cost)}"
    return f"{change} {charge.text if charge else dialogue.words('no_fee')}"


def result(dialogue: Dialogue, proposal: Proposal, standing: Standing) -> None:
    booking, waiting = proposal.booking, standing == "waiting"
    if booking is None:
        dialogue.note(_message_taken(dialogue, _spelt(proposal.reference or "")), whole=True)
        return
    if dialogue.compressed:
        told = [_fields(dialogue, booking, "pending" if waiting else _STATUSES[proposal.outcome])]
        late = booking.cancellation_terms if proposal.outcome == "booked" else None
        told += [late.text] if late else []
    else:
        phrase = "pending" if waiting else proposal.outcome
        told = [dialogue.words(phrase, **_parts(dialogue, booking))]
    if booking.instructions and proposal.outcome == "booked" and not waiting:
        told.append(booking.instructions)
    dialogue.note(" ".join(told), whole=True)


def _message_taken(dialogue: Dialogue, reference: str) -> str:
    if dialogue.compressed:
        return dialtone.say_fields({"Status": "message taken", "Code": reference})
    return dialogue.words("message_taken", reference=reference)


def stands(dialogue: Dialogue, booking: Booking, *, waiting: bool = False) -> None:
    if dialogue.compressed:
        told = _fields(dialogue, booking, "pending" if waiting else "confirmed")
    else:
        told = dialogue.words("pending" if waiting else "stands", **_parts(dialogue, booking))
    dialogue.note(told, whole=True)


def only_held(dialogue: Dialogue, booking: Booking) -> None:
    dialogue.note(dialogue.words("only_held", **_parts(dialogue, booking)))


def _spelt(reference: str) -> str:
    """In fours, which is about what a listener can write down at once."""
    return say_code(re.sub(r"(\w{4})(?=\w)", r"\1 ", reference))


def _parts(dialogue: Dialogue, booking: Booking) -> dict[str, str]:
    return {
        **changes.what_and_when(dialogue.business, dialogue.language, booking),
        "name": booking.name.rstrip("."),
        "number": spoken_number(booking.contact or ""),
        "reference": _spelt(booking.reference),
    }


def _fields(dialogue: Dialogue, booking: Booking, status: str) -> str:
    """A request that waits has no code, which the caller would take for proof of a booking."""
    parts, waiting = _parts(dialogue, booking), status == "pending"
    service = dialogue.business.schedule.services.get(booking.service)
    return dialtone.say_fields(
        {
            "Status": status,
            "Code": "" if waiting else parts["reference"],
            "Party": str(service.seats) if service and service.seats else "",
            "Time": parts["time"],
            "Human review": "yes" if waiting else "no",
        }
    )
