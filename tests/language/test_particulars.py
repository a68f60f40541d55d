from decimal import Decimal

import pytest

from offhook.language.money import Cost, read_amounts, total_cost
from offhook.language.particulars import is_same_name, read_particulars


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("That's Friday with Dr. Okafor.", {"providers": ("Dr. Okafor",)}),
        ("Okay, Colm has an eleven o'clock.", {"subjects": ("Colm",)}),
        ("C'est avec Amélie, mardi.", {"providers": ("Amélie",)}),
        ("I have one at our Riverside branch.", {"places": ("Riverside",)}),
        ("It's under the name Ada Quill.", {"names": ("Ada Quill",)}),
        ("Friday has room. Seven is free, and We can seat you at Noon.", {}),
    ],
)
def test_a_proper_name_is_found_by_its_part(text, expected):
    found = read_particulars(text)
    assert {n: v for n in found.__struct_fields__ if (v := getattr(found, n))} == expected


def test_a_name_may_be_partial_or_misspelt_but_not_another():
    assert is_same_name("Kowalczik", "Alex Kowalczyk")
    assert not is_same_name("Alice Kowalczyk", "Alex Kowalczyk")


@pytest.mark.parametrize(
    ("text", "usual", "expected"),
    [
        ("25 dollars a head", ["CAD"], (100, "CAD")),
        ("$25 each, so $100", ["USD"], (100, "USD")),
        ("300 pesos", ["USD"], (300, "MXN")),
        ("900 CHF", ["USD"], (900, "CHF")),
        ("the fee is 40", [], None),
        ("$80 an hour", ["USD"], None),
        ("$80, with a $20 deposit", ["USD"], None),
    ],
)
def test_a_cost_has_a_total_only_where_that_is_no_guess(text, usual, expected):
    cost = total_cost(read_amounts(text), 4, usual)
    assert cost == (expected and Cost(Decimal(expected[0]), expected[1]))
