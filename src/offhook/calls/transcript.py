"""What was said on a call. Times are seconds from its start, and None where nobody measured."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Speaker = Literal["us", "them", "unknown"]
Commitment = Literal["booking", "cancellation", "reschedule", "refund", "payment", "information"]
Direction = Literal["outbound", "inbound"]


class Turn(Struct, frozen=True, omit_defaults=True):
    """One utterance. A key press is written `[DTMF 1]`."""

    speaker: Speaker
    text: str
    start: float | None = None
    end: float | None = None
    interrupted: bool = False


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """Something that our own agent did during the call, such as writing to a calendar."""

    name: str
    succeeded: bool
    """Its result showed success. A result that is missing or unclear did not."""
    arguments: str | None = None
    """As JSON text."""
    result: str | None = None
    after: int | None = None
    """How many turns came before it."""


class Transcript(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call as the judge reads it."""

    turns: tuple[Turn, ...]
    id: str | None = None
    started_at: datetime | None = None
    """Its date, on the speakers' own clock, is what "tomorrow" counts from."""
    number: str | None = None
    """The other side's phone number."""
    assistant: str | None = None
    """The name or id of our own agent."""
    goal: str | None = None
    commitment: Commitment | None = None
    reported_complete: bool | None = None
    direction: Direction = "outbound"
    tool_calls: tuple[ToolCall, ...] | None = None
    """None where the record does not show them; empty where it shows that there were none."""
    known_machine: Literal["ivr", "agent"] | None = None
    """What the platform or a protocol knows the other side to be. It can only lower a label."""
    not_reached: str | None = None
    """Why nobody was reached, where the platform says so: `no_answer`, `voicemail`."""
    nonce: str | None = None
    """The DIALTONE nonce that we offered. If absent, it is heard from our own turns."""
