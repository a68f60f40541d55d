import base64

import pytest
from starlette.responses import JSONResponse

from offhook.errors import PeerError
from offhook.integrations.desk_settings import WebhookDeskSettings
from offhook.integrations.webhook_desk import open_webhook_desk
from offhook.runtime.net.fetch import FetchSettings, Forbidden
from tests.support import needs
from tests.support.desks import book, hold, settings
from tests.support.network import free_port
from tests.support.outside import EXAMPLES, SECRET, at, listening_on, on_writes, webhook  # noqa: F401

TIMES = {"start": "2020-06-08T10:00:00Z", "end": "2020-06-08T11:00:00Z"}


@pytest.fixture
def peer(request):
    return request.getfixturevalue("webhook")


async def test_the_reference_verifier_refuses_a_request_signed_with_another_secret(peer):
    desk = await peer.desk(secret=base64.b64encode(bytes(32)).decode())
    with pytest.raises(PeerError, match="401"):
        await hold(desk, "a", at(10))


async def test_the_system_is_told_who_booked_what(peer):
    await book(await peer.desk(), "a", at(10), contact="+12025550143", note="By the window")
    sent = peer.bookings["a"]
    assert (sent["name"], sent["contact"]) == ("Pat Doe", "+12025550143")
    assert (sent["service"], sent["note"]) == ("visit", "By the window")


async def test_the_system_has_the_last_word_on_a_booking_and_a_move(peer):
    async def take_it_first(forward):
        await peer.add(at(14))
        return await forward()

    desk = await peer.desk()
    await book(desk, "a", at(10))
    peer.gateway.fault = on_writes(take_it_first)
    for reference in ("a", "b"):
        assert not await desk.commit(await hold(desk, reference, at(14)))
        del peer.bookings["walk-in"]
    assert await peer.starts() == [at(10)]


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"booking": TIMES}, "`reference`"),
        ({"reference": "a"}, "`booking`"),
        ({"reference": "b", "booking": TIMES}, "another reference"),
        ({"reference": "a", "booking": TIMES}, "not as agreed"),
        ({"reference": "a", "booking": TIMES | {"start": "2020-06-08T10:00:00"}}, "timezone"),
    ],
)
async def test_an_answer_that_does_not_show_the_booking_is_neither_yes_nor_no(
    peer, answer, problem
):
    async def reply(forward):
        return JSONResponse(answer)

    desk = await peer.desk()
    peer.gateway.fault = on_writes(reply)
    with pytest.raises(PeerError, match=problem):
        await desk.commit(await hold(desk, "a", at(10)))


@pytest.mark.parametrize(
    ("url", "secret", "fix"),
    [
        ("http://hooks.example/desk", SECRET, "https://"),
        ("https://me:pw@hooks.example/desk", SECRET, "no user name"),
        ("https://hooks.example/desk", "hunter2", "openssl rand"),
        ("https://hooks.example/desk", "a long phrase that is not in base64 at all", "base64"),
    ],
)
def test_unsafe_settings_are_refused(url, secret, fix):
    with pytest.raises(ValueError, match=fix):
        WebhookDeskSettings(url=url, secret=secret)


async def test_the_example_on_this_machine_needs_no_tls_and_stays_closed_to_strangers(
    new_runtime, monkeypatch
):
    needs.module("standardwebhooks")
    monkeypatch.setenv("DESK_SECRET", SECRET)
    port = free_port()
    table = WebhookDeskSettings(url=f"http://localhost:{port}/desk", secret=SECRET)
    with listening_on(port, EXAMPLES / "webhook_desk.py", str(port)):
        async with new_runtime(fetch=FetchSettings()) as runtime:
            desk = await open_webhook_desk(runtime, "clinic", settings(), table)

            assert await book(desk, "a", at(10)) == await desk.lookup("a")
            for url in (table.url, f"https://localhost:{port}/desk"):
                with pytest.raises(Forbidden):
                    await runtime.fetcher.request("GET", url)
