"""A Pipecat transport that dials this machine's trials by SIP, so that no carrier is needed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

import numpy as np

from offhook.audio.pcm import RATE_HZ, Samples
from offhook.errors import UsageError, needs_extra
from offhook.legs.leg import HungUp, KeyHeard
from offhook.legs.sip import SipSettings, open_sip_phone
from offhook.legs.speech.recordings import Recordings
from offhook.runtime.tasks import Tasks
from offhook.server import trial

with needs_extra("pipecat", "The Pipecat adapter"):
    from pipecat.audio.dtmf.types import KeypadEntry
    from pipecat.audio.utils import create_stream_resampler
    from pipecat.frames.frames import (
        InputAudioRawFrame,
        InputDTMFFrame,
        OutputAudioRawFrame,
        StartFrame,
    )
    from pipecat.transports.base_input import BaseInputTransport
    from pipecat.transports.base_output import BaseOutputTransport
    from pipecat.transports.base_transport import BaseTransport, TransportParams

if TYPE_CHECKING:
    from offhook.legs.sip.leg import SipLeg
    from offhook.legs.sip.phone import SipPhone

LEAD_SECONDS = 0.3
"""Audio is queued this far ahead of the line, so that a late frame splits no tone."""


class TrialTransport(BaseTransport):
    """For one call. Give `dial` to `PipecatCall.place`. The call and the pipeline end together."""

    def __init__(self, phone: "SipPhone") -> None:
        super().__init__()
        params = TransportParams(
            audio_in_enabled=True, audio_out_enabled=True, audio_out_sample_rate=RATE_HZ
        )
        self._phone, self._input, self._output = phone, _Input(params), _Output(params)
        self._tasks = Tasks()

    def input(self) -> BaseInputTransport:
        return self._input

    def output(self) -> BaseOutputTransport:
        return self._output

    async def dial(self, number: str) -> None:
        if number not in trial.routes():
            raise UsageError(f"No trial has {number}. Make one with `offhook init business`.")
        await self._input.started.wait()
        leg = self._output.leg = await self._phone.dial(number)
        self._tasks.spawn(self._carry(leg))

    async def aclose(self) -> None:
        await self._tasks.close()

    async def _carry(self, leg: "SipLeg") -> None:
        heard: asyncio.Queue[Samples] = asyncio.Queue()
        leg.tap(lambda _, samples: heard.put_nowait(samples))
        passing = self._tasks.spawn(self._input.pass_on(heard))
        while not isinstance(event := await leg.next_event(), HungUp):
            if isinstance(event, KeyHeard):
                await self._input.push_frame(InputDTMFFrame(button=KeypadEntry(event.key)))
        passing.cancel()
        await self._input.pipeline_worker.cancel()


class _Input(BaseInputTransport):
    def __init__(self, params: TransportParams) -> None:
        super().__init__(params)
        self.started = asyncio.Event()

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)
        self.started.set()

    async def pass_on(self, heard: asyncio.Queue[Samples]) -> None:
        resampler = create_stream_resampler(clear_after_secs=None)
        while True:
            samples = await heard.get()
            if audio := await resampler.resample(samples.tobytes(), RATE_HZ, self.sample_rate):
                await self.push_audio_frame(InputAudioRawFrame(audio, self.sample_rate, 1))


class _Output(BaseOutputTransport):
    def __init__(self, params: TransportParams) -> None:
        super().__init__(params)
        self.leg: SipLeg | None = None
        self._played_by = 0.0

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame: OutputAudioRawFrame) -> bool:
        if self.leg is None:
            return False
        samples, now = np.frombuffer(frame.audio, np.int16), asyncio.get_running_loop().time()
        self.leg.queue(samples)
        self._played_by = max(self._played_by, now) + len(samples) / RATE_HZ
        await asyncio.sleep(self._played_by - LEAD_SECONDS - now)
        return True

    async def cleanup(self) -> None:
        await super().cleanup()  # type: ignore[no-untyped-call]
        if self.leg:
            await self.leg.hang_up()


@asynccontextmanager
async def open_trial_transport() -> AsyncIterator[TrialTransport]:
    async with (
        open_sip_phone(SipSettings(routes=trial.routes()), Recordings({})) as phone,
        aclosing(TrialTransport(phone)) as transport,
    ):
        yield transport
