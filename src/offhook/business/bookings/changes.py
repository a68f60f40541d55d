"""Making, moving and cancelling a booking at the desk, whether it was asked over ATEP or by voice.

Here a change is held and proposed. Once it is agreed, commitment.py makes it.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from offhook.business.atep.sessions import Proposal
from offhook.business.business import Business
from offhook.business.desk import Booking, Desk
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.sentences import sentence, spoken_time
from offhook.protocols.atep.values import Money, Terms
from offhook.runtime import clock
from offhook.runtime.store import Transaction

Change = Literal["booked", "rescheduled", "cancelled"]

_INTENTS = {"booked": "book", "rescheduled": "reschedule", "cancelled": "cancel"}


async def hold_new(
    business: Business, principal: DelegatingPrincipal, wanted: Booking
) -> Booking | None:
    """Hold a time for a new booking, within the strangers' quotas. None if it is not free."""

    async def reserve(tx: Transaction) -> None:
        await business.claims.check_room(tx, principal, "bookings")
        await business.claims.add(tx, wanted.reference, principal, "holds", _hold_until(business))

    await business.require_whole_calendar()
    if not business.settings.trusts(principal.platform):
        await business.runtime.store.run(reserve)
    held = await hold(business, wanted)
    if held is None:
        await business.claims.drop_hold(wanted.reference)
    return held


async def hold(
    business: Business, booking: Booking, until: datetime | None = None
) -> Booking | None:
    await business.require_whole_calendar()
    return await business.ask_desk(business.desk.hold(booking, until or _hold_until(business)))


def _hold_until(business: Business) -> datetime:
    return clock.now() + timedelta(seconds=business.settings.hold_seconds)


async def release(business: Business, proposal: Proposal | None) -> None:
    """Free a proposal's hold. One that cannot be freed lapses by itself."""
    if proposal and (booking := proposal.booking) and proposal.outcome != "cancelled":
        with suppress(AtepError):
            await business.ask_desk(business.desk.release(booking.reference))
        if proposal.outcome == "booked":
            await business.claims.drop_hold(booking.reference)


def can_cancel(desk: Desk) -> bool:
    """Whether the desk can cancel. If not, a cancellation would be confirmed and never done."""
    return type(desk).cancel is not Desk.cancel


def fee_in(charge: Terms | None) -> Money | None:
    """The fee in these terms, if any. A fee of zero is none, and needs no approval."""
    return charge.fee if charge and charge.fee and charge.fee.amount else None


def propose(
    business: Business, language: str, outcome: Change, booking: Booking, fee: Money | None
) -> Proposal:
    details = {
        "service": booking.service,
        "start": booking.start.astimezone(business.zone).isoformat(),
        "duration_minutes": booking.duration_minutes,
        "provider": booking.provider,
        "instructions": booking.instructions,
    }
    summary = sentence(
        outcome,
        language,
        **what_and_when(business, language, booking),
        name=booking.name,
        fee=sentence("fee", language, fee=fee) if fee else "",
        reference=booking.reference,
    )
    return Proposal(
        intent=_INTENTS[outcome],
        outcome=outcome,
        reference=booking.reference,
        summary=summary,
        details={name: value for name, value in details.items() if value is not None},
        booking=booking,
        cost=fee,
    )


def what_and_when(business: Business, language: str, booking: Booking) -> dict[str, str]:
    service = business.card.service(booking.service)
    return {
        "service": service.name if service else booking.service,
        "time": spoken_time(booking.start.astimezone(business.zone), language),
    }


async def check_unchanged(business: Business, proposal: Proposal) -> None:
    """Refuse if someone else has moved or cancelled the booking since the read-back."""
    if proposal.outcome == "cancelled" and (booking := proposal.booking):
        standing = await business.ask_desk(business.desk.lookup(booking.reference))
        if standing is None or standing.start != booking.start:
            raise AtepError("not_available", "That booking has just been moved or cancelled.")


async def account(tx: Transaction, business: Business, proposal: Proposal, done: bool) -> None:
    """Bring the quota into line with what came of a proposal, and tell of a change."""
    claims, booking = business.claims, proposal.booking
    if booking and proposal.outcome == ("cancelled" if done else "booked"):
        await claims.count_until(tx, booking.reference, clock.now())
    elif booking and done and proposal.outcome == "rescheduled":
        await claims.count_until(tx, booking.reference, booking.start)
    if booking and done:
        facts = {"outcome": proposal.outcome, "summary": proposal.summary, "booking": booking}
        await business.archive.news.tell(tx, "booking", at=clock.now(), **facts)
