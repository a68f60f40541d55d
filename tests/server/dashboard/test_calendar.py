"""The calendar's forms, sent as a browser would send them."""

import asyncio
import re
from datetime import timedelta

import pytest

from offhook.business.desk import Booking, Desk
from offhook.business.front_desk import FrontDesk
from offhook.calls.tasks import Book, Reschedule
from offhook.runtime import clock
from tests.server.dashboard.scene import staff_of
from tests.server.dashboard.venues import RESTAURANT, SALON, SALON_DAY, book, booked_on, fill, local
from tests.support import needs
from tests.support.parties import yes

DESK = "/dashboard/desk/business"
FRIDAY = "2030-06-07"


async def new_booking(staff, **typed):
    page = await staff.get(f"{DESK}?new=booking&day={FRIDAY}")
    return await staff.press(page, "Book", **{"name": "Kim Sample", **typed})


async def block(staff, **typed):
    return await staff.press(await staff.get(f"{DESK}?block=new&day={FRIDAY}"), "Block", **typed)


def offered(page):
    return re.findall('<button name="at"[^>]*>([^<]*)', page.text)


async def test_a_form_books_once_at_any_minute_however_often_it_is_sent(world, database):
    salon = await staff_of(world, SALON, host_tables={"database": database})
    page = await salon.get(f"{DESK}?new=booking&day={FRIDAY}&start=10:17")

    typed = {"name": "Kim Sample", "contact": "(463) 555-0123"}
    sent = await asyncio.gather(*(salon.press(page, "Book", **typed) for _ in range(3)))

    assert all("Booked." in each.words and "+1 463-555-0123" in each.words for each in sent)
    assert await booked_on(salon.business, FRIDAY) == {"Kim Sample": ("Fri 10:17-0400", "Ana")}
    other = await salon.press(page, "Book", name="Jo Sample")
    assert "another booking already" in other.alert
    await salon.press(other, "Book")
    assert (await booked_on(salon.business, FRIDAY))["Jo Sample"] == ("Fri 10:17-0400", "Carlos")


async def test_two_people_who_want_one_time_get_it_once(world, database):
    salon = await staff_of(world, SALON, host_tables={"database": database})

    pages = await asyncio.gather(
        *(new_booking(salon, name=at, start=at, provider="Ana") for at in ("10:00", "10:20"))
    )

    assert sorted(page.status for page in pages) == [200, 400]
    assert len(await booked_on(salon.business, FRIDAY)) == 1


async def test_a_walk_in_is_booked_now_whatever_notice_callers_must_give(salon):
    await asyncio.sleep(7 * 60)
    page = await salon.get(f"{DESK}?new=walk-in")
    await asyncio.sleep(3 * 60)

    await salon.press(page, "Book")

    assert await booked_on(salon.business, "2030-06-04") == {"Walk-in": ("Tue 12:07-0400", "Ana")}


async def test_a_refusal_gives_the_true_reason_and_only_a_doubt_can_be_overruled(salon):
    business = salon.business
    await fill(business, FRIDAY, SALON_DAY)
    await block(salon, start="12:30", end="13:30", provider="Ana", note="Lunch")
    held = Booking(reference="H", service="cut", start=local(f"{FRIDAY} 14:00"), name="Dana")
    await business.desk.hold(held, clock.now() + timedelta(minutes=2))

    for typed, reason, doubt in [
        ({"start": "13:30", "provider": "Ana"}, "Ana is booked from 14:00 to 14:45 (Li Wei).", 0),
        ({"start": "12:00", "provider": "Ana"}, "Ana is blocked from 12:30 to 13:30 (Lunch).", 0),
        ({"start": "14:30", "provider": "Carlos"}, "Carlos is held from 14:00 to 14:45 for", 0),
        ({"start": "14:10"}, "Everyone who can do it is taken", 0),
        ({"start": "09:00", "provider": "Bea"}, "Bea works 11:00 to 18:00 that day.", 1),
        ({"start": "07:00"}, "You are open 09:00 to 18:00 that day.", 1),
        ({"start": "17:30"}, "and this would end at 18:15.", 1),
        ({"start": "10:00", "day": "2030-06-09"}, "You are closed that day.", 1),
        ({"start": "10:00", "day": "2030-12-25"}, "You are closed that day.", 1),
        ({"start": "09:00", "day": "2030-06-04"}, "That time has passed.", 1),
        ({"start": "10:00", "day": "2072-06-07"}, "That is in 2072, more than a year away.", 1),
        ({"start": "10:00", "day": "2003-06-06"}, "That is in 2003, in the past.", 1),
        ({"start": "12:00", "provider": "Carlos", "service": "colour"}, "not one of Carlos's", 1),
        ({"start": "12:00", "name": " "}, "Fill in the name", 0),
        ({"start": "12:00", "name": "x" * 501}, "up to 500", 0),
        ({"start": "12:00", "day": "9999-12-31"}, "Give a day", 0),
        ({"start": "ten"}, "Give a time", 0),
        ({"start": "12:00", "minutes": "1441"}, "from 1 to 1440", 0),
        ({"start": "12:00", "contact": "call me"}, "not a phone number", 0),
        ({"start": "12:00", "provider": "Nobody"}, "no provider or table named Nobody", 0),
        ({"start": "12:00", "service": "perm", "minutes": "30"}, "no longer offered", 0),
    ]:
        page = await new_booking(salon, **typed)
        assert page.status == 400 and reason in page.alert, typed
        assert ("anyway" in page.words) == bool(doubt), typed
        assert page.field("start") == typed["start"]
    assert "Kim Sample" not in await booked_on(business, FRIDAY)


async def test_the_nearest_free_times_are_offered_and_one_tap_takes_one(salon):
    await fill(salon.business, FRIDAY, SALON_DAY)

    page = await new_booking(salon, start="14:15", provider="Ana")

    times = ["13:15 (Ana)", "14:15 (Carlos)", "14:45 (Ana)"]
    assert offered(page)[-3:] == [f"Fri 7 Jun, {each}" for each in times]
    await salon.press(page, offered(page)[-1])
    assert (await booked_on(salon.business, FRIDAY))["Kim Sample"] == ("Fri 14:45-0400", "Ana")


async def test_insisting_holds_only_for_what_was_questioned(salon):
    page = await new_booking(salon, start="08:00")

    changed = await salon.press(page, "Keep my time anyway", day="2072-06-07")
    assert "2072" in changed.alert
    await salon.press(page, "Keep my time anyway")

    assert await booked_on(salon.business, FRIDAY) == {"Kim Sample": ("Fri 08:00-0400", "Ana")}


async def test_a_move_keeps_the_reference_and_terms_and_its_receipt_says_so(salon):
    (made,) = (await salon.scene.call(Book("colour", at=local(f"{FRIDAY} 10:00")))).outcomes
    before = await salon.business.desk.lookup(made.reference)
    form = await salon.get(f"{DESK}?booking={made.reference}&edit=1")

    for _ in range(2):
        page = await salon.press(form, "Save", start="11:05", provider="Bea", minutes="120")

    after = await salon.business.desk.lookup(made.reference)
    assert (after.start, after.duration_minutes) == (local(f"{FRIDAY} 11:05"), 120)
    assert after.cancellation_terms == before.cancellation_terms is not None
    assert "Saved." in page.words and "Made by caller.example" in page.words
    assert "Ring Alex Example on +1 463-555-0142" in page.words
    assert "Moved since" in (await salon.get(page.link("Receipt"))).words


async def test_a_stale_cancel_is_refused_with_what_the_customer_changed(salon):
    (made,) = (await salon.scene.call(Book("cut", at=local(f"{FRIDAY} 10:00")))).outcomes
    stale = await salon.get(f"{DESK}?booking={made.reference}")
    await salon.scene.call(Reschedule(made.reference, at=local(f"{FRIDAY} 15:00")), approver=yes)

    page = await salon.press(stale, "Yes, cancel it")

    assert "Nothing was cancelled" in page.alert
    assert "moved from Fri 7 Jun, 10:00 (Ana) to Fri 7 Jun, 15:00 (Ana)" in page.alert
    assert await salon.business.desk.lookup(made.reference)
    for _ in range(2):
        done = await salon.press(page, "Yes, cancel it")
        assert "Ring Alex Example on +1 463-555-0142" in done.words
    assert await salon.business.desk.lookup(made.reference) is None


async def test_a_stale_edit_undoes_nothing_and_keeps_what_was_typed(salon):
    booking = await book(salon.business, f"{FRIDAY} 10:00")
    stale = await salon.get(f"{DESK}?booking={booking.reference}&edit=1")
    await salon.press(stale, "Save", start="15:00")

    page = await salon.press(stale, "Save", note="Window seat")
    assert "moved from Fri 7 Jun, 10:00" in page.alert
    await salon.press(page, "Save")

    now = await salon.business.desk.lookup(booking.reference)
    assert (now.start, now.note) == (local(f"{FRIDAY} 15:00"), "Window seat")
    await FrontDesk(salon.business).cancel(now)
    assert "has been cancelled" in (await salon.press(stale, "Save", start="16:00")).alert
    assert await booked_on(salon.business, FRIDAY) == {}


async def test_staff_do_not_cross_a_change_that_a_caller_has_confirmed(salon):
    business = salon.business
    booking = await book(business, f"{FRIDAY} 10:00")
    page = await salon.get(f"{DESK}?booking={booking.reference}")
    await business.runtime.store.run(lambda tx: business.claims.begin_change(tx, booking.reference))

    assert "A caller is changing" in (await salon.press(page, "Yes, cancel it")).alert
    assert await business.desk.lookup(booking.reference) == booking


async def test_a_banner_goes_with_its_subject_and_with_time(salon):
    first, second = [await new_booking(salon, start=start) for start in ("10:00", "11:00")]

    await salon.press(first, "Yes, cancel it")

    assert ["Booked." in (await salon.get(p.url)).words for p in (first, second)] == [False, True]
    await asyncio.sleep(20)
    assert "Booked." not in (await salon.get(second.url)).words


async def test_a_block_is_made_once_and_takes_no_booking_until_it_is_opened(salon):
    form = await salon.get(f"{DESK}?block=new&day={FRIDAY}")

    for _ in range(2):
        page = await salon.press(form, "Block", start="09:00", end="12:00")

    assert "That time is blocked" in (await new_booking(salon, start="10:00")).alert
    await salon.press(page, "Unblock")
    assert (await new_booking(salon, start="10:00")).status == 200
    assert "end must come after" in (await block(salon, start="10:00", end="09:00")).alert


async def test_a_night_belongs_to_the_day_on_which_it_opens(restaurant):
    await new_booking(restaurant, start="00:30", service="table-2")
    await block(restaurant, start="23:00", end="03:00", provider="Round")

    assert await booked_on(restaurant.business, FRIDAY) == {
        "Kim Sample": ("Sat 00:30-0400", "Window")
    }
    (blocked,) = await restaurant.business.desk.blocks(clock.now(), local("2030-07-01"))
    assert (blocked.start, blocked.end) == (local(f"{FRIDAY} 23:00"), local("2030-06-08 03:00"))
    friday, saturday = [await restaurant.get(f"{DESK}?day=2030-06-0{n}") for n in (7, 8)]
    assert "Kim Sample" in friday.words and "Nothing is booked" in saturday.words
    assert "Fri 7 Jun night, 00:30" in (await restaurant.get("/dashboard/search?q=kim")).words


async def test_a_time_that_the_clocks_repeat_is_asked_about_and_one_they_skip_refused(restaurant):
    night = {"day": "2030-11-02", "service": "table-2", "start": "01:15"}

    for name, which in ("Early", "before"), ("Late", "after"):
        page = await new_booking(restaurant, **night, name=name)
        page = await restaurant.press(page, f"01:15, {which} they go back")

    assert await booked_on(restaurant.business, "2030-11-02") == {
        "Early": ("Sun 01:15-0400", "Window"),
        "Late": ("Sun 01:15-0500", "Bar"),
    }
    edited = await restaurant.press(await restaurant.get(page.link("Move or")), "Save", note="Cake")
    assert "Sat 2 Nov night, 01:15 EST" in edited.words
    skipped = await new_booking(restaurant, **night | {"day": "2031-03-08", "start": "02:30"})
    assert "there is no 02:30 that night" in skipped.alert


async def test_an_open_page_is_sent_nothing_until_it_has_changed(salon):
    async def refresh(tag):
        return await salon.request("GET", f"{DESK}?day={FRIDAY}", {"Offhook-Refresh": tag})

    tag = (await refresh("none")).headers["Offhook-Refresh"]

    assert (await refresh(tag)).status == 204
    await book(salon.business, f"{FRIDAY} 10:00")
    assert "Sam Sample" in (await refresh(tag)).words


@pytest.mark.parametrize(
    "query", ["booking=%00", "block=%00", "day=0001-01-01", "told=x@%C2%B2", "new="]
)
async def test_an_odd_address_shows_the_calendar(salon, query):
    assert (await salon.get(f"{DESK}?{query}")).status == 200


async def test_a_desk_of_ones_own_is_not_changed_from_here(world):
    class Own(Desk):
        async def availability(self, request):
            return []

        async def commit(self, booking):
            return False

    staff = await staff_of(world, SALON, desk=Own())

    page = await staff.submit(DESK, do="unblock", id="ANY")

    assert page.status == 400 and "Change them there" in page.words
    assert "New booking" not in page.words


@pytest.mark.peers
async def test_another_calendar_library_reads_staffs_bookings_from_the_feed(world):
    vobject, name = needs.module("vobject"), "Zoë; Müller, \\ " + "é" * 80
    restaurant = await staff_of(world, {**RESTAURANT, "feed_token": "t" * 32})
    night = {"day": "2030-11-02", "service": "table-2", "start": "00:30", "minutes": "150"}
    await new_booking(restaurant, **night, name=name, note="Cake\nEND:VEVENT")

    feed = await restaurant.get(f"/feeds/business/{'t' * 32}.ics")

    (event,) = vobject.readOne(feed.text, validate=True).vevent_list
    assert (event.summary.value, event.location.value) == (f"Table for 2: {name}", "Window")
    assert (event.dtstart.value, event.dtend.value) == tuple(
        local(f"2030-11-03 {time}") for time in ("00:30", "02:00")
    )
