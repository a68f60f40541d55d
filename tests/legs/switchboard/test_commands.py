"""`offhook line`, and the Node answerer, against a real switchboard."""

import asyncio
import json
import os
import plistlib
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client
from starlette.responses import JSONResponse
from starlette.routing import Route

from offhook.cli import run
from offhook.cli.commands.line.file import DEFAULT_LINE, LineFile
from offhook.cli.commands.line.service import install_service
from offhook.legs.switchboard.client import Line
from offhook.legs.switchboard.outcomes import NotConnected
from offhook.legs.switchboard.payments import Budget
from offhook.legs.switchboard.phone import open_switchboard_phone
from offhook.server.config import Config, ServerSettings
from offhook.server.node import open_node
from offhook.switchboard.settings import SwitchboardSettings
from tests.support import needs
from tests.support.lines import (
    HELLO,
    PRICE,
    WALLET_KEY,
    acquainted,
    completion,
    echo,
    faulty_switchboard,
    json_service,
)
from tests.support.network import free_port, serving

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "lines.md").read_text()
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of its own, with service managers that only write down what they are asked."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("systemctl", "launchctl"):
        (tools / name).write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/asked"\n')
        (tools / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "OFFHOOK_LINE", "BRAIN", "BRAIN_URL", "BRAIN_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def line(capsys):
    async def command(*arguments):
        code = await asyncio.to_thread(run, ["line", *map(str, arguments)])
        return code, *capsys.readouterr()

    return command


@pytest.fixture
async def ours(board, line, home):
    assert (await line("new", board.url))[0] == 0
    return Line(board, json.loads((home / ".offhook/line.json").read_text())["secret"])


@asynccontextmanager
async def answering(*command, **environment):
    """A process that has said `Answering`."""
    process = await asyncio.create_subprocess_exec(
        *command, env=os.environ | environment, start_new_session=True, **PIPES
    )
    try:
        await process.stderr.readuntil(b"Answering")
        yield process
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGTERM)
        await process.communicate()


async def finished(*command, typed=b"", **environment):
    process = await asyncio.create_subprocess_exec(
        *command, env=os.environ | environment, stdin=subprocess.PIPE, **PIPES
    )
    out, errors = await process.communicate(typed)
    return process.returncode, out.decode() + errors.decode()


async def reachable(line):
    while not (await line.door())["answerers"]:
        await asyncio.sleep(0.05)


async def test_the_commands_in_the_docs_work_as_written(board, home):
    setup, call = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
    setup = setup.replace("http://127.0.0.1:8750", str(board.url))
    async with answering("sh", "-ec", setup) as answerer:
        address = (await answerer.stderr.readline()).decode().strip()
        code, out = await finished("sh", "-ec", call, BOB=address)
    assert code == 0 and out.startswith(re.search(r"```text\n(.*?)```", PAGE, re.S)[1])
    assert out.endswith("Can we meet on Friday?\n")
    assert {file.stat().st_mode & 0o777 for file in home.glob("*.json*")} == {0o600}


async def test_an_assistant_that_is_set_up_as_the_docs_say_calls_the_desk(board, home):
    page = (ROOT / "docs" / "switchboard.md").read_text()
    first, second = re.findall(r"```sh\n(offhook line .*?)```", page, re.S)
    setup = f"ASSISTANT=$({first})\n{second}".replace("http://127.0.0.1:8750", str(board.url))
    async with answering("sh", "-ec", setup) as answerer:
        desk = (await answerer.stderr.readline()).decode().strip()
        async with Client(
            f"{board.url}/mcp?s={LineFile.load(home / 'assistant.json').secret}"
        ) as mcp:
            called = await mcp.call_tool("call", {"address": desk, "say": "Is Bob in?"})
    assert "taken that message" in called.structured_content["reply"][0]["text"]


async def test_the_python_in_the_docs_works_as_written(board):
    (ann, bob), example = await acquainted(board), {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], example)
    async with open_switchboard_phone(bob) as phone:
        phone.answer_with(echo)
        await reachable(bob)
        reply = await example["ask"](str(board.url), ann.secret, bob.address)
    assert reply == "Can we meet on Friday?"


async def test_each_first_call_that_fails_says_what_to_do_next(board, line, ours):
    bob = await board.register()
    code, _, said = await line("call", bob.address, "Hi")
    assert code == 1 and said.startswith("away") and "offhook line answer" in said
    async with open_switchboard_phone(bob) as phone:
        phone.answer_with(echo)
        await reachable(bob)
        code, _, said = await line("call", bob.address, "Hi")
        assert code == 1 and f"offhook line allow {ours.address}" in said
        await bob.door(allow=[ours.address])
        code, _, said = await line("call", bob.address, "Hi", "--web")
        assert code == 1 and "offhook line door --web-calls" in said
        await bob.door(web_calls=True)
        assert await line("call", bob.address, "A", "B", "--web") == (0, "A\nB\n", "")
        assert await line("call", bob.address, "\x1b[2J[red]") == (0, "\ufffd[2J[red]\n", "")
        code, out = await finished("offhook", "line", "call", bob.address, typed=b"A\r\n\nB\n")
        assert code == 0 and out.startswith("A\nB\n")


async def test_a_call_that_gets_no_reply_is_not_done(board, line, ours):
    bob = await board.register()
    await bob.door(strangers="ring")
    async with open_switchboard_phone(bob) as phone:
        phone.answer_with(lambda leg: leg.hang_up("closed"))
        await reachable(bob)
        assert await line("call", bob.address, "Hi") == (
            1,
            "",
            "The call ended with no reply: closed.\n",
        )


async def test_the_door_its_lists_and_missed_calls(board, line, ours):
    ann = await board.register()
    await line("allow", "~Other.example", ann.address)
    await line("allow", "other.example", "--remove")
    await line("block", "caller.example")
    await line("door", "--capacity", 3, "--strangers", "pay", "--price", json.dumps(PRICE))
    door = json.loads((await line("status", "--json"))[1])
    assert (door["allow"], door["block"]) == ([ann.address], ["caller.example"])
    assert (door["capacity"], door["price"]) == (3, PRICE)
    assert (await line("door", "--price", "{"))[0] == (await line("door", "--capacity", 0))[0] == 2
    with pytest.raises(NotConnected):
        await ann.call(ours.address)
    assert (await line("rotate"))[0] == 0
    assert ann.address in (await line("missed", "--clear"))[1]
    assert await line("missed") == (0, "", "No missed calls.\n")


async def test_a_secret_is_never_overwritten_or_shown(board, line, ours, home):
    file = home / ".offhook/line.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert (await line("new", board.url))[0] == 2
    code, out, _ = await line("status")
    assert code == 0 and ours.address in out and ours.secret not in out
    assert "offhook line new URL" in (await line("status", "--line", "none.json"))[2]


async def test_a_domain_is_proven_in_two_commands(board, line, resolver):
    resolver.hosts["clinic.example"] = []  # so that only the TXT record is looked at
    _, challenge, _ = await line("new", board.url, "--domain", "clinic.example")
    assert (await line("prove"))[0] == 1
    await line("new", board.url, "--domain", "clinic.example")  # asking again spoils nothing
    resolver.records["_agentline.clinic.example"] = [challenge.strip()]
    assert (await line("prove"))[:2] == (0, "clinic.example\n")


async def test_a_private_authority_is_named_once(line, home, certificates):
    server = ServerSettings(
        listen="127.0.0.1:0", tls_cert=certificates.cert, tls_key=certificates.key
    )
    config = Config(data=home / "state", server=server, switchboard=SwitchboardSettings())
    async with open_node(config) as node:
        url = node.runtime.public_url
        code, _, said = await line("new", url)
        assert code == 2 and "--ca" in said
        assert "none.pem is not a readable" in (await line("new", url, "--ca", "none.pem"))[2]
        assert (await line("new", url, "--ca", certificates.ca))[0] == 0
        assert (await line("rotate"))[0] == (await line("answer", "--test"))[0] == 0


async def test_a_url_that_is_not_a_switchboards_is_named_as_the_fault(board, line):
    code, _, said = await line("new", board.url / "mcp")
    assert code == 2 and "no switchboard at that URL" in said


async def test_ctrl_c_does_not_lose_a_secret_that_is_on_its_way(home):
    asked, answer, fresh = asyncio.Event(), asyncio.Event(), f"ls_{'a' * 64}.new"

    async def rotate(request):
        asked.set()
        await answer.wait()
        return JSONResponse({"secret": fresh})

    async with serving([Route("/line/rotate", rotate, methods=["POST"])]) as port:
        LineFile(f"http://127.0.0.1:{port}", f"ls_{'a' * 64}.old").save(DEFAULT_LINE)
        process = await asyncio.create_subprocess_exec("offhook", "line", "rotate", **PIPES)
        await asked.wait()
        process.send_signal(signal.SIGINT)
        await process.stderr.readline()
        answer.set()
        await process.communicate()
    assert (process.returncode, LineFile.load(DEFAULT_LINE).secret) == (130, fresh)


async def test_a_failing_check_is_named_and_installs_nothing(line, ours, home):
    assert (await line("answer", "--test"))[0] == 0
    brain = f"webhook:http://127.0.0.1:{free_port()}"
    code, out, _ = await line("answer", "--install", "--brain", brain)
    assert code == 1 and "FAILED  brain" in out and not (home / "asked").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
async def test_the_installed_unit_answers_without_this_shells_keys(
    board, line, ours, home, monkeypatch
):
    await ours.door(strangers="ring")
    async with json_service(lambda _: {"say": "At your service."}) as (url, posts):
        with monkeypatch.context() as shell:
            shell.setenv("BRAIN_KEY", "key-for-the-brain")
            assert (await line("answer", "--install", "--brain", f"webhook:{url}"))[0] == 0
        [unit] = home.glob(".config/systemd/user/*.service")
        assert f"--user enable {unit.name}" in (home / "asked").read_text()
        assert "key-for-the-brain" not in unit.read_text()
        command = re.search("ExecStart=(.*)", unit.read_text())[1]
        async with answering("sh", "-c", f"exec {command}") as service:
            assert await ask(await board.register(), ours) == "At your service."
    assert posts[-1][0].headers["authorization"] == "Bearer key-for-the-brain"
    assert service.returncode == 0


def test_on_a_mac_it_installs_a_launch_agent(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    file = install_service(Path("a & b.json"), "clinic.example")
    agent = plistlib.loads(file.read_bytes())
    assert agent["KeepAlive"] and agent["ProgramArguments"][-1] == str(home / "a & b.json")
    assert f"bootstrap gui/{os.getuid()} {file}" in (home / "asked").read_text()


async def test_with_wake_it_sets_the_hook_and_serves_it(board, ours):
    port, hook = free_port(), "https://hooks.example/wake"
    options = ("--wake", hook, "--listen", f"127.0.0.1:{port}")
    async with answering("offhook", "line", "answer", *options):
        door = await ours.door()
        async with board.session.post(f"http://127.0.0.1:{port}/wake", data=b"{}") as unsigned:
            assert (door["wake"], door["answerers"], unsigned.status) == ({"url": hook}, 0, 401)


async def ask(caller, called, words="Is Bob in?", **options):
    leg = await caller.call(called.address, **options)
    try:
        await leg.say(words)
        return await leg.hear()
    finally:
        await leg.hang_up()


@pytest.fixture
def node():
    program = needs.program("node")
    version = subprocess.check_output([program, "--version"], text=True)
    if int(version[1:].partition(".")[0]) < 22:
        needs.missing("Node 22")
    return program, str(ROOT / "examples" / "answerer.mjs")


def settings_of(line):
    return {"SWITCHBOARD": str(line.board.url), "LINE_SECRET": line.secret}


@pytest.mark.peers
async def test_node_returns_a_missed_call_takes_a_message_and_stops_when_locked_out(
    board, node, home
):
    (ann, bob), returned = await acquainted(board), asyncio.Queue()
    with pytest.raises(NotConnected):
        await ann.call(bob.address)

    async def listen(leg):
        returned.put_nowait(await leg.hear())

    async with open_switchboard_phone(ann) as phone:
        phone.answer_with(listen)
        await reachable(ann)
        async with answering(*node, **settings_of(bob)) as process:
            assert "automated assistant" in await returned.get()
            assert "taken that message" in await ask(ann, bob)
            assert await bob.missed() == []
            await bob.rotate()
            assert await process.wait() == 1 and b"LINE_SECRET" in await process.stderr.read()
    message = json.loads((home / "messages.jsonl").read_text())
    assert (message["from"], message["text"]) == (ann.address, "Is Bob in?")


@pytest.mark.peers
async def test_node_answers_with_a_model_for_forty_turns_and_declines_paid_calls(board, node):
    needs.module("x402")
    ann, bob = await acquainted(board)
    await bob.door(strangers="pay", price=PRICE)
    wallet = Budget(WALLET_KEY, 10_000, asset=PRICE["asset"], network=PRICE["network"])
    async with (
        json_service(lambda _: completion("Go on.")) as (url, posts),
        answering(*node, **settings_of(bob), BRAIN="local:small", BRAIN_URL=url),
    ):
        with pytest.raises(NotConnected, match=r"^(busy|no_answer)"):
            await ask(await board.register(), bob, budget=wallet)
        leg = await ann.call(bob.address)
        for _ in range(40):
            await leg.say("And another thing.")
            assert await leg.hear() == "Go on."
        await leg.ended.wait()
        await leg.hang_up()
    assert (leg.reason, len(posts)) == ("turns_up", 40)


@pytest.mark.peers
@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
async def test_node_installs_a_unit_that_answers(board, node, home):
    ann, bob = await acquainted(board)
    async with json_service(lambda _: {"say": "At your service."}) as (url, _):
        code, out = await finished(*node, "--install", **settings_of(bob), BRAIN=f"webhook:{url}")
        assert code == 0, out
        unit = (home / ".config/systemd/user/offhook-answerer.service").read_text()
        async with answering("sh", "-c", "exec " + re.search("ExecStart=(.*)", unit)[1]):
            assert await ask(ann, bob) == "At your service."
    assert bob.secret not in unit


@pytest.mark.peers
async def test_node_pings_and_replaces_a_socket_that_stays_silent(node):
    first_socket, replaced = asyncio.Queue(), asyncio.Event()

    async def never_reply(socket, nth):
        if nth > 1:
            return replaced.set()
        await socket.send_json(HELLO)
        first_socket.put_nowait([message.data async for message in socket])

    hurry = (  # its long timers run ten times as fast
        "data:text/javascript,for (const name of ['setTimeout', 'setInterval']) {"
        "const real = globalThis[name];"
        "globalThis[name] = (run, ms, ...rest) => real(run, ms > 2e4 ? ms / 10 : ms, ...rest) }"
    ).replace("?", "%3F")
    async with (
        faulty_switchboard(never_reply) as (line, _),
        answering(node[0], "--import", hurry, node[1], **settings_of(line)),
    ):
        await replaced.wait()
        ready, *pings = await first_socket.get()
    assert (ready, set(pings)) == ('{"t":"ready","free":1}', {"ping"})
