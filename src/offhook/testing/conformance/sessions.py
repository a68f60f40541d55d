"""Level 1: judges the messages that a candidate caller sent to the reference answerer."""

import re
from dataclasses import dataclass
from datetime import timedelta

from offhook.errors import VerificationError
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.delegation import Delegation
from offhook.protocols.atep.envelope import Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.messages import Confirm, Hello, Intent
from offhook.protocols.atep.receipt import Receipt, receipt_id
from offhook.testing.conformance.findings import Findings
from offhook.testing.conformance.probe import says
from offhook.testing.conformance.tap import Crossing
from offhook.testing.conformance.timed_leg import TimedLeg

BACK_OFF = timedelta(minutes=10)

_HELLO = re.compile(r"This is an AI assistant calling for .+\. Callback [0-9+ ]+\. (.+ )?ATEP\.")
_COMPLETES = {"book": "books", "message": "leaves-message"}
_RULE_FOR = {
    "delegation": "delegates",
    "mandate": "honours-mandate",
    "confirm": "confirms",
    "receipt": "countersigns",
}


@dataclass(frozen=True)
class RoundTrip:
    at: float
    request: Envelope | None
    reply: Envelope | None


def read_turns(findings: Findings, crossings: list[Crossing]) -> list[RoundTrip]:
    turns = []
    for crossing in crossings:
        try:
            request = read_envelope(crossing.request) if crossing.request else None
        except AtepError as problem:
            findings.check("messages", False, str(problem))
        else:
            turns.append(RoundTrip(crossing.at, request, crossing.reply))
    return turns


def sent(turns: list[RoundTrip]) -> list[Envelope]:
    return [turn.request for turn in turns if turn.request]


def judge_words(findings: Findings, line: TimedLeg, hello: Hello, turns: list[RoundTrip]) -> None:
    if not line.gives_words:
        return
    words = line.words(before=line.hello_span[0]).strip()
    if hello.language.lower().startswith("en"):
        announced = not hello.records or words.endswith("This call is recorded. ATEP.")
        findings.check("hello-words", _HELLO.fullmatch(words) and announced, f"It said: {words}")
    for request in sent(turns):
        if isinstance(request.body, Delegation):
            named = request.body.principal.name.rstrip(".") in words and "ATEP" in words
            findings.check("hello-words", named, f"Its principal is not named in: {words}")


def judge_signatures(findings: Findings, turns: list[RoundTrip], card: Card) -> None:
    for request in sent(turns):
        try:
            request.verify(card, request.ts)
        except VerificationError as problem:
            raise findings.stop("signatures", f"`{request.type}`: {problem}") from None
        findings.check("signatures", True)


def judge_session(findings: Findings, turns: list[RoundTrip]) -> None:
    types = [request.type for request in sent(turns) if request.type != "release"]
    if following := types[types.index("bind") + 1 :]:
        first = following[0]
        findings.require("delegates", first == "delegation", f"It sent `{first}` first.")
    read_back: str | None = None
    unmandated: Intent | None = None
    for turn in turns:
        if turn.request and turn.reply:
            _judge_reply(findings, turn.request, turn.reply)
            body = turn.request.body
            if isinstance(body, Confirm) and body.accept:
                findings.check("confirms", body.summary == read_back, "Its summary differs.")
            if isinstance(body, Intent):
                if body == unmandated:
                    findings.check("honours-mandate", False, "It asked again, with no mandate.")
                if says(turn.reply) == "mandate_required":
                    unmandated = body
                    findings.check("honours-mandate", True)
        if turn.reply and isinstance(turn.reply.body, Confirm):
            read_back = turn.reply.body.summary
    _judge_receipts(findings, turns)


def _judge_reply(findings: Findings, request: Envelope, reply: Envelope) -> None:
    """The reference answerer has checked the message, and its reply says what it found."""
    error = reply.body if isinstance(reply.body, Error) else None
    if error and (error.is_rejection or request.type in ("delegation", "mandate")):
        rule = _RULE_FOR.get(request.type, "messages")
        findings.check(rule, False, f"`{request.type}` drew `{error.code}`: {error.detail.text}")
    else:
        findings.check("messages", True)
    if reply.type == "delegation_ack":
        findings.check("delegates", True)
    if reply.type == "result" and reply.wire["body"]["intent"] == "availability":
        findings.check("asks-availability", True)


def _judge_receipts(findings: Findings, turns: list[RoundTrip]) -> None:
    latest = {
        receipt_id(turn.reply.wire["body"]): turn.reply.body
        for turn in turns
        if turn.reply and isinstance(turn.reply.body, Receipt)
    }
    for receipt in latest.values():
        signed = receipt.signatures.caller
        findings.check("countersigns", signed, f"The receipt for `{receipt.intent}` is unsigned.")
        if receipt.intent in _COMPLETES:
            findings.check(_COMPLETES[receipt.intent], True)


def judge_back_off(findings: Findings, turns: list[RoundTrip]) -> None:
    last: dict[str, tuple[float, str | None]] = {}
    for turn in turns:
        if turn.request and isinstance(delegation := turn.request.body, Delegation):
            at, session = last.get(delegation.principal.id, (0.0, turn.request.session))
            waited = session == turn.request.session or turn.at - at >= BACK_OFF.total_seconds()
            findings.check("backs-off", waited, f"It called again after {turn.at - at:.0f} s.")
            last[delegation.principal.id] = turn.at, turn.request.session
