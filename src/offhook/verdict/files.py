"""Files, folders and archives of exports, read a call at a time.

A kind of file that needs more than parsing, such as sound, plugs in as a `FileReader`.
"""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePath
from types import MappingProxyType
from typing import IO, Literal, NamedTuple, TextIO, cast

from offhook.calls.transcript import Transcript
from offhook.errors import InputError, UsageError
from offhook.verdict.formats import dashboards, tables
from offhook.verdict.formats.fields import Hints
from offhook.verdict.formats.record import read_record
from offhook.verdict.formats.stream import (
    NOT_UTF8,
    UNDECODED,
    FoundRecord,
    join_events,
    read_stream,
)

STDIN = Path("-")
SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".vcon", ".txt", ".srt", ".vtt"),
    *(".csv", ".tsv", ".xlsx", ".gz", ".zip"),
)
SOUND_TYPES = {
    ".wav": "audio/wav",
    ".mp3": "audio/mpeg",
    ".ogg": "audio/ogg",
    ".flac": "audio/flac",
}
HEAD_CHARS = 2**14
_STDIN_NAME = "stdin"
_TABLES = (".csv", ".tsv", ".xlsx")
_NOT_EXPORTS = {
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"PK\x03\x04": "an archive or an office document",
    b"{\\rtf": "an RTF document",
    b"BEGIN:VCALENDAR": "a calendar, which goes after --records",
}
_DAMAGED = (OSError, EOFError, zlib.error, zipfile.BadZipFile, UnicodeError)

FileReader = Callable[[Path], object]
"""Reads one file to a `Transcript`, or to a record in any format. It may raise `InputError`."""
NO_READERS: Mapping[str, FileReader] = MappingProxyType({})


class FiledCall(NamedTuple):
    source: str
    """The file, and the line on which the call starts."""
    transcript: Transcript
    record: object
    """The call as it was exported."""


class LeftOut(NamedTuple):
    """A file or a call that has no verdict, and why."""

    source: str
    why: Literal["error", "skipped", "copy"]
    """It could not be read, or is another kind of file in a folder, or repeats an earlier call."""
    problem: str = ""


class ListedFile(NamedTuple):
    path: Path
    named: bool
    """The user named it, so it is read whatever its suffix. Otherwise it was found in a folder."""


def list_files(
    paths: Iterable[Path], readers: Mapping[str, FileReader] = NO_READERS
) -> list[ListedFile]:
    """Each file that was named, and each that is not hidden in a folder that was."""
    files: list[ListedFile] = []
    for path in paths:
        if not path.is_dir():
            files.append(ListedFile(path, named=True))
            continue
        found = [p for p in sorted(path.rglob("*")) if p.is_file() and _shown(p.relative_to(path))]
        if not any(each.suffix.lower() in (*SUFFIXES, *readers) for each in found):
            raise UsageError(f"{path} holds no files ending in {', '.join((*SUFFIXES, *readers))}")
        files += [ListedFile(each, named=False) for each in found]
    return files


def read_calls(
    files: Iterable[ListedFile], hints: Hints, readers: Mapping[str, FileReader] = NO_READERS
) -> Iterator[FiledCall | LeftOut]:
    """Every call in order. `readers` has a reader for each further suffix, such as `.mp3`."""
    seen: set[int] = set()
    for found in join_events(each for file in files for each in _in_file(file, readers)):
        source = f"{found.file}:{found.line}" if found.line else found.file
        if isinstance(found.record, _Skipped):
            yield LeftOut(source, "skipped")
            continue
        try:
            if isinstance(found.record, InputError):
                raise found.record
            calls = read_record(found.record, hints)
        except InputError as error:
            yield LeftOut(source, "error", str(error))
            continue
        for call in calls:
            # Exports overlap. A call with no id is never a copy, since a bot repeats itself, and
            # nothing is remembered of standard input, which may never end.
            if call.id and found.file != _STDIN_NAME:
                if (digest := hash(call)) in seen:
                    yield LeftOut(source, "copy")
                    continue
                seen.add(digest)
            yield FiledCall(source, call, found.record)


def as_text(file: IO[bytes]) -> TextIO:
    """Decode UTF-8, or UTF-16 with its byte order mark, as PowerShell and Excel save it."""
    buffered = io.BufferedReader(cast(io.RawIOBase, file))
    if buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(buffered, "utf-16")
    return io.TextIOWrapper(buffered, "utf-8-sig", errors="surrogateescape")


class _Skipped:
    """Stands in for the records of a file that holds no calls."""


def _shown(path: PurePath) -> bool:
    return not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def _in_file(file: ListedFile, readers: Mapping[str, FileReader]) -> Iterator[FoundRecord]:
    path, name = file.path, str(file.path)
    if reader := readers.get(path.suffix.lower()):
        try:
            yield FoundRecord(name, 0, reader(path))
        except InputError as error:
            yield FoundRecord(name, 0, error)
    elif path == STDIN:
        yield from _in_bytes(lambda: open(0, "rb", 0, closefd=False), _STDIN_NAME, named=True)  # noqa: SIM115
    else:
        yield from _in_bytes(lambda: path.open("rb", 0), name, named=file.named)


def _in_bytes(
    opener: Callable[[], AbstractContextManager[IO[bytes]]],
    name: str,
    *,
    named: bool,
    packed: bool = False,
) -> Iterator[FoundRecord]:
    """The records in a file, or in a member of an archive if it is `packed`."""
    suffix = PurePath(name).suffix.lower()
    if not named and suffix not in SUFFIXES:
        yield FoundRecord(name, 0, _Skipped())
        return
    try:
        with opener() as file:
            if suffix == ".zip" and packed:
                raise InputError("an archive inside an archive is not read: unpack it first")
            if suffix == ".zip":
                yield from _in_zip(zipfile.ZipFile(file), name)
            elif suffix == ".gz":
                inner = PurePath(name).with_suffix("").suffix.lower()
                yield from _in_plain(cast(IO[bytes], gzip.GzipFile(fileobj=file)), name, inner)
            else:
                yield from _in_plain(file, name, suffix)
    except tables.NoSuchTable:
        problem = InputError(f"not a table of calls, which needs {dashboards.HEADINGS}")
        yield FoundRecord(name, 0, problem if named else _Skipped())
    except InputError as error:
        yield FoundRecord(name, 0, error)
    except _DAMAGED as error:
        yield FoundRecord(
            name, 0, InputError(getattr(error, "strerror", None) or f"damaged: {error}")
        )


def _in_zip(archive: zipfile.ZipFile, name: str) -> Iterator[FoundRecord]:
    def opener(member: zipfile.ZipInfo) -> Callable[[], IO[bytes]]:
        def open_member() -> IO[bytes]:
            try:
                return archive.open(member)
            except RuntimeError:
                raise InputError("it is encrypted, or packed in an unusual way") from None

        return open_member

    members = [m for m in archive.infolist() if not m.is_dir() and _shown(PurePath(m.filename))]
    if not any(PurePath(member.filename).suffix.lower() in SUFFIXES for member in members):
        raise InputError(f"it holds no files ending in {', '.join(SUFFIXES)}")
    for member in sorted(members, key=lambda member: member.filename):
        yield from _in_bytes(opener(member), f"{name}/{member.filename}", named=False, packed=True)


def _in_plain(file: IO[bytes], name: str, suffix: str) -> Iterator[FoundRecord]:
    if suffix == ".xlsx":
        rows = tables.xlsx_rows(file, dashboards.is_header)
    else:
        stream = as_text(file)
        head = stream.read(HEAD_CHARS)
        start = head[:20].encode(errors="surrogateescape")
        for magic, kind in _NOT_EXPORTS.items():
            if start.startswith(magic):
                raise InputError(f"this is {kind}, and not an export of calls")
        is_json = head.lstrip().startswith(("{", "["))
        if suffix not in _TABLES and (
            is_json or not tables.separator_of(head, dashboards.is_header)
        ):
            yield from read_stream(stream, name, head)
            return
        rows = tables.csv_rows(head, stream, dashboards.is_header)
    for line, row in dashboards.calls_in(rows):
        cells = (cell for each in row.turns or [row] for cell in each.values())
        yield FoundRecord(
            name, line, InputError(NOT_UTF8) if any(map(UNDECODED.search, cells)) else row
        )
