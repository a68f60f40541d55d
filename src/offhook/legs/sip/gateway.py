"""Passes SIP between the network and baresip, when there is a trunk.

baresip cannot take calls from a list of networks, show a public address or keep a NAT open, so
those are done here. To baresip this is an outbound proxy. The carrier sees only an ordinary phone.
"""

import asyncio
import hashlib
import logging
import re
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

from cachetools import FIFOCache

from offhook.legs.sip.address import SipAddress
from offhook.legs.sip.message import SipMessage
from offhook.legs.sip.settings import SipSettings, TrunkSettings
from offhook.legs.sip.transport import (
    Datagrams,
    PeerAddress,
    Server,
    SipTransport,
    TlsContexts,
    default_port,
    locate,
)
from offhook.runtime.net.addresses import Networks, is_public
from offhook.runtime.tasks import Tasks

log = logging.getLogger(__name__)

NOT_IN_DNS, NO_CONNECTION = 597, 598
"""Statuses of our own, which tell baresip that a request could not be sent."""
PASS_HEADER = "X-Offhook-Gateway"
"""Holds a secret, since baresip's own port can be reached without passing the gateway."""
LOOK_UP_EVERY_SECONDS = 60
WARN_EVERY_SECONDS = 60
PING_WAITS_SECONDS = (0.5, 1, 2, 2)
REMEMBERED = 4096

_NEXT_HOP = re.compile(r"sips?:(?:[^@>\s]*@)?([^;>?\s]+)", re.IGNORECASE)
_OUR_FROM = re.compile(r"<[^<>\"]*>\s*;\s*tag=\w+")
_MARK = re.compile(r";peer=([0-9a-f.:]+)_(\d+)")
_RECEIVED = re.compile(r";\s*received=([0-9a-f.:]+)", re.IGNORECASE)
_SDP_ADDRESS = re.compile(r"\bIN IP[46] \S+")


@dataclass(frozen=True)
class Ping:
    """How the trunk answered an OPTIONS request."""

    status: int
    shown: str
    """The address that we gave as ours."""
    seen: str
    """The address that it saw the request come from."""


class TrunkGateway:
    def __init__(
        self,
        settings: SipSettings,
        trunk: TrunkSettings,
        tls: TlsContexts | None,
        local: PeerAddress,
    ) -> None:
        """`local` is our own address on the network, never 0.0.0.0."""
        self._settings, self._local = settings, local
        self._kind = settings.transport_in_use
        self._family = socket.AF_INET6 if ":" in local.ip else socket.AF_INET
        self._keep_alive_seconds = trunk.keep_alive_seconds
        self._allowed = Networks(trunk.allow)
        self._trunk = Server(trunk.address)
        self._others: dict[str, Server] = {}
        self._sent_to: FIFOCache[str, PeerAddress] = FIFOCache(REMEMBERED)  # by Call-ID
        self._pings: dict[str, asyncio.Future[SipMessage]] = {}
        self._outside = SipTransport(self._kind, tls, self._from_outside, self._may_connect)
        self._loop = asyncio.get_running_loop()
        self._warn_at = self._loop.time()
        self._tasks = Tasks()
        self._pass = secrets.token_hex(16)

    async def open(
        self, listen: PeerAddress, stack: PeerAddress, trunk_at: list[PeerAddress]
    ) -> None:
        self._stack = stack
        self._trunk.update(trunk_at)
        self._inside, _ = await self._loop.create_datagram_endpoint(
            lambda: Datagrams(self._from_stack), (stack.ip, 0)
        )
        self._address = PeerAddress(*self._inside.get_extra_info("sockname")[:2])
        await self._outside.listen(listen)
        self._tasks.spawn(self._follow_dns())
        if self._keep_alive_seconds:
            self._tasks.spawn(self._keep_alive())

    async def aclose(self) -> None:
        await self._tasks.close()
        self._inside.close()
        await self._outside.aclose()

    @property
    def proxy(self) -> str:
        """Where baresip must send every request."""
        return f"sip:{self._address};transport=udp"

    def let_in(self, invite_headers: Mapping[str, str]) -> bool:
        given = {name.lower(): value for name, value in invite_headers.items()}
        return secrets.compare_digest(
            given.get(PASS_HEADER.lower(), "").encode(), self._pass.encode()
        )

    async def ping(self) -> Ping | None:
        """Ask the trunk for its OPTIONS, which rings nobody. None if no answer comes."""
        name, trunk = secrets.token_hex(12), self._trunk.address
        headers = [
            ("Via", f"SIP/2.0/UDP {self._stack};branch=z9hG4bK{name};rport"),
            ("Max-Forwards", "70"),
            ("From", f"<sip:offhook@{trunk.host}>;tag={name}"),
            ("To", f"<sip:{trunk.server}>"),
            ("Call-ID", name),
            ("CSeq", "1 OPTIONS"),
        ]
        answer = self._pings[name] = self._loop.create_future()
        try:
            for seconds in PING_WAITS_SECONDS:
                await self._send(SipMessage(f"OPTIONS sip:{trunk.server} SIP/2.0", headers.copy()))
                await asyncio.wait([answer], timeout=seconds)
                if answer.done():
                    reply, shown = answer.result(), self._shown(self._trunk.endpoints).ip
                    seen = _RECEIVED.search(reply.first("Via"))
                    return Ping(reply.status or 0, shown, seen[1] if seen else shown)
            return None
        finally:
            del self._pings[name]
            self._sent_to.pop(name, None)

    async def _keep_alive(self) -> None:
        answered = True
        while True:
            await asyncio.sleep(self._keep_alive_seconds)
            ping = await self.ping()
            before, answered = answered, bool(ping and ping.status < NOT_IN_DNS)
            if before and not answered:
                log.warning("The trunk does not answer. Calls may fail until it does.")

    async def _follow_dns(self) -> None:
        while True:
            await asyncio.sleep(LOOK_UP_EVERY_SECONDS)
            self._trunk.update(await locate(self._trunk.address, self._kind, self._family))
            self._others = {key: each for key, each in self._others.items() if each.turn.locked()}

    def _from_outside(self, message: SipMessage, peer: PeerAddress) -> None:
        if not self._admits(message, peer):
            if not message.status and message.method != "ACK":
                self._warn_of(peer)
                self._outside.send(message.reply(403, "Forbidden"), peer)
            return
        for server in (self._trunk, *self._others.values()):
            if message.status and any(each.ip == peer.ip for each in server.endpoints[:1]):
                server.waiting_since = None
        # baresip copies the mark into its answers and later requests, which so find their way.
        mark = f";peer={peer.ip}_{peer.port}"
        route, routes = f"<{self.proxy};lr{mark}>", message.values("Record-Route")
        if message.status:
            if message.method == "INVITE":
                message.set("Record-Route", [*routes, route])
            elif message.method == "REGISTER":  # baresip looks for its own Contact's lifetime
                ours, contacts = self._contact(peer), message.values("Contact")
                message.set("Contact", [each.replace(ours, f"@{self._stack}") for each in contacts])
        else:
            if message.method == "INVITE":
                message.set("Record-Route", [route, *routes])
                message.set(PASS_HEADER, [self._pass])
            # The same for a repeat, a CANCEL or an ACK of this request, as it must be.
            branch = re.search(r"branch=[^;,\s]*|$", message.first("Via"))
            name = f"{peer.ip} {message.first('Call-ID')} {branch and branch[0]}"
            digest = hashlib.sha256(name.encode()).hexdigest()[:24]
            via = f"SIP/2.0/UDP {self._address};branch=z9hG4bK{digest}{mark}"
            message.set("Via", [via, *message.values("Via")])
        self._to_stack(message)

    def _to_stack(self, message: SipMessage) -> None:
        if not (ping := self._pings.get(message.first("Call-ID"))):
            self._inside.sendto(bytes(message), self._stack)
        elif not ping.done():
            ping.set_result(message)

    def _from_stack(self, message: SipMessage, source: PeerAddress) -> None:
        if source != self._stack:
            return
        if not message.status:
            self._tasks.spawn(self._send(message))
        elif peer := _marked(message.first("Via")):
            message.set("Via", message.values("Via")[1:])
            self._outside.send(self._for_outside(message, peer), peer)

    async def _send(self, request: SipMessage) -> None:
        peer = _marked(request.first("Route"))
        if request.method in ("CANCEL", "ACK") and not peer:  # they follow their INVITE
            peer = self._sent_to.get(request.first("Call-ID"))
        elif peer and not self._outside.is_connected(peer):
            peer = None
        if peer is None:
            server = self._next_hop(request)
            async with server.turn:  # so that requests leave in their order
                if not server.endpoints:
                    server.update(await locate(server.address, self._kind, self._family))
                peer = await self._outside.reach(server)
            if peer is None:
                status = NO_CONNECTION if server.endpoints else NOT_IN_DNS
                return self._to_stack(request.reply(status, "Not Sent"))
            if request.method != "ACK" and server.waiting_since is None:
                server.waiting_since = self._loop.time()
        self._sent_to[request.first("Call-ID")] = peer
        via = f"SIP/2.0/{self._kind.upper()} {self._shown([peer])}"
        request.set("Via", [request.first("Via").replace(f"SIP/2.0/UDP {self._stack}", via)])
        return self._outside.send(self._for_outside(request, peer), peer)

    def _next_hop(self, request: SipMessage) -> Server:
        found = _NEXT_HOP.search(next(iter(self._theirs(request, "Route")), request.start))
        with suppress(ValueError):
            address = SipAddress.parse(f"sip:{found[1] if found else ''}")
            if address.server != self._trunk.address.server:
                return self._others.setdefault(address.server, self._server_at(address))
        return self._trunk

    def _server_at(self, address: SipAddress) -> Server:
        """Within a call a carrier names its machines by address, and their certificates do not."""
        machine = PeerAddress(str(address.ip), address.port or default_port(self._kind))
        if address.ip and self._is_carrier(machine):
            return Server(self._trunk.address, [machine])
        return Server(address)

    def _for_outside(self, message: SipMessage, peer: PeerAddress) -> SipMessage:
        """Take out this gateway and baresip's own address, and put in the one we show."""
        for name in ("Route", "Record-Route"):
            message.set(name, self._theirs(message, name))
        ours, contacts = self._contact(peer), message.values("Contact")
        message.set("Contact", [each.replace(f"@{self._stack}", ours) for each in contacts])
        shown = ip_address(self._shown([peer]).ip)
        message.body = _SDP_ADDRESS.sub(f"IN IP{shown.version} {shown}", message.body)
        return message

    def _theirs(self, message: SipMessage, name: str) -> list[str]:
        return [each for each in message.values(name) if f"sip:{self._address};" not in each]

    def _contact(self, peer: PeerAddress) -> str:
        return f"@{self._shown([peer])}" + f";transport={self._kind}" * (self._kind != "udp")

    def _shown(self, peers: list[PeerAddress]) -> PeerAddress:
        """A phone on our own network cannot reach us at the public address."""
        beyond = any(self._is_carrier(each) or is_public(ip_address(each.ip)) for each in peers)
        public = self._settings.public_address
        return PeerAddress(public, self._local.port) if public and beyond else self._local

    def _is_carrier(self, peer: PeerAddress) -> bool:
        named = any(peer.ip == each.ip for each in self._trunk.endpoints)
        return named or ip_address(peer.ip) in self._allowed

    def _admits(self, message: SipMessage, peer: PeerAddress) -> bool:
        """Anyone but the carrier may only go on with a call that we made, and never start one."""
        if self._is_carrier(peer):
            return True
        addressed = [bool(_OUR_FROM.fullmatch(to)) for to in message.values("To")]
        ours = message.first("Call-ID") in self._sent_to
        return ours and (bool(message.status) or addressed == [True])

    def _may_connect(self, peer: PeerAddress) -> bool:
        if self._is_carrier(peer) or any(peer.ip == each.ip for each in self._sent_to.values()):
            return True
        self._warn_of(peer)
        return False

    def _warn_of(self, stranger: PeerAddress) -> None:
        if self._loop.time() >= self._warn_at:
            self._warn_at = self._loop.time() + WARN_EVERY_SECONDS
            log.warning(
                "SIP from %s was refused. If that is your carrier, add it to `allow` under "
                "[phone.trunk].",
                stranger.ip,
            )


def _marked(header: str) -> PeerAddress | None:
    found = _MARK.search(header)
    return PeerAddress(found[1], int(found[2])) if found else None
