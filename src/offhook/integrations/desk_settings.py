"""Settings of the desks that book into another system. Reading them needs no extra."""

from typing import Annotated

from msgspec import Meta

from offhook.integrations.webhooks import signing_key
from offhook.protocols.atep.values import require
from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.settings import Secret, Table


class OutsideSettings(Table):
    url: str
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = 10

    def __post_init__(self) -> None:
        _check_url("url", self.url)


class CalDavSettings(OutsideSettings):
    """Bookings go into the calendar at `url`. Providers' own calendars are only read."""

    username: str
    password: Secret
    provider_calendars: dict[str, str] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        super().__post_init__()
        for url in self.provider_calendars.values():
            _check_url("provider_calendars", url)


class WebhookDeskSettings(OutsideSettings):
    secret: Secret

    def __post_init__(self) -> None:
        super().__post_init__()
        signing_key(self.secret)


def _check_url(key: str, url: str) -> None:
    require(
        keeps_secrets(url),
        f"`{key}` must start with https://, or http:// for a server on this machine, "
        "and hold no user name or password.",
    )
