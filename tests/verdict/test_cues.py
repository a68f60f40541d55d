import pytest

from offhook.language.words import LANGUAGES, digit_words
from offhook.verdict.cues import Cues, Match, language_file


def finder(*phrases, **parts):
    return Cues({"en": {"cues": {"cue": phrases}, "parts": parts}})


@pytest.mark.parametrize(
    ("phrase", "heard", "not_heard"),
    [
        ("press one", "PRESS 1!", "press 11"),
        ("press #", "press twenty", "press on"),
        ("(I'm|I am) (very|so (very)?)? sorry", "i am so very sorry", "I am not sorry"),
        ("leave * message", "leave us a short message", "leave us a very short message"),
        ("this is _ speaking", "this is Jo speaking", "this is speaking"),
        ("^ hello", "Hello there", "say hello"),
        ("goodbye $", "Okay, goodbye.", "goodbye for now"),
        ("hello _", "hello you", "hello"),
        ("I've ~ it", "I've scrubbed it", "I've need it"),
        ("noté", "c'est note", "notes"),
    ],
)
def test_a_phrase_matches_what_it_describes_and_no_more(phrase, heard, not_heard):
    cues = finder(phrase)
    assert cues.names(digit_words(heard)) == {"cue"}
    assert cues.names(digit_words(not_heard)) == set()


def test_matches_say_where_they_are_and_may_overlap():
    cues = finder("^ press <key>", "# now $", key=["#", "star"])
    assert cues.find(digit_words("Press two now")) == [
        Match("cue", 0, 2, "en"),
        Match("cue", 1, 3, "en"),
    ]


def test_a_word_that_one_phrase_lists_still_fills_another_phrases_gap():
    cues = Cues(
        {"en": {"cues": {"exact": ["press 1 now"], "loose": ["press _ now", "press # now"]}}}
    )
    assert cues.names(digit_words("press one now")) == {"exact", "loose"}


def test_unbalanced_brackets_are_refused():
    with pytest.raises(ValueError, match="unbalanced"):
        finder("(a|b")


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_has_the_main_cue_lists_under_the_english_names(language):
    names = language_file(language, "detector")["cues"].keys()
    assert names <= language_file("en", "detector")["cues"].keys()
    assert names >= {"self_disclosure", "menu_option", "voicemail", "handoff", "filler"}
