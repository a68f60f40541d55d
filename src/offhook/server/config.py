"""The whole settings file. A role runs if the file has its table.

Nearly every command reads it, so each table comes from a module that loads no HTTP library.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from offhook.business.settings import BusinessSettings
from offhook.caller.settings import CallerSettings
from offhook.conversation.brains.settings import BrainSettings
from offhook.errors import InputError
from offhook.integrations.desk_settings import CalDavSettings, WebhookDeskSettings
from offhook.integrations.hosted import settings as vendors
from offhook.integrations.text_settings import TextSettings
from offhook.integrations.tokens import check_token
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.integrations.webhook_settings import ApprovalSettings, WebhookSettings
from offhook.legs.sip.settings import SipSettings
from offhook.legs.speech_settings import SpeechSettings
from offhook.protocols.atep.card import WELL_KNOWN_PATH, Email
from offhook.protocols.atep.values import Name
from offhook.registry.settings import RegistrySettings
from offhook.runtime.net.addresses import Networks
from offhook.runtime.net.fetch import FetchSettings
from offhook.runtime.net.mail import MailSettings
from offhook.runtime.numbers import parse_region
from offhook.runtime.settings import Secret, Table
from offhook.server.api.settings import ApiSettings
from offhook.switchboard.settings import SwitchboardSettings

DEFAULT_FILE = Path("offhook.toml")
OWN_BUSINESS = "business"
"""The key of the one in `[business]`."""
_OWN_KEYS = (OWN_BUSINESS, "caller", "registry")


class ServerSettings(Table):
    listen: str = "127.0.0.1:8750"
    public_url: str | None = None  # how others reach us, if not at `listen`
    tls_cert: Path | None = None  # leave both out behind a proxy that ends TLS
    tls_key: Path | None = None
    trusted_proxies: tuple[str, ...] = ()  # whose X-Forwarded-For is believed
    metrics: str | None = None  # an address and a port of their own, for Prometheus
    log_format: Literal["text", "json"] = "text"
    drain_seconds: Annotated[int, Meta(ge=0)] = 120  # for calls in progress, after SIGTERM

    def __post_init__(self) -> None:
        self.host_and_port()
        if self.metrics is not None:
            self.host_and_port("metrics")
        Networks(self.trusted_proxies)
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("give both `tls_cert` and `tls_key`, or neither")
        if self.public_url is not None and not _is_base_url(self.public_url):
            raise ValueError('`public_url` must look like "https://calls.example.com"')

    def host_and_port(self, setting: str = "listen") -> tuple[str, int]:
        host, _, port = getattr(self, setting).rpartition(":")
        if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
            raise ValueError(f'`{setting}` must be an address and a port, as in "127.0.0.1:8750"')
        return host.strip("[]"), int(port)

    def url(self, port: int | None = None) -> str:
        """The public URL. `port` is the one that the system chose, if `listen` asked for 0."""
        if self.public_url:
            return self.public_url.rstrip("/")
        host, asked = self.host_and_port()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        host = f"[{host}]" if ":" in host else host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{port or asked}"


class HostSettings(Table):
    """The `[host]` table, for a node that does nothing but host businesses."""

    name: Name | None = None  # by default our host name
    email: Email | None = None  # by default its postmaster


class BusinessTable(BusinessSettings):
    caldav: CalDavSettings | None = None
    webhook_desk: WebhookDeskSettings | None = None
    texts: TextSettings | None = None  # to customers, about their bookings
    staff_emails: tuple[Email, ...] = ()  # told of each booking, change and message
    feed_token: Secret | None = None  # ends the URL of an iCalendar feed of the bookings

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.caldav and self.webhook_desk:
            raise ValueError("give `caldav` or `webhook_desk`, not both")
        if self.feed_token is not None:
            check_token(self.feed_token, "feed_token")


class Config(Table):
    data: Path = Path("state")  # the folder for keys, and for the store unless `database` is set
    database: Secret | None = None  # a PostgreSQL URL
    nats: Secret | None = None  # NATS URLs, between commas; with `database`, nodes act as one
    region: str | None = None  # the country of numbers written without a country code
    trial: bool = False  # reach the businesses that `offhook init` has set up on this machine
    registries: tuple[str, ...] = ()  # base URLs; each learns which numbers we look up
    server: ServerSettings = ServerSettings()
    fetch: FetchSettings = FetchSettings()
    mail: MailSettings | None = None
    switchboard: SwitchboardSettings | None = None
    phone: SipSettings | None = None
    twilio: TwilioSettings | None = None
    speech: SpeechSettings = SpeechSettings()
    brain: BrainSettings = BrainSettings()
    caller: CallerSettings | None = None
    approvals: ApprovalSettings | None = None
    api: ApiSettings | None = None
    webhook: WebhookSettings | None = None  # told of each party's calls, receipts and messages
    business: BusinessTable | None = None  # the one whose domain this is
    businesses: dict[str, BusinessTable] = field(default_factory=dict)  # those hosted here
    host: HostSettings = HostSettings()
    registry: RegistrySettings | None = None
    calle: vendors.CalleSettings | None = None
    vapi: vendors.VapiSettings | None = None
    retell: vendors.RetellSettings | None = None

    def __post_init__(self) -> None:
        if self.database is not None and not self.database.startswith(
            ("postgresql://", "postgres://")
        ):
            raise ValueError(
                '`database` must start with "postgresql://". Leave it out to use SQLite.'
            )
        if self.nats is not None and not self.nats.startswith(("nats://", "tls://")):
            raise ValueError('`nats` must start with "nats://" or "tls://"')
        if self.nats and not self.database:
            raise ValueError("`nats` is for nodes that share a store, so set `database` too")
        if self.region is not None:
            try:
                parse_region(self.region)
            except InputError as error:
                raise ValueError(f"region: {error}") from None
        if not all(url.startswith("https://") and _is_base_url(url) for url in self.registries):
            raise ValueError('each of `registries` must look like "https://registry.example.com"')
        if self.api and not (self.caller or self.all_businesses):
            raise ValueError("[api] needs a [caller] or a [business]")
        if self.twilio and self.phone:
            raise ValueError("give [phone] or [twilio], not both")
        if self.twilio and not self.server.url().startswith("https://"):
            raise ValueError("Twilio needs to reach us: give [server] an https:// `public_url`")
        for key in self.businesses:
            if not re.fullmatch("[a-z0-9][a-z0-9-]{0,62}", key) or key in _OWN_KEYS:
                raise ValueError(f"businesses.{key}: choose a key like `cedar-grove`")
        for business in self.all_businesses.values():
            if business.texts and not (business.texts.url or self.twilio):
                raise ValueError("`texts` needs a `url` and a `secret`, or a [twilio] table")
        numbers = [n for business in self.all_businesses.values() for n in business.numbers]
        if twice := [number for number, count in Counter(numbers).items() if count > 1]:
            raise ValueError(f"{twice[0]} is listed twice, and a number has one card")

    @property
    def hosted(self) -> list[vendors.VendorSettings]:
        """The hosted voice platforms that have a table."""
        return [table for table in (self.calle, self.vapi, self.retell) if table]

    @property
    def all_businesses(self) -> dict[str, BusinessTable]:
        return (
            {OWN_BUSINESS: self.business, **self.businesses} if self.business else self.businesses
        )

    @property
    def uses_telephone(self) -> bool:
        """Whether SIP is needed. A caller with no line dials over it even without a `[phone]`."""
        return bool(self.phone or self.twilio or (self.caller and not self.caller.line))

    def card_path(self, key: str) -> str:
        """The path of a party's card.

        A domain has one well-known card. The others are hosted beside it (ATEP 4.1).
        """
        first = OWN_BUSINESS if self.business else "caller" if self.caller else "registry"
        return WELL_KNOWN_PATH if key == first else f"/atep/cards/{key}.json"


def _is_base_url(text: str) -> bool:
    url = urlsplit(text)
    extras = url.query or url.fragment or url.username
    return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and not extras
