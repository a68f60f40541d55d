"""The varied ways in which a far end says a day, a time or a number."""

import re
import tomllib
from datetime import date, time
from importlib.resources import files
from random import Random

from offhook.testing.simulator.periods import Period

PHRASES: dict[str, dict[str, list[str]]] = tomllib.loads(
    files(__package__).joinpath("phrases.toml").read_text("utf-8")
)
_NUMBERS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
)  # fmt: skip
_MINUTES = {15: "fifteen", 30: "thirty", 45: "forty-five"}


def say_count(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def say_day(day: date, today: date, random: Random) -> str:
    ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    nth, away = f"{day.day}{ending}", (day - today).days
    if away < 2:
        return ("today", "tomorrow")[away]
    ways = [f"{day:%B} {nth}", f"{day:%A}, {day:%B} {nth}", f"the {nth} of {day:%B}"]
    if away < 28:
        ways.append(f"{day:%A} the {nth}")
    if away < 7:
        ways += [f"{day:%A}"] * 4 + [f"this {day:%A}"]
    return random.choice(ways)


def say_time(at: time, random: Random) -> str:
    hour = at.hour % 12 or 12
    part = "morning" if at.hour < 12 else "afternoon" if at.hour < 17 else "evening"
    digits = f"{hour}:{at.minute:02}" if at.minute else str(hour)
    words = f"{_NUMBERS[hour]} {_MINUTES[at.minute]}" if at.minute in _MINUTES else digits
    ways = [f"{digits} {'am' if at.hour < 12 else 'pm'}", f"{words} in the {part}"]
    if at.minute == 0:
        ways.append("noon" if at.hour == 12 else f"{_NUMBERS[hour]} o'clock")
    elif at.minute == 30:
        ways += [words, f"half past {_NUMBERS[hour]}"]
    return random.choice(ways)


def say_hours(period: Period, random: Random) -> str:
    if period.exact:
        return f"at {say_time(period.since, random)}"
    if period.until == time.max:
        return "any time"
    return f"between {say_time(period.since, random)} and {say_time(period.until, random)}"


def say_days(period: Period, today: date, random: Random) -> str:
    first, last = (say_day(day, today, random) for day in (period.first, period.last))
    return first if period.first == period.last else f"any day from {first} to {last}"


def say_period(period: Period, today: date, random: Random) -> str:
    days, hours = say_days(period, today, random), say_hours(period, random)
    return days if period.until == time.max else f"{days} {hours}"


def say_number(number: str, random: Random) -> str:
    digits = re.sub(r"\D", "", number.removeprefix("+1"))
    groups = digits[:3], digits[3:6], digits[6:]
    spoken = ", ".join(" ".join(_NUMBERS[int(digit)] for digit in group) for group in groups)
    return random.choice(["-".join(groups), " ".join(groups), spoken, spoken.replace("zero", "oh")])


def spell(word: str) -> str:
    return " ".join(letter for letter in word.upper() if letter.isalnum())
