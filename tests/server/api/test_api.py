import asyncio
import json
from itertools import product

import pytest
from msgspec import ValidationError

import offhook
from offhook.caller.background import LEASE_SECONDS, CallRequest, open_background_calls
from tests.server.api.rig import BOOK, SECRET, TOKEN, api_config, client_for, open_api, schema_of
from tests.support import needs
from tests.support.parties import CALLER_NUMBER, CLINIC_NUMBER, PLATFORM
from tests.support.puppet import at, bookings

SAM = {"name": "Sam Example", "contact": "+1 (463) 555-0143"}
BOOK_AND_CANCEL = ({"task": "book", "service": "scan"}, {"task": "cancel"})


@pytest.fixture
async def clinic(world):
    return await world.business()


async def dialled(clinic):
    await asyncio.sleep(60)
    return (await clinic.archive.tally()).calls


async def question_of(api):
    async with asyncio.timeout(120):
        while not (waiting := (await api.ask("GET", "/approvals")).json["approvals"]):
            await asyncio.sleep(1)
    return waiting[0]


async def test_an_app_books_for_a_principal_and_shares_the_receipt_for_a_while(
    world, clinic, database
):
    api = await open_api(world, database=database)

    started = (await api.start(clinic, {**BOOK, "at": at(clinic)}, principal=SAM)).json
    call = await api.finish(started)
    receipt = call["report"]["outcomes"][0]["receipt_id"]
    bundle = (await api.ask("GET", f"/receipts/{receipt}")).json
    link = (await api.ask("POST", f"/receipts/{receipt}/link")).json["url"]

    assert (started["state"], started["events"][0]["event"]) == ("under_way", "connected")
    assert (call["state"], call["done"], call["report"]["id"]) == ("ended", True, started["id"])
    assert [(b.name, b.contact) for b in await bookings(clinic)] == [(SAM["name"], "+14635550143")]
    assert offhook.verify(bundle).both_signed
    assert b"Sam Example" in (await api.fetcher.request("GET", link)).body
    assert (await api.fetcher.request("GET", link[:-2])).status == 404
    assert (await api.ask("DELETE", f"/receipts/{receipt}/link")).json == {"links": 1}
    assert (await api.fetcher.request("GET", link)).status == 404


async def test_retries_at_once_and_after_a_restart_dial_once(world, clinic, database):
    config = api_config(world, database=database)
    async with world.open(config, CALLER_NUMBER):
        api = client_for(world, config)
        answers = await asyncio.gather(*(api.start(clinic, BOOK) for _ in range(5)))
        first = await api.finish(answers[0].json)
    async with world.open(config, CALLER_NUMBER):
        api = client_for(world, config)
        again = await api.start(clinic, dict(reversed(BOOK.items())))
        other = await api.start(clinic, {**BOOK, "service": "scan"})

    assert {answer.json["id"] for answer in answers} == {first["id"]}
    assert first["done"] and again.json == first
    assert (other.status, other.json["error"]) == (409, "key_reused")
    assert await dialled(clinic) == 1


async def test_a_call_cut_short_by_a_restart_is_reported_and_not_dialled_again(world, clinic):
    config = api_config(world)
    async with world.open(config, CALLER_NUMBER):
        started = (await client_for(world, config).start(clinic, BOOK)).json
    async with world.open(config, CALLER_NUMBER):
        call = (await client_for(world, config).start(clinic, BOOK)).json

    assert (call["id"], call["state"], call["done"]) == (started["id"], "ended", False)
    assert "cut short" in call["report"]["reasons"][0]
    assert await dialled(clinic) == 1


async def test_two_nodes_with_one_key_dial_once_and_both_follow(world, clinic, database):
    config = api_config(world, database=database)
    wanted = CallRequest(CLINIC_NUMBER, (offhook.Book("check-up"),), card=clinic.identity.url)
    async with (
        world.open(config, CALLER_NUMBER) as one,
        world.open(config, "+14635550142", beside=True) as other,
        open_background_calls(one.caller, at_once=1) as here,
        open_background_calls(other.caller, at_once=1) as there,
    ):
        started = await asyncio.gather(here.start(wanted, "key"), there.start(wanted, "key"))
        ends = await asyncio.gather(*(each.follow(started[0].id, 50) for each in (here, there)))

    assert started[0].id == started[1].id and ends[0] == ends[1] and ends[0].done
    assert await dialled(clinic) == 1


async def test_a_long_call_stays_under_way_until_its_node_falls_silent(world, monkeypatch):
    async def never_ends(*_, call_id, **__):
        with caller.platform.pending.during(call_id):
            await asyncio.Event().wait()

    caller = await world.caller()
    monkeypatch.setattr(caller, "call", never_ends)
    wanted = CallRequest(CLINIC_NUMBER, (offhook.Book("check-up"),))
    async with open_background_calls(caller, at_once=1) as calls:
        call = await calls.start(wanted, "key")
        alive = await calls.follow(call.id, 3 * LEASE_SECONDS)
        monkeypatch.setattr("offhook.caller.background.RENEW_SECONDS", 86_400)
        lost = await calls.follow(call.id, 3 * LEASE_SECONDS)

        assert (alive.state, lost.state, lost.done) == ("under_way", "lost", False)
        assert await calls.start(wanted, "key") == lost


@pytest.mark.parametrize("approved", [True, False])
async def test_a_cancellation_waits_for_the_first_answer(world, clinic, approved):
    api = await open_api(world, approvals={"secret": SECRET})
    call = (await api.start(clinic, *BOOK_AND_CANCEL)).json

    question = await question_of(api)
    path = f"/approvals/{question['id']}"
    vague = [await api.ask("POST", path, body) for body in ({}, {"approved": "yes"})]
    answers = [await api.ask("POST", path, {"approved": a}) for a in (approved, not approved)]

    assert (question["call"], question["terms"]["fee"]["amount"]) == (call["id"], 50)
    assert [answer.status for answer in vague + answers] == [400, 400, 200, 404]
    assert (await api.finish(call))["done"] is approved
    assert len(await bookings(clinic)) == (0 if approved else 1)


async def test_nothing_more_is_agreed_after_revoking(world, clinic):
    api = await open_api(world, approvals={"secret": SECRET})
    call = (await api.start(clinic, *BOOK_AND_CANCEL)).json
    too_soon = await api.ask("POST", f"/calls/{call['id']}/revoke")

    question = await question_of(api)
    revoked = await api.ask("POST", f"/calls/{call['id']}/revoke")
    await api.ask("POST", f"/approvals/{question['id']}", {"approved": True})

    assert (too_soon.status, revoked.status) == (409, 200)
    assert not (await api.finish(call))["done"]
    assert len(await bookings(clinic)) == 1


async def test_a_full_node_refuses_a_new_call_but_not_a_retry(world, clinic):
    api = await open_api(world, api={"tokens": [TOKEN], "calls_at_once": 1})
    answers = await asyncio.gather(*(api.start(clinic, BOOK, key=key) for key in "ab"))
    taken = "ab"[[answer.status for answer in answers].index(200)]

    assert sorted(answer.status for answer in answers) == [200, 429]
    assert (await api.start(clinic, BOOK, key=taken)).status == 200


async def test_a_node_that_is_stopping_leaves_the_key_unused(world, clinic):
    config = api_config(world)
    async with world.open(config, CALLER_NUMBER) as node:
        await node.runtime.load.finish()
        refused = await client_for(world, config).start(clinic, BOOK)
    async with world.open(config, CALLER_NUMBER):
        api = client_for(world, config)
        call = await api.finish((await api.start(clinic, BOOK)).json)

    assert refused.status == 429 and call["done"]
    assert "transcript" not in call["report"]


async def test_mistakes_are_named_and_ring_nobody(world, clinic):
    api = await open_api(world)
    good = {"target": CLINIC_NUMBER, "tasks": [BOOK]}
    for body, key, named in [
        (good, None, "Idempotency-Key"),
        (b"", "k", "truncated"),
        (b"\xff", "k", "utf-8"),
        (b'{"tasks": [{"a": ' + b"[" * 30_000, "k", "body"),
        ({**good, "tasks": []}, "k", "tasks"),
        ({**good, "principle": SAM}, "k", "principle"),
        ({**good, "principal": {**SAM, "name": "A\0"}}, "k", "name"),
        ({**good, "tasks": [{**BOOK, "when": "soon"}]}, "k", "`when`"),
        ({**good, "tasks": [{**BOOK, "at": "01/02/2030"}]}, "k", "`at`"),
    ]:
        status, answer = await api.ask("POST", "/calls", body, key=key)
        assert status == 400 and named in answer["detail"]
    for path, status in [("c_1", 404), ("%00", 400), ("c_1?wait=51", 400), ("c_1?wait=nan", 400)]:
        assert (await api.ask("GET", f"/calls/{path}")).status == status
    assert (await api.ask("POST", "/receipts/r_1/link")).status == 404
    with_bom = json.dumps({**good, "target": "12"}).encode("utf-8-sig")
    no_number = (await api.ask("POST", "/calls", with_bom, key="k")).json
    no_service = (await api.start(clinic, {**BOOK, "service": "haircut"})).json

    assert no_number["state"] == no_service["state"] == "not_placed"
    assert "haircut" in no_service["problem"]
    assert await dialled(clinic) == 0


async def test_every_operation_needs_a_token(world):
    api = await open_api(world)
    for path, methods in (await api.document())["paths"].items():
        for method, token in product(methods, (None, TOKEN[:-1], TOKEN + "t", "é")):
            assert (await api.ask(method.upper(), path, token=token)).status == 401


async def test_it_is_off_unless_configured_and_takes_no_weak_token(world):
    api = await open_api(world, api=None)

    assert (await api.fetcher.request("GET", f"{api.url}/openapi.json")).status == 404
    for tokens in ([], [""], ["changeme"]):
        with pytest.raises(ValidationError):
            world.config("caller.example", caller=PLATFORM, api={"tokens": tokens})
    assert TOKEN not in repr(api_config(world))


async def test_the_document_is_valid_openapi_and_describes_the_tasks(world):
    api = await open_api(world)
    document = await api.document()
    new_call = schema_of(document["paths"]["/calls"]["post"]["requestBody"])

    needs.module("openapi_spec_validator").validate(document)
    assert "\\\\Z" not in json.dumps(document)
    assert not await api.errors(new_call, {"target": "1", "tasks": [BOOK]})
    assert await api.errors(new_call, {"target": "1", "tasks": [{**BOOK, "when": "soon"}]})
