"""Web Push: encrypted to the device (RFC 8291), and signed as ours (VAPID, RFC 8292).

The libraries are slow to import, so they wait for the first device.
"""

import asyncio
from functools import cached_property
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from yarl import URL

from offhook.protocols.signing import b64url, from_b64url
from offhook.protocols.switchboard import Refusal
from offhook.runtime import clock
from offhook.runtime.net.addresses import read_url
from offhook.runtime.net.fetch import Fetcher
from offhook.switchboard.settings import HOUR

_AUTH_BYTES, _POINT_BYTES = 16, 65
_ALERT_BYTES = 1536  # every alert is padded to this, so that a push service learns nothing
_VAPID_SECONDS = 12 * HOUR


class _DeviceKeys(Struct, frozen=True):
    p256dh: str
    auth: str


class PushSubscription(Struct, frozen=True):
    """A browser's PushSubscription."""

    endpoint: Annotated[str, Meta(max_length=2048)]
    keys: _DeviceKeys

    @property
    def service(self) -> str:
        return URL(self.endpoint).host or ""

    def check(self) -> None:
        from cryptography.hazmat.primitives.asymmetric import ec

        require_https(self.endpoint, "subscription.endpoint")
        try:
            point, auth = (
                from_b64url(key.rstrip("=")) for key in (self.keys.p256dh, self.keys.auth)
            )
            ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            point = auth = b""
        if (len(point), len(auth)) != (_POINT_BYTES, _AUTH_BYTES):
            raise Refusal("bad_request", "`subscription.keys` are not a browser's push keys.")


def require_https(url: str, name: str) -> None:
    """Refuse an endpoint that is not HTTPS. The fetcher checks its address at each request."""
    parsed = read_url(url)
    if parsed.scheme != "https" or "@" in parsed.raw_authority:
        raise Refusal("bad_request", f"`{name}` must be an https:// URL with no user name.")


class Pusher:
    def __init__(self, fetcher: Fetcher, seed: bytes, subject: str, keep_seconds: float) -> None:
        self._fetcher, self._seed, self._subject = fetcher, seed, subject
        self._keep_seconds = keep_seconds

    @cached_property
    def public_key(self) -> str:
        """A browser's `applicationServerKey`."""
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return b64url(point)

    @cached_property
    def _key(self) -> Any:
        from cryptography.hazmat.primitives.asymmetric import ec

        scalar = int.from_bytes(self._seed) >> 1  # 255 bits, so below the order of the curve
        return ec.derive_private_key(scalar, ec.SECP256R1())

    async def send(self, subscription: PushSubscription, alert: bytes) -> int:
        """Push a message, and return the push service's status. Raises `Unreachable`."""
        body, headers = await asyncio.to_thread(self._prepare, subscription, alert)
        return (await self._fetcher.request("POST", subscription.endpoint, body, headers)).status

    def _prepare(
        self, subscription: PushSubscription, alert: bytes
    ) -> tuple[bytes, dict[str, str]]:
        from py_vapid import Vapid02  # type: ignore[import-untyped]
        from pywebpush import WebPusher  # type: ignore[import-untyped]

        sealed = WebPusher(msgspec.to_builtins(subscription)).encode(alert.ljust(_ALERT_BYTES))
        claims = {
            "aud": str(URL(subscription.endpoint).origin()),
            "exp": int(clock.timestamp() + _VAPID_SECONDS),
            "sub": self._subject,
        }
        return sealed["body"], {
            **Vapid02(self._key, {"no-strict": True}).sign(claims),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(int(self._keep_seconds)),
            "Urgency": "high",
        }
