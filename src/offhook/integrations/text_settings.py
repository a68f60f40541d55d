"""The `[business.texts]` table."""

from offhook.errors import InputError
from offhook.integrations.webhooks import signing_key
from offhook.protocols.atep.values import Url, require
from offhook.runtime.numbers import parse_region
from offhook.runtime.settings import PhoneNumber, Secret, Table


class TextSettings(Table):
    """Where texts go: to `url` if it is given, or else through the account in `[twilio]`."""

    url: Url | None = None
    secret: Secret | None = None
    sender: PhoneNumber | None = None  # by default the number in [twilio]
    countries: tuple[str, ...] = ()  # that may be texted, besides the business's own

    def __post_init__(self) -> None:
        require((self.url is None) == (self.secret is None), "give `url` and `secret`, or neither")
        if self.secret is not None:
            signing_key(self.secret)
        try:
            for country in self.countries:
                parse_region(country)
        except InputError as error:
            raise ValueError(f"countries: {error}") from None
