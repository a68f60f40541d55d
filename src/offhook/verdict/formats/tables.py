"""Spreadsheets as people save them: CSV with any usual separator, or XLSX, under any title rows."""

import csv
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from typing import IO, NamedTuple

from offhook.errors import InputError
from offhook.verdict.formats.fields import MAX_TEXT_CHARS, DateOrder, as_moment, words_of

MAX_TITLE_ROWS = 20
MAX_LINE_CHARS = 2 * MAX_TEXT_CHARS
MAX_WORKBOOK_BYTES = 256 * 2**20  # unpacked
_SEPARATORS = ",;\t|"
_NUMERIC_DATE = re.compile(r"(?<![\d/.-])(\d\d?)[/.-](\d\d?)[/.-](?:\d{4}|\d\d)(?!\d)")
_SERIAL = re.compile(r"[3-6]\d{4}(\.\d+)?")  # a spreadsheet's own count of days
_SERIAL_ZERO = datetime.fromisoformat("1899-12-30")
_MONTHS, _DAY_SECONDS = 12, 86_400

Cells = Sequence[str]
HeaderTest = Callable[[Cells], bool]


class TableRow(NamedTuple):
    line: int
    cells: dict[str, str]
    """By the heading of each column."""


class NoSuchTable(InputError):
    """No row near the top has the headings that were looked for."""


def columns_of(headings: Iterable[str], wanted: Mapping[str, str]) -> dict[str, str]:
    """The heading for each wanted column. `wanted` lists the names of each, best first."""
    known = {
        " ".join(words_of(re.sub(r"(?<=[a-z])(?=[A-Z])|\(.{0,40}\)", " ", h))): h
        for h in list(headings)[::-1]
    }
    found = {
        column: next((known[name] for name in names.split(", ") if name in known), None)
        for column, names in wanted.items()
    }
    return {column: heading for column, heading in found.items() if heading is not None}


def separator_of(head: str, is_header: HeaderTest) -> str | None:
    """The separator under which a line near the top is the header, if there is one."""
    lines = [line for line in head.splitlines() if line.strip()][:MAX_TITLE_ROWS]
    for line in lines:
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            if "\0" not in line and is_header(next(csv.reader([line], delimiter=separator))):
                return separator
    return None


def csv_rows(head: str, rest: IO[str], is_header: HeaderTest) -> Iterator[TableRow]:
    """The rows of a CSV file, of which `head` was read already."""
    separator = separator_of(head, is_header)
    if separator is None:
        raise NoSuchTable
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARS))
    first = re.findall(r".*\n|.+", head + rest.readline(MAX_LINE_CHARS))
    lines = chain(first, iter(lambda: rest.readline(MAX_LINE_CHARS), ""))
    reader = csv.reader(map(_whole, lines), delimiter=separator, strict=True, skipinitialspace=True)

    def numbered() -> Iterator[tuple[int, Cells]]:
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"not valid CSV from line {line}: {error}") from None

    return _under_header(numbered(), is_header)


def _whole(line: str) -> str:
    if len(line) >= MAX_LINE_CHARS:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_CHARS:,} characters")
    return line


def xlsx_rows(file: IO[bytes], is_header: HeaderTest) -> Iterator[TableRow]:
    """The rows of each sheet that has the header."""
    import openpyxl

    found = False
    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"larger than the limit of {MAX_WORKBOOK_BYTES // 2**20} MiB unpacked")
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            rows = ([_text(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
            try:
                yield from _under_header(enumerate(rows, 1), is_header)
            except NoSuchTable:
                continue
            found = True
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"not a valid XLSX file ({type(error).__name__})") from None
    if not found:
        raise NoSuchTable


def _text(cell: object) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    if isinstance(cell, date | time):
        return cell.isoformat()
    return "" if cell is None else str(cell).replace("_x000D_", "")


def _under_header(rows: Iterator[tuple[int, Cells]], is_header: HeaderTest) -> Iterator[TableRow]:
    filled = ((line, [c.strip() for c in cells]) for line, cells in rows if "".join(cells).strip())
    header = next((cells for _, cells in islice(filled, MAX_TITLE_ROWS) if is_header(cells)), None)
    if header is None:
        raise NoSuchTable
    for line, cells in filled:
        if any(cells[len(header) :]):
            raise InputError(f"line {line} has more cells than the header: is a quote missing?")
        if cells != header and len(cells) > 1:  # a lone cell is a footnote
            padded = chain(cells, [""] * len(header))
            yield TableRow(line, dict(zip(header, padded, strict=False)))


def date_order(cells: Iterable[str]) -> DateOrder | None:
    """Whether a column puts the day or the month first, if any of its dates shows that."""
    pairs = [(int(found[1]), int(found[2])) for c in cells if (found := _NUMERIC_DATE.search(c))]
    day_first, month_first = (any(pair[n] > _MONTHS for pair in pairs) for n in (0, 1))
    if day_first and month_first:
        raise InputError("some dates have the day first and some the month")
    return "dmy" if day_first else "mdy" if month_first else None


def read_moment(cell: str, order: DateOrder | None) -> datetime:
    """A date in any usual spelling, with its time if it has one. It must have a year."""
    if moment := as_moment(cell):
        return moment
    if _SERIAL.fullmatch(cell):
        return _SERIAL_ZERO + timedelta(minutes=round(float(cell) * _DAY_SECONDS / 60))
    from dateutil import parser

    numeric, own = _NUMERIC_DATE.search(cell), date_order([cell])
    if numeric and not (own or order) and int(numeric[1]) != int(numeric[2]):
        raise InputError(
            f'"{cell:.40}" may have the day or the month first: pass --dates dmy or mdy'
        )
    written = re.sub(r"(?<=\d)h(?=\d\d)", ":", cell)
    day_first = bool(numeric) and (own or order) == "dmy"
    try:
        # A part that the cell lacks is taken from the default, so two defaults show it.
        first, second = (
            parser.parse(written, default=default, dayfirst=day_first, tzinfos=_zone_in_cell)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
    except (ValueError, ArithmeticError):
        raise InputError(f'"{cell:.40}" is not a date such as 2030-03-14 19:00') from None
    if first != second or not as_moment(first):
        raise InputError(f'"{cell:.40}" is not a whole date: it needs a day, a month and a year')
    return first


def _zone_in_cell(name: str | None, offset: int | None) -> int | None:
    """A name such as CST means several zones. It is the writer's own clock, which needs none."""
    if offset and abs(offset) >= _DAY_SECONDS:
        raise ValueError("no such offset")
    return offset
