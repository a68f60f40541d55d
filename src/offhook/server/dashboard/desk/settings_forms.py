"""The owner's forms. Each changes the week's hours, or one item of a list in the settings."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, get_args

from offhook.business.business import Business
from offhook.business.calendar import Calendar
from offhook.business.desk.hours import DAY_MINUTES, TypedHours, read_week
from offhook.business.desk.services import MAX_AMOUNT, MAX_SEATS, MAX_SERVICE_MINUTES, name_key
from offhook.business.edits import EditedPart, Parts
from offhook.errors import InputError, UsageError
from offhook.protocols.atep.values import Day
from offhook.runtime.searching import folded
from offhook.runtime.store import Transaction
from offhook.server.dashboard.desk import fields
from offhook.server.dashboard.desk.fields import Form
from offhook.server.dashboard.site import fingerprint

WEEKDAYS: tuple[str, ...] = get_args(Day)
MAX_QUESTION_CHARS = 200
MAX_SLUG_CHARS = 40

Item = dict[str, Any]


class EditIsStale(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "Nothing was saved: someone has just changed this. Here it is as it is now."
        )


def key_of(item: Item | str) -> str:
    if isinstance(item, str):
        return item
    return str(item.get("id") or item.get("name") or item["question"])


def hours_by_day(hours: TypedHours) -> dict[str, str]:
    """Each weekday's ranges, as the form shows them. A closed day's are blank."""
    return {
        day: ", ".join(f"{_clock(opens)}-{_clock(closes)}" for opens, closes in shifts)
        for day, shifts in zip(WEEKDAYS, read_week(hours), strict=True)
    }


async def save(business: Business, form: Form) -> None:
    part = next((part for part in _READERS if part == form.get("part")), None)

    async def edit(tx: Transaction, parts: Parts) -> Parts:
        if part:
            return await _edit_list(tx, business, form, part, parts)
        hours = _hours(form)
        if hours != parts["hours"] and form.get("seen") != fingerprint(parts["hours"]):
            raise EditIsStale
        return {"hours": hours}

    await business.edits.change(edit)


async def _edit_list(
    tx: Transaction, business: Business, form: Form, part: EditedPart, parts: Parts
) -> Parts:
    items, key = parts[part], form.get("key")
    old = next((item for item in items if key_of(item) == key), None)
    new = None if form.get("do") == "remove" else _READERS[part](form, old or {}, parts)
    if new == old or (old is None and new in items):  # as when a form is sent twice
        return {}
    if new in items:
        raise InputError("There is one just like that already.")
    if key and form.get("seen") != fingerprint(old):
        raise EditIsStale
    edited = [new if item is old else item for item in items] if old else [*items, new]
    changed: Parts = {part: [item for item in edited if item is not None]}
    if part == "services":
        changed["providers"] = list(_providing(parts["providers"], old, new))
    if old and part in ("services", "providers", "tables"):
        await _carry_bookings(tx, business, part, old, new)
    return changed


async def _carry_bookings(
    tx: Transaction, business: Business, part: EditedPart, old: Item, new: Item | None
) -> None:
    """Bookings follow a new name, and keep what they need from being removed."""
    if not isinstance(calendar := business.desk, Calendar):
        return
    if new is None:
        member = "service" if part == "services" else "provider"
        theirs = [b for b in await calendar.upcoming(tx) if getattr(b, member) == key_of(old)]
        if theirs:
            many = f"{len(theirs)} bookings" if len(theirs) > 1 else "a booking"
            raise UsageError(f"{old['name']} has {many} to come. Move or cancel those first.")
    elif part != "services" and old["name"] != new["name"]:
        await calendar.rename(tx, old["name"], new["name"])


def _providing(providers: list[Item], old: Item | None, new: Item | None) -> Iterator[Item]:
    """A removed service leaves each provider's list. One that nobody would provide joins them."""
    nobody_would = all("services" in provider for provider in providers)
    for provider in providers:
        services = provider.get("services")
        if services and old and not new:
            services = [each for each in services if each != old["id"]]
            if not services:
                raise UsageError(f"{provider['name']} does nothing else. Change that first.")
        elif services and new and not old and nobody_would:
            services = [*services, new["id"]]
        yield _updated(provider, services=services)


def _hours(form: Form) -> dict[str, str]:
    hours = {day: typed for day in WEEKDAYS if (typed := fields.optional(form, day))}
    if not hours:
        raise InputError("Give the hours of at least one day.")
    return hours


def _closed_days(form: Form, old: Item, parts: Parts) -> str:
    first = fields.day(form, "first")
    last = fields.day(form, "last") if form.get("last") else first
    return str(first) if first == last else f"{first} to {last}"


def _service(form: Form, old: Item, parts: Parts) -> Item:
    name = fields.required(form, "name")
    namesake = next((s for s in parts["services"] if name_key(s["name"]) == name_key(name)), None)
    service_id = old.get("id") or (namesake["id"] if namesake else _new_id(form, name, parts))
    return _updated(
        old,
        id=service_id,
        name=name,
        minutes=fields.whole_number(form, "minutes", MAX_SERVICE_MINUTES),
        seats=fields.whole_number(form, "seats", MAX_SEATS) if form.get("seats") else None,
        price=_price(form),
        instructions=fields.optional(form, "instructions"),
    )


def _new_id(form: Form, name: str, parts: Parts) -> str:
    """With tables, the service that has no seats of its own stands for every size of party."""
    if parts["tables"] and not form.get("seats"):
        return "table"
    slug = "-".join(re.findall("[a-z0-9]+", folded(name)))[:MAX_SLUG_CHARS] or "service"
    taken = {service["id"] for service in parts["services"]}
    names = (f"{slug}-{n}" if n > 1 else slug for n in count(1))
    return next(each for each in names if each not in taken)


def _price(form: Form) -> float | None:
    if (typed := fields.optional(form, "price")) is None:
        return None
    if not re.fullmatch(r"[0-9]+([.,][0-9]{1,2})?", typed):
        raise InputError("Give the price as a number, such as 45 or 45.50.")
    if (price := float(typed.replace(",", "."))) > MAX_AMOUNT:
        raise InputError("That price is too high.")
    return price


def _provider(form: Form, old: Item, parts: Parts) -> Item:
    every = [service["id"] for service in parts["services"]]
    theirs = [service for service in every if f"does {service}" in form]
    if every and not theirs:
        raise InputError("Tick at least one service.")
    days_off = (each.strip() for each in form.get("closed", "").split(","))
    return _updated(
        old,
        name=fields.required(form, "name"),
        services=None if theirs == every else theirs,
        hours=_hours(form) if any(fields.optional(form, day) for day in WEEKDAYS) else None,
        closed=list(filter(None, days_off)) or None,
    )


def _table(form: Form, old: Item, parts: Parts) -> Item:
    seats = fields.whole_number(form, "seats", MAX_SEATS)
    return {"name": fields.required(form, "name"), "seats": seats}


def _answer(form: Form, old: Item, parts: Parts) -> Item:
    question = fields.required(form, "question")
    if len(question) > MAX_QUESTION_CHARS:
        raise InputError(f"A question takes up to {MAX_QUESTION_CHARS} characters.")
    new = _updated(old, question=question, answer=fields.required(form, "answer"))
    if any(each["question"] == question and each not in (old, new) for each in parts["answers"]):
        raise InputError("That question has an answer already. Change that one.")
    return new


_READERS: dict[EditedPart, Callable[[Form, Item, Parts], Any]] = {
    "closed": _closed_days,
    "services": _service,
    "providers": _provider,
    "tables": _table,
    "answers": _answer,
}


def _updated(item: Item, **members: object) -> Item:
    """What the form has no field for, such as a fee, stays."""
    return {name: value for name, value in (item | members).items() if value is not None}


def _clock(minutes: int) -> str:
    minutes -= DAY_MINUTES * (minutes > DAY_MINUTES)
    return f"{minutes // 60:02}:{minutes % 60:02}"
