"""Quotas suit the size of the calendar, and one that bites is seen."""

from datetime import timedelta

import pytest

from offhook import Book
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.runtime import clock
from offhook.runtime.store.restoring import mark_restored
from offhook.server.dashboard.access import Access
from offhook.server.doctor.store import check_store
from tests.support.meddling import call, statuses
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER

WEEK = 7 * 8 * 60 // 45  # appointments: its services take 30 and 60 minutes


async def already_booked(clinic, platform, count):
    principal, until = DelegatingPrincipal("p", "Pat", CALLER_NUMBER, platform), clock.now()
    until += timedelta(days=9)

    async def work(tx):
        for n in range(count):
            await clinic.claims.add(tx, f"{platform} {n}", principal, "bookings", until)

    await clinic.runtime.store.run(work)


@pytest.mark.parametrize(("providers", "most"), [(1, WEEK), (3, 7 * 8 * 60 * 3 // 45)])
async def test_a_platform_books_a_weeks_worth_and_then_staff_are_shown_why_not(
    world, caplog, providers, most
):
    desk = {**CLINIC["desk"], "providers": [{"name": f"Dr. {n}"} for n in range(providers)]}
    config = world.config("clinic.example", business={**CLINIC, "desk": desk})
    clinic = (await world.stack.enter_async_context(world.open(config, CLINIC_NUMBER))).business
    busy, other = await world.caller(back_off_minutes=0), await world.caller("other.example")
    await already_booked(clinic, busy.platform.identity.url, most - 1)
    assert await clinic.warnings() == []

    reports = [await call(each, clinic, Book("check-up")) for each in (busy, busy, other)]

    assert [statuses(each) for each in reports] == [["booked"], ["needs_human"], ["booked"]]
    assert "quota" in reports[1].outcomes[0].summary
    (warning,), (diagnosis,) = await clinic.warnings(), await check_store(config)
    assert warning.startswith(f"caller.example: {most} ") and warning in caplog.text
    assert diagnosis.result == "failed" and "`stranger_bookings`" in diagnosis.fix


async def test_the_front_desk_shows_a_full_quota_and_a_restored_store(world):
    clinic = await world.business(stranger_bookings=1)
    await already_booked(clinic, "https://other.example/card.json", 1)
    await mark_restored(clinic.runtime.store, clock.timestamp())
    fetcher, access = clinic.runtime.fetcher, await Access.open(clinic.runtime)
    login = await fetcher.request("POST", await access.login_link())
    cookie = {"Cookie": login.headers["Set-Cookie"].partition(";")[0]}

    url = f"{clinic.runtime.public_url}/dashboard/desk/business"
    page = (await fetcher.request("GET", url, None, cookie)).body.decode()

    assert "their quota of 1 bookings" in page and "after 2030-06-04 16:00 UTC" in page
