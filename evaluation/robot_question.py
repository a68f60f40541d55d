"""Fits the asks-if-robot recognizer."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from evaluation.data import Call, read_lines
from evaluation.linear import Row, fit_linear
from offhook.verdict.robot_question import question_features

SPOKEN = Path(__file__).with_name("robot_questions.jsonl")
TYPED, CALL_TALK = "R-U-A-Robot", "call talk"
INVERSE_PULL = 3.0
SPOKEN_WORTH = 3.0  # a spoken line is nearer to what a call holds than a typed one

_features = cache(question_features)


class Line(Struct, frozen=True):
    text: str
    asks_if_robot: bool
    source: str = TYPED
    language: str = "en"


def read_questions(corpora: Path, calls: Sequence[Call]) -> list[Line]:
    """Typed and spoken lines, and as ordinary talk every turn of a call that they do not list."""
    lines = [
        msgspec.json.decode(line, type=Line)
        for path in (corpora / "asks_if_robot.jsonl", SPOKEN)
        for line in read_lines(path)
    ]
    listed = {line.text for line in lines}
    talk = {turn.text: call.language for call in calls for turn in call.turns}
    return lines + [
        Line(text, False, CALL_TALK, language)
        for text, language in talk.items()
        if text not in listed
    ]


def train_recognizer(lines: Sequence[Line]) -> dict[str, float]:
    rows = [
        Row(runs, line.asks_if_robot, 1.0 if line.source in (TYPED, CALL_TALK) else SPOKEN_WORTH)
        for line in lines
        if (runs := _features(line.text))
    ]
    return fit_linear(rows, INVERSE_PULL)
