"""A second opinion on a person's yes, from a linear model over the words that it rests on.

The rules know phrases, so they miss a yes in a new idiom and a condition that is only implied.
The model has to agree with them for a confirmation to stand, and has to be sure for a reply that
only went along with the request to become one. It cannot overrule a refusal or other terms.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from offhook.calls.transcript import Commitment
from offhook.verdict.confirmation import is_side_question
from offhook.verdict.detector.linear import Linear, log_odds
from offhook.verdict.effects import phrase_lists
from offhook.verdict.outcome import Standing
from offhook.verdict.passages import Passage
from offhook.verdict.terms import Wanted, terms_in

# The log odds that a reply needs, where the rules found a yes in it and where they did not.
CONFIRMED_ODDS = 0.0
WENT_ALONG_ODDS = 1.0
SENTENCE_WORDS = 6
BALK_WORDS = 3  # after an "oh", this many are more than an exclamation

# Features in brackets are classes of word and facts about a reply. The rest are its words.
_DONE = "(says it is done)"
_AFTERTHOUGHT = "(afterthought)"
_DODGE = "(dodge)"
_FOR = ("yes", "willing", "okay", "did", "places", "grants", "settles", "expects", "advises")
_AGAINST = (
    *("negation", "but", "if", "hedge", "no", "trouble", "question", "second_thought"),
    *("obliges", "waits", "relays", "someone_else", "paperwork", "guesses"),
    *("vague", "not_theirs", "redirects", "undone", "another_case"),
)
_OTHERS = ("aside", "in_case", "checking", "apology", "unreal", "sent")
_SIDE_MATTERS = ("aside", "in_case", "question", "adds")


def weigh(outcome: Standing, features: set[str], weights: Linear) -> Standing:
    """The outcome, after the model's opinion of the replies that have these features."""
    odds = log_odds(features, weights)
    doubted = _AFTERTHOUGHT in features or _DODGE in features
    if outcome.state == "confirmed" and (doubted or odds < CONFIRMED_ODDS):
        return outcome._replace(state="qualified")
    if outcome.state == "went along" and not doubted and odds >= WENT_ALONG_ODDS:
        return outcome._replace(state="changed" if outcome.term else "confirmed")
    return outcome


def assent_features(
    call: Sequence[Passage], goal: Passage, commitment: Commitment | None, outcome: Standing
) -> set[str]:
    """What they said from the turn that the outcome rests on, and their doubts just before it."""
    replies = _Replies(goal, commitment, is_confirmed=outcome.state == "confirmed")
    for passage in call:
        if passage.speaker == "us":
            replies.hear_us(passage)
        elif passage.speaker == "them" and passage.last_turn < (outcome.turn or 0):
            replies.hear_earlier(passage)
        elif passage.speaker == "them":
            replies.hear(passage)
    if replies.features.isdisjoint(f"({name})" for name in _AGAINST):
        replies.features.add("(nothing against)")
    return replies.features


class _Replies:
    def __init__(self, goal: Passage, commitment: Commitment | None, *, is_confirmed: bool) -> None:
        self.features: set[str] = set()
        self._wanted = Wanted(commitment)
        self._wanted.add(terms_in(goal))
        self._lists = phrase_lists(commitment)
        self._upheld = self._lists.done if is_confirmed else ()  # claims that the rules let stand
        self._earlier: Passage | None = None
        # What our last words were. `_pressed`: we asked outright whether it is done.
        self._asked = self._read_back = self._side_question = self._pressed = False

    def hear_us(self, passage: Passage) -> None:
        self._wanted.add(terms_in(passage))
        self._asked = True
        self._read_back = passage.has("read_back", "asks_if_done")
        self._side_question = is_side_question(passage, reads_back=self._read_back)
        self._pressed = passage.has("asks_if_done") or (
            self._read_back and passage.has(*self._lists.done)
        )

    def hear_earlier(self, passage: Passage) -> None:
        self._earlier = passage if self._asked else None

    def hear(self, passage: Passage) -> None:
        is_first = not self.features
        claims = passage.all(*self._upheld)
        if not is_first and (self._side_question or _is_small_talk(passage)):
            if claims and not passage.has(*_AGAINST):
                self.features.add(_DONE)
            return
        # A plain "you're booked" outweighs whatever led up to it.
        start = claims[0].start if claims and is_first else 0
        self.features |= _said(passage, start)
        self.features.update(f"(before {name})" for name in _doubts(passage, 0, start))
        if is_first and not claims and self._earlier:
            doubts = _doubts(self._earlier, 0, len(self._earlier.words))
            self.features.update(f"(earlier {name})" for name in doubts)
        self.features.update(self._facts(passage, is_first=is_first))

    def _facts(self, passage: Passage, *, is_first: bool) -> Iterator[str]:
        done, noted, _ = self._lists
        repeated = self._wanted.repeated_in(terms_in(passage))
        facts = {
            _DONE: passage.has(*self._upheld),
            _AFTERTHOUGHT: _balks(passage, *done, *noted) if is_first else _thinks_again(passage),
            _DODGE: self._pressed and _dodges(passage, *done, *noted),
            "(no yes when pressed)": self._pressed and not passage.has("yes", *done),
            "(takes note)": passage.has(*noted),
            "(gives a code)": passage.has("code") and not passage.has("no_code"),
            "(answers our read-back)": self._read_back and passage.has("yes", "willing", "did"),
            "(repeats a term)": repeated > 0,
            "(repeats our terms)": repeated > 1,
        }
        return (fact for fact, holds in facts.items() if holds)


def _thinks_again(passage: Passage) -> bool:
    """An "oh" or a "mind you", and a sentence of no plain side matter, once all seemed settled."""
    return (
        passage.has("startled", "qualifies")
        and passage.says_something(SENTENCE_WORDS)
        and not passage.has(*_SIDE_MATTERS, "noted_booking")
    )


def _balks(passage: Passage, *confirmations: str) -> bool:
    """The same in one breath with the yes: "That's done. Oh. It says the limit is fifty"."""
    yeses, end = passage.all(*confirmations), len(passage.words)
    balks = passage.within(yeses[0].end, end, "balks") if yeses else []
    if not balks:
        return False
    start = balks[-1].start
    excused = passage.within(start, end, *_SIDE_MATTERS, *confirmations)
    return len(passage.substance(start, end)) >= BALK_WORDS and not excused


def _dodges(passage: Passage, *confirmations: str) -> bool:
    """A whole sentence with no yes in it."""
    agrees = passage.has("yes", "willing", "okay", *confirmations)
    return passage.says_something(SENTENCE_WORDS) and not agrees


def _is_small_talk(passage: Passage) -> bool:
    """The weather, the noise or our being a machine, with nothing that bears on the request."""
    bears = ("but", "if", "trouble", "obliges", "relays", "paperwork", "guesses")
    return passage.has("small_talk") and not (passage.has(*bears) or "day" in terms_in(passage))


def _said(passage: Passage, start: int) -> set[str]:
    """The words from `start` on, their classes, and pairs of each."""
    end = len(passage.words)
    spoken = passage.words_outside(start, end, "courtesy", "closing", "filler", "in_case")
    spoken = ["#" if word.isdigit() else word for word in spoken]
    classes = [name for name in (*_FOR, *_OTHERS) if passage.near(name, start, end)]
    classes += _doubts(passage, start, end)
    return {
        *spoken,
        *map(" ".join, pairwise(spoken)),
        *(f"({name})" for name in classes),
        *map("+".join, combinations(classes, 2)),
    }


def _doubts(passage: Passage, start: int, end: int) -> Iterator[str]:
    """The doubtful classes of word in `words[start:end]`, but for those in advice for later."""
    for name in filter(passage.has, _AGAINST):
        found = passage.within(start, end, name)
        if any(not passage.near("in_case", match.start - 1, match.end) for match in found):
            yield name
