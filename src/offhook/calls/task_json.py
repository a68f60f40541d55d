"""Tasks as JSON, for callers that are not Python: `{"task": "book", "service": "check-up"}`."""

import inspect
import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import msgspec
from msgspec.structs import FieldInfo, fields

from offhook.calls import tasks
from offhook.errors import InputError

_KINDS: dict[str, type[tasks.Task]] = {
    name.lower(): kind
    for name, kind in inspect.getmembers(tasks, inspect.isclass)
    if issubclass(kind, tasks.Task) and kind not in (tasks.Task, tasks.Timed)
}
_DAY_OR_TIME = datetime | date | None  # which msgspec cannot tell apart by itself
_NO_SECONDS = re.compile(r"^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(?![:\d])")


def read_task(document: Mapping[str, Any]) -> tasks.Task:
    """Read a task from JSON.

    An unknown member is refused: ignoring a misspelt `at` would book some other time.
    """
    given = dict(document)
    kind = _KINDS.get(str(given.pop("task", None)))
    if kind is None:
        raise InputError(f"`task` must be one of: {', '.join(_KINDS)}.")
    known = {field.name: field for field in fields(kind)}
    if unknown := given.keys() - known.keys():
        raise InputError(f"This task has no `{min(unknown)}`. It takes: {', '.join(known)}.")
    if missing := [name for name, field in known.items() if field.required and name not in given]:
        raise InputError(f"This task needs `{missing[0]}`.")
    return kind(**{name: _read(known[name], value) for name, value in given.items()})


def _read(field: FieldInfo, value: object) -> Any:
    kind = field.type
    if kind == _DAY_OR_TIME:
        kind = datetime if len(str(value)) > len("2030-01-01") else date | None
    if kind in (datetime, datetime | None) and isinstance(value, str):
        value = _NO_SECONDS.sub(r"\g<0>:00", value)
    try:
        return msgspec.convert(value, kind)
    except ValueError as problem:
        raise InputError(f"`{field.name}`: {problem}.") from None


def task_schema() -> dict[str, Any]:
    return {"anyOf": [_schema(name, kind) for name, kind in _KINDS.items()]}


def _schema(name: str, kind: type[tasks.Task]) -> dict[str, Any]:
    day = {"type": "string", "description": "2030-01-31, or 2030-01-31T09:00"}
    members = {
        field.name: day if field.type == _DAY_OR_TIME else msgspec.json.schema(field.type)
        for field in fields(kind)
    }
    return {
        "type": "object",
        "description": inspect.getdoc(kind),
        "properties": {"task": {"const": name}, **members},
        "required": ["task", *(field.name for field in fields(kind) if field.required)],
        "additionalProperties": False,
    }
