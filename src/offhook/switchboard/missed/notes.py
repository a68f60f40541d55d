"""Sealed notes of missed calls. The store sees only when one expires, and which cap it is under."""

import msgspec

from offhook.protocols.switchboard.door import MissedCall, Slip
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction
from offhook.switchboard.accounts import seal
from offhook.switchboard.accounts.lines import StoredLine, locked
from offhook.switchboard.settings import HOUR, Limits


class Notes:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits

    async def leave(self, line: StoredLine, missed: MissedCall, *, allowed: bool) -> bool:
        """Store a note. False if the line has had this hour's share from such callers."""
        sealed = seal.seal(line.seal, msgspec.json.encode(missed))
        address, limits = line.address, self._limits

        async def work(tx: Transaction) -> bool:
            current = await locked(tx, address)
            if current is None or current.seal != line.seal:  # it has a new owner
                return False
            number = await self._next_number(tx, address, allowed)
            if number is None:
                return False
            await tx.execute(
                "INSERT INTO switchboard_notes VALUES (?, ?, ?, ?, ?)",
                *(address, number, int(allowed), clock.timestamp() + limits.note_seconds, sealed),
            )
            await _keep_newest(tx, address, limits.stranger_notes, strangers_only=True)
            await _keep_newest(tx, address, limits.notes)
            return True

        return await self._store.run(work)

    async def _next_number(self, tx: Transaction, address: str, allowed: bool) -> int | None:
        now = clock.timestamp()
        await tx.execute(
            "UPDATE switchboard_lines SET hour_began = ?, hour_allowed = 0, hour_strangers = 0 "
            "WHERE address = ? AND hour_began <= ?",
            *(now, address, now - HOUR),
        )
        if allowed:
            tally, most = "hour_allowed", self._limits.allowed_notes_per_hour
        else:
            tally, most = "hour_strangers", self._limits.stranger_notes_per_hour
        row = await tx.one(
            f"UPDATE switchboard_lines SET {tally} = {tally} + 1, last_note = last_note + 1 "
            f"WHERE address = ? AND {tally} < ? RETURNING last_note",
            address,
            most,
        )
        return int(row[0]) if row else None

    async def count(self, address: str) -> int:
        query = "SELECT COUNT(*) FROM switchboard_notes WHERE line = ? AND expires > ?"
        [(count,)] = await self._store.all(query, address, clock.timestamp())
        return int(count)

    async def open(self, line: StoredLine, secret: str) -> list[Slip]:
        rows = await self._store.all(
            "SELECT id, sealed FROM switchboard_notes JOIN switchboard_lines ON line = address "
            "WHERE line = ? AND seal = ? AND expires > ? ORDER BY id",
            *(line.address, line.seal, clock.timestamp()),
        )
        notes = seal.unseal(line.wrapped_seal, secret, [sealed for _, sealed in rows])
        return [
            msgspec.convert(msgspec.json.decode(note) | {"id": number}, Slip)
            for (number, _), note in zip(rows, notes, strict=True)
        ]

    async def clear(self, line: StoredLine, up_to: int, these: list[int]) -> int:
        or_listed = f"OR id IN ({', '.join('?' * len(these))})" if these else ""
        return await self._store.execute(
            "DELETE FROM switchboard_notes WHERE line = ? AND expires > ? "
            f"AND (id <= ? {or_listed})",
            *(line.address, clock.timestamp(), up_to, *these),
        )

    async def forget_expiring(self, before: float) -> None:
        await self._store.execute("DELETE FROM switchboard_notes WHERE expires <= ?", before)


async def _keep_newest(
    tx: Transaction, address: str, most: int, *, strangers_only: bool = False
) -> None:
    notes = "switchboard_notes WHERE line = ?" + (" AND allowed = 0" if strangers_only else "")
    newest = f"SELECT id FROM {notes} ORDER BY id DESC LIMIT ?"
    await tx.execute(f"DELETE FROM {notes} AND id NOT IN ({newest})", address, address, most)
