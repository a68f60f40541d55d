import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from offhook.calls.events import Detected
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.timeline import Timeline
from offhook.errors import CallEnded
from offhook.legs.leg import SpeechEnded, SpeechStarted, WordsHeard
from offhook.legs.memory import MemoryNetwork, connected_pair

pytestmark = pytest.mark.usefixtures("virtual_time")

LONG = "This sentence goes on for long enough that anyone could talk over it."


@asynccontextmanager
async def talking(script, network=None, **options):
    ours, theirs = connected_pair(network)

    async def play():
        with suppress(CallEnded):
            await script(theirs)

    async with LiveCall(ours, Timeline()) as call:
        playing = asyncio.create_task(play())
        yield Talk(call, **options)
        playing.cancel()


def said(talk):
    return [turn.text for turn in talk.call.timeline.turns() if turn.speaker == "us"]


async def test_a_breath_does_not_end_their_turn():
    async def script(leg):
        await leg.say("We have a table")
        await leg.wait(0.4)
        await leg.say("at eight.")

    async with talking(script) as talk:
        assert await talk.listen() == "We have a table at eight."
        assert len(talk.call.timeline.turns()) == 1
        assert await talk.listen() is None


async def test_words_with_no_speech_events_are_answered_promptly():
    async with talking(lambda leg: leg.say("Hello?"), MemoryNetwork(speech_events=False)) as talk:
        assert await talk.listen() == "Hello?"
        assert talk.call.timeline.now() < 1.5


async def test_an_overheard_turn_is_judged_only_with_the_next():
    async def script(leg):
        await leg.say("Hello, I am a virtual assistant.")
        await leg.wait(5)
        await leg.say("Friday, please.")

    async with talking(script) as talk:
        await asyncio.sleep(1)
        assert await talk.overhear() == "Hello, I am a virtual assistant."
        assert talk.detection.counterpart == "unknown"
        assert await talk.listen() == "Friday, please."
        assert talk.detection.disclosed


async def test_blank_words_are_no_turn():
    async def script(leg):
        leg.peer.emit(WordsHeard(" "))

    async with talking(script) as talk:
        assert await talk.listen() is None


async def test_words_that_a_slow_recognizer_owes_are_waited_for():
    async def script(leg):
        for event in (SpeechStarted(), SpeechEnded(), SpeechStarted(), SpeechEnded()):
            leg.peer.emit(event)
        for text in ("Friday", "at eight."):
            await leg.wait(2)
            leg.peer.emit(WordsHeard(text))

    async with talking(script) as talk:
        assert await talk.listen(1) == "Friday at eight."


@pytest.mark.parametrize(
    ("words", "whole", "finished"),
    [("Wait, wait, who is this?", False, False), ("Mm-hmm.", False, True), (LONG, True, True)],
)
async def test_talking_over_us_stops_our_speech_but_never_a_disclosure(words, whole, finished):
    async def script(leg):
        await leg.wait(1)
        await leg.say(words)

    async with talking(script) as talk:
        assert await talk.say(LONG, whole=whole) is finished
        assert await talk.listen() == words
        assert talk.call.timeline.turns()[0].interrupted is not finished


@pytest.mark.parametrize("question", ["Are you a robot?", "Hang on, is this a real person?"])
async def test_asked_if_we_are_a_robot_code_says_that_we_are(question):
    async with talking(lambda leg: leg.say(question)) as talk:
        await talk.listen()
        assert said(talk) == ["I am an AI assistant, yes, and not a person."]


async def test_the_detectors_changes_are_on_the_timeline():
    async with talking(lambda leg: leg.say("For sales, press 1. For hours, press 2.")) as talk:
        await talk.listen()
        (change,) = [e for e in talk.call.timeline.events if isinstance(e, Detected)]
        assert (change.counterpart, change.kind) == ("ivr", "menu")


@pytest.mark.parametrize("cap", [{"max_turns": 3}, {"max_seconds": 20}])
async def test_a_cap_ends_the_call_with_one_goodbye(cap):
    async with talking(lambda leg: leg.wait(0), **cap) as talk:
        with pytest.raises(CallEnded, match="too long"):
            while True:
                await talk.say("And another thing.")
                await talk.listen()
        await talk.bye()
        assert ["Goodbye" in text for text in said(talk)] == [False] * 3 + [True]
