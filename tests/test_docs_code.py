"""Every settings block in the docs loads, every command parses, and every program runs."""

import asyncio
import json
import re
import shlex
import sys
import tomllib
from asyncio.subprocess import PIPE
from contextlib import suppress

import cyclopts
import pytest

import offhook
from offhook import cli
from offhook.errors import CallEnded
from offhook.legs.sip import SipSettings, open_sip_phone
from offhook.runtime.settings import load
from offhook.server.config import Config
from offhook.testing.practice import PEERS
from offhook.testing.simulator import Scenarios
from tests.legs.support import BabblingVoice, answered_by, next_keys, port_of
from tests.support import needs
from tests.support.commands import PAGES, ROOT, code_blocks, run_block
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM

EXAMPLES = [path for path in sorted((ROOT / "examples").iterdir()) if path.is_file()]

# A page shows only the settings that it is about. These complete a table that it names.
WHOLE_TABLES = {"business": CLINIC, "caller": PLATFORM}
NEEDED_TABLES = {"api": "caller", "approvals": "caller"}
SECRETS = {
    "DATABASE_URL": "postgresql://db.example/offhook",
    "OFFHOOK_LINE_SECRET": f"ls_{'a' * 64}.secret",
    "NATS_URL": "nats://nats.example",
    "TWILIO_ACCOUNT_SID": "AC" + "0" * 32,
}
PLACEHOLDERS = {"COMMAND": "serve", "NAME": "bot"}

# Python blocks that need more than a node, with the tests that run them.
RUN_ELSEWHERE = {
    "calling.md-1": "cli/test_over_sip.py",
    "receipts.md-1": "cli/test_over_sip.py",
    "lines.md-1": "legs/switchboard/test_commands.py",
    "livekit.md-1": "integrations/test_livekit.py",
    "pipecat.md-1": "integrations/test_pipecat.py",
    "README.md-1": "integrations/test_pipecat.py",
    "phone.md-1": "test_docs_code.py",
}


def blocks(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(code_blocks(page, language), 1)
    ]


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {as_toml(each)}' for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return json.dumps(value, default=str)


@pytest.mark.parametrize("block", blocks("toml"))
def test_the_settings_load(block, tmp_path, monkeypatch):
    shown = tomllib.loads(block)
    named = {*shown, *map(NEEDED_TABLES.get, shown)}
    whole = shown | {n: table | shown.get(n, {}) for n, table in WHOLE_TABLES.items() if n in named}
    for name in re.findall(r"env:(\w+)", block):
        monkeypatch.setenv(name, SECRETS.get(name, "secret00" * 5))
    path = tmp_path / "offhook.toml"
    path.write_text("\n".join(f"{key} = {as_toml(value)}" for key, value in whole.items()))

    if "now" in shown:
        assert load(path, Scenarios).all
    else:
        assert load(path, Config) != Config()


@pytest.mark.parametrize("block", blocks("json"))
def test_the_json_is_valid(block):
    assert json.loads(block)


def arguments_of(line):
    """Up to a pipe, a redirection or a comment. What is [optional] counts as given."""
    command = re.split(r" [|>&#]|\)$", line)[0]
    words = shlex.split(re.sub(r"[][…]|\.\.\.", "", command))
    return [PLACEHOLDERS.get(word, word) for word in words]


def commands_in(page):
    """Each with whether it is whole. One that is named in a sentence need not be."""
    script = "".join(code_blocks(page, "sh") + code_blocks(page, "console")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\$ |\$\(|/bin/)offhook (.*)", script, re.MULTILINE):
        yield line, True
    for line in re.findall(r"(?<!`)`offhook\s([^`]+)`", page.read_text("utf-8")):
        yield line, False


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_parse(page, monkeypatch, capsys):
    def only_parse(app, arguments):
        with suppress(*() if is_whole else [cyclopts.MissingArgumentError]):
            app.parse_args(arguments)
        return 0

    monkeypatch.setattr(cyclopts.App, "__call__", only_parse)
    for line, is_whole in commands_in(page):  # noqa: B007
        assert cli.run(arguments_of(line)) == 0, f"offhook {line}\n{capsys.readouterr().err}"


def test_each_example_and_each_block_that_is_not_run_here_is_named_by_a_test():
    tests = {path: path.read_text("utf-8") for path in ROOT.glob("tests/**/*.py")}

    for example in EXAMPLES:
        assert re.search(rf'"{example.stem}(\{example.suffix})?"', "".join(tests.values())), example
    for block, test in RUN_ELSEWHERE.items():
        assert f'{block.rpartition("-")[0]}"' in tests[ROOT / "tests" / test], block


def fragments():
    examples = [example.read_text("utf-8") for example in EXAMPLES]
    return [
        each
        for each in blocks("python")
        if each.id not in RUN_ELSEWHERE and each.values[0] not in examples
    ]


@pytest.mark.parametrize("block", fragments())
async def test_the_program_runs(block, world, monkeypatch):
    """`node` is a clinic that also places calls, and `report` is of a booking that it made."""
    other = await world.business("other.example")
    config = world.config("clinic.example", business=CLINIC, caller=PLATFORM)
    node = await world.stack.enter_async_context(world.open(config, CALLER_NUMBER))
    world.network.phone("+14635550110").answer_with(PEERS["bot"])
    task = offhook.Book("check-up")
    report = await node.caller.call(CLINIC_NUMBER, task, card=other.identity.url)
    assert report.done
    monkeypatch.chdir(ROOT)

    names = await run_block(block, offhook=offhook, node=node, report=report)

    assert [name for name, value in names.items() if asyncio.iscoroutine(value)] == []


@pytest.mark.peers
async def test_the_program_that_dials_by_sip_runs():
    needs.module("baresip")
    needs.module("piper")
    async with open_sip_phone(SipSettings(), BabblingVoice()) as phone:
        answered = answered_by(phone)
        program = code_blocks("phone.md", "python")[0].replace(":5070", f":{port_of(phone)}")
        caller = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdout=PIPE)
        leg = await answered.get()
        assert await next_keys(leg, 3) == "#1#"
        with suppress(CallEnded):  # it hangs up at the first sign of a key
            await leg.press("5")
        printed, _ = await caller.communicate()

    assert printed.startswith(b"KeyHeard(key='5'")
