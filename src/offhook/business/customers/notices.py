"""Tells a customer of a change by text. Whoever no text reaches is put in the inbox, to ring."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, Protocol

import msgspec
from msgspec import Struct, structs

from offhook.business.customers.wording import text_of
from offhook.business.desk import Booking
from offhook.business.inbox import CustomerNotice
from offhook.conversation.events import Kind
from offhook.errors import OffhookError, Unreachable
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from offhook.runtime.store import Transaction

if TYPE_CHECKING:
    from offhook.business.business import Business

KEEP_TRYING = timedelta(minutes=15)
"""After this, a call from staff will reach them sooner."""
WATCH_DELIVERY = timedelta(hours=6)
FIRST_CHECK = timedelta(seconds=20)

NoticeOutcome = Literal["booked", "rescheduled", "cancelled", "declined"]
TextStanding = Literal["queued", "sending", "sent", "delivered", "failed"]


class TextSender(Protocol):
    repeats_safely: bool
    """Whether the same `text_id` sent twice reaches the customer once."""

    async def send(self, text_id: str, notice: CustomerNotice, text: str) -> str | None:
        """Return a ticket for `delivered`, if any. `Unreachable` means that it may have gone."""

    async def delivered(self, ticket: str) -> bool | None:
        """None while that is not known."""


class CustomerText(Struct, frozen=True):
    id: str
    standing: TextStanding
    ticket: str | None
    notice: CustomerNotice


class CustomerNotices:
    """A booking has one notice at a time, so that older news never arrives after newer."""

    def __init__(self, business: "Business") -> None:
        self._business, self._store = business, business.runtime.store
        self.job = f"text customer {business.key}"
        business.archive.news.listeners.append(self._hear)

    async def tell(
        self, tx: Transaction, outcome: NoticeOutcome, booking: Booking, *, or_ring: bool
    ) -> None:
        """`or_ring` asks staff to ring them where no texts are set up."""
        business = self._business
        await self._withdraw(tx, booking.reference)
        if not booking.contact:
            return
        notice = CustomerNotice(
            reference=booking.reference,
            at=clock.now(),
            name=booking.name,
            contact=booking.contact,
            outcome=outcome,
            start=booking.start,
            service=business.schedule.service_name(booking.service),
            provider=None if business.settings.desk.tables else booking.provider,
        )
        if business.texts:
            await tx.execute(
                "INSERT INTO business_texts VALUES (?, ?, ?, ?, 'queued', NULL, ?)",
                *(business.key, notice.reference, new_id("txt"), notice.at.timestamp()),
                msgspec.json.encode(notice),
            )
            await self._enqueue(tx, notice, timedelta())
        elif or_ring:
            await business.inbox.add_notice(tx, notice)

    async def readdress(self, tx: Transaction, booking: Booking, *, resend: bool) -> None:
        """A corrected name or number gets what had yet to be told, and with `resend` any text."""
        notice = await self._business.inbox.waiting_notice(tx, booking.reference)
        row = await tx.one(
            "SELECT standing, notice FROM business_texts WHERE business = ? AND reference = ?",
            *(self._business.key, booking.reference),
        )
        if row and not notice:
            texted = msgspec.json.decode(row[1], type=CustomerNotice)
            if texted.contact != booking.contact and (resend or row[0] in ("queued", "sending")):
                notice = texted
        if notice:
            await self.tell(tx, notice.outcome, booking, or_ring=True)

    async def _withdraw(self, tx: Transaction, reference: str) -> None:
        await self._business.inbox.drop_notice(tx, reference)
        await tx.execute(
            "DELETE FROM business_texts WHERE business = ? AND reference = ?",
            *(self._business.key, reference),
        )

    async def text_about(self, reference: str) -> CustomerText | None:
        row = await self._store.one(
            "SELECT id, standing, ticket, notice FROM business_texts"
            " WHERE business = ? AND reference = ?",
            *(self._business.key, reference),
        )
        if row is None:
            return None
        text_id, standing, ticket, notice = row
        return CustomerText(
            text_id, standing, ticket, msgspec.json.decode(notice, type=CustomerNotice)
        )

    async def work(self, job: dict[str, Any]) -> None:
        text, sender = await self.text_about(job["reference"]), self._business.texts
        if text is None or text.standing in ("delivered", "failed"):
            return
        if text.standing == "sent":
            if sender and text.ticket:
                await self._check_delivery(sender, text, text.ticket)
        elif sender is None:
            await self._give_up(text, "Texts were turned off before this one was sent.")
        elif text.standing == "sending" and not sender.repeats_safely:  # after a crash
            await self._give_up(text, "It is not known whether the text was sent.")
        elif await self._store.run(lambda tx: self._set(tx, text, "sending")):
            await self._send(sender, text)

    async def sweep(self, tx: Transaction, before: float) -> None:
        await tx.execute(
            "DELETE FROM business_texts WHERE business = ? AND queued_at < ?",
            *(self._business.key, before),
        )

    async def _hear(self, tx: Transaction, kind: Kind, facts: Mapping[str, Any]) -> None:
        """Whoever changes a booking, what the customer was to be told of it is out of date."""
        if kind == "booking" and facts["outcome"] != "booked":
            await self._withdraw(tx, facts["booking"].reference)

    async def _send(self, sender: TextSender, text: CustomerText) -> None:
        words = text_of(text.notice, self._business.settings)
        try:
            ticket = await sender.send(text.id, text.notice, words)
        except Unreachable as problem:
            if sender.repeats_safely and clock.now() < text.notice.at + KEEP_TRYING:
                raise
            await self._give_up(text, f"It is not known whether the text was sent. {problem}")
        except OffhookError as refusal:
            await self._give_up(text, f"The text was not sent. {refusal}")
        else:
            await self._note_sent(structs.replace(text, ticket=ticket))

    async def _check_delivery(self, sender: TextSender, text: CustomerText, ticket: str) -> None:
        delivered = await sender.delivered(ticket)
        if delivered is None:
            await self._note_sent(text)
        elif delivered:
            await self._store.run(lambda tx: self._set(tx, text, "delivered"))
        else:
            await self._give_up(text, "The text could not be delivered.")

    async def _note_sent(self, text: CustomerText) -> None:
        """Its delivery is checked at doubling intervals. Some carriers never say."""
        age = clock.now() - text.notice.at

        async def work(tx: Transaction) -> None:
            if await self._set(tx, text, "sent") and text.ticket and age < WATCH_DELIVERY:
                await self._enqueue(tx, text.notice, max(age, FIRST_CHECK))

        await self._store.run(work)

    async def _give_up(self, text: CustomerText, problem: str) -> None:
        async def work(tx: Transaction) -> None:
            if await self._set(tx, text, "failed"):
                notice = structs.replace(text.notice, problem=problem)
                await self._business.inbox.add_notice(tx, notice)

        await self._store.run(work)

    async def _set(self, tx: Transaction, text: CustomerText, standing: TextStanding) -> bool:
        """False if newer news has replaced it."""
        return bool(
            await tx.execute(
                "UPDATE business_texts SET standing = ?, ticket = ?"
                " WHERE business = ? AND reference = ? AND id = ?",
                *(standing, text.ticket, self._business.key, text.notice.reference, text.id),
            )
        )

    async def _enqueue(self, tx: Transaction, notice: CustomerNotice, wait: timedelta) -> None:
        job = {"reference": notice.reference}
        due = clock.now() + wait
        await self._business.runtime.jobs.enqueue(tx, self.job, job, due, notice.reference)
