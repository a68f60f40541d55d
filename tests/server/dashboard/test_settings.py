"""The owner's edits in the browser."""

import json

from msgspec import structs

from offhook.calls.tasks import Book
from tests.server.dashboard.scene import Scene, staff_of
from tests.server.dashboard.venues import SALON, book, booked_on, local
from tests.support.parties import CLINIC, CLINIC_NUMBER

SETTINGS = "/dashboard/desk/business/settings"
FRIDAY, SUNDAY = "2030-06-07", "2030-06-09"


async def edit(staff, button, containing="", **typed):
    return await staff.press(await staff.get(SETTINGS), button, containing, **typed)


async def test_callers_meet_new_hours_closed_days_and_services_at_once(world, database):
    salon = await staff_of(world, SALON, host_tables={"database": database})

    await edit(salon, "Save hours", sun="10am-2pm")
    await edit(salon, "Add", '"closed"', first=FRIDAY)
    await edit(salon, "Add", '"services"', name="Crème rinse", minutes="20", price="12,50")

    business = salon.business
    card = json.loads((await business.runtime.fetcher.request("GET", business.identity.url)).body)
    assert card["hours"]["weekly"]["sun"] == [["10:00", "14:00"]]
    assert business.card.service("creme-rinse").name == "Crème rinse"
    assert business.schedule.services["creme-rinse"].price == 12.5
    assert not (await salon.scene.call(Book("cut", at=local(f"{FRIDAY} 10:00")))).done
    assert (await salon.scene.call(Book("creme-rinse", at=local(f"{SUNDAY} 10:00")))).done


async def test_saving_each_form_as_it_came_changes_nothing(salon):
    before = salon.business.schedule

    await edit(salon, "Save hours")
    for key in ("cut", "colour", "Ana", "Bea", "Carlos", "Is there parking?", "2030-12-24 to"):
        assert (await edit(salon, "Save", f'name="key" value="{key}')).status == 200

    after, week = salon.business.schedule, before.days.span(before.today())[0]
    assert after.services == before.services
    for place in (None, *before.places):
        span = week, week + 365 * 86400
        assert after.shifts(place, *span) == before.shifts(place, *span)
    assert [after.able(each) for each in after.services] == [
        before.able(e) for e in before.services
    ]


async def test_a_providers_bookings_follow_a_new_name_and_stop_a_removal(salon):
    await book(salon.business, f"{FRIDAY} 10:00", provider="Ana")
    await salon.business.desk.block(local(f"{FRIDAY} 12:00"), local(f"{FRIDAY} 13:00"), "Ana")

    assert "'Bea' twice" in (await edit(salon, "Save", 'value="Ana"', name="bea")).alert
    await edit(salon, "Save", 'value="Ana"', name="Anna")

    assert await booked_on(salon.business, FRIDAY) == {"Sam Sample": ("Fri 10:00-0400", "Anna")}
    (block,) = await salon.business.desk.blocks(local(FRIDAY), local(SUNDAY))
    assert block.provider == "Anna"
    for key in ("Anna", "cut"):
        page = await edit(salon, "Yes, remove it", f'name="key" value="{key}"')
        assert "has a booking to come" in page.alert
    await edit(salon, "Yes, remove it", 'name="key" value="fringe"')
    await edit(salon, "Yes, remove it", 'value="Bea"')
    providers = salon.business.settings.desk.providers
    assert [(p.name, p.services) for p in providers] == [("Anna", None), ("Carlos", ("cut",))]


async def test_a_form_is_taken_once_and_a_stale_one_is_refused(salon):
    stale, parking = await salon.get(SETTINGS), 'value="Is there parking?"'

    for _ in range(2):
        await salon.press(stale, "Add", '"answers"', question="Dogs?", answer="Yes.")
        await salon.press(stale, "Add", '"services"', name="Perm", minutes="60")
        await salon.press(stale, "Save hours", sat="")
        assert (await salon.press(stale, "Save", parking, answer="No.")).status == 200
    pages = [
        await salon.press(stale, "Save", parking, answer="On the street."),
        await salon.press(stale, "Yes, remove it", parking),
        await salon.press(stale, "Save hours", sun="10:00-12:00"),
    ]

    assert all("someone has just changed this" in page.alert for page in pages)
    settings = salon.business.settings
    assert [each.answer for each in settings.answers] == ["No.", "Yes."]
    assert len(settings.desk.services) == 5 and not {"sat", "sun"} & set(settings.desk.hours)


async def test_a_bad_edit_says_why_and_changes_nothing(salon):
    before = salon.business.settings

    for button, where, typed, reason in [
        ("Save hours", "", {"mon": "9-5"}, "could mean am or pm"),
        ("Save hours", "", {"mon": "18:00-23:00, 22:00-02:00"}, "overlap on Monday"),
        ("Add", '"closed"', {"first": FRIDAY, "last": "2072-06-07"}, "Check the years"),
        ("Add", '"services"', {"name": "Perm", "minutes": "0"}, "from 1 to 1440"),
        ("Add", '"services"', {"name": "Perm", "minutes": "9", "price": "nan"}, "as a number"),
        ("Add", '"services"', {"name": "cut", "minutes": "9"}, "twice"),
        ("Add", '"providers"', {"name": "Dee", "closed": "August"}, "cannot be 'August'"),
        ("Add", '"answers"', {"question": "Is there parking?", "answer": "No."}, "already"),
        ("Refuse for 30 days", "", {"platform": "+14635550142"}, "not a number"),
    ]:
        page = await edit(salon, button, where, **typed)
        assert reason in page.alert and "`" not in page.alert, typed
        assert all(value in page.text for value in typed.values())
    assert salon.business.settings == before


async def test_a_restaurant_changes_its_sitting_and_adds_a_table(restaurant):
    await edit(restaurant, "Save", '"services"', minutes="120")
    await edit(restaurant, "Add", '"tables"', name="Long", seats="12")

    assert restaurant.business.card.service("table-12").duration_minutes == 120


async def test_an_edit_that_would_copy_another_item_is_refused_and_not_called_saved(restaurant):
    before = restaurant.business.settings
    second = before.desk.tables[1]

    page = await edit(restaurant, "Save", '"tables"', name=second.name, seats=str(second.seats))

    assert "already" in page.alert and restaurant.business.settings == before


async def test_an_edit_outlasts_a_restart_until_the_file_is_changed_after_it(world):
    config = world.config("clinic.example", business={**CLINIC, **SALON})
    desk = structs.replace(config.business.desk, hours={"daily": "08:00-20:00"})
    changed = structs.replace(config, business=structs.replace(config.business, desk=desk))
    async with world.open(config, CLINIC_NUMBER) as node:
        staff = await Scene(world, node, None).visitor(node)
        await edit(staff, "Save hours", sun="10:00-12:00")
        await edit(staff, "Add", '"answers"', question="Dogs?", answer="Yes.")

    seen = []
    for settings in (config, changed, config):
        async with world.open(settings, CLINIC_NUMBER) as node:
            await Scene(world, node, None).visitor(node)
            seen.append(
                (node.business.card.hours.weekly.get("sun"), len(node.business.settings.answers))
            )

    assert seen == [((("10:00", "12:00"),), 2), ((("08:00", "20:00"),), 2), (None, 2)]


async def test_do_not_call_warns_first_and_refuses_a_platform_until_it_is_lifted(salon):
    (made,) = (await salon.scene.call(Book("cut"))).outcomes
    booking = await salon.get(f"/dashboard/desk/business?booking={made.reference}")
    form = await salon.get(booking.link("Refuse this").partition("#")[0])
    assert "stays away for the whole 30 days" in form.words

    page = await salon.press(form, "Refuse for 30 days")

    assert (await salon.scene.call(Book("cut"))).outcomes[0].status == "do_not_call"
    await salon.press(page, "Allow")
    assert await salon.business.do_not_call.all() == {}
