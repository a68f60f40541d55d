"""The `[business]` table."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from offhook.business.desk.schedule import ScheduleSettings
from offhook.conversation.party import PartySettings
from offhook.protocols.atep.card import (
    WELL_KNOWN_PATH,
    AcceptsAgents,
    HumanAvailable,
    Policies,
    check_disclosure,
)
from offhook.protocols.atep.registry import PlatformCode
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import Text, require
from offhook.runtime.settings import PhoneNumber, Table

Count = Annotated[int, Meta(ge=0)]


class AnswerSettings(Table):
    """A question that callers ask, and the owner's own answer for the reception to say."""

    question: Annotated[str, Meta(min_length=1, max_length=200)]
    answer: Annotated[str, Meta(min_length=1, max_length=500)]


class BusinessSettings(PartySettings):
    numbers: Annotated[tuple[PhoneNumber, ...], Meta(min_length=1)]
    desk: ScheduleSettings
    address: Annotated[str, Meta(min_length=1, max_length=300)] | None = None  # told to callers
    answers: tuple[AnswerSettings, ...] = ()
    disclosure: str | None = None
    platform_code: PlatformCode | None = None  # from a registry; keyed in place of the number
    healthcare: bool = False
    human_available: HumanAvailable = "business_hours"
    staff: str | None = None  # the number or sip: address to which a handoff is put through
    accepts_agents: AcceptsAgents = "yes"
    human_review: Literal["yes", "no"] = "no"  # staff approve each change asked for by voice
    do_not_call_days: Annotated[int, Meta(ge=1, le=3650)] = 30
    expected_response: Text | None = None  # told to whoever leaves a message
    hold_seconds: Annotated[int, Meta(ge=1, le=900)] = 120
    sessions_per_minute: Count = 60  # from one registrable domain
    trusted: tuple[str, ...] = ()  # platforms, by card URL or by domain
    # Anyone can mint a platform, so all those that are not trusted share these:
    stranger_holds: Count | None = None  # by default, to suit the size of the calendar
    stranger_bookings: Count | None = None  # that are yet to take place; by default likewise
    stranger_messages: Count = 200  # a day, with requests for quotes
    # Callers by voice who show a number are counted apart, and may have more bookings:
    voice_bookings: Count | None = None
    voice_per_number: Count = 10  # bookings to come, and again messages a day

    def __post_init__(self) -> None:
        super().__post_init__()
        check_disclosure(self.disclosure_sentence, self.name)
        require(
            not self.healthcare or self.human_available != "never",
            'A healthcare business must offer a person, so `human_available` cannot be "never".',
        )

    @property
    def disclosure_sentence(self) -> str:
        return self.disclosure or sentence("disclosure", self.language, name=self.name)

    def trusts(self, card_url: str) -> bool:
        domain = card_url.removeprefix("https://").removesuffix(WELL_KNOWN_PATH)
        return card_url in self.trusted or domain.lower() in map(str.lower, self.trusted)

    def card_members(self) -> dict[str, Any]:
        return {
            "numbers": self.numbers,
            "services": self.desk.card_services(),
            "hours": self.desk.card_hours(),
            "languages": (self.language,),
            "policies": Policies(
                records_calls=self.records,
                no_record_mode=True,
                human_available=self.human_available,
                accepts_agents=self.accepts_agents,
                no_sales=True,
                retention_days=self.retention_days,
                do_not_call_days=self.do_not_call_days,
            ),
            "disclosure": self.disclosure_sentence,
            "healthcare": self.healthcare,
            "line": self.line and self.line.on_card(),
            "contact": self.contact,
        }
