"""Scores the shipped weights, and fills report.md.jinja to make docs/evaluation.md."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from evaluation import sets
from evaluation.baseline import Baseline
from evaluation.data import Call
from evaluation.scores import Scores, judged, score, share


def write_report(corpora: Path, trained_on: Sequence[Call]) -> str:
    blind, voices = judged(sets.blind_calls()), judged(sets.voice_calls(corpora))
    baseline = Baseline(trained_on)
    template = Path(__file__).with_name("report.md.jinja").read_text("utf-8")
    return jinja2.Template(
        template, undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    ).render(
        public=scores_table(
            {
                "STAR": score(judged(sets.star_calls(corpora))),
                "SGD": score(judged(sets.sgd_calls(corpora))),
                "Spoken calls": score(voices),
            }
        ),
        blind=scores_table(
            {
                "All": score(blind),
                "AI receptionists": score([x for x in blind if x.call.id.startswith("a")]),
                "French and Spanish": score([x for x in blind if x.call.language != "en"]),
            }
        ),
        baseline={
            name: share(baseline.counterpart(call) == call.counterpart for call, _ in results)
            for name, results in {"blind": blind, "voices": voices}.items()
        },
    )


def scores_table(columns: dict[str, Scores]) -> str:
    """As Markdown, less any row on which no column has a figure."""
    rows = [["", *columns], ["---"] + ["--:"] * len(columns)]
    for name in Scores.__struct_fields__:
        if any(cells := [str(getattr(scores, name)) for scores in columns.values()]):
            title = name.replace("_", " ").capitalize().replace("Happened", "`happened`")
            rows.append([title.replace("human attested", "`human_attested`"), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
