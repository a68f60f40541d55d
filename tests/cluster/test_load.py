"""Many callers at once, and more callers than can be served."""

import asyncio
from collections import Counter
from datetime import timedelta
from statistics import median

import pytest

from offhook import Book
from offhook.caller.backoff import MustWait
from offhook.runtime import clock
from tests.cluster import processes
from tests.cluster.rig import SOAK, scale, until
from tests.support.parties import CLINIC

pytestmark = pytest.mark.peers


async def test_callers_racing_over_two_nodes_get_one_receipt_for_each_slot(rig, cluster):
    board = await rig.switchboard()
    desk = {**CLINIC["desk"], "hours": {"mon-sun": "09:00-14:00"}}  # ten half hours
    nodes = await rig.nodes(2, business=await rig.clinic_settings(board, desk=desk), **cluster)
    await rig.caller(board, nodes[0])

    async def both_hold_the_line():
        return await rig.answerers() == 2

    await until(both_hold_the_line)
    await until(rig.answers)
    day, callers = (clock.now() + timedelta(days=5)).date(), scale(30, 200)
    task = Book("check-up", earliest=day, latest=day)

    reports = await asyncio.gather(*(rig.get_through(task) for _ in range(callers)))

    statuses = Counter(report.outcomes[0].status for report in reports)
    calls = [await rig.metric(node, "offhook_calls_total") for node in nodes]
    posts = [await rig.metric(node, "offhook_request_seconds_count") for node in nodes]
    print(f"\n{dict(statuses)}; calls by node {calls}; requests by node {posts}")
    # On a starved machine a binding can time out, and that call races for its slot by voice.
    odd = [(r.outcomes[0].summary, r.transcript) for r in reports if r.mode != "atep"]
    assert statuses == {"booked": 10, "not_available": callers - 10}, odd
    assert len({report.receipt["details"]["start"] for report in reports if report.done}) == 10
    assert all(calls) and all(posts)
    async with rig.store_of(nodes[0]) as store:
        assert await store.all("SELECT state FROM calendar_entries") == [("booked",)] * 10
        signed = await store.all("SELECT DISTINCT reference FROM receipts")
        assert set(signed) == {(r.outcomes[0].reference,) for r in reports if r.done}
        assert odd or len(await store.all("SELECT 1 FROM receipts")) == 10


async def test_five_times_the_load_is_refused_and_what_is_admitted_is_answered_in_time(
    rig, database_server
):
    board, now = await rig.switchboard(), asyncio.get_running_loop().time
    database = database_server and await database_server.new_url()
    settings = await rig.clinic_settings(board)
    slowly = (processes.serve_slowly,)
    node = await rig.start(rig.node("clinic", main=slowly, business=settings, database=database))
    fetcher = (await rig.caller(board, node)).platform.runtime.fetcher
    await until(rig.books)
    seconds, waits, request = scale(3, 30), [], fetcher.request

    async def timed_request(*arguments, **options):
        began = now()
        try:
            return await request(*arguments, **options)
        finally:
            waits.append(now() - began)

    fetcher.request = timed_request

    async def attempt(n):
        """Each for a time of its own, so that none loses a race."""
        day = (clock.now() + timedelta(days=2 + n % 360)).date()
        began = now()
        try:
            report = await rig.call(Book("check-up", earliest=day))
        except MustWait:  # our own back-off, after a refusal
            return "refused", now() - began
        admitted = report.session or report.mode
        return report.label if admitted else "refused", now() - began

    async def steady(first):
        served = 0
        while now() < end:
            served += (await attempt(first + 8 * served))[0] == "receipted"
        return served

    began, end = now(), now() + seconds / 2
    capacity = max(1, sum(await asyncio.gather(*map(steady, range(8)))) / (now() - began))
    began, attempts, cold = now(), [], max(waits, default=0)
    waits.clear()
    for n in range(round(5 * capacity * seconds)):
        await asyncio.sleep(began + n / (5 * capacity) - now())
        attempts.append(asyncio.create_task(attempt(n)))
    offered = len(attempts) / (now() - began)
    results = await asyncio.gather(*attempts)

    ends = Counter(end for end, _ in results)
    refusals = sorted(took for end, took in results if end == "refused") or [0]
    print(
        f"\nserves {capacity:.1f}/s, offered {offered:.1f}/s: {dict(ends)}; slowest reply "
        f"{max(waits, default=0):.2f} s of {len(waits)}; refusals {median(refusals):.2f} s at "
        f"the median, {refusals[-1]:.2f} s at worst; slowest reply beforehand {cold:.2f} s"
    )
    if SOAK:  # a busy machine may fail these, whatever we do
        assert set(ends) == {"receipted", "refused"}
        assert await rig.metric(node, "offhook_shed_total")
        assert max(waits) < 1.6  # ATEP allows 2 s, and a real network takes some
    await until(rig.books)
    assert not node.surprises
