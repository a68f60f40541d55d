"""A dashboard's table of calls: a row for each call with its transcript, or a row for each turn."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.errors import InputError
from offhook.verdict.formats import retell, text, vapi
from offhook.verdict.formats.fields import (
    MAX_TURNS,
    TOO_MANY_TURNS,
    Hints,
    as_claim,
    as_moment,
    keyword,
    local_start,
    seconds_between,
)
from offhook.verdict.formats.tables import Cells, TableRow, columns_of, read_moment

MAX_TURN_ROWS = 1_000_000
HEADINGS = "a `transcript` column, or `speaker` and `text` columns"
_JSON = re.compile(r'(\[\s*)?\{\s*"')
_RUN_TOGETHER = re.compile(r" (?=(?:AI|Agent|Assistant|Bot|User|Customer|Caller|Us|Them): )")
_COLUMNS = {
    "json": "transcript with tool calls, messages, artifact messages",
    "transcript": "transcript, call transcript, "
    "full transcript, artifact transcript, concatenated transcript, conversation, transcription",
    "speaker": "speaker, role, speaker name, who, media channel",
    "text": "text, message, content, utterance, words, transcript",
    "start": "start, start time, start seconds, seconds from start, offset, timestamp, time",
    "end": "end, end time, end seconds",
    "call": "call id, conversation id, call sid, session id, call",
    "id": "id",
    "goal": "goal, objective, purpose",
    "claim": "reported complete, call successful, task completed, successful, success",
    "rubric": "success evaluation, analysis success evaluation",
    "direction": "direction, call direction, type, call type",
    "started": "started at, start time, start timestamp, created at, date, call date, time",
    "number": "number, customer number, customer phone number, customer phone, phone, caller",
    "from": "from, from number",
    "to": "to, to number",
    "assistant": "assistant name, agent name, assistant, agent, assistant id, agent id",
    "vapi": "ended reason",
    "retell": "disconnection reason",
}


class ExportedRow(dict[str, str]):
    """One call's cells by heading, and its turns' rows if the table has a row for each turn."""

    turns: list[dict[str, str]] | None = None


def is_header(cells: Cells) -> bool:
    columns = columns_of(cells, _COLUMNS)
    has_words = (
        bool(columns.keys() & {"transcript", "json"}) or {"speaker", "text"} <= columns.keys()
    )
    return has_words and len(cells) > 1 and len(columns.keys() - {"text", "transcript", "json"}) > 0


def calls_in(rows: Iterable[TableRow]) -> Iterator[tuple[int, ExportedRow]]:
    """Each call, with the line on which it starts."""
    gathered: dict[str, tuple[int, ExportedRow]] = {}
    headings: list[str] = []
    columns: dict[str, str] = {}
    for count, (line, cells) in enumerate(rows):
        if list(cells) != headings:
            headings, columns = list(cells), columns_of(cells, _COLUMNS)
        if not {"speaker", "text"} <= columns.keys() or "\n" in cells.get(
            columns.get("transcript", ""), ""
        ):
            yield line, ExportedRow(cells)
            continue
        if count > MAX_TURN_ROWS:
            raise InputError(f"more than the limit of {MAX_TURN_ROWS:,} rows of turns")
        call_id = cells[columns["call"]] if "call" in columns else ""
        _, call = gathered.setdefault(call_id, (line, ExportedRow(cells)))
        call.turns = call.turns or []
        call.turns.append(cells)
        if len(call.turns) > MAX_TURNS and ("call" in columns or "id" not in columns):
            raise InputError(f"line {line}: {TOO_MANY_TURNS}")
    for line, call in gathered.values():
        yield from _split_by_id(line, call, columns)


def _split_by_id(
    line: int, call: ExportedRow, columns: dict[str, str]
) -> Iterator[tuple[int, ExportedRow]]:
    """A column named only `id` numbers the calls if its values repeat, and otherwise the turns."""
    by_id: dict[str, list[dict[str, str]]] = {}
    for turn in call.turns or ():
        by_id.setdefault(turn.get(columns.get("id", ""), ""), []).append(turn)
    if "call" in columns or len(by_id) == len(call.turns or ()):
        call.pop(columns.get("id", ""), None)
        yield line, call
        return
    for turns in by_id.values():
        each = ExportedRow(turns[0])
        each.turns = turns
        yield line, each


def read(
    row: ExportedRow, hints: Hints, read_words: Callable[[object, Hints], list[Transcript]]
) -> Transcript:
    """Read one call from its row.

    The words are read by `read_words`, as a cell may hold plain text or a list in JSON.
    """
    columns = columns_of(row, _COLUMNS)
    cell = {name: row[heading] for name, heading in columns.items() if row[heading]}
    ours = vapi.OUR_NAMES if "vapi" in columns else retell.OUR_NAMES if "retell" in columns else ()
    words = _cell_words(cell) if row.turns is None else _turns(row.turns, columns)
    call = read_words(words, replace(hints, us=hints.us or ours))[0]
    way = keyword(cell.get("direction"))
    inbound = way.startswith(("in", "web")) or (not way.startswith("out") and hints.inbound)
    claim = vapi.evaluation_claims(cell["rubric"]) if "rubric" in cell else None
    ended = cell.get("vapi") or cell.get("retell")
    return replace(
        call,
        id=cell.get("call") or cell.get("id") or call.id,
        started_at=local_start(_began(cell.get("started"), hints), hints) or call.started_at,
        number=cell.get("number") or cell.get("from" if inbound else "to") or call.number,
        assistant=cell.get("assistant"),
        goal=cell.get("goal") or call.goal,
        reported_complete=as_claim(cell["claim"]) if "claim" in cell else claim,
        direction="inbound" if inbound else "outbound",
        not_reached=ended if ended and (not call.turns or "voicemail" in ended) else None,
    )


def _began(cell: str | None, hints: Hints) -> datetime | None:
    """A call is judged without its date, sooner than with a wrong one."""
    with suppress(InputError):
        return read_moment(cell, hints.dates) if cell else None
    return None


def _cell_words(cells: dict[str, str]) -> object:
    """The list in JSON if there is one, as only that shows the tool calls."""
    detailed = cells.get("json", "")
    cell = detailed if _JSON.match(detailed) else cells.get("transcript", detailed)
    if cell in ("", "[]", "0"):
        return {"turns": []}
    if not _JSON.match(cell):
        return cell if "\n" in cell else _RUN_TOGETHER.sub("\n", cell.replace("\\n", "\n"))
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise InputError("the transcript is not valid JSON: was the cell cut short?") from None


def _turns(rows: list[dict[str, str]], columns: dict[str, str]) -> dict[str, Any]:
    def written(row: dict[str, str], column: str) -> str:
        return row.get(columns.get(column, ""), "")

    if any(keyword(written(row, "speaker")) == "tool" for row in rows):
        # Leaving them out would hide a tool that failed.
        raise InputError("its `tool` rows do not name their tools: export the call as JSON")
    began = as_moment(written(rows[0], "start"))

    def seconds(cell: str) -> float | None:
        if began:
            return seconds_between(began, as_moment(cell))
        is_offset = re.fullmatch(r"(\d{1,2}:){0,2}\d{1,5}([.,]\d{1,9})?", cell)
        return text.seconds_in(cell) if is_offset else None

    turns = [
        {"speaker": written(row, "speaker"), "text": written(row, "text")}
        | {edge: seconds(written(row, edge)) for edge in ("start", "end")}
        for row in rows
        if keyword(written(row, "speaker")) != "system"
    ]
    return {"turns": turns}
