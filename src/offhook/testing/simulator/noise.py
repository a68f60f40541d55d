"""Errors of the kind that a speech recognizer makes. They are made up, not measured from one."""

import re
from random import Random

from text_to_num import alpha2digit  # type: ignore[import-untyped]

_SOUNDS_LIKE = {
    "two": "to", "to": "two", "too": "two", "four": "for", "for": "four", "eight": "ate",
    "one": "won", "ten": "tin", "three": "tree", "fifteen": "fifty", "fifty": "fifteen",
    "thirty": "thirteen", "thirteen": "thirty", "forty": "fourteen", "right": "write",
    "no": "know", "know": "no", "week": "weak", "hour": "our", "hours": "ours", "wait": "weight",
    "there": "their", "you're": "your", "we're": "were", "i'd": "i", "book": "look",
    "booked": "book", "cancel": "counsel", "haircut": "hair cut", "color": "collar",
    "fee": "free", "morning": "mourning", "new": "knew", "see": "sea", "and": "in", "an": "and",
    "yeah": "ya", "pm": "p.m.", "am": "a.m.", "table": "cable", "move": "moved", "with": "which",
}  # fmt: skip
_SPELLINGS = (
    ("ph", "f"), ("ck", "k"), ("ie", "y"), ("ll", "l"), ("tt", "t"), ("ss", "s"), ("nn", "n"),
    ("ee", "ea"), ("th", "t"), ("c", "k"), ("y", "i"), ("a", "e"),
)  # fmt: skip
_SWALLOWED = {"a", "the", "at", "on", "of", "is", "it", "i", "in", "for", "to", "that", "do", "me"}


def misrecognize(text: str, rate: float, random: Random) -> str:
    """A line as a recognizer might mishear it.

    About `rate` of the words are changed, lost or doubled. Half the lines lose all marks.
    """
    if not rate:
        return text
    words = [_slip(word, random) if random.random() < rate else word for word in text.split()]
    text = " ".join(filter(None, words)) or text
    if random.random() < 0.5:
        text = alpha2digit(text, "en")
    if random.random() < 0.5:
        text = re.sub(r"[,.?!;](?!\w)", "", text).lower()
    return text


def _slip(word: str, random: Random) -> str:
    core = word.strip(",.?!;")
    if core.lower() in _SOUNDS_LIKE:
        return word.replace(core, _SOUNDS_LIKE[core.lower()])
    if core.lower() in _SWALLOWED:
        return ""
    if core.istitle() and len(core) > 3 and not core.endswith("day"):
        for old, new in _SPELLINGS:
            if old in core:
                return word.replace(old, new, 1)
    if len(core) > 4 and core.endswith(("s", "ed")):
        return word.replace(core, core.removesuffix("s").removesuffix("ed"))
    return f"uh {word}" if len(core) < 2 or random.random() < 0.5 else f"{core} {word}"
