"""When a business can be booked: its hours and services, less the time that is taken. No I/O."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, structs

from offhook.business.desk import Booking, Opening, hours
from offhook.business.desk.days import BusinessDays
from offhook.business.desk.hours import DAY_MINUTES, DAY_SECONDS, Span, TypedHours, Week
from offhook.business.desk.services import (
    ProviderSettings,
    ServiceSettings,
    TableSettings,
    name_key,
    require_distinct,
    with_party_sizes,
)
from offhook.protocols.atep.card import Hours, Service
from offhook.protocols.atep.intents import AvailabilityRequest
from offhook.protocols.atep.values import CancellationTerms, Window, require
from offhook.runtime import clock
from offhook.runtime.settings import Table

MAX_HORIZON_DAYS = 5 * 366
MAX_STRETCH_DAYS = 16

# Who is taken, and from which second until which. No name means everyone.
Busy = tuple[str | None, int, int]


class Occupied(Struct, frozen=True):
    """Time that is taken, with what takes it. `elsewhere` is an event in another calendar."""

    kind: Literal["booked", "held", "blocked", "elsewhere"]
    provider: str | None
    start: int
    end: int
    id: str = ""
    """A booking's reference, or a block's id."""
    title: str | None = None
    booking: Booking | None = None


class ScheduleSettings(Table):
    """The settings that a schedule is made from.

    A subclass that checks keys of its own calls this `__post_init__` too.
    """

    timezone: str
    hours: TypedHours
    closed: tuple[Any, ...] = ()  # TOML dates and strings, which no one type takes
    services: tuple[ServiceSettings, ...] = ()
    providers: tuple[ProviderSettings, ...] = ()
    tables: tuple[TableSettings, ...] = ()
    step_minutes: Annotated[int, Meta(ge=1, le=DAY_MINUTES)] = 30
    notice_minutes: Annotated[int, Meta(ge=0)] = 60
    horizon_days: Annotated[int, Meta(ge=1, le=MAX_HORIZON_DAYS)] = 365
    currency: str | None = None

    def __post_init__(self) -> None:
        hours.read_zone(self.timezone)
        hours.read_week(self.hours)
        hours.read_closed(self.closed)
        require(not (self.providers and self.tables), "Give `providers` or `tables`, not both.")
        require_distinct("services", (service.id for service in self.services))
        require_distinct("providers", (provider.name for provider in self.providers))
        require_distinct("tables", (table.name for table in self.tables))
        require(
            self.notice_minutes < self.horizon_days * DAY_MINUTES,
            "Nothing could be booked. Lower `notice_minutes` or raise `horizon_days`.",
        )
        require(
            self.currency is None or re.fullmatch("[A-Za-z]{3}", self.currency),
            f'`currency` cannot be {self.currency!r}. Give its three letters, as in "USD".',
        )
        ids = [service.id for service in self.services]
        for provider in self.providers:
            for unknown in set(provider.services or ()).difference(ids):
                raise ValueError(
                    f"{provider.name} provides {unknown!r}, which is not in `services`. "
                    f"Choose from: {', '.join(ids)}."
                )
        for service in self.offered():
            self._check(service)

    def _check(self, service: ServiceSettings) -> None:
        charges = service.price is not None or service.cancellation_fee or service.reschedule_fee
        require(
            self.currency or not charges,
            f'Service {service.id!r} has a price or fee, so set `currency`, as in "USD".',
        )
        require(
            self.tables or not service.seats,
            f"Service {service.id!r} has `seats`, so list your `tables`.",
        )
        require(
            not self.providers or any(p.provides(service) for p in self.providers),
            f"Nobody provides {service.id!r}. Add it to the `services` of one of `providers`.",
        )

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def offered(self) -> Sequence[ServiceSettings]:
        """The services, with one for each size of party if there are tables."""
        if not self.tables:
            return self.services
        return with_party_sizes(self.services, max(table.seats for table in self.tables))

    def card_services(self) -> tuple[Service, ...]:
        return tuple(service.on_card() for service in self.offered())

    def card_hours(self) -> Hours:
        return Hours(self.timezone, hours.card_week(hours.read_week(self.hours)))


class _Times(NamedTuple):
    week: Week
    closed: frozenset[date]


class _Resource(Struct, frozen=True):
    """Takes one booking at a time: a provider, a table, or a whole business that has neither."""

    name: str | None
    times: _Times


class Schedule:
    def __init__(self, settings: ScheduleSettings) -> None:
        self.settings = settings
        self.zone = settings.zone
        self.currency = settings.currency and settings.currency.upper()
        self.services = {service.id: service for service in settings.offered()}
        self._open = _Times(hours.read_week(settings.hours), hours.read_closed(settings.closed))
        self._times = {
            p.name: _Times(self._week(p), hours.read_closed(p.closed)) for p in settings.providers
        }
        self._able = {service.id: self._able_to(service) for service in self.services.values()}
        self.places = [p.name for p in settings.providers] + [t.name for t in settings.tables]
        self._names = {name_key(name): name for name in self.places}
        self.days = BusinessDays(self._open.week, self.zone)

    def _able_to(self, service: ServiceSettings) -> list[_Resource]:
        """Whatever can provide a service, in the order in which it is given out."""
        if service.seats:
            tables = sorted(self.settings.tables, key=lambda table: table.seats)
            return [_Resource(t.name, self._open) for t in tables if t.seats >= service.seats]
        providers = [
            _Resource(p.name, self._times[p.name])
            for p in self.settings.providers
            if p.provides(service)
        ]
        return providers or [_Resource(None, self._open)]

    def _week(self, provider: ProviderSettings) -> Week:
        return hours.read_week(provider.hours) if provider.hours else self._open.week

    def named(self, name: str | None) -> str | None:
        """A provider's or table's name as the settings spell it, if they have it."""
        return self._names.get(name_key(name)) if name else None

    def today(self) -> date:
        return self.days.day_of(clock.now())

    def clock_time(self, second: float) -> str:
        """A time as in 09:30, with the zone's name in the hour that the clocks repeat."""
        wall = datetime.fromtimestamp(second, self.zone)
        repeated = wall.utcoffset() != wall.replace(fold=not wall.fold).utcoffset()
        return f"{wall:%H:%M %Z}" if repeated else f"{wall:%H:%M}"

    def service_name(self, service: str) -> str:
        return self.services[service].name if service in self.services else service

    def able(self, service: str) -> list[str | None]:
        """The providers or tables that can take a service, or None for the business as a whole."""
        if service in self._able:
            return [resource.name for resource in self._able[service]]
        return [*self.places] or [None]

    def shifts(self, place: str | None, start: int, end: int) -> list[Span]:
        """The working hours around that time of a provider or table, or of the business."""
        return self._shifts(self._times.get(place or "", self._open), start, end)

    def occupying(self, place: str | None, taken: Iterable[Occupied]) -> list[Occupied]:
        """What takes that provider's or table's time: its own, and everyone's."""
        return [each for each in taken if self.named(each.provider) in (None, place)]

    def is_closed_on(self, day: date) -> bool:
        return day in self._open.closed or not self._open.week[day.weekday()]

    def is_open(self, at: datetime) -> bool:
        now = math.floor(at.timestamp())
        return any(start <= now < end for start, end in self._shifts(self._open, now, now))

    def next_open(self, at: datetime) -> Window:
        """The rest of the shift that `at` is in, or else the next shift."""
        since = math.floor(at.timestamp())
        while True:
            until = since + MAX_STRETCH_DAYS * DAY_SECONDS
            for start, end in self._shifts(self._open, since, until):
                if end > since:
                    start = max(start, since)
                    return Window(hours.local(start, self.zone), hours.local(end, self.zone))
            since = until

    def stretches(self, window: Window, now: datetime) -> Iterator[Span]:
        """The first and last seconds of each piece of a window that notice and horizon allow.

        Pieces start at a day and double, so that a search reads about as much as it needs.
        """
        earliest = now.timestamp() + self.settings.notice_minutes * 60
        latest = now.timestamp() + self.settings.horizon_days * DAY_SECONDS
        first = math.ceil(max(window.start.timestamp(), earliest))
        last = math.floor(min(window.end.timestamp(), latest))
        days = 1
        while first <= last:
            yield first, min(last, first + days * DAY_SECONDS - 1)
            first += days * DAY_SECONDS
            days = min(2 * days, MAX_STRETCH_DAYS)

    def openings(
        self, request: AvailabilityRequest, stretch: Span, busy: Iterable[Busy]
    ) -> Iterator[Opening]:
        """Each free start in one of the `stretches` once, in order. Tables are not named yet."""
        service = self.services[request.service]
        wanted = request.preferences.provider if self.settings.providers else None
        for second, name in sorted(self._free(service, wanted, stretch, busy).items()):
            start = hours.local(second, self.zone)
            if request.preferences.suit(start):
                yield Opening(start, service.minutes, None if service.seats else name)

    def place(self, booking: Booking, busy: Iterable[Busy]) -> Booking | None:
        """The booking with its provider or table, length and terms. None if it does not fit."""
        service = self.services.get(booking.service)
        second = int(booking.start.timestamp())
        if not service or booking.start.microsecond:
            return None
        wanted = booking.provider if self._names else None
        free = self._free(service, wanted, (second, second), busy)
        if not free:
            return None
        start = hours.local(second, self.zone)
        return self.with_terms(
            structs.replace(
                booking, start=start, provider=free[second], duration_minutes=service.minutes
            )
        )

    def with_terms(self, booking: Booking) -> Booking:
        """The booking with its service's instructions and cancellation terms."""
        service = self.services[booking.service]
        late = service.late_terms("Cancelling", service.cancellation_fee, self.currency)
        terms = CancellationTerms(late.text, late.fee, service.cutoff_hours) if late else None
        return structs.replace(booking, instructions=service.instructions, cancellation_terms=terms)

    def _free(
        self, service: ServiceSettings, wanted: str | None, stretch: Span, busy: Iterable[Busy]
    ) -> dict[int, str | None]:
        """Each free start, and who would take it."""
        length, step = service.minutes * 60, self.settings.step_minutes * 60
        taken = self._taken(busy)
        shifts: dict[_Times, list[Span]] = {}
        free: dict[int, str | None] = {}
        idle: set[_Times] = set()  # whoever comes later with the same times can add no start
        name = self.named(wanted)
        for resource in self._able[service.id]:
            if (wanted and resource.name != name) or resource.times in idle:
                continue
            if resource.times not in shifts:
                shifts[resource.times] = self._shifts(
                    resource.times, stretch[0], stretch[1] + length
                )
            obstacles = taken[None] + taken[resource.name] if resource.name else taken[None]
            starts = _starts(shifts[resource.times], obstacles, stretch, length, step)
            free = dict.fromkeys(starts, resource.name) | free
            if not taken[resource.name]:
                idle.add(resource.times)
        return free

    def _taken(self, busy: Iterable[Busy]) -> defaultdict[str | None, list[Span]]:
        """Time under a name that the settings have lost is everyone's: it may be a renaming."""
        spelt: defaultdict[str | None, list[Span]] = defaultdict(list)
        for name, start, end in busy:
            spelt[name].append((start, end))
        taken: defaultdict[str | None, list[Span]] = defaultdict(list)
        for name, spans in spelt.items():
            taken[self.named(name)] += spans
        return taken

    def _shifts(self, times: _Times, start: int, end: int) -> list[Span]:
        """A provider works only while the business is open."""
        shifts = hours.shifts_around(*self._open, self.zone, start, end)
        if times == self._open:
            return shifts
        return hours.shared(shifts, hours.shifts_around(*times, self.zone, start, end))


def _starts(
    shifts: list[Span], taken: list[Span], stretch: Span, length: int, step: int
) -> Iterator[int]:
    """Walk each shift in steps of real time from its opening, jumping over what is in the way."""
    if not shifts:
        return
    first, last = stretch
    breaks = [(end, start) for (_, end), (start, _) in pairwise(shifts) if end < start]
    obstacles = sorted([*taken, *breaks, (shifts[-1][1], shifts[-1][1] + 1)])
    ahead = 0
    for opens, closes in shifts:
        start = opens + max(0, math.ceil((first - opens) / step)) * step
        while start < closes and start <= last:
            begins, ends = obstacles[ahead]
            if ends <= start:
                ahead += 1
            elif start + length <= begins:
                yield start
                start += step
            else:
                start += math.ceil((ends - start) / step) * step
