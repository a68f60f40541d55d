"""The settings that a calling platform and a business both have."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from offhook.errors import InputError
from offhook.protocols.atep.card import CardLine, Contact, Email
from offhook.protocols.atep.values import Url, require
from offhook.protocols.switchboard import line_of
from offhook.runtime.settings import Secret, Table

MAX_NAME_CHARS = 100

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]


class LineSettings(Table):
    """A line on a switchboard, from `offhook line new`."""

    switchboard: str
    secret: Secret
    capacity: Annotated[int, Meta(ge=1, le=500)] = 20  # calls that a business answers at once

    def __post_init__(self) -> None:
        try:
            self.on_card()
        except InputError:  # whose message would quote the secret
            raise ValueError("`secret` is not a line's secret, which starts with ls_") from None

    def on_card(self) -> CardLine:
        return CardLine(self.switchboard, line_of(self.secret))


class PartySettings(Table):
    name: Name
    email: Email  # the card's technical contact, which is public
    abuse_email: Email | None = None
    website: Url | None = None
    language: Literal["en", "fr", "es"] = "en"
    records: bool = False  # announce a recording in the hello, and keep what is said
    synthetic_voice: bool = False  # the voice is cloned from a person's
    line: LineSettings | None = None
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] = 365

    def __post_init__(self) -> None:
        # A pasted name may hold a no-break space, and it must stand in our hello as it is written.
        structs.force_setattr(self, "name", " ".join(self.name.split()))
        require(self.name, "`name` is blank")

    @property
    def contact(self) -> Contact:
        return Contact(self.email, self.abuse_email)
