"""Reads a goal in plain words as the task that it is, so that it needs no model."""

import re
from datetime import date, datetime, time
from typing import Any

from msgspec import structs

from offhook.caller import plan
from offhook.caller.voice.request import PHRASES, VOCABULARY, bounds, today_at
from offhook.calls.tasks import Book, Cancel, Goal, Message, Reschedule, Task
from offhook.errors import UsageError
from offhook.language.party import read_party
from offhook.language.times import Clock, TimeMention, read_times

_YEAR_FIRST = re.compile(r"\b(20\d\d)[-/.](\d\d?)[-/.](\d\d?)\b")
_IN_DIGITS = re.compile(
    r"(?<![\d-])\d\d?(?:/\d\d?(?:/\d+)?|([-.])\d\d?\1\d+)\b"
    r"|(?<=\b(?:on|le|el) )\d\d?[-.]\d\d?\b"
)
_24_HOURS = re.compile(r"\d ?h(?:eures?)?(?:\d\d)?\b|\b0\d[:.]\d\d\b", re.IGNORECASE)
_AFTERNOON = range(1, 5)  # nobody means 3 in the night


def understand(task: Task, *, has_model: bool) -> Task:
    """The task that a goal in plain words amounts to.

    Only a goal that is understood to its last word is changed, so nothing of it is lost.
    """
    _check_for_secrets(task)
    if not isinstance(task, Goal):
        return task
    text = " ".join(task.text.split())
    if not any(char.isalnum() for char in text):
        raise UsageError("The goal is empty.")
    for table in PHRASES.tables.values():
        if typed := _typed(text, table["goals"]):
            shared = {name: getattr(task, name) for name in Task.__struct_fields__}
            return structs.replace(typed, **shared)
    if not has_model and plan.binds(task):
        raise UsageError(
            "Without a model, a goal can be a question, a message, or a plain booking, move or "
            'cancellation, as in "Book a table for two on Friday at 7 PM". For this one, name a '
            "model under [brain]."
        )
    return task


def _check_for_secrets(task: Task) -> None:
    spoken = [getattr(task, name, None) or "" for name in ("text", "note", "reason")]
    spoken += [*task.facts.values(), *task.bring_back.values()]
    in_words = any("tells_secret" in VOCABULARY.hears(each) for each in spoken)
    if in_words or any("secret" in VOCABULARY.hears(name.replace("_", " ")) for name in task.facts):
        raise UsageError(
            "An assistant never gives a birth date, an account number or a password. Take it out."
        )


def _typed(text: str, forms: dict[str, Any]) -> Task | None:
    if found := re.fullmatch(forms["message"], text, re.IGNORECASE):
        return Message(found["text"])
    text, fillers, today = text.rstrip("."), forms["fillers"], today_at(None)
    if found := re.fullmatch(forms["book"], text, re.IGNORECASE):
        details = _plain_dates(found["details"] or "")
        party = read_party(details)
        whens = _whens(details, fillers, today, *([range(party.start, party.end)] if party else []))
        if whens is not None and not (party and party.most):
            provider, size = found.groupdict().get("provider"), party.size if party else None
            return Book(found["service"], party=size, provider=provider, **bounds(whens, today))
    found = re.fullmatch(forms["cancel"], text, re.IGNORECASE)
    if found and (old := _one_time(found["old"], fillers, today)):
        return Cancel(service=found["service"], booked_for=old)
    if found := re.fullmatch(forms["move"], text, re.IGNORECASE):
        old, new = _one_time(found["old"], fillers, today), _whens(found["new"], fillers, today)
        if old and new:
            day = old.date() if isinstance(old, datetime) else old  # "from Friday at 2 to 4 PM"
            return Reschedule(service=found["service"], booked_for=old, **bounds(new, today, day))
    return None


def _one_time(words: str, fillers: list[str], today: date) -> datetime | date | None:
    whens = _whens(words, fillers, today) or []
    if len(whens) != 1 or not whens[0].day:
        return None
    limits = bounds(whens, today)
    day: datetime | date | None = limits.get("at") or limits.get("earliest")
    return day


def _whens(words: str, fillers: list[str], today: date, *read: range) -> list[TimeMention] | None:
    """The days and times in some words. None if any other word, or a date, would be lost."""
    words = _plain_dates(words)
    whens = read_times(words)
    if _24_HOURS.search(words):
        whens = [
            structs.replace(w, clock=w.clock and Clock((min(w.clock.candidates),))) for w in whens
        ]
    spans = [*read, *(range(when.start, when.end) for when in whens)]
    for word in re.finditer(r"\w+", words):
        if word[0].lower() not in fillers and not any(word.start() in span for span in spans):
            return None
    if any(
        w.excluded or w.former or w.approximate or (w.day and not w.day.on(today)) for w in whens
    ):
        return None
    for clock in (each for w in whens for each in (w.clock, w.earliest, w.latest) if each):
        # On a call a guess at "eight" is read back. Here nobody would hear it before it is booked.
        if len(clock.candidates) > 1 and not _is_afternoon(clock.candidates[0]):
            raise UsageError("That hour may be in the morning or the evening. Add AM or PM.")
    return whens


def _is_afternoon(likeliest: time) -> bool:
    return likeliest.hour - 12 in (0, *_AFTERNOON)


def _plain_dates(details: str) -> str:
    """A date with its year first has one meaning. Any other in digits has two."""

    def iso(found: re.Match[str]) -> str:
        try:
            return date(*map(int, found.groups())).isoformat()
        except ValueError:
            raise UsageError(f'"{found[0]}" is no date with its month before its day.') from None

    plain = _YEAR_FIRST.sub(iso, details)
    if unclear := _IN_DIGITS.search(plain):
        raise UsageError(f'"{unclear[0]}" may be read in two ways. Write it as in "March 14".')
    return plain
