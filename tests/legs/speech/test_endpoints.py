"""The `openai` SDK against a stand-in for its two audio routes."""

import asyncio
import email
import io
import json
import re
import wave
from contextlib import asynccontextmanager

import msgspec
import numpy as np
import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from offhook.audio.dtmf import KeyDetector, tones
from offhook.audio.pcm import RATE_HZ, resample, silence
from offhook.errors import PeerError, SettingsError, Unreachable
from offhook.legs.hearing import Context
from offhook.legs.speech import open_speech
from offhook.legs.speech_settings import SpeechSettings
from tests.support import needs
from tests.support.network import free_port, serving

needs.module("openai")

KEY_5 = tones("5", 200, 0)


def speech_at(port, **more):
    endpoint = {"url": f"http://127.0.0.1:{port}/v1", "model": "their-model", **more}
    tables = {"transcription": endpoint, "synthesis": endpoint | {"voice": "their-voice"}}
    return open_speech(msgspec.convert(tables, SpeechSettings))


@asynccontextmanager
async def stand_in(reply, **more):
    posts = []

    async def serve(request):
        posts.append((request, await request.body()))
        return reply

    routes = [
        Route(f"/v1/audio/{p}", serve, methods=["POST"]) for p in ("speech", "transcriptions")
    ]
    async with serving(routes) as port, speech_at(port, **more) as speech:
        yield speech, posts


async def test_an_utterance_is_posted_as_a_wav_in_the_calls_language():
    async with stand_in(JSONResponse({"text": " Allô ? "}), key="sesame") as (speech, posts):
        assert await speech.ears.transcribe(KEY_5, "fr") == "Allô ?"

    ((request, body),) = posts
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    form = {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
        for part in email.message_from_bytes(head + body).get_payload()
    }
    assert (form["model"], form["language"]) == (b"their-model", b"fr")
    assert request.headers["authorization"] == "Bearer sesame"
    with wave.open(io.BytesIO(form["file"])) as sound:
        assert (sound.getframerate(), sound.readframes(RATE_HZ)) == (RATE_HZ, KEY_5.tobytes())


async def test_openais_newer_models_get_lists_in_place_of_a_language_and_a_prompt():
    async with stand_in(JSONResponse({"text": "Oui."}), model="gpt-transcribe") as (speech, posts):
        await speech.ears.transcribe(KEY_5, "fr", Context(("Coupe",), "Quel jour ?"))
    names = re.findall(rb'; name="([^"]+)"', posts[0][1])
    assert {b"languages[]", b"keywords[]"} <= set(names) and b"language" not in names


@pytest.mark.parametrize(
    ("text", "heard"),
    [("Cut, colour. Cut or the colour?", ""), ("The colour.", "The colour.")],
)
async def test_our_own_prompt_is_not_taken_for_their_words(text, heard):
    context = Context(("Cut", "Colour"), "Cut or the colour?")
    async with stand_in(JSONResponse({"text": text})) as (speech, _):
        assert await speech.ears.transcribe(KEY_5, "en", context) == heard


async def test_speech_plays_before_the_endpoint_has_sent_all_of_it():
    word, rest = resample(np.concatenate([KEY_5, silence(300)]), RATE_HZ, 24_000), asyncio.Event()

    async def slowly():
        yield word.tobytes()
        await rest.wait()
        yield word.tobytes()

    async with stand_in(StreamingResponse(slowly(), media_type="audio/pcm")) as (speech, _):
        parts = speech.voice.stream("Two words.", "en")
        first = await anext(parts)
        rest.set()
        assert KeyDetector().feed(np.concatenate([first, *[p async for p in parts]])) == "55"


async def test_a_sentence_is_fetched_once_and_keeps_its_pitch(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-them")
    monkeypatch.setenv("OPENAI_ORG_ID", "not-for-them")
    reply = Response(resample(KEY_5, RATE_HZ, 24_000).tobytes(), media_type="audio/pcm")
    async with stand_in(reply) as (speech, posts):
        first, again = [await speech.voice.render("Call +14635550142.") for _ in range(2)]

    assert KeyDetector().feed(first) == "5" and np.array_equal(first, again)
    ((request, body),) = posts
    assert "not-for-them" not in request.headers.values()
    assert json.loads(body) == {
        "input": "Call 1 4 6 3 5 5 5 0 1 4 2.",
        "model": "their-model",
        "voice": "their-voice",
        "response_format": "pcm",
    }


@pytest.mark.parametrize(
    ("reply", "error", "why"),
    [
        (JSONResponse({"error": "private words"}, 401), SettingsError, r"401. Check \[speech\."),
        (JSONResponse({"error": "private words"}, 400), PeerError, "status 400"),
        (HTMLResponse("<p>private words</p>"), PeerError, "format"),
        (JSONResponse({"text": None}), PeerError, "format"),
        (Response(b"ID3.", media_type="audio/mpeg"), PeerError, "format"),
    ],
)
async def test_a_wrong_answer_is_explained_and_not_quoted(reply, error, why):
    async with stand_in(reply) as (speech, _):
        for attempt in speech.ears.transcribe(KEY_5, None), speech.voice.render("Hello."):
            with pytest.raises(error, match=why) as raised:
                await attempt
            assert "private" not in str(raised.value)


async def test_an_endpoint_that_is_down_is_unreachable():
    async with speech_at(free_port()) as speech:
        with pytest.raises(Unreachable, match="transcription endpoint"):
            await speech.ears.transcribe(KEY_5, "en")


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"model": "../huge"}, "model_folder"),
        ({"voice": ["en_US-john-medium", "john"]}, "Piper voice"),
        ({"transcription": {"url": "speech.example", "model": "m"}}, "must look like"),
    ],
)
def test_a_wrong_setting_says_what_is_right(table, why):
    with pytest.raises(msgspec.ValidationError, match=why):
        msgspec.convert(table, SpeechSettings)
