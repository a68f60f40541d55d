"""Fills report.md.jinja with figures, to make docs/evaluation.md."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import jinja2

from evaluation.assent import held_out_shares
from evaluation.blind import blind_calls, read_records
from evaluation.data import Call
from evaluation.held_out import baseline_answers, by_author, by_fold, by_source, our_answers
from evaluation.robot_question import Line, held_out_answers
from evaluation.scores import Answer, Scores, Share, judged, score, share
from evaluation.training import PRIORS, Recipe, Trainer
from offhook.verdict.detector.weights import WORDING

CONFIDENCE_BANDS = (0.0, 0.6, 0.85, 0.95, 1.0)


def write_report(calls: Sequence[Call], questions: Sequence[Line]) -> str:
    trainer = Trainer(calls)
    ours, theirs = our_answers(trainer, by_source, Recipe()), baseline_answers(calls, by_source)
    written = [answer for answer in ours if answer.call.written]
    held_out = {
        "Offhook": score(written),
        "Baseline": score([answer for answer in theirs if answer.call.written]),
    }
    by_sources = (
        ours,
        theirs,
        our_answers(trainer, by_fold, Recipe()),
        baseline_answers(calls, by_fold),
    )
    template = Path(__file__).with_name("report.md.jinja").read_text("utf-8")
    return jinja2.Template(
        template, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    ).render(
        blind=_blind_sets(),
        written=len(written),
        held_out=scores_table(held_out),
        confusion=_confusion(held_out["Offhook"]),
        sources=_table(
            ["Source", "Left out whole", "Baseline", "Five folds", "Baseline"],
            _accuracy_rows(by_sources, lambda call: f"`{call.source}`"),
        ),
        languages=_table(
            ["Language", "Counterpart right"], _accuracy_rows([written], lambda call: call.language)
        ),
        calibration=_calibration(written),
        ablations=_ablations(trainer),
        assent=_table(
            ["", "Confirmations and answers that count", "Other replies that count"],
            ([name, *row] for name, row in held_out_shares(calls).items()),
        ),
        questions=_questions(questions),
    )


def scores_table(columns: dict[str, Scores]) -> str:
    names = [name for name in Scores.__struct_fields__ if name != "confusion"]
    return _table(
        ["", *columns],
        ([_title(name), *(getattr(scores, name) for scores in columns.values())] for name in names),
    )


def _title(name: str) -> str:
    title = name.replace("_", " ").capitalize()
    return (
        title.replace("human attested", "`human_attested`")
        .replace(" f1", "-F1")
        .replace("Over t", "Over-t")
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [["n/a" if cell is None else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *cells])


def _blind_sets() -> list[dict[str, object]]:
    """Only sets with a first score: reading another would spend its blindness."""
    sets = []
    for name, record in read_records().items():
        now = score([judged(call) for call in blind_calls(name)])
        columns = {"First, blind score": record.first, "Now": now, "Baseline": record.baseline}
        sets.append(
            {
                "name": name,
                "still_blind": record.still_blind,
                "scores": scores_table(columns),
                "confusion": _confusion(record.first),
            }
        )
    return sets


def _confusion(scores: Scores) -> str:
    head = ["Truth", *(f"Said `{answer}`" for answer in scores.confusion["human"])]
    return _table(head, ([f"`{truth}`", *row.values()] for truth, row in scores.confusion.items()))


def _accuracy_rows(
    runs: Iterable[Sequence[Answer]], group: Callable[[Call], str]
) -> list[list[object]]:
    rows: dict[str, list[Share]] = defaultdict(list)
    for answers in runs:
        for name in {group(answer.call) for answer in answers}:
            rows[name].append(share(a.right for a in answers if group(a.call) == name))
    return [[name, *rows[name]] for name in sorted(rows)]


def _calibration(answers: Sequence[Answer]) -> str:
    rows = []
    for low, high in pairwise(CONFIDENCE_BANDS):
        if band := [answer for answer in answers if low < answer.confidence <= high]:
            stated = fmean(answer.confidence for answer in band)
            rows.append([f"{low:.0%} to {high:.0%}", f"{stated:.1%}", share(a.right for a in band)])
    return _table(["Confidence", "Mean", "Right"], rows)


def _ablations(trainer: Trainer) -> str:
    runs = {
        (group or "nothing").replace("_", " "): score(
            our_answers(trainer, by_author, Recipe(without=group))
        )
        for group in (None, WORDING, *PRIORS)
    }
    return _table(
        ["Without", "Counterpart right", "On hard calls", "Machines taken for people"],
        (
            [name, run.counterpart_right, run.right_on_hard_calls, run.machines_taken_for_people]
            for name, run in runs.items()
        ),
    )


def _questions(lines: Sequence[Line]) -> str:
    answers = held_out_answers(lines)
    rows = [
        [
            source,
            share(said for line, said in answers if line.source == source and line.asks_if_robot),
            share(
                said for line, said in answers if line.source == source and not line.asks_if_robot
            ),
        ]
        for source in dict.fromkeys(line.source for line in lines)
    ]
    return _table(["Lines", "Recall", "False alarms"], rows)
