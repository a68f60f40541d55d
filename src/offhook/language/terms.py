"""The terms of a request (day, time, party size and amount), and how they stand in a call."""

import datetime
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from offhook.language.money import Amount, read_amounts
from offhook.language.party import read_party
from offhook.language.times import Clock, Day, When, read_times

Item = Literal["day", "time", "party", "amount"]
ITEMS: tuple[Item, ...] = ("day", "time", "party", "amount")
NEAR_MINUTES = 30  # of "around five"
ARRIVAL_MINUTES = 30
SETTLING_MINUTES = 210
MEAL_HOURS, WORKING_HOURS = range(11, 22), range(7, 19)


class Terms(Struct, frozen=True, kw_only=True):
    """One set of terms that someone named. A term that they did not name is None."""

    day: Day | None = None
    time: Clock | None = None
    party: int | None = None
    amount: Amount | None = None
    span: When | None = None
    """Looser words for the day or time, such as "next week" or "after five"."""

    def at_likeliest_time(self) -> "Terms":
        """Where nobody said AM or PM, a party comes to eat, and one person in working hours."""
        hours = MEAL_HOURS if (self.party or 1) > 1 else WORKING_HOURS
        ranked = self.time and sorted(self.time.candidates, key=lambda each: each.hour not in hours)
        return replace(self, time=Clock(tuple(ranked))) if ranked else self

    def names(self, item: Item) -> bool:
        """Whether these terms say anything of an item, however loosely."""
        if getattr(self, item) is not None or (span := self.span) is None:
            return getattr(self, item) is not None
        if item == "day":
            return bool(span.first_day or span.last_day)
        return item == "time" and bool(span.part or span.earliest or span.latest)

    def allows(self, other: "Terms", item: Item, today: date | None) -> bool | None:
        """Whether `other` keeps to these terms on one item. None if that takes a date."""
        if getattr(other, item) is None or not self.names(item):
            return True
        if item == "day" and other.day:
            if self.day or not (self.span and today):
                return self.day.agrees(other.day, today) if self.day else True
            return any(self.span.covers_day(day, today) for day in other.day.candidates(today))
        if item == "time" and other.time:
            return any(map(self._allows_time, other.time.candidates))
        return _figure(self, item) == _figure(other, item)

    def _allows_time(self, clock: datetime.time) -> bool:
        if self.time is None:
            return self.span is None or self.span.covers_time(clock)
        slack = NEAR_MINUTES if self.span and self.span.approximate else 0
        return abs(_minutes(self.time.nearest(clock)) - _minutes(clock)) <= slack

    def updated(self, newer: "Terms", today: date | None) -> "Terms":
        """With what `newer` names. Where both agree, the more exact words are kept."""
        day, clock = newer.day, newer.time
        if day and self.day and day.agrees(self.day, today):
            day = day.merged(self.day) if day.merged(self.day).agrees(day, today) else day
        if clock and len(clock.candidates) > 1:
            clock = self._settled(clock)
        return Terms(
            day=day or (None if newer.names("day") and self._is_left(newer, today) else self.day),
            time=clock or (self.time if newer.allows(self, "time", today) else None),
            party=newer.party or self.party,
            amount=newer.amount or self.amount,
            span=newer.span or self.span,
        )

    def _is_left(self, newer: "Terms", today: date | None) -> bool:
        return today is None or not newer.allows(self, "day", today)

    def _settled(self, clock: Clock) -> Clock:
        """A bare "7:30" is in the half of the day that was being talked about."""
        if self.time and len(self.time.candidates) == 1:
            before = self.time.candidates[0]
            if abs(_minutes(clock.nearest(before)) - _minutes(before)) <= SETTLING_MINUTES:
                return Clock((clock.nearest(before),))
        by_day = (each for each in clock.candidates if each.hour >= 6)
        fitting = tuple(filter(self.span.covers_time, by_day)) if self.span else ()
        return Clock(fitting) if fitting else clock


class Negotiation(Struct):
    """What is wanted, offered and on the table, item by item."""

    today: date | None = None
    wanted: list[Terms] = field(default_factory=list)
    """All that the caller has asked for or accepted."""
    offered: list[Terms] = field(default_factory=list)
    """The business's latest offers or read-back, until the caller answers."""
    current: Terms = Terms()
    """What a bare "you're booked" would mean now."""

    def want(self, named: Sequence[Terms]) -> None:
        self.wanted += named
        for terms in named:
            self.current = self.current.updated(terms, self.today)

    def offer(self, named: Sequence[Terms]) -> None:
        """A bare day beside exact times only leads up to them: "the next Friday is the 2nd at 12"."""
        self.offered = [each for each in named if each.time and each.day] or list(named)
        if any(each.time and not each.day for each in named):
            self.offered = list(named)
        if len(self.offered) == 1:
            self.current = self.current.updated(self.offered[0], self.today)

    def accept(self, named: Sequence[Terms], choice: int | None) -> None:
        """The caller's yes: to the offer that they name or point at, or else to any of them."""
        chosen = [offer for offer in self.offered if any(self.fits(t, offer) for t in named)]
        if choice is not None and len(chosen) != 1 and choice < len(self.offered) > 1:
            chosen = [self.offered[choice]]
        elif not named:
            chosen = self.offered
        if len(chosen) == len(self.offered) == 1 or not (named or self.offered):
            self.wanted.append(self.current)  # with whatever was offered before this question
        self.wanted += chosen
        if len(chosen) == 1:
            self.current = self.current.updated(chosen[0], self.today)
        elif chosen:
            self.current = self._in_common(chosen)
        self.want(named)
        self.offered = []

    def fits(self, given: Terms, other: Terms) -> bool:
        """Whether two sets of terms have an item in common, and differ on none."""
        shared = [item for item in ITEMS if given.names(item) and getattr(other, item)]
        allowed = (given.allows(other, item, self.today) for item in shared)
        return bool(shared) and False not in allowed

    def is_wanted(self, terms: Terms, item: Item) -> bool | None:
        """Whether the caller asked for or accepted this value. None if that takes a date."""
        answers = {w.allows(terms, item, self.today) for w in self.wanted if w.names(item)}
        return True if True in answers or not answers else None if None in answers else False

    def likeliest(self, named: Sequence[Terms]) -> Terms:
        """Of the times in one turn, the booking's own: the rest may be when to come or to ring."""

        def fit(terms: Terms) -> int:
            kept = (self.current.allows(terms, item, self.today) for item in self._of(terms))
            asked = (self.is_wanted(terms, item) for item in self._of(terms))
            return sum(1 if each else -2 for each in (*kept, *asked) if each is not None)

        return max(named, key=fit, default=Terms())

    def as_wanted(self, terms: Terms) -> Terms:
        """With a bare "5:15" as the 5:15 AM that the caller asked for, if they did."""
        exact = (w.time for w in self.wanted if w.time and len(w.time.candidates) == 1)
        same = next((clock for clock in exact if terms.time and clock.agrees(terms.time)), None)
        return replace(terms, time=same) if same else terms

    def is_arrival(self, terms: Terms) -> bool:
        """Whether it is only a time, a little before the one in hand."""
        if not (terms.time and self.current.time) or terms.day:
            return False
        start = self.current.time.candidates[0]
        return 0 < _minutes(start) - _minutes(terms.time.nearest(start)) <= ARRIVAL_MINUTES

    def _of(self, terms: Terms) -> Iterable[Item]:
        return (item for item in ITEMS if getattr(terms, item))

    def _in_common(self, offers: Sequence[Terms]) -> Terms:
        """A yes to several offers settles only what they share."""
        current = self.current.updated(offers[0], self.today)
        split = {
            item: None for item in ITEMS if len({getattr(o, item) for o in offers} - {None}) > 1
        }
        return replace(current, **split)


def read_terms(
    text: str,
    *,
    asked: Item | None = None,
    money: bool = False,
    today: date | None = None,
    near: Clock | None = None,
) -> list[Terms]:
    """Each day and time that a turn names, with its party size, and with `money` its amount.

    `near` is the time in hand, which tells "all set for 7" from a party of seven.
    """
    party = read_party(text, asked=asked == "party")
    whens = read_times(text, asked=asked if asked in ("day", "time") else None)
    if party and near and not any(when.clock for when in whens):
        is_bare = party.doubtful or text[party.end - 1].isdigit()
        hour = near.candidates[0]
        if is_bare and (party.size % 12, 0) == (hour.hour % 12, hour.minute):
            party = None
    amounts = read_amounts(text) if money else []
    shared = Terms(party=party.size if party else None, amount=amounts[-1] if amounts else None)
    found: list[Terms] = []
    for when in whens:
        if when.excluded or when.former or _is_long_past(when.day, today):
            continue
        is_loose = when.is_range or when.part or when.approximate
        terms = replace(shared, day=when.day, time=when.clock, span=when if is_loose else None)
        if found and not any(terms.names(i) and found[-1].names(i) for i in ("day", "time")):
            found[-1] = found[-1].updated(terms, today)  # the day and the time, said apart
        else:
            found.append(terms)
    return found or ([shared] if shared != Terms() else [])


def _is_long_past(day: Day | None, today: date | None) -> bool:
    """As a birth date is. With no date to go by, any year before these calls began."""
    return bool(day and day.year and day.year < (today.year if today else 2018))


def _figure(terms: Terms, item: Item) -> int | Decimal | None:
    return terms.amount.value if item == "amount" and terms.amount else terms.party


def _minutes(clock: datetime.time) -> int:
    return clock.hour * 60 + clock.minute
