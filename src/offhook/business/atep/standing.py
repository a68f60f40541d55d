"""Tells whoever holds a receipt what has become of its booking. ATEP itself has no way to ask."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from offhook.business.business import Business
from offhook.conversation.records.description import Appointment
from offhook.conversation.records.standing import (
    LEAVES_A_BOOKING,
    STANDING_PATH,
    BookingStanding,
)
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import Receipt
from offhook.runtime.limits import Rate

QUESTIONS = Rate(30, 60)
"""About one receipt. Each asks the desk, which callers need too."""


async def standing_of(business: Business, receipt: Receipt) -> BookingStanding:
    """What has become of a booking. Raises `AtepError` if the desk cannot say for sure."""
    await business.require_whole_calendar()
    reference = receipt.reference or ""
    if receipt.outcome_channel == "voice":  # the caller wrote down what it heard, in any case
        reference = reference.upper()
    booking = await business.ask_desk(business.desk.lookup(reference))
    if booking is None:
        return BookingStanding(reference, None)
    start = booking.start.astimezone(business.zone)
    now = Appointment(start, booking.duration_minutes, booking.service, booking.provider)
    return BookingStanding(reference, now)


def standing_route(business: Business) -> Route:
    """The route that tells what has become of a receipt's booking.

    A receipt's id is a hash of its text, so only those who have the receipt can know it.
    """

    async def standing(request: Request) -> Response:
        name = request.path_params["receipt"]
        bundle = name.isprintable() and await business.archive.bundle(name, with_log=False)
        receipt = Receipt.from_wire(bundle["receipt"]) if bundle else None
        if receipt is None or receipt.outcome not in LEAVES_A_BOOKING:
            return JSONResponse({"error": "not_found"}, 404)
        try:
            await business.limit("questions", name, QUESTIONS)
            found = await standing_of(business, receipt)
        except AtepError as refusal:
            limited = refusal.code == "rate_limited"
            return JSONResponse({"error": refusal.code}, 429 if limited else 503)
        return JSONResponse(found.to_json(), headers={"Cache-Control": "no-store"})

    return Route(f"{business.endpoint_path}{STANDING_PATH}/{{receipt}}", standing)
