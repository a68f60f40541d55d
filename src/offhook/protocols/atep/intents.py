"""The request and response of each intent (8)."""

import re
from datetime import datetime
from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from offhook.protocols.atep.values import (
    MAX_ID_CHARS,
    Callback,
    CancellationTerms,
    Day,
    Id,
    Minutes,
    Money,
    Number,
    Shape,
    Text,
    Time,
    TimeOfDay,
    Window,
    require,
    require_plausible,
)
from offhook.protocols.canonical import Json

INTENTS = ("availability", "book", "reschedule", "cancel", "quote", "message", "handoff")
EXTENSION = re.compile(r"x-[a-z0-9]+-[a-z0-9][a-z0-9-]*")
PURCHASE = "x-atep-purchase"
"""Reserved (10), so we neither ask for it nor serve it."""
IntentName = Annotated[str, Meta(pattern=rf"^({'|'.join(INTENTS)}|{EXTENSION.pattern})\Z")]
HandoffKind = Literal["join_principal", "need_human"]

NOON, EVENING = 12, 17


class Preferences(Shape, frozen=True):
    times_of_day: tuple[TimeOfDay, ...] = ()
    days: tuple[Day, ...] = ()
    provider: Text | None = None

    def suit(self, local: datetime) -> bool:
        """Whether a start, in the business's zone, is on a wanted weekday and time of day."""
        part = (
            "morning" if local.hour < NOON else "afternoon" if local.hour < EVENING else "evening"
        )
        return (not self.times_of_day or part in self.times_of_day) and (
            not self.days or get_args(Day)[local.weekday()] in self.days
        )


class AvailabilityRequest(Shape, frozen=True):
    """A search for up to `count` free times for a service, within a window."""

    service: Id
    window: Window
    preferences: Preferences = Preferences()
    count: Annotated[int, Meta(ge=1)] = 5


class Slot(Shape, frozen=True):
    id: Id
    start: Time
    duration_minutes: Minutes | None = None
    provider: Text | None = None

    def __post_init__(self) -> None:
        require_plausible(self.start)


class AvailabilityResponse(Shape, frozen=True):
    slots: tuple[Slot, ...]
    note: Text | None = None


class When(Shape, frozen=True):
    """A slot from `availability`, or a start time."""

    slot: Id | None = None
    start: Time | None = None

    def __post_init__(self) -> None:
        require((self.slot is None) != (self.start is None), "give one of `slot` and `start`")
        require_plausible(self.start)


class Guest(Shape, frozen=True):
    name: Text
    contact: Number | None = None


class BookRequest(When, frozen=True, kw_only=True):
    service: Id
    guest: Guest | None = field(default=None, name="for")
    reason: Id | None = None
    note: Text | None = None


class RescheduleRequest(Shape, frozen=True):
    reference: Id
    to: When
    note: Text | None = None


class BookResponse(Shape, frozen=True):
    """The response to `book` or `reschedule`."""

    outcome: Literal["booked", "rescheduled", "not_available", "needs_human"]
    reference: Id | None = None
    start: Time | None = None
    duration_minutes: Minutes | None = None
    provider: Text | None = None
    instructions: Text | None = None
    cancellation_terms: CancellationTerms | None = None
    fee: Money | None = None

    def __post_init__(self) -> None:
        require_plausible(self.start)
        if self.outcome in ("booked", "rescheduled"):
            require(self.reference and self.start, "a booking needs `reference` and `start`")


class CancelRequest(Shape, frozen=True):
    reference: Id
    reason: Text | None = None


class CancelResponse(Shape, frozen=True):
    outcome: Literal["cancelled", "not_found", "needs_human"]
    fee: Money | None = None
    text: Text | None = None


class Description(Shape, frozen=True):
    text: Text
    service: Id | None = None
    quantity: Annotated[float, Meta(ge=0)] | None = None
    location: Text | None = None


class QuoteRequest(Shape, frozen=True):
    """Asks for a quote by `description`, or accepts one by `reference`."""

    description: Description | None = None
    budget: Money | None = None
    accept: bool = False
    reference: Id | None = None

    def __post_init__(self) -> None:
        require(
            self.reference if self.accept else self.description,
            "give `description`, or `accept` with `reference`",
        )


class QuoteResponse(Shape, frozen=True):
    outcome: Literal["quoted", "quote_accepted", "needs_human", "declined"]
    price: Money | None = None
    includes: tuple[Text, ...] = ()
    excludes: tuple[Text, ...] = ()
    valid_until: Time | None = None
    terms: Text | None = None
    reference: Id | None = None

    def __post_init__(self) -> None:
        if self.outcome == "quoted":
            require(self.price and self.valid_until, "a quote needs `price` and `valid_until`")
        if self.outcome in ("quoted", "quote_accepted"):
            require(self.reference, "a quote needs `reference`")


class Addressee(Shape, frozen=True):
    name: Text | None = None
    role: Text | None = None


class MessageRequest(Shape, frozen=True):
    text: Text
    callback: Callback
    urgency: Literal["routine"]
    to: Addressee | None = None


class MessageResponse(Shape, frozen=True):
    outcome: Literal["message_taken"]
    reference: Id
    expected_response: Text | None = None


class HandoffRequest(Shape, frozen=True):
    """A request for a person. It is also the body of the `handoff` message."""

    kind: HandoffKind
    reason: Text
    hold_budget_seconds: Annotated[int, Meta(ge=0)] | None = None


class HandoffResponse(Shape, frozen=True):
    outcome: Literal["handed_off", "not_available"]
    kind: HandoffKind | None = None
    connected: bool | None = None
    waited_seconds: float | None = None
    callback: Callback | None = None
    reason: Text | None = None


REQUESTS: dict[str, type[Shape]] = {
    "availability": AvailabilityRequest,
    "book": BookRequest,
    "reschedule": RescheduleRequest,
    "cancel": CancelRequest,
    "quote": QuoteRequest,
    "message": MessageRequest,
    "handoff": HandoffRequest,
}
RESPONSES: dict[str, type[Shape]] = {
    "availability": AvailabilityResponse,
    "book": BookResponse,
    "reschedule": BookResponse,
    "cancel": CancelResponse,
    "quote": QuoteResponse,
    "message": MessageResponse,
    "handoff": HandoffResponse,
}


def extension_reference(request: Json, session: str) -> str:
    """What a mandate for an extension names: the request's `reference`, or else the session."""
    reference = request.get("reference")
    return (
        reference if isinstance(reference, str) and 0 < len(reference) <= MAX_ID_CHARS else session
    )
