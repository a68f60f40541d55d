"""The servers that `relay` and `idle` are compared with: Node's `ws` and nats-server."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from picows import WSFrame, WSMsgType, WSTransport

from benchmarks.harness import Server, free_port, run_server
from benchmarks.sockets import Client

NODE, NATS = "Node's `ws`", "nats-server"
NODE_RELAY = Path(__file__).parent / "peers" / "ws"


class SocketPeer(NamedTuple):
    server: Server
    url: str


@contextmanager
def running_node() -> Iterator[SocketPeer]:
    if not (NODE_RELAY / "node_modules").is_dir():
        install = ["npm", "install", "--no-package-lock"]
        subprocess.run(install, cwd=NODE_RELAY, stdout=sys.stderr, check=True)
    port = free_port()
    with run_server(["node", NODE_RELAY / "relay.js", str(port)], port) as server:
        yield SocketPeer(server, f"ws://127.0.0.1:{port}")


@contextmanager
def running_nats() -> Iterator[SocketPeer]:
    port = free_port()
    with TemporaryDirectory() as folder:
        config = Path(folder, "nats.conf")
        config.write_text(
            f'listen: "127.0.0.1:-1"\nlog_file: "{folder}/log"\n'
            f'websocket {{ listen: "127.0.0.1:{port}", no_tls: true }}\n'
        )
        program = shutil.which("nats-server") or "/usr/sbin/nats-server"
        with run_server([program, "--config", config], port) as server:
            yield SocketPeer(server, f"ws://127.0.0.1:{port}")


class NatsClient(Client):
    """Has one subscription. Clients 0 and 1 publish to each other, as do 2 and 3, and so on."""

    @classmethod
    async def subscribe(cls, url: str, number: int) -> Self:
        client = await cls.connect(url)
        client.partner = number ^ 1
        await client.inbox.get()
        client._write(b'CONNECT {"verbose":false}\r\nSUB line.%d 1\r\nPING\r\n' % number)
        while b"PONG" not in await client.inbox.get():
            pass
        return client

    def send(self, data: bytes) -> None:
        self._write(b"PUB line.%d %d\r\n%s\r\n" % (self.partner, len(data), data))

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if not self.echoing:
            return super().on_ws_frame(transport, frame)
        lines = iter(frame.get_payload_as_bytes().splitlines())
        for line in lines:  # the server's own PING may share a frame with a message
            if line.startswith(b"MSG "):
                self.echoed += 1
                self.send(next(lines))
            elif line == b"PING":
                self._write(b"PONG\r\n")

    def _write(self, data: bytes) -> None:
        self.transport.send(WSMsgType.BINARY, data)
