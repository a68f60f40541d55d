"""A day laid out as columns on one clock, one for each provider or table. No I/O."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from offhook.business.desk.hours import Span, local, moment
from offhook.business.desk.schedule import Occupied, Schedule

HOUR = 3600
PIXELS_AN_HOUR = 88
LEAST_SECONDS = 15 * 60
"""Anything shorter is drawn this long, so that its name can be read."""
USUAL_MINUTES = 9 * 60, 17 * 60
"""What is shown of a day that is closed and empty."""


class Box(NamedTuple):
    what: Occupied
    lane: int
    lanes: int
    """What overlaps stands side by side."""


class Column(NamedTuple):
    name: str | None
    closed: list[Span]
    boxes: list[Box]
    """Blocks come first, to be drawn behind the rest."""

    @property
    def bookings(self) -> int:
        return sum(box.what.kind == "booked" for box in self.boxes)


class DayLayout:
    def __init__(self, schedule: Schedule, day: date, occupied: Sequence[Occupied]) -> None:
        self._schedule, self.day = schedule, day
        self._span = begins, ends = schedule.days.span(day)
        self.entries = [each for each in occupied if each.start < ends and begins < each.end]
        self.shifts = self._shifts(None)
        self.first, self.last = self._shown()
        self.columns = [self._column(place) for place in schedule.places] or [self._column(None)]

    def y(self, second: float) -> int:
        """Pixels from the top."""
        shown = min(max(second, self.first), self.last)
        return round((shown - self.first) * PIXELS_AN_HOUR / HOUR)

    def height(self, start: int, end: int) -> int:
        return self.y(max(end, start + LEAST_SECONDS)) - self.y(start)

    @property
    def hours(self) -> list[tuple[int, str]]:
        """Each whole hour, with its label. An hour that the clocks repeat names its zone."""
        first = self.first + -self._wall(self.first) % HOUR
        return [(at, self._schedule.clock_time(at)) for at in range(first, self.last, HOUR)]

    def _wall(self, second: int) -> int:
        offset = local(second, self._schedule.zone).utcoffset()
        return second + int(offset.total_seconds() if offset else 0)

    def _shifts(self, place: str | None) -> list[Span]:
        begins, ends = self._span
        return [s for s in self._schedule.shifts(place, begins, ends) if begins <= s[0] < ends]

    def _shown(self) -> Span:
        """The open hours and whatever is outside them, with some closed time at each end."""
        zone = self._schedule.zone
        opens, closes = (moment(self.day, minutes, zone) for minutes in USUAL_MINUTES)
        if self.shifts:
            opens, closes = self.shifts[0][0], self.shifts[-1][1]
        spans = [
            (each.start, each.end)
            for each in self.entries
            if each.booking or each.end <= opens or closes <= each.start
        ]
        first = min([opens, *(start for start, _ in spans)]) - HOUR // 2
        last = max([closes, *(end for _, end in spans)]) + HOUR // 2
        return max(first, self._span[0]), min(last, self._span[1])

    def _column(self, place: str | None) -> Column:
        edges = [self.first, *(edge for shift in self._shifts(place) for edge in shift), self.last]
        closed = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]
        theirs = self._schedule.occupying(place, self.entries)
        blocks = [Box(each, 0, 1) for each in theirs if each.kind == "blocked"]
        rest = [each for each in theirs if each.kind != "blocked"]
        return Column(place, closed, [*blocks, *_side_by_side(rest)])


def _side_by_side(entries: Sequence[Occupied]) -> Iterator[Box]:
    group: list[tuple[Occupied, int]] = []
    lane_ends: list[int] = []
    for each in entries:
        if all(end <= each.start for end in lane_ends):
            yield from (Box(what, lane, len(lane_ends)) for what, lane in group)
            group, lane_ends = [], []
        lane = next((n for n, end in enumerate(lane_ends) if end <= each.start), len(lane_ends))
        lane_ends[lane : lane + 1] = [max(each.end, each.start + LEAST_SECONDS)]
        group.append((each, lane))
    yield from (Box(what, lane, len(lane_ends)) for what, lane in group)
