"""Booking, moving, cancelling and looking up, one question at a time."""

from datetime import datetime

from msgspec import structs

from offhook.business.atep.sessions import Proposal
from offhook.business.bookings import access, changes
from offhook.business.bookings.by_voice import Standing
from offhook.business.desk import Booking
from offhook.business.quotas import REFERENCE_LENGTH, new_reference
from offhook.business.voice import phrasing, reading
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.dialogue import ChangedSubject, Dialogue, ForAPerson, Parting
from offhook.business.voice.reading import PHRASES
from offhook.business.voice.request import HeardRequest
from offhook.business.voice.scheduling import ROUNDS, Scheduling
from offhook.conversation.answers import read_consent
from offhook.protocols.atep.values import Terms

ATTEMPTS = 3
"""At naming a booking, in one call."""
BOOKINGS_PER_CALL = 3
SERVICES_NAMED = 5


class Bookings:
    def __init__(self, dialogue: Dialogue, matter: BookingState) -> None:
        self._dialogue, self._matter, self._business = dialogue, matter, dialogue.business
        self._schedule = dialogue.business.schedule
        self._attempts = ATTEMPTS

    async def book(self, text: str) -> None:
        dialogue, matter = self._dialogue, self._matter
        await matter.take_over()
        wish = self._wish(text)
        for _ in range(ROUNDS):
            made = await matter.made()
            if not (same := self._asked_again(made, wish)):
                service = await self._service(wish)
                same = self._asked_again(made, wish)  # their answer may have named a time
            if same:
                phrasing.stands(dialogue, same, waiting=matter.awaits_review(same))
                return
            if len(made) >= BOOKINGS_PER_CALL:
                break
            proposal = await self._hold(service, wish)
            if (
                proposal
                and await self._read_back(proposal, wish)
                and await self._carry_out(proposal)
            ):
                return
        raise ForAPerson

    async def move(self, text: str) -> None:
        business, matter = self._business, self._matter
        await matter.take_over()
        await matter.release()
        booking = await self._just_made(text) or await self._find("reschedule", text)
        wish = self._wish(text)
        if wish.clock and not wish.day and "amends" in PHRASES.hears(text):
            wish.day = booking.start.astimezone(self._schedule.zone).date()
        if wish.start(self._schedule) == booking.start:  # they named it by its present time
            wish.forget_time()
        charge = await business.ask_desk(business.desk.terms(booking, "reschedule"))
        fee = changes.fee_in(charge)

        async def hold(start: datetime) -> bool:
            if held := await changes.hold(business, structs.replace(booking, start=start)):
                language = self._dialogue.language
                matter.held = changes.propose(business, language, "rescheduled", held, fee)
            return held is not None

        for _ in range(ROUNDS):
            await Scheduling(self._dialogue, wish, booking.service, booking).choose(hold)
            proposal = matter.held
            assert proposal
            if fee:
                await self._accept(proposal, charge)
            if (fee or await self._read_back(proposal, wish)) and await self._carry_out(proposal):
                return
        raise ForAPerson

    async def cancel(self, text: str) -> None:
        business = self._business
        if not changes.can_cancel(business.desk):
            raise ForAPerson
        await self._matter.take_over()
        booking = await self._find("cancel", text)
        charge = await business.ask_desk(business.desk.terms(booking, "cancel"))
        fee = changes.fee_in(charge)
        proposal = changes.propose(business, self._dialogue.language, "cancelled", booking, fee)
        if charge or not self._dialogue.compressed:
            await self._accept(proposal, charge)
        await self._carry_out(proposal)

    async def undo(self, booked: Proposal, standing: Standing) -> None:
        """What they disown as soon as they hear it was misheard, so taking it out costs nothing."""
        dialogue = self._dialogue
        assert booked.booking
        if standing == "waiting":
            await self._matter.withdraw_request()
            dialogue.note(dialogue.words("taken_out"))
            return
        if not changes.can_cancel(self._business.desk):
            raise ForAPerson
        undoing = changes.propose(
            self._business, dialogue.language, "cancelled", booked.booking, None
        )
        if dialogue.mode == "person":
            await self._accept(undoing, None)
        await self._carry_out(undoing, undoing=True)

    async def look_up(self, text: str) -> None:
        if held := await self._matter.unconfirmed(reading.read_reference(text) or ""):
            phrasing.only_held(self._dialogue, held)
        else:
            phrasing.stands(self._dialogue, await self._find("look_up", text))
        self._matter.report("look_up", "answered", "Told how a booking stands.", done=True)

    async def _just_made(self, text: str) -> Booking | None:
        """The "it" of "make it eleven" is what this call has booked."""
        if "amends" not in PHRASES.hears(text) or reading.read_reference(text):
            return None
        made = [each for each in await self._matter.made() if not self._matter.awaits_review(each)]
        return made[-1] if made else None

    def _wish(self, text: str) -> HeardRequest:
        """What the session held stands in for whatever they do not say again."""
        wish, held = HeardRequest(), self._matter.held
        wish.hear(text, self._schedule)
        if held and held.booking and wish.service in (None, held.booking.service):
            seats = self._schedule.services[held.booking.service].seats
            wish.service, wish.party = held.booking.service, wish.party or seats
            start = held.booking.start.astimezone(self._schedule.zone)
            if wish.clock is None and wish.day in (None, start.date()) and not wish.part:
                wish.settle_on(start)
        return wish

    async def _service(self, wish: HeardRequest) -> str:
        dialogue, services = self._dialogue, self._schedule.services

        def hear(text: str) -> bool | None:
            wish.hear(text, self._schedule, asked="party")
            return bool(wish.party or wish.service) or None

        if self._schedule.settings.tables:
            if wish.party is None:
                await dialogue.ask(dialogue.words("ask_party"), hear)
            if wish.table not in services:
                dialogue.note(dialogue.words("party_too_large"))
                raise ForAPerson
            return wish.table
        if not services:
            raise ForAPerson
        if wish.service is None and len(services) > 1:
            names = dialogue.words("or").join([s.name for s in services.values()][:SERVICES_NAMED])
            await dialogue.ask(dialogue.words("ask_service", services=names), hear)
        wish.service = wish.service or next(iter(services))
        return wish.service

    def _asked_again(self, made: list[Booking], wish: HeardRequest) -> Booking | None:
        """Asking again for what this call has booked must not book it twice."""
        start, dialogue = wish.start(self._schedule), self._dialogue
        service = wish.table if wish.party else wish.service
        for booking in made:
            if dialogue.mode == "person":
                again = (start, dialogue.name) == (booking.start, booking.name)
            else:  # its name may have been heard in two ways
                again = start == booking.start or wish.earliest
            if again and service in (None, booking.service):
                return booking
        return None

    async def _hold(self, service: str, wish: HeardRequest) -> Proposal | None:
        dialogue, matter, business = self._dialogue, self._matter, self._business
        held = matter.held.booking if matter.held and matter.held.outcome == "booked" else None
        if not (held and (held.service, held.start) == (service, wish.start(self._schedule))):
            await matter.release()
            scheduling = Scheduling(dialogue, wish, service, None)
            start = await scheduling.choose(scheduling.is_open)
            held = Booking(reference=new_reference(), service=service, start=start, name="")
        name, contact = await dialogue.ask_name(), await dialogue.ask_number()
        owner = matter.owner(name, contact)
        if business.settings.healthcare and not access.is_same_person(owner, name, contact):
            raise ForAPerson
        kept = await changes.hold_new(
            business, owner, structs.replace(held, name=name, contact=contact)
        )
        language = dialogue.language
        matter.held = changes.propose(business, language, "booked", kept, None) if kept else None
        return matter.held

    async def _read_back(self, proposal: Proposal, wish: HeardRequest) -> bool:
        """False if they corrected anything. A DIALTONE agent gets its read-back with the result."""
        dialogue = self._dialogue
        if dialogue.compressed:
            return True
        before = (structs.replace(wish), dialogue.name, dialogue.number)

        def corrected(text: str) -> bool:
            wish.hear(text, self._schedule)
            return (wish, dialogue.name, dialogue.number) != before

        def verdict(text: str) -> str | None:
            if corrected(text):
                return "corrected"
            agreed = read_consent(text)
            if not agreed and self._forget_what_is_wrong(text, wish):
                return "corrected"
            return None if agreed is None else "yes" if agreed else "no"

        answer = await dialogue.ask(phrasing.read_back(dialogue, proposal), verdict)
        if answer == "no":
            await dialogue.ask(
                dialogue.words("ask_what_is_wrong"),
                lambda text: corrected(text) or self._forget_what_is_wrong(text, wish) or None,
            )
        return answer == "yes"

    def _forget_what_is_wrong(self, text: str, wish: HeardRequest) -> bool:
        cues, dialogue = PHRASES.hears(text), self._dialogue
        if "wrong_name" in cues:
            dialogue.name = None
        elif "wrong_service" in cues:
            wish.service = wish.party = None
        elif "wrong_number" in cues:
            dialogue.number = None
        elif "wrong_time" in cues:
            wish.forget_time()
        else:
            return False
        return True

    async def _accept(self, proposal: Proposal, charge: Terms | None) -> None:
        dialogue = self._dialogue
        terms = phrasing.terms(dialogue, proposal, charge)
        if not await dialogue.agrees(terms, dialogue.words(f"ask_{proposal.intent}")):
            self._matter.report(proposal.intent, "declined", "They did not accept the terms.")
            dialogue.note(dialogue.words("left_as_it_is"))
            raise ChangedSubject

    async def _carry_out(self, proposal: Proposal, *, undoing: bool = False) -> bool:
        """False if the time has gone since it was held."""
        dialogue, booking = self._dialogue, proposal.booking
        assert booking
        standing = await self._matter.carry_out(
            proposal, booking.name, booking.contact or "", undoing=undoing
        )
        if standing == "agreed":  # asking again could make a second booking
            dialogue.note(dialogue.words("outcome_unknown"))
            raise Parting
        if standing != "failed":
            phrasing.result(dialogue, proposal, standing)
        return standing != "failed"

    async def _find(self, intent: str, text: str) -> Booking:
        """The questions and the refusal are the same whether or not there is such a booking."""
        dialogue, healthcare = self._dialogue, self._business.settings.healthcare
        reference = reading.read_reference(text)
        while self._attempts:
            reference = reference or await dialogue.ask(
                dialogue.words("ask_reference"),
                lambda said: reading.read_reference(said, asked=True),
                _is_part_of_a_reference,
            )
            number = await dialogue.ask_number("ask_booked_number")
            name = await dialogue.ask_name() if healthcare else ""
            if booking := await self._matter.find(reference, name, number):
                return booking
            self._attempts -= 1
            self._matter.report(intent, "not_found", "No booking matched what they gave.")
            dialogue.note(dialogue.words("neither_nor" if healthcare else "not_found"))
            if dialogue.known_machine:  # it would only say the same again
                raise ChangedSubject
            reference = dialogue.number = None
            dialogue.name = None if healthcare else dialogue.name
        raise ForAPerson


def _is_part_of_a_reference(text: str) -> bool:
    return 0 < len(reading.read_reference(text, asked=True) or "") < REFERENCE_LENGTH
