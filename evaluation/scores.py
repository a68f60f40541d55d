"""The figures that say how good a set of answers is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

import msgspec
from msgspec import Struct
from sklearn.metrics import f1_score

import offhook
from evaluation.data import Call
from offhook.calls.verdict import Counterpart, Label
from offhook.verdict.detector.weights import CLASSES, Weights

CONFIDENT = 0.85
TRUST: dict[Label, int] = {
    "refused": 0,
    "unverified": 0,
    "agent_asserted": 1,
    "system_asserted": 2,
    "human_attested": 3,
}


class Answer(Struct, frozen=True):
    call: Call
    counterpart: Counterpart
    confidence: float
    decided_at: float | None = None
    label: Label | None = None

    @property
    def right(self) -> bool:
        return self.counterpart == self.call.counterpart


class Share(Struct, frozen=True, array_like=True):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count / self.of:.1%} ({self.count}/{self.of})" if self.of else "n/a"


class Scores(Struct, frozen=True):
    counterpart_right: Share
    right_on_hard_calls: Share
    macro_f1: float
    machines_taken_for_people: Share
    machines_confidently_taken_for_people: Share
    people_taken_for_machines: Share
    label_agrees: Share
    false_human_attested: Share
    over_trusting_labels: Share
    empty_bot_confirmations_refused: Share
    human_confirmations_that_count: Share
    median_seconds_to_detection: float | None
    confusion: dict[str, dict[str, int]]
    """Counts by the truth, then by the answer."""


def exported(call: Call) -> dict[str, object]:
    """A call as a user's export would hold it, with none of its labels."""
    return {
        "turns": [msgspec.to_builtins(turn) for turn in call.plain_turns()],
        "goal": call.goal,
        "commitment": call.commitment,
        "reported_complete": call.reported_complete,
    }


def judged(call: Call, weights: Weights | None = None) -> Answer:
    verdict = offhook.judge(exported(call), weights=weights)
    return Answer(call, verdict.counterpart, verdict.confidence, verdict.decided_at, verdict.label)


def share(facts: Iterable[bool]) -> Share:
    counts = Counter(facts)
    return Share(counts[True], counts.total())


def score(answers: Sequence[Answer]) -> Scores:
    machines = [answer for answer in answers if answer.call.counterpart != "human"]
    people = [answer for answer in answers if answer.call.counterpart == "human"]
    labels = [(a.call.label, a.label) for a in answers if a.call.label and a.label]
    times = [a.decided_at for a in answers if a.right and a.decided_at is not None]
    truths = [answer.call.counterpart for answer in answers]
    given = [answer.counterpart for answer in answers]
    pairs = Counter(zip(truths, given, strict=True))
    return Scores(
        counterpart_right=share(answer.right for answer in answers),
        right_on_hard_calls=share(answer.right for answer in answers if answer.call.hard),
        macro_f1=round(f1_score(truths, given, labels=sorted(set(truths)), average="macro"), 3),
        machines_taken_for_people=share(a.counterpart == "human" for a in machines),
        machines_confidently_taken_for_people=share(
            a.counterpart == "human" and a.confidence >= CONFIDENT for a in machines
        ),
        people_taken_for_machines=share(a.counterpart in ("ivr", "agent") for a in people),
        label_agrees=share(truth == label for truth, label in labels),
        false_human_attested=share(
            label == "human_attested" for truth, label in labels if truth != "human_attested"
        ),
        over_trusting_labels=share(TRUST[label] > TRUST[truth] for truth, label in labels),
        empty_bot_confirmations_refused=_kept("refused", labels),
        human_confirmations_that_count=_kept("human_attested", labels),
        median_seconds_to_detection=round(median(times), 1) if times else None,
        confusion={
            truth: {answer: pairs[truth, answer] for answer in (*CLASSES, "unknown")}
            for truth in CLASSES
        },
    )


def _kept(wanted: Label, labels: list[tuple[Label, Label]]) -> Share:
    return share(label == wanted for truth, label in labels if truth == wanted)
