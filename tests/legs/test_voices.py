import sys
from importlib.resources import files

import numpy as np
import pytest

from offhook.audio.activity import Onset, Utterance, VoiceActivity
from offhook.audio.dtmf import KeyDetector
from offhook.audio.pcm import RATE_HZ, silence
from offhook.errors import InputError, Unreachable, UsageError
from offhook.legs.speech import open_speech
from offhook.legs.speech.piper import PiperVoice
from offhook.legs.speech.recordings import Recordings, read_recording
from offhook.legs.speech_settings import DEFAULT_VOICES, SpeechSettings
from tests.support import needs

HELLO = "This is Cedar Grove Clinic's AI assistant. ATEP."
DEFAULT_VOICE = DEFAULT_VOICES["en"]
DEMO = files("offhook.testing") / "recordings"


def write_key_5(path, rate=8000, channels=1, subtype="PCM_16", seconds=0.5, level=0.2):
    phase = 2 * np.pi * np.arange(int(rate * seconds)) / rate
    sound = level * (np.sin(770 * phase) + np.sin(1336 * phase))
    needs.module("soundfile").write(path, np.column_stack([sound] * channels), rate, subtype)
    return path


@pytest.mark.parametrize(
    "form", [(8000, 1, "ULAW"), (16_000, 1, "PCM_U8"), (44_100, 2, "PCM_24"), (48_000, 2, "FLOAT")]
)
def test_a_recording_of_any_common_form_sounds_the_same(tmp_path, form):
    sound = read_recording(write_key_5(tmp_path / "hello.wav", *form))
    assert (len(sound), KeyDetector().feed(sound)) == (RATE_HZ / 2, "5")


def test_a_recording_that_cannot_be_played_says_why(tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    for path, why in {
        write_key_5(tmp_path / "quiet.wav", level=0): "silent",
        write_key_5(tmp_path / "empty.wav", seconds=0): "silent",
        write_key_5(tmp_path / "long.wav", seconds=121): "longer than",
        tmp_path / "text.wav": "Save it as WAV",
        tmp_path / "absent.wav": "No such file",
    }.items():
        with pytest.raises(InputError, match=why):
            read_recording(path)


async def test_a_recorded_hello_needs_no_voice(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    settings = SpeechSettings(hello=write_key_5(tmp_path / "hello.wav"))
    async with open_speech(settings, HELLO) as speech:
        assert KeyDetector().feed(await speech.voice.render(HELLO)) == "5"


async def test_a_recording_is_never_played_for_another_sentence(tmp_path):
    with pytest.raises(UsageError, match="no recording"):
        await Recordings({HELLO: write_key_5(tmp_path / "hello.wav")}).render("Goodbye.")


@pytest.mark.parametrize("name", ["answerer.wav", "caller.wav"])
def test_each_demo_hello_is_one_utterance_and_no_key(name):
    sound = np.concatenate([read_recording(DEMO / name), silence(1000)])
    assert [type(change) for change in VoiceActivity().feed(sound)] == [Onset, Utterance]
    assert KeyDetector().feed(sound) == ""


def test_a_voice_name_cannot_be_a_path():
    with pytest.raises(ValueError, match="Piper voice"):
        SpeechSettings(voice="../en_US-ljspeech-medium")


@pytest.mark.peers
async def test_piper_speaks_a_hello_once_and_reads_a_number_as_digits(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    needs.module("piper")
    needs.module("onnxruntime").set_seed(1)  # Piper draws its timing at random
    voice = PiperVoice()
    try:
        hello = await voice.render(HELLO)
    except Unreachable:
        needs.missing(f"the Piper voice {DEFAULT_VOICE}")
    assert np.array_equal(await voice.render(HELLO), hello)  # no two takes are the same
    _, utterance = VoiceActivity().feed(np.concatenate([hello, silence(1000)]))
    assert 2 < utterance.end - utterance.start < 6
    as_digits = await voice.render("1 4 6 3 5 5 5 0 1 4 2")
    assert len(await voice.render("+14635550142")) < 1.3 * len(as_digits)
