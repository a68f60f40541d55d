"""Judges one call: what happened, who said so, and whether it counts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import AgreedTerms, Verdict
from offhook.errors import InputError
from offhook.language.acts import LIKELY, Reader
from offhook.language.reader import LearnedReader
from offhook.language.request import RequestRecord
from offhook.protocols import dialtone
from offhook.verdict import gate
from offhook.verdict.detector.weights import Weights, shipped_weights
from offhook.verdict.following import MESSAGE, SHORT_REPLY_WORDS, Followed, follow
from offhook.verdict.formats.fields import MAX_TURNS, TOO_MANY_TURNS, Hints
from offhook.verdict.formats.record import read_record
from offhook.verdict.stretches import Stretches
from offhook.verdict.tools import check_tools

SecondReader = Callable[[Transcript, Verdict], str | None]
"""Reads a call that the gate let through, and returns an objection or None."""

MAX_CALL_CHARS = 500_000  # about eight hours of speech
MAX_QUOTE_CHARS = 240
SURELY_DONE = 0.9


def judge(
    call: Transcript | Mapping[str, Any] | Sequence[Mapping[str, Any]] | str,
    *,
    claim: str | None = None,
    assume_complete: bool = False,
    goal: str | None = None,
    us: str | Sequence[str] = (),
    inbound: bool = False,
    reader: Reader = LearnedReader,
    second_reader: SecondReader | None = None,
    weights: Weights | None = None,
) -> Verdict:
    """Say what happened on a call, who answered it, and whether its result counts.

    `call` is a `Transcript`, a dict in our format or a vendor's, a list of messages, or plain text.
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
    verdict = _verdict(transcript, reader, weights or shipped_weights())
    if verdict.done and second_reader and (objection := second_reader(transcript, verdict)):
        reasons = (f"the second reader objects: {_shorten(objection)}", *verdict.reasons)
        return replace(verdict, label="unverified", reverify=False, reasons=reasons)
    return verdict


def _check_size(call: Transcript) -> None:
    if len(call.turns) > MAX_TURNS:
        raise InputError(TOO_MANY_TURNS)
    if sum(len(turn.text) for turn in call.turns) + len(call.goal or "") > MAX_CALL_CHARS:
        raise InputError(f"the call has more than the limit of {MAX_CALL_CHARS:,} characters")


def _verdict(call: Transcript, reader: Reader, weights: Weights) -> Verdict:
    voices, followed = Stretches(call, weights), follow(call, reader)
    if call.direction == "outbound" and call.tool_calls is not None:
        call, followed = _as_the_business(call, reader, followed) or (call, followed)
    facts = _facts(call, voices, followed)
    ruling, last, turn = gate.rule(facts), voices.last, facts.standing.turn
    happened = False if gate.unreached(facts) else facts.standing.happened
    reasons = [ruling.reason]
    if turn is not None:
        reasons.append(f'turn {turn + 1}: "{_shorten(call.turns[turn].text)}"')
    return Verdict(
        id=call.id,
        happened=happened,
        terms=_terms(followed.record) if happened and facts.commitment != "information" else None,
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


def _as_the_business(
    call: Transcript, reader: Reader, as_caller: Followed
) -> tuple[Transcript, Followed] | None:
    """A business's agent may ring a customer and book them itself, and then says so first."""
    has_a_tool = check_tools(call, as_caller.commitment, None).is_named_for_it
    if as_caller.commitment == "information" or not (
        has_a_tool or as_caller.record.standing.happened
    ):
        return None
    turned = replace(call, direction="inbound")
    followed = follow(turned, reader)
    stated = (at for at, chance in followed.done.items() if chance >= SURELY_DONE)
    # With the roles turned round, a caller's short yes to a read-back looks like a confirmation.
    ours = next((at for at in stated if len(call.turns[at].text.split()) > SHORT_REPLY_WORDS), None)
    if ours is None or not followed.record.standing.happened:
        return None
    they_said_it_first = any(
        at < ours and chance >= LIKELY for at, chance in as_caller.done.items()
    )
    return None if they_said_it_first else (turned, followed)


def _facts(call: Transcript, voices: Stretches, followed: Followed) -> gate.Facts:
    business = "us" if call.direction == "inbound" else "them"
    standing, artifacts = followed.record.standing, []
    if standing.happened and followed.commitment != "information":
        # A menu's ticket number does not back what a bot says later.
        stretch = voices.stretch_at(standing.turn or 0)
        artifacts = [
            each
            for each in followed.artifacts
            if each.value != voices.nonce
            and (business == "us" or voices.stretch_at(each.turn) >= stretch)
        ]
    spoken = (turn.text for turn in reversed(call.turns) if turn.speaker == business)
    reviews = (dialtone.hear_review(text) for text in spoken if "review" in text.lower())
    confirmed_at = standing.turn if standing.happened else None
    has_tools = call.tool_calls is not None and followed.commitment != "information"
    return gate.Facts(
        call=call,
        commitment=followed.commitment,
        standing=standing,
        voice=voices.last if confirmed_at is None else voices.at(confirmed_at),
        artifact=max(artifacts, key=lambda each: (each.value != MESSAGE, each.turn), default=None),
        review=next(filter(None, reviews), None),
        tools=check_tools(call, followed.commitment, _terms(followed.record))
        if has_tools
        else None,
    )


def _terms(record: RequestRecord) -> AgreedTerms | None:
    if (terms := record.agreed) is None:
        return None
    amount = None
    if terms.amount:
        currencies = terms.amount.currencies
        amount = f"{terms.amount.value:.2f}" + (f" {currencies[0]}" if len(currencies) == 1 else "")
    return AgreedTerms(
        day=terms.day.written(record.terms.today) if terms.day else None,
        time=f"{terms.time.candidates[0]:%H:%M}" if terms.time else None,
        party=terms.party,
        amount=amount,
        name=record.name,
    )


def _shorten(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MAX_QUOTE_CHARS else text[: MAX_QUOTE_CHARS - 1] + "…"
