from datetime import UTC, date, datetime

import pytest

from offhook import Book, Goal
from offhook.caller.voice.goals import understand
from offhook.errors import UsageError


@pytest.fixture
def virtual_start():
    return datetime(2030, 1, 10, 12, tzinfo=UTC)


def book(details):
    return understand(Goal(f"Book a haircut {details}"), has_model=False)


async def test_a_date_with_its_year_first_is_a_date_and_no_time_of_day(virtual_time):
    day = date(2030, 2, 3)
    assert book("on 2030-02-03") == Book("haircut", earliest=day, latest=day)
    assert book("on February 3 2031").earliest == date(2031, 2, 3)
    assert book("on 2030/2/3 at 3.30 PM") == Book("haircut", at=datetime(2030, 2, 3, 15, 30))  # noqa: DTZ001


@pytest.mark.parametrize(
    ("details", "hour"),
    [
        ("tomorrow at 3", 15),
        ("tomorrow at 8 PM", 20),
        ("tomorrow at 19:00", 19),
        ("tomorrow at 07:00", 7),
        ("tomorrow at 7 in the morning", 7),
        ("tomorrow in the morning at 7", 7),
        ("tonight at 8", 20),
    ],
)
async def test_an_hour_is_taken_where_its_half_of_the_day_is_plain(virtual_time, details, hour):
    assert book(details).at.hour == hour


async def test_a_french_hour_is_on_the_24_hour_clock(virtual_time):
    task = understand(Goal("Réserver une table pour deux vendredi à 7h30"), has_model=False)
    assert (task.at.hour, task.at.minute) == (7, 30)


@pytest.mark.parametrize(
    ("details", "said"),
    [
        ("on 01/02/2030", "two ways"),
        ("on 3/4 at 7 PM", "two ways"),
        ("on 03.04.2030", "two ways"),
        ("on 03.04", "two ways"),
        ("on 3-4-30", "two ways"),
        ("on Friday at 8", "Add AM or PM"),
        ("tomorrow at 7:30", "Add AM or PM"),
        ("on 2030-13-02", "no date"),
        ("for two on February 30", "Without a model"),
        ("on 3 4", "Without a model"),
    ],
)
async def test_a_date_is_never_guessed_or_dropped(virtual_time, details, said):
    with pytest.raises(UsageError, match=said):
        book(details)
