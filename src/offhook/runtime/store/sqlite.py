"""The default store: one SQLite file, with grouped commits.

Statements take microseconds, so they run on the event loop. Only the commit, with its fsync, goes
to a thread. Work that arrives meanwhile forms the next group, each piece in its own savepoint,
and nobody hears an outcome until the group is on disk. Reads use a second connection, which
sees only what is committed.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from offhook.errors import StoreError, UsageError
from offhook.runtime.files import PRIVATE_FILE, PRIVATE_FOLDER
from offhook.runtime.store import WAIT_SECONDS, Conflict, Row, Store, T, Transaction, Work

MAX_GROUP = 256  # pieces of work in one commit, which bounds how long the loop is held
MAX_WAITING = 10_000
CACHED_STATEMENTS = 512
LOCK_RETRY_SECONDS = 0.002

_UNIQUE = {sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY}
_DRIVER_ERRORS = (sqlite3.Error, OverflowError, UnicodeEncodeError)  # the last two: bad arguments


class _Transaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    async def execute(self, sql: str, *args: object) -> int:
        return max(self._query(sql, args)[0], 0)

    async def all(self, sql: str, *args: object) -> list[Row]:
        return self._query(sql, args)[1]

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        for row in rows:
            self._query(sql, row)

    async def script(self, sql: str) -> None:
        # `executescript` would commit the open transaction.
        statement = ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self._query(statement, ())
                statement = ""
        self._query(statement, ())

    async def lock(self, key: str) -> None:
        """SQLite's one writer already holds every key."""

    def perform(self, work: Work[T]) -> T:
        """Run `work` to its end. None of our statements suspends, so one step is enough."""
        steps = work(self).__await__()
        try:
            next(steps)
        except StopIteration as finished:
            self.raise_if_failed()
            result: T = finished.value
            return result
        steps.close()
        raise RuntimeError("a transaction's work may await nothing but its `tx`")

    def _query(self, sql: str, args: Sequence[object]) -> tuple[int, list[Row]]:
        self.raise_if_failed()
        try:
            cursor = self._connection.execute(sql, args)
            rows = cursor.fetchall()
        except _DRIVER_ERRORS as error:
            self._failure = _translate(error)
            raise self._failure from error
        return cursor.rowcount, rows


@dataclass(slots=True)
class _Piece:
    work: Work[Any]
    tx: _Transaction
    outcome: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    result: Any = None
    error: BaseException | None = None

    def settle(self) -> None:
        if self.error is None:
            self.tx.committed()
        if self.outcome.cancelled():
            return
        if self.error is None:
            self.outcome.set_result(self.result)
        else:
            self.outcome.set_exception(self.error)


class SqliteStore(Store):
    def __init__(self, path: Path, writer: sqlite3.Connection, reader: sqlite3.Connection) -> None:
        self._path = path
        self._claim = ExitStack()
        self._scrubbing = asyncio.Lock()
        self._writer = writer
        self._reader = reader
        self._thread = ThreadPoolExecutor(1, "offhook-commit")
        self._waiting: deque[_Piece] = deque()
        self._writing: asyncio.Task[None] | None = None
        self._closed = False

    @classmethod
    async def open(cls, path: Path) -> Self:
        try:
            path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            # SQLite gives its log the same mode. Never reopen an existing file here: closing
            # any descriptor of it would drop this process's locks.
            with suppress(FileExistsError):
                path.touch(PRIVATE_FILE, exist_ok=False)
            writer, reader = await asyncio.to_thread(_connect, path)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store at {path} cannot be opened: {error}") from error
        return cls(path, writer, reader)

    async def run(self, work: Work[T]) -> T:
        if self._closed:
            raise StoreError("The store is closed.")
        if len(self._waiting) >= MAX_WAITING:
            raise StoreError("The store has more work waiting than it can take.")
        piece = _Piece(work, _Transaction(self._writer))
        self._waiting.append(piece)
        if self._writing is None:
            self._writing = asyncio.create_task(self._write())
        try:
            result: T = await piece.outcome
        finally:
            piece.outcome.cancel()  # work that nobody waits for is not started
        return result

    async def read(self, work: Work[T]) -> T:
        tx = _Transaction(self._reader)
        await tx.execute("BEGIN")
        try:
            result = tx.perform(work)
        finally:
            self._reader.rollback()
        tx.committed()
        return result

    async def all(self, sql: str, *args: object) -> list[Row]:
        return await _Transaction(self._reader).all(sql, *args)

    async def scrub(self) -> None:
        """Empty the write-ahead log, which keeps old copies of the pages that were cleared."""
        async with self._scrubbing:  # a checkpoint does not wait for another, but fails
            await asyncio.to_thread(_empty_log, self._path)

    async def claim(self, *, alone: bool) -> None:
        self._claim = claim_file(self._path)
        self.serves_alone = True

    async def close(self) -> None:
        self._closed = True
        if self._writing:
            await asyncio.shield(self._writing)
        self._thread.shutdown()
        self._reader.close()
        self._writer.close()
        self._claim.close()

    async def _write(self) -> None:
        try:
            while self._waiting:
                group = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_GROUP))]
                try:
                    await self._commit(group)
                except sqlite3.Error as error:
                    with suppress(sqlite3.Error):
                        self._writer.rollback()
                    for piece in group:
                        piece.error = _translate(error)
                for piece in group:
                    piece.settle()
        finally:
            self._writing = None

    async def _commit(self, group: list[_Piece]) -> None:
        await self._begin()
        for piece in group:
            self._perform(piece)
        if all(piece.error for piece in group):
            self._writer.rollback()
        else:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._writer.commit)

    async def _begin(self) -> None:
        try:
            self._writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:  # another process is writing: wait for it off the loop
            await asyncio.get_running_loop().run_in_executor(
                self._thread, _execute_when_free, self._writer, "BEGIN IMMEDIATE"
            )

    def _perform(self, piece: _Piece) -> None:
        if piece.outcome.cancelled():
            return
        self._writer.execute("SAVEPOINT work")
        try:
            piece.result = piece.tx.perform(piece.work)
        except BaseException as error:  # whatever it is, it belongs to the work's caller
            if not self._writer.in_transaction:  # a full disk makes SQLite drop the whole group
                raise sqlite3.OperationalError(error.__cause__ or error) from error
            piece.error = error
            self._writer.execute("ROLLBACK TO work")
        self._writer.execute("RELEASE work")


def claim_file(path: Path) -> ExitStack:
    """Lock a SQLite file for one server, until the result is closed or this process dies."""
    from filelock import FileLock, Timeout

    claim = ExitStack()
    try:
        claim.enter_context(FileLock(f"{path}.lock", timeout=0, mode=PRIVATE_FILE))
    except Timeout:
        raise UsageError(
            f"Another Offhook is serving from {path.parent}. Stop it first. Several can serve "
            "at once only with `database` and `nats` set."
        ) from None
    return claim


def _connect(path: Path) -> tuple[sqlite3.Connection, sqlite3.Connection]:
    writer, reader = (
        sqlite3.connect(
            path,
            timeout=timeout,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=CACHED_STATEMENTS,
        )
        for timeout in (0, WAIT_SECONDS)  # with a write-ahead log, a reader waits only for recovery
    )
    for pragma in (
        "journal_mode = WAL",
        "synchronous = FULL",
        "secure_delete = ON",
        "foreign_keys = ON",
        "temp_store = MEMORY",
    ):
        _execute_when_free(writer, f"PRAGMA {pragma}")
    reader.execute("PRAGMA query_only = ON")
    return writer, reader


def _empty_log(path: Path) -> None:
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as connection:
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.Error as error:
        raise _translate(error) from error
    if busy:
        raise StoreError("SQLite: another process is reading, so the log cannot be emptied yet.")


def _execute_when_free(connection: sqlite3.Connection, sql: str) -> None:
    # SQLite's own wait backs off to 100 ms, so it would rarely find a busy server's brief gaps.
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute(sql)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(LOCK_RETRY_SECONDS)


def _translate(error: Exception) -> StoreError:
    kind = Conflict if getattr(error, "sqlite_errorcode", None) in _UNIQUE else StoreError
    return kind(f"SQLite: {error}")
