"""Whole transactions in portable SQL, on SQLite or PostgreSQL.

A transaction is a function: `async def work(tx)`. It awaits nothing but `tx`, so that SQLite can
run many of them back to back and make them durable with one fsync.

PostgreSQL runs them side by side (READ COMMITTED). Guard an invariant with a constraint, a row
version or `tx.lock`, never with SQLite's single writer.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from offhook.errors import StoreError

log = logging.getLogger(__name__)

WAIT_SECONDS = 10  # for another process's lock, a connection or one statement

T = TypeVar("T")
Row = tuple[Any, ...]
Work = Callable[["Transaction"], Awaitable[T]]


class Conflict(StoreError):
    """A unique constraint refused the work. Catch it around `run`, not inside the work."""


class Transaction(ABC):
    """One transaction. Statements take `?` placeholders, and one that fails rolls it all back."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] = []
        self._failure: StoreError | None = None

    @abstractmethod
    async def execute(self, sql: str, *args: object) -> int:
        """Run a statement and return how many rows it changed."""

    @abstractmethod
    async def all(self, sql: str, *args: object) -> list[Row]: ...

    @abstractmethod
    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row of arguments."""

    @abstractmethod
    async def script(self, sql: str) -> None:
        """Run statements separated by semicolons."""

    @abstractmethod
    async def lock(self, key: str) -> None:
        """Wait until no other transaction holds `key`, and hold it to the end of this one."""

    async def one(self, sql: str, *args: object) -> Row | None:
        rows = await self.all(sql, *args)
        return rows[0] if rows else None

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call `callback` once this work is durable, and never if it is rolled back."""
        self._callbacks.append(callback)

    def raise_if_failed(self) -> None:
        """For stores: raise if a statement has failed, even if the work caught its error."""
        if self._failure:
            raise self._failure

    def committed(self) -> None:
        """For stores: run the `after_commit` callbacks. The work is durable, whatever they do."""
        for callback in self._callbacks:
            try:
                callback()
            except Exception:
                log.exception("a callback failed after its commit")


class Store(ABC):
    serves_alone = False
    """No other process serves from it, so what a server alone writes may be kept in memory too."""

    @abstractmethod
    async def run(self, work: Work[T]) -> T:
        """Do `work` atomically, and return once it is durable. An exception rolls it back.

        If the wait is cancelled, or the database is lost during the commit, the work may have
        been done. Only reading tells.
        """

    @abstractmethod
    async def read(self, work: Work[T]) -> T:
        """Do read-only `work` on one snapshot of what is committed."""

    @abstractmethod
    async def all(self, sql: str, *args: object) -> list[Row]:
        """The rows of one read-only query."""

    @abstractmethod
    async def claim(self, *, alone: bool) -> None:
        """Serve from this store until it closes. Refused if we or another server must be alone."""

    @abstractmethod
    async def close(self) -> None: ...

    def lock_queue_seconds(self) -> float:
        """How long several works have now been held up, in a queue that an empty one would skip."""
        return 0.0

    async def was_reloaded(self, tx: Transaction) -> bool:
        """Whether its rows were dumped and loaded again since this was last asked."""
        return False

    async def scrub(self) -> None:  # noqa: B027
        """Erase what is left on disk of deleted rows, where that is ours to do."""

    async def one(self, sql: str, *args: object) -> Row | None:
        rows = await self.all(sql, *args)
        return rows[0] if rows else None

    async def execute(self, sql: str, *args: object) -> int:
        return await self.run(lambda tx: tx.execute(sql, *args))

    async def migrate(self, owner: str, steps: Sequence[str]) -> None:
        """Apply those of `owner`'s steps that the store has not had. Steps are only ever added."""

        async def work(tx: Transaction) -> None:
            await tx.lock("migrations")
            await tx.script(
                "CREATE TABLE IF NOT EXISTS migrations (owner TEXT PRIMARY KEY, steps BIGINT)"
            )
            (done,) = await tx.one("SELECT steps FROM migrations WHERE owner = ?", owner) or (0,)
            if done > len(steps):
                raise StoreError(
                    f"The store was written by a newer release of Offhook: its {owner} tables are "
                    f"at version {done}, and this release knows {len(steps)}. Upgrade Offhook."
                )
            for number, step in enumerate(steps[done:], done + 1):
                await tx.script(step)
                await tx.execute(
                    "INSERT INTO migrations VALUES (?, ?)"
                    " ON CONFLICT (owner) DO UPDATE SET steps = excluded.steps",
                    owner,
                    number,
                )

        await self.run(work)
