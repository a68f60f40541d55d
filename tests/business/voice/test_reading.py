"""Words as a recognizer writes them. The examples are model-written."""

import pytest

from offhook.business.desk.services import ServiceSettings
from offhook.business.quotas import new_reference
from offhook.business.voice import reading
from offhook.business.voice.reading import PHRASES

SERVICES = [
    ServiceSettings(id="check-up", name="Check-up", minutes=30),
    ServiceSettings(id="scan", name="Scan", minutes=30),
    ServiceSettings(id="new", name="New patient visit", minutes=30),
]


@pytest.mark.parametrize(
    ("text", "errand"),
    [
        ("do you have anything next tuesday", "book"),
        ("are you open saturday? I'd like to book a scan", "book"),
        ("I can't make it tomorrow, can we do Tuesday instead", "move"),
        ("don't cancel, I just want to move it", "move"),
        ("je voudrais déplacer mon rendez-vous", "move"),
        ("I won't be able to come on Friday", "cancel"),
        ("quiero anular mi cita", "cancel"),
        ("what time is my appointment", "look_up"),
        ("I'm running ten minutes late for my appointment", "message"),
        ("à quelle heure fermez-vous", "hours"),
        ("what is your cancellation policy", None),
        ("I have a question about my booking", None),
    ],
)
def test_the_errand_is_heard(text, errand):
    assert reading.read_errand(text) == errand


@pytest.mark.parametrize(
    ("text", "service"),
    [
        ("can I get a chekup", "check-up"),
        ("a check up please", "check-up"),
        ("I'd like a skan", "scan"),
        ("I'm a new patient", "new"),
        ("can I come tomorrow", None),
    ],
)
def test_a_service_is_heard_through_a_misspelling(text, service):
    heard = reading.read_service(text, SERVICES)
    assert (heard and heard.id) == service


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("my name's Jean-Luc Picard", "Jean-Luc Picard"),
        ("it's, um, Dr. Patel", "Dr. Patel"),
        ("Yes. Kim Lee, thanks.", "Kim Lee"),
        ("kim lee please", "Kim Lee"),
        ("S-M-I-T-H", "Smith"),
        ("Ben Good", "Ben Good"),
        ("Una Li", "Una Li"),
        ("je m'appelle Éloïse de la Tour", "Éloïse de la Tour"),
        ("I don't know", None),
        ("Thank you.", None),
    ],
)
def test_a_name_is_heard_without_the_words_round_it(text, name):
    assert reading.read_name(text, asked=True) == name


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("it's (463) 555 0142 too", "+14635550142"),
        ("for 463 555 0142 for now", "+14635550142"),
        ("for six three triple five oh one forty two", "+14635550142"),
        ("4 6 3, um, 5 5 5 0 1 for to", "+14635550142"),
        ("plus four four 20 7946 0958", "+442079460958"),
        ("555 0142", None),
    ],
)
def test_a_number_is_heard_however_it_is_grouped(text, number):
    assert reading.read_number(text, "+14635550100") == number


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("kay seven you are, em ex for pee", "K7URMX4P"),
        ("it's k 7 u r m x 4 p thank you", "K7URMX4P"),
        ("K7, you are, MX4P", "K7URMX4P"),
        ("kilo seven uniform romeo mike xray four papa", "K7URMX4P"),
        ("why are you asking", None),
    ],
)
def test_a_reference_is_heard_through_words_that_sound_like_letters(text, reference):
    assert reading.read_reference(text, asked=True) == reference


def test_no_reference_sounds_like_a_time_of_day():
    references = " ".join(new_reference() for _ in range(2000))
    assert "AM" not in references
    assert "PM" not in references


@pytest.mark.parametrize("language", ["fr", "es"])
def test_every_language_has_every_phrase(language):
    assert PHRASES.tables[language]["say"].keys() == PHRASES.tables["en"]["say"].keys()
