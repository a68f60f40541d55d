"""The terms of a request (day, time, party size and amount), as one turn names them."""

import datetime
from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from offhook.language.money import Amount, read_amounts
from offhook.language.party import read_party
from offhook.language.times import Clock, Day, TimeMention, read_times

Item = Literal["day", "time", "party", "amount"]
ITEMS: tuple[Item, ...] = ("day", "time", "party", "amount")
NEAR_MINUTES = 30  # of "around five"
SETTLING_MINUTES = 210
MEAL_HOURS, WORKING_HOURS = range(11, 22), range(7, 19)


class SpokenTerms(Struct, frozen=True, kw_only=True):
    """One set of terms that someone named. A term that they did not name is None."""

    day: Day | None = None
    time: Clock | None = None
    party: int | None = None
    amount: Amount | None = None
    span: TimeMention | None = None
    """Looser words for the day or time, such as "next week" or "after five"."""

    def at_likeliest_time(self) -> "SpokenTerms":
        """These terms, with AM or PM settled.

        Where nobody said AM or PM, a party comes to eat, and one person in working hours.
        """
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

    def allows(self, other: "SpokenTerms", item: Item, today: date | None) -> bool | None:
        """Whether `other` keeps to these terms on one item. None if that takes a date."""
        if not (self.names(item) and other.names(item)):
            return True
        if item == "day":
            if self.day or not other.day:
                return self.day.agrees(other.day, today) if self.day and other.day else True
            if not (self.span and today):
                return True if other.day.ahead is None else None
            return any(self.span.covers_day(day, today) for day in other.day.candidates(today))
        if item == "time" and other.span and not other.time:
            usual = self.time.candidates if self.time else map(datetime.time, range(24))
            return any(other.span.covers_time(at) and self._allows_time(at) for at in usual)
        if item == "time" and other.time:
            return any(map(self._allows_time, other.time.candidates))
        return _figure(self, item) == _figure(other, item)

    def _allows_time(self, clock: datetime.time) -> bool:
        if self.time is None:
            return self.span is None or self.span.covers_time(clock)
        slack = NEAR_MINUTES if self.span and self.span.approximate else 0
        return abs(minutes_of(self.time.nearest(clock)) - minutes_of(clock)) <= slack

    def updated(self, newer: "SpokenTerms", today: date | None) -> "SpokenTerms":
        """These terms with what `newer` names. Where both agree, the more exact words stay."""
        day, clock = newer.day, newer.time
        if day and self.day and day.agrees(self.day, today):
            day = day.merged(self.day) if day.merged(self.day).agrees(day, today) else day
        if clock and len(clock.candidates) > 1:
            clock = self._settled(clock)
        return SpokenTerms(
            day=day or (None if newer.names("day") and self._is_left(newer, today) else self.day),
            time=clock or (self.time if newer.allows(self, "time", today) else None),
            party=newer.party or self.party,
            amount=newer.amount or self.amount,
            span=newer.span or self.span,
        )

    def _is_left(self, newer: "SpokenTerms", today: date | None) -> bool:
        return today is not None and not newer.allows(self, "day", today)

    def _settled(self, clock: Clock) -> Clock:
        """A bare "7:30" is in the half of the day that was being talked about."""
        if self.time and len(self.time.candidates) == 1:
            before = self.time.candidates[0]
            if abs(minutes_of(clock.nearest(before)) - minutes_of(before)) <= SETTLING_MINUTES:
                return Clock((clock.nearest(before),))
        by_day = (each for each in clock.candidates if each.hour >= 6)
        fitting = tuple(filter(self.span.covers_time, by_day)) if self.span else ()
        return Clock(fitting) if fitting else clock


def read_terms(
    text: str,
    *,
    asked: Item | None = None,
    money: bool = False,
    today: date | None = None,
    near: Clock | None = None,
) -> list[SpokenTerms]:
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
    shared = SpokenTerms(
        party=party.size if party else None, amount=amounts[0] if amounts else None
    )
    found: list[SpokenTerms] = []
    for when in whens:
        if when.excluded or when.former or _is_long_past(when.day, today):
            continue
        is_loose = when.is_range or when.part or when.approximate
        terms = replace(shared, day=when.day, time=when.clock, span=when if is_loose else None)
        if found and not any(terms.names(i) and found[-1].names(i) for i in ("day", "time")):
            found[-1] = found[-1].updated(terms, today)  # the day and the time, said apart
        else:
            found.append(terms)
    return found or ([shared] if shared != SpokenTerms() else [])


def _is_long_past(day: Day | None, today: date | None) -> bool:
    """As a birth date is. With no date to go by, any year before these calls began."""
    return bool(day and day.year and day.year < (today.year if today else 2018))


def _figure(terms: SpokenTerms, item: Item) -> int | Decimal | None:
    return terms.amount.value if item == "amount" and terms.amount else terms.party


def minutes_of(clock: datetime.time) -> int:
    return clock.hour * 60 + clock.minute
