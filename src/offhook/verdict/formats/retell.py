"""Retell: a call from its API or from a webhook."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Speaker, Transcript
from offhook.errors import InputError
from offhook.verdict.formats import text
from offhook.verdict.formats.dialogue import TurnCollector
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    goal_among,
    keyword,
    local_start,
    text_at,
)

OUR_NAMES = ("agent",)
# A transfer target is a third party that our agent brought in, so it attests nothing.
_SPEAKERS: dict[str, Speaker] = {"agent": "us", "user": "them", "transfer_target": "unknown"}
_VARIABLES = ("retell_llm_dynamic_variables", "metadata")
_NOT_REACHED = re.compile(r"dial_|voicemail_reached|invalid_destination|user_declined")


class _Word(Struct):
    start: Seconds | None = None
    end: Seconds | None = None


class _Entry(Struct):
    role: str = ""
    content: str | None = None
    words: list[_Word] | None = None
    digit: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    time_sec: Seconds | None = None
    successful: bool | None = None

    def __post_init__(self) -> None:
        self.role = keyword(self.role)


class _Analysis(Struct):
    call_successful: bool | None = None
    in_voicemail: bool | None = None


class _Call(Struct):
    call_id: str | None = None
    call_type: str | None = None
    direction: str | None = None
    disconnection_reason: str | None = None
    call_analysis: _Analysis | None = None
    transcript: str | None = None
    transcript_object: list[_Entry] | None = None
    transcript_with_tool_calls: list[_Entry] | None = None
    scrubbed_transcript_with_tool_calls: list[_Entry] | None = None
    post_session_transcript_with_tool_calls: list[_Entry] | None = None
    scrubbed_post_session_transcript_with_tool_calls: list[_Entry] | None = None
    data_storage_setting: str | None = None


def read(record: Record, hints: Hints) -> list[Transcript]:
    call = msgspec.convert(record, _Call, strict=False)
    with_tools = call.transcript_with_tool_calls or call.scrubbed_transcript_with_tool_calls
    analysis, dialogue = call.call_analysis or _Analysis(), TurnCollector()
    after = call.post_session_transcript_with_tool_calls or []
    after = after or call.scrubbed_post_session_transcript_with_tool_calls or []
    for entry in with_tools or call.transcript_object or ():
        _add(dialogue, entry)
    for entry in after:  # a tool may make the booking once the call is over
        if entry.role.startswith("tool_call"):
            _add(dialogue, entry)
    turns = dialogue.turns
    if not turns and call.transcript:
        turns = text.turns_of(call.transcript, OUR_NAMES)
    ended = "voicemail_reached" if analysis.in_voicemail else call.disconnection_reason or ""
    if not turns and call.data_storage_setting == "basic_attributes_only":
        raise InputError("Retell kept no transcript of this call: judge its webhook's body instead")
    answered = hints.inbound or call.call_type == "web_call"
    inbound = keyword(call.direction) == "inbound" if call.direction else answered
    transcript = Transcript(
        turns=turns,
        id=call.call_id,
        started_at=local_start(record.get("start_timestamp"), hints, text_at(record, "to_number")),
        number=text_at(record, "from_number" if inbound else "to_number"),
        assistant=text_at(record, "agent_name", "agent_id"),
        goal=goal_among(record, *_VARIABLES),
        reported_complete=analysis.call_successful,
        direction="inbound" if inbound else "outbound",
        tool_calls=dialogue.tool_calls if with_tools else None,
        known_machine="ivr" if ended == "ivr_reached" else None,
        not_reached=ended if _NOT_REACHED.match(ended) or (ended and not turns) else None,
    )
    return [transcript]


def _add(dialogue: TurnCollector, entry: _Entry) -> None:
    if entry.role == "dtmf":
        dialogue.say("them", f"[DTMF {entry.digit}]")
    elif entry.role == "tool_call_invocation":
        dialogue.call_tool(entry.tool_call_id, entry.name, entry.arguments, entry.time_sec)
    elif entry.role == "tool_call_result":
        # `successful` says that the tool ran, and its content may still report a failure.
        failed = entry.successful is False
        dialogue.finish_tool(entry.tool_call_id, entry.name, entry.content, failed=failed)
    elif entry.role in _SPEAKERS:
        words = entry.words or [_Word()]
        dialogue.say(_SPEAKERS[entry.role], entry.content, words[0].start, words[-1].end)
