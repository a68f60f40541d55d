"""The one interface over everything that can carry a call."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from offhook.errors import CallEnded, UsageError
from offhook.protocols.atep.handshake import STANDARD_PACE_MS

log = logging.getLogger(__name__)

RECOGNITION_S = 6.0
"""For a leg that cannot tell when a sound has turned out to have no words."""


@dataclass(frozen=True, slots=True)
class KeyHeard:
    key: str


@dataclass(frozen=True, slots=True)
class SpeechStarted:
    pass


@dataclass(frozen=True, slots=True)
class SpeechEnded:
    pass


@dataclass(frozen=True, slots=True)
class WordsHeard:
    """A finished utterance. Times are seconds since the call connected, where measured."""

    text: str
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class NoWords:
    """The sound that ended had no words in it, or they could not be made out."""


@dataclass(frozen=True, slots=True)
class BeepHeard:
    """A single tone has ended, such as the one after which a mailbox records."""


@dataclass(frozen=True, slots=True)
class HungUp:
    reason: str = "hung up"


LegEvent = KeyHeard | SpeechStarted | SpeechEnded | WordsHeard | NoWords | BeepHeard | HungUp


@dataclass(frozen=True, slots=True, kw_only=True)
class LegInfo:
    kind: str
    """What carries the call: `sip`, `memory`, `switchboard`, ..."""
    connected_at: datetime
    caller: str | None
    """The calling number in E.164, or None if it is withheld or is no number."""
    dialled: str | None
    """The number that was dialled in E.164, or None if it is no number."""
    call_id: str | None = None
    """An id that the far end may see too, such as SIP's Call-ID."""
    in_band: bool = False
    """Keys travel as tones that we make, so `press` keeps the pace that it is given."""
    attestation: str | None = None
    """The carrier's STIR/SHAKEN result (`verstat`), such as `TN-Validation-Passed`."""


class Leg(ABC):
    """Our side of one connected call. `say` and `press` raise `CallEnded` once it is over."""

    carries_sound = False
    """Whether we hear the line itself, with its pauses and beeps, and not only words."""

    def __init__(self, info: LegInfo) -> None:
        self.info = info
        self.language: str | None = None
        """The language that the call is held in, for a leg that speaks and recognizes."""
        self.vocabulary: tuple[str, ...] = ()
        """Names that are likely to be said, for a leg that recognizes."""
        self.likely: tuple[str, ...] = ()
        """Words that are likely in their next answer, such as the days of the week."""
        self.question = ""
        """What we last asked, which helps too."""
        self.pause_after: Callable[[str], float] | None = None
        """The seconds of quiet that end an utterance with these words, if not the usual."""
        self.on_draft: Callable[[str], None] | None = None
        """Is told the words of an utterance that has paused, and may yet go on."""
        self.recognition_s = RECOGNITION_S
        """How long after a sound its words may still come."""
        self.ended = asyncio.Event()
        self._events: asyncio.Queue[LegEvent] = asyncio.Queue()

    @abstractmethod
    async def say(self, text: str) -> None:
        """Speak, and return when it has been played out. Cancelling stops the speech."""

    @abstractmethod
    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        """Send keys, and return when the last has left. Sent does not mean heard."""

    @abstractmethod
    async def hang_up(self) -> None:
        """End the call. Does nothing if it is already over."""

    async def transfer(self, target: str) -> None:
        """Hand the far end over to `target`, which ends our part in the call."""
        raise UsageError(f"A {self.info.kind} call cannot be transferred.")

    async def put_through(self, target: str) -> None:
        """Like `transfer`, but a leg that can will bridge the two if the far end refuses."""
        await self.transfer(target)

    @property
    def quiet_s(self) -> float:
        """How long the far end has been quiet, on a leg that takes a pause to be sure of it."""
        return 0.0

    def heed(self) -> None:  # noqa: B027
        """Start recognizing their words. Raises `UsageError` if the recognizer has failed."""

    def prepare(self, sentences: Iterable[str]) -> None:  # noqa: B027
        """Have these ready to play, on a leg that has to render them. Returns at once."""

    def admit(self) -> bool:
        """Count this call against the limit on spoken calls. False if the limit is reached."""
        return True

    async def next_event(self) -> LegEvent:
        """Wait for what the far end does next. After the call, `HungUp` comes every time."""
        event = await self._events.get()
        if isinstance(event, HungUp):
            self._events.put_nowait(event)
        return event

    def emit(self, event: LegEvent) -> None:
        """For subclasses: report what the far end did."""
        if not self.ended.is_set():
            self._events.put_nowait(event)
            if isinstance(event, HungUp):
                self.ended.set()

    def require_live(self) -> None:
        """For subclasses: raise `CallEnded` if the call is over."""
        if self.ended.is_set():
            raise CallEnded("The call is over.")

    async def wait(self, seconds: float) -> None:
        """Let time pass on the call, or raise `CallEnded` as soon as it is over."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.ended.wait()
        self.require_live()


Handler = Callable[[Leg], Awaitable[None]]


class Phone(Protocol):
    """Dials and answers calls, and gives a `Leg` for each."""

    async def prepare(self, text: str) -> None:
        """Render a sentence ahead of the call, so that saying it starts at once."""

    async def dial(self, target: str, *, caller_id: str | None = None) -> Leg:
        """Call `target` and return once it is answered, or raise `Unreachable`."""

    def shares_call_id(self, target: str) -> bool:
        """Whether both ends of a call to `target` see the same `LegInfo.call_id`."""

    def answer_with(self, handler: Handler) -> None:
        """Answer each incoming call and run `handler` on it; hang up when that returns."""


async def attend(leg: Leg, handler: Handler) -> None:
    """For phones: run `handler` on an answered call, and hang up however it ends."""
    try:
        await handler(leg)
    except CallEnded:
        pass
    except Exception:
        log.exception("The handler of a %s call failed", leg.info.kind)
    finally:
        await leg.hang_up()
