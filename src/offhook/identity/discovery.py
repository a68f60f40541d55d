"""From a number to a card, in the order of ATEP 4.2. A source that fails counts as silent."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from cachetools import TTLCache

from offhook.errors import PeerError, Unreachable, VerificationError
from offhook.identity.finder import CardFinder
from offhook.identity.registries import RegistryClient
from offhook.protocols.atep.card import SignedCard, origin, same_origin
from offhook.protocols.atep.frames import HelloFrame
from offhook.runtime import clock
from offhook.runtime.context import Runtime

log = logging.getLogger(__name__)

CACHE_FIRST_FOR = timedelta(days=1)
"""After this the registries are asked first again, as a number can change hands."""
VERIFIED_SECONDS = 600
MAX_VERIFIED = 1000

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Listed:
    """A card that a registry has verified for a number."""

    card: SignedCard
    proven: bool
    """The number itself named this card, so it can be reached without calling the number."""


class Discovery:
    def __init__(self, runtime: Runtime, finder: CardFinder, registries: Sequence[str]) -> None:
        self._runtime, self.finder = runtime, finder
        self.registries = [RegistryClient(url, finder, runtime.fetcher) for url in registries]
        self._verified: TTLCache[str, bool] = TTLCache(
            MAX_VERIFIED, VERIFIED_SECONDS, clock.timestamp
        )

    async def resolve(self, number: str | None, domain: str | None = None) -> SignedCard | None:
        """Find a card in the cache, the registries, and then DNS if the party's domain is known.

        Only a proven entry can lead away from a domain that the user has named.
        """
        if number:
            recent = await _quietly(self.finder.by_number(number, CACHE_FIRST_FOR))
            if recent and _is_on(domain, recent):
                return recent
            listed = await self.listed(number)
            if listed and (listed.proven or _is_on(domain, listed.card)):
                return listed.card
        if domain:
            return await _quietly(self.finder.by_address(domain))
        return await _quietly(self.finder.by_number(number)) if number else None

    async def listed(self, number: str) -> Listed | None:
        """The number's card, from the first registry that has it. All are asked at once."""
        return await self._first([self._listed(each, number) for each in self.registries])

    async def follow(self, pointer: HelloFrame, dialled: str | None) -> SignedCard | None:
        """Find a card by the number or the platform code in an answerer's frame (5.2)."""
        if pointer.number and pointer.number != dialled:
            return await self.resolve(pointer.number)
        if pointer.platform and dialled:
            code = pointer.platform
            return await self._first([self._hosted(r, code, dialled) for r in self.registries])
        return None

    async def is_verified(self, caller: SignedCard) -> bool:
        """Whether a caller is listed by one of our registries, or is one of them.

        Raises `Unreachable` if none lists it and one could not be asked.
        """
        if any(same_origin(caller.url, registry.url) for registry in self.registries):
            return True
        if caller.url in self._verified:
            return True
        asked = [_vouches_for(registry, caller) for registry in self.registries]
        answers = await asyncio.gather(*map(_quietly, asked))
        if any(answers):
            self._verified[caller.url] = True
        elif None in answers:
            raise Unreachable("A registry could not be asked.")
        return any(answers)

    async def _listed(self, registry: RegistryClient, number: str) -> Listed | None:
        if (entry := await registry.number(number)) is None:
            return None
        found = await self.finder.by_url(entry.card)
        if number not in found.card.numbers or found.card.party.id != entry.party:
            return None
        return Listed(found, entry.proven)

    async def _hosted(self, registry: RegistryClient, code: str, number: str) -> SignedCard | None:
        if (platform := await registry.platform(code)) is None:
            return None
        host = RegistryClient(origin(platform.card), self.finder, self._runtime.fetcher)
        claimed = await self._listed(host, number)
        return claimed.card if claimed else None

    async def _first(self, lookups: Sequence[Awaitable[T | None]]) -> T | None:
        for running in [self._runtime.spawn(_quietly(lookup)) for lookup in lookups]:
            if found := await running:
                return found
        return None


def _is_on(domain: str | None, found: SignedCard) -> bool:
    return domain is None or same_origin(found.url, f"https://{domain}")


async def _vouches_for(registry: RegistryClient, caller: SignedCard) -> bool:
    known = await registry.cards(caller.card.party.id)
    return bool(known and any(entry.card == caller.url for entry in known.cards))


async def _quietly(lookup: Awaitable[T]) -> T | None:
    try:
        return await lookup
    except (Unreachable, VerificationError, PeerError) as problem:
        # Only its kind is logged: the message may say whom we are calling.
        log.info("a step of discovery failed with %s", type(problem).__name__)
        return None
