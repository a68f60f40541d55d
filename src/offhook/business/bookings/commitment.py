"""An agreed change on its way through the desk, over ATEP or by voice: record, commit, close.

The record is on disk before the desk is asked. So after a crash, or while the desk is silent, a
job can `commit` again, and nothing is signed or told as done before `close`.
"""

from dataclasses import dataclass

from offhook.business.atep.sessions import Grant, Proposal
from offhook.business.bookings import changes
from offhook.business.business import Business
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.runtime.store import Transaction


@dataclass(frozen=True)
class AgreedChange:
    business: Business
    proposal: Proposal
    grant: Grant | None
    """The delegation whose caps it counts against."""

    async def reserve(self, tx: Transaction, owner: DelegatingPrincipal) -> None:
        """Use up the caps and the quota, in the transaction that records the agreement."""
        claims, proposal = self.business.claims, self.proposal
        if self.grant:
            await claims.spend(tx, self.grant, proposal.bookings, proposal.cost)
        if proposal.outcome == "booked" and (booking := proposal.booking):
            await claims.add(tx, booking.reference, owner, "bookings", booking.start)

    async def begin(self, tx: Transaction) -> None:
        """Lock the booking against any other change, until `close`."""
        if booking := self.proposal.booking:
            await self.business.claims.begin_change(tx, booking.reference)

    async def commit(self) -> bool | None:
        """Commit at the desk. False if the time has gone, None if unknown. It is safe to repeat."""
        try:
            return await self.business.ask_desk(self._at_the_desk())
        except AtepError:
            return None

    async def _at_the_desk(self) -> bool:
        desk, outcome, booking = self.business.desk, self.proposal.outcome, self.proposal.booking
        if booking is None:
            return True
        if outcome == "cancelled":
            await desk.cancel(booking.reference)
            return True
        if outcome == "rescheduled" and not await desk.lookup(booking.reference):
            return False  # cancelled meanwhile
        return await desk.commit(booking)

    async def close(self, tx: Transaction, *, done: bool, begun: bool = True) -> None:
        """Bring the caps and the quota into line with what came of it, and tell of a change."""
        claims, proposal, booking = self.business.claims, self.proposal, self.proposal.booking
        if self.grant and not done:
            await claims.refund(tx, self.grant, proposal.bookings, proposal.cost)
        if booking and begun:
            await claims.end_change(tx, booking.reference)
        await changes.account(tx, self.business, proposal, done)
