"""Reads a turn's details, and enters its service, party and provider in the request."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from offhook.business.desk import Booking
from offhook.business.voice import catalogue
from offhook.business.voice.booking_state import DeskResult
from offhook.business.voice.catalogue import Mention
from offhook.business.voice.record import ABOUT_A_BOOKING, Clue, ReceptionRecord, VoiceRequest
from offhook.business.voice.time_choice import TimeChoice, leaves_it_to_us
from offhook.business.voice.wanted_time import TimeReader, WantedTime, has_day
from offhook.business.voice.which_booking import MAX_CLUES, hear_choice, hear_clues
from offhook.language.acts import HINTED, Reading
from offhook.language.party import PartySize, read_party
from offhook.language.times import TimeMention, read_times
from offhook.language.wishes import (
    NamedGuest,
    marks,
    read_guest,
    read_shift,
    read_wait,
    without_age,
)
from offhook.language.words import scan
from offhook.runtime import clock

CHILD_YEARS, ADULT_YEARS = 12, 18
"""Between these ages we ask whether the children's service is meant."""


class Details:
    def __init__(
        self, record: ReceptionRecord, text: str, reading: Reading, fields: Mapping[str, str]
    ) -> None:
        self._record, self._reading, self._asked = record, reading, record.asked
        self._schedule = record.business.schedule
        self._times = TimeReader(self._schedule, clock.now())
        self._guest, self._text, self._fields = read_guest(text), without_age(text), fields
        self._party = self._read_party()
        self._whens = self._read_whens()
        self._mentions: list[Mention] = []
        if not self._schedule.settings.tables:
            services = list(self._schedule.services.values())
            self._mentions = catalogue.find_services(fields.get("Request", self._text), services)
            if not (self._mentions or record.request.services) and record.request.errand == "book":
                self._mentions = catalogue.sounding_like(self._text, services)

    @property
    def has_service(self) -> bool:
        return bool(self._mentions or (self._party and self._schedule.settings.tables))

    @property
    def has_time(self) -> bool:
        return bool(self._whens or marks(self._text, "soonest") or read_wait(self._text))

    def enter(self) -> None:
        request, reading = self._record.request, self._reading
        # "How much is a color?" in the middle of booking a haircut changes nothing.
        only_asks = self._record.turn.questions and not reading.has(
            "tell", "no", "want_book", "want_move", at_least=HINTED
        )
        if request.errand in ABOUT_A_BOOKING and not request.bookings:
            self._hear_which_booking()
        elif request.errand == "cancel":
            return
        elif not (only_asks and request.errand):
            if request.errand != "move":
                self._hear_services()
            self._hear_party()
            providers = request.providers
            self._hear_providers()
            TimeChoice(self._record, self._text, reading, self._whens).enter(
                self._fields.get("Flexibility", ""),
                says_more=bool(self._party or self._mentions or request.providers != providers),
            )

    def clues(self) -> tuple[Clue, ...]:
        return tuple(map(Clue, self._whens))[:MAX_CLUES]

    def differ_from(self, booking: Booking) -> bool:
        """Whether they name another time or party than a booking has."""
        service = self._schedule.services.get(booking.service)
        resized = self._party and service and service.seats not in (None, self._party.size)
        whens = self._whens or self._bare_hours()
        retimed = any(not self._times.names(each, booking.start) for each in whens)
        return bool(resized or retimed or read_shift(self._text))

    def name_another_day(self, results: Sequence[DeskResult]) -> bool:
        starts = [each.proposal.booking.start for each in results if each.proposal.booking]
        dated = [when for when in self._whens if has_day(when)]
        return any(not self._times.names(when, starts[0], by_day=True) for when in dated)

    def queue_the_others(self) -> None:
        """Where each has a provider of their own, two people are two bookings, one by one."""
        record, request, party = self._record, self._record.request, self._party
        if self._schedule.settings.tables or record.queued:
            return
        if party and not party.doubtful and party.size > 1 and self._asked not in ("when", "time"):
            record.queued = [
                VoiceRequest("book", guest=NamedGuest()) for _ in range(party.size - 1)
            ]
            request.guest = request.guest if " ME " not in scan(self._text).symbols else None
        elif self._guest and len(request.services) > 1 and " FOR ME " in scan(self._text).symbols:
            ours = scan(self._text).source(scan(self._text).symbols.find(" FOR ME ") + 1).start
            own = max(sum(each.start < ours for each in self._mentions), 1) - 1
            theirs = request.services[:own] + request.services[own + 1 :]
            record.queued = [VoiceRequest("book", services=theirs, guest=request.guest)]
            request.services, request.guest = request.services[own : own + 1], None

    def _read_party(self) -> PartySize | None:
        if size := self._fields.get("Party"):
            return read_party(size, asked=True)
        request = self._record.request
        party = read_party(self._text, asked=self._asked == "party")
        last = max(map(self._text.rstrip(".?! ").rfind, ".?!")) + 1
        if party and party.end <= last and marks(self._text[last:], "repair"):
            party = read_party(" " * last + self._text[last:]) or party
        if not self._schedule.settings.tables:
            return party if party and not party.doubtful else None
        is_a_correction = request.was_read_back or self._record.just_done
        if party is None and is_a_correction and not read_times(self._text):
            party = read_party(self._text, asked=True) if self._bare_hours() else None
            return None if self._is_an_open_hour() else party
        is_time_asked = self._asked in ("time", "when", "offer") or is_a_correction
        if party and party.doubtful and is_time_asked and self._is_an_open_hour():
            return None  # "make it for seven"
        return party

    def _is_an_open_hour(self) -> bool:
        if any(each.clock for each in read_times(self._text) if not each.doubtful):
            return False
        clocks = [each.clock for each in self._bare_hours() if each.clock]
        return any(self._times.is_open_at(at) for each in clocks for at in each.candidates)

    def _read_whens(self) -> list[TimeMention]:
        if field := self._fields.get("Time"):
            self._text = field
            return read_times(field, asked="time")
        if party := self._party:
            blank = "x" * (party.end - party.start)
            if party.doubtful or self._asked == "party" or self._record.request.was_read_back:
                self._text = self._text[: party.start] + blank + self._text[party.end :]
        whens, request = read_times(self._text), self._record.request
        if self._asked in ("day", "booked_day"):
            is_read = any(has_day(each) or each.clock for each in whens)
            return whens if is_read else read_times(self._text, asked="day")
        if self._asked == "when" and not whens and "TH " in scan(self._text).symbols:
            return read_times(self._text, asked="day")  # "20th, maybe?"
        expects_time = self._asked in ("when", "time", "offer", "which_booking") or (
            request.errand == "move" and not request.asked
        )
        corrects = self._asked in ("consent", "correction") and request.errand != "cancel"
        if (expects_time or corrects) and not any(each.clock for each in whens):
            return self._bare_hours() or whens
        return whens

    def _bare_hours(self) -> list[TimeMention]:
        """The times, if a number alone is taken for one."""
        if self._reading.has("wait") or read_shift(self._text):
            return []
        return read_times(self._text, asked="time")

    def _hear_services(self) -> None:
        request, text = self._record.request, self._text
        mentions = self._mentions
        if request.services and not (self._asked == "service" or self._is_correction()):
            mentions = [each for each in mentions if each.whole]
        if self._guest and not self._schedule.settings.tables:
            request.guest = self._guest if self._guest.age or not request.guest else request.guest
        denied = {each.ids[0] for each in mentions if each.denied}
        named = [each for each in mentions if not each.denied]
        if not all(catalogue.are_listed(text, *pair) for pair in pairwise(named)):
            is_list = marks(text, "adding") or " AND " in scan(text).symbols
            named = named if is_list and not marks(text, "repair") else named[-1:]
        choices = [self._choices(each) for each in named]
        chosen = tuple(dict.fromkeys(ids[0] for ids in choices if len(ids) == 1))
        kept = tuple(each for each in request.services if each not in denied)
        adds = marks(text, "adding") or scan(text).symbols.startswith(" AND ") or request.could_be
        if chosen and (adds or (set(chosen) <= set(kept) and not self._narrows())):
            chosen = tuple(dict.fromkeys((*kept, *chosen)))
        open_choice = next((ids for ids in choices if len(ids) > 1), ())
        if named:
            request.services, request.could_be = chosen or (kept if adds else ()), open_choice
            request.in_doubt = None if request.in_doubt == "service" else request.in_doubt
        else:
            request.services = kept
            if self._guest or self._asked == "service":
                self._reconsider_for_a_child()

    def _is_correction(self) -> bool:
        return self._reading.has("tell", "no", "check", at_least=HINTED) or marks(
            self._text, "adding"
        )

    def _narrows(self) -> bool:
        return marks(self._text, "only") or self._asked == "service"

    def _choices(self, mention: Mention) -> tuple[str, ...]:
        """One service, or those to ask between. A child gets the children's form of it."""
        request, services = self._record.request, self._schedule.services
        if among := tuple(each for each in mention.ids if each in request.could_be):
            is_junior = marks(self._text, "junior")
            fitting = [each for each in among if catalogue.is_junior(services[each]) == is_junior]
            return tuple(fitting) or among
        grown = tuple(each for each in mention.ids if not catalogue.is_junior(services[each]))
        is_theirs = " FOR ME " not in scan(self._text[mention.end :][:12]).symbols
        if len(grown) == 1 and is_theirs and not request.was_read_back:
            return self._for_the_guest(grown[0])
        return grown or mention.ids

    def _for_the_guest(self, service: str) -> tuple[str, ...]:
        guest, services = self._record.request.guest, self._schedule.services
        junior = catalogue.for_a_child(services[service], list(services.values()))
        if not (guest and junior) or junior == service:
            return (service,)
        if guest.age is None:
            return (service, junior) if guest.may_be_a_child else (service,)
        if CHILD_YEARS < guest.age < ADULT_YEARS:
            return service, junior
        return (junior if guest.age <= CHILD_YEARS else service,)

    def _reconsider_for_a_child(self) -> None:
        """Whom it is for, or their age, may come after the service."""
        request = self._record.request
        if request.guest and (age := read_guest(self._record.turn.text, asked=True)) and age.age:
            request.guest = age
        elif not self._guest:
            return
        if len(named := request.could_be[:1] or request.services) == 1:
            ids = self._for_the_guest(named[0])
            request.services, request.could_be = (ids, ()) if len(ids) == 1 else ((), ids)

    def _hear_party(self) -> None:
        request = self._record.request
        if self._party and self._schedule.settings.tables:
            request.party = self._party.most or self._party.size
            request.in_doubt = None if request.in_doubt == "party" else request.in_doubt
            if request.bookings and not request.when and not self._whens:
                request.when = WantedTime((self._times.exactly(request.bookings[0].start),))

    def _hear_providers(self) -> None:
        request, text = self._record.request, self._text
        names = [each.name for each in self._schedule.settings.providers]
        mentions = (
            catalogue.find_providers(text, names, asked=self._asked == "provider") if names else []
        )
        denied = {name for each in mentions if each.denied for name in each.ids}
        named = [each for each in mentions if not each.denied]
        if len(named) > 1 and " OR " not in scan(text).symbols:
            named = named[-1:]
        if named and not marks(text[named[-1].end :], "anyone"):
            request.providers = tuple(name for each in named for name in each.ids)
        elif denied:
            others = tuple(name for name in request.providers or names if name not in denied)
            request.providers = others or tuple(name for name in names if name not in denied)
        elif marks(text, "anyone") or (
            self._asked == "provider" and leaves_it_to_us(self._record, self._reading)
        ):
            is_other = request.providers and not named and self._asked in ("offer", "consent")
            request.providers = (
                tuple(n for n in names if n not in request.providers) if is_other else ()
            )
        elif (
            len(names) > 1 and catalogue.names_a_stranger(text) and not self._mentions_after_with()
        ):
            request.in_doubt = "provider"
            return
        else:
            return
        request.in_doubt = None if request.in_doubt == "provider" else request.in_doubt

    def _mentions_after_with(self) -> bool:
        turn = scan(self._text)
        start = turn.source(turn.symbols.find(" WITH Name ") + len(" WITH ")).start
        return any(each.start <= start < each.end for each in self._mentions)

    def _hear_which_booking(self) -> None:
        request = self._record.request
        services = tuple(each for mention in self._mentions for each in mention.ids)
        if request.candidates:
            hear_choice(self._record, self._text, self._whens, services)
            return
        request.services = services or request.services
        self._hear_party()
        if request.errand == "move":
            self._hear_providers()
        hear_clues(self._record, self._text, self._whens)
