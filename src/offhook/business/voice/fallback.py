"""What a call takes over from its ATEP session when it goes on by voice (ATEP 5.5)."""

import asyncio
from contextlib import suppress

from offhook.business.atep.sessions import Overtaken, Proposal, Session
from offhook.business.atep.step import Step
from offhook.business.business import DESK_SECONDS, Business
from offhook.protocols.atep.envelope import read_envelope
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.receipt import Receipt
from offhook.protocols.atep.session import ENDED, State

LOOK_AGAIN_S = 0.5


class FallbackState:
    def __init__(self, business: Business, session: str) -> None:
        self._business, self.session = business, session

    async def settled(self) -> Session:
        """The session, once no request is open in it: a `confirm` may be at the desk."""
        for _ in range(int(DESK_SECONDS / LOOK_AGAIN_S)):
            session = await self._business.sessions.load(self.session)
            if session and not session.unanswered:
                return session
            await asyncio.sleep(LOOK_AGAIN_S)
        raise AtepError("needs_human", "The session's last request has no answer yet.")

    async def take_over(self) -> Proposal | None:
        """End the session, so that no late `confirm` can act too, and return what it held."""
        while True:
            session = await self.settled()
            proposal = session.proposal
            state = session.state if session.state in ENDED else State.VOICE
            with suppress(Overtaken):
                await Step(self._business, session).save(state=state, proposal=None)
                return proposal

    async def booked(self) -> list[str]:
        """The references that the session has booked."""
        bodies = [
            read_envelope(raw).body for raw in await self._business.sessions.log(self.session)
        ]
        receipts = [body for body in bodies if isinstance(body, Receipt)]
        return [each.reference for each in receipts if each.outcome == "booked" and each.reference]
