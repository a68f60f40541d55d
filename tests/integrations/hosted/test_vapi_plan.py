"""Vapi answers 400 for anything older than the account's plan keeps."""

import asyncio
from datetime import timedelta

import pytest

from offhook.errors import PeerError
from offhook.integrations.hosted.history import Unjudged
from tests.support.hosted import ago

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("vendor", ["vapi"])]


async def fetch(account, since=None):
    return [result async for result in account.fetch(since)]


async def test_an_unfinished_call_that_outlives_the_plan_is_reported_once(account, stand_in):
    stand_in.plan = timedelta(days=14)
    stand_in.add("stuck", at=ago(days=13, hours=23), finished=False)
    assert await fetch(account, ago(days=13, hours=23, minutes=30)) == [Unjudged("stuck")]
    await asyncio.sleep(7200)
    stand_in.add("new")
    new, stuck = await fetch(account)
    assert (new.id, stuck.id) == ("new", "stuck") and "retention window" in stuck.problem
    assert await fetch(account) == []


@pytest.mark.parametrize("days", [14, 13.3])
async def test_a_fetch_from_before_the_plan_takes_what_is_left_and_says_so(account, stand_in, days):
    stand_in.plan = timedelta(days=days)
    stand_in.add("kept", at=ago(days=13))
    stand_in.add("lost", at=ago(days=20))
    kept, gap = await fetch(account, ago(days=30))
    assert kept.id == "kept"
    assert gap.id.startswith("Calls before 20") and "14 days" in gap.problem
    assert await fetch(account) == []


async def test_any_other_400_stops_the_fetch(account, stand_in):
    stand_in.troubles = [400]
    with pytest.raises(PeerError, match="400"):
        await fetch(account, ago(days=1))
