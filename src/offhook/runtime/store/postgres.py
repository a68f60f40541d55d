"""The store that several nodes share: PostgreSQL, through a pool of asyncpg connections."""

import asyncio
import hashlib
import itertools
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from offhook.errors import StoreError, UsageError, needs_extra
from offhook.runtime.store import WAIT_SECONDS, Conflict, Row, Store, T, Transaction, Work
from offhook.runtime.tasks import Tasks

with needs_extra("cluster", "A PostgreSQL store"):
    import asyncpg  # type: ignore[import-untyped]

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 10
RECLAIM_SECONDS = 1
QUEUE = 3  # so many slow works are a queue, and not just a long sweep
CACHED_STATEMENTS = 512

# A node that freezes or loses power must not keep its locks from the others.
_LET_GO_OF_THE_DEAD = f"""
    SET idle_in_transaction_session_timeout = '{WAIT_SECONDS}s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3
"""
_CLAIM = """
    SET lock_timeout = '1s';
    SELECT pg_advisory_lock{}(hashtext('offhook'), hashtext(current_schema()))
"""
_DRIVER_ERRORS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
)
_QUOTED_OR_PLACEHOLDER = re.compile(r"""'[^']*'|"[^"]*"|--.*|\?""")


class _Transaction(Transaction):
    def __init__(self, connection: asyncpg.Connection) -> None:
        super().__init__()
        self._connection = connection

    async def execute(self, sql: str, *args: object) -> int:
        status = await self._call(self._connection.execute, _numbered(sql), *args)
        changed = status.rpartition(" ")[2]  # "UPDATE 3", "INSERT 0 1", "CREATE TABLE"
        return int(changed) if changed.isdigit() else 0

    async def all(self, sql: str, *args: object) -> list[Row]:
        return list(map(tuple, await self._call(self._connection.fetch, _numbered(sql), *args)))

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        await self._call(self._connection.executemany, _numbered(sql), rows)

    async def script(self, sql: str) -> None:
        await self._call(self._connection.execute, sql)

    async def lock(self, key: str) -> None:
        number = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)
        await self.execute("SELECT pg_advisory_xact_lock(?)", number)

    async def _call(self, method: Callable[..., Awaitable[Any]], *args: object) -> Any:
        self.raise_if_failed()
        try:
            return await method(*args)
        except _DRIVER_ERRORS as error:
            self._failure = _translate(error)
            raise self._failure from error


class PostgresStore(Store):
    def __init__(self, url: str, pool: asyncpg.Pool) -> None:
        self._url, self._pool = url, pool
        self._now = asyncio.get_running_loop().time
        self._writing: list[float] = []  # when each work in progress began, oldest first
        self._claiming = Tasks()
        self._claim: asyncpg.Connection | None = None

    @classmethod
    async def open(cls, url: str) -> Self:
        try:
            pool = await asyncpg.create_pool(
                url,
                min_size=1,
                max_size=MAX_CONNECTIONS,
                max_inactive_connection_lifetime=0,
                timeout=WAIT_SECONDS,
                command_timeout=WAIT_SECONDS,
                statement_cache_size=CACHED_STATEMENTS,
                init=_prepare,
                reset=_keep_session,
            )
        except ValueError:  # its message would quote the URL, password and all
            raise StoreError("`database` is not a URL like postgresql://user@host/name.") from None
        except _DRIVER_ERRORS as error:
            raise _translate(error) from error
        return cls(url, pool)

    async def run(self, work: Work[T]) -> T:
        self._writing.append(began := self._now())
        try:
            return await self._transact("BEGIN ISOLATION LEVEL READ COMMITTED", work)
        finally:
            self._writing.remove(began)

    def lock_queue_seconds(self) -> float:
        return self._now() - self._writing[QUEUE - 1] if len(self._writing) >= QUEUE else 0.0

    async def read(self, work: Work[T]) -> T:
        return await self._transact("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work)

    async def all(self, sql: str, *args: object) -> list[Row]:
        return await self.read(lambda tx: tx.all(sql, *args))

    async def was_reloaded(self, tx: Transaction) -> bool:
        """Whether the rows were dumped and loaded again since this was last asked.

        One row holds the id of the transaction that wrote it. A reload writes it in another.
        """
        await tx.lock("written by")
        row = await tx.one("SELECT value = xmin::text FROM facts WHERE name = 'written by'")
        if row and row[0]:
            return False
        await tx.execute(
            "INSERT INTO facts VALUES ('written by', (txid_current() % 4294967296)::text)"
            " ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        )
        return row is not None

    async def claim(self, *, alone: bool) -> None:
        self._claiming.spawn(self._keep_claim(await self._take_claim(alone), alone))
        self.serves_alone = alone

    async def _take_claim(self, alone: bool) -> asyncio.Event:
        """The lock lasts as long as its connection. Returns the event of their loss."""
        lost = asyncio.Event()
        try:
            self._claim = claim = await asyncpg.connect(self._url, timeout=WAIT_SECONDS)
            claim.add_termination_listener(lambda _: lost.set())
            await claim.execute(
                f"{_LET_GO_OF_THE_DEAD};{_CLAIM.format('' if alone else '_shared')}"
            )
        except _DRIVER_ERRORS as error:
            self._drop_claim()
            if isinstance(error, asyncpg.LockNotAvailableError):
                raise UsageError(
                    "Another Offhook is serving from this database. Several can serve at once "
                    "only if every one of them has `nats` set, and none has [twilio]."
                ) from None
            raise _translate(error) from error
        return lost

    async def _keep_claim(self, lost: asyncio.Event, alone: bool) -> None:
        while True:
            await lost.wait()
            log.error("PostgreSQL is lost. Nothing can be stored until it is back.")
            while lost.is_set():
                await asyncio.sleep(RECLAIM_SECONDS)
                try:
                    lost = await self._take_claim(alone)
                except UsageError as rival:
                    log.error("%s", rival)
                except StoreError:
                    continue
            log.info("PostgreSQL is back.")

    def _drop_claim(self) -> None:
        if self._claim:
            self._claim.terminate()

    async def close(self) -> None:
        await self._claiming.close()
        self._drop_claim()
        await self._pool.close()

    async def _transact(self, begin: str, work: Work[T]) -> T:
        try:
            connection = await self._pool.acquire(timeout=WAIT_SECONDS)
        except _DRIVER_ERRORS as error:
            raise _translate(error) from error
        tx = _Transaction(connection)
        try:
            await tx.script(begin)
            result = await work(tx)
            await tx.script("COMMIT")
        except BaseException:
            with suppress(*_DRIVER_ERRORS):  # a dead connection has rolled back by itself
                await connection.execute("ROLLBACK")
            raise
        else:
            tx.committed()
            return result
        finally:
            with suppress(*_DRIVER_ERRORS):  # the pool replaces a connection that it cannot reuse
                await self._pool.release(connection)


async def _prepare(connection: asyncpg.Connection) -> None:
    await connection.execute(_LET_GO_OF_THE_DEAD)
    # SUM and AVG of integers are NUMERIC, which would otherwise arrive as Decimal.
    await connection.set_type_codec(
        "numeric",
        schema="pg_catalog",
        encoder=str,
        decoder=lambda text: float(text) if "." in text else int(text),
    )


async def _keep_session(connection: asyncpg.Connection) -> None:
    """No work leaves anything on its session, so the pool's reset would be a wasted round trip."""


@lru_cache(CACHED_STATEMENTS)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return _QUOTED_OR_PLACEHOLDER.sub(lambda m: f"${next(numbers)}" if m[0] == "?" else m[0], sql)


def _translate(error: Exception) -> StoreError:
    kind = Conflict if isinstance(error, asyncpg.UniqueViolationError) else StoreError
    # The details of an error, and the whole of a data error, quote the values.
    said = "" if isinstance(error, asyncpg.DataError) else str(error).partition("\n")[0]
    return kind(f"PostgreSQL: {said or type(error).__name__}")
