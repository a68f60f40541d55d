"""One call's search for the other party's card. It runs beside the dial (ATEP 4.2)."""

import asyncio

from offhook.caller.order import Order
from offhook.caller.platform import Platform
from offhook.errors import Unreachable
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.frames import HelloFrame


class CardSearch:
    def __init__(self, platform: Platform, order: Order) -> None:
        self._platform, self._order = platform, order
        self._running: asyncio.Task[SignedCard | None] | None = None
        self._known: SignedCard | None = None
        self.likely_url: str | None = None
        """Where their card was last time, or where the user says that it is."""

    async def start(self) -> SignedCard | None:
        """Start the search, and return the card if it is cached.

        Only a URL that the user gave is waited for.
        """
        platform, order, finder = self._platform, self._order, self._platform.finder
        if order.card and "://" in order.card:
            self._known = await finder.by_address(order.card)
            self.likely_url = self._known.url
            return self._known
        self._running = platform.runtime.spawn(platform.discovery.resolve(order.number, order.card))
        self.likely_url = await finder.remembered(order.number) if order.number else None
        return finder.at_hand(self.likely_url) if self.likely_url else None

    @property
    def found(self) -> SignedCard | None:
        """What has been found so far."""
        running = self._running
        return running.result() if running and running.done() else self._known

    async def finish(self, frame: HelloFrame, dialled: str | None) -> SignedCard:
        """Wait for the card, now that their frame has been heard."""
        card = await asyncio.shield(self._running) if self._running else self._known
        if card := card or await self._platform.discovery.follow(frame, dialled):
            return card
        where = f" at {self._order.card}" if self._order.card else ""
        raise Unreachable(
            f"They speak ATEP, but we found no card for them{where}. Give its URL or domain, "
            "or name a registry that lists them under `registries` in the settings."
        )
