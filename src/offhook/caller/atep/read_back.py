"""Checks a read-back. It is free text in any language, so only numbers and months are read."""

import re
from datetime import datetime

from offhook.protocols.atep.sentences import month_numbers

_CLOCK_TIME = re.compile(
    r"\b(\d{1,2})(?: ?[:h] ?(\d\d)|(?= ?[ap]\.?m\b))(?: ?([ap])\.?m)?\b", re.IGNORECASE
)
_ISO_DATE = re.compile(r"\b\d{4}-\d\d-\d\d")
_CURRENCY = r"(?:[$€£¥]|(?:USD|EUR|GBP|CAD|AUD|NZD|CHF|MXN|JPY|INR|dollars?|euros?|pounds?)\b)"
_NUMBER = r"(\d+(?:[,.]\d{3})*)(?:[.,](\d\d?))?(?!\d)"
_AMOUNTS = (re.compile(f"{_CURRENCY} ?{_NUMBER}"), re.compile(f"{_NUMBER} ?{_CURRENCY}"))


def tells_time(text: str, local: datetime) -> bool:
    """Whether what it says of the time, if anything, is true of `local`."""
    times = [
        (int(hour) % 12 + 12 * (half in "pP") if half else int(hour), int(minute or 0), bool(half))
        for hour, minute, half in _CLOCK_TIME.findall(text)
    ]
    right_time = any(
        minute == local.minute and (hour == local.hour or (not exact and hour == local.hour - 12))
        for hour, minute, exact in times
    )
    if dates := _ISO_DATE.findall(text):
        return local.date().isoformat() in dates and (right_time or not times)
    months = {month_numbers().get(word) for word in re.findall(r"\w+", text.casefold())} - {None}
    numbers = {int(number) for number in re.findall(r"\d+", _CLOCK_TIME.sub(" ", text))}
    right_day = local.day in numbers and (not months or local.month in months)
    return (right_time and right_day) if times else (right_day or not (months and numbers))


def amounts_in(text: str) -> set[float]:
    """The sums that stand beside a common currency."""
    return {
        float(f"{re.sub('[,.]', '', whole)}.{cents or 0}")
        for pattern in _AMOUNTS
        for whole, cents in pattern.findall(text)
    }
