"""Dialling and answering on a running SIP stack."""

import asyncio
from contextlib import suppress

import baresip

from offhook.errors import Unreachable, UsageError
from offhook.legs.audio import Ears, Voice
from offhook.legs.dialling import e164
from offhook.legs.leg import Handler, LegInfo, attend
from offhook.legs.sip.address import Invitation
from offhook.legs.sip.bridge import bridge
from offhook.legs.sip.leg import SipLeg, hang_up
from offhook.legs.sip.settings import SipSettings
from offhook.legs.sip.stack import Stack, explain
from offhook.runtime import clock
from offhook.runtime.tasks import Tasks

RING_SECONDS = 60


class SipPhone:
    def __init__(
        self, stack: Stack, settings: SipSettings, voice: Voice, ears: Ears | None
    ) -> None:
        self.address = str(stack.address)
        """The `sip:` address at which this phone can be called directly."""
        self._stack = stack
        self._settings = settings
        self._voice = voice
        self._ears = ears
        self._handler: Handler | None = None
        self.takes_calls = True
        self._answering = Tasks()
        self._bridges: set[asyncio.Task[None]] = set()
        self._calls: set[baresip.Call] = set()
        (stack.trunk or stack.direct).on_incoming(self._on_incoming)

    async def prepare(self, text: str) -> None:
        await self._voice.render(text)

    def shares_call_id(self, target: str) -> bool:
        return not self._settings.route(target).on_trunk

    def answer_with(self, handler: Handler) -> None:
        self._handler = handler

    async def dial(self, target: str, *, caller_id: str | None = None) -> SipLeg:
        route = self._settings.route(target)
        caller = self._shown_number(caller_id)
        agent = self._stack.trunk if self._stack.trunk and route.on_trunk else self._stack.direct
        # From names our account. Carriers differ in which of these two they take the number from.
        names = ("P-Asserted-Identity", "P-Preferred-Identity") if caller else ()
        headers = dict.fromkeys(names, f"<sip:{caller}@{route.address.host}>")
        missed: list[baresip.StackEvent] = []
        # The INVITE goes out even if we are cancelled, so the call must be caught to be ended.
        placing = asyncio.create_task(_place(agent, str(route.address), headers, missed))
        try:
            call = await asyncio.shield(placing)
            return await self._connect(call, missed, Invitation(caller, route.number, None))
        except asyncio.CancelledError:
            with suppress(baresip.BaresipError):
                await hang_up(await placing)
            raise
        except baresip.BaresipError as error:
            raise Unreachable(f"Could not call {target}: {self._why(error)}") from error

    async def outlast_bridges(self) -> None:
        """Wait until the calls that we bridged have ended.

        A phone that only dials would otherwise cut off the people whom it has just joined.
        """
        if self._bridges and self._handler is None:
            await asyncio.wait(self._bridges)

    async def aclose(self) -> None:
        self._handler = None
        await self._answering.close()
        await asyncio.gather(*map(hang_up, self._calls))

    async def _bridge(self, leg: SipLeg, target: str) -> None:
        person = await self.dial(target)
        if leg.ended.is_set():
            await person.hang_up()
            leg.require_live()
        joined = self._answering.spawn(bridge(leg.detach(), person.detach()))
        self._bridges.add(joined)
        joined.add_done_callback(self._bridges.discard)

    def _shown_number(self, caller_id: str | None) -> str | None:
        if caller_id is None:
            return self._settings.number
        if number := e164(caller_id, self._settings.number):
            return number
        raise UsageError(f"The caller id {caller_id!r} is not a full phone number.")

    def _why(self, error: baresip.BaresipError) -> str:
        if isinstance(error, baresip.CallFailed):
            reason = explain(error.status, error.reason, self._settings)
        else:
            reason = f"{error}."
        ours = self._stack.address.ip
        if ours and ours.is_loopback and not getattr(error, "status", None):
            return f"{reason} To call beyond this machine, set `listen` under [phone]."
        return reason

    def _on_incoming(self, call: baresip.Call) -> None:
        gateway = self._stack.gateway
        wanted = self.takes_calls and (gateway is None or gateway.let_in(call.headers))
        self._answering.spawn(self._answer(call, self._handler if wanted else None))

    async def _answer(self, call: baresip.Call, handler: Handler | None) -> None:
        try:
            if handler is None:
                await call.reject()
                return
            parties = Invitation.read(call.headers, self._settings.number)
            missed: list[baresip.StackEvent] = []
            call.on(missed.append)
            # Our accounts have no video codec. Told no here, baresip re-INVITEs to turn video off.
            await call.answer(video=True)
            leg = await self._connect(call, missed, parties)
        except baresip.BaresipError:
            await hang_up(call)
        else:
            await attend(leg, handler)

    async def _connect(
        self, call: baresip.Call, missed: list[baresip.StackEvent], parties: Invitation
    ) -> SipLeg:
        """`missed` is collecting the call's events, for the leg that does not exist yet."""
        self._track(call)
        await call.wait_established(RING_SECONDS)
        info = LegInfo(
            kind="sip",
            connected_at=clock.now(),
            caller=parties.caller,
            dialled=parties.dialled,
            call_id=call.call_id,
            in_band=await self._in_band(call),
            # Only a carrier can vouch for a number; a direct caller writes its own headers.
            attestation=parties.verstat if self._stack.trunk else None,
        )
        call.off(missed.append)
        return SipLeg(call, missed, info, self._settings, self._voice, self._ears, self._bridge)

    def _track(self, call: baresip.Call) -> None:
        def forget(event: baresip.StackEvent) -> None:
            if event.event is baresip.Event.CALL_CLOSED:
                self._calls.discard(call)

        if call.state is not baresip.CallState.CLOSED:
            self._calls.add(call)
            call.on(forget)

    async def _in_band(self, call: baresip.Call) -> bool:
        if self._settings.dtmf == "auto":
            return not await self._stack.offers.takes_events(call.call_id or "")
        return self._settings.dtmf == "in-band"


async def _place(
    agent: baresip.UserAgent, uri: str, headers: dict[str, str], missed: list[baresip.StackEvent]
) -> baresip.Call:
    """Send an INVITE, and start to collect the call's events in `missed`.

    baresip-python only makes its `Call` some turns of the loop later. On a busy loop a quick
    answer or refusal is over by then, and the call would wait for it in vain.
    """
    early: list[baresip.StackEvent] = []
    keep = early.append
    agent.on(keep)
    try:
        call = await agent.dial(uri, headers)
    finally:
        agent.off(keep)
    call.on(missed.append)
    for event in early:
        call._on_stack_event(event)
    return call
