"""When we may not call a party (ATEP 10): the back-off, `do_not_call`, and a declined request."""

from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from offhook.caller.order import Order
from offhook.errors import UsageError
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.canonical import digest
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

DECLINED_FOR = timedelta(days=30)
LONGEST_WAIT = timedelta(days=3650)
EVERYONE = ""

Reason = Literal["back_off", "do_not_call", "rate_limited", "declined"]

_WHY: dict[str, str] = {
    "back_off": "We called them for this person a moment ago, and ATEP asks for a pause.",
    "do_not_call": "They asked us not to call.",
    "rate_limited": "They asked us to slow down.",
    "declined": "They declined this very request, and ATEP forbids trying it again.",
}


class MustWait(UsageError):
    def __init__(self, reason: str, until: datetime) -> None:
        super().__init__(
            f"{_WHY[reason]} You can call again at {until.astimezone():%Y-%m-%d %H:%M:%S %Z}."
        )
        self.reason, self.until = reason, until


class Backoff:
    """The back-off checks of one call.

    A party goes by the address that was dialled, and by its card once known.
    """

    def __init__(self, store: Store, order: Order) -> None:
        self._store, self._names = store, [order.target]
        request = digest(order.principal_id.encode() + msgspec.json.encode(order.tasks))
        self._subjects: dict[Reason, str] = {
            "back_off": order.principal_id,
            "declined": request,
            "do_not_call": EVERYONE,
            "rate_limited": EVERYONE,
        }

    def also_known_as(self, card_url: str) -> None:
        self._names.append(card_url)

    async def check(self) -> None:
        await self._store.read(self._check)

    async def open_session(self, back_off: timedelta) -> None:
        """Start the back-off, unless another call of ours just has."""

        async def work(tx: Transaction) -> None:
            await tx.lock(f"back off {self._subjects['back_off']}")
            await self._check(tx)
            await self._wait(tx, "back_off", clock.now() + back_off)

        await self._store.run(work)

    async def no_session_after_all(self) -> None:
        await self._wait_until("back_off", clock.now())

    async def declined(self) -> None:
        await self._wait_until("declined", clock.now() + DECLINED_FOR)

    async def heed(self, refusal: AtepError) -> None:
        detail = refusal.body.detail
        if refusal.code == "declined":
            await self.declined()
        elif refusal.code == "do_not_call" and detail.until:
            await self._wait_until("do_not_call", detail.until)
        elif refusal.code == "rate_limited" and detail.retry_after:
            await self._wait_until("rate_limited", detail.retry_after)

    async def _wait_until(self, reason: Reason, until: datetime) -> None:
        await self._store.run(lambda tx: self._wait(tx, reason, until))

    async def _check(self, tx: Transaction) -> None:
        row = await tx.one(
            "SELECT reason, until FROM caller_waits WHERE party IN (?, ?) AND subject IN (?, ?, ?)"
            " AND until > ? ORDER BY until DESC LIMIT 1",
            *(self._names[0], self._names[-1]),
            *(self._subjects["back_off"], self._subjects["declined"], EVERYONE),
            clock.timestamp(),
        )
        if row:
            raise MustWait(row[0], datetime.fromtimestamp(row[1], UTC))

    async def _wait(self, tx: Transaction, reason: Reason, until: datetime) -> None:
        seconds = min(until, clock.now() + LONGEST_WAIT).timestamp()
        await tx.many(
            "INSERT INTO caller_waits VALUES (?, ?, ?, ?)"
            " ON CONFLICT (party, subject, reason) DO UPDATE SET until = excluded.until",
            [(name, self._subjects[reason], reason, seconds) for name in self._names],
        )


async def sweep(tx: Transaction, now: datetime) -> None:
    await tx.execute("DELETE FROM caller_waits WHERE until < ?", now.timestamp())
