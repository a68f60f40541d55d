"""`offhook line call`."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Annotated

from offhook.cli.commands.line.file import DEFAULT_LINE, LinePath, open_line
from offhook.cli.ui.options import ANY_CASE, WHOLE, Flag
from offhook.cli.ui.output import console, errors, plain
from offhook.errors import CallEnded, UsageError
from offhook.legs.switchboard.leg import CALL_SECONDS, SwitchboardLeg
from offhook.legs.switchboard.outcomes import NotConnected
from offhook.legs.switchboard.payments import Budget
from offhook.protocols.switchboard import Intent

WALLET_KEY = "OFFHOOK_WALLET_KEY"


async def call(
    address: str,
    /,
    *turns: str,
    intent: Annotated[Intent, ANY_CASE] = "talk",
    web: Flag = False,
    budget: Annotated[int | None, WHOLE] = None,
    asset: str | None = None,
    network: str | None = None,
    path: LinePath = DEFAULT_LINE,
) -> int:
    """Call a line, say each turn and print each reply. Exits 1 if a turn gets no reply.

    Parameters
    ----------
    address
        64 hex digits, or a domain.
    turns
        What to say, each turn in quotes. With none, each line typed is a turn.
    intent
        Why you are calling. This is all that a knock carries.
    web
        Call by web request, for a network that does not pass sockets.
    budget
        The most to pay a priced line, in the asset's smallest unit. The wallet's key is read
        from OFFHOOK_WALLET_KEY.
    asset
        The contract address of the token that the budget is in.
    network
        Its chain, such as eip155:8453.
    """
    if web and (budget is not None or not turns):
        raise UsageError("With --web, give the turns as arguments, and no --budget.")
    wallet = None if budget is None else _budget(budget, asset, network)
    async with open_line(path) as line:
        try:
            if web:
                return await _print(line.call_by_request(address, turns, intent=intent), len(turns))
            leg = await line.call(address, intent=intent, budget=wallet)
        except NotConnected as outcome:
            errors.print(plain(outcome))
            return 1
        try:
            return await _converse(leg, _each(turns) if turns else _typed(leg))
        finally:
            await leg.hang_up()


def _budget(amount: int, asset: str | None, network: str | None) -> Budget:
    key = os.environ.get(WALLET_KEY)
    if not (key and asset and network):
        raise UsageError(f"--budget needs --asset, --network, and a wallet's key in {WALLET_KEY}.")
    return Budget(key, amount, asset=asset, network=network)


async def _print(replies: AsyncIterator[str], expected: int) -> int:
    try:
        async for reply in replies:
            console.print(plain(reply))
            expected -= 1
    except CallEnded as ended:
        if expected > 0:
            errors.print(plain(f"The call ended: {ended}."))
    return int(expected > 0)


async def _converse(leg: SwitchboardLeg, turns: AsyncIterator[str]) -> int:
    """Their words are printed as they come, and each turn of ours waits for some."""
    replied = asyncio.Event()

    async def listen() -> None:
        with suppress(CallEnded):
            while (words := await leg.hear(CALL_SECONDS)) is not None:
                console.print(plain(words))
                replied.set()

    listening = asyncio.create_task(listen())
    try:
        async for words in turns:
            replied.clear()
            with suppress(CallEnded):
                await leg.say(words)
            waiting = asyncio.create_task(replied.wait())
            await asyncio.wait([listening, waiting], return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()
            if not replied.is_set():
                errors.print(plain(f"The call ended with no reply: {leg.reason}."))
                return 1
        return 0
    finally:
        await leg.hang_up()
        await listening


async def _each(turns: Iterable[str]) -> AsyncIterator[str]:
    for words in turns:
        yield words


async def _typed(leg: SwitchboardLeg) -> AsyncIterator[str]:
    """Lines from standard input, until it or the call ends."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:  # on its own file, so that exit need not wait for the lock of sys.stdin
        stdin = os.fdopen(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)
        with suppress(RuntimeError):  # the loop has closed
            for text in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, text.strip())
            loop.call_soon_threadsafe(lines.put_nowait, None)

    errors.print("Connected. Type a line to say it, and Ctrl-D to hang up.")
    threading.Thread(target=read, daemon=True).start()
    ending = asyncio.create_task(leg.ended.wait())
    ending.add_done_callback(lambda _: lines.put_nowait(None))
    while (words := await lines.get()) is not None:
        if words:
            yield words
