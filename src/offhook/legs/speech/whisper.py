"""Speech recognized on this machine by Whisper, through faster-whisper."""

import asyncio
import math
import re
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offhook.audio.pcm import FULL_SCALE, RATE_HZ, Samples, resample
from offhook.errors import Unreachable, UsageError, needs_extra
from offhook.legs.hearing import NO_CONTEXT, Context
from offhook.legs.speech.downloads import Progress
from offhook.legs.speech.model_worker import ModelWorker, cores, model_threads
from offhook.legs.speech.redrafting import ClipEars
from offhook.legs.speech.whisper_files import fetch_whisper
from offhook.legs.speech_settings import ENGLISH_MODEL, MULTILINGUAL_MODEL
from offhook.verdict.words import LANGUAGES, fold

MODEL_HZ = 16_000
WHOLE_WINDOW_SECONDS = 30
"""What Whisper was trained on. It costs the same however little of it is speech."""
SHORTEST_WINDOW_SECONDS = 7
"""Less is quicker, and mishears more."""
TRAILING_SECONDS = 1
SECOND_TRY_SECONDS = 8
"""Added to the window when a reading has got stuck in a loop."""
TICK_SECONDS = 0.02
END_SECONDS = 0.1
WORST_SCORE = -1.8
"""A mean log probability, below which the words are only a guess."""
MIN_SPEECH_MS = 100
TOKENS_PER_SECOND = 10
"""More than anyone says, so a reading that runs to this has got stuck in a loop."""
MIN_TOKENS = 16
MAX_PROMPT_TOKENS = 64
OTHER_LANGUAGE_ODDS = 0.9
OTHER_LANGUAGE_SECONDS = 2
"""Only an utterance this long, and this clearly in another language, overrules the call's."""
CALLS_A_CORE = 3
MAX_LOAD = 0.7
"""Past this share of its time, the model takes no further call, whatever their number."""

_DOUBLED = re.compile(r"^(\D{8,}?)[,.?!]? \1([.?!]?)$", re.IGNORECASE)
"""A whole utterance twice over. Digits are left alone, since a number may repeat itself."""
_TOO_MANY_DIGITS = re.compile(r"(?:\d[-., ]*){12}|\b[2-9](?:[-., ]*\d){10}")
"""More than a phone number has, which a wider window often puts right."""
_Signal = NDArray[np.float32]


class _Reading(NamedTuple):
    text: str
    score: float


class WhisperEars(ClipEars):
    """Recognizes speech with Whisper.

    `model` is one of `MODELS`, or a folder with a model in CTranslate2's form.

    With none, each language has its default. Speech in no known language is not taken for English.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        progress: Progress | None = None,
        max_calls: int | None = None,
    ) -> None:
        super().__init__(max_calls or CALLS_A_CORE * cores())
        self._source, self._progress = model, progress
        self._max_load = 1 if max_calls else MAX_LOAD
        self._models: dict[str | Path, Any] = {}
        self._loading = threading.Lock()
        self._worker = ModelWorker("whisper", cores() // model_threads())
        self._closed = False

    @property
    def is_idle(self) -> bool:
        return bool(self._models) and self._worker.jobs < self._worker.at_once

    @property
    def has_room(self) -> bool:
        overloaded = self.admitted and self._worker.load > self._max_load
        return super().has_room and not overloaded

    async def load(self, language: str | None = "en") -> None:
        """Download and load the model now, so that no call has to wait for it."""
        await asyncio.to_thread(self._model_for, language)

    def close(self) -> None:
        """Give up a download, which would otherwise keep the process from ending."""
        self._closed = True

    async def transcribe(
        self, utterance: Samples, language: str | None, context: Context = NO_CONTEXT
    ) -> str:
        return await self._worker.run(
            lambda: _transcribe(self._model_for(language), utterance, language, context)
        )

    def _model_for(self, language: str | None) -> Any:
        english = (language or "").partition("-")[0] == "en"
        source = self._source or (ENGLISH_MODEL if english else MULTILINGUAL_MODEL)
        if source not in self._models:
            with self._loading:
                self._models[source] = self._models.get(source) or self._open(source)
        return self._models[source]

    def _open(self, source: str | Path) -> Any:
        with needs_extra("speech", "Hearing speech"):
            from faster_whisper import WhisperModel  # type: ignore[import-untyped]

        folder = source if isinstance(source, Path) else self._fetch(source)
        try:
            # Without this file, faster-whisper would go to the hub for another model's.
            (folder / "tokenizer.json").stat()
            model = WhisperModel(
                str(folder),
                device="cpu",
                compute_type="int8",
                cpu_threads=model_threads(),
                num_workers=self._worker.at_once,
            )
        except Exception as error:  # the tokenizer's errors have no class of their own
            raise UsageError(
                f"{folder} does not hold a whole Whisper model in CTranslate2's form: {error}"
            ) from error
        _has_speech(np.zeros(MODEL_HZ, np.float32))  # which loads the detector
        return model

    def _fetch(self, name: str) -> Path:
        try:
            return fetch_whisper(name, self._advance)
        except Unreachable as problem:
            raise UsageError(
                f"Hearing speech needs a Whisper model. {problem} `model_folder` under [speech] "
                "names one that you have."
            ) from problem

    def _advance(self, done: int, total: int) -> None:
        if self._closed:
            raise asyncio.CancelledError
        if self._progress:
            self._progress(done, total)


def _transcribe(model: Any, clip: Samples, language: str | None, context: Context) -> str:
    signal = (resample(clip, RATE_HZ, MODEL_HZ) / FULL_SCALE).astype(np.float32)
    if not _has_speech(signal):
        return ""
    window = max(SHORTEST_WINDOW_SECONDS, len(signal) / MODEL_HZ + TRAILING_SECONDS)
    reading = _read(model, signal, window, language, _hint(context))
    stammers = _TOO_MANY_DIGITS.search(reading.text)
    if reading.score < WORST_SCORE or stammers or _is_parroted(reading.text, context):
        reading = _read(model, signal, window + SECOND_TRY_SECONDS, language, "")
    return _DOUBLED.sub(r"\1\2", reading.text) if reading.score >= WORST_SCORE else ""


def _read(model: Any, signal: _Signal, window: float, language: str | None, hint: str) -> _Reading:
    """Below `WhisperModel.transcribe`, which always pads to the whole window."""
    from faster_whisper.tokenizer import Tokenizer  # type: ignore[import-untyped]

    seconds = len(signal) / MODEL_HZ
    frames = 2 * math.ceil(min(window, WHOLE_WINDOW_SECONDS) * model.frames_per_second / 2)
    padding = max(0, frames * MODEL_HZ // model.frames_per_second - len(signal))
    encoded = model.encode(model.feature_extractor(np.pad(signal, (0, padding)))[:, :frames])
    language = _language(model, encoded, language or "en", seconds)
    tokenizer = Tokenizer(model.hf_tokenizer, model.model.is_multilingual, "transcribe", language)
    before = tokenizer.encode(f" {hint}")[-MAX_PROMPT_TOKENS:] if hint else []
    # Asked for no times, Whisper fills a short window by saying the words again and again.
    prompt = model.get_prompt(tokenizer, before, without_timestamps=False)
    most = MIN_TOKENS + int(seconds * TOKENS_PER_SECOND)
    (result,) = model.model.generate(
        encoded,
        [prompt],
        beam_size=1,
        max_length=min(max(2 * most, len(prompt) + most), model.max_length),
        return_scores=True,
    )
    tokens = result.sequences_ids[0]
    score = result.scores[0] if len(tokens) < most else -np.inf
    return _Reading(tokenizer.decode(_within(tokens, tokenizer, seconds)).strip(), score)


def _language(model: Any, encoded: object, expected: str, seconds: float) -> str:
    """Told the wrong language, Whisper translates, and nobody would learn of the mistake."""
    if model.model.is_multilingual and seconds >= OTHER_LANGUAGE_SECONDS:
        token, odds = model.model.detect_language(encoded)[0][0]
        if odds >= OTHER_LANGUAGE_ODDS and (heard := token.strip("<|>")) in LANGUAGES:
            return str(heard)
    return expected


def _hint(context: Context) -> str:
    """Whisper skips a first word that its prompt has just said, so names must not come last."""
    return context.prompt if context.question or not context.prompt else f"{context.prompt}. OK."


def _is_parroted(text: str, context: Context) -> bool:
    """Whisper may give back its prompt for a sound that it cannot make out."""
    heard = " ".join(fold(text))
    is_a_name = any(heard in " ".join(fold(name)) for name in context.vocabulary)
    return " " in heard and not is_a_name and heard in " ".join(fold(context.prompt))


def _within(tokens: list[int], tokenizer: Any, seconds: float) -> list[int]:
    """Without what Whisper writes once its own times have reached the end of the sound."""
    for at, token in enumerate(tokens):
        if at > 1 and (token - tokenizer.timestamp_begin) * TICK_SECONDS >= seconds - END_SECONDS:
            return tokens[:at]
    return tokens


def _has_speech(signal: _Signal) -> bool:
    """Whisper finds words in anything, so Silero's detector is asked first."""
    from faster_whisper import vad

    options = vad.VadOptions(min_speech_duration_ms=MIN_SPEECH_MS, min_silence_duration_ms=0)
    return bool(vad.get_speech_timestamps(signal, options))
