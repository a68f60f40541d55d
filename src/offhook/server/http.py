"""HTTP on one port: uvicorn's protocol, inside the loop that runs everything else.

uvicorn's own `Server` takes over signals, exits the process and ticks ten times a second, so the
listening and the draining are done here.
"""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from offhook.errors import SettingsError, StoreError
from offhook.server.config import ServerSettings
from offhook.server.listening import BACKLOG
from offhook.server.routing import StemRouter

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 1024 * 1024  # for a route that sets no `max_body_size` of its own
MAX_HEAD_BYTES = 64 * 1024
REQUEST_SECONDS = 30  # to send a whole request
KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep theirs, so that they close first
DRAIN_SECONDS = 5
DRAIN_POLL_SECONDS = 0.01
RETRY_AFTER_SECONDS = 1

_TOO_LARGE = f"The request's headers are too large: {MAX_HEAD_BYTES // 1024} KiB at most."
_NO_ROUTE = {404: "not_found", 405: "method_not_allowed"}


def build_app(
    routes: Sequence[BaseRoute], welcome: Callable[[int], Response] | None = None
) -> Starlette:
    """Build the ASGI app for these routes.

    `welcome` makes the page, with a given status, for a browser that finds no route.
    """

    async def no_route(request: Request, error: Any) -> Response:
        if welcome and "text/html" in request.headers.get("accept", ""):
            at_the_root = request.scope["path"] == "/" and request.method in ("GET", "HEAD")
            response = welcome(200 if at_the_root else error.status_code)
        else:
            problem = {"error": _NO_ROUTE[error.status_code], "detail": f"{error.detail}."}
            response = JSONResponse(problem, error.status_code)
        response.headers.update({"Vary": "Accept", **(error.headers or {})})
        return response

    handlers: dict[Any, Any] = {StoreError: _store_failed, ClientDisconnect: _client_left}
    app = Starlette(
        exception_handlers=handlers | dict.fromkeys(_NO_ROUTE, no_route),
        max_body_size=MAX_BODY_BYTES,
    )
    app.router = StemRouter([Route("/healthz", _healthz), *routes])
    return app


@asynccontextmanager
async def serve_http(
    app: ASGIApp,
    listener: socket.socket,
    settings: ServerSettings,
    ws: Callable[..., asyncio.Protocol] | None = None,
) -> AsyncIterator[None]:
    """Serve until the block ends, then let requests in progress finish.

    `ws` makes the protocol that takes over a connection at a WebSocket upgrade.
    """
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws=ws or "none",  # type: ignore[arg-type]
        interface="asgi3",
        lifespan="off",
        log_config=None,
        proxy_headers=False,  # `Runtime.client_address` decides whom to believe
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    config.load()
    state = ServerState()
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(config, state, {}), sock=listener, ssl=_tls(settings), backlog=BACKLOG
    )
    try:
        yield
    finally:
        server.close()
        await _drain(state)


class _Connection(HttpToolsProtocol):
    """Adds what uvicorn leaves to a proxy: limits on a request's head, and on its slowness."""

    _deadline: asyncio.TimerHandle | None = None
    _head_bytes: int | None = 0  # of an unfinished head; None while a body is arriving
    _too_large = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # Paths and queries carry secrets. `&=` fails, as `=` would not, if uvicorn renames this.
        self.access_log &= False
        self._expect_request()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes and self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(_TOO_LARGE)
        elif self._head_bytes != 0:
            self._expect_request()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        size = len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)
        if size > MAX_HEAD_BYTES:  # it came whole, in one read
            self._too_large = True
            raise ValueError(_TOO_LARGE)  # which stops the parser, and uvicorn answers 400
        super().on_headers_complete()

    def send_400_response(self, msg: str) -> None:
        super().send_400_response(_TOO_LARGE if self._too_large else msg)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._stop_expecting()
        super().on_message_complete()

    def handle_websocket_upgrade(self) -> None:
        self._head_bytes = 0
        self._stop_expecting()
        super().handle_websocket_upgrade()
        del self.parser  # it points back here, so both would wait for the garbage collector

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting()
        super().connection_lost(exc)

    def _expect_request(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)

    def _stop_expecting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


async def _drain(state: ServerState) -> None:
    for connection in list(state.connections):
        if not connection.transport.is_closing():  # closing TLS twice breaks asyncio's transport
            connection.shutdown()
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            while state.tasks or any(map(_has_unsent, state.connections)):
                await asyncio.sleep(DRAIN_POLL_SECONDS)
    for task in state.tasks:
        task.cancel()
    await asyncio.gather(*state.tasks, return_exceptions=True)
    for connection in list(state.connections):  # closing TLS politely waits on idle clients
        connection.transport.abort()


def _has_unsent(connection: Any) -> bool:
    return bool(connection.transport.get_write_buffer_size())


def _tls(settings: ServerSettings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise SettingsError(
            f"server.tls_cert ({settings.tls_cert}) and server.tls_key ({settings.tls_key}) must "
            f"be a PEM certificate and its unencrypted key: {error.strerror}"
        ) from error
    return context


async def _healthz(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def _store_failed(request: Request, error: Exception) -> Response:
    log.error("a request failed in the store: %s", error)
    return JSONResponse({"error": "unavailable"}, 503, {"Retry-After": str(RETRY_AFTER_SECONDS)})


async def _client_left(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
