"""What is spoken or read back: hellos (5.1) and summaries (6.4).

Only the English is normative. The French and Spanish keep every element, and have not been
reviewed by a native speaker.
"""

import tomllib
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from offhook.protocols.atep.values import MAX_TEXT_CHARS

LANGUAGES = ("en", "fr", "es")
_MAX_PART_CHARS = 100


def sentence(name: str, language: str, /, **parts: object) -> str:
    """One of `sentences.toml`, in `language` if we have it and in English if not."""
    short = {part: " ".join(str(text).split())[:_MAX_PART_CHARS] for part, text in parts.items()}
    return str(_table(language)[name]).format(**short)[:MAX_TEXT_CHARS]


def caller_hello(
    principal: str,
    callback: str,
    language: str = "en",
    *,
    records: bool = False,
    synthetic_voice: bool = False,
    session: str | None = None,
) -> str:
    digits = spoken_number(callback)
    opening = sentence("caller", language, principal=principal.rstrip("."), number=digits)
    hello = answerer_hello(opening, language, records=records, synthetic_voice=synthetic_voice)
    return f"{hello} {sentence('session', language, id=session)}" if session else hello


def answerer_hello(
    disclosure: str, language: str = "en", *, records: bool = False, synthetic_voice: bool = False
) -> str:
    parts = [disclosure]
    if synthetic_voice:
        parts.append(sentence("synthetic_voice", language))
    if records:
        parts.append(sentence("recorded", language))
    return " ".join([*parts, "ATEP."])


def spoken_number(number: str) -> str:
    """A phone number, digit by digit. A North American one has no country code (Appendix B)."""
    return " ".join(number.removeprefix("+1").removeprefix("+"))


def spoken_time(local: datetime, language: str = "en") -> str:
    table = _table(language)
    return sentence(
        "time",
        language,
        weekday=table["weekdays"][local.weekday()],
        month=table["months"][local.month - 1],
        day=local.day,
        hour=local.hour,
        hour12=local.hour % 12 or 12,
        minute=f"{local.minute:02}",
        half="AM" if local.hour < 12 else "PM",
    )


def calendar_names(language: str) -> tuple[list[str], list[str]]:
    """The weekdays from Monday, and the months."""
    return _table(language)["weekdays"], _table(language)["months"]


@cache
def month_numbers() -> dict[str, int]:
    """Each month's number, by its name in lower case in each of our languages."""
    named = (enumerate(table["months"], 1) for table in _tables().values())
    return {name.casefold(): number for months in named for number, name in months}


def _table(language: str) -> dict[str, Any]:
    tables = _tables()
    return tables.get(language.partition("-")[0].lower(), tables["en"])


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((files(__package__) / "sentences.toml").read_text("utf-8"))
