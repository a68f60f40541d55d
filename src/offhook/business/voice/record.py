"""The record of a call at the reception: who is calling, what they want, and what we last asked.

`hearing.py` fills it from their turns, brains read it, and the policy checks tool calls against it.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from offhook.business.business import Business
from offhook.business.desk import Booking
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.voice.booking_state import DeskResult
from offhook.business.voice.contact import HeardName
from offhook.business.voice.openings import Found
from offhook.business.voice.tools import AnswerQuestion, Errand, Item
from offhook.business.voice.wanted_time import WantedTime, has_day
from offhook.language.times import TimeMention
from offhook.language.wishes import NamedGuest

Asked = Item | Literal["offer", "consent", "staff", "callback", "presence"]
ABOUT_A_BOOKING: tuple[Errand, ...] = ("move", "cancel", "look_up")


@dataclass(frozen=True)
class Clue:
    """A day or time that they named before their booking was found. It may be its old or new."""

    when: TimeMention
    is_new: bool = False


@dataclass
class VoiceRequest:
    """One thing that a caller wants. Any item may come in any turn, and be corrected alone."""

    errand: Errand | None = None
    is_plain: bool = False
    """The errand was asked for in so many words, and was not merely implied."""
    may_be: Errand = "look_up"
    """What they want if it turns out to be about a booking that they have."""
    is_another: bool = False
    """They want it besides one that they have."""
    services: tuple[str, ...] = ()
    could_be: tuple[str, ...] = ()
    """Services that their words leave a choice between."""
    party: int | None = None
    providers: tuple[str, ...] = ()
    """Those who would do. None means anyone."""
    when: WantedTime = field(default_factory=WantedTime)
    guest: NamedGuest | None = None
    guest_name: HeardName | None = None
    message: str | None = None

    reference: str | None = None
    clues: tuple[Clue, ...] = ()
    shift: timedelta | None = None
    """How far to move it, as in "an hour later"."""
    bookings: tuple[Booking, ...] = ()
    """Theirs, to be moved or cancelled."""
    candidates: tuple[Booking, ...] = ()
    """Theirs, for them to choose between."""
    not_found: bool = False
    """By what they have said so far."""
    undoing: bool = False
    """They disown what this call has just booked."""

    found: Found | None = None
    offered: tuple[datetime, ...] = ()
    has_fee: bool = False
    was_read_back: bool = False
    in_doubt: Item | None = None
    """What must be asked before anything else."""
    asked: set[Asked] = field(default_factory=set)

    def terms(self) -> tuple[object, ...]:
        """All that they can change."""
        wanted = (self.errand, self.services, self.could_be, self.party, self.providers, self.when)
        whose = (self.guest, self.guest_name, self.reference, self.clues, self.bookings)
        return (*wanted, *whose, self.shift, self.message)


@dataclass
class LatestTurn:
    """What their latest turn asks of us, beyond what it put in the request."""

    text: str = ""
    questions: list[AnswerQuestion] = field(default_factory=list)
    services: tuple[str, ...] = ()
    """Those that a question is about."""
    consents: bool = False
    """A confident yes to a read-back that they heard out, with nothing changed."""
    wants_person: bool = False
    waits: bool = False
    leaves: bool = False
    ends_call: bool = False
    has_more: bool = False
    """They have something else, and have not yet said what."""
    stumps: bool = False
    """They ask what the settings do not answer."""
    missed: bool = False
    """We made nothing of it."""


@dataclass
class ReceptionRecord:
    business: Business
    calling_number: str | None
    name: HeardName | None = None
    number: str | None = None
    request: VoiceRequest = field(default_factory=VoiceRequest)
    queued: list[VoiceRequest] = field(default_factory=list)
    """Bookings for the others who are coming."""
    turn: LatestTurn = field(default_factory=LatestTurn)
    asked: Asked | None = "purpose"
    heard_out: bool = False
    """Our latest read-back was spoken to its end."""
    misses: int = 0
    """Turns in a row that we made nothing of."""
    in_hand: tuple[Booking, ...] = ()
    """What this call last booked, moved or looked up: the "it" of "cancel it"."""
    results: tuple[DeskResult, ...] = ()
    just_done: bool = False
    """No other request has come up since `results` were told."""
    turns_since_result: int = 0

    @property
    def services(self) -> tuple[str, ...]:
        """What to book: the table for their party, their choice, or the only service."""
        schedule, request = self.business.schedule, self.request
        if schedule.settings.tables and request.party:
            return (f"table-{request.party}",)
        if request.bookings:
            return tuple(each.service for each in request.bookings)
        is_only = len(schedule.services) == 1 and not schedule.settings.tables
        return request.services or (tuple(schedule.services) if is_only else ())

    @property
    def booked_for(self) -> HeardName | None:
        return self.request.guest_name if self.request.guest else self.name

    @property
    def can_search(self) -> bool:
        """Whether their booking can be looked for by the number that they are calling from."""
        return self.calling_number is not None and isinstance(self.business.desk, ScheduledDesk)

    def lacks_to_search(self) -> Item | None:
        """What must be known before looking for a free time."""
        request, schedule = self.request, self.business.schedule
        if request.in_doubt:
            return request.in_doubt
        if request.could_be or not self.services:
            return "party" if schedule.settings.tables else "service"
        able = {name for service in self.services for name in schedule.able(service)}
        if request.providers and able.isdisjoint(request.providers):
            return "provider"
        if not request.when:
            return "when"
        return "day" if request.when.first.clock and not request.when.first.days else None

    def lacks_to_book(self) -> Item | None:
        return "name" if self.booked_for is None else None if self.number else "number"

    def lacks_to_find(self) -> Item | None:
        """What must be known before looking for their booking. It shows nothing of any booking."""
        request, healthcare = self.request, self.business.settings.healthcare
        dated = any(has_day(clue.when) and not clue.is_new for clue in request.clues)
        if request.candidates:
            return "which_booking"
        if request.reference:
            return "number" if not self.number else "name" if healthcare and not self.name else None
        if self.in_hand and not request.not_found:
            return None
        if not self.can_search or ("reference" in request.asked and request.not_found):
            return "reference"
        if not self.name or (request.not_found and "name" not in request.asked):
            return "name"
        needs_day = request.not_found or (not dated and (healthcare or request.errand != "look_up"))
        if needs_day and "booked_day" not in request.asked:
            return "booked_day"
        return "reference" if request.not_found or (healthcare and not dated) else None

    def terms(self) -> tuple[object, ...]:
        return (*self.request.terms(), self.name and self.name.text, self.number)

    def close_request(self) -> None:
        self.request = self.queued.pop(0) if self.queued else VoiceRequest()
        self.turn = LatestTurn(self.turn.text)

    def as_json(self) -> dict[str, Any]:
        """What a brain is shown. It has nothing of a booking that the caller may not learn of."""
        request, first = self.request, self.request.when.first
        shown = {
            "errand": request.errand,
            "services": self.services,
            "providers": request.providers,
            "days": [day.isoformat() for day in first.days[:7]],
            "time": first.clock and f"{first.clock:%H:%M}",
            "name": self.booked_for and self.booked_for.text,
            "number": self.number,
            "booking_found": bool(request.bookings),
            "time_is_free": bool(request.found and request.found.visit),
            "we_asked": self.asked,
            "caller_said_yes": self.turn.consents,
            "done": [f"{each.proposal.outcome}: {each.standing}" for each in self.results],
        }
        return {name: value for name, value in shown.items() if value}
