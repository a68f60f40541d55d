"""How long a pause must be to end their turn, going by their words and by what we asked.

A whole answer is replied to at once. Half a phone number, or "Friday at, um", is waited for.
"""

import re
from functools import lru_cache
from typing import Literal

from offhook.conversation.phrases import Phrasebook, language_for, spoken_words

Expected = Literal[
    "request", "yes_no", "when", "day", "count", "name", "number", "code", "choice", "message"
]

WHOLE_S = 0.3
"""After a question, or an answer that has all that was asked for."""
LIKELY_S = 0.45
BARE_YES_S = 0.55
"""Longer than the comma in "Yes, but on Friday"."""
OPEN_S = 1.2
"""After words that could stand alone, but that usually lead on to more."""
UNFINISHED_S = 1.8
CODE_LENGTH = 6

_WORDS = Phrasebook("offhook.conversation", "endings")
_TRAILS_OFF = ("...", "\N{HORIZONTAL ELLIPSIS}", ",", "-", "\N{EM DASH}")
_SPELLING = re.compile(r"\b[A-Z][-,. ]+[A-Z]\W*$")
_LAST_DIGITS = re.compile(r"\d[\d ]*$")


@lru_cache(maxsize=256)
def pause_after(text: str, expected: Expected | None, language: str, usual: float) -> float:
    """The seconds of quiet that end their turn. `usual` is for words that give no sign."""
    spoken = spoken_words(text)
    if not spoken or text.endswith("]"):  # a key
        return usual
    table = _WORDS.tables[language_for(language)]
    cues, asks = _WORDS.hears(text), text.endswith("?")
    last = re.split(r"[^\w']+", re.sub(r"\W+$", "", text.lower()))[-1]
    if last in table["hesitations"].split():
        return UNFINISHED_S
    if expected == "count" and len(spoken) == 1:
        return LIKELY_S  # "two" and "four" are often written "to" and "for"
    if _SPELLING.search(text) and expected != "code":
        return max(OPEN_S, usual)
    dangles = last in table["seldom_last"].split() and not (asks and "open_question" in cues)
    if dangles or last in table["never_last"].split() or text.endswith(_TRAILS_OFF):
        return UNFINISHED_S
    if "leads_on" in cues:
        return UNFINISHED_S
    tail = _LAST_DIGITS.search(" ".join(spoken))
    if tail and (expected == "number" or "gives_number" in cues):
        numbers = (re.sub(r"\D", "", each) for each in (tail[0], " ".join(spoken)))
        whole = any(re.fullmatch(table["whole_number"], number) for number in numbers)
        return WHOLE_S if whole else UNFINISHED_S
    if expected == "message":
        return max(OPEN_S, usual)
    if "closes" in cues and len(spoken) > 1:  # "Hi," can be heard as "Bye."
        return WHOLE_S
    if asks and (expected is None or "open_question" in cues):
        return WHOLE_S
    return _after_an_answer(spoken, cues, expected, asks=asks) or usual


def is_afterthought(text: str) -> bool:
    """Whether the words add nothing to the turn before them: none at all, "please", "um"."""
    return all(symbol == "NOTHING" for symbol in _WORDS.symbols(text))


def _after_an_answer(
    spoken: list[str], cues: set[str], expected: Expected | None, *, asks: bool
) -> float | None:
    """An answer that lacks what was asked for is probably not over."""
    has_time = "time_of_day" in cues or any(word[0].isdigit() for word in spoken)
    match expected:
        case "request" if len(spoken) > 3 and "introduces" not in cues:
            return WHOLE_S if asks else LIKELY_S
        case "request" if not (asks and len(spoken) == 1):
            return OPEN_S
        case "yes_no" if "yes" in cues:
            return WHOLE_S if len(spoken) > 1 else BARE_YES_S
        case "yes_no" | "when" | "day" if has_time:
            return WHOLE_S if "day" in cues else LIKELY_S
        case "day" if "day" in cues and len(spoken) <= 3:
            return LIKELY_S
        case "when" | "day":  # a hesitation is often written as a word: "Friday at us."
            return UNFINISHED_S if "ends_on_a_time" in cues else OPEN_S
        case "count" if has_time:
            return WHOLE_S
        case "code":
            letters = sum(len(w) for w in spoken if len(w) == 1 or not w.isalpha())
            return LIKELY_S if letters >= CODE_LENGTH else UNFINISHED_S
        case "name" | "number" | "choice" | "count" if "only_agrees" in cues:
            return UNFINISHED_S
        case "name" | "choice" if len(spoken) > 1:
            return LIKELY_S
    return None
