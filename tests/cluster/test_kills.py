"""`kill -9` of a caller or a business, at random points. Users ask again, at once or later."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest

from tests.cluster import processes
from tests.cluster.audit import audit, audit_telling, unfinished
from tests.cluster.rig import scale, until
from tests.cluster.users import journal_of, read_journal

pytestmark = pytest.mark.peers

SEEDS, KILLS = scale(1, 5), scale(8, 100)  # for each store, and for each seed
LEAP_SECONDS, STALL_SECONDS = 45, 2


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_kill_loses_a_booking_gives_a_time_twice_or_hides_an_outcome(
    rig, database_server, seed
):
    async def store():
        return database_server and await database_server.new_url()

    board = await rig.switchboard()
    settings = await rig.clinic_settings(board, hold_seconds=20)
    clinic = await rig.start(rig.node("clinic", database=await store(), business=settings))
    platform = {**await rig.caller_settings(board), "back_off_minutes": 0}  # which hides a retry
    tables = {"database": await store(), "caller": platform}
    seeds, progress = (processes.FORKS.RawValue("q", 0) for _ in range(2))
    calling = (processes.keep_calling, rig.target, clinic.card, seeds, progress)
    caller = await rig.start(rig.node("caller", main=calling, **tables))

    async def replies_reach(goal):
        """Calls that wait for a killed request's job need not wait in real time."""
        before = progress.value
        with suppress(TimeoutError):
            return await until(lambda: progress.value >= goal, STALL_SECONDS)
        if progress.value == before:
            rig.clock_offset.value += LEAP_SECONDS

    chance, killed = random.Random(seed), Counter()
    for _ in range(KILLS):
        goal = progress.value + chance.randint(1, 30)  # two whole calls
        await until(partial(replies_reach, goal), 120)
        await asyncio.sleep(chance.uniform(0, 0.02))
        victim = chance.choice([clinic, caller])
        victim.kill()
        killed[victim.config.stem] += 1
        await rig.start(victim)

    caller.kill()
    quiet = await rig.start(rig.node("caller", **tables))  # the same platform, placing no calls
    async with rig.store_of(clinic) as theirs, rig.store_of(caller) as ours:
        left_open = await unfinished(theirs, ours)

        async def settled():
            rig.clock_offset.value += LEAP_SECONDS  # sooner than wait for holds, leases and jobs
            await asyncio.sleep(1.5)
            return not await unfinished(theirs, ours)

        await until(settled, 120)
        quiet.kill()
        late = rig.node("caller", main=(processes.ask_again, rig.target, clinic.card), **tables)
        await asyncio.to_thread(late.start)
        await until(lambda: late.exit_code is not None, 300)
        assert late.exit_code == 0, late.log
        await rig.start(quiet)
        await until(settled, 120)
        for process in clinic, quiet:  # so that all of the audit's queries see one moment
            process.kill()
        rig.clock_offset.value += LEAP_SECONDS  # past a hold that a last, late message made
        outcomes = await audit(theirs, ours, time.time() + rig.clock_offset.value)
        answers = await audit_telling(theirs, ours, read_journal(journal_of(caller.config)))
    print(f"\nkilled {dict(killed)}; {left_open} open at the end; then {dict(outcomes)}")
    print(f"people were told {dict(answers)}")
    assert outcomes["booked"]
    assert not clinic.surprises + caller.surprises
