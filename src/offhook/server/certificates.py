"""A local certificate authority, so that a first call on one machine can use real TLS."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import trustme

from offhook.runtime.files import write_private

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
LIFETIME = timedelta(days=820)  # Apple's systems refuse a server certificate of over 825 days
RENEW_AFTER = LIFETIME - timedelta(days=30)
CLOCK_SKEW = timedelta(days=1)


class Certificates(NamedTuple):
    ca: Path  # for clients: `ca` under [fetch]
    cert: Path  # for the server: `tls_cert` and `tls_key` under [server]
    key: Path


def kept_certificates(folder: Path) -> Certificates:
    """The certificates in `folder`, written first if they are missing or near their end."""
    kept = _paths(folder)
    whole = all(path.exists() for path in kept)
    if whole and time.time() - kept.ca.stat().st_mtime < RENEW_AFTER.total_seconds():
        return kept
    return write_certificates(folder)


def write_certificates(folder: Path, hosts: Iterable[str] = ()) -> Certificates:
    """Write a new authority, and its certificate for loopback and `hosts`, into `folder`.

    The authority's key is thrown away, so trusting it trusts this one certificate and no other.
    """
    authority = trustme.CA(path_length=0, organization_name="Offhook local authority")
    now = datetime.now(UTC)  # OpenSSL checks against the system's clock, even on virtual time
    server = authority.issue_cert(
        *dict.fromkeys([*LOOPBACK_HOSTS, *hosts]),
        organization_name="Offhook local server",
        not_before=now - CLOCK_SKEW,
        not_after=now + LIFETIME,
    )
    paths = _paths(folder)
    write_private(paths.key, server.private_key_pem.bytes())
    write_private(paths.cert, server.cert_chain_pems[0].bytes())
    write_private(paths.ca, authority.cert_pem.bytes())
    return paths


def _paths(folder: Path) -> Certificates:
    return Certificates(folder / "ca.pem", folder / "cert.pem", folder / "key.pem")
