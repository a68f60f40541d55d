"""A line's settings and its missed calls, as they cross the wire."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from offhook.protocols.switchboard import Intent

EvmAddress = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]
Digits = Annotated[str, Meta(pattern=r"^[0-9]{1,78}\Z")]  # a uint256


class Price(Struct, frozen=True, omit_defaults=True, rename="camel"):
    amount: Digits  # in the asset's smallest unit
    asset: EvmAddress
    network: Annotated[str, Meta(pattern=r"^eip155:[0-9]{1,32}\Z")]
    pay_to: EvmAddress
    extra: dict[str, Any] | None = None


class Listing(Struct, frozen=True):
    name: str
    about: str
    intents: Annotated[tuple[Intent, ...], Meta(min_length=1)] = ("talk",)


class Wake(Struct, frozen=True):
    url: Annotated[str, Meta(max_length=2048)]
    secret: Annotated[str, Meta(min_length=1, max_length=512)]


class Door(Struct, frozen=True, forbid_unknown_fields=True):
    capacity: Annotated[int, Meta(ge=1)] = 1
    web_calls: bool = False
    alert_knocks: bool = True
    strangers: Literal["knock", "ring", "pay", "refuse"] = "knock"
    allow: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    price: Price | None = None
    directory: Listing | None = None
    wake: Wake | None = None


class MissedCall(Struct, frozen=True):
    """Who called and why. Never words: a call that did not connect has none."""

    kind: Literal["call", "knock"]
    caller: str = field(name="from")
    handle: str | None
    intent: Intent
    at: str  # RFC 3339, in UTC


class Slip(MissedCall, frozen=True):
    """A missed call's note, opened. Ids rise, so `done=<id>` clears it and all before it."""

    id: int
