import pytest

from offhook.language.words import bare_words, digit_words, language_of


def test_case_accents_and_punctuation_fold_away():
    assert (
        bare_words("C\u2019est NOTÉ, ¿verdad?")
        == bare_words("c'est note verdad")
        == ["cest", "note", "verdad"]
    )


@pytest.mark.parametrize(
    ("spoken", "expected"),
    [
        ("seven forty-five", "7 45"),
        ("7:45", "7 45"),
        ("four seven two", "4 7 2"),
        ("two hundred and fifty dollars", "250 dollars"),
        ("one thousand two hundred five", "1205"),
        ("twenty zero zero", "20 00"),
        ("two and three", "2 and 3"),
        ("quatre-vingt-dix-sept", "97"),
        ("vingt et un", "21"),
        ("soixante-douze", "72"),
        ("dix-neuf heures trente", "19 heures 30"),
        ("treinta y dos", "32"),
        ("un instant", "un instant"),
        ("a las once", "a las 11"),
        ("once more", "once more"),
    ],
)
def test_number_words_become_digits(spoken, expected):
    assert digit_words(spoken) == expected.split()


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Thanks, what can I do for you?", "en"),
        ("Oui bonjour, c'est pour une réservation", "fr"),
        ("Hola, gracias por llamar", "es"),
        ("", "en"),
    ],
)
def test_the_language_is_told_from_common_words(text, language):
    assert language_of(text) == language
