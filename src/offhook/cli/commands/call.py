"""`offhook call`."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import msgspec
from cyclopts import Parameter

from offhook.caller import plan
from offhook.caller.approvals import Approver, Question
from offhook.caller.caller import Caller
from offhook.caller.pending import AlreadyDone
from offhook.calls.tasks import Principal
from offhook.cli import EXIT_ERROR
from offhook.cli.ui import terminal
from offhook.cli.ui.display import Commentary, download_bar, show_report
from offhook.cli.ui.options import AsJson, ConfigFile, Flag
from offhook.cli.ui.output import errors, plain, print_error, print_json
from offhook.cli.ui.tasks import TaskFlags, read_tasks
from offhook.cli.ui.typed import read_money
from offhook.errors import SettingsError, Unreachable, UsageError, VerificationError
from offhook.legs.speech.downloads import Progress
from offhook.runtime.settings import load
from offhook.server import trial
from offhook.server.approvals.links import LINK_PATH, LinkApprover
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.extras import naming_every_extra
from offhook.server.listening import listen
from offhook.server.node import open_node
from offhook.server.trial_pages import pages_url


async def call(
    target: str,
    /,
    *,
    flags: TaskFlags = TaskFlags(),  # noqa: B008
    card: str | None = None,
    name: Annotated[str | None, Parameter("--for")] = None,
    contact: str | None = None,
    max_spend: str | None = None,
    human_audible: Flag = False,
    despite: str | None = None,
    yes: Annotated[Flag, Parameter(alias="-y")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Place a call, and print what came of it. Exits 0 if it was done, 1 if not, 2 on an error.

    Parameters
    ----------
    target
        A phone number or a sip: address.
    card
        The URL or domain of their card, if you know it.
    name
        The person for whom we call, in place of [caller.principal].
    contact
        The number at which that person can be reached.
    max_spend
        Refuse to spend more than this without even asking, as in "50 USD".
    human_audible
        A person on our side can hear the call.
    despite
        The id of an earlier call of unknown outcome, once you know that asking again is safe.
    yes
        Dial without asking. This never approves a fee or a cancellation.
    """
    tasks = read_tasks(flags)
    if (name is None) != (contact is None):
        raise UsageError("Give both --for and --contact, or neither.")
    principal = None if name is None or contact is None else Principal(name, contact)
    cap = None if max_spend is None else read_money(max_spend)
    settings = load(config, Config)
    if settings.caller is None:
        raise SettingsError(f"{config} has no [caller] table. `offhook init caller` writes one.")
    intents = ", ".join(map(plan.intent_of, tasks))
    if not (yes or await terminal.confirm(f"Call {target} ({intents})?")):
        return 1
    with naming_every_extra(settings), download_bar() as progress:
        async with open_caller(settings, progress) as caller, _saying_if_cut_short():
            try:
                report = await caller.call(
                    target,
                    *tasks,
                    principal=principal,
                    card=card,
                    approver=await _approver(caller, settings),
                    max_spend=cap,
                    human_audible=human_audible,
                    despite=despite,
                    on_event=None if as_json else Commentary(),
                    tell_later=True,
                )
            except AlreadyDone as earlier:
                print_error(str(earlier))
                await caller.told(earlier)
                return EXIT_ERROR
            if as_json:
                print_json({"done": report.done, **msgspec.to_builtins(report)})
            else:
                show_report(report)
            sys.stdout.flush()
            await caller.told(report)
    return 0 if report.done else 1


async def _approver(caller: Caller, config: Config) -> Approver:
    """With `[approvals]`, the answer is given in a browser, so say that we wait, and where."""
    if not isinstance(links := caller.approver, LinkApprover):
        return terminal.approve
    base = await pages_url(caller.platform.runtime, config)

    async def wait_for_a_link(question: Question) -> bool:
        terminal.show_question(question)
        until = f"{question.answer_by.astimezone():%H:%M:%S}"
        errors.print(f"Waiting for approval until {until}, on the dashboard or at this link:")
        errors.print(plain(f"{base}{LINK_PATH}/{links.token(question)}"), soft_wrap=True)
        return await links(question)

    return wait_for_a_link


@asynccontextmanager
async def _saying_if_cut_short() -> AsyncIterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        errors.print("Cut short. What we had confirmed may stand: the next call to them says so.")
        raise


@asynccontextmanager
async def open_caller(config: Config, progress: Progress | None = None) -> AsyncIterator[Caller]:
    """Open the caller.

    They fetch our card during the call, so we serve it unless `offhook serve` is doing so.
    """
    busy = None
    try:
        listen(config.server).close()
    except SettingsError as error:
        busy = error
    async with open_node(config, beside=bool(busy), progress=progress) as node:
        if busy and (problem := await _why_not_ours(node.caller)):
            raise SettingsError(f"{busy}\nIt is not `offhook serve` with these settings: {problem}")
        try:
            yield node.caller
        except Unreachable as problem:  # raised only before dialling
            in_trial = config.trial and str(problem).startswith(trial.HOST)
            hint = " Is `offhook serve` running for that business?" if in_trial else ""
            raise Unreachable(f"Nobody was called: {problem}{hint}") from None


async def _why_not_ours(caller: Caller) -> str | None:
    identity = caller.platform.identity
    try:
        served = await caller.platform.finder.fetch(identity.url)
    except (Unreachable, VerificationError) as problem:
        return str(problem)
    if (
        served.card.party.id != identity.party.id
        or identity.keyring.key.jwk not in served.card.keys
    ):
        return f"the card at {identity.url} is someone else's."
    return None
