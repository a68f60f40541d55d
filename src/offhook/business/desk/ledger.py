"""The tables that keep holds, bookings and blocked time."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from offhook.business.desk import Booking
from offhook.business.desk.hours import DAY_SECONDS
from offhook.business.desk.schedule import Busy, Occupied
from offhook.business.desk.services import MAX_SERVICE_MINUTES
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

FOR_GOOD = 2.0**53
# A lapsed hold still shows that a move was asked for, should a crash delay its commit.
LAPSED_HOLD_SECONDS = DAY_SECONDS

# `sent` is a booking on its way to an outside calendar, which may or may not have it.
State = Literal["held", "sent", "booked", "cancelled"]
T = TypeVar("T")

_MIGRATIONS = [
    """CREATE TABLE calendar_entries (
        business TEXT NOT NULL, reference TEXT NOT NULL, state TEXT NOT NULL, provider TEXT,
        starts BIGINT NOT NULL, ends BIGINT NOT NULL, busy_until DOUBLE PRECISION NOT NULL,
        booking BYTEA NOT NULL, PRIMARY KEY (business, reference, state))""",
    """CREATE INDEX calendar_entries_by_time
        ON calendar_entries (business, starts, ends, busy_until, provider, reference)""",
    """CREATE INDEX calendar_holds_by_expiry
        ON calendar_entries (business, busy_until) WHERE state = 'held'""",
    """CREATE TABLE calendar_blocks (
        business TEXT NOT NULL, id TEXT NOT NULL, provider TEXT, starts BIGINT NOT NULL,
        ends BIGINT NOT NULL, note TEXT, PRIMARY KEY (business, id))""",
    "CREATE INDEX calendar_blocks_by_time ON calendar_blocks (business, ends)",
]
# No entry is longer than the longest service, which bounds the scan of the index on both sides.
_OVERLAPS = "business = ? AND starts > ? AND starts < ? AND ends > ?"
_MAX_ENTRY_SECONDS = MAX_SERVICE_MINUTES * 60
_BLOCKS = "FROM calendar_blocks WHERE business = ? AND ends > ? AND starts < ?"

_read_booking = msgspec.json.Decoder(Booking).decode


class LedgerEntry(Struct, frozen=True):
    booking: Booking
    busy_until: float


class Page:
    """One business's rows, as one transaction sees them."""

    def __init__(self, tx: Transaction, business: str) -> None:
        self.tx = tx
        self._business = business

    async def busy(self, start: int, end: int, *, ignoring: str = "") -> list[Busy]:
        """What is taken between two seconds, except by the reference that is asking."""
        return await self.tx.all(
            f"SELECT provider, starts, ends FROM calendar_entries WHERE {_OVERLAPS} "
            "AND busy_until > ? AND reference <> ? "
            f"UNION ALL SELECT provider, starts, ends {_BLOCKS}",
            *self._overlapping(start, end),
            *(clock.timestamp(), ignoring),
            *(self._business, start, end),
        )

    async def entries(self, reference: str) -> dict[State, LedgerEntry]:
        rows = await self.tx.all(
            "SELECT state, booking, busy_until FROM calendar_entries "
            "WHERE business = ? AND reference = ?",
            self._business,
            reference,
        )
        return {state: LedgerEntry(_read_booking(booking), until) for state, booking, until in rows}

    async def put(self, state: State, booking: Booking, busy_until: float) -> None:
        start = int(booking.start.timestamp())
        await self.tx.execute(
            "INSERT INTO calendar_entries VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (business, reference, state) DO UPDATE SET provider = excluded.provider, "
            "starts = excluded.starts, ends = excluded.ends, busy_until = excluded.busy_until, "
            "booking = excluded.booking",
            *(self._business, booking.reference, state, booking.provider),
            *(start, start + (booking.duration_minutes or 0) * 60, busy_until),
            msgspec.json.encode(booking),
        )

    async def drop(self, reference: str, *states: State) -> None:
        await self.tx.execute(
            "DELETE FROM calendar_entries WHERE business = ? AND reference = ? "
            f"AND state IN ({', '.join('?' * len(states))})",
            *(self._business, reference, *states),
        )

    async def drop_lapsed_holds(self) -> None:
        await self.tx.execute(
            "DELETE FROM calendar_entries WHERE business = ? AND state = 'held' AND busy_until < ?",
            self._business,
            clock.timestamp() - LAPSED_HOLD_SECONDS,
        )

    async def bookings(self, start: int, end: int) -> list[Booking]:
        rows = await self.tx.all(
            f"SELECT booking FROM calendar_entries WHERE {_OVERLAPS} AND state = 'booked' "
            "ORDER BY starts, provider",
            *self._overlapping(start, end),
        )
        return [_read_booking(booking) for (booking,) in rows]

    async def occupied(self, start: int, end: int) -> list[Occupied]:
        """The bookings, live holds and blocks that take any of that time, earliest first."""
        rows = await self.tx.all(
            f"SELECT state, starts, ends, booking FROM calendar_entries WHERE {_OVERLAPS} "
            "AND (state = 'booked' OR busy_until > ?)",
            *self._overlapping(start, end),
            clock.timestamp(),
        )
        found = [
            Occupied("blocked", provider, first, last, block_id, note)
            for block_id, first, last, provider, note in await self.blocks(start, end)
        ]
        for state, first, last, stored in rows:
            kind: Literal["booked", "held"] = "booked" if state == "booked" else "held"
            each = _read_booking(stored)
            found.append(
                Occupied(kind, each.provider, first, last, each.reference, each.name, each)
            )
        return sorted(found, key=lambda each: (each.start, each.id))

    async def all_bookings(self) -> Iterator[Booking]:
        """Those to come, soonest first, and then the latest. Each is decoded as it is reached."""
        rows = await self.tx.all(
            "SELECT booking FROM calendar_entries WHERE business = ? AND state = 'booked' "
            "ORDER BY ends < ?, ABS(starts - ?)",
            *(self._business, *[int(clock.timestamp())] * 2),
        )
        return (_read_booking(booking) for (booking,) in rows)

    async def references(self) -> list[str]:
        rows = await self.tx.all(
            "SELECT reference FROM calendar_entries WHERE business = ? AND state = 'booked'",
            self._business,
        )
        return [reference for (reference,) in rows]

    async def rename(self, old: str, new: str) -> None:
        """Give a provider's or table's bookings, holds and blocks its new name."""
        theirs = "WHERE business = ? AND provider = ?"
        for state, stored, busy_until in await self.tx.all(
            f"SELECT state, booking, busy_until FROM calendar_entries {theirs}", self._business, old
        ):
            await self.put(state, structs.replace(_read_booking(stored), provider=new), busy_until)
        await self.tx.execute(
            f"UPDATE calendar_blocks SET provider = ? {theirs}", new, self._business, old
        )

    async def blocks(self, start: int, end: int) -> list[tuple[str, int, int, str, str]]:
        return await self.tx.all(
            f"SELECT id, starts, ends, provider, note {_BLOCKS} ORDER BY starts, id",
            *(self._business, start, end),
        )

    async def block(self, block_id: str, busy: Busy, note: str | None) -> None:
        await self.tx.execute(
            "INSERT INTO calendar_blocks VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(self._business, block_id, *busy, note),
        )

    async def unblock(self, block_id: str) -> None:
        await self.tx.execute(
            "DELETE FROM calendar_blocks WHERE business = ? AND id = ?", self._business, block_id
        )

    async def forget(self, before: int) -> int:
        await self.tx.execute(
            "DELETE FROM calendar_blocks WHERE business = ? AND ends <= ?", self._business, before
        )
        return await self.tx.execute(
            "DELETE FROM calendar_entries WHERE business = ? AND starts < ? AND ends <= ?",
            *(self._business, before, before),
        )

    def _overlapping(self, start: int, end: int) -> tuple[str, int, int, int]:
        return self._business, start - _MAX_ENTRY_SECONDS, end, start


class Ledger:
    """Runs work on a business's `Page`. Writing takes its lock, so no time is given twice."""

    def __init__(self, store: Store, business: str) -> None:
        self._store = store
        self.business = business

    async def read(self, work: Callable[[Page], Awaitable[T]]) -> T:
        async def unlocked(tx: Transaction) -> T:
            return await work(Page(tx, self.business))

        return await self._store.read(unlocked)

    async def write(self, work: Callable[[Page], Awaitable[T]]) -> T:
        async def locked(tx: Transaction) -> T:
            return await work(await self.locked(tx))

        return await self._store.run(locked)

    async def locked(self, tx: Transaction) -> Page:
        await tx.lock(f"calendar {self.business}")
        return Page(tx, self.business)


async def open_ledger(store: Store, business: str) -> Ledger:
    await store.migrate("calendar", _MIGRATIONS)
    return Ledger(store, business)
