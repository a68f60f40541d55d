"""Letters and digits that are said one by one, as codes, phone numbers and names are."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from offhook.language.words import Scan, Word, listed, vocabulary

STEM_LETTERS = 3
"""Enough to know a word of the spelling alphabet by, however its end was written."""
MAX_CAPITALS = 10
MAX_CHUNK = 4
_VOWELS = frozenset("aeiouy")
_PAUSES = frozenset(",-/")
_STOPS = _PAUSES | {"."}


class Run(NamedTuple):
    """Characters in a row, in capitals. `first` and `last` index the turn's words."""

    pieces: list[str]
    first: int
    last: int

    @property
    def value(self) -> str:
        return "".join(self.pieces)


def spelled_runs(turn: Scan, *, by_sound: bool = False, chunks: bool = False) -> Iterator[Run]:
    """Each run of letters and digits. `by_sound` also takes "kay" for K and "for" for 4.

    `chunks` also takes letters that a recognizer ran together, as in "r a y Mo n d".
    """
    words, at = turn.words, 0
    table = vocabulary(turn.language, "words")
    separators = listed(turn.language, "separators") | _PAUSES
    while at < len(words):
        pieces: list[str] = []
        first, last, repeat, by_example = at, at, 1, False
        while at < len(words):
            plain = words[at].plain
            piece, length = _example(words, at, turn.language, bool(pieces))
            # Among letters that are given by example, a recognizer's stops and words mean less.
            among = bool(pieces) and _goes_on(turn, at + 1, after_example=by_example)
            by_example |= bool(piece)
            piece = piece or _piece(turn, at, pieces, by_sound=by_sound)
            if not piece and (digit := table["sounds_like"].get(plain, "")).isdecimal():
                opens = _goes_on(turn, at + 1, after_example=False)
                piece = digit if among or opens or (by_example and _closes(words, at + 1)) else ""
            if not piece and chunks and pieces and _is_chunk(turn, at):
                piece = plain.upper()
            if plain in table["repeats"]:
                repeat = table["repeats"][plain]
            elif piece:
                pieces.append(piece[0] * (repeat - 1) + piece)
                repeat, last = 1, at + length - 1
            elif among and (plain == "." or (by_example and at <= last + 2 and plain.isalpha())):
                pass  # or the tail of an example that was written as two words: "Fox trot"
            elif not (pieces and (plain in separators or _is_inner_stop(words, at))):
                break
            at += length
        if pieces:
            yield Run(pieces, first, last)
        at = max(at, first + 1)


def _goes_on(turn: Scan, at: int, *, after_example: bool) -> bool:
    """Whether a letter by example comes next, or after one, a digit that is said singly."""
    words = turn.words
    ahead = next((n for n in range(at, len(words)) if words[n].plain not in _STOPS), None)
    if ahead is None:
        return False
    if _example(words, ahead, turn.language, True)[0]:
        return True
    is_digit = len(words[ahead].plain) == 1 and words[ahead].plain.isdecimal()
    return (
        after_example and is_digit and (_closes(words, ahead + 1) or _is_single(words, ahead + 1))
    )


def _closes(words: Sequence[Word], at: int) -> bool:
    """Whether a code could end before this word. The stop before "Anything else?" is often lost."""
    return at >= len(words) or words[at].plain in (*_STOPS, "anything", "once")


def _is_single(words: Sequence[Word], at: int) -> bool:
    return len(words[at].plain) == 1 or bool(_example(words, at, "en", True)[0])


def _is_chunk(turn: Scan, at: int) -> bool:
    """Whether a short word, or an "a" before one, is letters and no word."""
    word, *following = (each.plain for each in turn.words[at : at + 2])
    if len(word) == 1:
        word = "".join(following) if word.isalpha() else ""
    common = word in listed(turn.language, "not_names") or word in listed(turn.language, "common")
    letter_next = len(word) == 2 or [len(each) for each in following] == [1]
    return word.isalpha() and 1 < len(word) <= MAX_CHUNK and letter_next and not common


def _is_inner_stop(words: Sequence[Word], at: int) -> bool:
    """The stops of "S. M. I." end no sentence."""
    around = [word.plain for word in words[at - 1 : at + 3]]
    if len(around) < 3 or around[1] != "." or len(around[0]) > 1 or len(around[2]) > 1:
        return False
    return around[2].isalnum() and (around[3:] in ([], ["."]))


def _example(words: Sequence[Word], at: int, language: str, within: bool) -> tuple[str, int]:
    """The letter of "B as in boy", and how many words that takes."""
    said = words[at].plain
    following = [word.plain for word in words[at + 1 : at + 5]]
    skipped = following[:1] == [","]
    for link in _links(language):
        end = skipped + len(link)
        if following[skipped:end] != link or len(following) <= end:
            continue
        example = following[end]
        rest = [word.plain for word in words[at + end + 2 : at + end + 4]]
        if example == "x" and "ray" in rest and rest[0] in ("-", "ray"):
            return "X", end + 3 + rest.index("ray")
        if not (example.isalpha() and len(example) >= STEM_LETTERS):
            continue
        # The word is heard better than its letter: "B as in Victor", "and as in November".
        known = len(link) > 1 and example[:STEM_LETTERS] in _stems()
        whole = _stems().get(example[:STEM_LETTERS], example)
        is_split = example not in listed("en", "alphabet") and rest[:1] == [whole[-1]]  # "Roman O"
        length = end + 2 + (known and is_split)
        if known and (words[at].written.isupper() or said.isdecimal()):  # "8 as in Hotel"
            return said[:-1].upper() + example[0].upper(), length
        if said == example[0] or (known and said.isalpha() and len(said) <= MAX_CHUNK):
            return example[0].upper(), length
    # "Why is in Yankee", "are in Romeo", and "as in Fox" with its letter lost.
    letter = vocabulary(language, "words")["sounds_like"].get(said, said).lower()
    link = following[:2] if following[:1] == ["is"] else following[:1]
    example = "".join(following[len(link) : len(link) + 1])
    if link[-1:] == ["in"] and example[:STEM_LETTERS] in _stems() and letter in (example[0], "as"):
        return example[0].upper(), len(link) + 2
    return "", 1


def _piece(turn: Scan, at: int, pieces: list[str], *, by_sound: bool) -> str:
    words, word = turn.words, turn.words[at]
    plain, table = word.plain, vocabulary(turn.language, "words")
    after = words[at + 1] if at + 1 < len(words) else None
    if plain.isdecimal():
        return plain
    if plain.replace(",", "").isdecimal() or (plain.count(".") > 1 and plain[0].isdecimal()):
        return "".join(filter(str.isdecimal, plain))
    if not plain.isalpha() or "'" in word.written or "\u2019" in word.written:
        return ""
    touches = (after and after.start == word.end and after.plain.isdecimal()) or (
        at and words[at - 1].end == word.start and words[at - 1].plain.isdecimal()
    )
    if touches:
        return plain.upper()
    if plain == "oh" or (word.written == "o" and turn.language == "en"):
        digit_next = after is not None and (
            after.plain.isdecimal() or after.plain in ("oh", *table["repeats"])
        )
        if digit_next or (pieces and (plain == "oh" or pieces[-1].isdecimal())):
            return "0"
    if len(plain) == 1:
        if (
            plain in listed(turn.language, "also_words")
            and after
            and _is_prose(turn, at + 1, by_sound=by_sound)
        ):
            closes = pieces and word.written == "A" and not turn.text.isupper()
            return "A" if closes else ""
        return plain.upper() if word.written != "à" else ""
    if plain in listed("en", "alphabet"):
        return plain[0].upper()
    if letter := table["letters"].get(plain) or (by_sound and table["sounds_like"].get(plain)):
        return str(letter)
    if plain in listed(turn.language, "abbreviations") and not (pieces and word.written.isupper()):
        return ""
    capitals = word.written.isupper() and len(plain) <= MAX_CAPITALS and not _is_shouted(turn.text)
    unsayable = _VOWELS.isdisjoint(plain) and plain.isascii() and plain.strip("hm")
    return plain.upper() if capitals or unsayable else ""


def _is_shouted(text: str) -> bool:
    return text[:200].isupper() and any(
        len(word) > 3 and word.isalpha() for word in text[:200].split()[:-1]
    )


def _is_prose(turn: Scan, at: int, *, by_sound: bool) -> bool:
    """Whether a word is an ordinary one, so that the "a" before it is an article."""
    word, table = turn.words[at], vocabulary(turn.language, "words")
    if len(word.plain) == 1 or not word.plain.isalpha():
        return False
    spelling = word.plain in table["repeats"] or word.plain in listed(turn.language, "separators")
    return not (spelling or _piece(turn, at, ["A"], by_sound=by_sound))


@cache
def _links(language: str) -> list[list[str]]:
    return [link.split() for link in vocabulary(language, "words")["examples"].split(",")]


@cache
def _stems() -> dict[str, str]:
    return {word[:STEM_LETTERS]: word for word in sorted(listed("en", "alphabet"))}
