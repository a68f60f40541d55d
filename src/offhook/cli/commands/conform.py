"""`offhook conform`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich.text import Text

from offhook.cli.ui import terminal
from offhook.cli.ui.display import as_json
from offhook.cli.ui.files import PUBLIC_FILE, require_new, write_new
from offhook.cli.ui.options import WHOLE, Flag
from offhook.cli.ui.output import console, errors, plain
from offhook.errors import OffhookError, UsageError
from offhook.protocols.atep.statement import Statement, Verdict
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.testing.conformance.cooperation import Cue, no_cooperation
from offhook.testing.conformance.tester import Tester, TestRun, open_tester

_STYLES: dict[Verdict, str] = {"pass": "green", "fail": "bold red", "not testable": "yellow"}


async def conform(
    candidate: str | None = None,
    *,
    level: Annotated[int, WHOLE, Parameter(validator=validators.Number(gte=0, lte=3))],
    card: str | None = None,
    service: str | None = None,
    at_once: Annotated[int, WHOLE, Parameter(validator=validators.Number(gte=1))] = 1,
    cooperate: Flag = False,
    out: Path | None = None,
    submit: Flag = False,
    config: Path = DEFAULT_FILE,
) -> int:
    """Test a candidate against ATEP. Levels 2 and 3 call it many times, so ask its owner.

    Parameters
    ----------
    candidate
        Its number or sip: address. For level 0, also its domain or card. None for level 1.
    level
        0 for a card, 1 for a caller, 2 for an answerer, 3 for a healthcare answerer.
    card
        Its card's URL or domain, if no registry of yours lists it.
    service
        What to book and cancel. By default the first in its card.
    at_once
        How many calls to have up at once. Only for a candidate that can tell them apart.
    cooperate
        Stop and ask where a rule needs something done at the candidate's end.
    out
        Write the signed statement to this new file.
    submit
        Hand the statement to your `registries`.
    config
        The settings file, with a [caller] and its principal.
    """
    settings = load(config, Config)
    if (candidate is None) != (level == 1):
        raise UsageError("Level 1 takes the candidate's calls. The others need its address.")
    if level == 1 and settings.phone is None:
        raise UsageError("Level 1 answers the candidate's calls, so the settings need a [phone].")
    if submit and not settings.registries:
        raise UsageError("To submit a statement, name `registries` in the settings.")
    if out:
        require_new(out)
    async with open_tester(settings, takes_calls=level == 1) as tester:
        if candidate is None:
            result = await tester.caller(_announce)
        elif level == 0:
            result = await tester.card(candidate.strip(), card)
        else:
            errors.print(plain(f"Calling {candidate}. This takes some minutes."))
            result = await tester.answerer(
                candidate.strip(),
                level=level,
                card=card,
                service=service,
                cooperate=_ask if cooperate else no_cooperation,
                at_once=at_once,
                on_leftover=_warn_of,
            )
        if out:
            write_new(out, as_json(result.signed), PUBLIC_FILE)
        _show(result.statement)
        handed_in = await _submit(tester, result) if submit else True
    return int(not (result.statement.passed and handed_in))


async def _announce(cue: Cue) -> bool:
    errors.print(plain(cue.text, "bold"))
    return True


async def _ask(cue: Cue) -> bool:
    await _announce(cue)
    return terminal.is_attended() and await terminal.confirm("Done?")


def _warn_of(reference: str) -> None:
    errors.print(plain(f"The test booking {reference} may still stand. Cancel it.", "bold red"))


def _show(statement: Statement) -> None:
    for finding in statement.findings:
        verdict = (f"{finding.verdict:13}", _STYLES[finding.verdict])
        detail = plain(f". {finding.detail}" if finding.detail else "", "dim")
        console.print(Text.assemble(verdict, f"{finding.section:5}{finding.text}", detail))
    counts = ", ".join(f"{len(statement.rules(verdict))} {verdict}" for verdict in _STYLES)
    reached = "reached" if statement.passed else "not reached"
    console.print(plain(f"\nLevel {statement.level} {reached}: {counts}.", "bold"))


async def _submit(tester: Tester, result: TestRun) -> bool:
    taken = True
    for registry in tester.platform.discovery.registries:
        try:
            listed = await registry.submit(result.signed)
        except OffhookError as refusal:
            errors.print(plain(f"{registry.url} did not take the statement. {refusal}", "red"))
            taken = False
        else:
            level = f"level {listed.level}" if listed else "no level"
            console.print(plain(f"{registry.url} has {level} for this card."))
    return taken
