"""One clip through Whisper: a short window, a prompt, and a second look where it often errs.

This works below `WhisperModel.transcribe`, which always pads the sound to 30 seconds.
"""

import math
import re
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offhook.audio.pcm import FULL_SCALE, RATE_HZ, Samples, resample
from offhook.language.codes import has_phone_number, read_digits
from offhook.language.words import LANGUAGES, plain_words
from offhook.legs.hearing import Context

MODEL_HZ = 16_000
WHOLE_WINDOW_SECONDS = 30
"""What Whisper was trained on. It costs the same however little of it is speech."""
SHORTEST_WINDOW_SECONDS = 10
"""This hears as well as the whole window. Less is no quicker, as Whisper then repeats itself."""
TRAILING_SECONDS = 2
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
MAX_PROMPT_TOKENS = 80
OTHER_LANGUAGE_ODDS = 0.9
OTHER_LANGUAGE_SECONDS = 2
"""Only an utterance this long, and this clearly in another language, overrules the call's."""
CANDIDATES = 5
LONG_NUMBER_DIGITS = 8
SPELLING_EXAMPLE = (
    "Foxtrot, Juliet, Kilo, Mike, Papa, X-ray. The code is 2, N as in November, 8, R as in Romeo, "
    "4, U as in Uniform, Y as in Yankee. OK."
)
"""Without it, "2, U as in Uniform" is written "to you as in uniform"."""

_DOUBLED = re.compile(r"^(\D{8,}?)[,.?!]? \1([.?!]?)$", re.IGNORECASE)
"""A whole utterance twice over. Digits are left alone, since a number may repeat itself."""
_BY_EXAMPLE = re.compile(r"\b(?:as|is|has) [ia]n\b", re.IGNORECASE)
_Signal = NDArray[np.float32]


class _Reading(NamedTuple):
    text: str
    score: float


def read_clip(
    model: Any, clip: Samples, language: str | None, context: Context, unwanted: Event
) -> str:
    """The words in a clip, or "" if it has none that can be made out.

    It gives up between steps once `unwanted` is set, as when the speaker has gone on.
    """
    signal = (resample(clip, RATE_HZ, MODEL_HZ) / FULL_SCALE).astype(np.float32)
    if not _has_speech(signal):
        return ""
    seconds = max(SHORTEST_WINDOW_SECONDS, len(signal) / MODEL_HZ + TRAILING_SECONDS)
    window, hint = _Window(model, signal, seconds, language), _hint(context)
    if unwanted.is_set():
        return ""
    (reading,) = window.read(hint)
    if unwanted.is_set():
        return ""
    if reading.score < WORST_SCORE or _is_parroted(reading.text, context):
        window, hint = _Window(model, signal, seconds + SECOND_TRY_SECONDS, language), ""
        (reading,) = window.read(hint)
    if len(_BY_EXAMPLE.findall(reading.text)) > 1:
        (again,) = window.read(SPELLING_EXAMPLE)
        reading = again if _may_replace(reading, again) else reading
    elif len(read_digits(reading.text)) >= LONG_NUMBER_DIGITS:
        reading = _with_a_whole_number(window.read(hint, CANDIDATES), language)
    return _DOUBLED.sub(r"\1\2", reading.text) if reading.score >= WORST_SCORE else ""


class _Window:
    """A signal that has been through the encoder, and can be read more than once."""

    def __init__(self, model: Any, signal: _Signal, seconds: float, language: str | None) -> None:
        from faster_whisper.tokenizer import Tokenizer  # type: ignore[import-untyped]

        frames = 2 * math.ceil(min(seconds, WHOLE_WINDOW_SECONDS) * model.frames_per_second / 2)
        padding = max(0, frames * MODEL_HZ // model.frames_per_second - len(signal))
        features = model.feature_extractor(np.pad(signal, (0, padding)))[:, :frames]
        self._model, self._encoded = model, model.encode(features)
        self._sound_s = len(signal) / MODEL_HZ
        spoken = self._language(language or "en")
        self._tokenizer = Tokenizer(
            model.hf_tokenizer, model.model.is_multilingual, "transcribe", spoken
        )

    def read(self, hint: str, candidates: int = 1) -> list[_Reading]:
        """The likeliest readings, best first."""
        model, tokenizer = self._model, self._tokenizer
        before = tokenizer.encode(f" {hint}")[-MAX_PROMPT_TOKENS:] if hint else []
        # Asked for no times, Whisper fills a short window by saying the words again and again.
        prompt = model.get_prompt(tokenizer, before, without_timestamps=False)
        most = MIN_TOKENS + int(self._sound_s * TOKENS_PER_SECOND)
        (result,) = model.model.generate(
            self._encoded,
            [prompt],
            beam_size=candidates,
            num_hypotheses=candidates,
            max_length=min(max(2 * most, len(prompt) + most), model.max_length),
            return_scores=True,
        )
        return [
            _Reading(self._text(tokens), score if len(tokens) < most else -math.inf)
            for tokens, score in zip(result.sequences_ids, result.scores, strict=True)
        ]

    def _language(self, expected: str) -> str:
        """Told the wrong language, Whisper translates, and nobody would learn of the mistake."""
        model = self._model.model
        if model.is_multilingual and self._sound_s >= OTHER_LANGUAGE_SECONDS:
            token, odds = model.detect_language(self._encoded)[0][0]
            if odds >= OTHER_LANGUAGE_ODDS and (heard := token.strip("<|>")) in LANGUAGES:
                return str(heard)
        return expected

    def _text(self, tokens: list[int]) -> str:
        """Without what Whisper writes once its own times have reached the end of the sound."""
        last = self._tokenizer.timestamp_begin + (self._sound_s - END_SECONDS) / TICK_SECONDS
        end = next((at for at, token in enumerate(tokens) if at > 1 and token >= last), None)
        return str(self._tokenizer.decode(tokens[:end])).strip()


def _with_a_whole_number(readings: list[_Reading], language: str | None) -> _Reading:
    """Whisper loses count in "five five five". Half a number is never made whole."""
    best = readings[0]
    if len(read_digits(best.text)) < LONG_NUMBER_DIGITS:
        return best
    fair = (each for each in readings if each.score >= WORST_SCORE)
    return next((each for each in fair if has_phone_number(each.text, language=language)), best)


def _may_replace(first: _Reading, second: _Reading) -> bool:
    """A second reading must neither skip the words around a code nor give back the example."""
    length, said = len(plain_words(first.text)), plain_words(second.text)
    copies = "november 8 r as in romeo 4 u" in " ".join(said)
    return second.score >= WORST_SCORE and len(said) >= 0.8 * length and not copies


def _hint(context: Context) -> str:
    """Whisper skips a first word that its prompt has just said, so names must not come last."""
    return context.prompt if context.question or not context.prompt else f"{context.prompt}. OK."


def _is_parroted(text: str, context: Context) -> bool:
    """Whisper may give back its prompt for a sound that it cannot make out."""
    heard = " ".join(plain_words(text))
    is_a_name = any(heard in " ".join(plain_words(name)) for name in context.vocabulary)
    return " " in heard and not is_a_name and heard in " ".join(plain_words(context.prompt))


def _has_speech(signal: _Signal) -> bool:
    """Whisper finds words in anything, so Silero's detector is asked first."""
    from faster_whisper import vad  # type: ignore[import-untyped]

    options = vad.VadOptions(min_speech_duration_ms=MIN_SPEECH_MS, min_silence_duration_ms=0)
    return bool(vad.get_speech_timestamps(signal, options))
