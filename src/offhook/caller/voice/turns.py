"""Reads the turns of one spoken task, with a second look where the reader often misses an act."""

import re
from copy import copy
from difflib import SequenceMatcher

from offhook.caller.voice.offers import sentences
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.language.acts import HINTED, LIKELY, Act, Reading, Role, Sign
from offhook.language.reader import LearnedReader
from offhook.language.terms import read_terms
from offhook.language.times import read_times
from offhook.language.words import bare_words, digit_words

SHORT_WORDS = 4
ALIKE, FEWEST_SHARED = 0.7, 3

_QUESTIONS: tuple[Act, ...] = (
    *("ask_name", "ask_spelling", "ask_number", "ask_party", "ask_day", "ask_time", "ask_service"),
    *("ask_provider", "ask_code", "ask_other", "ask_email", "ask_address", "side_check"),
    *("ask_purpose", "ask_birth"),
)


class TurnReader:
    """The reader's memory of the task so far."""

    def __init__(self, wish: SpokenRequest) -> None:
        self._reader, self._is_message = LearnedReader(wish.goal), wish.kind == "message"
        self._after_request = copy(self._reader)
        self._after_request.read("caller", wish.request)

    def note_ours(self, words: str) -> None:
        self._reader.read("caller", words)

    def read(self, text: str, *, lacks_time: bool) -> Reading:
        """Their next turn. While the task `lacks_time`, a bare figure is an offer of one."""
        reading = self._with_question(text, self._reader.read("business", text))
        reading = self._with_offer(text, reading, lacks_time=lacks_time)
        acts = dict(reading.acts)
        if self._is_message and "condition" in acts:
            # "I'll tell her" puts off any other request, and is all that a message asks.
            acts["will"] = acts.pop("condition")
        if "puts_on_hold" in VOCABULARY.hears(text) and not reading.has("wait"):
            acts = {"wait": Sign(text, LIKELY)}
        return Reading(acts, reading.met)

    def peek(self, words: str, role: Role = "business") -> Reading:
        """How words would read as the next turn."""
        return copy(self._reader).read(role, words)

    def alone(self, words: str) -> Reading:
        """How words would read as the first reply to our request."""
        return copy(self._after_request).read("business", words)

    def _with_question(self, text: str, reading: Reading) -> Reading:
        """Where a question's kind was missed in a long turn or call, it is read again alone."""
        if "?" not in text or reading.has("check", "offer", "more", "repeat", *_QUESTIONS):
            return reading
        alone = self.alone(question_in(text))
        likeliest = max(_QUESTIONS, key=alone.confidence)
        if alone.confidence(likeliest) < HINTED:
            return reading
        sign = Sign(question_in(text), max(alone.confidence(likeliest), LIKELY))
        return Reading({**reading.acts, likeliest: sign}, reading.met)

    def _with_offer(self, text: str, reading: Reading, *, lacks_time: bool) -> Reading:
        """An offer is easily missed if it is a bare "Five?", or follows a refusal."""
        is_bare = len(text.split()) <= SHORT_WORDS and reading.likely <= {"check", "listen"}
        if is_bare and lacks_time and read_terms(text, asked="time"):
            return Reading({"offer": Sign(text, LIKELY)}, reading.met)
        *before, last = sentences(text) or [""]
        if not before or reading.has("offer") or not reading.has("no", "undo"):
            return reading
        sign = self.alone(last).acts.get("offer")
        return Reading({**reading.acts, "offer": sign}, reading.met) if sign else reading


def question_in(text: str) -> str:
    """The sentences of a turn that ask something, or else all of it."""
    return " ".join(each for each in sentences(text) if each.endswith("?")) or text


def has_figure(text: str) -> bool:
    """Whether it has what may be a time or a sum, as "four's free" has and "one moment" has not."""
    words = digit_words(re.sub(r"['\u2019]s\b", "", text))
    return any(word[0].isdecimal() and word != "1" for word in words) or any(
        each.clock for each in read_times(text)
    )


def repeats(text: str, earlier: str) -> bool:
    """Whether a turn says little but what an earlier one did, as a recognizer may have it."""
    said = bare_words(text)
    blocks = SequenceMatcher(None, said, bare_words(earlier)).get_matching_blocks()
    return sum(each.size for each in blocks) >= max(ALIKE * len(said), FEWEST_SHARED)
