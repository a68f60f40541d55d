"""A day and a time as they were said, which may be less than a calendar needs."""

from contextlib import suppress
from datetime import date, time, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

PartOfDay = Literal["morning", "midday", "afternoon", "evening", "night"]

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow", 2: "the day after tomorrow"}
_WEEK = timedelta(7)
_HOURS: dict[PartOfDay, tuple[time, time]] = {
    "morning": (time(5), time(11, 59)),
    "midday": (time(11, 30), time(14)),
    "afternoon": (time(12), time(17, 59)),
    "evening": (time(17), time.max),
    "night": (time(18), time.max),
}


class Day(Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True):
    """What was said of a day. It becomes a date only when today is known."""

    weekday: int | None = None
    """Monday is 0."""
    month: int | None = None
    day: int | None = None
    """Of the month. The last is -1."""
    year: int | None = None
    ahead: int | None = None
    """Days from today; or from the weekday, as in "a week on Tuesday"."""
    which: Literal["this", "coming", "next", "after_next"] | None = None
    """What was said of the weekday."""
    weeks_ahead: int | None = None
    """Calendar weeks, which start on Monday: 1 in "Thursday next week"."""
    months_ahead: int | None = None
    """0 in "the 9th of this month"."""
    swappable: bool = False
    """The day and the month could be the other way round, as in "3/4"."""
    shift: int = 0
    """Days added to all the rest: the range "after Friday" starts on Friday and 1."""

    def candidates(self, today: date) -> tuple[date, ...]:
        """The dates that could be meant, likeliest first. None if the words contradict."""
        if self.day is not None:
            found = [day for each in self._readings() if (day := each._by_number(today))]
        elif self.weekday is not None:
            found = self._by_weekday(self.weekday, today)
        else:
            found = [] if self.ahead is None else [today + timedelta(self.ahead)]
        fitting = (day for day in dict.fromkeys(found) if self.weekday in (None, day.weekday()))
        return tuple(day + timedelta(self.shift) for day in fitting)

    def on(self, today: date) -> date | None:
        """The likeliest date."""
        return next(iter(self.candidates(today)), None)

    def agrees(self, other: "Day", today: date | None = None) -> bool | None:
        """Whether both can be one day. None where that takes a `today`, and there is none."""
        if today is not None:
            pairs = ((self, other), (other, self))
            # "Friday", said of a date that was named, is that date however far off it is.
            return any(
                day in first.candidates(today) or first._is_only(day)
                for first, second in pairs
                for day in second.candidates(today)
            )
        answers = {a._matches(b) for a in self._readings() for b in other._readings()}
        return True if True in answers else None if None in answers else False

    def merged(self, other: "Day") -> "Day":
        """All that two days that agree say between them."""
        first, second = sorted((self, other), key=Day._exactness, reverse=True)
        if first.swappable:
            fitting = [each for each in first._readings() if each._matches(second) is not False]
            first = fitting[0] if len(fitting) == 1 else first
        known = {name: value for name, value in asdict(first).items() if value is not None}
        if first.day is None and first._exactness() > second._exactness() > 1:
            return first  # two ways of counting from today do not add up
        return replace(second, **known)

    def written(self, today: date | None = None) -> str:
        """`2027-01-08`, or else as much as is known: `--01-08`, `---09`, `Friday`, `tomorrow`."""
        if today and (day := self.on(today)):
            return day.isoformat()
        if self.day is not None and self.day > 0:
            if self.month is None:
                return f"---{self.day:02}"
            return f"{self.year or '-'}-{self.month:02}-{self.day:02}"
        if self.ahead is not None and (self.weekday is None or self.ahead % 7 or not self.ahead):
            return _NEAR_DAYS.get(self.ahead, f"in {self.ahead} days")
        return "the end of the month" if self.weekday is None else _WEEKDAYS[self.weekday]

    def _exactness(self) -> int:
        if self.day is not None:
            return 4 + bool(self.month) + bool(self.year) + (not self.swappable)
        if self.weeks_ahead is not None or self.ahead is not None:
            return 3
        return 2 if self.which else 1

    def _is_only(self, day: date) -> bool:
        """Whether this is a bare weekday or day of the month, and true of a date."""
        bare = self == Day(weekday=self.weekday, day=self.day)
        return bare and self.weekday in (None, day.weekday()) and self.day in (None, day.day)

    def _readings(self) -> list["Day"]:
        if not self.swappable:
            return [self]
        plain = replace(self, swappable=False)
        return [plain, replace(plain, day=self.month, month=self.day)]

    def _matches(self, other: "Day") -> bool | None:
        ours, theirs = self._facts(), other._facts()
        shared = ours.keys() & theirs.keys()
        if any(ours[name] != theirs[name] for name in shared):
            return False
        ways = {(each.which, each.weeks_ahead, each.ahead) for each in (self, other)}
        if len(ways - {(None, None, None)}) > 1 and not shared & {"day", "ahead", "weeks_ahead"}:
            return None  # "this Monday" and "next Monday" are one day only late in the week
        return True if shared & {"weekday", "day", "ahead"} else None

    def _facts(self) -> dict[str, int]:
        names = ("weekday", "month", "day", "year", "ahead", "weeks_ahead", "months_ahead")
        facts = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.year and self.month and self.day:
            with suppress(ValueError):
                facts.setdefault("weekday", date(self.year, self.month, self.day).weekday())
        return facts

    def _by_number(self, today: date) -> date | None:
        """The first such date that is not past, unless the year or the month is fixed."""
        now = today.year * 12 + today.month - 1
        if self.year and self.month:
            months = [self.year * 12 + self.month - 1]
        elif self.months_ahead is not None:
            months = [now + self.months_ahead]
        elif self.month:
            months = [(today.year + years) * 12 + self.month - 1 for years in range(9)]
        else:
            months = [now, now + 1, now + 2]
        for month in months:
            with suppress(ValueError):
                if self.day == -1:
                    day = date((month + 1) // 12, (month + 1) % 12 + 1, 1) - timedelta(1)
                else:
                    day = date(month // 12, month % 12 + 1, self.day or 0)
                if day >= today or len(months) == 1:
                    return day
        return None

    def _by_weekday(self, weekday: int, today: date) -> list[date]:
        this_week = today + timedelta(weekday - today.weekday())
        soonest = today + timedelta((weekday - today.weekday()) % 7)
        coming = soonest if soonest > today else soonest + _WEEK
        if self.weeks_ahead is not None:
            return [this_week + _WEEK * self.weeks_ahead]
        if self.ahead is not None:
            whole_weeks = self.ahead > 0 and self.ahead % 7 == 0
            return [(soonest if whole_weeks else today) + timedelta(self.ahead)]
        return {
            None: [soonest, coming],
            "this": [soonest],
            "coming": [coming, this_week + _WEEK],
            "next": [this_week + _WEEK, coming],
            "after_next": [coming + _WEEK, this_week + 2 * _WEEK],
        }[self.which]


class Clock(Struct, frozen=True):
    """A time of day. It has two candidates, likeliest first, when no AM or PM is implied."""

    candidates: tuple[time, ...]

    def nearest(self, near: time) -> time:
        """The candidate that is closest to another time of the same day."""
        wanted = near.hour * 60 + near.minute
        return min(self.candidates, key=lambda each: abs(each.hour * 60 + each.minute - wanted))

    def agrees(self, other: "Clock") -> bool:
        return not set(self.candidates).isdisjoint(other.candidates)

    def merged(self, other: "Clock") -> "Clock":
        """What two clocks that agree leave open: "7" and "7 PM" are 7 PM."""
        return Clock(tuple(each for each in self.candidates if each in other.candidates))


class TimeMention(Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True):
    """One mention of a day, a time or both. A range never fills `day` or `clock`."""

    start: int
    end: int
    day: Day | None = None
    clock: Clock | None = None
    part: PartOfDay | None = None
    first_day: Day | None = None
    last_day: Day | None = None
    """The ends of a range of days, both included. Either may be open."""
    earliest: Clock | None = None
    latest: Clock | None = None
    """The ends of a range of times, both included. Either may be open."""
    approximate: bool = False
    """As in "around five" and "five-ish"."""
    excluded: bool = False
    """As in "any day except Friday"."""
    former: bool = False
    """The old time in "move it from Tuesday to Friday" and "instead of 7"."""
    doubtful: bool = False
    """The words could mean something else: "ten to six" may be a range, "make it 4" a count."""

    @property
    def is_range(self) -> bool:
        return bool(self.first_day or self.last_day or self.earliest or self.latest)

    def covers_day(self, day: date, today: date) -> bool:
        """Whether a date is among those named. True where no day is."""
        if self.day:
            return day in self.day.candidates(today)
        first, last = self.first_day, self.last_day
        since_weekday, until_weekday = (_bare_weekday(end) for end in (first, last))
        if since_weekday is not None and until_weekday is not None:
            return (day.weekday() - since_weekday) % 7 <= (until_weekday - since_weekday) % 7
        since, until = first and first.on(today), last and last.on(today)
        if since and until and since > until:
            since = today  # the range has begun
        return (since or date.min) <= day <= (until or date.max)

    def covers_time(self, clock: time) -> bool:
        """Whether a time of day is among those named. True where no time is."""
        if self.clock:
            return clock in self.clock.candidates
        since, until = _HOURS[self.part] if self.part else (time.min, time.max)
        since = self.earliest.candidates[0] if self.earliest else since
        until = self.latest.candidates[0] if self.latest else until
        return since <= clock <= until if since <= until else not until < clock < since


def _bare_weekday(day: Day | None) -> int | None:
    """ "Monday to Wednesday" holds in any week."""
    return day.weekday if day and day == Day(weekday=day.weekday) else None
