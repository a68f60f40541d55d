import asyncio
from datetime import timedelta

import pytest

from offhook.business.desk import Desk
from offhook.business.voice.review import ReviewQueue
from offhook.calls.tasks import Book, Handoff, Message
from offhook.legs.memory import MemoryLeg
from offhook.runtime import clock
from tests.server.dashboard.scene import ask_for_review, open_scene

DESK = "/dashboard/desk/business"


@pytest.fixture
async def staff(scene):
    return await scene.visitor(scene.host, "business")


@pytest.fixture
def booking():
    day = (clock.now() + timedelta(days=3)).date().isoformat()
    return {"do": "book", "name": "Sam Sample", "service": "scan", "day": day, "start": "10:00"}


async def test_a_callers_booking_and_message_are_shown_with_the_receipt(scene, staff):
    report = await scene.call(Book("check-up"), Message("Is there parking?"))

    page = await staff.get(f"{DESK}?day={report.bundles[0]['receipt']['details']['start'][:10]}")

    assert "Is there parking?" in page.text
    assert report.outcomes[0].reference in (await staff.get(page.link("Receipt"))).text


async def test_staff_book_once_however_often_they_send_and_then_cancel(scene, staff, booking):
    desk, reference = scene.host.business.desk, (await staff.get(DESK)).field("reference")

    for _ in range(2):
        page = await staff.submit(DESK, **booking, reference=reference, contact="463-555-0123")
        assert page.status == 200 and page.text.count("Yes, cancel") == 1
    assert (await desk.lookup(reference)).contact == "+14635550123"
    other = {**booking, "name": "Kim Sample"}
    for sent in (reference, page.field("reference")):
        clash = await staff.submit(DESK, **other, reference=sent)
        assert clash.status == 400 and clash.field("name") == "Kim Sample"

    await staff.submit(DESK, do="cancel", id=reference)
    assert await desk.lookup(reference) is None


async def test_blocked_time_takes_no_booking_until_it_is_opened(staff, booking):
    page = await staff.submit(DESK, do="block", day=booking["day"], start="09:00", end="12:00")
    booking["reference"] = page.field("reference")

    assert (await staff.submit(DESK, **booking)).status == 400
    await staff.submit(DESK, do="unblock", id=page.field("id"))
    assert (await staff.submit(DESK, **booking)).status == 200


async def test_a_bad_form_says_what_is_wrong(staff, booking):
    booking["reference"] = (await staff.get(DESK)).field("reference")

    for change, told in [
        ({"name": " "}, "Fill in the name"),
        ({"name": "x" * 501}, "up to 500"),
        ({"day": "9999-12-31"}, "Give a day"),
        ({"start": "ten"}, "Give a day"),
        ({"day": "2031-03-09", "start": "02:30"}, "clocks change"),
        ({"day": "2031-11-02", "start": "01:30"}, "clocks change"),
        ({"start": "03:00"}, "outside your hours"),
        ({"contact": "call me"}, "not a phone number"),
        ({"do": "block", "end": "09:00"}, "end must come after"),
        ({"do": "refuse", "platform": "+14635550142"}, "not a number"),
        ({"do": "approve", "id": "none"}, "decided already"),
    ]:
        page = await staff.submit(DESK, **booking | change)
        assert page.status == 400 and told in page.text, change


async def test_do_not_call_refuses_a_platform_until_it_is_lifted(scene, staff):
    page = await staff.submit(DESK, do="refuse", platform="https://www.caller.example/card")

    assert (await scene.call(Book("check-up"))).outcomes[0].status == "do_not_call"
    await staff.submit(DESK, do="allow", id=page.field("id"))
    assert await scene.host.business.do_not_call.all() == {}


@pytest.mark.parametrize(("answer", "booked"), [("approve", True), ("decline", False)])
async def test_staff_decide_a_request_that_waits_for_review(scene, staff, answer, booked):
    business = scene.host.business
    reference = await ask_for_review(business, "Sam Sample")

    await staff.submit(DESK, do=answer, id=(await staff.get(DESK)).field("id"))

    assert bool(await business.desk.lookup(reference)) == booked
    assert await ReviewQueue(business).waiting() == []


async def test_a_handoff_is_shown_while_the_staff_phone_rings(world, monkeypatch):
    ringing, picked_up = asyncio.Event(), asyncio.Event()

    async def ring(leg, target):
        ringing.set()
        await picked_up.wait()

    monkeypatch.setattr(MemoryLeg, "transfer", ring)
    scene = await open_scene(world, clinic={"staff": "+14635550109", "human_available": "always"})
    staff = await scene.visitor(scene.host, "business")
    calling = asyncio.create_task(scene.call(Handoff()))
    await ringing.wait()

    assert "waiting for a person" in (await staff.get(f"{DESK}?handoffs=1")).text
    picked_up.set()
    assert not (await staff.get(f"{DESK}?handoffs=1")).text.strip()
    await calling


async def test_a_desk_of_ones_own_is_not_changed_from_here(world):
    class Own(Desk):
        async def availability(self, request):
            return []

        async def commit(self, booking):
            return False

    scene = await open_scene(world, desk=Own())
    staff = await scene.visitor(scene.host, "business")

    page = await staff.submit(DESK, do="cancel", id="ANY")

    assert page.status == 400 and "Change them there" in page.text
    assert "Add a booking" not in page.text


@pytest.mark.parametrize(("answer", "status"), [("yes", "cancelled"), ("no", "mandate_required")])
async def test_the_operator_answers_a_question_with_its_terms_in_view(scene, answer, status):
    operator = await scene.visitor(scene.platform)
    calling, question = await scene.ask_to_cancel()

    page = await operator.get("/dashboard/approvals")
    assert question.terms.text in page.text and not calling.done()
    await operator.submit("/dashboard/approvals", question=page.field("question"), answer=answer)

    assert (await calling).outcomes[-1].status == status


async def test_a_delegation_is_revoked(scene):
    report = await scene.call(Book("check-up"))
    operator = await scene.visitor(scene.platform)

    delegation = (await operator.get("/dashboard/approvals")).field("revoke")
    await operator.submit("/dashboard/approvals", revoke=delegation)

    assert await scene.platform.caller.platform.authority.is_revoked(report.id)
