"""Copies of a SQLite store: to a backup folder, or into PostgreSQL."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from offhook.errors import StoreError, UsageError
from offhook.runtime import clock
from offhook.runtime.context import SQLITE_FILE
from offhook.runtime.files import PRIVATE_FILE
from offhook.runtime.store import WAIT_SECONDS, Store, Transaction
from offhook.runtime.store.restoring import mark_backup
from offhook.runtime.store.sqlite import claim_file

MOVED_FILE = "moved-to-postgresql.db"
BATCH_ROWS = 500


def back_up(data: Path, folder: Path) -> None:
    """Make `folder` a copy of the data folder, as of one moment. A server may be running."""
    if folder.exists():
        raise UsageError(f"{folder} exists. Name a new folder.")
    if folder.resolve().is_relative_to(data.resolve()):
        raise UsageError(f"A backup cannot go inside {data}, which is what it copies.")
    with _opened(data) as source:
        try:
            _write_backup(source, data, folder)
        except (OSError, sqlite3.Error) as error:
            why = getattr(error, "strerror", None) or error
            raise StoreError(f"No backup was written to {folder}: {why}.") from error


def _write_backup(source: sqlite3.Connection, data: Path, folder: Path) -> None:
    began = clock.timestamp()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Under another name until it is whole, so that half a backup is never taken for one.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as drafts:
        draft = Path(drafts, "data")
        try:
            shutil.copytree(data, draft, ignore=shutil.ignore_patterns(f"{SQLITE_FILE}*"))
        except shutil.Error as errors:  # a list of (source, target, why)
            raise OSError(errors.args[0][0][2]) from errors
        (draft / SQLITE_FILE).touch(PRIVATE_FILE)
        with closing(sqlite3.connect(draft / SQLITE_FILE)) as copy:
            source.backup(copy)
            mark_backup(copy, began)
        draft.rename(folder)


async def move(data: Path, target: Store) -> dict[str, int]:
    """Copy every table to an empty PostgreSQL store, all or nothing. Returns each one's rows.

    The SQLite file is kept, under a name that nothing opens.
    """
    with _opened(data) as source, closing(claim_file(data / SQLITE_FILE)):
        try:  # which leaves one file, and works only if no other process has it open
            source.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError:
            raise UsageError(f"Another process is using the store in {data}. Stop it.") from None
        source.execute("BEGIN EXCLUSIVE")
        rows = await target.run(lambda tx: _copy(source, tx))
        (data / SQLITE_FILE).replace(data / MOVED_FILE)
    return rows


async def _copy(source: sqlite3.Connection, tx: Transaction) -> dict[str, int]:
    await tx.lock("migrations")
    if await tx.one("SELECT 1 FROM pg_tables WHERE schemaname = current_schema()"):
        raise UsageError("The PostgreSQL database already has tables. Give an empty one.")
    # The store's SQL is portable, so SQLite's record of how it made a table serves for both.
    schema = source.execute(
        "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
        " ORDER BY rowid"
    ).fetchall()
    for _, _, sql in schema:
        await tx.script(sql)
    return {name: await _copy_rows(source, tx, name) for kind, name, _ in schema if kind == "table"}


async def _copy_rows(source: sqlite3.Connection, tx: Transaction, table: str) -> int:
    cursor, count = source.execute(f"SELECT * FROM {table}"), 0
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(cursor.description))})"
    while rows := cursor.fetchmany(BATCH_ROWS):
        await tx.many(insert, rows)
        count += len(rows)
    return count


@contextmanager
def _opened(data: Path) -> Iterator[sqlite3.Connection]:
    path = data / SQLITE_FILE
    if not path.is_file():
        raise UsageError(f"There is no SQLite store in {data}.")
    try:
        with closing(sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)) as source:
            yield source
    except sqlite3.Error as error:
        raise StoreError(f"The store at {path} cannot be copied: {error}") from error
