"""The code between a brain and a call: it checks each tool call, and carries it out."""

import asyncio
import logging
from abc import ABC, abstractmethod
from contextlib import aclosing
from typing import NamedTuple

from msgspec.structs import replace

from offhook.conversation.brains.brain import MAX_ACTIONS, Brain, Situation
from offhook.conversation.brains.prose import unfounded
from offhook.conversation.brains.tools import (
    Action,
    Say,
    Tool,
    ToolRefused,
    ToolResult,
    ToolSpec,
    as_use,
    checked,
    name_of,
    spec_of,
)
from offhook.errors import PeerError, Unreachable

THINKING_S = 20.0
"""For each proposal. Someone is waiting on the line."""
MAX_ROUNDS = 6
MAX_REFUSALS = 3
MAX_PROSE_CHARS = 400

log = logging.getLogger(__name__)


class Done(NamedTuple):
    """What a tool tells the brain. The brain may repeat any time or price that is in `text`."""

    text: str = "Done."
    ends_turn: bool = True
    """False if the brain goes on, as after a search. True if the other side speaks next."""


class Policy(ABC):
    """One side's rules for one call. Every brain, the built-in one too, acts only through `use`."""

    def __init__(self) -> None:
        self.facts: list[str] = []
        """Texts whose times, prices and numbers a brain may state. Each tool's result is added."""
        self.is_over = False

    @property
    @abstractmethod
    def tools(self) -> tuple[type[Tool], ...]:
        """The tools that a brain may call."""

    @abstractmethod
    def describe(self) -> Situation:
        """The call so far, with instructions and the record. The tools are filled in from here."""

    @abstractmethod
    def hear(self, text: str) -> None:
        """Enter a turn of theirs in the record."""

    def hear_host(self, words: str) -> None:  # noqa: B027
        """Enter what a host's own model has said, which no policy could check beforehand."""

    @abstractmethod
    def commits(self, words: str) -> bool:
        """Whether a brain's own words would agree to something, or claim that it is done."""

    @abstractmethod
    async def carry_out(self, call: Tool) -> Done:
        """Check a well-typed call against the record, then act and speak from a template.

        Raises `ToolRefused` before it changes anything. A `Say` has been checked already.
        """

    def on_offer(self) -> tuple[ToolSpec, ...]:
        """The tools that a brain is shown now. It may still call any of `tools`."""
        return tuple(map(spec_of, self.tools))

    def situation(self) -> Situation:
        specs = self.on_offer()
        return replace(self.describe(), may=tuple(each.name for each in specs), tools=specs)

    async def use(self, action: Action) -> ToolResult:
        """Carry out one proposal, or say why not."""
        try:
            call = checked(action, self.tools)
            if isinstance(call, Say):
                self._check_prose(call.text)
            done = await self.carry_out(call)
        except ToolRefused as refusal:
            return ToolResult(as_use(action), f"Refused. {refusal}", ok=False)
        if not isinstance(call, Say):
            self.facts.append(done.text)
        return ToolResult(as_use(action), done.text, ends_turn=done.ends_turn)

    async def take_turn(self, built_in: Brain, own: Brain | None = None) -> bool:
        """Have the brains reply to the latest turn. False if neither did.

        The second is asked if the first proposes nothing, fails, or is refused.
        """
        for brain in (own, built_in) if own and own.leads else (built_in, own):
            # A brain that only helps out may not read results, and would propose the same again.
            tries = 1 if brain is own and own and not own.leads else MAX_REFUSALS
            if brain and await self._follow(brain, tries):
                return True
        return False

    def _check_prose(self, words: str) -> None:
        if not words.strip() or len(words) > MAX_PROSE_CHARS:
            raise ToolRefused(f"Say between 1 and {MAX_PROSE_CHARS} characters.")
        if what := unfounded(words, self.facts):
            raise ToolRefused(f"No tool gave you that {what}.")
        if self.commits(words):
            raise ToolRefused("Only a tool can agree to something, or say that it is done.")

    async def _follow(self, brain: Brain, tries: int) -> bool:
        """Ask one brain, and again with the results for as long as it has more to do."""
        turns, results = self.describe().turns, list[ToolResult]()
        refusals = 0
        for _ in range(MAX_ROUNDS):
            situation = replace(self.situation(), turns=turns, results=tuple(results))
            results += (latest := await self._round(brain, situation))
            if any(each.ends_turn for each in latest):
                return True
            if all(each.ok and _is_prose(each) for each in latest):
                return bool(latest)
            refusals += not all(each.ok for each in latest)
            if refusals == tries:
                break
        return False

    async def _round(self, brain: Brain, situation: Situation) -> list[ToolResult]:
        """Carry out proposals as they arrive. A refused call drops those after it."""
        results: list[ToolResult] = []
        async with aclosing(brain.stream(situation)) as proposals:
            while len(results) < MAX_ACTIONS:
                try:
                    async with asyncio.timeout(THINKING_S):
                        action = await anext(proposals, None)
                except (PeerError, Unreachable, TimeoutError) as failure:
                    log.warning("a brain failed with %s", type(failure).__name__)
                    return []
                if action is None:
                    break
                results.append(result := await self.use(action))
                # Words before a tool call, such as "Sure.", are only its lead-in.
                if result.ends_turn or not (result.ok or _is_prose(result)):
                    break
        return results


def _is_prose(result: ToolResult) -> bool:
    return result.call.name == name_of(Say)
