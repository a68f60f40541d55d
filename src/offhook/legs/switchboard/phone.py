"""A line as a `Phone`, so that whatever places or answers phone calls can use a switchboard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from offhook.legs.leg import Handler
from offhook.legs.switchboard.answering import Answering, Settle
from offhook.legs.switchboard.client import Line
from offhook.legs.switchboard.leg import SwitchboardLeg
from offhook.legs.switchboard.payments import Budget
from offhook.runtime.tasks import Tasks


class SwitchboardPhone:
    def __init__(
        self, line: Line, number: str | None, budget: Budget | None, settle: Settle | None
    ) -> None:
        self.line = line
        self._number, self._budget = number, budget
        self._handler: Handler | None = None
        self.answering = Answering(line, self._answer, settle=settle)
        self._holding = Tasks()

    async def prepare(self, text: str) -> None:
        """Do nothing, as words need no rendering here."""

    async def dial(self, target: str, *, caller_id: str | None = None) -> SwitchboardLeg:
        """Call the line at `target`. The far end sees our line, whatever `caller_id` is."""
        return await self.line.call(target, budget=self._budget)

    def shares_call_id(self, target: str) -> bool:
        return True

    def answer_with(self, handler: Handler) -> None:
        if self._handler is None:
            self._holding.spawn(self.answering.hold())
        self._handler = handler

    async def close(self) -> None:
        await self._holding.close()
        await self.answering.close()

    async def _answer(self, leg: SwitchboardLeg) -> None:
        leg.info = replace(leg.info, dialled=self._number)
        if self._handler:
            await self._handler(leg)


@asynccontextmanager
async def open_switchboard_phone(
    line: Line,
    *,
    number: str | None = None,
    budget: Budget | None = None,
    settle: Settle | None = None,
) -> AsyncIterator[SwitchboardPhone]:
    """Open a line as a `Phone`.

    `number` is what an answered call counts as having dialled: the card's first number.
    """
    phone = SwitchboardPhone(line, number, budget, settle)
    try:
        yield phone
    finally:
        await phone.close()
