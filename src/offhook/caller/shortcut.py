"""From a number to its switchboard line, so that two Offhook parties use no phone time."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from offhook.caller.platform import Platform
from offhook.errors import InputError
from offhook.identity.discovery import Listed
from offhook.legs.leg import Handler, Leg, Phone
from offhook.protocols.atep.card import CardLine
from offhook.protocols.switchboard import parse_address

LOOK_UP_S = 1.0
"""How long the dial may wait to learn of a shortcut."""

PhoneFor = Callable[[str], Awaitable[Phone]]
"""The phone that can reach a target."""


async def find_shortcut(platform: Platform, number: str) -> tuple[str, Listed] | None:
    """The line to try in place of `number`, and its listing.

    A line binds to whoever holds it, so only a registry's proof ties it to the number. And our
    secret goes to no switchboard but the one in our own settings.
    """
    if (ours := platform.settings.line) is None:
        return None
    with suppress(TimeoutError, ValueError, InputError):
        async with asyncio.timeout(LOOK_UP_S):
            listed = await platform.discovery.listed(number)
        if listed and listed.proven:
            theirs = CardLine.from_wire(listed.card.card.line)
            if theirs.switchboard.rstrip("/") == ours.switchboard.rstrip("/"):
                return parse_address(theirs.address), listed
    return None


class Shortcut:
    """A phone whose first call goes to the line. A redial, for a person, rings the number."""

    def __init__(self, line: Phone, address: str, phone_for: PhoneFor) -> None:
        self._line, self._phone_for = line, phone_for
        self._address: str | None = address

    async def prepare(self, text: str) -> None:
        """Do nothing, as words need no rendering on a line."""

    async def dial(self, target: str, *, caller_id: str | None = None) -> Leg:
        address, self._address = self._address, None
        if address:
            return await self._line.dial(address)
        return await (await self._phone_for(target)).dial(target, caller_id=caller_id)

    def shares_call_id(self, target: str) -> bool:
        return True

    def answer_with(self, handler: Handler) -> None:
        self._line.answer_with(handler)
