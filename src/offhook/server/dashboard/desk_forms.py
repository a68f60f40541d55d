"""What staff do by hand. Each action returns a key of `TOLD`, or raises what to tell them."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import date, datetime, time

from offhook.business.business import Business
from offhook.business.calendar import Calendar
from offhook.business.desk import Booking
from offhook.business.do_not_call import typed_domain
from offhook.business.quotas import REFERENCE_ALPHABET, REFERENCE_LENGTH
from offhook.business.voice.review import ReviewQueue
from offhook.errors import InputError, UsageError
from offhook.runtime import clock
from offhook.runtime.numbers import parse_number, region_of

MAX_FIELD_CHARS = 500
YEARS = range(2000, 2200)

TOLD = {
    "booked": "Booked.",
    "cancelled": "Cancelled. Nobody was told, so let them know.",
    "blocked": "That time is blocked. Bookings already made in it stay.",
    "unblocked": "That time is open again.",
    "refused": "That platform's sessions are now refused.",
    "allowed": "That platform may call again.",
    "done": "Approved and done. The caller has gone, so let them know.",
    "agreed": "Approved. The calendar has not answered yet, and will be asked again.",
    "declined": "Declined. The caller has gone, so let them know.",
}

Form = Mapping[str, str]


async def perform(business: Business, form: Form) -> str:
    if any(len(value) > MAX_FIELD_CHARS or "\0" in value for value in form.values()):
        raise InputError(f"A field takes up to {MAX_FIELD_CHARS} characters of text.")
    if (action := _ACTIONS.get(form.get("do", ""))) is None:
        raise InputError("There is no such action.")
    return await action(business, form)


def read_day(typed: str | None) -> date | None:
    try:
        day = date.fromisoformat(typed or "")
    except ValueError:
        return None
    return day if day.year in YEARS else None


async def _book(business: Business, form: Form) -> str:
    """The form carries the reference, so that sending it twice books once."""
    reference, contact = _field(form, "reference"), form.get("contact", "").strip()
    if len(reference) != REFERENCE_LENGTH or set(reference) - set(REFERENCE_ALPHABET):
        raise InputError("Reload the page, and try again.")
    region = region_of(business.settings.numbers[0])
    booking = Booking(
        reference=reference,
        service=_field(form, "service"),
        start=_moment(business, form, "start"),
        name=_field(form, "name"),
        contact=parse_number(contact, region) if contact else None,
        provider=form.get("provider"),
        note=form.get("note"),
    )
    calendar = _calendar(business)
    if not await calendar.commit(booking):
        raise UsageError("Nothing was booked: that time is taken, past or outside your hours.")
    if (booked := await calendar.lookup(reference)) and booked.name != booking.name:
        raise UsageError("Nothing was booked: this form had been sent before. Send it again.")
    return "booked"


async def _cancel(business: Business, form: Form) -> str:
    reference = _field(form, "id")
    await _calendar(business).cancel(reference)
    await business.runtime.store.run(
        lambda tx: business.claims.count_until(tx, reference, clock.now())
    )
    return "cancelled"


async def _block(business: Business, form: Form) -> str:
    start, end = _moment(business, form, "start"), _moment(business, form, "end")
    await _calendar(business).block(start, end, form.get("provider"), form.get("note"))
    return "blocked"


async def _unblock(business: Business, form: Form) -> str:
    await _calendar(business).unblock(_field(form, "id"))
    return "unblocked"


async def _refuse(business: Business, form: Form) -> str:
    await business.do_not_call.add(typed_domain(_field(form, "platform")))
    return "refused"


async def _allow(business: Business, form: Form) -> str:
    await business.do_not_call.remove(_field(form, "id"))
    return "allowed"


async def _approve(business: Business, form: Form) -> str:
    standing = await ReviewQueue(business).approve(_field(form, "id"))
    if standing is None:
        raise UsageError("That request was decided already.")
    if standing == "failed":
        raise UsageError("That can no longer be done. The caller has gone, so let them know.")
    return standing


async def _decline(business: Business, form: Form) -> str:
    if not await ReviewQueue(business).decline(_field(form, "id")):
        raise UsageError("That request was decided already.")
    return "declined"


_ACTIONS: dict[str, Callable[[Business, Form], Awaitable[str]]] = {
    "book": _book,
    "cancel": _cancel,
    "block": _block,
    "unblock": _unblock,
    "refuse": _refuse,
    "allow": _allow,
    "approve": _approve,
    "decline": _decline,
}


def _calendar(business: Business) -> Calendar:
    if not isinstance(business.desk, Calendar):
        raise UsageError("Your bookings are kept in your own system. Change them there.")
    return business.desk


def _field(form: Form, name: str) -> str:
    if not (value := form.get(name, "").strip()):
        raise InputError(f"Fill in the {name}.")
    return value


def _moment(business: Business, form: Form, name: str) -> datetime:
    try:
        day, clock_time = read_day(form.get("day")), time.fromisoformat(_field(form, name))
    except ValueError:
        day = None
    if day is None:
        raise InputError("Give a day like 2030-01-31 and a time like 09:30.")
    moment = datetime.combine(day, clock_time, business.zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise InputError(f"The clocks change that day, so {moment:%H:%M} is skipped or repeated.")
    return moment
