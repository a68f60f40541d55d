"""Bookings from a file: CSV, XLSX or iCalendar."""

from datetime import tzinfo
from pathlib import Path
from typing import IO

from offhook.errors import InputError
from offhook.verdict.files import HEAD_CHARS, as_text
from offhook.verdict.formats import tables
from offhook.verdict.formats.fields import DateOrder
from offhook.verdict.formats.stream import NOT_UTF8, UNDECODED
from offhook.verdict.records import spreadsheet
from offhook.verdict.records.entries import Records

MAX_CALENDAR_CHARS = 32 * 2**20


def read_records(path: Path, zone: tzinfo | None = None, dates: DateOrder | None = None) -> Records:
    """Read the bookings in a file.

    Raises `InputError`, with the file's name, unless every booking in it can be read.
    """
    try:
        with path.open("rb", 0) as file:
            if path.suffix.lower() == ".xlsx":
                return spreadsheet.read(tables.xlsx_rows(file, spreadsheet.is_header), zone, dates)
            return records_in(as_text(file), zone, dates)
    except tables.NoSuchTable:
        needs = f"neither a calendar nor a table with {spreadsheet.HEADINGS}"
        raise InputError(f"{path}: {needs}") from None
    except UnicodeError:
        raise InputError(f"{path}: {NOT_UTF8}") from None
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None


def records_in(stream: IO[str], zone: tzinfo | None, dates: DateOrder | None) -> Records:
    head = stream.read(HEAD_CHARS)
    if not head.lstrip().upper().startswith("BEGIN:VCALENDAR"):
        return spreadsheet.read(tables.csv_rows(head, stream, spreadsheet.is_header), zone, dates)
    from offhook.verdict.records import calendars

    ics = head + stream.read(MAX_CALENDAR_CHARS)
    if len(ics) > MAX_CALENDAR_CHARS:
        raise InputError(f"larger than the limit of {MAX_CALENDAR_CHARS:,} characters")
    if UNDECODED.search(ics):
        raise InputError(NOT_UTF8)
    return calendars.read([ics.strip().encode()], zone)
