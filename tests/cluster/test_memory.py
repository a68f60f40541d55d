"""A server's memory, over a great many calls in a row.

It moves with the pace of the calls, because a rate limit remembers its last minute's admissions.
"""

import asyncio

import pytest

from benchmarks.sockets import Client
from tests.cluster.rig import SOAK, until

pytestmark = [pytest.mark.peers, pytest.mark.skipif(not SOAK, reason="`make soak` runs it")]

SWITCHBOARD_CALLS, BUSINESS_CALLS, STEPS = 100_000, 30_000, 100
LEAK_BYTES = 140  # for each call
STEP_SECONDS = 2.5  # at least, so that a quarter of the steps take over a minute on any machine
AT_ONCE = 50
MIB = 2**20


async def assert_flat(node, call, at_once, calls):
    async def keep_calling(turns):
        for _ in turns:
            await until(call)

    sizes = []
    for step in range(1, STEPS + 1):
        turns = iter(range(calls // STEPS))
        callers = [keep_calling(turns) for _ in range(at_once)]
        await asyncio.gather(*callers, asyncio.sleep(STEP_SECONDS))
        sizes.append(node.system.memory_info().rss / MIB)
        print(f"{step * calls // STEPS} calls: {sizes[-1]:.1f} MiB", flush=True)
    settled = STEPS // 4  # by then its caches and limits are full
    assert (sizes[-1] - sizes[settled]) * MIB < LEAK_BYTES * calls * (1 - settled / STEPS)


async def test_a_switchboard_stays_the_same_size(rig):
    board = await rig.switchboard()
    url, lines = board.node.url.replace("http", "ws"), asyncio.Queue()
    for _ in range(AT_ONCE):
        caller, called = await board.register(), await board.register()
        await called.door(strangers="ring")
        answerer = await Client.connect(f"{url}/answer", await called.new_pass("answerer"))
        await answerer.expect("hello")
        lines.put_nowait((caller, called.address, answerer))

    async def call():
        """With a bare client, as ours costs more than the server does."""
        caller, address, answerer = await lines.get()
        answerer.send(b'{"t":"ready","free":1}')
        answerer.send(b"ping")
        await answerer.inbox.get()
        near = await Client.connect(f"{url}/call/{address}", await caller.new_pass("caller"))
        if b"busy" in await near.inbox.get():  # it sheds load on a busy machine
            near.transport.disconnect(graceful=False)
            return lines.put_nowait((caller, address, answerer))
        ring = await answerer.expect("ring")
        far = await Client.connect(ring["connect"], ring["token"])
        await far.expect("connected")
        near.send(b'{"t":"say","text":"Hello."}')
        await far.expect("say")
        near.send(b'{"t":"bye"}')
        await far.expect("bye")
        for end in (near, far):
            end.transport.disconnect(graceful=False)
        lines.put_nowait((caller, address, answerer))
        return True

    await assert_flat(board.node, call, AT_ONCE, SWITCHBOARD_CALLS)


async def test_a_business_stays_the_same_size(rig):
    board = await rig.switchboard()
    node = await rig.start(rig.node("clinic", business=await rig.clinic_settings(board)))
    await rig.caller(board, node)

    await assert_flat(node, rig.answers, 16, BUSINESS_CALLS)
