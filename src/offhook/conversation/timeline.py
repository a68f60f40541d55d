"""The events of one call, on one clock, as they happen."""

import asyncio
import logging
from collections.abc import Callable

from offhook.calls.events import Connected, Ended, Event, Pressed, Spoke
from offhook.calls.transcript import Turn
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock

log = logging.getLogger(__name__)

MAX_EVENTS = 10_000
PAUSE_S = 0.7
"""Quiet for this long ends a turn."""

Listener = Callable[[Event], object]


class Timeline:
    def __init__(self, listener: Listener | None = None, call_id: str | None = None) -> None:
        self.id = call_id or new_id("c")
        self.started_at = clock.now()
        self.events: list[Event] = []
        self._listener = listener
        self._clock = asyncio.get_running_loop().time
        self._zero = self._clock()

    def now(self) -> float:
        return self._clock() - self._zero

    def add(self, kind: Callable[..., Event], *fields: object, at: float | None = None) -> None:
        """Add an event. Give `at` for one that is learnt of late, as speech is."""
        event = kind(round(self.now() if at is None else at, 3), *fields)
        if len(self.events) < MAX_EVENTS:
            self.events.append(event)
        try:
            if self._listener:
                self._listener(event)
        except Exception:  # a broken progress display must not lose a booking
            log.exception("a call's listener failed")

    def turns(self, since: int = 0) -> tuple[Turn, ...]:
        """The transcript, from the event at index `since`. A breath does not end their turn."""
        heard = [turn for event in self.events[since:] if (turn := as_turn(event))]
        turns: list[Turn] = []
        for turn in sorted(heard, key=_began):
            if turns and _continues(turns[-1], turn):
                before = turns.pop()
                turn = Turn("them", f"{before.text} {turn.text}", before.start, turn.end)
            turns.append(turn)
        return tuple(turns)

    def seconds_on_line(self) -> float:
        """The seconds that the call was connected, over every leg, as a redial makes a second."""
        connected = [event.at for event in self.events if isinstance(event, Connected)]
        ended = [event.at for event in self.events if isinstance(event, Ended)] + [self.now()]
        return round(sum(end - start for start, end in zip(connected, ended, strict=False)), 3)


def _began(turn: Turn) -> float:
    return (turn.end or 0.0) if turn.start is None else turn.start


def _continues(before: Turn, turn: Turn) -> bool:
    return before.speaker == turn.speaker == "them" and _began(turn) - (before.end or 0) < PAUSE_S


def as_turn(event: Event) -> Turn | None:
    """The event as a transcript has it. The other side's keys are never a turn of speech."""
    match event:
        case Spoke(text=str(text)):
            return Turn(event.speaker, text, event.start, event.at, event.interrupted)
        case Pressed(speaker="us") if not event.keys.startswith("#"):
            return Turn("us", f"[DTMF {event.keys}]", event.at, event.at)
    return None
