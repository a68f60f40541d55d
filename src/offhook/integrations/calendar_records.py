"""A business's bookings from its calendar's URL, to check calls against: CalDAV or an .ics feed."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import UsageError
from offhook.integrations.caldav.client import CalDavClient
from offhook.integrations.caldav.discovery import find_calendar
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher, keeps_secrets
from offhook.verdict.agreed import full_date
from offhook.verdict.records import calendars
from offhook.verdict.records.entries import Records

TIMEOUT_SECONDS = 60
MAX_BYTES = 32 * 2**20
AHEAD = timedelta(days=370)  # of a call, so that a booking in the wrong year is seen
_MARGIN = timedelta(days=2)  # a server may place a time with no zone a day off


class CalendarAddress(NamedTuple):
    url: str
    username: str | None = None
    password: str | None = None
    calendar: str | None = None
    """Its name, where `url` is a server or an account that has several."""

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
    client = CalDavClient(
        fetcher.own,
        address.username,
        address.password,
        timeout_seconds=TIMEOUT_SECONDS,
        max_bytes=MAX_BYTES,
    )
    if urlsplit(address.url).path.lower().endswith(".ics"):
        feed = await client.request("GET", address.url, (HTTPStatus.OK,))
        return await asyncio.to_thread(calendars.read, [feed.body], zone)
    url = await find_calendar(client, address.url, address.calendar)
    first, last = (datetime.combine(day, time(), UTC) for day in days)
    files = await client.events_between(url, first - _MARGIN, last + _MARGIN)
    return await asyncio.to_thread(calendars.read, files, zone, days)
