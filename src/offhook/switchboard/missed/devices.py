"""The devices that a line's owner has paired, and their alerts."""

import asyncio
from http import HTTPStatus

import msgspec

from offhook.errors import Unreachable
from offhook.protocols.switchboard import DEVICE_TOKEN, Refusal, encode
from offhook.protocols.switchboard.door import MissedCall
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction
from offhook.switchboard.accounts import seal
from offhook.switchboard.accounts.lines import StoredLine, still
from offhook.switchboard.missed.push import Pusher, PushSubscription
from offhook.switchboard.request_fields import rfc3339
from offhook.switchboard.settings import Limits

_NAME_BYTES = 8
_NO_ANSWER = 0  # in place of a push service's status
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_read_subscription = msgspec.json.Decoder(PushSubscription).decode


class Devices:
    def __init__(self, store: Store, pusher: Pusher, limits: Limits) -> None:
        self._store, self._pusher, self._limits = store, pusher, limits

    async def pair(self, line: StoredLine, subscription: PushSubscription) -> dict[str, object]:
        subscription.check()
        token = seal.new_credential(DEVICE_TOKEN, line.address)

        async def work(tx: Transaction) -> None:
            await still(tx, line)
            paired = await tx.all(
                "SELECT token_hash, subscription FROM switchboard_devices WHERE line = ? "
                "ORDER BY checked_in DESC",
                line.address,
            )
            endpoint = subscription.endpoint  # a device that pairs again replaces itself
            others = [key for key, each in paired if _read_subscription(each).endpoint != endpoint]
            kept = others[: self._limits.devices - 1]
            await tx.many(
                "DELETE FROM switchboard_devices WHERE token_hash = ?",
                [(key,) for key, _ in paired if key not in kept],
            )
            now = clock.timestamp()
            await tx.execute(
                "INSERT INTO switchboard_devices VALUES (?, ?, ?, ?, ?, NULL)",
                *(seal.fingerprint(token), line.address, encode(subscription).decode(), now, now),
            )

        await self._store.run(work)
        return {"line": line.address, "device": _name(seal.fingerprint(token)), "token": token}

    async def renew(self, token: str, subscription: PushSubscription | None) -> dict[str, object]:
        if subscription:
            subscription.check()
        return await self._change(
            "UPDATE switchboard_devices "
            "SET checked_in = ?, subscription = COALESCE(?, subscription)",
            token,
            clock.timestamp(),
            encode(subscription).decode() if subscription else None,
        )

    async def remove(self, token: str) -> dict[str, object]:
        return await self._change("DELETE FROM switchboard_devices", token) | {"removed": True}

    async def _change(self, statement: str, token: str, *args: object) -> dict[str, object]:
        key = seal.fingerprint(token)
        statement += " WHERE token_hash = ? RETURNING line"
        row = await self._store.run(lambda tx: tx.one(statement, *args, key))
        if row is None:
            raise Refusal("bad_pass", "This takes a paired device's token, which begins `dv_`.")
        return {"line": row[0], "device": _name(key)}

    async def clear(self, line: StoredLine) -> dict[str, object]:
        statement = "DELETE FROM switchboard_devices WHERE line = ?"
        return {"line": line.address, "cleared": await self._store.execute(statement, line.address)}

    async def describe(self, line: StoredLine) -> list[dict[str, object]]:
        rows = await self._store.all(
            "SELECT token_hash, subscription, added, checked_in, last_answer "
            "FROM switchboard_devices WHERE line = ? ORDER BY added",
            line.address,
        )
        return [
            {
                "device": _name(key),
                "service": _read_subscription(subscription).service,
                "added": rfc3339(added),
                "checked_in": rfc3339(checked_in),
                "last_answer": last_answer,
            }
            for key, subscription, added, checked_in, last_answer in rows
        ]

    async def alert(self, line: StoredLine, missed: MissedCall) -> None:
        alert = encode({"line": line.address, **msgspec.to_builtins(missed)})
        query = "SELECT token_hash, subscription FROM switchboard_devices WHERE line = ?"
        rows = await self._store.all(query, line.address)
        await asyncio.gather(*(self._push(key, subscription, alert) for key, subscription in rows))

    async def _push(self, key: bytes, subscription: str, alert: bytes) -> None:
        try:
            status = await self._pusher.send(_read_subscription(subscription), alert)
        except Unreachable:
            status = _NO_ANSWER
        unrenewed = "WHERE token_hash = ? AND subscription = ?"  # not one that came meanwhile
        if status in _GONE:
            await self._store.execute(
                f"DELETE FROM switchboard_devices {unrenewed}", key, subscription
            )
        else:
            await self._store.execute(
                f"UPDATE switchboard_devices SET last_answer = ? {unrenewed}",
                *(status, key, subscription),
            )


def _name(token_hash: bytes) -> str:
    return token_hash[:_NAME_BYTES].hex()
