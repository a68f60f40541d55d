"""Receptionists, bots and menus that word things in their own ways. The lines are model-written."""

from datetime import timedelta

import pytest

from offhook import Book, Cancel
from offhook.calls.events import Pressed
from tests.caller.voice_rig import BOT, PERSON, call, friday, said, says, table
from tests.support.parties import yes

CODE = "Your confirmation number is 48213."
MENU = "Thank you for calling Juniper Kitchen. For reservations, press 1. For hours, press 2."
READ_BACK = "That is a table for 2 on Friday at {} PM. {}To confirm, press 1. To go back, press 2."


def evening():
    return Book("table", party=2, earliest=friday(18), latest=friday(21))


def pressed(report):
    return [e.keys for e in report.events if isinstance(e, Pressed) and e.speaker == "us"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Indoor or outdoor seating?", "Are you celebrating anything?", f"All set. {CODE}"],
        ["Is the number you're calling from okay?", "Would you like a text?", f"Booked. {CODE}"],
        [f"You're all set for 7 on Friday. {CODE}"],
        ["Great, you're on the books.", CODE],
        ["You're booked. Your phone number?", "Oh, and we don't take checks.", f"Yes. {CODE}"],
        [f"There's no fee or deposit. You're booked. {CODE}"],
    ],
)
async def test_a_booking_is_followed_to_its_end(world, lines):
    report = await call(world, says(BOT, *lines))
    assert (report.done, report.outcomes[0].reference) == (True, "48213"), report.transcript
    assert not any(text.startswith("Sorry") for text in said(report))


async def test_a_booking_is_followed_as_whisper_wrote_it(world):
    peer = says(
        BOT,
        "Check up Tuesday January 5 at 9am for Alex Example. Is that right?",
        "That's booked for Tuesday, January 5 at 9am. Your references are Y4C as in Charlie 6, "
        "M as in Mike, YK, anything else.",
    )
    report = await call(world, peer, Book("check-up"))
    assert (report.outcomes[0].status, report.label) == ("booked", "agent_asserted")


@pytest.mark.parametrize(("day", "done"), [("Friday", True), ("this Friday", False)])
async def test_their_friday_is_the_one_that_we_asked_for(world, day, done):
    peer = says(BOT, f"You're booked for {day} at 7 PM. {CODE}")
    assert (await call(world, peer, table(at=friday() + timedelta(14)))).done is done


@pytest.mark.parametrize(
    ("offer", "time"),
    [
        ("I don't have anything at 6, the earliest I could do is 7:30.", "7:30 PM"),
        ("Six thirty is already spoken for. Eight is open.", "8:00 PM"),
    ],
)
async def test_an_offer_is_heard_beside_a_refusal(world, offer, time):
    report = await call(world, says(BOT, offer, f"Booked. {CODE}"), evening())
    assert report.done and time in report.outcomes[0].summary


@pytest.mark.parametrize(
    "lines",
    [
        ["We're slammed, but I can put you on the waitlist.", "I've got you down.", "Yes."],
        ["Oh, we're all booked up then."],
        ["I've got you down. Oh no, scratch that, it's double booked. We're full.", "No."],
        ["We don't have 7, I could do 7:30 though?", "Okay, sorry about that.", "No."],
    ],
)
async def test_a_no_in_other_words_is_a_no(world, lines):
    report = await call(world, says("Juniper Kitchen, this is Maria.", *lines))
    assert (report.outcomes[0].status, report.receipt) == ("not_available", None)


@pytest.mark.parametrize("reference", ["4VYNV6PA", "4VYNV6PY", "A4VYNV6P"])
async def test_an_echo_of_our_reference_proves_no_cancellation(world, reference):
    echo = f"That's cancelled. Your reference is {' '.join(reference)}. Anything else?"
    report = await call(world, says(BOT, echo), Cancel(reference), approver=yes)
    assert report.outcomes[0].status == "refused"


async def test_no_second_booking_is_asked_for(world):
    known = "I already have a reservation under that name for Friday at 7. Do you want another?"
    report = await call(world, says(BOT, known, f"Booked. {CODE}"))
    assert report.outcomes[0].status == "unknown" and "keep that one" in said(report)[-2]


async def test_no_receipt_says_booked_where_the_judge_heard_a_condition(world):
    lines = "I've got you down, as long as the other party cancels.", "Yes.", "No."
    report = await call(world, says(PERSON, *lines))
    assert (report.done, report.receipt) == (False, None)


async def test_what_they_said_was_booked_is_not_reported_as_unavailable(world):
    doubt = "Hmm, I'm not sure, I couldn't tell you."
    report = await call(world, says(PERSON, "You're booked.", doubt, doubt, doubt))
    assert report.outcomes[0].status == "unknown"


@pytest.mark.parametrize(
    "terms",
    [
        "There's a no-show fee.",
        "There's no charge to book, though a late fee applies.",
        "It's ninety-five per person.",
        "We take a card to hold the table.",
        "If you don't come you would forfeit what you put down.",
    ],
)
async def test_a_cost_in_other_words_waits_for_the_principal(world, terms):
    report = await call(world, says(BOT, f"Friday at 7 PM is open. {terms} Shall I book it?"))
    assert report.outcomes[0].status == "mandate_required"
    assert not any(text.startswith("Yes") for text in said(report))


@pytest.mark.parametrize(
    ("hour", "terms", "confirms"), [(7, "", True), (9, "", False), (7, "The fee is $5. ", False)]
)
async def test_a_menu_is_told_to_confirm_only_what_we_asked_for(world, hour, terms, confirms):
    lines = "Please enter the number of guests.", READ_BACK.format(hour, terms), f"Booked. {CODE}"
    report = await call(world, says(MENU, *lines), table())
    assert pressed(report)[:2] == ["1", "2"]
    assert ("1" in pressed(report)[2:]) is confirms


async def test_a_menus_cancellation_fee_waits_for_the_principal(world):
    async def only_if_free(question):
        return question.terms.fee is None

    menu = "Late changes cost $30. To cancel your booking, press 1. For our hours, press 2."
    report = await call(world, says(menu), Cancel("48213"), approver=only_if_free)
    assert (report.outcomes[0].status, pressed(report)) == ("mandate_required", [])
