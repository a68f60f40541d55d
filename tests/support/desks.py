"""A clinic and a restaurant, and short ways to ask a desk."""

from datetime import UTC, datetime, time, timedelta

import msgspec

from offhook.business.desk import Booking
from offhook.business.desk.schedule import ScheduleSettings
from offhook.protocols.atep.intents import AvailabilityRequest, Preferences
from offhook.protocols.atep.values import Window
from offhook.runtime import clock

HOUR = timedelta(hours=1)


def settings(**keys):
    usual = {
        "timezone": "UTC",
        "hours": {"daily": "09:00-17:00"},
        "services": [{"id": "visit", "name": "Visit", "minutes": 60}],
    }
    return msgspec.convert(usual | keys, ScheduleSettings)


def restaurant(**keys):
    tables = [{"name": name, "seats": n} for name, n in [("Round", 6), ("Nook", 2), ("Bay", 4)]]
    return settings(**{"services": [], "tables": tables} | keys)


def at(hour, minute=0, *, days=3):
    """A time of day in UTC, some days from now."""
    return datetime.combine(clock.now().date() + timedelta(days), time(hour, minute), UTC)


def booking(reference, start, service="visit", **more):
    return Booking(reference=reference, service=service, start=start, name="Pat Doe", **more)


def asking(start, end, service="visit", count=1000, **preferences):
    return AvailabilityRequest(service, Window(start, end), Preferences(**preferences), count)


async def hold(desk, reference, start, service="visit", seconds=300, **more):
    until = clock.now() + timedelta(seconds=seconds)
    return await desk.hold(booking(reference, start, service, **more), until)


async def book(desk, reference, start, service="visit", **more):
    held = await hold(desk, reference, start, service, **more)
    assert held
    assert await desk.commit(held)
    return held


async def is_free(desk, start, service="visit", **preferences):
    return bool(await desk.availability(asking(start, start, service, **preferences)))
