"""No text crashes a grammar, and every result points into the text."""

import random
from datetime import date, time

import pytest

from offhook.language.codes import read_codes, read_digits
from offhook.language.money import read_amounts
from offhook.language.names import read_name, respell
from offhook.language.party import read_party
from offhook.language.times import read_choice, read_times
from offhook.language.words import LANGUAGES, listed, vocabulary

TODAY = date(2028, 2, 29)
ODD = """0 00 1 2 5 7 10 12 24 30 31 59 99 730 1030 1984 0000 7:30 25:61 7.30 1,250.50 3/4 0/0 9th
0th 19h30 K7Q2 2027-13-40 0000/1/1 , . - ? $ é ½ ² ٣ ß İ ' \u0301 \uff9e A B S-H-A Smith CHF"""


@pytest.mark.parametrize("language", LANGUAGES)
def test_any_mix_of_known_words_is_read_without_error(language):
    rng = random.Random(14)
    phrases = [entries.split(",") for entries in vocabulary(language, "symbols").values()]
    others = [*ODD.split(), "9" * 5000]
    common = sorted(listed(language, "common"))
    for _ in range(1500):
        pools = [rng.choice((rng.choice(phrases), others, common)) for _ in range(rng.randrange(9))]
        text = "".join(rng.choice(pool).strip() + rng.choice([" "] * 7 + [""]) for pool in pools)
        asked = rng.choice((None, "day", "time"))
        whens = read_times(text, asked=asked, language=language)
        options = {"asked": bool(asked), "language": language}
        single = filter(None, (read_party(text, **options), read_name(text, **options)))
        for each in (*whens, *read_amounts(text, **options), *read_codes(text, **options), *single):
            assert 0 <= each.start < each.end <= len(text), text
        for when in whens:
            assert when.covers_day(TODAY, TODAY) in (True, False)
            assert when.covers_time(time(12)) in (True, False)
            assert when.day is None or (when.day.written(TODAY) and when.day.written(None))
        assert read_choice(text) in (None, -1, 0, 1, 2, 3, 4)
        assert read_digits(text).removeprefix("+").isdecimal() or not read_digits(text)
        assert respell("Kim Lee", text)
