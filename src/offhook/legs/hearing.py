"""The far end's audio as events: speech that starts and ends, its words, and beeps.

Words are recognized at the first short quiet, as a draft. If the speech goes on, the draft is
dropped. If not, it says how long a pause to wait for, and is ready when that pause is over.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, Protocol

from offhook.audio.activity import Beep, Onset, Utterance, VoiceActivity
from offhook.audio.echo import EchoGuard
from offhook.audio.pcm import Samples, count
from offhook.errors import OffhookError, UsageError
from offhook.legs.leg import (
    BeepHeard,
    HungUp,
    Leg,
    LegEvent,
    NoWords,
    SpeechEnded,
    SpeechStarted,
    WordsHeard,
)

log = logging.getLogger(__name__)

DRAFT_AFTER_S = 0.18
"""Longer than the quiet inside a word."""
RESUMED = count(500)
"""How much is recognized from before speech that follows a pause. The rest is only quiet."""
TRANSCRIBE_SECONDS = 30

Words = Callable[[], Awaitable[str]]
"""Does the work of recognizing some speech."""


class Context(NamedTuple):
    """Hints that help a recognizer to choose between words that sound alike."""

    vocabulary: tuple[str, ...] = ()
    question: str = ""
    """Ours, which the speech may answer."""

    @classmethod
    def of(cls, leg: Leg) -> "Context":
        return cls(leg.vocabulary + leg.likely, leg.question)

    @property
    def prompt(self) -> str:
        return f"{', '.join(self.vocabulary)}. {self.question}".strip(". ")


NO_CONTEXT = Context()


class Ears(Protocol):
    async def transcribe(self, utterance: Samples, language: str | None) -> str:
        """The words in one finished utterance, or "" if it has none."""


class Recognizer(ABC):
    """Follows the speech on one call, an utterance at a time."""

    @abstractmethod
    def hear(self, speech: Samples) -> None:
        """Take the next sound of the utterance."""

    @abstractmethod
    def words(self) -> Words:
        """The job of recognizing the utterance as far as it has now been heard."""

    @abstractmethod
    def next_utterance(self) -> None: ...

    async def aclose(self) -> None:  # noqa: B027
        """Release the recognizer, as the call is over."""


class LiveEars(ABC):
    """Ears that recognize speech while it is spoken, for a limited number of calls at once."""

    def __init__(self, max_calls: int | None = None) -> None:
        self._max_calls = max_calls
        self.admitted: set[Leg] = set()

    @abstractmethod
    async def transcribe(
        self, utterance: Samples, language: str | None, context: Context = NO_CONTEXT
    ) -> str: ...

    @abstractmethod
    def follow(self, leg: Leg) -> Recognizer:
        """A recognizer that heeds the leg's language and context as they change."""

    @property
    def is_idle(self) -> bool:
        """Whether a draft that nobody has asked for would cost nothing."""
        return False

    @property
    def has_room(self) -> bool:
        return self._max_calls is None or len(self.admitted) < self._max_calls


class _Draft(NamedTuple):
    end: float
    words: asyncio.Task[str]


class _Heard(NamedTuple):
    utterance: Utterance
    words: Words


class AudioHearing:
    """Turns one call's incoming audio into events.

    Recognized words go to `report`, since they may come after a hang-up has closed `leg.emit`.
    """

    def __init__(self, leg: Leg, ears: Ears | None, report: Callable[[LegEvent], None]) -> None:
        self.activity, self.echo = VoiceActivity(), EchoGuard()
        self._leg, self._ears, self._report = leg, ears, report
        self._live = ears if isinstance(ears, LiveEars) else None
        self._recognizer = self._live.follow(leg) if self._live else None
        self._passed_on = 0  # samples of the open utterance that the recognizer has
        self._draft: _Draft | None = None
        self._unheard: asyncio.Queue[_Heard | HungUp] = asyncio.Queue()
        self._listening = asyncio.create_task(self._transcribe()) if ears else None
        self._set_aside: _Heard | None = None  # not transcribed unless it turns out to matter
        self._heeded = False
        self._deafness: UsageError | None = None  # why the ears do not work, for `heed` to raise

    def admit(self) -> bool:
        if self._live is None or self._leg.ended.is_set():
            return True
        if self._live.has_room:
            self._live.admitted.add(self._leg)
        return self._leg in self._live.admitted

    def heed(self) -> None:
        if self._deafness:
            raise self._deafness
        self._heeded = True
        self._take_up()

    def hear(self, samples: Samples) -> None:
        echo = self.echo.heard(samples)
        for change in self.activity.feed(samples, echo, unmasked=self.echo.is_ruled_out):
            match change:
                case Onset():
                    self._leg.emit(SpeechStarted())
                case Utterance():
                    self._close(change)
                case Beep():
                    self.end_speech()
                    self._leg.emit(BeepHeard())
        if self._live and self._recognizer and (self._heeded or self._live.is_idle):
            self._keep_up(self._recognizer)
        self._end_if_whole()

    def end_speech(self, *, before_frame: bool = False) -> None:
        """End their utterance now, if there is one, without waiting for a pause."""
        if utterance := self.activity.finish():
            self._close(utterance, before_frame=before_frame)

    def end(self, reason: str) -> None:
        """End the call. Its last words still come before `HungUp`."""
        self.end_speech()
        if self._live:
            self._live.admitted.discard(self._leg)
        if self._listening:
            self._leg.ended.set()
            self._unheard.put_nowait(HungUp(reason))
        else:
            self._leg.emit(HungUp(reason))

    def _keep_up(self, recognizer: Recognizer) -> None:
        activity = self.activity
        if self._draft and self._draft.end != activity.last_sound_s:
            self._draft.words.cancel()
            self._draft = None
            quiet = len(activity.sound_from(self._passed_on)) - RESUMED
            self._passed_on += max(quiet, 0)
        if activity.in_utterance and not self._draft:
            speech = activity.sound_from(self._passed_on)
            self._passed_on += len(speech)
            recognizer.hear(speech)
            if activity.is_quiet and activity.quiet_s >= DRAFT_AFTER_S:
                words = asyncio.create_task(self._safely(recognizer.words()))
                words.add_done_callback(self._drafted)
                self._draft = _Draft(activity.last_sound_s, words)

    def _drafted(self, words: asyncio.Task[str]) -> None:
        if self._leg.on_draft and not words.cancelled() and words.result():
            self._leg.on_draft(words.result())
        self._end_if_whole()

    def _end_if_whole(self) -> None:
        draft, activity, pause_after = self._draft, self.activity, self._leg.pause_after
        if not (draft and pause_after and draft.words.done() and not draft.words.cancelled()):
            return
        text = draft.words.result()
        if text and draft.end == activity.last_sound_s:
            # Read whole, a number that was given in groups is misheard less.
            activity.hold_open(pause := pause_after(text))
            if activity.is_quiet and activity.quiet_s >= pause:
                self.end_speech()

    def _close(self, utterance: Utterance, *, before_frame: bool = False) -> None:
        self._leg.emit(SpeechEnded())
        if self._ears:
            self._take_up()
            self._set_aside = self._job_for(utterance, self._ears)
            # An ATEP hello is not worth a core while the call binds, unless it turns to voice.
            if self._heeded or not before_frame:
                self._take_up()

    def _job_for(self, utterance: Utterance, ears: Ears) -> _Heard:
        recognizer, leg = self._recognizer, self._leg
        if recognizer is None:
            return _Heard(utterance, lambda: ears.transcribe(utterance.samples, leg.language))
        draft, self._draft = self._draft, None
        if draft and draft.end == utterance.end:
            words: Words = partial(asyncio.wait_for, draft.words, None)
        else:
            if draft:
                draft.words.cancel()
            recognizer.hear(utterance.samples[self._passed_on :])
            words = recognizer.words()
        recognizer.next_utterance()
        self._passed_on = 0
        return _Heard(utterance, words)

    def _take_up(self) -> None:
        if self._set_aside:
            self._unheard.put_nowait(self._set_aside)
        self._set_aside = None

    async def _transcribe(self) -> None:
        try:
            while isinstance(heard := await self._unheard.get(), _Heard):
                text, said = await self._safely(heard.words), heard.utterance
                self._report(WordsHeard(text, said.start, said.end) if text else NoWords())
            self._report(heard)
        finally:
            if self._recognizer:
                await self._recognizer.aclose()

    async def _safely(self, words: Words) -> str:
        try:
            async with asyncio.timeout(TRANSCRIBE_SECONDS):
                return (await words()).strip()
        except Exception as error:
            if isinstance(error, UsageError):
                self._deafness = error
            # Only our own messages are sure not to quote the call.
            why = error if isinstance(error, OffhookError) else type(error).__name__
            log.error("An utterance was not transcribed: %s", why)
            return ""
