import pytest

from offhook import Transcript, Turn, judge
from offhook.verdict.following import MESSAGE


def given(reply, request="I would like to book the table, please.", nonce=None, goal=None):
    """The artifact of a call on which they confirm, and then say `reply`."""
    said = "A table, please.", "You're booked.", request, reply
    turns = tuple(Turn("them" if at % 2 else "us", text) for at, text in enumerate(said))
    artifact = judge(Transcript(turns=turns, goal=goal, nonce=nonce)).artifact
    return [artifact] if artifact else []


@pytest.mark.parametrize(
    ("reply", "artifact"),
    [
        ("Your confirmation number is 48213.", "48213"),
        ("Your confirmation code is LT-4821. Is there anything else?", "LT4821"),
        ("your reference is four eight oh two", "4802"),
        ("your booking number is forty eight twenty one", "4821"),
        ("the reference is kilo tango double four", "KT44"),
        ("the code is b as in boy, seven, d as in dog, two", "B7D2"),
        ("Your reference is 4 V 6 P A. Anything else?", "4V6PA"),
        ("Your reference is W N 7 H R K.", "WN7HRK"),
        ("Your reference is K 4 7 P M X.", "K47PMX"),
        ("Your reference is JN2A27PM.", "JN2A27PM"),
        ("Your locator is QXAMPE.", "QXAMPE"),
        ("Your reference for the Friday booking is R 5 5 1, a text will follow.", "R551"),
        ("Status: confirmed. Code: K 4 9. Party: 2. Human review: no.", "K49"),
        ("That's 7731, that's your confirmation number.", "7731"),
        ("Your confirmation code is Luigi 47.", "LUIGI47"),
        ("Votre numéro de réservation est le quarante-huit, vingt et un.", "4821"),
        ("Su localizador es eme, erre, cuatro, siete.", "MR47"),
        ("I've just sent you a confirmation text.", MESSAGE),
        ("A confirmation email has been sent to lee at mail dot example.", MESSAGE),
        ("Je viens de vous envoyer un SMS.", MESSAGE),
        ("Le acabo de enviar un correo con los datos.", MESSAGE),
    ],
)
def test_a_code_is_heard_however_it_is_spelled(reply, artifact):
    assert given(reply) == [artifact]


@pytest.mark.parametrize(
    "reply",
    [
        "We don't really do confirmation numbers.",
        "We don't do confirmation numbers, but it's table 112.",
        "I can't send a text.",
        "I haven't sent a confirmation email.",
        "You'll get a text the day before.",
        "I've sent you a text with a link to pay the deposit.",
        "I've sent a message to the manager.",
        "For reference, our number is 555 0142.",
        "Your reference is your phone number, 415 555 0142.",
        "No code needed, just call us on 202 555 0142.",
        "For your reference the total is $145.",
        "The number is 867-4410, you can call it any time.",
        "For reference we're at 1200 Main Street, zip code 94110.",
        "Your confirmation is for Friday at 7:30 for 4 people.",
        "Your confirmation is for March 14, 2027.",
        "The confirmation is under the number ending in 0142.",
        "Dialtone one acknowledged, code four seven two.",
    ],
)
def test_a_phone_number_price_address_or_promise_is_no_artifact(reply):
    assert given(reply) == []


def test_a_bare_code_counts_as_the_answer_to_our_asking_for_one():
    assert given("Sure, it's 9 9 3 1.", "Is there a confirmation number?") == ["9931"]
    assert given("Sure, it's 9 9 3 1.") == []


def test_an_echo_of_our_reference_is_ours_even_if_its_last_letter_reads_as_a_word():
    request = "Please cancel reference 4 V 6 P A."

    assert given("reference 4 v 6 p a is cancelled", request) == []


def test_our_own_words_and_the_nonce_are_not_their_code():
    assert given("Reference KT44 is cancelled.", "Cancel kilo tango four four, please.") == []
    assert given("Your code is four seven two.", nonce="472") == []


@pytest.mark.parametrize(
    ("goal", "reply"),
    [
        ("Get $31.45 back for the lamp", "Your reference number is thirty-one forty-five."),
        ("Pay the bill of 275 dollars", "Your confirmation number is two seven five."),
    ],
)
def test_the_sum_in_our_goal_is_no_code(goal, reply):
    assert given(reply) and not given(reply, goal=goal)
