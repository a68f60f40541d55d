"""Days and times as a scenario writes them: "fri 14:00", "wed..sat 12:00-17:00", "mon+1"."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = rf"(?:{'|'.join(WEEKDAYS)})(?:\+\d\d?)?|\d{{4}}-\d\d-\d\d"
_PERIOD = re.compile(rf"({_DAY})(?:\.\.({_DAY}))?(?: (\d\d:\d\d)(?:-(\d\d:\d\d))?)?(?: (\D+))?")


@dataclass(frozen=True)
class Period:
    """The same hours on each of a run of days, on the business's clocks. Both ends count."""

    first: date
    last: date
    since: time = time.min
    until: time = time.max
    provider: str | None = None

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, self.since)

    @property
    def exact(self) -> bool:
        return self.since == self.until

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(n) for n in range((self.last - self.first).days + 1)]

    def holds(self, day: date | None, at: time | None) -> bool:
        """Whether it fits, as far as it is known."""
        return (day is None or self.first <= day <= self.last) and (
            at is None or self.since <= at <= self.until
        )


def read_period(text: str, today: date) -> Period:
    """Read a period as a scenario writes it.

    A weekday is the first from today on, and `+1` is a week later. A provider may follow.
    """
    found = _PERIOD.fullmatch(text)
    if not found:
        raise ValueError(
            f'{text!r} is not a time such as "fri 14:00", "mon+1", "wed..sat 12:00-17:00" '
            'or "2030-03-14 09:30"'
        )
    first, last, since, until, provider = found.groups()
    hours = [time.fromisoformat(each) for each in (since, until or since) if each]
    since, until = hours or (time.min, time.max)
    period = Period(_day(first, today), _day(last or first, today), since, until, provider)
    if period.last < period.first or until < since:
        raise ValueError(f"{text!r} ends before it starts")
    return period


def _day(text: str, today: date) -> date:
    name, _, weeks = text.partition("+")
    if name not in WEEKDAYS:
        return date.fromisoformat(text)
    return today + timedelta((WEEKDAYS.index(name) - today.weekday()) % 7, weeks=int(weeks or 0))
