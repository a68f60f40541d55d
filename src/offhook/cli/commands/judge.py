"""`offhook judge`: who answered each call in some exports, and whether its result counts."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from cyclopts import Parameter
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Counterpart, Label, RecordMatch
from offhook.cli import EXIT_ERROR
from offhook.cli.ui import verdicts
from offhook.cli.ui.files import require_new, write_new
from offhook.cli.ui.options import ANY_CASE, AsJson, Flag, Texts
from offhook.cli.ui.output import console, errors, plain, print_error
from offhook.errors import UsageError
from offhook.language.acts import Reader
from offhook.language.reader import LearnedReader
from offhook.runtime import clock
from offhook.verdict.batch import JudgedCall, judge_all, with_records
from offhook.verdict.files import (
    SOUND_TYPES,
    STDIN,
    SUFFIXES,
    FileReader,
    LeftOut,
    ListedFile,
    list_files,
    read_calls,
)
from offhook.verdict.formats import vcon
from offhook.verdict.formats.fields import DateOrder, Hints, zone_named
from offhook.verdict.formats.record import claim_fields, field_of
from offhook.verdict.judge import SecondReader
from offhook.verdict.records.entries import Records
from offhook.verdict.records.files import read_records

if TYPE_CHECKING:
    from offhook.integrations.calendar_records import CalendarAddress
    from offhook.server.review.marks import MarkFile

MARKS_FILE = Path("offhook-marks.jsonl")
MAX_CORES = 8  # one process reads the files for all of them
EXIT_UNDER = 1
_SKIPPED_NAMED = 5  # files
_FIELDS_NAMED = 3


def judge(
    *files: Path,
    as_json: AsJson = False,
    as_csv: Annotated[Flag, Parameter(name="--csv")] = False,
    as_vcon: Annotated[Flag, Parameter(name="--vcon")] = False,
    column: Texts = None,
    records: str | None = None,
    html: Path | None = None,
    open_review: Annotated[Flag, Parameter(name="--open")] = False,
    doubtful: Flag = False,
    marks: Path = MARKS_FILE,
    fail_under: str | None = None,
    us: Texts = None,
    claim: str | None = None,
    assume_complete: Flag = False,
    goal: str | None = None,
    inbound: Flag = False,
    timezone: str | None = None,
    dates: Annotated[DateOrder | None, ANY_CASE] = None,
    config: Path | None = None,
    reader: str | None = None,
    reader_url: str | None = None,
    second_reader: str | None = None,
    second_reader_url: str | None = None,
) -> int:
    """Say who answered each call, and whether its result counts.

    Parameters
    ----------
    files
        A voice platform's exports, transcripts, spreadsheets, recordings, folders or archives of
        them, or `-`.
    as_csv
        Print a row of CSV for each call.
    as_vcon
        Print each call with its verdict as a vCon, one a line.
    column
        A field of the export to add to --csv or --json, such as `customer.number`. May be repeated.
    records
        The business's own bookings, to check each call against: a CSV, XLSX or .ics file, or a
        CalDAV calendar's URL. Its login is read from CALDAV_USERNAME and CALDAV_PASSWORD.
    html
        Also write the review page to this new file, which needs no server.
    open_review
        Show the review page in a browser, until Ctrl-C.
    doubtful
        Put only the calls that need a person on the review page.
    marks
        The file in which --open keeps the reviewer's marks.
    fail_under
        Exit with 1 if a smaller share of the claims holds, as in 90%.
    us
        Our side's name in a transcript that names its speakers, or `first` or `second` for whoever
        speaks so. May be repeated. In a recording, our channel: `left` or `right`.
    claim
        The field that claims success, such as `result.booked`.
    assume_complete
        Take calls with no claim of success as claimed.
    goal
        The goal of calls that do not state one.
    inbound
        Our agent answered the calls whose export does not say.
    timezone
        Where the business is, as in America/Chicago, for times that are given in UTC.
    dates
        Whether a spreadsheet's 01/02/2030 has the day or the month first.
    config
        A settings file whose [speech] table applies to recordings.
    reader
        A language model that reads every call in place of the built-in reader.
    reader_url
        Its OpenAI-compatible endpoint, which is sent every call's words.
    second_reader
        A language model that rereads the calls that count, and may lower them.
    second_reader_url
        Its OpenAI-compatible endpoint. The key is read from OPENAI_API_KEY.
    """
    if as_json + as_csv + as_vcon > 1:
        raise UsageError("Choose one of --json, --csv and --vcon.")
    if column and not (as_json or as_csv):
        raise UsageError("--column needs --csv or --json.")
    if doubtful and not (html or open_review):
        raise UsageError("--doubtful needs --html or --open.")
    if html:
        require_new(html)
    least_share = None if fail_under is None else _share(fail_under)
    mark_file = _mark_file(marks) if open_review else None
    sounds = dict.fromkeys(SOUND_TYPES, partial(_read_recording, us=us or (), config=config))
    listed = _listed(files, sounds, besides=[marks, Path(records or marks)])
    zone = zone_named(timezone) if timezone else None
    calendar = _calendar(records) if records and "://" in records else None
    bookings = read_records(Path(records), zone, dates) if records and not calendar else None
    hints = Hints(
        claim=claim,
        assume_complete=assume_complete,
        goal=goal,
        us=tuple(us or ()),
        inbound=inbound,
        zone=bookings.zone if bookings else zone,
        dates=dates,
    )
    readers = _reader(reader, reader_url), _second_reader(second_reader, second_reader_url)
    for_a_person = not (as_json or as_csv or as_vcon)
    show = _print_vcon if as_vcon else _printer(as_json, as_csv, column or ())
    tally, kept = _Tally(), []
    results: Iterable[JudgedCall | LeftOut]
    results = _judged(
        listed, hints, sounds, readers, quiet=sys.stdout.isatty() and not for_a_person
    )
    if calendar:
        results = list(results)
        bookings = _fetched(calendar, results, zone)
    for result in with_records(list(results), bookings) if bookings else results:
        tally.add(result)
        if isinstance(result, JudgedCall):
            if not (for_a_person and open_review):
                show(result)
            if html or open_review:
                kept.append(result._replace(record=None))
        elif result.why == "error":
            print_error(f"{result.source}: {result.problem}")
    if for_a_person and tally.calls.total() > 1:
        tally.print_summary()
    tally.print_notes(claim)
    if html:
        _write_html(kept, html, doubtful)
    passed = least_share is None or tally.passes(least_share)
    if mark_file:
        _open_review(kept, mark_file, doubtful)
    return EXIT_ERROR if tally.unread else 0 if passed else EXIT_UNDER


def _share(typed: str) -> float:
    """A percentage. 0.9 is taken for 90%, or else the check could hardly fail."""
    found = re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?(%?)", typed.strip())
    if not found or float(found[1]) > 100:
        raise UsageError("--fail-under takes a share of the claims, such as 90%.")
    return float(found[1]) if found[2] or float(found[1]) > 1 else round(100 * float(found[1]), 6)


def _read_recording(path: Path, us: Sequence[str], config: Path | None) -> Transcript:
    import asyncio

    from offhook.cli.ui.display import download_bar
    from offhook.legs.speech.call_files import Side, transcribe_call
    from offhook.legs.speech_settings import SpeechSettings
    from offhook.runtime.settings import load
    from offhook.server.config import Config

    settings = load(config, Config).speech if config else SpeechSettings()
    sides = [side for side in get_args(Side) if side in map(str.lower, us)]
    with download_bar() as progress:
        return asyncio.run(transcribe_call(path, sides, settings, progress))


def _listed(
    given: Sequence[Path], sounds: Mapping[str, FileReader], besides: Sequence[Path]
) -> list[ListedFile]:
    """A folder of calls may hold the records and the marks too."""
    if not given:
        raise UsageError("Name a file or a folder of calls, as in: offhook judge examples/calls")
    others = {path.absolute() for path in besides}
    return [
        file
        for file in list_files(given, sounds)
        if file.named or file.path.absolute() not in others
    ]


def _calendar(url: str) -> "CalendarAddress":
    from offhook.integrations.calendar_records import CalendarAddress

    login = os.environ.get("CALDAV_USERNAME"), os.environ.get("CALDAV_PASSWORD")
    address = CalendarAddress(url, *login, os.environ.get("CALDAV_CALENDAR"))
    address.check()
    return address


def _fetched(
    calendar: "CalendarAddress", results: Iterable[JudgedCall | LeftOut], zone: tzinfo | None
) -> Records:
    import asyncio

    from offhook.integrations.calendar_records import days_to_fetch, fetch_records
    from offhook.runtime.net.fetch import Fetcher, FetchSettings

    days = days_to_fetch((r.transcript, r.verdict) for r in results if isinstance(r, JudgedCall))

    async def fetch() -> Records:
        fetcher = Fetcher(FetchSettings())
        try:
            return await fetch_records(fetcher, calendar, days, zone)
        finally:
            await fetcher.close()

    return asyncio.run(fetch())


def _reader(model: str | None, url: str | None) -> Reader:
    if model is None and url is None:
        return LearnedReader
    if model is None or url is None:
        raise UsageError("--reader and --reader-url go together.")
    from offhook.integrations.model_reader import LanguageModelReader

    return LanguageModelReader(model, url)


def _second_reader(model: str | None, url: str | None) -> SecondReader | None:
    if model is None and url is None:
        return None
    if model is None or url is None:
        raise UsageError("--second-reader and --second-reader-url go together.")
    from offhook.integrations.second_reader import ModelReader

    return ModelReader(model, url)


def _judged(
    files: Sequence[ListedFile],
    hints: Hints,
    sounds: Mapping[str, FileReader],
    readers: tuple[Reader, SecondReader | None],
    *,
    quiet: bool,
) -> Iterator[JudgedCall | LeftOut]:
    is_live = any(file.path == STDIN for file in files)  # so no call may wait for later ones
    cores = 1 if is_live else min(os.cpu_count() or 1, MAX_CORES)
    with Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        TextColumn("files, {task.fields[calls]:,} calls"),
        # Not `is_terminal`, which FORCE_COLOR makes true of a pipe.
        console=console if sys.stdout.isatty() else errors,
        disable=quiet or not sys.stderr.isatty(),
        redirect_stdout=False,
        transient=True,
    ) as progress:
        task = progress.add_task("Judging", total=len(files), calls=0)
        calls = read_calls(progress.track(files, task_id=task), hints, sounds)
        for count, result in enumerate(judge_all(calls, *readers, cores), 1):
            progress.update(task, calls=count)
            yield result


def _printer(as_json: bool, as_csv: bool, paths: Iterable[str]) -> Callable[[JudgedCall], None]:
    if not (as_json or as_csv):
        return lambda judged: verdicts.print_verdict(judged.verdict, judged.source)
    added = {f"export.{path}": path for path in paths}
    write = verdicts.csv_writer((*verdicts.CSV_COLUMNS, *added)) if as_csv else verdicts.write_json

    def show(judged: JudgedCall) -> None:
        began = judged.transcript.started_at
        write(
            verdicts.row_of(judged.verdict, judged.source)
            | {"number": judged.transcript.number, "started_at": began and began.isoformat()}
            | {name: field_of(judged.record, path) for name, path in added.items()}
        )

    return show


def _print_vcon(judged: JudgedCall) -> None:
    verdicts.write_json(vcon.write(judged.transcript, judged.verdict, clock.now()))


def _write_html(calls: Sequence[JudgedCall], out: Path, doubtful: bool) -> None:
    from offhook.server.review.page import as_file

    write_new(out, as_file(calls, doubtful_only=doubtful).encode())
    errors.print(plain(f"Wrote {out}"))


def _mark_file(path: Path) -> "MarkFile":
    from offhook.server.review.marks import MarkFile

    if not path.exists():
        require_new(path)
    return MarkFile(path)


def _open_review(calls: Sequence[JudgedCall], marks: "MarkFile", doubtful: bool) -> None:
    import asyncio
    import threading
    import webbrowser

    from offhook.server.review.site import serve_review

    async def serve() -> None:
        async with serve_review(calls, marks, doubtful_only=doubtful) as url:
            errors.print(plain(f"Review them at {url}"))
            errors.print(plain(f"Marks are kept in {marks.path}. Press Ctrl-C when you are done."))
            # Opening a browser can block until it is closed.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(serve())


class _Tally:
    def __init__(self) -> None:
        self.calls: Counter[tuple[str, str]] = Counter()
        self.claims: Counter[bool | None] = Counter()
        self.claim_fields: Counter[str] = Counter()
        self.records: Counter[RecordMatch | None] = Counter()
        self.skipped: list[str] = []
        self.done = self.unclaimed = self.unread = self.copies = 0

    def add(self, result: JudgedCall | LeftOut) -> None:
        if isinstance(result, LeftOut):
            self.unread += result.why == "error"
            self.copies += result.why == "copy"
            self.skipped += [result.source] if result.why == "skipped" else []
            return
        verdict = result.verdict
        self.calls[verdict.label, verdict.counterpart] += 1
        self.claims[verdict.reported_complete] += 1
        self.records[verdict.record] += 1
        self.done += verdict.done
        self.unclaimed += bool(verdict.happened and not verdict.reported_complete)
        if verdict.reported_complete is None:
            self.claim_fields.update(claim_fields(result.record))

    def passes(self, least_percent: float) -> bool:
        """Whether enough claims hold. An export with none fails, as it may be broken."""
        claims = self.claims[True]
        passed = claims > 0 and 100 * self.done >= least_percent * claims
        if not passed:
            held = f"{self.done:,} of {claims:,} claims hold"
            errors.print(f"failed: {held}, and --fail-under asks for {least_percent:g}%.")
        return passed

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
        if self.unclaimed:
            console.print(f"{self.unclaimed:,} more were said to be done, and not reported so.")
        if found := [
            f"{n:,} {match}" for match in get_args(RecordMatch) if (n := self.records[match])
        ]:
            console.print(f"Records: {', '.join(found)}.")

    def print_notes(self, claim: str | None) -> None:
        silent, total = self.claims[None], self.calls.total()
        paths = (path for path, _ in self.claim_fields.most_common(_FIELDS_NAMED))
        likely = [f'--claim "{path}"' if " " in path else f"--claim {path}" for path in paths]
        flags = " or ".join(likely) or "--claim PATH.TO.FIELD"
        advice = f"Name the field that does with {flags}, or pass --assume-complete."
        if 0 < silent < total:
            unsaid = f"{silent:,} of {total:,} calls do not say whether they succeeded"
            warning = "--claim replaces every call's own claim, so give it only the files it fits."
            errors.print(plain(f"note: {unsaid}. {advice} {warning}"))
        elif silent:
            lacking = f"has the field {claim}" if claim else "says whether it succeeded"
            errors.print(plain(f"note: no call {lacking}, so none counts. {advice}"))
        if self.skipped:
            names, others = ", ".join(self.skipped[:_SKIPPED_NAMED]), self.skipped[_SKIPPED_NAMED:]
            more = f" and {len(others):,} more" if others else ""
            why = f"only calls in {', '.join(SUFFIXES)} files are read"
            errors.print(plain(f"note: skipped {names}{more}: {why}."))
        if self.copies:
            errors.print(f"note: left out {self.copies:,} that repeated an earlier call exactly.")
        if self.unread:
            errors.print(f"note: {self.unread:,} could not be judged; see the errors above.")
