"""A host is a leg with a model of its own, which takes over wherever we would go on by voice."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from offhook.calls.events import Spoke
from offhook.calls.transcript import ToolCall, Turn
from offhook.conversation.brains.policy import Policy
from offhook.conversation.brains.tools import Say, ToolResult, ToolSpec, ToolUse, spec_of
from offhook.conversation.talk import Talk
from offhook.errors import CallEnded
from offhook.legs.leg import LegEvent, WordsHeard

_RULES = (
    "You are taking over a phone call that is already under way, so do not greet them again. "
    "You are an AI. Say so whenever you are asked, and to anyone new who comes on the line."
)
_TOOL_RULES = (
    "Use your tools for all that they cover: they speak for you. Never agree to anything, or give "
    "a time, a price or a booking, in words of your own."
)

Said = Callable[[str, float], None]
"""Takes what the host has just said, and how many seconds that lasted."""
UseTool = Callable[[ToolUse], Coroutine[Any, Any, ToolResult]]


class Briefing(Struct, frozen=True):
    turns: tuple[Turn, ...]
    """What both sides have said so far. Theirs are never part of `notes`."""
    notes: str
    """For the model: what is settled, and what is left to do."""
    tools: tuple[ToolSpec, ...] = ()
    use: UseTool | None = None


@runtime_checkable
class TalkingLeg(Protocol):
    tool_calls: list[ToolCall]
    """Every tool that the model has called."""

    async def take_over(self, briefing: Briefing | None, said: Said) -> None:
        """Leave the call to the model until it ends. Cancelling silences the model again.

        With no briefing, the model has had the call all along.
        """


def takes_tools(leg: object) -> bool:
    """Whether this is a host that has asked for its model to be given our tools."""
    return bool(getattr(leg, "takes_tools", False))


async def leave_to_host(
    talk: Talk,
    notes: Sequence[str] | None,
    since: int = 0,
    *,
    policy: Policy | None = None,
) -> None:
    """Hand the call over, and follow it with the detector until it ends, or `policy` is over.

    The model is told what was said from the timeline's event at index `since`. If the host takes
    tools, it gets those of `policy`.
    """
    leg, timeline = talk.call.leg, talk.call.timeline
    assert isinstance(leg, TalkingLeg)
    tools = _HostTools(talk, policy) if policy and takes_tools(leg) else None

    def detect(event: LegEvent) -> None:
        if isinstance(event, WordsHeard):
            talk.discard()
            if tools:
                tools.unheard.append(event.text)

    def said(text: str, seconds: float) -> None:
        if tools:
            tools.catch_up()
            tools.policy.hear_host(text)
        timeline.add(Spoke, "us", round(timeline.now() - seconds, 3), text)

    briefing = None
    if notes:
        rules = [_RULES, _TOOL_RULES] if tools else [_RULES]
        briefing = Briefing(
            timeline.turns(since),
            "\n".join([*rules, *notes]),
            tools.specs if tools else (),
            tools.use if tools else None,
        )
    talk.call.listeners.append(detect)
    try:
        if tools:
            await tools.until_over(leg.take_over(briefing, said))
        else:
            await leg.take_over(briefing, said)
        if not (tools and tools.policy.is_over):
            await talk.call.hang_up()  # which waits for their last words
    finally:
        talk.call.listeners.remove(detect)
        if tools:
            tools.catch_up()


class _HostTools:
    """A policy's tools, for a model that does its own listening and talking."""

    def __init__(self, talk: Talk, policy: Policy) -> None:
        self._talk, self.policy = talk, policy
        self.specs = tuple(spec_of(each) for each in policy.tools if each is not Say)
        self.unheard: list[str] = []
        self._one_at_a_time, self._over = asyncio.Lock(), asyncio.Event()

    def catch_up(self) -> None:
        """All that they have said since we last did anything is one turn."""
        if self.unheard:
            self.policy.hear(" ".join(self.unheard))
            self.unheard.clear()

    async def use(self, call: ToolUse) -> ToolResult:
        """A framework cancels a tool when they interrupt, which must not leave it half done."""
        return await asyncio.shield(self._use(call))

    async def _use(self, call: ToolUse) -> ToolResult:
        async with self._one_at_a_time:
            try:
                await self._talk.listen(0)  # the model may have had their words before we did
                self.catch_up()
                result = await self.policy.use(call)
            except CallEnded:
                return ToolResult(call, "The call is over.", ok=False, ends_turn=True)
        if self.policy.is_over:
            self._over.set()
        return result

    async def until_over(self, taking_over: Coroutine[Any, Any, None]) -> None:
        host, over = asyncio.create_task(taking_over), asyncio.create_task(self._over.wait())
        try:
            await asyncio.wait((host, over), return_when=asyncio.FIRST_COMPLETED)
        finally:
            host.cancel()
            over.cancel()
            await asyncio.wait((host, over))
        if not host.cancelled():
            host.result()
