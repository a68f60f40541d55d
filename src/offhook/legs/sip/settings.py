"""The `[phone]` table, and where it sends a call."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from offhook.errors import UsageError
from offhook.legs.dialling import dialable, e164
from offhook.legs.sip.address import MAX_PORT, SIP_PORTS, SipAddress, is_sip_address
from offhook.runtime.net.addresses import Networks, parse_address
from offhook.runtime.settings import PhoneNumber, Secret, Table

MAX_CALLS = 200
"""The stack has room for the audio of 256."""
RTP_PORTS_PER_CALL = 4
"""A call takes two. baresip picks them at random and gives up if it keeps finding them taken."""

_Port = Annotated[int, msgspec.Meta(ge=1024, le=MAX_PORT)]
_ACCOUNT_NAME = re.compile(r"[\w+.~-]{1,64}", re.ASCII)


class TrunkSettings(Table):
    """The `[phone.trunk]` table: an account with a carrier or a PBX."""

    server: str
    user: str
    password: Secret = ""
    """Empty for a trunk that knows us by our address."""
    auth_user: str | None = None
    """The name for digest authentication, where it is not `user`."""
    register: bool = True
    """False for a trunk that takes no REGISTER, and sends calls to an address that it was given."""
    allow: tuple[str, ...] = ()
    """The networks that calls may come from, beside the addresses of `server`."""
    keep_alive_seconds: Annotated[int, msgspec.Meta(ge=0)] = 25
    """A NAT may forget a quiet UDP flow after 30 seconds. 0 sends nothing."""

    def __post_init__(self) -> None:
        _server(self.server, "server")
        Networks(self.allow)
        if not _ACCOUNT_NAME.fullmatch(self.user):
            raise ValueError("`user` must be the part of the SIP account before the @")
        if re.search(r'["\\\x00-\x1f\x7f]', self.password):
            raise ValueError("`password` cannot hold a double quote, a backslash or a line break")

    @property
    def address(self) -> SipAddress:
        return _server(self.server, "server")


@dataclass(frozen=True)
class Route:
    address: SipAddress
    number: str | None
    on_trunk: bool


class SipSettings(Table):
    """The `[phone]` table."""

    number: PhoneNumber | None = None
    listen: str | None = None
    """An IP address, with or without a port. Loopback, or the address that reaches the trunk."""
    public_address: str | None = None
    """The IP address at which the trunk reaches us, if a NAT is in between."""
    rtp_ports: tuple[_Port, _Port] | None = None
    """The first and last UDP port for audio."""
    trunk: TrunkSettings | None = None
    routes: dict[PhoneNumber, str] = msgspec.field(default_factory=dict)
    """Numbers that are called at a SIP address of their own."""
    transport: Literal["udp", "tcp", "tls"] | None = None
    """TLS with a trunk, else UDP."""
    srtp: bool | None = None
    """Whether audio must be encrypted. It must with TLS."""
    ca_file: Path | None = None
    """The authorities to trust for TLS, in place of the system's."""
    certificate: Path | None = None
    """Our certificate and its key in one PEM file, for accepting TLS connections."""
    dtmf: Literal["auto", "events", "in-band"] = "auto"
    max_calls: Annotated[int, msgspec.Meta(ge=1, le=MAX_CALLS)] = 50

    def __post_init__(self) -> None:
        if self.listen is not None and _server(self.listen, "listen").ip is None:
            raise ValueError('`listen` must be an IP address, such as "127.0.0.1:5060"')
        if self.public_address is not None:
            if parse_address(self.public_address) is None:
                raise ValueError('`public_address` must be an IP address, such as "203.0.113.7"')
            if self.trunk is None:
                raise ValueError("`public_address` needs a [phone.trunk]")
        needed = RTP_PORTS_PER_CALL * self.max_calls
        if self.rtp_ports and self.rtp_ports[1] - self.rtp_ports[0] + 1 < needed:
            raise ValueError(
                f"`rtp_ports` must span {needed} ports for {self.max_calls} calls. "
                "Widen it, or lower `max_calls`"
            )
        try:
            for number in self.routes:
                self.route(number)
            if self.trunk:
                self._check_reachable(self.trunk.address)
        except UsageError as error:
            raise ValueError(str(error)) from error

    @property
    def transport_in_use(self) -> Literal["udp", "tcp", "tls"]:
        return self.transport or ("tls" if self.trunk else "udp")

    @property
    def listen_address(self) -> SipAddress | None:
        return None if self.listen is None else _server(self.listen, "listen")

    def route(self, target: str) -> Route:
        """Where a call to a number or a SIP address goes. Refuses what must not be dialled."""
        if is_sip_address(target):
            return self._route_address(target)
        number = dialable(target, self.number)
        for routed, address in self.routes.items():
            if e164(routed, self.number) == number:
                return replace(self._route_address(address, number), number=number)
        if self.trunk is None:
            raise UsageError(
                f"There is no way to call {number}. Add a [phone.trunk], or give the number "
                "a SIP address under [phone.routes]."
            )
        return self._route_address(f"sip:{number}@{self.trunk.address.server}")

    def _route_address(self, text: str, default_user: str = "") -> Route:
        try:
            address = SipAddress.parse(text)
        except ValueError as error:
            raise UsageError(f"{error}.") from error
        self._check_reachable(address)
        user = address.user or default_user
        trunk = self.trunk.address if self.trunk else None
        if trunk is None or address.host != trunk.host:
            dialable(user, self.number, extensions=True)
            on_trunk = False
        else:
            user = dialable(user, self.number)
            trunk_ports = (trunk.port,) if trunk.port else SIP_PORTS
            on_trunk = address.port is None or address.port in trunk_ports
            address = trunk if on_trunk else address
        address = replace(address, user=user, transport=self.transport_in_use)
        return Route(address, e164(user, self.number), on_trunk)

    def _check_reachable(self, address: SipAddress) -> None:
        if address.transport not in (None, self.transport_in_use):
            raise UsageError(
                f"{address} needs {address.transport}, but `transport` under [phone] is "
                f"{self.transport_in_use}."
            )
        if self.transport_in_use == "tls" and address.ip and not self.ca_file:
            # The stack checks a certificate's name only against a host name.
            raise UsageError(
                f"Any public certificate would pass for {address.host}. Use its host name, "
                "or set `ca_file` to the authority that signs for it alone."
            )


def _server(text: str, setting: str) -> SipAddress:
    try:
        address = SipAddress.parse(text if is_sip_address(text) else f"sip:{text.strip()}")
    except ValueError:
        address = None
    if address is None or address.user:
        raise ValueError(f"`{setting}` must be a host, or a host and a port")
    return address
