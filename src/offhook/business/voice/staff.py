"""Hands a caller over to staff, with the reason, or offers a call back if nobody can answer."""

import asyncio
from collections.abc import Awaitable, Callable

from offhook.business.atep import handoff
from offhook.business.voice.asking import Asking
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.tools import TransferReason
from offhook.errors import CallEnded, OffhookError
from offhook.protocols.atep.sentences import spoken_time

_WHY: dict[TransferReason, str] = {
    "asked": "They asked for a person.",
    "question": "They have a question that the reception could not answer.",
    "not_understood": "The reception could not understand them.",
    "cannot_do": "They want something that the reception cannot do.",
}


class StaffHandover:
    def __init__(
        self,
        dialogue: Dialogue,
        record: ReceptionRecord,
        matter: BookingState,
        asking: Asking,
        hang_up: Callable[[], Awaitable[None]],
    ) -> None:
        self._dialogue, self._record, self._matter, self._asking = dialogue, record, matter, asking
        self._business, self._hang_up = dialogue.business, hang_up

    async def offer(self) -> None:
        """Offer a person for a question that we cannot answer."""
        if handoff.staff_can_answer(self._business):
            await self._asking.ask("staff", self._dialogue.words("offer_staff"))
        else:
            await self.hand_over(_WHY["question"])

    async def transfer(self, reason: TransferReason) -> None:
        await self.hand_over(_WHY["question" if self._record.asked == "staff" else reason])

    async def hand_over(self, why: str, phrase: str | None = None) -> None:
        """Staff if they can answer, and otherwise a message. If that fails too, the call ends."""
        record, dialogue, matter = self._record, self._dialogue, self._matter
        has_failed = matter.wants_a_person and (record.request.errand == "message" or record.misses)
        await matter.release()
        dialogue.note(dialogue.words(phrase) if phrase else "")
        await self.put_through(why)
        record.queued, record.misses, record.just_done = [], 0, False
        record.close_request()
        if has_failed:
            dialogue.note(dialogue.words("call_again"))
            await self._hang_up()
            return
        matter.wants_a_person = True
        matter.report("handoff", "not_available", f"{why} Nobody could answer.")
        dialogue.note(dialogue.words("nobody_here"))
        await self._asking.ask("callback", dialogue.words("offer_callback"))

    async def put_through(self, why: str) -> None:
        """Ring staff. Returns only if nobody takes the call."""
        dialogue, business = self._dialogue, self._business
        if not handoff.staff_can_answer(business):
            return
        why = " ".join(filter(None, [why, self._request_so_far()]))
        await dialogue.say(dialogue.words("putting_through"))
        try:
            async with asyncio.timeout(handoff.USUAL_HOLD_BUDGET_S):
                await dialogue.talk.call.put_through(business.settings.staff or "", why)
        except (OffhookError, TimeoutError):
            dialogue.talk.call.leg.require_live()
            return
        self._matter.wants_a_person = False
        self._matter.report("handoff", "handed_off", f"Put through to staff. {why}", done=True)
        raise CallEnded("The call is with staff.")

    def _request_so_far(self) -> str:
        """How far the caller had got, so that they need not say it all again."""
        record, request = self._record, self._record.request
        if request.errand is None:
            return ""
        offered, first = self._business.schedule.services, request.when.first
        parts = [offered[each].name for each in record.services if each in offered]
        parts += [f"a party of {request.party}"] if request.party and not parts else []
        parts += [*request.providers, *(spoken_time(each.start) for each in request.bookings[:1])]
        parts += [f"{day:%A %B} {day.day}" for day in first.days[:1] if request.when.day]
        parts += [f"{first.clock:%H:%M}"] if first.clock else []
        parts += [record.booked_for.text] if record.booked_for else []
        errand = {"look_up": "ask about a booking", "message": "leave a message"}
        wish = f"They wanted to {errand.get(request.errand, request.errand)}"
        return f"{wish}: {', '.join(parts)}." if parts else f"{wish}."
