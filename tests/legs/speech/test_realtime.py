"""The `openai` SDK against a stand-in for the Realtime API, whose events the SDK's types check."""

import asyncio
import base64
import json
from contextlib import asynccontextmanager

import msgspec
import numpy as np
import pytest

from offhook.audio.dtmf import KeyDetector, tones
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import silence
from offhook.errors import PeerError, SettingsError, Unreachable
from offhook.legs.memory import connected_pair
from offhook.legs.speech import open_speech
from offhook.legs.speech_settings import SpeechSettings
from tests.support import needs

needs.module("openai")
CLIENT_EVENT = needs.module("pydantic").TypeAdapter(
    needs.module("openai.types.realtime").RealtimeClientEvent
)


def key(name):
    return np.concatenate([tones(name, 200, 0), silence(100)])


class StandIn:
    """Writes down the keys that it hears, and says key 5 with the transcript that it is given."""

    def __init__(self, says=None):
        self.says, self.events, self.sockets = says, [], []
        self.appended = asyncio.Event()

    async def __call__(self, socket):
        self.sockets.append(socket)
        heard = b""

        async def send(kind, **fields):
            await socket.send(json.dumps({"type": kind, **fields}))

        async for message in socket:
            self.events.append(event := json.loads(message))
            CLIENT_EVENT.validate_python(event)
            if event["type"] == "input_audio_buffer.append":
                heard += base64.b64decode(event["audio"])
                self.appended.set()
            elif event["type"] == "input_audio_buffer.commit":
                item, keys, heard = len(self.events), KeyDetector().feed(MU_LAW.decode(heard)), b""
                await send("input_audio_buffer.committed", item_id=str(item))
                done = "conversation.item.input_audio_transcription.completed"
                await send(done, item_id=str(item), transcript=keys)
            elif event["type"] == "response.create":
                sound = base64.b64encode(MU_LAW.encode(key("5"))).decode()
                await send("response.output_audio.delta", delta=sound)
                await send("response.output_audio_transcript.delta", delta=self.says)
                await send("response.done", response={"status": "completed"})


@asynccontextmanager
async def speech_from(stand_in, **options):
    serve = needs.module("websockets.asyncio.server").serve
    async with serve(stand_in, "127.0.0.1", 0, **options) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        tables = {
            "transcription": {"url": url, "model": "gpt-live-transcribe"},
            "synthesis": {"url": url, "model": "gpt-realtime-2.1-mini", "voice": "marin"},
        }
        async with open_speech(msgspec.convert(tables, SpeechSettings)) as speech:
            yield speech


async def test_speech_is_sent_as_it_comes_and_its_parts_are_joined():
    api, (leg, _) = StandIn(), connected_pair()
    leg.language, leg.vocabulary = "fr", ("Coupe",)
    async with speech_from(api) as speech:
        recognizer = speech.ears.follow(leg)
        recognizer.hear(key("1"))
        await api.appended.wait()
        assert await recognizer.words()() == "1"
        recognizer.hear(key("2"))
        assert await recognizer.words()() == "1 2"
        recognizer.next_utterance()
        recognizer.hear(key("3"))
        assert await recognizer.words()() == "3"
        await recognizer.aclose()

    assert [each.request.path for each in api.sockets] == ["/v1/realtime?intent=transcription"]
    assert api.events[0]["session"]["audio"]["input"] == {
        "format": {"type": "audio/pcmu"},
        "transcription": {
            "model": "gpt-live-transcribe",
            "languages": ["fr"],
            "keywords": ["Coupe"],
        },
        "turn_detection": None,
    }


async def test_half_of_an_utterance_is_not_given_for_the_whole_when_the_socket_is_lost():
    api = StandIn()
    async with speech_from(api) as speech:
        recognizer = speech.ears.follow(connected_pair()[0])
        recognizer.hear(key("1"))
        await api.appended.wait()
        await api.sockets[0].close()
        await asyncio.sleep(0.1)
        recognizer.hear(key("2"))
        with pytest.raises(Unreachable):
            await recognizer.words()()
        recognizer.next_utterance()
        recognizer.hear(key("3"))
        assert await recognizer.words()() == "3"
        await recognizer.aclose()


async def test_a_realtime_voice_reads_our_words_over_one_socket():
    api = StandIn("See you at seven p.m.")
    async with speech_from(api) as speech:
        for text in "See you at 7:00 PM.", "See you at 7 PM!":
            assert KeyDetector().feed(await speech.voice.render(text)) == "5"
    assert len(api.sockets) == 1


async def test_a_model_that_says_other_words_is_never_played():
    async with speech_from(StandIn("Yes, you are booked.")) as speech:
        with pytest.raises(PeerError, match="did not say the words"):
            await anext(speech.voice.stream("Shall I book it?", "en"))


async def test_a_refused_key_points_to_the_settings():
    async with speech_from(StandIn(), process_request=lambda c, _: c.respond(401, "")) as speech:
        for attempt in speech.ears.transcribe(key("1"), "en"), speech.voice.render("Hello."):
            with pytest.raises(SettingsError, match=r"401. Check \[speech\."):
                await attempt
