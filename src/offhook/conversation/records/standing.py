"""What has become of a receipt's booking, and how a caller asks an Offhook business about it."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from offhook.conversation.records.description import Appointment
from offhook.errors import PeerError, Unreachable
from offhook.protocols.atep.receipt import receipt_id
from offhook.protocols.canonical import Json
from offhook.runtime.net.fetch import Fetcher

LEAVES_A_BOOKING = ("booked", "rescheduled")
STANDING_PATH = "/bookings"
"""Comes between the `endpoint` in a business's card and a receipt's id."""
ANSWER_SECONDS = 5
MAX_ANSWER_BYTES = 8192


class BookingStanding(Struct, frozen=True):
    reference: str
    booking: Appointment | None
    """As it is now. None once it is cancelled. It is required, so that `{}` cancels nothing."""

    def to_json(self) -> Json:
        return {"reference": self.reference, "booking": self.booking and self.booking.to_wire()}


async def ask_standing(fetcher: Fetcher, bundle: Json) -> BookingStanding | None:
    """Ask a business what has become of a booking.

    None if the business does not say, as one that runs another implementation will not.
    """
    receipt, card = bundle["receipt"], bundle["cards"].get("answerer")
    if not card:
        return None
    url = f"{card['endpoint']}{STANDING_PATH}/{receipt_id(receipt)}"
    with suppress(Unreachable, PeerError, ValueError):
        reply = await fetcher.request(
            "GET", url, timeout=ANSWER_SECONDS, max_bytes=MAX_ANSWER_BYTES
        )
        standing = msgspec.json.decode(reply.body, type=BookingStanding)
        if reply.status == 200 and standing.reference.upper() == receipt["reference"].upper():
            return standing
    return None
