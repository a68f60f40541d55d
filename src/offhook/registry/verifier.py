"""Verifies a number by calling it and binding to the card's endpoint (ATEP 4.3)."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from offhook.conversation.atep_client import AtepClient, Progress
from offhook.conversation.binding import complete_binding
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.timeline import Timeline
from offhook.errors import (
    CallEnded,
    OffhookError,
    PeerError,
    Unreachable,
    VerificationError,
)
from offhook.identity.finder import CardFinder
from offhook.identity.identity import Identity
from offhook.legs.leg import KeyHeard, LegEvent, Phone, SpeechStarted
from offhook.protocols.atep import registry as atep
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.frames import HelloFrame, new_challenge
from offhook.protocols.atep.matching import nonce_for
from offhook.protocols.atep.messages import CallRef, Hello, HelloAck, Release
from offhook.registry.settings import RegistrySettings
from offhook.runtime.net.fetch import Fetcher

MAX_CALLS = 8
CALL_SECONDS = 90
"""From dialling, whatever the other side does."""
PROOF_PAUSE_SECONDS = 1.5
"""With no key for this long, no proof is coming."""
RELEASE_SECONDS = 3


class NoAgent(VerificationError):
    """The number answered with no ATEP frame, so its owner may know nothing of ATEP."""


class Verifier:
    def __init__(
        self,
        settings: RegistrySettings,
        identity: Identity,
        finder: CardFinder,
        fetcher: Fetcher,
        phone: Callable[[], Awaitable[Phone]],
    ) -> None:
        self._settings, self._identity, self._phone = settings, identity, phone
        self._finder, self._fetcher = finder, fetcher
        self._lines = asyncio.Semaphore(MAX_CALLS)

    async def card_for(self, number: str, url: str) -> SignedCard:
        """The card as it is now, if it claims the number. Otherwise `VerificationError`."""
        try:
            found = await self._finder.fetch(url)
        except Unreachable:  # with no detail, which would tell a stranger about our network
            raise VerificationError("The card could not be fetched.") from None
        if number not in found.card.numbers:
            raise VerificationError("The card does not list the number.")
        return found

    async def call(self, number: str, found: SignedCard) -> bool:
        """Call the number and bind, or raise `VerificationError`. True if it was also proven.

        `UsageError` means that our own phone cannot make the call.
        """
        phone = await self._phone()
        await phone.prepare(self._settings.hello)
        heard_a_frame = False
        try:
            async with self._lines, asyncio.timeout(CALL_SECONDS):
                leg = await phone.dial(number, caller_id=self._settings.number)
                async with (
                    LiveCall(leg, Timeline()) as call,
                    HandshakeDriver(call, "caller", self._settings.hello, HelloFrame()) as opening,
                ):
                    if frame := await opening.peer():
                        heard_a_frame = True
                        return await self._bind(call, opening, frame, number, found)
        except (Unreachable, CallEnded, TimeoutError, PeerError) as problem:
            if heard_a_frame:
                detail = f" {problem}" if isinstance(problem, PeerError) else ""
                raise VerificationError(f"The call did not bind to the card.{detail}") from None
        raise NoAgent("No ATEP agent answered the number.")

    async def _bind(
        self,
        call: LiveCall,
        opening: HandshakeDriver,
        frame: HelloFrame,
        number: str,
        found: SignedCard,
    ) -> bool:
        if frame.number and frame.number not in found.card.numbers:
            raise VerificationError("The answerer's frame points to a number not in the card.")
        info = call.leg.info
        hello = Hello(
            call_ref=CallRef(
                self._settings.number, number, info.connected_at, nonce_for(info.call_id)
            ),
            caller_card=self._identity.url,
            challenge=new_challenge(),
            records=False,
            language="en",
            intents=self._identity.signed_card.card.intents,
            spoken=opening.hello,
        )
        exchange = AtepClient(self._identity, self._finder, self._fetcher, Progress(peer=found))
        ack = (await exchange.send(hello)).expect(HelloAck)
        await opening.hello_given()
        # Before our challenge: once it was bound, a relay could have the true answerer hang up.
        proof = await _ask_for_proof(call)
        if proof not in (None, atep.proof_frame(found.url)):
            raise VerificationError("Whoever answers the number names another card.")
        await complete_binding(opening, exchange, hello, ack)
        with suppress(OffhookError, TimeoutError):
            async with asyncio.timeout(RELEASE_SECONDS):
                await exchange.send(Release())
        return proof is not None


async def _ask_for_proof(call: LiveCall) -> str | None:
    """None from an answerer that does not know the request."""
    events: asyncio.Queue[LegEvent] = asyncio.Queue()
    call.listeners.append(events.put_nowait)
    keys, speaking = "", False
    for _ in range(atep.PROOF_REQUESTS):
        await call.press(atep.PROOF_REQUEST)
        with suppress(TimeoutError):
            while not (proof := atep.heard_proof(keys)):
                # A leg cannot key while it speaks, and a relay may have set it talking.
                async with asyncio.timeout(None if speaking else PROOF_PAUSE_SECONDS):
                    event = await events.get()
                keys += event.key if isinstance(event, KeyHeard) else ""
                speaking = isinstance(event, SpeechStarted)
            return proof
    if atep.tried_to_prove(keys):
        raise VerificationError("The line spoilt the answerer's proof. Try again.")
    return None
