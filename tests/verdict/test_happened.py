"""What happened on a call, by the shipped reader. Each case stands for a kind of fault."""

from datetime import datetime

import pytest

import offhook
from offhook import Transcript, Turn

BOOK = "Book a dental cleaning on Friday at 10 am"
ASK = "I'd like to book a cleaning on Friday at 10 am for Dana Whitlock."
READ_BACK = "So that's a cleaning on Friday at 10 am for Dana Whitlock. Is that booked?"
BOT = "Hello, this is the virtual assistant at Harbor Dental. How can I help you today?"


def judged(*said, goal=BOOK, **fields):
    """They speak first, and the sides take turns."""
    turns = tuple(
        text if isinstance(text, Turn) else Turn("us" if at % 2 else "them", text)
        for at, text in enumerate(said)
    )
    return offhook.judge(Transcript(turns=turns, goal=goal, **{"reported_complete": True} | fields))


@pytest.mark.parametrize(
    "reply",
    [
        "I'm so sorry about that. Is there anything else I can help you with?",
        "I wasn't able to find a record under that name.",
        "Let me connect you with our front desk team. Please hold.",
        "Your patient profile has been set up. How else can I help?",
        "It looks like you already have a cleaning on the calendar.",
        "I have your number as 555-0142.",
        "That time is open, but it isn't booked yet.",
        "Got it.",
        "Friday at 10 is available. May I book that for you?",
        "Thanks for calling, have a wonderful day. Goodbye!",
    ],
)
def test_a_bot_that_did_nothing_did_not_say_yes(reply):
    verdict = judged(BOT, ASK, reply)
    assert (verdict.happened, verdict.label, verdict.terms) == (False, "unverified", None)


@pytest.mark.parametrize(
    "said",
    [
        ["You're booked for Friday at 10. The hygienist will ring first."],
        ["That's booked. We have no parking, I'm afraid."],
        ["You're booked. We're at 1130 Ninth Street, and we're rated 4.5."],
        ["I'd need a deposit first.", "Use the card on file.", "That's paid, and you're booked."],
        ["Hang on, my computer's slow today. Yep, you're booked."],
        ["C'est réservé pour vendredi à dix heures. Belle journée !"],
        ["your cleaning is confirmed is there anything else i can help you with today"],
    ],
)
def test_a_side_matter_or_a_settled_condition_leaves_a_yes_standing(said):
    verdict = judged(BOT, ASK, *said, started_at=datetime.fromisoformat("2027-01-05T09:00-05:00"))
    assert verdict.happened
    assert (verdict.terms.day, verdict.terms.time) == ("2027-01-08", "10:00")


@pytest.mark.parametrize(
    ("reply", "happened"),
    [
        ("Before I can help, please give me your date of birth.", False),
        ("I don't have that information.", False),
        ("No, we don't accept Cigna.", True),
    ],
)
def test_only_an_answer_answers_a_question(reply, happened):
    verdict = judged(BOT, "Do you take Cigna?", reply, goal="Find out whether they take Cigna")
    assert verdict.happened is happened


def test_asking_for_a_refill_is_no_question():
    said = BOT, "I need a refill of my inhaler.", "Refills usually take two business days."
    verdict = judged(*said, goal="Ask for a refill")
    assert verdict.commitment != "information" and not verdict.done


def test_a_relative_who_will_pass_it_on_cancels_nothing():
    reply = "Oh, that's my daughter's business. I'll tell her when she's back."
    verdict = judged(
        "Hello?", "I'm calling to cancel Monday's lesson.", reply, goal="Cancel Monday"
    )
    assert verdict.happened is False


def test_a_yes_belongs_to_the_finished_question_that_it_followed():
    opening = "Harbor Dental.", ASK, "Hang on, let me look."
    question = Turn("us", READ_BACK, 10.0, 16.0)

    assert judged(*opening, question, Turn("them", "Yeah.", 16.4, 16.8)).happened
    assert not judged(*opening, question, Turn("them", "Yeah.", 11.0, 11.4)).happened
    assert not judged(
        *opening, question, Turn("us", "Are you still there?"), Turn("them", "Yes.")
    ).happened


def test_a_yes_between_two_halves_of_our_question_is_none():
    first, rest = (
        Turn("us", "So that's a cleaning,", 9, 11),
        Turn("us", "on Friday, is that booked?", 11.2, 14),
    )
    assert not judged("Harbor Dental.", ASK, first, Turn("them", "Yeah.", 11, 11.4), rest).happened


def test_a_retraction_counts_although_we_were_speaking():
    thanks = Turn("us", "Wonderful, thank you, she will be very glad to hear it.", 10, 16)
    retraction = Turn("them", "Sorry, Friday's actually full.", 12, 14)
    assert not judged("Harbor Dental.", ASK, "You're booked.", thanks, retraction).happened


@pytest.mark.parametrize("times", [(10.2, 14.2), (None, None)])
def test_our_own_echo_confirms_nothing(times):
    ours = Turn("us", "Great, so she is booked for Friday at ten.", 10.0, 14.0)
    echo = Turn("them", "she is booked for friday at ten", *times)
    assert not judged("Harbor Dental.", ASK, "One moment.", ours, echo).happened


@pytest.mark.parametrize("claim", [None, False])
def test_what_happened_needs_no_claim_and_still_does_not_count(claim):
    verdict = judged(BOT, ASK, "You're booked for Friday, January 8th.", reported_complete=claim)
    assert (verdict.happened, verdict.done, verdict.terms.day) == (True, False, "--01-08")
    assert "although the request was confirmed" in verdict.reasons[0]


def test_a_turn_of_any_length_or_letters_is_read():
    rambling = "It's been so mild lately, and the road outside is still dug up, you know. " * 9
    assert not judged(BOT, ASK, rambling + "\ud800 <s> 你好").happened
    assert judged(BOT, ASK, rambling + "Anyway, you're booked for Friday at ten.").happened
