"""The flags of `offhook call` that say what the call is for.

A new kind of task takes a field in `TaskFlags` and a line in `_BUILDERS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter
from msgspec import structs

from offhook.calls import tasks
from offhook.cli.ui.options import ANY_CASE, WHOLE, Flag
from offhook.cli.ui.typed import read_moment, read_quantity, read_when
from offhook.errors import InputError, UsageError
from offhook.protocols.atep.values import Day, TimeOfDay
from offhook.protocols.canonical import read_object

_TASK = Parameter(group=Group("What to do (several run in this order)", sort_key=1))
_WHEN = Parameter(group=Group("When (on the business's clocks)", sort_key=2), negative="")
_MORE = Parameter(group=Group("Details", sort_key=3))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    availability: Annotated[str | None, _TASK] = None
    """List the free times for this service."""
    quote: Annotated[str | None, _TASK] = None
    """Ask the price of what this text describes."""
    book: Annotated[str | None, _TASK] = None
    """Book this service, at the earliest time that fits."""
    reschedule: Annotated[str | None, _TASK] = None
    """Move the booking with this reference."""
    cancel: Annotated[str | None, _TASK] = None
    """Cancel the booking with this reference."""
    message: Annotated[str | None, _TASK] = None
    """Leave this message."""
    extension: Annotated[str | None, _TASK] = None
    """Ask for this x-vendor-name intent."""
    goal: Annotated[str | None, _TASK] = None
    """Do what this says in plain words, as in "Book a table for two on Friday at 7 PM"."""
    handoff: Annotated[Literal["need_human", "join_principal"] | None, _TASK, ANY_CASE] = None
    """Ask for a person on their side, or put the principal on the call."""

    at: Annotated[str | None, _WHEN] = None
    """Exactly then, as in "2030-03-14 14:30"."""
    on: Annotated[str | None, _WHEN] = None
    """Any time that day, as in 2030-03-14."""
    earliest: Annotated[str | None, _WHEN] = None
    """Not before this day or time."""
    latest: Annotated[str | None, _WHEN] = None
    """Not after this day or time."""
    day: Annotated[list[Day] | None, _WHEN, ANY_CASE] = None
    """Only on this day of the week. Repeat it for more."""
    time_of_day: Annotated[list[TimeOfDay] | None, _WHEN, ANY_CASE] = None
    """Only in this part of the day. Repeat it for more."""

    provider: Annotated[str | None, _MORE] = None
    """Whom to see."""
    service: Annotated[str | None, _MORE] = None
    """The service that a quote or a reschedule is for."""
    reason: Annotated[str | None, _MORE] = None
    """For a booking, one that their card lists. Free text for a cancellation or a handoff."""
    party: Annotated[int | None, _MORE, WHOLE] = None
    """For how many people a booking is."""
    voicemail: Annotated[Flag, _MORE] = False
    """If voicemail answers, leave a short message."""
    fact: Annotated[list[str] | None, _MORE, Parameter(negative="")] = None
    """Something that they may be told if they ask, as in "new patient=yes". Repeat it for more."""
    bring_back: Annotated[list[str] | None, _MORE, Parameter(negative="")] = None
    """One more question, with a name for its answer, as in "parking=Where can I park?"."""
    join_principal: Annotated[Flag, _MORE] = False
    """If they need a birth date or the like, offer to ring the principal into the call."""
    note: Annotated[str | None, _MORE] = None
    """A note with a booking."""
    count: Annotated[int | None, _MORE, WHOLE] = None
    """How many free times to list."""
    quantity: Annotated[str | None, _MORE] = None
    """How much to quote for."""
    location: Annotated[str | None, _MORE] = None
    """Where the quoted work is."""
    accept: Annotated[Flag, _MORE] = False
    """Take the quote, if you approve its price."""
    to: Annotated[str | None, _MORE] = None
    """Whom the message is for."""
    hold_seconds: Annotated[int | None, _MORE, WHOLE] = None
    """How long a handoff may wait."""
    request: Annotated[str | None, _MORE] = None
    """The extension's request, as a JSON object."""


class _Given:
    """The flags that were typed. Remembers which a task has used, so that none is ignored."""

    def __init__(self, flags: TaskFlags) -> None:
        typed = {field.name: getattr(flags, field.name) for field in fields(flags)}
        self.values: dict[str, Any] = {
            name: value.strip() if isinstance(value, str) else value
            for name, value in typed.items()
            if value is not None and value is not False
        }
        if flags.quantity:
            self.values["quantity"] = read_quantity(flags.quantity)
        self.unused = set(self.values) - set(_BUILDERS)
        for name, value in self.values.items():
            if value == "":
                raise UsageError(f"{_flag(name)} is empty.")
            if type(value) in (int, float) and not value > 0:
                raise UsageError(f"{_flag(name)} must be more than 0.")

    def take(self, *names: str, **renamed: str) -> dict[str, Any]:
        wanted = {name: name for name in names} | renamed
        self.unused -= set(wanted.values())
        return {key: self.values[name] for key, name in wanted.items() if name in self.values}

    def pairs(self, name: str) -> dict[str, str]:
        pairs = [each.partition("=") for each in self.take(name).get(name, ())]
        if not all(key.strip() and value.strip() for key, _, value in pairs):
            raise UsageError(f"{_flag(name)} takes NAME=TEXT.")
        return {key.strip(): value.strip() for key, _, value in pairs}

    def times(self) -> dict[str, Any]:
        typed = self.take("at", "on", "earliest", "latest")
        if len(typed) > 1 and ("at" in typed or "on" in typed):
            raise UsageError("Give one of --at, --on, or --earliest and --latest.")
        times = {name: (read_moment if name == "at" else read_when)(typed[name]) for name in typed}
        if day := times.pop("on", None):
            if isinstance(day, datetime):
                raise UsageError("--on takes a day. For an exact time, use --at.")
            times = {"earliest": day, "latest": day}
        choices = self.take(days="day", times_of_day="time_of_day")
        return times | {name: tuple(v) for name, v in choices.items()} | self.take("provider")


def _extension(intent: str, given: _Given) -> tasks.Task:
    try:
        request = read_object(given.take("request").get("request", "{}").encode())
    except ValueError as problem:
        raise InputError(f"--request must be a JSON object: {problem}") from None
    return tasks.Extension(intent, request)


_BUILDERS: dict[str, Callable[[Any, _Given], tasks.Task]] = {
    "availability": lambda v, g: tasks.Availability(v, **g.take("count"), **g.times()),
    "quote": lambda v, g: tasks.Quote(v, **g.take("service", "quantity", "location", "accept")),
    "book": lambda v, g: tasks.Book(v, **g.take("reason", "note", "party"), **g.times()),
    "reschedule": lambda v, g: tasks.Reschedule(v, **g.take("service"), **g.times()),
    "cancel": lambda v, g: tasks.Cancel(v, **g.take("reason")),
    "message": lambda v, g: tasks.Message(v, **g.take("to")),
    "extension": _extension,
    "goal": lambda v, g: tasks.Goal(v),
    "handoff": lambda v, g: tasks.Handoff(
        v, **g.take("reason", hold_budget_seconds="hold_seconds")
    ),
}


def read_tasks(flags: TaskFlags) -> list[tasks.Task]:
    given = _Given(flags)
    wanted = [build(given.values[n], given) for n, build in _BUILDERS.items() if n in given.values]
    if not wanted:
        raise UsageError(f"Say what the call is for: {', '.join(map(_flag, _BUILDERS))}.")
    shared = given.take("voicemail", "join_principal") | {"facts": given.pairs("fact")}
    wanted = [structs.replace(task, **shared) for task in wanted]
    wanted[-1] = structs.replace(wanted[-1], bring_back=given.pairs("bring_back"))
    if given.unused:
        raise UsageError(f"{_flag(min(given.unused))} does not go with what this call is for.")
    return wanted


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
