"""A call by voice, from "how can I help?" to the goodbye."""

import asyncio
from contextlib import suppress

from offhook.business.atep import handoff
from offhook.business.business import Business
from offhook.business.voice import phrasing, questions, reading
from offhook.business.voice.booking_state import BookingState, DeskResult
from offhook.business.voice.bookings import Bookings
from offhook.business.voice.dialogue import (
    BREATH_S,
    TRIES,
    ChangedSubject,
    Clinical,
    Dialogue,
    Emergency,
    ForAPerson,
    Parting,
)
from offhook.business.voice.reading import PHRASES
from offhook.business.voice.request import HeardRequest
from offhook.conversation.answers import read_yes_no
from offhook.conversation.phrases import COMMON
from offhook.conversation.screening import is_about_scheduling
from offhook.conversation.talk import Talk
from offhook.errors import CallEnded, OffhookError
from offhook.protocols import dialtone
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import MAX_TEXT_CHARS
from offhook.verdict.robot_question import asks_if_robot

PROMPT_AFTER_S = 1.5
"""An ATEP caller begins its hello at once. Whoever is silent for this long is waiting for us."""
JOINING_S = 120.0
"""For a principal to pick up and speak."""


class Reception:
    def __init__(self, business: Business, talk: Talk) -> None:
        self._business = business
        self.dialogue = Dialogue(business, talk)
        self.matter = BookingState(business, talk.call.timeline.id, talk.call.leg.info.caller)
        self._bookings = Bookings(self.dialogue, self.matter)
        self._disclosure = business.hello.removesuffix(" ATEP.")
        self._misses = 0
        """Turns in a row that asked for nothing. After one, we ask again how we can help."""
        self._last_result: DeskResult | None = None
        """As of their last request. Only a result that is newer can be undone."""

    async def inherit(self, session: str) -> None:
        await self.matter.inherit(session)
        if principal := self.matter.principal:
            self.dialogue.name, self.dialogue.number = principal.name, principal.contact
            self.dialogue.signed_for = True

    async def overhear(self, *, bound: bool) -> bool:
        """Whether their turn ends the handshake or the session. Music and announcements do not."""
        dialogue = self.dialogue
        text = await dialogue.talk.listen(0) or ""
        # A caller that never heard our frame goes on without saying that it does.
        unaware = not bound and (reading.read_errand(text) or dialtone.hear_offer(text))
        if unaware or "by_voice" in PHRASES.hears(text):
            dialogue.unread.append(text)
            return True
        if not bound:
            dialogue.learn_who(text)
        return False

    async def greet_principal(self) -> None:
        """Keep quiet while they are rung, then tell them too what they are speaking to."""
        dialogue = self.dialogue
        dialogue.known_machine, self.matter.grant = False, None
        while text := await dialogue.talk.listen(JOINING_S):
            if "connecting" not in PHRASES.hears(text):
                dialogue.unread.append(text)
                break
            dialogue.talk.new_voice()
        dialogue.note(self._disclosure, whole=True)

    async def serve(self, patience: float) -> None:
        """Speak first if they do not within `patience`. A frame may cancel this for a while."""
        dialogue = self.dialogue
        with suppress(Parting):
            try:
                await self._serve(patience)
            except Emergency:
                self.matter.report("emergency", "declined", "Told to call the emergency number.")
                dialogue.note(dialogue.words("emergency"), whole=True)
                await self._put_through()
        await dialogue.bye()

    async def _serve(self, patience: float) -> None:
        first, pending = True, None
        while True:
            text, pending = pending, None
            try:
                if text is None:
                    text = await (self._first_turn(patience) if first else self._next_turn())
                await self._attend(text)
            except ChangedSubject as diversion:
                pending = diversion.text
            except (ForAPerson, AtepError) as reason:
                await self.matter.release()
                await self._leave_to_a_person(reason)
            first, self.dialogue.errand = False, None

    async def _first_turn(self, patience: float) -> str:
        dialogue = self.dialogue
        text = await dialogue.hear(patience)
        while text and "introduces" in PHRASES.hears(text) and not reading.read_errand(text):
            text = await dialogue.hear(BREATH_S)  # a frame, a token or the request comes next
        return text or await self._turn_after(dialogue.words("invite"))

    async def _next_turn(self) -> str:
        dialogue = self.dialogue
        await self.matter.release()
        invitation = dialogue.words("invite" if self._misses else "anything_else")
        return await self._turn_after("" if dialogue.compressed else invitation)

    async def _turn_after(self, invitation: str) -> str:
        while True:
            await self.dialogue.say(invitation)
            if text := await self.dialogue.listen():
                return text

    async def _attend(self, text: str) -> None:
        dialogue, cues = self.dialogue, PHRASES.hears(text)
        self._check_welcome()
        if "staff" in cues:
            raise ForAPerson
        last, before = self.matter.last, self._last_result
        self._last_result = last
        if "undo" in cues and last and last is not before and last.proposal.outcome == "booked":
            dialogue.errand = "cancel"
            await self._bookings.undo(*last)
            if reading.read_errand(text) != "book":
                return
        dialogue.errand = self._errand(text)
        misses, self._misses = self._misses, 0
        match dialogue.errand:
            case "book":
                await self._bookings.book(text)
            case "move":
                await self._bookings.move(text)
            case "cancel":
                await self._bookings.cancel(text)
            case "look_up":
                await self._bookings.look_up(text)
            case "message":
                await self._take_message(reading.read_message(text))
            case "hours":
                dialogue.note(questions.hours(dialogue, text))
                self.matter.report("hours", "answered", "Told the opening hours.", done=True)
            case None:
                await self._answer(text, cues, misses)

    def _errand(self, text: str) -> reading.Errand | None:
        errand, cues, last = reading.read_errand(text), PHRASES.hears(text), self.matter.last
        if "checks" in cues and last:  # their own read-back asks for nothing new
            return None
        booked = last and last.proposal.outcome in ("booked", "rescheduled")
        if booked and "amends" in cues and errand in (None, "book"):  # and not a second booking
            return "move"
        asks = "not_book" in cues or ("question" in cues and "wants" not in cues)
        implied = not asks and HeardRequest().hear(text, self._business.schedule)
        return errand or ("book" if implied and "bye" not in COMMON.hears(text) else None)

    async def _answer(self, text: str, cues: set[str], misses: int) -> None:
        dialogue, last = self.dialogue, self.matter.last
        served = bool(self.matter.outcomes)
        if last and not cues.isdisjoint({"checks", "repeat", "asks_reference"}):
            phrasing.result(dialogue, *last)
        elif "bye" in COMMON.hears(text) or self._is_all(text, cues, served):
            raise Parting
        elif asks_if_robot(text) or "greeting" in cues or "introduces" in cues or read_yes_no(text):
            self._misses = max(misses, 1)  # small talk brings them no nearer to a person
        elif "question" in cues and self.may_keep(text) and (answer := await self._think(text)):
            dialogue.note(answer)
        elif "question" in cues or misses >= TRIES - 1:
            dialogue.note(dialogue.words("cannot_answer"))
            raise ForAPerson
        else:
            self._misses = misses + 1
            dialogue.note(dialogue.words("what_we_do"))

    def _is_all(self, text: str, cues: set[str], served: bool) -> bool:
        closing = "that_is_all" in cues or (served and "thanks" in cues)
        return "question" not in cues and (closing or (served and read_yes_no(text) is False))

    async def _think(self, text: str) -> str | None:
        if answer := await questions.ask_brain(self.dialogue, text):
            self.matter.report("question", "answered", "A brain answered a question.", done=True)
        return answer

    def _check_welcome(self) -> None:
        """An agent that ATEP would turn away is turned away by voice too, if it says what it is."""
        dialogue = self.dialogue
        is_agent = dialogue.known_machine or dialogue.talk.detection.disclosed
        if is_agent and self._business.settings.accepts_agents != "yes" and not self.matter.bound:
            self.matter.report("call", "declined", "We do not accept this agent.")
            dialogue.note(dialogue.words("no_agents"))
            raise Parting

    async def _take_message(self, text: str | None) -> None:
        dialogue = self.dialogue
        text = text or await self._turn_after(dialogue.words("ask_message"))
        if "never_mind" in PHRASES.hears(text):
            return
        while len(text) <= MAX_TEXT_CHARS and (more := await dialogue.hear(PROMPT_AFTER_S)):
            text = f"{text} {more}"
        if len(text) > MAX_TEXT_CHARS:
            dialogue.note(dialogue.words("message_cut"))
        await dialogue.ask_name()
        if not self.may_keep(text):
            raise Clinical
        await self._keep_message(text[:MAX_TEXT_CHARS])

    async def _keep_message(self, text: str) -> None:
        dialogue = self.dialogue
        name, number = await dialogue.ask_name(), await dialogue.ask_number()
        await self.matter.leave_message(text, name, number)
        assert self.matter.last
        phrasing.result(dialogue, *self.matter.last)
        dialogue.note(self._business.settings.expected_response or "")

    def may_keep(self, text: str) -> bool:
        """In healthcare, only what is plainly about scheduling is stored or shown to a brain."""
        names = [*self.dialogue.own_names, self.dialogue.name or "", *reading.small_talk()]
        return not self._business.settings.healthcare or is_about_scheduling(text, names)

    async def _leave_to_a_person(self, reason: Exception) -> None:
        """Staff if they can answer, and otherwise a message. If that fails too, the call ends."""
        dialogue, clinical = self.dialogue, isinstance(reason, Clinical)
        self._misses, dialogue.errand = 0, "message"
        if clinical:
            self._business.recorder.discard(dialogue.talk.call.timeline.id)
            dialogue.note(dialogue.words("clinical"))
        elif isinstance(reason, AtepError):
            dialogue.note(dialogue.words("cannot_do"))
        await self._put_through()
        self.matter.report("handoff", "not_available", "It needed a person, and none could answer.")
        dialogue.note(dialogue.words("nobody_here"))
        try:
            if not await dialogue.ask(dialogue.words("offer_callback"), read_yes_no):
                return
            if self._business.settings.healthcare:
                await self._keep_message(dialogue.words("please_call_back"))
            else:
                await self._take_message(None)
        except ChangedSubject as diversion:
            dialogue.unread += [diversion.text] if diversion.text else []
        except (ForAPerson, AtepError):
            dialogue.note(dialogue.words("call_again"))
            raise Parting from None

    async def _put_through(self) -> None:
        """Returns only if nobody takes the call."""
        dialogue, business = self.dialogue, self._business
        if not handoff.staff_can_answer(business):
            return
        await dialogue.say(dialogue.words("putting_through"))
        try:
            async with asyncio.timeout(handoff.USUAL_HOLD_BUDGET_S):
                await dialogue.talk.call.put_through(business.settings.staff or "")
        except (OffhookError, TimeoutError):
            dialogue.talk.call.leg.require_live()
            return
        self.matter.report("handoff", "handed_off", "Put through to staff.", done=True)
        raise CallEnded("The call is with staff.")
