"""`offhook calle`, `offhook vapi` and `offhook retell`."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from cyclopts import App, Parameter

from offhook.calls.report import CallReport
from offhook.cli import EXIT_ERROR
from offhook.cli.ui import display, terminal
from offhook.cli.ui.options import ANY_CASE, AsJson, ConfigFile, Flag
from offhook.cli.ui.output import console, errors, plain, print_error
from offhook.cli.ui.typed import read_when
from offhook.cli.ui.verdicts import print_verdict, print_verdict_json
from offhook.errors import SettingsError
from offhook.integrations.hosted.account import Account
from offhook.integrations.hosted.calle_task import Attempt, CalleTask
from offhook.integrations.hosted.history import History
from offhook.integrations.hosted.prompts import answering_prompt
from offhook.integrations.hosted.role import account_class
from offhook.protocols.dialtone import Review
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime
from offhook.server.notifications import Webhook

if TYPE_CHECKING:  # importing it needs Vapi's SDK
    from offhook.integrations.hosted.vapi_practice import PracticeNumber

Persona = Annotated[Literal["dialtone", "bot", "yes-bot", "menu"], ANY_CASE]

calle = App("calle", help="Place calls through CALL-E, and judge them.")
vapi = App("vapi", help="Judge a Vapi account's calls, and set up a practice number.")
retell = App("retell", help="Judge a Retell account's calls.")
practice = App("practice", help="A number to call, answered by one of four personas.")
vapi.command(practice)


@asynccontextmanager
async def _open(vendor: str, config: Path) -> AsyncIterator[Account]:
    settings = load(config, Config) if config.exists() else Config()
    table = getattr(settings, vendor)
    if table is None:
        lines = f'[{vendor}]\napi_key = "env:{vendor.upper()}_API_KEY"'
        raise SettingsError(f"Put these two lines in {config}:\n{lines}")
    kind = account_class(table)
    async with open_configured_runtime(settings) as runtime, kind.open(runtime, table) as account:
        if settings.webhook and table.records:
            Webhook(runtime, settings.webhook).follow(account.archive, table.retention_days)
        yield account


def _show(report: CallReport, as_json: bool) -> None:
    assert report.verdict is not None and report.leg is not None
    (print_verdict_json if as_json else print_verdict)(report.verdict, report.leg)


def _add_judge(app: App, vendor: str) -> None:
    @app.command
    async def judge(
        call_id: str, /, *, as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE
    ) -> int:
        """Fetch one call, judge it and store the verdict. Exits with 1 unless it counts."""
        async with _open(vendor, config) as account:
            report = await account.judge(call_id)
        if report is None:
            errors.print("That call is not finished.")
            return 1
        _show(report, as_json)
        return int(not report.done)


def _add_history(app: App, vendor: str) -> None:
    @app.command
    async def fetch(
        *, since: str | None = None, as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE
    ) -> int:
        """Judge each call since a date, and store the verdicts. Run it again to carry on.

        Parameters
        ----------
        since
            A day or a time, as in 2030-03-14. Left out, it is where the last fetch ended.
        """
        start = None if since is None else _local_moment(since)
        async with _open(vendor, config) as account:
            return await _fetch(cast(History, account), start, as_json)

    @app.command
    async def listen_first(agent_id: str, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
        """Have an agent that places calls wait for the greeting, so its hello is heard."""
        async with _open(vendor, config) as account:
            console.print(plain(await cast(History, account).listen_first(agent_id)))
        return 0

    @app.command
    def dialtone(*, review: Annotated[Review, ANY_CASE] = "no") -> int:
        """Print the sentences that teach DIALTONE to a bot that answers calls.

        Parameters
        ----------
        review
            Whether a person checks what the bot agrees to.
        """
        console.print(answering_prompt(review), markup=False)
        return 0


def _local_moment(typed: str) -> datetime:
    when = read_when(typed)
    return (when if isinstance(when, datetime) else datetime.combine(when, time())).astimezone()


async def _fetch(account: History, since: datetime | None, as_json: bool) -> int:
    counts: Counter[str] = Counter()
    async for result in account.fetch(since):
        if isinstance(result, CallReport):
            _show(result, as_json)
            claim = result.verdict and result.verdict.reported_complete
            counts.update(judged=1, silent=claim is None)
        elif result.problem:
            print_error(f"{result.id}: {result.problem}")
            counts["unread"] += 1
        else:
            counts["unfinished"] += 1
    stored = await account.archive.tally()
    errors.print(
        f"Judged {counts['judged']:,}. Of {stored.calls:,} stored calls, "
        f"{stored.claimed:,} were reported complete; {stored.done:,} of those count."
    )
    if counts["unfinished"]:
        errors.print(f"note: {counts['unfinished']:,} not finished; the next fetch looks again.")
    if counts["judged"] and counts["silent"] == counts["judged"]:
        advice = f"Set `claim` or `assume_complete` under [{account.settings.name}]."
        errors.print(plain(f"note: none of these says whether it succeeded. {advice}"))
    return EXIT_ERROR if counts["unread"] else 0


_add_history(vapi, "vapi")
_add_history(retell, "retell")
for _app in (calle, vapi, retell):
    _add_judge(_app, _app.name[0])


@calle.command
async def call(
    to: str,
    /,
    *,
    goal: str,
    principal: Annotated[str, Parameter("--for")],
    region: str | None = None,
    locale: str | None = None,
    handshake: bool = True,
    preview: Flag = False,
    yes: Flag = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Have CALL-E place a call, follow it, and judge it. Exits with 1 unless it counts.

    Parameters
    ----------
    to
        A phone number, with its country code.
    goal
        What the call is for, with every detail that may be needed.
    principal
        The person on whose behalf it is made.
    region
        CALL-E's region, if not the number's.
    locale
        The language to speak, as in en-US.
    handshake
        Offer DIALTONE.
    preview
        Print what CALL-E would be told, and stop. With --json, the whole request.
    yes
        Dial without asking.
    """
    task = CalleTask(
        to=to, goal=goal, principal=principal, region=region, locale=locale, handshake=handshake
    )
    if preview:
        request = task.request(Attempt())
        text = display.as_json(request).decode() if as_json else request["task"]
        for line in text.splitlines():
            console.print(plain(line))
        return 0
    from offhook.integrations.hosted.calle import Calle

    async with _open("calle", config) as account:
        if not (yes or await terminal.confirm(f"Have CALL-E call {task.to}?")):
            return 1
        report = await cast(Calle, account).call(
            task,
            on_event=(lambda _: None) if as_json else display.Commentary(),
            on_status=lambda status: errors.print(plain(status)),
        )
    _show(report, as_json)
    return int(not report.done)


@practice.command
async def setup(
    *,
    area_code: str,
    persona: Persona = "dialtone",
    yes: Flag = False,
    config: ConfigFile = DEFAULT_FILE,
) -> int:
    """Get a US number from Vapi, unless there is one already, and print it.

    Parameters
    ----------
    area_code
        If Vapi has no number there, one that it suggests is taken.
    persona
        Who answers it.
    yes
        Get the number without asking.
    """
    from offhook.integrations.hosted.vapi import Vapi
    from offhook.integrations.hosted.vapi_practice import Practice, checked_area_code

    area_code = checked_area_code(area_code)
    question = f"Get a number in {area_code} or where Vapi suggests? Vapi bills for calls to it."
    async with _open("vapi", config) as account:
        line = Practice(cast(Vapi, account))
        if not (yes or await line.number() or await terminal.confirm(question)):
            return 1
        _show_number(await line.set_up(area_code, persona), persona)
    return 0


@practice.command
async def use(persona: Persona, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Switch the persona that answers the practice number."""
    from offhook.integrations.hosted.vapi import Vapi
    from offhook.integrations.hosted.vapi_practice import Practice

    async with _open("vapi", config) as account:
        _show_number(await Practice(cast(Vapi, account)).use(persona), persona)
    return 0


def _show_number(line: "PracticeNumber", persona: str) -> None:
    state = "" if line.status in (None, "active") else f" It is {line.status}."
    console.print(plain(f"{line.number or line.id} is answered by the {persona} persona.{state}"))
