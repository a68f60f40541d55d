"""A trial: parties on one machine that trust and find each other with no carrier or domain.

They share a folder in the user's home, which holds one certificate for loopback and a listing
for each party. It stands in for the telephone network and the registry.
"""

import os
import socket
from collections.abc import Collection
from pathlib import Path

import msgspec

from offhook.errors import InputError, UsageError
from offhook.protocols.atep.card import WELL_KNOWN_PATH
from offhook.runtime.files import write_private

HOST = "127.0.0.1"
HTTPS_PORTS = range(8750, 8950)
SIP_PORTS = range(5070, 5470, 2)


class TrialListing(msgspec.Struct, frozen=True):
    config: str
    port: int
    number: str | None = None
    sip_port: int | None = None


def free_ports() -> tuple[int, int]:
    """The first ports for HTTPS and SIP that no other trial has and nothing is using."""
    others = _listings()
    return (
        _first_free(HTTPS_PORTS, [other.port for other in others], socket.SOCK_STREAM),
        _first_free(SIP_PORTS, [other.sip_port for other in others], socket.SOCK_DGRAM),
    )


def add(listing: TrialListing) -> None:
    write_private(home() / f"{listing.port}.json", msgspec.json.encode(listing))


def routes() -> dict[str, str]:
    """The SIP address of each trial business. Of two with one number, the newer has it."""
    return {each.number: f"sip:{HOST}:{each.sip_port}" for each in _listings() if each.number}


def cards() -> dict[str, str]:
    return {
        each.number: f"https://{HOST}:{each.port}{WELL_KNOWN_PATH}"
        for each in _listings()
        if each.number
    }


def home() -> Path:
    """The folder that this user's trials share. They trust each other by its certificate."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data).absolute() / "offhook" / "trial"


def _listings() -> list[TrialListing]:
    """Oldest first. Deleting a trial's folder takes it off the list."""
    paths = sorted(home().glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
    return [listing for listing in map(_read, paths) if Path(listing.config).exists()]


def _read(path: Path) -> TrialListing:
    try:
        return msgspec.json.decode(path.read_bytes(), type=TrialListing)
    except msgspec.DecodeError:
        raise InputError(f"{path} is not the listing of a trial. Delete it.") from None


def _first_free(ports: range, taken: Collection[int | None], kind: socket.SocketKind) -> int:
    for port in ports:
        if port not in taken and _can_bind(port, kind):
            return port
    raise UsageError(f"Every port from {ports[0]} to {ports[-1]} is taken. Delete an old trial.")


def _can_bind(port: int, kind: socket.SocketKind) -> bool:
    with socket.socket(type=kind) as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True
