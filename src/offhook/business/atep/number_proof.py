"""Names our card on the keypad when a registry asks, so that no relay can claim our number."""

from contextlib import suppress

from offhook.conversation.live import LiveCall
from offhook.errors import CallEnded
from offhook.legs.leg import KeyHeard, LegEvent
from offhook.protocols.atep.registry import PROOF_REQUEST, PROOF_REQUESTS, proof_frame
from offhook.runtime.context import Runtime


class Prover:
    """Answers a registry's request for proof.

    It listens for the rest of the call, since a relay could end the binding to keep us quiet.
    """

    def __init__(self, runtime: Runtime, call: LiveCall, card_url: str) -> None:
        self._runtime, self._call, self._card_url = runtime, call, card_url
        self._keys = ""
        self._answered = 0

    def __call__(self, event: LegEvent) -> None:
        if isinstance(event, KeyHeard):
            self._keys = (self._keys + event.key)[-len(PROOF_REQUEST) :]
            if self._keys == PROOF_REQUEST and self._answered < PROOF_REQUESTS:
                self._answered += 1
                self._runtime.spawn(self._prove())

    async def _prove(self) -> None:
        with suppress(CallEnded):
            await self._call.press(proof_frame(self._card_url))
