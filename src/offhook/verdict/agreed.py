"""Comparing the terms that were agreed on a call with those that a tool or a record holds."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time

from offhook.calls.verdict import AgreedTerms

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def full_date(day: str | None) -> date | None:
    """The agreed day, if it is known down to its year."""
    with suppress(ValueError):
        return date.fromisoformat(day or "")
    return None


def is_day(day: str | None, other: date) -> bool | None:
    """Whether `other` is the agreed day, as far as that is known. None for "tomorrow", undated."""
    if day is None:
        return None
    if day.lower() in _WEEKDAYS:
        return _WEEKDAYS[other.weekday()] == day.lower()
    if day.startswith("--") or full_date(day):
        return other.isoformat().endswith(day.lstrip("-"))
    return None


def differences(
    terms: AgreedTerms,
    days: Sequence[date],
    times: Sequence[time],
    party: int | None,
    called_on: date | None = None,
) -> list[str]:
    """Each term that has another value, as "19:30, not 19:00". One of several values may match."""
    found = []
    if days and all(is_day(terms.day, day) is False for day in days):
        found.append(f"{days[0]}, not {terms.day}")
    elif days and called_on and (called_on - max(days)).days > 1:  # a day's grace for time zones
        found.append(f"{days[0]}, which was past")
    if times and terms.time and all(f"{each:%H:%M}" != terms.time for each in times):
        found.append(f"{times[0]:%H:%M}, not {terms.time}")
    if party and terms.party and party != terms.party:
        found.append(f"a party of {party}, not {terms.party}")
    return found
