"""Where legs, sockets and HTTP handlers meet. Messages are delivered live and stored nowhere."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from offhook.errors import Unreachable
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

Callback = Callable[[bytes], object]
Responder = Callable[[bytes], Awaitable[bytes]]
Listener = TypeVar("Listener")


class Subscription(Protocol):
    def close(self) -> None:
        """Stop listening. Closing twice is harmless."""


class Bus(Protocol):
    """Publish, subscribe and request, by subject. Subjects match whole; there are no wildcards."""

    @property
    def is_up(self) -> bool: ...

    async def publish(self, subject: str, message: bytes) -> None:
        """Deliver to whoever is subscribed now, in order. `Unreachable` if the bus is down."""

    async def subscribe(self, subject: str, callback: Callback) -> Subscription: ...

    async def request(self, subject: str, message: bytes, timeout: float) -> bytes:
        """Ask one responder. `Unreachable` if there is none, or it fails or is too slow."""

    async def serve(self, subject: str, responder: Responder) -> Subscription: ...


@dataclass(eq=False, slots=True)
class _Entry(Generic[Listener]):
    table: dict[str, list["_Entry[Listener]"]]
    subject: str
    listener: Listener
    closed: bool = False

    def __post_init__(self) -> None:
        self.table.setdefault(self.subject, []).append(self)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.table[self.subject].remove(self)
            if not self.table[self.subject]:
                del self.table[self.subject]


class MemoryBus:
    """The bus of a single node. As over a network, a listener's failure stays its own."""

    is_up = True

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._subscribers: dict[str, list[_Entry[Callback]]] = {}
        self._responders: dict[str, list[_Entry[Responder]]] = {}

    async def publish(self, subject: str, message: bytes) -> None:
        for entry in tuple(self._subscribers.get(subject, ())):
            try:
                if not entry.closed:
                    entry.listener(message)
            except Exception:
                log.exception("a subscriber failed")

    async def subscribe(self, subject: str, callback: Callback) -> Subscription:
        return _Entry(self._subscribers, subject, callback)

    async def request(self, subject: str, message: bytes, timeout: float) -> bytes:
        if subject not in self._responders:
            raise Unreachable("Nobody is there to answer.")
        responder = self._responders[subject][0].listener

        async def respond() -> bytes:
            return await responder(message)

        # The responder goes on if the asker gives up, as it would on another node.
        reply = self._tasks.spawn(respond())
        await asyncio.wait([reply], timeout=timeout)
        if not reply.done() or reply.cancelled() or reply.exception():
            raise Unreachable("No answer came.")
        return reply.result()

    async def serve(self, subject: str, responder: Responder) -> Subscription:
        return _Entry(self._responders, subject, responder)
