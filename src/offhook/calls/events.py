"""The timed events of a call, for progress, judging and replay. `at` is seconds since dialling."""

from typing import Literal

from msgspec import Struct

from offhook.calls.transcript import Speaker
from offhook.calls.verdict import Counterpart, IvrKind

Mode = Literal["atep", "dialtone", "bot", "menu", "hold", "screening", "voicemail", "person"]
"""How we speak to whoever is on the line."""


class _Event(Struct, frozen=True, omit_defaults=True, tag_field="event", tag=str.lower):
    at: float


class Connected(_Event, frozen=True):
    leg: str
    attestation: str | None = None
    """The carrier's STIR/SHAKEN result, where the call carries one."""


class Spoke(_Event, frozen=True):
    """Someone spoke, ending at `at`. `text` is None if it was not recognized, or not kept."""

    speaker: Speaker
    start: float | None
    text: str | None = None
    interrupted: bool = False
    """We were talked over and stopped, so they heard only the start of `text`."""
    decisive: bool = False
    """The verdict rests on it. A call that is kept without its words can tell no other way."""


class Pressed(_Event, frozen=True):
    speaker: Speaker
    keys: str


class Exchanged(_Event, frozen=True):
    """A signed message crossed over HTTPS."""

    speaker: Speaker
    type: str
    about: str | None = None
    """Its intent, or its error code."""


class Reached(_Event, frozen=True):
    milestone: Literal["frame", "bound", "released", "voice", "receipt"]
    detail: str | None = None


class Detected(_Event, frozen=True):
    """The live detector's view of who is on the line has changed."""

    counterpart: Counterpart
    confidence: float
    kind: IvrKind | None = None


class Switched(_Event, frozen=True):
    mode: Mode


class Ended(_Event, frozen=True):
    """The line was hung up. A released session goes on after this."""

    reason: str


Event = Connected | Spoke | Pressed | Exchanged | Reached | Detected | Switched | Ended
