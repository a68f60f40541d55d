"""The caller's policy: it checks each tool call, and speaks every sentence that binds us."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import datetime, time
from typing import NamedTuple

from offhook.caller.voice import tools
from offhook.caller.voice.closing import MAX_READ_BACKS, closing_step
from offhook.caller.voice.endings import Stop, done_check, last_check, why_undone
from offhook.caller.voice.latest import CHECKS, MAX_CHECKS, Asked
from offhook.caller.voice.modes import SPEAKING, OtherSide
from offhook.caller.voice.objections import objection
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.request import VOCABULARY
from offhook.caller.voice.tools import Detail, Topic
from offhook.caller.voice.turns import SHORT_WORDS
from offhook.calls.verdict import Verdict
from offhook.conversation.brains.brain import Situation
from offhook.conversation.brains.policy import Done, Policy
from offhook.conversation.brains.tools import Agree, HangUp, Say, Tool, ToolRefused, as_use
from offhook.conversation.pauses import Expected
from offhook.conversation.saying import say_code
from offhook.conversation.talk import PATIENCE_S
from offhook.errors import CallEnded, OffhookError
from offhook.language.acts import HINTED, Act
from offhook.protocols import dialtone
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money, Terms

WAIT_S = 120.0
"""After "one moment"."""
PAUSE_S = 4.0
"""After an "okay" that may lead on to more."""
JOINING_S = 60.0
MAX_REPEATS = 4
MAX_QUESTIONS_TO_PRINCIPAL = 3

_EXPECTED: dict[Asked, Expected] = {"read_back": "yes_no", "time": "when", "code": "code"}
_FIELDS = {"name": "Name", "party": "Party", "when": "Time", "service": "Request"}
_PROPOSALS: tuple[Act, ...] = ("offer", "check", "extra", "instead", "cost")
_COMMITS: tuple[Act, ...] = (
    *("yes", "side_yes", "done", "leave"),
    *("want_book", "want_cancel", "want_move", "want_pay"),
)


class Hooks(NamedTuple):
    """What a task needs from the call around it."""

    approve: Callable[[Terms], Awaitable[bool]]
    before_asking: Callable[[], Awaitable[None]]
    is_revoked: Callable[[], Awaitable[bool]]
    judge: Callable[[], Verdict]
    """The verdict if the call ended now."""


class CallerPolicy(Policy):
    """The caller's rules for one task.

    Once it `is_over`, `stop` says why it is not done, if it is not.
    """

    tools = tools.TOOLS

    def __init__(self, line: OtherSide, record: TaskRecord, hooks: Hooks) -> None:
        super().__init__()
        self._line, self._talk, self._hooks = line, line.talk, hooks
        self.record, self._wish = record, record.wish
        wish = record.wish
        self.facts += [wish.request, wish.say("tell_number"), *wish.facts.values()]
        self.stop: Stop | None = None
        self.requested = False
        """The request has been spoken, so they may have acted on it."""
        self.patience = PATIENCE_S
        """How long to listen for their next turn."""
        self.lead_in: list[str] = []
        """Sentences to put before whatever we say next."""
        self.was_cut_off = False
        self._decided: Stop | None = None
        self._unapproved: Stop | None = None  # a cost that we turned down as an extra
        self._last: tuple[str, Asked] = ("", "other")
        self._times_said: Counter[str] = Counter()
        self._questions, self._cleared = 0, False

    def describe(self) -> Situation:
        timeline, record = self._talk.call.timeline, self.record.as_json()
        if self.record.confirmed:
            record["next"] = as_use(self.closing())
        return Situation(
            call=timeline.id,
            turns=timeline.turns(),
            instructions=self._wish.say("instructions", request=self._wish.request),
            direction="outbound",
            record=record,
        )

    def hear(self, text: str) -> None:
        record, asked = self.record, self.record.awaited
        is_early = asked in ("read_back", "code_check", *CHECKS) and self.came_early()
        if is_early:
            record.awaited = None  # it answers something else
        record.hear(text)
        if is_early and asked in CHECKS:
            record.awaited = asked

    def hear_host(self, words: str) -> None:
        self.record.note_ours(words, "other")

    def came_early(self) -> bool:
        """Whether their latest words were over before ours were."""
        turns = self._talk.call.timeline.turns()
        ends = {turn.speaker: turn.end or 0.0 for turn in turns}
        return ends.get("them", 0.0) < ends.get("us", 0.0)

    def is_noise(self, text: str) -> bool:
        """Whether words are only an "mm-hmm" that they made while we spoke."""
        is_short = len(text.split()) <= SHORT_WORDS
        if self.was_cut_off or not (is_short and self.came_early()):
            return False
        reading = self.record.peek(text)
        if reading.has("no", "undo", "wait", "wrong", at_least=HINTED):
            return False
        return not any(act.startswith("ask_") for act in reading.likely - {"ask_purpose"})

    def commits(self, words: str) -> bool:
        heard = VOCABULARY.hears(words)
        if "@" in words or heard & {"secret", "claims_to_be_human"}:
            return True
        return self.record.peek(words, "caller").has(*_COMMITS, at_least=0.1)

    def closing(self) -> Tool:
        """The next step once they have said yes."""
        return closing_step(self.record, self._line, self._hooks.judge)

    async def carry_out(self, call: Tool) -> Done:
        if self.is_over:
            raise ToolRefused("The task is over.")
        try:
            if self._decided and not isinstance(call, tools.Wait):
                raise self._decided
            return await self._carry_out(call)
        except Stop as stop:
            return await self.end(stop)

    async def clear(self) -> None:
        """Get the principal's yes first, as some desks cancel as soon as they hear the word."""
        if self._wish.commitment == "cancellation" and not self._cleared:
            await self._require(Terms(self._wish.say("terms_cancel", request=self._wish.request)))
            if self._line.mode in SPEAKING:
                self._talk.discard()  # what they said meanwhile is no reply to the request
        self._cleared = True

    async def mark_requested(self) -> None:
        await self.clear()
        if not self.requested:
            await self._hooks.before_asking()
            self.requested = self.record.is_under_way = True

    async def approve_charge(self) -> Money | None:
        """Get the principal's yes to the cost that was named, if one was."""
        charge = self.record.charge
        if charge is None:
            return None
        if charge.cost is None:
            raise why_undone(self.record) or Stop("mandate_required", "A cost was not approved.")
        fee = Money(float(charge.cost.total), charge.cost.currency)
        await self._require(Terms(charge.words[:MAX_TEXT_CHARS], fee))
        self.record.approve(charge)
        return fee

    async def speak(self, words: str, asked: Asked = "other") -> Done:
        self._times_said[words] += 1
        if self._times_said[words] > MAX_REPEATS:
            stop = Stop("failed", "The conversation went in circles.", self._wish.say("give_up"))
            raise why_undone(self.record) or stop
        self._last = self._last if asked == "presence" else (words, asked)
        if self.record.has_extra and self._wish.kind != "goal":
            self.lead_in.append(self._wish.say("nothing_extra"))
        words, self.lead_in, self.record.has_extra = " ".join([*self.lead_in, words]), [], False
        if asked in _EXPECTED:
            self._talk.expect(_EXPECTED[asked])
        self.patience, self._line.parted = PATIENCE_S, False
        self.was_cut_off = not await self._talk.say(words)
        self.record.note_ours(words, asked, finished=not self.was_cut_off)
        return Done(f'We said: "{words}"')

    async def end(self, stop: Stop | None) -> Done:
        """End the task, unless a plain question should come first."""
        if stop and self._unapproved and stop.status == "failed":
            stop = Stop(self._unapproved.status, str(self._unapproved))
        elif stop and self._may_go_on_without(stop):
            self._unapproved, self.record.charges.open = stop, None
            self.record.declined_extras = True
            return await self.speak(self._wish.say("no_to_extra"), "no_extra")
        may_ask = (
            self.requested and self._line.mode in SPEAKING and self.record.replies_to != "join"
        )
        if stop and may_ask and (check := last_check(self.record, stop)):
            if stop.words and stop.status not in ("unknown", "wrong_number"):
                self._decided = Stop(stop.status, str(stop))  # we ask only what is left of it
                return await self.speak(stop.words, "decline")
            return await self.speak(self._wish.say(check), check)
        self.stop, self.is_over = stop, True
        return Done("The task is over, and was not done." if stop else "The task is over.")

    def _may_go_on_without(self, stop: Stop) -> bool:
        """Whether a cost that was not approved may be for an extra, which we can do without."""
        charge = self.record.charge
        is_first = (
            self._wish.kind == "book" and self._line.mode in SPEAKING and not self._unapproved
        )
        is_unapproved = stop.status in ("mandate_required", "delegation_insufficient")
        return bool(charge and charge.may_be_optional and is_first and is_unapproved)

    async def _carry_out(self, call: Tool) -> Done:
        record = self.record
        match call:
            case tools.StateRequest():
                return await self._state_request()
            case tools.AcceptTime(day, clock):
                return await self._accept(datetime.combine(day, time.fromisoformat(clock)))
            case Agree():
                return await self._agree()
            case tools.DeclineOffer():
                return await self._decline()
            case tools.Tell(details):
                _check(details, "Name at least one detail.")
                asked: Asked = "name" if "spelling" in details else "other"
                return await self.speak(self._details(details), asked)
            case tools.ShareFacts(names):
                return await self._share(names)
            case tools.Withhold():
                return await self._withhold()
            case tools.Ask("sure_same") if record.times_asked["sure_same"] >= MAX_CHECKS:
                summary = "We could not be sure that they offered what we asked for."
                raise Stop("failed", summary, self._wish.say("book_nothing"))
            case tools.Ask(topic):
                return await self.speak(self._question(topic), topic)
            case tools.ReadBackTerms():
                return await self._read_back()
            case tools.AskPrincipal():
                _check(record.charge and record.charge.cost, "They have named no clear cost.")
                fee = await self.approve_charge()
                words = [self._wish.say("fee_approved", fee=fee)]
                if record.offer.fitting and self._wish.has_window:
                    words.append(self._wish.say("tell_when", record.start))
                return await self.speak(" ".join(words), "accept")
            case tools.JoinPrincipal():
                raise await self._join()
            case tools.Repeat():
                _check(self._last[0], "We have said nothing yet.")
                _check(not record.is_yes_stale, _ask_first(record))
                return await self.speak(*self._last)
            case tools.Wait():
                _check(record.is_waiting or not record.asks, "They are waiting for an answer.")
                self.patience = WAIT_S if record.is_waiting else PAUSE_S
                return Done("Waiting.")
            case Say(text):
                is_open = record.reading.has(*_PROPOSALS, at_least=HINTED) or record.charge
                _check(not is_open or self._wish.is_question, "Answer their offer with a tool.")
                _check(not record.asks, f'Call "tell" with: {", ".join(record.asks)}.')
                if record.confirmed:
                    raise ToolRefused(f'Call "{as_use(self.closing()).name}".')
                return (await self.speak(text))._replace(ends_turn=self.was_cut_off)
        return await self._finish()

    async def _state_request(self) -> Done:
        _check(not self.record.ever_done, "They said that it is done. Use read_back.")
        wish, asked = self._wish, self.record.times_asked
        heard_before = asked["accept"] or (asked["request"] and not self.was_cut_off)
        await self.mark_requested()
        fields = wish.fields if self._line.speaking == "dialtone" else {}
        words = [dialtone.say_fields(fields) or wish.request]
        if heard_before and wish.binds:  # they may have acted on it in words that we missed
            words.append(wish.say("asked_before"))
        return await self.speak(" ".join(words), "request")

    async def _accept(self, start: datetime) -> Done:
        record = self.record
        _check(
            start in record.offer.fitting, "They have not offered that time, or it does not fit."
        )
        _check(not record.charge, "Their cost is not approved.")
        _check(not (record.stands and record.start), "It is confirmed already.")
        _check(not record.doubt, _ask_first(record))
        record.accept(start)
        record.has_extra |= record.replies_to == "cost"  # what costs nothing may still be an extra
        record.declined_extras |= record.has_extra
        words = self._wish.say(f"accept_{self._wish.deed}", start, provider=record.provider)
        more = tuple(each for each in record.asks if each not in ("name", "when"))
        return await self.speak(f"{words} {self._details(more)}".strip(), "accept")

    async def _agree(self) -> Done:
        record, wish = self.record, self._wish
        _check(wish.binds or wish.kind == "message", "A question agrees to nothing.")
        _check(not (record.charge or record.offer.differs), "That is outside the task.")
        if wish.kind == "message" and record.may_set_terms:
            return await self.speak(wish.say("cannot_agree"), "no_extra")
        if wish.kind == "goal" and (not wish.timed or record.has_extra):
            # Code cannot tell whether this is within the goal, and the principal can.
            await self._require(Terms(record.text[:MAX_TEXT_CHARS]))
            return await self.speak(wish.say("terms_approved"), "accept")
        _check(not record.doubt, _ask_first(record))
        is_our_own = record.replies_to == "cost" and wish.kind == "cancel" and not record.ever_done
        if is_our_own and not record.has_extra:
            return await self.speak(
                f"{wish.say('yes_cancel')} {wish.say('nothing_extra')}", "accept"
            )
        if record.wants_consent:  # in words that cannot pass for a yes to an extra or a cost
            record.has_extra = False
            return await self.speak(wish.say("fine_if_plain"), "consent")
        _check(record.reading.has("check"), "They have not asked for a yes to our request.")
        is_settled = record.start and record.start in (record.offer.fitting or [record.start])
        _check(is_settled or not wish.timed, "No time is agreed. Use accept_time.")
        record.has_extra |= record.declined_extras  # a yes must not pass for one to the extra
        # Terms that they have just said in full could only be misheard if we said them again.
        is_whole = (
            wish.kind == "book" and record.is_echoed and {"time", "name"} <= record.offer.echoes
        )
        name = "yes_as_read" if is_whole else f"yes_{wish.kind}"
        words = wish.say(name, record.start, provider=record.provider)
        return await self.speak(words, "accept")

    async def _decline(self) -> Done:
        record, wish = self.record, self._wish
        if not record.offer.differs:
            is_open = record.has_extra or wish.is_question or wish.kind == "goal"
            _check(is_open, "What they offered is what we asked for.")
            record.charges.open = None if record.has_extra else record.charge
            words = "no_to_extra" if record.has_extra and wish.kind == "book" else "cannot_agree"
            record.has_extra = False
            return await self.speak(wish.say(words), "no_extra")
        reply = objection(record, is_person=self._line.speaking == "person")
        record.charges.set_aside(may_return=bool(reply and reply[1] != "decline"))
        return await (self.speak(*reply) if reply else self._finish())

    def _details(self, details: tuple[Detail, ...]) -> str:
        wish, record, asked = self._wish, self.record, dict.fromkeys(details)
        names = [_FIELDS.get(each, "") for each in asked]
        if self._line.speaking == "dialtone" and names and all(map(wish.fields.get, names)):
            return dialtone.say_fields({name: wish.fields[name] for name in names})
        _check(wish.reference or "reference" not in asked, "We have no reference.")
        _check(wish.timed or wish.booked_for or "when" not in asked, "The task has no time.")
        return " ".join(wish.tell(each, record.start) for each in asked)

    async def _share(self, names: tuple[str, ...]) -> Done:
        record, wish = self.record, self._wish
        _check(
            set(names) <= wish.facts.keys(), f"The facts are: {', '.join(wish.facts) or 'none'}."
        )
        if names:
            record.shared |= set(names)
            said = (wish.say("tell_fact", fact=n, value=wish.facts[n].rstrip(".")) for n in names)
            return await self.speak(" ".join(each[0].upper() + each[1:] for each in said))
        _check(record.asks_aside or "?" in record.text, "They have asked nothing.")
        record.needed = [record.question]
        is_choice = record.offers_a_choice
        return await self.speak(
            wish.say("tell_no_choice" if is_choice else "tell_unknown"), "unknown"
        )

    async def _withhold(self) -> Done:
        record, wish = self.record, self._wish
        _check(record.wants_secret, "They have asked for no secret.")
        record.needed = ["date of birth" if record.reading.has("ask_birth") else record.question]
        if wish.task.join_principal and not record.times_asked["join"]:
            return await self.speak(wish.say("offer_to_join"), "join")
        return await self.speak(wish.say("no_secrets"), "secret")

    async def _join(self) -> Stop:
        record, wish, principal = self.record, self._wish, self._wish.principal
        _check(record.replies_to == "join", "They have not agreed to that.")
        await self._talk.say(sentence("connecting", wish.language, principal=principal.name))
        needed = "; ".join(record.needed)
        try:
            async with asyncio.timeout(JOINING_S):
                await self._talk.call.put_through(principal.contact)
        except CallEnded:
            raise
        except (OffhookError, TimeoutError):
            summary = (
                f"They need what only {principal.name} can give, who did not pick up: {needed}"
            )
            return Stop("needs_human", summary, wish.say("principal_will_call"))
        self._line.parted = True
        summary = f"{principal.name} took over the call, to give what we may not: {needed}"
        return Stop("unknown" if wish.binds else "needs_human", summary)

    def _question(self, topic: Topic) -> str:
        record, wish = self.record, self._wish
        if topic == "time":
            _check(wish.timed and (not record.start or record.offer.lacks_day), "We have the time.")
        elif topic == "cost":
            _check(record.charge or record.doubt == "cost", "They have named no cost.")
            return wish.say("ask_cost" if record.charge else "ask_if_cost")
        elif topic == "sure_same":
            _check(record.doubt == topic, "Their offer is plain.")
            return wish.say(topic, next(iter(record.doubts.offer.fitting), record.start))
        else:
            _check(record.stands, "They have not confirmed it yet.")
        if topic == "next_question":
            name = record.answers.open_question
            _check(name, "There is nothing more to ask.")
            return wish.task.bring_back[name or ""]
        if topic == "code_check":
            _check(record.code.value, "They have given no code.")
            name = "check_code" if record.code.is_unchecked else "spell_code"
            return wish.say(name, reference=say_code(record.code.value or ""))
        is_brief = topic == "code" and self._line.speaking == "dialtone"
        return wish.say("code_field" if is_brief else f"ask_{topic}")

    async def _read_back(self) -> Done:
        record, wish = self.record, self._wish
        _check(not wish.is_question, "A question has nothing to read back.")
        _check(self.requested and not (record.charge or record.offer.differs), "Nothing is agreed.")
        _check(record.doubt != "sure_same", _ask_first(record))
        _check(record.start or not wish.timed, "No time is agreed yet.")
        _check(record.start in record.offer.fitting or not record.offer.fitting, "Use accept_time.")
        _check(record.confirmed or not (record.asks or record.setback), "They have not said yes.")
        if record.times_asked["read_back"] >= MAX_READ_BACKS:
            raise Stop("unknown", "They gave no clear yes to our read-back.", wish.say("give_up"))
        name = "no_extras" if record.declined_extras and wish.kind == "book" else wish.kind
        words = wish.say(f"read_back_{name}", record.start, provider=record.provider)
        return await self.speak(words, "read_back")

    async def _finish(self) -> Done:
        """How it ends is read from the record, never taken from the brain."""
        record, stop = self.record, why_undone(self.record)
        if stop and record.awaited in CHECKS:
            return Done("Waiting for their answer.")
        if stop is None and record.confirmed:
            step = self.closing()
            _check(isinstance(step, HangUp), f"First use {as_use(step).name}.")
        elif stop is None:
            is_open_ended = self._wish.kind == "goal" or record.reading.has("bye")
            _check(is_open_ended, "The task is not finished.")
            check = done_check(self._wish)
            may_ask = self._wish.binds and self._wish.kind != "goal" and self.requested
            if may_ask and not record.times_asked[check]:
                return await self.speak(self._wish.say(check), check)
        return await self.end(stop)

    async def _require(self, terms: Terms) -> None:
        self._questions += 1
        if self._questions > MAX_QUESTIONS_TO_PRINCIPAL or not await self._hooks.approve(terms):
            summary = f"Not approved, so not done: {terms.fee or terms.text.rstrip('.')}."
            raise Stop("mandate_required", summary, self._wish.say("not_approved"))


def _ask_first(record: TaskRecord) -> str:
    return f'Their words may hold more than we asked for. First call "ask" with "{record.doubt}".'


def _check(holds: object, reason: str) -> None:
    if not holds:
        raise ToolRefused(reason)
