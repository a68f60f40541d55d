"""Carries out tasks in a delegated session, each as its ATEP intents (8)."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import TypeVar

from msgspec import structs

from offhook.caller import plan
from offhook.caller.atep import handoff
from offhook.caller.atep.agreement import AtepAgreement, objection
from offhook.caller.atep.mandates import Mandates
from offhook.caller.atep.unexpected_replies import UnexpectedReply, decline_any_sale, expect
from offhook.caller.order import Order
from offhook.caller.platform import Platform
from offhook.calls import tasks
from offhook.calls.report import Outcome
from offhook.conversation.atep_client import AtepClient
from offhook.conversation.live import LiveCall
from offhook.errors import Unreachable, UsageError
from offhook.protocols.atep import intents
from offhook.protocols.atep.delegation import Delegation, Mandate
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.messages import Confirm, Intent, Result
from offhook.protocols.atep.receipt import PrincipalRef, log_hash
from offhook.protocols.atep.sentences import spoken_time
from offhook.protocols.atep.values import Callback, Shape
from offhook.protocols.canonical import Json, canonical, digest

SLOTS_TO_TRY = 3
SEARCHES = 10
"""Another caller may take a slot between our seeing it and asking for it."""

Response = TypeVar("Response", bound=Shape)


class Intents:
    def __init__(
        self, platform: Platform, order: Order, exchange: AtepClient, delegation: Json
    ) -> None:
        self._platform, self._order, self._exchange = platform, order, exchange
        self._card = exchange.progress.peer.card
        self._delegation = Delegation.from_wire(delegation)
        self._delegation_digest = digest(canonical(delegation))
        self._mandates = Mandates(platform.authority, order, exchange.progress, self._delegation)
        self._their_handoff: intents.HandoffKind | None = None

    @property
    def spent(self) -> float:
        return self._mandates.spent

    async def run(self, task: tasks.Task) -> Outcome:
        self._mandates.drop()
        try:
            return await self._run(plan.for_card(task, self._card))
        except UnexpectedReply as diverted:
            self._their_handoff = diverted.handoff
            return plan.undone(task, diverted.status, str(diverted))

    async def _run(self, task: tasks.Task) -> Outcome:
        match task:
            case tasks.Availability():
                return await self._availability(task)
            case tasks.Book():
                return await self._book(task)
            case tasks.Reschedule():
                return await self._reschedule(task)
            case tasks.Cancel():
                return await self._cancel(task)
            case tasks.Quote():
                return await self._quote(task)
            case tasks.Message():
                return await self._message(task)
            case tasks.Extension():
                return await self._extension(task)
        raise UsageError(f"{type(task).__name__} is not a task that ATEP can carry.")

    async def _availability(self, task: tasks.Availability) -> Outcome:
        slots = await self._search(task, task.service, task.count)
        listed = "; ".join(spoken_time(self._local(slot.start)) for slot in slots)
        summary = f"Free: {listed}." if slots else "No time is free then."
        return _answer(
            "availability", "answered", summary, intents.AvailabilityResponse(slots).to_wire()
        )

    async def _book(self, task: tasks.Book) -> Outcome:
        service = plan.service_id(task.service, self._card)
        async for when, start in self._choices(task, service):
            request = intents.BookRequest(
                when.slot, when.start, service=service, reason=task.reason, note=task.note
            )
            response = await self._ask_for(intents.BookResponse, "book", request)
            if response.outcome == "booked":
                return await self._confirm_time(task, response, start, service)
            if response.outcome != "not_available":
                return _refusal("book", response.outcome)
        return _refusal("book", "not_available")

    async def _reschedule(self, task: tasks.Reschedule) -> Outcome:
        reference = task.reference or ""
        service = task.service or (await self._service_of(reference) if task.at is None else None)
        async for when, start in self._choices(task, service):
            request = intents.RescheduleRequest(reference, when)
            response = await self._ask_for(intents.BookResponse, "reschedule", request, reference)
            if response.outcome == "rescheduled":
                return await self._confirm_time(task, response, start, None)
            if response.outcome != "not_available":
                return _refusal("reschedule", response.outcome)
        return _refusal("reschedule", "not_available")

    async def _cancel(self, task: tasks.Cancel) -> Outcome:
        reference = task.reference or ""
        request = intents.CancelRequest(reference, task.reason)
        response = await self._ask_for(intents.CancelResponse, "cancel", request, reference)
        if response.outcome != "cancelled":
            return _refusal("cancel", response.outcome)
        problem = self._mandates.unapproved(response.fee, always=True)
        agreed = self._agreement("cancel", response.to_wire(), reference)
        return await self._confirm(agreed, problem)

    async def _quote(self, task: tasks.Quote) -> Outcome:
        service = task.service and plan.service_id(task.service, self._card)
        description = intents.Description(task.text, service, task.quantity, task.location)
        quoted = await self._ask_for(
            intents.QuoteResponse, "quote", intents.QuoteRequest(description)
        )
        if quoted.outcome != "quoted":
            return _refusal("quote", quoted.outcome)
        if not task.accept:
            outcome = _answer("quote", "quoted", f"Quoted {quoted.price}.", quoted.to_wire())
            return structs.replace(outcome, reference=quoted.reference)
        request = intents.QuoteRequest(accept=True, reference=quoted.reference)
        response = await self._ask_for(intents.QuoteResponse, "quote", request, quoted.reference)
        if response.outcome != "quote_accepted":
            return _refusal("quote", response.outcome)
        problem = self._mandates.unapproved(response.price or quoted.price, always=True)
        agreed = self._agreement("quote", response.to_wire(), quoted.reference)
        return await self._confirm(agreed, problem)

    async def _message(self, task: tasks.Message) -> Outcome:
        callback = Callback(self._delegation.principal.contact)
        to = intents.Addressee(name=task.to) if task.to else None
        request = intents.MessageRequest(task.text, callback, "routine", to)
        return await self._platform.settlement.commit(
            self._order,
            self._exchange,
            self._agreement("message", {"outcome": "message_taken"}, None),
            Intent("message", request.to_wire()),
        )

    async def _extension(self, task: tasks.Extension) -> Outcome:
        reference = intents.extension_reference(task.request, self._exchange.progress.session or "")
        try:
            result = await self._ask(task.intent, task.request, reference)
        except Unreachable as problem:  # we cannot know what it does, or whether it was done
            return plan.undone(task, "unknown", f"We asked, and have no answer. {problem}")
        self._mandates.spend()
        return _answer(task.intent, "answered", f"They answered {task.intent}.", result)

    async def hand_off(self, task: tasks.Handoff, call: LiveCall) -> Outcome:
        task = structs.replace(task, kind=self._their_handoff or task.kind)
        self._mandates.drop()
        response = await handoff.request_handoff(self._exchange, task)
        agreed = self._agreement("handoff", response, None)
        return await handoff.finish_handoff(
            self._platform, self._exchange, call, self._order.principal, task, agreed
        )

    async def _search(
        self, task: tasks.Timed, service: str, count: int
    ) -> tuple[intents.Slot, ...]:
        """Only slots that fit are returned, whatever the answerer offers."""
        window, wanted = plan.window(task, self._card), plan.preferences(task)
        request = intents.AvailabilityRequest(
            plan.service_id(service, self._card), window, wanted, count
        )
        found = await self._ask_for(intents.AvailabilityResponse, "availability", request)
        fitting = (
            slot
            for slot in found.slots
            if window.start <= slot.start <= window.end and wanted.suit(self._local(slot.start))
        )
        return tuple(sorted(fitting, key=lambda slot: slot.start))

    async def _choices(
        self, task: tasks.Timed, service: str | None
    ) -> AsyncIterator[tuple[intents.When, datetime]]:
        if task.at and not (task.provider and service):
            start = plan.window(task, self._card).start
            yield intents.When(start=start), start
            return
        tried: set[tuple[datetime, str | None]] = set()
        for _ in range(SEARCHES):
            slots = await self._search(task, service or "", SLOTS_TO_TRY)
            fresh = [s for s in slots[:SLOTS_TO_TRY] if (s.start, s.provider) not in tried]
            if not fresh:
                return
            for slot in fresh:
                tried.add((slot.start, slot.provider))
                yield intents.When(slot=slot.id), slot.start

    async def _service_of(self, reference: str) -> str:
        for receipt in await self._platform.archive.receipts(reference=reference):
            service = (receipt.get("details") or {}).get("service")
            if service and receipt["party"]["id"] == self._card.party.id:
                return str(service)
        raise UsageError(f"We have no receipt for {reference}, so say which service it is for.")

    async def _ask_for(
        self, kind: type[Response], intent: str, request: Shape, reference: str | None = None
    ) -> Response:
        return kind.from_wire(await self._ask(intent, request.to_wire(), reference))

    async def _ask(self, intent: str, request: Json, reference: str | None = None) -> Json:
        reply = await self._send(intent, Intent(intent, request))
        if reference and isinstance(reply.body, Error) and reply.body.code == "mandate_required":
            terms = reply.wire["body"]["detail"]["terms"]
            mandate = await self._mandates.obtain(intent, reference, terms)
            reply = await self._send(intent, Mandate.from_wire(mandate), mandate)
        result = expect(reply, Result)
        if result.intent != intent:
            raise AtepError(
                "malformed", f"We asked to {intent}, and they answered {result.intent}."
            )
        return result.response

    async def _send(self, intent: str, body: Shape, wire: Json | None = None) -> Envelope:
        reply = await self._exchange.send(body, wire)
        await decline_any_sale(self._exchange, self._order.timeline, intent, reply)
        return reply

    async def _confirm_time(
        self,
        task: tasks.Timed,
        response: intents.BookResponse,
        start: datetime,
        service: str | None,
    ) -> Outcome:
        problem = self._mandates.unapproved(response.fee)
        if response.start != start:
            problem = "That is not the time that was asked for."
        agreed = self._agreement(plan.intent_of(task), response.to_wire(), response.reference)
        return await self._confirm(structs.replace(agreed, start=start, service=service), problem)

    async def _confirm(self, agreed: AtepAgreement, problem: str | None) -> Outcome:
        exchange = self._exchange
        read_back = expect(await exchange.poll(), Confirm)
        if problem := problem or objection(agreed, read_back, self._card):
            reason = "Not confirmed." if self._card.healthcare else problem
            await exchange.send(Confirm(agreed.intent, read_back.summary, False, reason))
            return _undone(agreed.intent, "failed", problem)
        self._mandates.spend()
        accept = Confirm(
            agreed.intent, read_back.summary, True, log_hash=log_hash(exchange.progress.log)
        )
        agreed = structs.replace(agreed, summary=read_back.summary)
        return await self._platform.settlement.commit(self._order, exchange, agreed, accept)

    def _agreement(self, intent: str, response: Json, reference: str | None) -> AtepAgreement:
        return AtepAgreement(
            intent=intent,
            outcome=response["outcome"],
            reference=reference,
            principal=PrincipalRef.of(self._delegation.principal),
            delegation=self._delegation_digest,
            mandate=self._mandates.digest,
            cost=self._mandates.fee,
            response=response,
        )

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(self._card.zone) if self._card.zone else moment


_REFUSALS = {
    "not_available": "No time that fits is free.",
    "needs_human": "They need a person on their side to take this.",
    "not_found": "They have no such booking of yours.",
    "declined": "They declined.",
}


def _refusal(intent: str, status: str) -> Outcome:
    summary = _REFUSALS.get(status, f"They answered {status}.")
    return _undone(intent, status if status in _REFUSALS else "failed", summary)


def _undone(intent: str, status: str, summary: str) -> Outcome:
    return Outcome(intent=intent, status=status, done=False, summary=summary)


def _answer(intent: str, status: str, summary: str, response: Json) -> Outcome:
    return Outcome(intent=intent, status=status, done=True, summary=summary, response=response)
