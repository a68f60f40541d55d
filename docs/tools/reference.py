"""The manual's reference pages, made from the code: settings, commands and Python names."""

import json
import re
from inspect import getsource
from pathlib import Path

import msgspec
from cyclopts import App
from msgspec import inspect

import offhook
from offhook.cli import COMMANDS
from offhook.runtime.settings import Table
from offhook.server.config import Config

TYPE_NAMES = {
    inspect.BoolType: "true or false",
    inspect.IntType: "whole number",
    inspect.FloatType: "number",
    inspect.StrType: "text",
    inspect.DateType: "date",
    inspect.DateTimeType: "date and time",
    inspect.TimeType: "time",
    inspect.DecimalType: "number",
    inspect.DictType: "table",
    inspect.StructType: "table",
    inspect.AnyType: "anything",
}


def settings():
    intro = "Made from the code. [Settings](../settings.md) says how to write the file."
    tables = table_sections(inspect.type_info(Config), "", {})
    return "\n".join(["# Every setting", "", intro, *tables])


def table_sections(table, name, seen):
    """The lines for a table, and then for each table inside it."""
    yield f"\n## `[{name}]`\n" if name else "\n## Top level\n"
    if seen.setdefault(table.cls, name) != name:
        yield f"The same as `[{seen[table.cls]}]`."
        return
    yield "| Setting | Takes | Default | Note |\n|---|---|---|---|"
    notes = comments(table.cls)
    for field in table.fields:
        cells = f"`{field.encode_name}`", takes(field.type), default(field), notes.get(field.name)
        yield f"| {' | '.join(cell or '' for cell in cells)} |"
    for field in table.fields:
        for inner, path in tables_in(field.type, f"{name}.{field.encode_name}".lstrip(".")):
            yield from table_sections(inner, path, seen)


def comments(cls):
    """The comment at the end of each field's line."""
    source = "".join(getsource(each) for each in cls.__mro__[::-1] if issubclass(each, Table))
    return dict(re.findall(r"^    (\w+): .*  # (.*)", source, re.MULTILINE))


def tables_in(kind, path):
    match kind:
        case inspect.StructType():
            yield kind, path
        case inspect.UnionType(types=kinds):
            for each in kinds:
                yield from tables_in(each, path)
        case inspect.Metadata(type=inner) | inspect.CollectionType(item_type=inner):
            yield from tables_in(inner, path)
        case inspect.DictType(value_type=inner):
            yield from tables_in(inner, f"{path}.KEY")


def takes(kind):
    match kind:
        case inspect.Metadata(type=inner, extra=extra):
            return (extra or {}).get("form") or takes(inner)
        case inspect.UnionType(types=kinds):
            return ", or ".join(takes(each) for each in kinds if each != inspect.NoneType())
        case inspect.LiteralType(values=values):
            return ", ".join(f"`{json.dumps(value)}`" for value in values)
        case inspect.EnumType(cls=cls):
            return ", ".join(f"`{json.dumps(member.value)}`" for member in cls)
        case inspect.CollectionType(item_type=inner):
            return f"list: {takes(inner)}"
        case inspect.TupleType(item_types=kinds):
            return f"[{', '.join(map(takes, kinds))}]"
        case inspect.CustomType(cls=cls):
            return "path" if cls is Path else "text"
        case inspect.IntType(ge=int(least), le=int(most)):
            return f"{least} to {most}"
    return TYPE_NAMES[type(kind)]


def default(field):
    if field.required:
        return "required"
    if field.default in (None, (), msgspec.NODEFAULT) or isinstance(field.default, msgspec.Struct):
        return None
    return f"`{json.dumps(msgspec.to_builtins(field.default, enc_hook=str))}`"


def commands():
    app = App(name="offhook", help_format="plaintext")
    for name, (target, _) in COMMANDS.items():
        app.command(f"offhook.cli.commands.{target}", name=name)
        app[name]  # loads it, or its options would be left out
    listing = app.generate_docs(output_format="markdown")
    intro = "Made from the code. [Commands](../commands.md) has the exit codes."
    return f"# Every command\n\n{intro}\n\n{listing[listing.index('## offhook ') :]}"


def python():
    stub = Path(offhook.__file__).with_suffix(".pyi").read_text("utf-8")
    imports = re.findall(r"^from (\S+) import (\w+)", stub, re.MULTILINE)
    by_name = sorted(imports, key=lambda each: each[1].lower())
    intro = "Import each of these from `offhook`. [Python](../python.md) has whole programs."
    entries = (f"::: offhook{module}.{name}" for module, name in by_name)
    return "\n\n".join(["# Every Python name", intro, *entries])
