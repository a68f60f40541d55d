"""`offhook mcp`."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mcp.server.mcpserver import MCPServer

from offhook.cli.commands.call import open_caller
from offhook.cli.ui.output import discard
from offhook.integrations.mcp import open_server
from offhook.runtime.settings import load
from offhook.server.config import DEFAULT_FILE, Config

CHUNK_BYTES = 64 * 1024


async def mcp(*, config: Path | None = None) -> int:
    """Serve MCP tools on standard input and output, for an assistant that starts this command.

    Parameters
    ----------
    config
        Settings with a [caller] table. By default offhook.toml, and with none it can only judge.
    """
    if config is None and not DEFAULT_FILE.exists():
        async with open_server(None) as server:
            await _serve(server)
        return 0
    async with (
        open_caller(load(config or DEFAULT_FILE, Config)) as caller,
        open_server(caller) as server,
    ):
        await _serve(server)
    return 0


async def _serve(server: MCPServer) -> None:
    """The SDK stops only at the end of its input, so at Ctrl-C we end the input."""
    pipe = _pipe_standard_input()
    serving = asyncio.create_task(server.run_stdio_async())
    try:
        await asyncio.shield(serving)
    finally:
        discard(pipe)
        await serving


def _pipe_standard_input() -> BinaryIO:
    """Pass it through a pipe from now on, and return the end that is written to."""
    source = os.dup(sys.stdin.fileno())
    reading, writing = os.pipe()
    os.dup2(reading, sys.stdin.fileno())
    os.close(reading)
    pipe = os.fdopen(writing, "wb", buffering=0)

    def relay() -> None:
        with suppress(OSError):
            while chunk := os.read(source, CHUNK_BYTES):
                pipe.write(chunk)
        discard(pipe)

    threading.Thread(target=relay, daemon=True).start()
    return pipe
