"""The sets that Offhook is scored on. It was trained on none of their calls."""

import json
from pathlib import Path

import msgspec

from evaluation.data import CALLS, Call, public_calls, read_calls, read_lines
from evaluation.reader.lessons import dialogue_calls


def star_calls(corpora: Path) -> list[Call]:
    """Those whose words and booking system agree, less the tenth that was read while tuning."""
    calls = _bookings(corpora / "bookings_star.jsonl")
    return [call for call in calls if call.happened is not None and not call.held_out]


def sgd_calls(corpora: Path) -> list[Call]:
    return [call for call in _bookings(corpora / "bookings_sgd.jsonl") if call.held_out]


def voice_calls(corpora: Path) -> list[Call]:
    calls = (call for call in public_calls(corpora) if call.held_out)
    return [msgspec.structs.replace(call, happened=None, terms=None) for call in calls]


def blind_calls() -> list[Call]:
    return read_calls(CALLS / "blind.jsonl", "blind")


def tuning_calls() -> list[Call]:
    """Model-written calls whose errors may be read, to set thresholds by."""
    held_out = [call for call in dialogue_calls() if call.held_out]
    return held_out + read_calls(CALLS / "tuning.jsonl", "tuning")


def _bookings(path: Path) -> list[Call]:
    rows = (json.loads(line) for line in read_lines(path))
    dated = (row | {"terms": row.get("agreed"), "started_at": row.get("today")} for row in rows)
    return [msgspec.convert(row, Call) for row in dated]
