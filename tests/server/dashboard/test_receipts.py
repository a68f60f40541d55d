"""A receipt's page, what it says of later changes, and the links that share it."""

import asyncio
import json
import re
from datetime import datetime

import icalendar
import pytest
from msgspec import structs

import offhook
from offhook.business.desk import Desk, Opening
from offhook.calls.tasks import Book, Cancel, Message, Reschedule
from offhook.protocols.atep.receipt import receipt_id
from offhook.protocols.canonical import canonical
from offhook.server.dashboard.access import Access
from offhook.server.dashboard.receipts import LINK_VIEWS
from tests.server.dashboard.scene import open_scene
from tests.support import needs
from tests.support.dialling import NUMBER, booked, dial, tomorrow
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM, yes
from tests.support.puppet import at


class Diary(Desk):
    """A business's own system, which staff change with no word to us."""

    def __init__(self):
        self.bookings = {}

    async def availability(self, request):
        return [Opening(request.window.start, 30)]

    async def commit(self, booking):
        self.bookings[booking.reference] = booking
        return True

    async def lookup(self, reference):
        return self.bookings.get(reference)


def page_of(owner, outcome):
    return f"/dashboard/receipts/{owner}/{outcome.receipt_id}"


async def read(visitor, path):
    """The page's heading and text, and its calendar entry."""
    text = (await visitor.get(path)).text
    (event,) = icalendar.Calendar.from_ical((await visitor.get(f"{path}?as=ics")).text).events
    return re.search("<h1>(.*)</h1>", text)[1], text, event


async def test_a_booking_that_staff_cancel_says_so_and_its_bundle_is_unchanged(scene):
    (outcome,) = (await scene.call(Book("check-up"))).outcomes
    staff, path = await scene.visitor(scene.host, "business"), page_of("business", outcome)
    link = (await staff.submit(path, do="share")).field("link")
    title, text, before = await read(staff, link)
    assert (title, before["STATUS"]) == ("Booked", "CONFIRMED") and "still has it" in text

    await asyncio.sleep(60)
    booking = await staff.get(f"/dashboard/desk/business?booking={outcome.reference}")
    await staff.press(booking, "Yes, cancel it")

    for url in (path, link):
        title, text, after = await read(staff, url)
        assert (title, after["STATUS"], after.uid) == ("Cancelled since", "CANCELLED", before.uid)
        assert after.sequence > before.sequence and "Booked" not in after["DESCRIPTION"]
    bundle = json.loads((await staff.get(f"{link}?as=json")).text)
    assert offhook.verify(bundle).receipt.outcome == "booked"


async def test_a_move_in_the_businesss_own_system_is_shown_and_so_is_moving_it_back(world):
    diary = Diary()
    scene = await open_scene(world, desk=diary)
    first, second = (tomorrow(scene.host.business, hour) for hour in (10, 15))
    (outcome,) = (await scene.call(Book("check-up", at=first))).outcomes
    staff, booking = await scene.visitor(scene.host), diary.bookings[outcome.reference]

    diary.bookings[outcome.reference] = structs.replace(booking, start=second)
    title, text, moved = await read(staff, page_of("business", outcome))
    assert (title, moved.start) == ("Moved since", second) and "15:00" in text

    await asyncio.sleep(60)
    diary.bookings[outcome.reference] = booking
    title, _, back = await read(staff, page_of("business", outcome))
    assert (title, back.start) == ("Booked", first) and back.sequence > moved.sequence


@pytest.mark.parametrize("hangs", [True, False])
async def test_a_desk_that_does_not_answer_is_not_taken_for_a_cancellation(world, hangs):
    async def fail(reference):
        await asyncio.sleep(3600 * hangs)
        raise ConnectionError

    diary = Diary()
    scene = await open_scene(world, desk=diary)
    (outcome,) = (await scene.call(Book("check-up", at=tomorrow(scene.host.business, 10)))).outcomes
    diary.lookup = fail

    title, text, event = await read(await scene.visitor(scene.host), page_of("business", outcome))

    assert (title, event["STATUS"]) == ("Booked", "CONFIRMED") and "was not checked" in text


@pytest.fixture
def business_does_not_say(monkeypatch):
    """As one that runs another implementation."""
    monkeypatch.setattr("offhook.conversation.records.standing.STANDING_PATH", "/unknown")


@pytest.mark.peers
async def test_a_callers_platform_learns_of_what_staff_did(scene):
    vobject = needs.module("vobject")  # it shares no code with the library that writes ours
    report = await scene.call(Book("check-up", at=tomorrow(scene.host.business, 10)))
    (outcome,), url = report.outcomes, report.bundle["cards"]["answerer"]["endpoint"] + "/bookings/"
    staff, operator = await scene.visitor(scene.host), await scene.visitor(scene.platform)
    booking, path = (
        f"/dashboard/desk/business?booking={outcome.reference}",
        page_of("caller", outcome),
    )

    async def seen():
        await asyncio.sleep(60)
        answer = await scene.platform.runtime.fetcher.request("GET", url + outcome.receipt_id)
        event = vobject.readOne((await operator.get(f"{path}?as=ics")).text, validate=True).vevent
        return json.loads(answer.body)["booking"], (await read(operator, path))[0], event

    _, title, booked = await seen()
    assert title == "Booked"
    await staff.press(await staff.get(f"{booking}&edit=1"), "Save", start="14:10")
    standing, title, moved = await seen()
    assert (title, standing["start"]) == ("Moved since", "2030-06-05T14:10:00-04:00")
    assert moved.dtstart.value == tomorrow(scene.host.business, 14, 10)
    assert moved.dtend.value == tomorrow(scene.host.business, 14, 40)
    await staff.press(await staff.get(booking), "Yes, cancel it")
    standing, title, gone = await seen()
    assert (standing, title, gone.status.value) == (None, "Cancelled since", "CANCELLED")
    assert booked.uid.value == moved.uid.value == gone.uid.value
    assert int(booked.sequence.value) < int(moved.sequence.value) < int(gone.sequence.value)
    for guess in (outcome.reference, outcome.receipt_id[:-1], "%00"):
        assert (await scene.platform.runtime.fetcher.request("GET", url + guess)).status == 404


async def test_a_form_that_is_sent_twice_makes_one_link_and_reopens_none(scene):
    (outcome,) = (await scene.call(Book("check-up"))).outcomes
    staff = await scene.visitor(scene.host)
    page = await staff.get(page_of("business", outcome))

    first, second = [await staff.press(page, "Make a link") for _ in range(2)]

    assert first.field("link") == second.field("link")
    await staff.press(second, "Withdraw the link")
    assert 'name="link"' not in (await staff.press(page, "Make a link")).text
    assert (await staff.get(first.field("link"))).status == 404


@pytest.mark.usefixtures("business_does_not_say")
async def test_a_callers_receipt_follows_its_later_receipts(scene):
    later = datetime.fromisoformat(at(scene.host.business, days=5))
    made, moved = (await scene.call(Book("check-up"), Reschedule(at=later))).outcomes
    operator = await scene.visitor(scene.platform)

    title, _, event = await read(operator, page_of("caller", made))
    assert (title, event.start) == ("Moved since", later)
    title, text, _ = await read(operator, page_of("caller", moved))
    assert title == "Rescheduled" and "was not checked" in text

    (cancelled,) = (await scene.call(Cancel(made.reference), approver=yes)).outcomes
    pages = [await read(operator, page_of("caller", each)) for each in (made, moved, cancelled)]
    assert [title for title, _, _ in pages] == ["Cancelled since", "Cancelled since", "Cancelled"]
    assert {event["STATUS"] for _, _, event in pages} == {"CANCELLED"}


@pytest.mark.usefixtures("business_does_not_say")
async def test_a_cancellation_that_only_we_signed_is_not_passed_off_as_agreed(scene):
    report = await scene.call(Book("check-up"))
    archive, receipt = scene.platform.caller.platform.archive, report.receipt
    signatures = {**receipt["signatures"], "answerer": None}
    ours = {**receipt, "outcome": "cancelled", "signatures": signatures}
    await scene.platform.runtime.store.run(lambda tx: archive.add_receipt(tx, ours, {}))

    path = page_of("caller", report.outcomes[0])
    title, text, _ = await read(await scene.visitor(scene.platform), path)

    assert title == "Cancelled since" and "signed by one side only, says so" in text


@pytest.mark.usefixtures("business_does_not_say")
async def test_anothers_receipt_with_the_same_reference_changes_nothing(scene):
    report = await scene.call(Book("check-up"))
    archive, receipt = scene.platform.caller.platform.archive, report.receipt
    for change in (
        {"party": {**receipt["party"], "card": "https://other.example/card"}},
        {"principal": {**receipt["principal"], "id": "someone-else"}},
        {"outcome": "declined"},
    ):
        other = {**receipt, "outcome": "cancelled", **change}
        await asyncio.sleep(1)
        await scene.platform.runtime.store.run(lambda tx, r=other: archive.add_receipt(tx, r, {}))

    path = page_of("caller", report.outcomes[0])
    assert (await read(await scene.visitor(scene.platform), path))[0] == "Booked"


async def test_a_booking_by_voice_is_followed_through_a_later_call(world, scene):
    clinic, staff = scene.host.business, await scene.visitor(scene.host)
    reference = await booked(world, clinic)
    path = f"/dashboard/receipts/business/{receipt_id((await clinic.archive.receipts())[0])}"
    assert (await read(staff, path))[0] == "Booked"

    await (await dial(world, clinic)).say(f"Cancel reference {reference}", NUMBER, "yes")

    assert (await read(staff, path))[0] == "Cancelled since"


async def test_a_caller_on_the_businesss_own_node_is_told_what_its_desk_knows(world, scene):
    config = world.config("other.example", business=CLINIC, caller=PLATFORM)
    node = await world.stack.enter_async_context(world.open(config, CLINIC_NUMBER))
    report = await node.caller.call(CLINIC_NUMBER, Book("scan"), card=node.business.identity.url)
    await node.business.desk.cancel(report.outcomes[0].reference)

    title, _, _ = await read(await scene.visitor(node), page_of("caller", report.outcomes[0]))

    assert title == "Cancelled since"


async def test_a_receipt_that_was_altered_in_the_store_says_not_to_rely_on_it(scene):
    report = await scene.call(Book("check-up"))
    altered = canonical(report.receipt).replace(b"Alex", b"Alix")
    await scene.platform.runtime.store.execute("UPDATE receipts SET receipt = ?", altered)

    page = await (await scene.visitor(scene.platform)).get(page_of("caller", report.outcomes[0]))

    assert "Do not rely on it" in page.text
    assert "Signed by both" not in page.text and "as=ics" not in page.text


async def test_a_link_opens_one_receipt_and_nothing_else_for_90_days(scene, skip):
    first, second = (await scene.call(Book("check-up"), Book("scan"))).outcomes
    operator = await scene.visitor(scene.platform)
    reader = await scene.visitor(scene.platform, logged_in=False)
    link = (await operator.submit(page_of("caller", first), do="share")).field("link")
    stem, _, token = link.rpartition("/")
    name, _, session = operator.cookie.partition("=")

    page = await reader.get(link)
    assert first.reference in page.text and "both signatures hold" in page.text
    assert not any(hidden in page.text for hidden in (second.reference, "/dashboard", "<form"))
    assert offhook.verify(json.loads((await reader.get(f"{link}?as=json")).text)).both_signed
    for altered in (link[:-1], f"{stem}/{session}", f"/dashboard/login/{token}"):
        assert (await reader.get(altered)).status == 404
    reader.cookie = f"{name}={token}"
    assert (await reader.get("/dashboard")).status == 401
    skip(days=91)
    assert (await reader.get(link)).status == 404


async def test_a_links_holder_cannot_keep_the_desk_busy(world):
    diary, asked = Diary(), []
    scene = await open_scene(world, desk=diary)
    (outcome,) = (await scene.call(Book("check-up", at=tomorrow(scene.host.business, 10)))).outcomes
    staff, path = await scene.visitor(scene.host), page_of("business", outcome)
    link, lookup = (await staff.submit(path, do="share")).field("link"), diary.lookup
    diary.lookup = lambda reference: asked.append(reference) or lookup(reference)

    statuses = [(await staff.get(link)).status for _ in range(LINK_VIEWS.count + 2)]

    assert (len(asked), statuses[-3:]) == (LINK_VIEWS.count, [200, 429, 429])
    assert (await staff.get(path)).status == 200
    await asyncio.sleep(LINK_VIEWS.seconds)
    assert (await staff.get(link)).status == 200


async def test_withdrawing_closes_every_link_to_that_receipt_and_no_other(scene):
    outcomes = (await scene.call(Book("check-up"), Message(f"Ring {CALLER_NUMBER}."))).outcomes
    booking, message = (page_of("business", each) for each in outcomes)
    staff, salon = [await scene.visitor(scene.host, key) for key in ("business", "salon")]

    async def share(path):
        return (await staff.submit(path, do="share")).field("link")

    async def statuses():
        return [(await salon.get(f"{link}?as=json")).status for link in links]

    links = [await share(path) for path in (booking, booking, message)]
    token = (await salon.get("/dashboard")).field("form_token")
    for do in ("share", "withdraw"):
        assert (await salon.post(booking, form_token=token, do=do)).status == 404
    assert "Withdraw all 2 links" in (await staff.get(booking)).text
    assert await statuses() == [200, 200, 200]

    assert 'value="withdraw"' not in (await staff.submit(booking, do="withdraw")).text

    links.append(await share(booking))
    await (await Access.open(scene.host.runtime)).revoke()
    assert await statuses() == [404, 404, 200, 200]
