"""Sends a business's texts: through Twilio, or to the owner's own signed webhook."""

from contextlib import suppress
from functools import partial

import msgspec
import phonenumbers

from offhook.business.inbox import CustomerNotice
from offhook.errors import PeerError, Unreachable, UsageError
from offhook.integrations.text_settings import TextSettings
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.integrations.webhooks import deliver, signing_key
from offhook.legs.dialling import dialable
from offhook.runtime.net.fetch import Fetcher

_DELIVERED = {"delivered": True, "read": True, "undelivered": False, "failed": False}


class WebhookTexts:
    repeats_safely = True  # the receiver drops a `webhook-id` that it has seen

    def __init__(self, fetcher: Fetcher, business: str, home: str, settings: TextSettings) -> None:
        self._fetcher, self._business = fetcher, business
        self._home, self._settings = home, settings

    async def send(self, text_id: str, notice: CustomerNotice, text: str) -> None:
        settings = self._settings
        assert settings.url and settings.secret
        data = {
            "to": _textable(notice.contact, self._home, settings),
            "text": text,
            "reference": notice.reference,
            "outcome": notice.outcome,
        }
        body = msgspec.json.encode({"type": "text", "party": self._business, "data": data})
        await deliver(self._fetcher, settings.url, signing_key(settings.secret), text_id, body)

    async def delivered(self, ticket: str) -> None:
        return None


class TwilioTexts:
    repeats_safely = False

    def __init__(self, account: TwilioSettings, home: str, settings: TextSettings) -> None:
        from offhook.integrations.twilio.calls import TwilioCalls  # an extra

        self._open = partial(TwilioCalls, account)
        self._sender = settings.sender or account.number
        self._home, self._settings = home, settings

    async def send(self, text_id: str, notice: CustomerNotice, text: str) -> str:
        number = _textable(notice.contact, self._home, self._settings)
        async with self._open() as twilio:
            return await twilio.text(number, self._sender, text)

    async def delivered(self, ticket: str) -> bool | None:
        with suppress(PeerError, Unreachable):
            async with self._open() as twilio:
                return _DELIVERED.get(await twilio.text_status(ticket))
        return None


def _textable(contact: str, home: str, settings: TextSettings) -> str:
    """A caller chooses the number, and some numbers abroad pay their owners for each text."""
    number = dialable(contact, home)
    theirs, ours = (
        phonenumbers.region_code_for_number(phonenumbers.parse(each)) for each in (number, home)
    )
    if theirs not in (ours, *map(str.upper, settings.countries)):
        raise UsageError("That number is abroad, in a country that `countries` does not list.")
    return number
