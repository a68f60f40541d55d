"""Calls that are started now and followed later, from any process that shares the store."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Literal

import msgspec
from cachetools import FIFOCache
from msgspec import Struct, structs

from offhook.caller.caller import Caller
from offhook.caller.pending import AlreadyDone
from offhook.caller.platform import SWEEP_SECONDS
from offhook.caller.unfinished import LEASE_SECONDS, RENEW_SECONDS
from offhook.calls.events import Event
from offhook.calls.report import CallReport
from offhook.calls.tasks import Principal, Task
from offhook.calls.transcript import Turn
from offhook.conversation.ongoing import roll_call
from offhook.errors import OffhookError, StoreError, UsageError
from offhook.protocols import canonical
from offhook.protocols.atep.values import Money, new_id
from offhook.runtime import clock
from offhook.runtime.store import Transaction
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
FIRST_WAIT_SECONDS = 1
"""Long enough for most of the mistakes that are found before dialling."""
LONGEST_WAIT_SECONDS = 50
"""Under the minute after which proxies and MCP clients commonly give up."""

State = Literal["under_way", "ended", "not_placed", "lost"]

_ALREADY_DONE = "already_done"
"""How a call is stored that was not placed, and whose `problem` tells of an earlier one."""
_LOST = "We stopped during this call. Its tasks may have been done, so do not ask for them again."
_FAILED = "Offhook failed before it dialled. Its log says where."
_MIGRATIONS = [
    """
    CREATE TABLE background_calls (
        id TEXT PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,
        wanted TEXT NOT NULL,
        state TEXT NOT NULL,
        alive_until DOUBLE PRECISION NOT NULL,
        problem TEXT
    )
    """
]


class TooManyCalls(UsageError):
    """No more calls can be taken on just now."""


class KeyReused(UsageError):
    """An idempotency key came again with another call."""


class CallRequest(Struct, frozen=True):
    target: str
    tasks: tuple[Task, ...]
    principal: Principal | None = None
    card: str | None = None
    max_spend: Money | None = None
    despite: str | None = None


class BackgroundCall(Struct, frozen=True, kw_only=True):
    """A call as it stands. `events` come while it is under way, and `report` once it has ended."""

    id: str
    state: State
    done: bool = False
    problem: str | None = None
    events: tuple[Event, ...] = ()
    report: CallReport | None = None


class BackgroundCalls:
    def __init__(
        self, caller: Caller, tasks: Tasks, at_once: int, transcripts: int, notifies: bool
    ) -> None:
        self.caller, self._unfinished, self._notifies = caller, caller.platform.unfinished, notifies
        self._runtime, self._store = caller.platform.runtime, caller.platform.runtime.store
        self._tasks, self._at_once, self._draining = tasks, at_once, False
        self._transcripts: FIFOCache[str, tuple[Turn, ...]] = FIFOCache(transcripts)

    async def start(self, wanted: CallRequest, key: str | None = None) -> BackgroundCall:
        """Dial, unless a call was started with this `key`: then that one is returned."""
        key, digest = _digest(key or new_id("key")), _digest(wanted)
        if (call_id := await self._started_with(key, digest)) is None:
            if len(self._tasks) >= self._at_once:
                raise TooManyCalls(f"{self._at_once} calls are under way. Wait for one to end.")
            if not self._runtime.load.admits_call():
                raise TooManyCalls("This node is stopping, or overloaded. Ask again.")
            claimed: asyncio.Future[object] = asyncio.get_running_loop().create_future()
            self._tasks.spawn(self._run(wanted, key, digest, claimed))
            await asyncio.shield(claimed)
            call_id = await self._started_with(key, digest)
        if call := await self.follow(call_id or "", FIRST_WAIT_SECONDS):
            return call
        raise StoreError("The call could not be recorded, so nobody was dialled.")

    async def follow(self, call_id: str, seconds: float = 0) -> BackgroundCall | None:
        """Wait up to `seconds` for the call to end. None if there is no such call."""
        now = asyncio.get_running_loop().time
        until = now() + seconds
        while (call := await self._read(call_id)) and call.state == "under_way":
            if now() >= until or self._draining:
                everyone = await roll_call(self._runtime.bus, [self.caller.platform.archive.owner])
                events = next((each.events for each in everyone if each.id == call_id), ())
                return structs.replace(call, events=events)
            await asyncio.sleep(POLL_SECONDS)
        return call

    def drain(self) -> None:
        """Make every `follow` return at once from now on, as the node is stopping."""
        self._draining = True

    async def _started_with(self, key: str, digest: str) -> str | None:
        row = await self._store.one("SELECT id, wanted FROM background_calls WHERE key = ?", key)
        if row and row[1] != digest:
            raise KeyReused("That idempotency key was used for another call. Make a new one.")
        return str(row[0]) if row else None

    async def _read(self, call_id: str) -> BackgroundCall | None:
        """A call as it stands. What this returns counts as told to the user."""
        row = call_id.isprintable() and await self._store.one(
            "SELECT state, alive_until, problem FROM background_calls WHERE id = ?", call_id
        )
        if not row:
            return None
        state, alive_until, problem = row
        if state == _ALREADY_DONE:
            await self.caller.platform.pending.told_of(call_id)
            state = "not_placed"
        if state == "not_placed" or (state == "under_way" and clock.timestamp() < alive_until):
            return BackgroundCall(id=call_id, state=state, problem=problem)
        if (report := await self.caller.platform.archive.call(call_id, with_logs=False)) is None:
            return BackgroundCall(id=call_id, state="lost", problem=_LOST)
        await self.caller.told(report)
        transcript = self._transcripts.get(call_id, report.transcript)
        report = structs.replace(report, transcript=transcript, bundles=())
        return BackgroundCall(id=call_id, state="ended", done=report.done, report=report)

    async def _run(
        self, wanted: CallRequest, key: str, digest: str, claimed: asyncio.Future[object]
    ) -> None:
        """The key is on disk before anyone's phone rings, and only its first taker dials."""
        call_id = new_id("c")

        async def claim(tx: Transaction) -> int:
            if is_new := await tx.execute(
                "INSERT INTO background_calls VALUES (?, ?, ?, 'under_way', ?, NULL)"
                " ON CONFLICT DO NOTHING",
                *(call_id, key, digest, clock.timestamp() + LEASE_SECONDS),
            ):
                await self._unfinished.expect(tx, call_id, wanted.target, wanted.tasks)
            return is_new

        try:
            is_ours = await self._store.run(claim)
        finally:
            claimed.set_result(None)
        if is_ours:
            await self._place(call_id, wanted)

    async def _place(self, call_id: str, wanted: CallRequest) -> None:
        renewing = asyncio.create_task(self._renew(call_id))
        state, problem, report, events = "ended", None, None, list[Event]()

        async def record(tx: Transaction) -> None:
            await tx.execute(
                "UPDATE background_calls SET state = ?, problem = ? WHERE id = ?",
                *(state, problem, call_id),
            )
            if state != "ended":
                await self._unfinished.forget(tx, call_id)

        try:
            report = await self.caller.call(
                wanted.target,
                *wanted.tasks,
                principal=wanted.principal,
                card=wanted.card,
                max_spend=wanted.max_spend,
                despite=wanted.despite,
                on_event=events.append,
                call_id=call_id,
                tell_later=True,
            )
            if self._transcripts.maxsize:
                self._transcripts[call_id] = report.transcript
        except OffhookError as refusal:
            if events and isinstance(refusal, StoreError):  # only this may come after dialling
                raise
            state = _ALREADY_DONE if isinstance(refusal, AlreadyDone) else "not_placed"
            problem = str(refusal)
        except Exception:
            if events:
                raise
            log.exception("A call failed before it was placed.")
            state, problem = "not_placed", _FAILED
        finally:
            renewing.cancel()
            await self._store.run(record)
        if report and self._notifies:
            await self.caller.told(report)

    async def _renew(self, call_id: str) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            with suppress(StoreError):
                await self._store.execute(
                    "UPDATE background_calls SET alive_until = ? WHERE id = ?",
                    *(clock.timestamp() + LEASE_SECONDS, call_id),
                )


@asynccontextmanager
async def open_background_calls(
    caller: Caller, *, at_once: int, transcripts: int = 0, notifies: bool = False
) -> AsyncIterator[BackgroundCalls]:
    """Open the background calls. Leaving cuts short those under way, which keep their reports.

    An unrecorded call stores no words, so the latest `transcripts` are held in memory. Set
    `notifies` if a webhook tells the user of each call. Otherwise they are told when they read it.
    """
    runtime, tasks = caller.platform.runtime, Tasks()

    async def sweep() -> None:
        now = await runtime.trusted_time.now()
        before = now - timedelta(days=caller.platform.settings.retention_days)
        await runtime.store.execute(
            "DELETE FROM background_calls WHERE alive_until < ?", before.timestamp()
        )

    await runtime.store.migrate("background calls", _MIGRATIONS)
    runtime.jobs.every("sweep background calls", SWEEP_SECONDS, sweep)
    try:
        yield BackgroundCalls(caller, tasks, at_once, transcripts, notifies)
    finally:
        await tasks.close()


def _digest(value: object) -> str:
    return canonical.digest(msgspec.json.encode(value, order="sorted"))
