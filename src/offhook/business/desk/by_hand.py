"""Where a booking that staff make can go, and why not. It may start at any minute. No I/O."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import structs

from offhook.business.desk import Booking
from offhook.business.desk.hours import DAY_SECONDS, Span, local
from offhook.business.desk.schedule import Occupied, Schedule
from offhook.errors import UsageError

LATE_ENTRY_SECONDS = 15 * 60
"""A walk-in may be written down this long after they sat down, and no question is asked."""
SUGGESTIONS = 4
SUGGESTION_STEP_SECONDS = 5 * 60


class DoesNotFit(UsageError):
    """The booking cannot go at that time.

    Staff may overrule a `doubt`, such as closed hours, but never time that is taken.
    """

    def __init__(self, reason: str, *, doubt: bool = False) -> None:
        super().__init__(reason)
        self.doubt = doubt


def fit(
    schedule: Schedule,
    wanted: Booking,
    others: Sequence[Occupied],
    now: float | None,
    *,
    insist: bool = False,
) -> Booking:
    """`wanted` with its provider or table. With no `now`, its start is not questioned."""
    span = span_of(wanted)
    places = _places_for(schedule, wanted)
    working = [place for place in places if _works(schedule, place, span)]
    clashes = {place: _clash(schedule, place, span, others) for place in working or places}
    free = [place for place, clash in clashes.items() if clash is None]
    if not free:
        raise DoesNotFit(_why_taken(schedule, clashes))
    doubts = [
        None if now is None else _odd_date(schedule, wanted.start, now),
        None if working else _why_closed(schedule, wanted.provider, span),
        _why_unsuited(schedule, wanted),
    ]
    if any(doubts) and not insist:
        raise DoesNotFit(" ".join(filter(None, doubts)), doubt=True)
    return structs.replace(wanted, provider=free[0])


def nearest_free(
    schedule: Schedule, wanted: Booking, others: Sequence[Occupied], within: Span
) -> list[Booking]:
    """The booking at the free times closest to its own, earliest first."""
    (asked, end), step = span_of(wanted), SUGGESTION_STEP_SECONDS
    found: dict[int, str | None] = {}
    for place in _places_for(schedule, wanted):
        for opens, closes in _gaps(schedule, place, within, others):
            first, last = -(-opens // step) * step, (closes - (end - asked)) // step * step
            if first <= last:
                found.setdefault(min(max(asked // step * step, first), last), place)
    if within[0] <= asked:  # someone else may be free at the very time
        for place in schedule.able(wanted.service):
            if _works(schedule, place, (asked, end)) and not _clash(
                schedule, place, (asked, end), others
            ):
                found.setdefault(asked, place)
    nearest = sorted(found, key=lambda start: abs(start - asked))[:SUGGESTIONS]
    return [
        structs.replace(wanted, start=local(start, schedule.zone), provider=found[start])
        for start in sorted(nearest)
    ]


def span_of(booking: Booking) -> Span:
    start = int(booking.start.timestamp())
    return start, start + (booking.duration_minutes or 0) * 60


def _places_for(schedule: Schedule, wanted: Booking) -> list[str | None]:
    if not wanted.provider:
        return schedule.able(wanted.service)
    if name := schedule.named(wanted.provider):
        return [name]
    raise DoesNotFit(f"There is no provider or table named {wanted.provider}.")


def _works(schedule: Schedule, place: str | None, span: Span) -> bool:
    reached = span[0]
    for opens, closes in schedule.shifts(place, *span):
        if opens <= reached < closes:
            reached = closes
    return reached >= span[1]


def _clash(
    schedule: Schedule, place: str | None, span: Span, others: Sequence[Occupied]
) -> Occupied | None:
    theirs = schedule.occupying(place, others)
    return next((each for each in theirs if each.start < span[1] and span[0] < each.end), None)


def _gaps(
    schedule: Schedule, place: str | None, within: Span, others: Sequence[Occupied]
) -> Iterator[Span]:
    taken = sorted((each.start, each.end) for each in schedule.occupying(place, others))
    for opens, closes in schedule.shifts(place, *within):
        opens, closes = max(opens, within[0]), min(closes, within[1])
        for start, end in taken:
            if start < closes and opens < end:
                yield opens, start
                opens = end
        yield opens, closes


def _why_taken(schedule: Schedule, clashes: dict[str | None, Occupied | None]) -> str:
    (place, clash), *more = clashes.items()
    assert clash
    if more and any(other != clash for _, other in more):
        who = "Every table that fits" if schedule.settings.tables else "Everyone who can do it"
        return f"{who} is taken for some of that time."
    subject = place if place and schedule.named(clash.provider) else "That time"
    when = f"from {schedule.clock_time(clash.start)} to {schedule.clock_time(clash.end)}"
    if clash.kind == "held":
        return f"{subject} is held {when} for a caller who has yet to confirm."
    title = f" ({clash.title})" if clash.title else ""
    return f"{subject} is {'blocked' if clash.kind == 'blocked' else 'booked'} {when}{title}."


def _why_closed(schedule: Schedule, provider: str | None, span: Span) -> str:
    day = schedule.days.span(schedule.days.day_of(local(span[0], schedule.zone)))
    place = schedule.named(provider) if _works(schedule, None, span) else None
    shifts = [shift for shift in schedule.shifts(place, *day) if day[0] <= shift[0] < day[1]]
    if place is None and _works(schedule, None, span):
        return "Nobody who can do it is working for all of that time."
    if not shifts:
        return f"{place} is not working that day." if place else "You are closed that day."
    hours = " and ".join(f"{schedule.clock_time(a)} to {schedule.clock_time(b)}" for a, b in shifts)
    subject = f"{place} works" if place else "You are open"
    if any(opens <= span[0] < closes for opens, closes in shifts):
        return f"{subject} {hours} that day, and this would end at {schedule.clock_time(span[1])}."
    return f"{subject} {hours} that day."


def _why_unsuited(schedule: Schedule, wanted: Booking) -> str | None:
    name, service = schedule.named(wanted.provider), schedule.services.get(wanted.service)
    if not (name and service) or name in schedule.able(service.id):
        return None
    if service.seats:
        return f"{name} seats fewer than {service.seats}."
    return f"{service.name} is not one of {name}'s services."


def _odd_date(schedule: Schedule, start: datetime, now: float) -> str | None:
    days = (start.timestamp() - now) / DAY_SECONDS
    if start.timestamp() < now - LATE_ENTRY_SECONDS:
        return "That time has passed." if days > -180 else f"That is in {start.year}, in the past."
    if days > max(schedule.settings.horizon_days, 365):
        return f"That is in {start.year}, more than a year away. Is the year right?"
    return None
