"""A linear model over a voice's features: scores add up, so each answer can be explained.

`python -m evaluation train-detector` rebuilds the weights.
"""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from math import exp, log, sqrt

import msgspec
from msgspec import Struct

from offhook.calls.verdict import Counterpart
from offhook.verdict.detector.features import DISCLOSURES, JudgedTurn, VoiceFeatures

CLASSES: tuple[Counterpart, ...] = ("human", "ivr", "agent")
WORDING = "wording"
MANNER = "manner_of_speaking"
ANSWER = "says_it_is_a_person_when_asked"
ANSWER_ODDS = 5.0
"""How much likelier a person is to say so than an agent, supposing that one agent in five lies."""
EVIDENCE_SHOWN = 3
PERSON_MARGIN = 0.5  # log odds for a person that must remain without the cheap signs
WORDING_ALONE_MARGIN = 1.4  # and when no sign but wording can be named
SIGN_MARGIN = 0.2  # log odds that one feature must add to be named as a sign

CHEAP_TO_FAKE = frozenset(
    {
        "filler",
        "false_start",
        "claims_to_be_human",
        "called_in",
        "opening_length",
        "reply_length",
        "short_replies",
        "varied_reply_length",
    }
)

# They mark a turn's place in the call or count what is absent, and so show no person.
_NOT_SIGNS = frozenset(
    {"pickup", "handoff", "carries_on", "echoes_our_words", "estimated_reply_delay"}
)

Scores = tuple[float, float, float]
"""One number for each of `CLASSES`."""


class Weights(Struct, frozen=True):
    bias: Scores
    features: dict[str, Scores]
    wording: dict[str, Scores]
    manner: float
    """What the reader's encoder counts for: its view of who would say each turn."""


@cache
def shipped_weights() -> Weights:
    return msgspec.json.decode((files(__package__) / "weights.json").read_bytes(), type=Weights)


class Opinion:
    """The model's view of one voice, kept up as its turns are added."""

    def __init__(
        self, weights: Weights, utterances: Iterable[JudgedTurn] = (), *, called_in: bool = False
    ) -> None:
        self.voice = VoiceFeatures(called_in=called_in)
        self.disclosed = False
        self.probabilities: Scores = (0.0, 0.0, 0.0)
        self._weights = weights
        self._wording: Scores = (0.0, 0.0, 0.0)
        self._manner: Scores = (0.0, 0.0, 0.0)
        self._turns = 0
        self._has_vouched = self._has_bots_pace = False
        self._parts: dict[str, Scores] = {}
        for utterance in utterances:
            self.add(utterance)

    def add(self, utterance: JudgedTurn) -> None:
        known, heard = self._weights.wording, self.voice.grams
        new = [known[g] for g in dict.fromkeys(utterance.grams) if g in known and g not in heard]
        self._wording = _total([self._wording, *new])
        self._manner, self._turns = _total([self._manner, utterance.manner]), self._turns + 1
        self.voice.add(utterance)
        self._has_vouched |= utterance.vouches
        self.disclosed |= not utterance.names.isdisjoint(DISCLOSURES)

        weights = self._weights.features
        self._parts = {
            WORDING: _scaled(self._wording, self.voice.gram_value),
            # One voice's turns are alike, so each further turn tells less.
            MANNER: _scaled(self._manner, self._weights.manner / sqrt(self._turns)),
        }
        features = self.voice.features()
        self._has_bots_pace = features.get("brisk_pace", 0) < 0 < features.get("steady_delay", 0)
        for name, value in features.items():
            if name in weights:
                self._parts[name] = _scaled(weights[name], value)
        if self._has_vouched and self._firm_lead()[0] > 0:  # it tips a case, and never makes one
            self._parts[ANSWER] = (log(ANSWER_ODDS), 0.0, 0.0)
        human, ivr, agent = _total([self._weights.bias, *self._parts.values()])
        if self.disclosed:  # a rule, so that no amount of acting outweighs it
            human = float("-inf")
        top = max(human, ivr, agent)
        odds = exp(human - top), exp(ivr - top), exp(agent - top)
        self.probabilities = _scaled(odds, 1 / sum(odds))

    @property
    def counterpart(self) -> Counterpart:
        return CLASSES[self.probabilities.index(max(self.probabilities))]

    def chance(self, counterpart: Counterpart) -> float:
        return self.probabilities[CLASSES.index(counterpart)]

    def evidence(self) -> tuple[str, ...]:
        """What did most to put the answer ahead of the runner-up."""
        best, rival, _ = sorted(range(len(CLASSES)), key=lambda at: -self.probabilities[at])
        return self._heaviest(self._parts, best, rival)

    def person_evidence(self) -> tuple[str, ...]:
        """Signs of a person, if they make the case without the ones that are cheap to fake."""
        if self.counterpart != "human":
            return ()
        lead, rival = self._firm_lead()
        signs = {n: part for n, part in self._parts.items() if n not in CHEAP_TO_FAKE | _NOT_SIGNS}
        named = self._heaviest(signs, 0, rival)
        needed = (
            WORDING_ALONE_MARGIN if {WORDING, _title(MANNER)}.issuperset(named) else PERSON_MARGIN
        )
        return named if lead >= needed else ()

    def _firm_lead(self) -> tuple[float, int]:
        """The log odds for a person without the signs that are cheap to fake, and against whom."""
        # Plain words are easy to script, so they do not outweigh slow replies at a fixed delay.
        cheap = CHEAP_TO_FAKE | {
            name
            for name in (WORDING, MANNER)
            if self._has_bots_pace and self._parts[name][0] == max(self._parts[name])
        }
        firm = [part for name, part in self._parts.items() if name not in cheap]
        human, ivr, agent = _total([self._weights.bias, *firm])
        return human - max(ivr, agent), 1 if ivr > agent else 2

    def _heaviest(self, parts: dict[str, Scores], best: int, rival: int) -> tuple[str, ...]:
        margins = sorted((part[rival] - part[best], name) for name, part in parts.items())
        return tuple(
            self._describe(name)
            for against, name in margins[:EVIDENCE_SHOWN]
            if -against >= SIGN_MARGIN
        )

    def _describe(self, name: str) -> str:
        title, quote = _title(name), self.voice.quotes.get(name)
        return f'{title}: "{quote}"' if quote else title


def _title(name: str) -> str:
    return name.replace("_", " ")


def _scaled(scores: Scores, factor: float) -> Scores:
    return scores[0] * factor, scores[1] * factor, scores[2] * factor


def _total(parts: list[Scores]) -> Scores:
    human, ivr, agent = zip(*parts, strict=True)
    return sum(human), sum(ivr), sum(agent)
