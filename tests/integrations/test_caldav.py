import base64
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from urllib.parse import parse_qsl, urljoin

import pytest
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from offhook.errors import PeerError, SettingsError
from offhook.integrations.desk_settings import CalDavSettings, OAuthSettings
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
    running_radicale,
    timed,
)

pytestmark = pytest.mark.peers

BUSINESS = '[business]\nname = "Cedar"\nemail = "it@clinic.example"\nnumbers = ["+14635550100"]\n'

JULY = date(clock.now().year + 1, 7, 14)


@pytest.fixture
def peer(request):
    return request.getfixturevalue("caldav")


async def taken_hours(peer, zone, days=1, **changes):
    """The hours on the business's clocks that are not on offer, by day from JULY."""
    hours = {"daily": "00:00-24:00"}
    desk = await peer.desk(
        settings(timezone=zone, hours=hours, step_minutes=60, horizon_days=800), **changes
    )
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


async def test_an_all_day_event_takes_its_day_though_the_app_marked_it_free(peer):
    await peer.app.put(f"DTSTART;VALUE=DATE:{day(1)} SUMMARY:CLOSED TRANSP:TRANSPARENT")
    await peer.app.put(f"DTSTART;VALUE=DATE:{day(2)} TRANSP:TRANSPARENT STATUS:CANCELLED")
    assert await taken_hours(peer, "Europe/Berlin", 3) == [(1, hour) for hour in range(24)]
    assert await taken_hours(peer, "Europe/Berlin", 3, all_day_events="as-marked") == []


@pytest.mark.parametrize(
    ("zone", "stated", "hour", "until"),
    [
        ("America/Los_Angeles", ";TZID=America/Los_Angeles", 22, ""),
        ("America/Los_Angeles", ";TZID=America/Los_Angeles", 22, "T220000"),
        ("Pacific/Auckland", ";TZID=Pacific/Auckland", 8, ""),
    ],
)
async def test_a_series_includes_its_last_day_and_no_more(peer, zone, stated, hour, until):
    start = f"DTSTART{stated}:{day(-13)}T{hour:02}0000 DURATION:PT1H"
    await peer.app.put(f"{start} RRULE:FREQ=WEEKLY;UNTIL={day(1)}{until}")
    await peer.app.put(f"{start} RRULE:FREQ=DAILY;UNTIL={day(0)}{until}")
    await peer.app.put(f"{start} RRULE:FREQ=DAILY;INTERVAL=15;UNTIL={day(1)}{until}")
    assert await taken_hours(peer, zone, 4) == [(0, hour), (1, hour)]


async def test_a_series_with_no_zone_includes_its_last_day(peer):
    for first, hour, rule in [(-3, 15, "DAILY"), (-13, 16, "WEEKLY"), (-29, 17, "MONTHLY")]:
        start = f"DTSTART:{day(first)}T{hour}0000 DURATION:PT1H"
        await peer.app.put(f"{start} RRULE:FREQ={rule};UNTIL={day(1)}")
    assert await taken_hours(peer, "Europe/Berlin", 3) == [(0, 15), (1, 15), (1, 16), (1, 17)]


async def test_a_series_that_ends_on_the_last_day_there_is_never_ends(peer):
    start = f"DTSTART;TZID=America/Chicago:{day(-3)}T150000 DURATION:PT1H"
    await peer.app.put(f"{start} RRULE:FREQ=DAILY;UNTIL={day(1)}")

    async def for_ever(request, body, forward):  # Radicale would not store so long a series
        reply = await forward()
        ending = f"UNTIL={day(1)}".encode()
        return Response(reply.body.replace(ending, b"UNTIL=99991231"), reply.status_code)

    peer.gateway.fault = for_ever
    assert await taken_hours(peer, "America/Chicago", 3) == [(0, 15), (1, 15), (2, 15)]


async def test_a_server_with_no_search_for_series_still_books(peer):
    async def refuse(request, body, forward):
        return Response(status_code=403) if b"prop-filter" in body else await forward()

    peer.gateway.fault = refuse
    await book(await peer.desk(), "a", at(10))
    assert await peer.starts() == [at(10)]


@pytest.mark.parametrize("path", ["/", "/.well-known/caldav", "/desk/", "a web site"])
async def test_a_calendar_is_found_by_its_name_from_the_server(peer, path):
    name = f"Front desk {peer.app.url[-9:-1]}"
    await peer.app.send(
        "PROPPATCH",
        body=f'<propertyupdate xmlns="DAV:"><set><prop><displayname>{name}</displayname></prop>'
        "</set></propertyupdate>".encode(),
    )

    async def site(request, body, forward):
        if request.url.path == "/.well-known/caldav":
            return RedirectResponse(urljoin(peer.app.url, "/"), 301)
        return HTMLResponse("<h1>Welcome</h1>")

    peer.gateway.fault = site
    url = peer.gateway.url if path == "a web site" else urljoin(peer.app.url, path)
    await book(await peer.desk(url=url, calendar=name.lower()), "a", at(10))
    assert await peer.starts() == [at(10)]


async def test_an_accounts_only_calendar_needs_no_name(peer, certificates, tmp_path):
    with running_radicale(tmp_path, certificates) as home:
        only = await CalendarApp(peer.runtime.fetcher, home).create()
        await CalendarApp(peer.runtime.fetcher, home).send(
            "MKCALENDAR",
            body=b'<mkcalendar xmlns="urn:ietf:params:xml:ns:caldav" xmlns:d="DAV:"><d:set><d:prop>'
            b'<supported-calendar-component-set><comp name="VTODO"/>'
            b"</supported-calendar-component-set></d:prop></d:set></mkcalendar>",
        )
        await book(await peer.desk(url=urljoin(home, "/")), "a", at(10))
        assert [event.start for event in await only.events()] == [at(10)]


async def test_the_password_does_not_follow_a_redirect_to_another_site(peer):
    async def elsewhere(request, body, forward):
        return RedirectResponse(peer.app.url.replace("127.0.0.1", "localhost"), 301)

    peer.gateway.fault = elsewhere
    with pytest.raises(PeerError, match="another site, localhost"):
        await is_free(await peer.desk(), at(10))


async def test_oauth_renews_its_token_and_each_refusal_names_its_fix(peer):
    basic = "Basic " + base64.b64encode(":".join(LOGIN.values()).encode()).decode()
    client = {"client_id": "ours", "client_secret": "a&b", "refresh_token": "1//r+t"}
    issued, valid = [], set()

    async def guard(request, body, forward):
        if request.url.path == "/token":
            if dict(parse_qsl(body.decode())) != client | {"grant_type": "refresh_token"}:
                return JSONResponse({"error": "invalid_grant"}, 400)
            issued.append(f"token-{len(issued)}")
            valid.add(f"Bearer {issued[-1]}")
            return JSONResponse({"access_token": issued[-1], "token_type": "Bearer"})
        if request.headers["authorization"] not in valid:
            return Response(None, 401, {"WWW-Authenticate": 'Bearer realm="calendars"'})
        return await forward(authorization=basic)

    async def desk(**changes):
        oauth = OAuthSettings(**client | changes, token_url=f"{peer.gateway.url}token")
        return await peer.desk(username="", password="", oauth=oauth)

    peer.gateway.fault = guard
    ours = await desk()
    await book(ours, "a", at(10))
    valid.clear()
    await book(ours, "b", at(14))
    assert (await peer.starts(), len(issued)) == ([at(10), at(14)], 2)
    with pytest.raises(PeerError, match="`refresh_token` has expired"):
        await is_free(await desk(refresh_token="revoked"), at(9))
    with pytest.raises(PeerError, match="asks for OAuth"):
        await is_free(await peer.desk(url=f"{peer.gateway.url}a/"), at(9))


def test_google_with_a_password_is_refused_in_the_settings():
    with pytest.raises(ValueError, match="takes no password"):
        CalDavSettings(url="https://apidata.googleusercontent.com/caldav/v2/a/events", **LOGIN)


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
    monkeypatch.setattr("offhook.integrations.caldav.discovery.MAX_CALENDARS_NAMED", 1000)
    await CalendarApp(peer.runtime.fetcher, request.getfixturevalue("radicale")).create()
    for wrong, fix in [
        ({"url": urljoin(peer.app.url, "/"), "password": "wrong"}, "`password`"),
        ({"url": urljoin(peer.app.url, "/"), "calendar": "Nowhere"}, "Give as `calendar`"),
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
