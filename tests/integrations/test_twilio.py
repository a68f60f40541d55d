import asyncio
from xml.etree import ElementTree

import aiohttp
import msgspec
import pytest
from starlette.responses import PlainTextResponse

import offhook
from offhook import Book, Handoff
from offhook.audio.dtmf import KeyDetector, tones
from offhook.audio.g711 import MU_LAW
from offhook.errors import CallEnded, PeerError, SettingsError, Unreachable, UsageError
from offhook.legs.leg import HungUp, SpeechStarted
from tests.legs.support import babble, events_until, keys_in
from tests.support.carrier import VALIDATOR, babbling, config_on, error, node_on, open_carrier
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM

PERSON = "+14635550177"
RINGING = {"From": CALLER_NUMBER, "To": CLINIC_NUMBER}


@pytest.fixture
async def carrier(world, certificates, monkeypatch):
    monkeypatch.setattr("offhook.server.phones.open_speech", babbling)
    carrier = await world.stack.enter_async_context(open_carrier(certificates))
    carrier.numbers[PERSON] = lambda call: call.over.wait()
    return carrier


@pytest.fixture
async def clinic(carrier, world):
    settings = {**CLINIC, "staff": PERSON, "human_available": "always"}
    return await node_on(carrier, world, "clinic.example", CLINIC_NUMBER, business=settings)


@pytest.fixture
async def node(carrier, world):
    return await node_on(carrier, world, "caller.example", CALLER_NUMBER, caller=PLATFORM)


@pytest.fixture
async def phone(node):
    return await node.phones.telephone()


def end_that_placed(carrier, number):
    return next(call for call in carrier.calls.values() if call.dialled == number)


async def stream_url(carrier):
    _, twiml = await carrier.webhook(carrier.numbers[CLINIC_NUMBER], RINGING)
    return ElementTree.fromstring(twiml).find("Connect/Stream").get("url")


async def test_a_booking_binds_by_tones_and_ends_in_a_receipt(carrier, clinic, node):
    card = clinic.business.identity.url

    report = await node.caller.call(CLINIC_NUMBER, Book("check-up"), card=card)

    assert (report.label, report.leg) == ("receipted", "twilio"), report.reasons
    assert offhook.verify(report.bundle).both_signed
    await asyncio.sleep(1)
    assert {call.status for call in carrier.calls.values()} == {"completed"}


async def test_a_handoff_joins_the_caller_to_the_staff(carrier, clinic, node):
    card = clinic.business.identity.url

    report = await node.caller.call(CLINIC_NUMBER, Handoff(), card=card)

    assert report.outcomes[0].status == "handed_off", report.reasons
    answered = end_that_placed(carrier, CLINIC_NUMBER).far
    assert (
        answered.conference and answered.conference == end_that_placed(carrier, PERSON).conference
    )


async def test_a_transfer_that_nobody_takes_leaves_the_call_up(carrier, phone):
    carrier.numbers[CLINIC_NUMBER] = "busy"
    leg = await phone.dial(PERSON)

    with pytest.raises(Unreachable, match="the line is busy"):
        await leg.transfer(CLINIC_NUMBER)

    await leg.press("#12#")
    heard = MU_LAW.decode(bytes(end_that_placed(carrier, PERSON).far.heard))
    assert KeyDetector().feed(heard) == "#12#"


async def test_a_menus_keys_are_sent_by_twilio_and_the_call_goes_on(carrier, phone):
    leg, sound = await phone.dial(PERSON), babble(400)
    menu = end_that_placed(carrier, PERSON).far

    await leg.press("2")
    await leg.press("41#")
    await leg.play(sound)
    await menu.say(1000)

    assert [menu.keys.get_nowait() for _ in range(menu.keys.qsize())] == list("241#")
    assert KeyDetector().feed(MU_LAW.decode(bytes(menu.heard))) == ""
    assert MU_LAW.encode(sound) in menu.heard
    assert await leg.next_event() == SpeechStarted()
    await leg.hang_up()
    await asyncio.wait_for(menu.over.wait(), 5)


@pytest.mark.parametrize(("dtmf", "keys", "sent"), [("digits", "#1#", 3), ("in-band", "2", 0)])
async def test_the_setting_sends_all_keys_one_way(carrier, world, dtmf, keys, sent):
    config = config_on(carrier, world, "caller.example", CALLER_NUMBER, caller=PLATFORM)
    config = msgspec.structs.replace(config, twilio=carrier.settings(CALLER_NUMBER, dtmf=dtmf))
    async with offhook.open_node(config, resolver=world.resolver) as node:
        await (await (await node.phones.telephone()).dial(PERSON)).press(keys)

    assert end_that_placed(carrier, PERSON).far.keys.qsize() == sent


async def test_a_menu_that_hangs_up_at_a_key_ends_the_call(carrier, phone):
    async def menu(call):
        await call.keys.get()
        call.end()

    carrier.numbers[PERSON] = menu
    leg = await phone.dial(PERSON)

    with pytest.raises(CallEnded):
        await leg.press("9")

    assert await events_until(leg, HungUp) == [HungUp("hung up")]


@pytest.mark.parametrize("trouble", ["cancelled", "refused"])
async def test_the_call_outlives_a_press_that_does_not_finish(carrier, phone, trouble):
    leg, sound = await phone.dial(PERSON), babble(400)
    carrier.refuses_updates = trouble == "refused"

    with pytest.raises(PeerError if trouble == "refused" else TimeoutError):
        await asyncio.wait_for(leg.press("123"), 1)
    await leg.play(sound)

    assert MU_LAW.encode(sound) in end_that_placed(carrier, PERSON).far.heard


async def test_hanging_up_while_keys_are_sent_ends_the_call(carrier, phone):
    leg = await phone.dial(PERSON)
    pressing = asyncio.create_task(leg.press("123"))
    await end_that_placed(carrier, PERSON).far.keys.get()

    await leg.hang_up()

    with pytest.raises(CallEnded):
        await pressing
    await asyncio.wait_for(end_that_placed(carrier, PERSON).over.wait(), 5)


async def test_a_hang_up_during_a_transfer_stops_the_ringing(carrier, phone):
    carrier.numbers[CLINIC_NUMBER] = "ringing"
    leg = await phone.dial(PERSON)
    asyncio.get_running_loop().call_later(3, end_that_placed(carrier, PERSON).end)

    with pytest.raises(CallEnded):
        await leg.transfer(CLINIC_NUMBER)

    assert end_that_placed(carrier, CLINIC_NUMBER).over.is_set()


async def test_playing_returns_only_when_the_far_end_has_heard_it_all(carrier, phone):
    leg, sound = await phone.dial(PERSON), babble(7000)

    await leg.play(sound)

    assert MU_LAW.encode(sound) in end_that_placed(carrier, PERSON).far.heard


async def test_cancelled_speech_is_cleared_from_twilios_buffer(carrier, phone):
    leg = await phone.dial(PERSON)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(leg.play(babble(7000)), 0.5)
    await asyncio.sleep(0.1)

    assert carrier.sent[-1] == "clear"
    assert not end_that_placed(carrier, PERSON).queue


async def test_a_key_that_comes_as_a_tone_and_as_an_event_counts_once(carrier, phone):
    leg, ours = await phone.dial(PERSON), end_that_placed(carrier, PERSON)

    await ours.far.play(tones("5", 100, 100))
    for digit in "56":
        await ours.socket.send_json({"event": "dtmf", "dtmf": {"digit": digit}})
    ours.end()

    assert keys_in(await events_until(leg, HungUp)) == "56"


async def test_a_garbled_stream_ends_its_call(carrier, phone):
    leg = await phone.dial(PERSON)

    await end_that_placed(carrier, PERSON).socket.send_str('{"event": "media", "media": 7}')

    assert await events_until(leg, HungUp) == [HungUp("the stream was garbled")]


@pytest.mark.parametrize(
    ("status", "reason"),
    [("busy", "line is busy"), ("no-answer", "nobody answered"), ("ringing", "in time")],
)
async def test_an_unanswered_call_says_why_and_is_not_left_ringing(carrier, phone, status, reason):
    carrier.numbers[PERSON] = status

    with pytest.raises(Unreachable, match=reason):
        await phone.dial(PERSON)

    assert end_that_placed(carrier, PERSON).over.is_set()


async def test_cancelling_a_dial_stops_the_ringing(carrier, phone):
    carrier.numbers[PERSON] = "ringing"

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(phone.dial(PERSON), 5)

    assert end_that_placed(carrier, PERSON).over.is_set()


async def test_a_429_is_retried(carrier, phone):
    carrier.faults += [error(429, 20429, "Too Many Requests")] * 2

    await phone.dial(PERSON)

    assert carrier.attempts == 3


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ([error(429, 20429, "Too Many Requests")] * 4, "20429: .*Too Many Requests"),
        ([error(400, 21215, "Geo permissions forbid it")], "21215: .*Geo permissions"),
        ([PlainTextResponse("<h1>Bad gateway</h1>", 502)], "error 502"),
        ([PlainTextResponse("<h1>Welcome</h1>", 200)], "Twilio"),
        ([None], "did not answer within 10 s"),
    ],
)
async def test_any_other_failure_is_named_and_never_dialled_twice(carrier, phone, faults, reason):
    carrier.faults += faults

    with pytest.raises(Unreachable, match=reason):
        await phone.dial(PERSON)

    assert (carrier.attempts, carrier.calls) == (len(faults), {})


async def test_a_wrong_token_names_the_setting(carrier):
    from offhook.integrations.twilio.calls import TwilioCalls

    async with TwilioCalls(carrier.settings(CALLER_NUMBER, auth_token="wrong")) as calls:
        with pytest.raises(SettingsError, match="auth_token"):
            await calls.ring(PERSON, "<Response/>")


async def test_an_emergency_number_never_reaches_twilio(carrier, phone):
    with pytest.raises(UsageError, match="emergency"):
        await phone.dial("911")

    assert carrier.attempts == 0


async def test_a_webhook_needs_twilios_signature_on_what_it_says(carrier, clinic):
    url = carrier.numbers[CLINIC_NUMBER]
    of_another_call = VALIDATOR.compute_signature(url, {**RINGING, "From": PERSON})

    for signature in ("", of_another_call):
        assert await carrier.webhook(url, RINGING, signature) == (403, "")
    assert (await carrier.webhook(f"{url}?site=north", RINGING))[0] == 200


async def test_a_stream_needs_a_signature_and_a_fresh_unused_ticket(carrier, clinic):
    used, stale = await stream_url(carrier), await stream_url(carrier)

    async def refused(url, signature=None):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await carrier.connect(url, signature)

    await refused(used, "")
    await refused(used, VALIDATOR.compute_signature(stale, {}))
    await refused(f"{used}x")
    async with carrier.connect(used):
        await refused(used)
    await asyncio.sleep(16)
    await refused(stale)


async def test_a_stream_that_never_starts_is_closed(carrier, clinic):
    async with carrier.connect(await stream_url(carrier)) as socket:
        assert (await socket.receive(20)).type is aiohttp.WSMsgType.CLOSE


async def test_an_answered_call_carries_its_numbers_and_attestation(carrier, phone):
    legs = asyncio.Queue()
    phone.answer_with(legs.put)

    await carrier.dial(PERSON, CALLER_NUMBER)

    info = (await legs.get()).info
    assert (info.caller, info.dialled) == (PERSON, CALLER_NUMBER)
    assert info.attestation == "TN-Validation-Passed-A"


async def test_a_node_with_no_business_rejects_calls(carrier, node):
    assert (await carrier.dial(PERSON, CALLER_NUMBER)).status == "busy"


async def test_a_node_that_is_draining_rejects_calls(carrier, node):
    (await node.phones.telephone()).answer_with(lambda leg: asyncio.sleep(60))
    await node.finish_calls()

    assert (await carrier.dial(PERSON, CALLER_NUMBER)).status == "busy"


async def test_a_process_beside_the_server_is_told_that_it_cannot_dial(carrier, world):
    config = config_on(carrier, world, "caller.example", CALLER_NUMBER, caller=PLATFORM)

    async with offhook.open_node(config, beside=True) as node:
        with pytest.raises(UsageError, match="serves `public_url`"):
            await node.caller.call(PERSON, Book("check-up"))


async def test_twilio_needs_a_public_https_url(carrier, world):
    with pytest.raises(msgspec.ValidationError, match="public_url"):
        world.config("caller.example", twilio=carrier.table(CALLER_NUMBER), server={})


def test_the_token_is_never_sent_in_clear(carrier):
    with pytest.raises(ValueError, match="https://"):
        carrier.settings(CALLER_NUMBER, api_url="http://other.example")
