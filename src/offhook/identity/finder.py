"""Finds other parties' cards (ATEP 4.2), and keeps them for a while."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self, TypeVar

from cachetools import TLRUCache

from offhook.errors import Unreachable, VerificationError
from offhook.protocols.atep.card import WELL_KNOWN_PATH, SignedCard, read_card
from offhook.protocols.canonical import read_object
from offhook.protocols.signing import UnknownKey
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.limits import Rate

MAX_CARD_BYTES = 64 * 1024
MAX_CACHED_CARDS = 1000
FRESH_SECONDS = 3600
REFETCH = Rate(1, 60)
"""How often an unknown key may make us fetch a card again (12)."""

_TXT_CARD = re.compile(r"\s*v=atep1\s*;(?:.*;)?\s*card=([^;\s]+)")
_MIGRATIONS = [
    "CREATE TABLE known_numbers"
    " (number TEXT PRIMARY KEY, card TEXT NOT NULL, since DOUBLE PRECISION NOT NULL)"
]

T = TypeVar("T")


def _fresh_until(url: str, found: SignedCard, now: float) -> float:
    return min(now + FRESH_SECONDS, found.card.expires.timestamp())


class CardFinder:
    """Fetches, checks and caches cards.

    `Unreachable` means that no card could be fetched, `VerificationError` that it is bad.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cache: TLRUCache[str, SignedCard] = TLRUCache(
            MAX_CACHED_CARDS, _fresh_until, clock.timestamp
        )
        self._fetching: dict[str, asyncio.Task[SignedCard | Exception]] = {}

    @classmethod
    async def open(cls, runtime: Runtime) -> Self:
        await runtime.store.migrate("cards", _MIGRATIONS)
        return cls(runtime)

    def at_hand(self, url: str) -> SignedCard | None:
        """The card, if it is in the cache."""
        return self._cache.get(url)

    async def by_url(self, url: str) -> SignedCard:
        return self.at_hand(url) or await self.fetch(url)

    async def by_address(self, address: str) -> SignedCard:
        """The card at `address`, which is a URL or a domain."""
        return await self.by_url(await self.locate(address))

    async def locate(self, address: str) -> str:
        """The URL of the card that a URL or a domain stands for."""
        if "://" in address:
            bare = address.rstrip("/").count("/") == 2
            return address.rstrip("/") + WELL_KNOWN_PATH if bare else address
        with suppress(Unreachable):
            for record in await self._runtime.fetcher.txt(f"_atep.{address.partition(':')[0]}"):
                if pointer := _TXT_CARD.match(record):  # another protocol uses the same name
                    return pointer[1]
        return f"https://{address}{WELL_KNOWN_PATH}"

    async def by_number(self, number: str, within: timedelta | None = None) -> SignedCard | None:
        """The card that last bound a call to this number, if it still claims it."""
        url = await self.remembered(number, within)
        found = await self.by_url(url) if url else None
        return found if found and number in found.card.numbers else None

    async def remembered(self, number: str, within: timedelta | None = None) -> str | None:
        """The URL of the card that last bound a call to this number.

        `within` limits how long ago it first bound one.
        """
        row = await self._runtime.store.one(
            "SELECT card FROM known_numbers WHERE number = ? AND since >= ?",
            *(number, (clock.now() - within).timestamp() if within else 0.0),
        )
        return str(row[0]) if row else None

    async def remember(self, number: str, found: SignedCard) -> None:
        """Store that a card has bound a call to `number`, and so may be found by that number."""
        await self._runtime.store.execute(
            "INSERT INTO known_numbers VALUES (?, ?, ?) ON CONFLICT (number) DO UPDATE"
            " SET card = excluded.card, since = excluded.since"
            " WHERE known_numbers.card <> excluded.card",
            *(number, found.url, clock.timestamp()),
        )

    async def checked(
        self, url: str, check: Callable[[SignedCard], T], deadline: float | None = None
    ) -> T:
        """Run a signature check against a card, and once more on a fresh one if its key is new."""
        try:
            return check(self.at_hand(url) or await self.fetch(url, deadline))
        except UnknownKey:
            if url not in self._fetching and await self._runtime.limiter.take(
                f"card {url}", REFETCH
            ):
                raise
        return check(await self.fetch(url, deadline))

    async def fetch(self, url: str, deadline: float | None = None) -> SignedCard:
        """Download a card, bypassing the cache.

        Concurrent callers share one request, which goes on even if they time out.
        """
        if url not in self._fetching:
            self._fetching[url] = self._runtime.spawn(self._download(url))
        async with asyncio.timeout_at(deadline):
            found = await asyncio.shield(self._fetching[url])
        if isinstance(found, Exception):
            raise found
        return found

    async def _download(self, url: str) -> SignedCard | Exception:
        try:
            reply = await self._runtime.fetcher.request("GET", url, max_bytes=MAX_CARD_BYTES)
            if reply.status != 200:
                return Unreachable(f"There is no card at {url}: it answered {reply.status}.")
            found = read_card(url, read_object(reply.body), clock.now())
        except ValueError as problem:
            return VerificationError(f"What is at {url} is not a card: {problem}")
        except (Unreachable, VerificationError) as problem:
            return problem
        finally:
            del self._fetching[url]
        self._cache[url] = found
        return found
