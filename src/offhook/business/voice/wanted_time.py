"""When a caller wants to come, as far as they have said. There is no I/O here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import NamedTuple, Self

from msgspec import structs

from offhook.business.desk.hours import DAY_MINUTES, read_week
from offhook.business.desk.schedule import Schedule
from offhook.language.times import Clock, Day, TimeMention
from offhook.language.wishes import marks
from offhook.language.words import scan

RANGE_DAYS = 120
"""How far a range of days is followed."""
WEEK = timedelta(7)


class Option(NamedTuple):
    """One of the times that would do. No days means any day."""

    days: tuple[date, ...] = ()
    clock: time | None = None
    hours: TimeMention | None = None
    """A part of the day or a range of times, in place of `clock`."""

    @property
    def is_timed(self) -> bool:
        return self.clock is not None or self.hours is not None

    def over(self, older: "Option") -> "Option":
        """This option, with its gaps filled in from `older`."""
        return (self if self.is_timed else older)._replace(days=self.days or older.days)

    def shifted(self, shift: timedelta) -> "Option":
        if self.clock is None:
            return self._replace(days=tuple(day + shift for day in self.days))
        moved = datetime.combine(self.days[0], self.clock) + shift
        return Option((moved.date(),), moved.time())

    def covers_time(self, clock: time) -> bool:
        if self.clock is not None:
            return clock == self.clock
        return self.hours is None or self.hours.covers_time(clock)


@dataclass(frozen=True)
class WantedTime:
    options: tuple[Option, ...] = ()
    """First choice first."""
    ruled_out: tuple[Option, ...] = ()
    soonest: bool = False
    lost: tuple[Option, ...] = ()
    """Times that the desk listed as free, and then refused."""

    def __bool__(self) -> bool:
        return bool(self.options or self.ruled_out or self.soonest)

    @property
    def first(self) -> Option:
        return self.options[0] if self.options else Option()

    @property
    def day(self) -> date | None:
        """The one day of their first choice, if it has just one."""
        return self.first.days[0] if len(self.first.days) == 1 else None

    def choosing(self, *options: Option) -> Self:
        return replace(self, options=options, soonest=False)

    def rules_out(self, day: date, clock: time) -> bool:
        """Whether they have ruled out a time.

        An exact day and time that they ask for stands, whatever they ruled out before.
        """
        if Option((day,), clock) in self.lost:
            return True
        if any(each.days == (day,) and each.clock == clock for each in self.options):
            return False
        return any(
            (not each.days or day in each.days) and each.covers_time(clock)
            for each in self.ruled_out
        )


class TimeReader:
    """Turns what the grammar read into dates and times, by a business's hours."""

    def __init__(self, schedule: Schedule, now: datetime) -> None:
        self._schedule, self.today = schedule, now.astimezone(schedule.zone).date()
        self._now = now.astimezone(schedule.zone)
        self._shifts = {shift for day in read_week(schedule.settings.hours) for shift in day}

    def exactly(self, start: datetime) -> Option:
        local = start.astimezone(self._schedule.zone)
        return Option((self._schedule.days.day_of(local),), local.time())

    def any_time(self, option: Option) -> Option:
        """The same days, at whatever time we have."""
        return Option(option.days, hours=option.hours or _between(time.min))

    def from_now(self, wait: timedelta) -> Option:
        """The time wanted after a wait: "in an hour" is the first free time from then on."""
        then = self._now + wait
        return Option((then.date(),), hours=_between(then.time().replace(second=0, microsecond=0)))

    def heard(
        self, old: WantedTime, whens: Sequence[TimeMention], text: str, base: Option
    ) -> WantedTime:
        """The wanted time after a turn.

        `base` is the time in hand, which fills in whatever they do not say again.
        """
        refused = [self._option(each, base, anywhere=True) for each in whens if each.excluded]
        refused = [each for each in refused if each != Option()]
        options: list[Option] = []
        last: TimeMention | None = None
        for when in (each for each in whens if not (each.excluded or each.former)):
            new = self._option(when, options[-1] if options else base)
            between = text[min(last.end, when.start) : when.start] if last else ""
            if when.day and not new.days:  # "Friday the 9th" is a Saturday, or the day is past
                base = base._replace(days=())
            if not options:
                options = [new]
            elif " OR " in scan(between).symbols or (last and when.start < last.end):
                options.append(new.over(options[-1]))
            elif _replaces(new, options[-1], between):
                options = [_narrowed(new, options[-1])]
            last = when
        for each in refused:  # "not Friday" takes back a Friday that they had asked for
            if each.days and not each.is_timed:
                base = base._replace(days=tuple(d for d in base.days if d not in each.days))
            elif base.clock is not None and each.covers_time(base.clock):
                base = base._replace(clock=None)
        days = {day for each in options if len(each.days) == 1 for day in each.days}
        kept = [each for each in old.ruled_out if each.is_timed or days.isdisjoint(each.days)]
        chosen = [each.over(base) for each in options or [Option()]]
        named = tuple(each for each in chosen if each != Option())
        return WantedTime(named, (*kept, *refused), lost=old.lost)

    def names(self, when: TimeMention, start: datetime, *, by_day: bool = False) -> bool:
        """Whether words could be about a booking that starts then."""
        booked = self.exactly(start)
        (day,), clock = booked.days, booked.clock or time()
        if when.day:
            on_the_day = when.day.agrees(
                Day(year=day.year, month=day.month, day=day.day), self.today
            )
        else:
            on_the_day = when.covers_day(day, self.today)
        return bool(on_the_day) and ((by_day and has_day(when)) or when.covers_time(clock))

    def is_open_at(self, clock: time) -> bool:
        minute = clock.hour * 60 + clock.minute
        return any(
            opens <= each < closes
            for opens, closes in self._shifts
            for each in (minute, minute + DAY_MINUTES)
        )

    def _option(self, when: TimeMention, base: Option, *, anywhere: bool = False) -> Option:
        """With `anywhere`, a bare weekday is that day of every week."""
        days: tuple[date, ...] = ()
        ahead = (self.today + timedelta(n) for n in range(RANGE_DAYS))
        if when.day and anywhere and when.day == Day(weekday=when.day.weekday):
            days = tuple(day for day in ahead if day.weekday() == when.day.weekday)
        elif when.day:
            day = self._date(when.day, base.days)
            days = (day,) if day and day >= self.today else ()
        elif has_day(when):
            days = tuple(day for day in ahead if when.covers_day(day, self.today))
        if when.clock:
            return Option(days, self._clock(when.clock, base))
        if not (when.part or when.earliest or when.latest):
            return Option(days)
        since, until = (
            end and Clock((self._clock(end, base),)) for end in (when.earliest, when.latest)
        )
        hours = TimeMention(start=0, end=0, part=when.part)
        return Option(days, hours=structs.replace(hours, earliest=since, latest=until))

    def _date(self, day: Day, in_hand: Sequence[date]) -> date | None:
        """A bare "Thursday" or "the 6th" is in the week or the month that is being talked of."""
        today = self.today
        if day == Day(weekday=day.weekday):
            if among := [each for each in in_hand if each.weekday() == day.weekday]:
                return among[0]
            if in_hand and in_hand[0] >= today + WEEK:
                return in_hand[0] + timedelta((day.weekday or 0) - in_hand[0].weekday())
            return day.on(today + timedelta(1))  # of today they would have said "today"
        if day == Day(day=day.day, weekday=day.weekday) and in_hand:
            return day.on(max(today, in_hand[0].replace(day=1))) or day.on(today)
        return day.on(today)

    def _clock(self, clock: Clock, base: Option) -> time:
        """At seven is in the evening at a restaurant, and in the morning at a bakery."""
        fitting = tuple(filter(self.is_open_at, clock.candidates)) or clock.candidates
        if base.clock is not None:
            return Clock(fitting).nearest(base.clock)
        if base.hours and (within := list(filter(base.hours.covers_time, fitting))):
            return within[0]
        dinner = [each for each in fitting if time(18) <= each < time(22)]
        return dinner[0] if dinner and self._schedule.settings.tables else fitting[0]


def has_day(when: TimeMention) -> bool:
    return bool(when.day or when.first_day or when.last_day)


def is_one_day_or_week(when: TimeMention) -> bool:
    """Whether words are exact enough to find a booking by. "After today" would find any."""
    ends = (when.first_day, when.last_day)
    return bool(when.day) or all(end and end.weeks_ahead is not None for end in ends)


def beyond(option: Option, clock: time, *, later: bool) -> Option:
    """The same days, after a time or before it."""
    moved = (
        datetime.combine(date(2000, 1, 2), clock) + timedelta(minutes=1 if later else -1)
    ).time()
    return Option(option.days, hours=_between(moved) if later else _between(None, moved))


def _between(since: time | None, until: time | None = None) -> TimeMention:
    earliest, latest = (None if end is None else Clock((end,)) for end in (since, until))
    return TimeMention(start=0, end=0, earliest=earliest, latest=latest)


def _replaces(new: Option, old: Option, between: str) -> bool:
    """A later mention adds to an earlier one or repairs it. "I work on Friday" does neither."""
    clashes = (new.days and old.days and not set(new.days) & set(old.days)) or (
        new.clock is not None and old.clock is not None
    )
    is_fuller = bool(new.days) + new.is_timed >= bool(old.days) + old.is_timed
    return not clashes or is_fuller or marks(between, "repair")


def _narrowed(new: Option, old: Option) -> Option:
    """Next week, said with Monday to Wednesday, is three days."""
    shared = tuple(day for day in new.days if day in old.days)
    if new.hours and old.clock is not None and new.covers_time(old.clock):
        new = Option(new.days)
    return new._replace(days=shared or new.days).over(old)
