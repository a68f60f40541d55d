"""The tools that speak to the caller: questions, answers, offers and read-backs."""

from offhook.business.voice import phrasing, questions
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.desk_tools import DeskTools, NeedsAPerson
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.reading import CallReading
from offhook.business.voice.record import Asked, ReceptionRecord
from offhook.business.voice.tools import AnswerQuestion, Item
from offhook.conversation.brains.policy import Done
from offhook.conversation.brains.tools import ToolRefused
from offhook.conversation.pauses import Expected
from offhook.language.acts import Act

_ANSWERS: dict[Expected, tuple[Asked, ...]] = {
    "request": ("purpose", "anything_else", "correction"),
    "yes_no": ("consent", "staff", "callback", "presence", "new_or_old", "pass_on", "own_number"),
    "when": ("when", "time", "offer"),
    "day": ("day", "booked_day"),
    "choice": ("service", "provider", "which_booking", "instead"),
    "count": ("party",),
    "name": ("name", "spelling"),
    "number": ("number",),
    "code": ("reference",),
    "message": ("message",),
}
_EXPECTED = {asked: answer for answer, each in _ANSWERS.items() for asked in each}
_ASKS: dict[Act, Item] = {
    "ask_name": "name",
    "ask_number": "number",
    "ask_party": "party",
    "ask_service": "service",
    "ask_time": "when",
    "ask_day": "day",
    "ask_purpose": "purpose",
    "more": "anything_else",
}


class Asking:
    """Speaks to the caller, and notes what was asked, so that their reply is read against it."""

    def __init__(self, dialogue: Dialogue, record: ReceptionRecord, matter: BookingState) -> None:
        self._dialogue, self._record, self._matter = dialogue, record, matter
        greeting = dialogue.business.settings.disclosure_sentence
        self.reading = CallReading(f"{greeting} {dialogue.words('ask_purpose')}")
        self._was_talked_over = False

    async def ask(self, asked: Asked | None, question: str) -> bool:
        """End our turn with a question. False if they talked over it."""
        record, dialogue = self._record, self._dialogue
        record.asked, record.turn.consents = asked, False
        record.heard_out &= asked == "consent"
        if asked:
            record.request.asked.add(asked)
            dialogue.talk.expect(_EXPECTED[asked])
        # Words that we could do nothing with are often a preamble: "A friend recommended you."
        if record.turn.missed or asked == "pass_on":
            await dialogue.talk.linger()
        said, finished = await dialogue.say(question)
        result = said.removesuffix(question) if record.just_done else ""
        if said and (asked != "purpose" or record.heard):  # a new reader begins with the greeting
            self.reading.said(said, result=result)
        return finished

    def asked_in(self, words: str) -> Item | None:
        """What a brain's own words ask for. It is never consent, whatever they say."""
        reading = self.reading.peek_at_ours(words)
        return next((item for act, item in _ASKS.items() if reading.has(act)), None)

    async def ask_for(self, item: Item) -> Done:
        record, business = self._record, self._dialogue.business
        if item == "service" and not business.schedule.services:
            raise NeedsAPerson("They want to book, and there are no services in the settings.")
        if item == "message" and business.settings.healthcare and record.asked == "callback":
            record.request.message = self._dialogue.words("please_call_back")
            return Done("Staff will only be asked to call back.", ends_turn=False)
        if item in ("purpose", "anything_else"):
            await self._matter.release()
        self._apologize_if_missed()
        await self.ask(item, phrasing.question(self._dialogue, record, item))
        return Done()

    def answer(self, question: AnswerQuestion) -> Done:
        record, dialogue = self._record, self._dialogue
        if question.topic == "result" and record.turn.reference:
            told = phrasing.reference_check(dialogue, record.results[0], record.turn.reference)
        elif question.topic == "result":
            told = phrasing.results(dialogue, record.results)
        elif question.topic == "price" and record.request.has_fee and not record.turn.services:
            told = phrasing.fees(dialogue, self._matter.held)
        else:
            told = questions.answer(dialogue, record, question) or ""
        if question in record.turn.questions:
            record.turn.questions.remove(question)
        elif not told:
            raise ToolRefused("The settings do not say.")
        record.turn.stumps = not told
        dialogue.note(told, whole=question.topic == "result")
        if told and question.topic != "result":
            intent = "hours" if question.topic == "hours" else "question"
            self._matter.report(intent, "answered", "Answered from the settings.", done=True)
        return Done(told or "The settings do not say.", ends_turn=False)

    async def offer_times(self) -> Done:
        request = self._record.request
        assert request.found
        request.offered = tuple(visit[0].start for visit in request.found.offers)
        if request.found.as_wanted:  # any other offer opens with its own apology
            self._apologize_if_missed()
        await self.ask("offer", phrasing.offer(self._dialogue, self._record, request.found))
        return Done()

    async def read_back(self, desk: DeskTools) -> Done:
        """A DIALTONE agent gets its read-back with the result, unless there is a charge."""
        record, dialogue, request = self._record, self._dialogue, self._record.request
        if record.heard_out and record.turn.checks:
            dialogue.note(dialogue.words("that_is_right"))
        elif record.heard_out and record.turn.missed and self._matter.held:
            dialogue.note(dialogue.words("yes_or_no"))
            dialogue.note(phrasing.fees(dialogue, self._matter.held), whole=request.has_fee)
            await self.ask_for_a_yes()
            return Done()
        charges = await desk.hold()
        if charges is None:
            return Done("That time has just been taken, or they have a booking.", ends_turn=False)
        is_trusted = dialogue.compressed or (request.undoing and dialogue.is_an_agent)
        if is_trusted and request.is_plain and not charges:
            record.turn.consents = True
            return Done("It needs no read-back. Commit it.", ends_turn=False)
        summary = phrasing.read_back(dialogue, record, self._matter.held, charges)
        # Whoever talked over it once hears it whole the next time.
        dialogue.note(summary, whole=bool(charges) or self._was_talked_over)
        request.has_fee, request.was_read_back, record.heard_out = bool(charges), True, False
        record.heard_out = await self.ask_for_a_yes()
        self._was_talked_over = not record.heard_out
        return Done(summary)

    async def ask_for_a_yes(self) -> bool:
        return await self.ask("consent", phrasing.ask_for_a_yes(self._dialogue, self._matter.held))

    async def wait(self) -> Done:
        """A person who comes back with "okay" is not saying yes, so they hear it again."""
        record, dialogue = self._record, self._dialogue
        if not dialogue.is_an_agent:
            asked = "presence" if record.asked == "consent" else record.asked
            await dialogue.talk.linger()
            await self.ask(asked, dialogue.words("take_your_time"))
        record.is_waiting = True
        return Done()

    def _apologize_if_missed(self) -> None:
        if self._record.turn.missed:
            self._dialogue.note(self._dialogue.words("not_understood"))
