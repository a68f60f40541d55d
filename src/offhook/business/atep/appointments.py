"""Answers `availability`, `book`, `reschedule` and `cancel` (ATEP 8.1 to 8.4)."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import structs

from offhook.business.atep.asked import Asked
from offhook.business.atep.sessions import Proposal
from offhook.business.bookings import access, changes
from offhook.business.desk import Booking
from offhook.business.quotas import new_reference
from offhook.protocols.atep.card import Service
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import (
    AvailabilityRequest,
    AvailabilityResponse,
    BookRequest,
    BookResponse,
    CancelRequest,
    CancelResponse,
    Guest,
    RescheduleRequest,
    Slot,
    When,
)
from offhook.protocols.atep.values import MAX_ID_CHARS, Money, Terms

MAX_SLOTS = 100


async def availability(asked: Asked, request: AvailabilityRequest) -> None:
    _service(asked, request.service)
    request = structs.replace(request, count=min(request.count, MAX_SLOTS))
    openings = await asked.business.ask_desk(asked.desk.availability(request))
    slots = [
        Slot(_slot_id(o.start, o.provider), asked.local(o.start), o.duration_minutes, o.provider)
        for o in openings[: request.count]
    ]
    asked.session.providers |= {slot.provider for slot in slots if slot.provider}
    asked.result(AvailabilityResponse(tuple(slots)))


async def book(asked: Asked, request: BookRequest) -> None:
    business, principal, service = asked.business, asked.principal, _service(asked, request.service)
    if request.reason and request.reason not in [reason.id for reason in service.reasons]:
        raise AtepError("malformed", f"`reason` is not one of those listed for {service.id}.")
    guest = request.guest or Guest(principal.name)
    contact = guest.contact or principal.contact
    if business.settings.healthcare and not access.is_same_person(principal, guest.name, contact):
        raise AtepError("needs_human", "A person must book for someone other than the caller.")
    start, provider = _time(asked, request)
    wanted = Booking(
        reference=new_reference(),
        service=service.id,
        start=start,
        provider=provider,
        name=guest.name,
        contact=contact,
        reason=request.reason,
        note=request.note,
    )
    await business.runtime.store.read(
        lambda tx: business.claims.check_caps(tx, asked.grant, 1, None)
    )
    if held := await changes.hold_new(business, principal, wanted):
        await _propose(asked, "booked", held)
    else:
        asked.result(BookResponse("not_available"))


async def reschedule(asked: Asked, request: RescheduleRequest) -> None:
    business = asked.business
    start, provider = _time(asked, request.to)
    booking = await access.find_booking(business, asked.principal, request.reference)
    if booking is None:
        raise AtepError("not_available", "We have no such booking of yours.")
    charge = await business.ask_desk(asked.desk.terms(booking, "reschedule"))
    fee = changes.fee_in(charge)
    moved = structs.replace(booking, start=start, provider=provider or booking.provider)
    held = await changes.hold(business, moved)  # first: nobody should approve a fee in vain
    if held is None:
        return asked.result(BookResponse("not_available"))
    if fee:
        try:
            await _authorize(asked, "reschedule_terms", moved, charge)
        except AtepError:
            await business.ask_desk(asked.desk.release(booking.reference))
            raise
    await _propose(asked, "rescheduled", held, fee)


async def cancel(asked: Asked, request: CancelRequest) -> None:
    booking = await access.find_booking(asked.business, asked.principal, request.reference)
    if booking is None:
        return asked.result(CancelResponse("not_found"))
    if not changes.can_cancel(asked.desk):
        return asked.result(CancelResponse("needs_human"))
    charge = await asked.business.ask_desk(asked.desk.terms(booking, "cancel"))
    await _authorize(asked, "cancel_terms", booking, charge)
    fee, text = (charge.fee, charge.text) if charge else (None, None)
    await asked.propose(
        CancelResponse("cancelled", fee, text), _proposal(asked, "cancelled", booking, fee)
    )


async def _authorize(asked: Asked, action: str, booking: Booking, charge: Terms | None) -> None:
    """The terms name the time, so that a mandate covers this very change and no other."""
    language = asked.session.hello.language
    change = asked.say(action, **changes.what_and_when(asked.business, language, booking))
    charge = charge or Terms(asked.say("no_fee"))
    await asked.authorize(booking.reference, f"{change} {charge.text}", charge.fee)


async def _propose(
    asked: Asked, outcome: Literal["booked", "rescheduled"], held: Booking, fee: Money | None = None
) -> None:
    response = BookResponse(
        outcome,
        held.reference,
        asked.local(held.start),
        held.duration_minutes,
        held.provider,
        held.instructions,
        held.cancellation_terms,
        fee,
    )
    await asked.propose(response, _proposal(asked, outcome, held, fee))


def _proposal(
    asked: Asked, outcome: changes.Change, booking: Booking, fee: Money | None
) -> Proposal:
    proposal = changes.propose(asked.business, asked.session.hello.language, outcome, booking, fee)
    approval = asked.session.approval if fee or outcome == "cancelled" else None
    return structs.replace(proposal, approval=approval)


def _service(asked: Asked, service_id: str) -> Service:
    if service := asked.business.card.service(service_id):
        return service
    raise AtepError("not_available", "That service is not in our card.")


def _time(asked: Asked, when: When) -> tuple[datetime, str | None]:
    start, provider = (when.start, None) if when.start else _read_slot_id(when.slot or "")
    asked.grant.delegation.check_date(asked.local(start).date())
    return start, provider


def _slot_id(start: datetime, provider: str | None) -> str:
    """It says all there is to know of the slot, so offering one stores nothing."""
    return f"{start.timestamp():.0f}/{provider or ''}"[:MAX_ID_CHARS]


def _read_slot_id(slot: str) -> tuple[datetime, str | None]:
    seconds, _, provider = slot.partition("/")
    if not (seconds.isascii() and seconds.isdecimal() and len(seconds) <= 10):
        raise AtepError("not_available", "That is not a slot that we offered.")
    return datetime.fromtimestamp(int(seconds), UTC), provider or None
