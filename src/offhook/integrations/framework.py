"""What Pipecat and LiveKit share: a call of theirs that we place, answer or only watch."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from offhook.audio.pcm import Samples
from offhook.calls.report import CallReport
from offhook.calls.tasks import Task
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.conversation.live import LiveCall
from offhook.conversation.talk import Talk
from offhook.conversation.talking_leg import Briefing, leave_to_host
from offhook.conversation.timeline import Listener, Timeline
from offhook.errors import Unreachable, UsageError
from offhook.integrations.framework_leg import Framework, FrameworkLeg, run_on
from offhook.legs.dialling import dialable, e164
from offhook.legs.leg import Handler, LegInfo
from offhook.runtime import clock
from offhook.verdict.formats.dialogue import tool_call
from offhook.verdict.judge import judge

if TYPE_CHECKING:
    from offhook.business.business import Business
    from offhook.caller.caller import Caller

CONNECT_SECONDS = 75
"""From the end of dialling to the first audio, which leaves time for a phone to ring."""
MAX_EARLY_FRAMES = 3000

Dial = Callable[[str], Awaitable[object]]
T = TypeVar("T")


class FrameworkCall(Framework, ABC):
    """One call. An adapter supplies `Framework`'s methods, and passes on what it hears."""

    kind: ClassVar[str]

    def __init__(self, *, tools: bool = False) -> None:
        self.takes_tools = tools
        self.held = True
        """The model must neither hear nor speak."""
        self._loop = asyncio.get_running_loop()
        self._early: deque[Callable[[FrameworkLeg], None]] = deque(maxlen=MAX_EARLY_FRAMES)
        self._tell: Callable[[Callable[[FrameworkLeg], None]], object] = self._early.append
        self._up = asyncio.Event()
        self._used = self._connected = False
        self._model_began = self._loop.time()

    async def place(
        self,
        caller: "Caller",
        target: str,
        *tasks: Task | str,
        dial: Dial | None = None,
        **options: Any,
    ) -> CallReport:
        """`caller.call` on this call. `dial(number)` rings them, unless you already have."""
        phone = _OnePhone(partial(self._connect, dial))
        work = partial(caller.call, target, *tasks, phone=phone, **options)
        return await self._run(caller.platform.runtime.loop, work)

    async def answer(
        self,
        business: "Business",
        *,
        caller: str | None = None,
        dialled: str | None = None,
        on_event: Listener | None = None,
    ) -> CallReport:
        """Answer as `business`. The two numbers tell this call from others at the same moment."""
        from offhook.business.call import answer

        async def attend() -> CallReport:
            ours = business.settings.numbers[0]
            leg = await self._connect(None, e164(caller or "", ours), e164(dialled or "", ours))
            return await answer(business, leg, on_event)

        return await self._run(business.runtime.loop, attend)

    async def watch(
        self, goal: str | None = None, *, inbound: bool = False, on_event: Listener | None = None
    ) -> Verdict:
        """Only listen: report who is on the line as that changes, and judge the call at its end."""
        self.held = False

        async def follow() -> Verdict:
            timeline = Timeline(on_event)
            leg = await self._connect(None, None, None)
            async with LiveCall(leg, timeline) as call:
                await leave_to_host(Talk(call), None)
            transcript = Transcript(
                id=timeline.id,
                turns=timeline.turns(),
                goal=goal,
                direction="inbound" if inbound else "outbound",
                reported_complete=True,
                tool_calls=tuple(leg.tool_calls),
            )
            return judge(transcript)

        return await self._run(self._loop, follow)

    @abstractmethod
    async def _open(self, dial: Callable[[], Awaitable[object]]) -> None:
        """Get ready to hear the call, and await `dial` on the way."""

    def _heard(self, samples: Samples) -> None:
        self._up.set()
        self._tell(lambda leg: leg.hear(samples))

    def _key_heard(self, key: str) -> None:
        self._tell(lambda leg: leg.hear_key(key))

    def _words_heard(self, text: str) -> None:
        if text.strip():
            self._tell(lambda leg: leg.hear_words(text.strip()))

    def _model_begins(self) -> None:
        self._model_began = self._loop.time()

    def _model_said(self, text: str) -> None:
        seconds = self._loop.time() - self._model_began
        self._tell(lambda leg: leg.model_said(text, seconds))

    def _tool_called(self, name: str, arguments: object, result: object, *, failed: bool) -> None:
        called = tool_call(name, arguments, result, failed=failed)
        self._tell(lambda leg: leg.tool_calls.append(called))

    def _ended(self) -> None:
        self._up.set()
        self._tell(lambda leg: leg.end("hung up"))

    async def _run(
        self, home: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, T]]
    ) -> T:
        if self._used:
            raise UsageError(f"Make a new {type(self).__name__} for each call.")
        self._used = True
        try:
            return await run_on(home, work())
        finally:
            self._tell = lambda _: None
            await self.close()

    async def _connect(
        self, dial: Dial | None, caller: str | None, dialled: str | None
    ) -> FrameworkLeg:
        if self._connected:
            raise Unreachable(f"The {self.kind} call is over, and cannot be dialled again.")
        self._connected = True
        await run_on(self._loop, self._until_up(dial, dialled))
        info = LegInfo(
            kind=self.kind, connected_at=clock.now(), caller=caller, dialled=dialled, in_band=True
        )
        leg = FrameworkLeg(info, self, self._loop)
        self._loop.call_soon_threadsafe(self._attach, leg, asyncio.get_running_loop())
        return leg

    async def _until_up(self, dial: Dial | None, number: str | None) -> None:
        async def ring() -> None:
            if dial and number:
                await dial(number)

        await self._open(ring)
        try:
            await asyncio.wait_for(self._up.wait(), CONNECT_SECONDS)
        except TimeoutError:
            hint = "" if dial else " Offhook was not asked to dial, so check that the call is up."
            raise Unreachable(f"No audio came from the {self.kind} call.{hint}") from None

    def _attach(self, leg: FrameworkLeg, home: asyncio.AbstractEventLoop) -> None:
        self._tell = lambda news: home.call_soon_threadsafe(news, leg)
        while self._early:
            self._tell(self._early.popleft())


def as_messages(briefing: Briefing) -> list[tuple[Any, str]]:
    """A briefing as a chat's roles and texts."""
    roles = {"us": "assistant", "them": "user", "unknown": "user"}
    return [*((roles[t.speaker], t.text) for t in briefing.turns), ("system", briefing.notes)]


@dataclass(frozen=True)
class _OnePhone:
    connect: Callable[[str | None, str | None], Awaitable[FrameworkLeg]]

    async def prepare(self, text: str) -> None:
        pass

    async def dial(self, target: str, *, caller_id: str | None = None) -> FrameworkLeg:
        # The framework chooses the number that they see, so ours is left open.
        return await self.connect(None, target)

    def shares_call_id(self, target: str) -> bool:
        dialable(target)
        return False

    def answer_with(self, handler: Handler) -> None:
        raise UsageError("A framework's call is answered with its own `answer`.")
