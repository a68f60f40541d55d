"""The record of a request, given readings that are right, so that only its own rules are tested."""

from datetime import date

import pytest

from offhook.language.acts import Reading, Sign
from offhook.language.request import RequestRecord

GOAL = "Book a table for two on Friday at 7 pm"
TUESDAY = date(2027, 1, 5)


def after(*lines, goal=GOAL, commitment="booking", today=TUESDAY):
    """Each line is `C|B acts | words`. The goal is met from a `done` until an `undo`."""
    record, met = RequestRecord(goal, commitment, today), 0.0
    for turn, line in enumerate(lines):
        labels, _, text = line.partition(" | ")
        speaker, *acts = labels.split()
        met = 1.0 if "done" in acts else 0.0 if "undo" in acts else met
        reading = Reading({act: Sign(text.split(". ")[0], 1.0) for act in acts}, met)
        record.hear(turn, "caller" if speaker == "C" else "business", text, reading)
    return record


def agreed(record):
    terms = record.agreed
    return terms.day.written(TUESDAY), f"{terms.time.candidates[0]:%H:%M}", terms.party


@pytest.mark.parametrize(
    ("lines", "terms"),
    [
        (["B done | You're booked."], ("2027-01-08", "19:00", 2)),
        (
            ["B no offer | Seven's gone. I have 7:45.", "C yes | Fine.", "B done | Booked."],
            ("2027-01-08", "19:45", 2),
        ),
        (
            ["B offer | I have 5:30, 6 or 9:15.", "C yes | The last one.", "B done | Booked."],
            ("2027-01-08", "21:15", 2),
        ),
        (
            ["B offer | Saturday at 6 or Sunday at 8?", "C yes | Sunday.", "B done | Booked."],
            ("2027-01-10", "20:00", 2),
        ),
        (
            ["B check | Two at 7?", "C no tell | No, for four people.", "B done | Booked."],
            ("2027-01-08", "19:00", 4),
        ),
        (
            ["B ask_birth | Birth date?", "C side_tell | March 3rd.", "B done | Booked."],
            ("2027-01-08", "19:00", 2),
        ),
        (["B done side_tell | You're booked. We close at 10 pm."], ("2027-01-08", "19:00", 2)),
        (["B done | Booked for 7, so come by 6:45 pm."], ("2027-01-08", "19:00", 2)),
        (["B done | You're booked. Get here at 6:45."], ("2027-01-08", "19:00", 2)),
        (["B done | Booked for two people. Arrive by 6:40."], ("2027-01-08", "19:00", 2)),
        (
            [
                "B offer | Friday at 5 pm or Sunday at 9 am?",
                "C yes | The Sunday one.",
                "B done | Done.",
            ],
            ("2027-01-10", "09:00", 2),
        ),
        (["B done more | booked anything else for you today"], ("2027-01-08", "19:00", 2)),
        (
            ["B done | Booked for Saturday.", "C yes tell | Saturday is fine too."],
            ("2027-01-09", "19:00", 2),
        ),
    ],
)
def test_the_terms_are_those_that_were_agreed_and_not_those_first_asked(lines, terms):
    assert agreed(after(*lines)) == terms


@pytest.mark.parametrize(
    ("lines", "item"),
    [
        (["B done | You're booked for tomorrow."], "day"),
        (["B done | Friday was taken, so I've booked Saturday."], "day"),
        (["B done | I've booked you for Friday morning."], "time"),
        (["C no tell | Make it Saturday.", "B done | Booked for Friday."], "day"),
        (["B done | Booked for Thursday.", "C tell | Thursday? I said Friday."], "day"),
        (["B offer | I have 9:30.", "C ask_time | 9:30? No earlier?", "B done | Booked."], "time"),
        (["B done | Booked for 8:30.", "C yes thanks | Great, thanks."], "time"),
        (["B done | That's a table for 6 people booked."], "party"),
        (["B offer | I have 5:15.", "C no | No, 5:15 won't work.", "B done | Booked."], "time"),
        (["B offer | Only Monday.", "C side_tell | It's Lee.", "B done | Booked."], "day"),
        (["B done | Booked.", "C thanks | Thanks.", "B tell | That's Sunday at 7."], "day"),
    ],
)
def test_a_yes_to_terms_that_the_caller_did_not_accept_is_none(lines, item):
    standing = after(*lines).standing
    assert (standing.state, standing.item, standing.happened) == ("changed", item, False)


@pytest.mark.parametrize(
    ("goal", "time"),
    [("A table for four on Friday at 8", "20:00"), ("An oil change on Friday at 7:30", "07:30")],
)
def test_an_hour_with_no_am_or_pm_is_given_as_is_usual_for_it(goal, time):
    assert agreed(after("B done | You're booked.", goal=goal))[1] == time


def test_dropping_the_old_day_does_not_move_a_booking_back():
    said = (
        "B done | Moved to Thursday at 3 pm.",
        "C check | Is Monday gone?",
        "B done | Monday's gone.",
    )
    record = after(*said, goal="Move Monday's visit to Thursday", commitment="reschedule")
    assert agreed(record)[:2] == ("2027-01-07", "15:00")


def test_a_day_that_was_ruled_out_is_not_wanted():
    record = after("B done | Booked for Friday at 4 pm.", goal="Book any day except Friday")
    assert record.standing.state == "changed"


def test_all_set_after_word_of_another_booking_books_nothing():
    said = "B side_done | You already have one.", "C no | Leave it.", "B done | You're all set."
    assert after(*said, goal="Book a check-up").standing.happened is False


def test_tomorrow_is_in_doubt_against_a_weekday_until_the_calls_date_is_known():
    told = "B done | You're booked for tomorrow."

    assert after(told, today=None).standing.happened is None
    assert after(told, today=date(2027, 1, 7)).standing.happened is True


def test_a_refund_of_another_sum_is_none():
    def refunded(words):
        goal = "Get 1.250,50 € refunded"
        return after(f"B done | {words}", goal=goal, commitment="refund").standing.happened

    assert refunded("I've refunded €1,250.50.") and not refunded("I've refunded 250.50 euros.")
    assert not refunded("I've refunded €30 of the €1,250.50.")


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        (["B done | Booked.", "B undo | Oh wait, no."], "retracted"),
        (["B done condition | Booked, once you pay."], "deferred"),
        (["C side_check | Still there?", "B done side_yes | Yes."], "open"),
        (["B no | We're full.", "B offer | Though I do have Sunday."], "open"),
        (["B transfer | Putting you through."], "transferred"),
    ],
)
def test_what_does_not_stand_says_why(lines, state):
    record = after(*lines)
    assert (record.standing.happened is not True, record.agreed) == (True, None)
    assert record.standing.state == state
