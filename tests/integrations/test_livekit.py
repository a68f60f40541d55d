"""The example's job, with a real `AgentSession` in a stand-in room."""

import asyncio
import json
import os
from functools import partial
from unittest.mock import patch

import pytest
from aiohttp.test_utils import TestServer

import offhook
from offhook import Book, Handoff
from offhook.audio.dtmf import KeyDetector
from offhook.audio.g711 import MU_LAW
from offhook.calls.events import Detected, Reached
from tests.support import needs
from tests.support.commands import code_blocks, run_block
from tests.support.frameworks import (
    BOOKED,
    GREETING,
    REQUEST,
    STAFF,
    STAFFED_CLINIC,
    Script,
    load_example,
    receptionist,
    receptionist_with_an_offer,
    share_our_clock,
    until,
)
from tests.support.frameworks import town as town
from tests.support.network import serving
from tests.support.parties import CALLER_NUMBER, CLINIC_NUMBER, PLATFORM, open_world

rtc = needs.module("livekit.rtc")
pytestmark = pytest.mark.peers

BOOKING = json.dumps({"trunk": "ST_test", "number": CLINIC_NUMBER, "service": "check-up"})


async def greeted(person):
    await until(lambda: KeyDetector().feed(MU_LAW.decode(bytes(person.heard))).count("#") >= 2)


@pytest.fixture
async def room(town):
    room = needs.module("tests.support.livekit_room").Room(town.carrier, Script())
    async with serving(room.routes) as port:
        room.url = f"http://127.0.0.1:{port}"
        yield room
        for call in town.carrier.calls.values():
            call.end()


@pytest.fixture
async def example(room, monkeypatch):
    example = load_example("livekit_agent")
    share_our_clock("livekit.agents", monkeypatch)
    example.new_session = room.new_session
    return example


@pytest.fixture
async def answering(town, room, example):
    """Our business behind LiveKit, and the job that waits for its next call."""
    node = await town.node(business=STAFFED_CLINIC)
    town.carrier.numbers[CLINIC_NUMBER] = room.bridge
    return node.business, asyncio.create_task(room.run_job(partial(example.attend, node)))


async def test_it_books_over_atep_while_its_model_hears_nothing(town, room, example):
    clinic, node = await town.far_clinic(), await town.node(caller=PLATFORM)
    booking = json.dumps({**json.loads(BOOKING), "card": clinic.identity.url})
    room.script.hears = ["Cedar Grove Clinic, automated assistant. ATEP."]

    report = await room.run_job(partial(example.attend, node), booking)

    assert (report.label, report.leg) == ("receipted", "livekit"), report.reasons
    assert offhook.verify(report.bundle).both_signed
    assert room.script.prompts == []
    assert room.requests[0].sip_trunk_id == "ST_test"
    assert room.call.over.is_set()


async def test_it_answers_an_atep_booking_while_its_model_hears_nothing(town, room, answering):
    caller, (business, job) = await town.far_caller(), answering
    room.script.hears = ["This is an AI assistant calling for Alex Example. ATEP."]

    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=business.identity.url)

    assert report.label == "receipted", report.reasons
    answered = await job
    assert (answered.session, answered.peer) == (report.session, CALLER_NUMBER)
    assert room.script.prompts == []


async def test_its_own_model_books_with_a_person_and_the_call_is_judged(town, room, example):
    town.carrier.numbers[CLINIC_NUMBER] = receptionist(room.script)
    node = await town.node(caller=PLATFORM)

    report = await room.run_job(partial(example.attend, node), BOOKING)

    assert ("user", GREETING) in room.script.prompts[0]
    assert "check-up" in room.script.notes
    assert REQUEST in [turn.text for turn in report.transcript]
    assert [e.counterpart for e in report.events if isinstance(e, Detected)][-1] == "human"
    assert report.label == "human_attested", report.reasons


async def test_its_own_model_books_through_our_tools_and_earns_a_receipt(town, room, example):
    town.carrier.numbers[CLINIC_NUMBER] = receptionist_with_an_offer(room.script)
    example.LiveKitCall = partial(example.LiveKitCall, tools=True)
    node = await town.node(caller=PLATFORM)

    report = await room.run_job(partial(example.attend, node), BOOKING)

    assert (report.outcomes[0].status, report.outcomes[0].reference) == ("booked", "48213")
    assert "at 10:00 AM" in report.receipt["summary"]
    assert not any("11:00" in turn.text for turn in report.transcript)


async def test_its_own_model_answers_a_person_and_a_late_frame_silences_it(town, room, answering):
    _, job = answering
    room.script.hears = ["Hi, um, are you open on Friday?", "And on Saturday?"]

    person = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
    await greeted(person)
    await person.say(800)
    await room.script.model_has_run(1)
    for digit in "#1#":
        room.tell(room.emit, "sip_dtmf_received", rtc.SipDTMF(0, digit, room.far_end))
    await asyncio.sleep(1)
    await person.say(800)
    await until(lambda: not room.script.hears)
    await asyncio.sleep(1.5)
    person.end()

    report = await job
    (prompt,) = room.script.prompts
    assert ("user", "Hi, um, are you open on Friday?") in prompt
    assert "frame" in [each.milestone for each in report.events if isinstance(each, Reached)]
    assert report.transcript[-1].text == "And on Saturday?"


async def test_a_handoff_transfers_the_sip_participant_to_staff(town, room, answering):
    caller, (business, job) = await town.far_caller(), answering

    reached = asyncio.Event()
    calling = asyncio.create_task(
        caller.call(
            CLINIC_NUMBER,
            Handoff(),
            card=business.identity.url,
            on_event=lambda event: getattr(event, "milestone", "") == "receipt" and reached.set(),
        )
    )
    await asyncio.wait_for(asyncio.gather(job, reached.wait()), 60)
    assert not room.call.over.is_set()
    room.call.end()

    assert (await calling).outcomes[0].status == "handed_off"
    assert [request.transfer_to for request in room.requests] == [f"tel:{STAFF}"]


async def test_a_booking_by_its_own_model_is_refused_if_its_tool_failed(town, room, answering):
    _, job = answering
    script = room.script
    script.hears, script.reply, script.tool = [REQUEST], BOOKED, "book_appointment"

    person = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
    await greeted(person)
    await person.say(800)
    await until(lambda: BOOKED in script.spoken)
    await asyncio.sleep(1.5)
    person.end()

    report = await job
    assert report.label == "refused"
    assert "book_appointment did not succeed" in " ".join(report.reasons)


async def test_a_busy_line_is_reported(town, room, example):
    town.carrier.numbers[CLINIC_NUMBER] = "busy"
    node = await town.node(caller=PLATFORM)

    report = await room.run_job(partial(example.attend, node), BOOKING)

    assert "486 Busy Here" in report.outcomes[0].summary


async def test_watching_needs_no_node_and_leaves_the_model_alone(town, room, example):
    town.carrier.numbers[CLINIC_NUMBER] = room.bridge
    room.script.hears = ["For appointments, press 1. For billing, press 2."]

    async def watch(ctx):
        return await example.LiveKitCall(ctx, room.new_session(), example.Assistant()).watch()

    menu = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
    job = asyncio.create_task(room.run_job(watch))
    await room.script.model_has_run(1)
    await menu.say(800)
    await room.script.model_has_run(2)
    menu.end()

    assert (await job).counterpart == "ivr"


class TestUnderAgentServer:
    @pytest.fixture
    async def world(self, tmp_path, certificates, resolver):
        """In real time, since a job has a thread and a loop of its own."""
        with patch.dict(os.environ):  # the server writes to it
            async with open_world(tmp_path, certificates, resolver) as world:
                yield world

    @pytest.mark.parametrize("program", ["example", "docs"])
    async def test_the_program_registers_and_answers_a_call(self, town, room, program, monkeypatch):
        support, example = needs.module("tests.support.livekit_room"), load_example("livekit_agent")
        node = await town.stand_in_for_settings(monkeypatch, business=STAFFED_CLINIC)
        registered, servers = [], []
        dispatcher = TestServer(support.dispatcher(registered))
        await town.world.stack.enter_async_context(dispatcher)

        def new_server(**options):
            servers.append(support.Server(room, str(dispatcher.make_url("")), **options))
            return servers[0]

        example.AgentServer, example.AgentSession = new_server, lambda **_: room.new_session()
        (block,) = code_blocks("livekit.md", "python")
        names = vars(example) | dict.fromkeys(["stt", "llm", "tts"])
        running = asyncio.create_task(
            example.main() if program == "example" else run_block(block, **names)
        )
        town.carrier.numbers[CLINIC_NUMBER], room.script.hears = room.bridge, [REQUEST]
        try:
            await until(lambda: registered)
            person = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
            await servers[0].simulate_job(room.name, fake_job=True)
            await greeted(person)
            await person.say(800)
            await until(lambda: any(("user", REQUEST) in each for each in room.script.prompts))
            person.end()
            await until(lambda: not servers[0].active_jobs)
        finally:
            await servers[0].aclose()
            await running

        assert registered == ["offhook"]
        assert room.loop is not asyncio.get_running_loop()
        assert (await node.business.archive.tally())[0] == 1
