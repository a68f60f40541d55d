"""Sends and receives SIP messages over UDP, TCP or TLS, and finds a server's addresses in DNS."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import dns.asyncresolver
import dns.exception

from offhook.legs.sip.address import SipAddress
from offhook.legs.sip.message import SipMessage
from offhook.runtime.tasks import Tasks

CONNECT_SECONDS = 4
DNS_SECONDS = 3
MAX_BODY_BYTES = 64 * 1024
SILENCE_SECONDS = 3
"""A server that leaves a request unanswered for this long gives way to its next address."""


class PeerAddress(NamedTuple):
    ip: str
    port: int

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


@dataclass(frozen=True)
class TlsContexts:
    connecting: ssl.SSLContext
    accepting: ssl.SSLContext | None
    """None without a certificate of our own. Calls then come only by connections that we open."""
    private: bool
    """The owner chose the authority, so its word is enough for a server known by its address."""

    def name_to_check(self, server: SipAddress) -> str:
        return "" if self.private and server.ip else server.host.strip("[]")


class Datagrams(asyncio.DatagramProtocol):
    def __init__(self, receive: Callable[[SipMessage, PeerAddress], None]) -> None:
        self._receive = receive

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        try:
            message = SipMessage.parse(data)
        except ValueError:
            return
        self._receive(message, PeerAddress(*addr[:2]))


def default_port(kind: str) -> int:
    return 5061 if kind == "tls" else 5060


async def locate(server: SipAddress, kind: str, family: int = socket.AF_INET) -> list[PeerAddress]:
    """A server's addresses, best first, by its SRV records or else its own name (RFC 3263)."""
    hosts = [(server.host.strip("[]"), server.port or default_port(kind))]
    if not server.port and not server.ip:
        service = "_sips._tcp" if kind == "tls" else f"_sip._{kind}"
        with suppress(dns.exception.DNSException):
            name = f"{service}.{server.host}"
            answer = await dns.asyncresolver.resolve(name, "SRV", lifetime=DNS_SECONDS)
            records = sorted(answer, key=lambda record: (record.priority, -record.weight))
            hosts = [(each.target.to_text(omit_final_dot=True), each.port) for each in records]
    loop, found = asyncio.get_running_loop(), []
    for host, port in hosts:
        with suppress(OSError, UnicodeError):
            rows = await loop.getaddrinfo(host, port, family=family, type=socket.SOCK_DGRAM)
            found += [PeerAddress(str(address[0]), port) for *_, address in rows]
    return found


@dataclass
class Server:
    """Somewhere that requests go. They keep to one of its addresses until that one fails."""

    address: SipAddress
    endpoints: list[PeerAddress] = field(default_factory=list)
    waiting_since: float | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def update(self, found: list[PeerAddress]) -> None:
        """Take new addresses from DNS.

        The address in use stays whatever DNS now says, since we may be registered there.
        """
        if found:
            self.endpoints = list(dict.fromkeys(self.endpoints[:1] + found))

    def try_next(self) -> None:
        self.endpoints.append(self.endpoints.pop(0))
        self.waiting_since = None


class SipTransport:
    def __init__(
        self,
        kind: str,
        tls: TlsContexts | None,
        receive: Callable[[SipMessage, PeerAddress], None],
        may_connect: Callable[[PeerAddress], bool],
    ) -> None:
        self._kind, self._tls = kind, tls
        self._receive, self._may_connect = receive, may_connect
        self._udp: asyncio.DatagramTransport | None = None
        self._listener: asyncio.Server | None = None
        self._connections: dict[PeerAddress, asyncio.StreamWriter] = {}
        self._verified_as: dict[PeerAddress, str] = {}
        self._reading = Tasks()

    async def listen(self, local: PeerAddress) -> None:
        self._local = local
        if self._kind == "udp":
            self._udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: Datagrams(self._receive), local
            )
        elif self._tls is None or self._tls.accepting:
            tls = self._tls.accepting if self._tls else None
            self._listener = await asyncio.start_server(self._accept, *local, ssl=tls)

    async def aclose(self) -> None:
        for each in filter(None, (self._udp, self._listener, *self._connections.values())):
            each.close()
        await self._reading.close()
        await asyncio.sleep(0)  # asyncio frees a port on the loop's next turn

    def is_connected(self, peer: PeerAddress) -> bool:
        return peer in self._connections

    def send(self, message: SipMessage, peer: PeerAddress) -> None:
        """Send a message. If its connection has closed it is lost, as a datagram may be."""
        if self._udp:
            self._udp.sendto(bytes(message), peer)
        elif connection := self._connections.get(peer):
            connection.write(bytes(message))

    async def reach(self, server: Server) -> PeerAddress | None:
        """The address to send to, with a connection open if one is needed. None if all fail."""
        since = server.waiting_since
        if since is not None and asyncio.get_running_loop().time() - since > SILENCE_SECONDS:
            server.try_next()
        for _ in range(len(server.endpoints)):
            with suppress(OSError):
                await self._connect(server.endpoints[0], server.address)
                return server.endpoints[0]
            server.try_next()
        return None

    async def _connect(self, peer: PeerAddress, server: SipAddress) -> None:
        name = self._tls.name_to_check(server) if self._tls else ""
        trusted = self._tls is None or self._verified_as.get(peer) == name
        if self._udp or (trusted and self.is_connected(peer)):
            return
        async with asyncio.timeout(CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(
                *peer,
                local_addr=(self._local.ip, 0),
                ssl=self._tls.connecting if self._tls else None,
                server_hostname=name if self._tls else None,
            )
        self._keep(reader, writer, peer)
        self._verified_as[peer] = name

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        name = writer.get_extra_info("peername")
        if name and self._may_connect(peer := PeerAddress(*name[:2])):
            self._keep(reader, writer, peer)
        else:
            writer.transport.abort()

    def _keep(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, peer: PeerAddress
    ) -> None:
        self._connections[peer] = writer
        self._verified_as.pop(peer, None)
        self._reading.spawn(self._read(reader, writer, peer))

    async def _read(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, peer: PeerAddress
    ) -> None:
        try:
            with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
                while True:
                    head = await reader.readuntil(b"\r\n\r\n")
                    if not head.strip():  # a keep-alive, and its answer (RFC 5626)
                        writer.write(b"\r\n")
                        continue
                    size = int(SipMessage.parse(head).first("Content-Length") or 0)
                    if size > MAX_BODY_BYTES:
                        return
                    self._receive(SipMessage.parse(head + await reader.readexactly(size)), peer)
        finally:
            writer.close()
            if self._connections.get(peer) is writer:
                del self._connections[peer]
