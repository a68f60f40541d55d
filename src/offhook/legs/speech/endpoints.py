"""Ears and a voice that are OpenAI-compatible endpoints."""

import io
import wave
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

import numpy as np

from offhook.audio.pcm import RATE_HZ, Samples, silence
from offhook.errors import OffhookError, PeerError, SettingsError, Unreachable, needs_extra
from offhook.language.words import plain_words
from offhook.legs.hearing import NO_CONTEXT, Context
from offhook.legs.speech.redrafting import ClipEars
from offhook.legs.speech.synthesis import Synthesizer
from offhook.legs.speech_settings import Endpoint, VoiceEndpoint

with needs_extra("models", "A speech endpoint"):
    import openai
    import soxr  # type: ignore[import-untyped]

    from offhook.runtime.net.openai_client import openai_client

SYNTHESIS_SECONDS = 10
PCM_HZ = 24_000
"""The rate of the API's `pcm` format, which has no header to say so."""
PIECE_BYTES = 4800

_OUR_FAULT = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class Segment(NamedTuple):
    speaker: str
    text: str
    start: float
    end: float


class EndpointEars(ClipEars):
    def __init__(self, endpoint: Endpoint, max_calls: int | None = None) -> None:
        super().__init__(max_calls)
        self._model = endpoint.model
        self.client = openai_client(endpoint.url, endpoint.key)

    async def transcribe(
        self, utterance: Samples, language: str | None, context: Context = NO_CONTEXT
    ) -> str:
        with _explained(self.client, "transcription"):
            reply = await self.client.audio.transcriptions.create(
                file=("utterance.wav", _as_wav(utterance), "audio/wav"),
                model=self._model,
                response_format="json",
                **hints_for(self._model, language, context),
            )
            text = str(reply.text.strip())
        # Given music or a cough, a model may write out its prompt. One name could be an answer.
        is_prompt = plain_words(text) == plain_words(context.prompt)
        return "" if is_prompt and (context.question or len(context.vocabulary) > 1) else text

    async def tell_apart(self, sound: Samples) -> list[Segment]:
        """Who said what in a recording of several voices, if the model can tell."""
        with _explained(self.client, "transcription"):
            reply: Any = await self.client.audio.transcriptions.create(
                file=("call.wav", _as_wav(sound), "audio/wav"),
                model=self._model,
                response_format="diarized_json",
                chunking_strategy="auto",
            )
            return [
                Segment(str(each.speaker), each.text.strip(), float(each.start), float(each.end))
                for each in reply.segments
            ]


class EndpointVoice(Synthesizer):
    def __init__(self, endpoint: VoiceEndpoint) -> None:
        super().__init__()
        self._endpoint = endpoint
        self.client = openai_client(endpoint.url, endpoint.key)

    async def synthesize(self, phrase: str, language: str) -> AsyncIterator[Samples]:
        with _explained(self.client, "synthesis"):
            async with self.client.audio.speech.with_streaming_response.create(
                input=phrase,
                model=self._endpoint.model,
                voice=self._endpoint.voice,
                response_format="pcm",
                timeout=SYNTHESIS_SECONDS,
            ) as reply:
                # A page of text or an MP3 would be played as a blast of noise.
                kind = reply.headers.get("content-type", "").lower()
                if not any(raw in kind for raw in ("pcm", "l16", "octet-stream")):
                    raise ValueError
                resampler, empty = soxr.ResampleStream(PCM_HZ, RATE_HZ, 1, "int16"), True
                async for piece in reply.iter_bytes(PIECE_BYTES):
                    empty = False
                    yield resampler.resample_chunk(np.frombuffer(piece, "<i2"))
                if empty:
                    raise ValueError
                yield resampler.resample_chunk(silence(0), last=True)


def hints_for(model: str, language: str | None, context: Context) -> dict[str, Any]:
    """The request fields that tell a model the language and likely words.

    OpenAI's newer models take lists, and every other model a language and a prompt.
    """
    hints: dict[str, Any] = {"language": language, "prompt": context.prompt}
    if model.startswith(("gpt-transcribe", "gpt-live-transcribe")):
        hints = {"languages": language and [language], "keywords": list(context.vocabulary)}
    elif "diarize" in model or model.startswith("gpt-realtime-whisper"):
        del hints["prompt"]
    return {name: value for name, value in hints.items() if value}


def name_of(client: openai.AsyncOpenAI, table: str) -> str:
    return f"The {table} endpoint at {client.base_url.host}"


def refusal(client: openai.AsyncOpenAI, table: str, status: int) -> OffhookError:
    answered = f"{name_of(client, table)} answered with status {status}."
    if status in _OUR_FAULT:
        return SettingsError(f"{answered} Check [speech.{table}].")
    return PeerError(answered)


@contextmanager
def _explained(client: openai.AsyncOpenAI, table: str) -> Iterator[None]:
    """The SDK's own messages may quote the call."""
    name = name_of(client, table)
    try:
        yield
    except openai.APIStatusError as error:
        raise refusal(client, table, error.status_code) from None
    except (AttributeError, TypeError, ValueError):  # the SDK checks no shapes
        raise PeerError(f"{name} did not answer in the format asked for.") from None
    except Exception:  # part of the way through a reply, the HTTP library's errors come bare
        raise Unreachable(f"{name} could not be reached.") from None


def _as_wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, samples.itemsize, RATE_HZ, len(samples), "NONE", ""))
        sound.writeframes(samples.tobytes())
    return file.getvalue()
