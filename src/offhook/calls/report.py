"""The report of a call, and the outcome of each of its tasks."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct, structs

from offhook.calls.events import Event, Mode, Spoke
from offhook.calls.transcript import Turn
from offhook.calls.verdict import NOT_DONE, Counterpart, Label, Verdict


class Agreement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The terms that were agreed by voice."""

    service: str | None = None
    start: datetime | None = None
    """On their wall clock."""
    party: int | None = None
    provider: str | None = None
    costs: tuple[str, ...] = ()
    """Each that the principal approved, as in `50.00 USD`."""


class Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What came of one task."""

    intent: str
    status: str
    """An ATEP outcome such as `booked`, an ATEP error code, `answered`, `failed` or `unknown`.

    `unknown` means that it may or may not have happened, so do not ask for it again.
    """
    done: bool
    summary: str
    reference: str | None = None
    response: dict[str, Any] | None = None
    """The answerer's own response: slots, a price, instructions."""
    receipt_id: str | None = None
    spoken: Verdict | None = None
    """The judge's verdict, where the task was tried by voice and they have signed nothing."""
    said: str | None = None
    """Their own words on a spoken task, whether or not those count. Stored only if recorded."""
    terms: Agreement | None = None
    answers: dict[str, str | None] = {}
    """To the task's `bring_back`, in their words. None where they gave none."""
    needed: tuple[str, ...] = ()
    """What they asked for that we could not give."""


class CallReport(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What came of one call: its label, each task's outcome, and any receipts."""

    id: str
    direction: Literal["outbound", "inbound"]
    peer: str
    """The number or address at the other end."""
    started_at: datetime
    counterpart: Counterpart
    label: Label
    reasons: tuple[str, ...]
    outcomes: tuple[Outcome, ...] = ()
    bundles: tuple[dict[str, Any], ...] = ()
    """Each receipt, with what `offhook.verify` needs."""
    transcript: tuple[Turn, ...] = ()
    events: tuple[Event, ...] = ()
    verdict: Verdict | None = None
    """Where `counterpart`, `label` and `reasons` came from, with the evidence."""
    mode: Mode | None = None
    """How we last spoke to them."""
    simulated: bool = False
    """They said that they are simulated, as the practice person does."""
    leg: str | None = None
    party: str | None = None
    """The other side's name, as its card gives it."""
    session: str | None = None
    """The ATEP session, if one was bound."""
    seconds_on_line: float = 0.0
    binding_seconds: float | None = None
    """From the end of the caller's frame to `bound`."""

    @property
    def done(self) -> bool:
        return self.label not in NOT_DONE

    @property
    def partly_done(self) -> bool:
        """Whether only some tasks were done. Those are in `agreed`, and they stand."""
        return not self.done and any(outcome.done for outcome in self.outcomes)

    @property
    def agreed(self) -> str | None:
        """What was agreed, in the words that both sides accepted."""
        return " ".join(outcome.summary for outcome in self.outcomes if outcome.done) or None

    @property
    def bundle(self) -> dict[str, Any] | None:
        return self.bundles[-1] if self.bundles else None

    @property
    def receipt(self) -> dict[str, Any] | None:
        return self.bundles[-1]["receipt"] if self.bundles else None


_QUOTE = re.compile(r'turn \d+: "')
_WEAKEST_FIRST = get_args(Label)[::-1]


def with_outcomes(report: CallReport, outcomes: Sequence[Outcome]) -> CallReport:
    """A copy of the report with these outcomes, labelled by its weakest task.

    A receipt with only one signature does not improve a label.
    """
    verdict = _signed_verdict(report, [each for each in outcomes if each.spoken is None])
    spoken = [each.spoken for each in outcomes if each.spoken]
    if weakest := min(spoken, key=lambda each: _WEAKEST_FIRST.index(each.label), default=None):
        stopped = [each.summary for each in outcomes if not (each.done or each.status == "refused")]
        label = "unverified" if weakest.done and stopped else weakest.label
        verdict = structs.replace(weakest, label=label, reasons=(*stopped, *weakest.reasons))
    done = [each.summary for each in outcomes if each.done]
    if done and not verdict.done:
        verdict = structs.replace(verdict, reasons=(*verdict.reasons, f"Done: {' '.join(done)}"))
    return structs.replace(
        report,
        outcomes=tuple(outcomes),
        verdict=verdict,
        counterpart=verdict.counterpart,
        label=verdict.label,
        reasons=verdict.reasons,
    )


def _signed_verdict(report: CallReport, outcomes: Sequence[Outcome]) -> Verdict:
    """For tasks that did not rest on anyone's spoken word."""
    label: Label
    if undone := tuple(outcome.summary for outcome in outcomes if not outcome.done):
        label, reasons = "unverified", undone
    elif any(outcome.receipt_id for outcome in outcomes):
        label, reasons = "receipted", ("Both sides signed the receipt.",)
    else:
        label, reasons = "agent_asserted", ("An agent gave the information in a signed message.",)
    sure = report.verdict.confidence if report.verdict else float(report.session is not None)
    return Verdict(
        id=report.id, counterpart=report.counterpart, confidence=sure, label=label, reasons=reasons
    )


def marked_events(report: CallReport) -> list[Event]:
    """The report's events, with the speech that its verdict rests on marked as `decisive`."""
    decisive = _decisive(report)
    return [
        structs.replace(event, decisive=True) if any(event is each for each in decisive) else event
        for event in report.events
    ]


def _decisive(report: CallReport) -> list[Spoke]:
    """The events of the turn that the verdict rests on. A turn may join several."""
    index = report.verdict.rests_on if report.verdict else None
    if index is None or index >= len(report.transcript):
        return []
    turn = report.transcript[index]
    theirs = [e for e in report.events if isinstance(e, Spoke) and e.speaker == turn.speaker]
    if turn.start is not None and turn.end is not None:
        parts = (e for e in theirs if e.text and e.text in turn.text)
        return [e for e in parts if e.start is not None and turn.start <= e.start <= turn.end]
    alike = sum((t.speaker, t.text) == (turn.speaker, turn.text) for t in report.transcript[:index])
    return [*(e for e in theirs if e.text == turn.text)][alike : alike + 1]


def without_quotes(report: CallReport) -> CallReport:
    """A copy with no quoted speech, which only a recorded call may keep."""

    def unquoted(reasons: Sequence[str]) -> tuple[str, ...]:
        return tuple(reason for reason in reasons if not _QUOTE.match(reason))

    def bare(verdict: Verdict | None) -> Verdict | None:
        return verdict and structs.replace(verdict, reasons=unquoted(verdict.reasons), evidence=())

    return structs.replace(
        report,
        reasons=unquoted(report.reasons),
        verdict=bare(report.verdict),
        outcomes=tuple(
            structs.replace(each, spoken=bare(each.spoken), said=None) for each in report.outcomes
        ),
    )
