"""Turn-taking on a live call, for either side, with the rules that hold whatever a brain says."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from offhook.calls.events import Detected
from offhook.conversation.live import TOO_LONG, LiveCall
from offhook.conversation.pauses import Expected, is_afterthought, pause_after
from offhook.conversation.phrases import COMMON, language_for
from offhook.conversation.timeline import PAUSE_S
from offhook.errors import CallEnded
from offhook.legs.leg import (
    BeepHeard,
    HungUp,
    KeyHeard,
    LegEvent,
    NoWords,
    SpeechEnded,
    SpeechStarted,
    WordsHeard,
)
from offhook.protocols.atep.sentences import calendar_names
from offhook.verdict.detector import Detection, Detector
from offhook.verdict.robot_question import asks_if_robot

PATIENCE_S = 8.0
"""How long silence lasts before `listen` gives up, unless it is told otherwise."""
LONGEST_TURN_S = 90.0
BARGE_IN_S = 0.9
BARGE_IN_WORDS = 3
"""Anything shorter than these two is an "mm-hmm", and does not stop us."""
GOING_ON_S = 1.5
"""A voice that comes back this soon after its turn seemed to end had only paused."""
LINGER_S = 1.3
"""Longer than most pauses between two sentences of one turn."""
FLOOR_WAIT_S = 10.0
BEEP_WAIT_S = 5.0
"""Carriers leave up to four seconds between a greeting and their own prompt."""
AFTER_BEEP_S = 0.3
MAX_TURNS = 40
MAX_SECONDS = 30 * 60.0
TIMER_SLACK_S = 0.02
"""A timer set for the cap may fire this much before it."""
MAX_TURN_CHARS = 2000
CONFIDENCE_STEP = 0.05
"""A smaller change in the detector's confidence is not worth an event."""

_MAILBOX = Detection(
    counterpart="ivr", kind="voicemail", confidence=0.9, evidence=("a beep after the greeting",)
)


class Talk:
    """Takes turns on a call. Make it as soon as the call is up, so that it hears the greeting.

    Every method but `bye` raises `CallEnded` once the call is over, or has been ended at a cap.
    With `keypad`, each key that they press is a turn, written `[DTMF 1]`.
    """

    def __init__(
        self,
        call: LiveCall,
        language: str = "en",
        *,
        pause_s: float = PAUSE_S,
        max_turns: int = MAX_TURNS,
        max_seconds: float = MAX_SECONDS,
        keypad: bool = False,
    ) -> None:
        self.call, self.language = call, language
        self._pause_s, self._turns_left, self._keypad = pause_s, max_turns, keypad
        self._now = asyncio.get_running_loop().time
        call.ends_at = self._now() + max_seconds
        self._changed = asyncio.Event()
        self._words: list[str] = []
        self._speaking_since: float | None = None
        self._last_sound = -math.inf
        self._unrecognized = self._unwanted = self._turns_heard = 0
        self._expected: Expected | None = None
        self._names: tuple[str, ...] = ()
        self._turn_ended = self._went_on_at = self._beeped_at = self._voice_began = -math.inf
        self._cut_in = False
        self._over = self._said_bye = False
        self._detector, self._detection = Detector(), Detection()
        self._reported = Detection()
        self._events_judged, self._voices_before = len(call.timeline.events), 0
        self.last_turn = ""
        """Their latest turn alone. `listen` joins all that we have not yet answered."""
        call.listeners.append(self._hear)
        call.leg.pause_after = self._pause_after

    @property
    def language(self) -> str:
        return self.call.leg.language or "en"

    @language.setter
    def language(self, language: str) -> None:
        self.call.leg.language = language

    @property
    def detection(self) -> Detection:
        """Who is on the line, as of the last turn that `listen` returned, and any beep since."""
        if self._turns_heard == 1 and self._is_recording() and self._detection.counterpart != "ivr":
            return _MAILBOX
        return self._detection

    @property
    def voices(self) -> int:
        """How many have spoken on their side, one after another."""
        return self._voices_before + len(self._detector.stretches)

    def new_voice(self) -> None:
        """Note that someone else takes over, of whom what was heard so far says nothing."""
        self._words.clear()
        self._turns_heard = 0
        self._voices_before = max(self.voices, 1)
        self._detector, self._detection, self._reported = Detector(), Detection(), Detection()
        self._events_judged = len(self.call.timeline.events)

    def report(self, now: Detection) -> None:
        """Put who is on the line on the timeline, if it is news."""
        before = self._reported
        moved = abs(now.confidence - before.confidence) >= CONFIDENCE_STEP
        if moved or (now.counterpart, now.kind) != (before.counterpart, before.kind):
            self._reported = now
            self.call.timeline.add(Detected, now.counterpart, round(now.confidence, 3), now.kind)

    def discard(self) -> None:
        """Drop words that are no longer to be answered, such as a hello before a session."""
        self._words.clear()
        self._unwanted = self._unrecognized
        self._detect()

    def expect(self, answer: Expected | None) -> None:
        """Say what we are about to ask for, which helps to hear it and to know when it is over."""
        self._expected = answer
        weekdays, _ = calendar_names(language_for(self.language))
        self.call.leg.likely = tuple(weekdays) if answer in ("when", "day", None) else ()
        # Told of a haircut, Whisper writes "Area code 312" as "Haircut, 312".
        self.call.leg.vocabulary = () if answer in ("number", "code") else self._names

    def prepare(self, *sentences: str) -> None:
        """Have what we may say rendered in the background. Parts with `{slots}` are left out."""
        self.call.leg.prepare(sentences)

    def prime(self, *words: str) -> None:
        """Tell the recognizer of names that it may hear, such as those of services."""
        self.call.leg.vocabulary = self._names = tuple(dict.fromkeys(filter(None, words)))

    def admit(self) -> bool:
        """Whether the machine has room to hold this call by voice. Once true, it stays true."""
        return self.call.leg.admit()

    async def listen(self, patience: float = PATIENCE_S) -> str | None:
        """Their next whole turn, or None if they begin none within `patience` seconds."""
        silence_ends = self._now() + patience
        return await self._listen(lambda: silence_ends)

    async def overhear(self) -> str | None:
        """The turn that a known machine is giving, if any. Only the next `listen` judges it."""
        now = self._now()
        return await self._listen(lambda: now, judges=False)

    async def listen_for_beep(self) -> str | None:
        """Like `listen`, on a mailbox. None means that it is time to leave a message."""
        gives_up = self._now() + BEEP_WAIT_S
        return await self._listen(
            lambda: self._beeped_at + AFTER_BEEP_S if self._is_recording() else gives_up
        )

    async def leave_message(self, text: str) -> Literal["left", "unsure", "not_left"]:
        """Speak to a mailbox. It is `unsure` if we could have heard a beep, and heard none."""
        try:
            for _ in range(2):
                await self._take_turn()
                began, recording = self._now(), self._is_recording()
                await self.call.say(text)
                if self._beeped_at < began or recording:
                    break
        except CallEnded:
            return "not_left"
        # A recorder neither talks nor beeps until it has stopped.
        if max(self._beeped_at, self._voice_began) > began:
            return "not_left"
        return "left" if recording or not self.call.leg.carries_sound else "unsure"

    async def _listen(
        self, silence_ends: Callable[[], float], *, judges: bool = True
    ) -> str | None:
        await self._keep_to_caps()
        self.call.leg.heed()
        cut_off = min(silence_ends() + LONGEST_TURN_S, self.call.ends_at)
        await self._until(lambda: min(self._turn_ends(silence_ends()), cut_off))
        text = " ".join(self._words).strip()[-MAX_TURN_CHARS:]
        self._words.clear()
        self._unrecognized = self._unwanted = 0
        if not text:
            self.call.leg.heed()
            self.call.leg.require_live()
            return None
        self.expect(None)
        self._turn_ended = self._last_sound
        self._turns_heard += 1
        if judges:
            self._detect()
        if asks_if_robot(text):
            with suppress(CallEnded):
                await self.say(COMMON.say("i_am_an_ai", self.language), whole=True)
        return text

    async def linger(self) -> None:
        """Give them longer to go on, before a reply that is only of use if they have finished."""
        if self.call.leg.carries_sound:
            ends = self._turn_ended + LINGER_S
            await self._until(lambda: -math.inf if self._went_on() else ends)

    async def say(self, text: str, *, whole: bool = False) -> bool:
        """Speak once they have paused. False if they talked over it, which stops it.

        A disclosure is said `whole`: nothing stops it.
        """
        await self._take_turn()
        if whole:
            await self.call.say(text)
            return True
        if not self._went_on() and await self._say_unless_stopped(text):
            return True
        if not self._went_on():
            return False
        # We took a pause for the end of their turn. What they add may change the reply.
        self._went_on_at = self._turn_ended = -math.inf
        at_last = self._now() + LONGEST_TURN_S
        await self._until(lambda: min(self._turn_ends(-math.inf), at_last))
        if not is_afterthought(" ".join(self._words)):
            return False
        self._words.clear()
        return await self._say_unless_stopped(text)

    async def _say_unless_stopped(self, text: str) -> bool:
        self._cut_in, began = False, self._now()
        speech = asyncio.create_task(self.call.say(text))
        speech.add_done_callback(lambda _: self._changed.set())
        try:
            await self._until(lambda: -math.inf if speech.done() else self._barge_in_at(began))
        finally:
            speech.cancel()
            await asyncio.wait([speech])
            problem = None if speech.cancelled() else speech.exception()
        if problem:
            raise problem
        return not speech.cancelled()

    async def press(self, keys: str) -> None:
        await self._take_turn()
        await self.call.press(keys)

    async def bye(self, text: str | None = None) -> None:
        """Say goodbye, at most once in a call, and hang up."""
        if not self._said_bye:
            self._said_bye = True
            with suppress(CallEnded):
                await self.call.say(text or COMMON.say("bye", self.language))
        await self.call.hang_up()

    async def _take_turn(self) -> None:
        self._turns_left -= 1
        await self._keep_to_caps()
        at_last = self._now() + FLOOR_WAIT_S
        await self._until(lambda: -math.inf if self._speaking_since is None else at_last)

    async def _keep_to_caps(self) -> None:
        if self._turns_left < 0 or self._now() >= self.call.ends_at - TIMER_SLACK_S:
            await self.bye(COMMON.say("out_of_time", self.language))
            raise CallEnded(TOO_LONG)

    def _turn_ends(self, silence_ends: float) -> float:
        if self._speaking_since is not None:
            return math.inf
        ends = self._last_sound + self._pause_after("") if self._words else silence_ends
        if self._unrecognized:
            return max(ends, self._last_sound + self.call.leg.recognition_s)
        return ends

    def _pause_after(self, more: str) -> float:
        """The quiet that ends their turn, if it ends with `more`."""
        text = " ".join([*self._words, more]).strip()
        pause = pause_after(text, self._expected, self.language, self._pause_s, self._names)
        # Without the sound we cannot know that they are quiet. A recording does not take turns.
        hurry = self.call.leg.carries_sound and self._detection.counterpart != "ivr"
        return pause if hurry else max(pause, self._pause_s)

    def _went_on(self) -> bool:
        """Whether they spoke again just after what we took for the end of their turn."""
        return self._went_on_at > self._turn_ended

    def _is_recording(self) -> bool:
        return self._beeped_at > self._voice_began

    def _barge_in_at(self, began: float) -> float:
        if self._cut_in or self._went_on():
            return -math.inf
        # A sound that we have already waited out, such as music, is no interruption.
        if self._speaking_since is None or self._speaking_since < began - FLOOR_WAIT_S / 2:
            return math.inf
        # The quiet after a cough does not count toward its length.
        return self._speaking_since + BARGE_IN_S + self.call.leg.quiet_s

    async def _until(self, due: Callable[[], float]) -> None:
        """Wait for a moment that moves as things are heard, or for the end of the call."""
        while not self._over and (moment := due()) > self._now():
            self._changed.clear()
            try:
                async with asyncio.timeout_at(moment if math.isfinite(moment) else None):
                    await self._changed.wait()
            except TimeoutError:
                if due() <= moment:  # a timer may fire a hair before its time
                    return

    def _hear(self, event: LegEvent) -> None:
        match event:
            case SpeechStarted():
                self._speaking_since = self._voice_began = self._now()
                if self.call.leg.carries_sound and self._now() < self._turn_ended + GOING_ON_S:
                    self._went_on_at = self._now()
            case BeepHeard():
                self._beeped_at = self._now()
            case SpeechEnded():
                self._speaking_since = None
                self._last_sound = self._now() - self.call.leg.quiet_s
                self._unrecognized += 1
            case NoWords() | WordsHeard() if self._unwanted:
                self._unrecognized, self._unwanted = self._unrecognized - 1, self._unwanted - 1
            case NoWords():
                self._unrecognized = max(0, self._unrecognized - 1)
            case WordsHeard(text=text):
                if self._unrecognized:
                    self._unrecognized -= 1
                else:  # this stack gives words and nothing else
                    self._speaking_since = None
                    self._last_sound = self._voice_began = self._now()
                    self._cut_in |= len(text.split()) >= BARGE_IN_WORDS
                self._words.append(text)
            case KeyHeard(key=key) if self._keypad:
                self._words.append(f"[DTMF {key}]")
                self._cut_in, self._last_sound = True, self._now()
            case HungUp():
                self._over = True
        self._changed.set()

    def _detect(self) -> None:
        timeline = self.call.timeline
        for turn in timeline.turns(self._events_judged):
            self._detection = self._detector.hear(turn)
            self.last_turn = turn.text if turn.speaker == "them" else self.last_turn
        self._events_judged = len(timeline.events)
        self.report(self._detection)
