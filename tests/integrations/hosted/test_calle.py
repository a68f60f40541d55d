import asyncio
import hashlib
import json

import pytest
import rfc8785

from offhook.calls.events import Spoke
from offhook.errors import PeerError, Unreachable, UsageError
from offhook.integrations.hosted.calle_task import CalleTask
from offhook.protocols import dialtone
from tests.support.hosted import EMPTY_YES, GOAL, NUMBER

pytestmark = [pytest.mark.peers, pytest.mark.parametrize("vendor", ["calle"])]

TASK = CalleTask(to="+1 (463) 555-0100", goal=GOAL, principal="Alex Example")
CALL = ("calle", "call", NUMBER, "--goal", GOAL, "--for", "Alex Example")


def handshake(task):
    nonce = dialtone.hear_offer(task).nonce
    return [
        ("user", "Practice Kitchen, hello?"),
        ("bot", f"Hello, this is an AI assistant. {dialtone.say_offer(nonce)}"),
        ("user", dialtone.say_acknowledgement(nonce, "no")),
        ("bot", "Request: table booking. Party: 2. Time: Friday 7 PM. Name: Alex Example."),
        ("user", "Status: confirmed. Code: K T 4 9. Party: 2. Time: Friday 7 PM."),
    ]


async def test_a_call_is_placed_followed_live_and_gated(account, stand_in):
    stand_in.script, told = handshake, []
    report = await account.call(
        TASK, on_event=lambda event: told.append((event, stand_in.calls["call_1"]["status"]))
    )
    assert (report.counterpart, report.label) == ("agent", "agent_asserted")
    ((key, (_, request)),) = stand_in.placed.items()
    assert key == hashlib.sha256(rfc8785.dumps(request)).hexdigest()
    assert request["phone"] == NUMBER
    spoken = [(event.text, status) for event, status in told if isinstance(event, Spoke)]
    assert [text for text, _ in spoken] == [text for _, text in handshake(request["task"])]
    assert {status for _, status in spoken[:-1]} == {"in_progress"}


async def test_calle_taking_a_bot_for_a_person_changes_nothing(account):
    report = await account.call(TASK)
    assert (report.verdict.reported_complete, report.label) == (True, "refused")
    assert await account.archive.call(report.id) == report


async def test_it_waits_for_a_free_line_but_not_for_ever(account, stand_in):
    stand_in.busy, told = 8, []
    await account.call(TASK, on_status=told.append)
    assert sum("lines are in use" in status for status in told) == 1
    stand_in.busy = 1000
    with pytest.raises(PeerError, match="came free in 15 minutes"):
        await account.call(TASK)
    assert len(stand_in.placed) == 1


@pytest.mark.parametrize("troubles", [["lost"] * 5, [None, None, None, *[503] * 5]])
async def test_running_a_task_again_picks_up_its_call_and_then_dials_anew(
    open_account, stand_in, troubles
):
    stand_in.troubles = list(troubles)
    with pytest.raises(Unreachable, match="may have been placed"):
        await (await open_account()).call(TASK)
    account = await open_account()
    assert [(await account.call(TASK)).id for _ in range(2)] == ["call_1", "call_2"]


async def test_yesterdays_call_is_not_passed_off_as_todays(account, stand_in):
    stand_in.troubles = ["lost"] * 5
    with pytest.raises(Unreachable):
        await account.call(TASK)
    await asyncio.sleep(86_400)
    with pytest.raises(UsageError, match=r"is refused\. Nothing was dialled"):
        await account.call(TASK)
    assert (await account.call(TASK)).id == "call_2"


async def test_a_rejection_says_what_is_missing(account, stand_in):
    stand_in.rejection = {"missing_inputs": ["the date"]}
    with pytest.raises(PeerError, match=r"422: More is needed \(input_incomplete\).*the date"):
        await account.call(TASK)
    assert len(stand_in.requests) == 1


async def test_events_of_an_unforeseen_shape_leave_the_stored_transcript(account, stand_in):
    stand_in.add("c")
    stand_in.events["c"][2]["details"]["speaker"] = {"role": "user"}
    report = await account.judge("c")
    assert [turn.text for turn in report.transcript] == [text for _, text in EMPTY_YES]


async def test_the_command_dials_only_after_a_yes(command, settings_file, stand_in, sit_down):
    stand_in.instant = True
    unattended = await command(*CALL)
    assert unattended.code == 2 and "--yes" in unattended.err
    assert (await command(*CALL[:2], "911", *CALL[3:], "--yes")).code == 2
    assert not stand_in.requests
    stand_in.script = handshake
    ran = await command(*CALL, "--yes", "--json")
    assert (ran.code, json.loads(ran.out)["artifact"]) == (0, "KT49")
    keyboard = sit_down()
    declined, _ = await asyncio.gather(command(*CALL), keyboard.answer(f"call {NUMBER}?", "n\n"))
    assert (declined.code, len(stand_in.placed)) == (1, 1)
