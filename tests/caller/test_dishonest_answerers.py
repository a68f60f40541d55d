"""The caller signs only what it asked for, and what its principal approved."""

import re
from datetime import datetime

import pytest

import offhook
from offhook import Book, Cancel, Message, Quote, Reschedule
from offhook.business.atep import mandates
from offhook.caller.atep.read_back import amounts_in, tells_time
from offhook.calls.events import Ended, Exchanged, Reached
from offhook.protocols.atep.intents import HandoffRequest
from offhook.protocols.atep.messages import Fallback, Release, Result
from tests.caller.test_handoff import rings
from tests.support.meddling import call, interject, rewrite, statuses
from tests.support.parties import CALLER_NUMBER, yes
from tests.support.puppet import at, bookings

FEE = {"amount": 15, "currency": "USD"}


@pytest.fixture
async def clinic(world):
    return await world.business()


@pytest.fixture
async def caller(world):
    return await world.caller()


def at_ten(clinic):
    return Book("check-up", at=datetime.fromisoformat(at(clinic)))


def summary(pattern, replacement):
    return lambda body: body.update(summary=re.sub(pattern, replacement, body["summary"]))


def an_hour_later(holder):
    holder["start"] = holder["start"].replace("T10", "T11")


LIES_BEFORE = {
    "time in the result": ("result", lambda body: an_hour_later(body["response"])),
    "fee in the result": ("result", lambda body: body["response"].update(fee=FEE)),
    "time read back": ("confirm", summary("10:00 AM", "10:00 PM")),
    "day read back": ("confirm", summary(r"\d+ at", "32 at")),
    "reference read back": ("confirm", summary(r"reference \w+", "reference X")),
    "fee read back": ("confirm", summary(", reference", ", with a fee of $15, reference")),
}
LIES_AFTER = {
    "summary": summary("10:00", "11:00"),
    "start": lambda receipt: an_hour_later(receipt["details"]),
    "service": lambda receipt: receipt["details"].update(service="scan"),
    "cost": lambda receipt: receipt["details"].update(fee=FEE),
    "mandate": lambda receipt: receipt.update(mandate=receipt["delegation"]),
    "log_hash": lambda receipt: receipt.update(log_hash=receipt["delegation"]),
    "recorded": lambda receipt: receipt["recorded"].update(caller=True),
}


@pytest.mark.parametrize("lie", LIES_BEFORE)
async def test_a_wrong_result_or_read_back_is_not_confirmed(caller, clinic, lie):
    rewrite(clinic, *LIES_BEFORE[lie])

    report = await call(caller, clinic, at_ten(clinic), approver=yes)

    assert (statuses(report), report.bundle, await bookings(clinic)) == (["failed"], None, [])
    assert not [e for e in report.events if getattr(e, "about", None) == "malformed"]
    assert (await clinic.sessions.load(report.session)).state == "negotiating"


@pytest.mark.parametrize("member", LIES_AFTER)
async def test_a_changed_receipt_is_not_signed_and_the_outcome_is_unknown(caller, clinic, member):
    rewrite(clinic, "receipt", LIES_AFTER[member])

    report = await call(caller, clinic, at_ten(clinic))

    assert (statuses(report), await caller.platform.archive.receipts()) == (["unknown"], [])
    assert f"agreed in: {member}." in report.outcomes[0].summary


@pytest.mark.parametrize(
    "tasks",
    [
        (Book("check-up"), Cancel()),
        (Book("scan"), Reschedule(days=("wed",))),
        (Book("check-up"), Quote("One", service="check-up", accept=True)),
    ],
)
async def test_an_answerer_that_skips_the_mandate_gets_no_confirmation(
    caller, clinic, monkeypatch, tasks
):
    monkeypatch.setattr(mandates, "require_mandate", lambda *_: None)

    report = await call(caller, clinic, *tasks, approver=yes)

    assert statuses(report) == ["booked", "failed"]
    assert "has not approved" in report.outcomes[1].summary


async def test_a_fee_above_the_one_approved_is_not_confirmed(caller, clinic):
    def raise_the_fee(body):
        if body["intent"] == "cancel":
            body["response"]["fee"]["amount"] = 500

    rewrite(clinic, "result", raise_the_fee)

    report = await call(caller, clinic, Book("scan"), Cancel(), approver=yes)

    assert (statuses(report), len(await bookings(clinic))) == (["booked", "failed"], 1)


@pytest.mark.parametrize(
    ("text", "true"),
    [
        ("Tuesday October 6 at 3:00 PM", True),
        ("mardi 6 octobre à 15 h 00", True),
        ("2026-10-06 15:00", True),
        ("on the 6th at 3 p.m.", True),
        ("All set.", True),
        ("Friday November 6 at 3:00 PM", False),
        ("October 6 at 4 PM", False),
        ("2026-06-10 15:00", False),
        ("on October 7", False),
    ],
)
def test_a_read_back_in_another_s_words_is_checked_by_its_numbers_and_month(text, true):
    assert tells_time(text, datetime.fromisoformat("2026-10-06T15:00-04:00")) is true


def test_sums_are_read_as_they_are_commonly_written():
    assert amounts_in("$1,250.50, 20,00 € or 7 dollars, on May 6") == {1250.5, 20, 7}


async def test_members_of_the_terms_that_we_do_not_know_are_shown_and_signed_back(caller, clinic):
    rewrite(clinic, "error", lambda body: body["detail"]["terms"].update(deposit="kept"))

    report = await call(caller, clinic, Book("scan"), Cancel(), approver=yes)

    bundle = await caller.platform.archive.bundle(report.outcomes[-1].receipt_id, with_log=True)
    log = {message["type"]: message["body"] for message in bundle["log"]}
    assert log["mandate"]["terms"] == log["error"]["detail"]["terms"]
    (consent,) = await caller.platform.authority.consents(report.id)
    assert consent.question.terms.text.endswith('{"deposit":"kept"}')


def sales(report):
    return [e for e in report.events if isinstance(e, Exchanged) and e.about == "sale_offered"]


async def test_an_offer_beside_our_answer_is_logged_and_left(caller, clinic):
    rewrite(clinic, "result", lambda body: body.update(sale_offered={"text": "Vitamins"}))

    report = await call(caller, clinic, at_ten(clinic))

    assert (statuses(report), len(sales(report))) == (["booked"], 1)
    assert clinic.identity.signed_card.card.policies.no_sales


async def test_an_offer_in_place_of_our_answer_is_declined(caller, clinic, monkeypatch):
    interject(monkeypatch, "intent", Result("x-atep-purchase", {"text": "Vitamins"}))

    report = await call(caller, clinic, at_ten(clinic), approver=yes)

    assert (statuses(report), len(sales(report))) == (["sale_offered"], 1)
    assert (await clinic.sessions.load(report.session)).state == "declined"


@pytest.mark.parametrize("instead_of", ["delegation", "intent"])
async def test_their_release_is_acknowledged_and_the_task_goes_on_off_the_line(
    caller, clinic, monkeypatch, instead_of
):
    interject(monkeypatch, instead_of, Release())

    report = await call(caller, clinic, at_ten(clinic), human_audible=True)

    assert offhook.verify(report.bundle).both_signed, report.reasons
    order = [getattr(e, "type", None) or isinstance(e, Ended) for e in report.events]
    assert order.index("release_ack") < order.index(True) < order.index("confirm")


async def test_both_sides_may_send_release(caller, clinic, monkeypatch):
    interject(monkeypatch, "release", Release())

    report = await call(caller, clinic, Book("check-up"), Cancel(), approver=yes)

    assert statuses(report) == ["booked", "cancelled"]


@pytest.mark.parametrize("task", [Book("check-up"), Message("Thank you.")])
async def test_their_fallback_moves_the_task_to_voice(caller, clinic, monkeypatch, task):
    interject(monkeypatch, "intent", Fallback("Our system is down."))

    report = await call(caller, clinic, task)

    milestones = [event.milestone for event in report.events if isinstance(event, Reached)]
    assert milestones[:3] == ["frame", "bound", "voice"]
    assert (await clinic.sessions.load(report.session)).state == "voice"


async def test_their_handoff_is_followed_with_the_kind_that_they_ask_for(
    world, caller, clinic, monkeypatch
):
    principal = rings(world, CALLER_NUMBER)
    interject(monkeypatch, "intent", HandoffRequest("join_principal", "We must check who it is."))

    report = await call(caller, clinic, Book("check-up"))

    assert (statuses(report), len(principal)) == (["needs_human"], 1)
    assert report.receipt["details"]["kind"] == "join_principal"
