"""A call's tasks over a bound ATEP session, for as far as the session can take them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import structs

from offhook.caller import plan
from offhook.caller.atep.intents import Intents
from offhook.caller.atep.unexpected_replies import UnexpectedReply, expect
from offhook.caller.order import Order
from offhook.caller.platform import Platform
from offhook.calls import tasks
from offhook.calls.events import Reached
from offhook.calls.report import Outcome
from offhook.conversation.atep_client import AtepClient, Stalled
from offhook.conversation.live import LiveCall
from offhook.errors import PeerError, Unreachable
from offhook.protocols.atep.delegation import Delegation
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import DelegationAck, Fallback, Release, ReleaseAck
from offhook.protocols.atep.session import State
from offhook.protocols.canonical import Json


class FallBack(Exception):
    """The task in hand must go on by voice. Nothing of it has been confirmed (5.5)."""


class AtepNegotiation:
    def __init__(
        self,
        platform: Platform,
        order: Order,
        exchange: AtepClient,
        call: LiveCall,
        redial: Callable[[], Awaitable[LiveCall]],
    ) -> None:
        """`redial` binds a new call to this session."""
        self._platform, self._order, self._exchange = platform, order, exchange
        self._call, self._redial = call, redial
        self._intents: Intents | None = None
        self.delegation: Json | None = None
        self.handed_off = False
        """A person on their side now has the call."""
        exchange.on_release = self._hang_up

    @property
    def spent(self) -> float:
        return self._intents.spent if self._intents else 0.0

    async def do(self, task: tasks.Task) -> Outcome:
        try:
            if plan.needs_voice(task):
                await self._exchange.send(Fallback("This request has no intent."))
                raise FallBack("ATEP has no intent for this request.")
            outcome = await self._run(self._intents or await self._delegate(), task)
        except Stalled:  # they can be reached, and their desk is what is stuck
            raise
        except Unreachable as problem:
            if isinstance(task, tasks.Handoff | tasks.Extension):
                raise
            raise FallBack(str(problem)) from None
        except UnexpectedReply as diverted:
            outcome = plan.undone(task, diverted.status, str(diverted))
        if outcome.status == "fallback":
            raise FallBack(outcome.summary)
        return outcome

    async def finish(self) -> None:
        """Let go of the line, if we still hold it for a fallback that was not needed."""
        if self._exchange.progress.state is State.RECEIPTED:  # nothing is left to go on over HTTPS
            await self._hang_up()
        elif not self._call.leg.ended.is_set():
            with suppress(Unreachable, PeerError):
                await self._release()

    async def _delegate(self) -> Intents:
        order, card = self._order, self._exchange.progress.peer
        caps = plan.caps(order.tasks, card.card, order.max_spend)
        self.delegation = await self._platform.authority.delegate(
            order.timeline.id, order.principal, card, plan.scope(order.tasks), caps
        )
        reply = await self._exchange.send(Delegation.from_wire(self.delegation), self.delegation)
        if not (ack := expect(reply, DelegationAck)).accepted:
            raise AtepError("declined", ack.reason)
        self._intents = Intents(self._platform, order, self._exchange, self.delegation)
        # Messages take milliseconds, so holding the line costs little and keeps voice to fall back
        # on. A principal may take minutes.
        if order.may_wait_for_approval and not order.needs_the_line:
            await self._release()
        return self._intents

    async def _release(self) -> None:
        if not self._exchange.progress.released:
            expect(await self._exchange.send(Release()), ReleaseAck)
        await self._hang_up()

    async def _hang_up(self) -> None:
        if not self._call.leg.ended.is_set():
            self._order.timeline.add(Reached, "released")
            await self._call.hang_up()

    async def _run(self, intents: Intents, task: tasks.Task) -> Outcome:
        if isinstance(task, tasks.Handoff):
            return await self._hand_off(intents, task)
        try:
            outcome = await intents.run(task)
        except AtepError as refusal:
            if refusal.code != "needs_human":
                raise
            outcome = plan.undone(task, refusal.code, str(refusal))
        if outcome.status != "needs_human":
            return outcome
        handoff = await self._reach_a_person(intents)
        return structs.replace(
            outcome, summary=f"{outcome.summary} {handoff.summary}", receipt_id=handoff.receipt_id
        )

    async def _reach_a_person(self, intents: Intents) -> Outcome:
        """Ask first: only if someone can come is a released call worth dialling again (5.4)."""
        try:
            return await self._hand_off(intents, tasks.Handoff())
        except AtepError as refusal:
            if refusal.code != "needs_human":
                raise
        self._call = await self._redial()
        return await self._hand_off(intents, tasks.Handoff())

    async def _hand_off(self, intents: Intents, task: tasks.Handoff) -> Outcome:
        outcome = await intents.hand_off(task, self._call)
        self.handed_off = outcome.done and (outcome.response or {}).get("kind") != "join_principal"
        return outcome
