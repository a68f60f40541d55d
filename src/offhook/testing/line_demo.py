"""Two agents get lines on a switchboard, and one leaves the other a message."""

import asyncio
import ssl

from msgspec import Struct

from offhook.calls.transcript import Turn
from offhook.conversation.brains.message_taker import MessageTaker
from offhook.conversation.line_answerer import LineMessage, talk
from offhook.errors import PeerError
from offhook.legs.switchboard.answering import Answering
from offhook.legs.switchboard.client import Line, Switchboard
from offhook.legs.switchboard.wire import OPEN_SECONDS
from offhook.runtime.tasks import Tasks

_SCRIPT = ("Can we move Friday's meeting to three o'clock?", "That's all, thanks.")
_POLL_SECONDS = 0.02


class LineCall(Struct, frozen=True):
    turns: tuple[Turn, ...]  # `us` is the caller
    seconds_on_line: float
    messages: tuple[LineMessage, ...]  # as the answerer took them


async def line_demo(url: str, tls: ssl.SSLContext | None = None) -> LineCall:
    """Run the demo on the switchboard at `url`."""
    messages: list[LineMessage] = []

    async def keep(message: LineMessage) -> None:
        messages.append(message)

    async with Switchboard(url, tls) as board:
        caller, called = await board.register(), await board.register()
        await called.door(allow=[caller.address])
        answering = Answering(called, lambda leg: talk(leg, MessageTaker(), keep))
        holding = Tasks()
        holding.spawn(answering.hold())
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                while not (await called.door())["answerers"]:
                    await asyncio.sleep(_POLL_SECONDS)
            turns, seconds = await _call(caller, called.address)
        finally:
            await holding.close()
            await answering.close()
    return LineCall(tuple(turns), seconds, tuple(messages))


async def _call(caller: Line, address: str) -> tuple[list[Turn], float]:
    now = asyncio.get_running_loop().time
    leg, turns = await caller.call(address), []
    began = now()
    try:
        for words in _SCRIPT:
            await leg.say(words)
            turns.append(Turn("us", words, now() - began))
            if (reply := await leg.hear()) is None:
                raise PeerError("The answerer picked up and did not reply.")
            turns.append(Turn("them", reply, now() - began))
    finally:
        await leg.hang_up()
    return turns, now() - began
