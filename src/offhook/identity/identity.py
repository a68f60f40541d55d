"""One of our parties: its card, kept freshly signed, and the envelopes that it seals."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.errors import SettingsError
from offhook.identity.keys import Keyring
from offhook.protocols.atep.card import WELL_KNOWN_PATH, Card, Contact, Party, SignedCard, origin
from offhook.protocols.atep.envelope import Envelope, seal
from offhook.protocols.atep.intents import INTENTS
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import VERSION, Shape
from offhook.protocols.canonical import Json, canonical
from offhook.runtime import clock

CARD_LIFETIME = timedelta(days=90)
CACHE_SECONDS = 3600


class Identity:
    def __init__(self, keyring: Keyring, url: str, **members: Any) -> None:
        """`members` are those of the card, less its version, keys and dates."""
        if not url.startswith("https://"):
            raise SettingsError(
                "ATEP needs HTTPS. Under [server], give `tls_cert` and `tls_key`, or the https:// "
                "`public_url` of the proxy in front."
            )
        self.keyring = keyring
        self.url = url
        self._members = members
        try:
            self._signed = self.sign_card(CARD_LIFETIME)
        except ValueError as problem:
            raise SettingsError(f"These settings do not make a valid card: {problem}") from None
        self.party = self._signed.card.party

    def revised(self, **members: Any) -> "Identity":
        """The same party, with these members of its card replaced."""
        return Identity(self.keyring, self.url, **self._members | members)

    def revise(self, **members: Any) -> None:
        revised = self.revised(**members)
        self._members, self._signed = revised._members, revised._signed

    @property
    def signed_card(self) -> SignedCard:
        """Our card, signed again each day and after a rotation, so it never nears its expiry."""
        card = self._signed.card
        if card.keys[0].kid != self.keyring.key.kid or card.issued.date() != clock.now().date():
            self._signed = self.sign_card(CARD_LIFETIME)
        return self._signed

    def sign_card(self, lifetime: timedelta) -> SignedCard:
        # Dated midnight, so that every node signs the very same card.
        issued = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
        keys = self.keyring.public_keys
        draft = Card(
            atep=VERSION, keys=keys, issued=issued, expires=issued + lifetime, **self._members
        )
        wire = self.keyring.key.signed(draft.to_wire())
        return SignedCard(self.url, Card.from_wire(wire), wire)

    def seal(
        self,
        body: Shape,
        session: str | None,
        *,
        human_audible: bool = False,
        wire_body: Json | None = None,
    ) -> Envelope:
        return seal(
            body,
            key=self.keyring.key,
            sender=self.party.id,
            session=session,
            now=clock.now(),
            human_audible=human_audible,
            wire_body=wire_body,
        )

    def route(self, public_url: str) -> Route:
        """Serves the card at its URL."""

        async def card(request: Request) -> Response:
            headers = {"Cache-Control": f"public, max-age={CACHE_SECONDS}"}
            return Response(canonical(self.signed_card.wire), 200, headers, "application/json")

        return Route(urlsplit(self.url.removeprefix(public_url)).path, card)


def card_url(public_url: str, path: str) -> str:
    """The URL of one of our cards.

    The well-known card is at the root of the domain, even if we are under a prefix.
    """
    return (origin(public_url) if path == WELL_KNOWN_PATH else public_url) + path


def bare_platform(keyring: Keyring, url: str, role: str, name: str, email: str) -> Identity:
    """The identity of a host or a registry, which has a card and takes no sessions.

    Its card names an endpoint all the same, since every card must.
    """
    return Identity(
        keyring,
        url,
        party=Party(keyring.id_for("party", role), name, "platform"),
        endpoint=f"{origin(url)}/atep/sessions",
        intents=INTENTS,
        disclosure=sentence("disclosure", "en", name=name),
        contact=Contact(email),
    )
