"""The tools that reach the desk. They speak only from templates."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from offhook.business.atep.sessions import Proposal
from offhook.business.bookings import access, changes
from offhook.business.calendar import Calendar
from offhook.business.desk import Booking, Opening
from offhook.business.quotas import new_reference
from offhook.business.voice import phrasing
from offhook.business.voice.booking_state import BookingState, DeskResult
from offhook.business.voice.contact import is_same_name
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.openings import Found, Openings, Visit
from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.wanted_time import TimeReader, WantedTime, is_one_day_or_week
from offhook.business.voice.which_booking import MAX_CLUES, settle_on
from offhook.conversation.brains.tools import ToolRefused
from offhook.language.times import read_times
from offhook.language.words import plain_words
from offhook.protocols.atep.sentences import spoken_time
from offhook.protocols.atep.values import Terms
from offhook.runtime import clock

ATTEMPTS = 3
"""At naming a booking in one call: by its reference, and again by its name and day."""
BOOKINGS_PER_CALL = 3
BOOKINGS_TOLD = 3


class NeedsAPerson(Exception):
    """The request is beyond us. `why` is for staff, and has none of the caller's words."""

    def __init__(self, why: str, phrase: str | None = None) -> None:
        self.why, self.phrase = why, phrase


class OutcomeUnknown(Exception):
    """The desk has not answered a commit. Asking again could make a second booking."""


class DeskTools:
    """Each tool returns what a brain is told."""

    def __init__(self, dialogue: Dialogue, record: ReceptionRecord, matter: BookingState) -> None:
        self._dialogue, self._record, self._matter = dialogue, record, matter
        self._business = dialogue.business
        self._attempts = {"reference": ATTEMPTS, "name": ATTEMPTS}

    async def take_over_the_session(self) -> None:
        """Take over from the call's ATEP session, before any change.

        What the session held stands in for what they do not say again.
        """
        request, matter = self._record.request, self._matter
        if request.errand not in ("book", "move", "cancel") or not await matter.take_over():
            return
        held = matter.held[0].booking if matter.held else None
        if request.errand != "book" or held is None:
            await matter.release()
        elif self._record.services in ((), (held.service,)):
            service = self._business.schedule.services[held.service]
            request.services, request.party = (held.service,), service.seats
            exact, first = self._times.exactly(held.start), request.when.first
            if not first.is_timed and (not first.days or exact.days[0] in first.days):
                request.when = WantedTime((exact,))

    @property
    def _times(self) -> TimeReader:
        return TimeReader(self._business.schedule, clock.now())

    async def find_times(self) -> str:
        record, request = self._record, self._record.request
        self._require_bookable()
        if request.errand == "book" and await self._is_booked_already():
            return "They have that booking already."
        moving = request.bookings[0] if request.bookings else None
        keeps = moving and moving.provider and self._business.settings.desk.providers
        providers = request.providers or ((moving.provider or "",) if moving and keeps else ())
        openings = Openings(self._business, record.services, providers)
        if visit := await self._held_already(openings, providers):
            found = Found(visit)
        else:
            found = await openings.search(request.when)
        if not (found.visit or found.offers):
            raise NeedsAPerson("Nothing is free.", "nothing_free")
        request.found = found
        if not found.visit:
            return f"Free: {', '.join(spoken_time(each[0].start) for each in found.offers)}."
        if moving and self._changes_nothing(moving, found.visit[0]):
            return await self._stay()
        exact = self._times.exactly(found.visit[0].start)
        if exact != request.when.first and not self._dialogue.is_an_agent:
            time = spoken_time(found.visit[0].start, self._dialogue.language)
            self._dialogue.note(self._dialogue.words("first_free", time=time))
        request.when = request.when.choosing(exact)
        return f"{spoken_time(found.visit[0].start)} is free."

    def _changes_nothing(self, old: Booking, to: Opening) -> bool:
        wanted = self._record.request.providers
        is_same = (old.start, (old.service,)) == (to.start, self._record.services)
        return is_same and (not wanted or old.provider in wanted)

    async def _stay(self) -> str:
        """Ask for another time, unless they insist on the old one, or name it to spare a fee."""
        request = self._record.request
        await self._matter.release()
        request.found, request.when = None, WantedTime()
        insists = "when" in request.corrected or self._dialogue.is_an_agent
        self._record.turn.leaves = insists or request.has_fee
        request.corrected.add("when")
        self._dialogue.note(self._dialogue.words("same_time"))
        return "Their booking is at that time already."

    def _require_bookable(self) -> None:
        record, request = self._record, self._record.request
        if any(each not in self._business.schedule.services for each in record.services):
            raise NeedsAPerson("The party is too large for our tables.", "party_too_large")
        if len(request.bookings) > 1:
            raise NeedsAPerson("They want to move several bookings at once.", "cannot_do")
        for old in request.bookings:
            changes_more = record.services != (old.service,) or (
                request.providers and old.provider not in request.providers
            )
            if changes_more and not isinstance(self._business.desk, Calendar):
                raise NeedsAPerson("They want to change more than a booking's time.", "cannot_do")

    async def _is_booked_already(self) -> bool:
        """Asking again for what this call has booked must not book it twice."""
        record, wanted, dialogue = self._record, self._record.request.when, self._dialogue
        made = await self._matter.made()
        for booking in made:
            at_that_time = wanted.first == self._times.exactly(booking.start)
            if dialogue.is_an_agent:  # its name may have been heard in two ways
                again = (at_that_time or wanted.soonest) and not record.request.guest
            else:
                name = record.booked_for
                again = at_that_time and name is not None and name.text == booking.name
            if again and record.services[0] == booking.service:
                waiting = self._matter.awaits_review(booking)
                dialogue.note(phrasing.stands(dialogue, booking, waiting=waiting), whole=True)
                record.close_request()
                return True
        if len(made) + len(record.services) > BOOKINGS_PER_CALL:
            raise NeedsAPerson("They want more bookings than one call may make.", "cannot_do")
        return False

    async def _held_already(self, openings: Openings, providers: Sequence[str]) -> Visit:
        """The wanted time, if we hold it. To the desk, our own hold or old booking looks busy."""
        request, matter = self._record.request, self._matter
        start = openings.start_of(request.when.first)
        held = [each.booking for each in matter.held if each.booking]
        is_same = (
            tuple(each.service for each in held) == self._record.services
            and held[0].start == start
            and (not providers or held[0].provider in providers)
            and matter.held[0].outcome == ("rescheduled" if request.bookings else "booked")
        )
        if not is_same:
            await matter.release()
            held = []
            for provider in (providers or [""]) if start and request.bookings else ():
                moved = structs.replace(
                    request.bookings[0],
                    start=start,
                    service=self._record.services[0],
                    provider=provider or request.bookings[0].provider,
                )
                if kept := await changes.hold(self._business, moved):
                    matter.held, held = [self._propose("rescheduled", kept)], [kept]
                    break
        zone = self._business.zone
        return tuple(
            Opening(b.start.astimezone(zone), b.duration_minutes, b.provider) for b in held
        )

    async def hold(self) -> list[Terms] | None:
        """Hold what is to be read back, and return its charges. None if there is nothing."""
        request = self._record.request
        if request.errand == "cancel":
            return await self._propose_cancelling()
        assert request.found
        if not request.bookings and (
            await self._has_it_from_before(request.found.visit[0]) or await self._may_be_a_move()
        ):
            return None
        if request.bookings:
            charges = await self._hold_the_move(request.bookings[0], request.found.visit[0])
        else:
            charges = await self._hold_new(request.found.visit)
        if charges is None:
            await self._matter.release()
            self._lose_the_time()
        return charges

    async def _has_it_from_before(self, wanted: Opening) -> bool:
        """Someone who rings again about their own booking must not get a second."""
        record, desk, name = self._record, self._business.desk, self._record.booked_for
        if record.request.is_another or not (
            name and record.can_search and isinstance(desk, Calendar)
        ):
            return False
        start, service = wanted.start, record.services[0]
        then = await self._business.ask_desk(desk.between(start, start + timedelta(minutes=1)))
        theirs = [
            each
            for each in then
            if (each.start, each.service, each.contact) == (start, service, record.calling_number)
            and plain_words(each.name) == plain_words(name.text)
        ]
        if not (found := await self._matter.opened(theirs[:1], name.text)):
            return False
        await self._matter.release()
        record.in_hand = tuple(found)
        self._tell(phrasing.stands(self._dialogue, found[0]))
        return True

    async def _may_be_a_move(self) -> bool:
        """Whether they have a booking of this kind already, so that we must ask which they want.

        As always, they learn of it only by its number, its name, and a day that they have named.
        """
        record, request, name = self._record, self._record.request, self._record.booked_for
        if request.is_another or self._dialogue.is_an_agent or not (name and record.can_search):
            return False
        if request.compared_for == name.text:
            return False
        request.compared_for = name.text
        whens = (when for text in record.heard for when in read_times(text))
        days = list(filter(is_one_day_or_week, whens))[:MAX_CLUES]
        made = {each.reference for each in await self._matter.made()}
        theirs = [
            each
            for each in (await self._matter.of_the_calling_number() if days else ())
            if each.reference not in made
            and (request.party or each.service in record.services)
            and is_same_name(name.text, each.name)
            and any(self._times.names(day, each.start, by_day=True) for day in days)
        ]
        if found := await self._matter.opened(theirs[:1], name.text):
            request.may_replace, request.in_doubt = found[0], "instead"
        return bool(found)

    def _lose_the_time(self) -> None:
        """A desk may list a time that it then refuses, so it is not offered again."""
        request = self._record.request
        request.found, self._record.heard_out = None, False
        request.when = replace(request.when, lost=(*request.when.lost, request.when.first))

    async def _hold_new(self, visit: Visit) -> list[Terms] | None:
        business, record, matter = self._business, self._record, self._matter
        assert record.booked_for and record.number
        name, number = record.booked_for.text, record.number
        owner = matter.owner(name, number)
        if business.settings.healthcare and not access.is_same_person(owner, name, number):
            raise NeedsAPerson("An agent wants to book for someone other than its principal.")
        references = [each.reference for each in matter.held]
        provider = None
        for at, (service, opening) in enumerate(zip(record.services, visit, strict=True)):
            wanted = Booking(
                reference=(references[at] if at < len(references) else None) or new_reference(),
                service=service,
                start=opening.start,
                name=name,
                contact=number,
            )
            # One visit stays with one provider where it can.
            for provider in dict.fromkeys([opening.provider or provider, opening.provider]):  # noqa: B020
                asked = structs.replace(wanted, provider=provider)
                if kept := await changes.hold_new(business, owner, asked):
                    break
            else:
                return None
            matter.held[at : at + 1], provider = [self._propose("booked", kept)], kept.provider
        return []

    async def _hold_the_move(self, old: Booking, to: Opening) -> list[Terms] | None:
        business = self._business
        charge = await business.ask_desk(business.desk.terms(old, "reschedule"))
        service, provider = self._record.services[0], to.provider or old.provider
        moved = structs.replace(old, start=to.start, service=service, provider=provider)
        if (kept := await changes.hold(business, moved)) is None:
            return None
        self._matter.held = [self._propose("rescheduled", kept, charge)]
        return [charge] if charge and changes.fee_in(charge) else []

    async def _propose_cancelling(self) -> list[Terms]:
        """What they disown as soon as they hear it was misheard, so it costs nothing."""
        business, request, matter = self._business, self._record.request, self._matter
        is_pending = request.undoing and matter.awaits_review(request.bookings[0])
        if not (is_pending or changes.can_cancel(business.desk)):
            raise NeedsAPerson("They want to cancel, which the desk cannot do.")
        await matter.release()
        charges = []
        for booking in request.bookings:
            charge = None
            if not request.undoing:
                charge = await business.ask_desk(business.desk.terms(booking, "cancel"))
            matter.held.append(self._propose("cancelled", booking, charge))
            charges += [charge] if charge else []
        return charges

    def _propose(
        self, outcome: changes.Change, booking: Booking, charge: Terms | None = None
    ) -> Proposal:
        language, fee = self._dialogue.language, changes.fee_in(charge)
        return changes.propose(self._business, language, outcome, booking, fee)

    async def commit(self) -> str:
        record, request, dialogue = self._record, self._record.request, self._dialogue
        if not self._matter.held:
            raise ToolRefused("Nothing is held.")
        record.turn.consents = False
        done: list[DeskResult] = []
        try:
            for proposal in list(self._matter.held):
                if result := await self._carry_out(proposal):
                    done.append(result)
                elif done:
                    assert proposal.booking
                    dialogue.note(phrasing.about(dialogue, "not_booked", proposal.booking))
                elif proposal.outcome != "cancelled" or not request.undoing:
                    await self._matter.release()
                    self._lose_the_time()
                    return "That time has just been taken."
        finally:  # whatever became of the rest, they are told what was done
            told = phrasing.results(dialogue, done)
            dialogue.note(told, whole=True)
        self._remember(done)
        return told or "Taken out."

    async def _carry_out(self, proposal: Proposal) -> DeskResult | None:
        matter, booking, undoing = self._matter, proposal.booking, self._record.request.undoing
        assert booking
        if undoing and matter.awaits_review(booking):
            await matter.withdraw_request(booking)
            self._dialogue.note(self._dialogue.words("taken_out"))
            return None
        standing = await matter.carry_out(
            proposal, booking.name, booking.contact or "", undoing=undoing
        )
        if standing == "agreed":
            raise OutcomeUnknown
        return None if standing == "failed" else DeskResult(proposal, standing)

    def _remember(self, done: list[DeskResult]) -> None:
        record, dialogue, request = self._record, self._dialogue, self._record.request
        stand = [each.proposal for each in done if each.standing == "done"]
        record.in_hand = tuple(p.booking for p in stand if p.booking and p.outcome != "cancelled")
        record.results, record.just_done = tuple(done), not record.queued
        record.turns_since_result = 0
        if stand and self._business.texts and stand[0].booking and stand[0].booking.contact:
            dialogue.note("" if dialogue.is_an_agent else dialogue.words("text_follows"))
        record.close_request()
        if record.request.errand:  # the next of those who are coming together
            record.request.services = record.request.services or request.services
            record.request.when = request.when
            dialogue.note(dialogue.words("next_person"))

    async def find_booking(self) -> str:
        """Find the caller's own booking.

        The questions and the refusal are the same whether or not there is such a booking.
        """
        record, request, dialogue = self._record, self._record.request, self._dialogue
        if request.errand == "cancel" and not changes.can_cancel(self._business.desk):
            raise NeedsAPerson("They want to cancel, which the desk cannot do.")
        if request.errand == "look_up" and (
            held := await self._matter.unconfirmed(request.reference or "")
        ):
            return self._tell(phrasing.about(dialogue, "only_held", held))
        found = request.bookings or await (
            self._by_reference() if request.reference else self._by_name()
        )
        if not found:
            return "No booking matches."
        if request.errand == "look_up":
            record.in_hand = tuple(found[:BOOKINGS_TOLD])
            return self._tell(" ".join(phrasing.stands(dialogue, each) for each in record.in_hand))
        if len(found) > 1:
            request.candidates = tuple(found[:BOOKINGS_TOLD])
            return "They have several. Ask `which_booking`."
        settle_on(record, found)
        return f"Found, for {spoken_time(found[0].start.astimezone(self._business.zone))}."

    def _tell(self, text: str) -> str:
        self._dialogue.note(text, whole=True)
        self._matter.report("look_up", "answered", "Told how a booking stands.", done=True)
        self._record.close_request()
        return text

    async def _by_reference(self) -> list[Booking]:
        record, request = self._record, self._record.request
        healthcare = self._business.settings.healthcare
        name = record.name.text if healthcare and record.name else ""
        self._spend("reference")
        if booking := await self._matter.find(request.reference or "", name, record.number or ""):
            return [booking]
        self._say_not_found("not_found")
        if self._dialogue.known_machine:  # it would only say the same again
            record.close_request()
            return []
        request.reference = record.number = None
        record.name = None if healthcare else record.name
        request.asked.add("reference")
        self._spend("reference", 0)
        return []

    async def _by_name(self) -> list[Booking]:
        record, request = self._record, self._record.request
        clues = [each.when for each in request.clues if not each.is_new]
        is_dated = any(map(is_one_day_or_week, clues))
        if record.in_hand and (named := self._named(record.in_hand, exactly=is_dated)):
            return await self._as_they_stand(named)
        loop = asyncio.get_running_loop()
        deny_at, healthcare = (
            loop.time() + access.DENIAL_SECONDS,
            self._business.settings.healthcare,
        )
        if record.can_search and record.name and is_dated:
            self._spend("name")
            theirs = await self._matter.of_the_calling_number()
            if not healthcare:
                theirs = [each for each in theirs if is_same_name(record.name.text, each.name)]
            if found := await self._matter.opened(
                self._named(theirs, exactly=True), record.name.text
            ):
                return found
        if record.in_hand and request.errand == "move":  # the day that they named is the new one
            return await self._as_they_stand(record.in_hand)
        if healthcare:
            await asyncio.sleep(deny_at - loop.time())
        request.not_found = True
        if record.lacks_to_find() == "reference" and record.may_have_no_booking:
            request.in_doubt, request.may_be = "new_or_old", "move"
        elif record.lacks_to_find() == "reference":
            self._say_not_found("not_found_by_name")
        return []

    def _named(self, bookings: Sequence[Booking], *, exactly: bool) -> list[Booking]:
        """Those on any day that they named. A time chooses within its day, and then a service."""
        request, times = self._record.request, self._times
        clues = [each.when for each in request.clues if not each.is_new]
        found = list(bookings)
        if exactly:
            days = list(filter(is_one_day_or_week, clues))
            found = [b for b in found if any(times.names(c, b.start, by_day=True) for c in days)]
        timed = [b for b in found if any(c.clock and times.names(c, b.start) for c in clues)]
        timed_days = {times.exactly(each.start).days for each in timed}
        found = [b for b in found if b in timed or times.exactly(b.start).days not in timed_days]
        return [each for each in found if each.service in request.services] or found

    async def _as_they_stand(self, bookings: Sequence[Booking]) -> list[Booking]:
        desk, ask_desk = self._business.desk, self._business.ask_desk
        found = [await ask_desk(desk.lookup(each.reference)) for each in bookings]
        if None in found:
            self._record.in_hand = ()
        return [each for each in found if each]

    def _spend(self, way: str, attempts: int = 1) -> None:
        if not self._attempts[way]:
            raise NeedsAPerson("Their booking could not be found.")
        self._attempts[way] -= attempts

    def _say_not_found(self, phrase: str) -> None:
        request, healthcare = self._record.request, self._business.settings.healthcare
        intent = "reschedule" if request.errand == "move" else request.errand
        self._matter.report(intent or "", "not_found", "No booking matched what they gave.")
        self._dialogue.note(self._dialogue.words("neither_nor" if healthcare else phrase))
        request.not_found = True
