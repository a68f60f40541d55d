"""Calls under way, on any node. Each answers a roll call on the bus, so none is ever stale."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from datetime import datetime

import msgspec
from msgspec import Struct

from offhook.calls.events import Event
from offhook.calls.transcript import Direction
from offhook.conversation.records.archive import hello_was_given, wordless
from offhook.conversation.timeline import Timeline
from offhook.errors import Unreachable
from offhook.protocols.atep.values import new_id
from offhook.runtime.bus import Bus
from offhook.runtime.context import Runtime

ROLL_CALL_SECONDS = 0.15
LATEST_EVENTS = 200


class Ongoing(Struct, frozen=True, kw_only=True):
    owner: str
    id: str
    direction: Direction
    peer: str
    started_at: datetime
    seconds: float
    events: tuple[Event, ...]
    waits_for_staff: bool
    transfer_reason: str = ""


@asynccontextmanager
async def in_view(
    runtime: Runtime,
    owner: str,
    timeline: Timeline,
    direction: Direction,
    peer: str,
    *,
    recorded: Callable[[], bool],
    waits_for_staff: Callable[[], bool] = lambda: False,
    transfer_reason: Callable[[], str] = str,
) -> AsyncIterator[None]:
    """Answer roll calls until the block ends. Words that will not be kept are not shown either."""

    def answer(reply_to: bytes) -> None:
        events = timeline.events[-LATEST_EVENTS:]
        with_words = recorded() and hello_was_given(timeline.events)
        call = Ongoing(
            owner=owner,
            id=timeline.id,
            direction=direction,
            peer=peer,
            started_at=timeline.started_at,
            seconds=timeline.now(),
            events=tuple(events if with_words else map(wordless, events)),
            waits_for_staff=waits_for_staff(),
            transfer_reason=transfer_reason(),
        )
        runtime.spawn(runtime.bus.publish(reply_to.decode(), msgspec.json.encode(call)))

    with closing(await runtime.bus.subscribe(_subject(owner), answer)):
        yield


async def roll_call(bus: Bus, owners: Iterable[str]) -> list[Ongoing]:
    """The calls under way, oldest first. While the bus is down, there are none."""
    replies: list[bytes] = []
    reply_to = f"ongoing.reply.{new_id('roll')}"
    with closing(await bus.subscribe(reply_to, replies.append)), suppress(Unreachable):
        for owner in owners:
            await bus.publish(_subject(owner), reply_to.encode())
        await asyncio.sleep(ROLL_CALL_SECONDS)
    calls = (msgspec.json.decode(reply, type=Ongoing) for reply in replies)
    return sorted(calls, key=lambda call: call.started_at)


def _subject(owner: str) -> str:
    return f"ongoing.ask.{owner}"
