"""How long a pause must be to end their turn, going by their words and by what we asked.

A whole answer is replied to at once. Half a phone number, or "Friday at, um", is waited for.
"""

import re
from functools import lru_cache
from typing import Literal

from offhook.conversation.phrases import Phrasebook, language_for, spoken_words

Expected = Literal[
    "request", "yes_no", "when", "count", "name", "number", "code", "choice", "message"
]

WHOLE_S = 0.24
"""After a question, or an answer that has all that was asked for."""
LIKELY_S = 0.4
OPEN_S = 0.9
"""After words that could stand alone, but that usually lead on to more."""
UNFINISHED_S = 1.8
CODE_LENGTH = 6

_WORDS = Phrasebook("offhook.conversation", "endings")
_TRAILS_OFF = ("...", "\N{HORIZONTAL ELLIPSIS}", ",", "-", "\N{EM DASH}")
_SPELLING = re.compile(r"\b[A-Z][-,. ]+[A-Z]\W*$")
_LAST_DIGITS = re.compile(r"\d[\d ]*$")


@lru_cache(maxsize=256)
def pause_after(text: str, expected: Expected | None, language: str, usual: float) -> float:
    """Seconds of quiet. `usual` is for words that show nothing either way."""
    spoken = spoken_words(text)
    if not spoken or text.endswith("]"):  # a key
        return usual
    table = _WORDS.tables[language_for(language)]
    cues, asks = _WORDS.hears(text), text.endswith("?")
    last = re.split(r"[^\w']+", re.sub(r"\W+$", "", text.lower()))[-1]
    if expected == "count" and len(spoken) == 1 and last not in table["hesitations"].split():
        return LIKELY_S  # "two" and "four" are often written "to" and "for"
    if _SPELLING.search(text) and expected != "code":
        return max(OPEN_S, usual)
    if last in table["hesitations"].split() or last in table["never_last"].split():
        return UNFINISHED_S
    if text.endswith(_TRAILS_OFF) or (not asks and last in table["seldom_last"].split()):
        return UNFINISHED_S
    if "leads_on" in cues:
        return UNFINISHED_S
    if not asks and (expected == "number" or "gives_number" in cues):
        tail = _LAST_DIGITS.search(" ".join(spoken))
        digits = "".join(filter(str.isdigit, "".join(spoken)))
        if tail:
            numbers = [tail[0].replace(" ", ""), digits if expected == "number" else ""]
            whole = any(re.fullmatch(table["whole_number"], number) for number in numbers)
            return WHOLE_S if whole else UNFINISHED_S
    if expected == "message":
        return max(OPEN_S, usual)
    if asks and (len(spoken) > 2 or expected is None):
        return WHOLE_S
    return _after_an_answer(spoken, cues, expected) or usual


def is_afterthought(text: str) -> bool:
    """Whether the words add nothing to the turn before them: none at all, "please", "um"."""
    return all(symbol == "NOTHING" for symbol in _WORDS.symbols(text))


def _after_an_answer(spoken: list[str], cues: set[str], expected: Expected | None) -> float | None:
    has_number = any(word[0].isdigit() for word in spoken)
    if "closes" in cues:
        return WHOLE_S
    match expected:
        case "request":
            return LIKELY_S if len(spoken) > 3 and "introduces" not in cues else OPEN_S
        case "yes_no" if "yes" in cues:
            return WHOLE_S
        case "yes_no" | "when" if has_number or "time_of_day" in cues:
            return WHOLE_S if "day" in cues else LIKELY_S
        case "count" if has_number:
            return WHOLE_S
        case "code":
            letters = sum(len(w) for w in spoken if len(w) == 1 or not w.isalpha())
            return LIKELY_S if letters >= CODE_LENGTH else UNFINISHED_S
        case "name" | "choice" if len(spoken) > 1:
            return LIKELY_S
    return None
