"""Whether a store was restored from a backup, and so may lack what happened since."""

import sqlite3
from datetime import UTC, datetime

from offhook.runtime.store import Store, Transaction

# A store that is restored twice before it is checked keeps the earlier time.
_MARK = "INSERT INTO facts VALUES ('restored', ?) ON CONFLICT DO NOTHING"


def mark_backup(copy: sqlite3.Connection, at: float) -> None:
    """Mark a copy as a backup, so that whoever opens it is known to have restored it."""
    if copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'facts'").fetchall():  # it has served
        with copy:
            copy.execute(_MARK, (str(at),))


async def mark_restored(store: Store, since: float) -> None:
    await store.execute(_MARK, str(since))


async def notice_reload(store: Store, since: float) -> None:
    """Mark a store that was loaded from a dump, which no command of ours made."""

    async def work(tx: Transaction) -> None:
        if await store.was_reloaded(tx):
            await tx.execute(_MARK, str(since))

    await store.run(work)


async def restored_since(store: Store) -> datetime | None:
    """The time from which records may be missing, until someone has checked the gap."""
    row = await store.one("SELECT value FROM facts WHERE name = 'restored'")
    return datetime.fromtimestamp(float(row[0]), UTC) if row else None


async def restore_warning(store: Store) -> str | None:
    """What to tell staff, while the gap is unchecked."""
    if (since := await restored_since(store)) is None:
        return None
    return (
        f"The store was restored from a backup, so what was booked, moved or cancelled after "
        f"{since:%Y-%m-%d %H:%M} UTC may be missing. New bookings and moves go to a person. "
        "Enter what is missing, then run `offhook store checked`."
    )


async def mark_checked(store: Store) -> bool:
    """Record that the gap has been checked. False if there was none."""
    return bool(await store.execute("DELETE FROM facts WHERE name = 'restored'"))
