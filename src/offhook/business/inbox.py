"""What callers left for staff: messages, and quotes that they accepted.

Each is stored with its receipt. A job then tells the desk, until the desk has heard.
"""

from datetime import datetime, timedelta
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from offhook.business.desk import AcceptedQuote, Desk
from offhook.conversation.events import Kind, PartyEvent
from offhook.protocols.atep.intents import MessageRequest
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

T = TypeVar("T")


class Taken(Struct, frozen=True):
    reference: str
    at: datetime
    name: str
    message: MessageRequest


class Inbox:
    def __init__(self, runtime: Runtime, business: str, news: PartyEvent) -> None:
        self._store, self._jobs, self._business = runtime.store, runtime.jobs, business
        self._news = news
        self.job = f"tell desk {business}"

    async def add(
        self, tx: Transaction, reference: str, name: str, message: MessageRequest
    ) -> None:
        await self._add(tx, "message", reference, Taken(reference, clock.now(), name, message))

    async def add_quote(self, tx: Transaction, accepted: AcceptedQuote) -> None:
        await self._add(tx, "quote", accepted.reference, accepted)

    async def messages(self, limit: int = 100) -> list[Taken]:
        """Newest first."""
        return await self._newest("message", Taken, limit)

    async def accepted_quotes(self, limit: int = 100) -> list[AcceptedQuote]:
        """Newest first."""
        return await self._newest("quote", AcceptedQuote, limit)

    async def tell(self, desk: Desk, job: dict[str, Any]) -> None:
        for kind, entry in await self._store.all(
            "SELECT kind, entry FROM business_inbox WHERE business = ? AND reference = ?",
            *(self._business, job["reference"]),
        ):
            if kind == "quote":
                await desk.accept_quote(msgspec.json.decode(entry, type=AcceptedQuote))
            else:
                taken = msgspec.json.decode(entry, type=Taken)
                await desk.take_message(taken.reference, taken.name, taken.message)

    async def sweep(self, tx: Transaction, retention: timedelta) -> None:
        await tx.execute(
            "DELETE FROM business_inbox WHERE business = ? AND taken_at < ?",
            *(self._business, (clock.now() - retention).timestamp()),
        )

    async def _add(self, tx: Transaction, kind: Kind, reference: str, entry: Struct) -> None:
        await tx.execute(
            "INSERT INTO business_inbox VALUES (?, ?, ?, ?, ?)",
            *(self._business, reference, clock.timestamp(), kind, msgspec.json.encode(entry)),
        )
        await self._jobs.enqueue(tx, self.job, {"reference": reference}, key=reference)
        await self._news.tell(tx, kind, **structs.asdict(entry))

    async def _newest(self, kind: str, shape: type[T], limit: int) -> list[T]:
        rows = await self._store.all(
            "SELECT entry FROM business_inbox WHERE business = ? AND kind = ?"
            " ORDER BY taken_at DESC LIMIT ?",
            *(self._business, kind, limit),
        )
        return [msgspec.json.decode(entry, type=shape) for (entry,) in rows]
