"""The voice and the ears that the `[speech]` table describes."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from offhook.legs.speech.downloads import Progress
from offhook.legs.speech_settings import SpeechSettings

if TYPE_CHECKING:  # audio brings in numpy, which a node with no phone does not need
    from offhook.legs.audio import Ears, Voice
    from offhook.legs.speech.synthesis import Synthesizer


class Speech(NamedTuple):
    voice: "Voice"
    ears: "Ears"

    async def load_ears(self, language: str | None = "en") -> None:
        """Load the recognizer's model now, so that the first utterance does not wait for it."""
        from offhook.legs.speech.whisper import WhisperEars

        if isinstance(self.ears, WhisperEars):
            await self.ears.load(language)


@asynccontextmanager
async def open_speech(
    settings: SpeechSettings, hello: str | None = None, progress: Progress | None = None
) -> AsyncIterator[Speech]:
    """Open the voice and the ears.

    Our `hello` sentence is made ready to play. Nothing else is loaded until it is needed.
    """
    from offhook.legs.speech.recordings import Recordings

    async with AsyncExitStack() as stack:
        voice = _voice(settings, progress, stack)
        if hello:
            if settings.hello:
                voice = Recordings({hello: settings.hello}, voice)
            await voice.render(hello)
        yield Speech(voice, _ears(settings, progress, stack))


def _voice(settings: SpeechSettings, progress: Progress | None, stack: AsyncExitStack) -> "Voice":
    voice: Synthesizer
    if (endpoint := settings.synthesis) is None:
        from offhook.legs.speech.piper import PiperVoice

        voice = PiperVoice(*settings.voices, progress=progress)
    elif endpoint.is_realtime:
        from offhook.legs.speech.realtime import RealtimeVoice

        voice = RealtimeVoice(endpoint)
        stack.push_async_callback(voice.client.close)
    else:
        from offhook.legs.speech.endpoints import EndpointVoice

        voice = EndpointVoice(endpoint)
        stack.push_async_callback(voice.client.close)
    stack.push_async_callback(voice.aclose)
    return voice


def _ears(settings: SpeechSettings, progress: Progress | None, stack: AsyncExitStack) -> "Ears":
    if (endpoint := settings.transcription) is None:
        from offhook.legs.speech.whisper import WhisperEars

        whisper = WhisperEars(settings.model_folder or settings.model, progress, settings.max_calls)
        stack.callback(whisper.close)
        return whisper
    if endpoint.is_realtime:
        from offhook.legs.speech.realtime import RealtimeEars

        live = RealtimeEars(endpoint, settings.max_calls)
        stack.push_async_callback(live.client.close)
        return live
    from offhook.legs.speech.endpoints import EndpointEars

    ears = EndpointEars(endpoint, settings.max_calls)
    stack.push_async_callback(ears.client.close)
    return ears
