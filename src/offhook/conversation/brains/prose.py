"""Checks a brain's own words for days, times, prices and numbers that it was never given."""

from collections.abc import Iterator, Sequence

from offhook.language.codes import read_codes
from offhook.language.money import read_amounts
from offhook.language.times import Day, TimeMention, read_times
from offhook.language.words import scan

_TODAY = Day(ahead=0)


def unfounded(words: str, facts: Sequence[str]) -> str | None:
    """The kind of value that `words` state and no fact does, if there is one."""
    given = [when for fact in facts for when in read_times(fact)]
    if not all(_is_given(when, given) for when in read_times(words)):
        return "day or time"
    prices = [amount for fact in facts for amount in read_amounts(fact)]
    for amount in read_amounts(words):
        alike = (each for each in prices if each.value == amount.value)
        if not any({*each.currencies} & {*amount.currencies} for each in alike):
            return "price"
    codes = {code.value for fact in facts for code in read_codes(fact)}
    if any(code.value not in codes for code in read_codes(words)):
        return "code"
    numbers = {1, *(number for fact in facts for number in _numbers(fact))}  # "one moment"
    return None if numbers.issuperset(_numbers(words)) else "number"


def _is_given(when: TimeMention, given: Sequence[TimeMention]) -> bool:
    """A day and a time must have been given together, unless the time was given with no day."""
    days = [day for day in _days(when) if day != _TODAY or _clocks(when)]  # "help you today?"
    on_those_days = [each for each in given if not (days and _days(each)) or _has(each, days)]
    times = [clock for each in on_those_days for clock in _clocks(each)]
    has_days = all(any(_has(each, [day]) for each in given) for day in days)
    return has_days and all(any(clock & each for each in times) for clock in _clocks(when))


def _has(when: TimeMention, days: Sequence[Day]) -> bool:
    return any(day.agrees(each) for day in days for each in _days(when))


def _days(when: TimeMention) -> list[Day]:
    return [day for day in (when.day, when.first_day, when.last_day) if day]


def _clocks(when: TimeMention) -> list[set[object]]:
    return [{*clock.candidates} for clock in (when.clock, when.earliest, when.latest) if clock]


def _numbers(text: str) -> Iterator[int]:
    """Those outside days and times, which have many written forms."""
    timed = [range(when.start, when.end) for when in read_times(text)]
    for word in scan(text).words:
        if word.plain.isdecimal() and not any(word.start in span for span in timed):
            yield int(word.plain[:18])
