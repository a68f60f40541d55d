"""`python -m evaluation train-reader | train-detector | tune | report`."""

from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter
from threadpoolctl import threadpool_limits

from evaluation.data import CORPORA, ROOT, Call, public_calls, written_calls
from evaluation.detector import Recipe, Trainer
from evaluation.reader.lessons import dialogue_calls
from evaluation.report import scores_table, write_report
from evaluation.robot_question import read_questions, train_recognizer
from evaluation.scores import judged, score
from evaluation.sets import tuning_calls
from offhook.errors import OffhookError
from offhook.language.reader.model import WEIGHTS

VERDICT = ROOT / "src" / "offhook" / "verdict"
REPORTS = ROOT / "docs" / "evaluation.md", VERDICT / "evaluation.md"

Corpora = Annotated[Path, Parameter(help="The folder of public corpora.")]

app = App(name="python -m evaluation", version_flags=[])


@app.command
def train_reader(*, corpora: Corpora = CORPORA, out: Path = WEIGHTS) -> None:
    """Rebuild the reader, from a fixed seed. It needs requirements/training.txt."""
    from evaluation.reader.training import train

    train(corpora, out)


@app.command
def train_detector(*, corpora: Corpora = CORPORA) -> None:
    """Rebuild the linear models: the detector's, and the one that hears "are you a robot?"."""
    with threadpool_limits(1):  # sums in one order, so that a rebuild gives the same weights
        models = {
            "detector/weights.json": Trainer(_training_calls(corpora)).train(Recipe()),
            "robot_question.json": train_recognizer(read_questions(corpora, written_calls())),
        }
    for name, weights in models.items():  # a weight a line, so that a change shows in a diff
        _write(VERDICT / name, msgspec.json.encode(weights).decode().replace(',"', ',\n"') + "\n")


@app.command
def tune() -> None:
    """Score the calls that are kept for setting thresholds, and list the wrong verdicts."""
    results = judged(tuning_calls())
    for call, verdict in results:
        if call.happened not in (None, verdict.happened) or call.label not in (None, verdict.label):
            print(f"{call.id}: {verdict.label}, {verdict.reasons[0]}")
    print(scores_table({"Tuning calls": score(results)}))


@app.command
def report(*, corpora: Corpora = CORPORA) -> None:
    """Write docs/evaluation.md, and the package's copy that the dashboard shows."""
    text = write_report(corpora, _training_calls(corpora))
    for path in REPORTS:
        _write(path, text)


def _training_calls(corpora: Path) -> list[Call]:
    calls = public_calls(corpora) + written_calls() + dialogue_calls()
    return [call for call in calls if not call.held_out and call.counterpart != "unknown"]


def _write(path: Path, text: str) -> None:
    path.write_text(text, "utf-8")
    print(f"wrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    try:
        app()
    except OffhookError as error:
        raise SystemExit(f"error: {error}") from error
