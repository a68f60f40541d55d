"""Sums of money as they are written and said, in any currency, and what they come to."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Literal

from msgspec import Struct

from offhook.language.times import read_times
from offhook.language.words import Grammar, Scan, scan

Rate = Literal["person", "hour", "day", "night", "week", "month"]

# Likeliest first.
_SEVERAL = {
    "DOLLAR": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD"),
    "POUND": ("GBP",),
    "PESO": ("MXN", "COP", "ARS", "CLP", "PHP", "DOP", "UYU"),
    "PESO_SIGN": ("USD", "MXN", "COP", "ARS", "CLP", "DOP", "UYU"),
    "FRANC": ("CHF", "XOF", "XAF", "XPF"),
    "CROWN": ("SEK", "NOK", "DKK", "ISK"),
    "RUPEE": ("INR", "PKR", "LKR", "NPR"),
    "YEN_SIGN": ("JPY", "CNY"),
}
_RATES: dict[str, Rate] = {
    "PER_PERSON": "person",
    "PEOPLE": "person",
    "KIND": "person",
    "COMPANION": "person",
    "HOURS": "hour",
    "H": "hour",
    "TIME": "hour",
    "DAY": "day",
    "NIGHT": "night",
    "WEEK": "week",
    "MONTH": "month",
}
_NUMBER = r"\d+(?:[.,]\d+)* (?:\d00(?:,\d\d)? |\d{3}(?:,\d\d)? (?=MONEY)){0,3}"
_COUNTED = r"(?:PEOPLE|OF_US|KIND|COMPANIONS|UNIT|MINUTES|HOURS|H|DAY|WEEK|MONTH\d*|AM|PM|OCLOCK) "
_AMOUNT = Grammar(
    rf"(?:PREFIX_)?MONEY_(?P<sign>\w+) (?P<signed>{_NUMBER})(?:MONEY_(?P<after>[A-Z]{{3}}) (?!\d))?"
    rf"|(?:(?P<hundreds>[1-9]) (?=[1-9]\d MONEY))?"
    rf"(?P<number>{_NUMBER}|A )(?:OF_OR_FROM )?MONEY_(?P<unit>\w+) "
    rf"(?:MONEY_(?P<code>[A-Z]{{3}}) (?!\d))?"
    rf"(?:(?:AND |WITH )?(?P<cents>\d\d?) CENTS "
    rf"|(?:WITH )?(?P<bare_cents>\d\d) (?!{_COUNTED}|MONEY|\d))?"
    r"|(?P<only_cents>\d\d?) CENTS "
    r"|(?<!NOT )(?P<free>FREE |MAYBE_FREE )"
    rf"|(?P<bare>{_NUMBER})(?:(?P<second>\d\d) )?(?!{_COUNTED}|\d|MONEY|STREET)"
)
_RATE = Grammar(
    rf"(?:(?:PER|A|THE|OF_OR_FROM THE) |(?=PER_PERSON|TIME))(?P<rate>{'|'.join(_RATES)}) "
)
_PRICED = Grammar(r"PRICE (?:(?:word|OF|OF_OR_FROM|ABOUT|A) ){0,3}")
_NO_PRICE = Grammar(r"(?:LABEL (?:word )?|FOR |PARTY |AT |\d+ |OH |LETTER )")
_FREE_SLOT = Grammar(
    r"(?:TABLE|[\d:]+|AM|PM|OCLOCK|WEEKDAY\d|Name|TOMORROW|TODAY|UNIT"
    r"|TIME|MORNING|AFTERNOON|EVENING) (?:, )?"
)
_FREE_THEN = Grammar(r"(?:AT|ON|FROM|AFTER|UNTIL|BETWEEN|THIS|NEXT|TODAY|TOMORROW|WEEKDAY\d) ")
_CURRENCY_CODE = re.compile(
    r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])|\b(?:usd|eur|gbp|chf|cad|aud|mxn)\b"
)
_PREFIX = re.compile(r"(?<=\s)[$€£¥₹](?=\d)")  # "a $20 deposit" is not "a dollar twenty"
_ALSO_WORDS = frozenset(
    {"ALL", "TRY", "TOP", "CUP", "MAD", "PEN", "BOB", "SOS", "GEL", "RON", "AMD"}
)


class Amount(Struct, frozen=True, kw_only=True):
    """A sum of money, and where it is in the text."""

    value: Decimal
    currencies: tuple[str, ...] = ()
    """The ISO codes that the words could mean, likeliest first. None were said if it is empty."""
    per: Rate | None = None
    doubtful: bool = False
    """The words could mean another sum: "one twenty" is 120 or 1.20."""
    start: int
    end: int

    @property
    def currency(self) -> str | None:
        """The ISO code, where the words leave only one. "Dollars" and "pesos" leave several."""
        return self.currencies[0] if len(self.currencies) == 1 else None

    @property
    def per_person(self) -> bool:
        return self.per == "person"


class Cost(Struct, frozen=True):
    """What the other side wants paid, in all."""

    total: Decimal
    currency: str


def read_amounts(text: str, *, asked: bool = False, language: str | None = None) -> list[Amount]:
    """Each sum of money, in order. If a price was `asked` for, a bare number is one."""
    turn = scan(text, language)
    if not re.search(r"\d|FREE|MONEY", turn.symbols):
        return []
    turn = turn.with_symbols(
        {
            found.start(): f"MONEY_{code}"
            for found in _CURRENCY_CODE.finditer(text)
            if _is_currency(code := found[0].upper(), text, found)
        }
    )
    turn = turn.with_symbols(
        {
            found.start(): f"PREFIX_{turn.symbols[turn.place_after(found.start()) :].split()[0]}"
            for found in _PREFIX.finditer(text)
        }
    )
    timed = {
        at
        for when in read_times(text, language=language)
        if when.day or when.clock
        for at in range(when.start, when.end + 1)
    }
    found = (_amount(match, turn, timed, asked=asked) for match in _AMOUNT.find(turn.symbols))
    return [amount for amount in found if amount]


def speaks_of_price(text: str) -> bool:
    """Whether it has a word such as "fee" or "deposit", with or without a sum."""
    return " PRICE " in scan(text).symbols


def total_cost(amounts: Sequence[Amount], party: int, usual: Sequence[str]) -> Cost | None:
    """The one sum that the amounts come to, or None where that would be a guess.

    `usual` are the currencies that "dollars" or a bare figure would mean here, likeliest first.
    """
    costs = set()
    for amount in amounts:
        possible = amount.currencies or usual
        currency = next((each for each in (*usual, *possible) if each in possible), None)
        if amount.doubtful or currency is None or amount.per not in (None, "person"):
            return None
        costs.add(Cost(amount.value * (party if amount.per_person else 1), currency))
    return costs.pop() if len(costs) == 1 else None


def _is_currency(code: str, text: str, found: re.Match[str]) -> bool:
    beside = text[max(found.start() - 2, 0) : found.start()] + text[found.end() : found.end() + 2]
    return any(map(str.isdecimal, beside)) and code not in _ALSO_WORDS and code in _iso_codes()


@cache
def _iso_codes() -> frozenset[str]:
    from babel.core import get_global  # slow to load, and few turns need it

    used = get_global("territory_currencies").values()
    return frozenset(
        code for each in used for code, _, ended, tender in each if tender and not ended
    )


def _amount(match: re.Match[str], turn: Scan, timed: set[int], *, asked: bool) -> Amount | None:
    symbols, (start, end) = match.string, match.span()
    rate = _RATE.follows(symbols, end)
    doubtful = False
    if match["free"]:
        if match["free"] == "MAYBE_FREE " and not asked:
            return None
        if turn.source(start).plain in ("is", "its", "thats", "be", "free") and (
            _FREE_SLOT.precedes(symbols, start) or _FREE_THEN.follows(symbols, end)
        ):
            return None  # "7:30 is free"
        value = Decimal(0)
    elif match["only_cents"]:
        value = Decimal(match["only_cents"]) / 100
    elif match["bare"]:
        priced = _PRICED.precedes(symbols, start) or (rate and _RATES[rate["rate"]] == "person")
        is_time = not timed.isdisjoint(turn.span(start, end)) and not (
            asked and (match["second"] or "." in match["bare"])
        )
        if not (asked or priced) or is_time or _NO_PRICE.precedes(symbols, start):
            return None
        value = _decimal(match["bare"])
        if match["second"]:
            doubtful = value < 10
            value = (
                value * 100 + int(match["second"])
                if doubtful
                else value + Decimal(match["second"]) / 100
            )
    else:
        number = match["signed"] or match["number"]
        value = Decimal(1) if number == "A " else _decimal(number)
        if match["hundreds"]:
            doubtful, value = True, value + 100 * int(match["hundreds"])
        if cents := match["cents"] or match["bare_cents"]:
            value += Decimal(cents) / 100
    name = match["code"] or match["after"] or match["sign"] or match["unit"]
    start, end = turn.span(start, rate.end() if rate else end)
    return Amount(
        value=value,
        currencies=_SEVERAL.get(name, (name,)) if name else (),
        per=_RATES[rate["rate"]] if rate else None,
        doubtful=doubtful,
        start=start,
        end=end,
    )


def _decimal(number: str) -> Decimal:
    """The last stop or comma starts the decimals, unless three digits follow it."""
    *groups, last = re.split("[.,]", number.replace(" ", ""))
    thousands = not groups or (len(last) == 3 and groups != ["0"])
    return Decimal("".join(groups) + ("" if thousands else ".") + last)
