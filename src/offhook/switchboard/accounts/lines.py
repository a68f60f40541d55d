"""Lines in the store. Nothing is cached, so a change by any process holds for the next request.

A change that must also reach open sockets stamps `changed`, which every busy node watches.
"""

from collections.abc import AsyncIterator, Callable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from offhook.protocols.switchboard import SECRET, Refusal, is_private
from offhook.protocols.switchboard.door import Door
from offhook.runtime import clock
from offhook.runtime.searching import SearchQuery, folded
from offhook.runtime.store import Store, Transaction
from offhook.switchboard.accounts import seal
from offhook.switchboard.accounts.directory import Entry, entry_of
from offhook.switchboard.tables import MIGRATIONS

# A deleted line is an empty row for a while, so that its last challenge cannot be used again.
State = Literal["up", "dark", "suspended", "deleted"]

_PAGE_ROWS = 1000
_COLUMNS = "address, state, gen, home, secret_hash, seal, wrapped_seal, challenge, created, proven"
_SELECT = f"SELECT {_COLUMNS}, door FROM switchboard_lines"
_read_door = msgspec.json.Decoder(Door).decode


class StoredLine(Struct, frozen=True):
    address: str
    state: State
    gen: int
    home: str  # the node that holds its answerers and calls
    secret_hash: bytes
    seal: bytes
    wrapped_seal: bytes
    challenge: str
    created: float
    proven: float | None
    door: Door

    @property
    def kind(self) -> str:
        return "private" if is_private(self.address) else "listed"


class LineStanding(NamedTuple):
    """The part of a line's record that decides whether its sockets may stay open."""

    address: str
    state: State
    gen: int
    home: str


def handle_of(address: str) -> str | None:
    """A line's proven domain, if it has one."""
    return None if is_private(address) else address


class Lines:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, address: str) -> StoredLine | None:
        row = await self._store.one(f"{_SELECT} WHERE address = ?", address)
        return _line(row) if row else None

    async def up(self, address: str) -> StoredLine | None:
        line = await self.get(address)
        return line if line and line.state == "up" else None

    async def each(self) -> AsyncIterator[StoredLine]:
        query = f"{_SELECT} WHERE address > ? AND state <> 'deleted' ORDER BY address LIMIT ?"
        last = ""
        while rows := await self._store.all(query, last, _PAGE_ROWS):
            last = rows[-1][0]
            for row in rows:
                yield _line(row)

    async def in_directory(self, after: str, most: int, text: str = "") -> list[tuple[str, Entry]]:
        like, patterns = SearchQuery(text).sql("searched")
        rows = await self._store.all(
            "SELECT address, entry FROM switchboard_lines "
            f"WHERE entry IS NOT NULL AND state = 'up' AND address > ? AND {like} "
            "ORDER BY address LIMIT ?",
            *(after, *patterns, most),
        )
        return [(address, msgspec.json.decode(entry)) for address, entry in rows]

    async def changed_since(self, when: float) -> list[LineStanding]:
        query = "SELECT address, state, gen, home FROM switchboard_lines WHERE changed >= ?"
        return [LineStanding(*row) for row in await self._store.all(query, when)]

    async def change_door(self, line: StoredLine, change: Callable[[Door], Door]) -> StoredLine:
        async def work(tx: Transaction) -> StoredLine:
            door = change((await still(tx, line)).door)
            entry = entry_of(door)
            await tx.execute(
                "UPDATE switchboard_lines SET door = ?, entry = ?, searched = ? WHERE address = ?",
                _stored(door),
                entry and _stored(entry),
                entry
                and folded(f"~{line.address}", entry["name"], entry["about"], *entry["ask_about"]),
                line.address,
            )
            return msgspec.structs.replace(line, door=door)

        return await self._store.run(work)

    async def rotate(self, line: StoredLine, secret: str) -> str:
        """Replace the secret, and return the new one. Notes are kept, and devices are unpaired."""
        fresh = seal.new_credential(SECRET, line.address)

        async def work(tx: Transaction) -> None:
            await still(tx, line)
            await tx.execute(
                "UPDATE switchboard_lines SET gen = gen + 1, secret_hash = ?, wrapped_seal = ?, "
                "changed = ? WHERE address = ?",
                seal.fingerprint(fresh),
                seal.rewrap(line.wrapped_seal, secret, fresh),
                clock.timestamp(),
                line.address,
            )
            await tx.execute("DELETE FROM switchboard_devices WHERE line = ?", line.address)

        await self._store.run(work)
        return fresh

    async def move(self, line: StoredLine, node: str) -> None:
        """Make `node` the line's home, unless another node has just done the same."""
        await self._store.execute(
            "UPDATE switchboard_lines SET home = ?, changed = ? WHERE address = ? AND home = ?",
            *(node, clock.timestamp(), line.address, line.home),
        )

    async def set_state(self, address: str, *, was: State, to: State) -> None:
        await self._store.run(lambda tx: set_state(tx, address, was=was, to=to))

    async def delete(self, address: str) -> bool:
        async def work(tx: Transaction) -> bool:
            line = await locked(tx, address)
            if line is None or line.state == "deleted":
                return False
            await _replace(tx, _blank(address, line, "deleted", "", line.challenge))
            return True

        return await self._store.run(work)

    async def forget_deleted(self, before: float) -> None:
        async def work(tx: Transaction) -> None:
            query = "DELETE FROM switchboard_lines WHERE state = 'deleted' AND changed < ?"
            if gone := await tx.execute(query, before):
                await tx.execute("UPDATE switchboard_tally SET lines = lines - ?", gone)

        await self._store.run(work)


async def locked(tx: Transaction, address: str) -> StoredLine | None:
    await tx.lock(f"switchboard line {address}")
    row = await tx.one(f"{_SELECT} WHERE address = ?", address)
    return _line(row) if row else None


async def still(tx: Transaction, line: StoredLine) -> StoredLine:
    """Lock and reload a line. Raises `Refusal` if it is down or its secret has changed."""
    current = await locked(tx, line.address)
    if current is None or current.gen != line.gen or current.state != "up":
        raise Refusal("bad_pass", "The line's secret has just changed.")
    return current


async def set_state(tx: Transaction, address: str, *, was: State, to: State) -> None:
    query = "UPDATE switchboard_lines SET state = ?, changed = ? WHERE address = ? AND state = ?"
    await tx.execute(query, to, clock.timestamp(), address, was)


async def issue(
    tx: Transaction,
    address: str,
    former: StoredLine | None,
    *,
    home: str,
    challenge: str,
    most: int,
) -> tuple[StoredLine, str]:
    """Make a line and its secret. It keeps nothing from a `former` line at that address."""
    tally = "UPDATE switchboard_tally SET lines = lines + 1 WHERE lines < ?"
    if former is None and not await tx.execute(tally, most):
        raise Refusal("busy", "This switchboard has as many lines as it takes.")
    secret = seal.new_credential(SECRET, address)
    public, wrapped = seal.new_seal(secret)
    line = msgspec.structs.replace(
        _blank(address, former, "up", former.home if former else home, challenge),
        secret_hash=seal.fingerprint(secret),
        seal=public,
        wrapped_seal=wrapped,
        proven=clock.timestamp() if challenge else None,
    )
    await _replace(tx, line)
    return line, secret


def _blank(
    address: str, former: StoredLine | None, state: State, home: str, challenge: str
) -> StoredLine:
    gen = former.gen + 1 if former else 1
    door = Door(alert_knocks=is_private(address))
    return StoredLine(
        address, state, gen, home, b"", b"", b"", challenge, clock.timestamp(), None, door
    )


async def _replace(tx: Transaction, line: StoredLine) -> None:
    if await tx.execute("DELETE FROM switchboard_lines WHERE address = ?", line.address):
        await tx.execute("DELETE FROM switchboard_notes WHERE line = ?", line.address)
        await tx.execute("DELETE FROM switchboard_devices WHERE line = ?", line.address)
    *columns, door = msgspec.structs.astuple(line)
    await tx.execute(
        f"INSERT INTO switchboard_lines ({_COLUMNS}, door, changed) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *columns,
        _stored(door),
        line.created,
    )


def _stored(value: Door | Entry) -> str:
    return msgspec.json.encode(value).decode()


def _line(row: tuple[Any, ...]) -> StoredLine:
    values: tuple[Any, ...] = (*row[:-1], _read_door(row[-1]))
    return StoredLine(*values)


async def open_lines(store: Store) -> Lines:
    await store.migrate("switchboard", MIGRATIONS)
    return Lines(store)
