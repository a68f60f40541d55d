"""The caller against awkward but ordinary counterparts. Their lines are model-written."""

import asyncio
from datetime import timedelta

import pytest

from offhook import Book, Cancel, Goal, Money, Reschedule
from offhook.calls.events import Pressed
from offhook.errors import UsageError
from offhook.testing.practice import PEERS
from tests.caller.voice_rig import BOT, NUMBER, PERSON, call, friday, said, says, table
from tests.support.parties import CALLER_NUMBER, yes

CODE = "Your confirmation number is 48213."
BOOKED = f"That's booked for you. {CODE}"
YES = "Yep, that's right."
DOWN = "Okay, I've got you down, let me write that in the book."


def haircut(**changes):
    day = friday().date()
    return Book("haircut", **{"earliest": day, "latest": day, **changes})


def accepted(report):
    return [text for text in said(report) if "Yes, " in text]


@pytest.mark.parametrize(
    "offer",
    [
        "Priya isn't in on Friday, but Colm has an eleven o'clock.",
        "I can do Friday at 11 AM with Colm.",
        "She's fully booked. Dr. Okafor could see you at two.",
    ],
)
async def test_another_provider_is_not_accepted(world, offer):
    peer = says(PERSON, offer, "No, sorry, she has nothing.")
    report = await call(world, peer, haircut(provider="Priya"))
    assert (report.outcomes[0].status, accepted(report)) == ("not_available", [])
    assert offer in report.outcomes[0].said


async def test_a_booking_made_with_another_provider_is_not_reported_as_ours(world):
    lines = "I have Friday at 11 AM.", "Lovely, that's booked with Colm.", "It's with Colm, yes."
    report = await call(world, says(PERSON, *lines), haircut(provider="Priya"))
    assert (report.outcomes[0].status, report.receipt) == ("unknown", None)
    assert any("please take it out" in text for text in said(report))


async def test_the_report_names_the_provider_that_was_agreed(world):
    report = await call(world, says(BOT, "I have Friday at 11 AM with Colm.", BOOKED), haircut())
    terms = report.outcomes[0].terms
    assert (terms.provider, terms.start) == ("Colm", friday(11))
    assert "with Colm" in report.receipt["summary"]


@pytest.mark.parametrize(
    "offer",
    [
        "We're full here, but our Riverside branch has seven o'clock. I can book you there?",
        "nothing here but our riverside location has seven on friday",
    ],
)
async def test_another_branch_is_not_accepted(world, offer):
    report = await call(world, says(PERSON, offer, "No, there's nothing here, sorry."))
    assert (report.outcomes[0].status, accepted(report)) == ("not_available", [])


async def test_extra_work_is_turned_down_and_the_read_back_says_so(world):
    offer = "I can do Friday at 11 AM. Would you like to add a conditioning treatment as well?"
    report = await call(world, says(BOT, offer, BOOKED), haircut())
    assert accepted(report)[0].startswith("Nothing extra")
    assert report.done and "and nothing extra" in said(report)[-2]


@pytest.mark.parametrize(
    ("cost", "fee"),
    [
        ("There is a deposit of 300 pesos.", Money(300, "MXN")),
        ("There is a deposit of 900 CHF.", Money(900, "CHF")),
        ("There is a deposit of 25 dollars a head.", Money(50, "USD")),
    ],
)
async def test_a_cost_goes_to_the_principal_in_full_and_within_max_spend(world, cost, fee):
    asked = []

    async def approver(question):
        asked.append(question.terms.fee)
        return True

    peer = says(BOT, f"Friday at 7 PM is free. {cost} Is that okay?", BOOKED)
    capped = await call(world, peer, approver=approver, max_spend=Money(40, "USD"))
    assert (capped.outcomes[0].status, asked) == ("delegation_insufficient", [])

    report = await call(world, peer, approver=approver)
    assert (asked, report.outcomes[0].terms.costs) == ([fee], (str(fee),))


async def test_an_offer_is_taken_once_they_say_that_it_costs_nothing(world):
    lines = "I have Friday at 11 AM. There may be a deposit.", "No, there's no charge.", BOOKED
    report = await call(world, says(BOT, *lines), haircut())
    assert report.done and report.outcomes[0].terms.start == friday(11)


async def test_a_cost_that_cannot_be_read_is_never_accepted(world):
    lines = "Friday at 7 PM is free, but there's a deposit to pay.", "The deposit depends, really."
    report = await call(world, says(BOT, *lines, BOOKED), approver=yes)
    assert "Is there a cost, and how much is it in all?" in said(report)
    assert (report.outcomes[0].status, accepted(report)) == ("mandate_required", [])


@pytest.mark.parametrize("noise", ["Mm-hmm.", "Yeah."])
async def test_a_noise_during_the_read_back_is_no_consent(world, noise):
    async def attend(leg):
        script = asyncio.create_task(says(PERSON, "Sure, we can do that.")(leg))
        await willing.wait()
        await asyncio.sleep(2)
        await leg.say(noise)
        await script

    def follow(event):
        if getattr(event, "text", None) == "Sure, we can do that.":
            willing.set()

    willing = asyncio.Event()
    report = await call(world, attend, on_event=follow)
    assert any(text.startswith("So that's") for text in said(report))
    assert (report.outcomes[0].status, report.receipt) == ("unknown", None)


async def test_a_yes_to_another_question_is_no_consent(world):
    report = await call(world, says(PERSON, "Sure, we can do that.", " ", "Yeah, I'm here."))
    presence = said(report).index("Hello, are you still there?")
    assert said(report)[presence + 1].startswith("So that's")
    assert (report.done, report.receipt) == (False, None)


async def test_second_thoughts_are_heard_before_we_hang_up(world):
    undo = "Oh wait, no, sorry, we're closed on Friday. I can't book that."
    report = await call(world, says(PERSON, f"{DOWN} {CODE}", "Yep.", 0.9, undo, "No, sorry."))
    assert (report.outcomes[0].status, report.receipt) == ("not_available", None)


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["Sorry, you have the wrong number.", "No, this is a garage."], "wrong_number"),
        (["Sorry, wrong number.", "Oh, yes, you have, sorry.", DOWN, "Yes."], "booked"),
        (["Sorry, we're fully booked.", "No, sorry."], "not_available"),
        (["Sorry, we're fully booked.", "Oh, I do have seven, yes.", DOWN, "Yes."], "booked"),
        (["No, we can't do that.", "No."], "failed"),
        (["Our system is down, sorry.", "No, try tomorrow."], "try_later"),
        ([DOWN, "No, wait, scratch that.", "Yes, it is, false alarm.", "Yes."], "booked"),
        ([DOWN, "No, wait, scratch that.", "Yes."], "unknown"),
        ([DOWN, "No, wait, scratch that."], "unknown"),
    ],
)
async def test_one_turn_is_not_enough_to_report_that_nothing_was_done(world, lines, status):
    report = await call(world, says(PERSON, *lines))
    assert report.outcomes[0].status == status, said(report)
    assert any(text.startswith("Just to be sure") for text in said(report))


@pytest.mark.parametrize(
    ("replies", "reference"),
    [
        (["Yes, that's right."], "DK47"),
        (["No, it's B, not D.", "Yes."], "BK47"),
        (["No, the last one is a nine, not a seven.", "Yes."], "DK49"),
        (["No.", "B as in bravo, K as in kilo, 4, 7.", "Yes."], "BK47"),
        (["Is there anything else I can help with?", "Your confirmation code is D K 4 7."], "DK47"),
        (["No.", "Your confirmation code is D K 4 7."], None),
        ([], None),
    ],
)
async def test_a_reference_is_reported_only_once_they_confirm_it(world, replies, reference):
    booked = "You are booked for Friday at 7 PM. Your confirmation code is D K 4 7."
    outcome = (await call(world, says(BOT, booked, *replies, confirms=False))).outcomes[0]
    assert (outcome.status, outcome.reference) == ("booked", reference)
    assert ("did not confirm" in outcome.summary) == (reference is None)


@pytest.mark.parametrize(
    ("code", "is_read_back"),
    [
        ("4 8 2 1", False),
        ("D as in Delta, 4, 7", False),
        ("D 4 7", True),
        ("4821. Sorry, the code is 4831", True),
    ],
)
async def test_only_a_doubtful_reference_is_read_back(world, code, is_read_back):
    report = await call(world, says(BOT, f"That's booked. Your confirmation code is {code}."))
    assert report.outcomes[0].reference
    assert any("I have the reference" in text for text in said(report)) == is_read_back


async def test_a_question_that_they_missed_is_asked_again(world):
    lines = "You are booked for Friday at 7 PM.", "How can I help you?", CODE
    assert (await call(world, says(BOT, *lines))).done


async def test_let_me_think_is_not_the_answer(world):
    peer = says(PERSON, "Sunday? Hmm, let me think.", 6, "We open at ten on Sunday.")
    report = await call(world, peer, "What time do you open on Sunday?")
    assert "We open at ten" in report.outcomes[0].summary
    assert "think" not in report.outcomes[0].summary


async def test_a_bots_bare_yes_stops_a_second_booking(world):
    caller = await world.caller(back_off_minutes=0)
    world.network.phone(NUMBER).answer_with(PEERS["yes-bot"])
    report = await caller.call(NUMBER, table())
    assert report.outcomes[0].status == "refused"
    with pytest.raises(UsageError, match=report.id):
        await caller.call(NUMBER, table())


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("Sorry, our booking system is down right now. Please try again later.", "try_later"),
        ("Sorry, you've got the wrong number, this is a private house.", "wrong_number"),
        ("Sorry, we're fully booked that night.", "not_available"),
    ],
)
async def test_the_status_says_why_not(world, line, status):
    outcome = (await call(world, says(PERSON, line))).outcomes[0]
    assert (outcome.status, outcome.said) == (status, line)


async def test_a_fact_is_shared_when_it_is_asked_for(world):
    facts = {"insurer": "Harbor Mutual", "new_patient": "yes"}
    lines = "Which insurance do you have?", "Have you been here before?", BOOKED
    report = await call(world, says(BOT, *lines), table(facts=facts))
    assert said(report)[3:5] == ["Insurer: Harbor Mutual.", "New patient: yes."]
    assert report.done


async def test_a_secret_among_the_facts_is_refused_before_dialling(world):
    with pytest.raises(UsageError, match="birth date"):
        await call(world, says(BOT), table(facts={"date_of_birth": "third of May"}))


async def test_named_answers_are_brought_back(world):
    more = {"parking": "Where can we park?", "dogs": "Are dogs allowed?"}
    lines = BOOKED, "There is a lot behind the building.", "I'm sorry, I don't know."
    report = await call(world, says(BOT, *lines), table(bring_back=more))
    assert report.outcomes[0].answers == {"parking": lines[1], "dogs": None}
    assert report.done, report.reasons


BIRTH = "And what's the date of birth?", "Sorry, I can't book it without a date of birth."


async def test_what_they_needed_is_reported(world):
    outcome = (await call(world, says(BOT, *BIRTH, BIRTH[1]))).outcomes[0]
    assert (outcome.status, outcome.needed) == ("needs_human", ("date of birth",))


async def test_the_principal_is_rung_only_if_the_task_allows_and_they_agree(world):
    rung = []

    async def principal(leg):
        rung.append(leg)
        await leg.wait(5)

    world.network.phone(CALLER_NUMBER).answer_with(principal)
    peer = says(PERSON, BIRTH[0], "Yes, please do.")
    report = await call(world, peer, table(join_principal=True))
    assert len(rung) == 1 and "took over the call" in report.outcomes[0].summary
    assert (report.outcomes[0].status, report.done) == ("unknown", False)


async def test_a_booking_is_cancelled_and_moved_by_name_and_day(world):
    done = "That's cancelled. Your cancellation number is 48213."
    goal = "Cancel my dinner reservation for Friday at 7 PM"
    report = await call(world, says(BOT, done), goal, approver=yes)
    assert "at 7:00 PM, under the name Alex Example" in said(report)[3]
    assert report.outcomes[0].status == "cancelled"

    move = Reschedule(service="haircut", booked_for=friday(15), at=friday(15) + timedelta(1))
    done = f"I've moved that from Friday at 3 PM to Saturday at 3 PM. {CODE}"
    report = await call(world, says(BOT, done), move)
    assert report.outcomes[0].terms.start == move.at and report.done


async def test_another_days_booking_is_not_cancelled(world):
    check = "I have one on Monday at 5 PM. Shall I cancel that?"
    task = Cancel(booked_for=friday())
    report = await call(world, says(BOT, check, check), task, approver=yes)
    assert not (report.done or accepted(report))


async def test_an_answer_that_does_not_count_is_still_in_the_outcome(world):
    peer = says("Hardware.", "We close at 2 PM.", "Why do you ask?")
    report = await call(world, peer, Goal("What time do you close on Saturday?"))
    assert "2 PM" in report.outcomes[0].summary and "2 PM" in report.outcomes[0].said


async def test_where_the_label_hangs_on_who_speaks_it_asks(world):
    replies = {
        "like to book": "Certainly. Your table is booked, and we look forward to welcoming you.",
        "Is that right": "Yes, that is correct.",
        "confirmation code": "I'm sorry, we do not issue codes.",
        "a person": "I'm an automated assistant.",
    }

    async def attend(leg):
        await leg.say("Thank you for calling Juniper Kitchen. How may I help?")
        while True:
            heard = getattr(await leg.next_event(), "text", "")
            leg.require_live()
            for reply in (reply for cue, reply in replies.items() if cue in heard):
                await leg.wait(1)
                await leg.say(reply)

    report = await call(world, attend)
    assert any("a person, or an automated assistant?" in text for text in said(report))
    assert (report.counterpart, report.label) == ("agent", "refused")


async def test_a_person_hears_the_request_straight_after_the_hello(world):
    report = await call(world, says("Luca's, hello?"))
    hello, request = [turn for turn in report.transcript if turn.speaker == "us"][:2]
    assert request.text.startswith("I'd like to book") and request.start - hello.end < 1


async def test_the_token_waits_for_a_sign_of_a_bot(world):
    lines = "I'm an AI assistant, and happy to help. What name is it under?", BOOKED
    report = await call(world, says("Juniper Kitchen.", *lines))
    assert [text.startswith("Dialtone") for text in said(report)[:3]] == [False, False, True]


@pytest.mark.parametrize("peer", ["menu", "voicemail"])
@pytest.mark.parametrize(("announce", "keyed"), [("auto", False), ("always", True)])
async def test_no_frame_is_keyed_into_a_menu_or_a_mailbox(world, peer, announce, keyed):
    report = await call(world, PEERS[peer], settings={"announce": announce})
    assert any(isinstance(e, Pressed) and e.keys == "#1#" for e in report.events) == keyed


async def test_is_that_a_yes_is_no_yes_to_our_read_back(world):
    report = await call(world, says(PERSON, "yeah we can do that", "sorry that a yes"))
    assert not report.done, said(report)


async def test_a_no_to_our_read_back_that_keeps_the_time_is_about_the_provider(world):
    lines = "booked for friday at 11", "no it's friday at 11 with colm", "okay it's out", "no"
    report = await call(world, says(PERSON, *lines), haircut(provider="Priya"))
    assert not report.done and any("take it out" in text for text in said(report))
