"""Live media-stream calls a core, against a Pipecat pipeline that only passes audio through.

Each server holds 20 calls with speech going both ways all the time, in Twilio's frames and at its
pace, without TLS. Ours is the Twilio phone, which also looks for tones and voice activity; neither
recognizes or synthesizes. They are measured in turn, and the median of each is taken. The peer runs
on PIPECAT_PYTHON, or else on this Python.
"""

import asyncio
import base64
import json
import os
import re
import statistics
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import cast

import aiohttp
import uvloop
from picows import WSFrame, WSTransport, ws_connect
from twilio.request_validator import RequestValidator

from benchmarks.harness import Result, Server, free_port, run_server
from benchmarks.sockets import Client, hang_up
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import RATE_HZ
from offhook.integrations.twilio.phone import VOICE_PATH, open_twilio_phone
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.legs.leg import HungUp, Leg
from offhook.legs.speech.recordings import Recordings, read_recording
from offhook.runtime.web.sockets import SocketServer
from offhook.server.config import ServerSettings
from offhook.server.http import build_app, serve_http
from offhook.server.listening import listen

CALLS = 20
ROUNDS = 3
WARM_SECONDS, ROUND_SECONDS = 4, 6
PACKET = 160
MIN_SHARE_PLAYED = 0.8
SPEECH = Path(str(files("offhook.testing") / "recordings" / "caller.wav"))
PEER = Path(__file__).parent / "peers" / "pipecat_audio.py"
SETTINGS = TwilioSettings(
    account_sid="AC" + "0" * 32, auth_token="x", number="+14635550100", api_url="http://127.0.0.1"
)


class Stream(Client):
    """Twilio's end of one call: it plays what it gets in real time, and returns each mark."""

    def __init__(self) -> None:
        super().__init__()
        self.received = self.played = 0
        self._marks: deque[tuple[int, bytes]] = deque()

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        data = frame.get_payload_as_bytes()
        if b'"mark"' in data:
            self._marks.append((self.received, data))
        elif b'"media"' in data:
            self.received += len(base64.b64decode(json.loads(data)["media"]["payload"]))

    def tick(self, media: bytes) -> None:
        self.send(media)
        self.played = min(self.played + PACKET, self.received)
        while self._marks and self._marks[0][0] <= self.played:
            self.send(self._marks.popleft()[1])


async def measure() -> Result:
    our_port, peer_port = free_port(), free_port()
    python = os.environ.get("PIPECAT_PYTHON", sys.executable)
    with (
        run_server([sys.executable, "-m", __name__, str(our_port)], our_port) as our_server,
        run_server([python, PEER, str(peer_port)], peer_port) as pipecat,
    ):
        rounds = [
            (
                await _round(our_server, lambda: _call_ours(f"http://127.0.0.1:{our_port}")),
                await _round(pipecat, lambda: _stream(f"ws://127.0.0.1:{peer_port}/")),
            )
            for _ in range(ROUNDS)
        ]
    ours, peer = map(statistics.median, zip(*rounds, strict=True))
    return Result("audio", ours, peer, "live calls a core", ours / peer)


async def _round(server: Server, call: Callable[[], Awaitable[Stream]]) -> float:
    streams = [await call() for _ in range(CALLS)]
    await _talk(streams, WARM_SECONDS)
    began, played = server.cpu_seconds(), sum(stream.played for stream in streams)
    await _talk(streams, ROUND_SECONDS)
    spent = server.cpu_seconds() - began
    played = sum(stream.played for stream in streams) - played
    hang_up(streams)
    if played < MIN_SHARE_PLAYED * CALLS * ROUND_SECONDS * RATE_HZ:
        raise RuntimeError("A server fell behind, so its calls were not live. Is the machine busy?")
    return CALLS * ROUND_SECONDS / spent


async def _talk(streams: list[Stream], seconds: int) -> None:
    speech, loop = MU_LAW.encode(read_recording(SPEECH)), asyncio.get_running_loop()
    began = loop.time()
    for at in range(0, seconds * RATE_HZ, PACKET):
        media = {"track": "inbound", "chunk": str(at // PACKET), "timestamp": str(at // 8)}
        media["payload"] = base64.b64encode(speech[at : at + PACKET]).decode()
        frame = json.dumps({"event": "media", "streamSid": "MZ", "media": media}).encode()
        for stream in streams:
            stream.tick(frame)
        await asyncio.sleep(began + (at + PACKET) / RATE_HZ - loop.time())


async def _call_ours(base: str) -> Stream:
    url = base + VOICE_PATH
    async with aiohttp.request("POST", url, headers=_signature(url)) as response:
        return await _stream(re.findall('url="(.*?)"', await response.text())[0])


async def _stream(url: str) -> Stream:
    stream = cast(Stream, (await ws_connect(Stream, url, extra_headers=_signature(url)))[1])
    stream.send(b'{"event": "start", "streamSid": "MZ", "start": {"callSid": "CA"}}')
    return stream


def _signature(url: str) -> dict[str, str]:
    return {"X-Twilio-Signature": RequestValidator(SETTINGS.auth_token).compute_signature(url, {})}


async def _converse(leg: Leg) -> None:
    async def read_events() -> None:
        while not isinstance(await leg.next_event(), HungUp):
            pass

    reading = asyncio.create_task(read_events())
    while not reading.done():
        await leg.say("speech")


async def _serve(port: str) -> None:
    settings = ServerSettings(listen=f"127.0.0.1:{port}")
    async with open_twilio_phone(SETTINGS, settings.url(), Recordings({"speech": SPEECH})) as phone:
        phone.answer_with(_converse)
        sockets = SocketServer(phone.sockets)
        async with serve_http(
            build_app(phone.routes), listen(settings), settings, sockets.protocol
        ):
            await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(_serve(sys.argv[1]))
