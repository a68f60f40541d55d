"""Reads what staff typed into a form. Each reader raises `InputError` with what to tell them."""

from collections.abc import Mapping
from datetime import date, time

from offhook.errors import InputError
from offhook.protocols.atep.values import MAX_TEXT_CHARS

YEARS = range(2000, 2200)
RELOAD = "Reload the page, and try again."

Form = Mapping[str, str]


def optional(form: Form, name: str) -> str | None:
    value = form.get(name, "").replace("\r\n", "\n").strip()
    if len(value) > MAX_TEXT_CHARS or "\0" in value:
        raise InputError(f"A field takes up to {MAX_TEXT_CHARS} characters of text.")
    return value or None


def required(form: Form, name: str) -> str:
    if value := optional(form, name):
        return value
    raise InputError(f"Fill in the {name}.")


def whole_number(form: Form, name: str, most: int) -> int:
    typed = required(form, name)
    if not (typed.isdecimal() and 1 <= int(typed) <= most):
        raise InputError(f"Give the {name} as a whole number from 1 to {most}.")
    return int(typed)


def day(form: Form, name: str = "day") -> date:
    if found := day_if_any(form.get(name)):
        return found
    raise InputError("Give a day like 2030-01-31. Check its year.")


def day_if_any(typed: str | None) -> date | None:
    try:
        found = date.fromisoformat(typed or "")
    except ValueError:
        return None
    return found if found.year in YEARS else None


def clock_time(form: Form, name: str) -> time:
    try:
        return time.fromisoformat(required(form, name))
    except ValueError:
        raise InputError("Give a time like 09:30.") from None


def printable(typed: str | None) -> str | None:
    """The text, or None if it is empty or has a control character, which the store refuses."""
    return typed if typed and typed.isprintable() else None
