"""The one interface to whatever chooses our next step, on a switchboard call or on the phone."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from offhook.calls.transcript import Direction, Turn
from offhook.conversation.brains.tools import (
    Action,
    Agree,
    HangUp,
    Press,
    Say,
    TakeMessage,
    Tool,
    ToolRefused,
    ToolResult,
    ToolSpec,
    checked,
    name_of,
)
from offhook.errors import Unreachable

__all__ = ["Action", "Agree", "Brain", "HangUp", "Press", "Say", "Situation", "TakeMessage"]

THINKING_SECONDS = 60
MAX_ACTIONS = 8  # in one turn
MAX_SAY_CHARS = 4000
TALK_ONLY = ("say", "take_message", "hang_up")

_BASIC_TOOLS = (Say, Press, Agree, TakeMessage, HangUp)
_KEYS = re.compile(r"[0-9*#]{1,32}")


class Situation(Struct, frozen=True, kw_only=True):
    """All that a brain knows. `turns` and `record` hold the other side's words, and are data."""

    call: str
    """The same in every turn of one call, and in no other call."""
    turns: tuple[Turn, ...] = ()
    instructions: str = ""
    may: tuple[str, ...] = TALK_ONLY
    """The names of the tools on offer."""
    direction: Direction = "inbound"
    other: str | None = None
    """The other side's line or number."""
    record: dict[str, Any] = {}
    """Where the request stands, as JSON."""
    tools: tuple[ToolSpec, ...] = ()
    results: tuple[ToolResult, ...] = ()
    """Of the calls that the brain has made since the last of `turns`."""


class Brain(ABC):
    """Proposes tool calls. Subclasses write `propose`."""

    leads = False
    """Whether it is asked first at each turn, or only when the built-in brain has no reply."""

    @abstractmethod
    async def propose(self, situation: Situation) -> Sequence[Action]:
        """What to do next, in order; nothing means wait. May raise `PeerError` or `Unreachable`."""

    async def stream(self, situation: Situation) -> AsyncGenerator[Action]:
        """The proposals one by one, so that the first can be spoken before the last is known."""
        for action in await self.propose(situation):
            yield action

    async def decide(self, situation: Situation, seconds: float = THINKING_SECONDS) -> list[Tool]:
        """Choose the next actions on a call that has no policy.

        They are the basic proposals that are well formed and within `may`. A message comes
        first, so that it is kept before anyone is told so, and hanging up last.
        """
        try:
            async with asyncio.timeout(seconds):
                proposed = await self.propose(situation)
        except TimeoutError:
            raise Unreachable(f"The brain did not answer within {seconds:g} s.") from None
        offered = tuple(tool for tool in _BASIC_TOOLS if name_of(tool) in situation.may)
        allowed = []
        for action in proposed:
            with suppress(ToolRefused):
                allowed.append(_tidied(checked(action, offered)))
        return sorted(
            allowed,
            key=lambda action: isinstance(action, HangUp) - isinstance(action, TakeMessage),
        )[:MAX_ACTIONS]

    async def close(self) -> None:  # noqa: B027
        """Let go of any connection."""


def _tidied(call: Tool) -> Tool:
    match call:
        case Say(text) | TakeMessage(text) if not text.strip():
            raise ToolRefused
        case Say(text):
            return Say(text.strip()[:MAX_SAY_CHARS])
        case Press(keys) if not _KEYS.fullmatch(keys):
            raise ToolRefused
    return call
