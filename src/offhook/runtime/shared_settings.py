"""Settings that every node on a store must share. The first value stored is kept."""

from offhook.runtime.store import Store

_MIGRATIONS = ["CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)"]


async def open_facts(store: Store) -> "SharedSettings":
    await store.migrate("facts", _MIGRATIONS)
    return SharedSettings(store)


class SharedSettings:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def settle(self, name: str, proposal: str) -> str:
        """The stored value of a setting. If there is none, `proposal` is stored and returned."""
        while not (row := await self._store.one("SELECT value FROM facts WHERE name = ?", name)):
            await self._store.execute(
                "INSERT INTO facts VALUES (?, ?) ON CONFLICT DO NOTHING", name, proposal
            )
        return str(row[0])

    async def replace(self, name: str, old: str, new: str) -> None:
        await self._store.execute(
            "UPDATE facts SET value = ? WHERE name = ? AND value = ?", new, name, old
        )

    async def note(self, name: str, value: str) -> None:
        await self._store.execute(
            "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = ?",
            *(name, value, value),
        )
