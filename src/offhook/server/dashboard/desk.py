"""The front desk: a business's bookings, and what waits for its staff."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from starlette.responses import Response

from offhook.business.business import Business
from offhook.business.calendar import Block, Calendar
from offhook.business.desk import Booking
from offhook.business.quotas import new_reference
from offhook.business.voice.review import ReviewQueue
from offhook.conversation.ongoing import roll_call
from offhook.errors import InputError, UsageError
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import receipt_id
from offhook.runtime import clock
from offhook.server.dashboard import desk_forms
from offhook.server.dashboard.site import PageNotFound, Visit

LATEST = 20
"""Messages, quotes or receipts on the page."""
DAY = timedelta(days=1)
WEEK_DAYS = 7


class Day(NamedTuple):
    date: date
    entries: list[Booking | Block]
    """Earliest first."""


async def choose(visit: Visit) -> Response:
    if len(visit.businesses) == 1:
        return visit.go_to("desk", *visit.businesses)
    return visit.show("businesses.html")


async def page(visit: Visit) -> Response:
    business = _business(visit)
    if "handoffs" in visit.request.query_params:  # a part of the page, asked for every second
        ongoing = await roll_call(business.runtime.bus, [business.key])
        return visit.show("handoffs.html", calls=[c for c in ongoing if c.waits_for_staff])
    return await _show(visit, business, problem=None)


async def act(visit: Visit) -> Response:
    business = _business(visit)
    try:
        told = await desk_forms.perform(business, visit.form)
    except (AtepError, InputError, UsageError) as problem:
        return await _show(visit, business, problem=str(problem))
    day = desk_forms.read_day(visit.form.get("day")) or _day(visit, business)
    return visit.go_to("desk", business.key, day=day, told=told)


async def _show(visit: Visit, business: Business, problem: str | None) -> Response:
    day, calendar = _day(visit, business), business.desk
    week, receipts = None, []
    if isinstance(calendar, Calendar):
        monday = day - day.weekday() * DAY
        week = [await _read(calendar, monday + n * DAY) for n in range(WEEK_DAYS)]
        for entry in week[day.weekday()].entries:
            if isinstance(entry, Booking):
                receipts += await business.archive.receipts(reference=entry.reference, limit=1)
    else:
        receipts = await business.archive.receipts(limit=LATEST)
    return visit.show(
        "desk.html",
        400 if problem else 200,
        business=business,
        day=day,
        today=_today(business),
        a_week=WEEK_DAYS * DAY,
        week=week,
        receipts={receipt_id(receipt): receipt for receipt in receipts},
        reviews=await ReviewQueue(business).waiting(),
        messages=await business.inbox.messages(LATEST),
        quotes=await business.inbox.accepted_quotes(LATEST),
        refused=await business.do_not_call.all(),
        reference=new_reference(),
        problem=problem,
        told=desk_forms.TOLD.get(visit.request.query_params.get("told", "")),
    )


async def _read(calendar: Calendar, day: date) -> Day:
    start = datetime.combine(day, time(), calendar.schedule.zone)
    end = start + DAY
    entries: list[Booking | Block] = [*await calendar.blocks(start, end)]
    entries += await calendar.between(start, end)
    return Day(day, sorted(entries, key=lambda entry: entry.start))


def _business(visit: Visit) -> Business:
    if business := visit.businesses.get(visit.request.path_params["business"]):
        return business
    raise PageNotFound


def _day(visit: Visit, business: Business) -> date:
    return desk_forms.read_day(visit.request.query_params.get("day")) or _today(business)


def _today(business: Business) -> date:
    return clock.now().astimezone(business.zone).date()
