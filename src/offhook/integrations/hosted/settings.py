"""The `[calle]`, `[vapi]` and `[retell]` tables."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta

from offhook.errors import InputError
from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.settings import Secret, Table
from offhook.verdict.formats.fields import zone_named

MIN_SECRET_CHARS = 16


class RecordsSettings(Table):
    """The business's own bookings: a file that is kept up to date, or a calendar's URL."""

    file: Path | None = None
    url: Secret | None = None  # a calendar's private feed has its key in its path
    username: str | None = None
    password: Secret | None = None
    calendar: str | None = None
    dates: Literal["dmy", "mdy"] | None = None

    def __post_init__(self) -> None:
        if (self.file is None) == (self.url is None):
            raise ValueError("give either `file` or `url`")
        if self.url is not None and not keeps_secrets(self.url):
            raise ValueError("`url` must start with https://, and hold no user name or password")


class VendorSettings(Table):
    name: ClassVar[str]  # of its table, its extra, its command and its module
    title: ClassVar[str]

    api_key: Secret
    api_url: str
    webhook_secret: Secret | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 60  # CALL-E can take 25 to accept
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] = 365
    # These are the options of `offhook judge`.
    claim: str | None = None
    assume_complete: bool = False
    goal: str | None = None
    timezone: str | None = None
    records: RecordsSettings | None = None

    def __post_init__(self) -> None:
        if not _is_one_word(self.api_key):
            raise ValueError("`api_key` is empty, or holds a space or a stray character")
        secret = self.webhook_secret
        if secret is not None and not (_is_one_word(secret) and len(secret) >= MIN_SECRET_CHARS):
            raise ValueError(
                f"`webhook_secret` must be at least {MIN_SECRET_CHARS} characters with no space. "
                "Make one with: openssl rand -hex 32"
            )
        try:
            _ = self.zone
        except InputError as error:
            raise ValueError(f"`timezone`: {error}") from None
        if not keeps_secrets(self.api_url):
            raise ValueError("`api_url` must start with https://, since the key is sent to it")

    @property
    def zone(self) -> ZoneInfo | None:
        return zone_named(self.timezone) if self.timezone else None

    @property
    def owner(self) -> str:
        """Whose calls these are in the archive. No business's key has a colon."""
        return f"hosted:{self.name}"


class CalleSettings(VendorSettings):
    name = "calle"
    title = "CALL-E"
    api_url: str = "https://api.heycall-e.com"


class VapiSettings(VendorSettings):
    name = "vapi"
    title = "Vapi"
    api_url: str = "https://api.vapi.ai"


class RetellSettings(VendorSettings):
    name = "retell"
    title = "Retell"
    api_url: str = "https://api.retellai.com"


def _is_one_word(secret: str) -> bool:
    """Anything else cannot go in a header, and the error that said so would quote it."""
    return bool(secret) and all("!" <= character <= "~" for character in secret)
