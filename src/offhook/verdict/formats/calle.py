"""CALL-E: v1 tasks, v2 calls, and the event stream of either."""

import re
from datetime import UTC, datetime
from difflib import SequenceMatcher
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from offhook.calls.transcript import Speaker, Transcript, Turn
from offhook.verdict.formats.fields import (
    Hints,
    Record,
    Seconds,
    as_claim,
    at_path,
    goal_among,
    keyword,
    local_start,
    words_of,
)

_SPEAKERS: dict[str, Speaker] = {"bot": "us", "user": "them"}
# v2 has no claim of its own, so it is whichever of these the user's result schema asked for.
_CLAIM_FIELDS = ("task_completed", "completed", "success", "confirmed", "outcome")
# v1 puts an event's meaning in its message, and v2 in its type.
_PREFIXES = {
    "Call connected": "call.connected",
    "Bot is speaking:": "call.speech",
    "Callee said:": "call.asr",
    "Callee interrupted:": "call.interrupted",
}
_EVENT_SPEAKERS: dict[str, Speaker] = {"call.speech": "us", "call.asr": "them", "call.dtmf": "us"}
PARTIAL_GAP_SECONDS = 3.0  # a recognizer revises an utterance sooner than this
_COMPARED_WORDS = 12
_REVISION_OVERLAP = 0.6


class _Turn(Struct):
    text: str | None = None
    speaker: str | None = None
    offset_seconds: Seconds | None = None


class _Attempt(Struct):
    transcript_turns: list[_Turn] | None = None
    failure_code: str | None = None
    phone: str | None = None
    started_at: str | None = None


class _Recipient(Struct):
    id: str | None = None
    status: str | None = None
    structured_result: dict[str, Any] | None = None
    attempts: list[_Attempt] = []


class _Details(Struct):
    text: str | None = None
    speaker: str | None = None
    turn: int | str | None = None
    occurred_at: datetime | None = None
    digits: str | int | None = None


class _Event(Struct):
    created_at: datetime
    id: str | None = None
    type: str = ""
    message: str | None = None
    details: _Details | None = None

    @property
    def time(self) -> float:
        moment = (self.details and self.details.occurred_at) or self.created_at
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class _Call(Struct):
    id: str | None = None
    task: str | None = None
    status: str | None = None
    created_at: str | None = None
    events: list[_Event] = []
    # v1
    task_completed: bool | None = None
    structured_result: dict[str, Any] | None = None
    failure_code: str | None = None
    recipients: list[_Recipient] = []
    # v2
    phone: str | None = None
    call_outcome: str | None = None
    result: dict[str, Any] | None = None
    transcript: list[_Turn] | None = None


def events_in(record: object) -> list[Any] | None:
    """The events of one event, a page of them, or a list of either. None for anything else."""
    items = at_path(record, "data") if at_path(record, "object") == "list" else record
    if isinstance(items, list):
        return [event for item in items for event in events_in(item) or ()] or None
    is_event = all(at_path(items, key) is not None for key in ("call_id", "type", "created_at"))
    return [items] if is_event else None


def read(record: Record, hints: Hints) -> list[Transcript]:
    """One transcript, or one for each recipient of a v1 task."""
    events = events_in(record.get("events")) or []
    # A compiled task is mostly rules, whose words would be taken for terms of the goal.
    task = goal_among(record, "metadata") or record.get("task")
    call = msgspec.convert({**record, "events": events, "task": task}, _Call, strict=False)
    recipients = call.recipients or [_Recipient()]
    if len(recipients) == 1:
        return [_transcript(call, recipients[0], call.id, _from_events(call.events), hints)]
    # Events do not say which recipient they are of.
    return [
        _transcript(call, recipient, f"{call.id}/{recipient.id or number}", [], hints)
        for number, recipient in enumerate(recipients, 1)
    ]


def _transcript(
    call: _Call, to: _Recipient, call_id: str | None, timed: list[Turn], hints: Hints
) -> Transcript:
    spoken = [attempt.transcript_turns for attempt in to.attempts if attempt.transcript_turns]
    stored = [
        Turn(_SPEAKERS.get(keyword(turn.speaker), "unknown"), turn.text or "", turn.offset_seconds)
        for turn in (spoken[-1] if spoken else call.transcript or ())
    ]
    result = (call.structured_result or {}) | (to.structured_result or call.result or {})
    claims = (call.task_completed, *(as_claim(result.get(key)) for key in _CLAIM_FIELDS))
    machine = result.get("counterpart_type")
    attempt = to.attempts[-1] if to.attempts else _Attempt()
    number = attempt.phone or call.phone
    return Transcript(
        turns=tuple(timed if _covers(timed, stored) else stored),
        id=call_id,
        started_at=local_start(attempt.started_at or call.created_at, hints, number),
        number=number,
        goal=call.task,
        reported_complete=next((claim for claim in claims if claim is not None), None),
        known_machine=machine if machine in ("ivr", "agent") else None,
        not_reached=None if stored or timed else _why_not_reached(call, to),
    )


def _covers(timed: list[Turn], stored: list[Turn]) -> bool:
    """Events are better timed, but one page of several would lose how the call ended."""
    heard = [turn.text for turn in timed if turn.speaker == "them"]
    last = [turn.text for turn in stored if turn.speaker == "them"][-1:]
    if not (heard and last):
        return bool(heard) or not stored
    ending = words_of(last[0])[-_COMPARED_WORDS:]
    enough = sum(len(turn.text) for turn in timed) >= _REVISION_OVERLAP * sum(
        len(turn.text) for turn in stored
    )
    return enough and _shared(ending, words_of(heard[-1])[-_COMPARED_WORDS:])


def _why_not_reached(call: _Call, to: _Recipient) -> str | None:
    failure = to.attempts[-1].failure_code if to.attempts else None
    reasons = (call.call_outcome, failure, call.failure_code, to.status, call.status)
    return next((reason for reason in reasons if reason not in (None, "completed")), None)


def _from_events(events: list[_Event]) -> list[Turn]:
    """Our fragments are joined. Their partials grow, so each replaces the one that it revises."""
    unique = {event.id or str(place): event for place, event in enumerate(events)}
    ordered = [(event, *_meaning(event)) for event in sorted(unique.values(), key=lambda e: e.time)]
    connected = [event.time for event, kind, _ in ordered if kind == "call.connected"]
    zero = connected[-1] if connected else ordered[0][0].time if ordered else 0.0
    turns = _Turns()
    for event, kind, text in ordered:
        details, at = event.details or _Details(), round(event.time - zero, 3)
        if kind == "call.dtmf":
            keys = "".join(re.findall(r"[\d*#]", str(details.digits or text)))
            text = f"[DTMF {keys}]"
        if kind == "call.interrupted":
            turns.interrupt()
        elif kind in _EVENT_SPEAKERS and text and at >= 0:
            speaker = _EVENT_SPEAKERS[kind]
            if details.speaker in ("bot", "user", "unknown"):
                speaker = _SPEAKERS.get(details.speaker, "unknown")
            turns.add(Turn(speaker, text, at), details.turn, fragment=kind == "call.speech")
    return turns.finished()


def _meaning(event: _Event) -> tuple[str, str]:
    kind, text = event.type, event.message or ""
    for prefix, meant in _PREFIXES.items():
        if text.startswith(prefix):
            kind, text = meant, text.removeprefix(prefix)
    return kind, ((event.details and event.details.text) or text).strip()


class _Utterance(Struct):
    turn: Turn
    pieces: list[str]
    number: int | str | None
    heard_at: float


class _Turns:
    """Both sides' events interleave while they overlap, so each side has an utterance open."""

    def __init__(self) -> None:
        self._all: list[_Utterance] = []
        self._open: dict[Speaker, _Utterance] = {}

    def add(self, turn: Turn, number: int | str | None, *, fragment: bool) -> None:
        at, last = turn.start or 0.0, self._open.get(turn.speaker)
        if last is not None and fragment and last is self._all[-1]:
            last.pieces.append(turn.text)
        elif last is not None and not fragment and self._revises(last, turn.text, number, at):
            last.pieces, last.heard_at = [turn.text], at
        else:
            self._open[turn.speaker] = _Utterance(turn, [turn.text], number, at)
            self._all.append(self._open[turn.speaker])

    def interrupt(self) -> None:
        """Mark our open turn as interrupted. The event's text repeats ours, so it is not used."""
        if ours := self._open.pop("us", None):
            ours.turn = replace(ours.turn, interrupted=True)

    def finished(self) -> list[Turn]:
        return [replace(each.turn, text=" ".join(each.pieces)) for each in self._all]

    def _revises(self, last: _Utterance, text: str, number: int | str | None, at: float) -> bool:
        if text.startswith("[DTMF") or number != last.number:
            return False
        if (
            number is None
            and last is not self._all[-1]
            and at - last.heard_at > PARTIAL_GAP_SECONDS
        ):
            return False
        before, now = words_of(last.pieces[-1]), words_of(text)
        return _shared(before[:_COMPARED_WORDS], now[:_COMPARED_WORDS])


def _shared(first: list[str], second: list[str]) -> bool:
    """A revision may rewrite the first words and finish the last, so no prefix test will do."""
    if " ".join(second).startswith(" ".join(first)):
        return True
    same = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return same >= _REVISION_OVERLAP * len(first)
