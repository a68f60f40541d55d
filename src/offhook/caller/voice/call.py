"""The spoken part of one outgoing call: its tasks, their approvals and their receipts."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import partial
from typing import get_args

import phonenumbers
from msgspec import structs

from offhook.caller import plan
from offhook.caller.approvals import Question
from offhook.caller.order import Order
from offhook.caller.outcomes import Outcomes
from offhook.caller.platform import Platform
from offhook.caller.voice.endings import Stop, why_undone
from offhook.caller.voice.judging import Judging
from offhook.caller.voice.modes import SPEAKING, OtherSide
from offhook.caller.voice.policy import Hooks
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.request import PHRASES, SpokenRequest
from offhook.caller.voice.task import VoiceTask
from offhook.calls import tasks
from offhook.calls.report import Outcome
from offhook.conversation.atep_client import Progress
from offhook.conversation.phrases import language_for
from offhook.conversation.saying import say_code
from offhook.conversation.talk import PATIENCE_S, Talk
from offhook.errors import CallEnded, UsageError
from offhook.language.reader import LearnedReader
from offhook.protocols.atep import receipt as receipts
from offhook.protocols.atep.card import Card, SignedCard
from offhook.protocols.atep.delegation import Delegation, Mandate
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.sentences import sentence, spoken_time
from offhook.protocols.atep.values import MAX_ID_CHARS, MAX_TEXT_CHARS, Day, Money, Terms, new_id
from offhook.protocols.canonical import Json, canonical, digest
from offhook.runtime import clock

APPROVAL_TIME = timedelta(seconds=90)
"""Someone is waiting on the line meanwhile."""
MAX_ASKINGS = 3
PICKUP_S = 20.0
"""For a person to whom the call was handed, or an agent that is still waiting to bind."""


class VoiceCall:
    def __init__(
        self,
        platform: Platform,
        order: Order,
        ledger: Outcomes,
        talk: Talk,
        hello: str,
        before_asking: Callable[[int], Awaitable[None]],
    ) -> None:
        """`before_asking` is told how many tasks they are about to hear."""
        self._ledger, self._before_asking = ledger, before_asking
        self._platform, self._order, self._talk, self._hello = platform, order, talk, hello
        settings, principal = platform.settings, order.principal
        disclosure = settings.disclosure(principal.name, principal.contact, talk.language)
        self.line = OtherSide(talk, disclosure, platform.brain)
        self.card: SignedCard | None = None
        self.progress: Progress | None = None
        """The ATEP session that this falls back from."""
        self._delegation: Json | None = None
        self.handoff_receipt: str | None = None
        self.call = talk.call
        self._first_wait = 0.0
        self._first_event = 0
        """Of those that are judged. An agent's hello says nothing of the person after it."""
        self._mandate: Json | None = None
        self._spent = 0.0
        self._parting: str | None = None

    @property
    def is_up(self) -> bool:
        return not self.call.leg.ended.is_set()

    def inherit(self, delegation: Json | None, spent: float) -> None:
        """Go on under the session's delegation, less what was spent there."""
        self._delegation, self._spent = delegation, spent

    async def fall_back(self) -> None:
        """Go on by voice after ATEP, with the same agent still on the line (5.5)."""
        self._talk.discard()
        self.line.machine_voice = self.line.voice
        await self._talk.say(sentence("unavailable", self._talk.language), whole=True)

    def handed_off(self, receipt: str | None) -> None:
        self.handoff_receipt = receipt
        self._first_event = len(self._order.timeline.events)
        self.line.hand_over()
        self._first_wait = PICKUP_S

    async def do(self, task: tasks.Task) -> Outcome:
        if obstacle := why_not_by_voice(task):
            return plan.undone(task, "failed", obstacle)
        wish = self._wish(task)
        self._mandate, self._parting = None, None
        record = TaskRecord(wish, self.line.nonce, self._currencies)
        judging = Judging(self.line, record, self._first_event)
        hooks = Hooks(
            approve=partial(self._approve, wish),
            before_asking=partial(self._before_asking, 1),
            is_revoked=partial(self._platform.authority.is_revoked, self._order.timeline.id),
            judge=judging.verdict,
        )
        likely = ["tell_name", "tell_number"]
        if wish.kind == "book" and wish.exact:
            likely += ["tell_when", "yes_book", "read_back_book"]
        fixed = PHRASES.tables[language_for(self._talk.language)]["say"].values()
        self._talk.prepare(wish.request, *map(wish.say, likely), *fixed)
        self._talk.prime(wish.principal.name, wish.service, wish.provider or "")
        errand = VoiceTask(self.line, record, hooks, is_last=len(self._ledger.left) == 1)
        wait, self._first_wait = self._first_wait, 0.0
        await self._delegate()
        stop, why = None, "The call ended with nothing confirmed."
        try:
            await errand.run(wait)
        except Stop as stopped:
            stop, self._parting = stopped, stopped.words
        except (CallEnded, UsageError) as ended:  # the latter if we have no ears
            why = str(ended)
        if stop is None and not record.stands:
            stop = why_undone(record) or Stop("failed", why)
        if stop is None and wish.binds and wish.timed and not record.start:
            stop = Stop("unknown", "They said yes, but not for when.")
        if stop:
            return self._with_advice(judging.stopped(stop))
        return await self._with_receipt(judging, record)

    async def ask_about(self, unknown: Outcome) -> Outcome:
        """Ask what came of a request that we confirmed.

        After our `confirm`, asking again could book twice. Only their receipt can settle it.
        """
        reference = say_code(unknown.reference or "")
        with suppress(CallEnded, UsageError):
            await self.fall_back()
            name = "ask_about_booking" if unknown.intent == "book" else "ask_about_change"
            question = PHRASES.say(name, self._talk.language, reference=reference)
            for _ in range(MAX_ASKINGS):
                is_whole = await self._talk.say(question)
                if not (heard := await self.line.listen(PICKUP_S)):
                    break
                reply = LearnedReader(None).read_all([("caller", question), ("business", heard)])[1]
                if not is_whole or reply.has("ask_purpose", "repeat"):
                    continue  # they spoke over it
                is_done = reply.has("done", "side_done", "yes") and not reply.has("no")
                told = "said that it is done" if is_done else "did not say that it is done"
                summary = f"{unknown.summary} Asked by voice, they {told}."
                unknown = structs.replace(unknown, summary=summary)
                break
            await self._talk.bye()
        return unknown

    async def tell(self, reason: str) -> None:
        """Tell a person who was fetched for us why we called, rather than hang up on them."""
        with suppress(CallEnded, UsageError):
            await self.line.listen(self._first_wait)
            wish = self._wish(tasks.Message(reason))
            words = f"{self.line.disclosure} {reason} {wish.say('call_back')}"
            await self._talk.say(words, whole=True)
            await self.line.listen(PATIENCE_S)

    async def end(self) -> None:
        if self.line.parted and not self._parting:
            await self.call.hang_up()
        elif self.line.speaking in SPEAKING:
            with suppress(CallEnded):
                if self._parting:
                    await self._talk.say(self._parting, whole=True)
            await self._talk.bye()

    def _wish(self, task: tasks.Task) -> SpokenRequest:
        card = self.card.card if self.card else None
        return SpokenRequest(task, self._order.principal, card, self._talk.language)

    def _currencies(self) -> list[str]:
        """Those of the country that we called, and then that of `max_spend`."""
        from babel.numbers import get_territory_currencies  # slow to load, and few calls need it

        number, cap = self._order.number, self._order.max_spend
        region = phonenumbers.region_code_for_number(phonenumbers.parse(number)) if number else None
        local = get_territory_currencies(region) if region else []
        return [*local, *([cap.currency] if cap else [])]

    async def _delegate(self) -> Delegation:
        """It is never sent, but it bounds the call, can be revoked, and the receipt names it."""
        if self._delegation is None:
            order, card = self._order, self.card
            wanted = [
                self._wish(t).delegated if isinstance(t, tasks.Goal) else t for t in order.tasks
            ]
            caps = plan.caps(wanted, card.card if card else None, order.max_spend)
            self._delegation = await self._platform.authority.delegate(
                order.timeline.id, order.principal, card or order.target, plan.scope(wanted), caps
            )
        return Delegation.from_wire(self._delegation)

    async def _approve(self, wish: SpokenRequest, terms: Terms) -> bool:
        order = self._order
        try:
            (await self._delegate()).check_spend(terms.fee, self._spent)
        except AtepError as refusal:
            raise Stop(refusal.code, str(refusal), wish.say("not_approved")) from None
        if order.approver and self.line.mode != "menu":
            await self._talk.say(wish.say("checking"))
        question = Question(
            id=new_id("q"),
            call=order.timeline.id,
            principal=order.principal,
            party=self._party().name,
            action=plan.intent_of(wish.delegated),
            reference=wish.reference or order.timeline.id,
            terms=terms,
            shown_at=(now := clock.now()),
            answer_by=now + APPROVAL_TIME,
        )
        self._mandate = await self._platform.authority.ask(
            order.approver, question, terms.to_wire()
        )
        if self._mandate and terms.fee:
            self._spent += terms.fee.amount
        return self._mandate is not None

    def _with_advice(self, outcome: Outcome) -> Outcome:
        if outcome.status == "failed" and self.handoff_receipt:
            return structs.replace(outcome, status="needs_human")
        if outcome.status == "voicemail" and self.card and (opens := _next_opening(self.card.card)):
            advice = f"Their card says that they next open {spoken_time(opens)}."
            return structs.replace(outcome, summary=f"{outcome.summary} {advice}")
        return outcome

    async def _with_receipt(self, judging: Judging, record: TaskRecord) -> Outcome:
        outcome, named = judging.confirmed(), judging.receipt_outcome
        assert outcome.spoken
        has_card = self._party().card is not None
        if named and judging.earns_receipt(outcome.spoken, can_countersign=has_card):
            receipt_id = await self._issue_receipt(record, judging.summary(), named)
            return structs.replace(outcome, receipt_id=receipt_id)
        return outcome

    async def _issue_receipt(
        self, record: TaskRecord, summary: str, outcome: receipts.Outcome
    ) -> str:
        platform, call, wish = self._platform, self._order.timeline.id, record.wish
        principal = (await self._delegate()).principal
        log = self.progress.log if self.progress else []
        details = {}
        if wish.service:
            details["service"] = wish.service_id
        # Where their zone is not known, only the summary can give the time.
        if record.start and wish.timed and (zone := plan.known_zone(wish.timed, wish.card)):
            details["start"] = record.start.replace(tzinfo=zone).isoformat()
        receipt = receipts.Receipt(
            session=(self.progress and self.progress.session) or call,
            intent=plan.intent_of(wish.delegated),
            outcome=outcome,
            outcome_channel="voice",
            reference=record.reference[:MAX_ID_CHARS] if record.reference else None,
            summary=_atep_summary(record, outcome, self._fee()) or summary[:MAX_TEXT_CHARS],
            details=details or None,
            principal=receipts.PrincipalRef.of(principal),
            party=self._party(),
            delegation=digest(canonical(self._delegation)),
            mandate=digest(canonical(self._mandate)) if self._mandate else None,
            disclosures=receipts.Sentences(self._hello, None),
            recorded=receipts.Recorded(platform.settings.records, None),
            machine_only=False,
            log_hash=receipts.log_hash(log),
            issued=clock.now().replace(microsecond=0),
            signatures=receipts.UNSIGNED,
        )
        return await platform.voice_receipts.issue(call, receipt, log)

    def _fee(self) -> Money | None:
        return Mandate.from_wire(self._mandate).terms.fee if self._mandate else None

    def _party(self) -> receipts.PartyRef:
        """A card stands for them only if it was bound to this call, or lists the number."""
        card, target = self.card, self._order.target[:MAX_ID_CHARS]
        if card and (self.progress or self._order.number in card.card.numbers):
            return receipts.PartyRef.of(card)
        return receipts.PartyRef(target, target)


def why_not_by_voice(task: tasks.Task) -> str | None:
    if isinstance(task, tasks.Reschedule | tasks.Cancel) and not (
        task.reference or task.booked_for
    ):
        return "They gave no reference."
    if isinstance(task, tasks.Handoff | tasks.Extension):
        return "This task needs an ATEP session."
    return None


def _atep_summary(record: TaskRecord, outcome: receipts.Outcome, fee: Money | None) -> str | None:
    """ATEP's own read-back where we have all its parts, so that they can sign it too."""
    wish = record.wish
    listed = wish.card.service(wish.service_id) if wish.card else None
    if not (record.reference and (outcome == "message_taken" or (listed and record.start))):
        return None
    return sentence(
        outcome,
        wish.language,
        service=listed.name if listed else "",
        time=spoken_time(record.start, wish.language) if record.start else "",
        name=wish.principal.name,
        fee=sentence("fee", wish.language, fee=fee) if fee else "",
        reference=record.reference,
    )


def _next_opening(card: Card) -> datetime | None:
    now = clock.now().astimezone(card.zone)
    weekly = card.hours.weekly if card.hours and card.zone else None
    for ahead in range(8):
        day = now.date() + timedelta(ahead)
        for opens, _ in sorted((weekly or {}).get(get_args(Day)[day.weekday()], ())):
            if (moment := datetime.combine(day, time.fromisoformat(opens), card.zone)) > now:
                return moment
    return None
