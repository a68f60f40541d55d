"""What the CalDAV and webhook desks both promise."""

import asyncio
from types import SimpleNamespace

import pytest
from starlette.responses import JSONResponse, Response

from offhook.errors import PeerError, Unreachable
from offhook.integrations.outside_desk import IN_DOUBT_SECONDS
from offhook.runtime import clock
from tests.support.desks import HOUR, book, booking, hold, is_free
from tests.support.network import free_port
from tests.support.outside import at, caldav, on_writes, radicale, webhook  # noqa: F401


@pytest.fixture(params=["webhook", pytest.param("caldav", marks=pytest.mark.peers)])
def peer(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def desk(peer):
    return await peer.desk()


async def lose_the_answer(forward):
    await forward()
    return Response(status_code=502)


async def test_it_books_moves_and_cancels_and_each_may_be_repeated(peer, desk):
    for start in (at(10), at(10, 30)):
        held = await book(desk, "a", start, contact="+12025550143")
        assert await desk.commit(held)
        assert await desk.lookup("a") == held
        assert await peer.starts() == [start]
        assert not await is_free(desk, start)
    await desk.cancel("a")
    await desk.cancel("a")
    assert not await desk.commit(held)
    assert await desk.lookup("a") is None
    assert await peer.starts() == []


async def test_a_hold_keeps_other_callers_out_and_writes_nothing_there(peer, desk):
    await hold(desk, "a", at(10))
    assert await hold(desk, "b", at(10)) is None
    assert await peer.starts() == []
    await desk.release("a")
    assert await is_free(desk, at(10))


async def test_racing_commits_for_one_time_make_one_booking(peer, desk):
    wanted = [booking(f"r{n}", at(10)) for n in range(8)]
    assert sum(await asyncio.gather(*map(desk.commit, wanted))) == 1
    assert await peer.starts() == [at(10)]


async def test_one_commit_run_twice_at_once_makes_one_booking(peer, desk):
    held = await hold(desk, "a", at(10))
    assert await asyncio.gather(desk.commit(held), desk.commit(held)) == [True, True]
    assert await peer.starts() == [at(10)]


async def test_a_person_who_takes_a_held_time_keeps_it(peer, desk):
    held = await hold(desk, "a", at(10))
    await peer.add(at(10, 30))
    assert not await desk.commit(held)
    assert await peer.starts() == [at(10, 30)]


async def test_a_booking_that_a_person_moved_is_found_where_it_is_now(peer, desk):
    held = await book(desk, "a", at(10))
    await peer.move(at(15))
    assert await desk.commit(held)
    found = await desk.lookup("a")
    assert (found.start, found.name) == (at(15), held.name)
    assert [await is_free(desk, start) for start in (at(10), at(15))] == [True, False]


async def test_a_booking_that_a_person_deleted_is_not_brought_back(peer, desk):
    held, move = await book(desk, "a", at(10)), await hold(desk, "a", at(14))
    await peer.delete()
    assert [await desk.commit(move), await desk.commit(held)] == [False, False]
    assert await desk.lookup("a") is None
    assert await peer.starts() == []


async def test_another_business_cannot_reach_the_booking(peer, desk):
    await book(desk, "a", at(10))
    other = await peer.desk(business="other")
    await other.cancel("a")
    assert await other.lookup("a") is None
    assert await peer.starts() == [at(10)]


async def test_a_system_that_cannot_be_read_is_warned_of(peer, desk, caplog):
    await desk.warn_if_unreadable()
    assert "nobody can book" not in caplog.text
    await (await peer.desk(url=f"https://127.0.0.1:{free_port()}/")).warn_if_unreadable()
    assert "The desk of `clinic` cannot be read, so nobody can book. 127.0.0.1" in caplog.text


async def test_a_system_that_is_down_gives_no_answer_at_all(peer, desk):
    booked, held = await book(desk, "a", at(10)), await hold(desk, "b", at(12))
    down = await peer.desk(url=f"https://127.0.0.1:{free_port()}/")
    asks = [is_free(down, at(9)), hold(down, "c", at(9)), down.lookup("a"), down.cancel("a")]
    for ask in [*asks, down.commit(held)]:
        with pytest.raises(Unreachable):
            await ask
    assert await desk.lookup("a") == booked
    assert await desk.commit(held)


async def test_a_system_that_stalls_is_given_up_on(peer):
    over = asyncio.Event()

    async def stall(request, body, forward):
        await over.wait()
        return Response(status_code=504)

    peer.gateway.fault = stall
    with pytest.raises(Unreachable, match="did not answer within"):
        await is_free(await peer.desk(timeout_seconds=0.1), at(10))
    over.set()


async def test_a_write_that_lands_after_the_timeout_keeps_its_time_and_books_once(peer, desk):
    delayed = []

    async def dawdle(forward):
        delayed.append(forward)
        return Response(status_code=504)

    held = await hold(desk, "a", at(10))
    peer.gateway.fault = on_writes(dawdle)
    with pytest.raises(PeerError, match="504"):
        await desk.commit(held)
    await desk.release("a")
    assert await hold(desk, "b", at(10)) is None
    await delayed.pop()()
    assert await desk.commit(held)
    assert await peer.starts() == [at(10)]


async def test_a_booking_or_move_whose_answer_was_lost_is_settled_by_committing_again(peer, desk):
    peer.gateway.fault = on_writes(lose_the_answer)
    for start in (at(10), at(14)):
        held = await hold(desk, "a", start)
        with pytest.raises(PeerError, match="502"):
            await desk.commit(held)
        assert await desk.commit(held)
        assert await peer.starts() == [start]


async def test_a_booking_in_doubt_that_a_person_then_moved_is_left_to_a_person(peer, desk):
    peer.gateway.fault = on_writes(lose_the_answer)
    held = await hold(desk, "a", at(10))
    with pytest.raises(PeerError, match="502"):
        await desk.commit(held)
    await peer.move(at(15))
    with pytest.raises(PeerError, match="A person must check"):
        await desk.commit(held)


async def test_an_empty_200_books_nothing_and_its_time_is_free_again_later(peer, desk, monkeypatch):
    async def nod(forward):
        return JSONResponse({"ok": True})

    peer.gateway.fault = on_writes(nod)
    with pytest.raises(PeerError):
        await desk.commit(await hold(desk, "a", at(10)))
    assert await desk.lookup("a") is None
    assert not await is_free(desk, at(10))
    peer.gateway.fault = None
    later = clock.timestamp() + IN_DOUBT_SECONDS + 1
    monkeypatch.setattr(
        "offhook.business.desk.ledger.clock", SimpleNamespace(timestamp=lambda: later)
    )
    assert await is_free(desk, at(10))


@pytest.mark.parametrize("status", [200, 207, 302, 404, 500])
async def test_an_error_page_is_never_taken_for_free_time_or_a_cancellation(peer, desk, status):
    async def page(request, body, forward):
        return Response("<html>Please sign in</html>", status)

    await book(desk, "a", at(10))
    peer.gateway.fault = page
    for ask in (is_free(desk, at(10) + HOUR), desk.lookup("a"), desk.cancel("a")):
        with pytest.raises(PeerError):
            await ask
