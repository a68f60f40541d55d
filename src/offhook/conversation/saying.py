"""Days, times and codes as we say them."""

import re
from datetime import date, time

from offhook.conversation.phrases import COMMON, language_for
from offhook.protocols.atep.sentences import calendar_names


def say_day(day: date, language: str = "en") -> str:
    weekdays, months = calendar_names(language_for(language))
    names = {"weekday": weekdays[day.weekday()], "month": months[day.month - 1]}
    return COMMON.say("day", language, day=day.day, **names)


def say_clock(clock: time, language: str = "en") -> str:
    return COMMON.say(
        "clock" if clock.minute else "hour",
        language,
        hour=clock.hour,
        hour12=clock.hour % 12 or 12,
        minute=f"{clock.minute:02}",
        half="AM" if clock.hour < 12 else "PM",
    )


def say_code(code: str) -> str:
    """A code as we say it: a character at a time, with a pause at each separator."""
    return ", ".join(" ".join(group) for group in re.findall(r"[^\W_]+", code.upper()))
