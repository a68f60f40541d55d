import asyncio
import logging
import signal
import ssl
import subprocess
import sys
import urllib.request
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
from starlette.responses import Response
from starlette.routing import Route

from offhook.errors import SettingsError, StoreError
from offhook.runtime import clock
from offhook.runtime.settings import load
from offhook.runtime.web.sockets import DEAF, SocketRoute, SocketServer
from offhook.server.config import Config, ServerSettings
from offhook.server.http import DRAIN_SECONDS, MAX_BODY_BYTES, MAX_HEAD_BYTES, REQUEST_SECONDS
from offhook.server.node import open_node
from tests.support.network import serving


async def measure(request):
    return Response(str(len(await request.body())))


async def wait(request):
    await asyncio.sleep(request.path_params["seconds"])
    return Response(b"waited")


async def fail(request):
    raise StoreError("the disk is full")


ROUTES = [
    Route("/measure", measure, methods=["POST"]),
    Route("/wait/{seconds:int}", wait),
    Route("/fail", fail),
]


@pytest.fixture
async def port(virtual_time):
    async with serving(ROUTES) as port:
        yield port


@asynccontextmanager
async def connection(port):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        yield reader, writer
    finally:
        writer.close()


async def test_a_node_serves_its_own_tls_to_a_strict_client(tmp_path, certificates):
    server = ServerSettings(
        listen="127.0.0.1:0", tls_cert=certificates.cert, tls_key=certificates.key
    )
    trust = ssl.create_default_context(cafile=certificates.ca)
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    async with open_node(Config(data=tmp_path, server=server)) as node:
        assert node.runtime.public_url == f"https://{node.address}"
        url = f"{node.runtime.public_url}/healthz"
        async with aiohttp.ClientSession() as client, client.get(url, ssl=trust) as reply:
            assert await reply.json() == {"status": "ok"}


async def test_a_port_in_use_and_a_wrong_key_are_named(tmp_path, port, certificates):
    wrong_key = {"tls_cert": certificates.cert, "tls_key": certificates.ca}
    for server, message in [
        (ServerSettings(listen=f"127.0.0.1:{port}"), f"{port}: another program"),
        (ServerSettings(listen="127.0.0.1:0", **wrong_key), "tls_key"),
    ]:
        with pytest.raises(SettingsError, match=message):
            async with open_node(Config(data=tmp_path, server=server)):
                pass


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[server]\nlisten = "8750"', "an address and a port"),
        ('[server]\npublic_url = "calls.example"', "https://"),
        ('[server]\ntls_cert = "cert.pem"', "both"),
        ('[server]\ntrusted_proxies = ["nginx"]', "not an address"),
        ('[fetch]\nallow = ["lan"]', "not an address"),
        ('database = "offhook.db"', "postgresql://"),
        ('region = "UK"', '"GB"'),
    ],
)
def test_a_wrong_server_setting_says_what_is_expected(tmp_path, text, message):
    (tmp_path / "offhook.toml").write_text(text)
    with pytest.raises(SettingsError, match=message):
        load(tmp_path / "offhook.toml", Config)


@pytest.mark.parametrize("chunked", [None, True])
@pytest.mark.parametrize(("size", "status"), [(MAX_BODY_BYTES, 200), (MAX_BODY_BYTES + 1, 413)])
async def test_bodies_are_capped(port, size, status, chunked):
    url = f"http://127.0.0.1:{port}/measure"
    async with aiohttp.request("POST", url, data=bytes(size), chunked=chunked) as reply:
        assert reply.status == status


async def test_endless_headers_are_refused(port):
    async with connection(port) as (reader, writer):
        writer.write(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * MAX_HEAD_BYTES)
        assert b" 400 " in await reader.readline()


@pytest.mark.parametrize(
    "opening",
    [b"", b"GET / HTTP/1.1\r\nX-Slow: ", b"POST /measure HTTP/1.1\r\nContent-Length: 99\r\n\r\n"],
)
async def test_a_request_that_never_finishes_is_dropped(port, opening):
    async with connection(port) as (reader, writer):
        writer.write(opening)
        start = clock.timestamp()
        with suppress(ConnectionResetError):
            await asyncio.wait_for(reader.read(), 3600)
        assert clock.timestamp() - start == pytest.approx(REQUEST_SECONDS, abs=1)


async def test_a_slow_answer_and_an_idle_websocket_are_not_dropped(virtual_time):
    async def accept(request, socket):
        socket.accept(DEAF)
        await asyncio.sleep(3 * REQUEST_SECONDS)
        socket.send(b"still here")

    sockets = SocketServer([SocketRoute("/socket", accept)])
    async with (
        serving(ROUTES, ws=sockets.protocol) as port,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client,
        client.ws_connect("/socket") as socket,
        client.get(f"/wait/{2 * REQUEST_SECONDS}") as reply,
    ):
        assert await reply.text() == "waited"
        assert await socket.receive_str() == "still here"


async def test_a_store_failure_is_a_503_and_the_query_is_not_logged(port, caplog):
    caplog.set_level(logging.DEBUG)
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/fail?token=hunter2") as reply:
        assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
        assert "disk" not in await reply.text()
    assert "the disk is full" in caplog.text
    assert "hunter2" not in caplog.text


async def test_stopping_finishes_requests_in_progress_but_does_not_wait_for_ever(
    virtual_time, new_runtime, certificates
):
    async with new_runtime() as client:
        async with serving(ROUTES, certificates) as port:
            url = f"https://localhost:{port}/wait"
            short, endless = (
                client.spawn(client.fetcher.request("GET", f"{url}/{seconds}", timeout=9999))
                for seconds in (3, 3600)
            )
            await asyncio.sleep(1)
            start = clock.timestamp()
        assert clock.timestamp() - start == pytest.approx(DRAIN_SECONDS, abs=1)
        assert (await short).body == b"waited"
        assert (await endless).status == 500


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_serve_runs_the_default_file_and_stops_cleanly(tmp_path, sent, code):
    (tmp_path / "offhook.toml").write_text('[server]\nlisten = "127.0.0.1:0"')
    with subprocess.Popen(
        [sys.executable, "-m", "offhook", "serve"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a runner may ignore it
    ) as server:
        try:
            url = server.stderr.readline().split()[1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{url}/healthz") as reply:
                assert reply.status == 200
        finally:
            server.send_signal(sent)
        assert (server.stderr.read(), server.wait()) == ("", code)
    assert (tmp_path / "state/offhook.db").exists()
    assert not list((tmp_path / "state").glob("offhook.db-*"))  # its WAL was folded in


@pytest.mark.parametrize(
    ("headers", "status"),
    [([60_000], b" 200 "), ([100_000], b" 400 "), ([1000] * 70, b" 400 ")],
)
async def test_a_head_that_comes_whole_is_held_to_the_limit_too(port, headers, status):
    lines = b"".join(b"X-Long: %s\r\n" % (b"a" * size) for size in headers)
    async with connection(port) as (reader, writer):
        writer.write(b"GET /healthz HTTP/1.1\r\n" + lines + b"\r\n")
        assert status in await reader.readline()
