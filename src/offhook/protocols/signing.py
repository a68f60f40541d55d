"""Keys and compact JWS (RFC 7515). We sign with Ed25519, and also verify ES256."""

import base64
import hashlib
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Self

import nacl.bindings
import nacl.exceptions
from msgspec import Meta, Struct

from offhook.errors import VerificationError
from offhook.protocols.canonical import Json, canonical, read_object, without

_SIGNATURE_BYTES = 64
_MAX_HEADER_CHARS = 2048
_NOT_A_JWS = "The signature is not a compact JWS."


class UnknownKey(VerificationError):
    """The signature names a key that we do not have, so a fresher card may verify it."""


def b64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def from_b64url(text: str) -> bytes:
    """Decode, or raise ValueError. Each value has one spelling, so no changed byte goes unseen."""
    raw = base64.urlsafe_b64decode(text + "==")
    if b64url(raw) != text:
        raise ValueError("not unpadded base64url")
    return raw


class Jwk(Struct, frozen=True, omit_defaults=True):
    kid: Annotated[str, Meta(min_length=1, max_length=128)]
    kty: str
    crv: str = ""
    x: str = ""
    y: str | None = None
    use: str | None = None
    expires: Annotated[datetime, Meta(tz=True)] | None = None

    @property
    def thumbprint(self) -> str:
        """A key's RFC 7638 thumbprint. Unlike a `kid`, nobody can choose it."""
        members = {"kty": self.kty, "crv": self.crv, "x": self.x, "y": self.y}
        required = {name: value for name, value in members.items() if value}
        return b64url(hashlib.sha256(canonical(required)).digest())


class SigningKey:
    """An Ed25519 private key, whose `kid` is its thumbprint."""

    def __init__(self, seed: bytes) -> None:
        self.seed = seed
        public, self._secret = nacl.bindings.crypto_sign_seed_keypair(seed)
        self.kid = Jwk("", "OKP", "Ed25519", b64url(public)).thumbprint
        self.jwk = Jwk(self.kid, "OKP", "Ed25519", b64url(public), use="sig")
        self._header = self._header_with()

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(32))

    def sign(self, payload: bytes, *, attached: bool = False, typ: str | None = None) -> str:
        header, encoded = self._header_with(typ=typ) if typ else self._header, b64url(payload)
        signed = nacl.bindings.crypto_sign(f"{header}.{encoded}".encode(), self._secret)
        return f"{header}.{encoded if attached else ''}.{b64url(signed[:_SIGNATURE_BYTES])}"

    def signed(self, document: Json, member: str = "sig") -> Json:
        """`document`, with a detached signature over the rest of it in `member`."""
        return {**document, member: self.sign(canonical(without(document, member)))}

    def _header_with(self, **more: str) -> str:
        return b64url(canonical({"alg": "EdDSA", "kid": self.kid, **more}))


def attached_payload(jws: str) -> bytes:
    """The payload that a JWS carries, not yet verified. Empty if it is detached."""
    try:
        return from_b64url(_parts(jws)[1])
    except ValueError:
        raise VerificationError(_NOT_A_JWS) from None


def _parts(jws: str) -> list[str]:
    if jws.count(".") != 2:
        raise VerificationError(_NOT_A_JWS)
    return jws.split(".")


def verify(jws: str, payload: bytes, keys: Iterable[Jwk], at: datetime) -> Jwk:
    """Return the key that signed `payload` and was in force `at` that time, or raise."""
    header, attached, signature = _parts(jws)
    encoded = b64url(payload)
    if attached not in ("", encoded):
        raise VerificationError("The signature is over something else.")
    try:
        if len(header) > _MAX_HEADER_CHARS:
            raise VerificationError("The signature's header is too long.")
        algorithm, kid = _read_header(header)
        key = next((key for key in keys if key.kid == kid), None)
        if key is None:
            raise UnknownKey("The signature was made with a key that is not in the signer's card.")
        if key.expires and key.expires < at:
            raise VerificationError("The signature was made with a key that had expired.")
        check = _ALGORITHMS.get((algorithm, key.kty, key.crv))
        if check is None:
            raise VerificationError("The signature's `alg` is not EdDSA or ES256 to suit its key.")
        check(key, f"{header}.{encoded}".encode(), _exact(from_b64url(signature)))
    except (ValueError, nacl.exceptions.CryptoError):
        raise VerificationError("The signature does not match what was signed.") from None
    return key


def verify_any(jws: str, readings: Iterable[Json], keys: Sequence[Jwk], at: datetime) -> Jwk:
    """Return the key that signed any one of several forms of a document, or raise."""
    problems = []
    for reading in readings:
        try:
            return verify(jws, canonical(reading), keys, at)
        except UnknownKey:
            raise
        except VerificationError as problem:
            problems.append(problem)
    raise problems[0]


def verify_signed(document: Json, keys: Iterable[Jwk], at: datetime) -> Jwk:
    """Return the key that signed a document whose signature is in `sig`, or raise."""
    return verify(str(document.get("sig")), canonical(without(document, "sig")), keys, at)


@lru_cache(maxsize=1024)
def _read_header(encoded: str) -> tuple[str, str]:
    header = read_object(from_b64url(encoded))
    if "jku" in header or "crit" in header or "kid" not in header:
        raise VerificationError("A signature's header needs a `kid`, and no `jku` or `crit`.")
    return str(header.get("alg")), str(header["kid"])


def _exact(signature: bytes) -> bytes:
    if len(signature) != _SIGNATURE_BYTES:
        raise ValueError("wrong signature length")
    return signature


def _check_ed25519(key: Jwk, signed: bytes, signature: bytes) -> None:
    public = from_b64url(key.x)
    if len(public) != nacl.bindings.crypto_sign_PUBLICKEYBYTES:
        raise ValueError("wrong key length")
    nacl.bindings.crypto_sign_open(signature + signed, public)


def _check_es256(key: Jwk, signed: bytes, signature: bytes) -> None:
    # Few peers use ES256, and cryptography is slow to import.
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric import ec, utils
    from cryptography.hazmat.primitives.hashes import SHA256

    point = b"\x04" + from_b64url(key.x) + from_b64url(key.y or "")
    public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    der = utils.encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
    try:
        public.verify(der, signed, ec.ECDSA(SHA256()))
    except InvalidSignature:
        raise ValueError("wrong signature") from None


_ALGORITHMS = {
    ("EdDSA", "OKP", "Ed25519"): _check_ed25519,
    ("Ed25519", "OKP", "Ed25519"): _check_ed25519,  # RFC 9864's name for the same thing
    ("ES256", "EC", "P-256"): _check_es256,
}
