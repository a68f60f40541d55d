"""The spoken part of an outgoing call, where a host's own model does the talking."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from offhook.caller import plan
from offhook.caller.voice.call import VoiceCall, why_not_by_voice
from offhook.calls import tasks
from offhook.calls.report import Outcome
from offhook.calls.transcript import Transcript
from offhook.conversation.talking_leg import leave_to_host
from offhook.errors import CallEnded
from offhook.verdict.judge import judge


class HandedOverCall(VoiceCall):
    """The rest of a call, as a host's model conducts it.

    The model gets every task that is left at once, and each is judged when the call is over.

    We do not know the terms that it agreed to, so we sign no receipt. A model that has our tools
    instead takes one task at a time, under the policy.
    """

    _handed_over = False

    async def do(self, task: tasks.Task) -> Outcome:
        if why_not_by_voice(task) or self.line.host_leads:
            return await super().do(task)
        if not self._handed_over:
            left = (task, *self._ledger.left[1:])
            requests = [self._wish(each).request for each in left if not why_not_by_voice(each)]
            await self._hand_over(requests, len(left))
        return self._judged(task)

    async def tell(self, reason: str) -> None:
        if self.line.host_leads:
            return await super().tell(reason)
        with suppress(CallEnded):
            await self._hand_over([reason], 0)

    async def _hand_over(self, requests: Sequence[str], count: int) -> None:
        await self._talk.listen(self._first_wait)
        if self.handoff_receipt:  # whoever picked up has not heard our hello
            await self._talk.say(self.line.disclosure, whole=True)
        self.call.leg.require_live()
        await self._before_asking(count)
        self._handed_over = True
        await leave_to_host(self._talk, list(self._notes(requests)))

    def _notes(self, requests: Sequence[str]) -> Iterator[str]:
        principal = self._order.principal
        yield f"You are calling for {principal.name}, whose number is {principal.contact}."
        yield from (f"Done, so do not ask again: {each.summary}" for each in self._ledger.so_far)
        if self.progress:
            yield "Their agent and ours could not finish between themselves."
        yield from (f"Still to ask for: {request}" for request in requests)
        yield "Agree to no fee or payment. Have the result confirmed, and ask for a reference."

    def _judged(self, task: tasks.Task) -> Outcome:
        wish, timeline = self._wish(task), self._order.timeline
        is_agent = self.line.is_machine and not self.handoff_receipt
        verdict = judge(
            Transcript(
                id=timeline.id,
                turns=timeline.turns(),
                goal=wish.text if isinstance(task, tasks.Goal) else wish.request,
                commitment=wish.commitment,
                reported_complete=True,
                known_machine="agent" if is_agent else None,
            )
        )
        if verdict.done:
            status = "confirmed" if wish.binds else "answered"
            summary = f"They {status} this by voice: {wish.request}"
        elif {voice.kind for voice in verdict.stretches} == {"voicemail"}:
            status, summary = "voicemail", "We reached only voicemail."
        else:
            unsure = "unknown" if wish.binds else "failed"
            status = "refused" if verdict.label == "refused" else unsure
            summary = f"It was asked for by voice, but {verdict.reasons[0]}."
        return Outcome(
            intent=plan.intent_of(task),
            status=status,
            done=verdict.done,
            summary=summary,
            spoken=verdict,
        )
