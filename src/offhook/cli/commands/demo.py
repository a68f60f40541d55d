"""`offhook demo`."""

import asyncio
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter
from rich import box
from rich.console import Console
from rich.table import Table

from offhook.caller.approvals import Question
from offhook.calls.events import Switched
from offhook.calls.report import CallReport
from offhook.cli.ui import display
from offhook.cli.ui.files import require_new, write_new
from offhook.cli.ui.interrupts import interruptible
from offhook.cli.ui.options import AsJson, Flag
from offhook.cli.ui.output import console, errors, plain, print_json
from offhook.cli.ui.terminal import show_question
from offhook.protocols.atep.receipt import receipt_id
from offhook.testing.demo import EARNS, SCENARIOS, Scenario, Stage
from offhook.testing.demo_dashboard import open_demo_dashboard
from offhook.testing.demo_practice import line_round, practice_round

_MEASURES = ("leg", "counterpart", "label", "seconds_on_line", "binding_seconds")


def demo(
    *,
    out: Path | None = None,
    as_json: AsJson = False,
    browse: Annotated[Flag, Parameter("--open")] = False,
) -> int:
    """Place real calls between parties on this machine. It needs no account or download.

    Parameters
    ----------
    out
        Keep each receipt's bundle in OUT/receipts.
    browse
        Then show the calls on the dashboard, in your browser, until Ctrl-C.
    """
    with TemporaryDirectory(prefix="offhook-demo-") as name:
        folder = Path(name)
        # Asyncio's own loop: the practice round's simulated clock cannot run on uvloop.
        reports, as_expected = asyncio.run(interruptible(_play_all(folder, out, as_json=as_json)))
        if browse:
            asyncio.run(interruptible(_browse(folder / SCENARIOS[0].name / "business", reports)))
    return 0 if as_expected else 1


async def _play_all(
    folder: Path, out: Path | None, *, as_json: bool
) -> tuple[dict[str, CallReport], bool]:
    """Each call's report, and whether all earned the labels that they should."""
    if out:
        require_new(out / "receipts" / ".writable")
    story = Console(quiet=True) if as_json else console
    played: dict[str, CallReport] = {}

    def record(name: str, report: CallReport) -> None:
        played[name] = report
        if out:
            _keep(report, name, out / "receipts")
        if as_json:
            _print_measures(name, *(getattr(report, measure) for measure in _MEASURES))

    for number, scenario in enumerate(SCENARIOS, 1):
        story.print(plain(f"{number}. {scenario.title}", "bold underline"))
        report = await _play(scenario, folder / scenario.name, story)
        record(scenario.name, report)
        if not as_json:
            display.show_report(report)
            story.print()
    await _show_line(folder, story, as_json=as_json)
    reports = await practice_round(folder)
    _show_round(reports, story)
    for peer, report in reports.items():
        record(peer, report)
    if out:
        story.print(plain(f"Check the receipts yourself: offhook verify {out / 'receipts'}"))
    story.print("To call a business that you describe, start with: offhook init business")
    return played, all(report.label == EARNS[name] for name, report in played.items())


async def _browse(clinic_state: Path, reports: dict[str, CallReport]) -> None:
    async with open_demo_dashboard(clinic_state, reports) as dashboard:
        link = await dashboard.access.login_link()
        errors.print(plain(f"The dashboard runs until Ctrl-C. Its one-time link: {link}"))
        await asyncio.to_thread(webbrowser.open, link)
        await asyncio.Event().wait()


async def _play(scenario: Scenario, folder: Path, story: Console) -> CallReport:
    async def approve(question: Question) -> bool:
        show_question(question, story)
        story.print(plain(f"The demo says yes for {question.principal.name}. A real call asks."))
        return True

    folder.mkdir()
    stage = Stage(
        folder,
        narrate=lambda words: story.print(plain(words)),
        on_event=display.Commentary(story),
        approver=approve,
    )
    return await scenario.play(stage)


async def _show_line(folder: Path, story: Console, *, as_json: bool) -> None:
    title = f"{len(SCENARIOS) + 1}. Two agents talk over a switchboard, with no phone at all"
    story.print(plain(title, "bold underline"))
    call, verdict = await line_round(folder)
    for turn in call.turns:
        story.print(plain(f'{turn.speaker:4}  "{turn.text}"'))
    story.print(plain(f"{len(call.messages)} message taken in {call.seconds_on_line:.3f} s."), "\n")
    if as_json:
        seconds = round(call.seconds_on_line, 3)
        _print_measures("line", "switchboard", verdict.counterpart, verdict.label, seconds, None)


def _show_round(reports: dict[str, CallReport], story: Console) -> None:
    title = f"{len(SCENARIOS) + 2}. One task, a table for two, whoever answers"
    story.print(plain(title, "bold underline"))
    story.print("These calls are in memory, on a simulated clock: times are at a speaking pace.")
    table = Table("Peer", "Counterpart", "Mode", "Time", "Label", box=box.SIMPLE_HEAD)
    for peer, report in reports.items():
        modes = [event.mode for event in report.events if isinstance(event, Switched)]
        table.add_row(
            peer,
            report.counterpart + " (simulated)" * report.simulated,
            " > ".join(modes),
            f"{report.seconds_on_line:.0f} s",
            plain(report.label, "green" if report.done else "red"),
        )
    story.print(table, soft_wrap=False)
    for peer, report in reports.items():
        if not report.done:
            story.print(plain(f"{peer}: {report.reasons[0]}"))
    story.print()


def _print_measures(scenario: str, *measures: object) -> None:
    print_json({"scenario": scenario, **dict(zip(_MEASURES, measures, strict=True))})


def _keep(report: CallReport, scenario: str, folder: Path) -> None:
    for bundle in report.bundles:
        name = f"{scenario}-{bundle['receipt']['outcome']}-{receipt_id(bundle['receipt'])}"
        write_new(folder / f"{name}.json", display.as_json(bundle))
