"""The example's pipeline, behind Pipecat's own Twilio serializer."""

import asyncio
import re
import socket
from functools import partial

import pytest
import uvicorn
from starlette.responses import Response
from starlette.routing import Route

import offhook
from offhook import Book, Handoff
from offhook.calls.events import Detected, Reached
from offhook.errors import UsageError
from tests.support import needs
from tests.support.commands import code_blocks, run_block
from tests.support.frameworks import (
    BOOKED,
    GREETING,
    PATIENCE_SECONDS,
    REQUEST,
    STAFFED_CLINIC,
    Script,
    load_example,
    receptionist,
    receptionist_with_an_offer,
    share_our_clock,
    until,
)
from tests.support.frameworks import town as town
from tests.support.network import free_port, serving
from tests.support.parties import CALLER_NUMBER, CLINIC_NUMBER, PLATFORM

needs.module("pipecat")
pytestmark = pytest.mark.peers


def scripted_services(script, segmented=False):
    from pipecat.frames import frames
    from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
    from pipecat.services.llm_service import LLMService
    from pipecat.services.stt_service import SegmentedSTTService, STTService
    from pipecat.services.tts_service import TTSService
    from pipecat.turns.user_stop import SpeechTimeoutUserTurnStopStrategy
    from pipecat.turns.user_turn_strategies import UserTurnStrategies

    class Recognizer(STTService):
        async def run_stt(self, audio):
            for text in script.recognize(audio, self.sample_rate):
                yield frames.TranscriptionFrame(text, "", "", finalized=True)

    class SegmentedRecognizer(SegmentedSTTService):
        async def run_stt(self, audio):
            yield frames.TranscriptionFrame(script.hears.pop(0), "", "")

    class Model(LLMService):
        async def process_frame(self, frame, direction):
            await super().process_frame(frame, direction)
            if not isinstance(frame, frames.LLMContextFrame):
                return await self.push_frame(frame, direction)
            script.prompts.append([(m["role"], m.get("content")) for m in frame.context.messages])
            if script.calls:
                name, arguments = script.calls.pop(0)
                call = frames.FunctionCallFromLLM(
                    name, str(len(script.calls)), arguments, frame.context
                )
                return await self.run_function_calls([call])
            if script.tool:
                result = {"function_name": script.tool, "tool_call_id": "1", "arguments": {}}
                await self.broadcast_frame(frames.FunctionCallResultFrame, **result, result="ok")
            await self.push_frame(frames.LLMFullResponseStartFrame())
            await self.push_frame(frames.LLMTextFrame(script.reply))
            await self.push_frame(frames.LLMFullResponseEndFrame())

    class Voice(TTSService):
        async def run_tts(self, text, context_id):
            audio = script.synthesize(text, self.sample_rate)
            yield frames.TTSAudioRawFrame(audio, self.sample_rate, 1, context_id=context_id)

    turns = UserTurnStrategies(stop=[SpeechTimeoutUserTurnStopStrategy()])
    return (
        (SegmentedRecognizer if segmented else Recognizer)(ttfs_p99_latency=0.1),
        LLMUserAggregatorParams(user_turn_strategies=turns),
        Model(),
        Voice(push_start_frame=True, push_stop_frames=True, sample_rate=24000),
    )


class Bot:
    def __init__(self, town, example, twilio, url):
        self.town, self.example, self.twilio, self.url = town, example, twilio, url
        self.script = Script()
        example.services = lambda: scripted_services(self.script)

    async def place(self, *tasks, **options):
        caller = (await self.town.node(caller=PLATFORM)).caller
        place = self.example.place
        return await place(caller, self.twilio, self.url, CLINIC_NUMBER, *tasks, **options)

    async def expect_a_call(self):
        from offhook.integrations.pipecat import PipecatCall
        from offhook.integrations.twilio.calls import stream_to

        async def webhook(request):
            return Response(stream_to(f"{self.url}/stream/in"))

        routes = [Route("/", webhook, methods=["POST"])]
        port = await self.town.world.stack.enter_async_context(serving(routes))
        self.town.carrier.numbers[CLINIC_NUMBER] = f"http://127.0.0.1:{port}/"
        call = self.example.expected["in"] = PipecatCall()
        return call

    async def answer(self):
        business = (await self.town.node(business=STAFFED_CLINIC)).business
        call = await self.expect_a_call()
        return business, asyncio.create_task(call.answer(business, caller=CALLER_NUMBER))


@pytest.fixture
async def bot(town, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    from offhook.integrations.twilio.calls import TwilioCalls

    example = load_example("pipecat_caller")
    scripted_services(Script())  # for its imports
    share_our_clock("pipecat", monkeypatch)
    server = uvicorn.Server(uvicorn.Config(example.app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        serving_task = asyncio.create_task(server.serve([listener]))
        async with TwilioCalls(town.carrier.settings(CALLER_NUMBER)) as twilio:
            yield Bot(town, example, twilio, url)
        for call in town.carrier.calls.values():
            call.end()
        server.should_exit = True
        await serving_task


async def test_it_books_over_atep_while_its_model_hears_nothing(town, bot, monkeypatch, capsys):
    clinic, example = await town.far_clinic(), bot.example
    node = await town.stand_in_for_settings(monkeypatch, caller=PLATFORM)
    for name, value in town.carrier.table(CALLER_NUMBER).items():
        monkeypatch.setenv(f"TWILIO_{name.upper()}", value)
    example.TwilioSettings = partial(example.TwilioSettings, api_url=town.carrier.url)
    example.PORT = free_port()
    bot.script.hears = ["Cedar Grove Clinic, automated assistant. ATEP."]

    url = f"ws://127.0.0.1:{example.PORT}"
    await example.main(url, CLINIC_NUMBER, "check-up", clinic.identity.url)

    printed = capsys.readouterr().out
    assert printed.startswith("receipted: Booked: Check-up"), printed
    assert offhook.verify(
        await node.caller.platform.archive.bundle(printed.split()[-1])
    ).both_signed
    assert "Alex Example" in bot.script.spoken[0]
    assert bot.script.prompts == []
    await until(town.end_that_dialled(CLINIC_NUMBER).over.is_set)


async def test_the_program_in_the_docs_books_on_a_call_that_is_up(town, bot, monkeypatch):
    (shown,), example = code_blocks("../README.md", "python"), bot.example
    program = code_blocks("pipecat.md", "python")[0]
    clinic, ran = await town.far_clinic(), asyncio.Future()
    node = await town.stand_in_for_settings(monkeypatch, caller=PLATFORM)
    node.caller.cards[CLINIC_NUMBER] = clinic.identity.url

    async def run_the_program(_, transport):
        stt, turns, llm, tts = example.services()
        user, assistant = example.LLMContextAggregatorPair(example.LLMContext(), user_params=turns)
        services = {"stt": stt, "user": user, "llm": llm, "tts": tts, "assistant": assistant}
        runner = example.WorkerRunner(handle_sigint=False)
        names = vars(example) | services
        ran.set_result(await run_block(program, **names, transport=transport, runner=runner))

    example.bot, example.expected["docs"] = run_the_program, object()
    await bot.twilio.ring(CLINIC_NUMBER, example.stream_to(f"{bot.url}/stream/docs"))

    report = (await asyncio.wait_for(ran, PATIENCE_SECONDS))["report"]
    assert (report.label, report.leg) == ("receipted", "pipecat"), report.reasons
    assert shown in program


async def test_it_answers_an_atep_booking_while_its_model_hears_nothing(town, bot):
    caller, (business, answering) = await town.far_caller(), await bot.answer()
    default_rates = bot.example.PipelineParams()  # so that the tones are resampled both ways
    bot.example.PipelineParams = lambda **_: default_rates
    bot.script.hears = ["This is an AI assistant calling for Alex Example. ATEP."]

    report = await caller.call(CLINIC_NUMBER, Book("check-up"), card=business.identity.url)

    assert report.label == "receipted", report.reasons
    assert (await answering).session == report.session
    assert bot.script.prompts == []


async def test_its_own_model_books_with_a_person_and_the_call_is_judged(town, bot):
    town.carrier.numbers[CLINIC_NUMBER] = receptionist(bot.script)
    events = []

    report = await bot.place(Book("check-up"), on_event=events.append)

    assert ("user", GREETING) in bot.script.prompts[0]
    assert re.search("Still to ask for: .*check-up.*Alex Example", bot.script.notes)
    assert [turn.speaker for turn in report.transcript[:4]] == ["them", "us", "us", "them"]
    assert report.transcript[2].text == REQUEST
    assert [each.counterpart for each in events if isinstance(each, Detected)][-1] == "human"
    assert (report.label, report.outcomes[0].status) == ("human_attested", "confirmed")


async def test_its_own_model_books_through_our_tools_and_earns_a_receipt(town, bot):
    town.carrier.numbers[CLINIC_NUMBER] = receptionist_with_an_offer(bot.script)
    bot.example.PipecatCall = partial(bot.example.PipecatCall, tools=True)

    report = await bot.place(Book("check-up"))

    assert (report.outcomes[0].status, report.outcomes[0].reference) == ("booked", "48213")
    assert "at 10:00 AM" in report.receipt["summary"]
    assert not any("11:00" in turn.text for turn in report.transcript)


async def test_its_own_model_answers_a_person_with_what_they_said_meanwhile(town, bot):
    _, answering = await bot.answer()
    bot.example.services = lambda: scripted_services(bot.script, segmented=True)
    bot.script.hears, bot.script.reply, bot.script.tool = [REQUEST], BOOKED, "book_appointment"

    person = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
    await person.say(800)
    await until(lambda: BOOKED in bot.script.spoken)
    await asyncio.sleep(1.5)
    person.end()

    assert ("user", REQUEST) in bot.script.prompts[0]
    report = await answering
    assert report.label == "agent_asserted"
    assert "book_appointment succeeded" in " ".join(report.reasons)


async def test_a_call_that_is_refused_once_it_is_up_is_hung_up(town, bot):
    caller, call = (await town.node(caller=PLATFORM)).caller, await bot.expect_a_call()

    with pytest.raises(UsageError):
        await call.place(caller, CLINIC_NUMBER)

    await until((await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)).over.is_set)


async def test_a_handoff_puts_the_principal_on_the_call(town, bot):
    clinic = await town.far_clinic()
    town.carrier.numbers[CALLER_NUMBER] = lambda call: call.over.wait()

    report = await bot.place(Handoff(kind="join_principal"), card=clinic.identity.url)

    assert report.outcomes[0].status == "handed_off", report.reasons
    ours, theirs = town.end_that_dialled(CLINIC_NUMBER), town.end_that_dialled(CALLER_NUMBER)
    assert ours.conference and ours.conference == theirs.conference
    assert not ours.over.is_set()


async def test_a_session_that_falls_back_tells_the_model_what_is_already_done(town, bot):
    clinic = await town.far_clinic()
    events = []

    async def hang_up_once_briefed():
        await bot.script.model_has_run(1)
        town.end_that_dialled(CLINIC_NUMBER).end()

    town.carrier.tasks.spawn(hang_up_once_briefed())
    report = await bot.place(
        Book("check-up"), "Ask where to park.", card=clinic.identity.url, on_event=events.append
    )

    booked, asked = report.outcomes
    assert f"Done, so do not ask again: {booked.summary}" in bot.script.notes
    assert "where to park" in bot.script.notes
    assert "ATEP unavailable" in bot.script.spoken[1]
    assert "voice" in [each.milestone for each in events if isinstance(each, Reached)]
    assert (booked.done, asked.done) == (True, False)


async def test_watching_needs_no_node_and_leaves_the_model_alone(town, bot):
    call, events = await bot.expect_a_call(), []
    bot.script.hears = ["For appointments, press 1. For billing, press 2."]
    watching = asyncio.create_task(call.watch("Book a check-up", on_event=events.append))

    menu = await town.carrier.dial(CALLER_NUMBER, CLINIC_NUMBER)
    await menu.say(800)
    await bot.script.model_has_run(1)
    menu.end()

    verdict = await watching
    assert (verdict.counterpart, verdict.label) == ("ivr", "unverified")
    assert [each.counterpart for each in events if isinstance(each, Detected)] == ["ivr"]
    assert [role for role, _ in bot.script.prompts[0]] == ["system", "user"]
    with pytest.raises(UsageError, match="for each call"):
        await call.watch()
