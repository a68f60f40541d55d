"""The form that blocks time."""

from datetime import date, datetime, timedelta

from offhook.business.business import Business
from offhook.business.desk.days import DAY
from offhook.business.desk.hours import local
from offhook.business.front_desk import FrontDesk
from offhook.errors import InputError
from offhook.server.dashboard.desk import fields
from offhook.server.dashboard.desk.fields import Form

LONGEST_OVERNIGHT = timedelta(hours=16)
"""From 10:00 until 09:00 is more likely a slip than a block of 23 hours."""


async def save(business: Business, form: Form) -> str:
    """Block the time, and return the block's id. Sending the form twice blocks once."""
    calendar, day = FrontDesk(business).calendar, fields.day(form)
    start, end = _span(business, form, day)
    place, note = fields.optional(form, "provider"), fields.optional(form, "note")
    block_id = f"blk_{fields.required(form, 'once')}_{start.timestamp():.0f}_{end.timestamp():.0f}"
    return await calendar.block(start, end, place, note, block_id=f"{block_id}_{place or ''}")


def _span(business: Business, form: Form, day: date) -> tuple[datetime, datetime]:
    """With no times, it is the whole day. A time that comes twice is taken to block the most."""
    days = business.schedule.days
    first, last = (local(second, business.zone) for second in days.span(day))
    start = _moments(business, form, "start", day)[0] if form.get("start") else first
    end = _moments(business, form, "end", day)[-1] if form.get("end") else last
    if end <= start and form.get("end"):
        end = _moments(business, form, "end", day + DAY)[-1]
        if end - start > LONGEST_OVERNIGHT:
            raise InputError("The end must come after the start.")
    return start, end


def _moments(business: Business, form: Form, name: str, day: date) -> list[datetime]:
    typed = fields.clock_time(form, name)
    if moments := business.schedule.days.moments(day, typed, ending=name == "end"):
        return moments
    raise InputError(f"The clocks go forward then, so there is no {typed:%H:%M} that night.")
