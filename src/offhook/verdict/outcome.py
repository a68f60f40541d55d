"""Where a request or a question stands."""

from typing import Literal, NamedTuple

State = Literal[
    "open",
    "went along",
    "confirmed",
    "qualified",
    "declined",
    "deferred",
    "retracted",
    "changed",
    "disputed",
]
UNDECIDED: tuple[State, ...] = ("open", "went along")


class Standing(NamedTuple):
    state: State
    turn: int | None = None
    term: str | None = None
    """What differs from our request, in a reply that `changed` it or `went along` with it."""
    faintly: bool = False
    """It was confirmed, then undone by nothing plainer than "I can't" or "oh wait"."""
