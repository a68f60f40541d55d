"""Speech made on this machine by Piper, whose voice is downloaded the first time it is needed."""

import json
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from offhook.audio.pcm import FULL_SCALE, Samples, resample, silence
from offhook.errors import InputError, needs_extra
from offhook.legs.speech.downloads import Progress, cache_folder, fetch
from offhook.legs.speech.model_worker import ModelWorker, model_threads
from offhook.legs.speech.synthesis import SENTENCE_PAUSE_MS, TAIL_MS, Synthesizer
from offhook.legs.speech_settings import DEFAULT_VOICES, parse_voice_name

if TYPE_CHECKING:
    import piper

REPOSITORY = "rhasspy/piper-voices"
SPEED = 1.1
"""A little brisker than the voice's own pace, since every call pays for the hello."""
CAREFUL_SPEED = 0.9
CAREFUL_VARIATION = 0.333
"""For a phrase with a code in it, whose every sound counts. Piper's usual is twice this."""
VOLUME = 0.6
"""Piper peaks at full scale, which is too loud for a telephone line."""

_SPELT = re.compile(r"\bDialtone\b|\b[A-Z] as in |\b(?:[A-Z0-9],? ){2}[A-Z0-9]\b")
_RESPELLINGS = {
    r"[\[\]]": " ",  # between double brackets are raw phonemes, and names come from other people
    r"\bATEP\b": "A-tep",  # else its vowel is swallowed
    r"\bDialtone one,": "Dial tone, one.",  # else heard as "dial tome"
    r"\bDialtone\b": "Dial tone,",
    r"(?<=\d):00\b": "",  # else "seven zero zero"
}
_ENGLISH_RESPELLINGS = {r"\bA(?= as in )": "eigh"}  # else the article


class PiperVoice(Synthesizer):
    """A Piper voice for each language. Each of `names` replaces its language's default."""

    def __init__(self, *names: str, progress: Progress | None = None) -> None:
        super().__init__()
        self._names = DEFAULT_VOICES | {parse_voice_name(name).language: name for name in names}
        self._progress = progress
        self._models: dict[str, piper.PiperVoice] = {}
        self._worker = ModelWorker("piper")

    async def synthesize(self, phrase: str, language: str) -> AsyncIterator[Samples]:
        name = self._names.get(language, self._names["en"])
        yield await self._worker.run(lambda: self._speak(phrase, name))

    def _speak(self, phrase: str, name: str) -> Samples:
        with needs_extra("speech", "Speaking without a recording"):
            from piper import SynthesisConfig

        if name not in self._models:
            self._models[name] = _load(*fetch_voice(name, self._progress))
        style = SynthesisConfig(length_scale=1 / SPEED, volume=VOLUME)
        if _SPELT.search(phrase):
            style.length_scale, style.noise_scale = 1 / CAREFUL_SPEED, CAREFUL_VARIATION
        parts: list[Samples] = []
        for sentence in self._models[name].synthesize(_as_spoken(phrase, name), style):
            sound = resample(sentence.audio_float_array * FULL_SCALE, sentence.sample_rate)
            parts += [silence(SENTENCE_PAUSE_MS), sound]
        return np.concatenate([*parts[1:], silence(TAIL_MS)])


def fetch_voice(name: str, progress: Progress | None = None) -> tuple[Path, Path]:
    """The voice's settings and its model, after downloading whatever is missing."""
    locale, language, speaker, quality = parse_voice_name(name)
    model = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    folder = cache_folder("voices", name)
    return fetch(REPOSITORY, f"{model}.json", folder), fetch(REPOSITORY, model, folder, progress)


def _load(settings: Path, model: Path) -> "piper.PiperVoice":
    """Piper's own loader would take every core, and keep them spinning between sentences."""
    import onnxruntime  # type: ignore[import-untyped]
    import piper

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = model_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        config = json.loads(settings.read_bytes())
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return piper.PiperVoice(session, piper.PiperConfig.from_dict(config))
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(
            f"The voice in {model.parent} is damaged. Delete that folder to download it again."
        ) from error


def _as_spoken(text: str, voice: str) -> str:
    """Respell what Piper gets wrong."""
    respellings = _RESPELLINGS | (_ENGLISH_RESPELLINGS if voice.startswith("en_") else {})
    for written, spoken in respellings.items():
        text = re.sub(written, spoken, text)
    return text
