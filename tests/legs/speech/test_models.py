"""Whisper and Piper themselves, through a telephone's codec."""

import subprocess
import sys

import numpy as np
import pytest

from offhook.audio.dtmf import tones
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import RATE_HZ, silence, to_samples
from offhook.caller.voice.menu import read_options
from offhook.errors import MissingExtra, Unreachable, UsageError
from offhook.language.codes import has_phone_number, read_codes, read_digits
from offhook.language.words import bare_words, digit_words, language_of
from offhook.legs.hearing import Context
from offhook.legs.speech.piper import PiperVoice
from offhook.legs.speech.recordings import read_recording
from offhook.legs.speech.whisper import WhisperEars
from tests.support import needs
from tests.support.whisper import whisper_folder


@pytest.fixture(scope="module")
def folder():
    needs.module("faster_whisper")
    return whisper_folder()


@pytest.fixture(scope="module")
def ears(folder):
    return WhisperEars(folder)


@pytest.fixture
def voice():
    """With its noise seeded, so that it says a text in the same way each time."""
    needs.module("piper")
    needs.module("onnxruntime").set_seed(1)
    return PiperVoice()


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, and a hub client that may not go out, as `HF_HUB_OFFLINE` would have it."""
    constants = needs.module("huggingface_hub").constants
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def by_phone(sound):
    return MU_LAW.decode(MU_LAW.encode(np.concatenate([silence(200), sound, silence(700)])))


def tune():
    """Plucked chords, like music on hold."""
    seconds = np.arange(RATE_HZ // 3) / RATE_HZ
    notes = [262, 330, 392, 523, 440, 349, 294, 392] * 3
    partials = [(step, n) for step in (1, 1.25, 1.5) for n in (1, 2, 3)]
    chords = (
        sum(np.sin(2 * np.pi * hz * s * n * seconds) / n for s, n in partials) for hz in notes
    )
    return to_samples(np.concatenate([2000 * chord * np.exp(-5 * seconds) for chord in chords]))


NOISE = np.random.default_rng(1).normal(0, 2000, 3 * RATE_HZ)
NOT_SPEECH = {
    "silence": silence(3000),
    "keys": tones("#114635550100#", 100, 100),
    "hiss": to_samples(NOISE),
    "a thump": to_samples(5 * NOISE * np.exp(-np.arange(len(NOISE)) / 800)),
    "music": tune(),
}


@pytest.mark.peers
@pytest.mark.parametrize("name", NOT_SPEECH)
async def test_no_words_are_found_in(ears, name):
    assert await ears.transcribe(by_phone(NOT_SPEECH[name]), "en") == ""


@pytest.mark.peers
async def test_whisper_hears_what_piper_says(ears, voice):
    sound = await voice.render("We are open until 7:00 PM on Friday.")
    heard = " ".join(digit_words(await ears.transcribe(by_phone(sound), "en")))
    assert "open until 7" in heard and "friday" in heard, heard


@pytest.mark.peers
@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("fr", "Bonjour, je voudrais une table pour deux personnes, s'il vous plaît."),
        ("es", "Buenos días, quiero una mesa para dos personas, por favor."),
    ],
)
async def test_speech_is_written_in_the_calls_language(ears, tmp_path, language, text):
    file = tmp_path / "said.wav"
    subprocess.run([needs.program("espeak-ng"), "-v", language, "-s", "140", "-w", file, text])
    heard = await ears.transcribe(by_phone(read_recording(file)), language)
    assert language_of(heard) == language, heard


@pytest.mark.peers
async def test_clear_english_on_a_french_call_is_not_translated(ears, voice):
    sound = await voice.render("I am sorry, but we do not have a table on Friday evening.")
    assert "friday" in bare_words(await ears.transcribe(by_phone(sound), "fr"))


@pytest.mark.peers
async def test_by_default_english_is_heard_with_the_names_that_it_was_given(voice):
    needs.module("faster_whisper")
    context = Context(("Balayage", "Dr. Okonkwo"), "How can I help you?")
    sound = await voice.render("I would like to see Doctor Okonkwo for a balayage.")
    assert "Okonkwo" in await WhisperEars().transcribe(by_phone(sound), "en", context)


@pytest.mark.peers
async def test_a_spelled_code_and_a_phone_number_are_heard_whole(voice):
    needs.module("faster_whisper")
    ears = WhisperEars()

    async def heard(text):
        return await ears.transcribe(by_phone(await voice.render(text)), "en")

    assert read_codes(await heard("Your reference is 2 U C 4, R N 8 E."))[0].value == "2UC4RN8E"
    assert read_digits(await heard("It's 2 0 2, 5 5 5, 0 1 4 7.")) == "2025550147"
    assert not has_phone_number(await heard("It's 2 0 2, 5 5 5,"))


@pytest.mark.peers
async def test_a_model_that_cannot_be_had_says_what_to_do(offline, tmp_path):
    needs.module("faster_whisper")
    with pytest.raises(UsageError, match=r"Could not download.*HF_HUB_OFFLINE.*`model_folder`"):
        await WhisperEars().load()
    with pytest.raises(UsageError, match="does not hold a whole Whisper model"):
        await WhisperEars(tmp_path).load()


@pytest.mark.peers
@pytest.mark.parametrize(
    ("names", "language", "voice"),
    [
        ((), "fr", "fr_FR-siwis-medium"),
        (("en_GB-cori-high",), "es", "es_ES-davefx-medium"),
        (("es_MX-ald-medium",), "es", "es_MX-ald-medium"),
    ],
)
async def test_each_language_has_its_own_voice(offline, names, language, voice):
    needs.module("piper")
    with pytest.raises(Unreachable, match=voice):
        await anext(PiperVoice(*names).synthesize("Oui.", language))


async def test_without_the_extra_the_ears_name_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(MissingExtra, match="Hearing speech needs the `speech` extra"):
        await WhisperEars().transcribe(silence(100), "en")


@pytest.mark.parametrize(
    "prompt",
    [
        "Welcome to Juniper Kitchen for opening hours. Press 1 for reservations. Press 2.",
        "For opening hours. Press 1 for reservations, press 2.",
        "For opening hours. Press 1. For reservations. Press 2.",
        "Press 1. For opening hours, press 2. For reservations.",
        "Press 1 for opening hours. Press 2 for reservations. Press 0.",
    ],
)
def test_a_menu_is_read_rightly_wherever_the_recognizer_puts_its_stops(prompt):
    topics = [(option.key, option.label.split()[-1:]) for option in read_options(prompt)]
    assert topics[:2] == [("1", ["hours"]), ("2", ["reservations"])]
