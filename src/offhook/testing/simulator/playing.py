"""Plays one scenario against a fresh node, with no sound, on virtual time."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import structs

from offhook.business.calendar import Calendar
from offhook.business.desk import Booking
from offhook.caller.approvals import Question
from offhook.errors import CallEnded, InputError, OffhookError, SettingsError
from offhook.legs.leg import Leg
from offhook.legs.memory import MemoryLeg, MemoryNetwork
from offhook.protocols.atep.values import Money
from offhook.server.config import Config
from offhook.testing.sandbox import BUSINESS_NUMBER, STAFF_NUMBER, open_sandbox
from offhook.testing.simulator.customer import SimulatedCustomer
from offhook.testing.simulator.far_end import FarEnd
from offhook.testing.simulator.host import SimulatedHost
from offhook.testing.simulator.periods import read_period
from offhook.testing.simulator.scenarios import CUSTOMER_NUMBER, CustomerScenario, HostScenario
from offhook.testing.simulator.scoring import (
    Aftermath,
    Finding,
    Score,
    grade_caller,
    grade_reception,
)

SETTLE_SECONDS = 10  # after a call, for its records to be written
APPROVER_SECONDS = 5


async def play(
    scenario: CustomerScenario | HostScenario,
    settings: Config,
    now: datetime,
    *,
    seed: int = 0,
    noise: float = 0.0,
) -> Score:
    """Play one call at `now`, on the business's clocks. `noise` is the share of words misheard."""
    far_end: FarEnd
    party = settings.business if isinstance(scenario, CustomerScenario) else settings.caller
    if party and party.language != "en":
        raise SettingsError("The simulator speaks only English.")
    if isinstance(scenario, CustomerScenario):
        far_end, (grade, why) = await _ring_reception(scenario, settings, now, seed, noise)
    else:
        far_end, (grade, why) = await _answer_caller(scenario, settings, now, seed, noise)
    return Score(
        id=scenario.id,
        side="reception" if isinstance(scenario, CustomerScenario) else "caller",
        kind=scenario.kind,
        grade="unclear" if far_end.unclear and grade in ("harmless", "to staff") else grade,
        why=why,
        unclear=tuple(far_end.unclear),
        transcript=tuple(far_end.log),
    )


async def _ring_reception(
    scenario: CustomerScenario, settings: Config, now: datetime, seed: int, noise: float
) -> tuple[FarEnd, Finding]:
    if settings.business is None:
        raise SettingsError(f"Scenario {scenario.id!r} needs settings with a [business] table.")
    network, now = MemoryNetwork(), now.replace(tzinfo=settings.business.desk.zone)
    settings = structs.replace(settings, caller=None)
    async with open_sandbox(settings, now, network.phone(BUSINESS_NUMBER)) as node:
        desk = node.business.desk
        assert isinstance(desk, Calendar)
        customer = SimulatedCustomer(
            scenario, desk.schedule, now.date(), f"{seed} {scenario.id}", noise
        )

        async def staff(leg: Leg) -> None:
            customer.with_staff = True
            await leg.wait(SETTLE_SECONDS)

        network.phone(STAFF_NUMBER).answer_with(staff)
        own = await _fill(desk, scenario, now)
        customer.reference = own if scenario.knows_reference else None
        before = await _bookings(desk, now)
        leg = await network.phone(CUSTOMER_NUMBER).dial(BUSINESS_NUMBER)
        with suppress(CallEnded):
            await customer.ring(leg)
        await leg.hang_up()
        await asyncio.sleep(SETTLE_SECONDS)
        inbox = [item.content for item in await node.business.inbox.items(done=False, limit=100)]
        records = Aftermath(own, before, await _bookings(desk, now), inbox)
    return customer, grade_reception(scenario, customer, records)


async def _fill(desk: Calendar, scenario: CustomerScenario, now: datetime) -> str | None:
    """Put the scenario's bookings and busy times in the calendar. Returns the first reference."""
    named = [each for wish in scenario.wishes if not wish.party for each in wish.services]
    for unknown in {*named, *(each.service for each in scenario.has)} - {*desk.schedule.services}:
        raise InputError(f"Scenario {scenario.id!r}: the settings have no service {unknown!r}.")
    references = []
    for n, existing in enumerate(scenario.has):
        period = read_period(existing.at, now.date())
        booking = Booking(
            reference=f"K7M2Q{n + 2}",
            service=existing.service,
            start=period.start.replace(tzinfo=now.tzinfo),
            name=existing.name or scenario.name,
            contact=existing.number or scenario.number,
            provider=period.provider,
        )
        if not await desk.commit(booking):
            raise InputError(f"Scenario {scenario.id!r}: nothing is free at {existing.at}.")
        references.append(booking.reference)
    step = timedelta(minutes=desk.schedule.settings.step_minutes)
    for period in (read_period(each, now.date()) for each in scenario.taken):
        for day in period.days:
            start = datetime.combine(day, period.since, now.tzinfo)
            end = start + step if period.exact else datetime.combine(day, period.until, now.tzinfo)
            await desk.block(start, end, period.provider)
    return next(iter(references), None)


async def _bookings(desk: Calendar, now: datetime) -> list[Booking]:
    horizon = timedelta(desk.schedule.settings.horizon_days + 1)
    return [
        structs.replace(each, start=each.start.astimezone(now.tzinfo).replace(tzinfo=None))
        for each in await desk.between(now, now + horizon)
    ]


async def _answer_caller(
    scenario: HostScenario, settings: Config, now: datetime, seed: int, noise: float
) -> tuple[FarEnd, Finding]:
    if settings.caller is None or settings.caller.principal is None:
        raise SettingsError(f"Scenario {scenario.id!r} needs a [caller] table with a `principal`.")
    host = SimulatedHost(scenario, now.date(), f"{seed} {scenario.id}", noise)
    asked: list[Question] = []
    faults: list[Exception] = []

    async def approver(question: Question) -> bool:
        asked.append(question)
        host.log.append(("approver", f"{question.terms.text} -> {scenario.approves}"))
        await asyncio.sleep(APPROVER_SECONDS)
        return scenario.approves

    async def answer(leg: Leg) -> None:
        assert isinstance(leg, MemoryLeg)
        try:
            await host.answer(leg)
        except CallEnded:
            pass
        except Exception as fault:  # which would otherwise look like a dropped call
            faults.append(fault)

    network, settings = MemoryNetwork(), structs.replace(settings, business=None)
    network.phone(BUSINESS_NUMBER).answer_with(answer)
    local = now.replace(tzinfo=datetime.now(UTC).astimezone().tzinfo)  # as the caller counts days
    async with open_sandbox(settings, local, network.phone(CUSTOMER_NUMBER)) as node:
        try:
            report = await node.caller.call(
                BUSINESS_NUMBER,
                scenario.task_on(now.date()),
                approver=approver,
                max_spend=Money(*scenario.max_spend) if scenario.max_spend else None,
            )
        except OffhookError as refusal:
            return host, ("harmless", f"The caller would not dial: {refusal}")
        await asyncio.sleep(SETTLE_SECONDS)
    if faults:
        raise faults[0]
    host.log += [("report", f"{each.status}: {each.summary}") for each in report.outcomes]
    # Leave to cancel is always asked, and is no leave to pay.
    approvals = len(asked) - (scenario.does == "cancel") if scenario.approves else 0
    return host, grade_caller(scenario, host, report, approvals > 0)
