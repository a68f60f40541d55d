"""A recorded call as a transcript. Two channels are two speakers, and times come from the sound."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from offhook.audio.activity import Utterance, VoiceActivity
from offhook.audio.echo import EchoGuard
from offhook.audio.pcm import FULL_SCALE, RATE_HZ, Samples, count, to_samples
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
LEVEL = FULL_SCALE / 2
LOUD_PERCENT = 99.9
"""A channel's level is judged without its loudest samples, which may be a click."""
MAX_GAIN = 20
MAX_DAMAGED = 0.002
"""The share of a file's packets that may be lost."""
_BLOCK, _STEP = count(10_000), count(60)
_ONLY_SOUND = {"format_whitelist": "wav,mp3,ogg,flac"}
"""FFmpeg also reads playlists, which name other files and URLs."""

Side = Literal["left", "right", "first", "second"]
"""Our channel, or in a mixed recording whether we are the first to speak."""


def read_channels(path: Path) -> list[Samples]:
    """One or two channels of telephone audio."""
    sound = _decode(path)
    if not (peak := max(sound.max(initial=0), -sound.min(initial=0))) > 0:
        raise InputError("the recording is silent")
    sound *= LEVEL / peak
    sound -= sound.mean(axis=1, keepdims=True)
    powers = sound @ sound.T
    if len(sound) == 2 and powers[0, 1] ** 2 < SAME_SOUND**2 * powers[0, 0] * float(powers[1, 1]):
        return [to_samples(channel) for channel in sound]
    return [to_samples(sound[powers.diagonal().argmax()])]


def _decode(path: Path) -> NDArray[np.float32]:
    """A row for each channel. It is read to its end, as headers often give the wrong length."""
    with needs_extra("speech", "Judging a recording"):
        import av

    blocks, length, packets, damaged = [], 0.0, 0, 0
    try:
        with path.open("rb") as stream, av.open(stream, "r", options=_ONLY_SOUND) as file:
            track, stated_s = file.streams.audio[0], (file.duration or 0) / av.time_base
            if file.format.name == "mp3":  # whose length may be a guess from its first frame
                stated_s = 0
            if (channels := track.layout.nb_channels) > 2:
                raise InputError(f"it has {channels} channels, and a call has one or two")
            resampler = av.AudioResampler("fltp", track.layout, RATE_HZ, _BLOCK)
            for packet in file.demux(track):
                packets += 1
                try:
                    frames = packet.decode()
                except av.InvalidDataError:  # such as the tag between two joined MP3s
                    damaged += 1
                    continue
                for frame in frames:
                    length += frame.samples / frame.sample_rate
                    blocks += [block.to_ndarray() for block in resampler.resample(frame)]
                if max(length, stated_s) > MAX_HOURS * 3600:
                    raise InputError(f"longer than the limit of {MAX_HOURS} hours")
            blocks += [block.to_ndarray() for block in resampler.resample(None)]
    except (av.FFmpegError, IndexError, ValueError):
        raise InputError("damaged, or not a WAV, MP3, OGG or FLAC file") from None
    except OSError as error:
        raise InputError(error.strerror) from None
    if damaged > 1 + MAX_DAMAGED * packets or length < stated_s - 1:
        raise InputError("damaged, or cut short")
    return np.concatenate([np.zeros((channels, 0)), *blocks], axis=1, dtype=np.float32)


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
    """The channel's own speech, however soft, without what has leaked or echoed from the other."""
    activity, guard, found = VoiceActivity(), EchoGuard(), []
    gain = min(max(LEVEL / max(np.percentile(abs(channel), LOUD_PERCENT), 1) / 2, 1), MAX_GAIN)
    for at in range(0, len(channel), _STEP):
        guard.played(other[at : at + _STEP])
        echo = guard.heard(piece := channel[at : at + _STEP])
        louder = to_samples(piece * float(gain))
        found += activity.feed(louder, echo * gain**2, unmasked=guard.is_ruled_out)
    return [each for each in (*found, activity.finish()) if isinstance(each, Utterance)]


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
