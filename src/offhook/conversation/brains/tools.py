"""Typed tools: what a brain may propose, and what it is told in return."""

from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

ClockText = Annotated[str, Meta(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]
"""A time of day as a tool's argument, such as `19:30`."""


class Tool(Struct, frozen=True, tag_field="action"):
    """A subclass is a tool, and an instance is a call to it.

    Its tag is its name, its fields are its arguments, and a model reads its docstring.
    """


class Say(Tool, frozen=True, tag="say"):
    """Say words of your own. They cannot agree to anything, or give a new time or price."""

    text: str


class Press(Tool, frozen=True, tag="press"):
    """Press keys that a phone menu has offered."""

    keys: str


class Agree(Tool, frozen=True, tag="agree"):
    """Say yes to what they last offered or read back."""

    to: str = ""


class TakeMessage(Tool, frozen=True, tag="take_message"):
    """Pass a message on to your owner."""

    text: str


class HangUp(Tool, frozen=True, tag="hang_up"):
    """Say goodbye and end the call."""


class ToolUse(Struct, frozen=True):
    """A call to a tool by its name, with arguments that nobody has checked yet."""

    name: str
    arguments: object = msgspec.field(default_factory=dict)


Action = Tool | ToolUse


class ToolSpec(Struct, frozen=True):
    """A tool as a model is shown it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class ToolResult(Struct, frozen=True):
    """What came of one call. A call that is not `ok` changed nothing."""

    call: ToolUse
    text: str
    ok: bool = True
    ends_turn: bool = False


class ToolRefused(Exception):
    """A tool call is not carried out. The message tells the brain why, and is never spoken."""


def name_of(tool: type[Tool]) -> str:
    return str(tool.__struct_config__.tag)


@cache
def spec_of(tool: type[Tool]) -> ToolSpec:
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    parameters = {
        "type": "object",
        "properties": {k: v for k, v in schema["properties"].items() if k != "action"},
        "required": [name for name in schema["required"] if name != "action"],
    }
    return ToolSpec(name_of(tool), " ".join((tool.__doc__ or "").split()), parameters)


def as_use(action: Action) -> ToolUse:
    if isinstance(action, ToolUse):
        return action
    arguments = msgspec.to_builtins(action)
    return ToolUse(arguments.pop("action"), arguments)


def checked(action: Action, tools: tuple[type[Tool], ...]) -> Tool:
    """The call, if it is to one of `tools` and its arguments have the right names and types."""
    use = as_use(action)
    tool = next((each for each in tools if name_of(each) == use.name), None)
    if tool is None:
        raise ToolRefused(f"The tools that you have now are: {', '.join(map(name_of, tools))}.")
    if not isinstance(use.arguments, dict):
        raise ToolRefused("The arguments must be one JSON object.")
    if unknown := use.arguments.keys() - set(tool.__struct_fields__):
        raise ToolRefused(f"This tool has no argument `{min(map(str, unknown))}`.")
    given = {name: value for name, value in use.arguments.items() if value is not None}
    try:
        return msgspec.convert(given, tool, strict=False)
    except msgspec.ValidationError as error:
        raise ToolRefused(f"{error}.") from None
