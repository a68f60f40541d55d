"""A recorded call as a transcript. Two channels are two speakers, and times come from the sound."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np

from offhook.audio.activity import Utterance, VoiceActivity
from offhook.audio.pcm import FULL_SCALE, RATE_HZ, Samples, silence, to_samples
from offhook.calls.transcript import Speaker, Transcript, Turn
from offhook.errors import InputError, PeerError, needs_extra
from offhook.legs.hearing import Ears
from offhook.legs.speech import open_speech
from offhook.legs.speech.downloads import Progress
from offhook.legs.speech_settings import SpeechSettings

MAX_HOURS = 2
AT_ONCE = 8
SAME_SOUND = 0.9
"""Channels that correlate this well are one mixed channel, saved twice."""
BLEED_DB = -21
"""Sound this far below the other channel's, all through an utterance, has leaked from it."""
LEVEL = FULL_SCALE / 2
_BLOCK = 1 << 18

Side = Literal["left", "right", "first", "second"]
"""Our channel, or in a mixed recording whether we are the first to speak."""


def read_channels(path: Path) -> list[Samples]:
    """One or two channels of telephone audio."""
    with needs_extra("speech", "Judging a recording"):
        import soundfile  # type: ignore[import-untyped]
        import soxr  # type: ignore[import-untyped]

    class Forward(soundfile.SoundFile):  # type: ignore[misc]
        """Otherwise each read ends in a seek, which costs an MP3 some of its next frames."""

        def seekable(self) -> bool:
            return False

    try:
        with path.open("rb") as stream, Forward(stream) as file:
            if file.frames > MAX_HOURS * 3600 * file.samplerate:
                raise InputError(f"longer than the limit of {MAX_HOURS} hours")
            if file.channels > 2:
                raise InputError(f"it has {file.channels} channels, and a call has one or two")
            resampler = soxr.ResampleStream(file.samplerate, RATE_HZ, file.channels)
            blocks = []
            while len(block := file.read(_BLOCK, "float32", always_2d=True)):
                blocks.append(resampler.resample_chunk(block))
            sound = np.concatenate([*blocks, resampler.resample_chunk(block, last=True)])
    except OSError as error:
        raise InputError(error.strerror) from None
    except soundfile.SoundFileError:
        raise InputError("damaged, or not a WAV, MP3, OGG or FLAC file") from None
    if not (peak := abs(sound).max(initial=0)) > 0:
        raise InputError("the recording is silent")
    channels = [to_samples(channel * (LEVEL / peak)) for channel in sound.T]
    both = len(channels) == 2 and all(each.std() for each in channels)
    if both and abs(np.corrcoef(sound.T)[0, 1]) < SAME_SOUND:
        return channels
    return [max(channels, key=np.std)]


async def transcribe_call(
    path: Path, us: Collection[Side], settings: SpeechSettings, progress: Progress | None = None
) -> Transcript:
    """Transcribe a recorded call.

    Raises `InputError` if the file cannot be read, or if it is not known which voice is ours.
    """
    channels = await asyncio.to_thread(read_channels, path)
    if len(channels) == 2 and ("left" in us) == ("right" in us):
        raise InputError("say which channel is our side's, with --us left or --us right")
    async with open_speech(settings, progress=progress) as speech:
        if len(channels) == 1:
            turns = await _mixed(channels[0], us, settings, speech.ears)
        else:
            await speech.load_ears(None)
            ours, theirs = channels if "left" in us else channels[::-1]
            turns = await _apart(ours, theirs, speech.ears)
    if not turns:
        raise InputError("no speech was found in the recording")
    return Transcript(turns=tuple(turns), id=path.stem)


async def _apart(ours: Samples, theirs: Samples, ears: Ears) -> list[Turn]:
    places = asyncio.Semaphore(AT_ONCE)

    async def turn(speaker: Speaker, said: Utterance) -> Turn:
        async with places:
            text = await ears.transcribe(said.samples, None)
        return Turn(speaker, text.strip(), said.start, said.end)

    turns = await asyncio.gather(
        *(turn("us", said) for said in _utterances(ours, theirs)),
        *(turn("them", said) for said in _utterances(theirs, ours)),
    )
    return sorted((turn for turn in turns if turn.text), key=lambda turn: turn.start or 0)


def _utterances(channel: Samples, other: Samples) -> list[Utterance]:
    """Each frame that may have leaked from the other channel is passed over."""
    activity, step, found = VoiceActivity(), RATE_HZ // 10, []
    channel = np.concatenate((channel, silence(1000)))
    for at in range(0, len(channel), step):
        near = other[max(at - step, 0) : at + step].astype(np.float32)
        bleed = float(near.dot(near)) / step * 10 ** (BLEED_DB / 10)
        found += activity.feed(channel[at : at + step], bleed)
    return [each for each in found if isinstance(each, Utterance)]


async def _mixed(
    sound: Samples, us: Collection[Side], settings: SpeechSettings, ears: Ears
) -> list[Turn]:
    if settings.transcription is None or settings.transcription.is_realtime:
        raise InputError(
            "both voices are on one channel, and we cannot tell them apart. Export the call with "
            "two channels, or give --config a file whose [speech.transcription] endpoint labels "
            "speakers"
        )
    if ("first" in us) == ("second" in us):
        raise InputError(
            "both voices are on one channel: say whether our side speaks first, with --us first "
            "or --us second"
        )
    from offhook.legs.speech.endpoints import EndpointEars

    assert isinstance(ears, EndpointEars)
    try:
        segments = sorted(await ears.tell_apart(sound), key=lambda segment: segment.start)
    except PeerError as problem:
        raise InputError(f"{problem} Its model must be one that labels speakers") from None
    voices = list(dict.fromkeys(segment.speaker for segment in segments))
    ours = voices[:1] if "first" in us else voices[1:2]
    # A third voice may be ours, mislabelled, so its words attest nothing.
    names: dict[str, Speaker] = {voice: "us" if voice in ours else "them" for voice in voices[:2]}
    return [
        Turn(names.get(each.speaker, "unknown"), each.text, each.start, each.end)
        for each in segments
        if each.text
    ]
