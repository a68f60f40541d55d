"""What `offhook init` needs to know: each answer comes from its flag, or else from a prompt."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from offhook.business.desk.hours import read_week, read_zone
from offhook.cli.ui import terminal
from offhook.cli.ui.output import errors, plain, print_error
from offhook.errors import InputError, UsageError
from offhook.legs.dialling import dialable
from offhook.runtime.numbers import parse_number

T = TypeVar("T")

_HOURS = re.compile(r"(\D+?)[\s:=]+(\d.*|closed)", re.IGNORECASE)
_SERVICE = re.compile(r"(.*\w.*?)\s*[:=]\s*([0-9]{1,4})\s*(?i:min(?:ute)?s?)?")


class ServiceAnswer(NamedTuple):
    id: str
    name: str
    minutes: int


def answer(given: str | Sequence[str] | None, flag: str, ask: str, read: Callable[[str], T]) -> T:
    """One answer, from its flag or else a prompt.

    A flag that was repeated is read like one answer with semicolons in it.
    """
    if given is not None:
        try:
            return read(given.strip() if isinstance(given, str) else ";".join(given))
        except (ValueError, InputError, UsageError) as problem:
            raise UsageError(f"{flag}: {problem}") from None
    if not terminal.is_attended():
        raise UsageError(f"Give {flag}. {ask}.")
    while True:
        try:
            return read(errors.input(plain(f"{ask}: ", "bold")).strip())
        except (ValueError, InputError, UsageError) as problem:
            print_error(str(problem))
        except EOFError:
            raise UsageError("No answer came, so nothing was written.") from None


def read_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not name or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise ValueError("It cannot be empty, or hold a control character.")
    return name


def read_number(typed: str) -> str:
    if "+" not in typed:  # there is no `region` yet
        raise ValueError(f'"{typed}" needs its country code, as in "+1 463 555 0100".')
    return dialable(parse_number(typed))


def read_timezone(typed: str) -> str:
    return read_zone(typed).key


def read_hours(typed: str) -> dict[str, str]:
    hours: dict[str, str] = {}
    for part in _parts(typed):
        if not (found := _HOURS.fullmatch(part)):
            raise ValueError(f'"{part}" is not days and times, as in "mon-fri 09:00-17:00".')
        days, times = found[1].lower(), found[2]
        hours[days] = f"{hours[days]}, {times}" if days in hours else times
    read_week({**hours})
    return hours


def read_services(typed: str) -> list[ServiceAnswer]:
    services = []
    for part in _parts(typed):
        if not (found := _SERVICE.fullmatch(part)):
            raise ValueError(f'"{part}" is not a name and its minutes, as in "Check-up:30".')
        service_id = "-".join(re.findall(r"\w+", re.sub("['\u2019]", "", found[1].lower())))
        services.append(ServiceAnswer(service_id, read_name(found[1]), int(found[2])))
    return services


def read_tables(typed: str) -> list[int]:
    seats = typed.replace(",", " ").replace(";", " ").split()
    if not seats or not all(map(str.isdecimal, seats)):
        raise ValueError('Give the seats at each table, as in "2,2,4,6".')
    return [int(each) for each in seats]


def read_offer(typed: str) -> tuple[list[ServiceAnswer], list[int]]:
    """Read what a business offers as `(services, tables)`. One of the two is empty."""
    return (
        (read_services(typed), []) if re.search(r"[^\d\s,;]", typed) else ([], read_tables(typed))
    )


def _parts(typed: str) -> list[str]:
    return [part.strip() for part in typed.split(";") if part.strip()] or [""]
