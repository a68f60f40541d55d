"""A call that is over leaves nothing behind, not even for the garbage collector."""

import asyncio
import gc
from collections import Counter

import pytest

from tests.switchboard.rig import MINUTE

OURS = ("offhook.switchboard.", "offhook.server.", "offhook.runtime.web.sockets")


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def our_objects():
    kinds = Counter(map(type, gc.get_objects()))
    return Counter({kind: n for kind, n in kinds.items() if str(kind.__module__).startswith(OURS)})


async def test_calls_that_are_over_leave_no_objects(either, no_collector):
    caller, line = await either.line(), await either.listed(strangers="ring")
    answerer = await line.answer()

    async def objects_after(calls):
        for _ in range(calls):
            near, far = await either.connect(caller, line, answerer)
            await near.put("bye")
            await far.rest()
            asked = caller.ring_by_request(line, say="Hello.")
            far = await either.pick_up(await answerer.get())
            await far.put("say", text="Goodbye.")
            await asked
            await far.close()
        await answerer.send("ping")
        await answerer.recv()
        await asyncio.sleep(MINUTE + 20)  # for mailboxes and idle HTTP connections to close
        await answerer.send("ping")
        await answerer.recv()
        return our_objects()

    before = await objects_after(1)
    assert await objects_after(10) - before == Counter()
