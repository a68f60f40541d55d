"""SubRip (`.srt`) and WebVTT (`.vtt`) subtitles whose cues name their speakers."""

import html
import re
from itertools import groupby

from offhook.errors import InputError
from offhook.protocols.dialtone import REPLY_FIELDS, REQUEST_FIELDS
from offhook.verdict.formats.fields import Record
from offhook.verdict.formats.recognizers import Piece, as_record
from offhook.verdict.formats.text import lines_of, seconds_in

_TIME = r"(?:\d{1,3}:)?\d\d?:\d\d[.,]\d{1,3}"
_TIMING = re.compile(rf"({_TIME}) ?--> ?({_TIME})(?: [\w-]+:\S+)*")
_VOICE = re.compile(r"<v(?:\.[^ >]{0,40})? ([^>]{1,60})>")
_NAME = r"[^\W\d_][\w'.-]{0,20}(?: [\w'.-]{1,20}){0,2}"
_LABEL = re.compile(rf"(?:- ?|>> ?)?(?:\[(?!DTMF)({_NAME})\](?::| (?=\S))|({_NAME}):(?!//|\d\d))")
_TAG = re.compile(r"</?[a-z\d][^<>]{0,80}>|\{\\[^{}]{0,40}\}")
_SPOKEN_FIELDS = frozenset(name.lower() for name in REQUEST_FIELDS + REPLY_FIELDS)
_HEAD_CHARS = 4000


def is_subtitles(text: str) -> bool:
    head = text[:_HEAD_CHARS].lstrip()
    return head.startswith("WEBVTT") or any(map(_TIMING.fullmatch, lines_of(head)))


def parse(text: str) -> Record:
    """The cues as a record in our own format. A cue with no name goes on from the one before."""
    pieces: list[Piece] = []
    speaker, has_voices = None, bool(_VOICE.search(text))
    for start, end, lines in _cues(text):
        for line in lines:
            words = html.unescape(_TAG.sub("", line))
            if voice := _VOICE.search(line):
                speaker = html.unescape(voice[1])
            elif not has_voices and (label := _LABEL.match(words)):
                name = label[1] or label[2]
                if name.lower() not in _SPOKEN_FIELDS:
                    speaker, words = name, words[label.end() :]
            pieces.append(Piece(speaker, words.strip(), start, end))
    if speaker is None:
        raise InputError("these subtitles do not name their speakers, as in `Sam: Hello`")
    return as_record(pieces)


def _cues(text: str) -> list[tuple[float, float, list[str]]]:
    """A block with no timing is a header, a note or a style. What precedes a timing is an id."""
    cues: list[tuple[float, float, list[str]]] = []
    for _, block in groupby(lines_of(text), bool):
        words: list[str] = []
        for line in block:
            if timing := _TIMING.fullmatch(line):
                if words and words[-1].isdecimal():  # the next cue's number, with no blank line
                    words.pop()
                words = []
                cues.append((seconds_in(timing[1]), seconds_in(timing[2]), words))
            elif "-->" in line:
                raise InputError(f"a cue's times cannot be read: {line:.60}")
            else:
                words.append(line)
    return cues
