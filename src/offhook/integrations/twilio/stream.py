"""A call on Twilio's media streams: mu-law in JSON frames, with marks for what has played."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count as counter
from typing import Literal

import msgspec

from offhook.audio.dtmf import KEYS, check_keys
from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import Samples, count, silence
from offhook.errors import CallEnded, OffhookError
from offhook.legs.audio import AudioLeg, Ears, Voice
from offhook.legs.leg import LegInfo
from offhook.protocols.atep.handshake import STANDARD_PACE_MS
from offhook.runtime.web.sockets import DEAF, Listener, Loss, Socket

CHUNK = count(200)
CHUNKS_AHEAD = 15
"""Twilio holds these, so that a pause of ours shorter than three seconds splits no tone."""
MARK_SECONDS = 10
HEARD_AT_ONCE = count(60)
"""Three of Twilio's frames cost little more to analyse than one, and delay a key by 40 ms."""

_ATEP_FRAME = re.compile(r"#[0-9*]+#")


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


class _Stream:
    """One socket of a call. Its `listener` is changed when a later socket takes its place."""

    def __init__(self, socket: Socket, listener: Listener) -> None:
        self.socket, self.listener = socket, listener

    def heard(self, data: bytes) -> None:
        self.listener.heard(data)

    def lost(self, why: Loss) -> None:
        self.listener.lost(why)


class TwilioLeg(AudioLeg):
    """A call, on one stream after another. It is of use once `started` is set, or it has ended."""

    def __init__(
        self,
        info: LegInfo,
        voice: Voice,
        ears: Ears | None,
        put_through: Callable[[str, str], Awaitable[None]],
        play_digits: Callable[["TwilioLeg", str, str], Awaitable[None]],
        dtmf: Literal["auto", "digits", "in-band"],
    ) -> None:
        super().__init__(info, voice, ears)
        self.started = asyncio.Event()
        self._put_through, self._play_digits, self._dtmf = put_through, play_digits, dtmf
        self._stream: _Stream | None = None
        self._pressing: asyncio.Task[None] | None = None
        self._unheard_since: float | None = None
        self._stream_is_ending = False
        self._stream_sid = self._call_sid = ""
        self._marks: dict[str, asyncio.Event] = {}
        self._serial = counter()
        self._sound = b""

    def take(self, socket: Socket) -> None:
        """Go on with the call on this socket, and no longer on any earlier one."""
        self._drop_stream()
        self._stream, self._stream_is_ending = _Stream(socket, self), False
        socket.accept(self._stream)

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
            if self._unheard_since is not None:  # so that later speech keeps its place in time
                self.hear(silence(int(1000 * (self._loop.time() - self._unheard_since))))
                self._unheard_since = None
            self.started.set()
        elif message.event == "stop":
            self._stream_ended("hung up")

    def lost(self, why: Loss) -> None:
        self._stream_ended("the stream was lost")

    async def press(self, keys: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        """Have Twilio send the keys, as it does not pass on tones in a stream as key presses.

        That breaks the stream for a moment, in which an ATEP agent's answer would be lost. Such
        an agent listens for tones too, so its frames stay in the stream.
        """
        if self._dtmf == "in-band" or (self._dtmf == "auto" and _ATEP_FRAME.fullmatch(keys)):
            return await super().press(keys, pace_ms)
        check_keys(keys)
        async with self._turn:
            await self._finish_pressing()
            if keys:
                # Once Twilio is asked, the call has to be taken up again even if we are cancelled.
                self._pressing = asyncio.create_task(self._press_through_twilio(keys))
                await asyncio.shield(self._pressing)
        return self.require_live()

    async def play(self, samples: Samples) -> None:
        await self._finish_pressing()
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
        await self._finish_pressing()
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

    async def _press_through_twilio(self, keys: str) -> None:
        self.started.clear()
        self._stream_is_ending = True
        try:
            await self._play_digits(self, self._call_sid, keys)
        except CallEnded:
            self._close("hung up")
        except OffhookError:
            if self._stream is None:
                self._close("the stream was lost")
            raise
        finally:
            self._stream_is_ending = False

    async def _finish_pressing(self) -> None:
        if self._pressing:
            await asyncio.wait([self._pressing])
        self.require_live()

    def _stream_ended(self, reason: str) -> None:
        if self._stream_is_ending:
            self._drop_stream()
            self._unheard_since = self._loop.time()
        else:
            self._close(reason)

    def _drop_stream(self) -> None:
        if stream := self._stream:
            self._stream, stream.listener = None, DEAF
            stream.socket.close()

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
        if self._stream:
            self._stream.socket.send(msgspec.json.encode(frame))

    def _close(self, reason: str) -> None:
        self.end(reason)
        self._drop_stream()
        for waited_for in (self.started, *self._marks.values()):
            waited_for.set()
