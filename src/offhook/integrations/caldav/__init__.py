"""A desk that books into a CalDAV calendar (RFC 4791), beside what people put there."""

import asyncio
import hashlib
from datetime import timedelta

from icalendar import Calendar
from msgspec import structs

from offhook.business.desk import Booking
from offhook.business.desk.hours import Span
from offhook.business.desk.ledger import Ledger, open_ledger
from offhook.business.desk.schedule import Busy, Occupied, Schedule, ScheduleSettings
from offhook.errors import PeerError, SettingsError
from offhook.integrations.caldav import events as events
from offhook.integrations.caldav.client import CalDavClient, understood
from offhook.integrations.caldav.discovery import confirm_calendar, find_calendar
from offhook.integrations.desk_settings import CalDavSettings
from offhook.integrations.outside_desk import MAX_REPLY_BYTES, OutsideDesk
from offhook.runtime.context import Runtime
from offhook.runtime.net.fetch import Fetcher

_ICS = {"Content-Type": "text/calendar; charset=utf-8"}
_WRITTEN, _GONE, _CHANGED = (200, 201, 204), (404, 410), 412
SERIES_GAP = timedelta(days=35)
"""The longest between two occurrences of a monthly series."""


class CalDavDesk(OutsideDesk):
    def __init__(
        self, schedule: Schedule, ledger: Ledger, fetcher: Fetcher, settings: CalDavSettings
    ) -> None:
        super().__init__(schedule, ledger)
        for name in settings.provider_calendars:
            if not schedule.named(name):
                raise SettingsError(f"`provider_calendars` has {name!r}, but `providers` does not.")
        self._settings = settings
        self._client = CalDavClient(
            fetcher,
            settings.username,
            settings.password,
            settings.oauth,
            timeout_seconds=settings.timeout_seconds,
            max_bytes=MAX_REPLY_BYTES,
        )
        self._found: str | None = None
        self._confirmed: set[str] = set()

    async def _list(self, start: int, end: int) -> list[Occupied]:
        own, ours = self._settings.provider_calendars, await self._calendar()
        listed, *theirs = await asyncio.gather(
            *(self._listed_in(url, (start, end)) for url in [ours, *own.values()])
        )
        for name, taken in zip(own, theirs, strict=True):  # a person's own calendar is private
            listed += [structs.replace(each, provider=name, title=None) for each in taken]
        return listed

    async def _listed_in(self, url: str, span: Span) -> list[Occupied]:
        if url not in self._confirmed:
            await confirm_calendar(self._client, url)
            self._confirmed.add(url)
        start, end = events.widened(*span)
        # A server may miss the last occurrence of a series, so we also look for the one before.
        found, series = await asyncio.gather(
            self._client.events_between(url, start, end),
            self._client.series_between(url, start - SERIES_GAP, start),
        )
        files = dict.fromkeys([*found, *series])
        all_day_is_busy = self._settings.all_day_events == "busy"

        def read() -> list[Occupied]:
            with understood():
                return [
                    each
                    for ics in files
                    for each in events.occupied_times(
                        ics, span, self.schedule.zone, all_day_is_busy
                    )
                ]

        return await asyncio.to_thread(read)

    async def _calendar(self) -> str:
        """The URL of the calendar that takes bookings. It is looked for once."""
        if self._found is None:
            url, name = self._settings.url, self._settings.calendar
            self._found = await find_calendar(self._client, url, name)
            self._confirmed.add(self._found)
        return self._found

    async def _find(self, reference: str) -> Busy | None:
        found = await self._get(reference)
        with understood():
            return events.time_of(found[0].events[0], self.schedule.zone) if found else None

    async def _write(self, booking: Booking, *, moving: bool) -> bool:
        if not moving:
            service = self.schedule.services[booking.service]
            calendar = events.new_event(self._uid(booking.reference), booking, service)
            if await self._put(booking.reference, calendar, {"If-None-Match": "*"}):
                return True
            found = await self._find(booking.reference)  # an earlier attempt got there first
            return found is not None and self._landed(booking, found, moving=False)
        current = await self._get(booking.reference)
        if not current:
            return False
        calendar, unchanged = current
        event = calendar.events[0]
        events.set_time(event, booking)
        event.sequence += 1
        if not await self._put(booking.reference, calendar, unchanged):
            raise PeerError("Someone changed the event just as it was being moved.")
        return True

    async def _erase(self, reference: str) -> None:
        if await self._get(reference):
            await self._client.request("DELETE", await self._url(reference), (*_WRITTEN, *_GONE))

    async def _get(self, reference: str) -> tuple[Calendar, dict[str, str]] | None:
        """The event unless it is gone or cancelled, and the header that guards a change to it."""
        reply = await self._client.request("GET", await self._url(reference), (200, *_GONE))
        if reply.status in _GONE:
            # The event is gone, or is the calendar?
            await confirm_calendar(self._client, await self._calendar())
            return None
        with understood():
            calendar = Calendar.from_ical(reply.body)
            if events.is_cancelled(calendar.events[0]):
                return None
            return calendar, {"If-Match": reply.headers["ETag"]}

    async def _put(self, reference: str, calendar: Calendar, condition: dict[str, str]) -> bool:
        url, expected = await self._url(reference), (*_WRITTEN, _CHANGED)
        reply = await self._client.request(
            "PUT", url, expected, calendar.to_ical(), _ICS | condition
        )
        if reply.status == 200:  # a sign-in page says that too, so read the event back
            stored = await self._get(reference)
            if not stored or stored[0].events[0].start != calendar.events[0].start:
                raise PeerError("The CalDAV server answered 200 but did not store the event.")
        return reply.status != _CHANGED

    def _uid(self, reference: str) -> str:
        """The same for each attempt, so that a repeat finds the event and makes no second one."""
        digest = hashlib.sha256(f"{self._ledger.business}\n{reference}".encode()).hexdigest()
        return f"offhook-{digest[:32]}"

    async def _url(self, reference: str) -> str:
        return f"{(await self._calendar()).rstrip('/')}/{self._uid(reference)}.ics"


async def open_caldav_desk(
    runtime: Runtime, business_key: str, schedule: ScheduleSettings, settings: CalDavSettings
) -> CalDavDesk:
    ledger = await open_ledger(runtime.store, business_key)
    return CalDavDesk(Schedule(schedule), ledger, runtime.fetcher.own, settings)
