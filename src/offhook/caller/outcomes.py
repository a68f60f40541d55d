"""What has come of each of a call's tasks so far."""

from collections.abc import Iterable

from msgspec import structs

from offhook.caller import plan
from offhook.caller.order import Order
from offhook.calls.events import Reached
from offhook.calls.report import Outcome
from offhook.calls.tasks import Cancel, Reschedule, Task


def not_reached(tasks: Iterable[Task]) -> list[Outcome]:
    """The outcomes of tasks that a call had not come to when it stopped."""
    summary = "The call had not got as far as this when it was last heard from."
    return [plan.undone(task, "skipped", summary) for task in tasks]


class Outcomes:
    def __init__(self, order: Order) -> None:
        self._tasks, self._timeline = order.tasks, order.timeline
        self.so_far: list[Outcome] = []
        self.spoken = 0
        """How many tasks, counting from the first, they may have been asked for by voice."""
        self._why_not_atep: str | None = None

    @property
    def left(self) -> tuple[Task, ...]:
        return self._tasks[len(self.so_far) :]

    def next_task(self) -> Task | None:
        """The next task to do, if any. Tasks are done in order, until one fails."""
        if not self.left or (self.so_far and not self.so_far[-1].done):
            return None
        task = self.left[0]
        if isinstance(task, Reschedule | Cancel) and not (task.reference or task.booked_for):
            booked = [each.reference for each in self.so_far if each.intent == "book"]
            return structs.replace(task, reference=booked[-1] if booked else None)
        return task

    def leave_atep(self, why: str) -> None:
        self._why_not_atep = why
        self._timeline.add(Reached, "voice", why)

    def add(self, outcome: Outcome) -> None:
        if self._why_not_atep and not outcome.done:
            outcome = structs.replace(outcome, summary=f"{self._why_not_atep} {outcome.summary}")
        self.so_far.append(outcome)
        if outcome.receipt_id:
            self._timeline.add(Reached, "receipt", outcome.summary)

    def fail(self, status: str, summary: str) -> None:
        """End the task in hand. Once they have heard it, we cannot say that it was not done."""
        if self.left:
            heard = len(self.so_far) < self.spoken
            self.so_far.append(plan.undone(self.left[0], "unknown" if heard else status, summary))

    def close(self) -> None:
        while self.left:
            heard = len(self.so_far) < self.spoken
            self.fail(
                "skipped", "It was asked for too." if heard else "A later task was not tried."
            )

    def if_stopped(self, in_hand: Outcome | None) -> list[Outcome]:
        """The outcomes if the call stopped now. What is asked for is on disk before it is."""
        known = [*self.so_far, *filter(None, [in_hand])]
        return [*known, *not_reached(self._tasks[len(known) :])]

    def if_killed(self) -> list[Outcome]:
        """The outcomes if the call stops once they have heard a request by voice."""
        summary = "We were asking for this by voice, and the call has not been seen to end."
        return [*self.so_far, *(plan.undone(task, "unknown", summary) for task in self.left)]
