"""Speech recognized on this machine by Whisper, through faster-whisper."""

import asyncio
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offhook.audio.pcm import FULL_SCALE, RATE_HZ, Samples, resample
from offhook.errors import Unreachable, UsageError, needs_extra
from offhook.legs.speech.downloads import Progress, cache_folder, fetch
from offhook.legs.speech.model_worker import ModelWorker, model_threads
from offhook.legs.speech_settings import DEFAULT_MODEL
from offhook.verdict.words import LANGUAGES

MODEL_HZ = 16_000
WHOLE_WINDOW_SECONDS = 30
"""What Whisper was trained on. It costs the same however little of it is speech."""
SHORT_WINDOW_SECONDS = 10
TRAILING_SECONDS = 2
"""With less silence than this after it, an utterance is often written out twice."""
SURE_SCORE = -0.7
"""A mean log probability. A short window's reading that is less sure is done again in full."""
WORST_SCORE = -1.5
MIN_SPEECH_MS = 150
TOKENS_PER_SECOND = 10
"""More than anyone says, so a reading that runs to this has got stuck in a loop."""
MIN_TOKENS = 16
OTHER_LANGUAGE_ODDS = 0.9
OTHER_LANGUAGE_SECONDS = 2
"""Only an utterance this long, and this clearly in another language, overrules the call's."""

_Signal = NDArray[np.float32]


class _Reading(NamedTuple):
    text: str
    score: float


class WhisperEars:
    """`model` is one of `MODELS`, or a folder with a model in CTranslate2's form."""

    def __init__(self, model: str | Path = DEFAULT_MODEL, progress: Progress | None = None) -> None:
        self._source, self._progress = model, progress
        self._model: Any = None
        self._worker = ModelWorker("whisper")
        self._closed = False

    async def load(self) -> None:
        """Download and load the model now, so that no call has to wait for it."""
        await self._worker.run(self._load)

    def close(self) -> None:
        """Give up a download, which would otherwise keep the process from ending."""
        self._closed = True

    async def transcribe(self, utterance: Samples, language: str | None) -> str:
        return await self._worker.run(lambda: self._transcribe(utterance, language))

    def _load(self) -> None:
        if self._model:
            return
        with needs_extra("speech", "Hearing speech"):
            from faster_whisper import WhisperModel  # type: ignore[import-untyped]

        folder = self._source if isinstance(self._source, Path) else self._fetch(self._source)
        try:
            # Without this file, faster-whisper would go to the hub for another model's.
            (folder / "tokenizer.json").stat()
            self._model = WhisperModel(
                str(folder), device="cpu", compute_type="int8", cpu_threads=model_threads()
            )
        except Exception as error:  # the tokenizer's errors have no class of their own
            raise UsageError(
                f"{folder} does not hold a whole Whisper model in CTranslate2's form: {error}"
            ) from error

    def _fetch(self, name: str) -> Path:
        repository, folder = f"Systran/faster-whisper-{name}", cache_folder("whisper", name)
        try:
            for file in ("config.json", "tokenizer.json", "vocabulary.txt"):
                fetch(repository, file, folder)
            fetch(repository, "model.bin", folder, self._advance)
        except Unreachable as problem:
            raise UsageError(
                f"Hearing speech needs a Whisper model. {problem} `model_folder` under [speech] "
                "names one that you have."
            ) from problem
        return folder

    def _advance(self, done: int, total: int) -> None:
        if self._closed:
            raise asyncio.CancelledError
        if self._progress:
            self._progress(done, total)

    def _transcribe(self, utterance: Samples, language: str | None) -> str:
        self._load()
        signal = (resample(utterance, RATE_HZ, MODEL_HZ) / FULL_SCALE).astype(np.float32)
        if not _has_speech(signal):
            return ""
        window = max(SHORT_WINDOW_SECONDS, len(signal) // MODEL_HZ + 1 + TRAILING_SECONDS)
        reading = self._read(signal, min(window, WHOLE_WINDOW_SECONDS), language)
        if reading.score < SURE_SCORE and window < WHOLE_WINDOW_SECONDS:
            reading = self._read(signal, WHOLE_WINDOW_SECONDS, language)
        return reading.text if reading.score >= WORST_SCORE else ""

    def _read(self, signal: _Signal, window: int, language: str | None) -> _Reading:
        """Below `WhisperModel.transcribe`, which always pads to the whole window."""
        from faster_whisper.tokenizer import Tokenizer  # type: ignore[import-untyped]

        model, seconds = self._model, len(signal) / MODEL_HZ
        padded = np.pad(signal, (0, max(0, window * MODEL_HZ - len(signal))))
        encoded = model.encode(
            model.feature_extractor(padded)[:, : window * model.frames_per_second]
        )
        language = self._language(encoded, language or "en", seconds)
        tokenizer = Tokenizer(
            model.hf_tokenizer, model.model.is_multilingual, "transcribe", language
        )
        prompt = model.get_prompt(tokenizer, [], without_timestamps=True)
        most = MIN_TOKENS + int(seconds * TOKENS_PER_SECOND)
        (result,) = model.model.generate(
            encoded,
            [prompt],
            beam_size=1,
            max_length=min(2 * most, model.max_length),
            return_scores=True,
        )
        tokens = result.sequences_ids[0]
        return _Reading(
            tokenizer.decode(tokens), result.scores[0] if len(tokens) < most else -np.inf
        )

    def _language(self, encoded: object, expected: str, seconds: float) -> str:
        """Told the wrong language, Whisper translates, and nobody would learn of the mistake."""
        if self._model.model.is_multilingual and seconds >= OTHER_LANGUAGE_SECONDS:
            token, odds = self._model.model.detect_language(encoded)[0][0]
            if odds >= OTHER_LANGUAGE_ODDS and (heard := token.strip("<|>")) in LANGUAGES:
                return str(heard)
        return expected


def _has_speech(signal: _Signal) -> bool:
    """Whisper finds words in anything, so Silero's detector is asked first."""
    from faster_whisper import vad

    options = vad.VadOptions(min_speech_duration_ms=MIN_SPEECH_MS, min_silence_duration_ms=0)
    return bool(vad.get_speech_timestamps(signal, options))
