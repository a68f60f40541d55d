"""Pipecat's usual voice pipeline on a Twilio stream: `python THIS PORT WHISPER_FOLDER VOICE_FILE`.

It has Pipecat's own defaults for ending a turn: Silero, then the smart-turn model. In place of a
language model it has a list of replies, which cost no time. Calls share the loaded models.
"""

import sys
from functools import cache
from pathlib import Path

import uvicorn
from fastapi import FastAPI, WebSocket
from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import (
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.services.piper import tts
from pipecat.services.whisper import stt
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner

app = FastAPI()
stt.WhisperModel = cache(stt.WhisperModel)
tts.PiperVoice.load = cache(tts.PiperVoice.load)


class Replies(FrameProcessor):
    def __init__(self, replies):
        super().__init__()
        self._replies = iter(replies)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            return await self.push_frame(frame, direction)
        await self.push_frame(LLMFullResponseStartFrame())
        await self.push_frame(LLMTextFrame(next(self._replies, "Goodbye.")))
        await self.push_frame(LLMFullResponseEndFrame())


def services():
    whisper, voice = sys.argv[2], Path(sys.argv[3])
    ears = stt.WhisperSTTService(
        device="cpu", compute_type="int8", settings=stt.WhisperSTTService.Settings(model=whisper)
    )
    named = tts.PiperTTSService.Settings(voice=voice.stem)
    return ears, tts.PiperTTSService(download_dir=voice.parent, settings=named)


@app.websocket("/")
async def stream(websocket: WebSocket):
    await websocket.accept()
    replies = Replies(await websocket.receive_json())
    options = TwilioFrameSerializer.InputParams(auto_hang_up=False)
    params = FastAPIWebsocketParams(
        audio_in_enabled=True,
        audio_out_enabled=True,
        serializer=TwilioFrameSerializer("MZ", params=options),
    )
    transport, (ears, voice) = FastAPIWebsocketTransport(websocket, params), services()
    turns = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    )
    steps = [transport.input(), ears, turns.user(), replies, voice, transport.output()]
    worker = PipelineWorker(
        Pipeline([*steps, turns.assistant()]),
        params=PipelineParams(audio_in_sample_rate=16_000, audio_out_sample_rate=8000),
        enable_rtvi=False,
        idle_timeout_secs=None,
    )

    @transport.event_handler("on_client_disconnected")
    async def hung_up(*_):
        await worker.cancel()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING")
    services()
    uvicorn.run(app, port=int(sys.argv[1]), loop="uvloop", log_level="error")
