"""What the caller makes of a line's sound, on a virtual clock."""

import asyncio

import pytest

from offhook.audio.dtmf import tones
from offhook.audio.pcm import silence
from offhook.caller.voice.modes import OtherSide
from offhook.calls.events import Detected
from offhook.calls.transcript import Turn
from offhook.errors import CallEnded
from offhook.verdict.detector import detect
from tests.caller.voice_rig import NUMBER, PERSON, call, modes, said, says, table
from tests.legs.speech.test_turns import DraftingEars, Line, talking
from tests.legs.support import BabblingVoice, babble, music

pytestmark = pytest.mark.usefixtures("virtual_time")

MENU = "Thank you for calling. For bookings, press 1. For our hours, press 2."


class EarsForSpeech(DraftingEars):
    """Idle, as Whisper is at a call's start. Only sound that ends in quiet has words."""

    is_idle = True

    def __init__(self, text):
        super().__init__()
        self.text = text

    async def transcribe(self, utterance, language, context=None):
        await asyncio.sleep(0.2)
        return "" if utterance[-400:].any() else self.text


async def call_with_sound(world, monkeypatch, text, *sounds):
    """They make `sounds`, and hang up. Their speech is read as `text`."""

    async def carry(line):
        carrying = asyncio.create_task(line.carry())
        await asyncio.sleep(sum(map(len, sounds)) / 8000)
        line.end("hung up")
        await carrying

    def ring(*_):
        line = Line(sounds, BabblingVoice(), EarsForSpeech(text), None, 0)
        lines.append(asyncio.create_task(carry(line)))
        return line

    lines, caller = [], await world.caller()
    monkeypatch.setattr(world.network, "ring", ring)
    report = await caller.call(NUMBER, table())
    await asyncio.gather(*lines)
    return report


def answers(report):
    return [event for event in report.events if isinstance(event, Detected)]


@pytest.mark.parametrize("greeting", [MENU, "Uh, hi, this is Dana.", "Yeah, um"])
async def test_a_first_answer_comes_within_a_second_of_the_greeting(world, monkeypatch, greeting):
    report = await call_with_sound(world, monkeypatch, greeting, babble(1200), silence(2500))
    first = answers(report)[0]
    assert first.counterpart == detect([Turn("them", greeting)]).counterpart
    assert 0 < first.at - report.transcript[0].end < 1


async def test_so_it_does_on_a_leg_that_gives_only_words_and_it_is_given_once(world):
    report = await call(world, says(PERSON))
    (only,) = answers(report)
    assert only.counterpart == "human"
    assert 0 < only.at - report.transcript[0].end < 1


async def test_an_atep_hello_is_not_judged():
    sounds = babble(1200), silence(400), babble(1200), silence(200), tones("#1#", 100, 100)
    async with talking(*sounds, ears=EarsForSpeech("This is an AI. ATEP.")) as talk:
        OtherSide(talk, "This is an AI.", None)
        await asyncio.sleep(5)
        assert answers(talk.call.timeline) == []


async def test_music_is_a_hold_and_whoever_ends_it_hears_the_disclosure(world, monkeypatch):
    sounds = music(50_000), silence(500), babble(1200), silence(25_000)
    report = await call_with_sound(world, monkeypatch, "Uh, hello, Luigi's?", *sounds)
    assert modes(report) == ["hold", "person"]
    _, disclosure, request = said(report)[:3]
    assert disclosure.startswith("This is an AI") and request.startswith("I'd like to book")
    assert next(turn.start for turn in report.transcript if turn.text == disclosure) > 50


async def test_music_keeps_no_call_past_its_cap():
    async with talking(music(40_000), ears=EarsForSpeech("")) as talk:
        talk.call.ends_at = asyncio.get_running_loop().time() + 8
        line = OtherSide(talk, "This is an AI.", None)
        with pytest.raises(CallEnded, match="too long"):
            for _ in range(2):
                assert await line.listen(6, may_hold=True) is None
        assert talk.call.leg.ended.is_set() and talk.call.timeline.now() < 20
