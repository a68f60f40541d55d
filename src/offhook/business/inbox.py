"""What waits for staff: messages, accepted quotes, and people to ring back.

A message or a quote is stored with its receipt. A job then tells the desk, until it has heard.
"""

import asyncio
from datetime import datetime
from itertools import islice
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from offhook.business.desk import AcceptedQuote, Desk
from offhook.conversation.events import PartyEvent
from offhook.protocols.atep.intents import MessageRequest
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.searching import SearchQuery
from offhook.runtime.store import Row, Transaction


class Taken(Struct, frozen=True):
    """A message that was taken for staff."""

    reference: str
    at: datetime
    name: str
    message: MessageRequest

    @property
    def contact(self) -> str:
        return self.message.callback.number


class Unanswered(Struct, frozen=True):
    """A caller who asked for a person, and got none."""

    at: datetime
    name: str | None
    contact: str | None


class CustomerNotice(Struct, frozen=True, kw_only=True):
    """What a customer has to be told about their booking."""

    reference: str
    at: datetime
    name: str
    contact: str
    outcome: Literal["booked", "rescheduled", "cancelled", "declined"]
    start: datetime
    service: str
    provider: str | None = None
    problem: str | None = None
    """Why no text told them, where texts are set up."""


Content = Taken | AcceptedQuote | Unanswered | CustomerNotice
_SHAPES: dict[str, type[Content]] = {
    "message": Taken,
    "quote": AcceptedQuote,
    "unanswered": Unanswered,
    "notice": CustomerNotice,
}


class InboxItem(Struct, frozen=True):
    key: str
    kind: str
    stored_at: float
    done_at: float | None
    content: Content


class Inbox:
    def __init__(self, runtime: Runtime, business: str, news: PartyEvent) -> None:
        self._store, self._jobs, self._business = runtime.store, runtime.jobs, business
        self._news = news
        self.job = f"tell desk {business}"

    async def add(
        self, tx: Transaction, reference: str, name: str, message: MessageRequest
    ) -> None:
        await self._pass_on(tx, "message", Taken(reference, clock.now(), name, message))

    async def add_quote(self, tx: Transaction, accepted: AcceptedQuote) -> None:
        await self._pass_on(tx, "quote", accepted)

    async def add_unanswered(self, call: str, name: str | None, contact: str | None) -> None:
        """List a caller who got no person. A call or session is listed once."""
        asked = Unanswered(clock.now(), name, contact)
        await self._store.run(lambda tx: self._put(tx, f"person {call}", "unanswered", asked))

    async def add_notice(self, tx: Transaction, notice: CustomerNotice) -> None:
        """Ask staff to ring a customer, in place of any earlier notice about that booking."""
        await self._put(tx, f"notice {notice.reference}", "notice", notice)

    async def drop_notice(self, tx: Transaction, reference: str) -> None:
        await tx.execute(
            "DELETE FROM business_inbox WHERE business = ? AND reference = ?",
            *(self._business, f"notice {reference}"),
        )

    async def waiting_notice(self, tx: Transaction, reference: str) -> CustomerNotice | None:
        row = await tx.one(
            "SELECT entry FROM business_inbox"
            " WHERE business = ? AND reference = ? AND done_at IS NULL",
            *(self._business, f"notice {reference}"),
        )
        return msgspec.json.decode(row[0], type=CustomerNotice) if row else None

    async def notice_about(self, reference: str) -> InboxItem | None:
        return await self.get(f"notice {reference}")

    async def get(self, key: str) -> InboxItem | None:
        return next(iter(await self._select("AND reference = ?", key)), None)

    async def items(self, *, done: bool, limit: int, skip: int = 0) -> list[InboxItem]:
        """The inbox's items: the latest to arrive, or the latest to be marked done, first."""
        which = "NOT NULL ORDER BY done_at DESC" if done else "NULL ORDER BY taken_at DESC"
        return await self._select(
            f"AND done_at IS {which}, reference LIMIT ? OFFSET ?", limit, skip
        )

    async def count_new(self) -> int:
        [(count,)] = await self._store.all(
            "SELECT COUNT(*) FROM business_inbox WHERE business = ? AND done_at IS NULL",
            self._business,
        )
        return int(count)

    async def find(self, query: SearchQuery, limit: int) -> list[InboxItem]:
        """Search the items, done or not, newest first."""
        items = map(_item, await self._rows("ORDER BY taken_at DESC"))
        found = (item for item in items if query.matches(*_words(item)))
        return await asyncio.to_thread(list, islice(found, limit))  # calls need the loop

    async def mark(self, key: str, stored_at: float, *, done: bool) -> bool:
        """Mark an item new or done. False if it is no longer the one stored at that time."""
        return bool(
            await self._store.execute(
                "UPDATE business_inbox SET done_at = ?"
                " WHERE business = ? AND reference = ? AND taken_at = ?",
                *(clock.timestamp() if done else None, self._business, key, stored_at),
            )
        )

    async def messages(self, limit: int = 100) -> list[Taken]:
        """The messages, newest first."""
        return await self._newest("message", limit)

    async def accepted_quotes(self, limit: int = 100) -> list[AcceptedQuote]:
        """The accepted quotes, newest first."""
        return await self._newest("quote", limit)

    async def tell(self, desk: Desk, job: dict[str, Any]) -> None:
        item = await self.get(job["reference"])
        match item and item.content:
            case AcceptedQuote() as accepted:
                await desk.accept_quote(accepted)
            case Taken() as taken:
                await desk.take_message(taken.reference, taken.name, taken.message)

    async def sweep(self, tx: Transaction, before: datetime) -> None:
        await tx.execute(
            "DELETE FROM business_inbox WHERE business = ? AND taken_at < ?",
            *(self._business, before.timestamp()),
        )

    async def _pass_on(
        self, tx: Transaction, kind: Literal["message", "quote"], entry: Taken | AcceptedQuote
    ) -> None:
        await self._put(tx, entry.reference, kind, entry)
        await self._jobs.enqueue(tx, self.job, {"reference": entry.reference}, key=entry.reference)
        await self._news.tell(tx, kind, **structs.asdict(entry))

    async def _put(self, tx: Transaction, key: str, kind: str, content: Content) -> None:
        await tx.execute(
            "INSERT INTO business_inbox VALUES (?, ?, ?, ?, ?, NULL)"
            " ON CONFLICT (business, reference) DO UPDATE"
            " SET taken_at = excluded.taken_at, entry = excluded.entry, done_at = NULL",
            *(self._business, key, clock.timestamp(), kind, msgspec.json.encode(content)),
        )

    async def _newest(self, kind: str, limit: int) -> list[Any]:
        items = await self._select("AND kind = ? ORDER BY taken_at DESC LIMIT ?", kind, limit)
        return [item.content for item in items]

    async def _select(self, more: str, *args: object) -> list[InboxItem]:
        return [_item(row) for row in await self._rows(more, *args)]

    async def _rows(self, more: str, *args: object) -> list[Row]:
        return await self._store.all(
            "SELECT reference, kind, taken_at, done_at, entry FROM business_inbox"
            f" WHERE business = ? {more}",
            *(self._business, *args),
        )


def _item(row: Row) -> InboxItem:
    key, kind, stored_at, done_at, entry = row
    return InboxItem(key, kind, stored_at, done_at, msgspec.json.decode(entry, type=_SHAPES[kind]))


def _words(item: InboxItem) -> list[str | None]:
    content = item.content
    words = [content.name, content.contact]
    if isinstance(content, Taken):
        words.append(content.message.text)
    elif isinstance(content, AcceptedQuote):
        words.append(content.description.text)
    return words if isinstance(content, Unanswered) else [*words, content.reference]
