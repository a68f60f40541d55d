"""A voice framework's call as a leg. The framework may run on a loop of its own."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Protocol, TypeVar

import numpy as np
from msgspec.structs import replace

from offhook.audio.pcm import Samples, silence
from offhook.calls.transcript import ToolCall
from offhook.conversation.talking_leg import Briefing, Said
from offhook.errors import CallEnded
from offhook.legs.audio import AudioLeg
from offhook.legs.dialling import dialable
from offhook.legs.leg import LegEvent, LegInfo, SpeechEnded, SpeechStarted, WordsHeard
from offhook.legs.speech.recordings import Recordings

RECOGNITION_S = 1.5
"""A framework does not report a sound that had no words, so this is waited out after each."""
SPEAKING_SECONDS = 60
PADDING_MS = 160
"""Around tones. A stream's resampler holds back its last samples, and may then drop them."""

T = TypeVar("T")


class Framework(Protocol):
    """What a leg asks of a framework, always on the framework's loop."""

    takes_tools: bool

    async def speak(self, text: str) -> None:
        """Speak in the framework's own voice. Return once it is out, and stop if cancelled."""

    async def sound(self, samples: Samples) -> None:
        """Like `speak`, for telephone audio."""

    async def brief(self, briefing: Briefing) -> None:
        """Let the model hear and speak from now on."""

    async def hold(self) -> None:
        """Cut the model off again."""

    async def transfer(self, number: str) -> None:
        """Return once `number` has the call, or raise and leave the call as it is."""

    async def close(self) -> None:
        """Hang up, if the call is still up."""


async def run_on(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    if loop is asyncio.get_running_loop():
        return await coroutine
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))


class FrameworkLeg(AudioLeg):
    """A leg that a voice framework carries.

    We find speech and tones in the audio. The framework supplies the voice and the words.
    """

    def __init__(self, info: LegInfo, framework: Framework, loop: asyncio.AbstractEventLoop):
        super().__init__(info, Recordings({}))
        self.recognition_s = RECOGNITION_S
        self.tool_calls: list[ToolCall] = []
        self.takes_tools = framework.takes_tools
        self._framework, self._its_loop = framework, loop
        self._said: Said | None = None
        self._words: list[str] | None = None
        """Those of an utterance that is still going on."""

    async def say(self, text: str) -> None:
        async with self._turn:
            await self._play_out(self._framework.speak(text))

    async def play(self, samples: Samples) -> None:
        padding = silence(PADDING_MS)
        await self._play_out(self._framework.sound(np.concatenate((padding, samples, padding))))

    async def take_over(self, briefing: Briefing | None, said: Said) -> None:
        self._said = said
        if briefing and (use := briefing.use):
            home = asyncio.get_running_loop()
            briefing = replace(briefing, use=lambda call: run_on(home, use(call)))
        try:
            if briefing and not self.ended.is_set():
                await run_on(self._its_loop, self._framework.brief(briefing))
            await self.ended.wait()
        finally:
            if briefing and not self.ended.is_set():
                await run_on(self._its_loop, self._framework.hold())

    async def transfer(self, target: str) -> None:
        self.require_live()
        await run_on(self._its_loop, self._framework.transfer(dialable(target, self.info.dialled)))
        await self._close("transferred")

    async def hang_up(self) -> None:
        await self._close("we hung up")

    def hear_words(self, text: str) -> None:
        """Take words from the framework's recognizer.

        A recognizer gives words in mid-sentence, which must not pass for the end of a hello.
        """
        if self._words is None:
            self.emit(WordsHeard(text))
        else:
            self._words.append(text)

    def model_said(self, text: str, seconds: float) -> None:
        if self._said:
            self._said(text, seconds)

    def emit(self, event: LegEvent) -> None:
        super().emit(event)
        if isinstance(event, SpeechStarted):
            self._words = []
        elif isinstance(event, SpeechEnded):
            words, self._words = self._words, None
            if words:
                self.hear_words(" ".join(words))

    async def _play_out(self, playing: Coroutine[Any, Any, None]) -> None:
        """Ends the call if that fails, since a disclosure may have been lost."""
        if self.ended.is_set():
            playing.close()
            self.require_live()
        out = asyncio.create_task(run_on(self._its_loop, playing))
        over = asyncio.create_task(self.ended.wait())
        try:
            done, _ = await asyncio.wait(
                (out, over), timeout=SPEAKING_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            out.cancel()
            over.cancel()
        if out not in done or out.exception():
            await self._close(f"{self.info.kind} did not speak")
            raise CallEnded("The call ended before we had spoken.") from (
                out.exception() if out in done else None
            )

    async def _close(self, reason: str) -> None:
        if not self.ended.is_set():
            self.end(reason)
            await run_on(self._its_loop, self._framework.close())
