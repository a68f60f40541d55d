"""The gate: ordered rules from what was said, and by whom, to a label. The first that applies wins.

1. Nobody claimed success: `unverified`. The gate lowers claims and never makes one.
2. Nobody was reached, or only voicemail: `unverified`.
3. No confirmation or answer stood when the call ended: `unverified`.
4. Where our own agent confirms, its tool must back it. One that failed refuses any call.
5. The voice that confirmed is known with under 60% confidence: `unverified`.
6. A person: `human_attested`, given 90% confidence and positive evidence of a person.
7. A phone system that read back a record: `system_asserted`.
8. An agent: `agent_asserted` for information or with an artifact, and otherwise `refused`.

What would count from an agent also counts, as `agent_asserted`, where rule 5 or 6 leaves open only
whether it was a person or an agent.
"""

from typing import NamedTuple

from msgspec import Struct

from offhook.calls.transcript import Commitment, Transcript
from offhook.calls.verdict import Label
from offhook.language.request import Standing, State
from offhook.protocols.dialtone import Review
from offhook.verdict.detector import Detection
from offhook.verdict.following import MESSAGE, Artifact
from offhook.verdict.tools import ToolCheck

MIN_CONFIDENCE = 0.6
MIN_HUMAN_CONFIDENCE = 0.9  # DIALTONE asks 0.85, which plain-spoken bots reach

_NOT_CONFIRMED: dict[State, str] = {
    "open": "nothing was confirmed",
    "doubtful": "it is not clear enough that it was confirmed",
    "changed": "the yes was to another {item} than was asked, and the caller did not accept it",
    "retracted": "the confirmation was taken back",
    "disputed": "the caller objected to what was confirmed",
    "declined": "they did not or could not do it",
    "deferred": "it waits on a condition, a call back or someone's approval",
    "substituted": "they offered or did another thing than was asked",
    "transferred": "the call was being transferred, and nothing was confirmed after that",
    "failed": "their system failed, and nothing was confirmed after that",
    "wrong_number": "they said that it was the wrong place to ask",
    "withdrawn": "the caller gave up the request",
    "unanswered": "they could not say",
}


class Facts(Struct, frozen=True, kw_only=True):
    """Everything about a call that the gate's rules look at."""

    call: Transcript
    commitment: Commitment | None
    standing: Standing
    voice: Detection
    """Who confirmed it, or else who spoke last."""
    artifact: Artifact | None
    review: Review | None
    tools: ToolCheck | None = None
    """None where the record shows no tool calls, or the request needs none."""


class Ruling(NamedTuple):
    label: Label
    reason: str
    reverify: bool = False


def rule(facts: Facts) -> Ruling:
    if reason := _unclaimed(facts) or unreached(facts) or _unconfirmed(facts):
        return Ruling("unverified", reason)
    if facts.call.direction == "inbound":
        return _our_agent(facts)
    if facts.tools and facts.tools.is_named_for_it and facts.tools.problem:
        return Ruling("refused", f"it was confirmed on the call, but {facts.tools.problem}")
    voice = facts.voice
    if voice.counterpart == "unknown" or voice.confidence < MIN_CONFIDENCE:
        ruling = Ruling("unverified", "it is not clear enough who confirmed it")
    elif voice.counterpart == "human":
        ruling = _person(voice)
    else:
        return _phone_system(facts) if voice.counterpart == "ivr" else _agent(facts, "an AI agent")
    is_live = 1 - voice.probabilities.get("ivr", 1.0) >= MIN_HUMAN_CONFIDENCE
    either = _agent(facts, "a person or an AI agent")
    counts_either_way = is_live and either.label == "agent_asserted"
    return either if ruling.label == "unverified" and counts_either_way else ruling


def _unclaimed(facts: Facts) -> str | None:
    if facts.call.reported_complete:
        return None
    reason = "the call was reported as not complete"
    if facts.call.reported_complete is None:
        reason = "the record does not claim that the call succeeded"
    if facts.standing.happened and not unreached(facts):
        said = "answered" if facts.commitment == "information" else "confirmed"
        return f"{reason}, although the request was {said}"
    return reason


def unreached(facts: Facts) -> str | None:
    """Why the call reached nobody who could deal with it, if it did not."""
    if facts.call.not_reached:
        return f"nobody was reached: {facts.call.not_reached}"
    if not any(turn.speaker == "them" and turn.text.strip() for turn in facts.call.turns):
        return "the other side never spoke"
    if facts.voice.counterpart == "ivr" and facts.voice.kind in ("voicemail", "screening"):
        return f"the call reached only {facts.voice.kind}"
    return None


def _unconfirmed(facts: Facts) -> str | None:
    state, _, item = facts.standing
    if state == "confirmed":
        return None
    if state == "doubtful" and item:
        return "with no date for the call, the day confirmed may not be the day asked for"
    if facts.commitment == "information" and state in ("open", "doubtful", "declined"):
        return "the question was not " + ("clearly answered" if state == "doubtful" else "answered")
    return _NOT_CONFIRMED[state].format(item="party size" if item == "party" else item)


def _person(voice: Detection) -> Ruling:
    if voice.confidence < MIN_HUMAN_CONFIDENCE:
        return Ruling("unverified", f"probably a person, but under {MIN_HUMAN_CONFIDENCE:.0%} sure")
    if not voice.person_evidence:
        return Ruling("unverified", "nothing shows a person beyond what is cheap to fake")
    return Ruling("human_attested", "a person confirmed it")


def _phone_system(facts: Facts) -> Ruling:
    we_asked = any(turn.speaker == "us" for turn in facts.call.turns[: facts.standing.turn])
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
    if facts.tools is None:
        return _agent(facts, "our own agent")
    if facts.tools.tool is None or facts.tools.problem:
        return Ruling("refused", f"our own agent confirmed it, but {facts.tools.problem}")
    return Ruling(
        "agent_asserted", f"our own agent confirmed it, and {facts.tools.tool.name} succeeded"
    )
