"""Finds the way through a phone menu, by keys or by speech, and notices when it goes in circles."""

import re
from collections import Counter
from typing import NamedTuple

from offhook.caller.voice.endings import Stop
from offhook.caller.voice.offers import sentences
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.language.money import read_amounts
from offhook.language.times import read_times
from offhook.language.words import bare_words
from offhook.protocols.atep.sentences import spoken_number

TRIES = 2
"""Of one option. The first may have been lost, or made too early."""
MAX_CHOICES = 12
OPERATOR = "0"
MIN_WORD_LETTERS = 5
"""A shorter word in common with the task is chance."""

_KEYS = {"STAR": "*", "HASH": "#", "to": "2", "too": "2", "for": "4", "won": "1", "un": "1"}
_KEY = rf"PRESS (\d|{'|'.join(_KEYS)})\b"
_LEADS = r"(?:for|to|if|pour|si|para)\b"
_TOPICS = {
    "booking": "about_book",
    "reschedule": "about_reschedule",
    "cancellation": "about_cancel",
}


class MenuOption(NamedTuple):
    label: str
    key: str | None
    """None for an option that is chosen by saying its label."""


def read_options(prompt: str) -> list[MenuOption]:
    options = [
        each for sentence in sentences(prompt) for each in _keyed(sentence) or _spoken(sentence)
    ]
    if all(option.label for option in options):
        return options
    # A recognizer may misplace the stops: "For hours. Press 1 for sales. Press 2."
    unpunctuated = _keyed(prompt)
    sound = all(re.search(rf"\b{_LEADS}", option.label) for option in unpunctuated)
    return unpunctuated + [each for each in options if not each.key] if sound else options


def _keyed(text: str) -> list[MenuOption]:
    said = " ".join(VOCABULARY.symbols(text))
    if re.search(rf"PRESS \d {_LEADS}", said):  # "Press 1 for sales, or 2 for parts"
        said = re.sub(rf"(?<!PRESS) (?=\d {_LEADS} \D)", " PRESS ", said)
    pieces = re.split(_KEY, said)
    keys = [_KEYS.get(key, key) for key in pieces[1::2]]
    # "Press 1 for sales" names the key first, and "for sales, press 1" last.
    key_first = bool(keys) and bool(re.match(_LEADS, pieces[-1].strip()))
    labels = pieces[2::2] if key_first else pieces[:-1:2]
    return [MenuOption(label.strip(), key) for label, key in zip(labels, keys, strict=True)]


def _spoken(sentence: str) -> list[MenuOption]:
    spoken = re.search(r"\b(?:say|dites|diga)\b(?! or enter)(?: things like)?(.+)", sentence, re.I)
    choices = re.split(r",|\b(?:or|ou|o|say|for)\b", spoken[1]) if spoken else []
    return [MenuOption(" ".join(bare_words(each)), None) for each in choices if bare_words(each)]


class Menu:
    def __init__(self, wish: SpokenRequest) -> None:
        self._wish = wish
        self._tried: Counter[object] = Counter()

    def choose(self, prompt: str) -> MenuOption | None:
        """The option for our task, or else the way back, or else a person. None if none fits."""
        options = read_options(prompt)
        # A recognizer never writes a prompt the same way twice, so a menu goes by its meaning.
        menu = tuple((option.key, frozenset(_topics(option))) for option in options)
        ranked = sorted(filter(self.allows, options), key=self._worth, reverse=True)
        for option in ranked:
            if any(self._worth(option)) and self.may_try((menu, option.key or option.label)):
                return option
        return None

    def by_elimination(self, prompt: str) -> MenuOption | None:
        """The one key that is left, where the others are plainly for other things."""
        options = read_options(prompt)
        left = [each for each in options if each.key and self.allows(each) and not _topics(each)]
        is_clear = len(left) == 1 and len(options) > 1 and left[0].label
        return left[0] if is_clear and self.may_try(left[0], 1) else None

    def answers(self, prompt: str) -> bool:
        """Whether a recording answers our question, as one that gives their hours may."""
        wish = self._wish
        asks = wish.is_question and "about_hours" in VOCABULARY.hears(wish.text)
        told = (each for each in sentences(prompt) if not read_options(each))
        return asks and any("about_hours" in VOCABULARY.hears(s) and read_times(s) for s in told)

    def confirming(self, options: list[MenuOption]) -> MenuOption | None:
        """The "to confirm, press 1" that follows a menu's read-back."""
        found = (each for each in options if "to_confirm" in VOCABULARY.hears(each.label))
        return next(found, None) if self._wish.binds else None

    def entry(self, prompt: str) -> str | None:
        """The keys for a detail of ours that the menu wants typed."""
        wish, cues = self._wish, VOCABULARY.hears(prompt)
        details = {
            "enter_party": str(wish.party or ""),
            "enter_number": spoken_number(wish.principal.contact).replace(" ", ""),
            "enter_reference": wish.reference or "",
        }
        keys = next((value for cue, value in details.items() if cue in cues), "")
        if "typed" in cues and "secret" not in cues and keys.isdecimal() and self.may_try(keys):
            return f"{keys}#" if "HASH" in cues else keys
        return None

    def allows(self, option: MenuOption) -> bool:
        """Whether we may choose an option, since choosing one can be agreeing to it."""
        cues = VOCABULARY.hears(option.label)
        cancels = "about_cancel" in cues and cues.isdisjoint({"about_book", "about_reschedule"})
        if cancels and self._wish.commitment != "cancellation":
            return False
        return not (read_amounts(option.label) or cues & {"secret", "agrees", "to_confirm"})

    def last_resort(self) -> MenuOption:
        if not self.may_try(OPERATOR, 1):
            raise Stop("not_reached", "Their menu went in circles, and led to nobody.")
        return MenuOption("", OPERATOR)

    def may_try(self, choice: object, times: int = TRIES) -> bool:
        if self._tried[choice] >= times or self._tried.total() >= MAX_CHOICES:
            return False
        self._tried[choice] += 1
        return True

    def _worth(self, option: MenuOption) -> tuple[int, ...]:
        """Compared from the left. All zeros is an option of no use."""
        wish, topics = self._wish, _topics(option)
        ours = {w for w in bare_words(f"{wish.service} {wish.text}") if len(w) >= MIN_WORD_LETTERS}
        wanted = {f"about_{wish.kind}", _TOPICS.get(wish.commitment or "")}
        wanted |= VOCABULARY.hears(wish.text) & {"about_hours"}
        # "To change a booking" is about a booking, but not the way to make one.
        changes = topics & {"about_cancel", "about_reschedule"}
        return (
            bool(wanted & (changes or topics)),
            # Saying "refill a prescription" asks for one, so a shared word is not enough.
            len(ours.intersection(option.label.split())) if option.key else 0,
            "about_book" in topics and bool(wish.timed or wish.reference),
            "about_person" in topics,
            "about_going_back" in topics,
        )


def _topics(option: MenuOption) -> set[str]:
    return {cue for cue in VOCABULARY.hears(option.label) if cue.startswith("about_")}
