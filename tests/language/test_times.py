"""One table of forms for days and times. The examples are model-written."""

from datetime import date, time

import pytest

from offhook.language.times import read_choice, read_times

TUESDAY = date(2027, 1, 5)


def shown(when):
    """`01-08 19:00?` has a second candidate; `a..b` is a range; `!` excludes; `<` is former."""

    def day(value):
        return "|".join(f"{d:%m-%d}" for d in value.candidates(TUESDAY)) or "never" if value else ""

    def clock(value):
        return f"{value.candidates[0]:%H:%M}" + "?" * (len(value.candidates) - 1) if value else ""

    days = f"{day(when.first_day)}..{day(when.last_day)}".removesuffix("..") + ".." * bool(
        when.first_day and not when.last_day
    )
    times = f"{clock(when.earliest)}..{clock(when.latest)}" if when.earliest or when.latest else ""
    parts = [day(when.day) or days, clock(when.clock) or times or when.part]
    return "!" * when.excluded + "<" * when.former + " ".join(filter(None, parts))


def heard(text, **options):
    return ", ".join(map(shown, read_times(text, **options)))


FORMS = """
a table for two this Friday at seven = 01-08 19:00?
Friday, January 8th at 7.30 p.m. = 01-08 19:30
the twenty-first of March, half past nine in the morning = 03-21 09:30
I can do 6 or 8:30 PM = 18:00, 20:30
730pm tomorrow or quarter to six on Thursday = 01-06 19:30, 01-07 17:45?
Friday at 6 or 7, or Saturday = 01-08 18:00?, 01-08 19:00?, 01-09
Friday at 7 or 7:30 = 01-08 19:00?, 01-08 19:30?
Party 2 Time Friday 7 PM Name Alex = 01-08 19:00
seven oh five tonight = 01-05 19:05
next Tuesday at noon = 01-12 12:00
MARCH 21ST AT 730PM = 03-21 19:30
um friday uh at um seven um thirty = 01-08 19:30?
twenty to seven = 18:40?
half seven = 19:30?
quarter past 5 in the evening = 17:15
evening 6:30 = 18:30
five-ish = 17:00?
midnight = 00:00
12 noon = 12:00
quarter to 12 pm = 11:45
at 1030 = 10:30?
730 pm = 19:30
7.30 = 19:30?
dinner at 8 = 20:00
15 minutes before 6pm = 17:45
for 2 at 12:15 = 12:15?
January 2 = 01-02
the 9th of this month = 01-09
the 9th of next month = 02-09
on the 9th = 01-09
is the 14th available = 01-14
for 1 in the evening 6:30 = 18:30
Friday the 8th = 01-08
Friday the 9th = never
next Friday = 01-15|01-08
Tuesday = 01-05|01-12
3/4 = 03-04|04-03
25/3 = 03-25
2027-02-03 = 02-03
the Friday after next = 01-15|01-22
a week on Thursday = 01-14
a week from tomorrow = 01-13
day after tomorrow = 01-07
in two weeks = 01-19
9 days from now = 01-14
Thursday next week = 01-14
next week Thursday = 01-14
Monday or Tuesday next week = 01-11, 01-12
the 8th or 9th of March = 03-08, 03-09
later today = 01-05
tomorrow morning = 01-06 morning
tomorrow, Wednesday the 6th = 01-06
Thursday or Friday at 3 pm = 01-07 15:00, 01-08 15:00
Thursday at 9 am, Friday at 2 pm = 01-07 09:00, 01-08 14:00
9 am on Thursday and 2 pm on Friday = 01-07 09:00, 01-08 14:00
between 2 and 4 = 14:00?..16:00?
between 9 and 10 am = 09:00..10:00
we're open from 10 to 6 = 10:00?..18:00?
2-4 pm = 14:00..16:00
after five = 17:00?..
Friday before noon = 01-08 ..12:00
after Thursday = 01-08..
next week = 01-11..01-17
Wednesday to Friday = 01-06..01-08
the weekend = 01-09..01-10
after lunch = 13:00..
tomorrow after work = 01-06 17:00..
any day except Friday = !01-08
not Thursday or Friday = !01-07, !01-08
not at 7 = !19:00?
Friday doesn't work = !01-08
No, Friday = 01-08
from Wednesday to Friday = <01-06, 01-08
move it from Thursday at 3 pm to Friday at 10 am = <01-07 15:00, 01-08 10:00
can we change my 3 pm to 4 pm = <15:00, 16:00
8 pm instead of 7 = 20:00, <19:00
vendredi 8 janvier à 19h30 = 01-08 19:30
19h30 = 19:30
demain à huit heures moins le quart du soir = 01-06 19:45
après-demain à midi et demi = 01-07 12:30
le premier mars à vingt et une heures = 03-01 21:00
jeudi prochain dans l'après-midi = 01-07|01-14 afternoon
le 9 à 14 h = 01-09 14:00
entre 14h et 16h = 14:00..16:00
du mercredi au vendredi = 01-06..01-08
tous les jours sauf le vendredi = !01-08
déplacer mon rendez-vous de jeudi à vendredi = <01-07, 01-08
jeudi de la semaine prochaine = 01-14
mañana a las nueve y media de la mañana = 01-06 09:30
mañana por la mañana = 01-06 morning
el viernes 8 de enero a las 19:00 = 01-08 19:00
siete menos cuarto = 18:45?
pasado mañana a la una y diez = 01-07 13:10?
esta noche a las nueve = 01-05 21:00
entre las dos y las cuatro de la tarde = 14:00..16:00
el jueves de la semana que viene = 01-14
cualquier día menos el viernes = !01-08
el veintidos de marzo = 03-22
"""
NO_TIMES = """
a table for two, in about 20 minutes, for 25 dollars
one second, the first available, call 4 6 3 5 5 5 0 1 4 2
Your reference is K 7 A M, A 3 H 2, or K7AM2H.
Reference N as in November, 2, R, D as in Delta, 9, H.
February 30 at 25:00
We are at 1030 Main Street
we're at 12 high street
it's on 5th Avenue
call us at 415-555-0130
you can reach me at four one five five five five oh one three oh
It has a rating of 4.30
it is rated at 4.5 stars
that's $7.30
the price is 12.30
it takes about 2 hours
she is 7 years old
a party of 6
between 2 and 4 people
your code is 1030
may I have your first name
give me a second
the second one
we'd like to book
how about one in town
good morning, how can I help you today?
have a great weekend
$90 per night for two nights
we're open 24/7
I sat in the sun
belle journée, bonne soirée
ça dure deux heures
au 12 rue de la Paix
buenas tardes, somos cuatro
tarda dos horas
"""


@pytest.mark.parametrize("line", FORMS.strip().splitlines())
def test_days_and_times_are_read(line):
    text, expected = line.split(" = ")
    assert heard(text) == expected


@pytest.mark.parametrize("text", NO_TIMES.strip().splitlines())
def test_other_numbers_and_greetings_are_no_times(text):
    assert heard(text) == ""


@pytest.mark.parametrize(
    ("text", "asked", "expected"),
    [
        ("seven", "time", "19:00?"),
        ("1030", "time", "10:30?"),
        ("um six or seven", "time", "18:00?, 19:00?"),
        ("19hr", "time", "19:00"),
        ("Yes, one.", "time", "13:00?"),
        ("that one", "time", ""),
        ("the later one please", "time", ""),
        ("9", "day", "01-09"),
        ("the second", "day", "02-02"),
    ],
)
def test_a_bare_number_needs_a_question(text, asked, expected):
    assert (heard(text), heard(text, asked=asked)) == ("", expected)


def test_the_one_of_a_day_is_no_hour():
    assert heard("the Thursday morning one, please") == "01-07 morning"


def day(text, **options):
    (when,) = read_times(text, **options)
    return when.day


@pytest.mark.parametrize(
    "text",
    [
        "July thirtieth nineteen eighty four",
        "30th of the 7th 1984",
        "30 07 1984",
        "30th of the July 1984",
        "7/30/84",
        "30th July 84",
        "le 30 juillet 1984",
        "treinta de julio de mil novecientos ochenta y cuatro",
    ],
)
def test_a_birth_date_keeps_its_year(text):
    assert day(text, asked="day").on(TUESDAY) == date(1984, 7, 30)


@pytest.mark.parametrize(
    ("first", "second", "without_today", "with_today"),
    [
        ("tomorrow", "Friday", None, False),
        ("tomorrow", "Wednesday", None, True),
        ("Friday", "Friday the 8th", True, True),
        ("Friday", "January 22nd", None, True),
        ("Friday", "Saturday", False, False),
        ("January 8th", "February 8th", False, False),
        ("3/4", "April 3rd", True, True),
        ("this Friday", "Friday next week", None, False),
    ],
)
def test_days_agree_only_where_that_can_be_known(first, second, without_today, with_today):
    assert day(first).agrees(day(second), None) is without_today
    assert day(second).agrees(day(first), TUESDAY) is with_today


def test_a_day_is_written_as_far_as_it_is_known():
    texts = ["January 8th 2027", "January 8th", "the 9th", "Friday", "tomorrow"]
    written = ["2027-01-08", "--01-08", "---09", "Friday", "tomorrow"]
    assert [day(text).written(None) for text in texts] == written
    assert day("Friday").merged(day("January 22nd")).written(TUESDAY) == "2027-01-22"
    assert day("3/4").merged(day("April 3rd")).candidates(TUESDAY) == (date(2027, 4, 3),)


def test_a_clock_with_no_half_of_the_day_has_both():
    eight, evening, morning = (read_times(f"at {t}")[0].clock for t in ("8", "8 pm", "8 am"))
    assert eight.nearest(time(19)) == time(20)
    assert eight.agrees(evening)
    assert not morning.agrees(evening)


def test_a_range_covers_what_lies_in_it():
    (when,) = read_times("next week between 2 and 4")
    assert [when.covers_day(date(2027, 1, n), TUESDAY) for n in (10, 11, 17, 18)] == [0, 1, 1, 0]
    assert [when.covers_time(time(n)) for n in (13, 14, 16, 17)] == [0, 1, 1, 0]


def test_a_mention_points_at_its_words_and_says_when_it_is_in_doubt():
    text = "Très bien, um, Friday at seven thirty, thank you"
    (when,) = read_times(text)
    assert (text[when.start : when.end], when.doubtful) == ("Friday at seven thirty", False)
    assert read_times("ten to six")[0].doubtful


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("the first one", 0),
        ("I'll take the second", 1),
        ("the earlier one please", 0),
        ("the later one", 1),
        ("the last", -1),
        ("le deuxième", 1),
        ("la última", -1),
        ("the first of March", None),
        ("my first name is Al", None),
        ("the first available", None),
        ("wait a second", None),
        ("I'll call later", None),
    ],
)
def test_a_choice_among_offers_is_read(text, choice):
    assert read_choice(text) == choice


@pytest.mark.parametrize(
    ("text", "has_friday"),
    [
        ("by Friday", True),
        ("no later than Friday", True),
        ("not before Friday", True),
        ("before Friday", False),
        ("after Friday", False),
    ],
)
def test_a_range_keeps_its_end_only_where_the_words_do(text, has_friday):
    (when,) = read_times(text)
    assert when.covers_day(date(2027, 1, 8), date(2027, 1, 5)) is has_friday
