"""The limiter that several nodes share. NATS does the counting, in its memory alone.

Each rate is a JetStream stream and each key a subject in it. An admission is an empty message:
the stream keeps it for the rate's span, and refuses one more than the rate's count.
"""

from contextlib import suppress
from typing import Self

from nats.js import JetStreamContext, api, errors

from offhook.errors import SettingsError, Unreachable
from offhook.runtime import clock
from offhook.runtime.bus.nats import CONNECT_SECONDS, NatsBus
from offhook.runtime.limits import MemoryLimiter, Rate

WAIT_SECONDS = 0.5
MAX_ADMISSIONS = 200_000  # remembered for each rate
SHORTEST_WAIT_SECONDS = 0.001


class NatsLimiter:
    """Counts rates in NATS. While it is away, slow or full, each node counts for itself."""

    def __init__(self, bus: NatsBus) -> None:
        self._bus = bus
        self._alone = MemoryLimiter()

    @classmethod
    async def open(cls, bus: NatsBus) -> Self:
        with bus.connection() as client:
            try:
                await client.jetstream(timeout=CONNECT_SECONDS).account_info()
            except errors.ServiceUnavailableError:
                raise SettingsError(
                    "Rate limits are shared through JetStream, which this NATS server has off. "
                    "Start it with `nats-server --jetstream`."
                ) from None
        return cls(bus)

    async def take(self, key: str, rate: Rate) -> float:
        if rate.count:  # to NATS, a count of 0 is no limit
            with suppress(Unreachable), self._bus.connection() as client:
                return await self._take(client.jetstream(timeout=WAIT_SECONDS), key, rate)
        return await self._alone.take(key, rate)

    async def _take(self, streams: JetStreamContext, key: str, rate: Rate) -> float:
        stream = self._bus.token(f"{rate.count} in {float(rate.seconds)}")
        subject = f"offhook.limits.{stream}.{self._bus.token(key)}"
        try:
            try:
                await streams.publish(subject)
            except errors.NoStreamResponseError:  # the rate's first use since NATS started
                await streams.add_stream(_stream_for(stream, rate))
                await streams.publish(subject)
        except errors.APIError as refusal:
            if "per subject" not in (refusal.description or ""):
                raise
            return await _wait_for_room(streams, stream, subject, rate)
        return 0.0


async def _wait_for_room(streams: JetStreamContext, stream: str, subject: str, rate: Rate) -> float:
    wait = rate.seconds
    with suppress(errors.Error, TimeoutError):  # it is refused, whether or not we learn how long
        oldest = await streams.get_msg(stream, seq=1, subject=subject, next=True)
        if oldest.time:
            wait -= max(clock.timestamp() - oldest.time.timestamp(), 0)
    return max(wait, SHORTEST_WAIT_SECONDS)


def _stream_for(name: str, rate: Rate) -> api.StreamConfig:
    return api.StreamConfig(
        name=name,
        description=f"Offhook: {rate.count} in {rate.seconds:g} s",
        subjects=[f"offhook.limits.{name}.*"],
        storage=api.StorageType.MEMORY,
        max_age=rate.seconds,
        max_msgs=MAX_ADMISSIONS,
        max_msgs_per_subject=rate.count,
        discard=api.DiscardPolicy.NEW,
        discard_new_per_subject=True,
    )
