import asyncio
import os
import sys
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import pytest

from offhook import cli, open_node
from offhook.legs.memory import MemoryNetwork
from tests.support.commands import ALEX, NUMBER, SALON
from tests.support.network import free_port


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty working folder, on a machine that has seen no trial."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    return folder


@pytest.fixture
async def command(home, capsys, monkeypatch):
    """Runs a command line on the test's own loop, where the other party can be too."""
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(
        cli, "_run_async", lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
    )

    async def run(*arguments):
        code = await asyncio.to_thread(cli.run, [str(each) for each in arguments])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
async def salon(command, home, monkeypatch):
    """A trial business that is answering, and a trial caller in the working folder."""
    await command("init", "caller", *ALEX, "--port", free_port())
    await command("init", "business", "salon", *SALON, "--port", free_port())
    config = home / "salon/offhook.toml"
    settings = config.read_text()
    for example in "currency", "price", "cancellation_fee":
        settings = settings.replace(f"# {example} =", f"{example} =")
    config.write_text(settings)
    network = MemoryNetwork(speed=50)
    dialling = partial(open_node, phone=network.phone("+14635550142"))
    monkeypatch.setattr("offhook.cli.commands.call.open_node", dialling)
    async with open_node(config, phone=network.phone(NUMBER)) as node:
        yield node.business


class Keyboard:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self.seen = ""
        os.set_blocking(descriptor, False)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    async def answer(self, prompt, keys):
        """Wait for a prompt that has not been answered yet."""
        start = len(self.seen)
        async with asyncio.timeout(60):
            while prompt not in self.seen[start:]:
                try:
                    self.seen += os.read(self._descriptor, 65536).decode(errors="replace")
                except BlockingIOError:
                    await asyncio.sleep(0.01)
        self.type(keys)


@pytest.fixture
def terminal():
    """Both ends of a pseudo-terminal: a person's keyboard, and the file that a program gets."""
    near, far = pytest.importorskip("pty").openpty()
    with ExitStack() as stack:
        stack.callback(os.close, near)
        stack.callback(os.close, far)
        yield Keyboard(near), far


@pytest.fixture
def sit_down(terminal, command):
    """Call it to put this process at the terminal, until the test ends."""
    keyboard, far = terminal
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        def attend():
            for name, mode in ("stdin", "r"), ("stderr", "w"):
                patch.setattr(sys, name, stack.enter_context(os.fdopen(os.dup(far), mode)))
            return keyboard

        yield attend
