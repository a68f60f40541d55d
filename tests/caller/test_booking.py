import pytest
from msgspec import structs

import offhook
from offhook import Availability, Book, Cancel, Message, Quote, Reschedule
from offhook.testing.virtual_time import real_time
from tests.support.parties import CLINIC_NUMBER, yes


@pytest.fixture
async def parties(world, database, database_server):
    """A business and a caller, each with a store of its own."""
    with real_time():
        other = database_server and await database_server.new_url()
    return await world.business(database=database), await world.caller(database=other)


async def test_a_call_ends_in_a_receipt_that_both_sides_signed_and_hold(parties):
    clinic, caller = parties

    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url)

    assert (report.label, report.counterpart) == ("receipted", "agent"), report.reasons
    assert offhook.verify(report.bundle).both_signed
    (outcome,) = report.outcomes
    assert await clinic.archive.bundle(outcome.receipt_id) == report.bundle
    assert (await clinic.desk.lookup(outcome.reference)).name == "Alex Example"


async def test_one_session_carries_every_kind_of_task(world, parties):
    clinic, caller = parties
    tasks = [
        Availability("scan", count=2),
        Book("scan"),
        Reschedule(times_of_day=("afternoon",), days=("wed",)),
        Cancel(),
        Quote("A check-up", service="check-up", accept=True),
        Message("Thank you."),
    ]

    report = await caller.call(CLINIC_NUMBER, *tasks, card=clinic.identity.url, approver=yes)

    assert [outcome.status for outcome in report.outcomes] == [
        "answered",
        "booked",
        "rescheduled",
        "cancelled",
        "quote_accepted",
        "message_taken",
    ], report.reasons
    assert [offhook.verify(bundle).both_signed for bundle in report.bundles] == [True] * 5
    assert await clinic.desk.lookup(report.outcomes[1].reference) is None


@pytest.mark.parametrize(("header", "polls"), [("kept", 0), ("dropped", 1), ("spoilt", 1)])
async def test_the_read_back_needs_no_poll_unless_a_proxy_meddles(world, header, polls):
    clinic, caller, methods = await world.business(), await world.caller(), []
    fetcher = caller.platform.runtime.fetcher
    request = fetcher.request

    async def through_a_proxy(method, url, *more, **options):
        methods.extend([method] if "/sessions" in url else [])
        reply = await request(method, url, *more, **options)
        changed = {"kept": reply.headers, "dropped": {}, "spoilt": {"ATEP-Next": "e30"}}
        return structs.replace(reply, headers=changed[header])

    fetcher.request = through_a_proxy

    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=clinic.identity.url)

    assert offhook.verify(report.bundle).both_signed
    assert (methods.count("POST"), methods.count("GET")) == (7, polls)
