"""Judges labelled calls, and counts how often the verdicts are right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

import offhook
from evaluation.data import Call
from offhook.verdict.detector.weights import Weights


class Judged(NamedTuple):
    call: Call
    verdict: offhook.Verdict


class Share(Struct, frozen=True, array_like=True):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count / self.of:.1%} ({self.count:,} of {self.of:,})" if self.of else ""


class Scores(Struct, frozen=True):
    """Each share is of the calls whose labels bear on it."""

    happened_is_right: Share
    successes_found: Share
    failures_counted_as_done: Share
    terms_are_right: Share
    counterpart_is_right: Share
    label_is_right: Share
    human_confirmations_that_count: Share
    wrongly_human_attested: Share


def transcript_of(call: Call) -> offhook.Transcript:
    """A call with none of its labels, claimed as a success unless it says otherwise."""
    return offhook.Transcript(
        turns=tuple(call.plain_turns()),
        goal=call.goal,
        commitment=call.commitment,
        started_at=datetime.fromisoformat(call.started_at) if call.started_at else None,
        reported_complete=call.reported_complete is not False,
    )


def judged(calls: Iterable[Call], weights: Weights | None = None) -> list[Judged]:
    return [Judged(call, offhook.judge(transcript_of(call), weights=weights)) for call in calls]


def share(facts: Iterable[bool]) -> Share:
    counts = Counter(facts)
    return Share(counts[True], counts.total())


def score(results: Sequence[Judged]) -> Scores:
    """A verdict in doubt, and `unknown`, are wrong."""
    labels = [(call.label, verdict.label) for call, verdict in results if call.label]
    attested = [
        verdict.label == "human_attested"
        for call, verdict in results
        if call.happened is False or call.label not in (None, "human_attested")
    ]
    return Scores(
        happened_is_right=share(
            v.happened == c.happened for c, v in results if c.happened is not None
        ),
        successes_found=share(v.happened is True for c, v in results if c.happened),
        failures_counted_as_done=share(v.done for c, v in results if c.happened is False),
        terms_are_right=share(has_its_terms(c, v) for c, v in results if c.terms and v.happened),
        counterpart_is_right=share(
            v.counterpart == c.counterpart for c, v in results if c.counterpart != "unknown"
        ),
        label_is_right=share(truth == label for truth, label in labels),
        human_confirmations_that_count=share(
            label == truth for truth, label in labels if truth == "human_attested"
        ),
        wrongly_human_attested=share(attested),
    )


def has_its_terms(call: Call, verdict: offhook.Verdict) -> bool:
    """Whether the day, the time and the party size are all right, as far as they are labelled."""
    labelled = {item: getattr(call.terms, item, None) for item in ("day", "time", "party")}
    return all(getattr(verdict.terms, i, None) == truth for i, truth in labelled.items() if truth)
