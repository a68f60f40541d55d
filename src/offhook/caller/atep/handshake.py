"""The caller's half of the handshake: find their card, say `hello`, and bind (ATEP 5.3)."""

import asyncio
from datetime import timedelta

from offhook.caller import plan
from offhook.caller.backoff import Backoff
from offhook.caller.card_search import CardSearch
from offhook.caller.order import Order
from offhook.caller.platform import Platform
from offhook.calls.events import Reached
from offhook.conversation.atep_client import AtepClient, Progress
from offhook.conversation.binding import complete_binding
from offhook.conversation.handshake import HandshakeDriver
from offhook.errors import OffhookError, Unreachable
from offhook.legs.leg import LegInfo
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.frames import HelloFrame, new_challenge
from offhook.protocols.atep.matching import nonce_for
from offhook.protocols.atep.messages import CallRef, Hello, HelloAck

HELLO_SECONDS = 10


class Binding:
    def __init__(self, platform: Platform, order: Order, backoff: Backoff) -> None:
        self._platform, self._order, self._backoff = platform, order, backoff
        settings, principal = platform.settings, order.principal
        self.caller_id = settings.caller_id or settings.callback or principal.contact
        self.seconds: float | None = None
        self.search = CardSearch(platform, order)

    async def exchange_with(self, frame: HelloFrame, info: LegInfo) -> AtepClient:
        platform, order = self._platform, self._order
        card = await self.search.finish(frame, order.number or info.dialled)
        plan.check(order.tasks, card.card)
        if card.url != self.search.likely_url:
            await platform.settlement.settle_first(order, card.url)
        exchange = AtepClient(
            platform.identity,
            platform.finder,
            platform.runtime.fetcher,
            Progress(peer=card),
            order.timeline.add,
        )
        exchange.human_audible = order.human_audible
        return exchange

    async def bind(
        self, opening: HandshakeDriver, info: LegInfo, frame: HelloFrame, exchange: AtepClient
    ) -> None:
        """Say `hello`, and bind the session to this call.

        An exchange that already has a session is bound again, to this call (5.4).
        """
        platform, order, card = self._platform, self._order, exchange.progress.peer
        dialled = (
            order.number or info.dialled or frame.number or next(iter(card.card.numbers), None)
        )
        if dialled is None:
            raise AtepError("binding_failed", "Neither the call nor their card gives their number.")
        hello = Hello(
            call_ref=CallRef(self.caller_id, dialled, info.connected_at, nonce_for(info.call_id)),
            caller_card=platform.identity.url,
            challenge=new_challenge(),
            records=platform.settings.records,
            language=platform.settings.language,
            intents=tuple(plan.scope(order.tasks)),
            spoken=opening.hello,
            resume=exchange.progress.session,
            dtmf_ms=opening.dtmf_ms,
            no_record=platform.settings.no_record,
        )
        ack = await self._say_hello(exchange, hello)
        await complete_binding(opening, exchange, hello, ack)
        self.seconds = round(
            asyncio.get_running_loop().time() - (opening.caller_frame_ended or 0), 3
        )
        order.timeline.add(Reached, "bound", card.card.party.name)
        if order.number and order.number in card.card.numbers:
            platform.runtime.spawn(platform.finder.remember(order.number, card))

    async def _say_hello(self, exchange: AtepClient, hello: Hello) -> HelloAck:
        if hello.resume:  # the same session, so the back-off does not apply
            return (await exchange.send(hello)).expect(HelloAck)
        self._backoff.also_known_as(exchange.progress.peer.url)
        await self._backoff.open_session(
            timedelta(minutes=self._platform.settings.back_off_minutes)
        )
        try:
            async with asyncio.timeout(HELLO_SECONDS):
                return (await exchange.send(hello)).expect(HelloAck)
        except (OffhookError, TimeoutError) as problem:
            await self._backoff.no_session_after_all()
            if isinstance(problem, TimeoutError):
                raise Unreachable("Their endpoint did not answer our `hello` in time.") from None
            raise
