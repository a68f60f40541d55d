"""A desk whose bookings live in another system, where people may change them too.

That system is the truth about what is booked. The store keeps the holds, and each booking's
details, which take no time of their own. A commit claims its time in the store *before* it reads
the other system and gives it up only *after* writing there, so two commits cannot miss each other.
"""

import asyncio
import logging
from abc import abstractmethod

from msgspec import structs

from offhook.business.desk import Booking
from offhook.business.desk.hours import DAY_SECONDS, local
from offhook.business.desk.ledger import Page
from offhook.business.desk.schedule import Busy, Occupied
from offhook.business.desk.scheduled import ScheduledDesk, same_slot
from offhook.errors import PeerError, Unreachable
from offhook.runtime import clock
from offhook.runtime.searching import SearchQuery

log = logging.getLogger(__name__)

MAX_REPLY_BYTES = 8 * 1024 * 1024
# A write that got no answer may still land, so its time stays taken this long.
IN_DOUBT_SECONDS = 15 * 60


class OutsideDesk(ScheduledDesk):
    """The base of desks that book into another system.

    A subclass's methods raise `Unreachable` or `PeerError` whenever they cannot be sure.
    """

    @abstractmethod
    async def _list(self, start: int, end: int) -> list[Occupied]:
        """What takes time there. One of our own bookings has its `_uid` as its `id`."""

    @abstractmethod
    async def _find(self, reference: str) -> Busy | None:
        """The time that a booking has there now, or None if it is missing or cancelled."""

    @abstractmethod
    async def _write(self, booking: Booking, *, moving: bool) -> bool:
        """Create or move a booking, harmlessly if repeated. False if that was refused."""

    @abstractmethod
    async def _erase(self, reference: str) -> None:
        """Cancel a booking there, harmlessly if repeated."""

    def _uid(self, reference: str) -> str:
        """What a booking of ours is called there."""
        return reference

    async def warn_if_unreadable(self) -> None:
        """Try the other system at start, so that a caller is not first to meet a bad password."""
        now = int(clock.timestamp())
        try:
            await self._busy_elsewhere(now, now + DAY_SECONDS, None)
        except (PeerError, Unreachable) as problem:
            name = self._ledger.business
            log.warning("The desk of `%s` cannot be read, so nobody can book. %s", name, problem)

    async def occupied(self, start: int, end: int) -> list[Occupied]:
        found = [each for each in await super().occupied(start, end) if each.kind != "booked"]
        references = await self._ledger.read(lambda page: page.references())
        ours = {self._uid(reference): reference for reference in references}
        for each in await self._list(start, end):
            if each.id in ours and (known := await self._known(ours[each.id])):
                booking = self._as_found(known, (each.provider, each.start, each.end))
                each = Occupied(
                    "booked",
                    each.provider,
                    each.start,
                    each.end,
                    known.reference,
                    known.name,
                    booking,
                )
            if each.start < end and start < each.end:
                found.append(each)
        return sorted(found, key=lambda each: each.start)

    async def find(self, query: SearchQuery, limit: int) -> list[Booking]:
        """Search the bookings. Each is looked up there, where it may have been moved or deleted."""
        made = await super().find(query, limit)
        standing = await asyncio.gather(*(self.lookup(each.reference) for each in made))
        return [each for each in standing if each]

    async def _busy_elsewhere(self, start: int, end: int, ignoring: str | None) -> list[Busy]:
        listed, uid = await self._list(start, end), ignoring and self._uid(ignoring)
        return [(each.provider, each.start, each.end) for each in listed if each.id != uid]

    async def commit(self, booking: Booking) -> bool:
        entries = await self._entries(booking.reference)
        moving, sent = "booked" in entries, entries.get("sent")
        if sent and same_slot(sent.booking, booking):  # an earlier attempt may have landed
            found = await self._find(booking.reference)
            if found and self._landed(booking, found, moving=moving):
                return await self._settle(sent.booking, booked=True)
        claimed = await self._ledger.write(lambda page: self._send_off(page, booking))
        if not claimed:
            booked = (await self._entries(booking.reference)).get("booked")
            repeated = booked is not None and same_slot(booked.booking, booking)
            return repeated and await self._find(booking.reference) is not None
        elsewhere = await self._busy_elsewhere(*self._span(claimed), claimed.reference)
        free = self.schedule.place(claimed, elsewhere) is not None
        return await self._settle(
            claimed, booked=free and await self._write(claimed, moving=moving)
        )

    async def lookup(self, reference: str) -> Booking | None:
        known = await self._known(reference)
        found = known and await self._find(reference)
        return self._as_found(known, found) if known and found else None

    def _as_found(self, known: Booking, found: Busy) -> Booking:
        provider, start, end = found
        return structs.replace(
            known,
            start=local(start, self.schedule.zone),
            duration_minutes=(end - start) // 60 or known.duration_minutes,
            provider=self.schedule.named(provider) or known.provider,
        )

    async def cancel(self, reference: str) -> None:
        if known := await self._known(reference):
            await self._erase(reference)
            await self._ledger.write(lambda page: self._mark_cancelled(page, known))

    async def _known(self, reference: str) -> Booking | None:
        """Only what this business booked is ever looked up or changed there."""
        entries = await self._entries(reference)
        entry = entries.get("booked") or entries.get("sent")
        return entry.booking if entry else None

    async def _send_off(self, page: Page, booking: Booking) -> Booking | None:
        claimed = await self._claim(page, booking, await page.entries(booking.reference))
        if claimed:
            await page.put("sent", claimed, clock.timestamp() + IN_DOUBT_SECONDS)
        return claimed

    async def _settle(self, booking: Booking, *, booked: bool) -> bool:
        async def record(page: Page) -> None:
            await page.drop(booking.reference, "held", "sent")
            if booked:
                await page.put("booked", booking, 0.0)

        await self._ledger.write(record)
        return booked

    def _landed(self, booking: Booking, found: Busy, *, moving: bool) -> bool:
        """Whether it is there as agreed. A new booking at another time is neither yes nor no."""
        provider, start, _ = found
        same_provider = self.schedule.named(provider) in (None, booking.provider)
        if start == booking.start.timestamp() and (same_provider or not booking.provider):
            return True
        if not moving:
            raise PeerError(
                f"Booking {booking.reference} was made, but not as agreed. A person must check it."
            )
        return False
