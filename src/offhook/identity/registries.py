"""Asks a registry (ATEP 4.4), and believes only what the key in its own card has signed."""

import asyncio
from typing import TypeVar
from urllib.parse import quote

from offhook.errors import PeerError, Unreachable, VerificationError
from offhook.identity.finder import CardFinder
from offhook.protocols import signing
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.protocols.atep.registry import (
    Conformance,
    NumberEntry,
    PartyCards,
    PlatformEntry,
    Registration,
    Verification,
)
from offhook.protocols.atep.values import Shape
from offhook.protocols.canonical import Json, canonical, read_object
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher

LOOKUP_SECONDS = 3
SUBMIT_SECONDS = 15
"""The registry fetches a card before it answers."""
POLL_SECONDS = 1
VERIFICATION_SECONDS = 300

Answer = TypeVar("Answer", bound=Shape)


class RegistryClient:
    """The client of one registry.

    A hosting platform answers `number` too, though its reply is a claim and no more.
    """

    def __init__(self, url: str, finder: CardFinder, fetcher: Fetcher) -> None:
        self.url = url.rstrip("/")
        self._finder, self._fetcher = finder, fetcher

    async def number(self, number: str) -> NumberEntry | None:
        entry = await self._ask(NumberEntry, f"numbers/{quote(number, safe='+')}")
        return entry if entry and entry.number == number else None

    async def platform(self, code: str) -> PlatformEntry | None:
        entry = await self._ask(PlatformEntry, f"platforms/{quote(code, safe='')}")
        return entry if entry and entry.code == code else None

    async def cards(self, party: str) -> PartyCards | None:
        return await self._ask(PartyCards, f"cards?party={quote(party, safe='')}")

    async def register(self, number: str, card_url: str) -> NumberEntry:
        """Have the registry call `number`, and wait for its verdict. A failure is a `PeerError`."""
        state = await self._ask(Verification, "numbers", Registration(number, card_url).to_wire())
        if state is None or state.verification_id is None:
            raise PeerError(f"{self.url} takes no registrations.")
        path = f"verifications/{quote(state.verification_id, safe='')}"
        for _ in range(round(VERIFICATION_SECONDS / POLL_SECONDS)):
            state = await self._ask(Verification, path)
            if state and state.status == "failed":
                raise PeerError(state.reason or "The registry gave no reason.")
            if state and state.status == "verified" and (entry := await self.number(number)):
                return entry
            await asyncio.sleep(POLL_SECONDS)
        raise Unreachable(f"{self.url} gave no verdict in {VERIFICATION_SECONDS} s.")

    async def submit(self, statement: Json) -> Conformance | None:
        """Hand in a tester's signed statement. Returns what is now listed for it, if anything."""
        return await self._ask(Conformance, "statements", statement)

    async def _ask(self, kind: type[Answer], path: str, body: Json | None = None) -> Answer | None:
        reply = await self._fetcher.request(
            "POST" if body else "GET",
            f"{self.url}/v1/{path}",
            canonical(body) if body else None,
            {"Content-Type": "application/json"} if body else None,
            timeout=SUBMIT_SECONDS if body else LOOKUP_SECONDS,
        )
        if reply.status == 404:
            return None
        try:
            wire = read_object(reply.body)
            await self._finder.checked(
                self.url + WELL_KNOWN_PATH,
                lambda found: signing.verify_signed(wire, found.card.keys, clock.now()),
            )
            if reply.status >= 300:
                raise PeerError(Verification.from_wire(wire).reason or "The registry refused.")
            return kind.from_wire(wire)
        except (ValueError, VerificationError) as problem:
            if reply.status >= 300:
                raise Unreachable(f"{self.url} answered {reply.status}.") from None
            raise VerificationError(f"The reply of {self.url} is not valid: {problem}") from None
