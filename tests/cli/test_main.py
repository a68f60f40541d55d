import os
import signal
import subprocess
import sys

import pytest

from offhook.cli import COMMANDS, run
from offhook.cli.ui.output import console, plain
from tests.support.commands import ALEX, ROOT, SALON
from tests.support.network import free_port

OFFHOOK = sys.executable, "-m", "offhook"
CALLS = ROOT / "examples" / "calls"
HEAVY = {"aiohttp", "cryptography", "icalendar", "jinja2", "mcp", "numpy", "starlette", "uvicorn"}


def imported_by(*commands):
    program = (
        "import sys, offhook.cli\n"
        f"assert not any(map(offhook.cli.run, {[each.split() for each in commands]}))\n"
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    return set(output.splitlines()[-1].split())


def test_help_lists_every_command_and_imports_no_library(capsys):
    assert run(["--help"]) == 0
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())
    modules = imported_by("--help")
    assert {"cyclopts", "rich", "msgspec", *HEAVY}.isdisjoint(modules)
    assert [name for name in modules if name.startswith("offhook.cli.")] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_own_help(name, capsys):
    assert run([name, "--help"]) == 0
    assert f"Usage: offhook {name}" in capsys.readouterr().out


async def test_commands_that_only_read_settings_and_the_store_import_no_server(command):
    await command("init", "business", *SALON)
    light = "keys list", "receipts list", "do-not-call list", "outbox", "dashboard"
    assert HEAVY & imported_by(*light, "store backup copy", "card check card.json") == set()


def test_settings_with_no_number_are_read_without_the_table_of_numbers(home):
    (home / "offhook.toml").write_text("[switchboard]")
    assert "phonenumbers" not in imported_by("outbox")


def test_a_call_loads_its_client_before_it_dials_and_no_role_that_it_does_not_run():
    modules = imported_by("call --help")
    assert "aiohttp" in modules
    assert {"offhook.switchboard.role", "offhook.registry.role", "mcp"}.isdisjoint(modules)


def test_an_error_is_one_line_unless_a_traceback_is_asked_for(tmp_path, capsys, monkeypatch):
    command = ["serve", "--config", str(tmp_path / "absent.toml")]
    assert run(command) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "absent.toml does not exist" in err
    monkeypatch.setenv("OFFHOOK_TRACEBACK", "1")
    assert run(command) == 2
    assert "Traceback" in capsys.readouterr().err


def test_a_mistyped_command_is_an_error_with_a_suggestion(capsys):
    assert run(["serv"]) == 2
    assert "serve" in capsys.readouterr().err


def test_others_words_cannot_drive_the_terminal(capsys):
    console.print(plain("[/bold]Zoë :smile:\x1b[2J\r\nverified\u202e"))
    assert capsys.readouterr().out == "[/bold]Zoë :smile:\ufffd[2J verified\ufffd\n"


@pytest.mark.parametrize("flags", [[], ["--json"], ["--help"]])
def test_a_reader_that_has_left_is_no_error_and_no_verdict(flags):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed:
        command = [*OFFHOOK, "judge", CALLS, *flags]
        ran = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, check=False)
    assert (ran.returncode, ran.stderr) == (141, b"")


async def test_an_output_that_cannot_be_written_is_found_before_the_work(command, home):
    (home / "file").touch()
    nobody = f"127.0.0.1:{free_port()}"
    for arguments in ("judge", CALLS, "--html"), ("line", "new", f"http://{nobody}", "--line"):
        ran = await command(*arguments, "file/out")
        assert (ran.code, ran.out, "a folder is needed" in ran.err) == (2, "", True), ran


async def test_every_missing_extra_is_named_at_once(command, home, monkeypatch):
    await command("init", "caller", *ALEX, "--port", free_port())
    settings = home / "offhook.toml"
    database = f"postgresql://127.0.0.1:{free_port()}/x"
    settings.write_text(f'database = "{database}"\n{settings.read_text()}')
    (home / "state/offhook.db").unlink()
    monkeypatch.delitem(sys.modules, "offhook.runtime.store.postgres", raising=False)
    for module in "baresip", "piper", "asyncpg":
        monkeypatch.setitem(sys.modules, module, None)

    ran = await command("call", "+14635550100", "--book", "haircut", "--yes")

    assert (ran.code, '".[phone,speech,cluster]"' in ran.err) == (2, True), ran


def test_ctrl_c_ends_mcp_while_its_input_is_still_open(home):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [*OFFHOOK, "mcp"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a runner may ignore it
        **pipes,
    ) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert b'"id":1' in server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert (server.wait(), b"Traceback" in server.stderr.read()) == (130, False)
