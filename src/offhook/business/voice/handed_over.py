"""An incoming call by voice, where a host's own model does the talking."""

from contextlib import suppress

from msgspec import structs

from offhook.business.business import Business
from offhook.business.voice.call import BREATH_S, Reception
from offhook.calls.report import CallReport
from offhook.calls.transcript import Transcript
from offhook.conversation.talk import Talk
from offhook.conversation.talking_leg import TalkingLeg, leave_to_host, takes_tools
from offhook.protocols.atep.errors import AtepError
from offhook.verdict.judge import judge


class HandedOverReception(Reception):
    def __init__(self, business: Business, talk: Talk) -> None:
        super().__init__(business, talk)
        self._briefed = 0
        """How many of the timeline's events the model already knows of."""
        self._unheard_disclosure = False

    async def greet_principal(self) -> None:
        await super().greet_principal()
        self._unheard_disclosure = True

    async def serve(self, patience: float) -> None:
        talk = self.dialogue.talk
        text = await talk.listen(0 if self.dialogue.unread else patience)
        if text and self.only_introduces(text):
            more = await talk.listen(BREATH_S)  # a frame may come next
            text = f"{text} {more}" if more else text
        if self._unheard_disclosure:
            await talk.say(self._disclosure, whole=True)
        notes, policy = await self._notes(), self.policy
        if takes_tools(talk.call.leg):
            policy.speaks_at_once = True
            notes.append(policy.describe().instructions)
            if first := " ".join(filter(None, [*self.dialogue.unread, text])):
                self.dialogue.unread.clear()
                policy.hear(first)
        try:
            await leave_to_host(talk, notes, self._briefed, policy=policy)
        finally:
            self._briefed = len(talk.call.timeline.events)

    def judged(self, report: CallReport) -> CallReport:
        """The call's report by the gate, since the model's bookings are not in our records."""
        host = self.dialogue.talk.call.leg
        assert isinstance(host, TalkingLeg)
        verdict = judge(
            Transcript(
                id=report.id,
                turns=report.transcript,
                direction="inbound",
                reported_complete=True,
                tool_calls=tuple(host.tool_calls),
                known_machine="agent" if self.dialogue.known_machine else None,
            )
        )
        return structs.replace(
            report,
            counterpart=verdict.counterpart,
            label=verdict.label,
            reasons=(*report.reasons, *verdict.reasons),
            verdict=verdict,
        )

    async def _notes(self) -> list[str]:
        """The session is ended and its hold freed, so that the model's own tools can take it."""
        matter, notes = self.matter, [f"You are answering for {self._business.settings.name}."]
        if matter.principal:
            notes.append("Their agent and ours could not finish between themselves.")
        try:
            await matter.take_over()
            notes += [
                f"Booked, so do not book it again: {each.service} at {each.start.isoformat()}, "
                f"reference {each.reference}."
                for each in await matter.made()
            ]
        except AtepError:
            return [*notes, "A change may still be under way. Make none, and take a message."]
        if matter.held:
            notes.append(f"Offered, but never confirmed and so not done: {matter.held[0].summary}")
            with suppress(AtepError):
                await matter.release()
        return notes
