"""A desk that books into a CalDAV calendar (RFC 4791), beside what people put there."""

import asyncio
import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urljoin
from xml.etree import ElementTree

from icalendar import Calendar
from msgspec import structs

from offhook.business.desk import Booking
from offhook.business.desk.hours import Span
from offhook.business.desk.ledger import Ledger, open_ledger
from offhook.business.desk.schedule import Busy, Occupied, Schedule, ScheduleSettings
from offhook.conversation.records.ical import printable
from offhook.errors import PeerError, SettingsError
from offhook.integrations.caldav import events as events
from offhook.integrations.desk_settings import CalDavSettings
from offhook.integrations.outside_desk import MAX_REPLY_BYTES, OutsideDesk
from offhook.runtime.context import Runtime
from offhook.runtime.net.fetch import Fetcher, Reply

MAX_CALENDARS_NAMED = 10

_DAV, _CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
_XML = {"Content-Type": "application/xml; charset=utf-8"}
_ICS = {"Content-Type": "text/calendar; charset=utf-8"}
_RESOURCE_TYPE = b'<propfind xmlns="DAV:"><prop><resourcetype/></prop></propfind>'
_EVENTS_BETWEEN = """<calendar-query xmlns="urn:ietf:params:xml:ns:caldav" xmlns:d="DAV:">
<d:prop><calendar-data/></d:prop>
<filter><comp-filter name="VCALENDAR"><comp-filter name="VEVENT">
<time-range start="{:%Y%m%dT%H%M%SZ}" end="{:%Y%m%dT%H%M%SZ}"/>
</comp-filter></comp-filter></filter>
</calendar-query>"""

_WRITTEN, _GONE, _CHANGED = (200, 201, 204), (404, 410), 412
_HINTS = {
    401: " Check `username` and `password`.",
    403: " Check that this user may read and write the calendar.",
    404: " Check the calendar's URL.",
}


class CalDavDesk(OutsideDesk):
    def __init__(
        self, schedule: Schedule, ledger: Ledger, fetcher: Fetcher, settings: CalDavSettings
    ) -> None:
        super().__init__(schedule, ledger)
        for name in settings.provider_calendars:
            if not schedule.named(name):
                raise SettingsError(f"`provider_calendars` has {name!r}, but `providers` does not.")
        self._fetcher = fetcher
        self._settings = settings
        self._confirmed: set[str] = set()
        login = base64.b64encode(f"{settings.username}:{settings.password}".encode()).decode()
        self._login = {"Authorization": f"Basic {login}"}

    async def _list(self, start: int, end: int) -> list[Occupied]:
        own = self._settings.provider_calendars
        listed, *theirs = await asyncio.gather(
            *(self._listed_in(url, (start, end)) for url in [self._settings.url, *own.values()])
        )
        for name, taken in zip(own, theirs, strict=True):  # a person's own calendar is private
            listed += [structs.replace(each, provider=name, title=None) for each in taken]
        return listed

    async def _listed_in(self, url: str, span: Span) -> list[Occupied]:
        await self._confirm_calendar(url)
        query = _EVENTS_BETWEEN.format(*events.widened(*span)).encode()
        reply = await self._request("REPORT", url, (207,), query, _XML | {"Depth": "1"})

        def read() -> list[Occupied]:
            with _understood():
                return [
                    each
                    for ics in _calendar_data(reply.body)
                    for each in events.occupied_times(ics, span, self.schedule.zone)
                ]

        return await asyncio.to_thread(read)

    async def _confirm_calendar(self, url: str) -> None:
        """A server answers a search of any other folder with no events, which would look free."""
        if url in self._confirmed:
            return
        if not await self._calendars(url, depth=0):
            inside = (await self._calendars(url, depth=1))[:MAX_CALENDARS_NAMED]
            choice = f"one of those in it: {', '.join(inside)}" if inside else "the calendar's own."
            raise PeerError(f"The CalDAV URL is not a calendar. Give {choice}")
        self._confirmed.add(url)

    async def _calendars(self, url: str, *, depth: int) -> list[str]:
        """The URL itself if it is a calendar, and at depth 1 those that it holds."""
        headers = _XML | {"Depth": str(depth)}
        reply = await self._request("PROPFIND", url, (207,), _RESOURCE_TYPE, headers)
        with _understood():
            return [
                printable(urljoin(url, response.findtext(f"{_DAV}href")))
                for response in ElementTree.fromstring(reply.body).iter(f"{_DAV}response")
                if response.find(f".//{_CALDAV}calendar") is not None
            ]

    async def _find(self, reference: str) -> Busy | None:
        found = await self._get(reference)
        with _understood():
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
            await self._request("DELETE", self._url(reference), (*_WRITTEN, *_GONE))

    async def _get(self, reference: str) -> tuple[Calendar, dict[str, str]] | None:
        """The event unless it is gone or cancelled, and the header that guards a change to it."""
        reply = await self._request("GET", self._url(reference), (200, *_GONE))
        if reply.status in _GONE:
            self._confirmed.discard(self._settings.url)  # the event is gone, or is the calendar?
            await self._confirm_calendar(self._settings.url)
            return None
        with _understood():
            calendar = Calendar.from_ical(reply.body)
            if events.is_cancelled(calendar.events[0]):
                return None
            return calendar, {"If-Match": reply.headers["ETag"]}

    async def _put(self, reference: str, calendar: Calendar, condition: dict[str, str]) -> bool:
        url, expected = self._url(reference), (*_WRITTEN, _CHANGED)
        reply = await self._request("PUT", url, expected, calendar.to_ical(), _ICS | condition)
        if reply.status == 200:  # a sign-in page says that too, so read the event back
            stored = await self._get(reference)
            if not stored or stored[0].events[0].start != calendar.events[0].start:
                raise PeerError("The CalDAV server answered 200 but did not store the event.")
        return reply.status != _CHANGED

    async def _request(
        self,
        method: str,
        url: str,
        expected: tuple[int, ...],
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        headers = self._login | (headers or {})
        timeout = self._settings.timeout_seconds
        reply = await self._fetcher.request(method, url, body, headers, timeout, MAX_REPLY_BYTES)
        if reply.status not in expected:
            hint = _HINTS.get(reply.status, "")
            raise PeerError(f"The CalDAV server answered {method} with HTTP {reply.status}.{hint}")
        return reply

    def _uid(self, reference: str) -> str:
        """The same for each attempt, so that a repeat finds the event and makes no second one."""
        digest = hashlib.sha256(f"{self._ledger.business}\n{reference}".encode()).hexdigest()
        return f"offhook-{digest[:32]}"

    def _url(self, reference: str) -> str:
        return f"{self._settings.url.rstrip('/')}/{self._uid(reference)}.ics"


def _calendar_data(multistatus: bytes) -> Iterator[bytes]:
    root = ElementTree.fromstring(multistatus)
    if root.tag != f"{_DAV}multistatus":
        raise PeerError("The CalDAV server did not answer with a list of events.")
    for response in root.iter(f"{_DAV}response"):
        if ics := response.findtext(f".//{_CALDAV}calendar-data"):
            yield ics.encode()
        elif " 507 " in response.findtext(f"{_DAV}status", ""):
            raise PeerError("The CalDAV server cut its list of events short.")


@contextmanager
def _understood() -> Iterator[None]:
    """What cannot be read is never taken for free time. A parser's own message may quote it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError) as error:
        kind = type(error).__name__
        raise PeerError(f"The CalDAV server sent something that cannot be read ({kind}).") from None


async def open_caldav_desk(
    runtime: Runtime, business_key: str, schedule: ScheduleSettings, settings: CalDavSettings
) -> CalDavDesk:
    ledger = await open_ledger(runtime.store, business_key)
    return CalDavDesk(Schedule(schedule), ledger, runtime.fetcher.own, settings)
