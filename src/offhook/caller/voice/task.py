"""One task by voice, in whichever mode the line is in from turn to turn."""

from contextlib import suppress

from msgspec.structs import replace

from offhook.caller.voice.brain import CallerBrain
from offhook.caller.voice.endings import Stop, done_check, why_undone
from offhook.caller.voice.menu import Menu, MenuOption, read_options
from offhook.caller.voice.modes import HOLD_S, SPEAKING, OtherSide
from offhook.caller.voice.offers import sentences
from offhook.caller.voice.policy import WAIT_S, CallerPolicy, Hooks
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.request import VOCABULARY
from offhook.caller.voice.tools import ReadBackTerms, Repeat, StateRequest
from offhook.conversation.brains.policy import THINKING_S
from offhook.conversation.brains.tools import Press, Tool
from offhook.conversation.phrases import COMMON
from offhook.conversation.talk import PATIENCE_S
from offhook.conversation.talking_leg import leave_to_host
from offhook.errors import PeerError, Unreachable
from offhook.language.acts import HINTED
from offhook.protocols import dialtone

MAX_TOKENS = 2
"""The DIALTONE token is offered once more if it was talked over."""
TOKEN_REPLY_S = 6.0
REACTION_S = 2.5
"""For a menu to react to our frame."""
LINGER_S = 1.2
"""After our goodbye, in case a person has second thoughts."""
AFTERTHOUGHT_S = 5.0
"""The same after an answer, which no read-back has checked. It ends when they hang up."""
MAX_AFTERTHOUGHTS = 3
MAX_SILENCES = 2
MAX_STUMPED = 3
MAX_SCREENINGS = 2

NOT_FOLLOWED = "We could not follow what they said."
_MESSAGES = {
    "left": "left a message",
    "unsure": "spoke a message, but heard no beep, so it may not have been recorded",
    "not_left": "could not leave a message",
}


class VoiceTask:
    """One spoken task. `run` returns when it is finished, and raises `Stop` if it cannot be."""

    def __init__(self, line: OtherSide, record: TaskRecord, hooks: Hooks, *, is_last: bool) -> None:
        self._line, self._talk, self._hooks, self._is_last = line, line.talk, hooks, is_last
        self._record, self._wish = record, record.wish
        self.policy = CallerPolicy(line, record, hooks)
        self._brain, self._menu = CallerBrain(record, self.policy.closing), Menu(record.wish)
        self._asked_voice: int | None = None
        self._silences = self._stumped = self._screenings = 0

    async def run(self, first_wait: float) -> None:
        line, policy = self._line, self.policy
        fresh = line.mode is None
        heard = await line.listen(first_wait, may_hold=True)
        if fresh and line.mode == "menu" and line.keyed_frame:  # its 1 may have been a choice
            heard = await line.listen(REACTION_S) or heard
        while True:
            if await self._hooks.is_revoked():
                summary = "The delegation was revoked during the call."
                raise Stop("delegation_insufficient", summary, self._wish.say("not_approved"))
            patience = await self._act(heard)
            if policy.stop:
                raise policy.stop
            if policy.is_over:
                if not await self._has_second_thoughts():
                    return
                patience = policy.patience
            heard = await line.listen(patience, may_hold=not self._record.stands)

    async def _act(self, heard: str | None) -> float:
        """Do what the mode calls for. Returns how long to listen."""
        mode = self._line.mode
        if heard:
            self._silences = 0
        if mode in SPEAKING:
            return await self._converse(heard)
        if mode == "voicemail":
            return await self._voicemail()
        if heard is None:
            if mode != "menu":
                raise Stop("not_reached", "We waited, and nobody came to the phone.")
            await self._choose(self._menu.last_resort())
        elif mode == "menu":
            return await self._navigate(self._talk.last_turn)
        elif mode == "screening" and "states_purpose" in VOCABULARY.hears(heard):
            self._screenings += 1
            if self._screenings > MAX_SCREENINGS:
                raise Stop("not_reached", "We did not get past their call screening.")
            await self._talk.say(f"{self._line.disclosure} {self._purpose()}", whole=True)
        return HOLD_S if mode == "hold" else WAIT_S

    async def _voicemail(self) -> float:
        """One phrase never ends a call: we wait for the beep, or for someone to pick up."""
        line, wish, greeting = self._line, self._wish, self._talk.last_turn
        while heard := await line.listen(None):
            if line.mode != "voicemail":
                return await self._act(heard)
            greeting = f"{greeting} {heard}"
        if not wish.task.voicemail or "mailbox_full" in VOCABULARY.hears(greeting):
            raise Stop("voicemail", "We reached voicemail, and left no message.")
        message = wish.request if wish.kind == "message" else self._purpose()
        result = await self._talk.leave_message(
            f"{line.disclosure} {message} {wish.say('call_back')}"
        )
        raise Stop("voicemail", f"We reached voicemail, and {_MESSAGES[result]}.")

    def _purpose(self) -> str:
        """For a recording that anyone might hear, so it has no details."""
        return self._wish.say("purpose_booking" if self._wish.binds else "purpose_other")

    async def _navigate(self, prompt: str) -> float:
        record, policy, menu = self._record, self.policy, self._menu
        options, reading = read_options(prompt), record.peek(prompt)
        await policy.clear()
        if menu.answers(prompt):
            record.answers.take(prompt)
            record.confirmed = policy.is_over = True
            return 0
        told = " ".join(each for each in sentences(prompt) if not read_options(each))
        confirming = menu.confirming(options)
        if confirming and record.is_our_request(told) and menu.may_try("confirm", 1):
            await self._commit_by_key(prompt)
            await self._choose(confirming)
        elif option := menu.choose(prompt) or await self._ask_brain_to_choose(options):
            # One key may be all that it takes to cancel.
            if "about_cancel" in VOCABULARY.hears(option.label) and self._wish.kind == "cancel":
                await self._commit_by_key(told)
            await self._choose(option)
        elif keys := menu.entry(prompt):
            await self._talk.press(keys)
        elif reading.has("ask_purpose", at_least=HINTED) and menu.may_try("purpose"):
            await self._talk.say(self._wish.say(f"keyword_{self._wish.kind}"))
        elif option := menu.by_elimination(prompt):
            await self._choose(option)
        elif options or reading.has("ask_birth") or "secret" in VOCABULARY.hears(prompt):
            await self._choose(menu.last_resort())
        elif prompt.endswith("?") or any(
            act.startswith("ask_") or act in ("done", "answer") for act in reading.likely
        ):
            await policy.mark_requested()  # a menu that takes the details itself
            return await self._respond(prompt)
        return PATIENCE_S if options else WAIT_S

    async def _commit_by_key(self, prompt: str) -> None:
        self._record.note_charge(prompt)
        await self.policy.approve_charge()
        await self.policy.mark_requested()
        self._record.times_asked["accept"] += 1

    async def _choose(self, option: MenuOption) -> None:
        await (self._talk.press(option.key) if option.key else self._talk.say(option.label))
        self._record.note_ours(f"[DTMF {option.key}]" if option.key else option.label, "other")

    async def _ask_brain_to_choose(self, options: list[MenuOption]) -> MenuOption | None:
        """A brain may pick among the keys on offer, and can press nothing else."""
        keys = {option.key: option for option in options if self._menu.allows(option)}
        if not (keys and self._line.brain):
            return None
        situation = replace(self.policy.describe(), may=("press",))
        with suppress(PeerError, Unreachable):
            for action in await self._line.brain.decide(situation, THINKING_S):
                if isinstance(action, Press) and action.keys in keys and self._menu.may_try(action):
                    return keys[action.keys]
        return None

    async def _converse(self, heard: str | None) -> float:
        if self._asked_voice != self._line.voice:
            return await self._meet(heard)
        if heard is None:
            return await self._break_silence()
        if self.policy.is_noise(heard):
            return PATIENCE_S
        acknowledges = dialtone.hear_acknowledgement(heard) and "?" not in heard
        if acknowledges and not self._record.peek(heard).has("done", "offer", "no"):
            # It came late. If it did not talk over the request, the answer is still to come.
            return await self._use(Repeat()) if self.policy.was_cut_off else WAIT_S
        return await self._respond(heard)

    async def _meet(self, heard: str | None) -> float:
        """A new voice gets the disclosure, then the token if it is a bot's, and the request."""
        line, record, policy = self._line, self._record, self.policy
        if heard:
            record.hear(heard)
            if record.setback == "unwelcome":
                raise why_undone(record) or AssertionError
            if record.is_waiting and not record.reading.has("ask_purpose"):
                return WAIT_S
        if line.disclosed_to != line.voice:
            await self._talk.say(line.disclosure, whole=True)
            line.disclosed_to = line.voice
        if heard and record.says_done:  # a menu took the request, and this is its answer
            self._asked_voice = line.voice
            return await self._reply()
        if self._token_is_due() and not policy.requested:
            line.tokens += 1
            line.token_heard = await self._talk.say(dialtone.say_offer(line.nonce))
            return TOKEN_REPLY_S
        self._asked_voice = line.voice
        if line.host_leads:
            await policy.mark_requested()
            facts = [f"A fact that you may share is named: {name}" for name in self._wish.facts]
            notes = [policy.describe().instructions, *facts, "Begin with state_request."]
            await leave_to_host(self._talk, notes, policy=policy)
        else:
            await self._use(ReadBackTerms() if record.ever_done else StateRequest())
        return policy.patience

    def _token_is_due(self) -> bool:
        line = self._line
        is_due = line.mode == "bot" and not (line.machine_voice or line.token_heard)
        return is_due and line.tokens < MAX_TOKENS

    async def _respond(self, heard: str) -> float:
        line, record, policy = self._line, self._record, self.policy
        policy.hear(heard)
        if line.tokens and line.mode == "person" and "token" in VOCABULARY.hears(heard):
            policy.lead_in.append(self._wish.say("explain_token"))
            return await self._use(Repeat())
        if self._token_is_due() and not (record.confirmed or record.setback or record.is_waiting):
            policy.lead_in.append(dialtone.say_offer(line.nonce))
            line.tokens, line.token_heard = line.tokens + 1, True
        return await self._reply()

    async def _reply(self) -> float:
        brain, policy = self._brain, self.policy
        if await policy.take_turn(brain, None if brain.required() else self._line.brain):
            return policy.patience
        step = brain.vetted(Repeat() if policy.was_cut_off else brain.last_resort())
        if step and (await policy.use(step)).ok:
            return policy.patience
        self._stumped += 1
        if self._stumped >= MAX_STUMPED:
            stop = Stop(
                "unknown" if self._wish.binds else "failed", NOT_FOLLOWED, self._wish.say("give_up")
            )
            await policy.end(why_undone(self._record) or stop)
            return policy.patience
        record, wish = self._record, self._wish
        if (
            wish.binds
            and wish.timed
            and record.request_heard
            and self._stumped == 1
            and not (record.doubts.has_room or record.ever_done or record.times_asked["sure_free"])
        ):
            await policy.speak(wish.say("sure_free"), "sure_free")  # it may have been an offer
            return policy.patience
        if wish.kind == "book" and self._stumped > 1 and record.says_it_again:
            await policy.speak(wish.say("no_to_extra"), "no_extra")  # a no is safe, whatever it was
            return policy.patience
        policy.lead_in.append(self._wish.say("did_not_follow"))
        if record.ever_done and record.replies_to == "decline":  # they may have put it right
            check = done_check(wish)
            await policy.speak(wish.say(check), check)
            return policy.patience
        return await self._use(Repeat() if record.ever_done else StateRequest())

    async def _use(self, step: Tool) -> float:
        await self.policy.use(step)
        return self.policy.patience

    async def _break_silence(self) -> float:
        record, policy = self._record, self.policy
        self._silences += 1
        is_awaited = record.awaited == "read_back" or record.is_waiting
        if record.stands and not (is_awaited and self._silences == 1):
            policy.is_over = True
        elif record.setback and self._silences == 1:
            await policy.end(why_undone(record))
        elif record.setback or self._silences > MAX_SILENCES:
            raise why_undone(record) or Stop("failed", "They stopped answering.")
        elif policy.was_cut_off:
            await self._use(self._brain.vetted(Repeat()) or Repeat())
        elif is_awaited or self._silences > 1 or not (step := self._brain.after_silence()):
            await policy.speak(self._wish.say("still_there"), "presence")
        else:
            await self._use(step)
        return policy.patience

    async def _has_second_thoughts(self) -> bool:
        """Says goodbye in a way that a person can talk over, and goes on if they take it back."""
        line, record, policy = self._line, self._record, self.policy
        if line.mode not in ("person", "bot") or not record.stands:
            return False
        if self._is_last:
            await self._talk.say(bye := COMMON.say("bye", self._wish.language))
            record.note_ours(bye, "other")
            line.parted = True
        patience = AFTERTHOUGHT_S if self._is_last and self._wish.is_question else LINGER_S
        for _ in range(MAX_AFTERTHOUGHTS):
            if not (heard := await line.listen(patience)):
                break
            record.hear(heard)
            if record.reading.has("bye") or not record.stands:
                break
            patience = PATIENCE_S if record.is_waiting else patience
        if record.stands:
            return False
        policy.is_over = False
        await self._reply()
        if policy.stop:
            raise policy.stop
        return not policy.is_over
