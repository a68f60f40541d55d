"""One SIP call: baresip's polled audio and events, as a leg."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import baresip
import numpy as np

from offhook.audio.dtmf import KEYS
from offhook.audio.pcm import Samples, silence
from offhook.errors import CallEnded, PeerError
from offhook.legs.audio import AudioLeg, Ears, Voice
from offhook.legs.leg import LegInfo
from offhook.legs.sip.keypad import Keypad
from offhook.legs.sip.settings import SipSettings
from offhook.legs.sip.stack import explain
from offhook.runtime.tasks import Tasks

POLL_MS = 20
EMPTY_POLLS_TO_SILENCE = 15
"""Some peers send nothing while silent. A shorter wait would split a tone that is merely late."""
READ_BYTES = 32_768
EVENT_PERIOD_SECONDS = 0.24
"""baresip sends a key in nine packets and ends it in three, whatever it is asked for."""
TRANSFER_SECONDS = 45

NO_AUDIO = (baresip.AudioNotActive, baresip.AudioRestarted)
_SAMPLE_BYTES = 2
_ENDINGS = {"Call transfered": "transferred", "rtp stream error": "the audio stopped"}
"""By baresip's own words, in its own spelling."""


class TransferRefused(PeerError):
    """The far end said no, so it is certain that nobody is being connected."""


class SipLeg(AudioLeg):
    def __init__(
        self,
        call: baresip.Call,
        missed: Iterable[baresip.StackEvent],
        info: LegInfo,
        settings: SipSettings,
        voice: Voice,
        ears: Ears | None,
        bridge: Callable[["SipLeg", str], Awaitable[None]],
    ) -> None:
        super().__init__(info, voice, ears)
        self._call = call
        self._settings = settings
        self._bridge = bridge
        self._next_event_at = self._loop.time()
        self._keypad = Keypad()
        self._tasks = Tasks()
        self._tasks.spawn(self._receive())
        call.on(self._on_stack_event)
        for event in missed:
            self._on_stack_event(event)

    async def play(self, samples: Samples) -> None:
        audio = self._call.audio
        written = sent = 0
        try:
            while sent < len(samples):
                try:
                    written += audio.write(samples[written:].tobytes()) // _SAMPLE_BYTES
                    gone = max(sent, written - audio.info().tx_buffered // _SAMPLE_BYTES)
                except NO_AUDIO:
                    # A re-INVITE replaced the stream, and what was queued on it is lost.
                    written = gone = sent
                if gone > sent:
                    self.played(samples[sent:gone])
                    sent = gone
                if sent < len(samples):
                    await self.wait(POLL_MS / 1000)
        except asyncio.CancelledError:
            with suppress(*NO_AUDIO):
                audio.flush_tx()
            raise

    def queue(self, samples: Samples) -> None:
        """Send audio without waiting, for a source that keeps its own pace."""
        with suppress(*NO_AUDIO):
            self._call.audio.write(samples.tobytes())

    async def send_events(self, keys: str) -> None:
        for key in keys:
            await self.wait(self._next_event_at - self._loop.time())
            began = max(self._next_event_at, self._loop.time() - POLL_MS / 1000)
            self._next_event_at = began + EVENT_PERIOD_SECONDS
            # Cancelled between the press and the release, the key would stay down for good.
            await asyncio.shield(self._send_event(key))
        await self.wait(self._next_event_at - self._loop.time())

    async def hang_up(self) -> None:
        if not self.ended.is_set():
            self.end("we hung up")
            await hang_up(self._call)

    async def transfer(self, target: str) -> None:
        address = self._settings.route(target).address
        self.require_live()
        try:
            await self._call.transfer(str(address), timeout=TRANSFER_SECONDS)
        except baresip.BaresipError as error:
            if self.ended.is_set():
                raise CallEnded("The call ended before its transfer was confirmed.") from error
            status = error.status if isinstance(error, baresip.TransferFailed) else None
            reason = explain(status, "", self._settings) if status else "it was not confirmed."
            kind = TransferRefused if status else PeerError
            raise kind(f"The transfer failed, and the call goes on: {reason}") from error

    async def put_through(self, target: str) -> None:
        try:
            await self.transfer(target)
        except TransferRefused:
            await self._bridge(self, target)

    def detach(self) -> baresip.Call:
        """End our part in the call, and leave the call up."""
        self.end("transferred")
        return self._call

    async def _send_event(self, key: str) -> None:
        try:
            await self._call.send_dtmf(key)
        except baresip.BaresipError:
            await self.hang_up()

    def _on_stack_event(self, event: baresip.StackEvent) -> None:
        # A key counts from its start: its end comes 180 ms later and may be lost.
        key, now = "", self._loop.time()
        if event.event is baresip.Event.CALL_DTMF_START and event.text in set(KEYS):
            key = self._keypad.started(event.text, now)
        elif event.event is baresip.Event.CALL_DTMF_END:
            key = self._keypad.ended(now)
        elif event.event is baresip.Event.CALL_CLOSED:
            self.end(_ENDINGS.get(event.text or "", "hung up"))
        if key:
            self.hear_key(key)

    async def _receive(self) -> None:
        empty_polls = 0
        while not self.ended.is_set():
            try:
                pcm = self._call.audio.read(READ_BYTES)
            except NO_AUDIO:
                pcm = b""
            empty_polls = 0 if pcm else empty_polls + 1
            if pcm:
                self.hear(np.frombuffer(pcm, np.int16))
            elif empty_polls == EMPTY_POLLS_TO_SILENCE:  # so it was silence all along
                self.hear(silence(empty_polls * POLL_MS))
            elif empty_polls > EMPTY_POLLS_TO_SILENCE:
                self.hear(silence(POLL_MS))
            await asyncio.sleep(POLL_MS / 1000)


async def hang_up(call: baresip.Call) -> None:
    """End the call. Both ends may hang up at once, so one that is already gone is no error."""
    with suppress(baresip.BaresipError):
        await call.hangup()
