"""Reads a goal in plain words as the task that it is, so that it needs no model."""

import re
from datetime import date, time

from offhook.caller import plan
from offhook.caller.voice.request import PHRASES, bounds, today_at
from offhook.calls.tasks import Book, Goal, Message, Task
from offhook.conversation.answers import read_party
from offhook.conversation.times import Mention, read_times, say_day, time_symbols
from offhook.errors import UsageError

_YEAR_FIRST = re.compile(r"\b(20\d\d)[-/.](\d\d?)[-/.](\d\d?)\b")
_IN_DIGITS = re.compile(
    r"\b\d\d?(?:/\d\d?(?:/\d+)?|([-.])\d\d?\1\d+)\b|(?<=\b(?:on|le|el) )\d\d?[-.]\d\d?\b"
)
_YEAR = re.compile(r"\b20\d\d\b")
_24_HOURS = re.compile(r"\d ?h(?:eures?)?(?:\d\d)?\b|\b0\d[:.]\d\d\b", re.IGNORECASE)
_MORNING, _NIGHT = time(10), time(23)  # even near the first, 1 to 4 are in the afternoon


def understand(task: Task, *, has_model: bool) -> Task:
    """Only a goal that is understood to its last word is changed, so nothing of it is lost."""
    spoken = " ".join(getattr(task, name, None) or "" for name in ("text", "note", "reason"))
    if "tells_secret" in PHRASES.hears(spoken):
        raise UsageError(
            "An assistant never gives a birth date, an account number or a password. Take it out."
        )
    if not isinstance(task, Goal):
        return task
    text = " ".join(task.text.split())
    if not any(char.isalnum() for char in text):
        raise UsageError("The goal is empty.")
    for table in PHRASES.tables.values():
        forms = table["goals"]
        if found := re.fullmatch(forms["message"], text, re.IGNORECASE):
            return Message(found["text"], voicemail=task.voicemail)
        found = re.fullmatch(forms["book"], text.rstrip("."), re.IGNORECASE)
        if found and (book := _booking(found, forms["fillers"], voicemail=task.voicemail)):
            return book
    if not has_model and plan.binds(task):
        raise UsageError(
            "Without a model, a goal can be a plain booking, a message or a question, as in "
            '"Book a table for two on Friday at 7 PM". For this one, name a model under [brain].'
        )
    return task


def _booking(found: re.Match[str], fillers: list[str], *, voicemail: bool) -> Book | None:
    """None if a word, a date, a year or every number of the details would be lost."""
    details, today = _spell_dates(found["details"] or ""), today_at(None)
    mentions, party = _typed_times(details, today), read_party(details)
    years = {str(mention.day.year) for mention in mentions if mention.day}
    if not _only_details(details, fillers) or set(_YEAR.findall(details)) - years:
        return None
    names_a_month = re.search(r"\bM\d", time_symbols(details))
    if (names_a_month and not years) or (re.search(r"\d", details) and not (mentions or party)):
        return None
    return Book(found["service"], party=party, voicemail=voicemail, **bounds(mentions, today))


def _typed_times(details: str, today: date) -> list[Mention]:
    """On a call a guess at "eight" is read back. Here nobody would hear it before it is booked."""
    symbols = time_symbols(details).split()
    if "PM" in symbols:
        return read_times(details, today)
    if _24_HOURS.search(details):
        return read_times(details, today, time.min)
    mentions = read_times(details, today, _MORNING)
    if "AM" not in symbols and mentions != read_times(details, today, _NIGHT):
        raise UsageError("That hour may be in the morning or the evening. Add AM or PM.")
    return mentions


def _spell_dates(details: str) -> str:
    """`read_times` reads speech, where such digits are hours and minutes."""

    def spell(found: re.Match[str]) -> str:
        try:
            return f"{say_day(date(*map(int, found.groups())))} {found[1]}"
        except ValueError:
            raise UsageError(f'"{found[0]}" is no date with its month before its day.') from None

    spelled = _YEAR_FIRST.sub(spell, details)
    if unclear := _IN_DIGITS.search(spelled):
        raise UsageError(f'"{unclear[0]}" may be read in two ways. Write it as in "March 14".')
    return spelled


def _only_details(text: str, fillers: list[str]) -> bool:
    return all(s.isupper() or s.isdigit() or s in fillers for s in time_symbols(text).split())
