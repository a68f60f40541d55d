"""A local certificate authority, so that a first call on one machine can use real TLS."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from offhook.runtime.files import write_private
from offhook.runtime.net.addresses import parse_address

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
LIFETIME = timedelta(days=820)  # Apple's systems refuse a server certificate of over 825 days
RENEW_AFTER = LIFETIME - timedelta(days=30)
CLOCK_SKEW = timedelta(days=1)

_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class Certificates(NamedTuple):
    ca: Path  # for clients: `ca` under [fetch]
    cert: Path  # for the server: `tls_cert` and `tls_key` under [server]
    key: Path


def kept_certificates(folder: Path) -> Certificates:
    """Those in `folder`, written first if they are missing or near their end."""
    kept = _paths(folder)
    whole = all(path.exists() for path in kept)
    if whole and time.time() - kept.ca.stat().st_mtime < RENEW_AFTER.total_seconds():
        return kept
    return write_certificates(folder)


def write_certificates(folder: Path, hosts: Iterable[str] = ()) -> Certificates:
    """Write a new authority, and its certificate for loopback and `hosts`, into `folder`.

    The authority's key is thrown away, so trusting it trusts this one certificate and no other.
    """
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_id = x509.SubjectKeyIdentifier.from_public_key(ca_key.public_key())
    # A client may trust several of these authorities, and tells them apart by name.
    ca_name = _name(f"Offhook local authority {ca_id.digest.hex()[:8]}")
    ca = (
        _draft(ca_name, ca_name, ca_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .add_extension(ca_id, critical=False)
    )
    names = [_alternative_name(host) for host in dict.fromkeys([*LOOPBACK_HOSTS, *hosts])]
    cert = (
        _draft(_name("Offhook local server"), ca_name, key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(ca_id), critical=False
        )
    )
    paths = _paths(folder)
    write_private(paths.key, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    for path, draft in (paths.cert, cert), (paths.ca, ca):
        write_private(path, draft.sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM))
    return paths


def _paths(folder: Path) -> Certificates:
    return Certificates(folder / "ca.pem", folder / "cert.pem", folder / "key.pem")


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)  # OpenSSL checks against the system's clock, even on virtual time
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + LIFETIME)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    if parse_address(host):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host.encode("idna").decode())
