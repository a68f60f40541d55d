"""What can be told from an address or a host name alone, without asking the network."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from publicsuffixlist import PublicSuffixList
from yarl import URL

from offhook.errors import InputError

Address = IPv4Address | IPv6Address

SUBSCRIBER_PREFIX = 64  # bits: one IPv6 customer has at least a network of this size
CACHED_HOSTS = 4096

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Older Pythons call these global. The second and third are tunnels that can lead anywhere.
_SPECIAL = ["192.0.0.0/24", "2001::/23", "2002::/16", "3fff::/20"]


class Networks:
    """Address ranges from the settings, such as "10.0.0.0/8" or a single address."""

    def __init__(self, ranges: Iterable[str]) -> None:
        self._networks: list[IPv4Network | IPv6Network] = []
        for text in ranges:
            try:
                self._networks.append(ip_network(text, strict=False))
            except ValueError:
                raise ValueError(
                    f'"{text}" is not an address or a range like "10.0.0.0/8"'
                ) from None

    def __contains__(self, address: Address) -> bool:
        return any(address in network for network in self._networks)


_NOT_PUBLIC = Networks(_SPECIAL)


@lru_cache(CACHED_HOSTS)
def parse_address(host: str) -> Address | None:
    """The address that `host` spells, or None for a name. IPv4 inside IPv6 is unwrapped."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_public(address: Address) -> bool:
    if address in _NAT64:
        address = IPv4Address(address.packed[-4:])
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and address not in _NOT_PUBLIC


def read_url(text: str) -> URL:
    """The URL, or an empty one if the text is malformed or has no host."""
    try:
        return url if (url := URL(text)).host else URL()
    except (ValueError, IndexError):  # yarl raises the second for "//[::1]@"
        return URL()


def registrable_domain(url_or_host: str) -> str:
    """The domain that a host's owner registered: "a.b.example.co.uk" gives "example.co.uk".

    Limits count by this, since subdomains cost nothing. An address stands for its subscriber.
    """
    if address := parse_address(url_or_host):
        return _subscriber(address)
    host = read_url(url_or_host if "://" in url_or_host else f"//{url_or_host}").raw_host
    if not host:
        raise InputError("A URL or host name was expected.")
    if address := parse_address(host):
        return _subscriber(address)
    host = host.lower().rstrip(".")
    return _suffixes().privatesuffix(host) or host


def client_address(peer: str, headers: Mapping[str, str], trusted_proxies: Networks) -> str:
    """Whom to count a request against. X-Forwarded-For is believed only from a trusted proxy."""
    address = parse_address(peer)
    if address is None:
        return peer
    if address in trusted_proxies:
        lines = [value for name, value in headers.items() if name.lower() == "x-forwarded-for"]
        # Each proxy appends whom it heard from, so everything left of a stranger is their word.
        for hop in reversed(",".join(lines).split(",")):
            if address not in trusted_proxies or not (earlier := _parse_hop(hop.strip())):
                break
            address = earlier
    return _subscriber(address)


def _parse_hop(hop: str) -> Address | None:
    """Some proxies add the client's port: "192.0.2.1:4711", "[2001:db8::1]:4711"."""
    return parse_address(hop) or parse_address(hop.rpartition(":")[0].strip("[]"))


def _subscriber(address: Address) -> str:
    if address.version == 4 or address.is_loopback:
        return str(address)
    return str(IPv6Network((int(address), SUBSCRIBER_PREFIX), strict=False))


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()  # the copy inside the package; it fetches nothing
