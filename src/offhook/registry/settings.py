"""The `[registry]` table."""

from typing import Annotated

from msgspec import Meta

from offhook.errors import InputError
from offhook.protocols.atep.card import Email
from offhook.protocols.atep.sentences import caller_hello
from offhook.protocols.atep.values import Url
from offhook.runtime.net.addresses import registrable_domain
from offhook.runtime.numbers import parse_region
from offhook.runtime.settings import PhoneNumber, Table

Count = Annotated[int, Meta(ge=0)]


class RegistrySettings(Table):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    email: Email  # the card's technical contact, which is public
    number: PhoneNumber  # we call from it, and give it as the callback number
    countries: tuple[str, ...] = ()  # whose numbers we call; by default that of `number`
    domains: tuple[str, ...] = ()  # whose cards may apply; by default anyone's
    calls_per_day: Count = 200  # for applicants, all told
    calls_per_domain: Count = 20  # in a day
    testers: tuple[Url, ...] = ()  # the cards of those whose conformance statements we list

    def __post_init__(self) -> None:
        try:
            for country in self.countries:
                parse_region(country)
            for domain in self.domains:
                registrable_domain(domain)
        except InputError as error:
            raise ValueError(str(error)) from None

    @property
    def hello(self) -> str:
        return caller_hello(self.name, self.number)
