"""The gate: ordered rules from what was said, and by whom, to a label. The first that applies wins.

1. Nobody claimed success: `unverified`. The gate lowers claims and never makes one.
2. Nobody was reached, or only voicemail: `unverified`.
3. The request was declined, deferred, retracted, changed, qualified or left open: `unverified`.
4. On an inbound call our own agent confirms, and a tool's result must back it.
5. The voice that confirmed is known with under 60% confidence: `unverified`.
6. A person: `human_attested`, given 90% confidence and positive evidence of a person.
7. A phone system that read back a record: `system_asserted`.
8. An agent: `agent_asserted` for information or with an artifact, and otherwise `refused`.
"""

import re
from typing import NamedTuple

from msgspec import Struct

from offhook.calls.transcript import Commitment, ToolCall, Transcript
from offhook.calls.verdict import Label
from offhook.protocols.dialtone import Review
from offhook.verdict.artifacts import MESSAGE, Artifact
from offhook.verdict.detector import Detection
from offhook.verdict.outcome import Standing

MIN_CONFIDENCE = 0.6
MIN_HUMAN_CONFIDENCE = 0.9  # DIALTONE asks 0.85, which plain-spoken bots reach

_NOT_CONFIRMED = {
    "open": "nothing was confirmed",
    "went along": "nobody confirmed it in so many words",
    "qualified": "the yes came with words that may put it in doubt",
    "declined": "the request was declined",
    "deferred": "it waits on a condition, a call back or someone's approval",
    "retracted": "the confirmation was taken back",
    "disputed": "the caller objected to what was confirmed",
    "changed": "the yes was to another {term} than was asked, and the caller did not accept it",
}
_COMMITTING_TOOL = re.compile(
    r"(re)?(book|schedule)|reserve|cancel|refund|pay|charge|create|make|add|insert|update|move"
    r"|modify|change|delete|confirm|place|submit|process|save|set"
)
_OTHER_TOOL = re.compile(
    r"check|get|list|look|lookup|find|search|query|fetch|read|verify|validate|availab\w+|extract"
    r"|end|hang|hangup|transfer|handoff|swap|dtmf|digit|voicemail|sms|send|notify|log|lead|contact"
    r"|note|message|speed"
)


class Facts(Struct, frozen=True, kw_only=True):
    """All that the rules look at."""

    call: Transcript
    commitment: Commitment | None
    outcome: Standing
    voice: Detection
    """Who spoke the turn that the outcome rests on."""
    artifact: Artifact | None
    review: Review | None


class Ruling(NamedTuple):
    label: Label
    reason: str
    reverify: bool = False


def rule(facts: Facts) -> Ruling:
    if reason := _unclaimed(facts.call) or _unreached(facts) or _unconfirmed(facts):
        return Ruling("unverified", reason)
    if facts.call.direction == "inbound":
        return _our_agent(facts)
    if facts.voice.counterpart == "unknown" or facts.voice.confidence < MIN_CONFIDENCE:
        return Ruling("unverified", "it is not clear enough who confirmed it")
    if facts.voice.counterpart == "human":
        return _person(facts.voice)
    if facts.voice.counterpart == "ivr":
        return _phone_system(facts)
    return _agent(facts, "an AI agent")


def _unclaimed(call: Transcript) -> str | None:
    if call.reported_complete is None:
        return "the record does not claim that the call succeeded"
    return None if call.reported_complete else "the call was reported as not complete"


def _unreached(facts: Facts) -> str | None:
    if facts.call.not_reached:
        return f"nobody was reached: {facts.call.not_reached}"
    if not any(turn.speaker == "them" and turn.text.strip() for turn in facts.call.turns):
        return "the other side never spoke"
    if facts.voice.counterpart == "ivr" and facts.voice.kind in ("voicemail", "screening"):
        return f"the call reached only {facts.voice.kind}"
    return None


def _unconfirmed(facts: Facts) -> str | None:
    state = facts.outcome.state
    by_agent = facts.voice.counterpart == "agent" or facts.call.direction == "inbound"
    # A bot that merely goes along with a request is the empty confirmation that rule 8 refuses.
    went_along = state == "went along" or (facts.outcome.faintly and not facts.call.tool_calls)
    if state == "confirmed" or (went_along and by_agent):
        return None
    if facts.commitment == "information":
        return "the question was not answered"
    return _NOT_CONFIRMED[state].format(term=facts.outcome.term)


def _person(voice: Detection) -> Ruling:
    if voice.confidence < MIN_HUMAN_CONFIDENCE:
        return Ruling("unverified", f"probably a person, but under {MIN_HUMAN_CONFIDENCE:.0%} sure")
    if not voice.person_evidence:
        return Ruling("unverified", "nothing shows a person beyond what is cheap to fake")
    return Ruling("human_attested", "a person confirmed it")


def _phone_system(facts: Facts) -> Ruling:
    we_asked = any(turn.speaker == "us" for turn in facts.call.turns[: facts.outcome.turn])
    if facts.commitment != "information" and not we_asked:
        return Ruling("unverified", "a recording played before we had asked for anything")
    if facts.commitment != "information" and facts.voice.kind == "hold" and not facts.artifact:
        return Ruling("unverified", "the call ended on hold")
    return Ruling("system_asserted", "a phone system read back the record")


def _agent(facts: Facts, who: str) -> Ruling:
    if facts.commitment == "information":
        return Ruling("agent_asserted", f"{who} gave the information")
    if facts.artifact:
        proof = "says that a message was sent" if facts.artifact.value == MESSAGE else "gave a code"
        return Ruling("agent_asserted", f"{who} confirmed it and {proof}", reverify=True)
    if facts.review in ("yes", "pending"):
        return Ruling("unverified", "it awaits a person's review")
    what = facts.commitment or "commitment"
    return Ruling("refused", f"a binding {what} rests on the word of {who}, with no code or record")


def _our_agent(facts: Facts) -> Ruling:
    if facts.call.tool_calls is None or facts.commitment == "information":
        return _agent(facts, "our own agent")
    tool = _deciding_tool(facts.call.tool_calls)
    if tool is None or not tool.succeeded:
        why = f"{tool.name} did not succeed" if tool else "it called no tool that could do it"
        return Ruling("refused", f"our own agent confirmed it, but {why}")
    return Ruling("agent_asserted", f"our own agent confirmed it, and {tool.name} succeeded")


def _deciding_tool(tools: tuple[ToolCall, ...]) -> ToolCall | None:
    """The last tool whose name says that it commits, or else the last that may."""
    committing, unnamed = None, None
    for tool in tools:
        name = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", tool.name)]
        if "and" in name:
            name = name[name.index("and") + 1 :]  # check_and_book
        if any(map(_OTHER_TOOL.fullmatch, name)):
            continue
        if any(map(_COMMITTING_TOOL.fullmatch, name)):
            committing = tool
        unnamed = tool
    return committing or unnamed
