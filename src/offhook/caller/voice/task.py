"""One task by voice, in whichever mode the line is in from turn to turn."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from offhook.caller.voice.menu import Menu, Option, read_options
from offhook.caller.voice.modes import SPEAKING, OtherSide
from offhook.caller.voice.policy import Approve, Guard, Stop, clauses
from offhook.caller.voice.request import PHRASES, SpokenRequest
from offhook.caller.voice.script import SILENCE, Script, says_done
from offhook.conversation.brains.brain import (
    Agree,
    HangUp,
    Press,
    Say,
    Situation,
)
from offhook.conversation.brains.tools import Tool
from offhook.conversation.talk import PATIENCE_S
from offhook.errors import PeerError, Unreachable
from offhook.protocols import dialtone
from offhook.verdict.robot_question import asks_if_robot

MAX_TOKENS = 2
"""The DIALTONE token is offered once more if it was talked over."""
TOKEN_REPLY_S = {"person": 1.2, "bot": 6.0}
"""How long we wait for an acknowledgement to begin. It may be a person who waits with us."""
REACTION_S = 2.5
"""For a menu to react to our frame, or for someone to pick up over a voicemail greeting."""
WAIT_S = 120.0
HOLD_S = 20 * 60.0
MAX_SILENCES = 2
MAX_STUMPED = 3
MAX_REPEATS = 4
MAX_SCREENINGS = 2
THINKING_S = 20.0


class VoiceTask:
    """One task, by voice. `run` returns when it is finished, and raises `Stop` if it cannot be."""

    def __init__(
        self,
        line: OtherSide,
        wish: SpokenRequest,
        approve: Approve,
        revoked: Callable[[], Awaitable[bool]],
        before_asking: Callable[[], Awaitable[None]],
    ) -> None:
        self._revoked, self._before_asking = revoked, before_asking
        self._line, self._talk, self._wish = line, line.talk, wish
        self.script = Script(wish, line.nonce, has_model=line.brain is not None)
        self.requested = False
        """The request has been spoken, so they may have acted on it."""
        self._guard, self._menu = Guard(wish, approve), Menu(wish)
        self._asked_voice: int | None = None
        self._cleared = False
        self._unheard: str | None = None
        self._last_said = ""
        self._times_said: Counter[str] = Counter()
        self._silences = self._stumped = self._screenings = 0

    async def run(self, first_wait: float) -> None:
        line = self._line
        fresh = line.mode is None
        heard = await line.listen(first_wait)
        if fresh and line.mode == "menu":  # it may have taken the 1 of our frame for a choice
            heard = await line.listen(REACTION_S) or heard
        while True:
            if await self._revoked():
                summary = "The delegation was revoked during the call."
                raise Stop("delegation_insufficient", summary, self._wish.say("not_approved"))
            patience = await self._act(heard)
            if self.script.finished:
                return
            heard = await line.listen(patience)

    async def _act(self, heard: str | None) -> float:
        """Do what the mode calls for, and return how long to listen."""
        mode = self._line.mode
        if heard:
            self._silences = 0
        if mode in SPEAKING:
            return await self._converse(heard)
        if mode == "voicemail":
            return await self._voicemail(heard)
        if heard is None:
            if mode != "menu":
                raise Stop("not_reached", "We waited, and nobody came to the phone.")
            await self._choose(self._menu.last_resort())
        elif mode == "menu":
            return await self._navigate(self._talk.last_turn)
        elif mode == "screening" and "states_purpose" in PHRASES.hears(heard):
            self._screenings += 1
            if self._screenings > MAX_SCREENINGS:
                raise Stop("not_reached", "We did not get past their call screening.")
            await self._talk.say(f"{self._line.disclosure} {self._purpose()}", whole=True)
        return HOLD_S if mode == "hold" else WAIT_S

    async def _voicemail(self, heard: str | None) -> float:
        if heard:  # one phrase never ends a call: wait for the beep, or for someone to pick up
            return REACTION_S
        wish = self._wish
        if not wish.task.voicemail:
            raise Stop("voicemail", "We reached voicemail, and left no message.")
        message = wish.request if wish.kind == "message" else self._purpose()
        await self._talk.say(
            f"{self._line.disclosure} {message} {wish.say('call_back')}", whole=True
        )
        raise Stop("voicemail", "We reached voicemail, and left a message.")

    def _purpose(self) -> str:
        """For a recording that anyone might hear, so it has no details."""
        return self._wish.say("purpose_booking" if self._wish.binds else "purpose_other")

    async def _navigate(self, prompt: str) -> float:
        options, cues = read_options(prompt), PHRASES.hears(prompt)
        if self._wish.commitment == "cancellation":
            await self._clear()
        if not self._wish.binds and self._menu_answers(prompt):
            return 0
        told = " ".join(each for each in clauses(prompt) if not read_options(each))
        confirming = self._menu.confirming(options)
        if confirming and self.script.is_our_request(told) and self._menu.may_try("confirm", 1):
            await self._guard.approve_any_cost(prompt)
            await self._mark_requested()
            await self._choose(confirming)
            return PATIENCE_S
        if option := self._menu.choose(prompt) or await self._ask_model_to_choose(options):
            if self._wish.reference:  # one key may be all that it takes to cancel
                await self._guard.approve_any_cost(told)
                if "about_cancel" in PHRASES.hears(option.label):
                    await self._mark_requested()
            await self._choose(option)
        elif keys := self._menu.entry(prompt):
            await self._talk.press(keys)
        elif "invites" in cues and self._menu.may_try("purpose"):
            await self._talk.say(self._wish.say(f"keyword_{self._wish.kind}"))
        elif options or "secret" in cues:
            await self._choose(self._menu.last_resort())
        elif prompt.endswith("?") or not cues.isdisjoint({"asks_for", "confirms"}):
            await self._mark_requested()  # a menu that takes the details itself
            return await self._respond(prompt)
        return PATIENCE_S if options else WAIT_S

    def _menu_answers(self, prompt: str) -> bool:
        """Asked for their hours, a recording that gives them is the answer."""
        script, topics = self.script, PHRASES.hears(self._wish.text)
        if "about_hours" in topics and "hours" in PHRASES.hears(prompt):
            script.answer, script.confirmed, script.finished = prompt, True, True
        return script.finished

    async def _choose(self, option: Option) -> None:
        await (self._talk.press(option.key) if option.key else self._talk.say(option.label))

    async def _ask_model_to_choose(self, options: list[Option]) -> Option | None:
        """A model may pick among the keys on offer, and can press nothing else."""
        keys = {option.key: option for option in options if self._menu.allows(option)}
        for action in await self._think(("press",)) if keys else ():
            if isinstance(action, Press) and action.keys in keys and self._menu.may_try(action):
                return keys[action.keys]
        return None

    async def _converse(self, heard: str | None) -> float:
        line = self._line
        if self._asked_voice != line.voice:
            return await self._meet(heard)
        if heard is None:
            return await self._break_silence()
        if dialtone.hear_acknowledgement(heard) and not says_done(heard) and "?" not in heard:
            # It came late. If it did not talk over the request, their answer is still to come.
            return await self._say(await self._request() if self._unheard else SILENCE)
        return await self._respond(heard)

    async def _meet(self, heard: str | None) -> float:
        """A new voice gets the disclosure, then perhaps the token, and then the request."""
        line, wish, cues = self._line, self._wish, PHRASES.hears(heard or "")
        if "refuses_agents" in cues:
            return await self._respond(heard or "")
        if "wait" in cues and "invites" not in cues:
            return WAIT_S
        if line.disclosed_to != line.voice:
            await self._talk.say(line.disclosure, whole=True)
            line.disclosed_to = line.voice
        if self._token_is_due():
            line.tokens += 1
            line.token_heard = await self._talk.say(dialtone.say_offer(line.nonce))
            return TOKEN_REPLY_S[line.speaking]
        await self._clear()
        explanation = [wish.say("explain_token")] if self._puzzled(cues) else []
        self._asked_voice = line.voice
        return await self._say(" ".join([*explanation, await self._request()]))

    async def _mark_requested(self) -> None:
        if not self.requested:
            await self._before_asking()
            self.requested = True

    async def _request(self) -> str:
        """They may have acted on the first one in words that we did not follow."""
        heard_before = self.requested and not (self._unheard or self.script.said_done)
        await self._mark_requested()
        request = self.script.request(self._line.speaking)
        if heard_before and self._wish.binds:
            return f"{request} {self._wish.say('asked_before')}"
        return request

    def _token_is_due(self) -> bool:
        line = self._line
        if line.is_a_person or line.mode == "dialtone" or line.machine_voice or self.requested:
            return False
        return not line.token_heard and line.tokens < MAX_TOKENS

    def _puzzled(self, cues: set[str]) -> bool:
        return bool(self._line.tokens) and self._line.mode == "person" and "puzzled" in cues

    async def _clear(self) -> None:
        if not self._cleared:
            self._cleared = True
            await self._guard.before_asking()

    async def _respond(self, heard: str) -> float:
        cues, mode = PHRASES.hears(heard), self._line.speaking
        self.script.overhear(heard)
        self.script.surely_a_person = self._line.is_a_person
        if words := await self._guard.answer(heard):
            self.script.confirmed &= not self._wish.binds
            return await self._say(words)
        if self._puzzled(cues):
            return await self._say(f"{self._wish.say('explain_token')} {self._last_said}")
        if "repeat" in cues or asks_if_robot(heard):
            return await self._say(self._last_said)
        words = self.script.reply(heard, mode)
        if words == SILENCE:
            return WAIT_S
        return await self._say(words or self._unheard or await self._improvise(heard))

    async def _improvise(self, heard: str) -> str:
        actions = await self._think(("say", "agree", "hang_up"))
        words = " ".join(action.text for action in actions if isinstance(action, Say))
        agrees = any(isinstance(action, Agree) for action in actions)
        if any(isinstance(action, HangUp) for action in actions) and not agrees:
            self.script.finished = True  # we have a goodbye of our own
            return SILENCE
        if words or agrees:
            vetted = await self._guard.vet(words, heard, agrees=agrees)
            # With its answer in hand, a model that may not go on has nothing more to do.
            self.script.finished = vetted != words and self.script.answer is not None
            return SILENCE if self.script.finished else vetted or await self._request()
        if self.script.answer:
            self.script.finished = True
            return SILENCE
        self._stumped += 1
        if self._stumped >= MAX_STUMPED:
            raise Stop("failed", "We could not follow what they said.", self._wish.say("give_up"))
        return f"{self._wish.say('did_not_follow')} {await self._request()}"

    async def _think(self, may: tuple[str, ...]) -> list[Tool]:
        """A model that fails is like none."""
        timeline = self._talk.call.timeline
        situation = Situation(
            call=timeline.id,
            turns=timeline.turns(),
            instructions=self._wish.say("instructions", request=self._wish.request),
            may=may,
            direction="outbound",
        )
        with suppress(PeerError, Unreachable):
            if self._line.brain:
                return await self._line.brain.decide(situation, THINKING_S)
        return []

    async def _break_silence(self) -> float:
        self._silences += 1
        if self.script.confirmed:
            self.script.finished = True
            return 0
        if self._silences > MAX_SILENCES:
            raise Stop("failed", "They stopped answering.")
        await self._talk.say(self._unheard or self._wish.say("still_there"))
        return PATIENCE_S

    async def _say(self, words: str) -> float:
        if words:
            self._times_said[words] += 1
            if self._times_said[words] > MAX_REPEATS:
                raise Stop("failed", "The conversation went in circles.", self._wish.say("give_up"))
            self._last_said = words
            self._unheard = None if await self._talk.say(words) else words
        return PATIENCE_S
