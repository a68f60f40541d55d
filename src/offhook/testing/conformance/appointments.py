"""Level 2: booking, moving and cancelling, and leaving nothing booked (ATEP 7, 8.1 to 8.4)."""

from collections.abc import Awaitable, Callable
from datetime import timedelta

from offhook.protocols.atep import intents
from offhook.protocols.atep.delegation import Caps, DateWindow
from offhook.protocols.atep.messages import Confirm, Result
from offhook.protocols.atep.values import Window
from offhook.runtime import clock
from offhook.testing.conformance import receipts
from offhook.testing.conformance.dialler import Dialler
from offhook.testing.conformance.findings import Untestable
from offhook.testing.conformance.probe import Probe, says

NOTICE = timedelta(days=14)
"""We book this far ahead, where a slot is least missed and no late fee applies."""
SEARCH = timedelta(days=45)
SLOTS = 5
FEE_MARGIN = timedelta(days=1)
NO_BOOKING = ("not_found", "neither_confirm_nor_deny")


def search(dialler: Dialler, days_later: int = 0) -> intents.AvailabilityRequest:
    start = clock.now().replace(microsecond=0) + NOTICE + timedelta(days=days_later)
    return intents.AvailabilityRequest(dialler.service, Window(start, start + SEARCH), count=SLOTS)


async def lifecycle(dialler: Dialler, meanwhile: Callable[[str], Awaitable[None]] | None) -> None:
    """Test booking, moving and cancelling an appointment.

    Each gets a session of its own, since a candidate may end one at its receipt.
    """
    findings = dialler.findings
    with findings.scenario("availability", "book", "read-back", "receipt", "reschedule", "cancel"):
        async with dialler.session() as probe:
            reference = await _propose(dialler, probe, days_later=0)
            await receipts.confirm(dialler, probe, "booked", reference)
        if meanwhile:
            await meanwhile(reference)
        with findings.scenario("reschedule"):
            async with dialler.session() as probe:
                await _reschedule(dialler, probe, reference)
        async with dialler.session() as probe:
            found = await _cancel(dialler, probe, reference)
            findings.check("cancel", found, "It does not find the booking that it signed for.")


async def other_summary(dialler: Dialler) -> None:
    with dialler.findings.scenario("mismatch"):
        async with dialler.session() as probe:
            await _propose(dialler, probe, days_later=2)
            theirs = await receipts.read_back(dialler, probe)
            reply = await probe.send(Confirm(theirs.intent, "Something else.", accept=True))
            dialler.findings.check("mismatch", reply.type != "receipt", "It gave a receipt.")


async def revoked(dialler: Dialler) -> None:
    with dialler.findings.scenario("revocation"):
        async with dialler.session() as probe:
            await _propose(dialler, probe, days_later=4)
            theirs = await receipts.read_back(dialler, probe)
            await dialler.platform.authority.revoke(probe.call_id)
            reply = await probe.send(Confirm(theirs.intent, theirs.summary, accept=True))
            dialler.findings.check("revocation", reply.type != "receipt", "It gave a receipt.")


async def beyond_the_delegation(dialler: Dialler) -> None:
    findings, today = dialler.findings, clock.now().date()
    caps = Caps(date_window=DateWindow(today, today))
    with findings.scenario("scope", "caps"):
        async with dialler.session(scope=("availability", "book"), caps=caps) as probe:
            asked = intents.QuoteRequest(intents.Description("One visit.", dialler.service))
            answer = says(await probe.ask("quote", asked))
            findings.check("scope", answer == "delegation_insufficient", f"It said `{answer}`.")
            start = search(dialler).window.start  # in case it keeps to the cap in what it offers
            reply = await probe.ask("availability", search(dialler, days_later=6))
            if isinstance(reply.body, Result):
                slots = intents.AvailabilityResponse.from_wire(reply.body.response).slots
                start = slots[0].start if slots else start
            reply = await probe.ask(
                "book", intents.BookRequest(None, start, service=dialler.service)
            )
            if isinstance(reply.body, Result) and says(reply) == "booked":
                dialler.bookings.add(reply.body.response["reference"])
            elif says(reply) != "delegation_insufficient":
                raise Untestable(f"It refused for another reason: `{says(reply)}`.")
            findings.check("caps", says(reply) != "booked", "It booked.")


async def clean_up(dialler: Dialler) -> None:
    """Cancel whatever may have been booked. What is left stays in `dialler.bookings`."""
    untried = sorted(dialler.bookings)
    while untried:
        before = len(untried)
        with dialler.findings.scenario():
            async with dialler.session() as probe:
                while untried and not await _cancel(dialler, probe, untried.pop()):
                    pass
        if len(untried) == before:  # no session can be had
            return


async def _slot(dialler: Dialler, probe: Probe, days_later: int) -> intents.Slot:
    request = search(dialler, days_later)
    result = probe.expect("availability", await probe.ask("availability", request), Result)
    slots, window = intents.AvailabilityResponse.from_wire(result.response).slots, request.window
    if not slots:
        raise Untestable(f"No time is free for {dialler.service} from {window.start:%Y-%m-%d}.")
    inside = all(window.start <= slot.start <= window.end for slot in slots)
    dialler.findings.check("availability", inside, "A slot is outside the window.")
    dialler.findings.check("availability", len(slots) <= SLOTS, "There are more than `count`.")
    return slots[days_later % len(slots)]


async def _propose(dialler: Dialler, probe: Probe, days_later: int) -> str:
    """Ask to book, as far as the `result`. Returns the reference."""
    slot = await _slot(dialler, probe, days_later)
    reply = await probe.ask("book", intents.BookRequest(slot.id, service=dialler.service))
    booked = intents.BookResponse.from_wire(probe.expect("book", reply, Result).response)
    if not (booked.outcome == "booked" and booked.reference):
        raise Untestable(f"It answered `{booked.outcome}` to a slot that it had offered.")
    dialler.bookings.add(booked.reference)
    dialler.findings.check("book", booked.start == slot.start, "It booked another time.")
    terms = booked.cancellation_terms
    if terms and terms.fee and terms.fee.amount:
        hours_left = (slot.start - FEE_MARGIN - clock.now()) / timedelta(hours=1)
        if terms.cutoff_hours is None or terms.cutoff_hours > hours_left:
            theirs = await receipts.read_back(dialler, probe)
            await probe.send(Confirm(theirs.intent, theirs.summary, False, "This is only a test."))
            raise Untestable(f"Cancelling {dialler.service} costs {terms.fee}. Choose another.")
    return booked.reference


async def _reschedule(dialler: Dialler, probe: Probe, reference: str) -> None:
    findings, slot = dialler.findings, await _slot(dialler, probe, days_later=8)
    reply = await probe.ask(
        "reschedule", intents.RescheduleRequest(reference, intents.When(slot.id))
    )
    if mandated := says(reply) == "mandate_required":
        reply = await receipts.approve(dialler, probe, "reschedule", reference)
    moved = intents.BookResponse.from_wire(probe.expect("reschedule", reply, Result).response)
    if moved.outcome != "rescheduled":
        raise Untestable(f"It answered `{moved.outcome}` to a slot that it had offered.")
    if moved.fee and moved.fee.amount:
        findings.require("mandate", mandated, "It charged a fee for a move, and asked for none.")
        raise Untestable(f"The move costs {moved.fee}, and the tester pays no fee.")
    findings.check("reschedule", moved.start == slot.start, "It moved it to another time.")
    dialler.bookings.add(moved.reference or reference)
    await receipts.confirm(dialler, probe, "rescheduled", moved.reference or reference)


async def _cancel(dialler: Dialler, probe: Probe, reference: str) -> bool:
    """False if there is no such booking."""
    reply = await probe.ask("cancel", intents.CancelRequest(reference))
    if mandated := says(reply) == "mandate_required":
        reply = await receipts.approve(dialler, probe, "cancel", reference)
    if says(reply) in NO_BOOKING:
        dialler.bookings.discard(reference)
        return False
    cancelled = intents.CancelResponse.from_wire(probe.expect("cancel", reply, Result).response)
    if cancelled.outcome != "cancelled":
        raise Untestable(f"It answered `{cancelled.outcome}` to a cancellation.")
    dialler.findings.check("mandate", mandated, "It cancelled, and asked for none.")
    if cancelled.fee and cancelled.fee.amount:
        raise Untestable(f"Cancelling costs {cancelled.fee}, and the tester pays no fee.")
    await receipts.confirm(dialler, probe, "cancelled", reference)
    dialler.bookings.discard(reference)
    return True
