"""The built-in desk, which keeps a business's bookings in the store."""

import math
from datetime import datetime

from msgspec import Struct

from offhook.business.desk import Booking
from offhook.business.desk.hours import Span, local
from offhook.business.desk.ledger import FOR_GOOD, Page, open_ledger
from offhook.business.desk.schedule import Schedule, ScheduleSettings
from offhook.business.desk.scheduled import ScheduledDesk, same_slot
from offhook.errors import UsageError
from offhook.protocols.atep.values import new_id
from offhook.runtime.context import Runtime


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

    async def between(self, start: datetime, end: datetime) -> list[Booking]:
        """The bookings that take any of that time, earliest first."""
        span = _seconds(start, end)
        return await self._ledger.read(lambda page: page.bookings(*span))

    async def block(
        self, start: datetime, end: datetime, provider: str | None = None, note: str | None = None
    ) -> str:
        """Take no more bookings in that time. Those already made stay. Returns the block's id."""
        name = self.schedule.named(provider)
        if provider and not name:
            raise UsageError(f"There is no provider or table named {provider!r}.")
        block_id, busy = new_id("blk"), (name, *_seconds(start, end))
        await self._ledger.write(lambda page: page.block(block_id, busy, note))
        return block_id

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


def _seconds(start: datetime, end: datetime) -> Span:
    if start.utcoffset() is None or end.utcoffset() is None:
        raise UsageError("Give the start and the end with a time zone.")
    if end.timestamp() <= start.timestamp():
        raise UsageError("The end must come after the start.")
    return math.floor(start.timestamp()), math.ceil(end.timestamp())
