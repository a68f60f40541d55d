"""`offhook simulate`."""

import asyncio
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, get_args

from cyclopts import Parameter, validators

from offhook.cli.ui.options import ANY_CASE, WHOLE, AsJson, ConfigFile, Texts
from offhook.cli.ui.output import console, plain, print_json
from offhook.errors import UsageError
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.testing.simulator import Scenarios, Score, generate, play
from offhook.testing.simulator.scoring import Grade


def simulate(
    *files: Path,
    config: ConfigFile = DEFAULT_FILE,
    count: Annotated[int, WHOLE, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 18,
    only: Texts = None,
    noise: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))] = 0.0,
    seed: Annotated[int, WHOLE] = 0,
    show: Annotated[Literal["none", "failed", "all"], ANY_CASE] = "none",
    as_json: AsJson = False,
) -> int:
    """Play simulated customers against your reception, and hosts against your caller.

    Nothing is dialled, and your own calendar is not touched. Exits 1 unless all end rightly.

    Parameters
    ----------
    files
        Scenario files. With none, scenarios are drawn from the settings.
    count
        How many scenarios to draw for each side.
    only
        Play only the scenario with this id, or those of this kind. Repeat it for more.
    noise
        The share of the far end's words that get a recognizer's errors, such as 0.1.
    seed
        Another seed gives other wordings and errors.
    show
        Which calls to print turn by turn.
    """
    settings = cache(lambda path: load(path, Config))
    sets = [load(each, Scenarios) for each in files] or [generate(settings(config), count, seed)]
    chosen = [
        (each, scenarios.now)
        for scenarios in sets
        for each in scenarios.all
        if not only or {each.id, each.kind} & {*only}
    ]
    if not chosen:
        raise UsageError("There is no such scenario to play.")
    scores = []
    for scenario, now in chosen:
        own = settings(scenario.settings or config)
        # Virtual time needs asyncio's own loop, and not the one on which other commands run.
        score = asyncio.run(play(scenario, own, now, seed=seed, noise=noise))
        scores.append(score)
        if as_json:
            print_json(score)
        elif score.grade != "right" or show == "all":
            _print_call(score, turns=show != "none")
    if not as_json:
        _print_totals(scores)
    return int(any(score.grade != "right" for score in scores))


def _print_call(score: Score, *, turns: bool) -> None:
    style = {"right": "green", "false": "bold red"}.get(score.grade, "yellow")
    console.print(plain(f"{score.id} ({score.kind}): {score.grade}.", style), plain(score.why))
    for turn in score.unclear:
        console.print(plain(f"  The simulator did not understand: {turn}"))
    for speaker, words in score.transcript if turns else ():
        console.print(plain(f"  {speaker:>8}: {words}", "dim"))


def _print_totals(scores: list[Score]) -> None:
    for side in dict.fromkeys(score.side for score in scores):
        grades = Counter(score.grade for score in scores if score.side == side)
        right, *others = (f"{grades[grade]} {grade}" for grade in get_args(Grade))
        share = f"{grades['right'] / grades.total():.0%}"
        calls = f"{grades.total()} call{'s' * (grades.total() != 1)}"
        console.print(f"{side}: {calls}, {right} ({share}), {', '.join(others)}")
