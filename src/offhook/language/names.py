"""A person's name as it is said, and as it is then spelled."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from msgspec import Struct

from offhook.language.spelling import spelled_runs
from offhook.language.words import Scan, Word, compiled, fold, listed, plain_words, scan, vocabulary

MAX_NAME_WORDS = 5
MAX_NAME_CHARS = 80
MIN_SPELLED = 3
LIKENESS = 0.4
"""A spelling that is less like every part of a name than this is a new part."""

SAME_SOUND = 0.9

_SOUNDS = (
    ("^kn", "n"), ("^wr", "r"), ("ph|v", "f"), ("c(?=[eiy])|sh|z", "s"), ("ch|ck|[cq]", "k"),
    ("g(?=[eiy])", "j"), ("(?<=.)(?:gh|h)", ""), ("(?<=[^aeiou])e$", ""), ("d", "t"), ("b", "p"),
    ("[aeiouy][aeiouyw]*", "a"), (r"(.)\1+", r"\1"),
)  # fmt: skip

# Letters that a listener takes for one another, so that "with a K" knows what to replace.
_CONFUSED = {
    "y": ("ie", "ey", "i"),
    "i": ("y", "e"),
    "ie": ("ey", "y", "i"),
    "k": ("ck", "ch", "c"),
    "c": ("k", "s"),
    "z": ("s",),
    "s": ("z", "c"),
    "f": ("ph",),
    "ph": ("ff", "f", "v"),
    "v": ("ph", "b", "f"),
    "b": ("v",),
    "j": ("g",),
    "g": ("j",),
}


class Name(Struct, frozen=True, kw_only=True):
    """A name, and where it is in the text."""

    text: str
    spelled: bool = False
    """Some of it was given letter by letter."""
    start: int
    end: int


def read_name(text: str, *, asked: bool = False, language: str | None = None) -> Name | None:
    """The name after words such as "my name is". If it was `asked` for, they are not needed."""
    turn = scan(text, language)
    for at, needs_capital in _starts(turn, asked=asked):
        words = _said(turn, at, needs_capital=needs_capital)
        said = _written(turn, words)
        spellings = _spellings(turn, at + len(words)) if said or not needs_capital else []
        if not (said or (spellings and spellings[0][1] <= at + 1)):
            continue
        name = _with_hint(_with_spellings(said, [each[0] for each in spellings]), turn)
        if len(name) <= MAX_NAME_CHARS and len(name.split()) <= MAX_NAME_WORDS:
            end = turn.words[spellings[-1][2]].end if spellings else words[-1].end
            spelled = bool(spellings) or name != said
            return Name(text=name, spelled=spelled, start=turn.words[at].start, end=end)
    return None


def respell(name: str, text: str, *, language: str | None = None) -> str:
    """Applies a later spelling, or a hint such as "with a Y", to the part that it is about."""
    turn = scan(text, language)
    return _with_hint(_with_spellings(name, [each[0] for each in _spellings(turn, 0)]), turn)


def likeness(heard: str, known: str) -> float:
    """How alike two words are, from 0 to 1, by their letters or else by their sound.

    Only the same word scores 1.
    """
    by_sound = SAME_SOUND if _sound(fold(heard)) == _sound(fold(known)) else 0.0
    return max(letter_likeness(heard, known), by_sound)


def _sound(word: str) -> str:
    """A word's rough sound in English, which is the same for "Shawn" and "Sean"."""
    for letters, sound in _SOUNDS:
        word = re.sub(letters, sound, word)
    return word


def _starts(turn: Scan, *, asked: bool) -> list[tuple[int, bool]]:
    """Where a name may start, best first, and whether it must have a capital to be one."""
    table = vocabulary(turn.language, "words")
    said = "".join(f"{word.plain.replace(' ', '')} " for word in turn.words)
    fillers = compiled(rf"(?:(?:{table['name_fillers']}|[,.:!-]) ){{0,8}}")

    def after(place: int) -> int:
        skipped = fillers.match(said, place)
        return said.count(" ", 0, skipped.end() if skipped else place)

    starts = []
    if lead := compiled(rf"\b(?:{table['name_leads']}) ").search(said):
        starts.append((after(lead.end()), False))
    if asked:
        if lead := compiled(rf"\b(?:{table['answer_leads']}) ").search(said):
            starts.append((after(lead.end()), False))
        starts.append((after(0), False))
    weak = compiled(rf"\b(?:{table['weak_name_leads']}) ").finditer(said)
    for _, lead in zip(range(3), weak, strict=False):
        starts.append((after(lead.end()), not (lead[0] == "under " and turn.text.islower())))
    if asked and "?" not in turn.text:  # two capitals in mid-sentence, whatever leads to them
        pairs = enumerate(pairwise(turn.words[1:]), 1)
        starts += [(at, True) for at, pair in pairs if all(w.written.istitle() for w in pair)][:1]
    return starts


def _said(turn: Scan, at: int, *, needs_capital: bool) -> list[Word]:
    """The words of a name, up to the first that is part of none or starts a spelling."""
    words, common = turn.words[at : at + 3 * MAX_NAME_WORDS], listed(turn.language, "not_names")
    cased = turn.text != turn.text.lower() and not turn.text.isupper()
    spelled_from = next((each[1] - at for each in _spellings(turn, at)), len(words))
    name: list[Word] = []
    for place, word in enumerate(words[:spelled_from]):
        following = words[place + 1] if place + 1 < len(words) else None
        if (
            word.plain == "."
            and name
            and (len(name[-1].plain) == 1 or name[-1].plain in listed(turn.language, "titles"))
        ):
            name.append(word)
            continue
        # Where case tells anything, a capital makes a name of "Ben Good" and of "Una Li".
        capital = cased and word.written[0].isupper()
        beside = word if place else following
        proper = (
            capital
            and beside is not None
            and beside.written.istitle()
            and len(beside.plain) > 1
            and "'" not in word.written[-3:]
        )
        proper = proper and bool(
            place or (beside and beside.plain not in common and len(word.plain) > 1)
        )
        particle = word.plain in listed(turn.language, "particles") and following is not None
        if not word.written[0].isalpha() or (
            (word.plain in common or not word.plain.isalpha()) and not proper
        ):
            break
        if not (capital or particle) and (
            needs_capital or (name and cased and name[0].written[0].isupper() and len(name) > 1)
        ):
            break
        name.append(word)
    while name and (
        name[-1].plain == "."
        or (len(name) > 1 and name[-1].written in listed(turn.language, "particles"))
    ):
        name.pop()
    return name if any(len(word.plain) > 1 for word in name) else []


def _written(turn: Scan, words: Sequence[Word]) -> str:
    name = ""
    for at, word in enumerate(words):
        gap = turn.text[words[at - 1].end : word.start] if at else ""
        name += (gap if gap in ("", "-", ". ") else " ") + word.written
    if name.islower() or name.isupper():
        return name.title()
    particles = listed(turn.language, "particles")
    return " ".join(w.title() if w.islower() and w not in particles else w for w in name.split())


def _spellings(turn: Scan, start: int) -> list[tuple[str, int, int]]:
    """Each word that is spelled from a place on, with the places of its first and last letter."""
    found = []
    for run in spelled_runs(turn, chunks=True):
        letters = run.value.replace("0", "O")
        if run.last < start or not letters.isalpha() or len(run.pieces) < 2:
            continue
        if MIN_SPELLED <= len(letters) <= MAX_NAME_CHARS:
            found.append((_spaced(turn, run.first, run.last, letters), run.first, run.last))
        if len(found) == MAX_NAME_WORDS:
            break
    return found


def _spaced(turn: Scan, first: int, last: int, letters: str) -> str:
    """The letters, with a space where they were grouped as in "J-O-H-N S-M-I-T-H"."""
    written = turn.text[turn.words[first].start : turn.words[last].end]
    groups = re.split(r",? (?:space )?", written) if "-" in written else written.split(" space ")
    parts = [re.sub(r"[\W_]", "", group) for group in groups]
    return (
        " ".join(parts)
        if fold("".join(parts)) == letters.lower() and min(map(len, parts)) > 1
        else letters
    )


def _with_spellings(name: str, spellings: list[str]) -> str:
    parts = name.split()
    said = len(parts)
    for spelled in (word for spelling in spellings for word in spelling.split()):
        spans = [(at, end) for at in range(said) for end in range(at + 1, min(at + 3, said) + 1)]
        scores = {
            span: letter_likeness("".join(parts[span[0] : span[1]]), spelled) for span in spans
        }
        at, end = max(scores, key=lambda span: scores[span], default=(0, 0))
        if not scores or (scores[at, end] < LIKENESS and said == 1):
            parts.append(spelled.title())
        elif fold("".join(parts[at:end])).replace("-", "") != fold(spelled):
            parts[at:end] = _cut_like(spelled, parts[at:end])
    return " ".join(parts)


def letter_likeness(one: str, other: str) -> float:
    """How alike two texts are in their letters alone, from 0 to 1."""
    return SequenceMatcher(None, "".join(plain_words(one)), "".join(plain_words(other))).ratio()


def _cut_like(spelled: str, parts: list[str]) -> list[str]:
    """Letters with no pause, cut into as many words as were said."""
    if len(parts) == 1 or len(spelled) < len(parts):
        return [spelled.title(), *[""] * (len(parts) - 1)]
    rest = "".join(parts[1:])
    cut = max(
        range(1, len(spelled)),
        key=lambda at: (
            letter_likeness(parts[0], spelled[:at]) + letter_likeness(rest, spelled[at:])
        ),
    )
    return [spelled[:cut].title(), *_cut_like(spelled[cut:], parts[1:])]


def _with_hint(name: str, turn: Scan) -> str:
    """Applies "with a Y", "with two Ts" and "Ann with an E"."""
    table = vocabulary(turn.language, "words")
    said, parts = " ".join(word.plain for word in turn.words), name.split()
    twice = "|".join(table["doubled"].split())
    hint = compiled(
        rf"(?:\b(\w+) (?:, )?)?\b{table['with_a']} (?:an? |une? |una )?(?:({twice}) )?"
        r"(p ?h|i ?e|[a-z])s?\b(?! [a-z] [a-z]\b)"
    ).search(said)
    if not hint or not parts or (hint[3] == "a" and hint[0].endswith(f"{table['with_a']} a")):
        return " ".join(parts)
    letters = hint[3].replace(" ", "")
    scores = [letter_likeness(part, (hint[1] or "")[:MAX_NAME_CHARS]) for part in parts]
    # Said after the whole name, the hint may be about any part of it.
    named = [at for at, score in enumerate(scores) if score > 0.7]
    order = named if named and named != [len(parts) - 1] else [*named, *range(len(parts))]
    for at in order:
        if changed := _changed(parts[at].lower(), letters, doubled=bool(hint[2])):
            parts[at] = changed.title() if changed != parts[at].lower() else parts[at]
            break
    return " ".join(parts)


def _changed(part: str, letters: str, *, doubled: bool) -> str | None:
    """One part of a name as a hint would have it, or None if the hint cannot be about it."""
    if doubled:
        at = part.rfind(letters, 1)
        return None if at < 0 else part if letters * 2 in part else part[:at] + letters + part[at:]
    if letters in ("e", "h"):
        if part.endswith(letters) or (letters == "h" and "h" in part):
            return part
        if letters == "h":
            return f"{part}h" if part.endswith("a") else "john" if part == "jon" else None
        return (
            part[:-2] + "en"
            if part.endswith("son")
            else None
            if part[-1] in "aiouyr"
            else f"{part}e"
        )
    for heard in _CONFUSED.get(letters, ()):
        if heard in part and not part.startswith(letters):
            return part.replace(heard, letters, 1)
    if letters == "y" and (found := re.search(r"a(?=[^aeiouy]e$)", part)):
        return f"{part[: found.end()]}y{part[found.end() :]}"
    return part if letters in part else None
