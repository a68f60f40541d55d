"""Binding (ATEP 5.3) for whoever placed the call, from `hello_ack` to `bound`."""

import asyncio
from contextlib import suppress

from offhook.conversation.atep_client import AtepClient
from offhook.conversation.handshake import HandshakeDriver
from offhook.errors import OffhookError
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.handshake import agreed_pace
from offhook.protocols.atep.messages import Bind, Bound, Hello, HelloAck

COURTESY_SECONDS = 2
"""For telling them of a failure that they will find out about anyway."""


async def complete_binding(
    opening: HandshakeDriver, exchange: AtepClient, hello: Hello, ack: HelloAck
) -> None:
    opening.challenges(hello.challenge, ack.challenge, agreed_pace(hello.dtmf_ms, ack.dtmf_ms))
    try:
        await opening.matched()
    except AtepError as failure:
        with suppress(OffhookError, TimeoutError):
            async with asyncio.timeout(COURTESY_SECONDS):
                reply = (await exchange.send(failure.body)).body
                if isinstance(reply, Error) and reply != failure.body:  # they know why
                    failure = AtepError.received(reply)
        raise failure from None
    try:
        async with opening.binding_limit():
            (await exchange.send(Bind(ack.challenge))).expect(Bound)
    except TimeoutError:
        raise AtepError("binding_failed", "They did not hear our challenge in time.") from None
