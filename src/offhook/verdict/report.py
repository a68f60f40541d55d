"""A call that someone else carried, as the report that one of our own calls would have."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from offhook.calls.events import Detected, Event, Pressed, Spoke
from offhook.calls.report import CallReport
from offhook.calls.transcript import Transcript, Turn
from offhook.calls.verdict import Verdict
from offhook.verdict.detector import Detector
from offhook.verdict.detector.features import end_of

_KEYS = re.compile(r"\[DTMF ([^\]]+)\]")


def report_of(
    call: Transcript,
    verdict: Verdict,
    *,
    started_at: datetime,
    peer: str = "",
    leg: str | None = None,
    seconds_on_line: float | None = None,
) -> CallReport:
    """A `CallReport` for a call that another platform carried, with events for a replay.

    The platform's claim is `report.verdict.reported_complete`.
    """
    events = sorted(events_of(call.turns), key=lambda event: event.at)
    heard = [(event.counterpart, event.kind) for event in events if isinstance(event, Detected)]
    if heard and heard[-1] != (verdict.counterpart, verdict.kind):  # the judge overruled it
        events.append(
            Detected(events[-1].at, verdict.counterpart, verdict.confidence, verdict.kind)
        )
    return CallReport(
        id=call.id or "call",
        direction=call.direction,
        peer=peer,
        started_at=started_at,
        counterpart=verdict.counterpart,
        label=verdict.label,
        reasons=verdict.reasons,
        transcript=call.turns,
        events=tuple(events),
        verdict=verdict,
        leg=leg,
        seconds_on_line=seconds_on_line or (events[-1].at if events else 0.0),
    )


def events_of(turns: Iterable[Turn]) -> Iterator[Event]:
    """A transcript as timed events.

    A turn that nobody timed follows the one before it, and its `start` stays None.
    """
    detector, now = Detector(), 0.0
    shown: tuple[str, str | None] = ("unknown", None)
    for turn in turns:
        at = end_of(replace(turn, start=now) if turn.start is None else turn) or now
        now = max(now, at)
        if keys := _KEYS.fullmatch(turn.text):
            yield Pressed(at, turn.speaker, keys[1])
        else:
            yield Spoke(at, turn.speaker, turn.start, turn.text, turn.interrupted)
        heard = detector.hear(turn)
        if (heard.counterpart, heard.kind) != shown:
            shown = heard.counterpart, heard.kind
            yield Detected(now, heard.counterpart, round(heard.confidence, 4), heard.kind)
