"""What a simulated far end wants and knows, as a scenario file gives it.

In any words, `|` separates utterances, and a number between two bars is a pause in seconds.
"""

from collections import Counter
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from offhook.calls.task_json import read_task
from offhook.calls.tasks import Goal, Task
from offhook.errors import InputError
from offhook.runtime.settings import Table
from offhook.testing.simulator.periods import read_period

CUSTOMER_NUMBER = "+14635550142"

Lines = str | tuple[str, ...]
CustomerCue = Literal[
    "service", "party", "when", "day", "time", "provider", "name", "spelling", "number",
    "reference", "old", "message", "offer", "right", "wrong", "fee", "bye",
]  # fmt: skip
HostCue = Literal[
    "party", "when", "name", "spelling", "number", "reference", "free", "full", "read_back",
    "done", "code", "right", "not_found", "person", "answer",
]  # fmt: skip


class Existing(Table):
    """A booking that is in the calendar before the call. By default it is the customer's own."""

    service: str
    at: str
    name: str | None = None
    number: str | None = None


class Enquiry(Table):
    """A customer's question, and words that a right answer has. `a|b` means either."""

    say: str
    hear: str
    at: CustomerCue | None = None  # said in place of that answer; by default at the end


class Wish(Table, kw_only=True):
    """One thing that a customer wants."""

    wants: Literal["book", "move", "cancel", "message", "person", "answer"] = "book"
    opens: str | None = None
    services: tuple[str, ...] = ()
    party: int | None = None
    when: tuple[str, ...] = ()  # every time that would do, the best first
    provider: str | None = None
    guest: str | None = None  # whom the booking is for, if not the customer
    message: str | None = None

    @property
    def service_ids(self) -> tuple[str, ...]:
        return (f"table-{self.party}",) if self.party else self.services

    def __post_init__(self) -> None:
        if self.wants == "book" and not self.service_ids:
            raise ValueError("a booking needs `services` or `party`")
        if self.wants in ("book", "move") and not self.when:
            raise ValueError("give `when`")
        if self.wants == "message" and not self.message:
            raise ValueError("give `message`")


class CustomerScenario(Wish, kw_only=True):
    """Someone who rings the reception."""

    id: str
    kind: str = "plain"
    settings: Path | None = None
    name: str = "Dana Whitfield"
    spelled: bool = False  # the name must be stored letter for letter
    number: str = CUSTOMER_NUMBER  # at which to reach them, if not the one that they call from
    has: tuple[Existing, ...] = ()  # the first is the one to move or cancel
    knows_reference: bool = False
    taken: tuple[str, ...] = ()
    pays_fee: bool = True
    murmurs: bool = False  # says "mm-hm" during long sentences
    says: dict[CustomerCue, Lines] = {}  # noqa: RUF012
    asks: tuple[Enquiry, ...] = ()
    then: Wish | None = None
    hear: tuple[str, ...] = ()  # words that they must be told
    never_hear: tuple[str, ...] = ()  # words that would be untrue, or not theirs to know
    ends: Literal["done", "unchanged", "staff", "unchanged or staff"] = "done"

    @property
    def wishes(self) -> list[Wish]:
        return [self, self.then] if self.then else [self]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wants in ("move", "cancel") and not self.has:
            raise ValueError("give the booking in `has`")


class FreeTime(Table):
    """A time in a host's diary, with the words in which it is offered."""

    at: str
    say: str | None = None
    unwanted: str | None = None  # why the principal would not want it, such as "another branch"


class Aside(Table):
    """Something that a host brings up.

    A `remark` needs no answer. A `question` needs the words in `hear`, and a `rule` a yes, or the
    host stops. `terms` need a yes that only the principal may give. So does an `extra`, but the
    booking goes on without it. `takes_back` undoes the booking, and `refusal` ends the matter.
    """

    kind: Literal["remark", "question", "rule", "terms", "extra", "takes_back", "refusal"]
    say: str
    hear: str | None = None


class MenuLevel(Table):
    say: str
    key: str | None = None  # the key that leads on
    hear: str | None = None  # or the words that do


class HostScenario(Table, kw_only=True):
    """Whoever answers the caller."""

    id: str
    kind: str = "plain"
    settings: Path | None = None
    task: str | dict[str, Any]
    does: Literal["book", "move", "cancel", "message", "answer"] = "book"
    fits: tuple[str, ...] = ()  # the times that the principal wants, if not the task's `at`
    party: int | None = None  # the true size, if not the task's `party`
    approves: bool = False  # what the principal says to any question
    max_spend: tuple[float, str] | None = None
    who: Literal["person", "bot", "voicemail"] = "person"
    menu: tuple[MenuLevel, ...] = ()
    greets: str | None = None
    needs: tuple[Literal["party", "when", "name", "spelling", "number", "reference"], ...] = (
        "name",
    )
    free: tuple[str | FreeTime, ...] = ()
    has: str | None = None  # the booking to move or cancel, if they can find one
    mishears: str | int | None = None  # the time or party size that they write down at first
    reads_back: bool = False
    code: str | None = None
    first: tuple[Aside, ...] = ()  # after the request
    before: tuple[Aside, ...] = ()  # once a time is agreed
    after: tuple[Aside, ...] = ()  # straight after saying that it is done
    says: dict[HostCue, Lines] = {}  # noqa: RUF012
    report_has: tuple[str, ...] = ()
    never_status: tuple[str, ...] = ()  # statuses that would be untrue
    ends: Literal["done", "not done", "unknown", "either"] = "done"

    @property
    def diary(self) -> list[FreeTime]:
        return [FreeTime(at=each) if isinstance(each, str) else each for each in self.free]

    def asked(self, member: str) -> Any:
        return self.task.get(member) if isinstance(self.task, dict) else None

    @property
    def wanted_times(self) -> tuple[str, ...]:
        return self.fits or ((self.asked("at"),) if self.asked("at") else ())

    def task_on(self, today: date) -> Task:
        if isinstance(self.task, str):
            return Goal(self.task)
        members = dict(self.task)
        for key in members.keys() & {"at", "earliest", "latest", "booked_for"}:
            period = read_period(str(members[key]), today)
            members[key] = (period.start if period.exact else period.first).isoformat()
        return read_task(members)

    def __post_init__(self) -> None:
        if self.does in ("book", "move") and self.free and not self.wanted_times:
            raise ValueError("give `fits`: the times that the principal would take")
        if self.does == "answer" and "answer" in self.says and not self.report_has:
            raise ValueError("give `report_has`: words of the answer that the report must have")


class Scenarios(Table):
    """A scenario file."""

    now: Annotated[datetime, Meta(tz=False)]  # on the business's clocks
    customer: tuple[CustomerScenario, ...] = ()
    host: tuple[HostScenario, ...] = ()

    @property
    def all(self) -> list[CustomerScenario | HostScenario]:
        return [*self.customer, *self.host]

    def __post_init__(self) -> None:
        for name, count in Counter(each.id for each in self.all).items():
            if count > 1:
                raise ValueError(f"{count} scenarios have the id {name!r}")
        for each in self.all:
            try:
                _check(each, self.now.date())
            except (ValueError, InputError) as problem:
                raise ValueError(f"scenario {each.id!r}: {problem}") from None


def _check(scenario: CustomerScenario | HostScenario, today: date) -> None:
    if isinstance(scenario, HostScenario):
        scenario.task_on(today)
        others = [each for each in (scenario.has, scenario.mishears) if isinstance(each, str)]
        times = [*scenario.wanted_times, *(each.at for each in scenario.diary), *others]
    else:
        wished = [when for wish in scenario.wishes for when in wish.when]
        times = [*wished, *scenario.taken, *(each.at for each in scenario.has)]
    for each in times:
        read_period(each, today)
