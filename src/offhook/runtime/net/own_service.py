"""JSON requests to a service that the owner chose. A stranger's URL goes through `fetch`."""

import asyncio
import ssl
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import msgspec
from yarl import URL

from offhook.errors import PeerError, SettingsError, Unreachable
from offhook.runtime.net.addresses import read_url
from offhook.runtime.net.fetch import Reply, explain, read_body

if TYPE_CHECKING:
    import aiohttp  # at first use, as in `fetch`

TIMEOUT_SECONDS = 30
MAX_REPLY_BYTES = 1024 * 1024

T = TypeVar("T")


def parse_url(typed: str) -> URL:
    url = read_url(typed.strip())
    if url.scheme not in ("http", "https") or not url.host or url.user:
        raise SettingsError('A service\'s URL must look like "https://service.example".')
    return url


def bearer(credential: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {credential}"} if credential else {}


class OwnService:
    """The client of one such service. Errors omit the URL's path, which may hold a key."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        self.url = parse_url(url)
        self.host = self.url.host_port_subcomponent
        self._tls = tls

    @cached_property
    def session(self) -> "aiohttp.ClientSession":
        import aiohttp

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls or True, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def request(
        self,
        path: str = "",
        body: object = None,
        credential: str | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Reply:
        """POST `body`, or GET if there is none. Any status is a `Reply`."""
        import aiohttp

        try:
            async with (
                asyncio.timeout(seconds),
                self.session.request(
                    "GET" if body is None else "POST",
                    self.url / path if path else self.url,
                    data=None if body is None else msgspec.json.encode(body),
                    headers={"Content-Type": "application/json", **bearer(credential)},
                    allow_redirects=False,
                ) as response,
            ):
                content = await read_body(response, MAX_REPLY_BYTES)
                return Reply(response.status, response.headers, content)
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"{self.host} {explain(error, seconds)}.") from None

    def read(self, reply: Reply, shape: type[T]) -> T:
        if not 200 <= reply.status < 300:
            raise PeerError(f"{self.host} answered with status {reply.status}.")
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except (ValueError, RecursionError):
            raise PeerError(f"{self.host} did not answer with the JSON expected.") from None

    async def close(self) -> None:
        if session := vars(self).pop("session", None):
            await session.close()
