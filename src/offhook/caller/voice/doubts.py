"""What to ask before we say yes to words that we may not have understood.

The reader can take another branch for an offer, and a charge for a house rule. No list could hold
every way to say those, so we list the few words of plain scheduling instead. A proposal with any
other word gets a plain question before it gets a yes.
"""

import re
from datetime import datetime
from functools import cache
from itertools import pairwise
from typing import Literal

from offhook.caller.voice.latest import CHECKS, LatestTurn
from offhook.caller.voice.offers import SpokenOffer, names_a_branch, sentences
from offhook.caller.voice.request import VOCABULARY
from offhook.caller.voice.turns import TurnReader, has_figure, repeats
from offhook.language.acts import HINTED, Act
from offhook.language.codes import read_codes
from offhook.language.money import speaks_of_price
from offhook.language.names import letter_likeness
from offhook.language.particulars import is_named, read_particulars
from offhook.language.party import read_party
from offhook.language.spelling import spelled_runs
from offhook.language.times import read_times
from offhook.language.words import Scan, bare_words, fold, scan

Doubt = Literal["sure_same", "cost"]

SPLIT_WORD_LIKENESS = 0.85

_WITH_SOMEONE = re.compile(r"\b(?:with|avec|con) (?:[Dd]r\.? )?\w+(?: [A-Z]\w+)?")
_PROPOSALS: tuple[Act, ...] = ("offer", "will", "check", "ask_other", "side_check", "side_tell")


class Doubts:
    """Follows the latest thing to which they want a yes."""

    def __init__(self, turn: LatestTurn, turns: TurnReader) -> None:
        self._turn, self._turns = turn, turns
        self._wish = wish = turn.wish
        self.open: tuple[Doubt, ...] = ()
        self.offer = SpokenOffer()
        """The offer that is in doubt."""
        self.has_room = False
        """They have said in plain words that our request can be met, or we have taken a time."""
        self._words, self._wants_consent = "", False
        self._ours = f"{wish.request} {' '.join(wish.facts.values())}"

    @property
    def is_repeated(self) -> bool:
        """Whether their latest turn only says the proposal again."""
        return repeats(self._turn.text, self._words)

    def note_greeting(self, text: str) -> None:
        """Their own name is no other place."""
        self._ours += f" {text}"

    def is_plain(self, text: str) -> bool:
        """Whether it has only days, times, our own words and those of plain scheduling."""
        for code in reversed(read_codes(text)):
            text = text[: code.start] + text[code.end :]
        wish = self._wish
        if not wish.provider:  # anyone will do
            text = _WITH_SOMEONE.sub("", text)
        text = _without(wish.service, text.replace(self._turn.offer.name or "", ""))
        times = read_times(text, asked="time" if self._turn.offer.fitting else None)
        spans = [range(each.start, each.end) for each in times]
        spans += [range(party.start, party.end)] if (party := read_party(text)) else []
        known = _plain_words() | {word for word in bare_words(self._ours) if word.isalpha()}
        names = f"{wish.principal.name} {wish.provider or ''}"
        turn = scan(text)
        spans += [
            range(turn.words[run.first].start, turn.words[run.last].end)
            for run in spelled_runs(turn)
            if run.value.isalpha()
        ]
        spans += _before_the_surname(turn, wish.principal.name)
        return all(
            {word.plain, word.plain.removesuffix("s")} & known
            or any(word.start in span for span in spans)
            or (len(word.plain) == 1 and not word.plain.isdecimal())
            or is_named(word.plain, names)
            for word in turn.words
        )

    def hear(self, start: datetime | None, *, is_confirmed: bool, goes_on: bool) -> None:
        """A turn that may propose something, or that `goes_on` with the last proposal."""
        turn = self._turn
        offer, text = turn.offer, turn.text
        self._wants_consent = turn.wants_consent or (turn.reading.has("check") and not turn.asks)
        is_bare = "asks_for_a_yes" in turn.cues or (self.is_plain(text) and not turn.ends_in_okay)
        if turn.wants_consent and not offer.fitting and is_bare:
            return  # "is that a yes?" is about what came before
        is_new = bool(offer.fitting) and not (self.has_room and start in offer.fitting)
        adds_to_offer = goes_on and bool(self.offer.fitting) and not offer.fitting
        offer = self.offer if adds_to_offer else offer
        self._words, self.offer, parts = text, offer, sentences(text) or [""]
        if offer.fitting:  # an extra is turned down, and a cost is asked about, in any words
            asides = [
                e for e in parts if speaks_of_price(e) or (turn.has_extra and e.endswith("?"))
            ]
            text = " ".join(each for each in parts if each not in asides or read_times(each))
        # Of several times beside a no, one may be the time that is taken.
        is_mixed = len(offer.fitting) > 1 and turn.reading.has("no", at_least=HINTED)
        is_mixed &= len(parts) == 1 or sum(map(has_figure, parts)) > 1
        is_plain = self.is_plain(text) and not is_mixed
        self.has_room |= (is_plain or len(parts) > 1) and self._is_willing(parts[0])
        may_differ = not is_plain and (
            adds_to_offer or self._may_differ(is_new=is_new, is_confirmed=is_confirmed)
        )
        is_free = turn.cues & {"costs_nothing", "unless"} == {"costs_nothing"}
        is_term = turn.ends_in_okay or not is_plain  # "they'd put something down, okay?"
        may_cost = is_term and not (is_free or (may_differ and offer.fitting))
        doubts: dict[Doubt, bool] = {"sure_same": may_differ, "cost": may_cost}
        self.open = tuple(name for name, is_open in doubts.items() if is_open)

    def hear_if_same(self, start: datetime | None) -> bool:
        """Their reply to "is that what we asked for?". True if the doubted offer stands."""
        turn, offer = self._turn, self._turn.offer
        is_another = offer.fitting and next(iter(self.offer.fitting), start) not in offer.fitting
        if is_another or offer.differs or offer.day or turn.asks:
            return False
        is_here = not self._points_elsewhere()
        is_yes = is_here and ("starts_yes" in turn.cues or turn.says_yes)
        if is_here and self.is_repeated and "starts_yes" not in turn.cues:
            self.open, self._wants_consent = ("cost",), True  # a house rule, or else a charge
        elif turn.says_no or not (is_yes or self.is_plain(turn.text)):
            is_over = turn.says_no and not offer.fitting
            turn.offer = SpokenOffer(differs=None if is_over else "request")
            return False
        elif offer.fitting:  # they have put it afresh
            self.open, self._wants_consent = (), False
        elif not (is_yes or turn.is_willing):
            return False
        self.open, self.has_room = tuple(each for each in self.open if each != "sure_same"), True
        turn.offer = offer if offer.fitting else self.offer
        return True

    def resume(self, *, has_charge: bool) -> None:
        """Go back to the proposal, once they have answered our question about it."""
        turn = self._turn
        if turn.replies_to == "cost" and not has_charge:
            self.open = tuple(each for each in self.open if each != "cost")
        turn.owes_consent = self._wants_consent and not (has_charge or turn.says_done)

    def _may_differ(self, *, is_new: bool, is_confirmed: bool) -> bool:
        """Whether a turn that is not plain may be for another place or thing."""
        turn = self._turn
        if not self._wish.timed or (
            "starts_no" in turn.cues and turn.replies_to in CHECKS and not turn.offer.fitting
        ):
            return False
        if self._points_elsewhere():
            return True
        if turn.replies_to in ("sure_free", "sure_booked") and "starts_yes" in turn.cues:
            return False
        if is_confirmed and not (turn.says_done and turn.replies_to not in ("read_back", "code")):
            return False
        if "at_a_place" in turn.cues and turn.offer.fitting and is_new:
            return True
        if any(not is_named(each, self._ours) for each in read_particulars(turn.text).places):
            return True
        # "I'll put them in at the north shop, yeah?" reads as done.
        is_open = turn.cues & {"not_yet", "is_that_okay"} or (
            "?" in turn.text and read_times(turn.question)
        )
        is_proposal = (
            turn.offer.fitting or "?" in turn.text or turn.reading.has(*_PROPOSALS, at_least=HINTED)
        )
        return bool(is_open or (is_proposal and not turn.says_done)) and (
            is_new or not self.has_room
        )

    def _points_elsewhere(self) -> bool:
        turn = self._turn
        return turn.reading.has("instead", at_least=HINTED) or names_a_branch(turn.text)

    def _is_willing(self, words: str) -> bool:
        if not self.is_plain(words):
            return False
        reading = self._turns.alone(words)
        return reading.has("yes", "will", "offer", "done") and not reading.has("no")


def _before_the_surname(turn: Scan, name: str) -> list[range]:
    """The word that leads to it, which is "for" or a first name however it was heard."""
    given, _, surname = name.strip().rpartition(" ")
    words = [w for w in turn.words if w.plain != "," and not is_named(w.plain, given)]
    return [
        range(word.start, word.end)
        for word, after in pairwise(words)
        if given and is_named(after.plain, surname) and not speaks_of_price(word.plain)
    ]


def _without(service: str, text: str) -> str:
    """Less a service that a recognizer wrote as two words, such as "low out"."""
    for pair in re.findall(r"\b(?=([^\W\d]+ [^\W\d]+))", text):
        joined = fold(pair).replace(" ", "")
        is_split = fold(service) not in fold(pair) and len(joined) <= len(service)
        if is_split and letter_likeness(joined, fold(service)) >= SPLIT_WORD_LIKENESS:
            return text.replace(pair, "")
    return text


@cache
def _plain_words() -> frozenset[str]:
    return frozenset(fold(" ".join(each["plain"] for each in VOCABULARY.tables.values())).split())
