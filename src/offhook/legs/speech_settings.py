"""The `[speech]` table."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from offhook.errors import SettingsError
from offhook.runtime.net.own_service import parse_url
from offhook.runtime.settings import Secret, Table

MODELS = ("tiny", "base", "small", "medium", "tiny.en", "base.en", "small.en", "medium.en")
ENGLISH_MODEL, MULTILINGUAL_MODEL = "base.en", "small"
DEFAULT_VOICES = {
    "en": "en_US-ljspeech-medium",
    "fr": "fr_FR-siwis-medium",
    "es": "es_ES-davefx-medium",
}

_VOICE_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)", re.ASCII)


class VoiceName(NamedTuple):
    locale: str
    language: str
    speaker: str
    quality: str


def parse_voice_name(name: str) -> VoiceName:
    if parts := _VOICE_NAME.fullmatch(name):
        return VoiceName(*parts.groups())
    raise ValueError(f"`voice` must be the name of a Piper voice, such as {DEFAULT_VOICES['en']}")


class Endpoint(Table):
    url: str  # the base of an OpenAI-compatible API, which usually ends in /v1
    model: str
    key: Secret | None = None
    realtime: bool | None = None  # whether it is on the Realtime API, if its name does not show

    def __post_init__(self) -> None:
        try:
            parse_url(self.url)
        except SettingsError as problem:
            raise ValueError(str(problem)) from None

    @property
    def is_realtime(self) -> bool:
        named = self.model.startswith(("gpt-realtime", "gpt-live"))
        return named if self.realtime is None else self.realtime


class VoiceEndpoint(Endpoint):
    voice: str


class SpeechSettings(Table):
    voice: str | tuple[str, ...] = ()  # Piper's, each in place of the default for its language
    hello: Path | None = None  # a recording of our hello, played in its place
    model: str | None = None  # which Whisper, in place of the default for each language
    model_folder: Path | None = None  # any Whisper in CTranslate2's form, in place of `model`
    max_calls: Annotated[int, Meta(ge=1)] | None = None  # spoken calls that we answer at once
    transcription: Endpoint | None = None  # in place of Whisper
    synthesis: VoiceEndpoint | None = None  # in place of Piper

    def __post_init__(self) -> None:
        for name in self.voices:
            parse_voice_name(name)
        if self.model not in (None, *MODELS):
            raise ValueError(
                f"`model` must be one of {', '.join(MODELS)}. For any other, set `model_folder`."
            )

    @property
    def voices(self) -> tuple[str, ...]:
        return (self.voice,) if isinstance(self.voice, str) else self.voice
