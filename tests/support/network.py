"""A network that never leaves loopback."""

import socket
from contextlib import ExitStack, asynccontextmanager

from offhook.server.config import ServerSettings
from offhook.server.http import build_app, serve_http
from offhook.server.listening import listen

# The names in the `certificates` fixture, beside loopback. A wildcard covers one label.
EXAMPLE_HOSTS = [
    host
    for name in ("business", "caller", "clinic", "hooks", "other", "platform", "push", "registry")
    for host in (f"{name}.example", f"*.{name}.example")
]

# Below the ports that Linux and macOS give out for port 0 and for outgoing connections.
PORTS = range(12_000, 32_000)
BLOCK = 100


class StubResolver:
    """Every `.example` name is at 127.0.0.1 unless `hosts` says otherwise; no other name exists."""

    def __init__(self):
        self.hosts = {}
        self.records = {}  # TXT records by name

    async def addresses(self, host):
        if host in self.hosts:
            return self.hosts[host]
        if host == "localhost" or host.endswith(".example"):
            return ["127.0.0.1"]
        raise socket.gaierror(socket.EAI_NONAME, "no such name")

    async def txt(self, name):
        return self.records.get(name, [])


def free_port(span=1):
    """The first of `span` ports in a row that no other test will take, however late one is bound.

    A port that the system chose and got back could go to anyone, even while its server restarts.
    """
    while True:
        ports = [next(_OUR_PORTS) for _ in range(span)]
        if ports[-1] - ports[0] == span - 1 and all(map(_is_free, ports)):
            return ports[0]


def _claim_ports():
    """A process owns a block of ports by keeping the block's first one bound."""
    with ExitStack() as claims:
        for first in PORTS[::BLOCK]:
            claim = claims.enter_context(socket.socket())
            if _binds(claim, first):
                yield from range(first + 1, first + BLOCK)
        raise RuntimeError(f"Every port in {PORTS} has been used.")


def _is_free(port):
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        return _binds(tcp, port) and _binds(udp, port)


def _binds(probe, port):
    try:
        probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_OUR_PORTS = _claim_ports()


@asynccontextmanager
async def serving(routes, certificates=None, *, host="127.0.0.1", port=0, ws=None):
    """Serve starlette routes as a node does, over TLS if given certificates. Yields the port."""
    tls = {"tls_cert": certificates.cert, "tls_key": certificates.key} if certificates else {}
    settings = ServerSettings(listen=f"{host}:{port}", **tls)
    with listen(settings) as listener:
        port = listener.getsockname()[1]
        async with serve_http(build_app(routes), listener, settings, ws):
            yield port
