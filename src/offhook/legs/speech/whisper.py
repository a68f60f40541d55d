"""Speech recognized on this machine by Whisper, through faster-whisper."""

import asyncio
import threading
from pathlib import Path
from typing import Any

from offhook.audio.pcm import Samples, silence
from offhook.errors import Unreachable, UsageError, needs_extra
from offhook.legs.hearing import NO_CONTEXT, Context
from offhook.legs.speech.downloads import Progress
from offhook.legs.speech.model_worker import ModelWorker, cores, model_threads
from offhook.legs.speech.redrafting import ClipEars
from offhook.legs.speech.whisper_files import fetch_whisper
from offhook.legs.speech.whisper_reading import read_clip
from offhook.legs.speech_settings import ENGLISH_MODEL, MULTILINGUAL_MODEL

CALLS_A_CORE = 3
MAX_LOAD = 0.7
"""Past this share of its time, the model takes no further call, whatever their number."""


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
        unwanted = threading.Event()
        try:
            return await self._worker.run(
                lambda: read_clip(self._model_for(language), utterance, language, context, unwanted)
            )
        finally:
            unwanted.set()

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
        read_clip(
            model, silence(1000), None, NO_CONTEXT, threading.Event()
        )  # which loads the speech detector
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
