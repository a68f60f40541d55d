"""`offhook switchboard`: the operator's commands. A running server obeys within seconds."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cyclopts import App

from offhook.cli.ui import terminal
from offhook.cli.ui.options import AsJson, ConfigFile, Flag
from offhook.cli.ui.output import console, errors, plain, print_json
from offhook.errors import SettingsError
from offhook.protocols.switchboard import parse_address
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config
from offhook.server.configured import open_configured_runtime
from offhook.switchboard.accounts.lines import Lines, State, open_lines
from offhook.switchboard.request_fields import rfc3339

_ROW = "{created}  {kind:7}  {state:9}  {address}"

app = App("switchboard", help="List, suspend and delete the lines of a switchboard that you run.")


@app.command(name="list")
async def list_lines(*, as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> int:
    """Print each line: when it was made, its kind, its state and its address."""
    async with _lines(config) as lines:
        async for line in lines.each():
            shown = {
                "address": line.address,
                "kind": line.kind,
                "state": line.state,
                "created": rfc3339(line.created),
            }
            if as_json:
                print_json(shown)
            else:
                print(_ROW.format_map(shown))
    return 0


@app.command
async def suspend(address: str, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Drop a line's sockets, and refuse its calls and its secret. Its settings are kept."""
    return await _set_state(config, address, was="up", to="suspended")


@app.command
async def restore(address: str, /, *, config: ConfigFile = DEFAULT_FILE) -> int:
    """Put a suspended line back in service."""
    return await _set_state(config, address, was="suspended", to="up")


@app.command
async def delete(address: str, /, *, config: ConfigFile = DEFAULT_FILE, yes: Flag = False) -> int:
    """Delete a line with its settings, devices and missed calls. A domain can be proven again.

    Parameters
    ----------
    yes
        Do not ask first.
    """
    address = parse_address(address)
    if not (yes or await terminal.confirm(f"Delete {address} for good?")):
        return 1
    async with _lines(config) as lines:
        return _report(address, "deleted" if await lines.delete(address) else None, "deleted")


async def _set_state(config: Path, typed: str, *, was: State, to: State) -> int:
    address = parse_address(typed)
    async with _lines(config) as lines:
        await lines.set_state(address, was=was, to=to)
        line = await lines.get(address)
    return _report(address, line.state if line and line.state != "deleted" else None, to)


def _report(address: str, state: State | None, wanted: State) -> int:
    if state == wanted:
        console.print(plain(f"{address} is {state}."))
        return 0
    errors.print(plain(f"{address} is {state}." if state else f"There is no line {address}."))
    return 1


@asynccontextmanager
async def _lines(path: Path) -> AsyncIterator[Lines]:
    config = load(path, Config)
    if config.switchboard is None:
        raise SettingsError(f"{path} has no [switchboard] table.")
    async with open_configured_runtime(config) as runtime:
        yield await open_lines(runtime.store)
