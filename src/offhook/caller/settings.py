"""The `[caller]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from offhook.conversation.party import Name, PartySettings
from offhook.protocols.atep.sentences import caller_hello
from offhook.runtime.settings import PhoneNumber, Table


class PrincipalSettings(Table):
    name: Name
    contact: PhoneNumber


class CallerSettings(PartySettings):
    principal: PrincipalSettings | None = None  # for whom we call, unless a call says otherwise
    callback: PhoneNumber | None = None  # spoken in the hello; by default the principal's number
    caller_id: PhoneNumber | None = None  # the number that we dial from; by default the callback
    extensions: tuple[str, ...] = ()  # x-<vendor>-<name> intents that we may ask for
    no_record: bool = False  # ask a business that records calls not to record ours
    # "auto" keys no tones into a menu or a mailbox, and "always" does.
    # "known" keeps "ATEP" and the tones for parties with a card or a frame: outside conformance
    announce: Literal["auto", "always", "known"] = "auto"
    back_off_minutes: Annotated[int, Meta(ge=0)] = 10  # less than 10 is outside conformance

    def disclosure(self, principal: str, contact: str, language: str) -> str:
        """The hello without "ATEP", for someone who is known not to speak it."""
        return self.hello(principal, contact, None, language).removesuffix(" ATEP.")

    def hello(
        self, principal: str, contact: str, session: str | None = None, language: str | None = None
    ) -> str:
        return caller_hello(
            principal,
            self.callback or contact,
            language or self.language,
            records=self.records,
            synthetic_voice=self.synthetic_voice,
            session=session,
        )
