"""A call laid out on one clock: its lanes, its log, and what the detector heard. No I/O."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from offhook.calls import events as happened
from offhook.calls.events import Event, Pressed, Spoke
from offhook.calls.report import CallReport, marked_events
from offhook.calls.transcript import Speaker, Turn
from offhook.conversation.records.description import MILESTONES
from offhook.conversation.timeline import as_turn
from offhook.server.dashboard.wording import REFUSALS

SECONDS_A_WORD = 0.35
"""To draw speech whose start nobody measured."""
KEY_GAP_SECONDS = 1.5
"""Keys with a shorter pause between them are shown as one run."""
MAX_TICKS = 6
MAX_SIDE_BY_SIDE = 3
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600)
_AN_AGENT = {"human": 0.0, "ivr": 0.0, "agent": 1.0}
_MODES = {"atep": "ATEP", "dialtone": "DIALTONE"}


class ReplayEntry(Struct, frozen=True):
    kind: Literal["speech", "keys", "signed", "mode", "note"]
    start: float
    end: float
    text: str | None
    speaker: Speaker = "unknown"
    rests: bool = False
    """The verdict rests on it."""
    about: str | None = None
    """What a signed message said."""


class Replay(Struct, frozen=True):
    report: CallReport
    entries: list[ReplayEntry]
    readings: list[tuple[float, dict[str, float]]]
    """How likely each counterpart was, from that second on."""
    owner: str | None
    tracks: Sequence[tuple[str, float]] = ()
    """The address of each recording, and the second at which it begins."""

    @property
    def seconds(self) -> float:
        return max([0.0, *(entry.end for entry in self.entries)])

    @property
    def is_wordless(self) -> bool:
        spoken = [entry for entry in self.entries if entry.kind == "speech"]
        return bool(spoken) and all(entry.text is None for entry in spoken)

    @property
    def is_estimated(self) -> bool:
        return any(isinstance(e, Spoke) and e.start is None for e in self.report.events)


class TimeAxis(Struct, frozen=True):
    """The time axis that lanes share."""

    seconds: float

    @classmethod
    def spanning(cls, *lengths: float) -> "TimeAxis":
        return cls(math.ceil(max(1.0, *lengths) * 10) / 10)

    @property
    def ticks(self) -> range:
        least = self.seconds / MAX_TICKS
        step = next((step for step in _TICK_SECONDS if step >= least), math.ceil(least))
        return range(0, math.ceil(self.seconds - step / 2), step)

    def share(self, seconds: float) -> str:
        return f"{max(0.0, seconds) / self.seconds:.2%}"


def replay_of(
    report: CallReport, owner: str | None = None, tracks: Sequence[tuple[str, float]] = ()
) -> Replay:
    entries = entries_of(marked_events(report))
    return Replay(report, entries, _readings(report), owner, tracks)


def clock_for(replays: Sequence[Replay]) -> TimeAxis:
    return TimeAxis.spanning(*(replay.seconds for replay in replays))


def entries_of(events: Sequence[Event]) -> list[ReplayEntry]:
    entries: list[ReplayEntry] = []
    quiet_from = 0.0
    for event in _joined(events):
        if entry := _entry(event, quiet_from):
            entries.append(entry)
            quiet_from = entry.end if entry.kind == "speech" else quiet_from
    switches = [event for event in events if isinstance(event, happened.Switched)]
    bounds = [*(switch.at for switch in switches), max((e.at for e in events), default=0.0)]
    for switch, (start, end) in zip(switches, pairwise(bounds), strict=True):
        entries.append(
            ReplayEntry("mode", start, end, _MODES.get(switch.mode, switch.mode.capitalize()))
        )
    return sorted(entries, key=lambda entry: entry.start)


def _joined(events: Sequence[Event]) -> list[Event]:
    """Their keys are heard one by one, and read better as the frame or number that they make."""
    joined: list[Event] = []
    run: int | None = None
    for event in events:
        if isinstance(event, Pressed) and event.speaker == "them":
            before = None if run is None else joined[run]
            if run is not None and isinstance(before, Pressed) and _runs_on(before, event):
                joined[run] = Pressed(event.at, "them", before.keys + event.keys)
                continue
            run = len(joined)
        joined.append(event)
    return joined


def _runs_on(before: Pressed, key: Pressed) -> bool:
    opens_a_frame = key.keys == "#" and len(before.keys) > 1 and before.keys.endswith("#")
    return key.at - before.at < KEY_GAP_SECONDS and not opens_a_frame


def _entry(event: Event, quiet_from: float) -> ReplayEntry | None:
    at = event.at
    match event:
        case Spoke():
            length = len((event.text or "…").split()) * SECONDS_A_WORD
            guess = min(at, max(quiet_from, at - length))
            start = guess if event.start is None else event.start
            text = event.text and event.text + " —" * event.interrupted
            return ReplayEntry("speech", start, at, text, event.speaker, event.decisive)
        case Pressed():
            return ReplayEntry("keys", at, at, event.keys, event.speaker)
        case happened.Exchanged():
            about = event.about and REFUSALS.get(event.about, event.about)
            return ReplayEntry("signed", at, at, event.type, event.speaker, about=about)
        case happened.Connected():
            return ReplayEntry("note", at, at, f"Connected ({event.leg})")
        case happened.Reached():
            return ReplayEntry("note", at, at, MILESTONES.get(event.milestone, event.milestone))
        case happened.Ended():
            return ReplayEntry("note", at, at, f"Call ended ({event.reason})")
    return None


def _readings(report: CallReport) -> list[tuple[float, dict[str, float]]]:
    """From the moment that a protocol shows them to be an agent, nothing is left to guess."""
    proofs = (
        event.at
        for event in report.events
        if (isinstance(event, happened.Reached) and event.milestone == "frame")
        or (isinstance(event, happened.Switched) and event.mode in _MODES)
    )
    proven = next(proofs, math.inf)
    heard = _reheard(report.events) if report.transcript else _as_kept(report.events)
    readings = [(at, odds) for at, odds in heard if at < proven]
    return readings if proven == math.inf else [*readings, (proven, _AN_AGENT)]


def _reheard(events: Sequence[Event]) -> Iterator[tuple[float, dict[str, float]]]:
    """A call keeps only the detector's changes of mind. Its words give every turn's odds."""
    from offhook.verdict.detector import Detector

    detector = Detector()
    for event in events:
        if (turn := as_turn(event)) is None:
            continue
        heard = detector.hear(turn if turn.start is not None else Turn(turn.speaker, turn.text))
        if turn.speaker == "them":
            yield event.at, {who: round(odds, 3) for who, odds in heard.probabilities.items()}


def _as_kept(events: Sequence[Event]) -> Iterator[tuple[float, dict[str, float]]]:
    for event in events:
        if isinstance(event, happened.Detected):
            yield event.at, {event.counterpart: event.confidence}
