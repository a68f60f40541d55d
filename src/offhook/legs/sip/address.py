"""SIP addresses: the strict form that we dial, and the loose forms that name a caller."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from offhook.legs.dialling import e164
from offhook.runtime.net.addresses import Address, parse_address

MAX_PORT = 65535
SIP_PORTS = (5060, 5061)
MIN_BARE_INTERNATIONAL_DIGITS = 11

_HOST_AND_PORT = r"(?P<host>[a-z0-9.-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::(?P<port>[0-9]{1,5}))?"
# No escapes, headers or other parameters: each could change whom the stack calls after our checks.
_ADDRESS = re.compile(
    rf"(?P<scheme>sips?):(?:(?P<user>[\w+.~-]{{1,64}})@)?{_HOST_AND_PORT}"
    r"(?:;user=phone)?(?:;transport=(?P<transport>udp|tcp|tls))?",
    re.ASCII | re.IGNORECASE,
)
_NAMED_USER = re.compile(r"(?:^|<)(?:sips?|tel):([^@;>]+)", re.IGNORECASE)
_DISPLAY_NAME = re.compile(r'"(?:[^"\\]|\\.)*"')
_VERSTAT = re.compile(r";verstat=([a-z-]{1,40})", re.ASCII | re.IGNORECASE)

CALLER_HEADERS = ("From", "To", "P-Asserted-Identity", "Privacy")


@dataclass(frozen=True)
class SipAddress:
    user: str | None
    host: str
    port: int | None = None
    transport: str | None = None

    @classmethod
    def parse(cls, text: str) -> "SipAddress":
        found = _ADDRESS.fullmatch(text.strip())
        if not found or int(found["port"] or 0) > MAX_PORT:
            raise ValueError(f"{text!r} is not a SIP address such as sip:desk@pbx.example:5060")
        transport = "tls" if found["scheme"].lower() == "sips" else found["transport"]
        port = int(found["port"] or 0) or None
        return cls(
            found["user"],
            found["host"].lower().removesuffix("."),
            port,
            transport and transport.lower(),
        )

    @property
    def server(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def ip(self) -> Address | None:
        return parse_address(self.host.strip("[]"))

    def __str__(self) -> str:
        user = f"{self.user}@" if self.user else ""
        transport = f";transport={self.transport}" if self.transport else ""
        return f"sip:{user}{self.server}{transport}"


def is_sip_address(target: str) -> bool:
    return target.strip().lower().startswith(("sip:", "sips:"))


@dataclass(frozen=True)
class Invitation:
    """What an INVITE's headers claim about a call."""

    caller: str | None
    dialled: str | None
    verstat: str | None

    @classmethod
    def read(cls, headers: Mapping[str, str], home: str | None) -> "Invitation":
        # A display name is whatever the caller typed, so nothing is read from inside it.
        values = {name.lower(): _DISPLAY_NAME.sub("", value) for name, value in headers.items()}
        asserted, sender = values.get("p-asserted-identity", ""), values.get("from", "")
        withheld = "id" in re.split(r"[;,\s]+", values.get("privacy", "").lower())
        verstat = _VERSTAT.search(f"{asserted} {sender}")
        return cls(
            caller=None if withheld else _number_in(asserted, home) or _number_in(sender, home),
            dialled=_number_in(values.get("to", ""), home) or home,
            verstat=verstat[1] if verstat else None,
        )


def _number_in(header: str, home: str | None) -> str | None:
    found = _NAMED_USER.search(header.strip())
    user = unquote(found[1]) if found else ""
    # Many carriers leave out the plus sign.
    bare = len(user) >= MIN_BARE_INTERNATIONAL_DIGITS
    return e164(user, home) or (e164(f"+{user}") if bare else None)
