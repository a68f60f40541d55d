"""`await caller.call(target, task)`."""

import asyncio
import dataclasses
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary

from msgspec import structs

from offhook.caller.approvals import Approver
from offhook.caller.call import OutgoingCall
from offhook.caller.order import Order
from offhook.caller.pending import AlreadyDone
from offhook.caller.platform import Platform
from offhook.caller.shortcut import PhoneFor, Shortcut, find_shortcut
from offhook.calls.report import CallReport
from offhook.calls.tasks import Extension, Goal, Principal, Task
from offhook.conversation.ongoing import in_view
from offhook.conversation.party import MAX_NAME_CHARS
from offhook.conversation.timeline import Listener, Timeline
from offhook.errors import UsageError
from offhook.legs.leg import Phone
from offhook.protocols.atep.values import Money
from offhook.protocols.switchboard import is_private, parse_address
from offhook.runtime.numbers import parse_number


class Caller:
    """Places calls. Get one as `node.caller`."""

    def __init__(self, platform: Platform, phone_for: PhoneFor, region: str | None = None) -> None:
        self.platform = platform
        self.approver: Approver | None = None
        """Asked before a fee or a cancellation. Without one, the answer is no."""
        self.cards: dict[str, str] = {}
        """Card URLs by number, for the calls that name none."""
        self.line: Phone | None = None
        """Our switchboard line, if the settings give one."""
        self._phone_for, self._region = phone_for, region
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def call(
        self,
        target: str,
        *tasks: Task | str,
        principal: Principal | None = None,
        card: str | None = None,
        approver: Approver | None = None,
        max_spend: Money | None = None,
        human_audible: bool = False,
        despite: str | None = None,
        on_event: Listener | None = None,
        phone: Phone | None = None,
        call_id: str | None = None,
        tell_later: bool = False,
    ) -> CallReport:
        """Call a number, a `sip:` address or a `~line`, and do `tasks` in order until one fails.

        A string is a `Goal`. `card` is their card's URL or domain, if you know it. Set
        `human_audible` if a person on our side can hear the call. `despite` is the id of an earlier
        call of unknown outcome, once you have checked that asking again is safe. `phone` carries
        this one call in place of the node's own, and `call_id` is a new id to give its report.

        A mistake that shows before dialling is raised. Whatever happens on the call is in the
        report. If an earlier call did something whose report never reached you, `AlreadyDone` is
        raised, once. With `tell_later`, a report or that error has reached you only at `told`.
        """
        target = target.strip()
        is_line = target.startswith("~") or is_private(target.lower())
        is_address = is_line or target.lower().startswith(("sip:", "sips:"))
        if is_line:
            target = parse_address(target)
            card = card or (None if is_private(target) else target)  # a listed line is a domain
        number = None if is_address else parse_number(target, self._region)
        principal = self._principal(principal)
        order = Order(
            target=number or target,
            number=number,
            tasks=tuple(Goal(task) if isinstance(task, str) else task for task in tasks),
            principal=principal,
            principal_id=self.platform.authority.principal_id(principal),
            card=card or self.cards.get(number or target),
            approver=approver or self.approver,
            max_spend=max_spend,
            human_audible=human_audible,
            despite=despite,
            timeline=Timeline(on_event, call_id),
            tell_later=tell_later,
        )
        for task in tasks:
            if isinstance(task, Extension) and task.intent not in self.platform.settings.extensions:
                raise UsageError(f"Our card does not list {task.intent}. Add it to `extensions`.")
        if is_line and (phone := phone or self.line) is None:
            raise UsageError("To call a line, put one of your own under [caller.line].")
        with self.platform.pending.during(order.timeline.id):
            if phone is None and (report := await self._by_shortcut(order)):
                return report
            return await self._place(phone or await self._phone_for(order.target), order)

    async def _place(self, phone: Phone, order: Order) -> CallReport:
        platform = self.platform
        async with in_view(
            platform.runtime,
            platform.archive.owner,
            order.timeline,
            "outbound",
            order.target,
            recorded=lambda: platform.settings.records,
        ):
            placing = OutgoingCall(platform, phone, order, self._turn(phone, order.target))
            return await platform.runtime.load.carry(order.timeline.id, self._run(placing, order))

    async def _run(self, placing: OutgoingCall, order: Order) -> CallReport:
        if order.tell_later:
            return await placing.run()
        try:
            report = await placing.run()
        except AlreadyDone as earlier:
            await self.told(earlier)
            raise
        if order.ends_with(report):
            await self.told(report)
        return report

    async def told(self, news: CallReport | AlreadyDone) -> None:
        """Note that the user has this, so that their next call is not stopped to tell of it."""
        await self.platform.pending.told(news)

    async def _by_shortcut(self, order: Order) -> CallReport | None:
        """None if the number has to be dialled after all."""
        if not (self.line and order.number) or order.needs_the_line:
            return None
        if (found := await find_shortcut(self.platform, order.number)) is None:
            return None
        address, listed = found
        by_line = dataclasses.replace(order, card=listed.card.url, only_atep=True)
        report = await self._place(Shortcut(self.line, address, self._phone_for), by_line)
        return report if by_line.ends_with(report) else None

    async def revoke(self, delegation_or_call: str) -> bool:
        """Take back a delegation, by its id or its call's. False if none is in force."""
        return await self.platform.authority.revoke(delegation_or_call)

    def _principal(self, given: Principal | None) -> Principal:
        if given is None:
            if (usual := self.platform.settings.principal) is None:
                raise UsageError(
                    "Say for whom we call: give a principal, or set [caller.principal]."
                )
            given = Principal(usual.name, usual.contact)
        name = " ".join(given.name.split())
        if not 0 < len(name) <= MAX_NAME_CHARS:
            raise UsageError(f"A principal's name has 1 to {MAX_NAME_CHARS} characters.")
        return structs.replace(given, name=name, contact=parse_number(given.contact, self._region))

    def _turn(self, phone: Phone, target: str) -> AbstractAsyncContextManager[object]:
        """With no call id in common, they could not tell two of our handshakes apart."""
        if phone.shares_call_id(target):
            return nullcontext()
        return self._turns.setdefault(target, asyncio.Lock())
