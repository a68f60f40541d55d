import asyncio
import json
from datetime import datetime, timedelta

import pytest
from icalendar import Calendar
from starlette.responses import Response
from starlette.routing import Route

import offhook
from offhook.errors import SettingsError
from offhook.runtime import clock
from tests.runtime.test_mail import Mailbox, smtp_server
from tests.server.api.rig import SECRET, TOKEN
from tests.support import needs
from tests.support.network import serving
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM, yes
from tests.support.puppet import at, bookings

STAFF = ["desk@clinic.example", "owner@clinic.example"]
MESSAGE = offhook.Message("Please call me about my appointment.")


class Receiver:
    """Checks signatures with the reference library, whose own clock is not the test's."""

    def __init__(self):
        self.signer = needs.module("standardwebhooks").Webhook(SECRET)
        self.status, self.ids, self.taken = 200, [], []

    async def take(self, request):
        body, headers = (await request.body()).decode(), request.headers
        sent = datetime.fromtimestamp(int(headers["webhook-timestamp"]), clock.now().tzinfo)
        assert abs(clock.now() - sent).total_seconds() < 5
        assert headers["webhook-signature"] == self.signer.sign(headers["webhook-id"], sent, body)
        self.ids.append(headers["webhook-id"])
        if self.status == 200:
            self.taken.append(json.loads(body))
        return Response(status_code=self.status)

    def of(self, kind, party="business"):
        return [n["data"] for n in self.taken if (n["type"], n["party"]) == (kind, party)]


@pytest.fixture
async def hook(world, certificates):
    receiver = Receiver()
    routes = [Route("/in", receiver.take, methods=["POST"])]
    port = await world.stack.enter_async_context(serving(routes, certificates))
    receiver.table = {"url": f"https://hooks.example:{port}/in", "secret": SECRET}
    return receiver


def clinic_config(world, tables=None, **settings):
    return world.config("clinic.example", business={**CLINIC, **settings}, **(tables or {}))


async def started(world, config, number=CLINIC_NUMBER):
    return await world.stack.enter_async_context(world.open(config, number))


async def call(caller, clinic, *tasks):
    report = await caller.call(CLINIC_NUMBER, *tasks, card=clinic.identity.url, approver=yes)
    await asyncio.sleep(60)
    assert report.done
    return report


async def test_both_sides_hear_of_every_outcome(world, hook, database):
    tables = {"webhook": hook.table}
    clinic = (await started(world, clinic_config(world, tables | {"database": database}))).business
    config = world.config("caller.example", caller=PLATFORM, **tables)
    caller = (await started(world, config, CALLER_NUMBER)).caller
    later = datetime.fromisoformat(at(clinic, days=5))
    tasks = [offhook.Book("check-up"), offhook.Reschedule(at=later), offhook.Cancel(), MESSAGE]

    report = await call(caller, clinic, *tasks, offhook.Quote("A visit", "check-up", accept=True))

    receipts = {outcome.receipt_id for outcome in report.outcomes}
    changes = sorted(hook.of("booking"), key=lambda change: change["at"])
    assert [change["outcome"] for change in changes] == ["booked", "rescheduled", "cancelled"]
    assert changes[1]["booking"]["start"] == later.isoformat()
    assert [each["message"]["text"] for each in hook.of("message")] == [MESSAGE.text]
    assert [each["offer"]["price"]["amount"] for each in hook.of("quote")] == [80]
    for party in ("business", "caller"):
        assert {each["id"] for each in hook.of("receipt", party) if each["both_signed"]} == receipts
    assert [(c["id"], c["done"]) for c in hook.of("call", "caller")] == [(report.id, True)]
    assert len(hook.of("call")) == 1


async def test_a_booking_by_voice_is_told_too(world, hook):
    clinic = (await started(world, clinic_config(world, {"webhook": hook.table}))).business
    caller = await world.caller(announce="known")
    world.resolver.hosts["caller.example"] = []  # so no session can be made

    report = await call(caller, clinic, offhook.Book("check-up"))

    assert report.mode != "atep"
    assert (
        [each["booking"]["reference"] for each in hook.of("booking")]
        == [booking.reference for booking in await bookings(clinic)]
        != []
    )


async def test_a_notice_outlasts_an_outage_and_a_restart_under_one_id(world, hook, caplog):
    config, hook.status = clinic_config(world, {"webhook": hook.table}), 500
    async with world.open(config, CLINIC_NUMBER) as node:
        await call(await world.caller(), node.business, MESSAGE)
    refused, hook.ids, hook.status = set(hook.ids), [], 200
    async with world.open(config, CLINIC_NUMBER):
        await asyncio.sleep(3600)

    assert len(hook.of("message")) == 1 and sorted(hook.ids) == sorted(refused)
    assert MESSAGE.text not in caplog.text


@pytest.mark.parametrize(("away_days", "arrives"), [(0.2, True), (1.2, False)])
async def test_a_notice_is_tried_while_its_record_is_kept_and_none_rolled_back_is_told(
    world, hook, caplog, monkeypatch, away_days, arrives
):
    monkeypatch.setattr("offhook.server.notifications.INSIST_FOR", timedelta(minutes=10))
    monkeypatch.setattr("offhook.server.notifications.THEN_EVERY", timedelta(hours=3))
    node = await started(world, clinic_config(world, {"webhook": hook.table}, retention_days=1))
    hook.status = 410

    async def tell(tx, fails=False):
        await node.business.archive.news.tell(tx, "message", fails=fails)
        if fails:
            raise LookupError

    with pytest.raises(LookupError):
        await node.runtime.store.run(lambda tx: tell(tx, fails=True))
    await node.runtime.store.run(tell)
    await asyncio.sleep(away_days * 86400)
    hook.status = 200
    await asyncio.sleep(4 * 3600)

    assert len(set(hook.ids)) == 1 and 8 < len(hook.ids) < 24
    assert (len(hook.taken), "is dropped" in caplog.text) == (arrives, not arrives)


@pytest.mark.parametrize("healthcare", [False, True])
async def test_staff_get_mail_which_in_healthcare_names_no_patient(world, certificates, healthcare):
    mailbox = Mailbox()
    async with smtp_server(mailbox, certificates) as mail:
        config = clinic_config(world, {"mail": mail}, staff_emails=STAFF, healthcare=healthcare)
        clinic = (await started(world, config)).business
        quote = [] if healthcare else [offhook.Quote("A visit", "check-up", accept=True)]
        report = await call(await world.caller(), clinic, offhook.Book("check-up"), MESSAGE, *quote)

    everything = " ".join(
        f"{m['Subject']} {m.get_payload(decode=True).decode()}" for _, m in mailbox.taken
    )
    details = ["Alex", "5550142", "Check-up", MESSAGE.text, report.outcomes[0].reference]
    assert sorted(to for (to,), _ in mailbox.taken) == sorted(STAFF * len(report.outcomes))
    assert "A new booking" in everything and "A new message" in everything
    assert [detail in everything for detail in details] == [not healthcare] * len(details)


@pytest.mark.parametrize("healthcare", [False, True])
async def test_the_feed_follows_a_booking_for_whoever_has_its_token(world, healthcare):
    node = await started(world, clinic_config(world, feed_token=TOKEN, healthcare=healthcare))
    clinic, caller = node.business, await world.caller(back_off_minutes=0)
    first, second = (datetime.fromisoformat(at(clinic, days)) for days in (3, 4))
    note = None if healthcare else "Hi\r\nEND:VEVENT\r\nBEGIN:VEVENT"

    async def feed(token=TOKEN):
        url = f"{node.runtime.public_url}/feeds/business/{token}.ics"
        return await node.runtime.fetcher.request("GET", url)

    report = await call(caller, clinic, offhook.Book("check-up", at=first, note=note))
    reference, text = report.outcomes[0].reference, (await feed()).body.decode()
    await call(caller, clinic, offhook.Reschedule(reference, at=second))
    (booked,), (moved,) = (Calendar.from_ical(t).events for t in (text, (await feed()).body))
    await call(caller, clinic, offhook.Cancel(reference))

    assert (booked.start, moved.start, moved.uid) == (first, second, booked.uid)
    assert [word in text for word in ("Alex", "Check-up", reference)] == [not healthcare] * 3
    assert Calendar.from_ical((await feed()).body).events == []
    assert (await feed(TOKEN[:-1] + "x")).status == 404


async def test_a_feed_of_bookings_that_live_elsewhere_is_refused(world, hook):
    with pytest.raises(SettingsError, match="built-in desk"):
        await started(world, clinic_config(world, feed_token=TOKEN, webhook_desk=hook.table))
