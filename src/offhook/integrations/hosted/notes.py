"""Where interrupted work had got to, and which call each of the business's records backs."""

from datetime import datetime
from typing import TypeVar

import msgspec

from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

_MIGRATIONS = [
    """
    CREATE TABLE hosted_notes (
        owner TEXT NOT NULL,
        key TEXT NOT NULL,
        saved_at DOUBLE PRECISION NOT NULL,
        note BYTEA NOT NULL,
        PRIMARY KEY (owner, key)
    )
    """
]

T = TypeVar("T")


class Checkpoints:
    def __init__(self, store: Store, owner: str) -> None:
        self._store, self._owner = store, owner

    @staticmethod
    async def migrate(store: Store) -> None:
        await store.migrate("hosted", _MIGRATIONS)

    async def load(self, key: str, shape: type[T]) -> T | None:
        row = await self._store.one(
            "SELECT note FROM hosted_notes WHERE owner = ? AND key = ?", self._owner, key
        )
        return None if row is None else msgspec.json.decode(row[0], type=shape)

    async def save(self, key: str, note: object) -> None:
        await self._store.execute(
            "INSERT INTO hosted_notes VALUES (?, ?, ?, ?) ON CONFLICT (owner, key)"
            " DO UPDATE SET saved_at = excluded.saved_at, note = excluded.note",
            *(self._owner, key, clock.timestamp(), msgspec.json.encode(note)),
        )

    async def save_once(self, key: str, note: str) -> str:
        """Save it unless the key has one already, and return whichever stands."""
        await self._store.execute(
            "INSERT INTO hosted_notes VALUES (?, ?, ?, ?) ON CONFLICT (owner, key) DO NOTHING",
            *(self._owner, key, clock.timestamp(), msgspec.json.encode(note)),
        )
        return await self.load(key, str) or note

    async def drop(self, key: str) -> None:
        await self._store.execute(
            "DELETE FROM hosted_notes WHERE owner = ? AND key = ?", self._owner, key
        )

    async def forget(self, tx: Transaction, before: datetime) -> None:
        await tx.execute(
            "DELETE FROM hosted_notes WHERE owner = ? AND saved_at < ?",
            *(self._owner, before.timestamp()),
        )
