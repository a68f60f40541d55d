"""A business's bookings from its calendar's URL, to check calls against: CalDAV or an .ics feed."""

import asyncio
import base64
from collections.abc import Iterable
from datetime import date, timedelta, tzinfo
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit
from xml.etree import ElementTree

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import PeerError, UsageError
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher, keeps_secrets
from offhook.verdict.agreed import full_date
from offhook.verdict.records import calendars
from offhook.verdict.records.entries import Records

TIMEOUT_SECONDS = 60
MAX_BYTES = 32 * 2**20
AHEAD = timedelta(days=370)  # of a call, so that a booking in the wrong year is seen
_MARGIN = timedelta(days=2)  # a server may place a time with no zone a day off
_DAV, _CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
_RESOURCE_TYPE = '<propfind xmlns="DAV:"><prop><resourcetype/></prop></propfind>'
_EVENTS = """<calendar-query xmlns="urn:ietf:params:xml:ns:caldav" xmlns:d="DAV:">
<d:prop><calendar-data/></d:prop>
<filter><comp-filter name="VCALENDAR"><comp-filter name="VEVENT">
<time-range start="{:%Y%m%d}T000000Z" end="{:%Y%m%d}T000000Z"/>
</comp-filter></comp-filter></filter>
</calendar-query>"""


class CalendarAddress(NamedTuple):
    url: str
    username: str | None = None
    password: str | None = None

    def check(self) -> None:
        if not keeps_secrets(self.url):
            raise UsageError(
                "The calendar's URL must start with https://, or http:// for a server on this "
                "machine, and hold no user name or password."
            )


def days_to_fetch(judged: Iterable[tuple[Transcript, Verdict]]) -> tuple[date, date]:
    """The days whose bookings are needed.

    From the first call to a year after the last. A call with no date is taken as recent.
    """
    today = clock.now().date()
    days: list[date] = []
    for call, verdict in judged:
        called = call.started_at.date() if call.started_at else None
        agreed = full_date(verdict.terms.day) if verdict.terms else None
        days.append(called or agreed or today)
    return min(days, default=today), max(days, default=today) + AHEAD


async def fetch_records(
    fetcher: Fetcher, address: CalendarAddress, days: tuple[date, date], zone: tzinfo | None
) -> Records:
    """Fetch a calendar's bookings.

    Whatever cannot be read is an error, and is never taken for an empty calendar.
    """
    address.check()
    if urlsplit(address.url).path.lower().endswith(".ics"):
        files = [await _request(fetcher, address, "GET", HTTPStatus.OK)]
        return await asyncio.to_thread(calendars.read, files, zone)
    # A server answers a search of any other folder with no events.
    if (await _dav(fetcher, address, "PROPFIND", _RESOURCE_TYPE, 0)).find(
        f".//{_CALDAV}calendar"
    ) is None:
        raise PeerError("The CalDAV URL is not a calendar. Give the calendar's own.")
    query = _EVENTS.format(days[0] - _MARGIN, days[1] + _MARGIN)
    found = await _dav(fetcher, address, "REPORT", query, 1)
    if any(" 507 " in (status.text or "") for status in found.iter(f"{_DAV}status")):
        raise PeerError("The CalDAV server cut its list of events short.")
    files = [each.text.encode() for each in found.iter(f"{_CALDAV}calendar-data") if each.text]
    return await asyncio.to_thread(calendars.read, files, zone, days)


async def _dav(
    fetcher: Fetcher, address: CalendarAddress, method: str, query: str, depth: int
) -> ElementTree.Element:
    headers = {"Content-Type": "application/xml; charset=utf-8", "Depth": str(depth)}
    body = await _request(fetcher, address, method, HTTPStatus.MULTI_STATUS, query, headers)
    try:
        root = ElementTree.fromstring(body)
    except ElementTree.ParseError:
        root = None
    if root is None or root.tag != f"{_DAV}multistatus":
        raise PeerError("The CalDAV server sent something that cannot be read.")
    return root


async def _request(
    fetcher: Fetcher,
    address: CalendarAddress,
    method: str,
    expected: HTTPStatus,
    body: str = "",
    headers: dict[str, str] | None = None,
) -> bytes:
    headers = dict(headers or {})
    if address.username:
        login = base64.b64encode(f"{address.username}:{address.password or ''}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    reply = await fetcher.own.request(
        method, address.url, body.encode() or None, headers, TIMEOUT_SECONDS, MAX_BYTES
    )
    if reply.status != expected:
        refused = reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        hint = "the user name and password" if refused else "its URL"
        raise PeerError(f"The calendar answered {method} with HTTP {reply.status}. Check {hint}.")
    return reply.body
