"""The guarded HTTP client, for every URL that a stranger named.

HTTPS only, to public addresses only. A name is resolved once for each connection, and the
addresses that were checked are the ones dialled. Redirects are not followed, bodies are not
decompressed, no cookie is kept and no proxy is used. Size and time are capped.
`Fetcher.own` is for the owner's own systems, which may be at any address.

aiohttp is imported where it is used: it is slow to load, and many commands fetch nothing.
"""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import msgspec
from yarl import URL

from offhook.errors import SettingsError, Unreachable
from offhook.runtime.net.addresses import Networks, is_public, parse_address, read_url
from offhook.runtime.settings import Table

if TYPE_CHECKING:
    import aiohttp
    from aiohttp.abc import AbstractResolver, ResolveResult

TIMEOUT_SECONDS = 5
MAX_BYTES = 256 * 1024
MAX_URL_LENGTH = 4096
MAX_CONNECTIONS = 512
MAX_CONNECTIONS_PER_HOST = 64  # so that one slow host cannot take them all
KEEP_ALIVE_SECONDS = 30
_NOT_IN_DNS = "was not found in DNS"
_EVERYWHERE = ("0.0.0.0/0", "::/0")


class Forbidden(Unreachable):
    """The URL is one that we do not fetch. Nothing was sent."""


class FetchSettings(Table):
    ca: Path | None = None  # certificates to trust beside the system's, in PEM
    allow: tuple[str, ...] = ()  # private ranges that may be fetched from, such as "10.0.0.0/8"

    def __post_init__(self) -> None:
        Networks(self.allow)


class Reply(msgspec.Struct, frozen=True):
    status: int
    headers: Mapping[str, str]  # looked up in any case
    body: bytes


class Resolver(Protocol):
    async def addresses(self, host: str) -> list[str]:
        """The addresses of `host`, or OSError."""

    async def txt(self, name: str) -> list[str]:
        """The TXT records at `name`: none if it has none, `Unreachable` if that is not known."""


class SystemResolver:
    async def addresses(self, host: str) -> list[str]:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return [str(address[0]) for *_, address in found]

    async def txt(self, name: str) -> list[str]:
        import dns.asyncresolver
        import dns.exception
        import dns.resolver

        try:
            answer = await dns.asyncresolver.resolve(name, "TXT", lifetime=TIMEOUT_SECONDS)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return []
        except dns.exception.DNSException as error:
            raise Unreachable(f"The TXT records of {name} could not be looked up.") from error
        return [b"".join(record.strings).decode(errors="replace") for record in answer]


class _Guard:
    """Stands in for aiohttp's resolver, so that aiohttp learns only of checked addresses."""

    def __init__(self, resolver: Resolver, allowed: Networks) -> None:
        self._resolver = resolver
        self._allowed = allowed

    def check(self, host: str, found: str) -> None:
        address = parse_address(found)
        if address is None or not (address in self._allowed or is_public(address)):
            raise Forbidden(
                f"{host} is not at a public address. If it is yours, add its range to `allow` "
                "under [fetch] in the settings."
            )

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list["ResolveResult"]:
        from aiohttp.abc import ResolveResult

        addresses = await self._resolver.addresses(host)
        if not addresses:
            raise socket.gaierror(socket.EAI_NONAME, "no address")
        for address in addresses:
            self.check(host, address)
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in addresses
        ]

    async def close(self) -> None:
        """Nothing is held open."""


class Fetcher:
    def __init__(self, settings: FetchSettings, resolver: Resolver | None = None) -> None:
        self._ca = settings.ca
        self._resolver = resolver or SystemResolver()
        self._guard = _Guard(self._resolver, Networks(settings.allow))
        self._session: aiohttp.ClientSession | None = None
        if self._ca:  # a wrong file is reported now, not in the middle of a call
            _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), self._ca)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """The TLS context, which trusts the system's authorities and the one in the settings."""
        return trusting(self._ca) if self._ca else ssl.create_default_context()

    @cached_property
    def own(self) -> "Fetcher":
        """A fetcher for a URL in the owner's settings, which opens nothing more to strangers."""
        return _OwnFetcher(FetchSettings(ca=self._ca, allow=_EVERYWHERE), self._resolver)

    async def request(
        self,
        method: str,
        url: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = TIMEOUT_SECONDS,
        max_bytes: int = MAX_BYTES,
    ) -> Reply:
        """Make one request. Any status is a `Reply`, even a redirect. Errors omit the path."""
        import aiohttp

        target = self._checked(url)
        session = self._session or self._open_session()
        try:
            async with (
                asyncio.timeout(timeout),
                session.request(
                    method, target, data=body, headers=headers, allow_redirects=False
                ) as response,
            ):
                content = await read_body(response, max_bytes)
                return Reply(response.status, response.headers, content)
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            raise Unreachable(
                f"{target.host_port_subcomponent} {explain(error, timeout)}."
            ) from None

    async def txt(self, name: str) -> list[str]:
        return await self._resolver.txt(name)

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        if "own" in vars(self):
            await self.own.close()

    def _checked(self, url: str) -> URL:
        target = read_url(url) if len(url) <= MAX_URL_LENGTH else URL()
        host = target.raw_host
        if target.scheme != "https" or not host or "@" in target.raw_authority:
            raise Forbidden("Only an https:// URL with no user name or password is fetched.")
        # aiohttp dials whatever looks like an address ("127.1" too) without asking its resolver.
        if ":" in host or host.replace(".", "").isdigit():
            self._guard.check(host, host)
        return target

    def _open_session(self) -> "aiohttp.ClientSession":
        import aiohttp

        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                resolver=cast("AbstractResolver", self._guard),
                use_dns_cache=False,
                ssl=self.tls,
                limit=MAX_CONNECTIONS,
                limit_per_host=MAX_CONNECTIONS_PER_HOST,
                keepalive_timeout=KEEP_ALIVE_SECONDS,
            ),
            headers={"User-Agent": "offhook", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(),
        )
        return self._session


class _OwnFetcher(Fetcher):
    def _checked(self, url: str) -> URL:
        if not keeps_secrets(url):
            raise Forbidden("Only an https:// URL, or an http:// one on this machine, is fetched.")
        return URL(url)


def keeps_secrets(url: str) -> bool:
    """Whether a URL is safe for secrets: it has no password, and is TLS or on this machine."""
    target = read_url(url)
    if not target.host or "@" in target.raw_authority:
        return False
    address = parse_address(target.host)
    is_local = address.is_loopback if address else target.host == "localhost"
    return target.scheme == "https" or (target.scheme == "http" and is_local)


async def read_body(response: "aiohttp.ClientResponse", max_bytes: int) -> bytes:
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > max_bytes:
            raise Unreachable(f"{response.url.raw_host} sent more than {max_bytes} bytes.")
    return bytes(body)


def trusting(ca: Path, setting: str = "fetch.ca") -> ssl.SSLContext:
    """A TLS context that trusts the system's authorities, and this one."""
    context = ssl.create_default_context()
    _trust(context, ca, setting)
    return context


def _trust(context: ssl.SSLContext, ca: Path, setting: str = "fetch.ca") -> None:
    try:
        context.load_verify_locations(ca)
    except OSError as error:
        raise SettingsError(
            f"{setting}: {ca} is not a readable file of PEM certificates."
        ) from error


def for_a_stranger(problem: Unreachable) -> str:
    """An error's text, without advice on our settings or hints of our private host names."""
    if isinstance(problem, Forbidden) or _NOT_IN_DNS in str(problem):
        return "It is not at an https:// URL whose host has a public address."
    return str(problem).partition(". If it is ")[0].removesuffix(".") + "."


def explain(error: Exception, timeout: float) -> str:
    import aiohttp

    match error:
        case TimeoutError():
            return f"did not answer within {timeout:g} s"
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "unverified").rstrip(".")
            return (
                f"has a certificate that is not trusted ({reason}). If it is from a private "
                "authority, name that authority's certificate as `ca` under [fetch] "
                "(for `offhook line new`, --ca)"
            )
        case aiohttp.ClientConnectorDNSError() | UnicodeError():
            return _NOT_IN_DNS
        case aiohttp.ClientSSLError():
            return "does not speak TLS"
        case aiohttp.ClientConnectorError():
            return "did not accept a connection"
    return "broke off, or did not answer in HTTP"
