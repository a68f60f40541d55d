"""Enters the day and time that a turn chooses: named, taken from an offer, or left to us."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from offhook.business.voice.reading import chance_of_no, chance_of_yes
from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.wanted_time import Option, TimeReader, WantedTime, beyond
from offhook.language.acts import HINTED, LIKELY, SURE, Reading
from offhook.language.times import TimeMention, read_choice
from offhook.language.wishes import (
    marks,
    read_shift,
    read_wait,
)
from offhook.runtime import clock


class TimeChoice:
    def __init__(
        self, record: ReceptionRecord, text: str, reading: Reading, whens: Sequence[TimeMention]
    ) -> None:
        self._record, self._text, self._reading, self._whens = record, text, reading, whens
        self._asked, self._times = record.asked, TimeReader(record.business.schedule, clock.now())

    def enter(self, flexibility: str, *, says_more: bool) -> None:
        """With `says_more`, the turn gave another detail, so it is no yes or no to an offer."""
        request, text = self._record.request, self._text
        before, base = request.when, self._time_in_hand()
        offered = request.offered if self._asked == "offer" else ()
        choice = read_choice(text) if len(offered) > 1 else None
        wait, shift = read_wait(text), read_shift(text)
        wants_soonest = marks(text, "soonest") or marks(flexibility, "soonest")
        if choice is not None and choice < len(offered) and not self._has_clock():
            request.when = before.choosing(self._times.exactly(offered[choice]))
        elif wait is not None and not self._has_clock():
            request.when = WantedTime((self._times.from_now(wait),), soonest=True)
        elif shift and base.days and not self._has_clock():
            request.when = before.choosing(base.shifted(shift))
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
            if not says_more:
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
            bool(offered)
            and "?" in self._text
            and yes < HINTED
            and leaves_it_to_us(self._record, reading)
        )
        if (
            offered
            and yes > max(no, HINTED)
            and not asks_for_times
            and leaves_it_to_us(self._record, reading, noise=True)
        ):
            request.when = request.when.choosing(self._times.exactly(offered[0]))
        elif offered and (no > LIKELY or asks_for_times) and not reading.has("leave"):
            declined = (*request.when.ruled_out, *map(self._times.exactly, offered))
            request.when = replace(request.when, ruled_out=declined)
            request.in_doubt = None if asks_for_times else "when"
        elif asks_for_times or (
            self._asked in ("when", "day", "time") and leaves_it_to_us(self._record, reading)
        ):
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


def leaves_it_to_us(record: ReceptionRecord, reading: Reading, *, noise: bool = False) -> bool:
    """Whether a turn with no value leaves the choice to us. With `noise`, an "okay" does."""
    is_aside = reading.has("wait", "repeat", "leave", "bye", "want_person", "ask_robot")
    is_aside |= reading.has("want_other", at_least=SURE)
    is_aside |= reading.confidence("ask_other") > max(
        LIKELY, reading.confidence("ask_day", "ask_time")
    )
    return not (is_aside or record.turn.questions or (reading.has("listen") and not noise))
