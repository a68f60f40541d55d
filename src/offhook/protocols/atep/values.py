"""The data conventions (3), and the small objects that several messages share."""

import secrets
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta, Struct

from offhook.protocols.canonical import Json, canonical

VERSION = "1.0"
MAX_TEXT_CHARS = 500
CLOCK_SKEW = timedelta(minutes=5)
"""How far another party's clock may be from ours (6.1)."""

MAX_ID_CHARS = 128

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_CHARS)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_CHARS)]
Time = Annotated[datetime, Meta(tz=True)]
Minutes = Annotated[int, Meta(ge=1, le=366 * 24 * 60)]
Number = Annotated[str, Meta(pattern=r"^\+[1-9][0-9]{1,14}\Z")]
Url = Annotated[str, Meta(pattern=r"^https://[^\s/]\S*\Z", max_length=2048)]
Challenge = Annotated[str, Meta(pattern=r"^[0-9]{4}\Z")]
Digest = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
Language = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*\Z", max_length=64)]
Side = Literal["caller", "answerer"]
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
TimeOfDay = Literal["morning", "afternoon", "evening"]


class Shape(Struct, frozen=True, omit_defaults=True):
    """A JSON object of the protocol. Unknown members are ignored, so sign and hash the wire."""

    @classmethod
    def from_wire(cls, wire: object) -> Self:
        """Read the object from JSON. Raises ValueError, naming the member that is wrong."""
        try:
            return msgspec.convert(wire, cls)
        except msgspec.ValidationError as problem:
            if "got `float`" not in str(problem):
                raise
        # JSON has one kind of number, so 30.0 is 30, as its canonical form says.
        return msgspec.convert(msgspec.json.decode(canonical(wire)), cls)

    def to_wire(self) -> Json:
        wire: Json = msgspec.json.decode(msgspec.json.encode(self))
        return wire


def new_id(prefix: str) -> str:
    """A new id with 128 random bits. It must be unguessable, since a poll needs nothing else."""
    return f"{prefix}_{secrets.token_hex(16)}"


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_plausible(*times: date | None) -> None:
    """Refuse a time near year 1 or 9999, where date arithmetic overflows."""
    require(all(1900 < time.year < 9000 for time in times if time), "the year is out of range")


class Money(Shape, frozen=True):
    """An amount and its three-letter currency, as in `Money(50, "USD")`."""

    amount: Annotated[float, Meta(ge=0)]
    currency: Annotated[str, Meta(pattern=r"^[A-Z]{3}\Z")]

    def __str__(self) -> str:
        return f"{self.amount:.2f} {self.currency}"


class Window(Shape, frozen=True):
    """A span of time."""

    start: Time
    end: Time

    def __post_init__(self) -> None:
        require_plausible(self.start, self.end)
        require(self.start <= self.end, "the window ends before it starts")


class Callback(Shape, frozen=True):
    number: Number
    window: Window | None = None


class Terms(Shape, frozen=True):
    """What a principal is asked to approve (7.2)."""

    text: Text
    fee: Money | None = None


class CancellationTerms(Shape, frozen=True):
    text: Text
    fee: Money | None = None
    cutoff_hours: Annotated[float, Meta(ge=0)] | None = None
