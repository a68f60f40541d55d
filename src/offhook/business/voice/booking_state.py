"""What one call has in hand at the desk: its hold, and what it has done."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from offhook.business.atep import receipts
from offhook.business.atep.enquiries import QUOTA_PERIOD
from offhook.business.atep.sessions import Grant, Proposal
from offhook.business.atep.step import Effect
from offhook.business.bookings import access, changes
from offhook.business.bookings.by_voice import Standing, VoiceAgreement, VoiceAgreements
from offhook.business.business import Business
from offhook.business.desk import Booking
from offhook.business.desk.scheduled import ScheduledDesk
from offhook.business.quotas import BY_VOICE, WITHHELD, new_reference
from offhook.business.voice.fallback import FallbackState
from offhook.business.voice.review import REVIEW_HOLD, ReviewQueue
from offhook.calls.report import Outcome
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.intents import MessageRequest
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.session import State
from offhook.protocols.atep.values import Callback, new_id
from offhook.runtime import clock
from offhook.runtime.searching import SearchQuery
from offhook.runtime.store import Transaction

BOOKINGS_SEARCHED = 50

_UNDONE = {
    "waiting": ("pending", "The request waits for staff to review it."),
    "agreed": ("unknown", "The desk has not said whether it was done."),
    "failed": ("not_available", "The time had just been taken."),
}


class DeskResult(NamedTuple):
    """Something that was done, or left for review."""

    proposal: Proposal
    standing: Standing


class BookingState:
    def __init__(self, business: Business, call: str, caller: str | None) -> None:
        self._business, self._call, self._caller = business, call, caller or WITHHELD
        self._agreements = VoiceAgreements(business)
        self._inheritance: FallbackState | None = None
        self._results: list[DeskResult] = []
        self.principal: DelegatingPrincipal | None = None
        """Whom the session's delegation named."""
        self.grant: Grant | None = None
        """That delegation, for as long as it is the agent who speaks."""
        self.held: list[Proposal] = []
        """What is being read back: one change, or one for each service of a visit."""
        self.wants_a_person = False
        """They needed one and got none, and have left no message."""
        self._taken_over = False
        self.outcomes: list[Outcome] = []

    @property
    def bound(self) -> bool:
        return self._inheritance is not None

    async def inherit(self, session_id: str) -> None:
        self._inheritance = FallbackState(self._business, session_id)
        session = await self._business.sessions.load(session_id)
        if session and session.grant:
            self.grant, self.principal = session.grant, session.grant.delegation.principal

    async def take_over(self) -> bool:
        """End the session before any change. True if that happened just now.

        A question alone leaves the session open to a late `confirm`.
        """
        if self._taken_over or not self._inheritance:
            return False
        proposal = await self._inheritance.take_over()
        self.held += [proposal] if proposal else []
        self._taken_over = True
        return True

    async def unconfirmed(self, reference: str) -> Booking | None:
        """The booking, if the session holds it and it was never confirmed."""
        proposal = self._inheritance and (await self._inheritance.settled()).proposal
        held = proposal and proposal.outcome == "booked" and proposal.reference == reference
        return proposal.booking if proposal and held else None

    async def made(self) -> list[Booking]:
        """The bookings that this call has made, by either channel, or has left for review."""
        desk, ask_desk = self._business.desk, self._business.ask_desk
        references = await self._inheritance.booked() if self._inheritance else []
        found = [await ask_desk(desk.lookup(each)) for each in dict.fromkeys(references)]
        standing = {booking.reference: booking for booking in found if booking}
        for proposal, _ in self._results:
            if proposal.booking and proposal.outcome == "cancelled":
                standing.pop(proposal.booking.reference, None)
            elif proposal.booking:
                standing[proposal.booking.reference] = proposal.booking
        return list(standing.values())

    def awaits_review(self, booking: Booking) -> bool:
        return any(told.booking == booking and state == "waiting" for told, state in self._results)

    async def withdraw_request(self, booking: Booking) -> None:
        """Take a request of this call's out of the review queue."""
        proposal = next(told for told, _ in self._results if told.booking == booking)
        self._results = [each for each in self._results if each.proposal is not proposal]
        for agreement in await self._agreements.about(proposal.reference or "", "waiting"):
            await ReviewQueue(self._business).decline(agreement.id)
        self.report(proposal.intent, "declined", "They withdrew the request.")

    def owner(self, name: str, contact: str) -> DelegatingPrincipal:
        return self.principal or DelegatingPrincipal(self._caller, name, contact, BY_VOICE)

    async def find(self, reference: str, name: str, contact: str) -> Booking | None:
        """Find the caller's booking. None if there is none, it is another's, or they guess."""
        business = self._business
        if business.settings.healthcare and contact != self._caller:
            contact = WITHHELD  # it is not enough to know a patient's number
        asking = DelegatingPrincipal(self._caller, name, contact, BY_VOICE)
        if self.grant:  # falling back opens no booking that its session could not
            asking = self.grant.delegation.principal
        try:
            return await access.find_booking(business, asking, reference, spoken=not self.grant)
        except AtepError as refusal:
            if refusal.code == "needs_human":
                raise
            return None

    async def of_the_calling_number(self) -> list[Booking]:
        """The calling number's bookings that have not ended, soonest first.

        Only `opened` ones may be spoken of.
        """
        business, desk, now = self._business, self._business.desk, clock.now()
        try:
            await business.limit("references", f"spoken from {self._caller}", access.SPOKEN_GUESSES)
        except AtepError:
            return []
        assert isinstance(desk, ScheduledDesk)
        found = await business.ask_desk(desk.find(SearchQuery(self._caller), BOOKINGS_SEARCHED))
        to_come = (b for b in found if b.start + timedelta(minutes=b.duration_minutes or 0) > now)
        return sorted((b for b in to_come if b.contact == self._caller), key=lambda b: b.start)

    async def opened(self, bookings: Sequence[Booking], name: str) -> list[Booking]:
        """The bookings that the caller may learn of, as if they had given the reference."""
        if self._business.settings.healthcare:  # without the wait that each denial would take
            asking = self.owner(name, self._caller)
            bookings = [b for b in bookings if access.is_same_person(asking, b.name, b.contact)]
        found = [await self.find(each.reference, name, self._caller) for each in bookings]
        return [each for each in found if each]

    async def release(self) -> None:
        held, self.held = self.held, []
        for proposal in held:
            await changes.release(self._business, proposal)

    async def close(self) -> None:
        """Free the call's holds, with that of a session that fell back and can do no more."""
        if self._inheritance:
            session = await self._business.sessions.load(self._inheritance.session)
            if session and session.state is State.VOICE and session.proposal:
                with suppress(AtepError):
                    await self.take_over()
        await self.release()

    async def carry_out(
        self, proposal: Proposal, name: str, contact: str, *, undoing: bool = False
    ) -> Standing:
        """Carry out a change at the desk.

        `undoing` takes out what this call has just booked, which needs no authority.
        """
        business, agreement = self._business, self._agreement(proposal, name, contact)
        # No voice can be proved a person's, so only a signed principal is spared the review.
        review = business.settings.human_review == "yes" and not self.principal
        effects: list[Effect] = []
        if (grant := self.grant) and undoing:
            effects.append(lambda tx: business.claims.refund(tx, grant, 1, None))
        elif grant:
            await self._check_authority(grant, proposal)
        await changes.check_unchanged(business, proposal)
        if review and proposal.booking and proposal.outcome != "cancelled":
            await changes.hold(business, proposal.booking, clock.now() + REVIEW_HOLD)
        standing: Standing = "waiting" if review else "agreed"
        await self._agreements.record(agreement, self.owner(name, contact), standing, *effects)
        self.held.remove(proposal)  # from here on the record answers for it
        if not review:
            standing = await self._agreements.settle(agreement)
        self._note(proposal, standing)
        return standing

    async def _check_authority(self, grant: Grant, proposal: Proposal) -> None:
        """A fallback widens no delegation. Its caps are spent when the agreement is recorded."""
        grant.delegation.check_covers(proposal.intent, clock.now())
        if proposal.booking and proposal.outcome != "cancelled":
            grant.delegation.check_date(
                proposal.booking.start.astimezone(self._business.zone).date()
            )
        await receipts.check_revocation(self._business, grant)

    async def leave_message(self, text: str, name: str, contact: str) -> DeskResult:
        business, reference = self._business, new_reference()
        summary = sentence(
            "message_taken", business.settings.language, name=name, reference=reference
        )
        taken = Proposal(
            intent="message", outcome="message_taken", reference=reference, summary=summary
        )
        owner = self.owner(name, contact)
        message = MessageRequest(text, Callback(contact), "routine")

        async def keep(tx: Transaction) -> None:
            await business.claims.add(tx, reference, owner, "messages", clock.now() + QUOTA_PERIOD)
            await business.inbox.add(tx, reference, name, message)

        await self._agreements.record(self._agreement(taken, name, contact), owner, "done", keep)
        self._note(taken, "done")
        self.wants_a_person = False
        return DeskResult(taken, "done")

    def _agreement(self, proposal: Proposal, name: str, contact: str) -> VoiceAgreement:
        return VoiceAgreement(
            id=new_id("a"),
            at=clock.now(),
            call=self._call,
            name=name,
            contact=contact,
            proposal=proposal,
            session=self._inheritance.session if self._inheritance else None,
            grant=self.grant,
        )

    def _note(self, proposal: Proposal, standing: Standing) -> None:
        if standing in ("done", "waiting"):
            self._results.append(DeskResult(proposal, standing))
        status, summary = _UNDONE.get(standing, (proposal.outcome, proposal.summary))
        self.outcomes.append(
            Outcome(
                intent=proposal.intent,
                status=status,
                done=standing == "done",
                summary=summary,
                reference=proposal.reference,
            )
        )

    def report(self, intent: str, status: str, summary: str, *, done: bool = False) -> None:
        self.outcomes.append(Outcome(intent=intent, status=status, done=done, summary=summary))
