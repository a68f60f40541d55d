"""What the switchboard's benchmarks share: a server, lines on it, and a cheap WebSocket client."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast

import aiohttp
from picows import WSFrame, WSListener, WSMsgType, WSTransport, ws_connect

from benchmarks.harness import UNLIMITED, Server, free_port, run_offhook

RATES = (
    "requests_per_minute",
    "registrations_per_minute",
    "secret_uses_per_minute",
    "calls_per_minute",
    "says_per_minute",
    "rings_per_10_seconds",
)


class Client(WSListener):
    """Queues what it hears or, while `echoing`, sends it straight back and counts it."""

    def __init__(self) -> None:
        self.inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self.echoing, self.echoed = False, 0

    @classmethod
    async def connect(cls, url: str, bearer: str = "") -> Self:
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else None
        _, client = await ws_connect(
            cls, url, extra_headers=headers, websocket_handshake_timeout=60
        )
        return cast(Self, client)

    def on_ws_connected(self, transport: WSTransport) -> None:
        self.transport = transport

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if self.echoing:
            self.echoed += 1
            transport.send(WSMsgType.TEXT, frame.get_payload_as_memoryview())
        else:
            self.inbox.put_nowait(frame.get_payload_as_bytes())

    def send(self, data: bytes) -> None:
        self.transport.send(WSMsgType.TEXT, data)

    async def expect(self, kind: str) -> dict[str, Any]:
        frame: dict[str, Any] = json.loads(await self.inbox.get())
        if frame["t"] != kind:
            raise RuntimeError(f"expected `{kind}`, and heard {frame}")
        return frame


def hang_up(clients: list[Client]) -> None:
    """End a run, which counts only if the server kept every socket."""
    if any(client.transport.is_disconnected for client in clients):
        raise RuntimeError("the server dropped a socket during the run")
    for client in clients:
        client.transport.disconnect(graceful=False)


@dataclass
class Switchboard:
    server: Server
    http: aiohttp.ClientSession
    ws: str

    @property
    def url(self) -> str:
        return self.ws.replace("ws", "http", 1)

    async def post(self, path: str, secret: str = "", **body: object) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {secret}", "Accept": "application/json"}
        async with self.http.post(path, json=body, headers=headers) as response:
            return cast(dict[str, Any], await response.json())

    async def open(self, path: str, secret: str, role: str) -> Client:
        issued = await self.post("/pass", secret, role=role)
        return await Client.connect(self.ws + path, issued["pass"])

    async def answerer(self, secret: str) -> Client:
        client = await self.open("/answer", secret, "answerer")
        await client.expect("hello")
        client.send(b'{"t":"ready","free":1}')
        client.send(b"ping")
        await client.inbox.get()
        return client


@asynccontextmanager
async def running_switchboard() -> AsyncIterator[Switchboard]:
    """`offhook serve` with its default settings, apart from rates."""
    port = free_port()
    with TemporaryDirectory() as folder:
        config = Path(folder, "offhook.toml")
        raised = "".join(f"{rate} = {UNLIMITED}\n" for rate in RATES)
        config.write_text(f'[server]\nlisten = "127.0.0.1:{port}"\n[switchboard.limits]\n{raised}')
        with run_offhook(config, port) as server:
            async with aiohttp.ClientSession(
                f"http://127.0.0.1:{port}", raise_for_status=True
            ) as http:
                yield Switchboard(server, http, f"ws://127.0.0.1:{port}")
