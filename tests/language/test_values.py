"""One table of forms each for amounts, party sizes, codes and names. They are model-written."""

import pytest

from offhook.language.codes import read_codes, read_digits
from offhook.language.money import read_amounts
from offhook.language.names import read_name, respell
from offhook.language.party import read_party


def table(lines):
    """Rows of `text = expected`. A text that starts with `>` answers the question."""
    rows = [line.rpartition(" =") for line in lines.strip().splitlines()]
    return pytest.mark.parametrize(
        ("text", "asked", "expected"),
        [(text.lstrip("> "), text.startswith(">"), value.strip()) for text, _, value in rows],
    )


@table("""
$1,200.50, or twenty-five euros, or 12,5 €, at 7 = 1200.50 USD?, 25 EUR, 12.5 EUR
1.250,50 € = 1250.50 EUR
1 250,50 € = 1250.50 EUR
900 CHF = 900 CHF
CHF 900 = 900 CHF
$40 CAD = 40 CAD
there is a $20 deposit = 20 USD?
for table 7 €15 more = 15 EUR
300 pesos = 300 MXN?
25 dollars a head = 25 USD? person
fifty quid = 50 GBP
£80 per night = 80 GBP night
ninety dollars an hour = 90 USD? hour
twelve dollars and fifty cents = 12.5 USD?
twelve pounds fifty = 12.5 GBP
a hundred and twenty dollars = 120 USD?
20 dollars 15 minutes before = 20 USD?
It is 25EUR, reference HR3EUR2C. = 25 EUR
the fee is 40 = 40
> fifty-two ninety-nine = 52.99
> it's 45 for 2 people at 7 = 45
there's no charge = 0
> free = 0
vingt-cinq euros cinquante par personne = 25.5 EUR person
c'est gratuit = 0
trescientos pesos mexicanos por noche = 300 MXN night
doce euros con cincuenta = 12.5 EUR
fifty-two ninety-nine =
a table for 4 at 7.30 =
> That would be Wednesday June 5 at 3:00 PM. =
7:30 is free =
feel free to call =
it's not free of charge =
""")
def test_amounts(text, asked, expected):
    def shown(amount):
        currency = amount.currency or "".join(f"{code}?" for code in amount.currencies[:1])
        return " ".join(filter(None, (str(amount.value), currency, amount.per)))

    assert ", ".join(map(shown, read_amounts(text, asked=asked))) == expected


@table("""
table for two = 2
a table for 7 PM for four = 4
party of 6 = 6
Party: 2. Time: 7 PM. = 2
the four of us = 4
me and my wife = 2
my wife and I = 2
2 adults and 3 kids = 5
myself, my wife and our three children = 5
two couples and a child = 5
just me = 1
for 1 person = 1
6 people including 2 kids = 6
five people, not four people = 5
change it from 4 to 6 people = 6
> um, six = 6
> about 8 = 8
nous serons trois = 3
pour une personne = 1
ma femme et moi = 2
somos cuatro = 4
una mesa para dos personas = 2
dos adultos y un niño = 3
six =
for 7 pm =
a table for 7:30 =
for the 4th =
for two nights =
for 20 minutes =
one of us is a vegan =
the ones that are open =
book a table for me =
for one person and I want it today = 1
me and my friends =
an appointment for my son =
> March 4 =
> the 4th =
> at 7 =
para las ocho =
> it's only me and my husband = 2
> myself and three people = 4
> just me and one other = 2
> four pals and I = 5
There will be two parents and three kids = 5
a table with two adults and a teen = 3
a table for myself at noon = 1
book a table for me =
a booth for three of my patients = 3
> I didn't say five people, I said nine = 9
""")
def test_party_sizes(text, asked, expected):
    party = read_party(text, asked=asked)
    assert (str(party.size) if party else "") == expected


@table("""
Your confirmation code is K7-Q2. I will text it. = K7Q2
reference A as in apple, seven, double four, H = A744H
Your references XB as in Victor, Y and as in November 7. = XVYN7
Your references A as an alpha 2, T, as in PAPAR. = A2P
Your reference is for JX9 AMU6, anything else. = 4JX9AMU6
Code: bravo kilo seventy two. Party: 2. = BK72
The reference is A M 3 H, 0 P Y 9. A table is ready. = AM3H0PY9
Can you tell me whether reference E J U 2 8 C F A is booked? = EJU28CFA
Your code is 4 8 2. A text will follow. = 482
confirmation number is four seven two a text follows = 472
your reference for the Friday booking is b as in boy four oh nine = B409
No problem, reference 4471 = 4471
4471 is your confirmation number = 4471
your code is Luigi 47 = LUIGI47
votre référence est le A B 1 2 = AB12
su localizador es B de Barcelona cuatro siete = B47
> four eight two one = 4821
> kay seven you are, em ex for pee = K7URMX4P
> it's k 7 u r m x 4 p thank you = K7URMX4P
> K7, you are, MX4P = K7URMX4P
> kilo seven uniform romeo mike xray four papa = K7URMX4P
> why are you asking =
> just call 415 555 0142 =
> it's at 7:30 and costs $120 =
> we're at 1450 Main Street =
We don't do confirmation numbers, but I have a table at 7. =
We don't do confirmation numbers, it's under 4471 Smith =
the zip code is 94110 =
Call 555 0142. =
""")
def test_codes(text, asked, expected):
    assert ", ".join(code.value for code in read_codes(text, asked=asked)) == expected


@table("""
it's (463) 555 0142 too = 4635550142
for 463 555 0142 for now = 4635550142
for six three triple five oh one forty two = 4635550142
4 6 3, um, 5 5 5 0 1 for to = 4635550142
463.555.0142 = 4635550142
plus one 463-555-0142 = +14635550142
quatre six trois, cinq cinq cinq, zéro un quarante-deux = 4635550142
cuatro seis tres triple cinco cero uno cuatro dos = 4635550142
no idea =
""")
def test_dictated_numbers(text, asked, expected):
    assert read_digits(text) == expected


@table("""
It's Shane Porter, that's S-H-A-Y-N-E = Shayne Porter
under Okafor = Okafor
my name's Jean-Luc Picard = Jean-Luc Picard
my name is kim lee and i need a table = Kim Lee
this is Catherine Moss with a K = Katherine Moss
> it's, um, Dr. Patel = Dr. Patel
> Yes. Kim Lee, thanks. = Kim Lee
> kim lee please = Kim Lee
> S-M-I-T-H = Smith
> J-O-H-N S-M-I-T-H = John Smith
> jon smith j o h n s m y t h = John Smyth
> r a y Mo n d = Raymond
> Ben Good = Ben Good
> Una Li = Una Li
> Sean O'Brien = Sean O'Brien
je m'appelle Éloïse de la Tour = Éloïse de la Tour
a nombre de García = García
> mm-hmm =
> yes =
> I don't know =
> Thank you. =
> one moment =
it's under 20 dollars =
this is great =
It's Friday =
Kim Lee =
""")
def test_names(text, asked, expected):
    name = read_name(text, asked=asked)
    assert (name.text if name else "") == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Shane Porter", "no, it's S H A Y N E", "Shayne Porter"),
        ("Shane Porter", "with a Y", "Shayne Porter"),
        ("Ann Smith", "Smith with a Y", "Ann Smyth"),
        ("Ann Smith", "Ann with an E", "Anne Smith"),
        ("Mat Reed", "two Ts, I mean with two Ts", "Matt Reed"),
        ("Kim Reed", "R as in Romeo, E, I, D", "Kim Reid"),
        ("Sean O'Brien", "O B R I E N", "Sean O'Brien"),
        ("Kim Reed", "yes, with a friend", "Kim Reed"),
    ],
)
def test_a_later_spelling_changes_the_part_that_it_is_about(name, text, expected):
    assert respell(name, text) == expected


@pytest.mark.parametrize(
    ("heard", "code"),
    [
        ("Your reference is 6, X as in X-ray, K as in kilo, 7, anything else.", "6XK7"),
        ("The references E as in echo 6, X as in X ray, 4. Goodbye.", "E6X4"),
        ("Your references J as in Juliet. 8, 7, and as in November. Anything else?", "J87N"),
        ("Your reference is 9, 8, 8 as in Hotel, R as in Roman O, T as in Tang O, 2.", "98HRT2"),
        ("Your reference is 3. W as in whiskey for F as in Foxtrot.", "3W4F"),
        ("Your references to you as in uniform C as in Charlie, 3, anything else.", "2UC3"),
        ("Your references as in Fox trot 7 4 are as in Rome, though, D as in delta.", "F74RD"),
        ("Your references D as in delta nine. Why is in Yankee. Three anything else.", "D9Y3"),
        ("Your references nine are in Romeo, wide as in Yankee to anything else.", "9RY2"),
        ("Your code is 7, 2, B as in Bravo. 2 people are booked.", "72B"),
        ("Your code is 7, 2, B as in Bravo for 2 people.", "72B"),
    ],
)
def test_a_code_by_example_is_whole_however_a_recognizer_breaks_it_up(heard, code):
    assert [each.value for each in read_codes(heard)] == [code]
