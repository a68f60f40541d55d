"""The built-in desk, which keeps a business's bookings in the store."""

import math
from collections.abc import Awaitable, Callable
from datetime import datetime

from msgspec import Struct, structs

from offhook.business.desk import Booking, by_hand
from offhook.business.desk.hours import DAY_SECONDS, Span, local
from offhook.business.desk.ledger import FOR_GOOD, Page, open_ledger
from offhook.business.desk.schedule import Schedule, ScheduleSettings
from offhook.business.desk.scheduled import ScheduledDesk, same_slot
from offhook.errors import UsageError
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

SUGGESTED_DAYS = 14

Consequence = Callable[[Transaction, Booking], Awaitable[None]]
"""Runs in the transaction that changes a booking."""


class BookingChanged(UsageError):
    """The booking is no longer as it was seen. `now` is None if it has been cancelled."""

    def __init__(self, now: Booking | None) -> None:
        super().__init__("The booking has changed since it was seen.")
        self.now = now


class Block(Struct, frozen=True):
    """Time that the front desk has closed, for one provider or table or for all."""

    id: str
    start: datetime
    end: datetime
    provider: str | None = None
    note: str | None = None


class Calendar(ScheduledDesk):
    async def commit(self, booking: Booking) -> bool:
        async def book(page: Page) -> bool:
            entries = await page.entries(booking.reference)
            if placed := await self._claim(page, booking, entries):
                await page.drop(booking.reference, "held")
                await page.put("booked", placed, FOR_GOOD)
                return True
            return "booked" in entries and same_slot(entries["booked"].booking, booking)

        return await self._ledger.write(book)

    async def lookup(self, reference: str) -> Booking | None:
        booked = (await self._entries(reference)).get("booked")
        return booked.booking if booked else None

    async def cancel(self, reference: str) -> None:
        async def strike(page: Page) -> None:
            if booked := (await page.entries(reference)).get("booked"):
                await self._mark_cancelled(page, booked.booking)

        await self._ledger.write(strike)

    async def put_by_hand(
        self, wanted: Booking, saw: Booking | None, then: Consequence, *, insist: bool = False
    ) -> Booking:
        """Make a booking at any minute, or change one that is still as staff `saw` it."""

        async def put(page: Page) -> Booking:
            entries = await page.entries(wanted.reference)
            standing = entries["booked"].booking if "booked" in entries else None
            if standing and _fulfils(standing, wanted):
                return standing
            if standing != saw or "cancelled" in entries:
                raise BookingChanged(standing)
            placed = await self._fit(page, wanted, saw, insist)
            await page.drop(wanted.reference, "held")  # a caller's move would undo this one
            await page.put("booked", placed, FOR_GOOD)
            await then(page.tx, placed)
            return placed

        return await self._ledger.write(put)

    async def cancel_by_hand(self, saw: Booking, then: Consequence) -> None:
        async def strike(page: Page) -> None:
            if booked := (await page.entries(saw.reference)).get("booked"):
                if booked.booking != saw:
                    raise BookingChanged(booked.booking)
                await self._mark_cancelled(page, saw)
                await then(page.tx, saw)

        await self._ledger.write(strike)

    async def nearest_free(self, wanted: Booking) -> list[Booking]:
        """The same booking at the free times that are closest to its own."""
        first = int(max(clock.timestamp(), wanted.start.timestamp() - DAY_SECONDS))
        within = first, first + SUGGESTED_DAYS * DAY_SECONDS
        others = [each for each in await self.occupied(*within) if each.id != wanted.reference]
        return by_hand.nearest_free(self.schedule, wanted, others, within)

    async def rename(self, tx: Transaction, old: str, new: str) -> None:
        await (await self._ledger.locked(tx)).rename(old, new)

    async def upcoming(self, tx: Transaction) -> list[Booking]:
        page = await self._ledger.locked(tx)
        return await page.bookings(int(clock.timestamp()), int(FOR_GOOD))

    async def _fit(self, page: Page, wanted: Booking, saw: Booking | None, insist: bool) -> Booking:
        if saw and _slot(saw) == _slot(wanted):
            return wanted
        if not (saw and saw.service == wanted.service):
            if wanted.service not in self.schedule.services:
                raise by_hand.DoesNotFit("That service is no longer offered.")
            wanted = self.schedule.with_terms(wanted)
        taken = await page.occupied(*by_hand.span_of(wanted))
        others = [each for each in taken if each.id != wanted.reference]
        now = None if saw and saw.start == wanted.start else clock.timestamp()
        return by_hand.fit(self.schedule, wanted, others, now, insist=insist)

    async def between(self, start: datetime, end: datetime) -> list[Booking]:
        """The bookings that take any of that time, earliest first."""
        span = _seconds(start, end)
        return await self._ledger.read(lambda page: page.bookings(*span))

    async def block(
        self,
        start: datetime,
        end: datetime,
        provider: str | None = None,
        note: str | None = None,
        *,
        block_id: str | None = None,
    ) -> str:
        """Take no more bookings in that time. Those already made stay. Returns the block's id.

        Giving the same `block_id` again makes no second block.
        """
        name = self.schedule.named(provider)
        if provider and not name:
            raise UsageError(f"There is no provider or table named {provider!r}.")
        made, busy = block_id or new_id("blk"), (name, *_seconds(start, end))
        await self._ledger.write(lambda page: page.block(made, busy, note))
        return made

    async def unblock(self, block_id: str) -> None:
        await self._ledger.write(lambda page: page.unblock(block_id))

    async def blocks(self, start: datetime, end: datetime) -> list[Block]:
        """The blocks that take any of that time, earliest first."""
        span, zone = _seconds(start, end), self.schedule.zone
        rows = await self._ledger.read(lambda page: page.blocks(*span))
        return [
            Block(block_id, local(first, zone), local(last, zone), provider, note)
            for block_id, first, last, provider, note in rows
        ]


async def open_calendar(
    runtime: Runtime, business_key: str, settings: ScheduleSettings
) -> Calendar:
    return Calendar(Schedule(settings), await open_ledger(runtime.store, business_key))


def _slot(booking: Booking) -> tuple[object, ...]:
    return booking.start, booking.duration_minutes, booking.service, booking.provider


def _fulfils(standing: Booking, wanted: Booking) -> bool:
    """Whether it is already as wanted, as when a form is sent twice."""
    asked = structs.replace(
        wanted,
        provider=wanted.provider or standing.provider,
        instructions=standing.instructions,
        cancellation_terms=standing.cancellation_terms,
    )
    return asked == standing


def _seconds(start: datetime, end: datetime) -> Span:
    if start.utcoffset() is None or end.utcoffset() is None:
        raise UsageError("Give the start and the end with a time zone.")
    if end.timestamp() <= start.timestamp():
        raise UsageError("The end must come after the start.")
    return math.floor(start.timestamp()), math.ceil(end.timestamp())
