"""What an app is told of a call whose node was killed, and of questions that no call waits on."""

import asyncio
import shutil

import pytest
from msgspec import structs

import offhook
from offhook.caller.background import CallRequest, open_background_calls
from offhook.errors import StoreError
from offhook.protocols.atep.receipt import receipt_id
from offhook.server.dashboard.access import Access
from tests.server.api.rig import BOOK, SECRET, TOKEN, api_config, client_for, open_api
from tests.server.api.test_api import BOOK_AND_CANCEL, question_of
from tests.server.api.test_notifications import hook  # noqa: F401
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM
from tests.support.puppet import Puppet, bookings


@pytest.fixture
async def clinic(world):
    return await world.business()


async def test_a_killed_call_ends_with_its_receipt_and_a_notice_and_takes_no_approval(
    world, clinic
):
    config, notices = api_config(world, approvals={"secret": SECRET}), []
    killed = structs.replace(config, data=config.data.with_name("killed"))
    async with world.open(config, CALLER_NUMBER):
        api = client_for(world, config)
        call = (await api.start(clinic, *BOOK_AND_CANCEL)).json
        question = await question_of(api)
        shutil.copytree(config.data, killed.data)

    async def notice(tx, kind, facts):
        notices.append((kind, facts["id"]))

    async with world.open(killed, CALLER_NUMBER) as node:
        node.caller.platform.archive.news.listeners.append(notice)
        api = client_for(world, config)
        answer = await api.ask("POST", f"/approvals/{question['id']}", {"approved": True})
        await asyncio.sleep(60)
        waiting = (await api.ask("GET", "/approvals")).json["approvals"]
        ended = (await api.ask("GET", f"/calls/{call['id']}")).json
        booked, cancelled = ended["report"]["outcomes"]
        bundle = (await api.ask("GET", f"/receipts/{booked['receipt_id']}")).json

    assert (answer.status, waiting) == (404, [])
    assert (ended["state"], booked["done"], cancelled["done"]) == ("ended", True, False)
    assert offhook.verify(bundle).both_signed and notices == [("call", call["id"])]
    assert len(await bookings(clinic)) == 1


@pytest.mark.parametrize("fault", ["killed", "stalled beside a server", "store away"])
async def test_a_call_that_stops_before_dialling_is_not_lost_and_never_dials(world, clinic, fault):
    config, going_on = api_config(world), asyncio.Event()
    killed = structs.replace(config, data=config.data.with_name("killed"))
    wanted = CallRequest(CLINIC_NUMBER, (offhook.Book("check-up"),), card=clinic.identity.url)

    async def slow_card(url):
        await going_on.wait()
        if fault == "store away":
            raise StoreError("The store is away.")
        return clinic.identity.signed_card

    async with (
        world.open(config, CALLER_NUMBER),
        world.open(config, CALLER_NUMBER, beside=True) as node,
        open_background_calls(node.caller, at_once=1) as calls,
    ):
        node.caller.platform.finder.by_address = slow_card
        await node.runtime.jobs.close()  # so that it does not speak up for its own call
        call = await calls.start(wanted)
        if fault == "killed":
            shutil.copytree(config.data, killed.data)
        else:
            await asyncio.sleep(600 * (fault != "store away"))
            going_on.set()
            await asyncio.sleep(5)
    async with world.open(killed if fault == "killed" else config, CALLER_NUMBER):
        await asyncio.sleep(60)
        read = (await client_for(world, config).ask("GET", f"/calls/{call.id}")).json

    assert read["state"] == ("not_placed" if fault == "store away" else "ended")
    assert not read["done"] and (await clinic.archive.tally()).calls == 0


@pytest.mark.parametrize("has_webhook", [False, True])
async def test_a_booking_that_nobody_read_is_told_before_another_is_made(
    world,
    clinic,
    hook,  # noqa: F811
    has_webhook,
):
    webhook = hook.table if has_webhook else None
    api = await open_api(world, caller={**PLATFORM, "back_off_minutes": 0}, webhook=webhook)
    assert (await api.start(clinic, BOOK)).json["state"] == "under_way"
    await asyncio.sleep(60)
    (booking,) = await bookings(clinic)

    second = await api.finish((await api.start(clinic, BOOK, key="second")).json)
    third = await api.finish((await api.start(clinic, BOOK, key="third")).json)

    assert second["done"] if has_webhook else booking.reference in second["problem"]
    assert third["done"]


async def test_revoking_closes_the_calls_question_and_ends_it(world, clinic):
    api = await open_api(world, approvals={"secret": SECRET})
    call = (await api.start(clinic, *BOOK_AND_CANCEL)).json
    question = await question_of(api)

    await api.ask("POST", f"/calls/{call['id']}/revoke")

    assert (await api.ask("GET", "/approvals")).json == {"approvals": []}
    answer = await api.ask("POST", f"/approvals/{question['id']}", {"approved": True})
    assert answer.status == 404
    assert (await api.ask("GET", f"/calls/{call['id']}?wait=10")).json["state"] == "ended"


@pytest.mark.parametrize(
    "times",
    [
        {"latest": "9999-12-31"},
        {"earliest": "0001-01-01", "latest": "9999-12-31T23:59:59Z"},
        {"at": "2030-06-06T10:00"},
        {"at": "2030-06-06 10:00-04:00"},
        {"earliest": "2030-06-06T14:00Z"},
    ],
)
async def test_times_as_apps_write_them_are_booked(world, clinic, times):
    api = await open_api(world)

    call = await api.finish((await api.start(clinic, BOOK | times)).json)

    (booking,) = await bookings(clinic)
    assert call["done"]
    assert "latest" in times or booking.start.isoformat() == "2030-06-06T10:00:00-04:00"


@pytest.mark.parametrize("times", [{"at": "9999-12-31T10:00"}, {"earliest": "9999-12-31"}])
async def test_a_time_that_cannot_be_meant_is_named_and_rings_nobody(world, clinic, times):
    call = (await (await open_api(world)).start(clinic, BOOK | times)).json

    assert (call["state"], "9999" in call["problem"]) == ("not_placed", True)


@pytest.mark.parametrize(
    ("before", "has_log"),
    [
        ([], True),
        ([{"task": "availability", "service": "check-up"}], True),
        ([{"task": "availability", "service": "scan"}], False),
        ([{"task": "message", "text": "About my divorce."}], False),
        ([{"task": "quote", "text": "About my divorce.", "service": "check-up"}], False),
    ],
)
async def test_a_bundle_and_its_link_hold_no_other_task_of_the_call(world, clinic, before, has_log):
    api = await open_api(world)
    call = await api.finish((await api.start(clinic, *before, BOOK)).json)
    path = f"/receipts/{call['report']['outcomes'][-1]['receipt_id']}"
    link = (await api.ask("POST", f"{path}/link")).json["url"]

    bundle = (await api.ask("GET", path)).json
    shared = (await api.fetcher.request("GET", f"{link}?as=json")).body

    assert ("log" in bundle, b'"log"' in shared) == (has_log, has_log)
    assert b"divorce" not in shared and offhook.verify(bundle).both_signed
    assert offhook.verify((await api.ask("GET", f"{path}?log=true")).json).log_messages


@pytest.mark.parametrize("stored_by_the_release", [False, True])
async def test_a_receipt_that_awaits_the_caller_has_no_card_for_it(world, stored_by_the_release):
    config = world.config("clinic.example", business=CLINIC, api={"tokens": [TOKEN]})
    clinic = (await world.stack.enter_async_context(world.open(config, CLINIC_NUMBER))).business
    caller, api = await world.caller(), client_for(world, config)
    puppet = await Puppet(world, caller, clinic).delegated()
    receipt = (await puppet.send("confirm", await puppet.propose()))["body"]
    if stored_by_the_release:
        cards = {"caller": caller.platform.identity.signed_card.wire}
        cards["answerer"] = clinic.identity.signed_card.wire
        await clinic.runtime.store.run(lambda tx: clinic.archive.add_receipt(tx, receipt, cards))
    path = f"/receipts/{receipt_id(receipt)}"

    waiting = (await api.ask("GET", path)).json
    await puppet.countersign(receipt)

    assert waiting["cards"]["caller"] is None
    with pytest.raises(offhook.VerificationError, match="Only the answerer has signed"):
        offhook.verify(waiting)
    assert offhook.verify((await api.ask("GET", path)).json).both_signed


async def test_the_dashboard_shows_a_booking_whose_call_went_on_to_a_refusal(world, clinic):
    config = api_config(world)
    node = await world.stack.enter_async_context(world.open(config, CALLER_NUMBER))
    api = client_for(world, config)
    call = await api.finish((await api.start(clinic, *BOOK_AND_CANCEL)).json)
    access = await Access.open(node.runtime)
    login = await api.fetcher.request("POST", await access.login_link())
    headers = {"Cookie": login.headers["Set-Cookie"].partition(";")[0]}

    async def page(path):
        url = f"{config.server.url()}/dashboard{path}"
        return (await api.fetcher.request("GET", url, None, headers)).body.decode()

    assert call["report"]["outcomes"][0]["reference"] in await page("")
    replay = await page(f"/replay?call=caller/{call['id']}")
    assert "Partly done" in replay and "Does not count" not in replay
