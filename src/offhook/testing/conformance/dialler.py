"""Calls a candidate answerer, judging each handshake on the way to a session."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from offhook.caller.platform import Platform
from offhook.calls.tasks import Principal
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.timeline import Timeline
from offhook.legs.leg import Phone
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.delegation import Caps, Delegation
from offhook.protocols.atep.envelope import Envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.frames import HelloFrame, new_challenge
from offhook.protocols.atep.handshake import STANDARD_PACE_MS
from offhook.protocols.atep.intents import INTENTS
from offhook.protocols.atep.matching import nonce_for
from offhook.protocols.atep.messages import Bind, Bound, CallRef, DelegationAck, Hello, HelloAck
from offhook.protocols.atep.sentences import sentence
from offhook.testing.conformance.findings import Findings
from offhook.testing.conformance.probe import Probe
from offhook.testing.conformance.timed_leg import TimedLeg, other_digits


@dataclass
class Dialler:
    platform: Platform
    phone: Phone
    target: str
    number: str
    card: SignedCard
    principal: Principal
    service: str
    findings: Findings
    lines: asyncio.Semaphore
    bookings: set[str] = field(default_factory=set)
    """The references that we may hold with the candidate, until we know that we do not."""

    @asynccontextmanager
    async def call(self) -> AsyncIterator[tuple[TimedLeg, LiveCall]]:
        async with self.lines:
            line = TimedLeg(await self.phone.dial(self.target, caller_id=self._caller_id))
            async with LiveCall(line, Timeline()) as call:
                yield line, call

    async def hello_for(self, principal: Principal) -> str:
        hello = self.platform.settings.hello(principal.name, principal.contact)
        await self.phone.prepare(hello)
        return hello

    @asynccontextmanager
    async def handshake(
        self, principal: Principal | None = None, wrong: str | None = None
    ) -> AsyncIterator[tuple[Probe, TimedLeg, Envelope]]:
        """Call the candidate, and run the handshake.

        Yields the reply to `bind`, or a refusal of `hello`. `wrong` is "keys" or "heard".
        """
        spoken = await self.hello_for(principal or self.principal)
        probe = Probe(self.platform, self.card, self.findings)
        async with self.call() as (line, call):
            probe.call_id = call.timeline.id
            async with HandshakeDriver(call, "caller", spoken, HelloFrame()) as opening:
                reply = await self._bind(probe, line, opening, wrong)
            yield probe, line, reply

    @asynccontextmanager
    async def bound(
        self, principal: Principal | None = None
    ) -> AsyncIterator[tuple[Probe, TimedLeg]]:
        async with self.handshake(principal) as (probe, line, reply):
            probe.expect("binding", reply, Bound)
            self.findings.check("binding", True)
            yield probe, line

    @asynccontextmanager
    async def session(
        self,
        principal: Principal | None = None,
        scope: tuple[str, ...] = INTENTS,
        caps: Caps | None = None,
    ) -> AsyncIterator[Probe]:
        """Open a session that is bound and delegated, with the call still up."""
        async with self.bound(principal) as (probe, _):
            await self.delegate(probe, principal, scope, caps)
            yield probe

    async def delegate(
        self,
        probe: Probe,
        principal: Principal | None = None,
        scope: tuple[str, ...] = INTENTS,
        caps: Caps | None = None,
    ) -> None:
        probe.delegation = await self.platform.authority.delegate(
            probe.call_id, principal or self.principal, self.card, list(scope), caps or Caps()
        )
        reply = await probe.send(Delegation.from_wire(probe.delegation), probe.delegation)
        if not (ack := probe.expect("messages", reply, DelegationAck)).accepted:
            raise AtepError("declined", f"It refused our delegation. {ack.reason or ''}")

    @property
    def _caller_id(self) -> str:
        settings = self.platform.settings
        return settings.caller_id or settings.callback or self.principal.contact

    async def _bind(
        self, probe: Probe, line: TimedLeg, opening: HandshakeDriver, wrong: str | None
    ) -> Envelope:
        await opening.peer()
        pointer = line.judge_hello(self.findings, line.connected).number
        points_right = pointer is None or pointer in self.card.card.numbers
        self.findings.check("frame", points_right, f"It points to {pointer}, not in its card.")
        info = line.info
        hello = Hello(
            call_ref=CallRef(
                self._caller_id, self.number, info.connected_at, nonce_for(info.call_id)
            ),
            caller_card=self.platform.identity.url,
            challenge=new_challenge(),
            records=self.platform.settings.records,
            language="en",
            intents=INTENTS,
        )
        reply = await probe.send(hello)
        if not isinstance(ack := reply.body, HelloAck):
            return reply
        self._judge_ack(line, ack)
        keyed = other_digits(hello.challenge) if wrong == "keys" else hello.challenge
        opening.challenges(keyed, ack.challenge, STANDARD_PACE_MS)
        try:
            await opening.matched()
        except AtepError as problem:
            raise self.findings.stop("binding", str(problem)) from None
        return await probe.send(
            Bind(other_digits(ack.challenge) if wrong == "heard" else ack.challenge)
        )

    def _judge_ack(self, line: TimedLeg, ack: HelloAck) -> None:
        findings, card = self.findings, self.card.card
        if "healthcare" in findings:
            findings.check(
                "healthcare", card.healthcare and ack.healthcare, "One of them does not."
            )
        if line.gives_words:
            words = line.words(before=line.hello_span[0]).strip()
            whole = words.startswith(card.disclosure) and words.endswith("ATEP.")
            findings.check("hello-words", whole, f"It said: {words}")
            if ack.records and (card.languages or ("en",))[0].startswith("en"):
                announced = words.endswith(f"{sentence('recorded', 'en')} ATEP.")
                findings.check("hello-words", announced, "It records, and does not say so.")
