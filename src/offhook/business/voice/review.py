"""The requests that wait for staff, where `human_review` is "yes"."""

from datetime import timedelta

from offhook.business.bookings import changes
from offhook.business.bookings.by_voice import Standing, VoiceAgreement, VoiceAgreements
from offhook.business.business import Business
from offhook.protocols.atep.errors import AtepError

REVIEW_HOLD = timedelta(days=1)
"""How long a time is kept for a request. Approving it later works only if it is still free."""


class ReviewQueue:
    def __init__(self, business: Business) -> None:
        self._business, self._agreements = business, VoiceAgreements(business)

    async def waiting(self) -> list[VoiceAgreement]:
        """The waiting requests, oldest first. Staff tell `contact` what they decide."""
        return await self._agreements.waiting()

    async def approve(self, request: str) -> Standing | None:
        """Approve a request, and return its state.

        `done`, `failed` if it can no longer be done, or `agreed` while the desk is silent.

        None if no such request is waiting. Raises `AtepError` if the desk fails before anything
        is decided, and then the request goes on waiting.
        """
        agreement = await self._agreements.get(request, "waiting")
        if agreement is None:
            return None
        if not await self._is_possible(agreement):
            return "failed" if await self._drop(agreement, "failed") else None
        if await self._agreements.advance(agreement, "waiting", "agreed"):
            return await self._agreements.settle(agreement)
        return None

    async def decline(self, request: str) -> bool:
        """Decline a request. False if no such request is waiting."""
        agreement = await self._agreements.get(request, "waiting")
        return agreement is not None and await self._drop(agreement, "declined")

    async def _is_possible(self, agreement: VoiceAgreement) -> bool:
        proposal = agreement.proposal
        if proposal.booking and proposal.outcome != "cancelled":
            return await changes.hold(self._business, proposal.booking) is not None
        try:
            await changes.check_unchanged(self._business, proposal)
        except AtepError as refusal:
            if refusal.code == "needs_human":
                raise
            return False
        return True

    async def _drop(self, agreement: VoiceAgreement, standing: Standing) -> bool:
        dropped = await self._agreements.advance(agreement, "waiting", standing)
        if dropped:
            await changes.release(self._business, agreement.proposal)
        return dropped
