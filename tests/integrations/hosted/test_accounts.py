"""What holds for every vendor: errors, retention and webhooks."""

import asyncio
from datetime import timedelta

import aiohttp
import pytest

from offhook import open_node
from offhook.conversation.records.archive import Archive
from offhook.errors import InputError, PeerError, Unreachable
from offhook.runtime import clock
from tests.support.hosted import KEY, NUMBER, STAND_INS, WITH_CODE
from tests.support.network import free_port

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("vendor", STAND_INS)]


async def test_a_call_is_judged_and_stored_with_its_words_and_the_claim(account, stand_in, vendor):
    stand_in.add("empty")
    stand_in.add("coded", WITH_CODE)
    assert (await account.judge("empty")).label == "refused"
    assert (await account.judge("coded")).verdict.artifact == "KT49"
    stored = await account.archive.call("empty")
    assert (stored.leg, stored.peer, stored.verdict.reported_complete) == (vendor, NUMBER, True)
    assert [turn.speaker for turn in stored.transcript] == ["them", "us", "them"]
    assert await account.archive.tally() == (2, 2, 1)


async def test_rate_limits_and_error_pages_are_waited_out(account, stand_in, vendor):
    stand_in.add("c")
    stand_in.troubles = [429, "page", 503, "portal"]
    began = clock.timestamp()
    assert (await account.judge("c")).label == "refused"
    # CALL-E's SDK does not pass Retry-After on.
    assert clock.timestamp() - began >= (15 if vendor == "calle" else 50)


async def test_a_vendor_that_stalls_or_is_down_is_unreachable(open_account, stand_in):
    stand_in.troubles = ["stall"] * 5
    with pytest.raises(Unreachable, match="did not answer in time"):
        await (await open_account(timeout_seconds=0.05)).judge("c")
    with pytest.raises(Unreachable, match="could not be reached"):
        await (await open_account(api_url=f"http://127.0.0.1:{free_port()}")).judge("c")


async def test_a_wrong_key_is_tried_once_and_never_shown(open_account, stand_in, vendor):
    with pytest.raises(PeerError, match=rf"401: Invalid key.*`api_key` under \[{vendor}") as caught:
        await (await open_account(api_key=f"{KEY}_old")).judge("c")
    assert KEY not in str(caught.value)
    assert len(stand_in.requests) == 1


async def test_an_id_cannot_name_another_path(account, stand_in):
    with pytest.raises(InputError):
        await account.judge("../assistant")
    assert not stand_in.requests


@pytest.fixture
async def node(virtual_time, settings_file, vendor):
    async with open_node(settings_file) as node, aiohttp.ClientSession() as session:

        async def post(webhook):
            async with session.post(f"http://{node.address}/hosted/{vendor}", **webhook) as reply:
                return reply.status

        node.post, node.archive = post, Archive(node.runtime.store, f"hosted:{vendor}")
        yield node


async def test_a_webhook_stores_the_call_as_fetched_once_and_for_a_year(node, stand_in):
    stand_in.add("c")
    assert [await node.post(stand_in.webhook("c")) for _ in range(2)] == [200, 200]
    await asyncio.sleep(60)
    assert await node.archive.tally() == (1, 1, 0)
    assert len((await node.archive.call("c")).transcript) == 3
    with pytest.MonkeyPatch.context() as patch:
        later, timestamp = timedelta(days=400), clock.timestamp
        patch.setattr(clock, "timestamp", lambda: timestamp() + later.total_seconds())
        await node.runtime.trusted_time.accept_clock()
        await asyncio.sleep(3700)
    assert await node.archive.call("c") is None


async def test_a_webhook_is_answered_before_the_call_can_be_fetched(node, stand_in):
    stand_in.add("c", finished=False)
    stand_in.troubles = [503] * 7
    assert await node.post(stand_in.webhook("c")) == 200
    await asyncio.sleep(240)
    assert not stand_in.troubles and await node.archive.call("c") is None
    stand_in.add("c")
    await asyncio.sleep(60)
    assert (await node.archive.call("c")).label == "refused"


async def test_a_webhook_without_the_secret_or_with_a_bad_id_costs_no_request(node, stand_in):
    stand_in.add("c")
    assert await node.post(stand_in.webhook("c", secret="another-secret-altogether")) == 401
    assert await node.post({"data": "{}"}) == 401
    assert await node.post(stand_in.webhook("../c")) == 400
    await asyncio.sleep(60)
    assert not stand_in.requests


async def test_a_webhook_for_no_call_is_dropped(node, stand_in):
    assert await node.post(stand_in.webhook("nothing")) == 200
    await asyncio.sleep(600)
    assert len(stand_in.requests) == 1 and await node.archive.tally() == (0, 0, 0)
