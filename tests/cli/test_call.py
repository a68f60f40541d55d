import asyncio
import json
from datetime import date, datetime, timedelta

import msgspec
import pytest

from offhook import Availability, Cancel, Extension, Handoff, Quote, Reschedule, open_node
from offhook.cli.ui.display import download_bar
from offhook.cli.ui.tasks import TaskFlags, read_tasks
from offhook.cli.ui.typed import read_money, read_when
from offhook.errors import InputError
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.server.config import Config
from tests.support.commands import NUMBER, SALON
from tests.support.meddling import rewrite
from tests.support.network import free_port


async def book(command):
    ran = await command("call", NUMBER, "--book", "haircut", "--yes", "--json")
    assert ran.code == 0, ran
    return json.loads(ran.out)["outcomes"][0]["reference"]


async def test_two_trials_book_with_no_editing_and_show_a_receipt(command, salon):
    day = clock.now().date() + timedelta(days=3)

    ran = await command("call", "+1 463 555 0100", "--book", "Haircut ", "--at", f"{day} 3pm", "-y")

    assert ran.code == 0, ran
    assert "keys #114635550100#" in ran.err
    assert "both signatures hold" in ran.out
    (receipt,) = await salon.archive.receipts()
    assert receipt["details"]["start"].startswith(f"{day}T15:00")


async def test_a_choice_may_be_typed_in_any_case(command, salon):
    when = "--day", "FRI", "--time-of-day", "Afternoon"
    ran = await command("call", NUMBER, "--book", "haircut", *when, "--yes", "--json")
    summary = json.loads(ran.out)["outcomes"][0]["summary"]
    assert "Friday" in summary and " PM" in summary


async def test_a_time_that_is_not_free_exits_1(command, salon):
    night = f"{clock.now().date() + timedelta(days=3)} 03:00"
    ran = await command("call", NUMBER, "--book", "haircut", "--at", night, "--yes")
    assert (ran.code, "Not done" in ran.out) == (1, True)


async def test_a_trial_business_that_is_not_running_is_named_as_the_cause(command, salon):
    await command("init", "business", "newer", *SALON, "--port", free_port())
    ran = await command("call", NUMBER, "--book", "haircut", "--yes")
    assert (ran.code, "offhook serve" in ran.err) == (2, True)


async def test_a_booking_of_unknown_outcome_is_repeated_only_despite_that_call(command, salon):
    booking = "call", NUMBER, "--book", "haircut", "--yes", "--json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(salon.identity, "seal", salon.identity.seal)  # put back on leaving
        rewrite(salon, "receipt", lambda receipt: receipt["details"].update(service="shave"))
        first = json.loads((await command(*booking)).out)
    assert first["outcomes"][0]["status"] == "unknown"

    for flags in [], ["--despite", "c_other"]:
        refused = await command(*booking, *flags)
        assert (refused.code, first["id"] in refused.err) == (2, True), refused
    assert len(await salon.archive.receipts()) == 1

    assert (await command(*booking, "--despite", first["id"])).code == 0


async def test_a_booking_that_was_never_printed_is_told_by_the_next_call(
    command, salon, monkeypatch
):
    booking = "call", NUMBER, "--book", "haircut", "--yes"
    with monkeypatch.context() as patch:
        patch.setattr("offhook.cli.commands.call.show_report", lambda report: 1 / 0)
        await command(*booking)

    again = await command(*booking)

    (receipt,) = await salon.archive.receipts()
    assert (again.code, receipt["reference"] in again.err) == (2, True)
    assert [(await command(*booking)).code for _ in range(2)] == [0, 0]


async def test_nobody_is_rung_without_a_yes(command, salon, sit_down):
    ran = await command("call", NUMBER, "--book", "haircut")
    assert (ran.code, "--yes" in ran.err) == (2, True)

    keyboard = sit_down()
    calling = asyncio.create_task(command("call", NUMBER, "--book", "haircut"))
    await keyboard.answer("[y/N]", "\n")
    assert (await calling).code == 1
    assert await salon.archive.receipts() == []


async def test_the_yes_flag_approves_no_cancellation(command, salon):
    reference = await book(command)
    ran = await command("call", NUMBER, "--cancel", reference, "--yes")
    assert (ran.code, "50.00 USD" in ran.err) == (1, True)
    assert await salon.desk.lookup(reference)


@pytest.mark.parametrize(("typed", "code"), [("Yes\n", 0), ("\n", 1), ("\x04", 1)])
async def test_only_a_yes_typed_after_the_terms_approves(command, salon, sit_down, typed, code):
    reference = await book(command)
    keyboard = sit_down()
    keyboard.type("y\n")
    calling = asyncio.create_task(command("call", NUMBER, "--cancel", reference, "--yes"))
    await keyboard.answer("Approve?", typed)

    assert (await calling).code == code
    assert "50.00 USD" in keyboard.seen
    assert bool(await salon.desk.lookup(reference)) == bool(code)


async def test_a_delegation_revoked_during_its_call_cancels_nothing(command, salon, sit_down):
    reference = await book(command)
    keyboard = sit_down()
    calling = asyncio.create_task(command("call", NUMBER, "--cancel", reference, "--yes"))
    await keyboard.answer("Approve?", "")
    listed = await command("delegations", "list", "--json")
    (newest,) = [d for d in map(json.loads, listed.out.splitlines()) if "cancel" in d["scope"]]
    assert (await command("delegations", "revoke", newest["id"])).code == 0
    keyboard.type("y\n")

    assert (await calling).code == 1
    assert await salon.desk.lookup(reference)
    assert (await command("delegations", "revoke", "d_0")).code == 1


async def test_it_calls_beside_our_own_server_but_not_beside_another(command, salon, home):
    config = load(home / "offhook.toml", Config)
    async with open_node(config):
        await book(command)
    async with open_node(msgspec.structs.replace(config, data=home / "other")):
        ran = await command("call", NUMBER, "--book", "haircut", "--yes")
    assert (ran.code, "someone else's" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "what the call is for"),
        (["--cancel", "ABC", "--on", "2030-03-14"], "--on does not go"),
        (["--book", "cut", "--at", "2030-03-14"], "no time of day"),
        (["--book", "cut", "--at", "2030-03-14 10:00", "--on", "2030-03-14"], "Give one of"),
        (["--cancel", ""], "is empty"),
        (["--availability", "cut", "--count", "0"], "more than 0"),
        (["--book", "cut", "--party", "2.5"], "whole number"),
        (["--quote", "A fence", "--quantity", "1.000"], "in one way"),
        (["--book", "cut", "--day", "Someday"], "Choose from"),
        (["--extension", "x-a-b", "--request", "[]"], "JSON object"),
        (["--book", "cut", "--for", "Sam Example"], "--contact"),
    ],
)
async def test_a_mistake_in_the_flags_is_named(command, flags, said):
    ran = await command("call", NUMBER, "--yes", *flags)
    assert (ran.code, said in ran.err) == (2, True), ran


def test_flags_become_tasks_in_a_fixed_order():
    flags = TaskFlags(
        handoff="join_principal",
        hold_seconds=30,
        extension="x-a-b",
        request='{"n": 1}',
        cancel="B",
        reschedule="A",
        quote="A fence",
        accept=True,
        availability="cut",
        on="2030-03-14",
        day=["thu"],
    )
    times = {"earliest": date(2030, 3, 14), "latest": date(2030, 3, 14), "days": ("thu",)}
    assert read_tasks(flags) == [
        Availability("cut", **times),
        Quote("A fence", accept=True),
        Reschedule("A", **times),
        Cancel("B"),
        Extension("x-a-b", {"n": 1}),
        Handoff("join_principal", hold_budget_seconds=30),
    ]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" 2030-03-04 2:30 PM", "2030-03-04T14:30"),
        ("2030-03-04 3 P.M.", "2030-03-04T15:00"),
        ("2030/3/4 12am", "2030-03-04T00:00"),
        ("2030-03-04 02:30", "2030-03-04T02:30"),
        ("2030-03-04T14:30:00z", "2030-03-04T14:30Z"),
        ("2030-03-04 14:30 -05:00", "2030-03-04T19:30Z"),
    ],
)
def test_a_time_is_read_as_people_type_it(typed, meant):
    assert read_when(typed) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    "typed",
    ["03/04/2030", "tomorrow", "2030-03-04 2:30", "2030-03-04 10", "2030-03-04 14pm", "2030-02-30"],
)
def test_a_time_that_could_mean_two_things_or_none_is_refused(typed):
    with pytest.raises(InputError):
        read_when(typed)


@pytest.mark.parametrize("typed", ["$50", "1,250 EUR", "1.250 EUR", "50"])
def test_so_is_such_an_amount(typed):
    with pytest.raises(InputError):
        read_money(typed)


def test_the_download_bar_shows_only_when_there_is_a_download(capsys):
    with download_bar():
        pass
    assert capsys.readouterr().err == ""
    with download_bar() as progress:
        progress(1_000_000, 2_000_000)
        progress(2_000_000, 2_000_000)
    assert "2.0/2.0 MB" in capsys.readouterr().err


async def test_a_goal_in_plain_words_that_is_a_booking_goes_over_atep(command, salon):
    ran = await command("call", NUMBER, "--goal", "Book a haircut", "--voicemail", "--yes")
    assert (ran.code, "Done: receipted" in ran.out) == (0, True), ran
