"""A node, the database, NATS, the disk or the clock fails, and Offhook is never restarted."""

import asyncio
import json
import resource
import signal
from functools import partial
from itertools import product

import psutil
import pytest

from offhook import Book
from offhook.legs.switchboard.client import Line
from tests.cluster import processes
from tests.cluster.rig import SOAK, SWITCHBOARD, reach, scale, until

pytestmark = pytest.mark.peers

ROUNDS = scale(1, 5)
DAY = 86400


@pytest.fixture
async def exchange(rig, cluster):
    """Two switchboard nodes. The line's home is the first; its caller is at the second."""
    home, other = await rig.nodes(2, tls=False, switchboard=SWITCHBOARD, **cluster)
    at_home, at_other = [await rig.client(f"http://127.0.0.1:{n.port}") for n in (home, other)]
    called, caller = await at_home.register(), await at_other.register()
    await called.door(strangers="ring", capacity=10)
    rig.answer_with_echoes(Line(await rig.client(home.url), called.secret))
    leg = await until(lambda: reach(caller, called.address))
    return home, caller, called.address, leg


@pytest.mark.parametrize("_", range(ROUNDS))
async def test_when_a_node_dies_its_peers_hear_so_and_its_answerers_come_back(exchange, _):
    home, caller, address, leg = exchange
    now = asyncio.get_running_loop().time

    home.kill()
    died = now()

    again = await until(lambda: reach(caller, address))
    reachable = now() - died
    await until(lambda: leg.reason)
    print(f"\nreachable after {reachable:.1f} s; peer_lost by {now() - died:.1f} s")
    assert leg.reason == "peer_lost"
    assert not SOAK or now() - died < 10
    await again.hang_up()


async def test_a_draining_node_finishes_its_calls_and_hands_over_its_lines(rig, exchange):
    home, caller, address, leg = exchange

    home.system.send_signal(signal.SIGTERM)

    async def draining():
        return (await rig.checks(home)).get("serving") is False

    await until(draining)
    await asyncio.sleep(1.5)
    await leg.say("Still there?")
    assert await leg.hear() == "Still there?"
    await leg.hang_up()
    await until(lambda: home.exit_code is not None)
    assert home.exit_code == 0
    await (await until(lambda: reach(caller, address))).hang_up()


@pytest.fixture
async def clinic(rig):
    """`await clinic(...)`: a business, or with `nats` one of two, that has taken a booking."""

    async def start(**tables):
        board = await rig.switchboard()
        tables["business"] = await rig.clinic_settings(board)
        if "nats" in tables:
            node, node.twin = await rig.nodes(2, **tables)
        else:
            node = await rig.start(rig.node("clinic", **tables))
        await rig.caller(board, node)
        node.first_booking = await until(rig.books)
        return node

    return start


async def test_a_booking_under_way_at_sigterm_is_finished_and_its_log_has_no_contents(rig, clinic):
    node = await clinic(server={"log_format": "json"}, main=(processes.serve_patiently,))

    def stop_once_bound(event):
        if getattr(event, "milestone", None) == "bound":
            node.system.send_signal(signal.SIGTERM)

    task = Book("check-up", note="lumbago")
    report = await rig.get_through(task, "Alex Rare", on_event=stop_once_bound)

    assert report.label == "receipted"
    await until(lambda: node.exit_code is not None)
    lines = [json.loads(line) for line in node.log.splitlines()]
    assert [line["call"][:2] for line in lines if line.get("session") == report.session] == ["c_"]
    assert node.exit_code == 0
    assert not any(word in node.log for word in ("lumbago", "Rare", "+1463"))
    assert {line["level"] for line in lines} == {"info"}


async def fails(rig, node, check):
    return (await rig.checks(node)).get(check) is False


def has_logged(node, words, times):
    return node.log.count(words) >= times


async def test_the_database_and_nats_can_each_restart(rig, clinic, cluster, postgres, nats):
    node = await clinic(**cluster)

    servers = [(postgres, "store", "PostgreSQL"), (nats, "bus", "NATS")]
    for turn, (server, check, name) in product(range(1, ROUNDS + 1), servers):
        await asyncio.to_thread(server.stop)
        try:
            await until(lambda check=check: fails(rig, node, check))
            await until(partial(has_logged, node, f"{name} is lost.", turn))
            # Without the bus, a binding takes its full time to fail, so that is tried once.
            if check == "store" or (SOAK and turn == ROUNDS):
                report = await rig.call(Book("check-up"))
                print(f"\nwithout {name}: {report.label}, {report.mode}: {report.reasons[0]}")
                assert report.mode != "atep" and report.done == (check == "bus")
        finally:
            await asyncio.to_thread(server.start)
        await until(lambda: rig.is_ready(node))
        await until(lambda: rig.is_ready(node.twin))
        await until(partial(has_logged, node, f"{name} is back.", turn))
        await until(rig.books)


async def bookings(rig, node):
    async with rig.store_of(node) as store:
        return set(await store.all("SELECT reference FROM calendar_entries WHERE state = 'booked'"))


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")
async def test_a_full_disk_takes_no_booking_until_there_is_room(rig, clinic):
    node = await clinic()
    unlimited = resource.RLIM_INFINITY

    async def hears_an_apology():
        report = await rig.call(Book("check-up"))
        assert not report.done
        return "can't do that just now" in str(report.transcript)

    for _ in range(ROUNDS):
        before = await bookings(rig, node)
        # The store's log is past this size, so its every write fails. Our own log is not.
        node.system.rlimit(resource.RLIMIT_FSIZE, (64 * 1024, unlimited))
        await until(lambda: fails(rig, node, "store"))
        await until(hears_an_apology)
        node.system.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
        await until(lambda: rig.is_ready(node))
        assert await bookings(rig, node) == before
        await until(rig.books)

    await until(lambda: "SQLite: " in node.log)


@pytest.mark.parametrize("jump", scale([1000 * DAY], [600, -600, DAY, -DAY, 1000 * DAY]))
async def test_a_clock_that_jumps_is_named_and_costs_no_records(rig, clinic, jump):
    node = await clinic()

    rig.clock_offset.value = jump
    await until(lambda: "The clock has jumped by" in node.log)
    report = await rig.call(Book("check-up"))
    print(f"\n{jump:+} s: {report.label}, {report.mode}: {report.reasons[0]}")
    rig.clock_offset.value = 0

    await until(rig.books)
    async with rig.store_of(node) as store:
        kept = await store.all("SELECT id FROM receipts")
    assert report.label != "receipted"
    assert (node.first_booking.outcomes[0].receipt_id,) in kept


async def test_a_start_with_the_clock_far_ahead_is_logged_and_costs_no_records(rig, clinic):
    node = await clinic()
    before = await bookings(rig, node)

    for _ in range(ROUNDS):
        for offset in 800 * DAY, 0:
            node.kill()
            node.log_file.unlink()
            rig.clock_offset.value = offset
            await rig.start(node)
            await until(lambda said="days ahead" if offset else "has jumped": said in node.log)
        await until(rig.books)

    assert before < await bookings(rig, node)
