import asyncio
from urllib.parse import urlsplit

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from offhook import Message
from offhook.calls.events import Connected, Reached
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.protocols.signing import SigningKey
from offhook.registry import entries
from tests.support.network import serving
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM
from tests.support.registry import open_registry, start

HELLO = Message("Hello.")


async def caller_with(world, *registries, host="caller.example"):
    config = world.config(host, caller=PLATFORM, registries=registries)
    return (await start(world, config, CALLER_NUMBER)).caller


async def scripted_registry(world, reply, card=None):
    async def own_card(request):
        return JSONResponse(card)

    routes = [Route("/v1/{rest:path}", reply), Route(WELL_KNOWN_PATH, own_card)]
    port = await world.stack.enter_async_context(serving(routes, world.certificates))
    return f"https://other.example:{port}"


async def test_a_registry_that_hangs_neither_delays_the_dial_nor_hides_the_next(world):
    async def hang(request):
        await asyncio.sleep(4)
        return JSONResponse({}, 503)

    registry, clinic = await open_registry(world), await world.business()
    await registry.register(clinic)
    caller = await caller_with(world, await scripted_registry(world, hang), registry.url)

    report = await caller.call(CLINIC_NUMBER, HELLO)

    assert report.label == "receipted", report.reasons
    assert next(event.at for event in report.events if isinstance(event, Connected)) < 1


async def test_with_no_registry_named_a_bare_number_is_not_found(world):
    await (await open_registry(world)).register(await world.business())

    report = await (await world.caller()).call(CLINIC_NUMBER, HELLO)

    assert (report.counterpart, report.session) == ("agent", None)


@pytest.mark.parametrize("fault", [None, "key", "number", "party"])
async def test_an_entry_counts_only_if_it_is_signed_and_agrees_with_the_card(world, fault):
    clinic, signer = await world.business(), (await world.caller()).platform.identity
    entry = {
        "number": "+14635550177" if fault == "number" else CLINIC_NUMBER,
        "card": clinic.identity.url,
        "party": "urn:atep:party:other" if fault == "party" else clinic.identity.party.id,
        "verified_at": "2026-09-01T12:00:00Z",
    }

    async def reply(request):
        key = SigningKey.generate() if fault == "key" else signer.keyring.key
        return JSONResponse(key.signed(entry))

    url = await scripted_registry(world, reply, signer.signed_card.wire)
    listed = await (await caller_with(world, url)).platform.discovery.listed(CLINIC_NUMBER)

    assert (listed and (listed.card.url, listed.proven)) == (
        None if fault else (clinic.identity.url, False)
    )


async def test_the_cache_comes_first_for_a_day_and_then_the_registry_does(world):
    registry, old = await open_registry(world), await world.business()
    caller = await caller_with(world, registry.url)
    await caller.call(CLINIC_NUMBER, HELLO, card=old.identity.url)
    new = await world.business("other.example")
    await registry.register(new)

    assert (await caller.platform.discovery.resolve(CLINIC_NUMBER)).url == old.identity.url
    await asyncio.sleep(86400)
    assert (await caller.platform.discovery.resolve(CLINIC_NUMBER)).url == new.identity.url


async def test_dns_is_asked_when_no_registry_has_the_number(world):
    registry, clinic = await open_registry(world), await world.business()
    world.resolver.records["_atep.other.example"] = [f"v=atep1; card={clinic.identity.url}"]

    caller = await caller_with(world, registry.url)
    report = await caller.call(CLINIC_NUMBER, HELLO, card="other.example")

    assert report.label == "receipted", report.reasons


async def test_an_unproven_entry_does_not_lead_away_from_a_domain_that_was_named(
    world, monkeypatch
):
    monkeypatch.setattr("offhook.business.atep.number_proof.PROOF_REQUESTS", 0)
    registry, listed = await open_registry(world), await world.business("other.example")
    await registry.register(listed)
    named = await world.business()
    discovery = (await caller_with(world, registry.url)).platform.discovery

    found = await discovery.resolve(CLINIC_NUMBER, urlsplit(named.identity.url).netloc)

    assert found.url == named.identity.url


async def test_a_forwarded_number_is_found_by_the_number_in_the_frame(world):
    registry, clinic = await open_registry(world), await world.business()
    await registry.register(clinic)
    world.network.listen("+14635550177", world.network._handlers[CLINIC_NUMBER])

    report = await (await caller_with(world, registry.url)).call("+14635550177", HELLO)

    assert report.label == "receipted", report.reasons


async def test_a_platform_code_leads_to_a_hosted_number_that_no_registry_lists(world):
    registry, bakery_number = await open_registry(world), "+14635550101"
    bakery = {**CLINIC, "name": "Bakery", "numbers": [bakery_number], "platform_code": "10"}
    config = world.config("platform.example", businesses={"clinic": CLINIC, "bakery": bakery})
    host = await start(world, config, CLINIC_NUMBER)
    world.network.listen(bakery_number, host.parties.answer)
    assert (await registry.register(host.parties.businesses["clinic"])).platform == "10"
    caller = await caller_with(world, registry.url)

    report = await caller.call(bakery_number, HELLO)

    assert (report.label, report.party) == ("receipted", "Bakery"), report.reasons
    assert "#1010#" in [event.detail for event in report.events if isinstance(event, Reached)]
    assert await caller.platform.discovery.listed(bakery_number) is None
    own = await caller.platform.finder.by_address(urlsplit(host.runtime.public_url).netloc)
    assert (own.card.party.kind, own.card.party.name) == ("platform", "platform.example")


async def test_verified_only_admits_the_platforms_that_our_registries_list(world):
    registry = await open_registry(world)
    business = {**CLINIC, "accepts_agents": "verified_only"}
    config = world.config("clinic.example", business=business, registries=[registry.url])
    await registry.register((await start(world, config, CLINIC_NUMBER)).business)
    known = await caller_with(world, registry.url)
    unknown = await caller_with(world, registry.url, host="other.example")
    card = known.platform.identity.signed_card
    await registry.node.runtime.store.run(
        lambda tx: entries.put_platform(tx, card, entries.VOUCHED_FOR)
    )

    assert (await known.call(CLINIC_NUMBER, HELLO)).label == "receipted"
    assert (await unknown.call(CLINIC_NUMBER, HELLO)).outcomes[0].status == "declined"


async def test_verified_only_asks_a_caller_to_come_back_while_the_registry_is_down(world):
    async def broken(request):
        return JSONResponse({}, 500)

    business = {**CLINIC, "accepts_agents": "verified_only"}
    url = await scripted_registry(world, broken)
    config = world.config("clinic.example", business=business, registries=[url])
    clinic = (await start(world, config, CLINIC_NUMBER)).business

    report = await (await world.caller()).call(CLINIC_NUMBER, HELLO, card=clinic.identity.url)

    assert report.outcomes[0].status == "rate_limited"
