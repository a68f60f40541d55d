"""The review page. The calls are data in it, and its script draws only those in view."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from starlette.responses import HTMLResponse

from offhook.runtime.web.pages import Pages
from offhook.server.dashboard.wording import COUNTERPARTS, LABELS
from offhook.server.review.standing import DOUBTFUL, cause_of, standing_of
from offhook.verdict.batch import JudgedCall
from offhook.verdict.files import SOUND_TYPES

MAX_SOUND_BYTES = 100 * 2**20
"""In a saved page. The recordings past this are left out of it."""
PAGES = Pages(__package__, "review.js", stylesheet="review.css")


def as_file(calls: Sequence[JudgedCall], *, doubtful_only: bool = False) -> str:
    """One page that needs no server. Its summary counts every call, even those left out."""
    return PAGES.render("review.html", data=_data(calls, doubtful_only, served=False))


def as_response(calls: Sequence[JudgedCall], *, doubtful_only: bool = False) -> HTMLResponse:
    return PAGES.respond("review.html", data=_data(calls, doubtful_only, served=True))


def mark_key(judged: JudgedCall) -> str:
    """The key of a call's mark. It changes if judging again reverses the verdict."""
    call = judged.transcript
    facts = call.id or judged.source, [turn.text for turn in call.turns], judged.verdict.done
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:20]


def recording_of(judged: JudgedCall) -> Path | None:
    path = Path(judged.source)
    return path if path.suffix.lower() in SOUND_TYPES and path.is_file() else None


def _add_sounds(shown: Iterable[tuple[JudgedCall, dict[str, Any]]], *, served: bool) -> None:
    room = MAX_SOUND_BYTES
    for judged, row in shown:
        if (path := recording_of(judged)) and served:
            row["sound"] = f"sound/{row['key']}"
        elif path and (room := room - path.stat().st_size) >= 0:
            sound = base64.b64encode(path.read_bytes()).decode()
            row["sound"] = f"data:{SOUND_TYPES[path.suffix.lower()]};base64,{sound}"


def _data(calls: Sequence[JudgedCall], doubtful_only: bool, *, served: bool) -> str:
    rows = [_row(each) for each in calls]
    tallies = Counter((r["day"], r["assistant"], r["standing"], r["cause"]) for r in rows)
    pairs = zip(calls, rows, strict=True)
    shown = [pair for pair in pairs if pair[1]["standing"] in DOUBTFUL or not doubtful_only]
    _add_sounds(shown, served=served)
    data = {
        "served": served,
        "labels": LABELS,
        "counterparts": COUNTERPARTS,
        "tallies": [[*group, count] for group, count in tallies.items()],
        "calls": [row for _, row in shown],
    }
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _row(judged: JudgedCall) -> dict[str, Any]:
    call, verdict = judged.transcript, judged.verdict
    began = call.started_at
    return {
        "key": mark_key(judged),
        "id": call.id,
        "source": judged.source,
        "number": call.number,
        "day": began and began.date().isoformat(),
        "time": began and f"{began:%H:%M}",
        "assistant": call.assistant,
        "direction": call.direction,
        "goal": call.goal,
        "standing": standing_of(verdict),
        "cause": cause_of(call, verdict),
        "label": verdict.label,
        "counterpart": verdict.counterpart,
        "confidence": verdict.confidence,
        "commitment": verdict.commitment,
        "claimed": verdict.reported_complete,
        "happened": verdict.happened,
        "terms": msgspec.to_builtins(verdict.terms) or {},
        "record": verdict.record,
        "artifact": verdict.artifact,
        "reasons": verdict.reasons,
        "restsOn": verdict.rests_on,
        "turns": [(t.speaker, t.text, t.start, t.end, t.interrupted) for t in call.turns],
        "tools": msgspec.to_builtins(call.tool_calls or ()),
    }
