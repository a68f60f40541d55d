"""A business's days. A night belongs to the day on which it opens. No I/O."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from offhook.business.desk.hours import DAY_MINUTES, Span, Week, local, moment

DAY = timedelta(days=1)


class BusinessDays:
    def __init__(self, week: Week, zone: ZoneInfo) -> None:
        self._week, self._zone = week, zone

    def span(self, day: date) -> Span:
        """A day's first second, and the first of the next day."""
        return self._end(day - DAY), self._end(day)

    def day_of(self, at: datetime) -> date:
        day = at.astimezone(self._zone).date()
        return day - DAY if at.timestamp() < self._end(day - DAY) else day

    def moments(self, day: date, clock_time: time, *, ending: bool = False) -> list[datetime]:
        """When that day's clocks show that time: never, or twice, on a day when they change.

        The minute at which a night closes belongs to it only as the `ending` of something.
        """
        minutes = clock_time.hour * 60 + clock_time.minute
        if minutes + DAY_MINUTES < self._last_minute(day) + ending:
            day += DAY
        wall = datetime.combine(day, time(clock_time.hour, clock_time.minute))
        seconds = {wall.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1)}
        shown = (local(second, self._zone) for second in sorted(seconds))
        return [each for each in shown if each.replace(tzinfo=None) == wall]

    def _last_minute(self, day: date) -> int:
        return max([DAY_MINUTES, *(closes for _, closes in self._week[day.weekday()])])

    def _end(self, day: date) -> int:
        return moment(day, self._last_minute(day), self._zone)
