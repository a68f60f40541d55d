"""One call in, one verdict out: the detector says who spoke, and the gate what that is worth."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from offhook.calls.transcript import Speaker, Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import InputError
from offhook.protocols import dialtone
from offhook.verdict import gate
from offhook.verdict.answers import find_answer
from offhook.verdict.artifacts import MESSAGE, Artifact, artifacts_in
from offhook.verdict.assent import assent_features, weigh
from offhook.verdict.commitment import commitment_of
from offhook.verdict.confirmation import follow
from offhook.verdict.detector.linear import Linear
from offhook.verdict.detector.weights import Weights, shipped_weights
from offhook.verdict.formats.fields import Hints
from offhook.verdict.formats.record import read_record
from offhook.verdict.passages import passages_of
from offhook.verdict.stretches import Stretches

SecondReader = Callable[[Transcript, Verdict], str | None]
"""Reads a call that the gate let through, and returns an objection or None."""

MAX_TURNS = 10_000
MAX_CALL_CHARS = 500_000  # about eight hours of speech
MAX_QUOTE_CHARS = 240


def judge(
    call: Transcript | Mapping[str, Any] | str,
    *,
    claim: str | None = None,
    assume_complete: bool = False,
    goal: str | None = None,
    us: str | Sequence[str] = (),
    inbound: bool = False,
    second_reader: SecondReader | None = None,
    weights: Weights | None = None,
) -> Verdict:
    """Say who answered a call, and whether its result counts.

    `call` is a `Transcript`, a dict in our format or a vendor's, or a `Speaker: words` text.
    The options are those of `offhook judge`. Raises `InputError` if the call cannot be read.
    """
    names = (us,) if isinstance(us, str) else tuple(us)
    hints = Hints(
        claim=claim, assume_complete=assume_complete, goal=goal, us=names, inbound=inbound
    )
    transcript, *others = read_record(call, hints)
    if others:
        raise InputError("this task has several recipients: pass it with one at a time")
    _check_size(transcript)
    verdict = _verdict(transcript, weights or shipped_weights())
    if verdict.done and second_reader and (objection := second_reader(transcript, verdict)):
        reasons = (f"the second reader objects: {_shorten(objection)}", *verdict.reasons)
        return replace(verdict, label="unverified", reverify=False, reasons=reasons)
    return verdict


def _check_size(call: Transcript) -> None:
    if len(call.turns) > MAX_TURNS:
        raise InputError(f"the call has more than the limit of {MAX_TURNS:,} turns")
    if sum(len(turn.text) for turn in call.turns) + len(call.goal or "") > MAX_CALL_CHARS:
        raise InputError(f"the call has more than the limit of {MAX_CALL_CHARS:,} characters")


def _verdict(call: Transcript, weights: Weights) -> Verdict:
    voices = Stretches(call, weights)
    facts = _facts(call, voices, weights.assent)
    ruling, last, turn = gate.rule(facts), voices.last, facts.outcome.turn
    reasons = [ruling.reason]
    if turn is not None:
        reasons.append(f'turn {turn + 1}: "{_shorten(call.turns[turn].text)}"')
    return Verdict(
        id=call.id,
        counterpart=last.counterpart,
        kind=last.kind,
        confidence=round(last.confidence, 4),
        decided_at=last.decided_at,
        evidence=last.evidence,
        stretches=voices.stretches,
        commitment=facts.commitment,
        reported_complete=call.reported_complete,
        label=ruling.label,
        reverify=ruling.reverify,
        reasons=tuple(reasons),
        rests_on=turn,
        artifact=facts.artifact.value if facts.artifact else None,
    )


def _facts(call: Transcript, voices: Stretches, assent: Linear) -> gate.Facts:
    confirmer: Speaker = "us" if call.direction == "inbound" else "them"
    goal, passages = passages_of(call.turns, call.goal)
    requests = [passage for passage in passages if passage.speaker not in (confirmer, "unknown")]
    commitment = call.commitment or commitment_of(goal, requests)
    artifact = None
    if commitment == "information":
        outcome = find_answer(
            passages,
            goal,
            confirmer,
            lambda turn: confirmer == "them" and voices.at(turn).counterpart == "ivr",
        )
    else:
        artifacts = artifacts_in(passages, goal, confirmer, voices.nonce)
        outcome = follow(passages, goal, commitment, confirmer, artifacts)
        if outcome.state in ("confirmed", "went along"):
            if confirmer == "them" and voices.at(outcome.turn or 0).counterpart == "human":
                features = assent_features(passages, goal, commitment, outcome)
                outcome = weigh(outcome, features, assent)
            # A menu's ticket number does not back what a bot says later.
            stretch = voices.stretch_at(outcome.turn or 0)
            artifact = _best(
                [a for a in artifacts if confirmer == "us" or voices.stretch_at(a.turn) >= stretch]
            )
    spoken = (turn.text for turn in reversed(call.turns) if turn.speaker == confirmer)
    reviews = (dialtone.hear_review(text) for text in spoken if "review" in text.lower())
    return gate.Facts(
        call=call,
        commitment=commitment,
        outcome=outcome,
        voice=voices.last if outcome.turn is None else voices.at(outcome.turn),
        artifact=artifact,
        review=next(filter(None, reviews), None),
    )


def _best(artifacts: Sequence[Artifact]) -> Artifact | None:
    """The last code, or else the last message."""
    return max(artifacts, key=lambda each: (each.value != MESSAGE, each.turn), default=None)


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MAX_QUOTE_CHARS else text[: MAX_QUOTE_CHARS - 1] + "…"
