"""`python -m evaluation train | report | blind NAME`."""

from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter
from threadpoolctl import threadpool_limits

from evaluation.baseline import Baseline
from evaluation.blind import blind_calls, score_blind
from evaluation.data import CORPORA, ROOT, training_calls
from evaluation.report import scores_table, write_report
from evaluation.robot_question import read_questions, train_recognizer
from evaluation.scores import score
from evaluation.training import Recipe, Trainer
from offhook.errors import OffhookError

VERDICT = ROOT / "src" / "offhook" / "verdict"
REPORTS = ROOT / "docs" / "evaluation.md", VERDICT / "evaluation.md"

Corpora = Annotated[Path, Parameter(help="The folder of public corpora.")]

app = App(name="python -m evaluation", version_flags=[])


@app.command
def train(*, corpora: Corpora = CORPORA) -> None:
    """Rebuild the weights of the judge and of the asks-if-robot recognizer."""
    calls = training_calls(corpora)
    _save(VERDICT / "detector" / "weights.json", Trainer(calls).train(Recipe()))
    _save(VERDICT / "robot_question.json", train_recognizer(read_questions(corpora, calls)))


@app.command
def report(*, corpora: Corpora = CORPORA) -> None:
    """Write docs/evaluation.md, and the package's copy that the dashboard shows."""
    calls = training_calls(corpora)
    text = write_report(calls, read_questions(corpora, calls))
    for path in REPORTS:
        path.write_text(text, "utf-8")
        print(f"wrote {path.relative_to(ROOT)}")


@app.command
def blind(name: str, *, errors: bool = False, corpora: Corpora = CORPORA) -> None:
    """Score evaluation/calls/blind-NAME.jsonl, and record its first score for good.

    Parameters
    ----------
    errors
        List the calls that it gets wrong. The set is then no longer blind.
    """
    name = name.removeprefix("blind-").removesuffix(".jsonl")
    calls = blind_calls(name)
    record, answers = score_blind(name, calls, Baseline(training_calls(corpora)), looking=errors)
    print(scores_table({"First": record.first, "Now": score(answers), "Baseline": record.baseline}))
    for answer in answers if errors else ():
        call = answer.call
        if not answer.right or call.label not in (None, answer.label):
            said = f"{answer.counterpart} at {answer.confidence:.0%}, {answer.label}"
            print(f"{call.id}: is {call.counterpart}, {call.label}; said {said}")


def _save(path: Path, weights: object) -> None:
    """Compact JSON with a line for each weight, so that a change shows in a diff."""
    text = msgspec.json.encode(weights).decode().replace(',"', ',\n"')
    path.write_text(text + "\n", "utf-8")
    print(f"wrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    try:
        with threadpool_limits(1):  # sums in one order, so that a rebuild gives the same weights
            app()
    except OffhookError as error:
        raise SystemExit(f"error: {error}") from error
