import re

import pytest

from offhook.calls.transcript import Turn
from offhook.verdict.detector import Detection, Detector, detect


def call(*lines):
    """Their turns, with ours marked by `>`."""
    return [Turn("us", line[1:]) if line[0] == ">" else Turn("them", line) for line in lines]


def stretches(turns):
    detector = Detector()
    for turn in turns:
        detector.hear(turn)
    return [(each.first, each.last, each.detection.counterpart) for each in detector.stretches]


ASK = ">A table for two on Friday at seven, please."
MENU = "Thank you for calling. For bookings, press 1. For anything else, press 2."
HOLD = "All of our agents are busy. Please stay on the line."
PERSON = (
    "Hello, Ferry Inn?",
    ASK,
    "Oh, hang on, I've lost my pen. Sorry, what day did you say?",
    ">Friday.",
    "Yeah, go on then, I'll squeeze you in.",
)
AGENT = (
    "Thanks for calling the Ferry Inn! How can I help you today?",
    ASK,
    "I'd be happy to help with that. May I have a name for the reservation?",
    ">Lee.",
    "You're all set for Friday at 7 PM. Is there anything else I can help you with?",
)


@pytest.mark.parametrize(
    ("lines", "counterpart"),
    [
        (PERSON, "human"),
        (AGENT, "agent"),
        ((MENU,), "ivr"),
        (
            ("Oui allô ?", ">Une table ?", "Euh, attendez, je cherche mon stylo. Pour quand ?"),
            "human",
        ),
        (
            ("Bonjour, je suis Zoé, votre assistante virtuelle. Comment puis-je vous aider ?",),
            "agent",
        ),
        (("Pour les horaires, tapez un. Pour un conseiller, tapez deux.",), "ivr"),
        (
            ("¿Diga?", ">¿Tienen mesa?", "Uy, pues a ver, espere un momentito, que no le oigo."),
            "human",
        ),
        (("Hola, soy Leo, su asistente virtual. ¿En qué puedo ayudarle hoy?",), "agent"),
        (("Para citas, marque uno. Para facturas, marque dos.",), "ivr"),
    ],
)
def test_it_tells_who_answered_in_three_languages(lines, counterpart):
    detection = detect(call(*lines))
    assert detection.counterpart == counterpart
    assert detection.confidence == max(detection.probabilities.values()) > 0.8
    assert sum(detection.probabilities.values()) == pytest.approx(1)
    assert detection.evidence


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (MENU, "menu"),
        (HOLD, "hold"),
        ("We can't come to the phone. Leave a message after the tone.", "voicemail"),
        (
            "Record your name and why you're calling, and I'll see if they are available.",
            "screening",
        ),
    ],
)
def test_a_phone_system_has_a_kind(text, kind):
    assert detect(call(text)).kind == kind


def test_it_abstains_until_they_have_spoken():
    turns = [*call(ASK, "...", "[silence]", "[DTMF 1]"), Turn("unknown", MENU)]
    assert detect(turns) == Detection()
    assert detect(turns).counterpart == "unknown"


@pytest.mark.parametrize("lines", [PERSON, AGENT, (MENU, ">[DTMF 1]", HOLD, *PERSON)])
def test_case_punctuation_and_number_style_decide_nothing(lines):
    bare = [re.sub(r"[.,!?'\[\]]", "", line).upper().replace("7", "SEVEN") for line in lines]
    plain, written = detect(call(*bare)), detect(call(*lines))
    assert plain.probabilities == pytest.approx(written.probabilities, abs=0.02)


def test_it_works_from_the_other_end_of_the_call():
    swapped = [Turn("us" if t.speaker == "them" else "them", t.text) for t in call(*PERSON)]
    assert detect(swapped, side="us") == detect(call(*PERSON))


def test_the_evidence_quotes_the_cue():
    assert 'menu option: "press 1"' in detect(call(MENU)).evidence


def test_time_to_detection_is_when_the_answer_last_became_sure():
    detector = Detector()
    assert detector.hear(Turn("them", "Welcome to the Ferry Inn.", 0.5, 2.0)).decided_at is None
    detector.hear(Turn("us", "A table, please.", 2.5, 4.0))
    assert (
        detector.hear(Turn("them", "I'm a virtual assistant, happy to help!", 5, 7)).decided_at == 7
    )
    assert detector.hear(Turn("them", AGENT[-1], 8.0, 12.0)).decided_at == 7


def test_a_call_without_times_has_no_time_to_detection():
    assert detect(call(*AGENT)).decided_at is None


def test_only_a_measured_overlap_counts_as_cutting_in():
    def reply(our_end):
        ours = Turn("us", ASK[1:], 2.0, our_end)
        return detect([Turn("them", "Ferry Inn."), ours, Turn("them", "Yes, that is fine.", 4.0)])

    assert "cuts in" in reply(our_end=5.0).evidence
    assert "cuts in" not in reply(our_end=None).evidence


def test_talking_on_after_our_words_were_cut_off_is_a_sign_of_a_recording():
    def chance(ours):
        turns = call("Morning, it's Angus.", ours, "And we're back on Tuesday the ninth.")
        return detect(turns).probabilities["ivr"]

    assert chance(">Hello, when do you") > 2 * chance(">Hello, when do you open?")


def test_a_self_declared_machine_is_never_a_person_however_it_acts():
    detection = detect(call("I'm Nova, the virtual reservations assistant.", *PERSON[1:] * 3))
    assert detection.disclosed
    assert detection.probabilities["human"] == 0
    assert not detection.person_evidence


@pytest.mark.parametrize(
    "text",
    [
        "No, I'm not a robot, love.",
        "Wait, this is an AI assistant?",
        "Oh, I'm talking to an AI?",
        "This is Pat, our virtual assistant got it wrong.",
    ],
)
def test_speaking_of_a_machine_is_no_disclosure(text):
    assert not detect(call(text)).disclosed


def test_fillers_and_short_turns_are_no_evidence_of_a_person():
    assert not detect(
        call("Um, hi.", ASK, "Uh, um, confirmed.", ">Thanks.", "Uh, goodbye.")
    ).person_evidence
    assert detect(call(*PERSON)).person_evidence


def test_each_voice_gets_a_stretch_and_the_last_is_the_counterpart():
    turns = call(MENU, ">[DTMF 1]", HOLD, *PERSON)
    assert stretches(turns) == [(0, 2, "ivr"), (3, 7, "human")]
    assert detect(turns).counterpart == "human"


def test_a_bots_disclosure_does_not_follow_the_call_to_a_person():
    turns = call(
        "I'm the virtual host.", ASK, "Certainly, let me transfer you to our team.", *PERSON
    )
    assert stretches(turns) == [(0, 2, "agent"), (3, 7, "human")]
    assert not detect(turns).disclosed


def test_a_persons_words_do_not_vouch_for_the_bot_that_they_hand_over_to():
    turns = call(*PERSON[:3], "I'll put you through to bookings.", *AGENT)
    assert detect(turns).counterpart == "agent"
    assert not detect(turns).person_evidence


def test_a_declined_handoff_leaves_the_same_voice_on_the_line():
    turns = call(*AGENT[:3], "Or shall I transfer you?", ">No.", "Okay, yeah. Bye then.")
    assert stretches(turns) == [(0, 5, "agent")]


def test_a_voice_back_from_hold_is_the_same_voice():
    turns = call("I'm the virtual host. One moment.", HOLD, "Yeah, Friday's fine, you're in.")
    assert [each[2] for each in stretches(turns)] == ["agent", "ivr", "agent"]
    assert detect(turns).disclosed


def test_a_notice_after_the_menu_does_not_count_against_whoever_picks_up():
    turns = call(MENU, ">[DTMF 1]", "Please hold. Your call may be recorded.", *PERSON)
    assert stretches(turns) == [(0, 2, "ivr"), (3, len(turns) - 1, "human")]


def test_a_menus_read_back_is_not_a_new_voice():
    turns = call(MENU, ">[DTMF 1]", "Your booking for Friday at 7 PM is confirmed. Goodbye.")
    assert stretches(turns) == [(0, 2, "ivr")]


def test_a_closing_recording_is_on_the_line_but_did_not_deal_with_the_request():
    detector = Detector()
    for turn in call(*AGENT, "I'll transfer you to our survey.", HOLD):
        now = detector.hear(turn)
    assert (now.kind, detector.detection.counterpart) == ("hold", "agent")


def test_whoever_picks_up_after_call_screening_is_judged_afresh():
    screening = "Record your name and why you're calling, and I'll see if this person is available."
    turns = call(screening, ">An assistant for Jo, about a booking.", "Um, hello?")
    assert stretches(turns) == [(0, 0, "ivr"), (2, 2, "human")]


def test_a_person_who_says_not_available_is_no_voicemail():
    assert (
        detect(call("Uh, he's not available at the moment. Who's calling?")).counterpart == "human"
    )


WHO = ">Am I speaking with a person, or an automated assistant?"
PLAIN = ("Ferry Inn, hello.", ASK, "Can I get the name?", ">Lee.", "That's booked for Friday at 7.")


def timed(lines, gap):
    """Each of their replies comes `gap` seconds after our words."""
    turns, now = [], 0.0
    for turn in call(*lines):
        now += gap if turn.speaker == "them" else 0.7
        turns.append(Turn(turn.speaker, turn.text, now, now := now + 2))
    return turns


def weighs_the_answer(lines, gap=0.6):
    detector = Detector()
    for turn in timed(lines, gap):
        detection = detector.hear(turn)
    return any("when asked" in each for each in detection.evidence + detection.person_evidence)


def test_a_brisk_pace_speaks_for_a_person_unless_the_turns_merely_abut():
    chance = {gap: detect(timed(PLAIN, gap)).probabilities["human"] for gap in (0, 0.6, 1.4)}
    assert chance[0.6] > max(chance[0], chance[1.4])


@pytest.mark.parametrize("answer", ["A person.", "Yes, I'm a real person.", "Human, thanks."])
def test_the_answer_to_our_question_adds_to_a_case_for_a_person(answer):
    assert weighs_the_answer((*PLAIN, WHO, answer))
    assert not weighs_the_answer((*PLAIN, ">Thank you.", answer))


@pytest.mark.parametrize(
    "answer",
    ["I'm not a person, no.", "I can transfer you to a real person.", "Do you want a human?"],
)
def test_a_mention_of_a_person_is_no_answer(answer):
    assert not weighs_the_answer((*PLAIN, WHO, answer))


@pytest.mark.parametrize("lines", [AGENT, PLAIN])
def test_the_answer_never_carries_a_voice_that_leans_to_an_agent(lines):
    detection = detect(timed((*lines, WHO, "Yes, I'm a real person."), 1.4))
    assert not detection.person_evidence
