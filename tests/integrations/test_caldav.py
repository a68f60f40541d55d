import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import pytest

from offhook.errors import PeerError, SettingsError
from offhook.runtime import clock
from tests.support.commands import code_blocks
from tests.support.desks import asking, book, hold, is_free, settings
from tests.support.outside import (  # noqa: F401
    EXAMPLES,
    LOGIN,
    CalendarApp,
    at,
    caldav,
    on_writes,
    radicale,
    timed,
)

pytestmark = pytest.mark.peers

BUSINESS = '[business]\nname = "Cedar"\nemail = "it@clinic.example"\nnumbers = ["+14635550100"]\n'

JULY = date(clock.now().year + 1, 7, 14)


@pytest.fixture
def peer(request):
    return request.getfixturevalue("caldav")


async def taken_hours(peer, zone, days=1):
    """The hours on the business's clocks that are not on offer, by day from JULY."""
    hours = {"daily": "00:00-24:00"}
    desk = await peer.desk(settings(timezone=zone, hours=hours, step_minutes=60, horizon_days=800))
    noon = datetime(JULY.year, JULY.month, JULY.day, 12, tzinfo=UTC)
    found = await desk.availability(asking(noon - timedelta(2), noon + timedelta(days + 1)))
    free = {((opening.start.date() - JULY).days, opening.start.hour) for opening in found}
    return [(day, hour) for day in range(days) for hour in range(24) if (day, hour) not in free]


def day(later=0):
    return f"{JULY + timedelta(later):%Y%m%d}"


async def test_a_series_from_winter_keeps_its_clock_time_and_its_exceptions(peer):
    berlin = "TZID=Europe/Berlin"
    await peer.app.put(
        f"DTSTART;{berlin}:20260105T090000 DURATION:PT1H RRULE:FREQ=DAILY"
        f" EXDATE;{berlin}:{day(1)}T090000",
        f"RECURRENCE-ID;{berlin}:{day(2)}T090000 DTSTART;{berlin}:{day(2)}T150000 DURATION:PT2H",
        f"RECURRENCE-ID;{berlin}:{day(3)}T090000 DTSTART;{berlin}:{day(3)}T090000 DURATION:PT1H"
        " STATUS:CANCELLED",
    )
    assert await taken_hours(peer, "Europe/Berlin", 5) == [(0, 9), (2, 15), (2, 16), (4, 9)]


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
async def test_all_day_and_floating_events_are_on_the_businesss_clocks(peer, zone):
    await peer.app.put(f"DTSTART;VALUE=DATE:{day(1)}")
    await peer.app.put(f"DTSTART:{day(2)}T230000 DTEND:{day(3)}T000000")
    assert await taken_hours(peer, zone, 4) == [*((1, hour) for hour in range(24)), (2, 23)]


async def test_a_hold_sees_a_yearly_holiday_that_the_server_places_on_another_day(peer):
    await peer.app.put("DTSTART;VALUE=DATE:20200714 DTEND;VALUE=DATE:20200715 RRULE:FREQ=YEARLY")
    desk = await peer.desk(settings(timezone="Pacific/Auckland", horizon_days=800))
    morning = datetime.fromisoformat(f"{JULY}T09:00+12:00")
    assert await hold(desk, "a", morning) is None
    assert await hold(desk, "a", morning + timedelta(1))


async def test_transparent_and_cancelled_events_take_no_time_but_tentative_ones_do(peer):
    for hour, mark in enumerate(["TRANSP:TRANSPARENT", "STATUS:CANCELLED", "STATUS:TENTATIVE"]):
        await peer.app.put(f"DTSTART:{day()}T0{hour}0000Z DURATION:PT1H {mark}")
    assert await taken_hours(peer, "UTC") == [(0, 2)]


async def test_an_event_is_one_providers_if_its_location_or_calendar_says_so(peer, request):
    own = await CalendarApp(peer.runtime.fetcher, request.getfixturevalue("radicale")).create()
    schedule = settings(providers=[{"name": "Ann"}, {"name": "Bo"}], step_minutes=60)
    desk = await peer.desk(schedule, provider_calendars={"Ann": own.url})
    await peer.app.put(f"{timed(at(9), at(10))} LOCATION:ann")
    await own.put(timed(at(10), at(11)))
    await peer.app.put(f"{timed(at(11), at(12))} LOCATION:Kitchen")
    found = await desk.availability(asking(at(9), at(12)))
    assert [(o.start.hour, o.provider) for o in found] == [(9, "Bo"), (10, "Bo"), (12, "Ann")]
    assert [(await book(desk, name, at(14))).provider for name in "ab"] == ["Ann", "Bo"]
    with pytest.raises(SettingsError, match="Zed"):
        await peer.desk(schedule, provider_calendars={"Zed": own.url})


async def test_a_move_keeps_what_a_person_wrote_on_the_event(peer):
    desk = await peer.desk()
    await book(desk, "a", at(10))
    await peer.move(at(10), "DESCRIPTION:Wheelchair")
    await book(desk, "a", at(14))
    (event,) = await peer.app.events()
    assert (event.start, event.end, event.description) == (at(14), at(15), "Wheelchair")


async def test_an_edit_in_the_instant_of_a_move_is_not_overwritten(peer):
    async def edit_first(forward):
        peer.gateway.fault = None
        await peer.move(at(10), "STATUS:CANCELLED")
        return await forward()

    desk = await peer.desk()
    await book(desk, "a", at(10))
    move = await hold(desk, "a", at(14))
    peer.gateway.fault = on_writes(edit_first)
    with pytest.raises(PeerError, match="changed the event"):
        await desk.commit(move)
    assert not await desk.commit(move)
    assert await desk.lookup("a") is None


async def test_a_callers_words_stay_text_in_the_calendar(peer):
    desk = await peer.desk()
    note = "Zoë; <b>&\r\nSTATUS:CANCELLED\r\nEND:VEVENT\x00\x0b\uffff"
    await book(desk, "../a b", at(10), note=note)
    (event,) = await peer.app.events()
    assert "Zoë; <b>&  STATUS:CANCELLED" in event.description
    assert not await is_free(desk, at(10))


async def test_a_wrong_password_or_url_names_its_fix(peer, request, monkeypatch):
    monkeypatch.setattr("offhook.integrations.caldav.MAX_CALENDARS_NAMED", 1000)
    for wrong, fix in [
        ({"password": "wrong"}, "`password`"),
        ({"url": request.getfixturevalue("radicale")}, f"not a calendar.* in it: .*{peer.app.url}"),
        ({"url": peer.app.url[:-2]}, "calendar's URL"),
    ]:
        with pytest.raises(PeerError, match=fix):
            await is_free(await peer.desk(**wrong), at(10))


def test_the_example_runs(peer, certificates, tmp_path):
    config = tmp_path / "desk.toml"
    login = "".join(f'{key} = "{value}"\n' for key, value in LOGIN.items())
    fetch = f"[fetch]\nca = '{certificates.ca}'\n"
    server = '[server]\npublic_url = "https://clinic.example"\n'
    business = BUSINESS + code_blocks("desks.md", "toml")[0]
    calendar = f'[business.caldav]\nurl = "{peer.app.url}"\n{login}'
    config.write_text(f'data = "state"\n{server}{business}{calendar}{fetch}', "utf-8")
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "caldav_desk.py", config], text=True
    )
    assert output.count("In the calendar at") == 2
    assert output.endswith("After cancelling: None\n")
