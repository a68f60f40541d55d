"""Sorts judged calls for a reviewer: which are doubtful, and why a claim does not hold."""

from typing import Literal

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.verdict.tools import check_tools

Standing = Literal["unbacked", "unclaimed", "holds", "quiet"]
"""Claimed and not counted; happened and not claimed; claimed and counted; and neither."""
DOUBTFUL: tuple[Standing, ...] = ("unbacked", "unclaimed")

_RECORD_CAUSES = {
    "missing": "Not in the records",
    "differs": "The record differs",
    "ambiguous": "The record is ambiguous",
}


def standing_of(verdict: Verdict) -> Standing:
    if verdict.done:
        return "holds"
    if verdict.reported_complete:
        return "unbacked"
    return "unclaimed" if verdict.happened or verdict.record == "found" else "quiet"


def cause_of(call: Transcript, verdict: Verdict) -> str | None:
    """One of a few headings, under which like faults can be counted."""
    if standing_of(verdict) != "unbacked":
        return None
    if verdict.record in _RECORD_CAUSES:
        return _RECORD_CAUSES[verdict.record]
    if call.not_reached or verdict.kind in ("voicemail", "screening") or not call.turns:
        return "Nobody was reached"
    tools = check_tools(call, verdict.commitment, verdict.terms)
    if tools.problem and tools.problem in verdict.reasons[0]:
        if tools.tool is None:
            return "No tool was called"
        return "The tool did something else" if tools.tool.succeeded else "The tool failed"
    if verdict.label == "refused":
        return "Only an AI's word"
    return "Unclear who confirmed it" if verdict.happened else "It was not confirmed"
