"""What synthesized voices share: a text starts to play at once, while its end is being made."""

import asyncio
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterable

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from offhook.audio.pcm import FRAME_MS, Samples, count, peak_at, silence
from offhook.errors import OffhookError
from offhook.language.words import language_of

log = logging.getLogger(__name__)

REMEMBERED_PHRASES = 512
MIN_OPENING_WORDS = 3
"""An opening must last long enough for the rest of its sentence to be made."""
LONG_PHRASE_CHARS = 40
"""Past this, a comma will do for a place to stop."""
SENTENCE_PAUSE_MS = 100
LEAD_MS, TAIL_MS = 20, 80
"""The quiet that is kept around a phrase. Any more before the first would delay the reply."""
LONGEST_QUIET_MS = 280
"""A voice that dwells on a colon would seem to have ended our turn."""
QUIET_DBM = -40

_FRAME = count(FRAME_MS)
_LONG_NUMBER = re.compile(r"\+?(\d{7,})")
_SPELT = re.compile(r"\b(?:[A-Z0-9],? ){2,}[A-Z0-9]\b")
_ALPHABET = """Alpha Bravo Charlie Delta Echo Foxtrot Golf Hotel India Juliet Kilo Lima Mike
November Oscar Papa Quebec Romeo Sierra Tango Uniform Victor Whiskey X-ray Yankee Zulu"""
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!\b[A-Za-z]\.) ")
"""Not after "Dr." or an initial."""
_COMMA = re.compile(r"(?<=[^\W\d]{2}[,;:]) (?!\w\b)")
"""Not among the characters of a code or a number."""

_Key = tuple[str, str]


class Synthesizer(ABC):
    """The base of synthesized voices. A subclass writes `synthesize`."""

    def __init__(self) -> None:
        self._sounds: LRUCache[_Key, Samples] = LRUCache(REMEMBERED_PHRASES)
        self._openings: set[_Key] = set()
        self._wanted: dict[_Key, None] = {}
        self._preparing: asyncio.Task[None] | None = None
        self._making: set[asyncio.Task[None]] = set()

    @abstractmethod
    def synthesize(self, phrase: str, language: str) -> AsyncIterator[Samples]:
        """The sound of a phrase, in pieces of any length as they are made."""

    async def render(self, text: str) -> Samples:
        return np.concatenate([silence(0), *[part async for part in self.stream(text, None)]])

    async def stream(self, text: str, language: str | None) -> AsyncGenerator[Samples]:
        """The sound of a text, in parts. Each ends in a quiet, so a late one breaks no word."""
        language = language or language_of(text)
        phrases = self._phrases(text, language)
        queues = [asyncio.Queue[Samples | None]() for _ in phrases]
        tasks = [
            asyncio.create_task(self._make((phrase, language), queue))
            for phrase, queue in zip(phrases, queues, strict=True)
        ]
        for task in tasks:
            self._making.add(task)
            task.add_done_callback(self._making.discard)
        try:
            pause = silence(0)
            for phrase, queue, task in zip(phrases, queues, tasks, strict=True):
                while (part := await queue.get()) is not None:
                    yield np.concatenate((pause, part))
                    pause = silence(0)
                await task
                pause = silence(SENTENCE_PAUSE_MS if phrase[-1] in ".!?" else 0)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def prepare(self, texts: Iterable[str], language: str) -> None:
        """Make these in the background. Of a sentence with a `{slot}`, only its opening."""
        for sentence in (each for text in texts for each in _SENTENCE_END.split(text)):
            fixed, slot, _ = sentence.partition("{")
            if not slot:
                phrases = self._phrases(sentence, language)
            elif len(fixed.split()) >= MIN_OPENING_WORDS and fixed.endswith(" "):
                self._openings.add((fixed, language))
                phrases = [_as_opening(fixed)]
            else:
                continue
            self._wanted |= {(phrase, language): None for phrase in phrases}
        if not self._preparing or self._preparing.done():
            self._preparing = asyncio.create_task(self._prepare())

    async def aclose(self) -> None:
        if self._preparing:
            self._preparing.cancel()
            await asyncio.wait([self._preparing])

    async def _prepare(self) -> None:
        try:
            while self._wanted:
                while self._making:  # what is being said goes first
                    await asyncio.wait(self._making)
                del self._wanted[key := next(iter(self._wanted))]
                await self._make(key, asyncio.Queue())
        except OffhookError as problem:
            self._wanted.clear()
            log.warning("Sentences could not be made ahead: %s", problem)

    async def _make(self, key: _Key, parts: asyncio.Queue[Samples | None]) -> None:
        try:
            if (sound := self._sounds.get(key)) is not None:
                parts.put_nowait(sound)
            else:
                made = [silence(0)]
                async for part in _between_quiets(self.synthesize(*key)):
                    parts.put_nowait(part)
                    made.append(part)
                sound = np.concatenate(made)
        finally:
            parts.put_nowait(None)
        self._sounds[key] = sound

    def _phrases(self, text: str, language: str) -> list[str]:
        if language == "en":
            text = _SPELT.sub(_spell_out, text)
        # Left whole, a phone number is counted out in billions.
        text = _LONG_NUMBER.sub(lambda number: " ".join(number[1]), " ".join(text.split()))
        first, *others = _SENTENCE_END.split(text)
        phrases = _clauses(first)
        if phrases and (phrases[0], language) not in self._sounds:
            known = (o for o, its in self._openings if its == language and first.startswith(o))
            if opening := max(known, key=len, default=""):
                phrases = [_as_opening(opening), *_clauses(first.removeprefix(opening))]
        return phrases + [clause for sentence in others for clause in _clauses(sentence)]


def _as_opening(words: str) -> str:
    """The comma keeps the voice from falling as if it had finished."""
    return words.rstrip(" ,:") + ","


def _clauses(sentence: str) -> list[str]:
    clauses: list[str] = []
    for part in filter(None, _COMMA.split(sentence)):
        if clauses and len(clauses[-1]) < LONG_PHRASE_CHARS:
            part = f"{clauses.pop()} {part}"
        clauses.append(part)
    return clauses


async def _between_quiets(pieces: AsyncIterator[Samples]) -> AsyncIterator[Samples]:
    """The same sound, cut only where it is quiet, and with its long quiets shortened."""
    held, lead_ms = silence(0), LEAD_MS
    async for piece in pieces:
        held = np.concatenate((held, piece))
        loud = _loud_frames(held)
        ends = np.flatnonzero(loud[:-2] & ~loud[1:-1] & ~loud[2:])
        if len(ends):
            at = (ends[-1] + 2) * _FRAME
            yield _tightened(held[:at], lead_ms)
            held, lead_ms = held[at:], LONGEST_QUIET_MS
    held = np.pad(held, (0, -len(held) % _FRAME))
    yield _tightened(held, lead_ms) if _loud_frames(held).any() else held[: count(TAIL_MS)]


def _loud_frames(sound: Samples) -> NDArray[np.bool_]:
    frames = sound[: len(sound) - len(sound) % _FRAME].reshape(-1, _FRAME)
    return np.asarray(abs(frames).max(axis=1, initial=0) >= peak_at(QUIET_DBM))


def _tightened(sound: Samples, lead_ms: int) -> Samples:
    loud = np.flatnonzero(_loud_frames(sound))
    at = np.arange(len(sound) // _FRAME)
    distance = abs(at[:, None] - loud).min(axis=1) * FRAME_MS
    reach = np.select([at < loud[0], at > loud[-1]], [lead_ms, TAIL_MS], LONGEST_QUIET_MS / 2)
    return np.asarray(sound.reshape(-1, _FRAME)[distance <= reach].ravel())


def _spell_out(code: re.Match[str]) -> str:
    """Turns "B 4 K" into "B as in Bravo, 4, K"."""
    words = {word[0]: f"{word[0]} as in {word}" for word in _ALPHABET.split()}
    if words.keys().isdisjoint(code[0]):
        return code[0]
    return ", ".join(words.get(each, each) for each in code[0] if each.isalnum())
