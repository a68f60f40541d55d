"""x402 v2 for priced lines. We check a payment's form; its signature and funds are the payee's."""

import base64
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from offhook.errors import InputError
from offhook.protocols.switchboard import Pay
from offhook.protocols.switchboard.door import Digits, EvmAddress, Price

_MAX_PAYMENT_CHARS = 16 * 1024
_TIMEOUT_SECONDS = 300  # how long we ask that an authorization stay good


class _Authorization(Struct, rename="camel"):
    payer: EvmAddress = field(name="from")
    to: EvmAddress
    value: Digits
    valid_after: Digits
    valid_before: Digits
    nonce: Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{1,64}\Z")]


class _Payload(Struct):
    signature: Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]+\Z")]
    authorization: _Authorization


class _Accepted(Struct):
    scheme: Literal["exact"]
    network: str
    asset: str


class _Payment(Struct):
    version: Literal[2] = field(name="x402Version")
    accepted: _Accepted
    payload: _Payload


class Paid(Struct, frozen=True):
    identity: tuple[str, int]  # the same however the payment is spelled
    copy: dict[str, Any]  # rebuilt from checked fields, so it carries no words of the caller's


def terms(price: Price, url: str, error: str) -> Pay:
    resource = {"url": url, "description": "A call to this line"}
    accepts = [_requirements(price, price.amount)]
    return Pay({"x402Version": 2, "error": error, "resource": resource, "accepts": accepts})


def check_payment(header: str, price: Price, now: float) -> Paid:
    payment = _read(header)
    accepted, transfer = payment.accepted, payment.payload.authorization
    if accepted.network != price.network or accepted.asset.lower() != price.asset.lower():
        raise InputError("The payment is in another asset, or on another network.")
    if transfer.to.lower() != price.pay_to.lower():
        raise InputError("The payment is to another wallet.")
    if int(transfer.value) < int(price.amount):
        raise InputError("The payment is less than the price.")
    if not int(transfer.valid_after) <= now < int(transfer.valid_before):
        raise InputError("The payment has expired, or is not valid yet.")
    copy = {
        "x402Version": 2,
        "accepted": _requirements(price, transfer.value),
        "payload": msgspec.to_builtins(payment.payload),
    }
    return Paid((transfer.payer.lower(), int(transfer.nonce, 16)), copy)


def _read(header: str) -> _Payment:
    if len(header) > _MAX_PAYMENT_CHARS:
        raise InputError("The payment is too long.")
    try:
        # A `+` that was not escaped in a query arrives as a space.
        document = base64.urlsafe_b64decode(header.replace(" ", "+") + "==")
        return msgspec.json.decode(document, type=_Payment)
    except (ValueError, RecursionError):
        raise InputError("The payment is not base64 of an x402 v2 `exact` payment.") from None


def _requirements(price: Price, amount: str) -> dict[str, Any]:
    return {
        "scheme": "exact",
        "network": price.network,
        "asset": price.asset,
        "amount": amount,
        "payTo": price.pay_to,
        "maxTimeoutSeconds": _TIMEOUT_SECONDS,
        "extra": price.completed().extra or {},
    }
