"""What a business offers, at what price and on what terms, and who or what provides it."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from msgspec import Meta, structs

from offhook.business.desk.hours import DAY_MINUTES, TypedHours, read_closed, read_week
from offhook.protocols.atep.card import Reason, Service
from offhook.protocols.atep.values import Id, Money, Name, Terms, Text, require
from offhook.runtime.settings import Table

MAX_SERVICE_MINUTES = DAY_MINUTES
MAX_SEATS = 100
MAX_AMOUNT = 10**9

Seats = Annotated[int, Meta(ge=1, le=MAX_SEATS)]
Amount = Annotated[float, Meta(ge=0, le=MAX_AMOUNT)]

_PARTY = re.compile(r"table-([1-9][0-9]*)")


class ServiceSettings(Table):
    id: Id
    name: Name
    minutes: Annotated[int, Meta(ge=1, le=MAX_SERVICE_MINUTES)]
    reasons: dict[Id, Name] = {}  # noqa: RUF012
    instructions: Text | None = None
    price: Amount | None = None
    includes: tuple[Text, ...] = ()
    excludes: tuple[Text, ...] = ()
    cancellation_fee: Amount = 0
    reschedule_fee: Amount = 0
    cutoff_hours: Annotated[float, Meta(gt=0, le=366 * 24)] | None = None
    seats: Seats | None = None

    def __post_init__(self) -> None:
        require(
            self.price is not None or not (self.includes or self.excludes),
            f"Service {self.id!r} says what its price covers, so give it a `price`.",
        )
        require(
            self.cancellation_fee or self.reschedule_fee or not self.cutoff_hours,
            f"Service {self.id!r} has `cutoff_hours`, so give it a `cancellation_fee` "
            "or a `reschedule_fee`.",
        )

    def on_card(self) -> Service:
        reasons = tuple(Reason(*reason) for reason in self.reasons.items())
        return Service(self.id, self.name, self.minutes, reasons)

    def late_terms(self, doing: str, amount: float, currency: str | None) -> Terms | None:
        if not amount or not currency:
            return None
        fee = Money(amount, currency)
        late = f" with less than {self.cutoff_hours:g} hours' notice" if self.cutoff_hours else ""
        return Terms(f"{doing}{late} costs {fee}.", fee)


class ProviderSettings(Table):
    """A person or room that takes one booking at a time: for every service, unless it says."""

    name: Name
    services: Annotated[tuple[Id, ...], Meta(min_length=1)] | None = None
    hours: TypedHours | None = None
    closed: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.hours is not None:
            read_week(self.hours)
        read_closed(self.closed)

    def provides(self, service: ServiceSettings) -> bool:
        return self.services is None or service.id in self.services


class TableSettings(Table):
    name: Name
    seats: Seats


_ANY_TABLE = ServiceSettings(id="table", name="Table", minutes=90)


def with_party_sizes(services: Sequence[ServiceSettings], largest: int) -> list[ServiceSettings]:
    """The services, with one added for each size of party.

    ATEP has no party size, so each size is a service, modelled on the one named `table`.
    """
    given = {service.id: service for service in services}
    model = given.pop(_ANY_TABLE.id, _ANY_TABLE)
    require(model.seats is None, "Service 'table' stands for every size, so remove its `seats`.")
    sizes = {
        f"table-{n}": structs.replace(model, id=f"table-{n}", name=f"{model.name} for {n}", seats=n)
        for n in range(1, largest + 1)
    }
    for service in given.values():
        party = _PARTY.fullmatch(service.id)
        seats = int(party[1]) if party else service.seats
        if seats is None:
            raise ValueError(f"Service {service.id!r} needs `seats`: the size of its party.")
        require(
            service.seats in (None, seats),
            f"Service {service.id!r} is for {seats} people, so remove its `seats`.",
        )
        require(
            seats <= largest,
            f"Service {service.id!r} seats {seats}, but the largest of `tables` seats {largest}.",
        )
        sizes[service.id] = structs.replace(service, seats=seats)
    return list(sizes.values())


def name_key(name: str) -> str:
    return " ".join(name.casefold().split())


def require_distinct(key: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        require(name_key(name), f"One of `{key}` has a blank name. Give it one.")
        require(name_key(name) not in seen, f"`{key}` has {name!r} twice. Rename one of them.")
        seen.add(name_key(name))
