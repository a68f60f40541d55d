"""The switchboard lines on which a node's parties call and answer."""

import asyncio
import logging
from contextlib import AsyncExitStack
from functools import partial

from offhook.business.business import Business
from offhook.business.call import answer
from offhook.conversation.party import LineSettings
from offhook.errors import PeerError, Unreachable
from offhook.legs.leg import Leg
from offhook.legs.switchboard.client import Line, Switchboard
from offhook.legs.switchboard.phone import SwitchboardPhone, open_switchboard_phone
from offhook.runtime.context import Runtime

log = logging.getLogger(__name__)

RETRY_SECONDS = 5


async def open_line(
    runtime: Runtime, settings: LineSettings, stack: AsyncExitStack, number: str | None = None
) -> SwitchboardPhone:
    board = await stack.enter_async_context(Switchboard(settings.switchboard, runtime.fetcher.tls))
    phone = open_switchboard_phone(Line(board, settings.secret), number=number)
    return await stack.enter_async_context(phone)


async def answer_line(business: Business, settings: LineSettings, stack: AsyncExitStack) -> None:
    """Start answering a business's switchboard line in the background.

    A switchboard that is down must not keep the phone from being answered.
    """
    phone = await open_line(business.runtime, settings, stack, business.settings.numbers[0])
    phone.answering.admits = business.runtime.load.admits_call

    async def attend() -> None:
        while not await _open_door(phone.line, settings):
            await asyncio.sleep(RETRY_SECONDS)
        phone.answer_with(partial(_answer, business))

    stack.callback(business.runtime.spawn(attend()).cancel)


async def _answer(business: Business, leg: Leg) -> None:
    await answer(business, leg)


async def _open_door(line: Line, settings: LineSettings) -> bool:
    """A line in a card must let strangers ring. A door that charges or refuses is left so."""
    try:
        knocks = (await line.door())["strangers"] == "knock"
        await line.door(capacity=settings.capacity, **{"strangers": "ring"} if knocks else {})
    except (PeerError, Unreachable) as problem:
        log.warning("The business's line is not open yet: %s", problem)
        return False
    return True
