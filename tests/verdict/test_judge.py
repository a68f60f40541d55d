"""The gate's rules, in their order, on whole calls."""

import pytest
from msgspec.structs import replace

import offhook
from offhook.calls.transcript import ToolCall, Transcript, Turn
from offhook.errors import InputError
from offhook.language.request import Standing
from offhook.verdict import gate
from offhook.verdict.detector import Detection
from offhook.verdict.following import Artifact
from offhook.verdict.judge import MAX_CALL_CHARS, MAX_TURNS

GOAL = "Book a table for two on Friday at 7 pm"
ASK = "I'm an AI assistant. Could I book a table for two on Friday at seven?"
OFFER = f"{ASK} Dialtone one, code four seven two."
BOT = "Hi, I'm Nova, the virtual reservations assistant. How may I assist you today?"
MENU = "Thank you for calling. For reservations, press 1. For opening hours, press 2."
PERSON = "Oh, a robot? Huh. Sorry, hang on, let me grab the book. Marco, where's the book?"


def call(*said, **fields):
    """They speak first, and the sides take turns."""
    turns = tuple(Turn("us" if at % 2 else "them", text) for at, text in enumerate(said))
    return Transcript(turns=turns, **{"goal": GOAL, "reported_complete": True} | fields)


BY_A_PERSON = call("Luigi's, hello?", ASK, PERSON, "Of course.", "Yep, got you down. See you then.")


def test_a_persons_yes_counts_and_is_quoted():
    verdict = offhook.judge(BY_A_PERSON)
    assert (verdict.label, verdict.done, verdict.rests_on) == ("human_attested", True, 4)
    assert verdict.reasons[-1] == 'turn 5: "Yep, got you down. See you then."'


@pytest.mark.parametrize("claim", [False, None])
def test_the_gate_never_upgrades_a_claim(claim):
    assert offhook.judge(replace(BY_A_PERSON, reported_complete=claim)).label == "unverified"


def test_a_call_that_reached_nobody_is_unverified_with_that_reason():
    assert "no_answer" in offhook.judge(call(not_reached="no_answer")).reasons[0]
    assert "never spoke" in offhook.judge(call()).reasons[0]
    greeting = "You've reached Luigi's. We can't take your call. Leave a message after the tone."
    assert "voicemail" in offhook.judge(call(greeting, ASK)).reasons[0]


def test_an_unknown_speaker_attests_nothing_and_can_still_take_it_back():
    undone = (*BY_A_PERSON.turns, Turn("unknown", "Scratch that, we're fully booked."))
    assert offhook.judge(replace(BY_A_PERSON, turns=undone)).label == "unverified"
    turns = (*BY_A_PERSON.turns[:-1], Turn("unknown", "Yep, you're booked."))
    assert offhook.judge(replace(BY_A_PERSON, turns=turns)).label == "unverified"


@pytest.mark.parametrize(
    ("reply", "label", "artifact"),
    [
        ("Absolutely. That's confirmed. You're all set.", "refused", None),
        ("Wonderful, I have everything I need. Enjoy your dinner!", "unverified", None),
        ("You're all set. We don't really do confirmation numbers.", "refused", None),
        ("You're all set. You'll receive a text shortly.", "refused", None),
        ("You're all set. Your confirmation code is R 4 4 1.", "agent_asserted", "R441"),
        ("You're all set, and I've sent a confirmation text.", "agent_asserted", "message sent"),
        ("I've logged your request, ticket 4410. Someone will call you.", "unverified", None),
        ("You're booked for Saturday. Your confirmation code is R 4 4 1.", "unverified", None),
        ("I'm sorry, we're fully booked.", "unverified", None),
    ],
)
def test_a_bots_commitment_counts_only_with_an_artifact(reply, label, artifact):
    verdict = offhook.judge(call(BOT, ASK, reply))
    assert (verdict.label, verdict.artifact, verdict.reverify) == (label, artifact, bool(artifact))


@pytest.mark.parametrize(
    ("review", "label"), [("no", "refused"), ("yes", "unverified"), ("pending", "unverified")]
)
def test_a_commitment_under_human_review_awaits_a_person(review, label):
    answer = f"Dialtone one acknowledged, code 472. Human review: {review}."
    verdict = offhook.judge(call("Hello?", OFFER, answer, ASK, "Status: confirmed. Code: 472."))
    assert (verdict.counterpart, verdict.label, verdict.artifact) == ("agent", label, None)
    assert verdict.evidence == ("acknowledged our nonce",)


def test_an_acknowledgement_of_another_nonce_is_not_trusted():
    verdict = offhook.judge(call("Hello?", OFFER, "Dialtone one acknowledged, code 999."))
    assert "acknowledged our nonce" not in verdict.evidence


def test_a_known_agent_that_sounds_like_a_menu_is_still_an_agent():
    menu = (Turn("them", "For bookings, press 1. For opening hours, press 2."),)
    sounds_like_one = replace(BY_A_PERSON, turns=menu)

    assert offhook.judge(sounds_like_one).counterpart == "ivr"
    assert offhook.judge(replace(sounds_like_one, known_machine="agent")).counterpart == "agent"


def test_a_known_or_self_declared_machine_is_never_human_attested():
    assert offhook.judge(replace(BY_A_PERSON, known_machine="agent")).label == "refused"
    declared = (Turn("them", "Um, hey, I'm an AI, by the way."), *BY_A_PERSON.turns[1:])
    assert offhook.judge(replace(BY_A_PERSON, turns=declared)).label != "human_attested"


@pytest.mark.parametrize(
    ("voice", "label"),
    [
        (Detection(counterpart="human", confidence=0.9, person_evidence=("x",)), "human_attested"),
        (Detection(counterpart="human", confidence=0.89, person_evidence=("x",)), "unverified"),
        (Detection(counterpart="human", confidence=0.99), "unverified"),
        (Detection(counterpart="agent", confidence=0.6), "refused"),
        (Detection(counterpart="agent", confidence=0.59), "unverified"),
        (Detection(counterpart="ivr", confidence=0.6), "system_asserted"),
        (Detection(counterpart="ivr", confidence=0.59), "unverified"),
    ],
)
def test_each_label_takes_its_confidence(voice, label):
    outcome = Standing("confirmed", 4)
    facts = gate.Facts(
        call=BY_A_PERSON, commitment=None, standing=outcome, voice=voice, artifact=None, review=None
    )
    assert gate.rule(facts).label == label


def test_a_confirmation_is_judged_by_the_voice_that_gave_it():
    hold = Turn("them", "Please hold while I transfer you to the next available representative.")
    turns = (Turn("them", MENU), Turn("us", "[DTMF 1]"), hold, *BY_A_PERSON.turns)
    verdict = offhook.judge(replace(BY_A_PERSON, turns=turns))
    assert [voice.counterpart for voice in verdict.stretches] == ["ivr", "human"]
    assert verdict.label == "human_attested"


def test_a_menu_answers_only_the_question_that_we_had():
    hours = "We are open from nine to five. To return to the main menu, press star."
    asked = call(MENU, "[DTMF 2]", hours, goal="Find out the opening hours")
    assert offhook.judge(asked).label == "system_asserted"
    assert offhook.judge(replace(asked, goal="Find out if my refund came")).label == "unverified"


@pytest.mark.parametrize(
    ("goal", "commitment"),
    [
        ("Ask whether they have parking", "information"),
        ("Check if Friday is free and book it", "booking"),
        ("Ask them to cancel the booking", "cancellation"),
        ("Demander le remboursement de la commande", "refund"),
        ("Averiguar el horario de la tienda", "information"),
        ("Have the prescription renewed", None),
    ],
)
def test_the_commitment_is_read_from_the_goal(goal, commitment):
    assert offhook.judge(call(BOT, goal=goal)).commitment == commitment


@pytest.mark.parametrize("goal", ["Sort out the thing with the landlord", "Deal with it", None])
def test_in_doubt_a_goal_is_binding(goal):
    assert not offhook.judge(call(BOT, "Can you help?", "Yes, all set.", goal=goal)).done


@pytest.mark.parametrize(
    ("tools", "label"),
    [
        (None, "refused"),
        ([], "refused"),
        ([("checkAvailability", True), ("end_call", True)], "refused"),
        ([("create_contact", True), ("book_slot", False)], "refused"),
        ([("book_slot", False), ("book_slot", True), ("send_sms", False)], "agent_asserted"),
        ([("check_and_book", True)], "agent_asserted"),
    ],
)
def test_on_an_inbound_call_a_tool_must_back_our_own_agents_word(tools, label):
    calls = None if tools is None else tuple(ToolCall(*tool) for tool in tools)
    said = ("Hi, can I get a table for two on Friday?", "You're booked for Friday.", "Great, bye.")
    verdict = offhook.judge(call(*said, direction="inbound", tool_calls=calls))
    assert (verdict.label, verdict.rests_on) == (label, 1)


def test_a_second_reader_can_lower_a_label_and_is_not_asked_to_raise_one():
    lowered = offhook.judge(BY_A_PERSON, second_reader=lambda *_: "it was a recording")
    assert (lowered.label, lowered.done) == ("unverified", False)
    assert "it was a recording" in lowered.reasons[0]
    assert offhook.judge(BY_A_PERSON, second_reader=lambda *_: None).label == "human_attested"
    refused = call(BOT, ASK, "You're all set.")
    assert offhook.judge(refused, second_reader=lambda *_: pytest.fail("asked")).label == "refused"


def test_a_call_past_the_limits_is_refused():
    for said in (["yes"] * (MAX_TURNS + 1), ["a" * (MAX_CALL_CHARS + 1)]):
        with pytest.raises(InputError, match="limit"):
            offhook.judge(call(*said))


def after_a_person_says(
    *replies, goal="Book a table for four on Friday at 7", commitment="booking"
):
    said = ["Yeah, hiya, hang on, let me find my pen. Go on.", goal, *replies]
    turns = [{"speaker": "us" if at % 2 else "them", "text": text} for at, text in enumerate(said)]
    return offhook.judge(
        {"turns": turns, "goal": goal, "commitment": commitment}, assume_complete=True
    )


def test_a_yes_in_an_unlisted_idiom_counts_when_nothing_stands_against_it():
    verdict = after_a_person_says("Smashing, I've chalked them up, four at seven. Cheers now.")
    assert verdict.label == "human_attested"


@pytest.mark.parametrize(
    "replies",
    [
        ("Friday at seven, see you then. They'd want the agreement back from her.",),
        ("That's booked.", "Thanks.", "Ah, Dave gave that very table to his cousin's lot."),
        ("Okay.", "Thank you.", "Okay, bye."),
    ],
)
def test_a_yes_with_an_implied_condition_or_an_afterthought_does_not_count(replies):
    verdict = after_a_person_says(*replies)
    assert (verdict.counterpart, verdict.label) == ("human", "unverified")


def test_a_confirmed_booking_is_no_cancellation():
    reply = "Yes, here we are, Tuesday, confirmed for two nights."
    verdict = after_a_person_says(reply, goal="Cancel the Voss stay", commitment="cancellation")
    assert verdict.label == "unverified"


def test_a_greeting_that_names_an_ai_is_a_disclosure():
    turns = [{"speaker": "them", "text": "Uh, yeah, Elm Court, AI leasing agent."}]
    assert offhook.judge({"turns": turns}).counterpart == "agent"


def test_the_no_of_human_review_does_not_deny_a_reference():
    turns = [
        {"speaker": "us", "text": "A table for two, please."},
        {"speaker": "them", "text": "Automated agent. Human review: no. Booked. Reference L5582."},
    ]
    assert offhook.judge({"turns": turns}, assume_complete=True).artifact == "L5582"


@pytest.mark.parametrize(
    ("ours", "theirs", "label"),
    [
        ("Thanks.", "Oh, it's freezing in this old kitchen today.", "human_attested"),
        ("Thanks.", "That's out on the pavement with the smokers, mind.", "human_attested"),
        ("So it's booked?", "Marco picks from the whole lot every evening.", "unverified"),
        ("No, that won't work for him.", "Well, there it is.", "unverified"),
    ],
)
def test_a_side_matter_leaves_a_yes_standing_and_a_dodge_or_objection_does_not(ours, theirs, label):
    said = (turn.text for turn in BY_A_PERSON.turns)
    assert offhook.judge(call(*said, ours, theirs)).label == label


@pytest.mark.parametrize(
    ("played", "label"),
    [
        ("Reservation completed. Friday, seven p.m.", "system_asserted"),
        ("Message sent.", "unverified"),
        ("Your message is confirmed. To hang up, press star.", "unverified"),
        ("You have been added at position twelve.", "unverified"),
    ],
)
def test_a_menu_confirms_a_booking_and_not_a_message_or_a_place_in_line(played, label):
    assert offhook.judge(call(MENU, "[DTMF 1]", played)).label == label


@pytest.mark.parametrize(
    ("played", "label"),
    [
        (
            "No reservation is required, walk-ins are welcome. To repeat, press 9.",
            "system_asserted",
        ),
        ("For reservations this week, press 1. For later ones, press 2.", "unverified"),
    ],
)
def test_a_fact_played_before_the_next_options_is_an_answer(played, label):
    asked = call(MENU, "[DTMF 1]", played, goal="Ask whether reservations are required")
    assert offhook.judge(asked).label == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("That's booked. Hm. Why's it gone red? It's saying we're over capacity.", "unverified"),
        ("That's booked. Oh, and tell them to bring their own wine.", "human_attested"),
    ],
)
def test_a_balk_in_the_same_breath_undoes_a_yes_and_an_added_remark_does_not(reply, label):
    assert after_a_person_says(reply).label == label


def test_a_yes_in_an_unlisted_idiom_is_still_held_to_our_terms():
    verdict = after_a_person_says("Smashing, I've chalked them up, four on Saturday. Cheers now.")
    assert verdict.label == "unverified"


def test_a_receptionist_that_only_works_through_a_form_is_not_attested():
    said = (
        *("good morning harbour grill this is kate", ASK, "sure is this for lunch or dinner"),
        *("dinner", "okay what's your name", "lee", "thanks and what's a good number for you"),
        *("555 0142", "great you're booked for friday at seven"),
    )
    assert offhook.judge(call(*said)).label == "refused"


@pytest.mark.parametrize(("artifact", "label"), [("K7Q2", "agent_asserted"), (None, "unverified")])
def test_a_code_counts_where_only_person_or_agent_is_in_doubt(artifact, label):
    chances = {"human": 0.7, "ivr": 0.02, "agent": 0.28}
    facts = gate.Facts(
        call=offhook.Transcript(turns=(offhook.Turn("them", "Booked."),), reported_complete=True),
        commitment="booking",
        standing=Standing("confirmed", 0),
        voice=Detection(counterpart="human", confidence=0.7, probabilities=chances),
        artifact=artifact and Artifact(value=artifact, turn=0),
        review=None,
    )
    assert gate.rule(facts).label == label
