"""Bland: a call from its API or from a post-call webhook."""

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Speaker, Transcript
from offhook.verdict.formats import text
from offhook.verdict.formats.dialogue import TurnCollector
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    as_moment,
    goal_among,
    keyword,
    local_start,
    seconds_between,
    text_at,
)

_SPEAKERS: dict[str, Speaker] = {"assistant": "us", "robot": "us", "user": "them"}
_ACTION = "agent-action"  # such as "Ended call", with no result that could be checked
_NOT_REACHED = ("voicemail", "no-answer", "busy", "failed", "canceled")


class _Phrase(Struct):
    user: str
    text: str | None = None
    created_at: str | None = None


class _Call(Struct):
    inbound: bool | None = None
    answered_by: str | None = None
    status: str | None = None
    transcripts: list[_Phrase] | None = None
    concatenated_transcript: str | None = None


def read(record: Record, hints: Hints) -> list[Transcript]:
    """Read a Bland call. `completed` says only that it is over, so it is no claim of success."""
    call, dialogue = msgspec.convert(record, _Call, strict=False), TurnCollector()
    began = text_at(record, "started_at", "transcripts.0.created_at", "created_at")
    for phrase in call.transcripts or ():
        if (role := keyword(phrase.user)) != _ACTION:
            at = seconds_between(as_moment(began), as_moment(phrase.created_at))
            dialogue.say(_SPEAKERS.get(role, "unknown"), phrase.text, at)
    turns = dialogue.turns
    if not turns and call.concatenated_transcript:
        lines = text.lines_of(call.concatenated_transcript)
        spoken = "\n".join(line for line in lines if not line.startswith(_ACTION))
        turns = text.turns_of(spoken, ("assistant", "robot"))
    inbound = hints.inbound if call.inbound is None else call.inbound
    transcript = Transcript(
        turns=turns,
        id=text_at(record, "call_id", "c_id"),
        started_at=local_start(began, hints, text_at(record, "to")),
        number=text_at(record, "from" if inbound else "to"),
        assistant=text_at(record, "pathway_id"),
        goal=goal_among(record, "variables", "metadata", "request_data"),
        direction="inbound" if inbound else "outbound",
        not_reached=next((w for w in (call.answered_by, call.status) if w in _NOT_REACHED), None),
    )
    return [transcript]
