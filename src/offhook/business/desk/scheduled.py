"""What every desk with a `Schedule` does alike, wherever its bookings end up."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal

from msgspec import structs

from offhook.business.desk import Booking, Desk, Offer, Opening
from offhook.business.desk.hours import Span
from offhook.business.desk.ledger import Ledger, LedgerEntry, Page, State
from offhook.business.desk.schedule import Busy, Occupied, Schedule
from offhook.protocols.atep.intents import AvailabilityRequest, Description
from offhook.protocols.atep.values import Money, Terms, Window
from offhook.runtime import clock
from offhook.runtime.searching import SearchQuery

QUOTE_LIFETIME = timedelta(days=7)
MAX_QUOTED_QUANTITY = 1000


class ScheduledDesk(Desk):
    """Finds openings, keeps holds in the store and knows the prices. A subclass commits."""

    def __init__(self, schedule: Schedule, ledger: Ledger) -> None:
        self.schedule = schedule
        self._ledger = ledger

    async def availability(self, request: AvailabilityRequest) -> Sequence[Opening]:
        found: list[Opening] = []
        service = self.schedule.services.get(request.service)
        if not service:
            return found
        for stretch in self.schedule.stretches(request.window, clock.now()):
            busy = await self._busy(stretch[0], stretch[1] + service.minutes * 60)
            for opening in self.schedule.openings(request, stretch, busy):
                found.append(opening)
                if len(found) == request.count:
                    return found
        return found

    async def hold(self, booking: Booking, until: datetime) -> Booking | None:
        allowed = self.schedule.stretches(Window(booking.start, booking.start), clock.now())
        if booking.service not in self.schedule.services or not any(allowed):
            return None
        if self.schedule.settings.tables:  # a table is ours to choose, also for a move
            booking = structs.replace(booking, provider=None)
        elsewhere = await self._busy_elsewhere(*self._span(booking), booking.reference)

        async def keep(page: Page) -> Booking | None:
            if "cancelled" in await page.entries(booking.reference):
                return None
            placed = await self._place(page, booking, elsewhere)
            if placed:
                await page.drop_lapsed_holds()
                await page.put("held", placed, until.timestamp())
            return placed

        return await self._ledger.write(keep)

    async def release(self, reference: str) -> None:
        await self._ledger.write(lambda page: page.drop(reference, "held"))

    async def terms(
        self, booking: Booking, action: Literal["cancel", "reschedule"]
    ) -> Terms | None:
        """What it would cost to cancel or move a booking.

        Cancelling costs what was agreed at booking. Moving costs what the settings say now.
        """
        service = self.schedule.services.get(booking.service)
        if action == "cancel" or not service:
            return await super().terms(booking, action)
        notice_hours = (booking.start.timestamp() - clock.timestamp()) / 3600
        if service.cutoff_hours and notice_hours >= service.cutoff_hours:
            return None
        return service.late_terms("Rescheduling", service.reschedule_fee, self.schedule.currency)

    async def quote(self, description: Description) -> Offer | None:
        service = self.schedule.services.get(description.service or "")
        quantity = 1 if description.quantity is None else description.quantity
        if not service or service.price is None or not self.schedule.currency:
            return None
        if not 1 <= quantity <= MAX_QUOTED_QUANTITY or quantity % 1:
            return None
        late = service.late_terms("Cancelling", service.cancellation_fee, self.schedule.currency)
        return Offer(
            price=Money(round(service.price * quantity, 3), self.schedule.currency),
            valid_until=clock.now() + QUOTE_LIFETIME,
            includes=service.includes,
            excludes=service.excludes,
            terms=late.text if late else None,
        )

    async def forget(self, before: datetime) -> int:
        """Delete from the store all that had ended by then, and count the bookings and holds."""
        return await self._ledger.write(lambda page: page.forget(int(before.timestamp())))

    async def occupied(self, start: int, end: int) -> list[Occupied]:
        """All that takes time between two seconds, earliest first, for staff to see."""
        return await self._ledger.read(lambda page: page.occupied(start, end))

    async def was_cancelled(self, reference: str) -> bool:
        return "cancelled" in await self._entries(reference)

    async def find(self, query: SearchQuery, limit: int) -> list[Booking]:
        """Bookings by name, number, reference or note: those to come first, then the latest."""
        every = await self._ledger.read(lambda page: page.all_bookings())
        found = (b for b in every if query.matches(b.name, b.contact, b.reference, b.note))
        return await asyncio.to_thread(list, islice(found, limit))  # calls need the loop

    async def _entries(self, reference: str) -> dict[State, LedgerEntry]:
        return await self._ledger.read(lambda page: page.entries(reference))

    async def _busy(self, start: int, end: int) -> list[Busy]:
        here = await self._ledger.read(lambda page: page.busy(start, end))
        return here + await self._busy_elsewhere(start, end, None)

    async def _busy_elsewhere(self, start: int, end: int, ignoring: str | None) -> list[Busy]:
        """Time that is taken outside the store, by anything but that reference."""
        return []

    def _span(self, booking: Booking) -> Span:
        start = int(booking.start.timestamp())
        return start, start + self.schedule.services[booking.service].minutes * 60

    async def _place(
        self, page: Page, booking: Booking, elsewhere: Sequence[Busy] = ()
    ) -> Booking | None:
        here = await page.busy(*self._span(booking), ignoring=booking.reference)
        return self.schedule.place(booking, [*here, *elsewhere])

    async def _claim(
        self, page: Page, booking: Booking, entries: dict[State, LedgerEntry]
    ) -> Booking | None:
        """The booking to commit, if it still may be. It keeps the terms that the caller saw."""
        holds = [entries[state] for state in ("held", "sent") if state in entries]
        hold = next((hold for hold in holds if same_slot(hold.booking, booking)), None)
        if "cancelled" in entries or booking.service not in self.schedule.services:
            return None
        if "booked" in entries and not hold:  # an old commit again, after a move
            return None
        now = clock.timestamp()
        if booking.start.timestamp() < now and not (hold and hold.busy_until > now):
            return None
        if hold:
            booking = structs.replace(booking, provider=hold.booking.provider)
        placed = await self._place(page, booking)
        if placed and hold:
            return structs.replace(placed, cancellation_terms=hold.booking.cancellation_terms)
        return placed

    async def _mark_cancelled(self, page: Page, booking: Booking) -> None:
        """The reference is remembered, so that a repeated commit cannot bring it back."""
        await page.drop(booking.reference, "held", "sent", "booked")
        nameless = Booking(
            reference=booking.reference, service=booking.service, start=booking.start, name=""
        )
        await page.put("cancelled", nameless, 0.0)


def same_slot(kept: Booking, asked: Booking) -> bool:
    return (
        kept.start.timestamp() == asked.start.timestamp()
        and kept.service == asked.service
        and asked.provider in (None, kept.provider)
    )
