"""The business's side of a call: give the hello, bind and keep silent, or else go on by voice."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import msgspec

from offhook.business.atep.number_proof import Prover
from offhook.business.atep.sessions import DONE, LegRequest, Status, leg_subject, status_subject
from offhook.business.atep.spoken_hello import callback_in
from offhook.business.bookings.by_voice import VoiceAgreements
from offhook.business.business import Business
from offhook.business.voice import reporting
from offhook.business.voice.call import PROMPT_AFTER_S, Reception
from offhook.business.voice.handed_over import HandedOverReception
from offhook.business.voice.speech_detection import SpeechDetection
from offhook.calls.events import Reached
from offhook.calls.report import CallReport
from offhook.conversation.handshake import HandshakeDriver
from offhook.conversation.live import LiveCall
from offhook.conversation.ongoing import in_view
from offhook.conversation.talk import Talk
from offhook.conversation.talking_leg import TalkingLeg
from offhook.conversation.timeline import Listener, Timeline
from offhook.errors import CallEnded, OffhookError, StoreError, UsageError
from offhook.legs.leg import HungUp, Leg, LegEvent
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.frames import HelloFrame
from offhook.protocols.atep.handshake import agreed_pace
from offhook.protocols.atep.matching import Sighting, nonce_for
from offhook.protocols.atep.session import State
from offhook.runtime import clock

MAX_TURNS = 50

T = TypeVar("T")


async def answer(business: Business, leg: Leg, listener: Listener | None = None) -> CallReport:
    """Attend one incoming call to its end."""
    timeline = Timeline(listener)
    attendant = _Attendant(business, LiveCall(leg, timeline))

    async def attend() -> CallReport:
        with suppress(CallEnded):
            await attendant.attend()
        return await attendant.close()

    return await business.runtime.load.carry(timeline.id, attend())


class _Attendant:
    def __init__(self, business: Business, call: LiveCall) -> None:
        self._business, self._call = business, call
        self._news: asyncio.Queue[Status | HungUp] = asyncio.Queue()
        self._peer: HelloFrame | None = None
        self._session: str | None = None
        self._person_joins = False
        self._recorded = business.settings.records
        self._stir = SpeechDetection()
        self._talk = Talk(call, business.settings.language, max_turns=MAX_TURNS, keypad=True)
        reception = HandedOverReception if isinstance(call.leg, TalkingLeg) else Reception
        self._reception = reception(business, self._talk)
        self._by_voice = False
        self._has_hello = False
        self._reason = "The caller hung up before any ATEP session was made."

    async def attend(self) -> None:
        # Stored before our frame draws a `hello`, which another call could take for its own.
        sighted = self._business.runtime.spawn(self._sight())
        await asyncio.wait([sighted])
        with self._business.recorder.record(self._call), ExitStack() as subscriptions:
            async with self._in_view(), self._call:
                self._call.listeners += [self._notice_hang_up, self._stir]
                try:
                    status = await self._bind(sighted.result(), subscriptions)
                    if status is None or await self._keep_silent(status):
                        await self._go_on_by_voice()
                except UsageError as lack:  # of ears or a voice
                    self._reason = f"{self._reason} {lack}"
                except StoreError:  # a caller is told, and is not left to guess at a dead line
                    await self._talk.bye(self._reception.dialogue.words("cannot_do"))
                    raise

    def _in_view(self) -> AbstractAsyncContextManager[None]:
        business, call = self._business, self._call
        return in_view(
            business.runtime,
            business.key,
            call.timeline,
            "inbound",
            call.leg.info.caller or "withheld",
            # A patient's words are screened only when the call is kept.
            recorded=lambda: self._recorded and not business.settings.healthcare,
            waits_for_staff=lambda: call.putting_through,
            transfer_reason=lambda: call.transfer_reason,
        )

    async def _sight(self) -> Sighting:
        business, info = self._business, self._call.leg.info
        leg = Sighting(
            self._call.timeline.id,
            nonce_for(info.call_id),
            info.caller,
            info.dialled,
            info.connected_at,
        )
        await business.runtime.store.run(lambda tx: business.sightings.add(tx, "leg", leg))
        return leg

    async def _bind(self, leg: Sighting, subscriptions: ExitStack) -> Status | None:
        business, info = self._business, self._call.leg.info
        numbers = business.settings.numbers
        frame = HelloFrame(
            info.dialled if info.dialled in numbers else numbers[0],
            business.settings.platform_code,
        )
        async with HandshakeDriver(self._call, "answerer", business.hello, frame) as opening:
            try:
                self._peer = await self._peer_or_voice(opening)
                if self._peer is None:
                    raise CallEnded("The call was served by voice.")
                self._reception.dialogue.known_machine = True
                prover = Prover(business.runtime, self._call, business.identity.url)
                self._call.listeners.append(prover)
                async with opening.binding_limit():
                    binding = self._exchange_challenges(opening, leg, subscriptions)
                    if status := await self._unless_they_turn_to_voice(binding, bound=False):
                        return status
                raise AtepError("binding_failed", "The caller went on by voice.")
            except (AtepError, TimeoutError) as failure:
                subscriptions.close()
                late = "binding timed out" if self._has_hello else "no `hello` matched this call"
                self._reason = f"No ATEP session was made: {str(failure) or late}"
                return None
            finally:
                if not self._has_hello:
                    business.runtime.spawn(business.sightings.withdraw(leg))

    async def _peer_or_voice(self, opening: HandshakeDriver) -> HelloFrame | None:
        """A person is served while the window is still open, and a frame within it still binds.

        With no frame, this lasts for the whole call.
        """

        async def serve() -> None:
            await opening.hello_given()
            await self._stir.wait(PROMPT_AFTER_S)
            self._by_voice = True
            await self._reception.serve(0)

        self._reason = "The caller sent no ATEP frame."
        async with _beside(serve()) as voice:
            with suppress(CallEnded):  # what the desk is doing is still to be finished
                if peer := await opening.peer():
                    self._by_voice, self._reason = False, "The caller hung up before binding."
                    return peer
            await voice
        return None

    async def _exchange_challenges(
        self, opening: HandshakeDriver, leg: Sighting, subscriptions: ExitStack
    ) -> Status:
        bus = self._business.runtime.bus
        hello = await self._business.sightings.wait_for_hello(leg)
        session = await self._business.sessions.load(hello.id.partition("/")[0])
        self._has_hello = True
        assert session  # saved in one transaction with its sighting
        for subscription in (
            await bus.subscribe(status_subject(session.id), self._hear),
            await bus.serve(leg_subject(session.id), partial(self._oblige, opening)),
        ):
            subscriptions.callback(subscription.close)
        pace_ms = agreed_pace(opening.dtmf_ms, session.hello.dtmf_ms)
        opening.challenges(session.challenge, session.hello.challenge, pace_ms)
        await opening.matched()
        while (status := await self._next_status()).binding:
            if status.ending:
                raise AtepError("binding_failed", "The caller did not hear our challenge.")
        self._session, self._reason = session.id, "An ATEP session was bound."
        self._call.timeline.add(Reached, "bound")
        if self._recorded and not self._business.records(session.hello):
            self._recorded = False
            self._business.recorder.discard(self._call.timeline.id)
        return status

    async def _oblige(self, opening: HandshakeDriver, message: bytes) -> bytes:
        request = msgspec.json.decode(message, type=LegRequest)
        with suppress(OffhookError, TimeoutError):
            async with asyncio.timeout(request.seconds):
                match request.action:
                    case "vouch":
                        await opening.matched()
                        return DONE + self._callback_heard().encode()
                    case "say":
                        await self._call.say(request.text)
                    case "transfer":
                        await self._call.put_through(self._business.settings.staff or "")
                    case "join":
                        self._call.leg.require_live()
                        self._person_joins = True
            return DONE
        return b""

    def _callback_heard(self) -> str:
        theirs = (turn.text for turn in self._call.timeline.turns() if turn.speaker == "them")
        return callback_in(" ".join(theirs)) or ""

    async def _keep_silent(self, status: Status) -> bool:
        """Until the session lets go of the call (5.4). True if it falls back to voice."""
        last = await self._unless_they_turn_to_voice(self._follow(status), bound=True)
        if last and last.released:
            self._call.timeline.add(Reached, "released")
        return last is None or self._person_joins or last.ending in (State.VOICE, State.ERROR)

    async def _follow(self, status: Status) -> Status:
        assert self._session
        while not (status.released or status.ending or self._person_joins):
            session = await self._business.sessions.load(self._session)
            if session is None or session.expires_at <= clock.now():
                break
            with suppress(TimeoutError):  # messages may have put the limit off meanwhile
                async with asyncio.timeout((session.expires_at - clock.now()).total_seconds()):
                    status = await self._next_status()
        return status

    async def _unless_they_turn_to_voice(
        self, work: Coroutine[Any, Any, Status], *, bound: bool
    ) -> Status | None:
        async def overhear() -> None:
            while True:
                await self._stir.wait()
                if await self._reception.overhear(bound=bound):
                    return

        async with _beside(work) as session, _beside(overhear()) as speech:
            await asyncio.wait([session, speech], return_when=asyncio.FIRST_COMPLETED)
            return session.result() if session.done() else speech.result()

    async def _go_on_by_voice(self) -> None:
        self._call.leg.require_live()
        self._by_voice = True
        self._call.timeline.add(Reached, "voice", self._reason)
        if self._session:
            await self._reception.inherit(self._session)
        if self._person_joins:
            await self._reception.greet_principal()
        await self._reception.serve(PROMPT_AFTER_S)

    async def _next_status(self) -> Status:
        news = await self._news.get()
        if isinstance(news, HungUp):
            raise CallEnded("The call is over.")
        return news

    def _hear(self, message: bytes) -> None:
        self._news.put_nowait(msgspec.json.decode(message, type=Status))

    def _notice_hang_up(self, event: LegEvent) -> None:
        if isinstance(event, HungUp):
            self._news.put_nowait(event)

    async def close(self) -> CallReport:
        """Free what the call held, and keep its report."""
        business, reception, report = self._business, self._reception, self._report()
        if self._by_voice:
            await reception.close()
            if isinstance(reception, HandedOverReception) and not reception.matter.outcomes:
                report = reception.judged(report)
            else:
                report = reporting.with_reception(report, reception)
        kept = reporting.screened(report, reception)
        if kept != report:
            business.recorder.discard(report.id)
        await business.archive.add_call(kept, recorded=self._recorded)
        if report.outcomes:
            await business.runtime.store.run(
                lambda tx: VoiceAgreements(business).credit(tx, report.id)
            )
        return kept

    def _report(self) -> CallReport:
        timeline, info = self._call.timeline, self._call.leg.info
        return CallReport(
            id=timeline.id,
            direction="inbound",
            peer=info.caller or "withheld",
            started_at=timeline.started_at,
            counterpart="agent" if self._peer else "unknown",
            label="unverified",
            reasons=(self._reason,),
            transcript=timeline.turns(),
            events=tuple(timeline.events),
            mode="atep" if self._session else None,
            leg=info.kind,
            session=self._session,
            seconds_on_line=timeline.seconds_on_line(),
        )


@asynccontextmanager
async def _beside(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run `work` for as long as the block lasts. Its failure counts only if the block asks."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
