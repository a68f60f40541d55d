"""The `[calle]`, `[vapi]` and `[retell]` tables."""

from typing import Annotated, ClassVar

from msgspec import Meta

from offhook.runtime.net.fetch import keeps_secrets
from offhook.runtime.settings import Secret, Table

MIN_SECRET_CHARS = 16


class VendorSettings(Table):
    name: ClassVar[str]  # of its table, its extra, its command and its module
    title: ClassVar[str]

    api_key: Secret
    api_url: str
    webhook_secret: Secret | None = None
    timeout_seconds: Annotated[float, Meta(gt=0, le=600)] = 60  # CALL-E can take 25 to accept
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] = 365
    # These three are the options of `offhook judge`.
    claim: str | None = None
    assume_complete: bool = False
    goal: str | None = None

    def __post_init__(self) -> None:
        if not _is_one_word(self.api_key):
            raise ValueError("`api_key` is empty, or holds a space or a stray character")
        secret = self.webhook_secret
        if secret is not None and not (_is_one_word(secret) and len(secret) >= MIN_SECRET_CHARS):
            raise ValueError(
                f"`webhook_secret` must be at least {MIN_SECRET_CHARS} characters with no space. "
                "Make one with: openssl rand -hex 32"
            )
        if not keeps_secrets(self.api_url):
            raise ValueError("`api_url` must start with https://, since the key is sent to it")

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
