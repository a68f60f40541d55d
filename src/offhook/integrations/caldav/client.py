"""Signed-in requests to a CalDAV server, by password or by OAuth 2.0."""

import asyncio
import base64
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from urllib.parse import urlencode
from xml.etree import ElementTree

import msgspec
from msgspec import Struct

from offhook.errors import PeerError
from offhook.integrations.desk_settings import OAuthSettings
from offhook.runtime.net.fetch import Fetcher, Reply

DAV, CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
XML = {"Content-Type": "application/xml; charset=utf-8"}

_EVENTS_BETWEEN = """<calendar-query xmlns="urn:ietf:params:xml:ns:caldav" xmlns:d="DAV:">
<d:prop><calendar-data/></d:prop>
<filter><comp-filter name="VCALENDAR"><comp-filter name="VEVENT">
<time-range start="{:%Y%m%dT%H%M%SZ}" end="{:%Y%m%dT%H%M%SZ}"/>{}
</comp-filter></comp-filter></filter>
</calendar-query>"""
_REPEATS = '<prop-filter name="RRULE"/>'
_LISTED, _NO_SUCH_FILTER = 207, (400, 403, 412, 501)
_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
_UNREADABLE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    ElementTree.ParseError,
)
_UNAUTHORIZED = 401
_HINTS = {
    403: " Check that this user may read the calendar, and write it if bookings go there.",
    404: " Check the calendar's URL.",
}
_GRANT_HINTS = {
    "invalid_grant": " `refresh_token` has expired or was revoked. Get a new one.",
    "invalid_client": " Check `client_id` and `client_secret`.",
}


class _Grant(Struct):
    access_token: str = ""
    error: str = ""


class CalDavClient:
    def __init__(
        self,
        fetcher: Fetcher,
        username: str | None,
        password: str | None,
        oauth: OAuthSettings | None = None,
        *,
        timeout_seconds: float,
        max_bytes: int,
    ) -> None:
        """With neither `username` nor `oauth`, it does not sign in."""
        self._fetcher, self._oauth = fetcher, oauth
        self._timeout, self._max_bytes = timeout_seconds, max_bytes
        login = base64.b64encode(f"{username}:{password or ''}".encode()).decode()
        self._login = f"Basic {login}" if username else ""
        self._renewing = asyncio.Lock()

    async def request(
        self,
        method: str,
        url: str,
        expected: tuple[int, ...],
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        async def send(login: str) -> Reply:
            signed = ({"Authorization": login} if login else {}) | (headers or {})
            return await self._fetcher.request(
                method, url, body, signed, self._timeout, self._max_bytes
            )

        oauth, login = self._oauth, self._login
        if oauth and not login:
            login = await self._renewed(oauth, login)
        reply = await send(login)
        if oauth and reply.status == _UNAUTHORIZED:  # the token has run out, and nothing was done
            reply = await send(await self._renewed(oauth, login))
        if reply.status not in expected:
            raise PeerError(
                f"The CalDAV server answered {method} with HTTP {reply.status}.{self._hint(reply)}"
            )
        return reply

    async def events_between(self, url: str, start: datetime, end: datetime) -> list[bytes]:
        """The iCalendar file of each event in a calendar between two times in UTC."""
        return await self._search(url, _EVENTS_BETWEEN.format(start, end, ""))

    async def series_between(self, url: str, start: datetime, end: datetime) -> list[bytes]:
        """The same for events that repeat. It is empty if the server has no such search."""
        query = _EVENTS_BETWEEN.format(start, end, _REPEATS)
        files = await self._search(url, query, _NO_SUCH_FILTER)
        return [each for each in files if b"RRULE" in each]  # a server may ignore the filter

    async def _search(self, url: str, query: str, refusals: tuple[int, ...] = ()) -> list[bytes]:
        expected, headers = (_LISTED, *refusals), XML | {"Depth": "1"}
        reply = await self.request("REPORT", url, expected, query.encode(), headers)
        if reply.status != _LISTED:
            return []
        with understood():
            return await asyncio.to_thread(lambda: list(_calendar_data(reply.body)))

    async def _renewed(self, oauth: OAuthSettings, stale: str) -> str:
        """A new access token (RFC 6749, section 6), unless another request has just got one."""
        async with self._renewing:
            if self._login == stale:
                self._login = f"Bearer {await self._access_token(oauth)}"
            return self._login

    async def _access_token(self, oauth: OAuthSettings) -> str:
        form = {
            "grant_type": "refresh_token",
            "refresh_token": oauth.refresh_token,
            "client_id": oauth.client_id,
            "client_secret": oauth.client_secret,
        }
        reply = await self._fetcher.request(
            "POST", oauth.token_url, urlencode(form).encode(), _FORM, self._timeout
        )
        try:
            grant = msgspec.json.decode(reply.body, type=_Grant)
        except msgspec.DecodeError:
            grant = _Grant()
        if not grant.access_token or not grant.access_token.isprintable():
            hint = _GRANT_HINTS.get(grant.error, "")
            raise PeerError(f"The OAuth server gave no access token (HTTP {reply.status}).{hint}")
        return grant.access_token

    def _hint(self, reply: Reply) -> str:
        if reply.status != _UNAUTHORIZED:
            return _HINTS.get(reply.status, "")
        if self._oauth:
            return " Check that `refresh_token` was granted access to calendars."
        if reply.headers.get("WWW-Authenticate", "").lower().startswith("bearer"):
            return " It asks for OAuth: give `oauth` in place of `username` and `password`."
        return " Check `username` and `password`."


def _calendar_data(multistatus: bytes) -> Iterator[bytes]:
    root = ElementTree.fromstring(multistatus)
    if root.tag != f"{DAV}multistatus":
        raise PeerError("The CalDAV server did not answer with a list of events.")
    for response in root.iter(f"{DAV}response"):
        if ics := response.findtext(f".//{CALDAV}calendar-data"):
            yield ics.encode()
        elif any(" 507 " in (status.text or "") for status in response.iter(f"{DAV}status")):
            raise PeerError("The CalDAV server cut its list of events short.")


@contextmanager
def understood() -> Iterator[None]:
    """Turn a failure to read the server's reply into an error.

    What cannot be read is never taken for free time. A parser's own message may quote it.
    """
    try:
        yield
    except _UNREADABLE as error:
        kind = type(error).__name__
        raise PeerError(f"The CalDAV server sent something that cannot be read ({kind}).") from None
