"""Posts to a user's own systems, signed in the Standard Webhooks form.

That form has a verifier in most languages, so a receiver writes no cryptography.
"""

import base64
import hmac

from offhook.errors import Unreachable
from offhook.runtime import clock
from offhook.runtime.net.fetch import Fetcher

SECRET_PREFIX = "whsec_"
MIN_KEY_BYTES = 24
DELIVERY_SECONDS = 15


def signing_key(secret: str) -> bytes:
    """The key in a webhook's secret. Raises ValueError, so a settings table can call it."""
    encoded = secret.strip().removeprefix(SECRET_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < MIN_KEY_BYTES:
        raise ValueError(
            f"`secret` must be at least {MIN_KEY_BYTES} random bytes in base64. "
            "Make one with: openssl rand -base64 32"
        )
    return key


def signed_headers(key: bytes, message_id: str, body: bytes) -> dict[str, str]:
    """The headers for one attempt to post a JSON body. Sign each retry afresh."""
    timestamp = str(int(clock.timestamp()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


async def deliver(fetcher: Fetcher, url: str, key: bytes, message_id: str, body: bytes) -> None:
    """Post to a webhook once. Raises `Unreachable` unless the receiver took it."""
    headers = signed_headers(key, message_id, body)
    reply = await fetcher.own.request("POST", url, body, headers, DELIVERY_SECONDS)
    if not 200 <= reply.status < 300:
        raise Unreachable(f"The webhook answered with status {reply.status}.")
