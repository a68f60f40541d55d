"""Both ends of a priced call, in x402 v2: paying within a budget, and settling what was paid."""

import base64
from typing import Any

import msgspec
from msgspec import Struct

from offhook.errors import InputError, SettingsError, needs_extra
from offhook.protocols.switchboard.door import Price
from offhook.runtime.net.own_service import OwnService

AUTHORIZATION_SECONDS = 300  # the longest that we let a payment stay good


def settleable(price: object) -> object:
    """Complete a line's price, or refuse one that no facilitator would settle."""
    try:
        complete = msgspec.convert(price, Price).completed()
    except msgspec.ValidationError as error:
        raise InputError(f"The price cannot be used: {error}.") from None
    if not complete.can_settle:
        raise InputError(
            'No payment of this price could be settled. Add "extra": {"name": "…", "version": "…"} '
            "with the token's EIP-712 name and version, as text."
        )
    return msgspec.to_builtins(complete)


class Budget:
    """The most that a wallet may pay over all its calls, in the smallest unit of one asset.

    A payment counts once it is signed, because whoever holds it can settle it.
    """

    def __init__(self, wallet_key: str, amount: int, *, asset: str, network: str) -> None:
        with needs_extra("pay", "Paying for a call"):
            from eth_account import Account
            from x402.mechanisms.evm.exact import ExactEvmClientScheme
        try:
            self._scheme = ExactEvmClientScheme(Account.from_key(wallet_key.strip()))
        except ValueError:
            raise SettingsError("A wallet's key is 64 hex digits.") from None
        self.left, self._asset, self._network = amount, asset.lower(), network

    def pay(self, terms: dict[str, Any]) -> str | None:
        """A `PAYMENT-SIGNATURE` for the first offer that the budget covers, if any."""
        from x402.schemas import PaymentRequirements

        offers = terms.get("accepts")
        for offer in offers if isinstance(offers, list) else ():
            try:
                price = msgspec.convert(offer, Price)
                asked = PaymentRequirements.model_validate(offer)
                if asked.scheme != "exact" or not price.can_settle or not self._covers(price):
                    continue
                # The rest of `extra` could ask for a standing allowance in place of one transfer.
                asked.extra = {k: v for k, v in asked.extra.items() if k in ("name", "version")}
                asked.max_timeout_seconds = AUTHORIZATION_SECONDS
                payload = self._scheme.create_payment_payload(asked)
            except ValueError:  # terms that cannot be signed are terms that we do not take
                continue
            self.left -= int(price.amount)
            payment = {"x402Version": 2, "accepted": offer, "payload": payload}
            return base64.b64encode(msgspec.json.encode(payment)).decode()
        return None

    def _covers(self, price: Price) -> bool:
        ours = (price.asset.lower(), price.network) == (self._asset, self._network)
        return ours and int(price.amount) <= self.left


class _Settlement(Struct):
    success: bool


class Facilitator(OwnService):
    """The client of an x402 facilitator. Give its `settle` to an answerer."""

    def __init__(self, url: str, key: str | None = None) -> None:
        super().__init__(url)
        self._key = key

    async def settle(self, paid: dict[str, Any]) -> bool:
        terms = paid.get("accepted")  # which the switchboard rebuilt from the line's own price
        body = {"x402Version": 2, "paymentPayload": paid, "paymentRequirements": terms}
        return self.read(await self.request("settle", body, self._key), _Settlement).success
