import asyncio
from datetime import timedelta
from itertools import pairwise

import pytest

from offhook.errors import StoreError
from offhook.runtime import clock
from offhook.runtime.jobs import LEASE_SECONDS, MAX_RUNNING, RESCAN_SECONDS, Jobs

pytestmark = pytest.mark.usefixtures("virtual_time")

HOUR, DAY = 3600, 86400


class Diary(list):
    """A handler that notes the second at which each job started, and its payload."""

    def __init__(self, lasting=0, failures=0):
        self.start, self.lasting, self.failures = clock.timestamp(), lasting, failures

    async def __call__(self, payload=None):
        self.append((round(clock.timestamp() - self.start), payload))
        await asyncio.sleep(self.lasting)
        if len(self) <= self.failures:
            raise ConnectionError

    @property
    def times(self):
        return [second for second, _ in self]


async def enqueue(runtime, payload, after=0, key=None, kind="ring"):
    at = clock.now() + timedelta(seconds=after)
    await runtime.store.run(lambda tx: runtime.jobs.enqueue(tx, kind, payload, at=at, key=key))


@pytest.fixture
async def other_node(store):
    jobs = await Jobs.open(store)
    yield jobs
    await jobs.close()


async def test_jobs_run_when_due_and_once(runtime):
    runtime.jobs.handle("ring", diary := Diary())
    for after in (HOUR, 0, 7):
        await enqueue(runtime, {"after": after}, after)
    await asyncio.sleep(2 * HOUR)
    assert diary == [(0, {"after": 0}), (7, {"after": 7}), (HOUR, {"after": HOUR})]


async def test_a_job_thirty_days_away_runs_on_time(new_runtime):
    async with new_runtime() as runtime:
        runtime.jobs.handle("ring", diary := Diary())
        await enqueue(runtime, {}, 30 * DAY)
        await asyncio.sleep(30 * DAY + 1)
    assert diary.times == [30 * DAY]


async def test_a_job_is_rolled_back_with_its_transaction(runtime):
    runtime.jobs.handle("ring", diary := Diary())

    async def work(tx):
        await runtime.jobs.enqueue(tx, "ring", {})
        raise LookupError

    with pytest.raises(LookupError):
        await runtime.store.run(work)
    await asyncio.sleep(HOUR)
    assert diary == []


async def test_the_same_key_replaces_a_waiting_job_and_follows_a_running_one(runtime):
    runtime.jobs.handle("ring", diary := Diary(lasting=100))
    await enqueue(runtime, {"n": 1}, 5, key="k")
    await enqueue(runtime, {"n": 2}, 10, key="k")
    await asyncio.sleep(20)
    await enqueue(runtime, {"n": 3}, key="k")
    await asyncio.sleep(HOUR)
    assert diary == [(10, {"n": 2}), (110, {"n": 3})]


async def test_a_cancelled_job_neither_starts_nor_is_retried(runtime):
    runtime.jobs.handle("ring", diary := Diary(lasting=5, failures=1))
    await enqueue(runtime, {}, key="running")
    await enqueue(runtime, {}, 60, key="waiting")
    await asyncio.sleep(1)
    for key in ("running", "waiting"):
        await runtime.store.run(lambda tx, key=key: runtime.jobs.cancel(tx, "ring", key))
    await asyncio.sleep(HOUR)
    assert diary.times == [0]


async def test_a_failing_job_is_retried_ever_later_until_it_succeeds(runtime):
    runtime.jobs.handle("ring", diary := Diary(failures=9))
    await enqueue(runtime, {})
    await asyncio.sleep(HOUR)
    gaps = [later - earlier for earlier, later in pairwise(diary.times)]
    assert len(gaps) == 9
    assert gaps[0] <= 1
    assert 192 <= gaps[-1] <= 256


async def test_a_process_that_handles_nothing_only_enqueues(runtime, caplog):
    await enqueue(runtime, {})
    await asyncio.sleep(HOUR)
    assert caplog.records == []
    runtime.jobs.handle("ring", diary := Diary())
    await asyncio.sleep(1)
    assert diary.times == [0]


async def test_a_kind_is_left_for_the_process_that_handles_it(runtime, other_node):
    runtime.jobs.handle("ring", ours := Diary())
    other_node.handle("write", theirs := Diary())
    await asyncio.sleep(1)
    await enqueue(runtime, {}, kind="write")
    await asyncio.sleep(RESCAN_SECONDS)
    assert (len(ours), len(theirs)) == (0, 1)


async def test_two_nodes_run_each_job_once_however_long_it_takes(runtime, other_node):
    diary = Diary(lasting=2 * LEASE_SECONDS)
    count = 2 * MAX_RUNNING + 5
    for n in range(count):
        await enqueue(runtime, {"n": n})
    runtime.jobs.handle("ring", diary)
    other_node.handle("ring", diary)
    await asyncio.sleep(HOUR)
    assert sorted(payload["n"] for _, payload in diary) == list(range(count))
    assert diary.times.count(0) == 2 * MAX_RUNNING


async def test_periodic_work_runs_once_among_nodes_and_keeps_its_schedule(runtime, other_node):
    diary = Diary()
    runtime.jobs.every("sweep", HOUR, diary)
    await asyncio.sleep(10)
    other_node.every("sweep", HOUR, diary)
    await asyncio.sleep(2 * HOUR)
    await runtime.jobs.close()
    await asyncio.sleep(HOUR)
    assert diary.times == [0, HOUR, 2 * HOUR, 3 * HOUR]


async def test_a_job_interrupted_by_a_shutdown_runs_at_the_next_start(new_runtime, database):
    diary = Diary(lasting=HOUR)
    for start in range(2):
        async with new_runtime(database=database) as runtime:
            runtime.jobs.handle("ring", diary)
            if start == 0:
                await enqueue(runtime, {})
            await asyncio.sleep(5)
    assert diary.times == [0, 6]


class Severable:
    """A node's view of the store, which can be lost."""

    def __init__(self, store):
        self.store, self.severed = store, False

    def __getattr__(self, name):
        if self.severed:
            raise StoreError("severed")
        return getattr(self.store, name)


async def test_a_dead_nodes_job_is_taken_over_when_its_lease_ends(runtime):
    doomed = await Jobs.open(link := Severable(runtime.store))
    await enqueue(runtime, {})
    doomed.handle("ring", first := Diary(lasting=HOUR))
    second = Diary()
    await asyncio.sleep(1)
    link.severed = True
    await doomed.close()
    runtime.jobs.handle("ring", second)
    await asyncio.sleep(HOUR)
    assert (first.times, second.times) == ([0], [LEASE_SECONDS])


async def test_jobs_resume_when_the_store_comes_back(runtime):
    jobs = await Jobs.open(link := Severable(runtime.store))
    await enqueue(runtime, {})
    link.severed = True
    jobs.handle("ring", diary := Diary())
    await asyncio.sleep(HOUR)
    assert diary == []
    link.severed = False
    await asyncio.sleep(LEASE_SECONDS + 1)
    await jobs.close()
    assert len(diary) == 1


async def test_a_clock_that_leaps_and_returns_strands_no_job(runtime, monkeypatch):
    sweeps, retries, true = Diary(), Diary(), clock.source
    runtime.jobs.every("sweep", HOUR, sweeps)
    runtime.jobs.handle("retry", retries)
    await asyncio.sleep(10)

    monkeypatch.setattr(clock, "source", lambda: true() + 1000 * DAY)
    await asyncio.sleep(RESCAN_SECONDS)
    due = clock.timestamp() + 2 * RESCAN_SECONDS
    await runtime.store.run(lambda tx: runtime.jobs.enqueue(tx, "retry", {}, due))
    await asyncio.sleep(10)
    monkeypatch.setattr(clock, "source", true)
    await asyncio.sleep(HOUR / 2)

    assert (len(sweeps), len(retries)) == (2, 1)
    await asyncio.sleep(HOUR)
    assert len(sweeps) == 3
    monkeypatch.undo()
