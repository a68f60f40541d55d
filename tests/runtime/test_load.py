import asyncio

import pytest

from offhook.runtime.load import MAX_UNMEASURED, QUIET_SECONDS, SLOW_SECONDS, TRICKLE, Load
from offhook.runtime.tasks import Tasks


class Queueing:
    """A store whose every transaction waits `delay` seconds."""

    delay, locked = 0.001, 0

    def lock_queue_seconds(self):
        return self.locked

    async def run(self, work):
        await asyncio.sleep(self.delay)


@pytest.fixture
def store():
    return Queueing()


@pytest.fixture
async def load(virtual_time, store):
    tasks = Tasks()
    yield Load(store, tasks)
    await tasks.close()


async def admitted(load, seconds):
    """Of a hundred a second."""
    count = 0
    for _ in range(round(100 * seconds)):
        count += load.admits()
        await asyncio.sleep(0.01)
    return count


async def test_only_a_trickle_is_admitted_for_as_long_as_work_queues(load, store):
    assert await admitted(load, 2) == 200
    store.delay = 2 * SLOW_SECONDS
    await admitted(load, 1)
    assert await admitted(load, TRICKLE.seconds) == TRICKLE.count
    store.delay = 0.001
    await admitted(load, 1)
    assert await admitted(load, 2) == 200


async def test_a_queue_for_a_lock_counts_though_an_empty_transaction_is_quick(load, store):
    store.locked = 2 * SLOW_SECONDS
    assert await admitted(load, 1) == TRICKLE.count


async def test_one_hiccup_refuses_nobody(load, store):
    store.delay = 1.5 * SLOW_SECONDS
    count = await admitted(load, 0.1)
    store.delay = 0.001
    assert count + await admitted(load, 2) == 210


async def test_a_burst_is_cut_off_before_its_cost_is_known(load):
    assert sum(load.admits() for _ in range(10_000)) == MAX_UNMEASURED


async def test_finishing_takes_no_calls_and_outlasts_the_gaps_in_a_session(load):
    with load.attending("call"):
        finishing = asyncio.create_task(load.finish())
        await asyncio.sleep(60)
    assert (load.admits_call(), load.admits()) == (False, True)
    await asyncio.sleep(QUIET_SECONDS / 2)
    with load.attending("message"):
        await asyncio.sleep(60)
    assert not finishing.done()
    await finishing


async def test_fewer_are_admitted_as_work_slows_before_any_is_late(load, store):
    store.delay = SLOW_SECONDS / 2
    await admitted(load, 1)
    await asyncio.sleep(SLOW_SECONDS)

    assert sum(load.admits_call() for _ in range(100)) in (1, 2, 3)
    assert load.admits()  # the session of a call that got through
