"""Finds the days in a turn's symbols."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

from msgspec.structs import replace

from offhook.language.times.values import Day
from offhook.language.words import Grammar, Scan, blanked

COUNTED = (
    r"(?:PEOPLE|OF_US|KIND|COMPANIONS?|COUPLE|UNIT|MINUTES|DAY|WEEK|MONTH|CENTS|MONEY_\w+"
    r"|PER_PERSON|STREET) "
)
"""What a number counts or names when it is no day and no hour."""
CENTURY_TURNS = 30
"""A year of two digits is 20xx below this, and otherwise 19xx."""
MAX_DAYS_AHEAD = 999

_OF = r"(?:OF |OF_OR_FROM )"
_NO_HOUR = r"(?!(?:AM|PM|OCLOCK|H|ISH) )"
_NUMBER = rf"(?P<day>[0-3]?\d)(?:TH | {_NO_HOUR}(?!{COUNTED}))"
_YEAR = (
    rf"(?:(?:, |{_OF}|IN )?"
    r"(?P<year>2000 AND [12]?\d |(?:19|20)\d\d |(?:19|20) (?:\d\d|OH \d) )"
    rf"{_NO_HOUR}(?!{COUNTED}))?"
)
_MONTH = r"MONTH(?P<month>\d+) "
_WHICH_MONTH = r"(?P<months>(?:THIS|NEXT|COMING) MONTH |MONTH NEXT |(?<=THE )MONTH )"
_WHICH_WEEK = r"(?:THIS|NEXT|COMING) WEEK |WEEK (?:NEXT|COMING|AFTER_NEXT) "
_WEEKDAY = r"(?:MAYBE_)?WEEKDAY(?P<weekday>\d) "
_NEAR = {"YESTERDAY": -1, "TODAY": 0, "NOW": 0, "TOMORROW": 1, "DAY_AFTER_TOMORROW": 2}
_WHICH: dict[str, Any] = {
    "THIS": "this",
    "COMING": "coming",
    "NEXT": "next",
    "AFTER_NEXT": "after_next",
}

_ANY_DAY = re.compile(r"DAY|WEEK|MONTH|TOMORROW|\d")
_DAY_LEAD = Grammar(r"(?:WEEKDAY\d |ON |FOR |UNTIL |AFTER |BEFORE |FROM |NOT |INSTEAD_OF )(THE )?")
_LISTED = Grammar(r"(?:, )?(?:OR|AND|TO|UNTIL|AT_OR_TO|DASH|INSTEAD_OF|NOT) (?:ON )?(?:THE )?")
_ORDINAL_NOUN = Grammar(rf"1 |Name |NOT_A_CHOICE |TIME |OPEN |LABEL |TABLE |OF MY |{COUNTED}")
_NAMED_WEEKDAY = Grammar(r"WEEKDAY\d (?:THE )?")
_SHORT_WEEKDAY_LEAD = Grammar(r"(?:ON|THIS|NEXT|FOR|OR) ")
_SHORT_WEEKDAY_TAIL = Grammar(r"~|(?:AT )?\d|MORNING|AFTERNOON|EVENING|NIGHT")
_SAME_DAY = Grammar(r"(?:, |THE |ON |DASH |DAY |MORNING |AFTERNOON |EVENING |NIGHT ){0,3}")
_CLOSES = Grammar(r"$|[.,] |(?:AT|AT_OR_TO|ABOUT|FOR|OR|AND|IN|MORNING|AFTERNOON|EVENING) ")
_DATE_ARTICLE = Grammar(r"THE (?:DAY )?")
_LABELLED = Grammar(r"LABEL (?:\w+ ){0,2}")


class FoundDay(NamedTuple):
    """A day, or a range if it has a `last`, and its place among the symbols."""

    start: int
    end: int
    day: Day
    last: Day | None = None


class _Turn(NamedTuple):
    scan: Scan
    asked: bool


_Reading = Day | tuple[Day, Day] | None


def find_days(scan: Scan, *, asked: bool) -> tuple[list[FoundDay], str]:
    """The days in order, and the symbols with each day blanked by `~`."""
    symbols, turn = scan.symbols, _Turn(scan, asked)
    found: list[FoundDay] = []
    if not _ANY_DAY.search(symbols):
        return found, symbols
    for needs, grammar, read in _FORMS:
        if needs not in symbols or (needs == "" and not asked):
            continue
        new = [
            FoundDay(*match.span(), *(days if isinstance(days, tuple) else (days, None)))
            for match in grammar.find(symbols)
            if (days := read(match, turn))
        ]
        symbols = blanked(symbols, [(each.start, each.end) for each in new])
        found += new
    found = _with_shared_months(
        _joined(sorted(found, key=lambda each: each.start), symbols), symbols
    )
    return found, blanked(scan.symbols, [(each.start, each.end) for each in found])


def _joined(found: list[FoundDay], symbols: str) -> list[FoundDay]:
    """ "Tomorrow, Friday the 9th" is one day, and so is "Thursday next week"."""
    joined: list[FoundDay] = []
    for each in found:
        last = joined[-1] if joined else None
        if last and (day := _as_one(last, each, symbols)):
            joined[-1] = FoundDay(last.start, each.end, day)
        else:
            joined.append(each)
    return joined


def _as_one(first: FoundDay, second: FoundDay, symbols: str) -> Day | None:
    between = symbols[first.end : second.start]
    if first.last or second.last:
        span, single = (first, second) if first.last else (second, first)
        close = re.fullmatch(
            rf"(?:{_OF}|ON |IN |FOR |THE |MORNING |AFTERNOON |EVENING ){{0,3}}", between
        )
        if single.last or not close:
            return None
        if span.day.weeks_ahead is not None and single.day.weekday is not None:
            return replace(single.day, weeks_ahead=span.day.weeks_ahead, which=None)
        if span.day.day == 1 and single.day.day and not single.day.month:
            return replace(span.day, day=single.day.day, weekday=single.day.weekday)
        return None
    if not _SAME_DAY.fills(symbols, first.end, second.start):
        return None
    a, b = first.day, second.day
    kinds = ((a.weekday, b.weekday), (a.day, b.day), (a.ahead, b.ahead))
    return None if any(None not in pair for pair in kinds) else a.merged(b)


def _with_shared_months(found: list[FoundDay], symbols: str) -> list[FoundDay]:
    """In "the 8th or 9th of March" and "Monday or Tuesday next week", the end is said of both."""
    for at in (*range(len(found) - 2, -1, -1), *range(len(found) - 1)):
        first, second = found[at], found[at + 1]
        if first.last or second.last or not _LISTED.fills(symbols, first.end, second.start):
            continue
        for place, bare, full in ((at, first, second.day), (at + 1, second, first.day)):
            day = bare.day
            if day.day and full.day and day == Day(day=day.day, weekday=day.weekday):
                if (day.day < full.day) == (place == at):
                    day = replace(full, day=day.day, weekday=day.weekday, swappable=False)
            elif day == Day(weekday=day.weekday) and "OR " in symbols[first.end : second.start]:
                day = replace(day, weeks_ahead=full.weeks_ahead)
            found[place] = bare._replace(day=day)
    return found


def _date(day: int, month: int, year: int | None = None, *, swappable: bool = False) -> Day | None:
    try:
        date(year or 2000, month, day)
    except ValueError:
        return None
    return Day(day=day, month=month, year=year, swappable=swappable)


def _year(said: str | None) -> int | None:
    if not said:
        return None
    year = sum(map(int, said.replace("OH", "0").replace(" ", "").split("AND")))
    return year if year > 99 else year + (2000 if year < CENTURY_TURNS else 1900)


def _either_order(first: int, second: int, year: int | None, *, month_first: bool) -> Day | None:
    day, month = (second, first) if month_first else (first, second)
    both = day != month and day <= 12
    return _date(day, month, year, swappable=both) or _date(month, day, year)


def _in_figures(match: re.Match[str], turn: _Turn) -> _Reading:
    parts = re.split("[/.]", match[0].strip())
    if len(parts[0]) == 4:
        return _date(int(parts[2]), int(parts[1]), int(parts[0])) if len(parts) == 3 else None
    if len(parts) == 2 and (
        parts == ["24", "7"] or _LABELLED.precedes(match.string, match.start())
    ):
        return None
    year, english = _year("".join(parts[2:])), turn.scan.language == "en"
    day = _either_order(int(parts[0]), int(parts[1]), year, month_first=english)
    return day if english or not day else replace(day, swappable=False)


def _in_numbers(match: re.Match[str], turn: _Turn) -> _Reading:
    """ "30th of the 7th 1984", and "15 08 1919" in answer to a question."""
    day, month = int(match["day"]), int(match["month"].replace("OH ", ""))
    year = _year(match["year"] or match.groupdict().get("short"))
    if "TH " in match[0]:
        return _date(day, month, year)
    return _either_order(day, month, year, month_first=False) if year else None


def _with_month(match: re.Match[str], turn: _Turn) -> _Reading:
    short = match["short"] if turn.asked or int(match["short"] or 0) > 59 else None
    if match["short"] and not short:
        return None
    return _date(int(match["day"]), int(match["month"]), _year(match["year"] or short))


def _with_month_only(match: re.Match[str], turn: _Turn) -> _Reading:
    return _date(int(match["day"]), int(match["month"]), _year(match["year"]))


def _in_which_month(match: re.Match[str], turn: _Turn) -> _Reading:
    day, later = int(match["day"]), "NEXT" in match["months"] or "COMING" in match["months"]
    if match["months"] == "MONTH ":
        return Day(day=day) if 0 < day <= 31 else None
    return Day(day=day, months_ahead=int(later)) if 0 < day <= 31 else None


def _counted_ahead(match: re.Match[str], turn: _Turn) -> _Reading:
    count = 1 if match["count"] == "A" else int(match["count"])
    days = count * (7 if match["unit"] == "WEEK" else 1)
    if turn.scan.language != "en" and match["unit"] == "DAY" and count == 15:
        days = 14  # "quinze jours" and "quince días" are a fortnight
    base = match.groupdict().get("base") or "TODAY"
    if base.startswith("WEEKDAY"):
        return None if days % 7 else Day(weekday=int(base[-1]), ahead=days)
    return Day(ahead=days + _NEAR[base]) if days <= MAX_DAYS_AHEAD else None


def _week(match: re.Match[str], turn: _Turn) -> _Reading:
    weeks = 2 if "AFTER_NEXT" in match[0] else 0 if "THIS" in match[0] else 1
    if "WEEKEND" not in match[0]:
        return Day(weekday=0, weeks_ahead=weeks), Day(weekday=6, weeks_ahead=weeks)
    if match[0] == "WEEKEND ":
        return Day(weekday=5), Day(weekday=6)
    weeks -= "COMING" in match[0] or (weeks == 1 and turn.scan.language != "en")
    return Day(weekday=5, weeks_ahead=weeks), Day(weekday=6, weeks_ahead=weeks)


def _whole_month(match: re.Match[str], turn: _Turn) -> _Reading:
    first = Day(day=1, months_ahead=int("THIS" not in match[0]))
    if match["month"]:
        first = Day(day=1, month=int(match["month"]), year=_year(match["year"]))
    return first, replace(first, day=-1)


def _weekday(match: re.Match[str], turn: _Turn) -> _Reading:
    word = turn.scan.source(match.start("weekday"))
    if word.plain == "wed" and not word.written.isalpha():
        return None  # "we'd"
    if "MAYBE_" in match[0] and not (
        turn.asked
        or match["before"]
        or _SHORT_WEEKDAY_LEAD.precedes(match.string, match.start())
        or _SHORT_WEEKDAY_TAIL.follows(match.string, match.end())
    ):
        return None
    weekday, said = int(match["weekday"]), match["after"] or match["before"]
    if said == "WEEK_LATER":
        return Day(weekday=weekday, ahead=7)
    if said == "NEXT" and turn.scan.language != "en":
        said = "COMING"  # "vendredi prochain" is more often the first one to come
    return Day(weekday=weekday, which=_WHICH.get(said))


def _ordinal(match: re.Match[str], turn: _Turn) -> _Reading:
    """ "The 9th" is a date. "The first" and "the second" more often choose, or rank."""
    symbols, (start, end), day = match.string, match.span(), int(match["day"])
    lead = _DAY_LEAD.precedes(symbols, start)
    named = _NAMED_WEEKDAY.precedes(symbols, start)
    noun = _ORDINAL_NOUN.follows(symbols, end)
    if not 0 < day <= 31 or (noun and not named and not (noun[0] == "OPEN " and day > 3)):
        return None
    in_figures = turn.scan.source(start).written[0].isdecimal()
    has_article = symbols.endswith("THE ", 0, start)
    if in_figures or day > 3:
        sure = turn.asked or lead or has_article or (in_figures and _CLOSES.follows(symbols, end))
    else:
        dated = has_article and (lead or turn.asked or symbols.startswith("AT ", end))
        alone = turn.asked and symbols.strip(" .") == match[0].strip()
        sure = named or alone or (dated and _CLOSES.follows(symbols, end))
    return Day(day=day) if sure else None


def _cardinal(match: re.Match[str], turn: _Turn) -> _Reading:
    """ "Le 9", "el día 9" and "vendredi 9". In English, "Friday 9" is an hour."""
    symbols, start, day = match.string, match.start(), int(match["day"])
    article = _DATE_ARTICLE.precedes(symbols, start)
    named = _NAMED_WEEKDAY.precedes(symbols, start)
    if turn.scan.language != "en":
        sure = bool(article or named) and not _LABELLED.precedes(symbols, start)
    elif named:
        sure = bool(article) or day > 23
    else:
        led = article and _DAY_LEAD.precedes(symbols, start)
        sure = bool(led and _CLOSES.follows(symbols, match.end()))
    return Day(day=day) if sure and 0 < day <= 31 else None


def _answer(match: re.Match[str], turn: _Turn) -> _Reading:
    timed = re.search(
        r"(?:AT|AT_OR_TO|FOR|THE_HOUR|ABOUT|PARTY|\d|~) $",
        match.string[max(match.start() - 12, 0) : match.start()],
    )
    other_day = "~" in match.string or "DAY" in match.string or "TOMORROW" in match.string
    return (
        Day(day=int(match["day"]))
        if 0 < int(match["day"]) <= 31 and not (timed or other_day)
        else None
    )


_SHORT_YEAR = rf"(?(year)|(?P<short>\d\d ){_NO_HOUR}(?=$|\. ))"
_BARE = rf"(?P<day>[0-3]?\d) {_NO_HOUR}(?!{COUNTED}|\d|HOURS |OH )"
_COUNT = r"(?P<count>A|\d{1,3}) (?P<unit>DAY|WEEK) "
_BASE = r"(?P<base>TODAY|TOMORROW|NOW|WEEKDAY\d) "

# Each form is tried on what earlier ones left, if the turn has the text that it needs.
_FORMS: list[tuple[str, Grammar, Callable[[re.Match[str], _Turn], _Reading]]] = [
    (
        "/",
        Grammar(rf"(?:\d{{4}}/\d\d?/\d\d?|\d\d?/\d\d?(?:/\d\d|/\d{{4}})?) (?!{COUNTED}|HOURS)"),
        _in_figures,
    ),
    (".", Grammar(r"\d\d?\.\d\d?\.(?:\d\d|\d{4}) "), _in_figures),
    (
        "MONTH",
        Grammar(rf"(?P<day>[0-3]?\d)TH {_OF}?(?:THE )?{_MONTH}{_YEAR}{_SHORT_YEAR}"),
        _with_month,
    ),
    (
        "MONTH",
        Grammar(rf"(?P<day>[0-3]?\d)TH {_OF}?{_MONTH}(?!(?:THE )?\d\d?TH ){_YEAR}"),
        _with_month_only,
    ),
    (
        "MONTH",
        Grammar(
            rf"(?P<day>[0-3]?\d) (?:{_OF}|, )?{_MONTH}(?!(?:THE )?\d\d?TH )"
            rf"(?=(?:19|20) ?\d\d ){_YEAR}"
        ),
        _with_month_only,
    ),
    ("MONTH", Grammar(rf"{_MONTH}(?:THE )?{_NUMBER}{_YEAR}"), _with_month_only),
    ("MONTH", Grammar(rf"(?P<day>[0-3]?\d) {_OF}?{_MONTH}{_YEAR}"), _with_month_only),
    (
        "MONTH",
        Grammar(rf"(?P<day>[0-3]?\d)(?:TH)? (?:DAY )?(?:{_OF}|IN )?(?:THE )?{_WHICH_MONTH}"),
        _in_which_month,
    ),
    (
        "TH OF ",
        Grammar(rf"(?P<day>[0-3]?\d)TH OF (?:THE )?(?P<month>[01]?\d)(?:TH)? {_YEAR}"),
        _in_numbers,
    ),
    (
        "",
        Grammar(
            rf"(?P<day>[0-3]?\d)(?:TH)? {_OF}?(?:THE )?(?P<month>[01]?\d|OH \d)(?:TH)? "
            rf"{_YEAR}{_SHORT_YEAR}"
        ),
        _in_numbers,
    ),
    (
        " ",
        Grammar(rf"(?:IN )?{_COUNT}(?:FROM |AFTER |ON (?=WEEKDAY)|(?<=A WEEK )){_BASE}"),
        _counted_ahead,
    ),
    ("WEEK ", Grammar(rf"(?P<base>WEEKDAY\d) IN (?=\w+ WEEK){_COUNT}"), _counted_ahead),
    ("IN ", Grammar(rf"IN (?:ABOUT )?{_COUNT}"), _counted_ahead),
    (
        "WEEK",
        Grammar(
            rf"{_WHICH_WEEK}|(?:THIS |NEXT |COMING )WEEKEND |WEEKEND (?:NEXT |COMING |AFTER_NEXT )?"
        ),
        _week,
    ),
    ("WEEKDAYS", Grammar("WEEKDAYS "), lambda match, turn: (Day(weekday=0), Day(weekday=4))),
    (
        "MONTH",
        Grammar(rf"(?:THIS|NEXT|COMING) MONTH |MONTH NEXT |(?:IN|NEXT|THIS) {_MONTH}{_YEAR}"),
        _whole_month,
    ),
    ("TH ", Grammar(r"(?P<day>[0-3]?\d)TH "), _ordinal),
    (" ", Grammar(_BARE), _cardinal),
    ("", Grammar(_BARE), _answer),
    (
        "WEEKDAY",
        Grammar(
            rf"(?:(?P<before>THIS|NEXT|COMING) )?{_WEEKDAY}"
            r"(?:(?P<after>NEXT|COMING|AFTER_NEXT|WEEK_LATER) (?!WEEKDAY))?"
        ),
        _weekday,
    ),
    (
        " ",
        Grammar("(?:YESTERDAY|TODAY|TOMORROW|DAY_AFTER_TOMORROW) "),
        lambda match, turn: Day(ahead=_NEAR[match[0].strip()]),
    ),
]
