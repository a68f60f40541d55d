"""Verdicts as the commands print them: for a person, as JSON Lines, or as CSV."""

import csv
import json
import sys
from collections.abc import Callable, Sequence

import msgspec
from rich.text import Text

from offhook.calls.verdict import AgreedTerms, Verdict
from offhook.cli.ui.output import console, plain

COLUMNS = (
    *("id", "counterpart", "confidence", "decided_at", "label", "done", "reverify", "artifact"),
    *("reasons", "kind", "commitment", "reported_complete", "source", "happened"),
)
_TERMS = AgreedTerms.__struct_fields__
CSV_COLUMNS = (*COLUMNS, *(f"terms.{term}" for term in _TERMS), "record", "number", "started_at")
_FORMULA_STARTS = ("=", "+", "-", "@")
_STYLES = {"refused": "bold red", "unverified": "bold yellow"}
_HAPPENED = {True: "said to be done", False: "not done", None: "unclear whether it was done"}

Row = dict[str, object]


def row_of(verdict: Verdict, source: str) -> Row:
    fields = {**msgspec.to_builtins(verdict), "done": verdict.done, "source": source}
    return {name: fields[name] for name in COLUMNS} | fields


def print_verdict_json(verdict: Verdict, source: str) -> None:
    write_json(row_of(verdict, source))


def write_json(row: Row) -> None:
    print(json.dumps(row, separators=(",", ":"), default=str))


def csv_writer(columns: Sequence[str]) -> Callable[[Row], None]:
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, columns))

    def write(row: Row) -> None:
        terms = row["terms"] if isinstance(row["terms"], dict) else {}
        flat = row | {f"terms.{term}": terms.get(term) for term in _TERMS}
        writer.writerow(_cell(flat[name]) for name in columns)

    return write


def _cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, tuple | list):
        value = " | ".join(map(str, value))
    elif isinstance(value, dict):
        value = json.dumps(value)
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    text = plain(value).plain.strip()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def print_verdict(verdict: Verdict, source: str) -> None:
    who = verdict.counterpart + (f" ({verdict.kind})" if verdict.kind else "")
    terms = _terms_in_words(verdict.terms or AgreedTerms())
    lines = [
        Text.assemble(
            (f"{verdict.label:<16}", _STYLES.get(verdict.label, "bold green")),
            plain(verdict.id or source),
            (f"  {who}, {verdict.confidence:.0%}", "dim"),
        ),
        *map(plain, verdict.reasons),
    ]
    if verdict.reverify:
        lines.append(plain(f"check it: {verdict.artifact}"))
    lines.append(plain(_HAPPENED[verdict.happened] + (f": {terms}" if terms else ""), "dim"))
    console.print(Text("\n" + " " * 16).join(lines))


def _terms_in_words(terms: AgreedTerms) -> str:
    party = terms.party and f"party of {terms.party}"
    return ", ".join(filter(None, (terms.day, terms.time, party or None, terms.amount, terms.name)))
