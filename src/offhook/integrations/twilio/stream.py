"""One Twilio media stream, as a leg: mu-law in JSON frames, with marks for what has played."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count as counter

import msgspec

from offhook.audio.dtmf import KEYS
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import Samples, count
from offhook.errors import CallEnded
from offhook.legs.audio import AudioLeg, Ears, Voice
from offhook.legs.leg import LegInfo
from offhook.runtime.web.sockets import Loss, Socket

CHUNK = count(200)
CHUNKS_AHEAD = 15
"""Twilio holds these, so that a pause of ours shorter than three seconds splits no tone."""
MARK_SECONDS = 10
HEARD_AT_ONCE = count(60)
"""Three of Twilio's frames cost little more to analyse than one, and delay a key by 40 ms."""


class _Part(msgspec.Struct, gc=False):
    payload: bytes = b""
    digit: str = ""
    name: str = ""
    call_sid: str = msgspec.field(default="", name="callSid")


class _Message(msgspec.Struct, gc=False):
    """Each event has its details under its own name."""

    event: str
    stream_sid: str = msgspec.field(default="", name="streamSid")
    start: _Part | None = None
    media: _Part | None = None
    dtmf: _Part | None = None
    mark: _Part | None = None


_decode = msgspec.json.Decoder(_Message).decode


class TwilioLeg(AudioLeg):
    """A socket's listener. It is of use once `started` is set, which its end also does."""

    def __init__(
        self,
        socket: Socket,
        info: LegInfo,
        voice: Voice,
        ears: Ears | None,
        put_through: Callable[[str, str], Awaitable[None]],
    ) -> None:
        super().__init__(info, voice, ears)
        self.started = asyncio.Event()
        self._socket, self._put_through = socket, put_through
        self._stream_sid = self._call_sid = ""
        self._marks: dict[str, asyncio.Event] = {}
        self._serial = counter()
        self._sound = b""

    def heard(self, data: bytes) -> None:
        try:
            message = _decode(data)
        except (msgspec.DecodeError, RecursionError):
            return self._close("the stream was garbled")
        if message.media:
            self._sound += message.media.payload
            if len(self._sound) >= HEARD_AT_ONCE:
                self.hear(MU_LAW.decode(self._sound))
                self._sound = b""
        elif message.mark and (mark := self._marks.pop(message.mark.name, None)):
            mark.set()
        elif message.dtmf and message.dtmf.digit in set(KEYS):
            self.hear_key(message.dtmf.digit)
        elif message.start:
            self._stream_sid, self._call_sid = message.stream_sid, message.start.call_sid
            self.started.set()
        elif message.event == "stop":
            self._close("hung up")

    def lost(self, why: Loss) -> None:
        self._close("the stream was lost")

    async def play(self, samples: Samples) -> None:
        chunks = [samples[at : at + CHUNK] for at in range(0, len(samples), CHUNK)]
        marks = deque(map(self._queue, chunks[:CHUNKS_AHEAD]))
        try:
            for index, chunk in enumerate(chunks):
                self.require_live()
                self.played(chunk)
                await self._reach(marks.popleft())
                marks.extend(map(self._queue, chunks[index + CHUNKS_AHEAD :][:1]))
        except asyncio.CancelledError:
            self._send("clear")
            raise

    async def hang_up(self) -> None:
        self._close("we hung up")

    async def transfer(self, target: str) -> None:
        self.require_live()
        joining = asyncio.ensure_future(self._put_through(self._call_sid, target))
        ending = asyncio.create_task(self.ended.wait())
        try:
            await asyncio.wait((joining, ending), return_when=asyncio.FIRST_COMPLETED)
            # Moving the call ends its stream too, and that news may come before the API's reply.
            await asyncio.wait([joining], timeout=MARK_SECONDS)
        finally:
            ending.cancel()
            joining.cancel()
            await asyncio.wait([joining])
        if joining.cancelled():
            raise CallEnded("The call ended before anyone picked up.")
        joining.result()
        self._close("transferred")

    def _queue(self, chunk: Samples) -> asyncio.Event:
        name = str(next(self._serial))
        self._marks[name] = mark = asyncio.Event()
        self._send("media", media={"payload": MU_LAW.encode(chunk)})
        self._send("mark", mark={"name": name})
        return mark

    async def _reach(self, mark: asyncio.Event) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MARK_SECONDS):
                await mark.wait()
        if not mark.is_set():
            self._close("the audio stopped")
        self.require_live()

    def _send(self, event: str, **details: object) -> None:
        frame = {"event": event, "streamSid": self._stream_sid, **details}
        self._socket.send(msgspec.json.encode(frame))

    def _close(self, reason: str) -> None:
        self.end(reason)
        self._socket.close()
        for waited_for in (self.started, *self._marks.values()):
            waited_for.set()
