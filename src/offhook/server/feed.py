"""A business's bookings as a private iCalendar feed, for a calendar app to subscribe to."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, timedelta

import icalendar
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.business.business import Business
from offhook.business.calendar import Calendar
from offhook.business.desk import Booking
from offhook.conversation.records.ical import printable
from offhook.errors import SettingsError
from offhook.integrations.tokens import is_among
from offhook.runtime import clock

PAST = timedelta(days=30)
AHEAD = timedelta(days=3660)


def feed_route(business: Business, token: str) -> Route:
    """The feed's route. Its token is in the path, since calendar apps send no headers of ours."""
    if not isinstance(desk := business.desk, Calendar):
        raise SettingsError(
            f"`feed_token` needs the built-in desk, and {business.settings.name} keeps its "
            "bookings elsewhere. Subscribe to them there."
        )

    async def feed(request: Request) -> Response:
        if not is_among(request.path_params["token"], [token]):
            return Response("Not Found", 404)
        bookings = await desk.between(clock.now() - PAST, clock.now() + AHEAD)
        body = await asyncio.to_thread(_calendar, business, bookings)
        return Response(body, 200, {"Cache-Control": "private, no-store"}, "text/calendar")

    return Route(f"/feeds/{business.key}/{{token}}.ics", feed)


def _calendar(business: Business, bookings: Iterable[Booking]) -> bytes:
    calendar = icalendar.Calendar()
    calendar.add("VERSION", "2.0")
    calendar.add("PRODID", "-//Offhook//Bookings//EN")
    calendar.add("X-WR-CALNAME", printable(business.settings.name))
    for booking in bookings:
        calendar.add_component(_event(business, booking))
    return bytes(calendar.to_ical())


def _event(business: Business, booking: Booking) -> icalendar.Event:
    """A feed is copied to its app's servers, so a healthcare one says only when, and with whom."""
    event, start = icalendar.Event(), booking.start.astimezone(UTC)
    # Keyed, as a reference is short enough to be found from its plain hash.
    name = business.identity.keyring.id_for("booking", f"{business.key} {booking.reference}")
    event.add("UID", name)
    event.add("DTSTAMP", clock.now())
    event.add("DTSTART", start)
    event.add("DTEND", start + timedelta(minutes=booking.duration_minutes or 0))
    if booking.provider:
        event.add("LOCATION", printable(booking.provider))
    if business.settings.healthcare:
        event.add("SUMMARY", "Appointment")
        return event
    service = business.schedule.services.get(booking.service)
    notes = (f"Reference {booking.reference}", booking.contact, booking.reason, booking.note)
    title = f"{service.name if service else booking.service}: {booking.name}"
    event.add("SUMMARY", printable(title))
    event.add("DESCRIPTION", "\n".join(map(printable, filter(None, notes))))
    return event
