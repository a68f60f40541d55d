"""Gives each turn to the brains, and carries out the tool calls that `checks.py` allows."""

import logging

from msgspec import structs

from offhook.business.voice import checks, phrasing, questions
from offhook.business.voice.asking import Asking
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.desk_tools import DeskTools, NeedsAPerson, OutcomeUnknown
from offhook.business.voice.dialogue import OPERATOR, Dialogue
from offhook.business.voice.hearing import Hearing
from offhook.business.voice.reading import accepts_a_fee
from offhook.business.voice.record import LatestTurn, ReceptionRecord
from offhook.business.voice.screening import Screening
from offhook.business.voice.staff import StaffHandover
from offhook.business.voice.tools import (
    TOOLS,
    AnswerQuestion,
    AskCaller,
    Commit,
    DropRequest,
    FindBooking,
    FindTimes,
    NoteRequest,
    OfferStaff,
    OfferTimes,
    ReadBack,
    Transfer,
    WaitForCaller,
)
from offhook.calls.transcript import Turn
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.policy import Done, Policy
from offhook.conversation.brains.tools import HangUp, Say, TakeMessage, Tool, ToolRefused, ToolSpec
from offhook.errors import PeerError, Unreachable
from offhook.language.acts import HINTED
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import MAX_TEXT_CHARS
from offhook.runtime import clock

log = logging.getLogger(__name__)

THINKING_S = 8.0
"""For a brain that only answers a question."""

_INSTRUCTIONS = """\
You answer the telephone for {name}, in the language "{language}". Today is {today}. Tell only \
what you are told here or by a tool, and say so if you do not know.
{facts}"""


class ReceptionPolicy(Policy):
    tools = TOOLS

    def __init__(self, dialogue: Dialogue, matter: BookingState) -> None:
        super().__init__()
        self._dialogue, self._matter, self._business = dialogue, matter, dialogue.business
        info = dialogue.talk.call.leg.info
        is_forged = "failed" in (info.attestation or "").lower()
        self.record = ReceptionRecord(self._business, None if is_forged else info.caller)
        self.screening = Screening(self.record)
        self.speaks_at_once = False
        """For a host's model, which may not call another tool to end our turn."""
        self.asking = Asking(dialogue, self.record, matter)
        self.reading = self.asking.reading
        self._desk = DeskTools(dialogue, self.record, matter)
        self._staff = StaffHandover(dialogue, self.record, matter, self.asking, self.hang_up)
        self._alarm: str | None = None

    def hear(self, text: str) -> None:
        record, dialogue = self.record, self._dialogue
        record.is_waiting = False
        if self.speaks_at_once:
            dialogue.choose_mode()
        if text == OPERATOR:
            record.turn = LatestTurn(wants_person=True)
            return
        record.heard.append(text)
        record.is_machine = dialogue.with_a_machine or dialogue.is_an_agent
        self._alarm = self.screening.alarm(text)
        plain_yes = record.asked == "consent" and self.reading.is_plain_yes(text)
        fees = [each.cost.amount for each in self._matter.held if each.cost]
        plain_yes &= not record.request.has_fee or accepts_a_fee(text, fees)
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
            signed=record.signed_for and dialogue.known_machine,
        )
        record.turn.checks = record.turn.missed and self.reading.only_checks(text)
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

    def on_offer(self) -> tuple[ToolSpec, ...]:
        return checks.tools_on_offer(self.record)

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
            await self._staff.put_through("They describe an emergency.")
            await self.hang_up()
        elif dialogue.is_an_agent and not takes_agents:
            self._matter.report("call", "declined", "We do not accept this agent.")
            dialogue.note(dialogue.words("no_agents"))
            await self.hang_up()
        elif alarm == "clinical":
            self._business.recorder.discard(dialogue.talk.call.timeline.id)
            await self._staff.hand_over("They raised a clinical matter.", "clinical")
        else:
            try:
                await self._desk.take_over_the_session()
                return False
            except AtepError as refusal:
                await self._staff.hand_over(str(refusal), "cannot_do")
        return True

    async def carry_out(self, call: Tool) -> Done:
        if self.is_over:
            raise ToolRefused("The call is over.")
        if await self._before_any_tool():
            return Done("Something else came first, and the caller has been told.")
        if why := checks.refusal(self.record, call):
            raise ToolRefused(why)
        try:
            done = await self._carry_out(call)
            if self.speaks_at_once and not done.ends_turn:
                await self._dialogue.say()
            return done
        except NeedsAPerson as need:
            await self._staff.hand_over(need.why, need.phrase)
        except AtepError as refusal:
            await self._staff.hand_over(str(refusal), "cannot_do")
        except OutcomeUnknown:
            self._dialogue.note(self._dialogue.words("outcome_unknown"))
            await self.hang_up()
        return Done("That could not be done, and the caller has been told.")

    async def _carry_out(self, call: Tool) -> Done:
        asking = self.asking
        match call:
            case Say(text):
                await asking.ask(asking.asked_in(text), text)
                return Done(ends_turn=False)
            case NoteRequest():
                self.record.note(call)
                return Done("Noted.", ends_turn=False)
            case AskCaller(item):
                return await asking.ask_for(item)
            case AnswerQuestion("unknown"):
                self.record.turn.stumps = False
                if self.record.request.errand:
                    self._dialogue.note(self._dialogue.words("do_not_know"))
                    return Done(ends_turn=False)
                self._dialogue.note(self._dialogue.words("cannot_answer"))
                await self._staff.offer()
            case AnswerQuestion():
                return asking.answer(call)
            case FindTimes():
                return Done(await self._desk.find_times(), ends_turn=False)
            case OfferTimes():
                return await asking.offer_times()
            case FindBooking():
                return Done(await self._desk.find_booking(), ends_turn=False)
            case ReadBack():
                return await asking.read_back(self._desk)
            case Commit():
                return Done(await self._desk.commit(), ends_turn=False)
            case DropRequest():
                return await self._drop_request()
            case TakeMessage(text):
                return await self._take_message(text)
            case WaitForCaller():
                return await asking.wait()
            case OfferStaff():
                await self._staff.offer()
            case Transfer(reason):
                await self._staff.transfer(reason)
            case HangUp():
                await self.hang_up()
        return Done()

    def hear_host(self, words: str) -> None:
        self.record.asked, self.record.heard_out = self.asking.asked_in(words), False
        self.reading.said(words)

    async def _drop_request(self) -> Done:
        record, dialogue = self.record, self._dialogue
        errand, ends_call = record.request.errand, record.turn.ends_call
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
        message = request.message or text
        assert record.name and record.number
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

    async def turn_away(self) -> None:
        """Turn the caller away, as the machine has no room for another spoken call."""
        await self._staff.put_through("The reception is too busy to take the call.")
        self._dialogue.note(self._dialogue.words("lines_busy"))
        await self.hang_up()

    async def hang_up(self) -> None:
        self.is_over = True
        await self._dialogue.bye()
