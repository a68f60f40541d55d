"""Collects a call's turns and tool calls in the order in which an export lists them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from offhook.calls.transcript import Speaker, ToolCall, Turn
from offhook.errors import InputError
from offhook.verdict.formats.fields import MAX_ENTRIES, MAX_TURNS, TOO_MANY_TURNS
from offhook.verdict.tools import tool_succeeded

MAX_KEPT_CHARS = 2000  # of a tool's result, which is kept only to be shown
_KEYPAD_TOOL = re.compile(r"dtmf|press_?(digit|key)|keypad", re.IGNORECASE)
_KEYS = re.compile(r"[\d*#wW, ]+")


def tool_call(name: str, arguments: object, result: object, *, failed: bool = False) -> ToolCall:
    """A finished tool call. `failed` is the platform's own flag, which no result overrules."""
    shown = _as_text(result)
    succeeded = not failed and tool_succeeded(result, name)
    return ToolCall(name, succeeded, _as_text(arguments), shown and shown[:MAX_KEPT_CHARS])


class TurnCollector:
    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._tools: list[ToolCall] = []
        self._waiting: dict[object, int] = {}

    @property
    def turns(self) -> tuple[Turn, ...]:
        return tuple(self._turns)

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(self._tools)

    def say(
        self,
        speaker: Speaker,
        text: str | None,
        start: float | None = None,
        end: float | None = None,
        *,
        interrupted: bool = False,
    ) -> None:
        if len(self._turns) == MAX_TURNS:
            raise InputError(TOO_MANY_TURNS)
        if text and text.strip():
            self._turns.append(Turn(speaker, text, start, end, interrupted))

    def call_tool(
        self, key: str | None, name: str | None, arguments: object, at: float | None = None
    ) -> None:
        """Add a tool call.

        It has not succeeded until its result says so. A keypad tool makes a turn as well.
        """
        if len(self._tools) == MAX_ENTRIES:
            raise InputError(f"the call has more than the limit of {MAX_ENTRIES:,} tool calls")
        name = name or "a tool"
        self._waiting[key or name] = len(self._tools)
        self._tools.append(ToolCall(name, False, _as_text(arguments), after=len(self._turns)))
        if _KEYPAD_TOOL.search(name) and (keys := _keys_in(arguments)):
            self.say("us", f"[DTMF {keys}]", at)

    def finish_tool(
        self, key: str | None, name: str | None, result: object, *, failed: bool = False
    ) -> None:
        if (key or name or "a tool") not in self._waiting:
            self.call_tool(key, name, None)
        place = self._waiting[key or name or "a tool"]
        asked = self._tools[place]
        finished = tool_call(asked.name, asked.arguments, result, failed=failed)
        self._tools[place] = replace(finished, after=asked.after)


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def _keys_in(arguments: object) -> str:
    """Each platform has its own name for the argument. A `w` or a comma is a pause."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    for value in arguments.values() if isinstance(arguments, Mapping) else ():
        keys = "".join(map(str, value)) if isinstance(value, list) else str(value)
        if _KEYS.fullmatch(keys):
            return re.sub(r"[^\d*#]", "", keys)
    return ""
