"""The tasks that a call can be given, and the principal for whom it is made."""

from datetime import date, datetime
from typing import Any, Literal

from msgspec import Struct


class Principal(Struct, frozen=True):
    """The person for whom we call."""

    name: str
    contact: str
    """The number at which the business may reach them."""
    id: str | None = None
    """Your own lasting id for them. Without one, they are known by `contact` and `name`."""


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="task", tag=str.lower):
    voicemail: bool = False
    """If voicemail answers, leave a short message. Only a `Message` gives any details."""
    facts: dict[str, str] = {}
    """What may be told to whoever asks by voice, as in `{"new patient": "yes"}`."""
    bring_back: dict[str, str] = {}
    """More questions to ask by voice, each under the name that `Outcome.answers` will give it."""
    join_principal: bool = False
    """If they need what we may not give, such as a birth date, offer to ring the principal."""


class Goal(Task, frozen=True):
    """A goal or a question in plain words. A goal that is none of the other tasks needs a model."""

    text: str


class Timed(Task, frozen=True, kw_only=True):
    """A task that names a time.

    A time without a zone is the business's own. With no time given, the next 30 days.
    """

    at: datetime | None = None
    earliest: datetime | date | None = None
    latest: datetime | date | None = None
    times_of_day: tuple[Literal["morning", "afternoon", "evening"], ...] = ()
    days: tuple[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], ...] = ()
    provider: str | None = None


class Availability(Timed, frozen=True):
    """Ask for free times."""

    service: str
    count: int = 5


class Book(Timed, frozen=True):
    """Book the earliest time that fits."""

    service: str
    reason: str | None = None
    note: str | None = None
    party: int | None = None
    """For how many people, as at a restaurant."""


class Reschedule(Timed, frozen=True):
    """Move a booking. With no `reference` or `booked_for`, the one made earlier in the call."""

    reference: str | None = None
    service: str | None = None
    """Needed to search for a time, unless we made the booking."""
    booked_for: datetime | date | None = None
    """The day or time that it has now. With this they can find it by name, in a spoken call."""


class Cancel(Task, frozen=True):
    """Cancel a booking. With no `reference` or `booked_for`, the one made earlier in the call."""

    reference: str | None = None
    reason: str | None = None
    service: str | None = None
    booked_for: datetime | date | None = None
    """The day or time that it has now. With this they can find it by name, in a spoken call."""


class Quote(Task, frozen=True):
    """Ask for a price. With `accept`, also ask the principal whether to take it."""

    text: str
    service: str | None = None
    quantity: float | None = None
    location: str | None = None
    accept: bool = False


class Message(Task, frozen=True):
    """Leave a routine message."""

    text: str
    to: str | None = None


class Handoff(Task, frozen=True):
    """Ask for a person on their side, or with `join_principal` put the principal on the call."""

    kind: Literal["need_human", "join_principal"] = "need_human"
    reason: str = "The caller asks for a person."
    hold_budget_seconds: int = 120


class Extension(Task, frozen=True):
    """An intent named `x-<vendor>-<name>`, which both cards must list."""

    intent: str
    request: dict[str, Any]
