"""What a spoken task comes to. The script knows what was said, and the judge what that is worth."""

from msgspec import structs

from offhook.caller import plan
from offhook.caller.voice.modes import OtherSide
from offhook.caller.voice.policy import Stop
from offhook.caller.voice.request import SpokenRequest
from offhook.caller.voice.task import VoiceTask
from offhook.calls import tasks
from offhook.calls.report import Outcome
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.protocols.atep import receipt
from offhook.verdict.judge import judge

_RECEIPTED: dict[str, receipt.Outcome] = {
    "book": "booked",
    "reschedule": "rescheduled",
    "cancel": "cancelled",
    "message": "message_taken",
    "quote": "quote_accepted",
}


class Judging:
    """For one errand that is over. Only the events from index `since` are judged."""

    def __init__(self, line: OtherSide, wish: SpokenRequest, errand: VoiceTask, since: int) -> None:
        self._line, self._wish, self._errand, self._script = line, wish, errand, errand.script
        self._timeline = line.talk.call.timeline
        self._turns = self._timeline.turns(since)
        self.receipt_outcome: receipt.Outcome | None = None
        """What a receipt would call it, if it is the kind of task that gets one."""
        if wish.binds or wish.kind == "message":
            self.receipt_outcome = _RECEIPTED.get(plan.intent_of(wish.delegated))

    def stopped(self, stop: Stop) -> Outcome:
        status, wish = stop.status, self._wish
        was_heard = self._errand.requested and any(t.speaker == "them" for t in self._turns)
        if status in ("failed", "not_reached") and was_heard and wish.binds:
            status = "unknown"  # they may have acted on the request before we lost them
        elif self._script.said_done and status not in ("not_available", "not_found"):
            status = "unknown"  # we told them not to go ahead, but they already had
        outcome = plan.undone(wish.task, status, str(stop))
        return structs.replace(outcome, spoken=self._verdict(stop))

    def confirmed(self) -> Outcome:
        wish, verdict = self._wish, self._verdict(None)
        status: str = self.receipt_outcome or ("confirmed" if wish.binds else "answered")
        summary = self._script.summary()
        if not verdict.done:
            status = "refused" if verdict.label == "refused" else "unknown"
            said = "They said yes" if wish.binds else "They replied"
            summary = f"{said}, but {verdict.reasons[0]}."
        return Outcome(
            intent=plan.intent_of(wish.task),
            status=status,
            done=verdict.done,
            summary=summary,
            reference=self._script.reference,
            spoken=verdict,
        )

    def earns_receipt(self, verdict: Verdict, *, can_countersign: bool) -> bool:
        """A bot's bare word earns none, unless it has a card with which to countersign."""
        if verdict.done or (verdict.label == "refused" and can_countersign):
            return True
        # The judge may doubt only that they are a person, and not that they confirmed it.
        may_be_a_person = verdict.counterpart in ("human", "unknown")
        return may_be_a_person and self._verdict(None, as_agent=True).label != "unverified"

    def _verdict(self, stop: Stop | None, *, as_agent: bool = False) -> Verdict:
        line, wish = self._line, self._wish
        goal = wish.say("request_book", self._script.start) if wish.kind == "book" else wish.request
        transcript = Transcript(
            id=self._timeline.id,
            turns=self._turns,
            goal=wish.text if isinstance(wish.task, tasks.Goal) else goal,
            commitment=wish.commitment,
            reported_complete=stop is None,
            known_machine="agent" if line.is_machine or as_agent else None,
            not_reached="voicemail" if stop and stop.status == "voicemail" else None,
            nonce=line.nonce if line.tokens else None,
        )
        verdict = judge(transcript)
        if verdict.artifact and verdict.artifact in (wish.reference or "").upper():
            # Part of our own reference is no news: a last "A" is easily heard as a word.
            verdict = judge(structs.replace(transcript, nonce=verdict.artifact))
        # The report has the whole call's turns, and this task's are the last of them.
        return _shifted(verdict, len(self._timeline.turns()) - len(self._turns))


def _shifted(verdict: Verdict, turns: int) -> Verdict:
    return structs.replace(
        verdict,
        rests_on=None if verdict.rests_on is None else verdict.rests_on + turns,
        stretches=tuple(
            structs.replace(voice, first=voice.first + turns, last=voice.last + turns)
            for voice in verdict.stretches
        ),
    )
