"""The services that every role is handed."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from offhook.runtime.bus import Bus, MemoryBus
from offhook.runtime.files import PRIVATE_FOLDER
from offhook.runtime.jobs import Jobs
from offhook.runtime.limits import Limiter, MemoryLimiter
from offhook.runtime.load import Load
from offhook.runtime.net.addresses import Networks, client_address
from offhook.runtime.net.fetch import Fetcher, FetchSettings, Resolver
from offhook.runtime.net.mail import MailSettings, Outbox
from offhook.runtime.shared_settings import SharedSettings, open_facts
from offhook.runtime.store import Store
from offhook.runtime.store.restoring import notice_reload
from offhook.runtime.store.sqlite import SqliteStore
from offhook.runtime.tasks import Tasks
from offhook.runtime.trusted_time import TrustedTime

SQLITE_FILE = "offhook.db"

T = TypeVar("T")


@dataclass(kw_only=True)
class Runtime:
    data: Path
    public_url: str  # with no slash at its end
    store: Store
    jobs: Jobs
    trusted_time: TrustedTime
    limiter: Limiter
    bus: Bus
    load: Load
    fetcher: Fetcher
    outbox: Outbox
    tasks: Tasks
    trusted_proxies: Networks
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run in the background until done, or until the runtime closes. A failure is logged."""
        return self.tasks.spawn(coroutine)

    def client_address(self, peer: str, headers: Mapping[str, str]) -> str:
        """Whom to count a request against, given the host at the other end of its socket."""
        return client_address(peer, headers, self.trusted_proxies)


@asynccontextmanager
async def open_runtime(
    data: Path,
    public_url: str,
    *,
    database: str | None = None,
    nats: str | None = None,
    fetch: FetchSettings | None = None,
    mail: MailSettings | None = None,
    trusted_proxies: Iterable[str] = (),
    resolver: Resolver | None = None,
) -> AsyncIterator[Runtime]:
    """Open the services. The store is SQLite in `data`, unless `database` is a PostgreSQL URL.

    The bus and the limiter are this process's own, unless `nats` is a NATS URL.
    """
    data.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    async with AsyncExitStack() as stack:
        store = await open_store(data, database)
        stack.push_async_callback(store.close)
        fetcher = Fetcher(fetch or FetchSettings(), resolver)
        stack.push_async_callback(fetcher.close)
        tasks, facts = Tasks(), await open_facts(store)
        bus, limiter = (
            await _join_nats(nats, facts, stack) if nats else (MemoryBus(tasks), MemoryLimiter())
        )
        stack.push_async_callback(tasks.close)
        jobs = await Jobs.open(store)
        stack.push_async_callback(jobs.close)
        trusted_time = await TrustedTime.open(store)
        last_seen = await trusted_time.last_wall_time()
        jobs.clock_was(last_seen)
        await notice_reload(store, last_seen)
        if nats:
            jobs.watch()
        yield Runtime(
            data=data,
            public_url=public_url.rstrip("/"),
            store=store,
            jobs=jobs,
            trusted_time=trusted_time,
            limiter=limiter,
            bus=bus,
            load=Load(store, tasks),
            fetcher=fetcher,
            outbox=await Outbox.open(store, jobs, mail, fetcher),
            tasks=tasks,
            trusted_proxies=Networks(trusted_proxies),
        )


async def _join_nats(url: str, facts: SharedSettings, stack: AsyncExitStack) -> tuple[Bus, Limiter]:
    from offhook.runtime.bus.nats import NatsBus
    from offhook.runtime.bus.nats_limits import NatsLimiter

    bus = await NatsBus.open(url, await facts.settle("deployment", secrets.token_hex(16)))
    stack.push_async_callback(bus.close)
    return bus, await NatsLimiter.open(bus)


async def open_store(data: Path, database: str | None) -> Store:
    if database is None:
        return await SqliteStore.open(data / SQLITE_FILE)
    from offhook.runtime.store.postgres import PostgresStore

    return await PostgresStore.open(database)
