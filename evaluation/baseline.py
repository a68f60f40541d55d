"""DIALTONE's detector, from its description: logistic regression over 18 features of a whole call.

Its word lists were not published with it, so it borrows ours, which can only flatter it.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from statistics import fmean, pstdev

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evaluation.data import Call, worth_of
from evaluation.detector import PRIORS
from offhook.calls.transcript import Turn
from offhook.verdict.detector.features import (
    DISCLOSURES,
    LONG_PAUSE_SECONDS,
    OVERLAP_SECONDS,
    SHORTEST_REPEAT_WORDS,
    gap_between,
    is_key_press,
    read_turn,
)

PREFIX_SECONDS = (3, 5, 8, 15)
MARKERS = ("menu_option", "keypad_prompt", "speech_prompt", "voicemail", "hold_message")


class Baseline:
    def __init__(self, calls: Sequence[Call]) -> None:
        rows, classes, worth = [], [], []
        for call, share in zip(calls, worth_of(calls), strict=True):
            seen = _training_rows(call)
            rows += [list(row.values()) for row in seen]
            classes += [call.counterpart] * len(seen)
            worth += [share / len(seen) for _ in seen]
        self._model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        self._model.fit(rows, classes, logisticregression__sample_weight=worth)

    def counterpart(self, call: Call) -> str:
        row = features(call.plain_turns())
        return str(self._model.predict([list(row.values())])[0]) if row else "unknown"


def features(turns: Sequence[Turn]) -> dict[str, float]:
    """The 18 features, or none until the counterpart has spoken."""
    pairs = list(pairwise([None, *turns]))
    said = [
        u for before, turn in pairs if turn.speaker == "them" and (u := read_turn(turn, before))
    ]
    if not said:
        return {}
    gaps = [gap for before, turn in pairs if (gap := _gap(before, turn)) is not None] or [1.0]
    lengths = [len(utterance.words) for utterance in said]
    long_turns = [tuple(u.words) for u in said if len(u.words) >= SHORTEST_REPEAT_WORDS]

    def count(*names: str) -> int:
        return sum(name in names for utterance in said for name, _ in utterance.cues)

    return {
        "first_user_delay": (turns[0].start or 0.0) if turns[0].speaker == "them" else 0.0,
        "latency_mean": fmean(gaps),
        "latency_std": pstdev(gaps),
        "latency_regularity": 1 / (1 + pstdev(gaps)) if len(gaps) > 1 else 0.5,
        "overlap_rate": fmean(gap < OVERLAP_SECONDS for gap in gaps),
        "long_pause_rate": fmean(gap > LONG_PAUSE_SECONDS for gap in gaps),
        "backchannel_rate": count("backchannel") / len(said),
        "first_turn_words": lengths[0],
        "disfluency_rate": count("filler", "corrects_itself") / sum(lengths),
        "formulaic_rate": count(*PRIORS["agent_cues"]) / len(said),
        "turn_words_mean": fmean(lengths),
        "turn_words_cv": pstdev(lengths) / fmean(lengths),
        "echo_overlap": fmean(utterance.echo for utterance in said),
        "repeat_rate": (len(long_turns) - len(set(long_turns))) / len(said),
        "ivr_markers": count(*MARKERS) / len(said),
        "ivr_rejects": count("rejects_input"),
        "dtmf_used": any(turn.speaker == "us" and is_key_press(turn) for turn in turns),
        "disclosure": count(*DISCLOSURES) > 0,
    }


def _gap(before: Turn | None, turn: Turn) -> float | None:
    if not before or (before.speaker, turn.speaker) != ("us", "them"):
        return None
    return gap_between(before, turn)


@cache
def _training_rows(call: Call) -> list[dict[str, float]]:
    return [row for turns in _prefixes(call) if (row := features(turns))]


def _prefixes(call: Call) -> list[list[Turn]]:
    turns = call.plain_turns()
    if any(turn.voice or turn.start is None for turn in call.turns):
        return [turns]  # a transfer's opening is someone else's
    return [turns, *([t for t in turns if t.start <= seconds] for seconds in PREFIX_SECONDS)]
