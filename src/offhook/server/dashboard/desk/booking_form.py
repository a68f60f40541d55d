"""The form that makes, moves or edits a booking, and what it says when that cannot be done."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import structs

from offhook.business.business import Business
from offhook.business.calendar import BookingChanged
from offhook.business.desk import Booking
from offhook.business.desk.by_hand import DoesNotFit
from offhook.business.desk.services import MAX_SERVICE_MINUTES
from offhook.business.front_desk import FrontDesk
from offhook.business.quotas import REFERENCE_ALPHABET, REFERENCE_LENGTH, new_reference
from offhook.errors import InputError, UsageError
from offhook.runtime.numbers import parse_number, region_of
from offhook.server.dashboard.desk import fields
from offhook.server.dashboard.desk.fields import Form
from offhook.server.dashboard.desk.times import day_and_time


class OtherTime(NamedTuple):
    value: str
    words: str


class NotSaved(UsageError):
    """The booking could not be saved.

    The form comes back with `values`, other times to choose, and perhaps a way to insist.
    """

    def __init__(
        self, reason: str, values: Form, choices: Sequence[OtherTime] = (), insist: str = ""
    ) -> None:
        super().__init__(reason)
        self.values, self.choices, self.insist = values, choices, insist


def values_of(business: Business, booking: Booking) -> dict[str, str]:
    """The form's fields for a booking. `seen` brings back the whole of it, as it was shown."""
    service = business.schedule.services.get(booking.service)
    usual = service and service.minutes == booking.duration_minutes
    return {
        "reference": booking.reference,
        "seen": msgspec.json.encode(booking).decode(),
        "name": booking.name,
        "contact": booking.contact or "",
        "service": booking.service,
        "day": business.schedule.days.day_of(booking.start).isoformat(),
        "start": f"{booking.start.astimezone(business.zone):%H:%M}",
        "minutes": "" if usual else str(booking.duration_minutes or ""),
        "provider": booking.provider or "",
        "note": booking.note or "",
        "tell": "on",
    }


async def save(business: Business, form: Form) -> Booking:
    desk, saw = FrontDesk(business), _seen(form) if form.get("seen") else None
    wanted = _wanted(business, form, saw)
    insist = form.get("insist") == _slot(wanted)
    try:
        return await desk.save(wanted, saw, tell="tell" in form, insist=insist)
    except DoesNotFit as misfit:
        far_off = wanted.start.year > business.schedule.today().year + 1
        nearest = [] if far_off else await desk.calendar.nearest_free(wanted)
        choices = [_choice(business, each) for each in nearest]
        raise NotSaved(str(misfit), form, choices, _slot(wanted) if misfit.doubt else "") from None
    except BookingChanged as changed:
        if saw is None:
            reason = "This form has made another booking already. Send it again to make this one."
            raise NotSaved(reason, {**form, "reference": new_reference()}) from None
        if changed.now is None:
            raise UsageError("Nothing was saved: this booking has been cancelled.") from None
        shown = values_of(business, saw)
        typed = {name: value for name, value in form.items() if shown.get(name) != value}
        values = values_of(business, changed.now) | typed | {"tell": form.get("tell", "")}
        reason = f"Nothing was saved. {_what_changed(business, saw, changed.now)}"
        raise NotSaved(f"{reason} Check the form, and save again.", values) from None


async def cancel(business: Business, form: Form) -> None:
    desk, saw = FrontDesk(business), _seen(form)
    try:
        await desk.cancel(saw, tell="tell" in form)
    except BookingChanged as changed:
        assert changed.now
        reason = _what_changed(business, saw, changed.now)
        raise UsageError(f"Nothing was cancelled. {reason}") from None


def _seen(form: Form) -> Booking:
    try:
        seen = msgspec.json.decode(form.get("seen", ""), type=Booking)
    except ValueError:
        raise InputError(fields.RELOAD) from None
    if not seen.reference.isprintable() or seen.start.tzinfo is None:
        raise InputError(fields.RELOAD)
    return seen


def _wanted(business: Business, form: Form, saw: Booking | None) -> Booking:
    """A new booking's form carries its reference, so that sending it twice books once."""
    reference = saw.reference if saw else form.get("reference", "")
    if not saw and (len(reference) != REFERENCE_LENGTH or set(reference) - set(REFERENCE_ALPHABET)):
        raise InputError(fields.RELOAD)
    name, service = fields.required(form, "name"), fields.required(form, "service")
    start, provider = _start_and_place(business, form, saw)
    offered = business.schedule.services.get(service)
    return structs.replace(
        saw or Booking(reference=reference, service=service, start=start, name=name),
        service=service,
        start=start,
        name=name,
        contact=_contact(business, form, saw),
        provider=provider,
        duration_minutes=offered.minutes
        if offered and not fields.optional(form, "minutes")
        else fields.whole_number(form, "minutes", MAX_SERVICE_MINUTES),
        note=fields.optional(form, "note"),
    )


def _contact(business: Business, form: Form, saw: Booking | None) -> str | None:
    typed = fields.optional(form, "contact")
    if typed is None or (saw and typed == saw.contact):
        return typed
    return parse_number(typed, region_of(business.settings.numbers[0]))


def _start_and_place(
    business: Business, form: Form, saw: Booking | None
) -> tuple[datetime, str | None]:
    place = fields.optional(form, "provider")
    if chosen := fields.optional(form, "at"):
        when, _, chosen_place = chosen.partition(" ")
        return _read_moment(when), chosen_place or None
    typed = fields.clock_time(form, "start")
    moments = business.schedule.days.moments(fields.day(form), typed)
    if not moments:
        raise InputError(f"The clocks go forward then, so there is no {typed:%H:%M} that night.")
    if len(moments) == 1:
        return moments[0], place
    for each in moments:
        if form.get("insist", "").startswith(each.isoformat()) or (saw and saw.start == each):
            return each, place
    choices = [
        OtherTime(f"{each.isoformat()} {place or ''}", f"{typed:%H:%M}, {which} they go back")
        for each, which in zip(moments, ("before", "after"), strict=True)
    ]
    raise NotSaved(f"The clocks go back, so {typed:%H:%M} comes twice. Which one?", form, choices)


def _read_moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(fields.RELOAD) from None
    if moment.tzinfo is None or moment.year not in fields.YEARS:
        raise InputError(fields.RELOAD)
    return moment


def _slot(booking: Booking) -> str:
    """What staff insist on. If they change any of it, they are asked again."""
    parts = booking.start.isoformat(), booking.duration_minutes, booking.service, booking.provider
    return " ".join(map(str, parts))


def _choice(business: Business, booking: Booking) -> OtherTime:
    value = f"{booking.start.isoformat()} {booking.provider or ''}"
    return OtherTime(value, _when_and_where(business, booking))


def _when_and_where(business: Business, booking: Booking) -> str:
    when = day_and_time(business.schedule, booking.start)
    return f"{when} ({booking.provider})" if booking.provider else when


def _what_changed(business: Business, saw: Booking, now: Booking) -> str:
    was, changed = _when_and_where(business, saw), []
    if (saw.start, saw.provider) != (now.start, now.provider):
        changed.append(f"it was moved from {was} to {_when_and_where(business, now)}")
    for words, before, after in [
        ("service", *(business.schedule.service_name(each.service) for each in (saw, now))),
        ("length", *(f"{each.duration_minutes} minutes" for each in (saw, now))),
        ("name", saw.name, now.name),
        ("number", saw.contact, now.contact),
        ("note", saw.note, now.note),
    ]:
        if before != after:
            changed.append(f"its {words} " + (f"became “{after}”" if after else "was removed"))
    return f"Since you opened this booking, {' and '.join(changed) or 'its terms changed'}."
