"""Settings of the desks that book into another system. Reading them needs no extra."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from offhook.integrations.webhooks import signing_key
from offhook.protocols.atep.values import require
from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.settings import Secret, Table

GOOGLE_TOKEN_URL = "https://oauth2.googleapis.com/token"
_GOOGLE_HOSTS = ("apidata.googleusercontent.com", "calendar.google.com", "www.google.com")


class OutsideSettings(Table):
    url: str
    timeout_seconds: Annotated[float, Meta(gt=0, le=60)] = 10

    def __post_init__(self) -> None:
        _check_url("url", self.url)


class OAuthSettings(Table):
    """What gets an access token without a person present."""

    client_id: str
    client_secret: Secret
    refresh_token: Secret
    token_url: str = GOOGLE_TOKEN_URL

    def __post_init__(self) -> None:
        _check_url("token_url", self.token_url)


class CalDavSettings(OutsideSettings):
    """Bookings go into the calendar at `url`. Providers' own calendars are only read."""

    username: str = ""
    password: Secret = ""
    oauth: OAuthSettings | None = None
    calendar: str | None = None
    """Its name, where `url` is a server or an account that has several."""
    provider_calendars: dict[str, str] = {}  # noqa: RUF012
    all_day_events: Literal["busy", "as-marked"] = "busy"

    def __post_init__(self) -> None:
        super().__post_init__()
        is_google = urlsplit(self.url).hostname in _GOOGLE_HOSTS
        require(
            self.oauth is not None or not is_google,
            "Google takes no password. Give `oauth` in place of `username` and `password`.",
        )
        require(
            bool(self.username) != bool(self.oauth),
            "Give either `username` and `password`, or `oauth`.",
        )
        require(
            is_google or not self.oauth or self.oauth.token_url != GOOGLE_TOKEN_URL,
            "`url` is not Google's, so `oauth` needs that service's `token_url`.",
        )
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
