"""One outgoing call, from dialling to its report.

It goes down a ladder: listen, then ATEP, then voice. Each task is done on the highest rung that
still holds, and the call never climbs back.
"""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import replace

from msgspec import structs

from offhook.caller import plan
from offhook.caller.atep.handshake import Binding
from offhook.caller.atep.negotiation import AtepNegotiation, FallBack
from offhook.caller.backoff import Backoff
from offhook.caller.order import REFUSALS, Order
from offhook.caller.outcomes import Outcomes
from offhook.caller.platform import Platform
from offhook.caller.voice.call import VoiceCall
from offhook.caller.voice.goals import understand
from offhook.caller.voice.handed_over import HandedOverCall
from offhook.caller.voice.request import language_with
from offhook.calls.events import Reached, Switched
from offhook.calls.report import CallReport, Outcome, with_outcomes
from offhook.calls.tasks import Extension, Handoff, Task
from offhook.conversation.atep_client import AtepClient
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.talking_leg import TalkingLeg
from offhook.errors import CallEnded, OffhookError, StoreError, Unreachable, VerificationError
from offhook.legs.leg import Phone
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.frames import HelloFrame
from offhook.verdict.detector import detect


class OutgoingCall:
    def __init__(
        self,
        platform: Platform,
        phone: Phone,
        order: Order,
        turn: AbstractAsyncContextManager[object],
    ) -> None:
        """`turn` is held from dialling to the end of a handshake."""
        has_model = platform.brain is not None
        order = replace(order, tasks=tuple(understand(t, has_model=has_model) for t in order.tasks))
        self._platform, self._phone, self._order, self._turn = platform, phone, order, turn
        self._calls = AsyncExitStack()
        self._backoff, self._outcomes = Backoff(platform.runtime.store, order), Outcomes(order)
        self._binding = Binding(platform, order, self._backoff)
        self._language: str = platform.settings.language
        self._voice: VoiceCall | None = None
        self._frame: HelloFrame | None = None
        self._exchange: AtepClient | None = None
        self._noted = False
        """Whether the store may hold spoken requests of this call."""

    async def run(self) -> CallReport:
        await self._prepare()
        unfinished = self._platform.unfinished
        try:
            async with unfinished.watching(self._order.timeline.id, self._so_far), self._calls:
                await self._place()
        except StoreError:
            raise
        except OffhookError as problem:
            await self._fail(problem)
        except asyncio.CancelledError:
            outcomes = self._outcomes
            in_hand = len(outcomes.so_far) if outcomes.left and not self._noted else None
            outcomes.fail("failed", "The call was cut short at our end.")
            await self._keep(await self._last_report(), in_hand)
            raise
        report = await self._last_report()
        if not self._order.ends_with(report):  # the next attempt takes over its provisional report
            return report
        # A server beside us, which cannot see this call, may have settled a request meanwhile.
        unknown = (n for n, outcome in enumerate(report.outcomes) if outcome.status == "unknown")
        return await self._keep(report, next(unknown, None))

    async def _prepare(self) -> None:
        """What is raised here costs nobody a call."""
        order, search = self._order, self._binding.search
        plan.check(order.tasks, None)
        if card := await search.start():
            plan.check(order.tasks, card.card)
            self._language = language_with(card.card, self._language)
        if url := search.likely_url:
            self._backoff.also_known_as(url)
        await self._platform.settlement.settle_first(order, url)
        await self._backoff.check()
        await self._phone.prepare(self._hello())

    async def _place(self) -> None:
        voice, early = await self._dial()
        if early:
            return await early
        if self._exchange is None and self._order.only_atep:
            await self._backoff.no_session_after_all()
            raise Unreachable("No ATEP session was made.")
        if self._exchange:
            negotiation = AtepNegotiation(
                self._platform, self._order, self._exchange, voice.call, self._rebind
            )
            if not await self._negotiate(negotiation):
                return None
        assert self._voice
        await self._speak(self._voice, after_atep=True)

    async def _dial(
        self, session: str | None = None
    ) -> tuple[VoiceCall, asyncio.Task[None] | None]:
        """Returns with the handshake over and the call still up, whether or not it bound.

        If they sent no frame, the tasks are already under way by voice, in the task returned.
        """
        order, hello = self._order, self._hello(session)
        async with self._turn:
            leg = await self._phone.dial(order.target, caller_id=self._binding.caller_id)
            call = LiveCall(leg, order.timeline)
            self._calls.enter_context(self._platform.recorder.record(call))
            await self._calls.enter_async_context(call)
            kind = HandedOverCall if isinstance(leg, TalkingLeg) else VoiceCall
            talk = Talk(call, self._language)
            voice = self._voice = kind(
                self._platform, order, self._outcomes, talk, hello, self._before_asking
            )
            announce = self._platform.settings.announce
            unannounced = voice.line.disclosure if announce == "known" and not self._card else None
            takes_keys = None if announce == "always" else voice.line.may_take_keys
            driver = HandshakeDriver(call, "caller", hello, HelloFrame(), unannounced, takes_keys)
            async with driver as opening:
                if self._exchange is None:
                    return voice, await self._bind_or_speak(voice, opening)
                if (frame := await opening.peer()) and session:
                    await self._binding.bind(opening, leg.info, frame, self._exchange)
        return voice, None

    async def _bind_or_speak(
        self, voice: VoiceCall, opening: HandshakeDriver
    ) -> asyncio.Task[None] | None:
        """Nobody waits out the window for a frame in silence: we talk on, and stop if one comes."""

        async def speak() -> None:
            await opening.hello_given()
            voice.line.keyed_frame = opening.frame_keyed
            if self._order.only_atep:
                raise Unreachable("They sent no ATEP frame.")
            self._order.timeline.add(Reached, "voice", "They sent no ATEP frame.")
            await self._speak(voice)

        early = asyncio.create_task(speak())
        self._calls.push_async_callback(_stop, early)
        with suppress(CallEnded):
            self._frame = await opening.peer()
        if self._frame is None or self._outcomes.spoken:
            return early
        await _stop(early)
        try:
            await opening.answer_frame()
            exchange = await self._binding.exchange_with(self._frame, voice.call.leg.info)
            await self._binding.bind(opening, voice.call.leg.info, self._frame, exchange)
        except (Unreachable, AtepError, VerificationError) as problem:
            if isinstance(problem, AtepError) and problem.code in REFUSALS:
                raise
            self._outcomes.leave_atep(f"No ATEP session was made. {problem}")
        else:
            self._exchange = exchange
            self._order.timeline.add(Switched, "atep")
        return None

    async def _rebind(self) -> LiveCall:
        assert self._exchange
        session = self._exchange.progress.session
        await self._phone.prepare(self._hello(session))
        voice, _ = await self._dial(session)
        return voice.call

    async def _negotiate(self, negotiation: AtepNegotiation) -> bool:
        """True if there is more to do, by voice."""
        try:
            while task := self._outcomes.next_task():
                if isinstance(task, Extension | Handoff):  # nothing else records these in advance
                    await self._note_asking(task)
                outcome = await negotiation.do(task)
                if negotiation.handed_off:
                    return await self._take_up_with_a_person(negotiation, task, outcome)
                if outcome.status == "unknown" and self._voice and self._voice.is_up:
                    outcome = await self._voice.ask_about(outcome)
                await self._add(outcome)
        except FallBack as reason:
            self._outcomes.leave_atep(str(reason))
            if not (self._voice and self._voice.is_up):  # released, but nothing was confirmed
                await self._dial()
            assert self._voice
            self._voice.inherit(negotiation.delegation, negotiation.spent)
            return True
        await negotiation.finish()
        return False

    async def _note_asking(self, task: Task) -> None:
        platform, call = self._platform, self._order.timeline.id
        asked = plan.undone(task, "unknown", "We asked, and have no answer yet.")
        await platform.runtime.store.run(lambda tx: platform.unfinished.note(tx, call, asked))

    async def _take_up_with_a_person(
        self, negotiation: AtepNegotiation, task: Task, outcome: Outcome
    ) -> bool:
        voice = self._voice
        assert voice
        voice.inherit(negotiation.delegation, negotiation.spent)
        voice.handed_off(outcome.receipt_id)
        if isinstance(task, Handoff):
            await self._add(outcome)
        self._outcomes.leave_atep("They handed the call to a person.")
        if isinstance(task, Handoff) and not self._outcomes.next_task():
            await voice.tell(task.reason)
        return True

    async def _speak(self, voice: VoiceCall, *, after_atep: bool = False) -> None:
        voice.progress = self._exchange.progress if self._exchange else None
        try:
            if after_atep and not voice.handoff_receipt:
                await voice.fall_back()
            if card := self._card:  # it may have been found only since we dialled
                plan.check(self._order.tasks, card.card)
                voice.card = card
            while task := self._outcomes.next_task():
                await self._add(await voice.do(task))
        except OffhookError:
            await voice.end()
            raise
        await voice.end()

    async def _before_asking(self, tasks: int) -> None:
        """They are about to hear so many tasks. If we are killed now, the store must say so."""
        platform, outcomes, card = self._platform, self._outcomes, self._card
        self._noted = True
        await platform.pending.add_spoken(self._order, card.url if card else None)
        report = self._report(outcomes.if_killed())
        await platform.archive.add_call(report, recorded=platform.settings.records, ended=False)
        outcomes.spoken = len(outcomes.so_far) + tasks

    async def _add(self, outcome: Outcome) -> None:
        self._outcomes.add(outcome)
        if outcome.status == "declined":
            await self._backoff.declined()

    async def _fail(self, problem: OffhookError) -> None:
        if isinstance(problem, AtepError):
            await self._backoff.heed(problem)
        self._outcomes.fail(
            problem.code if isinstance(problem, AtepError) else "failed", str(problem)
        )

    def _hello(self, session: str | None = None) -> str:
        principal = self._order.principal
        return self._platform.settings.hello(
            principal.name, principal.contact, session, self._language
        )

    @property
    def _card(self) -> SignedCard | None:
        return self._exchange.progress.peer if self._exchange else self._binding.search.found

    async def _keep(self, report: CallReport, in_doubt: int | None) -> CallReport:
        report = await self._platform.unfinished.finish(report, in_doubt)
        if self._noted:
            await self._platform.pending.forget_spoken(report.id, report.outcomes)
            # A server beside us, which cannot see this call, may have had a receipt signed already.
            await self._platform.voice_receipts.amend_report(report.id)
        return report

    async def _last_report(self) -> CallReport:
        self._outcomes.close()
        outcomes, archive = self._outcomes.so_far, self._platform.archive
        handoff = self._voice.handoff_receipt if self._voice else None
        receipts = [handoff, *(each.receipt_id for each in outcomes)]
        bundles = [await archive.bundle(name) for name in dict.fromkeys(receipts) if name]
        return structs.replace(self._report(outcomes), bundles=tuple(filter(None, bundles)))

    def _so_far(self, in_hand: Outcome | None) -> CallReport:
        return self._report(self._outcomes.if_stopped(in_hand))

    def _report(self, outcomes: Sequence[Outcome]) -> CallReport:
        order, exchange, voice = self._order, self._exchange, self._voice
        timeline = order.timeline
        modes = [event.mode for event in timeline.events if isinstance(event, Switched)]
        report = CallReport(
            id=timeline.id,
            direction="outbound",
            peer=order.target,
            started_at=timeline.started_at,
            counterpart="agent" if self._frame else detect(timeline.turns()).counterpart,
            label="unverified",
            reasons=(),
            transcript=timeline.turns(),
            events=tuple(timeline.events),
            leg=voice.call.leg.info.kind if voice else None,
            mode=modes[-1] if modes else None,
            simulated=bool(voice and voice.line.simulated),
            party=self._card.card.party.name if self._card else None,
            session=exchange.progress.session if exchange else None,
            seconds_on_line=timeline.seconds_on_line(),
            binding_seconds=self._binding.seconds,
        )
        return with_outcomes(report, outcomes)


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
