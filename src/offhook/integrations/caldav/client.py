"""Signed-in requests to a CalDAV server, by password or by OAuth 2.0."""

import asyncio
import base64
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode
from xml.etree import ElementTree

import msgspec
from msgspec import Struct

from offhook.errors import PeerError
from offhook.integrations.desk_settings import CalDavSettings, OAuthSettings
from offhook.integrations.outside_desk import MAX_REPLY_BYTES
from offhook.runtime.net.fetch import Fetcher, Reply

DAV, CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
XML = {"Content-Type": "application/xml; charset=utf-8"}

_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
_UNAUTHORIZED = 401
_HINTS = {
    403: " Check that this user may read and write the calendar.",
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
    def __init__(self, fetcher: Fetcher, settings: CalDavSettings) -> None:
        self._fetcher, self._settings = fetcher, settings
        login = base64.b64encode(f"{settings.username}:{settings.password}".encode()).decode()
        self._login = "" if settings.oauth else f"Basic {login}"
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
            signed = {"Authorization": login, **(headers or {})}
            timeout = self._settings.timeout_seconds
            return await self._fetcher.request(method, url, body, signed, timeout, MAX_REPLY_BYTES)

        oauth, login = self._settings.oauth, self._login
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
            "POST", oauth.token_url, urlencode(form).encode(), _FORM, self._settings.timeout_seconds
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
        if self._settings.oauth:
            return " Check that `refresh_token` was granted access to calendars."
        if reply.headers.get("WWW-Authenticate", "").lower().startswith("bearer"):
            return " It asks for OAuth: give `oauth` in place of `username` and `password`."
        return " Check `username` and `password`."


@contextmanager
def understood() -> Iterator[None]:
    """Turn a failure to read the server's reply into an error.

    What cannot be read is never taken for free time. A parser's own message may quote it.
    """
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError) as error:
        kind = type(error).__name__
        raise PeerError(f"The CalDAV server sent something that cannot be read ({kind}).") from None
