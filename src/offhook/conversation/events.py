"""What has just happened to a party, told inside the transaction that makes it so."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

from offhook.runtime.store import Transaction

Kind = Literal["call", "receipt", "booking", "message", "quote", "record"]
Listener = Callable[[Transaction, Kind, Mapping[str, Any]], Awaitable[None]]


class PartyEvent:
    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        """Each may await nothing but the transaction, so it enqueues what it has to do."""

    async def tell(self, tx: Transaction, kind: Kind, /, **facts: Any) -> None:
        for listener in self.listeners:
            await listener(tx, kind, facts)
