"""In how many of 20 calls a whole booking by voice comes out right at both ends.

Our caller rings our reception over SIP, with no card to find, and each hears the other with the
default models. They have different voices. Nothing else can be run in their place, so the peer's
figure is our goal.
"""

import asyncio
import json
import sys
import tempfile
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from benchmarks.harness import Result
from benchmarks.spoken import assistant
from benchmarks.spoken.people import FIRST_NAMES, LAST_NAMES, SERVICES
from benchmarks.spoken.salon import NUMBER, SALON, settings_in
from offhook.business.calendar import open_calendar
from offhook.calls.report import CallReport
from offhook.calls.tasks import Book, Principal
from offhook.runtime import clock
from offhook.server.configured import open_configured_runtime
from offhook.server.node import open_node
from offhook.testing.child import child_process

CALLS, GOAL, AT_ONCE = 20, 19, 4
FIRST = 20
STAGGER_S = 2.5
CALLERS_VOICE = "en_US-john-medium"


def order(number: int) -> tuple[Book, Principal]:
    zone = ZoneInfo(SALON["desk"]["timezone"])
    day = clock.now().astimezone(zone).date() + timedelta(days=2 + number % 11)
    at = datetime.combine(day, time(9 + number * 5 % 8, 30 * (number % 2)), zone)
    name = f"{FIRST_NAMES[number % len(FIRST_NAMES)]} {LAST_NAMES[number % (len(LAST_NAMES) - 1)]}"
    principal = Principal(name, f"+146355501{10 + number % 90}", id=f"p_{number}")
    return Book(SERVICES[number % len(SERVICES)], at=at), principal


async def measure() -> Result:
    orders = [order(FIRST + number) for number in range(CALLS)]
    with tempfile.TemporaryDirectory() as folder:
        speech = json.dumps({"max_calls": AT_ONCE + 2})
        async with child_process("-m", "benchmarks.spoken.salon", folder, speech) as (address,):
            reports = await _call(Path(folder), address, orders)
        config = settings_in(Path(folder), {})
        async with open_configured_runtime(config) as runtime:
            desk = await open_calendar(runtime, "business", config.business.desk)
            kept = await desk.between(clock.now(), clock.now() + timedelta(days=400))

    right = untrue = 0
    for (task, principal), report in zip(orders, reports, strict=True):
        made = [each for each in kept if (each.start, each.service) == (task.at, task.service)]
        booked, references = len(made) == 1, [each.reference for each in report.outcomes]
        checks = {
            "calendar": booked,
            "report": report.done,
            "name": booked and made[0].name.lower() == principal.name.lower(),
            "number": booked and made[0].contact == principal.contact,
            "reference": booked and references == [made[0].reference],
        }
        right += all(checks.values())
        untrue += report.done and not booked
        if wrong := [name for name, holds in checks.items() if not holds]:
            turns = "".join(f"\n  {turn.speaker}: {turn.text}" for turn in report.transcript)
            print(f"WRONG {wrong}: {made} {references}{turns}", file=sys.stderr)
    details = {
        "calls reported as done that are not in the calendar": untrue,
        "s, the mean length of a call": sum(each.seconds_on_line for each in reports) / CALLS,
    }
    return Result("voice_booking", right, GOAL, f"of {CALLS} calls", right / GOAL, details)


async def _call(
    folder: Path, address: str, orders: list[tuple[Book, Principal]]
) -> list[CallReport]:
    config = assistant.settings_in(folder, {NUMBER: address}, {"voice": CALLERS_VOICE})
    lines = asyncio.Semaphore(AT_ONCE)

    async def call(number: int, task: Book, principal: Principal) -> CallReport:
        await asyncio.sleep(number * STAGGER_S)
        async with lines:
            return await node.caller.call(NUMBER, task, principal=principal)

    async with open_node(config) as node:
        return await asyncio.gather(*(call(number, *each) for number, each in enumerate(orders)))
