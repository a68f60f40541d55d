"""`offhook judge`: who answered each call in some exports, and whether its result counts."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, get_args

import msgspec
from cyclopts import Parameter
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from offhook.calls.report import CallReport
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Counterpart, Label, Verdict
from offhook.cli import EXIT_ERROR
from offhook.cli.ui.files import require_new, write_new
from offhook.cli.ui.options import AsJson, Flag, Texts
from offhook.cli.ui.output import console, errors, plain, print_error
from offhook.errors import InputError, Unreachable, UsageError
from offhook.runtime import clock
from offhook.verdict.formats.fields import Hints, at_path
from offhook.verdict.formats.record import claim_fields, read_record, unwrap
from offhook.verdict.formats.stream import Found, join_events, read_stream
from offhook.verdict.judge import SecondReader
from offhook.verdict.judge import judge as judge_call
from offhook.verdict.report import report_of

_STDIN, _STDIN_NAME = Path("-"), "stdin"
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".txt")
_SKIPPED_NAMED = 5  # files
_FIELDS_NAMED = 3
_COLUMNS = (
    *("id", "counterpart", "confidence", "decided_at", "label", "done", "reverify", "artifact"),
    *("reasons", "kind", "commitment", "reported_complete", "source"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")
_STYLES = {"refused": "bold red", "unverified": "bold yellow"}

Row = dict[str, object]


def judge(
    *files: Path,
    as_json: AsJson = False,
    as_csv: Annotated[Flag, Parameter(name="--csv")] = False,
    column: Texts = None,
    html: Path | None = None,
    us: Texts = None,
    claim: str | None = None,
    assume_complete: Flag = False,
    goal: str | None = None,
    inbound: Flag = False,
    second_reader: str | None = None,
    second_reader_url: str | None = None,
) -> int:
    """Say who answered each call, and whether its result counts.

    Parameters
    ----------
    files
        Exports from CALL-E, Vapi or Retell, plain transcripts, folders of them, or `-`.
    as_csv
        Print a row of CSV for each call.
    column
        A field of the export to add to --csv or --json, such as `customer.number`. May be repeated.
    html
        Also write the calls' replays to this new file, which needs no server.
    us
        Our side's name in a transcript that names its speakers. May be repeated.
    claim
        The field that claims success, such as `result.booked`.
    assume_complete
        Take calls with no claim of success as claimed.
    goal
        The goal of calls that do not state one.
    inbound
        Our agent answered the calls whose export does not say.
    second_reader
        A language model that rereads the calls that count, and may lower them.
    second_reader_url
        Its OpenAI-compatible endpoint. The key is read from OPENAI_API_KEY.
    """
    if as_json and as_csv:
        raise UsageError("Choose --json or --csv.")
    if column and not (as_json or as_csv):
        raise UsageError("--column needs --csv or --json.")
    if html:
        require_new(html)
    hints = Hints(
        claim=claim, assume_complete=assume_complete, goal=goal, us=tuple(us or ()), inbound=inbound
    )
    paths, reader = _paths(files), _second_reader(second_reader, second_reader_url)
    added = {f"export.{path}": path for path in column or ()}
    write = _write_json if as_json else _csv_writer((*_COLUMNS, *added)) if as_csv else None
    tally, reports = _Tally(), []
    with _progress(hidden=console.is_terminal and write is not None) as progress:
        task = progress.add_task("Judging", total=len(paths), calls=0)
        tracked = progress.track(paths, task_id=task)
        for found, call, result in _judge_all(tracked, hints, reader, tally):
            source = f"{found.file}:{found.line}" if found.line else found.file
            tally.add(result)
            if html and call and isinstance(result, Verdict):
                reports.append(_report(call, result, source))
            progress.update(task, calls=tally.calls.total())
            if isinstance(result, str):
                print_error(f"{source}: {result}")
            elif write:
                write(_row(result, source) | _exported(found.record, added))
            else:
                print_verdict(result, source)
    if write is None and tally.calls.total() > 1:
        tally.print_summary()
    tally.print_notes(claim)
    if html:
        _write_html(reports, html)
    return EXIT_ERROR if tally.unread else 0


def _paths(given: Sequence[Path]) -> list[Path]:
    if not given:
        raise UsageError("Name a file or a folder of calls, as in: offhook judge examples/calls")
    paths: list[Path] = []
    for path in given:
        paths += _exports_in(path) if path.is_dir() else [path]
    return paths


def _exports_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    found = [path for path in files if path.suffix.lower() in _SUFFIXES]
    suffixes = ", ".join(_SUFFIXES)
    if not found:
        raise UsageError(f"{folder} holds no files ending in {suffixes}")
    if skipped := [path for path in files if path.suffix.lower() not in _SUFFIXES]:
        names = ", ".join(map(str, skipped[:_SKIPPED_NAMED]))
        more = f" and {len(skipped) - _SKIPPED_NAMED:,} more" if skipped[_SKIPPED_NAMED:] else ""
        errors.print(plain(f"note: skipped {names}{more}: only {suffixes} files are read."))
    return found


def _second_reader(model: str | None, url: str | None) -> SecondReader | None:
    if model is None and url is None:
        return None
    if model is None or url is None:
        raise UsageError("--second-reader and --second-reader-url go together.")
    from offhook.integrations.second_reader import ModelReader

    return ModelReader(model, url)


def _judge_all(
    paths: Iterable[Path], hints: Hints, reader: SecondReader | None, tally: "_Tally"
) -> Iterator[tuple[Found, Transcript | None, Verdict | str]]:
    """Each call after its record, with its verdict or what kept it from having one."""
    for found in join_events(record for path in paths for record in _records(path)):
        if isinstance(found.record, InputError):
            yield found, None, str(found.record)
            continue
        try:
            for call in read_record(found.record, hints):
                # Standard input may never end, so nothing is remembered of it.
                if found.file != _STDIN_NAME and tally.is_copy(call):
                    continue
                if call.reported_complete is None:
                    tally.claim_fields.update(claim_fields(found.record))
                yield found, call, judge_call(call, second_reader=reader)
        except (InputError, Unreachable) as error:
            yield found, None, str(error)


def _records(path: Path) -> Iterator[Found]:
    target, name = (0, _STDIN_NAME) if path == _STDIN else (path, str(path))
    try:
        with open(
            target, encoding="utf-8-sig", errors="surrogateescape", closefd=path != _STDIN
        ) as stream:
            yield from read_stream(stream, name)
    except OSError as error:
        yield Found(name, 0, InputError(error.strerror))  # no line was read


def _progress(*, hidden: bool) -> Progress:
    return Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        TextColumn("files, {task.fields[calls]:,} calls"),
        console=console if console.is_terminal else errors,
        disable=hidden or not errors.is_terminal,
        redirect_stdout=False,
        transient=True,
    )


def _row(verdict: Verdict, source: str) -> Row:
    fields = {**msgspec.to_builtins(verdict), "done": verdict.done, "source": source}
    return {name: fields[name] for name in _COLUMNS} | fields


def _exported(record: object, paths: Mapping[str, str]) -> Row:
    call = unwrap(record) if isinstance(record, Mapping) else {}
    return {name: at_path(call, path) for name, path in paths.items()}


def print_verdict_json(verdict: Verdict, source: str) -> None:
    _write_json(_row(verdict, source))


def _write_json(row: Row) -> None:
    print(json.dumps(row, separators=(",", ":")))


def _report(call: Transcript, verdict: Verdict, source: str) -> CallReport:
    """An export need not say when its calls were made, and the page does not show it."""
    return report_of(call, verdict, started_at=clock.now(), peer=call.id or Path(source).name)


def _write_html(reports: Sequence[CallReport], out: Path) -> None:
    from offhook.server.dashboard.replay import standalone

    write_new(out, standalone(reports).encode(errors="replace"))
    errors.print(plain(f"Wrote {out}"))


def _csv_writer(columns: Sequence[str]) -> Callable[[Row], None]:
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, columns))
    return lambda row: writer.writerow(_cell(row[name]) for name in columns)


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
    console.print(Text("\n" + " " * 16).join(lines))


class _Tally:
    def __init__(self) -> None:
        self.calls: Counter[tuple[str, str]] = Counter()
        self.claims: Counter[bool | None] = Counter()
        self.claim_fields: Counter[str] = Counter()
        self.done = self.unread = self.copies = 0
        self._seen: set[int] = set()

    def is_copy(self, call: Transcript) -> bool:
        """Exports overlap. Calls with no id are never copies, since a bot repeats itself."""
        if call.id is None:
            return False
        if (digest := hash(call)) in self._seen:
            self.copies += 1
            return True
        self._seen.add(digest)
        return False

    def add(self, result: Verdict | str) -> None:
        if isinstance(result, str):
            self.unread += 1
            return
        self.calls[result.label, result.counterpart] += 1
        self.claims[result.reported_complete] += 1
        self.done += result.done

    def print_summary(self) -> None:
        table = Table("", box=None)
        for who in (*get_args(Counterpart), "all"):
            table.add_column(who, justify="right")
        for label in get_args(Label):
            counts = [self.calls[label, who] for who in get_args(Counterpart)]
            if any(counts):
                table.add_row(label, *(f"{count:,}" for count in (*counts, sum(counts))))
        claimed = f"{self.claims[True]:,} of {self.calls.total():,} calls were reported complete"
        console.print("", table, "", f"{claimed}; {self.done:,} of those count.", sep="\n")

    def print_notes(self, claim: str | None) -> None:
        silent, total = self.claims[None], self.calls.total()
        likely = [f"--claim {path}" for path, _ in self.claim_fields.most_common(_FIELDS_NAMED)]
        flags = " or ".join(likely) or "--claim PATH.TO.FIELD"
        advice = f"Name the field that does with {flags}, or pass --assume-complete."
        if 0 < silent < total:
            unsaid = f"{silent:,} of {total:,} calls do not say whether they succeeded"
            warning = "--claim replaces every call's own claim, so give it only the files it fits."
            errors.print(plain(f"note: {unsaid}. {advice} {warning}"))
        elif silent:
            lacking = f"has the field {claim}" if claim else "says whether it succeeded"
            errors.print(plain(f"note: no call {lacking}, so none counts. {advice}"))
        if self.copies:
            errors.print(f"note: left out {self.copies:,} that repeated an earlier call exactly.")
        if self.unread:
            errors.print(f"note: {self.unread:,} could not be judged; see the errors above.")
