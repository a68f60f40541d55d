"""The time by which old records are deleted. One wrong reading of the clock cannot advance it.

It follows the wall clock for as long as a process has seen the time pass. A gap that none saw, as
across a restart or a jump of the clock, is made up only as fast as more time goes by.
"""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from typing import Self

from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

log = logging.getLogger(__name__)

CATCH_UP = 2  # times as fast as the wall clock
MOST_SEEN_SECONDS = 2 * 3600  # sweeps read it hourly, though not always on this node
WORTH_A_WARNING = timedelta(days=30)
LAST_TRUSTED_TIME = "(SELECT trusted FROM trusted_time)"
"""For a statement that deletes by age in passing, and takes no reading of its own."""

_MIGRATIONS = [
    "CREATE TABLE trusted_time"
    " (id BIGINT PRIMARY KEY, trusted DOUBLE PRECISION NOT NULL, wall DOUBLE PRECISION NOT NULL)"
]


class TrustedTime:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._steady = asyncio.get_running_loop().time
        self._read_at = self._steady()
        self._warned = False

    @classmethod
    async def open(cls, store: Store) -> Self:
        """Open it. A store with no reading yet takes its first from the times of its sweeps."""
        await store.migrate("trusted time", _MIGRATIONS)
        if not await store.one("SELECT 1 FROM trusted_time"):
            ((due,),) = await store.all("SELECT MAX(due) FROM jobs WHERE key = ''")
            first = min(clock.timestamp(), due or clock.timestamp())
            await store.execute(
                "INSERT INTO trusted_time VALUES (1, ?, ?) ON CONFLICT DO NOTHING", first, first
            )
        return cls(store)

    async def now(self) -> datetime:
        """Take a reading. It is never later than the wall clock."""

        async def work(tx: Transaction) -> float:
            await tx.lock("trusted time")
            ((trusted, before),) = await tx.all("SELECT trusted, wall FROM trusted_time")
            wall, seen = clock.timestamp(), min(self._steady() - self._read_at, MOST_SEEN_SECONDS)
            trusted = min(wall, before + seen, trusted + CATCH_UP * max(wall - before, 0))
            await tx.execute("UPDATE trusted_time SET trusted = ?, wall = ?", trusted, wall)
            self._read_at = self._steady()
            return float(trusted)

        now = datetime.fromtimestamp(await self._store.run(work), UTC)
        if not self._warned and (warning := await self.warning()):
            self._warned = True
            log.warning("%s", warning)
        return now

    async def last_wall_time(self) -> float:
        """What the wall clock said at the last reading, by any process."""
        ((wall,),) = await self._store.all("SELECT wall FROM trusted_time")
        return float(wall)

    async def warning(self) -> str | None:
        """What to tell the operator, if the wall clock is far ahead."""
        ((trusted,),) = await self._store.all(f"SELECT {LAST_TRUSTED_TIME}")
        since = datetime.fromtimestamp(trusted, UTC)
        if (ahead := clock.now() - since) < WORTH_A_WARNING:
            return None
        return (
            f"The clock is {ahead.days} days ahead of the store's own date, {since:%Y-%m-%d}, so "
            "records are deleted by that date. Correct the clock, or if it is right, run "
            "`offhook store trust-clock`."
        )

    async def accept_clock(self) -> None:
        """Trust the wall clock, on the operator's word that it is right."""
        now = clock.timestamp()
        await self._store.execute("UPDATE trusted_time SET trusted = ?, wall = ?", now, now)
