import asyncio

import pytest

from offhook.business.voice.review import ReviewQueue
from offhook.calls.tasks import Book, Handoff, Message, Reschedule
from offhook.legs.memory import MemoryLeg
from offhook.protocols.atep.intents import MessageRequest
from offhook.protocols.atep.values import Callback
from tests.server.dashboard.scene import ask_for_review, staff_of
from tests.server.dashboard.venues import SALON, book, local

DESK = "/dashboard/desk/business"
INBOX = f"{DESK}/inbox"


async def test_a_message_and_a_request_for_a_person_wait_until_they_are_done(world, database):
    salon = await staff_of(world, SALON, host_tables={"database": database})
    await salon.scene.call(Message("Is there parking?"), Handoff())

    page = await salon.get(INBOX)
    assert "Inbox2" in page.words and "Alex Example+1 463-555-0142 Wanted a person" in page.words
    for _ in range(2):
        new = await salon.press(page, "Mark done", "person")

    done = await salon.get(f"{INBOX}?done=1")
    assert "Inbox1" in new.words and "parking" in new.words and "Wanted a person" not in new.words
    assert "Wanted a person" in done.words and "parking" not in done.words
    assert "Inbox2" in (await salon.press(done, "Mark as new")).words


async def test_no_message_vanishes_however_many_there_are(salon):
    async def leave(tx):
        for n in range(120):
            message = MessageRequest(f"Number {n}.", Callback("+14635550123"), "routine")
            await salon.business.inbox.add(tx, f"M{n}", "Sam Sample", message)

    await salon.business.runtime.store.run(leave)

    pages = [await salon.get(INBOX)]
    while "Older" in pages[-1].words:
        pages.append(await salon.get(pages[-1].link("Older")))
    words = " ".join(page.words for page in pages)
    assert [words.count(f"Number {n}.") for n in range(120)] == [1] * 120


async def test_a_customer_is_to_be_rung_with_the_latest_news_on_the_latest_number(salon):
    booking = await book(salon.business, "2030-06-07 10:00")

    async def edit(**typed):
        await asyncio.sleep(1)
        form = await salon.get(f"{DESK}?booking={booking.reference}&edit=1")
        await salon.press(form, "Save", **typed)
        return await salon.get(INBOX)

    assert "Nothing is waiting" in (await edit(note="No change to them")).words
    stale = await edit(start="11:00")
    await edit(start="12:00")
    page = await salon.press(stale, "Mark done")
    assert "newer news" in page.alert and "11:00" not in page.words
    assert "Their Cut with Ana is now on Fri 7 Jun, 12:00." in page.words
    assert "+1 463-555-0199" in (await edit(contact="463 555 0199")).words
    assert "Nothing is waiting" in (await edit(start="13:00", tell=None)).words


async def test_nobody_is_rung_about_a_time_that_they_have_since_changed_themselves(salon):
    (made,) = (await salon.scene.call(Book("cut", at=local("2030-06-07 10:00")))).outcomes
    form = await salon.get(f"{DESK}?booking={made.reference}&edit=1")
    assert "Ring Alex" in (await salon.press(form, "Save", start="11:00")).words

    await salon.scene.call(Reschedule(made.reference, at=local("2030-06-07 15:00")))

    assert "Nothing is waiting" in (await salon.get(INBOX)).words


@pytest.mark.parametrize(
    ("button", "news"), [("Approve", "is booked for"), ("Decline", "was not done")]
)
async def test_a_review_is_decided_once_and_leaves_the_caller_to_ring(world, button, news):
    staff = await staff_of(world, {"human_review": "yes"})
    reference = await ask_for_review(staff.business, "Sam Sample")
    waiting = await staff.get(INBOX)

    page = await staff.press(waiting, button)

    assert "Sam Sample+1 463-555-0142 Ring to tell" in page.words and news in page.words
    for again in ("Approve", "Decline"):
        assert "decided already" in (await staff.press(waiting, again)).alert
    assert bool(await staff.business.desk.lookup(reference)) == (button == "Approve")
    assert await ReviewQueue(staff.business).waiting() == []


async def test_a_handoff_is_shown_while_the_staff_phone_rings(world, monkeypatch):
    ringing, picked_up = asyncio.Event(), asyncio.Event()

    async def ring(leg, target):
        ringing.set()
        await picked_up.wait()

    monkeypatch.setattr(MemoryLeg, "transfer", ring)
    staff = await staff_of(world, {"staff": "+14635550109", "human_available": "always"})
    calling = asyncio.create_task(staff.scene.call(Handoff()))
    await ringing.wait()

    assert "waiting for a person" in (await staff.get("/dashboard/waiting")).words
    picked_up.set()
    await calling
    assert (await staff.get("/dashboard/waiting")).words == ""
