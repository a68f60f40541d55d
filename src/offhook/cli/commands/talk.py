"""`offhook talk`."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from msgspec import structs
from rich.text import Text

from offhook.business.call import answer
from offhook.caller.approvals import Question
from offhook.calls.report import CallReport
from offhook.calls.tasks import Task
from offhook.cli.ui.display import show_report
from offhook.cli.ui.options import ConfigFile
from offhook.cli.ui.output import console, errors, plain
from offhook.cli.ui.tasks import TaskFlags, read_tasks
from offhook.cli.ui.terminal import show_question
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.settings import NO_MODEL, open_brain
from offhook.conversation.brains.tools import Action
from offhook.errors import CallEnded, SettingsError
from offhook.legs.leg import HungUp, Leg, SpeechStarted, WordsHeard
from offhook.legs.memory import MemoryNetwork
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.testing.sandbox import BUSINESS_NUMBER, STAFF_NUMBER, open_sandbox
from offhook.testing.virtual_time import real_time

YOUR_NUMBER = "+14635550142"
PATIENCE_S = 12.0
"""For Offhook to begin its turn. These are virtual seconds, so nobody waits for them."""
PAUSE_S, GREETING_PAUSE_S, LONGEST_TURN_S = 1.0, 3.0, 120.0


def talk(*, flags: TaskFlags = TaskFlags(), config: ConfigFile = DEFAULT_FILE) -> int:  # noqa: B008
    """Type at your own reception. With a task, play the business that your own caller rings.

    Nothing is dialled, and the calendar is an empty one that is thrown away. An empty line is
    silence, and Ctrl-D hangs up. With a task, it exits 1 unless the task was done.
    """
    settings = load(config, Config)
    # Virtual time needs asyncio's own loop, and not the one on which other commands run.
    if flags == TaskFlags() and settings.business:
        asyncio.run(_ring_the_reception(structs.replace(settings, caller=None)))
        return 0
    if flags == TaskFlags():
        raise SettingsError(
            f"{config} has no [business] table to talk to. To answer your own caller, give it "
            'a task, as in --goal "Book a table for two on Friday at 7 PM".'
        )
    if settings.caller is None:
        raise SettingsError(f"{config} has no [caller] table. `offhook init caller` writes one.")
    calling = _answer_the_caller(structs.replace(settings, business=None), read_tasks(flags))
    return 0 if asyncio.run(calling).done else 1


async def _ring_the_reception(settings: Config) -> None:
    network = MemoryNetwork()
    async with AsyncExitStack() as stack:
        brain = await _open_brain(settings, stack)
        sandbox = open_sandbox(settings, clock.now(), network.phone(BUSINESS_NUMBER))
        business = (await stack.enter_async_context(sandbox)).business
        business.brain = brain
        network.listen(STAFF_NUMBER, lambda leg: leg.hang_up())
        yours, theirs = network.connect(YOUR_NUMBER, business.settings.numbers[0])
        _explain(f"You are ringing {business.settings.name} from {YOUR_NUMBER}.")
        report, _ = await asyncio.gather(answer(business, theirs), _converse(yours, first=False))
    for outcome in report.outcomes:
        console.print(plain(f"{outcome.status}: {outcome.summary}", "green" * outcome.done))


async def _answer_the_caller(settings: Config, tasks: Sequence[Task | str]) -> CallReport:
    async def approve(question: Question) -> bool:
        show_question(question)
        return (_typed("Approve, as the principal? [y/N] ") or "").lower() in ("y", "yes")

    network = MemoryNetwork()
    network.listen(BUSINESS_NUMBER, lambda leg: _converse(leg, first=True))
    async with AsyncExitStack() as stack:
        brain = await _open_brain(settings, stack)
        sandbox = open_sandbox(settings, clock.now(), network.phone(YOUR_NUMBER))
        caller = (await stack.enter_async_context(sandbox)).caller
        caller.platform.brain = brain
        _explain("Your caller is ringing. Answer as the business.")
        report = await caller.call(BUSINESS_NUMBER, *tasks, approver=approve)
    show_report(report)
    return report


def _explain(situation: str) -> None:
    errors.print(plain(f"{situation} An empty line is silence, and Ctrl-D hangs up.", "dim"))


async def _converse(leg: Leg, *, first: bool) -> None:
    with suppress(CallEnded):
        is_live = first or await _listen(leg, GREETING_PAUSE_S)
        while is_live and (words := _typed("you      ")) is not None:
            if words:
                await leg.say(words)
            is_live = await _listen(leg, PAUSE_S)
    await leg.hang_up()


async def _listen(leg: Leg, pause: float) -> bool:
    """Print Offhook's next turn. False once the call is over."""
    wait = PATIENCE_S
    while True:
        try:
            event = await asyncio.wait_for(leg.next_event(), wait)
        except TimeoutError:
            return True
        if isinstance(event, HungUp):
            return False
        if isinstance(event, WordsHeard):
            console.print(Text.assemble(("offhook  ", "bold cyan"), plain(event.text)))
        wait = LONGEST_TURN_S if isinstance(event, SpeechStarted) else pause


def _typed(prompt: str) -> str | None:
    """A line, or None to hang up. It blocks the loop, so the call's clock stands still."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        line = input(prompt)
    except (EOFError, KeyboardInterrupt):
        console.print()
        return None
    finally:
        signal.signal(signal.SIGINT, usual)
    if not sys.stdin.isatty():  # where nothing has shown it
        console.print(plain(line))
    return line.lstrip("\ufeff").strip()


async def _open_brain(settings: Config, stack: AsyncExitStack) -> Brain | None:
    if settings.brain.use == NO_MODEL:
        return None
    return _UnhurriedBrain(await stack.enter_async_context(open_brain(settings.brain)))


class _UnhurriedBrain(Brain):
    """Keeps virtual time from running on while a real model thinks."""

    def __init__(self, brain: Brain) -> None:
        self._brain, self.leads = brain, brain.leads

    async def propose(self, situation: Situation) -> Sequence[Action]:
        with real_time():
            return await self._brain.propose(situation)
