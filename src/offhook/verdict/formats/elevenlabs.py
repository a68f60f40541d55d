"""ElevenLabs Agents: a conversation from its API or from a post-call webhook."""

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Speaker, Transcript
from offhook.verdict.formats.dialogue import TurnCollector
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    at_path,
    goal_among,
    keyword,
    local_start,
    text_at,
)

_SPEAKERS: dict[str, Speaker] = {"agent": "us", "user": "them"}
_CLAIMS = {"success": True, "failure": False}


class _Tool(Struct):
    request_id: str | None = None
    tool_name: str | None = None
    params_as_json: str | None = None
    result_value: str | None = None
    is_error: bool | None = None
    is_blocked: bool | None = None


class _Entry(Struct):
    role: str
    message: str | None = None
    time_in_call_secs: Seconds | None = None
    interrupted: bool | None = None
    tool_calls: list[_Tool] | None = None
    tool_results: list[_Tool] | None = None


class _Phone(Struct):
    direction: str | None = None
    agent_number: str | None = None
    external_number: str | None = None
    call_result: str | None = None


class _Conversation(Struct):
    conversation_id: str
    transcript: list[_Entry]


def read(record: Record, hints: Hints) -> list[Transcript]:
    call, dialogue = msgspec.convert(record, _Conversation, strict=False), TurnCollector()
    for entry in call.transcript:
        speaker, at = _SPEAKERS.get(keyword(entry.role), "unknown"), entry.time_in_call_secs
        dialogue.say(speaker, entry.message, at, interrupted=bool(entry.interrupted))
        for tool in entry.tool_calls or ():
            dialogue.call_tool(tool.request_id, tool.tool_name, tool.params_as_json, at)
        for tool in entry.tool_results or ():
            failed = bool(tool.is_error or tool.is_blocked)
            dialogue.finish_tool(tool.request_id, tool.tool_name, tool.result_value, failed=failed)
    phone = msgspec.convert(at_path(record, "metadata.phone_call") or {}, _Phone)
    # With no phone call, they opened the conversation on a web page.
    inbound = keyword(phone.direction) != "outbound" if "metadata" in record else hints.inbound
    transcript = Transcript(
        turns=dialogue.turns,
        id=call.conversation_id or None,
        started_at=local_start(
            at_path(record, "metadata.start_time_unix_secs"),
            hints,
            phone.agent_number if inbound else phone.external_number,
            text_at(record, "metadata.timezone"),
        ),
        number=phone.external_number,
        assistant=text_at(record, "agent_name", "agent_id"),
        goal=goal_among(record, "conversation_initiation_client_data.dynamic_variables"),
        reported_complete=_CLAIMS.get(keyword(text_at(record, "analysis.call_successful"))),
        direction="inbound" if inbound else "outbound",
        tool_calls=dialogue.tool_calls,
        not_reached=None if phone.call_result == "answered" else phone.call_result,
    )
    return [transcript]
