"""A stand-in for LiveKit's room and SIP bridge, and scripted services for a real `AgentSession`.

The server's API is called through LiveKit's own client. `Server` is LiveKit's own `AgentServer`,
which runs each job on a thread.
"""

import asyncio
import json
from types import SimpleNamespace

import numpy as np
from aiohttp import web
from livekit import agents, api, rtc
from livekit.agents import llm, stt, tts
from livekit.agents.voice import io
from livekit.protocol import agent as dispatch
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from offhook.audio.g711 import MU_LAW
from offhook.audio.pcm import resample
from tests.support.parties import CALLER_NUMBER

RATE = 24000
LOGIN = ("key", "s" * 32)
OPTIONS = agents.DEFAULT_API_CONNECT_OPTIONS


class Recognizer(stt.STT):
    def __init__(self, script):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=False))
        self.script = script

    async def _recognize_impl(self, buffer, **_):
        raise NotImplementedError

    def stream(self, **_):
        return _Recognition(stt=self, conn_options=OPTIONS)


class _Recognition(stt.RecognizeStream):
    async def _run(self):
        kinds = stt.SpeechEventType
        async for frame in self._input_ch:
            if isinstance(frame, rtc.AudioFrame):
                for text in self._stt.script.recognize(frame.data, frame.sample_rate):
                    words = [stt.SpeechData(language="en", text=text, confidence=1)]
                    for kind in (
                        kinds.START_OF_SPEECH,
                        kinds.FINAL_TRANSCRIPT,
                        kinds.END_OF_SPEECH,
                    ):
                        self._event_ch.send_nowait(stt.SpeechEvent(kind, alternatives=words))


class Model(llm.LLM):
    def __init__(self, script):
        super().__init__()
        self.script = script

    def chat(self, *, chat_ctx, **_):
        self.script.prompts.append([(m.role, m.text_content) for m in chat_ctx.messages()])
        return _Reply(self, chat_ctx=chat_ctx, tools=[], conn_options=OPTIONS)


class _Reply(llm.LLMStream):
    async def _run(self):
        script = self._llm.script
        delta = llm.ChoiceDelta(role="assistant", content=script.reply)
        if script.tool:
            call = llm.FunctionToolCall(name=script.tool, arguments="{}", call_id="1")
            delta, script.tool = llm.ChoiceDelta(role="assistant", tool_calls=[call]), None
        elif script.calls:
            name, arguments = script.calls.pop(0)
            call = llm.FunctionToolCall(
                name=name, arguments=json.dumps(arguments), call_id=str(len(script.calls))
            )
            delta = llm.ChoiceDelta(role="assistant", tool_calls=[call])
        self._event_ch.send_nowait(llm.ChatChunk(id="reply", delta=delta))


class Voice(tts.TTS):
    def __init__(self, script):
        capabilities = tts.TTSCapabilities(streaming=False)
        super().__init__(capabilities=capabilities, sample_rate=RATE, num_channels=1)
        self.script = script

    def synthesize(self, text, **_):
        return _Synthesis(tts=self, input_text=text, conn_options=OPTIONS)


class _Synthesis(tts.ChunkedStream):
    async def _run(self, emitter):
        emitter.initialize(
            request_id="say", sample_rate=RATE, num_channels=1, mime_type="audio/pcm"
        )
        emitter.push(self._tts.script.synthesize(self._input_text, RATE))


class _Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="stand-in")
        self.packets = asyncio.Queue()
        self._resampler, self._ready = rtc.AudioResampler(8000, RATE), []

    async def __anext__(self):
        while not self._ready:
            samples = MU_LAW.decode(await self.packets.get())
            frame = rtc.AudioFrame(samples.tobytes(), 8000, 1, len(samples))
            self._ready = self._resampler.push(frame)
        return self._ready.pop(0)


class _Speaker(io.AudioOutput):
    def __init__(self, room):
        capabilities = io.AudioOutputCapabilities(pause=False)
        super().__init__(label="stand-in", capabilities=capabilities, sample_rate=RATE)
        self._room, self._pcm, self._cleared = room, b"", False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self._pcm:
            self._cleared = False
            self.on_playback_started(created_at=0)
        self._pcm += bytes(frame.data)

    def flush(self):
        super().flush()
        sound, self._pcm = resample(np.frombuffer(self._pcm, np.int16), RATE), b""
        if len(sound):
            playing = asyncio.run_coroutine_threadsafe(self._room.call.play(sound), self._room.home)
            asyncio.wrap_future(playing).add_done_callback(
                lambda _: self.on_playback_finished(
                    playback_position=len(sound) / 8000, interrupted=self._cleared
                )
            )

    def clear_buffer(self):
        self._cleared = True
        if self._room.call:
            self._room.home.call_soon_threadsafe(self._room.call.clear)


class _Session(agents.AgentSession):
    async def start(self, agent, *, room):
        self.input.audio, self.output.audio = room.microphone, _Speaker(room)
        await super().start(agent)


class Room(rtc.EventEmitter):
    name = "room"

    def __init__(self, carrier, script):
        super().__init__()
        self.carrier, self.script, self.home = carrier, script, asyncio.get_running_loop()
        self.call = self.far_end = self.loop = self.url = None
        self.requests = []
        self.microphone = _Microphone()
        self.routes = [Route("/twirp/{service}/{method}", self._twirp, methods=["POST"])]

    def new_session(self):
        """Every default that would call LiveKit's cloud is turned off."""
        script = self.script
        turns = {"turn_detection": "stt", "interruption": {"mode": "vad"}}
        services = {"stt": Recognizer(script), "llm": Model(script), "tts": Voice(script)}
        return _Session(**services, vad=None, turn_handling=turns, aec_warmup_duration=None)

    async def run_job(self, entrypoint, metadata=""):
        self.loop = asyncio.get_running_loop()
        async with api.LiveKitAPI(self.url, *LOGIN) as client:
            context = SimpleNamespace(
                room=self,
                api=client,
                job=SimpleNamespace(metadata=metadata),
                wait_for_participant=self._wait_for_participant,
                shutdown=lambda: None,
            )
            return await entrypoint(context)

    async def bridge(self, call, identity="sip_caller"):
        """Make a call on the carrier this room's SIP participant."""
        numbers = {"sip.phoneNumber": call.caller, "sip.trunkPhoneNumber": call.dialled}
        self.call, self.far_end = call, SimpleNamespace(identity=identity, attributes=numbers)
        call.sink = lambda packet: self.tell(self.microphone.packets.put_nowait, packet)
        await call.over.wait()
        self.tell(self.emit, "participant_disconnected", self.far_end)

    def tell(self, function, *arguments):
        if self.loop and not self.loop.is_closed():
            self.loop.call_soon_threadsafe(function, *arguments)

    async def _wait_for_participant(self):
        while not self.far_end:
            await asyncio.sleep(0.01)
        return self.far_end

    async def _twirp(self, request):
        method, body = request.path_params["method"], await request.body()
        if method == "CreateSIPParticipant":
            asked = api.CreateSIPParticipantRequest.FromString(body)
            call = await self.carrier.dial(CALLER_NUMBER, asked.sip_call_to)
            if call.over.is_set():
                return JSONResponse({"code": "unavailable", "msg": "486 Busy Here"}, 400)
            self.carrier.tasks.spawn(self.bridge(call, asked.participant_identity))
        elif self.call is None:
            return JSONResponse({"code": "not_found", "msg": "no such participant"}, 404)
        else:
            transfer = method == "TransferSIPParticipant"
            kind = api.TransferSIPParticipantRequest if transfer else api.RoomParticipantIdentity
            asked = kind.FromString(body)
            if not transfer:
                self.call.end()
        self.requests.append(asked)
        return Response(media_type="application/protobuf")


def dispatcher(registered):
    """The part of LiveKit's server with which an `AgentServer` registers."""

    async def register(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        asked = dispatch.WorkerMessage.FromString(await socket.receive_bytes()).register
        reply = dispatch.ServerMessage(register=dispatch.RegisterWorkerResponse(worker_id="w"))
        await socket.send_bytes(reply.SerializeToString())
        registered.append(asked.agent_name)
        async for _ in socket:
            pass
        return socket

    app = web.Application()
    app.router.add_get("/agent", register)
    return app


class Server(agents.AgentServer):
    """It stays on loopback, and its jobs find themselves in the stand-in room."""

    def __init__(self, room, url, **options):
        key, secret = LOGIN
        local = {"ws_url": url, "host": "127.0.0.1", "port": 0, "http_proxy": None}
        patient = {"num_idle_processes": 0, "initialize_process_timeout": 120}
        super().__init__(api_key=key, api_secret=secret, **local, **patient, **options)
        self.room = room

    def rtc_session(self, entrypoint=None, **options):
        register = super().rtc_session(**options)

        def in_the_room(entrypoint):
            async def job(ctx):
                await self.room.run_job(entrypoint)
                ctx.shutdown()

            return register(job)

        return in_the_room(entrypoint) if entrypoint else in_the_room
