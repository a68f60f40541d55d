import asyncio
import json
from datetime import timedelta

import pytest
from starlette.responses import Response
from starlette.routing import Route

import offhook
from offhook import Book, Cancel, Reschedule
from offhook.business.atep import number_proof
from offhook.errors import PeerError
from offhook.identity.identity import Identity
from offhook.identity.keys import Keyring
from offhook.legs.memory import Faults
from offhook.protocols import signing
from offhook.protocols.atep import registry as atep
from offhook.protocols.atep.card import WELL_KNOWN_PATH, Contact, Party, read_card
from offhook.protocols.atep.envelope import read_envelope
from offhook.protocols.atep.messages import Hello
from offhook.runtime import clock
from tests.support.network import free_port, serving
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM
from tests.support.registry import REGISTRY, REGISTRY_NUMBER, open_registry, registry_on, start
from tests.support.schemas import schema_checker

DAY = 86400


def rings(world, number):
    """Counts the calls to a number. Where nobody answers it yet, a person does."""
    calls, handler = [], world.network._handlers.get(number)

    async def answer(leg):
        calls.append(clock.now())
        if handler:
            return await handler(leg)
        await leg.say("Hello?")
        await leg.ended.wait()

    world.network.listen(number, answer)
    return calls


async def claimant(world, numbers, host="other.example", *, relay_to=None):
    """A card that claims numbers. With `relay_to`, it passes bindings through that business."""
    port = free_port()
    url = f"https://{host}:{port}"
    identity = Identity(
        Keyring(world.folder / f"{host}-{port}"),
        url + WELL_KNOWN_PATH,
        party=Party("urn:atep:party:claimant", "Claimant", "business"),
        numbers=tuple(numbers),
        endpoint=f"{url}/sessions",
        intents=("book",),
        disclosure="This is Claimant's AI assistant.",
        contact=Contact("it@other.example"),
    )

    async def relay(request):
        heard = read_envelope(await request.body())
        body = heard.body.to_wire()
        if isinstance(heard.body, Hello):
            body["caller_card"] = identity.url
        passed = identity.seal(heard.body, heard.session, wire_body=body)
        endpoint = relay_to.identity.signed_card.card.endpoint
        reply = await relay_to.runtime.fetcher.request("POST", endpoint, passed.form)
        answer = read_envelope(reply.body)
        return Response(identity.seal(answer.body, answer.session).form)

    routes = [identity.route(url), Route("/sessions{rest:path}", relay, methods=["POST"])]
    await world.stack.enter_async_context(serving(routes, world.certificates, port=port))
    return identity.url


@pytest.fixture(autouse=True)
def idle_months(monkeypatch):
    """Months pass in these tests, and waking every few minutes would take most of their time."""
    monkeypatch.setattr("offhook.runtime.jobs.RESCAN_SECONDS", 1000 * DAY)
    monkeypatch.setattr("offhook.business.role.SWEEP_SECONDS", 1000 * DAY)


@pytest.fixture
def no_proofs(monkeypatch):
    """Our answerer behaves as others do, which ignore `#9#`."""
    monkeypatch.setattr("offhook.business.atep.number_proof.PROOF_REQUESTS", 0)
    return monkeypatch


async def test_a_number_and_a_registry_are_enough_to_book_move_and_cancel(world, database):
    registry, clinic = await open_registry(world, database=database), await world.business()
    entry = await registry.register(clinic)
    config = world.config("caller.example", caller=PLATFORM, registries=[registry.url])
    caller, asked = (await start(world, config, CALLER_NUMBER)).caller, []

    async def approve(question):
        asked.append((question.action, question.terms.fee.amount))
        return True

    tasks = Book("scan"), Reschedule(days=("wed",), times_of_day=("afternoon",)), Cancel()
    report = await caller.call(CLINIC_NUMBER, *tasks, approver=approve)

    assert (entry.card, entry.proven) == (clinic.identity.url, True)
    assert [each.status for each in report.outcomes] == ["booked", "rescheduled", "cancelled"]
    assert asked == [("reschedule", 20), ("cancel", 50)]
    assert [offhook.verify(bundle).both_signed for bundle in report.bundles] == [True] * 3


async def test_every_reply_is_signed_and_passes_the_authors_schema(world, shared, database):
    registry, check = await open_registry(world, database=database), schema_checker(shared)
    config = world.config("platform.example", businesses={"clinic": CLINIC})
    clinic = (await start(world, config, CLINIC_NUMBER)).parties.businesses["clinic"]
    asked = {"number": CLINIC_NUMBER, "card": clinic.identity.url}

    _, started = await registry.request("/v1/numbers", asked)
    await asyncio.sleep(60)
    paths = {
        "verification": f"/v1/verifications/{started['verification_id']}",
        "number": f"/v1/numbers/{CLINIC_NUMBER}",
        "platform": "/v1/platforms/10",
        "cards": f"/v1/cards?party={clinic.identity.party.id}",
    }
    replies = {name: (await registry.request(path))[1] for name, path in paths.items()}
    replies["verification-started"] = started
    status, missing = await registry.request("/v1/numbers/+14635550177")

    _, card = await registry.request(WELL_KNOWN_PATH)
    check("card", card)
    for name, reply in [*replies.items(), ("verification", missing)]:
        check(f"registry.{name}", reply)
        signing.verify_signed(reply, read_card("", card, clock.now()).card.keys, clock.now())
    assert (replies["verification"]["status"], status) == ("verified", 404)
    assert replies["cards"]["cards"][0]["numbers"] == [CLINIC_NUMBER]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("number", atep.NumberEntry),
        ("platform", atep.PlatformEntry),
        ("cards", atep.PartyCards),
        ("number-registration", atep.Registration),
        ("verification", atep.Verification),
        ("verification-started", atep.Verification),
    ],
)
def test_the_authors_examples_are_read_without_loss(shared, name, shape):
    example = json.loads((shared / "atep-1.0" / "examples" / f"registry.{name}.json").read_text())
    example.pop("sig", None)
    assert shape.from_wire(example).to_wire() == example


@pytest.mark.parametrize("lost", [(), [4], [5]], ids=["clean", "lost #", "lost 9"])
async def test_a_relayed_binding_cannot_register_our_answerers_number(world, lost):
    registry, clinic = await open_registry(world), await world.business()
    card = await claimant(world, [CLINIC_NUMBER], relay_to=clinic)
    world.network.from_caller = Faults(lose=lost)

    with pytest.raises(PeerError, match="names another card"):
        await registry.client.register(CLINIC_NUMBER, card)

    assert await registry.client.number(CLINIC_NUMBER) is None


async def test_a_proof_is_waited_for_while_the_answerer_speaks(world, monkeypatch):
    async def speak_first(prover, prove=number_proof.Prover._prove):
        await prover._call.say("Let me see how I can help you with that today, one moment please.")
        await prove(prover)

    monkeypatch.setattr(number_proof.Prover, "_prove", speak_first)
    registry, clinic = await open_registry(world), await world.business()
    card = await claimant(world, [CLINIC_NUMBER], relay_to=clinic)

    with pytest.raises(PeerError, match="names another card"):
        await registry.client.register(CLINIC_NUMBER, card)


async def test_a_proof_that_the_line_spoilt_is_not_taken_for_none(world):
    registry, clinic = await open_registry(world), await world.business()
    card = await claimant(world, [CLINIC_NUMBER], relay_to=clinic)
    world.network.from_answerer = Faults(lose=[30, 50])

    with pytest.raises(PeerError, match="spoilt"):
        await registry.client.register(CLINIC_NUMBER, card)


async def test_an_unproven_claim_yields_to_a_proven_one_and_replaces_none(world, no_proofs):
    registry, clinic = await open_registry(world), await world.business()
    relay = await claimant(world, [CLINIC_NUMBER], relay_to=clinic)

    assert not (await registry.client.register(CLINIC_NUMBER, relay)).proven
    with pytest.raises(PeerError, match="listed already"):
        await registry.register(clinic)
    with no_proofs.context() as patch:
        patch.setattr("offhook.business.atep.number_proof.PROOF_REQUESTS", 2)
        assert (await registry.register(clinic)).proven
    with pytest.raises(PeerError, match="listed already"):
        await registry.client.register(CLINIC_NUMBER, relay)

    assert (await registry.client.number(CLINIC_NUMBER)).card == clinic.identity.url


async def test_a_number_is_called_again_in_time_and_removed_after_two_failures(world):
    registry, clinic = await open_registry(world), await world.business()
    first, calls = await registry.register(clinic), rings(world, CLINIC_NUMBER)

    await asyncio.sleep(91 * DAY)
    renewed = await registry.client.number(CLINIC_NUMBER)
    assert len(calls) == 1
    assert timedelta(days=60) < renewed.verified_at - first.verified_at < timedelta(days=90)

    del world.network._handlers[CLINIC_NUMBER]
    calls = rings(world, CLINIC_NUMBER)
    await asyncio.sleep(70 * DAY)
    assert len(calls) == 1 and await registry.client.number(CLINIC_NUMBER)
    await asyncio.sleep(10 * DAY)
    assert len(calls) == 2 and await registry.client.number(CLINIC_NUMBER) is None


async def test_a_number_goes_when_its_card_expires_and_is_not_signed_again(world, monkeypatch):
    monkeypatch.setattr("offhook.identity.identity.CARD_LIFETIME", timedelta(days=2))
    registry, clinic = await open_registry(world), await world.business()
    await registry.register(clinic)
    calls = rings(world, CLINIC_NUMBER)

    await asyncio.sleep(3 * DAY)
    assert await registry.client.number(CLINIC_NUMBER)
    stale = clinic.identity.signed_card
    monkeypatch.setattr(clinic.identity, "sign_card", lambda lifetime: stale)
    await asyncio.sleep(3 * DAY)

    assert await registry.client.number(CLINIC_NUMBER) is None
    assert calls == []


async def test_a_stranger_is_rung_twice_a_month_however_many_ask_and_across_restarts(world):
    config, stranger = world.config("registry.example", registry=REGISTRY), "+14635550177"
    calls, reasons = rings(world, stranger), []
    for name in ("other", "platform", "hooks", "push"):
        card = await claimant(world, [stranger], f"{name}.example")
        async with world.open(config, REGISTRY_NUMBER) as node:
            with pytest.raises(PeerError) as refusal:
                await (await registry_on(node)).client.register(stranger, card)
        reasons.append(str(refusal.value))

    assert len(calls) == 2
    assert "Try again in 720 h" in reasons[-1]


async def test_one_domain_cannot_ring_its_way_down_a_list(world, database):
    registry = await open_registry(world, database=database)
    numbers = [f"+146355501{n}" for n in range(10, 20)]
    calls = [rings(world, number) for number in numbers]
    cards = [await claimant(world, numbers, f"{name}.other.example") for name in "ab"]

    asked = [{"number": number, "card": cards[i % 2]} for i, number in enumerate(numbers)]
    replies = await asyncio.gather(*(registry.request("/v1/numbers", body) for body in asked))
    await asyncio.sleep(300)

    assert sorted(status for status, _ in replies) == [200] * 3 + [429] * 7
    assert sum(map(len, calls)) == 3


async def test_the_days_calls_are_capped_and_asking_twice_rings_once(world):
    registry, clinic = await open_registry(world, calls_per_day=1), await world.business()
    calls = rings(world, CLINIC_NUMBER)

    await asyncio.gather(registry.register(clinic), registry.register(clinic))
    with pytest.raises(PeerError, match="today's calls"):
        await registry.register(clinic)
    await asyncio.sleep(DAY)
    await registry.register(clinic)

    assert len(calls) == 2


@pytest.mark.parametrize(
    ("number", "settings", "reason"),
    [
        ("+19005550100", {}, "premium"),
        ("+911", {}, "emergency"),
        ("+18765550100", {}, "only numbers in US"),
        ("+14635550177", {}, "does not list the number"),
        ("+14635550178", {"domains": ["clinic.example"]}, "from that domain"),
    ],
)
async def test_what_must_not_be_called_is_refused_before_any_call(world, number, settings, reason):
    registry, calls = await open_registry(world, **settings), rings(world, number)
    card = await claimant(world, ["+19005550100", "+911", "+18765550100", "+14635550178"])

    with pytest.raises(PeerError, match=reason):
        await registry.client.register(number, card)

    assert calls == []


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/numbers", b"[" * 2000),
        ("/v1/numbers", {"number": CLINIC_NUMBER, "card": "http://other.example/card"}),
        ("/v1/numbers", {"number": 5}),
        ("/v1/statements", {}),
        ("/v1/numbers/%00", None),
        ("/v1/cards", None),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_malformed_request_is_told_so(world, path, body):
    status, reply = await (await open_registry(world)).request(path, body)
    assert (status, reply["reason"][:24]) == (400, "The request is malformed")
