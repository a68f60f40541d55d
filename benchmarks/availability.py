"""Every opening in a year, for 50 providers with 100,000 bookings, against an empty calendar.

Also gives what a caller usually waits for: five openings, and a hold with its commit.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path

from benchmarks.harness import Result
from offhook.business.calendar import open_calendar
from offhook.business.desk import Booking
from offhook.business.desk.ledger import FOR_GOOD, Page, open_ledger
from offhook.business.desk.schedule import ScheduleSettings
from offhook.business.desk.services import ProviderSettings, ServiceSettings
from offhook.protocols.atep.intents import AvailabilityRequest
from offhook.protocols.atep.values import Window, new_id
from offhook.runtime import clock
from offhook.runtime.context import open_runtime

BOOKINGS = 100_000
RUNS = 7
SETTINGS = ScheduleSettings(
    timezone="America/New_York",
    hours={"mon-fri": "09:00-17:00"},
    services=(ServiceSettings(id="visit", name="Visit", minutes=30),),
    providers=tuple(ProviderSettings(name=f"Provider {n}") for n in range(50)),
)


def search(count: int) -> AvailabilityRequest:
    tomorrow = clock.now() + timedelta(days=1)
    return AvailabilityRequest("visit", Window(tomorrow, tomorrow + timedelta(365)), count=count)


async def median_ms(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


async def measure() -> Result:
    with tempfile.TemporaryDirectory() as data:
        async with open_runtime(Path(data), "https://clinic.example") as runtime:
            desk = await open_calendar(runtime, "clinic", SETTINGS)
            empty = await median_ms(lambda: desk.availability(search(BOOKINGS)))
            openings = await desk.availability(search(BOOKINGS))
            wanted = [
                Booking(
                    reference=new_id("ref"),
                    service="visit",
                    start=opening.start,
                    name="Pat Doe",
                    provider=provider.name,
                    duration_minutes=opening.duration_minutes,
                )
                for opening in openings
                for provider in SETTINGS.providers
            ]
            random.Random(1).shuffle(wanted)

            async def fill(page: Page) -> None:
                for booking in wanted[:BOOKINGS]:
                    await page.put("booked", booking, FOR_GOOD)

            async def book() -> None:
                held = await desk.hold(wanted.pop(), clock.now() + timedelta(minutes=2))
                assert held and await desk.commit(held)

            await (await open_ledger(runtime.store, "clinic")).write(fill)
            details = {
                "ms for five openings": await median_ms(lambda: desk.availability(search(5))),
                "ms to hold and commit": await median_ms(book),
            }
            full = await median_ms(lambda: desk.availability(search(BOOKINGS)))
    return Result("availability", full, empty, "ms to list a year", empty / full, details)
