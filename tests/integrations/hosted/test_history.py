import asyncio
import json

import pytest

from offhook.errors import PeerError, UsageError
from offhook.integrations.hosted.history import Unjudged
from tests.support.hosted import NUMBER, WITH_CODE, ago

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("vendor", ["vapi", "retell"])]

ANSWERED = [
    ("bot", "Practice Kitchen, how can I help?"),
    ("user", "Um, hi, can I book a table for two on Friday at 7 PM?"),
    ("bot", "Your table for two is confirmed for Friday at 7 PM."),
]


@pytest.fixture(autouse=True)
def small_pages(stand_in, vendor, monkeypatch):
    monkeypatch.setattr(f"offhook.integrations.hosted.{vendor}.PAGE_SIZE", 4)


async def fetch(account, since=None):
    return [result async for result in account.fetch(since)]


def add_calls(stand_in, count):
    """In pairs that share a moment, so that a page can end between them."""
    now = ago(hours=1)
    for number in range(count):
        stand_in.add(f"c{number}", at=now - (now - ago(hours=2)) * ((number + 1) // 2))


async def test_every_call_since_a_date_is_judged_once_across_pages(account, stand_in):
    add_calls(stand_in, 11)
    stand_in.add("older", at=ago(days=3))
    stand_in.troubles = [None, 429]
    found = await fetch(account, ago(days=1))
    assert sorted(report.id for report in found) == sorted(f"c{n}" for n in range(11))
    assert await account.archive.tally() == (11, 11, 0)


async def test_a_fetch_that_was_cut_short_carries_on_and_takes_in_newer_calls(
    open_account, stand_in
):
    add_calls(stand_in, 11)
    since, first = ago(days=1), []
    with pytest.raises(PeerError, match="503"):
        async for report in (await open_account()).fetch(since):
            first.append(report.id)
            if len(first) == 5:
                stand_in.troubles = [503] * 5
    await asyncio.sleep(3600)
    stand_in.add("new", at=ago(minutes=30))
    second = [report.id for report in await fetch(await open_account(), since)]
    assert {*first, *second} == set(stand_in.calls)
    assert len({*first} & {*second}) <= 2  # those at the moment where it stopped


async def test_a_later_fetch_takes_only_what_is_new_or_was_unfinished(account, stand_in):
    stand_in.add("done")
    stand_in.add("live", finished=False)
    stand_in.add("deleted", finished=False)
    assert Unjudged("live") in await fetch(account, ago(days=1))
    await asyncio.sleep(86_400)
    stand_in.add("live", WITH_CODE, at=ago(hours=25))
    stand_in.add("new")
    del stand_in.calls["deleted"]
    new, deleted, live = await fetch(account)
    assert (new.id, live.label) == ("new", "agent_asserted")
    assert "404" in deleted.problem
    assert await fetch(account) == []


async def test_an_inbound_booking_counts_only_if_the_bots_tool_made_it(account, stand_in):
    stand_in.add("made", ANSWERED, inbound=True, tool='{"success": true}')
    stand_in.add("failed", ANSWERED, inbound=True, tool='{"error": "calendar is down"}')
    reports = await fetch(account, ago(days=1))
    assert {each.id: each.done for each in reports} == {"made": True, "failed": False}
    assert {(each.direction, each.peer) for each in reports} == {("inbound", NUMBER)}


async def test_a_claim_that_comes_after_the_call_ends_is_waited_for(account, stand_in):
    stand_in.add("c", at=ago(minutes=1))
    for key in "analysis", "call_analysis":
        stand_in.calls["c"].pop(key, None)
    assert await account.judge("c") is None
    await asyncio.sleep(600)
    assert (await account.judge("c")).verdict.reported_complete is None


@pytest.mark.parametrize(("days", "why"), [(None, "--since"), (-1, "future"), (400, "retention")])
async def test_a_start_that_makes_no_sense_is_refused(account, days, why):
    with pytest.raises(UsageError, match=why):
        await fetch(account, days and ago(days=days))


async def test_the_command_reports_an_unreadable_call_and_judges_the_rest(
    command, settings_file, stand_in, vendor
):
    stand_in.add("empty")
    stand_in.add("coded", WITH_CODE)
    stand_in.add("broken", [("user", ["not", "text"])])
    ran = await command(vendor, "fetch", "--since", f"{ago(days=2):%Y-%m-%d}", "--json")
    labels = {row["id"]: row["label"] for row in map(json.loads, ran.out.splitlines())}
    assert labels == {"empty": "refused", "coded": "agent_asserted"}
    assert ran.code == 2 and "error: broken: " in ran.err
    assert "2 were reported complete; 1 of those count" in ran.err
    assert [(await command(vendor, "judge", id)).code for id in ("coded", "empty")] == [0, 1]
