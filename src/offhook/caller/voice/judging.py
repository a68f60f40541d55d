"""What a spoken task comes to. The record has what was agreed, and the judge what it is worth."""

from msgspec import structs

from offhook.caller import plan
from offhook.caller.voice.endings import Stop
from offhook.caller.voice.modes import OtherSide
from offhook.caller.voice.record import TaskRecord
from offhook.calls import tasks
from offhook.calls.report import Agreement, Outcome
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.language.acts import HINTED
from offhook.language.times import read_times
from offhook.protocols.atep import receipt
from offhook.protocols.atep.sentences import spoken_time
from offhook.verdict.judge import judge

_RECEIPTED: dict[str, receipt.Outcome] = {
    "book": "booked",
    "reschedule": "rescheduled",
    "cancel": "cancelled",
    "message": "message_taken",
    "quote": "quote_accepted",
}


class Judging:
    """Judges one spoken task, by the events from index `since`."""

    def __init__(self, line: OtherSide, record: TaskRecord, since: int) -> None:
        self._line, self._record, self._wish, self._since = line, record, record.wish, since
        self._timeline = line.talk.call.timeline
        self.receipt_outcome: receipt.Outcome | None = None
        """What a receipt would call it, if it is the kind of task that gets one."""
        if not self._wish.is_question:
            self.receipt_outcome = _RECEIPTED.get(plan.intent_of(self._wish.delegated))

    def stopped(self, stop: Stop) -> Outcome:
        status, record = stop.status, self._record
        spoke = any(turn.speaker == "them" for turn in self._timeline.turns(self._since))
        is_settled = record.setback == "refused" or record.offer.differs
        is_lost = status in ("failed", "not_reached") and not is_settled
        may_have_acted = self._wish.binds and record.is_under_way and spoke
        if record.ever_done or (is_lost and may_have_acted and not self._parted_with_no_time()):
            status = "unknown"
        return structs.replace(
            plan.undone(self._wish.task, status, str(stop)),
            spoken=self.verdict(stop),
            said=record.said if record.is_under_way else None,
            needed=tuple(record.needed),
        )

    def _parted_with_no_time(self) -> bool:
        """Whether they said goodbye with no time named or agreed, so that nothing can be booked."""
        record, has = self._record, self._record.reading.has
        if not self._wish.has_window or record.start:
            return False
        theirs = (turn.text for turn in self._timeline.turns(self._since) if turn.speaker == "them")
        named = any(when.clock for text in theirs for when in read_times(text))
        return has("bye") and not (named or has("done", "yes", "will", "code", at_least=HINTED))

    def confirmed(self) -> Outcome:
        wish, record, verdict = self._wish, self._record, self.verdict()
        status: str = self.receipt_outcome or ("confirmed" if wish.binds else "answered")
        summary = self.summary()
        if not verdict.done:
            status = "refused" if verdict.label == "refused" else "unknown"
            said = (
                f'They replied "{record.answers.main}"' if record.answers.main else "They said yes"
            )
            summary = f"{said}, but {verdict.reasons[0]}."
        if status == "refused":
            summary += " It may have been entered all the same, so check before asking again."
        return Outcome(
            intent=plan.intent_of(wish.task),
            status=status,
            done=verdict.done,
            summary=summary,
            reference=record.reference,
            spoken=verdict,
            said=record.said,
            terms=self._agreement() if wish.binds else None,
            answers={name: record.answers.fields.get(name) for name in wish.task.bring_back},
        )

    def summary(self) -> str:
        """What was agreed, in our own words."""
        wish, record = self._wish, self._record
        if answer := record.answers.main:
            return answer
        when = spoken_time(record.start, wish.language) if record.start else ""
        by_name = "_by_name" if wish.booked_for and not wish.reference else ""
        parts = [wish.say(f"done_{wish.kind}{by_name}", when=when, provider=record.provider)]
        parts += [wish.say("its_cost", fee=cost) for cost in self._costs()]
        if record.code.value and not wish.reference:
            name = "its_reference" if record.code.is_sure else "unsure_reference"
            parts.append(wish.say(name, reference=record.code.value))
        return " ".join(parts)

    def earns_receipt(self, verdict: Verdict, *, can_countersign: bool) -> bool:
        """Whether the outcome deserves a receipt.

        A bot's bare word earns none, unless it has a card with which to countersign.
        """
        if verdict.done or (verdict.label == "refused" and can_countersign):
            return True
        # The judge may doubt only that they are a person, and not that they confirmed it.
        return verdict.counterpart in ("human", "unknown") and bool(verdict.happened)

    def verdict(self, stop: Stop | None = None) -> Verdict:
        line, wish, turns = self._line, self._wish, self._timeline.turns(self._since)
        goal = wish.say("request_book", self._record.start) if wish.kind == "book" else wish.goal
        transcript = Transcript(
            id=self._timeline.id,
            started_at=wish.now,
            turns=turns,
            goal=wish.text if isinstance(wish.task, tasks.Goal) else goal,
            commitment=None if wish.kind == "message" else wish.commitment,
            reported_complete=stop is None,
            known_machine="agent" if line.is_machine else None,
            not_reached="voicemail" if stop and stop.status == "voicemail" else None,
            nonce=line.nonce if line.tokens else None,
        )
        verdict = judge(transcript)
        if (
            wish.kind == "message" and verdict.label == "refused"
        ):  # it binds nobody, so needs no code
            reasons = ("an AI agent took the message", *verdict.reasons[1:])
            verdict = structs.replace(verdict, label="agent_asserted", reasons=reasons)
        # The report has the whole call's turns, and this task's are the last of them.
        return _shifted(verdict, len(self._timeline.turns()) - len(turns))

    def _costs(self) -> tuple[str, ...]:
        return tuple(f"{each.total:.2f} {each.currency}" for each in self._record.charges.paid)

    def _agreement(self) -> Agreement:
        wish, record = self._wish, self._record
        return Agreement(
            service=wish.service or None,
            start=record.start,
            party=wish.party,
            provider=record.provider,
            costs=self._costs(),
        )


def _shifted(verdict: Verdict, turns: int) -> Verdict:
    return structs.replace(
        verdict,
        rests_on=None if verdict.rests_on is None else verdict.rests_on + turns,
        stretches=tuple(
            structs.replace(voice, first=voice.first + turns, last=voice.last + turns)
            for voice in verdict.stretches
        ),
    )
