"""The calendar: a day's bookings, with a panel beside it for one booking, block or form."""

import secrets
from collections import Counter
from contextlib import suppress
from datetime import date
from typing import Any

from starlette.responses import Response

from offhook.business.business import Business
from offhook.business.calendar import Calendar
from offhook.business.desk import Booking
from offhook.business.desk.days import DAY
from offhook.business.desk.hours import local
from offhook.business.desk.schedule import Occupied
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.front_desk import FrontDesk
from offhook.business.quotas import new_reference
from offhook.errors import InputError, UsageError
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import receipt_id
from offhook.runtime import clock
from offhook.server.dashboard.desk import block_form, booking_form, fields, inbox
from offhook.server.dashboard.desk.booking_form import NotSaved
from offhook.server.dashboard.desk.day_layout import PIXELS_AN_HOUR, DayLayout
from offhook.server.dashboard.site import Visit, fingerprint

LATEST_RECEIPTS = 50
WEEK_DAYS = 7


async def choose(visit: Visit) -> Response:
    if len(visit.businesses) == 1:
        return visit.go_to("desk", *visit.businesses)
    counts = {key: await inbox.count_new(business) for key, business in visit.businesses.items()}
    return visit.show("businesses.html", counts=counts)


async def page(visit: Visit, problem: InputError | UsageError | None = None) -> Response:
    business = visit.require_business()
    warnings = await business.warnings()
    if not isinstance(desk := business.desk, ScheduledDesk):
        receipts = await business.archive.receipts(limit=LATEST_RECEIPTS)
        return visit.show(
            "own_desk.html", 400 if problem else 200, receipts=receipts, warnings=warnings
        )
    panel = await _panel(visit, business, desk, problem)
    booking, today = panel.get("booking"), business.schedule.today()
    day = fields.day_if_any(visit.query.get("day"))
    day = day or (business.schedule.days.day_of(booking.start) if booking else today)
    week = [day + (n - day.weekday()) * DAY for n in range(WEEK_DAYS)]
    occupied = await _read_week(business, desk, week)
    layout = DayLayout(business.schedule, day, occupied or [])
    booked = [each.booking for each in occupied or [] if each.booking and each.kind == "booked"]
    references = {each.id for each in layout.entries if each.booking} | {panel.get("reference", "")}
    return visit.show(
        "calendar.html",
        400 if problem else 200,
        layout=layout,
        pixels_an_hour=PIXELS_AN_HOUR,
        unreadable=occupied is None,
        editable=isinstance(desk, Calendar),
        week=week,
        counts=Counter(business.schedule.days.day_of(each.start) for each in booked),
        today=today,
        now=clock.timestamp(),
        a_day=DAY,
        platforms=await business.claims.platforms(references),
        warnings=warnings,
        problem=problem,
        panel=panel,
    )


async def act(visit: Visit) -> Response:
    business, form = visit.require_business(), visit.form
    here: dict[str, object] = {"view": visit.query.get("view")}
    try:
        match form.get("do"):
            case "save":
                booking = await booking_form.save(business, form)
                told = f"{'saved' if form.get('seen') else 'booked'} {fingerprint(booking)}"
                here |= {"booking": booking.reference, "told": told}
                here["day"] = business.schedule.days.day_of(booking.start)
            case "cancel":
                await booking_form.cancel(business, form)
                here |= {"day": visit.query.get("day"), "booking": visit.query.get("booking")}
            case "block":
                here |= {"block": await block_form.save(business, form), "day": form["day"]}
            case "unblock":
                await FrontDesk(business).calendar.unblock(fields.required(form, "id"))
                here["day"] = visit.query.get("day")
            case _:
                await inbox.mark(business, form)
                here |= {"day": visit.query.get("day"), "booking": visit.query.get("booking")}
    except (InputError, UsageError) as problem:
        return await page(visit, problem)
    return visit.go_to("desk", business.key, **here)


async def _read_week(
    business: Business, desk: ScheduledDesk, week: list[date]
) -> list[Occupied] | None:
    """None if the calendar is elsewhere and does not answer, which must not look like free time."""
    days = business.schedule.days
    with suppress(AtepError):
        return await business.ask_desk(desk.occupied(days.span(week[0])[0], days.span(week[-1])[1]))
    return None


async def _panel(
    visit: Visit, business: Business, desk: ScheduledDesk, problem: Exception | None
) -> dict[str, Any]:
    """What the panel shows: its `kind`, which names a template, and that template's values."""
    query, editable = visit.query, isinstance(desk, Calendar)
    typed = problem.values if isinstance(problem, NotSaved) else visit.form
    day = fields.day_if_any(query.get("day")) or business.schedule.today()
    if reference := fields.printable(query.get("booking")):
        panel = await _about_booking(business, desk, reference)
        if (booking := panel["booking"]) and "edit" in query and editable:
            values = typed or booking_form.values_of(business, booking)
            return panel | {"kind": "booking_form", "values": values}
        return panel
    if "new" in query and editable:
        return {"kind": "booking_form", "values": typed or _new_booking(visit, business, day)}
    if query.get("block") == "new" and editable:
        values = typed or {"day": day.isoformat(), "once": secrets.token_hex(8)}
        return {"kind": "block_form", "values": values}
    return {"kind": "block", "id": query["block"]} if "block" in query else {}


def _new_booking(visit: Visit, business: Business, day: date) -> dict[str, str]:
    values = {"reference": new_reference(), "day": day.isoformat(), "tell": "on"}
    if visit.query["new"] == "walk-in":
        now = local(clock.timestamp(), business.zone)
        today = business.schedule.today().isoformat()
        return values | {"name": "Walk-in", "day": today, "start": f"{now:%H:%M}"}
    return values | {name: visit.query.get(name, "") for name in ("start", "provider")}


async def _about_booking(business: Business, desk: ScheduledDesk, reference: str) -> dict[str, Any]:
    booking: Booking | None = None
    kind = "unreadable"
    with suppress(AtepError):
        booking, kind = await business.ask_desk(desk.lookup(reference)), "booking"
    receipts = await business.archive.receipts(reference=reference, limit=1)
    return {
        "kind": kind,
        "reference": reference,
        "booking": booking,
        "seen": booking and booking_form.values_of(business, booking)["seen"],
        "cancelled": await desk.was_cancelled(reference),
        "version": fingerprint(booking),
        "receipt": receipt_id(receipts[0]) if receipts else None,
        "text": await business.customers.text_about(reference),
        "to_ring": await business.inbox.notice_about(reference),
    }
