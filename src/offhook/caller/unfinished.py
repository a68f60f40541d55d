"""The report of a call that may never get to its end, as when its process is killed.

A call keeps putting off a job of its own. Once it stops, the job publishes what is on disk.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec

from offhook.caller.outcomes import not_reached
from offhook.caller.pending import Pending
from offhook.calls.report import CallReport, Outcome, with_outcomes
from offhook.calls.tasks import Task
from offhook.conversation.records.archive import Archive, as_kept
from offhook.errors import StoreError, UsageError
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

CLOSE_JOB = "close call"
LEASE_SECONDS = 30
"""A call whose process has been silent for this long has stopped."""
RENEW_SECONDS = 10

ReportSoFar = Callable[[Outcome | None], CallReport]
"""A call's report if it stopped now, given the outcome of the task in hand, if it has one."""


class UnfinishedCalls:
    def __init__(self, runtime: Runtime, archive: Archive, pending: Pending, records: bool) -> None:
        self._store, self._jobs = runtime.store, runtime.jobs
        self._archive, self._pending, self._records = archive, pending, records
        self._here: dict[str, ReportSoFar] = {}
        self._jobs.handle(CLOSE_JOB, self._close)

    async def expect(self, tx: Transaction, call: str, target: str, tasks: Iterable[Task]) -> None:
        """Give a call that is yet to be dialled a report, in case we stop before it is."""
        report = CallReport(
            id=call,
            direction="outbound",
            peer=target,
            started_at=clock.now(),
            counterpart="unknown",
            label="unverified",
            reasons=(),
        )
        await self._put_off(tx, with_outcomes(report, not_reached(tasks)))

    @asynccontextmanager
    async def watching(self, call: str, so_far: ReportSoFar) -> AsyncIterator[None]:
        """Keep a provisional report of the call while the block runs.

        Unless `finish` follows the block, the call is reported as stopped.
        """

        async def begin(tx: Transaction) -> None:
            if await self._archive.report(tx, call):  # whoever read it may have asked again
                raise UsageError(f"{call} has already been reported as ended. Nobody was dialled.")
            await put_off(tx)

        async def put_off(tx: Transaction) -> None:
            await self._put_off(tx, as_kept(so_far(None), recorded=False))

        async def renew() -> None:
            while True:
                await asyncio.sleep(RENEW_SECONDS)
                with suppress(StoreError):
                    await self._store.run(put_off)

        await self._store.run(begin)
        self._here[call], renewing = so_far, asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            del self._here[call]

    async def finish(self, report: CallReport, in_doubt: int | None) -> CallReport:
        """Keep a call's last report. For the task at `in_doubt`, what is on disk knows better."""

        async def work(tx: Transaction) -> CallReport:
            stored, last = await self._archive.report(tx, report.id), report
            if stored and in_doubt is not None and in_doubt < len(stored.outcomes):
                outcomes, noted = list(report.outcomes), stored.outcomes[in_doubt]
                if noted.status not in ("skipped", outcomes[in_doubt].status):
                    outcomes[in_doubt] = noted
                    last = with_outcomes(report, outcomes)
            await self._archive.write_call(tx, as_kept(last, recorded=self._records))
            await self._jobs.cancel(tx, CLOSE_JOB, report.id)
            return last

        return await self._store.run(work)

    async def forget(self, tx: Transaction, call: str) -> None:
        """Drop the provisional report of a call that was refused before it was dialled."""
        await self._jobs.cancel(tx, CLOSE_JOB, call)

    async def note(
        self, tx: Transaction, call: str, outcome: Outcome, bare: CallReport | None = None
    ) -> None:
        """Put a request's outcome in its call's stored report, or in `bare` if it has none."""
        stored = await self._archive.report(tx, call) or bare
        if so_far := self._here.get(call):
            report = as_kept(so_far(outcome), recorded=self._records)
            return await self._archive.write_call(tx, report, ended=False)
        statuses = [each.status for each in stored.outcomes] if stored else []
        if stored and "unknown" in statuses:
            outcomes = list(stored.outcomes)
            outcomes[statuses.index("unknown")] = outcome
            await self._archive.write_call(tx, with_outcomes(stored, outcomes))

    async def _put_off(self, tx: Transaction, report: CallReport) -> None:
        job, due = msgspec.to_builtins(report), clock.timestamp() + LEASE_SECONDS
        await self._jobs.enqueue(tx, CLOSE_JOB, job, due, report.id)

    async def _close(self, job: dict[str, Any]) -> None:
        last_heard = msgspec.convert(job, CallReport)
        if await self._pending.is_under_way(last_heard.id):  # the clock jumped, or it is stalled
            return await self._store.run(lambda tx: self._put_off(tx, last_heard))

        async def publish(tx: Transaction) -> None:
            stored = await self._archive.report(tx, last_heard.id)
            await self._archive.write_call(tx, stored or last_heard)

        await self._store.run(publish)
