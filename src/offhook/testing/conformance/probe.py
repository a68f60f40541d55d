"""The tester's end of one session with a candidate answerer. It can send anything."""

import asyncio
from typing import TypeVar
from urllib.parse import quote

from offhook.caller.platform import Platform
from offhook.errors import VerificationError
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.envelope import MAX_ENVELOPE_BYTES, Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.intents import HandoffRequest
from offhook.protocols.atep.messages import Intent, Result, Working
from offhook.protocols.atep.session import REPLY_LIMIT_S
from offhook.protocols.atep.values import Shape
from offhook.protocols.canonical import Json, canonical
from offhook.runtime import clock
from offhook.testing.conformance.findings import Findings, Untestable
from offhook.testing.conformance.timed_leg import TRANSIT_S

REQUEST_SECONDS = 20
"""Far past the limit, so that a slow candidate fails that rule and no other."""
WORKING_SECONDS = 60
POLL_SECONDS = (0.05, 5.0)
LAWFUL_REFUSALS = ("rate_limited", "do_not_call", "needs_human", "not_available", "declined")

Body = TypeVar("Body", bound=Shape)


def says(reply: Envelope) -> str:
    """An error's code, a result's outcome, or else the type of the message."""
    if isinstance(reply.body, Result):
        return str(reply.body.response.get("outcome", "result"))
    if isinstance(reply.body, HandoffRequest):
        return "needs_human"
    return reply.body.code if isinstance(reply.body, Error) else reply.type


class Probe:
    def __init__(self, platform: Platform, card: SignedCard, findings: Findings) -> None:
        self._identity, self._fetcher = platform.identity, platform.runtime.fetcher
        self._card, self._findings = card.card, findings
        self._asked: str | None = None
        self.session: str | None = None
        self.log: list[Envelope] = []
        self.delegation: Json = {}
        self.call_id = ""
        """Our own name for the call, by which its delegation is revoked."""

    def seal(self, body: Shape, wire_body: Json | None = None) -> Envelope:
        return self._identity.seal(body, self.session, wire_body=wire_body)

    async def send(self, body: Shape, wire_body: Json | None = None) -> Envelope:
        request = self.seal(body, wire_body)
        reply = await self.post(request.wire)
        self.log += [request, reply]
        if isinstance(body, Intent):
            self._asked = body.intent
        if isinstance(result := reply.body, Result):
            problem = f"We asked for `{self._asked}`, and it answered `{result.intent}`."
            self._findings.require("messages", result.intent == self._asked, problem)
        return reply

    async def ask(self, intent: str, request: Shape) -> Envelope:
        return await self.send(Intent(intent, request.to_wire()))

    async def post(self, wire: Json) -> Envelope:
        """Send a message, and judge the reply's time, shape and signature. Nothing is logged."""
        now = asyncio.get_running_loop().time
        url, began = self._messages_url() if self.session else self._card.endpoint, now()
        reply = await self._request("POST", url, canonical(wire))
        took = now() - began
        self._findings.check(
            "latency", took <= REPLY_LIMIT_S + TRANSIT_S, f"`{wire['type']}` took {took:.1f} s."
        )
        if not self.session:
            while isinstance(reply.body, Working) and now() < began + WORKING_SECONDS:
                await _pause(reply.body)  # with no session, there is nothing to poll
                reply = await self._request("POST", url, canonical(wire))
            self.session = reply.session
            return reply
        return await self._outwait(reply, wire["id"])

    async def poll(self) -> Envelope:
        after = self.log[-1].id
        self.log.append(await self._outwait(await self._get(after), after))
        return self.log[-1]

    def expect(self, rule: str, reply: Envelope, kind: type[Body]) -> Body:
        """The reply's body. A refusal that the candidate may make leaves the rule untested."""
        if isinstance(reply.body, kind):
            return reply.body
        detail = reply.body.detail.text if isinstance(reply.body, Error) else None
        answered = f"It answered `{says(reply)}`. {detail or ''}".strip()
        if says(reply) in LAWFUL_REFUSALS:
            raise Untestable(answered)
        raise self._findings.stop(rule, answered)

    async def _outwait(self, reply: Envelope, after: str) -> Envelope:
        try:
            async with asyncio.timeout(WORKING_SECONDS):
                while isinstance(reply.body, Working):
                    await _pause(reply.body)
                    reply = await self._get(after)
        except TimeoutError:
            raise Untestable(f"It was still `working` after {WORKING_SECONDS} s.") from None
        return reply

    async def _get(self, after: str) -> Envelope:
        return await self._request("GET", f"{self._messages_url()}?after={quote(after, safe='')}")

    def _messages_url(self) -> str:
        return f"{self._card.endpoint.rstrip('/')}/{quote(self.session or '', safe='')}/messages"

    async def _request(self, method: str, url: str, body: bytes | None = None) -> Envelope:
        headers = {"Content-Type": "application/json"}
        answer = await self._fetcher.request(
            method, url, body, headers, timeout=REQUEST_SECONDS, max_bytes=MAX_ENVELOPE_BYTES
        )
        try:
            reply = read_envelope(answer.body)
        except AtepError as problem:
            raise self._findings.stop("messages", f"Status {answer.status}, {problem}") from None
        self._findings.check("messages", self.session in (None, reply.session), "Wrong `session`.")
        try:
            reply.verify(self._card, clock.now())
            self._findings.check("signatures", True)
        except VerificationError as problem:
            self._findings.check("signatures", False, f"`{reply.type}`: {problem}")
        except AtepError as problem:
            self._findings.check("messages", False, str(problem))
        return reply


async def _pause(working: Working) -> None:
    shortest, longest = POLL_SECONDS
    await asyncio.sleep(max(shortest, min(working.retry_after_ms, 1000 * longest) / 1000))
