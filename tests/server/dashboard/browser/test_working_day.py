"""A day's real work in Chromium, by several people at once, on screens of three sizes."""

import asyncio
import re
import time

import pytest

from offhook.calls.tasks import Book, Message
from offhook.runtime import clock
from tests.server.dashboard.browser.conftest import DESKTOP, PHONE, TABLET
from tests.server.dashboard.scene import login_link, open_scene
from tests.server.dashboard.venues import (
    RESTAURANT,
    RESTAURANT_NIGHT,
    SALON,
    SALON_DAY,
    booked_on,
    fill,
    local,
)

pytestmark = pytest.mark.peers

FRIDAY, LONG_NIGHT = "2030-06-07", "2030-11-02"


@pytest.fixture
def set_clock(monkeypatch):
    """The server's clock goes on in real time from that moment."""

    def to(moment):
        ahead = moment.timestamp() - time.time()
        monkeypatch.setattr(clock, "source", lambda: time.time() + ahead)

    return to


async def at_the_desk(browser, scene, *sizes):
    tabs = [await browser(size) for size in sizes]
    await asyncio.gather(*(tab.log_in(scene.host, "business") for tab in tabs))
    return tabs


async def point_at(tab, provider, hour):
    """Click a provider's column just below an hour's line."""
    label = tab.page.locator(".hours text", has_text=hour)
    await label.scroll_into_view_if_needed()
    line, column = await label.bounding_box(), tab.page.locator(f"[data-provider='{provider}']")
    box = await column.bounding_box()
    await tab.page.mouse.click(box["x"] + 30, line["y"] + line["height"] + 4)


async def test_a_salons_morning(set_clock, world, browser):
    set_clock(local(f"{FRIDAY} 11:50"))
    scene = await open_scene(world, clinic=SALON)
    salon = scene.host.business
    await fill(salon, FRIDAY, SALON_DAY)
    desk, tablet, phone = await at_the_desk(browser, scene, DESKTOP, TABLET, PHONE)
    first = await phone.shown("Priya Raman").bounding_box()
    assert first["y"] < PHONE["height"] / 2
    assert (await tablet.shown("Maximiliana").bounding_box())["width"] > 150

    # A caller books and leaves a message, and nobody reloads.
    await scene.call(Book("colour", at=local(f"{FRIDAY} 15:30")), Message("Is Bea in on Monday?"))
    for tab in desk, tablet, phone:
        await tab.sees("Alex Example")
    await desk.page.get_by_role("link", name="Inbox 1").wait_for()
    await desk.check("salon")

    # The tablet is about to cancel it when the desk moves it.
    await tablet.follow("Alex Example")
    await tablet.shown("Cancel this booking").click()
    await desk.follow("Alex Example")
    await desk.follow("Move or edit")
    await point_at(desk, "Bea", "16:00")
    await desk.press("Save")
    await desk.sees("Ring Alex Example on +1 463-555-0142")
    await tablet.press("Yes, cancel it")
    await tablet.sees("moved from Fri 7 Jun, 15:30 (Ana) to Fri 7 Jun, 16:00 (Bea)")
    await tablet.press("I have told them")
    await desk.loses("Ring Alex Example")

    # The phone takes a walk-in, and clears the inbox.
    await phone.follow("Walk-in")
    await phone.fill(Name="Kim Sample")
    await phone.press("Book")
    await phone.sees("Booked.")
    await phone.follow("Inbox")
    await phone.press("Mark done")
    await phone.sees("Nothing is waiting")

    # The desk points at a time that is too short, and takes the nearest that is not.
    await desk.follow(re.compile("^Close$"))
    async with desk.page.expect_navigation():
        await point_at(desk, "Bea", "13:00")
    await desk.fill(Name="Dana Fox")
    await desk.press("Book")
    await desk.sees("Bea is booked from 13:30 to 15:00 (Zoë Müller).")
    await desk.check("salon-refused")
    await desk.press("Fri 7 Jun, 12:45 (Bea)")
    await desk.sees("Booked.")

    # The owner opens on Sundays and takes someone on.
    await tablet.follow("Settings")
    await tablet.page.locator("#hours").get_by_label("Sunday").fill("10am-2pm")
    await tablet.press("Save hours")
    await tablet.sees("Saved.")
    await tablet.shown("Add a provider").click()
    await tablet.fill(Name="Dee")
    await tablet.check("settings")
    await tablet.press("Add")
    await desk.page.get_by_role("heading", name="Dee").wait_for()
    async with desk.page.expect_navigation():
        await desk.page.get_by_label("Go to a day").fill("2030-06-09")
    await desk.sees("10:00\u201314:00")

    booked = await booked_on(salon, FRIDAY)
    assert booked["Alex Example"] == ("Fri 16:00-0400", "Bea")
    assert booked["Dana Fox"] == ("Fri 12:45-0400", "Bea")
    assert booked["Kim Sample"][0] in (f"Fri 11:5{minute}-0400" for minute in range(5))
    assert [tab.problems for tab in (desk, tablet, phone)] == [[]] * 3


async def test_a_restaurants_night_on_a_slow_link_while_the_clocks_go_back(
    set_clock, world, browser
):
    set_clock(local(f"{LONG_NIGHT} 23:55"))
    scene = await open_scene(world, clinic=RESTAURANT)
    restaurant = scene.host.business
    await fill(restaurant, LONG_NIGHT, RESTAURANT_NIGHT)
    (tablet,), phone = await at_the_desk(browser, scene, TABLET), await browser(PHONE)

    # An impatient host sends each form twice, past the page's own guard.
    send_twice = """async (button) => {
        const body = new URLSearchParams(new FormData(button.form, button));
        await fetch(button.form.action, {method: "POST", body, credentials: "same-origin"});
        button.click();
        button.click();
    }"""
    await phone.page.goto(await login_link(scene.host, "business"))
    await phone.slow_down(300)
    await phone.page.get_by_role("button").evaluate(send_twice)
    await phone.follow("Block time")
    await phone.fill(From="23:00", Until="03:00")
    await phone.page.get_by_label("Table").select_option("Round")
    await phone.page.get_by_role("button", name="Block").evaluate(send_twice)
    await phone.sees("Sat 2 Nov, 23:00 to 03:00 · 5 h")
    await phone.page.reload()
    assert len(await restaurant.desk.blocks(local(LONG_NIGHT), local("2030-11-04"))) == 1

    # After midnight it is still Saturday's night, and one hour comes twice.
    set_clock(local("2030-11-03 00:20"))
    await tablet.follow("New booking")
    await tablet.sees("Saturday 2 November")
    await tablet.fill(Name="Kim Sample", Time="01:15")
    await tablet.press("Book")
    await tablet.press("01:15, after they go back")
    await tablet.sees("Sat 2 Nov night, 01:15 EST")
    await tablet.check("long-night")
    assert await tablet.page.locator(".hours text", has_text="01:00").count() == 2
    assert (await booked_on(restaurant, LONG_NIGHT))["Kim Sample"] == ("Sun 01:15-0500", "Window")

    # A page that loses the link says so, and after closing time it turns to the new day.
    await tablet.follow("Calendar")
    await tablet.page.context.set_offline(True)
    await tablet.sees("may be out of date")
    set_clock(local("2030-11-03 03:01"))
    await tablet.page.context.set_offline(False)
    await tablet.sees("Sunday 3 November")
    await tablet.loses("may be out of date")
    assert [tab.problems for tab in (tablet, phone)] == [[]] * 2
