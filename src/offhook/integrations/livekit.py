"""Offhook in a LiveKit `AgentSession`. A silent agent holds the call until yours is needed."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import aiohttp
import numpy as np
from msgspec.structs import asdict

from offhook.audio.dtmf import KEYS
from offhook.audio.pcm import RATE_HZ, Samples, resample
from offhook.calls.report import CallReport
from offhook.calls.tasks import Task
from offhook.conversation.brains.tools import ToolSpec, ToolUse
from offhook.conversation.talking_leg import Briefing, UseTool
from offhook.errors import Unreachable, needs_extra
from offhook.integrations.framework import FrameworkCall, as_messages

with needs_extra("livekit", "The LiveKit adapter"):
    from livekit import agents, api, rtc
    from livekit.agents.voice import SpeechHandle
    from livekit.agents.voice.io import AudioInput

if TYPE_CHECKING:
    from offhook.business.business import Business
    from offhook.caller.caller import Caller

log = logging.getLogger(__name__)

CALLEE = "offhook-callee"
"""The identity in the room of whoever we dial."""


class LiveKitCall(FrameworkCall):
    """One call in a LiveKit session.

    Await `place`, `answer` or `watch` in place of `session.start`, which gets `start_options`.

    `agent` enters only if the call goes on by voice, and should reply in its `on_enter`. With
    `tools`, it is then given Offhook's tools beside its own.
    """

    kind = "livekit"

    def __init__(
        self,
        ctx: agents.JobContext,
        session: agents.AgentSession[Any],
        agent: agents.Agent,
        *,
        tools: bool = False,
        **start_options: Any,
    ) -> None:
        super().__init__(tools=tools)
        self._own_tools = agent.tools
        self._ctx, self._session, self._agent = ctx, session, agent
        self._start_options = {"room": ctx.room, **start_options}
        self._identity: str | None = None
        """The far end's, while it is in the room."""

    async def place(
        self,
        caller: "Caller",
        target: str,
        *tasks: Task | str,
        trunk: str | None = None,
        **options: Any,
    ) -> CallReport:
        """Place the call. With `trunk`, the id of an outbound SIP trunk, we also dial."""

        async def dial(number: str) -> None:
            request = api.CreateSIPParticipantRequest(
                sip_trunk_id=trunk,
                sip_call_to=number,
                room_name=self._ctx.room.name,
                participant_identity=CALLEE,
                wait_until_answered=True,
            )
            self._identity = CALLEE  # so that closing also stops the ringing
            with _explained(f"Could not call {number}"):
                await self._ctx.api.sip.create_sip_participant(request)

        if trunk:
            options["dial"] = dial
        return await super().place(caller, target, *tasks, **options)

    async def answer(self, business: "Business", **options: Any) -> CallReport:
        """Answer as a business. The numbers are taken from the SIP participant."""
        attributes = (await self._ctx.wait_for_participant()).attributes
        options.setdefault("caller", attributes.get("sip.phoneNumber"))
        options.setdefault("dialled", attributes.get("sip.trunkPhoneNumber"))
        return await super().answer(business, **options)

    async def speak(self, text: str) -> None:
        await _play_out(self._session.say(text, allow_interruptions=False, add_to_chat_ctx=False))

    async def sound(self, samples: Samples) -> None:
        """Play telephone audio.

        Keys go this way too, since LiveKit's SIP bridge takes half a second over each key event.
        """
        output = self._session.output.audio
        rate = (output and output.sample_rate) or RATE_HZ
        sound = resample(samples, RATE_HZ, rate)

        async def audio() -> AsyncIterator[rtc.AudioFrame]:
            yield rtc.AudioFrame(sound.tobytes(), rate, 1, len(sound))

        await _play_out(
            self._session.say("", audio=audio(), allow_interruptions=False, add_to_chat_ctx=False)
        )

    async def brief(self, briefing: Briefing) -> None:
        chat = self._agent.chat_ctx.copy()
        for role, text in as_messages(briefing):
            chat.add_message(role=role, content=text)
        await self._agent.update_chat_ctx(chat)
        if use := briefing.use:
            ours = [_tool(spec, use) for spec in briefing.tools]
            await self._agent.update_tools([*self._own_tools, *ours])
        self.held = False
        self._session.update_agent(self._agent)

    async def hold(self) -> None:
        self.held = True
        await self._session.interrupt(force=True)
        silent = _Silent()
        self._session.update_agent(silent)
        await silent.entered.wait()

    async def transfer(self, number: str) -> None:
        request = api.TransferSIPParticipantRequest(
            room_name=self._ctx.room.name,
            participant_identity=self._identity,
            transfer_to=f"tel:{number}",
        )
        with _explained("The transfer failed, and the call goes on"):
            await self._ctx.api.sip.transfer_sip_participant(request)
        self._identity = None

    async def close(self) -> None:
        """Hang up.

        The room is left open: closing it would end the job, and a released session with it.
        """
        identity, self._identity = self._identity, None
        if identity:
            far_end = api.RoomParticipantIdentity(room=self._ctx.room.name, identity=identity)
            try:
                with _explained("LiveKit did not hang up"):
                    await self._ctx.api.room.remove_participant(far_end)
            except Unreachable as problem:
                if getattr(problem.__cause__, "code", None) != api.TwirpErrorCode.NOT_FOUND:
                    log.warning("%s", problem)
        await self._session.aclose()

    async def _open(self, dial: Callable[[], Awaitable[object]]) -> None:
        session = self._session
        session.on("close", lambda _: self._ended())
        await session.start(_Silent() if self.held else self._agent, **self._start_options)
        await dial()
        self._identity = self._identity or (await self._ctx.wait_for_participant()).identity
        # Only now, so that ringing is not taken for a greeting.
        session.input.audio = _Tap(session.input.audio, self._heard)
        session.on("user_input_transcribed", self._on_transcript)
        session.on("agent_state_changed", self._on_state)
        session.on("conversation_item_added", self._on_item)
        session.on("function_tools_executed", self._on_tools)
        self._ctx.room.on("sip_dtmf_received", self._on_key)
        self._ctx.room.on("participant_disconnected", self._on_left)

    def _on_transcript(self, event: agents.UserInputTranscribedEvent) -> None:
        if event.is_final:
            self._words_heard(event.transcript)

    def _on_state(self, event: agents.AgentStateChangedEvent) -> None:
        if event.new_state == "speaking":
            self._model_begins()

    def _on_item(self, event: agents.ConversationItemAddedEvent) -> None:
        item = event.item
        if isinstance(item, agents.ChatMessage) and item.role == "assistant" and item.text_content:
            self._model_said(item.text_content)

    def _on_tools(self, event: agents.FunctionToolsExecutedEvent) -> None:
        for call, output in event.zipped():
            result, failed = (output.output, output.is_error) if output else (None, False)
            self._tool_called(call.name, call.arguments, result, failed=failed)

    def _on_key(self, key: rtc.SipDTMF) -> None:
        if key.participant and key.participant.identity == self._identity and key.digit in {*KEYS}:
            self._key_heard(key.digit)

    def _on_left(self, participant: rtc.RemoteParticipant) -> None:
        if participant.identity == self._identity:
            self._identity = None
            self._ended()


def _tool(spec: ToolSpec, use: UseTool) -> agents.llm.Tool:
    async def handle(raw_arguments: dict[str, object]) -> agents.llm.ToolResult:
        result = await use(ToolUse(spec.name, raw_arguments))
        if not result.ok:
            raise agents.ToolError(result.text)
        return agents.llm.ToolResult(result.text, reply_required=not result.ends_turn)

    return agents.function_tool(handle, raw_schema=asdict(spec))


class _Silent(agents.Agent):
    """It uses the session's recognizer and voice, and no model."""

    def __init__(self) -> None:
        super().__init__(instructions="", llm=None)
        self.entered = asyncio.Event()

    async def on_enter(self) -> None:
        self.entered.set()


class _Tap(AudioInput):
    def __init__(self, source: AudioInput | None, heard: Callable[[Samples], None]) -> None:
        super().__init__(label="Offhook", source=source)
        self._heard = heard
        self._resampler: rtc.AudioResampler | None = None

    async def __anext__(self) -> rtc.AudioFrame:
        frame = await super().__anext__()
        self._resampler = self._resampler or rtc.AudioResampler(
            frame.sample_rate, RATE_HZ, num_channels=frame.num_channels
        )
        for part in self._resampler.push(frame):
            self._heard(np.frombuffer(part.data, np.int16)[:: part.num_channels].copy())
        return frame


async def _play_out(speech: SpeechHandle) -> None:
    try:
        await speech.wait_for_playout()
    except asyncio.CancelledError:
        speech.interrupt(force=True)
        raise
    if error := speech.exception():
        raise error


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except api.TwirpError as error:
        raise Unreachable(f"{what}: {error.message}") from error
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"{what}: LiveKit's server did not answer.") from error
