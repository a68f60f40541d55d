"""One table of leased jobs, for every retry and all periodic work.

A job is enqueued in the transaction that causes it, so both happen or neither. It runs at least
once: a handler must be safe to repeat, and it gives up on a hopeless job by returning.
"""

import asyncio
import logging
import math
import random
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple, Self

import msgspec

from offhook.errors import StoreError
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

LEASE_SECONDS = 30  # how long a dead process keeps a job; a live one renews
RENEW_SECONDS = 10
FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 3600
RESCAN_SECONDS = 300  # finds what other processes enqueued; our own jobs wake us at once
WATCH_SECONDS = 1  # the same, where other processes are to be expected
CLOCK_STEP_SECONDS = 60
MAX_RUNNING = 64

Handler = Callable[[dict[str, Any]], Awaitable[object]]

# While a job runs, `due` is the end of its lease, and `again` is when its replacement is due.
_MIGRATIONS = [
    """
    CREATE TABLE jobs (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        payload BYTEA NOT NULL,
        due DOUBLE PRECISION NOT NULL,
        again DOUBLE PRECISION,
        attempts BIGINT NOT NULL DEFAULT 0,
        lease TEXT,
        PRIMARY KEY (kind, key)
    );
    CREATE INDEX jobs_due ON jobs (kind, due)
    """
]
_INSERT = "INSERT INTO jobs (kind, key, payload, due) VALUES (?, ?, ?, ?) ON CONFLICT (kind, key)"
_STILL_OURS = "kind = ? AND key = ? AND lease = ?"


class _Job(NamedTuple):
    kind: str
    key: str
    lease: str
    payload: bytes
    attempts: int

    @property
    def claim(self) -> tuple[str, str, str]:
        return self.kind, self.key, self.lease


class Jobs:
    """The job queue. A process takes only the kinds that it handles, and leaves the rest."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._handlers: dict[str, Handler] = {}
        self._periods: dict[str, float] = {}
        self._unscheduled: set[str] = set()
        self._wake = asyncio.Event()
        self._asleep_until = math.inf
        self._running = Tasks()
        self._dispatcher = Tasks()
        self._rescan_seconds = RESCAN_SECONDS
        self._steady = asyncio.get_running_loop().time
        self._clock_offset = clock.timestamp() - self._steady()
        self.failures = 0

    @classmethod
    async def open(cls, store: Store) -> Self:
        await store.migrate("jobs", _MIGRATIONS)
        return cls(store)

    async def close(self) -> None:
        """Stop. Jobs that were running are handed back, to run again at the next start."""
        await self._dispatcher.close()
        await self._running.close()

    def clock_was(self, timestamp: float) -> None:
        """Note the clock's last reading before this start, so that no job waits if it went back."""
        self._clock_offset = max(self._clock_offset, timestamp - self._steady())

    def watch(self) -> None:
        """Look often for jobs that another process enqueued or left behind."""
        self._rescan_seconds = WATCH_SECONDS
        self._wake.set()

    def handle(self, kind: str, handler: Handler) -> None:
        """Run jobs of this kind here. One that raises is tried again, later each time."""
        if not self._handlers:
            self._dispatcher.spawn(self._dispatch())
        self._handlers[kind] = handler
        self._wake.set()

    def every(self, kind: str, seconds: float, handler: Callable[[], Awaitable[object]]) -> None:
        """Run `handler` now and then `seconds` after each run, once among all processes.

        The schedule is in the store, so a restart neither repeats nor postpones a run.
        """
        self._periods[kind] = seconds
        self._unscheduled.add(kind)
        self.handle(kind, lambda _: handler())

    async def enqueue(
        self,
        tx: Transaction,
        kind: str,
        payload: dict[str, Any],
        at: datetime | float | None = None,
        key: str | None = None,
    ) -> None:
        """Add a job, due now or `at`. It replaces one of the same kind and key.

        If that one is running, it finishes first.
        """
        due = at.timestamp() if isinstance(at, datetime) else at or clock.timestamp()
        await tx.execute(
            f"{_INSERT} DO UPDATE SET payload = excluded.payload, again = excluded.due,"
            " attempts = 0, due = CASE WHEN jobs.lease IS NULL THEN excluded.due ELSE jobs.due END",
            kind,
            secrets.token_hex() if key is None else key,
            msgspec.json.encode(payload),
            due,
        )
        tx.after_commit(lambda: self._wake_by(due))

    async def cancel(self, tx: Transaction, kind: str, key: str) -> None:
        """Remove a job. If it is running it is not interrupted, but it is not retried."""
        await tx.execute("DELETE FROM jobs WHERE kind = ? AND key = ?", kind, key)

    def _wake_by(self, due: float) -> None:
        if due < self._asleep_until:
            self._wake.set()

    async def _dispatch(self) -> None:
        failures = 0
        while True:
            self._wake.clear()
            self._asleep_until = math.inf
            try:
                await self._follow_clock()
                await self._schedule_periodic()
                pause = min(await self._start_due(), self._rescan_seconds)
                failures = 0
            except StoreError as error:
                failures += 1
                pause = min(_backoff(failures), LEASE_SECONDS, 5 * self._rescan_seconds)
                log.warning("jobs are waiting for the store: %s", error)
            self._asleep_until = clock.timestamp() + pause
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._wake.wait()

    async def _follow_clock(self) -> None:
        offset = clock.timestamp() - self._steady()
        step = offset - self._clock_offset
        if abs(step) > CLOCK_STEP_SECONDS:
            log.warning("The clock has jumped by %+.0f s.", step)
            if step < 0:  # each job keeps the wait that it had left
                await self._store.execute(
                    "UPDATE jobs SET due = due + ? WHERE due > ?",
                    *(step, clock.timestamp() - step - CLOCK_STEP_SECONDS),
                )
        self._clock_offset = offset

    async def _schedule_periodic(self) -> None:
        for kind in list(self._unscheduled):
            now = clock.timestamp()
            await self._store.execute(
                f"{_INSERT} DO UPDATE SET due = excluded.due"
                " WHERE jobs.lease IS NULL AND jobs.due > ?",  # the period was shortened
                *(kind, "", b"{}", now, now + self._periods[kind]),
            )
            self._unscheduled.remove(kind)

    async def _start_due(self) -> float:
        """Start the jobs that are due, and return the seconds until it is worth looking again."""
        kinds = list(self._handlers)
        ours = f"kind IN ({', '.join('?' * len(kinds))})"
        first = await self._store.one(
            f"SELECT due FROM jobs WHERE {ours} ORDER BY due LIMIT 1", *kinds
        )
        now, room = clock.timestamp(), MAX_RUNNING - len(self._running)
        if first is None or not room:
            return RESCAN_SECONDS
        if first[0] > now:
            return float(first[0] - now)
        # The outer `due <= ?` is checked again if another node changes the row first.
        claim = (
            "UPDATE jobs SET lease = ?, due = ?, again = NULL, attempts = attempts + 1"
            " WHERE due <= ? AND (kind, key) IN"
            f" (SELECT kind, key FROM jobs WHERE due <= ? AND {ours} ORDER BY due LIMIT ?)"
            " RETURNING kind, key, lease, payload, attempts"
        )
        args = (secrets.token_hex(), now + LEASE_SECONDS, now, now, *kinds, room)
        for row in await self._store.run(lambda tx: tx.all(claim, *args)):
            self._running.spawn(self._run(_Job(*row))).add_done_callback(lambda _: self._wake.set())
        return 0

    async def _run(self, job: _Job) -> None:
        renewing = asyncio.create_task(self._renew(job))
        period = self._periods.get(job.kind)
        pause: float | None = FIRST_RETRY_SECONDS  # if it is cancelled
        attempts = job.attempts
        try:
            await self._handlers[job.kind](msgspec.json.decode(job.payload))
            pause, attempts = period, 0
        except Exception:
            self.failures += 1
            pause = min(_backoff(attempts), period or math.inf)
            log.exception("job %s failed on attempt %d; next in %.0f s", job.kind, attempts, pause)
        finally:
            renewing.cancel()
            await self._release(job, pause, attempts)

    async def _renew(self, job: _Job) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(StoreError):
                await self._store.execute(
                    f"UPDATE jobs SET due = ? WHERE {_STILL_OURS}",
                    clock.timestamp() + LEASE_SECONDS,
                    *job.claim,
                )

    async def _release(self, job: _Job, pause: float | None, attempts: int) -> None:
        """End the lease. The job is due again after `pause`, or is finished if that is None."""

        async def work(tx: Transaction) -> None:
            if pause is None:
                await tx.execute(
                    f"DELETE FROM jobs WHERE {_STILL_OURS} AND again IS NULL", *job.claim
                )
            await tx.execute(
                "UPDATE jobs SET lease = NULL, due = COALESCE(again, ?),"
                f" attempts = CASE WHEN attempts < ? THEN attempts ELSE ? END WHERE {_STILL_OURS}",
                *(clock.timestamp() + (pause or 0), attempts, attempts, *job.claim),
            )

        try:
            await self._store.run(work)
        except StoreError as error:
            log.warning("job %s will run again when its lease ends: %s", job.kind, error)


def _backoff(failures: int) -> float:
    """Doubling, with jitter so that jobs that failed together do not retry together."""
    doublings = min(failures - 1, LONGEST_RETRY_SECONDS.bit_length())
    return min(FIRST_RETRY_SECONDS << doublings, LONGEST_RETRY_SECONDS) * random.uniform(0.75, 1)
