"""What a brain can do at the reception. A model reads each docstring."""

from datetime import date
from typing import Literal

from offhook.conversation.brains.tools import ClockText, HangUp, Say, TakeMessage, Tool

Errand = Literal["book", "move", "cancel", "look_up", "message"]
Item = Literal[
    "service", "party", "provider", "when", "day", "time", "name", "spelling", "number",
    "own_number", "booked_day", "which_booking", "reference", "message", "correction",
    "new_or_old", "instead", "pass_on", "purpose", "anything_else",
]  # fmt: skip
Topic = Literal["hours", "price", "address", "services", "providers", "owner", "result", "unknown"]
TransferReason = Literal["asked", "question", "not_understood", "cannot_do"]


class NoteRequest(Tool, frozen=True, tag="note_request"):
    """Put in the record what the caller wants, where it is missing or wrong there."""

    errand: Errand | None = None
    services: tuple[str, ...] = ()
    provider: str | None = None
    party: int | None = None
    day: date | None = None
    time: ClockText | None = None
    name: str | None = None


class AskCaller(Tool, frozen=True, tag="ask"):
    """Ask the caller for one thing that the record lacks."""

    item: Item


class AnswerQuestion(Tool, frozen=True, tag="answer"):
    """Answer from the settings. `owner` takes the `number` of one of the owner's answers."""

    topic: Topic
    number: int = 0


class FindTimes(Tool, frozen=True, tag="find_times"):
    """See whether the time in the record is free, and which others are."""


class OfferTimes(Tool, frozen=True, tag="offer_times"):
    """Offer the caller the free times that were found."""


class FindBooking(Tool, frozen=True, tag="find_booking"):
    """Find the caller's own booking, to tell them of it, move it or cancel it."""


class ReadBack(Tool, frozen=True, tag="read_back"):
    """Hold the time, read the booking, move or cancellation back, and ask for a yes."""


class Commit(Tool, frozen=True, tag="commit"):
    """Carry out what was read back, once the caller has said yes to it."""


class DropRequest(Tool, frozen=True, tag="drop_request"):
    """Leave everything as it was, as the caller no longer wants what they asked for."""


class WaitForCaller(Tool, frozen=True, tag="wait"):
    """Wait, as the caller has asked for time."""


class OfferStaff(Tool, frozen=True, tag="offer_staff"):
    """Ask whether they would like a person, for something that you cannot do."""


class Transfer(Tool, frozen=True, tag="transfer"):
    """Put the caller through to staff, or offer a call back if nobody can answer."""

    reason: TransferReason = "asked"


TOOLS: tuple[type[Tool], ...] = (
    *(Say, NoteRequest, AskCaller, AnswerQuestion, FindTimes, OfferTimes, FindBooking, ReadBack),
    *(Commit, DropRequest, TakeMessage, WaitForCaller, OfferStaff, Transfer, HangUp),
)
