"""Where a call and its `hello` find each other, even if they reached different nodes."""

import asyncio
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Literal

from offhook.errors import Unreachable
from offhook.protocols.atep.matching import HELLO_LIFETIME, SAME_MOMENT, Sighting, hello_for
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

_COLUMNS = "kind, id, nonce, caller, dialled, connected_at, free"
# Those that are free at about that time, each with any other that has its nonce.
_STILL_IN_PLAY = (
    "nonce IN (SELECT nonce FROM business_sightings"
    " WHERE business = ? AND free = 1 AND connected_at BETWEEN ? AND ?)"
)
# The row stays, so that its nonce is still accounted for.
_TAKE = "UPDATE business_sightings SET free = 0 WHERE business = ? AND id = ? AND free = 1"


class CallMatching:
    def __init__(self, runtime: Runtime, business: str) -> None:
        self._runtime, self._business = runtime, business
        self._subject = f"atep.hello.{business}"

    async def add(self, tx: Transaction, kind: Literal["leg", "hello"], seen: Sighting) -> None:
        await tx.execute(
            f"INSERT INTO business_sightings (business, {_COLUMNS})"
            " VALUES (?, ?, ?, ?, ?, ?, ?, 1)",
            *(self._business, kind, seen.id, seen.nonce, seen.caller, seen.dialled),
            seen.connected_at.timestamp(),
        )

    async def announce_hello(self, nonce: str) -> None:
        """Send a `hello` to the leg that has its nonce, or if there is none, to every leg."""
        legs, _ = await self._read("nonce = ?", nonce)
        with suppress(Unreachable):  # then its call fails to bind, and goes on by voice
            await self._runtime.bus.publish(self._subject, nonce.encode() if legs else b"")

    async def wait_for_hello(self, leg: Sighting) -> Sighting:
        """Take this leg's `hello`, whether it came early or is yet to come."""
        arrived = asyncio.Event()

        def hear(nonce: bytes) -> None:
            if nonce in (b"", leg.nonce.encode()):
                arrived.set()

        with closing(await self._runtime.bus.subscribe(self._subject, hear)):
            while True:
                arrived.clear()
                hello = await self._find(leg)
                if hello and await self._pair(leg, hello):
                    return hello
                if not hello:
                    await arrived.wait()

    async def withdraw(self, leg: Sighting) -> None:
        """Remove a leg that took no `hello`."""
        await self._runtime.store.execute(_TAKE, self._business, leg.id)

    async def _pair(self, leg: Sighting, hello: Sighting) -> bool:
        """False if another leg took the `hello` first."""

        async def work(tx: Transaction) -> bool:
            if taken := await tx.execute(_TAKE, self._business, hello.id):
                await tx.execute(_TAKE, self._business, leg.id)
            return bool(taken)

        return await self._runtime.store.run(work)

    async def was_matched(self, nonce: str) -> bool:
        """Whether a call has taken the `hello` with this nonce."""
        _, hellos = await self._read("nonce = ?", nonce)
        return not all(hello.free for hello in hellos)

    async def sweep(self, tx: Transaction, now: datetime) -> None:
        await tx.execute(
            "DELETE FROM business_sightings WHERE business = ? AND connected_at < ?",
            *(self._business, (now - HELLO_LIFETIME).timestamp()),
        )

    async def _find(self, leg: Sighting) -> Sighting | None:
        legs, hellos = await self._read("nonce = ?", leg.nonce)
        if not hellos:
            at, reach = leg.connected_at.timestamp(), 2 * SAME_MOMENT.total_seconds()
            legs, hellos = await self._read(_STILL_IN_PLAY, self._business, at - reach, at + reach)
        return hello_for(leg, legs, hellos)

    async def _read(self, where: str, *args: object) -> tuple[list[Sighting], list[Sighting]]:
        found: dict[str, list[Sighting]] = {"leg": [], "hello": []}
        for kind, id_, nonce, caller, dialled, at, free in await self._runtime.store.all(
            f"SELECT {_COLUMNS} FROM business_sightings WHERE business = ? AND {where}",
            *(self._business, *args),
        ):
            connected_at = datetime.fromtimestamp(at, UTC)
            found[kind].append(Sighting(id_, nonce, caller, dialled, connected_at, bool(free)))
        return found["leg"], found["hello"]
