"""How long a pause must be to end their turn, going by their words and by what we asked.

A whole answer is replied to at once. Half a phone number, or "Friday at, um", is waited for.
"""

import re
from functools import lru_cache
from typing import Literal

from offhook.conversation.phrases import Phrasebook, language_for, spoken_words
from offhook.language.codes import has_phone_number, read_digits

Expected = Literal[
    "request", "yes_no", "when", "day", "count", "name", "number", "code", "choice", "message"
]

WHOLE_S = 0.25
"""After a question, or an answer that has all that was asked for."""
LIKELY_S = 0.4
BARE_YES_S = 0.55
"""Longer than the comma in "Yes, but on Friday"."""
OPEN_S = 1.0
"""After words that may be all, but that lack what was asked for or usually lead on to more."""
DICTATION_S = 1.2
UNFINISHED_S = 1.8
CODE_LENGTH = 6
NEARLY_A_NUMBER = 9
"""Nobody pauses after this many digits of a phone number, so the rest was misheard."""
HESITATION_LETTERS = 5
"""A recognizer writes "uh" as a word no longer than this: "for us", "at first"."""

_WORDS = Phrasebook("offhook.conversation", "endings")
_TRAILS_OFF = ("...", "\N{HORIZONTAL ELLIPSIS}", ",", "-", "\N{EM DASH}")
_SPELLING = re.compile(r"\b[A-Z][-,. ]+[A-Z]\W*$")


@lru_cache(maxsize=256)
def pause_after(
    text: str, expected: Expected | None, language: str, usual: float, names: tuple[str, ...] = ()
) -> float:
    """The seconds of quiet that end their turn.

    `usual` is for words that give no sign. `names` are those of our services and the like.
    """
    spoken = spoken_words(text)
    if not spoken or text.endswith("]"):  # a key
        return usual
    cues, asks = _WORDS.hears(text), text.endswith("?")
    if expected == "count" and len(spoken) == 1 and not _hesitates(text, language):
        return LIKELY_S  # "two" and "four" are often written "to" and "for"
    if expected == "when" and "misspelt_hour" in cues:
        return LIKELY_S
    if _SPELLING.search(text) and expected != "code":
        return max(DICTATION_S, usual)
    if "leads_on" in cues or _breaks_off(text, language, asks=asks and "open_question" in cues):
        return UNFINISHED_S
    if spoken[-1].isdecimal() and (expected == "number" or "gives_number" in cues):
        if has_phone_number(text, language=language):
            return WHOLE_S
        return OPEN_S if len(read_digits(text)) >= NEARLY_A_NUMBER else UNFINISHED_S
    if expected == "message":
        return max(DICTATION_S, usual)
    if "closes" in cues and len(spoken) > 1:  # "Hi," can be heard as "Bye."
        return WHOLE_S
    if expected == "request" and "introduces" not in cues and _may_hesitate(text, language, names):
        return UNFINISHED_S
    if asks and (expected is None or "open_question" in cues):
        return WHOLE_S
    return _after_an_answer(spoken, cues, expected, asks=asks) or usual


def is_afterthought(text: str) -> bool:
    """Whether the words add nothing to the turn before them: none at all, "please", "um"."""
    return all(symbol == "NOTHING" for symbol in _WORDS.symbols(text))


def _last_words(text: str) -> list[str]:
    """The last two words, as written."""
    return ["", "", *re.findall(r"[\w']+", text.lower())][-2:]


def _listed(language: str, *lists: str) -> set[str]:
    return {word for each in lists for word in _WORDS.tables[language_for(language)][each].split()}


def _hesitates(text: str, language: str) -> bool:
    return _last_words(text)[-1] in _listed(language, "hesitations")


def _breaks_off(text: str, language: str, *, asks: bool) -> bool:
    """Whether it ends as no sentence does. An open question may end "…is it under?"."""
    lists = "hesitations", "never_last", *(() if asks else ("seldom_last",))
    return text.endswith(_TRAILS_OFF) or _last_words(text)[-1] in _listed(language, *lists)


def _may_hesitate(text: str, language: str, names: tuple[str, ...]) -> bool:
    """Whether it breaks off before a short last word that means nothing here."""
    before, last = _last_words(text)
    known = _listed(language, "often_last") | set(re.findall(r"\w+", " ".join(names).lower()))
    is_scrap = last.isalpha() and len(last) <= HESITATION_LETTERS and last not in known
    return is_scrap and before in _listed(language, "never_last", "seldom_last")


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
        case None if "only_agrees" in cues:  # "Okay, … and the name?"
            return DICTATION_S
        case "name" | "choice" if len(spoken) > 1:
            return LIKELY_S
        case "number":
            return OPEN_S
    return None
