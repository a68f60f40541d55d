"""The report of a call that was answered by voice. Its label comes from our own records."""

from collections.abc import Sequence

from msgspec import structs

from offhook.business.voice.call import Reception
from offhook.calls.events import Event, Spoke
from offhook.calls.report import CallReport, Outcome
from offhook.calls.verdict import Label, Verdict

_CHANGES = ("book", "reschedule", "cancel")


def with_reception(report: CallReport, reception: Reception) -> CallReport:
    dialogue, outcomes = reception.dialogue, reception.matter.outcomes
    heard = dialogue.talk.detection
    label, reasons = _label(outcomes)
    verdict = Verdict(
        id=report.id,
        counterpart="agent" if dialogue.known_machine else heard.counterpart,
        confidence=1.0 if dialogue.known_machine else heard.confidence,
        label=label,
        reasons=(*report.reasons, *reasons),
    )
    return structs.replace(
        report,
        counterpart=verdict.counterpart,
        label=label,
        reasons=verdict.reasons,
        verdict=verdict,
        mode=dialogue.mode or report.mode,
        outcomes=tuple(outcomes),
    )


def _label(outcomes: Sequence[Outcome]) -> tuple[Label, tuple[str, ...]]:
    """As the gate has it for an inbound call: our own agent's word, with the desk behind it.

    Telling the hours does not make up for a booking that failed.
    """
    deciding = [each for each in outcomes if each.intent in _CHANGES] or outcomes
    if not deciding:
        return "unverified", ("Nothing was done by voice.",)
    if not deciding[-1].done:
        return "unverified", (deciding[-1].summary,)
    return "agent_asserted", ("Our own agent did it by voice, and our records back it.",)


def screened(report: CallReport, reception: Reception) -> CallReport:
    """The report, less every turn of theirs that we may not keep (ATEP 9)."""
    may_keep = reception.policy.screening.may_keep

    def kept(event: Event) -> Event:
        if isinstance(event, Spoke) and event.speaker == "them" and event.text:
            return event if may_keep(event.text) else structs.replace(event, text=None)
        return event

    turns = [t for t in report.transcript if t.speaker == "us" or may_keep(t.text)]
    return structs.replace(report, transcript=tuple(turns), events=tuple(map(kept, report.events)))
