"""A caller with default settings that books a haircut at each port: `python -m THIS DIR PORT…`."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from offhook.calls.tasks import Principal
from offhook.server.config import Config
from offhook.server.node import open_node
from offhook.testing.child import serve_parent
from offhook.testing.demo_parties import CONTACT, PLATFORM

STAGGER_S = 4


def settings_in(folder: Path, routes: dict[str, str], speech: dict[str, object]) -> Config:
    server = {"listen": "127.0.0.1:0", "public_url": "https://assistant.example"}
    tables = {"data": str(folder / "caller"), "server": server, "speech": speech}
    tables |= {"phone": {"number": CONTACT, "routes": routes}, "caller": PLATFORM}
    return msgspec.convert(tables, Config, dec_hook=lambda _, path: Path(path))


async def ring(folder: Path, ports: list[str]) -> None:
    routes = {f"+1463555012{n}": f"sip:host@127.0.0.1:{port}" for n, port in enumerate(ports)}

    async def book(turn: int, number: str) -> None:
        await asyncio.sleep(turn * STAGGER_S)
        principal = Principal("Laura Bennett", "+14635550110", id=f"p_{turn}")
        await node.caller.call(number, "Book a haircut on Friday at 2 pm", principal=principal)

    async with open_node(settings_in(folder, routes, {})) as node:
        calls = asyncio.gather(*(book(*each) for each in enumerate(routes)), return_exceptions=True)
        await serve_parent("ready")
        calls.cancel()
        with suppress(asyncio.CancelledError):
            await calls


if __name__ == "__main__":
    asyncio.run(ring(Path(sys.argv[1]), sys.argv[2:]))
