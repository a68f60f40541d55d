"""Served WebSockets. uvicorn hands each upgrade over to picows, which only this module touches.

A route's handler gets the request and a `Socket` that has not been upgraded yet, and may take its
time to `accept` or `refuse` it. After that there is no task: each whole text message goes straight
to a listener, so that a relay is a few function calls and a waiting socket is a few objects.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from http import HTTPStatus
from typing import Any, Protocol, cast
from urllib.parse import unquote

import picows
from picows import WSFrame, WSMsgType, WSTransport
from starlette.requests import HTTPConnection
from starlette.routing import compile_path

from offhook.runtime.limits import Rate, RateWindow

log = logging.getLogger(__name__)

NORMAL_CLOSE, RESTART_CLOSE = 1000, 1012

_CLOSING_SECONDS = 2  # for the peer to read our last words and answer our close
_READ_BUFFER_BYTES = 2048  # picows's smallest; it grows to fit a frame
_FRAMES_WITHOUT_A_MESSAGE = Rate(2000, 60)  # pings, pongs, fragments, and anything after a close
_HANDSHAKE_HEADERS = (b"upgrade", b"connection", b"sec-websocket-key", b"sec-websocket-version")
_TEXT = WSMsgType.TEXT


class Loss(StrEnum):
    """Why nothing more will be heard from a socket."""

    GONE = "peer_lost"
    TOO_BIG = "too_big"  # a message, or the backlog of a peer that does not read
    TOO_FAST = "too_fast"
    BAD_FRAME = "bad_frame"  # binary, invalid UTF-8, or against RFC 6455


class Listener(Protocol):
    def heard(self, data: bytes) -> None:
        """Take one whole text message, which is valid UTF-8."""

    def lost(self, why: Loss) -> None:
        """Learn that the socket is lost.

        Called at most once, and not after `close`. Send any last words, then close.
        """


class _Deaf:
    def heard(self, data: bytes) -> None:
        pass

    def lost(self, why: Loss) -> None:
        pass


DEAF: Listener = _Deaf()


@dataclass(frozen=True)
class SocketRoute:
    path: str  # in starlette's syntax: "/call/{address}"
    handler: Callable[[HTTPConnection, "Socket"], Awaitable[None]]
    max_message_bytes: int = 64 * 1024
    max_backlog_bytes: int = 1024 * 1024  # sent by us, beyond what the kernel holds, and not read


class Socket(picows.WSListener):
    """One connection. Before `accept` and after `close`, `send` does nothing."""

    __slots__ = (
        "_closer",
        "_code",
        "_fragments",
        "_handshake",
        "_listener",
        "_max_bytes",
        "_noise",
        "_server",
        "_stream",
        "_ws",
        "subprotocol",
    )

    def __init__(self, server: "SocketServer", stream: asyncio.Transport, handshake: bytes) -> None:
        self.subprotocol: str | None = None  # set it before `accept` to echo one of the client's
        self._server = server
        self._stream = stream
        self._handshake = handshake
        self._max_bytes = 0
        self._listener = DEAF
        self._ws: WSTransport | None = None
        self._fragments: bytearray | None = None
        self._noise: RateWindow | None = None
        self._closer: asyncio.TimerHandle | None = None
        self._code = 0  # the close code that the peer has earned, if it broke a rule

    def accept(self, listener: Listener) -> None:
        """Upgrade. If the peer has already left, the listener soon hears so."""
        self._listener = listener
        if not self._stream.is_closing():
            self._hand_over()
        if self._ws is None:
            self._server.forget(self)
            asyncio.get_running_loop().call_soon(self._lose, Loss.GONE)

    def refuse(self, status: int, body: bytes = b"") -> None:
        """Answer with an HTTP status and a JSON body, in place of `accept`."""
        if not self._stream.is_closing():
            self._stream.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n".encode()
                + body
            )
            self._stream.close()

    def send(self, data: bytes) -> None:
        if self._ws is not None:
            self._ws.send(_TEXT, data)

    def close(self, code: int = NORMAL_CLOSE) -> None:
        self._listener = DEAF
        if self._ws is None:
            self.refuse(HTTPStatus.SERVICE_UNAVAILABLE)
        elif self._closer is None:
            self._ws.send_close(cast(picows.WSCloseCode, self._code or code))
            loop = asyncio.get_running_loop()
            self._closer = loop.call_later(_CLOSING_SECONDS, self._stream.abort)

    def drop(self, code: int) -> None:
        """Close from outside: unlike `close`, this tells the listener."""
        self._lose(Loss.GONE, code)

    def keep_within(self, route: SocketRoute) -> None:
        self._max_bytes = route.max_message_bytes
        self._stream.set_write_buffer_limits(route.max_backlog_bytes)

    def _hand_over(self) -> None:
        protocol = self._server.upgrader(self, self._max_bytes)
        self._stream.set_protocol(protocol)
        protocol.connection_made(self._stream)
        unread, self._handshake = self._handshake, b""
        while unread and not self._stream.is_closing():
            buffer = cast(memoryview, protocol.get_buffer(len(unread)))
            size = min(len(buffer), len(unread))
            buffer[:size], unread = unread[:size], unread[size:]
            protocol.buffer_updated(size)

    def switch_protocols(self) -> picows.WSUpgradeResponseWithListener:
        headers = {"Sec-WebSocket-Protocol": self.subprotocol} if self.subprotocol else None
        self.subprotocol = None
        response = picows.WSUpgradeResponse.create_101_response(headers)
        return picows.WSUpgradeResponseWithListener(response, self)

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._ws = transport
        transport.request.headers.clear()  # picows would keep both for the socket's life
        transport.response.headers.clear()

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        data = frame.get_payload_as_bytes()
        if (
            frame.msg_type is _TEXT
            and frame.fin
            and self._fragments is None
            and self._closer is None
            and len(data) <= self._max_bytes
            and data.isascii()
            and not (frame.rsv1 or frame.rsv2 or frame.rsv3)
        ):
            self._listener.heard(data)
        else:
            self._on_other_frame(transport, frame, data)

    def _on_other_frame(self, transport: WSTransport, frame: WSFrame, data: bytes) -> None:
        kind = frame.msg_type
        if kind is WSMsgType.CLOSE:
            self._lose(Loss.GONE)
            transport.disconnect()
        elif (kind is not _TEXT or self._closer) and self._too_noisy():
            self._stream.pause_reading()
            self._lose(Loss.TOO_FAST, picows.WSCloseCode.POLICY_VIOLATION.value)
        elif self._closer or self._code or kind is WSMsgType.PONG:
            pass
        elif kind is WSMsgType.PING:
            transport.send_pong(data)
        elif kind is WSMsgType.BINARY:
            self._lose(Loss.BAD_FRAME, picows.WSCloseCode.UNSUPPORTED_DATA.value)
        elif frame.rsv1 or frame.rsv2 or frame.rsv3 or (kind is _TEXT) != (self._fragments is None):
            self._lose(Loss.BAD_FRAME, picows.WSCloseCode.PROTOCOL_ERROR.value)
        else:
            self._gather(data, last=frame.fin)

    def _too_noisy(self) -> bool:
        if self._noise is None:
            self._noise = RateWindow(_FRAMES_WITHOUT_A_MESSAGE)
        return self._noise.take() > 0

    def _gather(self, data: bytes, *, last: bool) -> None:
        message = self._fragments or bytearray()
        message += data
        self._fragments = None
        if len(message) > self._max_bytes:
            self._lose(Loss.TOO_BIG, picows.WSCloseCode.MESSAGE_TOO_BIG.value)
        elif not last:
            self._fragments = message
        elif _is_utf8(message):
            self._listener.heard(bytes(message))
        else:
            self._lose(Loss.BAD_FRAME, picows.WSCloseCode.INVALID_TEXT.value)

    def pause_writing(self) -> None:
        # We are inside someone's `send`, so the listener is told when the abort has happened.
        self._code = picows.WSCloseCode.MESSAGE_TOO_BIG.value
        self._stream.abort()

    def resume_writing(self) -> None:
        pass

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self._ws = None
        self._server.forget(self)
        if self._closer:
            self._closer.cancel()
        sent = transport.close_handshake and transport.close_handshake.sent
        code = sent.code.value if sent and self._listener is not DEAF else self._code
        self._lose(_LOSS_BY_CODE.get(code, Loss.GONE))

    def _lose(self, why: Loss, code: int = 0) -> None:
        listener, self._listener = self._listener, DEAF
        self._code = self._code or code
        listener.lost(why)
        if why is Loss.GONE or listener is DEAF:
            self.close()


# Where picows or `pause_writing` ended the connection, only the close code says why.
_LOSS_BY_CODE = {
    picows.WSCloseCode.MESSAGE_TOO_BIG.value: Loss.TOO_BIG,
    picows.WSCloseCode.PROTOCOL_ERROR.value: Loss.BAD_FRAME,
    picows.WSCloseCode.INVALID_TEXT.value: Loss.BAD_FRAME,
}


def _is_utf8(data: bytearray) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Quiet(logging.LoggerAdapter[logging.Logger]):
    """Passes on only our own exceptions. The rest is peers' mistakes, which anyone could fill a
    log with, and debug lines that hold whole requests."""

    def isEnabledFor(self, level: int) -> bool:
        return False

    def exception(self, msg: object, *args: object, **kwargs: Any) -> None:
        self.logger.exception(msg, *args, **kwargs)


_QUIET = _Quiet(log)


class SocketServer:
    """Serves WebSocket routes.

    Give uvicorn `ws=server.protocol`. Its shutdown skips these sockets, so call `close`.
    """

    def __init__(self, routes: Sequence[SocketRoute]) -> None:
        self._routes = [(compile_path(route.path)[0], route) for route in routes]
        self._sockets: set[Socket] = set()
        self._handlers: set[asyncio.Task[None]] = set()
        self._emptied: asyncio.Event | None = None  # exists once we are closing
        self._factories: dict[int, Callable[[], asyncio.BufferedProtocol]] = {}
        self._upgrading: Socket | None = None

    def protocol(self, **_: object) -> asyncio.Protocol:
        return _Upgrade(self)

    async def close(self) -> None:
        """Tell every peer that we are restarting, and give them a moment to acknowledge it."""
        self._emptied = asyncio.Event()
        for socket in list(self._sockets):
            socket.drop(RESTART_CLOSE)
        if self._sockets:
            await self._emptied.wait()
        for handler in self._handlers:
            handler.cancel()

    def forget(self, socket: Socket) -> None:
        self._sockets.discard(socket)
        if self._emptied and not self._sockets:
            self._emptied.set()

    def arrive(self, stream: asyncio.Transport, head: bytes) -> Socket:
        scope = _read_scope(stream, head)
        wanted = (
            b"%b: %b\r\n" % pair for pair in scope["headers"] if pair[0] in _HANDSHAKE_HEADERS
        )
        socket = Socket(self, stream, b"GET / HTTP/1.1\r\n%b\r\n" % b"".join(wanted))
        self._sockets.add(socket)
        for pattern, route in self._routes:
            match = pattern.match(scope["path"])
            if match and head.startswith(b"GET ") and not self._emptied:
                socket.keep_within(route)
                request = HTTPConnection(scope | {"path_params": match.groupdict()})
                handler = asyncio.create_task(self._handle(route, request, socket))
                self._handlers.add(handler)
                handler.add_done_callback(self._handlers.discard)
                return socket
        socket.refuse(HTTPStatus.SERVICE_UNAVAILABLE if self._emptied else HTTPStatus.NOT_FOUND)
        return socket

    def upgrader(self, socket: Socket, max_bytes: int) -> asyncio.BufferedProtocol:
        """A picows protocol for a socket, which must feed it the handshake at once."""
        self._upgrading = socket
        return self._factories[max_bytes]()

    def _switch_protocols(self, _: object) -> picows.WSUpgradeResponseWithListener | None:
        socket, self._upgrading = self._upgrading, None
        return socket.switch_protocols() if socket else None

    async def _handle(self, route: SocketRoute, request: HTTPConnection, socket: Socket) -> None:
        try:
            if route.max_message_bytes not in self._factories:
                await self._add_factory(route.max_message_bytes)
            await route.handler(request, socket)
        except Exception:
            log.exception("The handler of %s failed", route.path)
            socket.drop(picows.WSCloseCode.INTERNAL_ERROR.value)

    async def _add_factory(self, max_bytes: int) -> None:
        """Keep the protocol factory that picows would listen with, since uvicorn has the port."""

        async def keep(factory: Callable[[], asyncio.BufferedProtocol], **_: object) -> None:
            self._factories[max_bytes] = factory

        loop = asyncio.get_running_loop()
        create_server, loop.create_server = loop.create_server, keep  # type: ignore[assignment]
        try:  # nothing in here waits, so no other task meets the stand-in
            await picows.ws_create_server(
                self._switch_protocols,
                logger_name=_QUIET,
                websocket_handshake_timeout=None,
                enable_auto_pong=False,
                max_frame_size=2 * max_bytes,  # a near miss is read, so that we can say why
                read_buffer_init_size=_READ_BUFFER_BYTES,
                use_aiofastnet=False,
            )
        finally:
            loop.create_server = create_server  # type: ignore[method-assign]


def _read_scope(stream: asyncio.Transport, head: bytes) -> dict[str, Any]:
    """uvicorn has parsed the request and written it out again, so its form is sure."""
    request_line, *lines = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    path, _, query = request_line.split(b" ")[1].partition(b"?")
    peer = stream.get_extra_info("peername")
    return {
        "type": "websocket",
        "scheme": "wss" if stream.get_extra_info("sslcontext") else "ws",
        "path": unquote(path.decode("latin-1")),
        "query_string": query,
        "headers": [line.partition(b": ")[::2] for line in lines],
        "client": peer[:2] if peer else None,
    }


class _Upgrade(asyncio.Protocol):
    """Holds the connection from uvicorn's letting go until the socket is accepted or refused."""

    def __init__(self, server: SocketServer) -> None:
        self._server = server
        self._socket: Socket | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stream = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._socket is None:
            self._socket = self._server.arrive(self._stream, data)
        else:
            self._stream.abort()  # RFC 6455 4.1: a client waits for our answer

    def connection_lost(self, exc: Exception | None) -> None:
        if self._socket:
            self._server.forget(self._socket)
