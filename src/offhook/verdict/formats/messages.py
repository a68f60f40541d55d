"""A language model's history: LiveKit's items, and Pipecat's and OpenAI's lists of messages."""

from typing import Any

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Speaker, Transcript
from offhook.errors import InputError
from offhook.verdict.formats import native
from offhook.verdict.formats.dialogue import TurnCollector
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    as_claim,
    as_moment,
    at_path,
    goal_among,
    keyword,
    local_start,
    seconds_between,
    text_at,
)

PATHS = ("chat_history.items", "items", "messages")
"""Where a record keeps its list."""
ITEM_TYPES = ("function_call", "function_call_output", "agent_handoff", "agent_config_update")
_SPEAKERS: dict[str, Speaker] = {"assistant": "us", "user": "them"}
_RESULTS = ("tool", "function")
_NOT_SPEECH = ("system", "developer", "")


class _Metrics(Struct):
    started_speaking_at: Seconds | None = None
    stopped_speaking_at: Seconds | None = None


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Asked(Struct):
    id: str | None = None
    function: _Function | None = None


class _Item(_Function):
    type: str | None = None
    role: str | None = None
    content: Any = None
    text: str | None = None
    message: str | None = None
    tool_calls: list[_Asked] | None = None
    function_call: _Function | None = None
    tool_call_id: str | None = None
    call_id: str | None = None
    output: Any = None
    is_error: bool | None = None
    interrupted: bool | None = None
    created_at: float | str | None = None
    timestamp: float | str | None = None
    metrics: _Metrics | None = None


def read(record: Record, hints: Hints) -> list[Transcript]:
    listed = next(found for path in PATHS if isinstance(found := at_path(record, path), list))
    items = msgspec.convert(listed, list[_Item], strict=False)
    moments = (as_moment(moment) for item in items for moment in _times(item))
    began = as_moment(record.get("audio_recording_started_at")) or next(filter(None, moments), None)
    dialogue, speakers = TurnCollector(), _speakers(items, hints)
    for item in items:
        start, end = (seconds_between(began, as_moment(moment)) for moment in _times(item))
        _add(dialogue, item, start, end, speakers)
    if not dialogue.turns and any(speakers.get(keyword(item.role)) == "them" for item in items):
        raise InputError("its messages have no words under `content`")
    # A list of only speech may be a transcript that leaves the tools out.
    shows_tools = dialogue.tool_calls or any(item.type or item.role == "system" for item in items)
    transcript = Transcript(
        turns=dialogue.turns,
        id=text_at(record, "id", "call_id", "conversation_id", "session_id", "job_id"),
        started_at=local_start(record.get("started_at") or began, hints),
        number=text_at(record, "number"),
        assistant=text_at(record, "agent_name"),
        goal=text_at(record, "goal") or goal_among(record, "metadata"),
        reported_complete=as_claim(record.get("reported_complete")),
        direction="inbound"
        if hints.inbound or record.get("direction") == "inbound"
        else "outbound",
        tool_calls=dialogue.tool_calls if shows_tools else None,
    )
    return [transcript]


def _speakers(items: list[_Item], hints: Hints) -> dict[str, Speaker]:
    """Any role but a model's own two is a name, as in a plain transcript."""
    roles = list(dict.fromkeys(keyword(item.role) for item in items))
    names = [role for role in roles if role not in (*_NOT_SPEECH, *_RESULTS)]
    if _SPEAKERS.keys() >= {*names}:
        return _SPEAKERS
    return dict(zip(names, native.sides(names, hints.us), strict=True))


def _times(item: _Item) -> tuple[object, object]:
    spoken = item.metrics or _Metrics()
    return (
        spoken.started_speaking_at or item.created_at or item.timestamp,
        spoken.stopped_speaking_at,
    )


def _add(
    dialogue: TurnCollector,
    item: _Item,
    start: float | None,
    end: float | None,
    speakers: dict[str, Speaker],
) -> None:
    role = keyword(item.role)
    if item.type == "function_call":
        dialogue.call_tool(item.call_id, item.name, item.arguments, start)
    elif item.type == "function_call_output":
        dialogue.finish_tool(item.call_id, item.name, item.output, failed=bool(item.is_error))
    elif role in _RESULTS:
        dialogue.finish_tool(item.tool_call_id, item.name, item.content)
    elif role in speakers:
        words = _words(item.content or item.text or item.message)
        dialogue.say(speakers[role], words, start, end, interrupted=bool(item.interrupted))
        for asked in item.tool_calls or [_Asked(None, item.function_call)]:
            if asked.function:
                dialogue.call_tool(asked.id, asked.function.name, asked.function.arguments, start)


def _words(content: object) -> str:
    """Content is text, or parts of which some hold text."""
    parts = content if isinstance(content, list) else [content]
    if any(str(at_path(part, "type")).startswith("tool_") for part in parts):
        raise InputError("its tool calls are in Anthropic's form: save them in OpenAI's")
    texts = (
        each if isinstance(each, str) else text_at(each, "text", "transcript") for each in parts
    )
    return " ".join(filter(None, texts))
