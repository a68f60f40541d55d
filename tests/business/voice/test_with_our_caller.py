"""Both ends are ours, and no keys get through, so they have only their voices.

tests/caller/test_fallback.py cuts HTTPS at each step of a session with this reception.
"""

import asyncio

import pytest

from offhook import Book, Cancel, Message, Reschedule
from offhook.business.voice.review import ReviewQueue
from offhook.caller.pending import AlreadyDone
from offhook.legs.memory import Faults
from offhook.protocols import dialtone
from tests.support.dialling import booked, tomorrow
from tests.support.parties import CLINIC_NUMBER, yes
from tests.support.puppet import bookings


@pytest.fixture(autouse=True, params=["dialtone", "bot"])
def mode(request, world, monkeypatch):
    world.network.from_answerer = Faults(drop_all=True)
    if request.param == "bot":
        monkeypatch.setattr(dialtone, "say_offer", lambda nonce: "")
    return request.param


def script(report):
    return "\n".join(f"{turn.speaker}: {turn.text}" for turn in report.transcript)


@pytest.mark.parametrize("language", ["en", "fr", "es"])
@pytest.mark.parametrize("exact", [True, False])
async def test_a_booking_is_made_and_later_countersigned(world, mode, language, exact):
    clinic, caller = await world.business(language=language), await world.caller(language=language)
    task = Book("check-up", at=tomorrow(clinic, 15) if exact else None)
    report = await caller.call(CLINIC_NUMBER, task, card=clinic.identity.url)
    assert (report.label, report.mode) == ("agent_asserted", mode), script(report)
    (booking,) = await bookings(clinic)
    assert (booking.reference, booking.name) == (report.outcomes[0].reference, "Alex Example")
    assert booking.start == (task.at or booking.start)
    await asyncio.sleep(60)
    assert (await caller.platform.archive.call(report.id)).label == "receipted", report.receipt


async def test_a_countersignature_that_comes_during_the_call_reaches_its_report(
    clinic, caller, monkeypatch
):
    async def unseen(call):
        """As for `offhook serve`, which takes the jobs of an `offhook call` beside it."""
        return False

    monkeypatch.setattr(caller.platform.pending, "is_under_way", unseen)
    tasks = Book("check-up", at=tomorrow(clinic, 15)), Message("I may be late.")
    report = await caller.call(CLINIC_NUMBER, *tasks, card=clinic.identity.url)
    await asyncio.sleep(60)

    stored = await caller.platform.archive.call(report.id)
    assert stored.bundles[0]["receipt"]["signatures"]["answerer"]
    assert (stored.outcomes[0].status, stored.outcomes[0].spoken) == ("booked", None)


@pytest.mark.parametrize("service", ["check-up", "scan"])
async def test_a_booking_is_moved_and_then_cancelled(world, clinic, caller, service):
    world.network.from_answerer, dropped = Faults(), world.network.from_answerer
    reference = await booked(world, clinic, service)
    world.network.from_answerer = dropped
    move = Reschedule(reference=reference, at=tomorrow(clinic, 15), service=service)
    for task, starts in ((move, [move.at]), (Cancel(reference=reference), [])):
        report = await caller.call(CLINIC_NUMBER, task, card=clinic.identity.url, approver=yes)
        assert [each.start for each in await bookings(clinic)] == starts, script(report)
        await asyncio.sleep(700)
        later = await caller.platform.archive.call(report.id)
        assert later.label == "receipted", (script(report), report.receipt)
        if not report.done:  # its own reference, said back, proved nothing until the receipt came
            with pytest.raises(AlreadyDone):
                await caller.call(CLINIC_NUMBER, task, card=clinic.identity.url, approver=yes)


async def test_a_message_is_left(world, clinic, caller):
    task = Message(text="I will be ten minutes late for my appointment tomorrow.")
    report = await caller.call(CLINIC_NUMBER, task)
    assert report.done, script(report)
    (taken,) = await clinic.inbox.messages()
    assert (taken.name, taken.message.text) == ("Alex Example", task.text), script(report)


async def test_a_request_waits_for_review_with_a_token_or_without(world, caller):
    clinic = await world.business(human_review="yes")
    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url)
    waiting, made = await ReviewQueue(clinic).waiting(), await bookings(clinic)
    assert (report.label, len(waiting), len(made)) == ("unverified", 1, 0), script(report)
