"""How a question, an offer and a booking are put into words: in sentences, or DIALTONE's fields."""

import re
from collections.abc import Sequence
from datetime import datetime

from offhook.business.atep.sessions import Proposal
from offhook.business.bookings import changes
from offhook.business.desk import Booking
from offhook.business.voice.booking_state import DeskResult
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.openings import Found
from offhook.business.voice.questions import SERVICES_NAMED, listing, shifts_on
from offhook.business.voice.record import ABOUT_A_BOOKING, ReceptionRecord
from offhook.business.voice.tools import Item
from offhook.conversation.saying import say_clock, say_code, say_day
from offhook.protocols import dialtone
from offhook.protocols.atep.sentences import spoken_number, spoken_time
from offhook.protocols.atep.values import Terms

_STATUSES = {"booked": "confirmed", "rescheduled": "rescheduled", "cancelled": "cancelled"}


def question(dialogue: Dialogue, record: ReceptionRecord, item: Item) -> str:
    request, schedule = record.request, dialogue.business.schedule
    finding = request.errand in ABOUT_A_BOOKING
    match item:
        case "service":
            ids = request.could_be or tuple(schedule.services)[:SERVICES_NAMED]
            names = [schedule.services[each].name for each in ids]
            return dialogue.words("ask_service", services=listing(dialogue, names, "or"))
        case "provider":
            able = (name for each in record.services or [""] for name in schedule.able(each))
            names = list(dict.fromkeys(filter(None, able)))
            return dialogue.words("ask_provider", providers=listing(dialogue, names, "or"))
        case "time" if request.when.day:
            return dialogue.words("ask_time_on", day=say_day(request.when.day, dialogue.language))
        case "when" if request.bookings:
            booked = _parts(dialogue, request.bookings[0])
            return dialogue.words("ask_new_time", **booked)
        case "name" if request.guest:
            return dialogue.words("ask_guest_name")
        case "name" | "number" if finding:
            return dialogue.words(f"ask_booked_{item}")
        case "number" if record.number or "number" in request.asked:
            return dialogue.words("ask_number_again")
        case "which_booking":
            visits = [_visit(dialogue, each) for each in request.candidates]
            return dialogue.words("ask_which_booking", bookings=listing(dialogue, visits))
        case "instead" if request.may_replace:
            return dialogue.words("ask_instead", visit=_visit(dialogue, request.may_replace))
        case "purpose" if record.turn.missed:
            return f"{dialogue.words('what_we_do')} {dialogue.words('ask_purpose')}"
        case "anything_else" if dialogue.compressed:
            return ""
    return dialogue.words(f"ask_{item}")


def offer(dialogue: Dialogue, record: ReceptionRecord, found: Found) -> str:
    request = record.request
    times = _times(dialogue, [visit[0].start for visit in found.offers])
    if dialogue.compressed:
        return dialtone.say_fields({"Status": "unavailable", "Time": times})
    providers = {visit[0].provider for visit in found.offers}
    if len(providers) == 1 and (provider := providers.pop()):
        times += dialogue.words("with", provider=provider)
    offered = dialogue.words("offer", times=times)
    if found.as_wanted:
        return offered
    day = request.when.day
    if day and not shifts_on(dialogue, day):
        return f"{dialogue.words('closed_on', day=say_day(day, dialogue.language))} {offered}"
    return f"{dialogue.words('not_free')} {offered}"


def _times(dialogue: Dialogue, starts: Sequence[datetime]) -> str:
    """A day is said once: "Friday January 8 at 9:30 AM or 10:30 AM"."""
    said = [
        say_clock(at.time(), dialogue.language)
        if place and at.date() == starts[place - 1].date()
        else spoken_time(at, dialogue.language)
        for place, at in enumerate(starts)
    ]
    return dialogue.words("or").join(said)


def read_back(
    dialogue: Dialogue, record: ReceptionRecord, held: Sequence[Proposal], charges: Sequence[Terms]
) -> str:
    """The words of a read-back. It has no reference, which is told only once it is real."""
    bookings = [each.booking for each in held if each.booking]
    parts, intent = _parts(dialogue, bookings[0]), held[0].intent
    parts["visits"] = listing(dialogue, [_visit(dialogue, each) for each in bookings])
    if (name := record.booked_for) and name.spelled:
        letters = ", ".join(say_code(part) for part in name.spelled)
        parts["name"] += dialogue.words("spelled", letters=letters)
    if intent == "reschedule":
        old = _parts(dialogue, record.request.bookings[0])
        parts |= {"old_service": old["service"], "old_time": old["time"]}
        intent += "" if old["service"] == parts["service"] else "_resized"
    is_implied = intent == "book" and record.takes_own_number
    said = [dialogue.words(f"read_back_{'own_number' if is_implied else intent}", **parts)]
    if intent == "book":
        said += [each.cancellation_terms.text for each in bookings if each.cancellation_terms]
    said.append(fees(dialogue, held))
    said += [charge.text for charge in charges if not changes.fee_in(charge)]
    if intent == "cancel" and not charges:
        said.append(dialogue.words("no_fee"))
    return " ".join(filter(None, said))


def fees(dialogue: Dialogue, held: Sequence[Proposal]) -> str:
    return " ".join(dialogue.words("fee", fee=each.cost) for each in held if each.cost)


def ask_for_a_yes(dialogue: Dialogue, held: Sequence[Proposal]) -> str:
    is_routine = held[0].intent != "cancel" and not held[0].cost
    return dialogue.words("is_that_right" if is_routine else f"ask_{held[0].intent}")


def results(dialogue: Dialogue, done: Sequence[DeskResult]) -> str:
    told = [_result(dialogue, each, alone=len(done) == 1) for each in done]
    return " ".join(dict.fromkeys(told))


def _result(dialogue: Dialogue, result: DeskResult, *, alone: bool) -> str:
    proposal, booking, waiting = (
        result.proposal,
        result.proposal.booking,
        result.standing == "waiting",
    )
    if booking is None:
        return _message_taken(dialogue, _spelt(proposal.reference or ""))
    is_new = proposal.outcome == "booked"
    if dialogue.compressed:
        told = [_fields(dialogue, booking, "pending" if waiting else _STATUSES[proposal.outcome])]
        told += [booking.cancellation_terms.text] if is_new and booking.cancellation_terms else []
    else:
        phrase = (
            "pending" if waiting else "booked_each" if is_new and not alone else proposal.outcome
        )
        told = [dialogue.words(phrase, **_parts(dialogue, booking))]
    if booking.instructions and is_new and not waiting:
        told.append(booking.instructions)
    return " ".join(told)


def reference_check(dialogue: Dialogue, result: DeskResult, heard: str) -> str:
    reference = result.proposal.reference or ""
    phrase = "that_is_right" if heard == reference else "reference_wrong"
    return dialogue.words(phrase, reference=_spelt(reference))


def _message_taken(dialogue: Dialogue, reference: str) -> str:
    if dialogue.compressed:
        return dialtone.say_fields({"Status": "message taken", "Code": reference})
    return dialogue.words("message_taken", reference=reference)


def stands(dialogue: Dialogue, booking: Booking, *, waiting: bool = False) -> str:
    if dialogue.compressed:
        return _fields(dialogue, booking, "pending" if waiting else "confirmed")
    return dialogue.words("pending" if waiting else "stands", **_parts(dialogue, booking))


def about(dialogue: Dialogue, phrase: str, booking: Booking) -> str:
    return dialogue.words(phrase, **_parts(dialogue, booking))


def _spelt(reference: str) -> str:
    """In fours, which is about what a listener can write down at once."""
    return say_code(re.sub(r"(\w{4})(?=\w)", r"\1 ", reference))


def _visit(dialogue: Dialogue, booking: Booking) -> str:
    return about(dialogue, "visit", booking)


def _parts(dialogue: Dialogue, booking: Booking) -> dict[str, str]:
    """The provider is named wherever there is a choice of them."""
    is_named = booking.provider and len(dialogue.business.settings.desk.providers) > 1
    return {
        **changes.what_and_when(dialogue.business, dialogue.language, booking),
        "provider": dialogue.words("with", provider=booking.provider) if is_named else "",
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
