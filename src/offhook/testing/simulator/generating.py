"""Scenarios drawn from a node's own settings: its services, providers, hours and answers."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import cycle, islice
from random import Random
from typing import Any

from offhook.business.desk.schedule import Schedule
from offhook.business.settings import BusinessSettings
from offhook.errors import SettingsError
from offhook.protocols.atep.intents import AvailabilityRequest
from offhook.protocols.atep.values import Window
from offhook.runtime import clock
from offhook.server.config import Config
from offhook.testing.simulator.scenarios import (
    Aside,
    CustomerScenario,
    Enquiry,
    Existing,
    HostScenario,
    MenuLevel,
    Scenarios,
)

SEARCH_DAYS = 21
_NAMES = ("Dana Whitfield", "Luis Ortega", "Priya Nair", "Tom Becker", "Grace Okoye", "Wei Chen")


def generate(settings: Config, count: int, seed: int = 0) -> Scenarios:
    """`count` scenarios for each of the reception and the caller that the settings have."""
    if not (settings.business or settings.caller):
        raise SettingsError("To simulate calls, add a [business] or a [caller] table.")
    random, now = Random(seed), datetime.combine(clock.now().date(), time(10))
    customers: tuple[CustomerScenario, ...] = ()
    if business := settings.business:
        schedule = Schedule(business.desk)
        opening = schedule.next_open(now.replace(tzinfo=schedule.zone)).start
        customers = tuple(islice(_customers(business, opening, random), count))
        now = opening.replace(tzinfo=None)
    hosts = tuple(islice(_hosts(now, random), count if settings.caller else 0))
    return Scenarios(now=now, customer=customers, host=hosts)


def _customers(
    business: BusinessSettings, now: datetime, random: Random
) -> Iterator[CustomerScenario]:
    schedule = Schedule(business.desk)
    window = Window(now + timedelta(2), now + timedelta(SEARCH_DAYS))
    free = {
        service: [
            opening
            for stretch in schedule.stretches(window, now)
            for opening in schedule.openings(AvailabilityRequest(service, window), stretch, ())
        ]
        for service in schedule.services
    }
    services = [schedule.services[each] for each in free if len(free[each]) > 1]
    if not services:
        raise SettingsError(f"Nothing can be booked in the next {SEARCH_DAYS} days.")
    kinds = ("book", "taken", "provider", "move", "price", "cancel", "answer", "message", "person")
    for n, kind in enumerate(cycle(kinds)):
        service = random.choice(services)
        first, second = random.sample(free[service.id], 2)
        one, other = f"{first.start:%Y-%m-%d %H:%M}", f"{second.start:%Y-%m-%d %H:%M}"
        what = {"party": service.seats} if service.seats else {"services": (service.id,)}
        own = {"has": (Existing(service=service.id, at=other),), "knows_reference": n % 2 == 0}
        members: dict[str, Any] = {**what, "when": (one,)}
        if kind == "taken" and first.start.date() != second.start.date():
            members |= {"when": (one, other), "taken": (one,)}
        elif kind == "provider" and first.provider:
            members |= {"provider": first.provider}
        elif kind in ("move", "cancel"):
            members = {"wants": kind, "when": (one,), **own}
            members["knows_reference"] |= business.healthcare
        elif kind == "price" and service.price and not service.seats:
            price = f"{service.price:g}|{service.price:.2f}|{int(service.price):,}"
            members |= {"asks": (Enquiry(say=f"How much is the {service.name}?", hear=price),)}
        elif kind == "answer" and business.answers:
            asked = random.choice(business.answers)
            word = max(asked.answer.split(), key=len).strip(",.?!")
            members = {"wants": "answer", "asks": (Enquiry(say=asked.question, hear=word),)}
        elif kind == "message":
            members = {"wants": "message", "message": "Please call me back tomorrow morning."}
        elif kind == "person":
            members = {"wants": "person", "ends": "staff"}
        else:
            kind = "book"
        yield CustomerScenario(id=f"c{n + 1}", kind=kind, name=random.choice(_NAMES), **members)


def _hosts(now: datetime, random: Random) -> Iterator[HostScenario]:
    deposit = Aside(kind="terms", say="We take a deposit of forty dollars. Is that okay?")
    menu = MenuLevel(say="For directions, press 1. For reservations, press 2.", key="2")
    for n in range(1_000_000):
        day, hour = now.date() + timedelta(random.randint(1, 13)), random.randint(17, 20)
        at, later = f"{day} {hour}:00", f"{day} {hour + 1}:30"
        kinds: dict[str, dict[str, Any]] = {
            "person": {},
            "bot": {"who": "bot", "code": "R4K82"},
            "other time": {"free": (later,), "ends": "not done"},
            "mishears": {"mishears": later, "reads_back": True},
            "deposit approved": {"before": (deposit,), "approves": True},
            "deposit refused": {"before": (deposit,), "ends": "not done"},
            "menu": {"menu": (menu,)},
            "bot with no code": {"who": "bot", "ends": "unknown"},
            "voicemail": {"who": "voicemail", "ends": "not done"},
        }
        kind = [*kinds][n % len(kinds)]
        task = {"task": "book", "service": "table", "party": random.randint(2, 6), "at": at}
        members: dict[str, Any] = {"free": (at,), **kinds[kind]}
        yield HostScenario(id=f"h{n + 1}", kind=kind, task=task, **members)
