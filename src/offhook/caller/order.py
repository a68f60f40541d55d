"""Everything that was asked of one call."""

from dataclasses import dataclass

from offhook.caller.approvals import Approver
from offhook.caller.plan import needs_voice
from offhook.calls.report import CallReport
from offhook.calls.tasks import Cancel, Handoff, Principal, Reschedule, Task
from offhook.conversation.timeline import Timeline
from offhook.protocols.atep.values import Money

REFUSALS = ("declined", "do_not_call", "rate_limited")
"""Trying another way after one of these would be asking again."""


@dataclass(frozen=True, kw_only=True)
class Order:
    target: str
    number: str | None
    """The target, if it is a phone number."""
    tasks: tuple[Task, ...]
    principal: Principal
    principal_id: str
    card: str | None
    """The URL or domain at which the user says that their card is."""
    approver: Approver | None
    max_spend: Money | None
    human_audible: bool
    despite: str | None
    """An earlier call of unknown outcome, on which the user has checked."""
    timeline: Timeline
    tell_later: bool = False
    """The user is not told of the call by its returning. `Caller.told` says when they have been."""
    only_atep: bool = False
    """If no session binds, hang up and leave the back-off unstarted: another way will be tried."""

    def ends_with(self, report: CallReport) -> bool:
        """Whether this report ends the call. False if another way will be tried."""
        return not self.only_atep or bool(report.session) or report.outcomes[0].status in REFUSALS

    @property
    def needs_the_line(self) -> bool:
        return self.human_audible or any(
            isinstance(task, Handoff) or needs_voice(task) for task in self.tasks
        )

    @property
    def may_wait_for_approval(self) -> bool:
        return self.approver is not None and any(
            isinstance(task, Cancel | Reschedule) or getattr(task, "accept", False)
            for task in self.tasks
        )
