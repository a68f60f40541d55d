"""What has become of a receipt's booking since it was signed.

A business's desk is the truth, as staff change bookings there and sign nothing. Where it cannot be
asked, there are only the later receipts.
"""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct, structs

from offhook.business.atep.standing import standing_of
from offhook.business.business import Business
from offhook.conversation.records.archive import Archive
from offhook.conversation.records.description import Appointment, appointment_in, written_time
from offhook.conversation.records.standing import (
    ANSWER_SECONDS,
    LEAVES_A_BOOKING,
    BookingStanding,
    ask_standing,
)
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import Receipt
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher


class Since(Struct, frozen=True):
    signed: Receipt
    latest: Receipt
    """The receipt as it would read today, for a calendar entry. Its signatures mean nothing."""
    source: Literal["desk", "receipts"]

    @property
    def change(self) -> Literal["cancelled", "moved"] | None:
        if self.latest.outcome == "cancelled":
            return "cancelled"
        was, now = appointment_in(self.signed), appointment_in(self.latest)
        if was is None or now is None:  # another implementation's details may hold no time
            later = self.latest.issued > self.signed.issued
            return "moved" if later and self.latest.outcome == "rescheduled" else None
        same_provider = was.provider == now.provider or None in (was.provider, now.provider)
        return None if was.start == now.start and same_provider else "moved"

    @property
    def when(self) -> str | None:
        if (now := appointment_in(self.latest)) is None:
            return None
        return ", ".join(filter(None, [written_time(now.start), now.provider]))


async def find_since(
    bundle: Json, archive: Archive, business: Business | None, fetcher: Fetcher
) -> Since | None:
    """What has become of a receipt's booking.

    None for a receipt that leaves no booking. `business` is its answerer, if that is here.
    """
    receipt = Receipt.from_wire(bundle["receipt"])
    if receipt.outcome not in LEAVES_A_BOOKING or not receipt.reference:
        return None
    if appointment := appointment_in(receipt):
        standing = await (
            _ask_desk(business, receipt) if business else ask_standing(fetcher, bundle)
        )
        if standing:
            return Since(receipt, _as_it_stands(receipt, appointment, standing), "desk")
    return Since(receipt, await _newest(archive, receipt, ours=business is not None), "receipts")


async def _ask_desk(business: Business, receipt: Receipt) -> BookingStanding | None:
    with suppress(AtepError, TimeoutError):
        async with asyncio.timeout(ANSWER_SECONDS):
            return await standing_of(business, receipt)
    return None


def _as_it_stands(receipt: Receipt, signed: Appointment, standing: BookingStanding) -> Receipt:
    reference, booking = standing.reference, standing.booking
    # Dated now, so that a calendar prefers it to any entry that it was given before.
    today = structs.replace(receipt, issued=clock.now())
    if booking is None:
        return structs.replace(today, outcome="cancelled", summary=f"Cancelled: {reference}.")
    now = structs.replace(
        signed,
        start=booking.start,
        duration_minutes=booking.duration_minutes or signed.duration_minutes,
        provider=booking.provider or signed.provider,
    )
    today = structs.replace(today, details=now.to_wire())
    if now.start == signed.start:
        return today
    return structs.replace(today, summary=f"Moved to {written_time(now.start)}: {reference}.")


async def _newest(archive: Archive, receipt: Receipt, *, ours: bool) -> Receipt:
    """Our own references are unique. Another's tell a booking only with its party and principal."""
    alike = [
        each
        for each in map(Receipt.from_wire, await archive.receipts(reference=receipt.reference))
        if each.outcome in (*LEAVES_A_BOOKING, "cancelled")
        and _party(each) == _party(receipt)
        and (ours or each.principal.id == receipt.principal.id)
    ]
    return max([*alike, receipt], key=lambda each: each.issued)  # in a tie, the last one stored


def _party(receipt: Receipt) -> str:
    return receipt.party.card or receipt.party.id
