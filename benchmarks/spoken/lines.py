"""The far end of a G.711 line, which notes when each sound leaves and arrives."""

import asyncio
import base64
import json
import re
import secrets
import struct
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import aiohttp
import numpy as np

from benchmarks.spoken.people import NOISE_RMS, RATE
from offhook.audio.g711 import MU_LAW

FRAME = 160
FRAME_S = FRAME / RATE
LOUD = 500
"""A sample this large is a sound. It is 33 dB below the peak of the line."""


class Wire:
    """Sends a frame every 20 ms, each once its last sample is due, as a phone does."""

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send, self._waiting = send, np.zeros(0)
        self._said = asyncio.Event()
        self._played_until = self._last_sample_at = 0.0
        self.sounds: list[float] = []
        """When each of their loud frames would begin to sound in an earpiece."""
        self.is_up = True

    async def carry(self) -> None:
        noise = np.random.default_rng(0).normal(0, NOISE_RMS, (500, FRAME))
        began, sent = time.monotonic(), 0
        while True:
            sent += 1
            await asyncio.sleep(began + sent * FRAME_S - time.monotonic())
            speech, self._waiting = self._waiting[:FRAME], self._waiting[FRAME:]
            frame = noise[sent % len(noise)] + np.pad(speech, (0, FRAME - len(speech)))
            self._send(MU_LAW.encode(frame.clip(-32000, 32000).astype(np.int16)))
            if len(speech) and not len(self._waiting):
                self._last_sample_at = began + (sent - 1) * FRAME_S + len(speech) / RATE
                self._said.set()

    async def say(self, sound: np.ndarray) -> float:
        """Returns the time of its last sample."""
        self._said.clear()
        self._waiting = sound
        await self._said.wait()
        return self._last_sample_at

    def receive(self, payload: bytes) -> None:
        sound, begins = MU_LAW.decode(payload), max(time.monotonic(), self._played_until)
        # A stream may send ahead. RTP is played as it comes, so its jitter does not add up.
        self._played_until = begins + len(sound) / RATE if len(sound) > FRAME else 0
        for at in range(0, len(sound), FRAME):
            if len(loud := np.flatnonzero(abs(sound[at : at + FRAME]) > LOUD)):
                self.sounds.append(begins + (at + int(loud[0])) / RATE)


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, receive: Callable[[bytes], object]) -> None:
        self._receive = receive

    def datagram_received(self, data: bytes, _: object) -> None:
        self._receive(data)


class _Media:
    """A wire over RTP. It is opened first, since its port goes in the offer or the answer."""

    def __init__(self) -> None:
        self.wire, self._sent, self._source = Wire(self._send), 0, secrets.randbits(32)

    async def open(self) -> str:
        """Returns the session description."""
        rtp = _Datagrams(lambda packet: packet[1] & 0x7F == 0 and self.wire.receive(packet[12:]))
        self._socket = await _bound(rtp)
        lines = ["v=0", "o=- 1 1 IN IP4 127.0.0.1", "s=-", "c=IN IP4 127.0.0.1", "t=0 0"]
        lines += [f"m=audio {self._socket.get_extra_info('sockname')[1]} RTP/AVP 0 101"]
        return "\r\n".join([*lines, "a=rtpmap:101 telephone-event/8000", ""])

    @asynccontextmanager
    async def carrying(self, their_description: str) -> AsyncIterator[Wire]:
        self._their_port = int(re.findall(r"m=audio (\d+)", their_description)[0])
        carrying = asyncio.create_task(self.wire.carry())
        try:
            yield self.wire
        finally:
            carrying.cancel()
            self._socket.close()

    def _send(self, payload: bytes) -> None:
        self._sent += 1
        header = struct.pack(
            "!BBHII", 0x80, 0, self._sent % 2**16, self._sent * FRAME, self._source
        )
        self._socket.sendto(header + payload, ("127.0.0.1", self._their_port))


async def _bound(protocol: _Datagrams, port: int = 0) -> asyncio.DatagramTransport:
    loop = asyncio.get_running_loop()
    return (await loop.create_datagram_endpoint(lambda: protocol, ("127.0.0.1", port)))[0]


def _ok(request: str, more: Sequence[str] = (), body: str = "") -> bytes:
    copied = re.findall(r"(?m)^(?:Via|From|To|Call-ID|CSeq): .*(?=\r)", request)
    headers = [f"{h};tag=2" if h.startswith("To") and "tag=" not in h else h for h in copied]
    lines = ["SIP/2.0 200 OK", *headers, *more, f"Content-Length: {len(body)}", "", body]
    return "\r\n".join(lines).encode()


@asynccontextmanager
async def over_sip(address: str, call_id: str) -> AsyncIterator[Wire]:
    """A call from a withheld number, straight to a phone on loopback."""
    media, answered = _Media(), asyncio.Future[str]()
    phone = "127.0.0.1", int(address.rpartition(":")[2])

    def hear_sip(data: bytes) -> None:
        message = data.decode()
        if re.match(r"SIP/2.0 [2-6]", message) and not answered.done():
            answered.set_result(message)
        elif message.startswith("BYE"):
            media.wire.is_up = False
            signals.sendto(_ok(message), phone)

    def request(method: str, number: int, to: str, body: str = "") -> None:
        ours = "{}:{}".format(*signals.get_extra_info("sockname"))
        lines = [
            f"{method} {address} SIP/2.0",
            f"Via: SIP/2.0/UDP {ours};branch=z9hG4bK{secrets.token_hex(8)}",
            "From: <sip:anonymous@caller.example>;tag=1",
            *(f"To: {to}", f"Call-ID: {call_id}", f"CSeq: {number} {method}"),
            *(f"Contact: <sip:{ours}>", "Max-Forwards: 70", "Content-Type: application/sdp"),
            *(f"Content-Length: {len(body)}", "", body),
        ]
        signals.sendto("\r\n".join(lines).encode(), phone)

    signals = await _bound(_Datagrams(hear_sip))
    request("INVITE", 1, f"<{address}>", await media.open())
    answer = await asyncio.wait_for(answered, 10)
    request("ACK", 1, to := re.findall(r"To: (.*)\r", answer)[0])
    try:
        async with media.carrying(answer) as wire:
            yield wire
    finally:
        request("BYE", 2, to)
        signals.close()


@asynccontextmanager
async def answering_sip(port: int) -> AsyncIterator[Wire]:
    """The first call to a port on loopback. It is left to the caller to hang up."""
    media, invited = _Media(), asyncio.Future[str]()
    description = await media.open()

    def hear_sip(data: bytes) -> None:
        message = data.decode()
        phone = "127.0.0.1", int(re.findall(r"Via: \S+ [\d.]+:(\d+)", message)[0])
        if message.startswith("INVITE"):
            headers = f"Contact: <sip:127.0.0.1:{port}>", "Content-Type: application/sdp"
            signals.sendto(_ok(message, headers, description), phone)
            if not invited.done():
                invited.set_result(message)
        elif message.startswith("BYE"):
            media.wire.is_up = False
            signals.sendto(_ok(message), phone)

    signals = await _bound(_Datagrams(hear_sip), port)
    try:
        async with media.carrying(await invited) as wire:
            yield wire
    finally:
        signals.close()


@asynccontextmanager
async def over_a_stream(url: str, replies: list[str]) -> AsyncIterator[Wire]:
    """A Twilio media stream, since Pipecat has no SIP. It is first told what to reply."""
    outbox: asyncio.Queue[bytes] = asyncio.Queue()
    wire = Wire(outbox.put_nowait)
    async with aiohttp.ClientSession() as client, client.ws_connect(url) as socket:

        async def send() -> None:
            while True:
                payload = base64.b64encode(await outbox.get()).decode()
                await socket.send_json({"event": "media", "media": {"payload": payload}})

        async def receive() -> None:
            async for message in socket:
                if media := json.loads(message.data).get("media"):
                    wire.receive(base64.b64decode(media["payload"]))

        await socket.send_json(replies)
        tasks = [asyncio.create_task(each) for each in (wire.carry(), send(), receive())]
        try:
            yield wire
        finally:
            for task in tasks:
                task.cancel()
