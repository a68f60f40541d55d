"""The bus that several nodes share: core NATS, which keeps order and stores nothing."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from offhook.errors import Unreachable, needs_extra
from offhook.runtime.bus import Callback, Responder, Subscription
from offhook.runtime.tasks import Tasks

with needs_extra("cluster", "A NATS bus"):
    import nats.errors
    from nats.aio import subscription
    from nats.aio.client import Client
    from nats.aio.msg import Msg

log = logging.getLogger(__name__)

CONNECT_SECONDS = 2
RECONNECT_SECONDS = 0.5
PING_SECONDS = 2  # a server that misses three in a row is taken for dead

_ERRORS = (nats.errors.Error, OSError)
_FAILED = {"Offhook-Failed": "1"}
_ONE_OF_THEM = "responders"  # a queue group


class _Entry:
    """A subscription that outlives the connection on which it was made."""

    def __init__(
        self, bus: "NatsBus", subject: str, queue: str, listener: Callable[[Msg], object]
    ) -> None:
        self._bus, self._subject, self._queue, self._listener = bus, subject, queue, listener
        self._made: subscription.Subscription | None = None

    async def attach(self, client: Client) -> None:
        self._made = await client.subscribe(self._subject, self._queue, self._deliver)
        if self not in self._bus.entries:
            await self._detach()

    def close(self) -> None:
        if self in self._bus.entries:
            self._bus.entries.remove(self)
            self._bus.tasks.spawn(self._detach())

    async def _detach(self) -> None:
        with suppress(*_ERRORS):
            if self._made:
                await self._made.unsubscribe()

    async def _deliver(self, message: Msg) -> None:
        try:
            if self in self._bus.entries:
                self._listener(message)
        except Exception:
            log.exception("a subscriber failed")


class NatsBus:
    """The bus on NATS.

    While NATS is away, `publish` and `request` are `Unreachable`, and subscriptions wait.

    Each connection is a new client. The library's own reconnecting would send stale messages
    late, and gives up for good when the server reports an error.
    """

    def __init__(self, urls: str, deployment: str) -> None:
        self._urls = [url.strip() for url in urls.split(",")]
        self._deployment = deployment.encode()
        self._client = Client()
        self.entries: set[_Entry] = set()
        self.tasks = Tasks()

    @classmethod
    async def open(cls, urls: str, deployment: str) -> Self:
        """Connect to NATS. Only buses of the same `deployment` hear each other."""
        bus = cls(urls, deployment)
        await bus._connect()
        bus.tasks.spawn(bus._stay_connected())
        return bus

    async def close(self) -> None:
        await self.tasks.close()
        with suppress(*_ERRORS):
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._client.close()

    @property
    def is_up(self) -> bool:
        return self._client.is_connected

    @contextmanager
    def connection(self) -> Iterator[Client]:
        if not self.is_up:
            raise Unreachable("NATS cannot be reached.")
        try:
            yield self._client
        except _ERRORS as error:
            raise Unreachable("No answer came.") from error

    def token(self, name: str) -> str:
        """Stands for `name` in a subject: short, never a wildcard, and meaningless to NATS."""
        encoded = name.encode(errors="surrogatepass")
        return hashlib.blake2b(encoded, digest_size=12, key=self._deployment).hexdigest()

    async def publish(self, subject: str, message: bytes) -> None:
        with self.connection() as client:
            await client.publish(f"offhook.news.{self.token(subject)}", message)

    async def subscribe(self, subject: str, callback: Callback) -> Subscription:
        wire = f"offhook.news.{self.token(subject)}"
        return await self._listen(_Entry(self, wire, "", lambda message: callback(message.data)))

    async def request(self, subject: str, message: bytes, timeout: float) -> bytes:
        with self.connection() as client:
            reply = await client.request(f"offhook.ask.{self.token(subject)}", message, timeout)
        if reply.headers:
            raise Unreachable("No answer came.")
        return reply.data

    async def serve(self, subject: str, responder: Responder) -> Subscription:
        def take(message: Msg) -> None:
            self.tasks.spawn(self._respond(message, responder))

        wire = f"offhook.ask.{self.token(subject)}"
        return await self._listen(_Entry(self, wire, _ONE_OF_THEM, take))

    async def _respond(self, message: Msg, responder: Responder) -> None:
        reply = None
        try:
            reply = await responder(message.data)
        finally:
            with suppress(Unreachable), self.connection() as client:
                headers = _FAILED if reply is None else None
                await client.publish(message.reply, reply or b"", headers=headers)

    async def _listen(self, entry: _Entry) -> Subscription:
        """Returns once the server knows, so that nothing published afterwards is missed."""
        self.entries.add(entry)
        try:
            with suppress(Unreachable), self.connection() as client:
                await entry.attach(client)
                await _round_trip(client)
        except asyncio.CancelledError:
            entry.close()
            raise
        return entry

    async def _connect(self) -> None:
        client = Client()
        try:
            await client.connect(
                self._urls,
                name="offhook",
                error_cb=_ignore,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=CONNECT_SECONDS,
                ping_interval=PING_SECONDS,
            )
        except (*_ERRORS, ValueError) as error:  # its message could quote the URL's password
            refused = "authorization" in str(error).lower()
            problem = "refused our credentials" if refused else "cannot be reached"
            raise Unreachable(f"The NATS server in the `nats` setting {problem}.") from None
        self._client = client
        with suppress(*_ERRORS):  # then it is lost again
            for entry in tuple(self.entries):
                await entry.attach(client)

    async def _stay_connected(self) -> None:
        while True:
            # The library's `closed_cb` is skipped if the connection is reset with data unsent.
            while self.is_up:
                await asyncio.sleep(RECONNECT_SECONDS)
            log.error("NATS is lost. No call can bind or cross nodes until it is back.")
            while not self.is_up:
                await asyncio.sleep(RECONNECT_SECONDS)
                with suppress(Unreachable):
                    await self._connect()
            log.info("NATS is back.")


async def _round_trip(client: Client) -> None:
    # `flush` writes its ping ahead of commands that are still queued, so let those go first.
    while client.pending_data_size and client.is_connected:
        await asyncio.sleep(0)
    await client.flush(CONNECT_SECONDS)


async def _ignore(error: Exception) -> None:
    """The library would log each one, and its words could quote the URL's password."""
