"""The record of a call at the reception: who is calling, what they want, and what we last asked.

`hearing.py` fills it from their turns, brains read it, and the policy checks tool calls against it.
"""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Any, Literal

from offhook.business.business import Business
from offhook.business.desk import Booking
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.voice.booking_state import DeskResult
from offhook.business.voice.contact import HeardName, is_near
from offhook.business.voice.openings import Found
from offhook.business.voice.tools import AnswerQuestion, Errand, Item, NoteRequest
from offhook.business.voice.wanted_time import Option, WantedTime, is_one_day_or_week
from offhook.language.times import TimeMention
from offhook.language.wishes import NamedGuest, marks
from offhook.language.words import plain_words

Asked = Item | Literal["offer", "consent", "staff", "callback", "presence"]
ABOUT_A_BOOKING: tuple[Errand, ...] = ("move", "cancel", "look_up")
MAX_MISSES = 3
"""Turns in a row that we make nothing of, before the call is left to a person."""
MAX_OBJECTIONS = 5
"""To the read-backs of one request, before the same."""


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
    may_replace: Booking | None = None
    """Theirs, which this may be meant to take the place of."""
    compared_for: str | None = None
    """The name whose bookings have been looked through for one that this may replace."""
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
    objections: int = 0
    corrected: set[Item] = field(default_factory=set)
    """What has been corrected once already."""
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
    reference: str = ""
    """The one that we gave them, as they read it back to us."""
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
    checks: bool = False
    """It changes nothing, and asks if they heard our read-back rightly."""


@dataclass
class ReceptionRecord:
    business: Business
    calling_number: str | None
    name: HeardName | None = None
    number: str | None = None
    takes_own_number: bool | None = None
    """Whether we may reach them on the calling number. None until they have said."""
    signed_for: bool = False
    """A delegation gave the name and number, which a recognizer can only make worse."""
    is_machine: bool = False
    heard: list[str] = field(default_factory=list)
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
    is_waiting: bool = False
    """They have asked for time."""

    @property
    def is_unclear(self) -> bool:
        return self.turn.missed or self.turn.stumps or self.misses > 0 or self.is_stuck

    @property
    def is_stuck(self) -> bool:
        return self.misses >= MAX_MISSES or self.request.objections >= MAX_OBJECTIONS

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

    @property
    def may_have_no_booking(self) -> bool:
        """Whether a move is only the reader's guess, as from "I need the oil changed"."""
        if self.request.errand != "move" or "new_or_old" in self.request.asked:
            return False
        return not any(marks(text, "booking") or marks(text, "has_booking") for text in self.heard)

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
        """The name or the number, which a new booking and a message need."""
        if self.request.errand in ABOUT_A_BOOKING:
            return None
        if self.booked_for is None:
            return "name"
        # A person's yes is heard better than ten digits. Digits that nearly match were misheard.
        own = None if self.is_machine or self.signed_for else self.calling_number
        if own and self.takes_own_number is None and (not self.number or is_near(self.number, own)):
            return "own_number"
        return None if self.number else "number"

    def lacks_to_find(self) -> Item | None:
        """What must be known before looking for their booking. It shows nothing of any booking."""
        request, healthcare = self.request, self.business.settings.healthcare
        dated = any(is_one_day_or_week(clue.when) and not clue.is_new for clue in request.clues)
        if request.in_doubt == "new_or_old":
            return request.in_doubt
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
        if request.not_found or not dated:
            return "reference" if "booked_day" in request.asked else "booked_day"
        return None

    def next_question(self) -> Item | None:
        """What to ask for before anything more can be done."""
        request, found = self.request, self.request.found
        if request.errand is None:
            return request.in_doubt or ("purpose" if self.turn.has_more else "anything_else")
        if request.errand == "message":
            return self.lacks_to_book() if request.message else "message"
        if request.errand != "book" and not request.bookings:
            return self.lacks_to_find()
        if request.errand not in ("book", "move"):
            return None
        if (item := self.lacks_to_search()) or found is None:
            return item
        if found.visit:
            return self.lacks_to_book()
        is_free_day = found.as_wanted and request.when.day and not request.when.first.is_timed
        return "time" if is_free_day and not request.offered else None

    def was_said(self, words: str) -> bool:
        said = " ".join(plain_words(words))
        heard = (" ".join(plain_words(text)) for text in self.heard)
        return bool(said) and any(f" {said} " in f" {text} " for text in heard)

    def service_called(self, words: str) -> str | None:
        """The id of the service with this id or name."""
        services = self.business.schedule.services
        named = (each.id for each in services.values() if each.name.casefold() == words.casefold())
        return words if words in services else next(named, None)

    def note(self, noted: NoteRequest) -> None:
        """Enter what a brain understood. A change takes away any yes, so it is read back."""
        before = self.terms()
        if noted.errand and noted.errand != self.request.errand:
            if self.request.errand or noted.errand != "book":
                self.request = VoiceRequest()
            self.request.errand, self.just_done = noted.errand, False
        request = self.request
        if services := tuple(dict.fromkeys(filter(None, map(self.service_called, noted.services)))):
            request.services, request.could_be = services, ()
        request.party = noted.party or request.party
        if noted.provider and (provider := self.business.schedule.named(noted.provider)):
            request.providers = (provider,)
        if noted.day or noted.time:
            at = time.fromisoformat(noted.time) if noted.time else None
            new = Option((noted.day,) if noted.day else (), at)
            request.when = WantedTime((new.over(request.when.first),))
        if noted.name and request.guest:
            request.guest_name = HeardName(noted.name)
        elif noted.name:
            self.name = HeardName(noted.name)
        if self.terms() != before:
            request.found = request.in_doubt = None
            self.turn.consents = self.turn.missed = self.turn.stumps = self.heard_out = False
            self.misses = 0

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
