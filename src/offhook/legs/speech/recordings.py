"""A voice made of the user's own recordings."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from pathlib import Path

from offhook.audio.pcm import FULL_SCALE, Samples, resample
from offhook.errors import InputError, UsageError, needs_extra
from offhook.legs.audio import StreamingVoice, Voice, all_at_once, sounds_of

MAX_RECORDING_SECONDS = 120
MIN_RECORDING_PEAK = 0.01
"""As a share of full scale. Anything quieter would not be heard as a disclosure."""


class Recordings:
    """A voice that plays a sound file for each sentence it has, and leaves the rest to another."""

    def __init__(self, files: Mapping[str, Path], otherwise: Voice | None = None) -> None:
        self._sounds = {sentence: read_recording(path) for sentence, path in files.items()}
        self._otherwise = otherwise

    async def render(self, text: str) -> Samples:
        if text in self._sounds:
            return self._sounds[text]
        if self._otherwise is None:
            raise UsageError("There is no recording of that sentence, and no voice to speak it.")
        return await self._otherwise.render(text)

    def stream(self, text: str, language: str | None) -> AsyncGenerator[Samples]:
        if self._otherwise is None or text in self._sounds:
            return all_at_once(self, text)
        return sounds_of(self._otherwise, text, language)

    def prepare(self, texts: Iterable[str], language: str) -> None:
        if isinstance(self._otherwise, StreamingVoice):
            self._otherwise.prepare(texts, language)


def read_recording(path: Path) -> Samples:
    """Read a sound file of any rate, depth and number of channels as telephone audio."""
    with needs_extra("phone", "Playing a recording"):
        import soundfile  # type: ignore[import-untyped]

    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            rate = file.samplerate
            if file.frames > MAX_RECORDING_SECONDS * rate:
                raise InputError(f"{path} is longer than {MAX_RECORDING_SECONDS} seconds.")
            sound = file.read(always_2d=True).mean(axis=1)
    except OSError as error:
        raise InputError(f"Cannot read the recording {path}: {error.strerror}.") from error
    except soundfile.SoundFileError as error:
        raise InputError(f"{path} is not a sound file that we can read. Save it as WAV.") from error
    if not (abs(sound) >= MIN_RECORDING_PEAK).any():
        raise InputError(f"The recording {path} is silent.")
    return resample(sound * FULL_SCALE, rate)
