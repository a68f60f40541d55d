"""A call from a browser's microphone, over a WebSocket. Sound is 8 kHz 16-bit PCM, in base64."""

import asyncio
import base64

import msgspec
import numpy as np

from offhook.audio.pcm import RATE_HZ, Samples, count
from offhook.legs.audio import AudioLeg, Ears, Voice
from offhook.legs.leg import LegInfo
from offhook.runtime import clock
from offhook.runtime.web.sockets import Loss, Socket

STEP = count(100)
MAX_LEAD_S = 10
"""A microphone cannot give sound faster than time passes, so more than this is no microphone."""


class BrowserLeg(AudioLeg):
    """A socket's listener. It sends `{"sound": …}`, `{"stop": true}`, and what `tell` is given."""

    def __init__(self, socket: Socket, dialled: str, voice: Voice, ears: Ears) -> None:
        info = LegInfo(
            kind="browser", connected_at=clock.now(), caller=None, dialled=dialled, in_band=True
        )
        super().__init__(info, voice, ears)
        self._socket = socket
        self._heard_until = self._loop.time()

    def heard(self, data: bytes) -> None:
        try:
            sound = np.frombuffer(base64.b64decode(data, validate=True), "<i2")
        except ValueError:
            return self._close("the stream was garbled")
        self._heard_until += len(sound) / RATE_HZ
        if self._heard_until > self._loop.time() + MAX_LEAD_S:
            return self._close("the stream was too fast")
        self.hear(sound)

    def lost(self, why: Loss) -> None:
        self._close("hung up")

    def tell(self, **news: object) -> None:
        self._socket.send(msgspec.json.encode(news))

    async def play(self, samples: Samples) -> None:
        self.tell(sound=samples.astype("<i2").tobytes())
        began = self._loop.time()
        try:
            for at in range(0, len(samples), STEP):
                self.played(step := samples[at : at + STEP])
                await self.wait(began + (at + len(step)) / RATE_HZ - self._loop.time())
        except asyncio.CancelledError:
            self.tell(stop=True)
            raise

    async def hang_up(self) -> None:
        self._close("we hung up")

    def _close(self, reason: str) -> None:
        self.end(reason)
        self._socket.close()
