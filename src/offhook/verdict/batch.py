"""Judging files and folders of calls: in order, on several cores, and against the records."""

import signal
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from multiprocessing import get_context
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.errors import InputError, Unreachable
from offhook.language.acts import Reader
from offhook.language.reader import LearnedReader
from offhook.verdict.files import FiledCall, LeftOut, list_files, read_calls
from offhook.verdict.formats.fields import DateOrder, Hints, zone_named
from offhook.verdict.judge import SecondReader, judge
from offhook.verdict.records.entries import Records
from offhook.verdict.records.files import read_records
from offhook.verdict.records.matching import check_records

CALLS_BEFORE_WORKERS = 200  # fewer are judged in less time than it takes to start a process
CALLS_A_JOB = 32
JOBS_A_WORKER = 2


class JudgedCall(NamedTuple):
    source: str
    """The file, and the line on which the call starts."""
    transcript: Transcript
    verdict: Verdict
    record: object = None
    """The call as it was exported."""


def judge_files(
    *paths: str | PathLike[str],
    records: str | PathLike[str] | None = None,
    claim: str | None = None,
    assume_complete: bool = False,
    goal: str | None = None,
    us: str | Sequence[str] = (),
    inbound: bool = False,
    timezone: str | None = None,
    dates: DateOrder | None = None,
    reader: Reader = LearnedReader,
    second_reader: SecondReader | None = None,
) -> Iterator[JudgedCall | LeftOut]:
    """Judge each call in some files and folders. The options are those of `offhook judge`.

    A call that cannot be read gives a `LeftOut` in its place, and the rest go on.
    """
    zone = zone_named(timezone) if timezone else None
    bookings = read_records(Path(records), zone, dates) if records else None
    hints = Hints(
        claim=claim,
        assume_complete=assume_complete,
        goal=goal,
        us=(us,) if isinstance(us, str) else tuple(us),
        inbound=inbound,
        zone=bookings.zone if bookings else zone,
        dates=dates,
    )
    results = judge_all(read_calls(list_files(map(Path, paths)), hints), reader, second_reader)
    return iter(with_records(list(results), bookings)) if bookings else results


def judge_all(
    calls: Iterable[FiledCall | LeftOut],
    reader: Reader = LearnedReader,
    second_reader: SecondReader | None = None,
    cores: int = 1,
) -> Iterator[JudgedCall | LeftOut]:
    """Judge calls, and yield the results in order.

    With several `cores`, the program's main module must be safe to import.
    """
    calls = iter(calls)
    is_shared = cores > 1 and reader is LearnedReader and second_reader is None
    first = list(islice(calls, CALLS_BEFORE_WORKERS)) if is_shared else []
    if len(first) == CALLS_BEFORE_WORKERS:
        yield from _in_workers(chain(first, calls), cores)
        return
    for each in chain(first, calls):
        if isinstance(each, LeftOut):
            yield each
        else:
            yield _result(each, _verdict(each.transcript, reader, second_reader))


def with_records(
    results: Sequence[JudgedCall | LeftOut], records: Records
) -> list[JudgedCall | LeftOut]:
    """The same results, each checked against the records. That needs all the calls at once."""
    judged = [(each.transcript, each.verdict) for each in results if isinstance(each, JudgedCall)]
    checked = iter(check_records(judged, records))
    return [
        each._replace(verdict=next(checked).verdict) if isinstance(each, JudgedCall) else each
        for each in results
    ]


def _verdict(
    call: Transcript, reader: Reader = LearnedReader, second_reader: SecondReader | None = None
) -> Verdict | str:
    try:
        return judge(call, reader=reader, second_reader=second_reader)
    except (InputError, Unreachable) as error:
        return str(error)


def _verdicts(calls: Sequence[Transcript]) -> list[Verdict | str]:
    return [_verdict(call) for call in calls]


def _result(call: FiledCall, verdict: Verdict | str) -> JudgedCall | LeftOut:
    if isinstance(verdict, str):
        return LeftOut(call.source, "error", verdict)
    return JudgedCall(call.source, call.transcript, verdict, call.record)


def _in_workers(calls: Iterator[FiledCall | LeftOut], cores: int) -> Iterator[JudgedCall | LeftOut]:
    """Only a few jobs wait at a time, so that a file of any size is never all in memory."""
    jobs: deque[tuple[list[FiledCall | LeftOut], Future[list[Verdict | str]]]] = deque()
    leave_ctrl_c_to_us = signal.SIGINT, signal.SIG_IGN
    with ProcessPoolExecutor(
        cores, get_context("spawn"), signal.signal, leave_ctrl_c_to_us
    ) as pool:
        while (some := list(islice(calls, CALLS_A_JOB))) or jobs:
            if some:
                transcripts = [each.transcript for each in some if isinstance(each, FiledCall)]
                jobs.append((some, pool.submit(_verdicts, transcripts)))
            if not some or len(jobs) > cores * JOBS_A_WORKER:
                done, future = jobs.popleft()
                verdicts = iter(future.result())
                for each in done:
                    yield each if isinstance(each, LeftOut) else _result(each, next(verdicts))
