"""Days and times as the front desk writes them, on the business's own clocks."""

from datetime import date, datetime

from offhook.business.desk.schedule import Schedule


def short_day(schedule: Schedule, day: date) -> str:
    year = "" if day.year == schedule.today().year else f" {day.year}"
    return f"{day:%a} {day.day} {day:%b}{year}"


def day_and_time(schedule: Schedule, moment: datetime) -> str:
    """A moment's day and time. One after midnight is given under the night that it belongs to."""
    day = schedule.days.day_of(moment)
    night = "" if day == moment.astimezone(schedule.zone).date() else " night"
    return f"{short_day(schedule, day)}{night}, {schedule.clock_time(moment.timestamp())}"


def length(minutes: int) -> str:
    hours, rest = divmod(minutes, 60)
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (rest, "min")) if count)
