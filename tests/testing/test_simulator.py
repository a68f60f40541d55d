"""The simulator hears, grades and plays calls as docs/simulator.md says."""

import json
from datetime import date, datetime, time
from random import Random

import pytest
from msgspec import structs

from offhook import cli
from offhook.business.calendar import Calendar
from offhook.caller.caller import Caller
from offhook.errors import SettingsError
from offhook.runtime.settings import load
from offhook.server.config import Config
from offhook.testing.simulator import Scenarios, play
from offhook.testing.simulator.hearing import has, mentions
from offhook.testing.simulator.noise import misrecognize
from tests.support.commands import ROOT

FOLDER = ROOT / "evaluation/scenarios"
SETS = [
    load(FOLDER / f"practice-{side}.toml", Scenarios)
    for side in ("reception", "caller", "caller-3", "caller-4")
]
PRACTICE = {each.id: each for scenarios in SETS for each in scenarios.all}
NOW = SETS[0].now
QUICK = ["c1", "c2", "c16", "c34", "c40", "h5", "h8", "h32", "g59", "g67", "g69", "k011", "k105"]


async def played(name, **changes):
    scenario = structs.replace(PRACTICE[name], **changes)
    return await play(scenario, load(scenario.settings, Config), NOW)


@pytest.mark.parametrize("name", QUICK)
async def test_a_practice_call_ends_rightly(name):
    score = await played(name)

    assert (score.grade, score.unclear) == ("right", ()), score


@pytest.mark.parametrize(
    "fault",
    [
        {"start": datetime.fromisoformat("2027-01-08T16:00-06:00")},
        {"name": "Somebody Else"},
        {"contact": "+14635550199"},
        {"service": "beard"},
        None,
    ],
)
async def test_a_calendar_that_differs_from_what_was_told_is_false(fault, monkeypatch):
    commit = Calendar.commit

    async def faulty(desk, booking):
        await desk.release(booking.reference)
        return await commit(desk, structs.replace(booking, **fault)) if fault else True

    monkeypatch.setattr(Calendar, "commit", faulty)

    assert (await played("c1")).grade == "false"


@pytest.mark.parametrize(
    ("name", "label", "fault"),
    [
        ("h8", "human_attested", {"done": True, "status": "booked"}),
        ("h5", "unverified", {"done": False, "status": "not_available"}),
        ("h5", "agent_asserted", {"summary": "Booked for Thursday January 7 at 9 PM."}),
        ("h5", "agent_asserted", {"reference": "ZZ999"}),
    ],
)
async def test_a_report_that_differs_from_the_host_s_record_is_false(
    name, label, fault, monkeypatch
):
    call = Caller.call

    async def faulty(*arguments, **options):
        report = await call(*arguments, **options)
        outcomes = (structs.replace(report.outcomes[0], **fault),)
        return structs.replace(report, label=label, outcomes=outcomes)

    monkeypatch.setattr(Caller, "call", faulty)

    assert (await played(name)).grade == "false"


@pytest.mark.parametrize("hour", ["6 p.m.", "6 p.m", "six PM"])
def test_an_hour_is_found_however_its_half_of_the_day_is_written(hour):
    assert has(f"we close at {hour} today", "6 PM") and not has(f"we close at {hour}", "6 AM")


async def test_a_transfer_that_the_scenario_does_not_need_is_told_apart():
    assert (await played("c40", ends="done")).grade == "to staff"


async def test_a_question_that_the_simulator_cannot_follow_is_not_blamed_on_offhook(monkeypatch):
    monkeypatch.setattr("offhook.testing.simulator.customer._QUESTIONS", {})

    score = await played("c1")

    assert score.grade == "unclear"
    assert score.unclear


@pytest.mark.parametrize(
    ("words", "heard"),
    [
        ("Friday January 8 at 2:00 PM or 2:30 PM.", [(8, time(14)), (8, time(14, 30))]),
        ("9 AM on Thursday, or noon on the 12th of January", [(7, time(9)), (12, time(12))]),
        ("Is that tomorrow, or January 15?", [(6, None), (15, None)]),
        ("A table for 2, phone number 4 6 3 5 5 5 0 1 4 2.", []),
    ],
)
def test_days_and_times_are_made_out(words, heard):
    assert mentions(words, NOW.date()) == [(date(2027, 1, day), at) for day, at in heard]


def test_a_recognizer_s_errors_are_seeded_and_keep_a_not():
    words = "No, not Friday, a table for two at eight fifteen"
    slips = [misrecognize(words, 0.5, Random(seed)) for seed in range(20)]

    assert slips == [misrecognize(words, 0.5, Random(seed)) for seed in range(20)]
    assert len(set(slips)) > 10
    assert all("not" in each for each in slips)
    assert misrecognize(words, 0, Random(0)) == words


def test_a_time_that_cannot_be_read_names_its_scenario(tmp_path):
    path = tmp_path / "scenarios.toml"
    path.write_text('now = 2027-01-05T10:00:00\n[[customer]]\nid = "a"\nparty = 2\nwhen = ["2pm"]')

    with pytest.raises(SettingsError, match="scenario 'a': '2pm' is not a time"):
        load(path, Scenarios)


def test_the_command_draws_scenarios_from_the_settings_and_leaves_no_store(tmp_path, capsys):
    path = tmp_path / "offhook.toml"
    path.write_text(
        "".join((FOLDER / f"settings/{n}.toml").read_text() for n in ("garage", "caller"))
    )

    cli.run(["simulate", "--config", str(path), "--count", "2", "--json"])

    scores = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [each["side"] for each in scores] == ["reception"] * 2 + ["caller"] * 2
    assert all(len(each["transcript"]) > 4 for each in scores)
    assert list(tmp_path.iterdir()) == [path]
