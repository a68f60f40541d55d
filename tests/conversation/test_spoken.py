from datetime import date, datetime, time, timedelta

import pytest

from offhook.conversation.saying import say_clock, say_code, say_day
from offhook.language.codes import read_codes
from offhook.language.times import read_times
from offhook.protocols.atep.sentences import spoken_time

TUESDAY = date(2027, 1, 5)


@pytest.mark.parametrize("language", ["en", "fr", "es"])
def test_every_time_that_we_speak_is_heard_as_itself(language):
    for step in range(200):
        moment = datetime.combine(TUESDAY, time(8)) + timedelta(days=step, minutes=step % 52 * 15)
        apart = f"{say_day(moment.date(), language)}, {say_clock(moment.time(), language)}"
        for text in (spoken_time(moment, language), apart):
            (when,) = read_times(text)
            assert when.day.on(TUESDAY) == moment.date(), text
            assert moment.time() in when.clock.candidates, text


def test_a_code_that_we_spell_is_heard_as_itself():
    (code,) = read_codes(f"The reference is {say_code('AM3H-0PY9')}. A table is ready.")
    assert code.value == "AM3H0PY9"
