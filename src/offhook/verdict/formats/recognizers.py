"""Speech recognizers' output: Deepgram, AssemblyAI, Twilio Intelligence and Whisper's segments.

They know voices or channels, and not whose they are, so the user names ours.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Transcript
from offhook.errors import InputError
from offhook.verdict.formats import native
from offhook.verdict.formats.fields import Hints, Record, Seconds, at_path, text_at

TURN_GAP_SECONDS = 1.0  # after a shorter pause, the same speaker is still in the same turn


class Piece(NamedTuple):
    """A word, a sentence or a subtitle's cue."""

    speaker: str | int | None
    text: str
    start: float | None
    end: float | None


def as_record(pieces: Iterable[Piece]) -> dict[str, Any]:
    """The pieces joined into turns, as a record in our own format."""
    turns: list[dict[str, Any]] = []
    for piece in (piece for piece in pieces if piece.text.strip()):
        if turns and _goes_on(turns[-1], piece):
            turns[-1]["text"].append(piece.text.strip())
            turns[-1]["end"] = piece.end
        else:
            turns.append(piece._asdict() | {"text": [piece.text.strip()]})
    return {"turns": [turn | {"text": " ".join(turn["text"])} for turn in turns]}


def _goes_on(turn: dict[str, Any], piece: Piece) -> bool:
    if turn["speaker"] != piece.speaker or "[DTMF" in turn["text"][-1] + piece.text:
        return False
    return None in (turn["end"], piece.start) or piece.start - turn["end"] < TURN_GAP_SECONDS


class _Heard(Struct):
    speaker: str | int | None = None
    channel: str | int | None = None
    start: Seconds | None = None
    end: Seconds | None = None
    text: str | None = None
    transcript: str | None = None
    punctuated_word: str | None = None
    word: str | None = None


class _Sentence(Struct):
    media_channel: int
    sentence_index: int = 0
    start_time: Seconds | None = None
    end_time: Seconds | None = None
    transcript: str | None = None


def read_deepgram(record: Record, hints: Hints) -> list[Transcript]:
    """Read Deepgram's output.

    `metadata.created` is when the audio was transcribed, so it does not date the call.
    """
    heard = at_path(record, "results.utterances")
    if not heard:
        channels = msgspec.convert(at_path(record, "results.channels") or [], list[dict[str, Any]])
        heard = [
            {**word, "channel": number}
            for number, channel in enumerate(channels)
            for word in msgspec.convert(
                at_path(channel, "alternatives.0.words") or [], list[dict[str, Any]]
            )
        ]
    return _read(heard, text_at(record, "metadata.request_id"), hints, "diarize or multichannel")


def read_assemblyai(record: Record, hints: Hints) -> list[Transcript]:
    if record.get("status") not in (None, "completed"):
        raise InputError(f"AssemblyAI's transcript is not complete: it is {record['status']!s:.40}")
    heard = record.get("utterances") or record.get("words") or []
    return _read(heard, text_at(record, "id"), hints, "speaker_labels or multichannel", 1000)


def read_segments(record: Record, hints: Hints) -> list[Transcript]:
    return _read(record["segments"], text_at(record, "id"), hints, "diarization")


def read_twilio(record: Record, hints: Hints) -> list[Transcript]:
    if at_path(record, "meta.next_page_url") or at_path(record, "meta.previous_page_url"):
        raise InputError("this is one page of Twilio's sentences: save them all as one list")
    sentences = msgspec.convert(record["sentences"], list[_Sentence], strict=False)
    sentences.sort(key=lambda each: (each.start_time or 0, each.sentence_index))
    pieces = (
        Piece(s.media_channel, s.transcript or "", s.start_time, s.end_time) for s in sentences
    )
    return native.read(as_record(pieces) | {"id": text_at(record, "sid", "transcript_sid")}, hints)


def _read(
    given: object, call_id: str | None, hints: Hints, option: str, per_second: int = 1
) -> list[Transcript]:
    heard = msgspec.convert(given, list[_Heard], strict=False)
    by_channel = len({each.channel for each in heard}) > 1
    if heard and not by_channel and all(each.speaker is None for each in heard):
        raise InputError(f"the transcript does not tell its speakers apart: make it with {option}")
    pieces = (
        Piece(
            each.channel if by_channel else each.speaker,
            each.transcript or each.text or each.punctuated_word or each.word or "",
            each.start and each.start / per_second,
            each.end and each.end / per_second,
        )
        for each in sorted(heard, key=lambda each: each.start or 0)
    )
    return native.read(as_record(pieces) | {"id": call_id}, hints)
