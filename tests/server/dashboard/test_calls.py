import asyncio
import dataclasses
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import offhook
from offhook.calls.events import Spoke
from offhook.calls.tasks import Book, Cancel
from offhook.calls.transcript import Turn
from offhook.conversation.ongoing import in_view, roll_call
from offhook.conversation.records.archive import Archive, ArchiveSearch
from offhook.conversation.timeline import Timeline
from offhook.runtime import clock
from offhook.server.dashboard.replay import replay_of
from offhook.testing.practice import PEERS
from offhook.verdict.report import report_of
from tests.server.dashboard.scene import CONFIRMED, keep_call, open_scene
from tests.support import needs

ROOT = Path(__file__).parents[3]
VOICEMAIL = (Turn("them", "Please leave a message after the tone."),)


def listed(page):
    return re.findall('name="call" value="[^/]*/([^"]*)"', page.text)


def marked(text):
    return re.findall(r'<li class="speech \w+ rests".*?<bdi>(.*?)</bdi>', text, re.S)


@pytest.mark.peers
async def test_the_list_filters_and_says_how_many_of_a_platforms_claims_count(world):
    needs.module("vapi")
    vapi = {"api_key": "key", "api_url": "http://127.0.0.1:9"}
    scene = await open_scene(world, host_tables={"vapi": vapi})
    good = await keep_call(scene.host, "hosted:vapi", "good", ago=1, peer="Luigi's")
    await keep_call(scene.host, "hosted:vapi", "empty", VOICEMAIL, ago=2)
    await keep_call(scene.host, "salon", "other", VOICEMAIL, ago=3)
    operator = await scene.visitor(scene.host)

    page = await operator.get("/dashboard")

    assert good.done and listed(page) == ["good", "empty", "other"]
    assert re.search(r"Vapi</p>\s*<p><[^>]*>1</span> of 2 claimed", page.text)
    for query, expected in {
        "label=unverified": ["empty", "other"],
        "counterpart=human": ["good"],
        "result=overclaimed": ["empty", "other"],
        "result=counts": ["good"],
        "owner=salon": ["other"],
        "q=LUIGI": ["good"],
        "q=%25": [],
        "q=%00_": [],
        "before=x&label=%00": ["good", "empty", "other"],
    }.items():
        assert listed(await operator.get(f"/dashboard?{query}")) == expected, query


async def test_pages_of_calls_that_started_together_lose_and_repeat_none(scene):
    for n in range(60):
        await keep_call(scene.host, ("salon", "business")[n % 2], f"c{n}", VOICEMAIL, ago=n // 20)
    operator = await scene.visitor(scene.host)

    first = await operator.get("/dashboard")
    second = await operator.get(first.link("Older"))

    assert len(listed(first)) == 50 and "Older" not in second.text
    assert sorted(listed(first) + listed(second)) == sorted(f"c{n}" for n in range(60))


async def test_calls_are_searched_alike_on_each_store(runtime):
    archive, node = await Archive.open(runtime.store, "caller"), SimpleNamespace(runtime=runtime)
    await keep_call(node, "caller", "a", peer="Café 100%", ago=5)
    await keep_call(node, "caller", "b", peer="Café 1000")

    newer, older = await archive.find_calls(ArchiveSearch("CAFÉ"), 10)

    assert await archive.find_calls(ArchiveSearch("100%"), 10) == [older]
    assert await archive.find_calls(ArchiveSearch(counterpart="human", before=newer), 10) == [older]


async def test_an_answered_call_is_found_by_what_its_later_receipt_says(scene):
    report = await scene.call(Book("check-up"))
    await asyncio.sleep(5)
    staff = await scene.visitor(scene.host, "business")

    for text in ("alex", report.outcomes[0].reference):
        page = await staff.get(f"/dashboard?q={text}")
        assert len(listed(page)) == 1 and "Alex Example" in page.text
    replay = await staff.get(page.link("<bdi>Alex"))
    signed = re.findall(r"Signed <code><bdi>(\w+)", replay.text)
    logged = [envelope["type"] for envelope in report.bundle["log"]]
    assert signed[: len(logged) + 1] == [*logged, "receipt"]


async def test_a_call_that_changed_nothing_says_in_order_what_was_asked(scene):
    async def no(question):
        return False

    reference = (await scene.call(Book("scan"))).outcomes[0].reference
    await scene.call(Cancel(reference), approver=no)
    await asyncio.sleep(5)
    staff, operator = (
        await scene.visitor(scene.host, "business"),
        await scene.visitor(scene.platform),
    )

    calls = await staff.get("/dashboard?label=unverified")
    replay = (await staff.get(calls.link("<bdi>Alex"))).words

    assert f"They asked to cancel booking {reference}." in calls.words
    steps = ["Connected", "Signed hello", "Signed bound", "Bound:", "Signed delegation"]
    steps += ["Signed release_ack", "Released:", "Signed intent Asked to cancel"]
    steps += ["Signed error It needed the principal's approval"]
    assert sorted(steps, key=replay.index) == steps
    assert replay.index("Signed release") < replay.index("Call ended")
    assert "mandate_required" not in (replay + (await operator.get("/dashboard")).words).lower()


async def replay_of_a_bot(world, **platform):
    scene = await open_scene(world, platform=platform)
    world.network.phone("+14635550111").answer_with(PEERS["bot"])
    at = clock.now().replace(hour=19, minute=0, second=0, microsecond=0, tzinfo=None)
    report = await scene.platform.caller.call("+14635550111", Book("table", party=2, at=at))
    operator = await scene.visitor(scene.platform)
    return report, (await operator.get(f"/dashboard/replay?call=caller/{report.id}")).text


async def test_a_recorded_call_marks_the_turn_that_its_verdict_rests_on(world):
    report, text = await replay_of_a_bot(world, records=True)

    [turn] = marked(text)
    assert turn == report.transcript[report.verdict.rests_on].text
    assert "is booked" in turn or "confirmation code" in turn
    assert "were not kept" not in text


async def test_an_unrecorded_call_has_lanes_without_words_and_says_why(world):
    report, text = await replay_of_a_bot(world)

    assert text.count('<svg class="speech') >= len(report.transcript) > 2
    assert "were not kept" in text
    rows = re.findall(r'<li class="speech them rests" data-at="([0-9.]+)"', text)
    assert rows == [str(report.transcript[report.verdict.rests_on].start)]
    assert not any(turn.text[:15] in text for turn in report.transcript if turn.speaker == "them")


async def test_a_call_is_live_for_its_own_business_until_it_ends(scene):
    clinic, salon = [await scene.visitor(scene.host, key) for key in ("business", "salon")]
    operator = await scene.visitor(scene.platform)
    calling = asyncio.create_task(scene.call(Book("check-up")))
    await asyncio.sleep(6)

    assert "+14635550142" in (await clinic.get("/dashboard/live")).text
    assert "+14635550100" in (await operator.get("/dashboard/live")).text
    assert not (await salon.get("/dashboard/live")).words
    await calling
    await asyncio.sleep(5)
    assert not (await clinic.get("/dashboard/live")).words


async def test_a_call_on_another_node_shows_only_the_words_that_it_will_keep(scene, new_runtime):
    timeline, bus, recorded = Timeline(), scene.host.runtime.bus, [False]
    timeline.add(Spoke, "us", 0.0, "Hello.")
    timeline.add(Spoke, "them", 0.0, "My account is 4417.")
    staff = await scene.visitor(scene.host, "salon")

    async with new_runtime("elsewhere") as other:
        call = dataclasses.replace(other, bus=bus), "salon", timeline, "inbound", "+14635550177"
        async with in_view(*call, recorded=lambda: recorded[0]):
            text = (await staff.get("/dashboard/live")).text
            assert "+14635550177" in text and "4417." not in text
            recorded[0] = True
            assert "4417." in (await staff.get("/dashboard/live")).text
    assert await roll_call(bus, ["salon"]) == []


def test_of_two_like_turns_with_no_times_only_the_decisive_one_is_marked():
    spoken = [*CONFIRMED[:3], Turn("us", "So that's two, Friday at seven?"), CONFIRMED[2]]
    turns = tuple(Turn(turn.speaker, turn.text) for turn in spoken)
    call = offhook.Transcript(turns=turns, goal="Book a table for two", reported_complete=True)
    verdict = offhook.judge(call)

    replay = replay_of(report_of(call, verdict, started_at=clock.now()))

    assert [n for n, entry in enumerate(replay.entries) if entry.rests] == [verdict.rests_on]


async def test_the_accuracy_page_has_the_figures_of_the_generated_evaluation(scene):
    report = (ROOT / "docs" / "evaluation.md").read_text("utf-8")

    page = await (await scene.visitor(scene.host, "salon")).get("/dashboard/accuracy")

    shares = re.findall(r"\| [0-9.]+% \(([0-9]+) of ([0-9]+)\)(?= \|)", report)
    assert shares and shares == re.findall(r'value="([0-9]+)" max="([0-9]+)"', page.text)
