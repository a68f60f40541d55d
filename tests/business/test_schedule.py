import json
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import hypothesis
import jsonschema
import pytest
from hypothesis import strategies as st
from referencing import Registry

from offhook.business.desk.schedule import Schedule, ScheduleSettings
from offhook.errors import SettingsError
from offhook.runtime.settings import load
from tests.support.desks import asking, booking, restaurant, settings

when = datetime.fromisoformat
VISIT = {"id": "visit", "name": "Visit", "minutes": 60}
MONDAY = "2027-06-07"


def openings(config, start, end, busy=(), now=None, **more):
    schedule, request = Schedule(config), asking(when(start), when(end), **more)
    stretches = schedule.stretches(request.window, when(now or start) - timedelta(days=not now))
    return [found for stretch in stretches for found in schedule.openings(request, stretch, busy)]


def clocks(config, day=MONDAY, **more):
    found = openings(config, f"{day}T00:00Z", f"{day}T23:59Z", **more)
    return [f"{opening.start:%H:%M}" for opening in found]


def taken(name, start, end):
    return name, *(int(when(f"{MONDAY}T{clock}Z").timestamp()) for clock in (start, end))


@pytest.mark.parametrize(
    "hours",
    [
        {"mon-fri": "09:00-12:00, 13:00-17:00"},
        {"Monday - Friday": " 9:00 \u2013 12:00,13:00\u201317:00, "},
        {"MON to FRI": "9am-12pm, 1 PM to 5 PM", "sat,sun": "Closed"},
        {"mon,tues": ["13-17", "9-12"], "wed-fri": "09.00-12.00, 13.00-17.00"},
    ],
)
def test_hours_mean_the_same_however_they_are_typed(hours):
    day = (("09:00", "12:00"), ("13:00", "17:00"))
    weekly = settings(hours=hours).card_hours().weekly
    assert weekly == dict.fromkeys(["mon", "tue", "wed", "thu", "fri"], day)


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"timezone": "europe/budapest"}, '"Europe/Budapest"'),
        ({"timezone": "New York"}, '"America/New_York"'),
        ({"timezone": "EST"}, "region and city"),
        ({"timezone": "America/"}, "region and city"),
        ({"hours": {}}, "needs an open day"),
        ({"hours": {"mon": "9-5"}}, "am or pm"),
        ({"hours": {"mon": "09:00-05:00"}}, "am or pm"),
        ({"hours": {"mon": "9-12, 1-5"}}, "am or pm"),
        ({"hours": {"mon": "9-5pm"}}, "on both"),
        ({"hours": {"mon": "18:00-26:00"}}, "no clock shows"),
        ({"hours": {"mon": "09:00-09:00"}}, "00:00-24:00"),
        ({"hours": {"t": "09:00-17:00"}}, "no day 't'"),
        ({"hours": {"mon-fri": "09:00-17:00", "fri": "09:00-12:00"}}, "Friday twice"),
        ({"hours": {"mon": "09:00-13:00, 12:00-17:00"}}, "overlap on Monday"),
        ({"hours": {"sun": "18:00-02:00", "mon": "01:00-04:00"}}, "overlap on Monday"),
        ({"closed": ["03/04/2027"]}, "2027-12-25"),
        ({"closed": ["2027-02-30"]}, "2027-12-25"),
        ({"closed": ["2027-12-24 to 2027-01-02"]}, "ends before it starts"),
        ({"closed": ["2027-12-24 to 2208-01-02"]}, "over a year"),
        ({"services": [VISIT, VISIT]}, "'visit' twice"),
        ({"services": [VISIT | {"price": 80}]}, "set `currency`"),
        ({"services": [VISIT | {"includes": ["X-rays"]}]}, "give it a `price`"),
        ({"services": [VISIT | {"cutoff_hours": 24}]}, "give it a `cancellation_fee`"),
        ({"services": [VISIT | {"seats": 2}]}, "list your `tables`"),
        ({"currency": "$"}, "three letters"),
        ({"notice_minutes": 2880, "horizon_days": 1}, "Nothing could be booked"),
        ({"providers": [{"name": "Ann"}, {"name": "ann "}]}, "twice"),
        ({"providers": [{"name": "Ann", "services": ["vist"]}]}, "Choose from: visit"),
        ({"providers": [{"name": "Ann"}], "tables": [{"name": "1", "seats": 2}]}, "not both"),
        ({"tables": [{"name": "1", "seats": 2}]}, "needs `seats`"),
        ({"tables": [{"name": "1", "seats": 2}], "services": [VISIT | {"seats": 6}]}, "largest"),
        (
            {
                "services": [VISIT, VISIT | {"id": "scan"}],
                "providers": [{"name": "Ann", "services": ["visit"]}],
            },
            "Nobody provides 'scan'",
        ),
    ],
)
def test_a_wrong_or_ambiguous_setting_names_its_fix(keys, fix):
    with pytest.raises(ValueError, match=fix):
        settings(**keys)


def test_closed_days_are_read_from_toml_bare_or_quoted(tmp_path):
    path = tmp_path / "business.toml"
    text = 'timezone = "UTC"\nclosed = [2027-06-07, "2027-06-09 to 2027-06-10"]\n'
    path.write_text(text + '[hours]\nmon-fri = "09:00-17:00"\n')
    schedule = Schedule(load(path, ScheduleSettings))
    week = [schedule.is_open(datetime(2027, 6, day, 12, tzinfo=UTC)) for day in range(7, 12)]
    assert week == [False, True, False, False, True]
    path.write_text(text + '[hours]\nmon-fri = "9-5"\n')
    with pytest.raises(SettingsError, match="am or pm"):
        load(path, ScheduleSettings)


def test_hours_past_midnight_are_split_on_the_card():
    weekly = settings(hours={"sat": "18:00-24:00", "sun": "18:00-02:00"}).card_hours().weekly
    evening = (("18:00", "23:59"),)
    assert weekly == {"mon": (("00:00", "02:00"),), "sat": evening, "sun": evening}


def test_the_cards_hours_and_services_pass_the_authors_schema(shared):
    schemas = {
        name: json.loads((shared / "atep-1.0/schemas" / name).read_text())
        for name in ("card.json", "common.json")
    }
    registry = Registry().with_contents(schemas.items())
    config = restaurant(hours={"mon": "00:00-24:00", "fri-sat": "6pm-2am"})
    card = json.loads((shared / "atep-1.0/examples/card.json").read_text())
    card["hours"] = config.card_hours().to_wire()
    card["services"] = [service.to_wire() for service in config.card_services()]
    jsonschema.validate(card, schemas["card.json"], registry=registry.crawl())


def test_a_booking_fits_inside_a_shift_and_around_what_is_taken():
    config = settings(hours={"mon": "09:00-11:00, 13:15-17:00"})
    busy = [taken(None, "14:15", "14:50")]
    assert clocks(config, busy=busy) == ["09:00", "09:30", "10:00", "13:15", "15:15", "15:45"]


def test_a_provider_who_starts_between_the_others_steps_is_offered_and_can_be_booked():
    providers = [{"name": "Ann"}, {"name": "Bo", "hours": {"mon": "09:15-10:15"}}]
    config = settings(hours={"mon": "09:00-10:30"}, providers=providers)

    assert clocks(config) == ["09:00", "09:15", "09:30"]
    assert Schedule(config).place(booking("R1", when(f"{MONDAY}T09:15Z")), []).provider == "Bo"


def test_a_night_belongs_to_the_day_on_which_it_opens():
    night = {"hours": {"daily": "23:00-01:30"}}
    assert clocks(settings(**night, closed=[MONDAY])) == ["00:00", "00:30"]
    assert clocks(settings(**night, closed=[date(2027, 6, 6)])) == ["23:00", "23:30"]


def test_a_business_that_never_closes_books_across_midnight():
    assert len(clocks(settings(hours={"daily": "00:00-24:00"}))) == 48


def test_notice_and_horizon_bound_the_openings():
    config = settings(notice_minutes=120, horizon_days=2)
    found = openings(config, "2000-01-01T00:00Z", "8000-01-01T00:00Z", now=f"{MONDAY}T10:10Z")
    assert (found[0].start, found[-1].start) == (when(f"{MONDAY}T12:30Z"), when("2027-06-09T10Z"))


def test_preferences_and_openings_are_in_the_businesss_zone():
    config = settings(timezone="Europe/Budapest", hours={"daily": "08:00-14:00"})
    found = openings(
        config, "2026-06-01T00Z", "2026-06-08T00Z", days=("wed",), times_of_day=("morning",)
    )
    assert found[0].start == when("2026-06-03T06:00:00Z")
    assert [found[n].start.isoformat() for n in (0, -1)] == [
        "2026-06-03T08:00:00+02:00",
        "2026-06-03T11:30:00+02:00",
    ]


@pytest.mark.parametrize(
    ("day", "hours", "expected"),
    [
        ("2027-03-14", "01:00-04:00", "01:00-0500 01:30-0500 03:00-0400"),
        ("2027-03-14", "02:30-04:30", "03:00-0400 03:30-0400"),
        ("2027-03-14", "00:30-02:30", "00:30-0500 01:00-0500"),
        ("2027-03-14", "02:00-03:00", ""),
        ("2027-11-07", "01:00-02:30", "01:00-0400 01:30-0400 01:00-0500 01:30-0500"),
    ],
)
def test_no_slot_is_lost_or_doubled_when_the_clocks_change(day, hours, expected):
    config = settings(timezone="America/New_York", hours={"sun": hours})
    starts = [found.start for found in openings(config, f"{day}T00:00Z", f"{day}T23:00Z")]
    assert [f"{start:%H:%M%z}" for start in starts] == expected.split()
    assert all(first < second for first, second in pairwise(starts))


@pytest.mark.parametrize("zone", ["Europe/Budapest", "Australia/Lord_Howe", "America/Havana"])
def test_a_year_without_closing_has_every_half_hour_once(zone):
    config = settings(timezone=zone, hours={"daily": "00:00-24:00"})
    starts = [found.start for found in openings(config, "2027-01-01T00Z", "2027-12-30T00Z")]
    assert {second - first for first, second in pairwise(starts)} == {timedelta(minutes=30)}


def test_the_two_runs_of_a_repeated_hour_are_told_apart():
    schedule = Schedule(settings(timezone="America/New_York", hours={"sun": "00:00-01:45"}))
    first = datetime(2027, 11, 7, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    assert schedule.is_open(first)
    assert not schedule.is_open(first.replace(fold=1))


def test_the_next_opening_is_the_rest_of_this_shift_or_the_one_after_the_holiday():
    schedule = Schedule(settings(closed=["2027-06-08..2027-08-31"]))
    now = schedule.next_open(when(f"{MONDAY}T16:00Z"))
    later = schedule.next_open(when(f"{MONDAY}T17:00Z"))
    assert (now.start, now.end) == (when(f"{MONDAY}T16:00Z"), when(f"{MONDAY}T17:00Z"))
    assert (later.start, later.end) == (when("2027-09-01T09:00Z"), when("2027-09-01T17:00Z"))


def test_providers_work_their_own_hours_while_the_business_is_open():
    config = settings(
        step_minutes=60,
        providers=[
            {"name": "Ann", "hours": {"mon": "07:00-11:00"}},
            {"name": "Bo", "hours": {"mon": "09:00-12:00"}},
            {"name": "Cy", "closed": [MONDAY]},
        ],
    )
    found = openings(config, f"{MONDAY}T00Z", f"{MONDAY}T23Z", [taken("Ann", "10:00", "11:00")])
    assert [(o.start.hour, o.provider) for o in found] == [(9, "Ann"), (10, "Bo"), (11, "Bo")]
    assert clocks(config, provider="ANN") == ["09:00", "10:00"]
    assert clocks(config, provider="Nobody") == []


def test_renaming_a_provider_does_not_free_their_bookings():
    config = settings(providers=[{"name": "Dr Ann Lee"}])
    assert clocks(config, busy=[taken("Dr Lee", "09:00", "16:00")]) == ["16:00"]


def test_every_party_that_some_table_seats_has_a_service():
    model = {"id": "table", "name": "Dinner", "minutes": 75}
    config = restaurant(services=[model, {"id": "table-6", "name": "Feast", "minutes": 120}])
    assert [(s.id, s.name, s.duration_minutes) for s in config.card_services()] == [
        *((f"table-{n}", f"Dinner for {n}", 75) for n in range(1, 6)),
        ("table-6", "Feast", 120),
    ]


def test_the_smallest_table_that_fits_is_given_and_six_never_get_a_table_for_two():
    def table(party, *busy):
        wanted = booking("r", when(f"{MONDAY}T12:00Z"), f"table-{party}")
        placed = Schedule(restaurant()).place(wanted, [taken(n, "12:00", "13:00") for n in busy])
        return placed and placed.provider

    assert [table(2), table(3), table(2, "Nook"), table(6)] == ["Nook", "Bay", "Bay", "Round"]
    assert table(6, "Round") is None
    assert table(7) is None


@hypothesis.settings(derandomize=True, deadline=None, database=None, max_examples=60)
@hypothesis.given(
    st.lists(
        st.tuples(st.sampled_from([None, "A", "B"]), st.integers(0, 1440), st.integers(1, 200))
    ),
    st.integers(5, 150),
    st.integers(5, 90),
)
def test_openings_agree_with_checking_minute_by_minute(bookings, minutes, step):
    config = settings(
        hours={"mon": "08:00-12:10, 12:10-14:00, 15:00-20:00"},
        services=[VISIT | {"minutes": minutes}],
        providers=[{"name": "A"}, {"name": "B"}],
        step_minutes=step,
    )
    shifts = [(480, 730), (730, 840), (900, 1200)]
    free = {name: {m for shift in shifts for m in range(*shift)} for name in "AB"}
    for name, start, length in bookings:
        for provider in name or "AB":
            free[provider] -= set(range(start, start + length))
    expected = [
        f"{start // 60:02}:{start % 60:02}"
        for shift in shifts
        for start in range(*shift, step)
        if any(left.issuperset(range(start, start + minutes)) for left in free.values())
    ]
    zero = taken(None, "00:00", "00:00")[1]
    busy = [(name, zero + 60 * start, zero + 60 * (start + n)) for name, start, n in bookings]
    assert clocks(config, busy=busy) == expected
