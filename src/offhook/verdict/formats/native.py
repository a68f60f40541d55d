"""Our own format: a `Transcript` as JSON, read as leniently as stays unambiguous."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from offhook.calls.transcript import Commitment, Direction, Speaker, ToolCall, Transcript, Turn
from offhook.errors import InputError
from offhook.verdict.formats.dialogue import tool_call
from offhook.verdict.formats.fields import (
    MAX_TURNS,
    TOO_MANY_TURNS,
    Hints,
    Record,
    Seconds,
    as_claim,
    keyword,
    local_start,
    text_at,
)

_SIDES: dict[str, Speaker] = {"us": "us", "them": "them", "unknown": "unknown", "": "unknown"}
_PLACES = {"first": 0, "second": 1}
_KEYWORDS = ("commitment", "direction", "known_machine")
_NAMES_SHOWN = 5


class _Turn(Struct):
    speaker: str | int | None
    text: str | None
    start: Seconds | None = None
    end: Seconds | None = None
    interrupted: bool | None = None


class _Tool(Struct):
    name: str
    succeeded: bool | None = None
    arguments: Any = None
    result: Any = None
    after: int | None = None


class _Call(Struct):
    turns: list[_Turn]
    id: str | int | None = None
    goal: str | None = None
    commitment: Commitment | None = None
    reported_complete: bool | int | str | None = None
    direction: Direction | None = None
    tool_calls: list[_Tool] | None = None
    known_machine: Literal["ivr", "agent"] | None = None
    not_reached: str | None = None
    nonce: str | None = None


def read(record: Record, hints: Hints) -> list[Transcript]:
    if isinstance(record["turns"], list) and len(record["turns"]) > MAX_TURNS:
        raise InputError(TOO_MANY_TURNS)
    keywords = {
        key: keyword(value) or None
        for key in _KEYWORDS
        if isinstance(value := record.get(key), str)
    }
    call = msgspec.convert({**record, **keywords}, _Call, strict=False)
    names = ["" if turn.speaker is None else str(turn.speaker) for turn in call.turns]
    turns = [
        Turn(side, turn.text or "", turn.start, turn.end, bool(turn.interrupted))
        for side, turn in zip(sides(names, hints.us), call.turns, strict=True)
    ]
    started_at = local_start(record.get("started_at"), hints)
    if started_at is None and record.get("started_at"):
        raise InputError("`started_at` is not a time such as 2030-03-14T09:30:00-05:00")
    transcript = Transcript(
        turns=tuple(turns),
        id=None if call.id is None else str(call.id),
        started_at=started_at,
        number=text_at(record, "number"),
        assistant=text_at(record, "assistant"),
        goal=call.goal,
        commitment=call.commitment,
        reported_complete=as_claim(call.reported_complete),
        direction=call.direction or ("inbound" if hints.inbound else "outbound"),
        tool_calls=None if call.tool_calls is None else tuple(map(_tool, call.tool_calls)),
        known_machine=call.known_machine,
        not_reached=call.not_reached,
        nonce=call.nonce,
    )
    return [transcript]


def _tool(given: _Tool) -> ToolCall:
    read = tool_call(given.name, given.arguments, given.result)
    succeeded = read.succeeded if given.succeeded is None else given.succeeded
    return replace(read, succeeded=succeeded, after=given.after)


def sides(names: Sequence[str], us: Sequence[str]) -> list[Speaker]:
    """Each speaker's side. "Agent" may be either, so a name is ours only if the user says so.

    `first` and `second` name a speaker by when they first spoke, as a recognizer's labels vary.
    """
    folded = [keyword(name) for name in names]
    voices = list(dict.fromkeys(filter(None, folded)))
    ours = {keyword(name) for name in us}
    for word in ours & _PLACES.keys() - {*voices}:
        ours.update(voices[_PLACES[word] :][:1])
    known = _SIDES | dict.fromkeys(ours, _SIDES["us"])
    strangers = [name for name in voices if name not in known]
    we_spoke = any(known.get(name) == "us" for name in voices)
    # With our name given, a lone other voice is a greeting that we never answered.
    if strangers and not (us and (we_spoke or len(strangers) == 1)):
        listed = ", ".join(f'"{name:.40}"' for name in strangers[:_NAMES_SHOWN])
        raise InputError(f"cannot tell which speaker is ours among {listed}: name it with --us")
    return [known.get(name, "them") for name in folded]
