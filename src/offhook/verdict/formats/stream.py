"""Splits a file of any size into records, one at a time: JSON, JSON Lines or plain text.

A record that cannot be read becomes an `InputError` in its place, and reading goes on.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import Any, NamedTuple, TextIO

from offhook.errors import InputError
from offhook.verdict.formats import calle, vapi
from offhook.verdict.formats.fields import MAX_ENTRIES, MAX_TEXT_CHARS, TOO_MANY_TURNS, at_path
from offhook.verdict.formats.record import is_entry, page_of, unwrap

MAX_RECORD_CHARS = 16 * 2**20
MAX_NESTING = 64
MAX_EVENTS = 100_000
_WINDOW_CHARS = 2**14

_TOO_LARGE = f"larger than the limit of {MAX_RECORD_CHARS:,} characters for one record"
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
NOT_UTF8 = "not UTF-8 text: save it as UTF-8"
UNDECODED = re.compile("[\0\udc80-\udcff]")  # what errors="surrogateescape" leaves, and binary
_CALL_KEYS = ("call_id", "conversation_id", "session_id")
_OPENS_JSON = re.compile(r'^\s{0,200}(?:\[\s*)?\{\s*["}]|\A\s*\[\s*\]?\s*\Z', re.MULTILINE)
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff]*")
_DECODER = json.JSONDecoder()


class FoundRecord(NamedTuple):
    file: str
    line: int
    record: object
    """Decoded JSON, the text of a plain transcript, or an `InputError`."""


def read_stream(stream: TextIO, file: str, head: str = "") -> Iterator[FoundRecord]:
    """The records in `head`, which was read already, and the rest of `stream`.

    Open `stream` with errors="surrogateescape", so that a bad byte spoils one record only.
    """
    buffer = _Buffer(stream, head)
    head = buffer.peek(_WINDOW_CHARS)
    if not head.strip():
        yield FoundRecord(file, 1, InputError("the file is empty"))
    elif "\0" in head[:4]:
        yield FoundRecord(file, 1, InputError(NOT_UTF8))
    elif _OPENS_JSON.search(head) or head.lstrip().startswith("{"):
        yield from _join_entries(_json_records(buffer, file))
    else:
        text = buffer.peek(MAX_TEXT_CHARS + 1)  # enough for its reader to refuse it
        yield FoundRecord(file, 1, InputError(NOT_UTF8) if UNDECODED.search(text) else text)


def _json_records(buffer: "_Buffer", file: str) -> Iterator[FoundRecord | None]:
    """None marks the end of a list."""
    while buffer.skip_to_record():
        line = buffer.line
        if buffer.closed_a_list:
            yield None
        try:
            record = _next_json(buffer)
        except InputError as error:
            yield FoundRecord(file, line, error)  # first, as the next record may be far off
            buffer.skip_bad_record()
            continue
        page = page_of(record)
        items = filterfalse(vapi.is_progress, [record] if page is None else page)
        yield from (FoundRecord(file, line, item) for item in items)
        if page is not None:
            yield None


def _join_entries(records: Iterable[FoundRecord | None]) -> Iterator[FoundRecord]:
    """Make one record of a list of messages or sentences. One bad entry spoils all of it."""
    first: FoundRecord | None = None
    entries: list[object] = []
    spoiled = False
    for found in chain(records, [None]):
        if found and isinstance(found.record, InputError):
            spoiled = True
            yield found
            continue
        is_part = found is not None and is_entry(found.record)
        if first and not (found and is_part and _call_of(found) == _call_of(first)):
            if not spoiled:
                yield first._replace(record=entries)
            first, entries = None, []
        if found and is_part:
            first = first or found
            entries.append(found.record)
            if len(entries) > MAX_ENTRIES:
                yield first._replace(record=InputError(f"{TOO_MANY_TURNS}; reading stopped there"))
                return
            continue
        spoiled = False
        if found:
            yield found


def _call_of(entry: FoundRecord) -> list[object]:
    """A log may hold the messages of several calls. LiveKit's `call_id` is that of a tool call."""
    is_tool = str(at_path(entry.record, "type")).startswith("function_call")
    return [None if is_tool else at_path(entry.record, key) for key in _CALL_KEYS]


def join_events(records: Iterable[FoundRecord]) -> Iterator[FoundRecord]:
    """Give a CALL-E call the events that stand next to it, in its own file or the next."""
    held: FoundRecord | None = None
    call: dict[str, Any] = {}
    events: list[Any] = []
    held_id = None
    for found in records:
        record = unwrap(found.record) if isinstance(found.record, dict) else {}
        new_events = calle.events_in(record)
        is_call = record.get("object") in ("call", "call_task") and "events" not in record
        call_id = at_path(new_events, "0.call_id") or (record.get("id") if is_call else None)
        if held and (call_id != held_id or (is_call and call)):
            yield _joined(held, held_id, call, events)
            held, call, events = None, {}, []
        if call_id is None:
            yield found
        elif new_events:
            held, held_id = held or found, call_id
            events += new_events[: MAX_EVENTS + 1 - len(events)]
        else:
            held, held_id, call = found, call_id, dict(record)
    if held:
        yield _joined(held, held_id, call, events)


def _joined(
    held: FoundRecord, call_id: object, call: dict[str, Any], events: list[Any]
) -> FoundRecord:
    if len(events) > MAX_EVENTS:
        return held._replace(record=InputError(f"more than the limit of {MAX_EVENTS:,} events"))
    return held._replace(record={"id": call_id, **call, "events": events})


class _Buffer:
    """The unread part of a stream, and the line and column at which it starts."""

    def __init__(self, stream: TextIO, head: str) -> None:
        self._stream, self._text, self._at = stream, head, 0
        self.closed_a_list = False
        """A `]` stood between the last record and the next."""
        self.line, self.column = 1, 0

    def peek(self, chars: int) -> str:
        if len(self._text) - self._at < chars:
            self._text, self._at = self._text[self._at :] + self._stream.read(chars), 0
        return self._text[self._at : self._at + chars]

    def skip(self, passed: str) -> None:
        self._at += len(passed)
        self.line += passed.count("\n")
        _, newline, tail = passed.rpartition("\n")
        self.column = len(tail) + (0 if newline else self.column)

    def skip_to_record(self) -> bool:
        self.closed_a_list = False
        while window := self.peek(_WINDOW_CHARS):
            gap = _BETWEEN_RECORDS.match(window)
            self.closed_a_list |= bool(gap and "]" in gap[0])
            self.skip(gap[0] if gap else "")
            if not gap or gap.end() < len(window):
                return True
        return False

    def skip_bad_record(self) -> None:
        """Go on at the next line that opens an object no deeper than the bad one did."""
        indent = min(self.column, MAX_NESTING)
        opening = re.compile(rf"\n(?=[ \t\[,]{{0,{indent}}}\{{)")
        while window := self.peek(_WINDOW_CHARS):
            if "\n" in window and (found := opening.search(window)):
                return self.skip(window[: found.end()])
            # The windows overlap, since an opening may straddle two.
            self.skip(window if len(window) < _WINDOW_CHARS else window[: -MAX_NESTING - 2])
        return None


def _next_json(buffer: _Buffer) -> object:
    """Raises if the record has no end. Any other fault is returned, with the record passed."""
    record, source = _decode(buffer)
    buffer.skip(source)
    if UNDECODED.search(source):
        return InputError(NOT_UTF8)
    return InputError(_TOO_DEEP) if _too_deep(record) else record


def _decode(buffer: _Buffer) -> tuple[object, str]:
    """Decode from a window that grows until the record fits, which keeps the work linear."""
    chars = _WINDOW_CHARS
    while True:
        window = buffer.peek(chars)
        if not window.startswith("{"):
            raise InputError("not a JSON object")
        try:
            record, end = _DECODER.raw_decode(window)
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        except json.JSONDecodeError as error:
            # No token spans lines, so an error before the window's last line is a real one.
            if len(window) < chars or "\n" in window[error.pos :]:
                line = buffer.line + error.lineno - 1
                raise InputError(f"not valid JSON: {error.msg} (line {line})") from None
        except ValueError:
            raise InputError("not valid JSON: a number is too long") from None
        else:
            return record, window[:end]
        if chars >= MAX_RECORD_CHARS:
            raise InputError(_TOO_LARGE)
        chars *= 4


def _too_deep(record: object) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return False
    return True
