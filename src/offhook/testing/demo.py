"""The calls of `offhook demo`. To add one, list its function in `SCENARIOS` and `EARNS`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from offhook.caller.approvals import Approver
from offhook.calls.report import CallReport
from offhook.calls.tasks import Book, Cancel, Reschedule
from offhook.calls.verdict import Label
from offhook.conversation.timeline import Listener
from offhook.errors import how_to_install
from offhook.server.extras import has_extra
from offhook.testing.demo_parties import MEMORY_SPEED, in_memory, over_sip

_IN_MEMORY = f"The call is in memory, {MEMORY_SPEED} times faster than life. The TLS is real."


@dataclass(frozen=True)
class Stage:
    """What a scenario is given."""

    folder: Path
    """Its own, and deleted afterwards."""
    narrate: Callable[[str], object]
    on_event: Listener
    approver: Approver


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    play: Callable[[Stage], Awaitable[CallReport]]


async def _booking(stage: Stage) -> CallReport:
    if sip := has_extra("phone"):
        stage.narrate("A SIP call with real audio, between two processes on this machine.")
    else:
        stage.narrate(_IN_MEMORY)
        stage.narrate(f"With one extra it is SIP, with real audio. {how_to_install('phone')}")
    async with (over_sip if sip else in_memory)(stage.folder) as parties:
        task = Book("check-up", times_of_day=("morning",))
        return await parties.call(task, on_event=stage.on_event)


async def _changes(stage: Stage) -> CallReport:
    stage.narrate(_IN_MEMORY)
    tasks = Book("scan", days=("tue",)), Reschedule(days=("thu",)), Cancel()
    async with in_memory(stage.folder) as parties:
        return await parties.call(*tasks, on_event=stage.on_event, approver=stage.approver)


SCENARIOS = [
    Scenario("booking", "Alex's assistant books a check-up", _booking),
    Scenario("changes", "One session books a scan, moves it for a fee, and cancels it", _changes),
]

EARNS: dict[str, Label] = {
    "booking": "receipted",
    "changes": "receipted",
    "atep": "receipted",
    "dialtone": "agent_asserted",
    "bot": "agent_asserted",
    "yes-bot": "refused",
    "menu": "agent_asserted",
    "voicemail": "unverified",
    "person": "human_attested",
}
"""What each call should come to. The demo fails if one is judged otherwise."""
