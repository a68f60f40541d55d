"""One misread turn must not make the caller agree, or report, wrongly. Lines are model-written."""

import pytest

from offhook import Book, Goal, Money
from offhook.caller.voice.goals import understand
from offhook.calls.events import Pressed
from tests.caller.voice_rig import BOT, PERSON, call, friday, said, says, table
from tests.support.parties import yes

DONE = "Great, you're all booked."
CODE = "Your confirmation number is 48213."
ROOM = "Yes, that's open."
SAME, COST = "Just to be sure, is that", "Before I agree"
TWO_DETAILS = "Hello, this is the automated booking line. How can I help you?"
"""A bot that, unlike `BOT`, has to answer our read-back itself."""


def evening():
    return Book("table", party=2, earliest=friday(18), latest=friday(21))


def begun(report, *starts):
    return [text for text in said(report) if text.startswith(starts)]


def agreed(report):
    return begun(report, "Yes", "That's fine", "So that's")


@pytest.mark.parametrize(
    "offer",
    [
        "There's a seven o'clock at the quayside one.",
        "We could seat them in the food truck area at seven, how's that?",
        "I'll put them in at the annexe for seven, yeah?",
        "There's a seven o'clock at the annexe, Alex.",
        "I've booked seven at the garden kiosk for you.",
        "sure we have seven it'd be up at the ski lodge okay",
    ],
)
async def test_an_offer_with_words_that_we_cannot_place_is_checked_before_a_yes(world, offer):
    report = await call(world, says(PERSON, offer, "No, not here.", "No.", "No."))
    assert begun(report, "Just to be sure") and not agreed(report)
    assert report.outcomes[0].status in ("failed", "not_available")


async def test_a_checked_offer_is_taken_on_a_yes(world):
    lines = "The rugby lot dropped out, so eight is free.", "Yes, it is.", DONE, "Yep."
    report = await call(world, says(PERSON, *lines), evening())
    assert report.done and report.outcomes[0].terms.start == friday(20)
    assert len(begun(report, SAME)) == 1


@pytest.mark.parametrize("offer", ["I could do eight, if that's any good?", "How about 8 PM?"])
async def test_a_plain_offer_is_taken_at_once(world, offer):
    report = await call(world, says(PERSON, offer, DONE, "Yep."), evening())
    assert report.done and not begun(report, "Just to be sure", COST)


@pytest.mark.parametrize(
    "rule", ["We only seat the whole party together, okay?", "No laptops at dinner, alright?"]
)
async def test_a_house_rule_gets_a_yes_once_it_is_known_to_cost_nothing(world, rule):
    lines = f"{ROOM} {rule}", "No, nothing at all.", DONE, "Yes."
    report = await call(world, says(PERSON, *lines))
    assert report.done and begun(report, COST)
    assert agreed(report)[0] == "That's fine, as long as it adds no cost and nothing extra."


@pytest.mark.parametrize("reply", ["Well, it varies.", "No, only if they don't turn up.", None])
async def test_terms_that_read_as_a_house_rule_get_no_yes(world, reply):
    terms = "Fridays go on the tab in advance, are they okay with that?"
    report = await call(world, says(PERSON, f"{ROOM} {terms}", reply or terms), approver=yes)
    assert (report.outcomes[0].status, agreed(report)) == ("mandate_required", [])


async def test_a_yes_that_they_cut_short_is_not_repeated_over_what_they_added(world):
    lines = "I could do eight.", 1.5, "That's at the boathouse, though.", "No, at the boathouse."
    report = await call(world, says(PERSON, *lines), evening())
    finished = [t.text for t in report.transcript if t.speaker == "us" and not t.interrupted]
    assert begun(report, SAME) and not any(text.startswith("Yes") for text in finished)


@pytest.mark.parametrize(
    "terms",
    [
        "It's nine dollars a bottle. Okay?",
        "That's forty dollars plus materials. Okay?",
        "No fee to reserve, though a late arrival loses the voucher. Okay?",
    ],
)
async def test_terms_with_no_total_are_never_accepted(world, terms):
    report = await call(world, says(PERSON, f"{ROOM} {terms}", terms, terms, terms), approver=yes)
    assert not (report.done or agreed(report))


@pytest.mark.parametrize("question", ["sorry is that yes", "so was that a um yes"])
async def test_a_term_that_reads_as_done_and_a_question_that_reads_as_yes_book_nothing(
    world, question
):
    term = "disposal's on top of that cool"
    assert not (await call(world, says(PERSON, term, term, question))).done


async def test_a_message_that_gets_only_a_goodbye_is_asked_about(world):
    lines = "Okay, bye now.", "Yes, I'll tell them."
    report = await call(world, says(PERSON, *lines), "Let them know that we are late")
    assert report.outcomes[0].status == "message_taken"


@pytest.mark.parametrize(
    "lines",
    [
        ["You're booked for Friday at eleven. The deposit is $20.", "I have Friday at seven."],
        ["I could do nine, with a $20 deposit.", "Yes, I can do seven too."],
    ],
)
async def test_a_cost_is_not_lost_with_a_time_that_we_asked_about(world, lines):
    report = await call(world, says(PERSON, *lines, "Yes, it's $20.", "Okay."))
    assert not (report.done or agreed(report))
    assert begun(report, "Is there a cost")


async def test_a_message_agrees_to_no_terms(world):
    terms = "After twenty minutes we bill them for the slot, okay?"
    report = await call(world, says(PERSON, terms), "Tell them that we are late")
    assert begun(report, "No, I can't agree") and not begun(report, "Yes")


async def test_is_that_a_yes_is_about_what_we_did_not_understand(world):
    lines = "We could bring it round to the house, how's that?", "Sorry, is that a yes?", "No."
    assert not agreed(await call(world, says(PERSON, *lines)))


async def test_a_bare_figure_is_asked_about_before_it_goes_to_the_principal(world):
    asked = []

    async def approver(question):
        asked.append(question.terms.fee)
        return True

    lines = f"{ROOM} The deposit is ten a head.", "It's thirty dollars in all.", DONE, "Yes."
    assert (await call(world, says(PERSON, *lines), approver=approver)).done
    assert asked == [Money(30, "USD")]


@pytest.mark.parametrize(
    ("lines", "status"),
    [([DONE, "Yes."], "booked"), (["Then I can't book it, sorry.", "No."], "mandate_required")],
)
async def test_the_task_goes_on_without_an_extra_whose_price_is_not_approved(world, lines, status):
    extra = f"{ROOM} The wine pairing is $40. Can I throw that in?"
    outcome = (await call(world, says(PERSON, extra, *lines))).outcomes[0]
    assert outcome.status == status
    assert not (outcome.terms and outcome.terms.costs)


@pytest.mark.parametrize("booked", ["That's confirmed.", "That's confirmed for Friday at 7 PM."])
async def test_a_bots_code_does_not_show_what_it_booked(world, booked):
    lines = f"{booked} {CODE}", "No. The booking is for 5 people."
    report = await call(world, says(TWO_DETAILS, *lines))
    assert not report.done and any("take it out" in text for text in said(report))


async def test_a_bot_that_says_the_date_and_the_party_needs_no_read_back(world):
    booked = f"Your table for 2 people is booked for {friday():%B} {friday().day} at 7 PM. {CODE}"
    report = await call(world, says(TWO_DETAILS, booked))
    assert report.done and not begun(report, "So that's")


async def test_a_booking_that_we_may_have_misheard_is_asked_about_before_it_is_undone(world):
    lines = "Great, I've got you down for Friday at eleven.", "Friday at seven."
    report = await call(world, says(PERSON, *lines, "Yes."))
    assert begun(report, "Sorry, which day and time")
    assert not any("take it out" in text for text in said(report))


async def test_a_time_that_reads_as_a_no_is_asked_about(world):
    lines = "Ten?", "I don't have anything until eight.", "I could do eight.", DONE, "Yes."
    report = await call(world, says(PERSON, *lines), evening())
    assert report.done and report.outcomes[0].terms.start == friday(20)


async def test_she_is_no_other_provider(world):
    lines = "She has seven, yes.", DONE, "Yes."
    report = await call(world, says(PERSON, *lines), Book("haircut", at=friday(), provider="Priya"))
    assert report.done and report.outcomes[0].terms.provider == "Priya"


@pytest.mark.parametrize(
    "refusal",
    [
        "We're slammed right now, try us again in an hour.",
        "I can't do bookings, but I can email you the form.",
        "We're closed for building work.",
    ],
)
async def test_only_words_about_their_diary_mean_that_nothing_is_free(world, refusal):
    report = await call(world, says(PERSON, refusal, f"No. {refusal}", "No."))
    assert report.outcomes[0].status in ("failed", "try_later")


async def test_a_faint_sign_of_a_wrong_number_is_asked_about(world):
    report = await call(world, says("Hello?", "A table? This is payroll at Brantley's.", "No."))
    assert report.outcomes[0].status == "wrong_number"


@pytest.mark.parametrize(
    ("reply", "status"), [("No, I didn't put anything in.", "failed"), ("Hmm?", "unknown")]
)
async def test_an_early_goodbye_is_unknown_only_if_they_will_not_say(world, reply, status):
    report = await call(world, says(PERSON, "Okay, bye now.", reply))
    assert report.outcomes[0].status == status


async def test_a_greeting_that_puts_us_on_hold_is_waited_out(world):
    peer = says("Luca's, please hold.", 70, "Thanks for holding, how can I help?", DONE, "Yes.")
    assert not begun(await call(world, peer), "Hello, are you still there")


@pytest.mark.parametrize("pause", [1.5, 4])
async def test_a_correction_that_follows_the_answer_is_part_of_it(world, pause):
    peer = says(PERSON, "It's twelve dollars.", pause, "Sorry, it went up, it's fourteen.")
    report = await call(world, peer, "How much is a car wash?")
    assert "fourteen" in report.outcomes[0].summary


async def test_an_answer_that_they_are_not_sure_of_is_brought_back(world):
    lines = f"{DONE} {CODE}", "I'm not sure, but I think there's a lot on Fifth Street."
    report = await call(world, says(BOT, *lines), table(bring_back={"parking": "Where to park?"}))
    assert report.outcomes[0].answers == {"parking": lines[1]}


@pytest.mark.parametrize(
    ("replies", "reference"),
    [
        (["No, it's just K 4 7.", "Yes."], "K47"),
        (["We also have a brunch menu on Sundays.", "Yes, it's D D K 4 7."], "DDK47"),
    ],
)
async def test_a_reference_is_asked_about_until_they_confirm_it(world, replies, reference):
    peer = says(BOT, f"{DONE} Your confirmation code is D D K 4 7.", *replies, confirms=False)
    report = await call(world, peer)
    assert report.outcomes[0].reference == reference
    assert len(begun(report, "I have the reference", "Could you give me the confirmation")) == 2


@pytest.mark.parametrize("question", ["Is it a yes?", "Please say yes or no."])
async def test_a_demand_for_a_yes_is_no_yes_to_our_read_back(world, question):
    report = await call(world, says(PERSON, "Sure, we can do that.", question))
    assert not report.done and begun(report, "That's fine, as long as")


async def test_figures_that_nobody_calls_a_code_are_read_back(world):
    lines = "You're booked 4 7 7 45.", "Yes.", "No, there's no code."
    report = await call(world, says(PERSON, *lines, confirms=False))
    assert report.outcomes[0].reference is None


async def test_the_one_key_that_is_not_for_something_else_is_pressed(world):
    menu = (
        "Thank you for calling. For catering, press 1. For the terrace, press 2. For jobs, press 3."
    )
    report = await call(world, says(menu))
    assert next(each.keys for each in report.events if isinstance(each, Pressed)) == "2"


@pytest.mark.parametrize(
    ("goal", "service", "provider"),
    [
        ("Find us a table tomorrow at 7 PM", "table", None),
        ("Book me a beard trim with Dr. Osei tomorrow at 7 PM", "beard trim", "Dr. Osei"),
        ("Book a haircut with Ana Lima on Friday", "haircut", "Ana Lima"),
        ("Book a haircut with Ana Friday", "haircut", "Ana"),
    ],
)
async def test_a_goal_names_its_provider(virtual_time, goal, service, provider):
    task = understand(Goal(goal), has_model=False)
    assert (task.service, task.provider) == (service, provider)


def their_read_back(what="table", name="Alex Example"):
    return (
        f"That would be a {what} for 2 on {friday():%A %B %-d} at 7 PM, for {name}. Is that right?"
    )


async def test_a_whole_read_back_gets_a_yes_with_nothing_more_to_mishear(world):
    report = await call(world, says(PERSON, their_read_back(), DONE, "Yep."))
    assert report.done and begun(report, "Yes") == ["Yes, that's right."]


@pytest.mark.parametrize("name", ["Alec Example", "Alex Trample"])
async def test_half_of_our_name_in_a_read_back_is_spelled_and_is_no_cost(world, name):
    heard = their_read_back(name=name)
    report = await call(world, says(PERSON, heard, heard, DONE, "Yep.", "Yep."))
    assert begun(report, "The name is Alex Example. It is spelled") and not begun(report, COST)
    assert "under the name Alex Example" in begun(report, "Yes")[0]


@pytest.mark.parametrize(("heard", "is_checked"), [("low out", False), ("cook out", True)])
async def test_our_service_is_known_when_it_is_heard_as_two_words(world, heard, is_checked):
    lines = their_read_back(heard), "No."
    report = await call(world, says(PERSON, *lines), Book("blowout", party=2, at=friday()))
    assert bool(begun(report, SAME)) == is_checked


async def test_x_ray_is_a_word_for_a_letter(world):
    code = "Your reference is K as in Kilo, 7, X as in X-ray, 4."
    report = await call(world, says(BOT, f"{DONE} {code}", confirms=False))
    assert report.outcomes[0].reference == "K7X4" and not begun(report, "I have the reference")


async def test_the_day_of_the_month_is_no_answer_to_what_it_costs(world):
    asked = []

    async def approver(question):
        asked.append(question.terms.fee)
        return True

    again = f"That would be {friday():%A %B %-d} at 7 PM."
    lines = "We can do that, but there's a deposit.", *[again] * 5
    report = await call(world, says(PERSON, *lines), approver=approver)
    assert begun(report, "Is there a cost") and not asked and not report.done


@pytest.mark.parametrize(
    "name", ["dear Example", "Alex Example, spelled A as in Alpha, L as in Lima, E as in Echo, X"]
)
async def test_a_slurred_or_spelled_name_in_a_read_back_raises_no_doubt(world, name):
    report = await call(world, says(PERSON, their_read_back(name=name), DONE, "Yep."))
    assert report.done and not begun(report, SAME, COST)


async def test_a_read_back_that_is_clear_the_second_time_gets_a_bare_yes(world):
    lines = their_read_back("gable end"), f"Yes, that's right. {their_read_back()}", DONE, "Yep."
    report = await call(world, says(PERSON, *lines))
    assert begun(report, "Yes") == ["Yes, that's right."]
