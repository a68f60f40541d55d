"""How calls and receipts look in a terminal."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from offhook.calls.events import (
    Connected,
    Detected,
    Ended,
    Event,
    Exchanged,
    Pressed,
    Reached,
    Spoke,
    Switched,
)
from offhook.calls.report import CallReport
from offhook.cli.ui.output import console, errors, plain
from offhook.conversation.records.description import MILESTONES, describe, intact
from offhook.protocols.atep.bundle import verify
from offhook.protocols.atep.receipt import Receipt, receipt_id
from offhook.protocols.canonical import Json

if TYPE_CHECKING:
    from offhook.legs.speech.downloads import Progress

PANEL_COLUMNS = 88


def as_json(document: object) -> bytes:
    """A value as JSON: indented, and in ASCII so that it is safe to print."""
    return json.dumps(document, indent=2).encode() + b"\n"


class Commentary:
    """Prints a call's events as they come. Their keys come singly, and are shown as a frame."""

    def __init__(self, to: Console = errors) -> None:
        self._to = to
        self._keys: list[Pressed] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, Pressed) and event.speaker == "them":
            self._keys.append(event)
            if len(self._keys) > 1 and event.keys.endswith("#"):
                self._show_keys()
            return
        if not isinstance(event, Pressed | Exchanged):  # these can fall inside a frame
            self._show_keys()
        self._show(event)

    def _show_keys(self) -> None:
        if self._keys:
            self._show(Pressed(self._keys[-1].at, "them", "".join(e.keys for e in self._keys)))
            self._keys.clear()

    def _show(self, event: Event) -> None:
        if words := _event_words(event):
            self._to.print(Text.assemble((f"{event.at:6.1f} s  ", "dim"), words))


def _event_words(event: Event) -> Text | None:
    match event:
        case Connected():
            return plain(f"Connected ({event.leg})")
        case Spoke():
            return plain(f"{event.speaker:4}  " + (f'"{event.text}"' if event.text else "(speech)"))
        case Pressed():
            return plain(f"{event.speaker:4}  keys {event.keys}", "cyan")
        case Exchanged(speaker="us") | Exchanged(type="error"):  # other replies are routine
            return plain(
                f"{event.speaker:4}  https {event.type} {event.about or ''}".strip(), "dim"
            )
        case Reached():
            words = MILESTONES.get(event.milestone, event.milestone.capitalize())
            why = f": {event.detail}" if event.milestone == "voice" and event.detail else ""
            return plain(words + why, "bold")
        case Detected():
            who = event.kind or event.counterpart
            return plain(f"Sounds like: {who} ({event.confidence:.0%})", "dim")
        case Switched() if event.mode != "atep":  # binding has said so
            return plain(f"Mode: {event.mode}", "bold")
        case Ended():
            return plain(f"Call ended ({event.reason})")
    return None


def facts(rows: Iterable[tuple[str, object]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", max_width=PANEL_COLUMNS // 4, overflow="fold")
    grid.add_column(overflow="fold")
    for label, value in rows:
        if value:
            grid.add_row(plain(label), plain(value))
    return grid


def show_panel(
    title: str, lead: str, rows: Iterable[tuple[str, object]], style: str, to: Console = console
) -> None:
    body = Group(plain(lead, "bold"), "", facts(rows))
    panel = Panel(body, title=plain(title), title_align="left", border_style=style)
    to.print(panel, width=min(PANEL_COLUMNS, to.width), soft_wrap=False)


def show_receipt(receipt: Receipt, *more: tuple[str, str]) -> None:
    described = describe(receipt)
    show_panel(described.title, described.summary, [*described.facts, *more], "green")


def show_bundle(bundle: Json) -> None:
    """Print a receipt of our own, after checking it again."""
    verified = verify(bundle)
    more = ("Receipt", receipt_id(bundle["receipt"])), ("Verified", intact(verified))
    show_receipt(verified.receipt, *more)


def show_report(report: CallReport) -> None:
    bundles = {receipt_id(bundle["receipt"]): bundle for bundle in report.bundles}
    for outcome in report.outcomes:
        if bundle := bundles.pop(outcome.receipt_id or "", None):
            show_bundle(bundle)
        if not (bundle and outcome.done):
            reference = f" Reference {outcome.reference}." if outcome.reference else ""
            console.print(
                plain(f"{outcome.intent} ({outcome.status}): {outcome.summary}{reference}")
            )
    for bundle in bundles.values():
        show_bundle(bundle)
    if not report.outcomes:
        console.print(plain(" ".join(report.reasons)))
    bound = f", bound in {report.binding_seconds:.1f} s" if report.binding_seconds else ""
    verdict = ("Done", "bold green") if report.done else ("Not done", "bold red")
    if report.partly_done:
        verdict = ("Partly done, and what was done stands", "bold yellow")
    if any(outcome.status == "unknown" for outcome in report.outcomes):
        verdict = ("Not known, so do not ask for it again yet", "bold yellow")
    timing = f"{report.seconds_on_line:.1f} s on the line{bound}"
    console.print(Text.assemble(verdict, f": {report.label}. {timing}."))
    if report.mode not in (None, "atep"):
        simulated = " (simulated)" if report.simulated else ""
        console.print(plain(f"Answered by: {report.counterpart}{simulated}."))
        for reason in report.reasons:
            console.print(plain(f"  {reason}", "dim"))


@contextmanager
def download_bar() -> Iterator["Progress"]:
    """A progress bar for model downloads. It shows nothing unless there is one."""
    from rich import progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress("Downloading a speech model, once", *columns, console=errors)
    task = bar.add_task("model")

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()
        if done == total:
            bar.stop()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
