"""Ears and a voice that are OpenAI-compatible endpoints."""

import io
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import numpy as np

from offhook.audio.pcm import RATE_HZ, Samples, resample
from offhook.errors import PeerError, SettingsError, Unreachable, needs_extra
from offhook.legs.speech.synthesis import Synthesizer
from offhook.legs.speech_settings import Endpoint, VoiceEndpoint

with needs_extra("models", "A speech endpoint"):
    import openai

    from offhook.runtime.net.openai_client import openai_client

SYNTHESIS_SECONDS = 10
PCM_HZ = 24_000
"""The rate of the API's `pcm` format, which has no header to say so."""

_OUR_FAULT = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class EndpointEars:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = endpoint.model
        self.client = openai_client(endpoint.url, endpoint.key)

    async def transcribe(self, utterance: Samples, language: str | None) -> str:
        with _explained(self.client, "transcription"):
            reply = await self.client.audio.transcriptions.create(
                file=("utterance.wav", _as_wav(utterance), "audio/wav"),
                model=self._model,
                language=language or openai.omit,
                response_format="json",
            )
            return reply.text.strip()


class EndpointVoice(Synthesizer):
    def __init__(self, endpoint: VoiceEndpoint) -> None:
        super().__init__()
        self._endpoint = endpoint
        self.client = openai_client(endpoint.url, endpoint.key)

    async def synthesize(self, phrase: str, language: str) -> Samples:
        with _explained(self.client, "synthesis"):
            reply = await self.client.audio.speech.create(
                input=phrase,
                model=self._endpoint.model,
                voice=self._endpoint.voice,
                response_format="pcm",
                timeout=SYNTHESIS_SECONDS,
            )
            # A page of text or an MP3 would be played as a blast of noise.
            kind = reply.response.headers.get("content-type", "").lower()
            if not reply.content or not any(raw in kind for raw in ("pcm", "l16", "octet-stream")):
                raise ValueError
            return resample(np.frombuffer(reply.content, "<i2"), PCM_HZ)


@contextmanager
def _explained(client: openai.AsyncOpenAI, table: str) -> Iterator[None]:
    """The SDK's own messages may quote the call."""
    name = f"The {table} endpoint at {client.base_url.host}"
    try:
        yield
    except openai.APIConnectionError:
        raise Unreachable(f"{name} could not be reached.") from None
    except openai.APIStatusError as error:
        answered = f"{name} answered with status {error.status_code}."
        if error.status_code in _OUR_FAULT:
            raise SettingsError(f"{answered} Check [speech.{table}].") from None
        raise PeerError(answered) from None
    except (AttributeError, ValueError):  # the SDK checks no shapes
        raise PeerError(f"{name} did not answer in the format asked for.") from None


def _as_wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, samples.itemsize, RATE_HZ, len(samples), "NONE", ""))
        sound.writeframes(samples.tobytes())
    return file.getvalue()
