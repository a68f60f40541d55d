"""The names, commands and settings that the released docs show still work."""

import ast
import hashlib
import pkgutil
import re
import shlex
from contextlib import suppress
from pathlib import Path

import cyclopts
import pytest

import offhook
from tests.support import needs

HERE = Path(__file__).parent
SECRETS = {
    "DATABASE_URL": "postgresql://db.example/offhook",
    "NATS_URL": "nats://nats.example",
    "OFFHOOK_LINE_SECRET": f"ls_{'a' * 64}.secret",
    "TWILIO_ACCOUNT_SID": "AC" + "0" * 32,
}
# A name with one of these parts needs an extra, which brings the module beside it.
EXTRAS = {
    "calle": "calle",
    "livekit": "livekit.agents",
    "pipecat": "pipecat",
    "retell": "retell",
    "second_reader": "openai",
    "twilio": "twilio",
    "vapi": "vapi",
}


def lines(name):
    return (HERE / name).read_text("utf-8").splitlines()


def names():
    for name in lines("names.txt"):
        extras = [EXTRAS[part] for part in name.split(".") if part in EXTRAS]
        yield pytest.param(name, extras, id=name, marks=[pytest.mark.peers] if extras else [])


@pytest.mark.parametrize(("name", "extras"), list(names()))
def test_the_name_imports(name, extras):
    for module in extras:
        needs.module(module)

    assert pkgutil.resolve_name(name) is not None


@pytest.fixture
def parser(command, monkeypatch):
    """The command line's parser, caught before it runs anything."""
    caught = []
    monkeypatch.setattr(cyclopts.App, "__call__", lambda app, *_, **__: caught.append(app) or 0)
    command("serve", "--help")
    return caught[0]


def test_the_commands_parse(parser):
    refused = []
    for line in lines("commands.txt"):
        words = shlex.split(line.removesuffix(" ..."))
        try:
            with suppress(*[cyclopts.MissingArgumentError] * line.endswith(" ...")):
                parser.parse_args(words, exit_on_error=False, print_error=False)
        except cyclopts.CycloptsError as error:
            refused.append(f"{line}: {error}")

    assert refused == []


def test_each_command_keeps_its_flags(parser):
    lost = []
    for line in lines("flags.txt"):
        name, flags = line.split(":")
        app = parser
        for word in name.split():
            app = app[word]
        known = {flag for argument in app.assemble_argument_collection() for flag in argument.names}
        lost += [f"{name} {flag}" for flag in flags.split() if flag not in known]

    assert lost == []


@pytest.mark.parametrize("path", sorted(HERE.glob("settings/*.toml")), ids=lambda path: path.stem)
def test_the_settings_load(path, command, monkeypatch):
    for name in re.findall(r"env:(\w+)", path.read_text("utf-8")):
        monkeypatch.setenv(name, SECRETS.get(name, "secret00" * 5))

    # This reads the whole file, and then stops before it opens a store or a port.
    _, printed = command("dashboard", "--business", "absent", "--config", path)

    assert "has no business `absent`" in " ".join(printed.split())


def migrations_in_source():
    """The digests of each list of SQL steps, by the first table that it creates."""
    found = {}
    for path in Path(offhook.__file__).parent.rglob("*.py"):
        if "CREATE TABLE" not in (source := path.read_text("utf-8")):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.List | ast.Tuple) and node.elts:
                steps = [" ".join(str(getattr(step, "value", "")).split()) for step in node.elts]
                if table := re.search(r"CREATE TABLE (\w+)", steps[0]):
                    found[table[1]] = [hashlib.sha256(s.encode()).hexdigest()[:16] for s in steps]
    return found


def test_migrations_are_only_appended():
    released = {table: digests for table, *digests in map(str.split, lines("migrations.txt"))}
    current = migrations_in_source()

    assert {t: current.get(t, [])[: len(steps)] for t, steps in released.items()} == released
