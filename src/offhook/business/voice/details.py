"""Enters a turn's service, party, provider, day and time in the request. There is no I/O here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from offhook.business.desk import Booking
from offhook.business.voice import catalogue
from offhook.business.voice.booking_state import DeskResult
from offhook.business.voice.catalogue import Mention
from offhook.business.voice.reading import chance_of_no, chance_of_yes
from offhook.business.voice.record import ABOUT_A_BOOKING, Clue, ReceptionRecord, VoiceRequest
from offhook.business.voice.wanted_time import Option, TimeReader, WantedTime, beyond, has_day
from offhook.language.acts import HINTED, LIKELY, SURE, Reading
from offhook.language.party import PartySize, read_party
from offhook.language.times import TimeMention, read_choice, read_times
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
MAX_CLUES = 4
"""So that nobody finds a booking by naming every day."""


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
        self._providers_before = record.request.providers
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
            self._hear_providers()
            self._hear_time()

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
        elif marks(text, "anyone") or (self._asked == "provider" and self._is_content()):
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

    def _is_content(self, *, noise: bool = False) -> bool:
        """Whether a turn with no value leaves the choice to us. With `noise`, an "okay" does."""
        reading = self._reading
        is_aside = reading.has("wait", "repeat", "leave", "bye", "want_person", "ask_robot")
        is_aside |= reading.has("ask_other", "want_other", at_least=SURE)
        return not (
            is_aside or self._record.turn.questions or (reading.has("listen") and not noise)
        )

    def _hear_time(self) -> None:
        request, text = self._record.request, self._text
        before, base = request.when, self._time_in_hand()
        offered = request.offered if self._asked == "offer" else ()
        choice = read_choice(text) if len(offered) > 1 else None
        wait, shift = read_wait(text), read_shift(text)
        wants_soonest = marks(text, "soonest") or marks(
            self._fields.get("Flexibility", ""), "soonest"
        )
        if choice is not None and choice < len(offered) and not self._has_clock():
            request.when = before.choosing(self._times.exactly(offered[choice]))
        elif wait is not None and not self._has_clock():
            request.when = WantedTime((self._times.from_now(wait),), soonest=True)
        elif shift and base.days and not self._has_clock():
            request.when = before.choosing(_shifted(base, shift))
        elif self._whens:
            request.when = self._among_offers(self._times.heard(before, self._whens, text, base))
            asks = self._asked == "when" and self._reading.has(
                "ask_time", "ask_day", at_least=HINTED
            )
            if asks and not request.when.first.is_timed:  # "what do you have on Friday?"
                request.when = request.when.choosing(self._times.any_time(request.when.first))
            if not request.when and not any(each.excluded for each in self._whens):
                request.in_doubt = "when"
                return
        elif (later := marks(text, "later")) != marks(text, "earlier") and self._edge(later=later):
            request.when = before.choosing(self._beyond(later=later))
        elif not wants_soonest:
            self._hear_no_time(offered)
            return
        if wants_soonest and choice is None and not self._has_clock():
            options = tuple(each._replace(clock=None) for each in request.when.options)
            request.when = replace(
                request.when, options=options if self._whens else (), soonest=True
            )
        if request.in_doubt in ("when", "day", "time"):
            request.in_doubt = None

    def _hear_no_time(self, offered: Sequence[datetime]) -> None:
        """A yes or a no to an offer, or "whenever you have"."""
        request, reading = self._record.request, self._reading
        yes, no = chance_of_yes(reading), chance_of_no(reading)
        asks_for_times = reading.has("ask_day", "ask_time") or (
            bool(offered) and "?" in self._text and yes < HINTED and self._is_content()
        )
        if self._party or self._mentions or request.providers != self._providers_before:
            return
        if (
            offered
            and yes > max(no, HINTED)
            and not asks_for_times
            and self._is_content(noise=True)
        ):
            request.when = request.when.choosing(self._times.exactly(offered[0]))
        elif offered and (no > LIKELY or asks_for_times) and not reading.has("leave"):
            declined = (*request.when.ruled_out, *map(self._times.exactly, offered))
            request.when = replace(request.when, ruled_out=declined)
            request.in_doubt = None if asks_for_times else "when"
        elif asks_for_times or (self._asked in ("when", "day", "time") and self._is_content()):
            first = request.when.first
            if self._asked == "day":  # any day, then, at their time
                days = tuple(self._times.today + timedelta(n) for n in range(1, 15))
                request.when = request.when.choosing(first._replace(days=days))
            elif first.clock is None or request.in_doubt:
                request.when = request.when.choosing(self._times.any_time(first))
            request.in_doubt = None if request.in_doubt != "correction" else "when"

    def _has_clock(self) -> bool:
        return any(each.clock and not each.excluded for each in self._whens)

    def _time_in_hand(self) -> Option:
        """After an offer of another day, a bare "ten" is on that day."""
        request = self._record.request
        base = request.when.first
        if request.bookings:
            base = base.over(self._times.exactly(request.bookings[0].start))
        if request.offered and self._asked in ("offer", "when"):
            days = self._times.exactly(request.offered[0]).days
            if self._has_clock() or days[0] not in base.days:
                return base._replace(days=days)
        return base

    def _among_offers(self, wanted: WantedTime) -> WantedTime:
        """A day or a time alone takes the offer that has it."""
        request = self._record.request
        if self._asked != "offer" or len(self._whens) != 1 or self._whens[0].excluded:
            return wanted
        when = self._whens[0]
        named = [start for start in request.offered if self._times.names(when, start)]
        is_taken = when.clock or (when.day and not when.part and self._reading.has("yes"))
        is_taken = is_taken or (wanted == request.when and chance_of_no(self._reading) < LIKELY)
        return wanted.choosing(self._times.exactly(named[0])) if named and is_taken else wanted

    def _edge(self, *, later: bool) -> datetime | None:
        """The latest or the earliest of the times that are on the table."""
        request = self._record.request
        starts = [request.found.visit[0].start] if request.found and request.found.visit else []
        starts = starts or [*request.offered] or [each.start for each in request.bookings]
        return (max if later else min)(starts, default=None)

    def _beyond(self, *, later: bool) -> Option:
        edge = self._edge(later=later)
        assert edge
        exact = self._times.exactly(edge)
        return beyond(exact, exact.clock or edge.time(), later=later)

    def _hear_which_booking(self) -> None:
        request, text = self._record.request, self._text
        services = tuple(each for mention in self._mentions for each in mention.ids)
        if request.candidates:
            self._choose_a_booking(services)
            return
        request.services = services or request.services
        self._hear_party()
        if request.errand == "move":
            self._hear_providers()
        is_answer = self._asked in ("booked_day", "reference")
        clues = [Clue(each, not is_answer and self._is_new(each)) for each in self._whens]
        kept = [each for each in request.clues if request.errand == "move" or not clues]
        request.clues = tuple([*clues, *kept] if is_answer else [*kept, *clues])[:MAX_CLUES]
        request.shift = read_shift(text) or request.shift

    def _is_new(self, when: TimeMention) -> bool:
        """The Friday of "move it to Friday"."""
        if self._record.request.errand != "move" or when.former or when.excluded:
            return False
        turn = scan(self._text)
        before = [
            each for each in turn.symbols[: turn.place_after(when.start)].split() if each != "THE"
        ]
        return before[-1:] in (["TO"], ["SUGGEST"]) or any(w.former for w in self._whens)

    def _choose_a_booking(self, services: Sequence[str]) -> None:
        request = self._record.request
        chosen, choice = list(request.candidates), read_choice(self._text)
        if choice is not None and choice < len(chosen):
            chosen = [chosen[choice]]
        elif not marks(self._text, "both"):
            chosen = [each for each in chosen if not services or each.service in services]
            for when in self._whens:
                chosen = [each for each in chosen if self._times.names(when, each.start)]
            chosen = chosen if len(chosen) == 1 else []
        if chosen:
            settle_on(self._record, chosen)


def settle_on(record: ReceptionRecord, bookings: Sequence[Booking]) -> None:
    """Turn to a booking of theirs that has been found.

    Their booking is known, so whatever else they said of days and times is the new time.
    """
    request, times = record.request, TimeReader(record.business.schedule, clock.now())
    start = bookings[0].start
    request.bookings, request.candidates = tuple(bookings), ()
    if request.errand != "move":
        return
    old = times.exactly(start)
    new = [
        clue.when
        for clue in request.clues
        if not (clue.when.excluded or clue.when.former)
        and (clue.is_new or not times.names(clue.when, start))
    ]
    seats = record.business.schedule.services.get(bookings[0].service)
    resized = request.party and seats and seats.seats != request.party
    handed_on = request.providers and bookings[0].provider not in request.providers
    if request.shift:
        request.when = WantedTime((_shifted(old, request.shift),))
    elif new:
        request.when = times.heard(WantedTime(), new, "", old)
    else:
        request.when = WantedTime((old,)) if resized or handed_on else WantedTime()


def _shifted(option: Option, shift: timedelta) -> Option:
    if option.clock is None:
        return option._replace(days=tuple(day + shift for day in option.days))
    moved = datetime.combine(option.days[0], option.clock) + shift
    return Option((moved.date(),), moved.time())
