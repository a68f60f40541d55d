"""The reception's rules for one call. Every brain, built in or not, acts only through them."""

import asyncio
import logging
from datetime import time

from msgspec import structs

from offhook.business.atep import handoff
from offhook.business.voice import phrasing, questions
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.contact import HeardName
from offhook.business.voice.desk_tools import DeskTools, NeedsAPerson, OutcomeUnknown
from offhook.business.voice.dialogue import OPERATOR, Dialogue
from offhook.business.voice.hearing import Hearing
from offhook.business.voice.reading import CallReading
from offhook.business.voice.record import Asked, LatestTurn, ReceptionRecord, VoiceRequest
from offhook.business.voice.screening import Screening
from offhook.business.voice.tools import (
    TOOLS,
    AnswerQuestion,
    AskCaller,
    Commit,
    DropRequest,
    FindBooking,
    FindTimes,
    Item,
    NoteRequest,
    OfferStaff,
    OfferTimes,
    ReadBack,
    Transfer,
    TransferReason,
    WaitForCaller,
)
from offhook.business.voice.wanted_time import Option, WantedTime
from offhook.calls.transcript import Turn
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.policy import Done, Policy
from offhook.conversation.brains.tools import HangUp, Say, TakeMessage, Tool, ToolRefused
from offhook.conversation.pauses import Expected
from offhook.errors import CallEnded, OffhookError, PeerError, Unreachable
from offhook.language.acts import HINTED, Act
from offhook.language.words import plain_words
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.sentences import spoken_time
from offhook.protocols.atep.values import MAX_TEXT_CHARS
from offhook.runtime import clock

log = logging.getLogger(__name__)

THINKING_S = 8.0
"""For a brain that only answers a question."""

_INSTRUCTIONS = """\
You answer the telephone for {name}, in the language "{language}". Today is {today}. Tell only \
what you are told here or by a tool, and say so if you do not know.
{facts}"""
_ANSWERS: dict[Expected, tuple[Asked, ...]] = {
    "request": ("purpose", "anything_else", "correction"),
    "yes_no": ("consent", "staff", "callback", "presence", "new_or_old", "pass_on"),
    "when": ("when", "time", "offer"),
    "day": ("day", "booked_day"),
    "choice": ("service", "provider", "which_booking"),
    "count": ("party",),
    "name": ("name",),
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
_WHY: dict[TransferReason, str] = {
    "asked": "They asked for a person.",
    "question": "They have a question that the reception could not answer.",
    "not_understood": "The reception could not understand them.",
    "cannot_do": "They want something that the reception cannot do.",
}


class ReceptionPolicy(Policy):
    tools = TOOLS

    def __init__(self, dialogue: Dialogue, matter: BookingState) -> None:
        super().__init__()
        self._dialogue, self._matter, self._business = dialogue, matter, dialogue.business
        info = dialogue.talk.call.leg.info
        is_forged = "failed" in (info.attestation or "").lower()
        self.record = ReceptionRecord(self._business, None if is_forged else info.caller)
        self.screening = Screening(self.record)
        self.signed_for = False
        """A delegation gave the name and number, which a recognizer can only make worse."""
        self.speaks_at_once = False
        """For a host's model, which may not call another tool to end our turn."""
        self.is_waiting = self._was_talked_over = False
        self._desk = DeskTools(dialogue, self.record, matter)
        greeting = self._business.settings.disclosure_sentence
        self.reading = CallReading(f"{greeting} {dialogue.words('ask_purpose')}")
        self._heard: list[str] = []
        self._alarm: str | None = None
        self._why_staff: str | None = None

    def hear(self, text: str) -> None:
        record, dialogue = self.record, self._dialogue
        self.is_waiting = False
        if self.speaks_at_once:
            dialogue.choose_mode()
        if text == OPERATOR:
            record.turn = LatestTurn(wants_person=True)
            return
        self._heard.append(text)
        self._alarm = self.screening.alarm(text)
        plain_yes = record.asked == "consent" and self.reading.is_plain_yes(text)
        was_open = record.request.errand is None
        read = self.reading.hear(
            text,
            may_open=was_open or record.request.errand == "move",
            after_read_back=record.asked == "consent",
        )
        if dialogue.compressed:
            record.number = record.number or record.calling_number
        Hearing(record, text, read, by_machine=dialogue.with_a_machine).enter(
            early=dialogue.they_spoke_early(),
            plain_yes=plain_yes,
            signed=self.signed_for and dialogue.known_machine,
        )
        if was_open and record.request.errand and not record.just_done:
            self.reading.begin_request()
        message = record.request.message
        if (
            message
            and record.request.errand
            and record.name
            and not self.screening.may_keep(message)
        ):
            self._alarm = self._alarm or "clinical"

    def commits(self, words: str) -> bool:
        reading = self.reading.peek_at_ours(words)
        return reading.has(
            "done", "side_done", "offer", "code", "sent", "transfer", at_least=HINTED
        )

    def describe(self) -> Situation:
        talk, settings = self._dialogue.talk, self._business.settings
        turns = talk.call.timeline.turns()
        return Situation(
            call=talk.call.timeline.id,
            turns=tuple(t for t in turns if t.speaker == "us" or self.screening.may_keep(t.text)),
            instructions=_INSTRUCTIONS.format(
                name=settings.name,
                language=self._dialogue.language,
                today=f"{clock.now().astimezone(self._business.zone):%A %Y-%m-%d}",
                facts="\n".join(self._known_facts()),
            ),
            record=self.record.as_json(),
        )

    def _known_facts(self) -> list[str]:
        known = questions.all_facts(self._dialogue)
        self.facts += [fact for fact in known if fact not in self.facts]
        return known

    async def take_turn(self, built_in: Brain, own: Brain | None = None) -> bool:
        """Have the brains reply to the caller's turn.

        A brain that does not lead sees only a question that stumps us, and may only speak.
        """
        record = self.record
        if await self._before_any_tool():
            return True
        if self._dialogue.compressed or not self.screening.may_keep(record.turn.text):
            own = None
        if await super().take_turn(built_in, own if own and own.leads else None):
            return True
        if record.turn.stumps:
            is_answered = own and not own.leads and await self._ask_for_an_answer(own)
            record.turn.stumps = False
            if not is_answered and (await self.use(AnswerQuestion("unknown"))).ends_turn:
                return True
        return await super().take_turn(built_in)

    async def _ask_for_an_answer(self, brain: Brain) -> bool:
        asked = (Turn("them", self.record.turn.text),)
        situation = structs.replace(self.describe(), turns=asked, record={}, may=("say",))
        try:
            proposed = await brain.decide(situation, THINKING_S)
            answer = " ".join(each.text for each in proposed if isinstance(each, Say))
            self._check_prose(answer)
        except (PeerError, Unreachable) as failure:
            log.warning(
                "the brain of %s failed with %s", self._business.key, type(failure).__name__
            )
            return False
        except ToolRefused:
            return False
        self._dialogue.note(answer)
        self._matter.report("question", "answered", "A brain answered a question.", done=True)
        return True

    async def _before_any_tool(self) -> bool:
        """What no brain decides. True if that took the turn."""
        dialogue, (alarm, self._alarm) = self._dialogue, (self._alarm, None)
        takes_agents = self._business.settings.accepts_agents == "yes" or self._matter.bound
        if alarm == "emergency":
            self._matter.report("emergency", "declined", "Told to call the emergency number.")
            dialogue.note(dialogue.words("emergency"), whole=True)
            await self._put_through("They describe an emergency.")
            await self.hang_up()
        elif dialogue.is_an_agent and not takes_agents:
            self._matter.report("call", "declined", "We do not accept this agent.")
            dialogue.note(dialogue.words("no_agents"))
            await self.hang_up()
        elif alarm == "clinical":
            self._business.recorder.discard(dialogue.talk.call.timeline.id)
            await self._leave_to_a_person("They raised a clinical matter.", "clinical")
        else:
            try:
                await self._desk.take_over_the_session()
                return False
            except AtepError as refusal:
                await self._leave_to_a_person(str(refusal), "cannot_do")
        return True

    async def carry_out(self, call: Tool) -> Done:
        if self.is_over:
            raise ToolRefused("The call is over.")
        if await self._before_any_tool():
            return Done("Something else came first, and the caller has been told.")
        try:
            done = await self._carry_out(call)
            if self.speaks_at_once and not done.ends_turn:
                await self._dialogue.say()
            return done
        except NeedsAPerson as need:
            await self._leave_to_a_person(need.why, need.phrase)
        except AtepError as refusal:
            await self._leave_to_a_person(str(refusal), "cannot_do")
        except OutcomeUnknown:
            self._dialogue.note(self._dialogue.words("outcome_unknown"))
            await self.hang_up()
        return Done("That could not be done, and the caller has been told.")

    def _require_their_wish(self, call: Tool) -> None:
        """Where we understood the caller, no brain may drop, park or pass on their request."""
        turn = self.record.turn
        wished: dict[type[Tool], bool] = {OfferStaff: False}
        wished |= {DropRequest: turn.leaves, WaitForCaller: turn.waits}
        if isinstance(call, Transfer) and call.reason != "cannot_do":
            wished[Transfer] = turn.wants_person
        is_unclear = turn.missed or turn.stumps or self.record.misses
        if not (wished.get(type(call), True) or is_unclear):
            raise ToolRefused("The caller has not asked for that.")

    async def _carry_out(self, call: Tool) -> Done:
        self._require_their_wish(call)
        match call:
            case Say(text):
                return await self._say_own_words(text)
            case NoteRequest():
                return self._note_request(call)
            case AskCaller(item):
                return await self._ask_for(item)
            case AnswerQuestion():
                return await self._answer(call)
            case FindTimes():
                return Done(await self._desk.find_times(), ends_turn=False)
            case OfferTimes():
                return await self._offer_times()
            case FindBooking():
                return Done(await self._desk.find_booking(), ends_turn=False)
            case ReadBack():
                return await self._read_back()
            case Commit():
                return Done(await self._desk.commit(), ends_turn=False)
            case DropRequest():
                return await self._drop_request()
            case TakeMessage(text):
                return await self._take_message(text)
            case WaitForCaller():
                return await self._wait()
            case OfferStaff():
                return await self._offer_staff()
            case Transfer(reason):
                is_accepted = self.record.asked == "staff" and self._why_staff
                await self._leave_to_a_person(is_accepted or _WHY[reason])
            case HangUp():
                if not self.record.turn.ends_call:
                    raise ToolRefused("The caller has not finished.")
                await self.hang_up()
        return Done()

    async def ask(self, asked: Asked | None, question: str) -> bool:
        """End our turn with a question. False if they talked over it."""
        record, dialogue = self.record, self._dialogue
        record.asked, record.turn.consents = asked, False
        record.heard_out &= asked == "consent"
        if asked:
            record.request.asked.add(asked)
            dialogue.talk.expect(_EXPECTED[asked])
        said, finished = await dialogue.say(question)
        result = said.removesuffix(question) if record.just_done else ""
        if said and (asked != "purpose" or self._heard):  # a new reader begins with the greeting
            self.reading.said(said, result=result)
        return finished

    def _apologize_if_missed(self) -> None:
        if self.record.turn.missed:
            self._dialogue.note(self._dialogue.words("not_understood"))

    async def _ask_for(self, item: Item) -> Done:
        record, settings = self.record, self._business.settings
        if (item == "which_booking" and not record.request.candidates) or (
            item == "provider" and not settings.desk.providers
        ):
            raise ToolRefused("There is nothing to choose between.")
        if item == "service" and not self._business.schedule.services:
            raise NeedsAPerson("They want to book, and there are no services in the settings.")
        if item in ("new_or_old", "pass_on") and item != record.request.in_doubt:
            raise ToolRefused("That is not in doubt.")
        if item == "message" and record.request.errand != "message":
            raise ToolRefused("They have not asked to leave a message.")
        if item == "message" and settings.healthcare and record.asked == "callback":
            record.request.message = self._dialogue.words("please_call_back")
            return Done("Staff will only be asked to call back.", ends_turn=False)
        if item in ("purpose", "anything_else"):
            record.heard_out = False
            await self._matter.release()
        self._apologize_if_missed()
        await self.ask(item, phrasing.question(self._dialogue, record, item))
        return Done()

    def _asked_in(self, words: str) -> Item | None:
        """A yes to a brain's own words is no yes to a read-back, whatever they ask."""
        reading = self.reading.peek_at_ours(words)
        return next((item for act, item in _ASKS.items() if reading.has(act)), None)

    def hear_host(self, words: str) -> None:
        self.record.asked, self.record.heard_out = self._asked_in(words), False
        self.reading.said(words)

    async def _say_own_words(self, text: str) -> Done:
        if self.record.turn.consents:
            raise ToolRefused("The caller has said yes, so call `commit` first.")
        await self.ask(self._asked_in(text), text)
        return Done(ends_turn=False)

    def _note_request(self, noted: NoteRequest) -> Done:
        record, schedule = self.record, self._business.schedule
        by_name = {each.name.casefold(): each.id for each in schedule.services.values()}
        services = tuple(by_name.get(each.casefold(), each) for each in noted.services)
        provider = schedule.named(noted.provider) if schedule.settings.providers else None
        if not set(services) <= set(schedule.services):
            raise ToolRefused(f"The services are: {', '.join(schedule.services)}.")
        if noted.provider and not provider:
            raise ToolRefused("Nobody of that name works here.")
        if noted.party is not None and not (schedule.settings.tables and noted.party > 0):
            raise ToolRefused("A party is a number of people at a table.")
        today = clock.now().astimezone(schedule.zone).date()
        if noted.day and not 0 <= (noted.day - today).days <= schedule.settings.horizon_days:
            raise ToolRefused("That day cannot be booked.")
        if noted.name is not None and (self.signed_for or not self._was_said(noted.name)):
            raise ToolRefused("The caller has not given that name.")
        before = record.terms()
        if noted.errand and noted.errand != record.request.errand:
            if record.request.errand or noted.errand != "book":
                record.request = VoiceRequest()
            record.request.errand, record.just_done = noted.errand, False
        request = record.request
        if services:
            request.services, request.could_be = tuple(dict.fromkeys(services)), ()
        request.party = noted.party or request.party
        request.providers = (provider,) if provider else request.providers
        if noted.day or noted.time:
            at = time.fromisoformat(noted.time) if noted.time else None
            new = Option((noted.day,) if noted.day else (), at)
            request.when = WantedTime((new.over(request.when.first),))
        if noted.name and request.guest:
            request.guest_name = HeardName(noted.name)
        elif noted.name:
            record.name = HeardName(noted.name)
        if record.terms() != before:
            request.found = request.in_doubt = None
            record.turn.consents = record.turn.missed = record.heard_out = False
        return Done("Noted.", ends_turn=False)

    def _was_said(self, words: str) -> bool:
        said = " ".join(plain_words(words))
        heard = (" ".join(plain_words(text)) for text in self._heard)
        return bool(said) and any(f" {said} " in f" {text} " for text in heard)

    async def _answer(self, question: AnswerQuestion) -> Done:
        record, dialogue = self.record, self._dialogue
        if question.topic == "result":
            told = phrasing.results(dialogue, record.results)
        else:
            told = questions.answer(dialogue, record, question) or ""
        was_asked = question in record.turn.questions
        if was_asked:
            record.turn.questions.remove(question)
        if told:
            dialogue.note(told, whole=question.topic == "result")
            if question.topic != "result":
                intent = "hours" if question.topic == "hours" else "question"
                self._matter.report(intent, "answered", "Answered from the settings.", done=True)
            return Done(told, ends_turn=False)
        if question.topic != "unknown":
            if not was_asked:
                raise ToolRefused("The settings do not say.")
            record.turn.stumps = True
            return Done("The settings do not say.", ends_turn=False)
        dialogue.note(dialogue.words("cannot_answer"))
        return Done(ends_turn=False) if record.request.errand else await self._offer_staff()

    async def _offer_times(self) -> Done:
        request = self.record.request
        if not (request.found and request.found.offers):
            raise ToolRefused("No other times have been found to offer.")
        request.offered = tuple(visit[0].start for visit in request.found.offers)
        self._apologize_if_missed()
        await self.ask("offer", phrasing.offer(self._dialogue, self.record, request.found))
        return Done()

    async def _read_back(self) -> Done:
        """A DIALTONE agent gets its read-back with the result, unless there is a charge."""
        record, dialogue, request = self.record, self._dialogue, self.record.request
        if record.heard_out and record.turn.missed and self._matter.held:
            dialogue.note(dialogue.words("yes_or_no"))
            await self.ask_for_a_yes()
            return Done()
        charges = await self._desk.hold()
        if charges is None:
            return Done("That time has just been taken, or they have it already.", ends_turn=False)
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

    async def _drop_request(self) -> Done:
        record, dialogue = self.record, self._dialogue
        errand, ends_call = record.request.errand, record.turn.ends_call
        if errand is None:
            raise ToolRefused("There is no request to drop.")
        await self._matter.release()
        if errand in ("move", "cancel"):
            intent = "reschedule" if errand == "move" else errand
            self._matter.report(intent, "declined", "They did not go ahead.")
            dialogue.note(dialogue.words("left_as_it_is"))
        elif errand == "book":
            dialogue.note(dialogue.words("not_booked_then"))
        record.queued = []
        record.close_request()
        record.turn.ends_call = ends_call
        return Done("Nothing was changed.", ends_turn=False)

    async def _take_message(self, text: str) -> Done:
        """What is stored is the caller's own words, never a brain's."""
        record, dialogue, request = self.record, self._dialogue, self.record.request
        message = request.message or (text if self._was_said(text) else None)
        if request.errand != "message" or message is None:
            raise ToolRefused("The caller has not left that message.")
        if not (record.name and record.number):
            raise ToolRefused(f"Ask for `{record.lacks_to_book()}` first.")
        if not self.screening.may_keep(message):
            raise ToolRefused("That may not be kept.")
        if len(message) > MAX_TEXT_CHARS:
            dialogue.note(dialogue.words("message_cut"))
        taken = await self._matter.leave_message(
            message[:MAX_TEXT_CHARS], record.name.text, record.number
        )
        record.results, record.just_done = (taken,), True
        told = phrasing.results(dialogue, record.results)
        dialogue.note(told, whole=True)
        dialogue.note(self._business.settings.expected_response or "")
        record.close_request()
        return Done(told, ends_turn=False)

    async def _wait(self) -> Done:
        """A person who comes back with "okay" is not saying yes, so they hear it again."""
        record, dialogue = self.record, self._dialogue
        if not dialogue.is_an_agent:
            asked = "presence" if record.asked == "consent" else record.asked
            await self.ask(asked, dialogue.words("take_your_time"))
        self.is_waiting = True
        return Done()

    async def _offer_staff(self) -> Done:
        if not handoff.staff_can_answer(self._business):
            await self._leave_to_a_person(_WHY["question"])
        else:
            self._why_staff = _WHY["question"]
            await self.ask("staff", self._dialogue.words("offer_staff"))
        return Done()

    async def _leave_to_a_person(self, why: str, phrase: str | None = None) -> None:
        """Staff if they can answer, and otherwise a message. If that fails too, the call ends."""
        record, dialogue, matter = self.record, self._dialogue, self._matter
        has_failed = matter.wants_a_person and (record.request.errand == "message" or record.misses)
        await matter.release()
        dialogue.note(dialogue.words(phrase) if phrase else "")
        await self._put_through(why)
        record.queued, record.misses, record.just_done = [], 0, False
        record.close_request()
        if has_failed:
            dialogue.note(dialogue.words("call_again"))
            await self.hang_up()
            return
        matter.wants_a_person = True
        matter.report("handoff", "not_available", f"{why} Nobody could answer.")
        dialogue.note(dialogue.words("nobody_here"))
        await self.ask("callback", dialogue.words("offer_callback"))

    async def _put_through(self, why: str) -> None:
        """Returns only if nobody takes the call."""
        dialogue, business = self._dialogue, self._business
        if not handoff.staff_can_answer(business):
            return
        why = " ".join(filter(None, [why, self._request_for_staff()]))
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

    def _request_for_staff(self) -> str:
        """How far they had got, so that they need not say it all again."""
        record, request = self.record, self.record.request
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

    async def turn_away(self) -> None:
        """Turn the caller away, as the machine has no room for another spoken call."""
        await self._put_through("The reception is too busy to take the call.")
        self._dialogue.note(self._dialogue.words("lines_busy"))
        await self.hang_up()

    async def hang_up(self) -> None:
        self.is_over = True
        await self._dialogue.bye()
