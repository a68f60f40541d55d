"""One WebSocket to a switchboard, as frames."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

import aiohttp
from yarl import URL

from offhook.errors import CallEnded, PeerError, Unreachable
from offhook.protocols.switchboard import MAX_FRAME_BYTES, PING, PONG, Frame, FrameReader, encode
from offhook.runtime.net.fetch import explain
from offhook.runtime.net.own_service import bearer

OPEN_SECONDS = 10
CLOSE_SECONDS = 2


class Wire:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, reader: FrameReader) -> None:
        self._socket, self._reader = socket, reader

    @property
    def close_code(self) -> int | None:
        return self._socket.close_code

    async def receive(self, silence: float | None = None) -> Frame | None:
        """The next frame that we know. None once the socket closes, or is silent for too long."""
        while True:
            try:
                async with asyncio.timeout(silence):
                    message = await self._socket.receive()
            except TimeoutError:
                return None
            if message.type is not aiohttp.WSMsgType.TEXT:
                return None
            if message.data.encode() != PONG and (frame := self._reader.read(message.data)):
                return frame

    async def send(self, frame: Frame) -> None:
        await self._send(encode(frame))

    async def ping(self) -> None:
        await self._send(PING)

    async def _send(self, text: bytes) -> None:
        with suppress(aiohttp.ClientError, OSError):  # whoever is receiving learns of the loss
            await self._socket.send_frame(text, aiohttp.WSMsgType.TEXT)

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_SECONDS):
                await self._socket.close()


async def connect(
    session: aiohttp.ClientSession,
    url: URL,
    credential: str,
    reader: FrameReader,
    headers: Mapping[str, str] | None = None,
) -> Wire:
    host = url.host_port_subcomponent
    try:
        async with asyncio.timeout(OPEN_SECONDS):
            socket = await session.ws_connect(
                url,
                headers={**bearer(credential), **(headers or {})},
                max_msg_size=2 * MAX_FRAME_BYTES,
            )
    except aiohttp.WSServerHandshakeError as error:
        if error.status == HTTPStatus.GONE:
            raise CallEnded("The ring ended before it was picked up.") from None
        raise PeerError(f"{host} refused a WebSocket with status {error.status}.") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"{host} {explain(error, OPEN_SECONDS)}.") from None
    return Wire(socket, reader)
