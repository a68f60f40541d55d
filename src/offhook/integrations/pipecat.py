"""Offhook in a Pipecat pipeline: one processor, between the recognizer and the user aggregator."""

import asyncio
from collections.abc import Awaitable, Callable

import numpy as np

from offhook.audio.activity import Onset, VoiceActivity
from offhook.audio.pcm import RATE_HZ, Samples, resample
from offhook.conversation.brains.tools import ToolSpec, ToolUse
from offhook.conversation.talking_leg import Briefing, UseTool
from offhook.errors import UsageError, needs_extra
from offhook.integrations.framework import Dial, FrameworkCall, as_messages

with needs_extra("pipecat", "The Pipecat adapter"):
    from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
    from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
    from pipecat.audio.utils import create_stream_resampler
    from pipecat.frames import frames
    from pipecat.frames.frames import Frame
    from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
    from pipecat.services.llm_service import FunctionCallParams

_WAKES_THE_MODEL = (
    frames.InputAudioRawFrame,
    frames.InputDTMFFrame,
    frames.TextFrame,
    frames.LLMRunFrame,
    frames.LLMContextFrame,
    frames.TTSSpeakFrame,
    frames.InterruptionFrame,
    frames.UserStartedSpeakingFrame,
    frames.UserStoppedSpeakingFrame,
    frames.ProposedUserStartedSpeakingFrame,
    frames.ProposedUserStoppedSpeakingFrame,
    frames.VADUserStartedSpeakingFrame,
    frames.VADUserStoppedSpeakingFrame,
)
_ADDS_MESSAGES = (frames.LLMMessagesAppendFrame, frames.LLMMessagesUpdateFrame)


class PipecatCall(FrameworkCall):
    """One call in a Pipecat pipeline.

    Put `processor` in the pipeline, and await `place`, `answer` or `watch` while that runs.

    `transfer(number)` carries out a handoff, which Pipecat leaves to each carrier. With `tools`,
    your model is given Offhook's tools when it gets the call, in place of its own.
    """

    kind = "pipecat"

    def __init__(self, transfer: Dial | None = None, *, tools: bool = False) -> None:
        super().__init__(tools=tools)
        self.processor: FrameProcessor = _Processor(self._process)
        self._transfer = transfer
        self._resampler = create_stream_resampler(clear_after_secs=None)
        self._running = self._closed = self._speaking = False
        self._played = asyncio.Event()
        self._activity: VoiceActivity | None = VoiceActivity()

    async def speak(self, text: str) -> None:
        await self._play_out(frames.TTSSpeakFrame(text, append_to_context=False))

    async def sound(self, samples: Samples) -> None:
        """Play telephone audio.

        It goes as speech, since the output flushes only that, and says only of that when it is out.
        """
        rate = self.processor.processor_setup.audio_out_sample_rate
        audio = frames.TTSAudioRawFrame(resample(samples, RATE_HZ, rate).tobytes(), rate, 1)
        await self._play_out(audio, frames.TTSStoppedFrame())

    async def brief(self, briefing: Briefing) -> None:
        messages = [{"role": role, "content": text} for role, text in as_messages(briefing)]
        self.held = False
        if use := briefing.use:
            schemas = [_schema(spec, use) for spec in briefing.tools]
            await self.processor.push_frame(frames.LLMSetToolsFrame(ToolsSchema(schemas)))
        await self.processor.push_frame(
            frames.LLMMessagesAppendFrame(messages, run_llm=True)  # type: ignore[arg-type]
        )

    async def hold(self) -> None:
        self.held = True
        await self.processor.push_frame(frames.InterruptionFrame())

    async def transfer(self, number: str) -> None:
        if self._transfer is None:
            raise UsageError("To hand a call off, give PipecatCall a `transfer` function.")
        await self._transfer(number)

    async def close(self) -> None:
        self._closed = True
        if self._running:
            self._running = False
            await self.processor.pipeline_worker.cancel()

    async def _open(self, dial: Callable[[], Awaitable[object]]) -> None:
        await dial()

    async def _play_out(self, *speech: Frame) -> None:
        self._speaking = False
        self._played.clear()
        try:
            for frame in speech:
                await self.processor.push_frame(frame)
            await self._played.wait()
        except asyncio.CancelledError:
            await self.processor.push_frame(frames.InterruptionFrame())
            raise

    async def _process(self, frame: Frame, direction: FrameDirection) -> None:
        if direction is FrameDirection.UPSTREAM:
            self._note_ours(frame)
        else:
            await self._note_theirs(frame)
            if self.held and isinstance(frame, _WAKES_THE_MODEL):
                return
            if self.held and isinstance(frame, _ADDS_MESSAGES):
                frame.run_llm = False
        await self.processor.push_frame(frame, direction)
        if self._closed:  # before the pipeline had started
            await self.close()

    async def _note_theirs(self, frame: Frame) -> None:
        match frame:
            case frames.InputAudioRawFrame():
                mono = np.frombuffer(frame.audio, np.int16)[:: frame.num_channels].tobytes()
                audio = await self._resampler.resample(mono, frame.sample_rate, RATE_HZ)
                self._heard(samples := np.frombuffer(audio, np.int16))
                await self._cue_recognizer(samples)
            case frames.VADUserStartedSpeakingFrame():
                self._activity = None  # the pipeline has its own, ahead of us
            case frames.InputDTMFFrame():
                self._key_heard(frame.button.value)
            case frames.TranscriptionFrame():
                self._words_heard(frame.text)
            case frames.StartFrame():
                self._running = True
            case frames.EndFrame() | frames.CancelFrame() | frames.StopFrame():
                self._running = False
                self._ended()

    async def _cue_recognizer(self, samples: Samples) -> None:
        """Some recognizers wait for the aggregator's voice detection, which we are starving."""
        for change in self._activity.feed(samples) if self.held and self._activity else ():
            began = isinstance(change, Onset)
            cue = (
                frames.VADUserStartedSpeakingFrame if began else frames.VADUserStoppedSpeakingFrame
            )
            await self.processor.push_frame(cue(), FrameDirection.UPSTREAM)

    def _note_ours(self, frame: Frame) -> None:
        match frame:
            case frames.BotStartedSpeakingFrame():
                self._speaking = True
                self._model_begins()
            case frames.BotStoppedSpeakingFrame() if self._speaking:
                self._played.set()
            case frames.LLMContextAssistantTurnFrame():
                self._model_said(frame.text)
            case frames.FunctionCallResultFrame():
                name, failed = frame.function_name, bool(frame.error)
                self._tool_called(name, frame.arguments, frame.result, failed=failed)


def _schema(spec: ToolSpec, use: UseTool) -> FunctionSchema:
    async def handle(call: FunctionCallParams) -> None:
        result = await use(ToolUse(spec.name, dict(call.arguments)))
        properties = frames.FunctionCallResultProperties(run_llm=not result.ends_turn)
        await call.result_callback(result.text, properties=properties)

    properties, required = spec.parameters["properties"], spec.parameters["required"]
    return FunctionSchema(spec.name, spec.description, properties, required, handle)


class _Processor(FrameProcessor):
    def __init__(self, process: Callable[[Frame, FrameDirection], Awaitable[None]]) -> None:
        super().__init__(name="Offhook")
        self._pass_on = process

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        await self._pass_on(frame, direction)
