"""Recorded calls as transcripts. A stand-in endpoint names each clip by its length."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager
from importlib.resources import files

import msgspec
import numpy as np
import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route

from offhook.audio.pcm import RATE_HZ, resample, silence
from offhook.errors import InputError
from offhook.legs.speech.call_files import read_channels, transcribe_call
from offhook.legs.speech.piper import PiperVoice
from offhook.legs.speech.recordings import read_recording
from offhook.legs.speech_settings import SpeechSettings
from tests.legs.support import babble
from tests.support import needs
from tests.support.network import serving

soundfile = needs.module("soundfile")
needs.module("av")
needs.module("openai")

THEIRS = np.concatenate([silence(1000), babble(2400), silence(4000)])
OURS = np.concatenate([silence(5000), babble(800), silence(1600)])
SEGMENTS = [
    {"speaker": speaker, "text": text, "start": at, "end": at + 1}
    for at, (speaker, text) in enumerate([("A", "Hello?"), ("B", "A table."), ("C", "Booked.")])
]


def write(path, *channels, rate=RATE_HZ):
    sound = np.column_stack([resample(channel, RATE_HZ, rate) for channel in channels])
    soundfile.write(path, sound / 2**15, rate)
    return path


@asynccontextmanager
async def endpoint():
    async def serve(request):
        body = await request.body()
        if b"diarized_json" in body:
            return JSONResponse({"text": "", "segments": SEGMENTS})
        return JSONResponse({"text": "long" if len(body) > 5 * RATE_HZ else "short"})

    async with serving([Route("/v1/audio/transcriptions", serve, methods=["POST"])]) as port:
        table = {"url": f"http://127.0.0.1:{port}/v1", "model": "their-model"}
        yield msgspec.convert({"transcription": table}, SpeechSettings)


@pytest.mark.parametrize(
    ("name", "rate"), [("a.wav", 8000), ("a.mp3", 44_100), ("a.ogg", 16_000), ("a.flac", 48_000)]
)
@pytest.mark.parametrize("leak", [0, 0.05])
async def test_two_channels_are_two_speakers_timed_by_their_sound(tmp_path, name, rate, leak):
    path = write(tmp_path / name, THEIRS + leak * OURS, OURS + leak * THEIRS, rate=rate)
    async with endpoint() as settings:
        turns = (await transcribe_call(path, ["right"], settings)).turns
    assert [(turn.speaker, turn.text) for turn in turns] == [("them", "long"), ("us", "short")]
    times = [time for turn in turns for time in (turn.start, turn.end)]
    assert times == pytest.approx([1, 3.4, 5, 5.8], abs=0.15)


async def speakers_in(path):
    async with endpoint() as settings:
        return [turn.speaker for turn in (await transcribe_call(path, ["right"], settings)).turns]


async def test_a_far_softer_side_is_still_heard(tmp_path):
    assert await speakers_in(write(tmp_path / "a.wav", THEIRS / 60, OURS)) == ["them", "us"]


@pytest.mark.parametrize(("gain", "delay_ms"), [(0.25, 100), (0.1, 500)])
async def test_the_echo_of_our_words_is_not_taken_for_theirs(tmp_path, gain, delay_ms):
    voice = read_recording(files("offhook.testing") / "recordings" / "answerer.wav")
    ours = np.concatenate([silence(len(THEIRS) / 8), voice, silence(1000)])
    theirs = np.roll(ours, 8 * delay_ms) * gain
    theirs[: len(THEIRS)] = THEIRS
    assert await speakers_in(write(tmp_path / "a.wav", theirs, ours)) == ["them", "us"]


@pytest.mark.parametrize(
    ("name", "spoil", "copies"),
    [
        ("joined.mp3", lambda file: file + file, 2),
        ("unclosed.wav", lambda file: file[:40] + bytes(4) + file[44:], 1),
        ("streamed.flac", lambda file: file[:22] + bytes(4) + file[26:], 1),
    ],
)
def test_a_file_is_read_to_its_end_whatever_its_header_says(tmp_path, name, spoil, copies):
    path = write(tmp_path / name, THEIRS, OURS)
    path.write_bytes(spoil(path.read_bytes()))
    assert len(read_channels(path)[0]) == pytest.approx(copies * len(THEIRS), rel=0.05)


@pytest.mark.parametrize("channels", [[THEIRS + OURS], [THEIRS + OURS] * 2, [THEIRS, THEIRS * 0]])
async def test_one_mixed_channel_needs_an_endpoint_that_tells_speakers_apart(tmp_path, channels):
    path = write(tmp_path / "mixed.wav", *channels)
    with pytest.raises(InputError, match=r"one channel.*speech\.transcription"):
        await transcribe_call(path, ["left"], SpeechSettings())
    async with endpoint() as settings:
        turns = (await transcribe_call(path, ["second"], settings)).turns
    assert [turn.speaker for turn in turns] == ["them", "us", "unknown"]


async def test_a_recording_that_cannot_be_judged_says_why(tmp_path):
    (tmp_path / "text.mp3").write_text("hello")
    cut = write(tmp_path / "cut.flac", THEIRS, OURS)
    cut.write_bytes(cut.read_bytes()[:20_000])
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile whose.wav\n")
    for path, why in {
        cut: "cut short",
        tmp_path / "list.mp3": "not a WAV",
        write(tmp_path / "whose.wav", THEIRS, OURS): "--us left or --us right",
        write(tmp_path / "three.wav", THEIRS, OURS, OURS): "3 channels",
        write(tmp_path / "quiet.wav", silence(500), silence(500)): "silent",
        tmp_path / "text.mp3": "not a WAV",
        tmp_path / "absent.wav": "No such file",
    }.items():
        with pytest.raises(InputError, match=why):
            await transcribe_call(path, [], SpeechSettings())


@pytest.mark.peers
async def test_the_command_judges_a_spoken_booking_and_puts_its_sound_in_the_page(tmp_path):
    needs.module("faster_whisper")
    needs.module("onnxruntime").set_seed(1)
    lines = [
        "Luigi's restaurant, how can I help you?",
        "I would like to book a table for two on Friday at seven.",
        "I am sorry, but we are fully booked on Friday.",
    ]
    voice, channels = PiperVoice(), ([], [])
    for number, line in enumerate(lines):
        sound = np.concatenate([await voice.render(line), silence(900)])
        channels[number % 2].append(sound)
        channels[1 - number % 2].append(sound * 0)
    path = write(tmp_path / "call.mp3", *map(np.concatenate, channels))
    (config := tmp_path / "offhook.toml").write_text('[speech]\nmodel = "base.en"\n')
    command = [sys.executable, "-m", "offhook", "judge", path, "--us", "right", "--json"]
    command += ["--config", config, "--assume-complete", "--html", tmp_path / "page.html"]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (verdict["id"], verdict["done"], verdict["happened"]) == ("call", False, False)
    page = (tmp_path / "page.html").read_text()
    assert "fully booked" in page and "data:audio/mpeg;base64," in page
