"""Searches the desk for the time that a caller wants, and for the nearest others."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import date, datetime, timedelta
from typing import NamedTuple

from offhook.business.business import Business
from offhook.business.desk import Opening
from offhook.business.voice.wanted_time import Option, WantedTime
from offhook.protocols.atep.intents import AvailabilityRequest, Preferences
from offhook.protocols.atep.values import Window
from offhook.runtime import clock

OFFERED = 2
SEARCHED_DAYS = 60
DAY_OPENINGS = 300
"""Enough for a whole day that is cut into five minutes."""

Visit = tuple[Opening, ...]
"""A free time for each service of one booking, back to back."""


class Found(NamedTuple):
    """The visit that they asked for, or else those to offer."""

    visit: Visit = ()
    offers: tuple[Visit, ...] = ()
    as_wanted: bool = True
    """False if the offers are outside what they asked for."""


class Openings:
    """A search for free times. `providers` are those who would do; None means any."""

    def __init__(self, business: Business, services: Sequence[str], providers: Sequence[str]):
        self._business, self._schedule = business, business.schedule
        self._services, self._providers = services, providers
        self._days: dict[date, list[Visit]] = {}

    async def search(self, wanted: WantedTime) -> Found:
        options = wanted.options or (Option(),)
        for option in options:
            start = None if option in wanted.lost else self.start_of(option)
            if start and (visits := await self._between(start, start)):
                return Found(visits[0])
        for option in options:
            if self.start_of(option) is None and (visits := await self._first(option, wanted)):
                is_settled = wanted.soonest or option.clock is not None
                return Found(visits[0]) if is_settled else Found(offers=_spread(visits))
        return Found(offers=tuple(await self._nearest(options[0], wanted)), as_wanted=False)

    def start_of(self, option: Option) -> datetime | None:
        """The start that an option names, if it names just one moment."""
        if len(option.days) != 1 or option.clock is None:
            return None
        return next(iter(self._schedule.days.moments(option.days[0], option.clock)), None)

    async def _first(self, option: Option, wanted: WantedTime) -> list[Visit]:
        """Those that fit, on the first day that has any."""
        async with aclosing(self._free_days(option.days, wanted)) as days:
            async for visits in days:
                if fitting := [v for v in visits if option.covers_time(v[0].start.time())]:
                    return fitting
        return []

    async def _nearest(self, option: Option, wanted: WantedTime) -> list[Visit]:
        """Another time on the day, or else about that time on a later day."""
        since = option.days[0] if option.days else self._schedule.days.day_of(clock.now())
        onward = tuple(since + timedelta(n) for n in range(SEARCHED_DAYS))
        visits = await self._first(Option(onward), wanted)
        visits.sort(key=lambda visit: _minutes_from(option, visit[0].start))
        if option.hours and (later := await self._first(option._replace(days=onward), wanted)):
            on_the_day = [each for each in visits if each[0].start.date() in option.days]
            visits = [*on_the_day[:1], *later]
        return sorted(visits[:OFFERED], key=lambda visit: visit[0].start)

    async def _free_days(
        self, days: Sequence[date], wanted: WantedTime
    ) -> AsyncGenerator[list[Visit]]:
        """Each day's visits. The desk is asked for its next opening, so full days cost nothing."""
        calendar, today = self._schedule.days, self._schedule.days.day_of(clock.now())
        days = days or [today + timedelta(n) for n in range(SEARCHED_DAYS)]
        until, free_from = self._moment(calendar.span(days[-1])[1]), today
        for day in days:
            if day < free_from:
                continue
            start, end = (self._moment(second) for second in calendar.span(day))
            start = max(start, clock.now())
            if day not in self._days:
                self._days[day] = await self._between(start, max(start, end - timedelta(seconds=1)))
            yield [v for v in self._days[day] if not wanted.rules_out(day, v[0].start.time())]
            if not self._days[day] and end < until:
                following = await self._openings(self._services[0], Window(end, until), 1)
                if not following:
                    return
                free_from = calendar.day_of(following[0].start)

    async def _between(self, first: datetime, last: datetime) -> list[Visit]:
        """A later service starts at the first step after the one before it ends."""
        openings = await self._openings(self._services[0], Window(first, last))
        visits: list[Visit] = [(each,) for each in openings if first <= each.start <= last]
        step = timedelta(minutes=self._schedule.settings.step_minutes)
        for before, service in zip(self._services, self._services[1:], strict=False):
            if not visits:
                break
            length = timedelta(minutes=self._schedule.services[before].minutes)
            window = Window(first, visits[-1][-1].start + length + step)
            following = await self._openings(service, window)
            visits = [
                (*visit, after)
                for visit in visits
                for after in following
                if timedelta() <= after.start - visit[-1].start - length < step
            ]
        return visits

    async def _openings(
        self, service: str, window: Window, count: int = DAY_OPENINGS
    ) -> list[Opening]:
        """Each start once. Whoever they chose is asked for only where they give that service."""
        able: list[str | None] = [
            name for name in self._providers if name in self._schedule.able(service)
        ]
        found: dict[datetime, Opening] = {}
        for provider in able or [None]:
            request = AvailabilityRequest(service, window, Preferences(provider=provider), count)
            for each in await self._business.ask_desk(self._business.desk.availability(request)):
                start = each.start.astimezone(self._schedule.zone)
                found.setdefault(start, Opening(start, each.duration_minutes, provider))
        return [found[start] for start in sorted(found)]

    def _moment(self, second: int) -> datetime:
        return datetime.fromtimestamp(second, self._schedule.zone)


def _spread(visits: Sequence[Visit]) -> tuple[Visit, ...]:
    """The first, and one far enough from it to be a real choice."""
    return tuple(dict.fromkeys((visits[0], visits[len(visits) // 2])))


def _minutes_from(option: Option, start: datetime) -> int:
    """How far a start is from the nearest time of day that was wanted."""
    if option.clock is not None:
        return abs((start.hour - option.clock.hour) * 60 + start.minute - option.clock.minute)
    steps = (n for distance in range(0, 12 * 60, 15) for n in (distance, -distance))
    fitting = (n for n in steps if option.covers_time((start + timedelta(minutes=n)).time()))
    return abs(next(fitting, 24 * 60))
