"""A host is a leg with a model of its own, which takes over wherever we would go on by voice."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from offhook.calls.events import Spoke
from offhook.calls.transcript import ToolCall, Turn
from offhook.conversation.talk import Talk
from offhook.legs.leg import LegEvent, WordsHeard

_RULES = (
    "You are taking over a phone call that is already under way, so do not greet them again. "
    "You are an AI. Say so whenever you are asked, and to anyone new who comes on the line."
)

Said = Callable[[str, float], None]
"""Takes what the host has just said, and how many seconds that lasted."""


class Briefing(Struct, frozen=True):
    turns: tuple[Turn, ...]
    """What both sides have said so far. Theirs are never part of `notes`."""
    notes: str
    """For the model: what is settled, and what is left to do."""


@runtime_checkable
class TalkingLeg(Protocol):
    tool_calls: list[ToolCall]
    """Every tool that the model has called."""

    async def take_over(self, briefing: Briefing | None, said: Said) -> None:
        """Leave the call to the model until it ends. Cancelling silences the model again.

        With no briefing, the model has had the call all along.
        """


async def leave_to_host(talk: Talk, notes: Sequence[str] | None, since: int = 0) -> None:
    """Hand the call over, and follow it with the detector until it ends.

    The model is told what was said from the timeline's event at index `since`.
    """
    leg, timeline = talk.call.leg, talk.call.timeline
    assert isinstance(leg, TalkingLeg)

    def detect(event: LegEvent) -> None:
        if isinstance(event, WordsHeard):
            talk.discard()

    def said(text: str, seconds: float) -> None:
        timeline.add(Spoke, "us", round(timeline.now() - seconds, 3), text)

    briefing = Briefing(timeline.turns(since), "\n".join([_RULES, *notes])) if notes else None
    talk.call.listeners.append(detect)
    try:
        await leg.take_over(briefing, said)
        await talk.call.hang_up()  # which waits for their last words
    finally:
        talk.call.listeners.remove(detect)
