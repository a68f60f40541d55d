"""Vapi: a call from its API, or an end-of-call report."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from offhook.calls.transcript import Speaker, Transcript
from offhook.verdict.formats import text
from offhook.verdict.formats.dialogue import TurnCollector
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    as_claim,
    at_path,
    goal_among,
    keyword,
    local_start,
    text_at,
)

OUR_NAMES = ("ai", "assistant", "bot")
_SPEAKERS: dict[str, Speaker] = {"bot": "us", "assistant": "us", "user": "them"}
_NOT_SPEECH = re.compile(r"system|developer|tool|function")
_VARIABLES = ("assistantOverrides.variableValues", "artifact.variableValues", "metadata")
_NOT_REACHED = re.compile(r"voicemail|customer-busy|did-not-answer|failed-to-connect|misdialed")
_PROGRESS = (
    *("status-update", "speech-update", "conversation-update", "transcript"),
    *("tool-calls", "model-output", "user-interrupted", "hang"),
)
_SCORE = re.compile(
    r"(?:(?:score|rating):? ?)?(\d{1,3}(?:\.\d+)?) ?(?:(%)|(?:/|out of) ?(\d{1,3}))?"
    r"(?:$|[.,:\n ] ?\D)"
)
_PASSING_SHARE = 0.7  # of a numeric or percentage rubric
_CLAIM_NAME = re.compile(r"(call|task)?(success(ful)?(evaluation)?(passfail)?|completed)")


class _Message(Struct, rename="camel"):
    role: str = ""
    message: str | None = None
    content: Any = None
    seconds_from_start: Seconds | None = None
    time: Seconds | None = None
    end_time: Seconds | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    result: Any = None
    error: Any = None

    def __post_init__(self) -> None:
        self.role = keyword(self.role)


class _Artifact(Struct):
    messages: list[_Message] | None = None
    transcript: str | None = None


class _Call(_Artifact, rename="camel"):
    id: str | None = None
    type: str | None = None
    ended_reason: str | None = None
    artifact: _Artifact | None = None


def is_progress(record: object) -> bool:
    """Whether a webhook's body tells of a call under way. A log has many for each report."""
    return (text_at(record, "message.type", "body.message.type")) in _PROGRESS


def structured_outputs(record: Record) -> dict[str, Any]:
    """The results of the user's structured outputs by name. Vapi lists them by id."""
    outputs = at_path(record, "artifact.structuredOutputs")
    listed = outputs.values() if isinstance(outputs, Mapping) else ()
    return {name: each.get("result") for each in listed if (name := text_at(each, "name"))}


def read(record: Record, hints: Hints) -> list[Transcript]:
    call = msgspec.convert(record, _Call, strict=False)
    artifact = call.artifact or _Artifact()
    messages = artifact.messages or call.messages or []
    dialogue = _dialogue(messages)
    turns = dialogue.turns
    if not turns and (written := artifact.transcript or call.transcript):
        turns = text.turns_of(written, OUR_NAMES)
    ended = call.ended_reason or ""
    inbound = keyword(call.type) != "outboundphonecall" if call.type else hints.inbound
    number = text_at(record, "customer.number")
    dialled = text_at(record, "phoneNumber.number") if inbound else number
    transcript = Transcript(
        turns=turns,
        id=call.id,
        started_at=local_start(text_at(record, "startedAt", "createdAt"), hints, dialled),
        number=number,
        assistant=text_at(record, "assistant.name", "assistantId", "squadId"),
        goal=goal_among(record, *_VARIABLES),
        reported_complete=_claim(record),
        direction="inbound" if inbound else "outbound",
        tool_calls=dialogue.tool_calls if messages else None,
        not_reached=ended if _NOT_REACHED.search(ended) or (ended and not turns) else None,
    )
    return [transcript]


def _dialogue(messages: list[_Message]) -> TurnCollector:
    """`secondsFromStart` restarts when a squad hands over, so `time` is the clock.

    `duration` is left alone: documented as seconds, it is sent as milliseconds.
    """
    dialogue, zero = TurnCollector(), None
    for message in messages:
        start, end, is_speech = (
            message.seconds_from_start,
            None,
            not _NOT_SPEECH.match(message.role),
        )
        if message.time is not None:
            if zero is None and is_speech:
                zero = message.time / 1000 - (start or 0)
            start = start if zero is None else round(message.time / 1000 - zero, 3)
            if start is not None and message.end_time is not None:
                end = round(start + (message.end_time - message.time) / 1000, 3)
        if is_speech:
            words = message.message or (isinstance(message.content, str) and message.content) or ""
            dialogue.say(_SPEAKERS.get(message.role, "unknown"), words, start, end)
        for asked in message.tool_calls or ():
            name, arguments = text_at(asked, "function.name"), at_path(asked, "function.arguments")
            dialogue.call_tool(text_at(asked, "id"), name, arguments, start)
        if message.role == "tool_call_result":
            result, failed = message.error or message.result, bool(message.error)
            dialogue.finish_tool(message.tool_call_id, message.name, result, failed=failed)
    return dialogue


def _claim(record: Record) -> bool | None:
    """A structured output is the claim only if its name says so. Others are offered to the user."""
    outputs = structured_outputs(record).items()
    named = [
        each for name, each in outputs if _CLAIM_NAME.fullmatch(re.sub(r"[\W_]", "", name.lower()))
    ]
    given = (*named, at_path(record, "analysis.successEvaluation"))
    return next(
        (evaluation_claims(each) for each in given if isinstance(each, str | int | float)), None
    )


def evaluation_claims(evaluation: object) -> bool | None:
    """Whether a rubric's result is a pass: `true`, `8`, "Score: 9/10" or "Pass. It booked."."""
    words = keyword(str(evaluation).replace("*", ""))
    if score := _SCORE.match(words):
        top = float(score[3] or 0) or (100 if score[2] or float(score[1]) > 10 else 10)
        return float(score[1]) >= _PASSING_SHARE * top
    return as_claim(re.split(r"[.,:\n]| - ", words)[0])
