"""Texts to customers: through Twilio's own SDK, and to a webhook that its reference checks."""

import asyncio
from base64 import b64encode
from collections import deque
from urllib.parse import parse_qsl

import msgspec
import pytest
from msgspec import structs
from starlette.responses import JSONResponse
from starlette.routing import Route

from offhook.business.customers.wording import text_of
from offhook.business.front_desk import FrontDesk
from offhook.calls.tasks import Book
from tests.server.api.rig import SECRET
from tests.server.api.test_notifications import Receiver
from tests.server.dashboard.venues import SALON, book, local
from tests.support import needs
from tests.support.dialling import booked
from tests.support.network import serving
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER

pytestmark = pytest.mark.peers

ACCOUNT, TOKEN, SENDER = "AC" + "0" * 32, "token", "+14635550108"
FRIDAY = "2030-06-07"


class Messages:
    """Twilio's Messages resource, as its documentation describes it."""

    def __init__(self):
        self.sent, self.faults, self.status = [], deque(), "delivered"
        path = f"/2010-04-01/Accounts/{ACCOUNT}/Messages"
        self.routes = [
            Route(f"{path}.json", self._create, methods=["POST"]),
            Route(f"{path}/{{sid}}.json", self._fetch),
        ]

    async def _create(self, request):
        login = b64encode(f"{ACCOUNT}:{TOKEN}".encode()).decode()
        assert request.headers["authorization"] == f"Basic {login}"
        form = dict(parse_qsl((await request.body()).decode()))
        fault = self.faults.popleft() if self.faults else None
        if isinstance(fault, tuple):
            return JSONResponse(
                dict(zip(("status", "code", "message"), fault, strict=True)), fault[0]
            )
        self.sent.append(form)
        if fault == "silence":
            await request.receive()  # until the client gives up
        return JSONResponse({"sid": f"SM{len(self.sent):032}", "status": "queued"}, 201)

    async def _fetch(self, request):
        return JSONResponse({"sid": request.path_params["sid"], "status": self.status})


@pytest.fixture
async def twilio(world):
    needs.module("twilio")
    messages = Messages()
    url = f"http://127.0.0.1:{await world.stack.enter_async_context(serving(messages.routes))}"
    table = {"account_sid": ACCOUNT, "auth_token": TOKEN, "number": SENDER, "api_url": url}
    business = {**CLINIC, **SALON, "texts": {"countries": ["ca"]}}
    messages.config = world.config("clinic.example", business=business, twilio=table)
    return messages


@pytest.fixture
async def hook(world):
    receiver = Receiver()
    routes = [Route("/", receiver.take, methods=["POST"])]
    port = await world.stack.enter_async_context(serving(routes, world.certificates))
    receiver.table = {"url": f"https://hooks.example:{port}/", "secret": SECRET}
    return receiver


async def started(world, config):
    return (await world.stack.enter_async_context(world.open(config, CLINIC_NUMBER))).business


async def move(business, booking, to):
    return await FrontDesk(business).save(structs.replace(booking, start=local(to)), booking)


async def to_ring(business):
    return [item.content for item in await business.inbox.items(done=False, limit=10)]


async def test_a_move_and_a_cancellation_are_texted_through_twilio(world, twilio):
    salon = await started(world, twilio.config)
    twilio.faults.append((429, 20429, "Too Many Requests"))
    booking = await move(salon, await book(salon, f"{FRIDAY} 10:00"), f"{FRIDAY} 15:10")
    await asyncio.sleep(60)
    assert (await salon.customers.text_about(booking.reference)).standing == "delivered"

    await FrontDesk(salon).cancel(booking)
    await asyncio.sleep(60)

    moved, cancelled = twilio.sent
    assert moved == {
        "To": "+14635550123",
        "From": SENDER,
        "Body": "Juniper Salon: Cut with Ana has changed, and is now on Friday June 7 at 3:10 PM. "
        f"Reference {booking.reference}. If that does not suit, call {CLINIC_NUMBER}.",
    }
    assert "is cancelled" in cancelled["Body"] and await to_ring(salon) == []


@pytest.mark.parametrize(
    ("fault", "status", "number", "sent", "problem"),
    [
        ((400, 21610, "Unsubscribed recipient"), None, "+14635550123", 0, "not sent. Twilio"),
        ((500, 20500, "Internal Server Error"), None, "+14635550123", 0, "not known whether"),
        ("silence", None, "+14635550123", 1, "not known whether"),
        (None, "undelivered", "+14635550123", 1, "could not be delivered"),
        (None, None, "+442079460958", 0, "abroad"),
        (None, None, "+18765550123", 0, "abroad"),  # Jamaica shares the country code
        (None, None, "+19005550123", 0, "premium"),
    ],
)
async def test_whoever_no_text_reaches_is_left_to_ring_and_never_texted_twice(
    world, twilio, fault, status, number, sent, problem
):
    salon = await started(world, twilio.config)
    twilio.faults, twilio.status = deque([fault]), status

    await FrontDesk(salon).cancel(await book(salon, f"{FRIDAY} 10:00", contact=number))
    await asyncio.sleep(1800)

    (notice,) = await to_ring(salon)
    assert (notice.name, notice.contact, len(twilio.sent)) == ("Sam Sample", number, sent)
    assert problem in notice.problem


async def test_a_text_that_a_stop_cut_short_is_not_sent_again(world, twilio):
    twilio.faults.append("silence")
    async with world.open(twilio.config, CLINIC_NUMBER) as node:
        await FrontDesk(node.business).cancel(await book(node.business, f"{FRIDAY} 10:00"))
        await asyncio.sleep(2)

    salon = await started(world, twilio.config)
    await asyncio.sleep(120)

    assert len(twilio.sent) == 1 and "not known" in (await to_ring(salon))[0].problem


@pytest.mark.parametrize("healthcare", [False, True])
async def test_a_booking_by_voice_is_texted_and_one_over_atep_has_its_receipt(
    world, hook, healthcare
):
    clinic = await world.business(texts=hook.table, healthcare=healthcare)

    await (await world.caller()).call(CLINIC_NUMBER, Book("scan"), card=clinic.identity.url)
    reference = await booked(world, clinic)
    await asyncio.sleep(60)

    (text,) = hook.of("text")
    assert (text["to"], text["reference"], text["outcome"]) == (CALLER_NUMBER, reference, "booked")
    assert "Wednesday June 5 at 10:00 AM" in text["text"] and "Alex" not in text["text"]
    assert ("Check-up" in text["text"]) != healthcare


async def test_a_webhook_that_is_down_gets_only_the_latest_news_and_then_staff_do(
    world, hook, database
):
    salon, hook.status = await world.business(**SALON, texts=hook.table, database=database), 503
    booking = await move(salon, await book(salon, f"{FRIDAY} 10:00"), f"{FRIDAY} 11:00")
    await asyncio.sleep(30)
    booking = await move(salon, booking, f"{FRIDAY} 12:00")
    await asyncio.sleep(30)
    hook.status = 200
    await asyncio.sleep(120)
    (text,) = hook.of("text")
    assert "12:00 PM" in text["text"] and len(set(hook.ids)) == 2

    hook.status = 503
    await FrontDesk(salon).cancel(booking)
    await asyncio.sleep(2400)

    (notice,) = await to_ring(salon)
    for language, word in ("fr", "annulée"), ("es-MX", "cancelada"):
        assert word in text_of(notice, structs.replace(salon.settings, language=language))


@pytest.mark.parametrize(("status", "tell"), [(503, False), (200, True)])
async def test_a_corrected_number_gets_the_text_and_the_wrong_one_gets_no_more(
    world, hook, status, tell
):
    salon, hook.status = await world.business(**SALON, texts=hook.table), status
    booking = await move(salon, await book(salon, f"{FRIDAY} 10:00"), f"{FRIDAY} 11:00")
    await asyncio.sleep(30)
    earlier = len(hook.of("text"))

    corrected = structs.replace(booking, contact="+14635550177")
    await FrontDesk(salon).save(corrected, booking, tell=tell)
    hook.status = 200
    await asyncio.sleep(120)

    later = [(text["to"], text["outcome"]) for text in hook.of("text")[earlier:]]
    assert later == [("+14635550177", "rescheduled")]


async def test_texts_with_nothing_to_send_them_are_refused(world):
    with pytest.raises(msgspec.ValidationError, match=r"or a \[twilio\] table"):
        world.config("clinic.example", business={**CLINIC, "texts": {}})
