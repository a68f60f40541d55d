"""A line's settings and its missed calls, as they cross the wire."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from offhook.protocols.switchboard import Intent

EvmAddress = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]
Digits = Annotated[str, Meta(pattern=r"^[0-9]{1,78}\Z")]  # a uint256

# USDC's name in its contract, which differs by chain. Its version is 2 on each.
_USDC_NAMES = {
    ("eip155:1", "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"): "USD Coin",  # Ethereum
    ("eip155:137", "0x3c499c542cef5e3811e1192ce70d8cc03d5c3359"): "USD Coin",  # Polygon
    ("eip155:8453", "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"): "USD Coin",  # Base
    ("eip155:42161", "0xaf88d065e77c8cc2239327c5edb3a432268e5831"): "USD Coin",  # Arbitrum
    ("eip155:84532", "0x036cbd53842c5426634e7929541ec2318f3dcf7e"): "USDC",  # Base Sepolia
}


class Price(Struct, frozen=True, omit_defaults=True, rename="camel"):
    amount: Digits  # in the asset's smallest unit
    asset: EvmAddress
    network: Annotated[str, Meta(pattern=r"^eip155:[0-9]{1,32}\Z")]
    pay_to: EvmAddress
    extra: dict[str, Any] | None = None

    @property
    def can_settle(self) -> bool:
        """Whether it has the token's EIP-712 `name` and `version`, which a facilitator needs."""
        given = [(self.extra or {}).get(key) for key in ("name", "version")]
        return all(isinstance(each, str) and each for each in given)

    def completed(self) -> "Price":
        """A copy with the token's `name` and `version` filled in, if missing and well known."""
        if name := _USDC_NAMES.get((self.network, self.asset.lower())):
            return structs.replace(self, extra={"name": name, "version": "2"} | (self.extra or {}))
        return self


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
    """A missed call or knock: who called and with what intent. It holds no words."""

    kind: Literal["call", "knock"]
    caller: str = field(name="from")
    handle: str | None
    intent: Intent
    at: str  # RFC 3339, in UTC


class Slip(MissedCall, frozen=True):
    """A missed call's note, opened. Ids rise, so `done=<id>` clears it and all before it."""

    id: int
