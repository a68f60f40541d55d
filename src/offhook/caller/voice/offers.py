"""Holds what one turn offers or confirms against what the task allows, item by item."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.language.acts import HINTED, SURE, Reading
from offhook.language.particulars import is_named, is_same_name, read_particulars
from offhook.language.party import read_party
from offhook.language.terms import SpokenTerms, read_terms
from offhook.language.times import Clock, Day

DAYS_SEARCHED = 400
"""Of a task's window, for the day that a bare "Friday" means."""

Difference = Literal["time", "party", "provider", "place", "request"]

_SENTENCE_END = r"(?<![ap]\.m\.)(?<!\b[DM]r\.)(?<=[.?!;])\s+"
_CLAUSE_END = re.compile(rf"{_SENTENCE_END}|,\s+(?!\d)|\s+(?=(?:but|mais|pero)\b)")
PRONOUNS = ("He", "She", "They", "Il", "Elle", "Él", "Ella")
"""They have a capital where a name could stand, and may well mean the one whom we asked for."""
_TODAY = SpokenTerms(day=Day(ahead=0))


class SpokenOffer(Struct, frozen=True, kw_only=True):
    """What a turn puts on the table."""

    fitting: tuple[datetime, ...] = ()
    """The times that the task allows, earliest first."""
    day: date | None = None
    """A day that the task allows, named with no time."""
    differs: Difference | None = None
    is_vague: bool = False
    """It has a figure that may or may not be a change, so only a read-back can settle it."""
    lacks_day: bool = False
    provider: str | None = None
    name: str | None = None
    """Whom they have it under, if that is not the principal."""
    echoes: frozenset[str] = frozenset()
    """Which of our "time", "party" and "name" it says in full."""


def sentences(text: str) -> list[str]:
    return [each for each in re.split(_SENTENCE_END, text.strip()) if each]


def standing_words(text: str, reading: Reading, peek: Callable[[str], Reading]) -> str:
    """A turn less the clauses that refuse or are taken back: "7 is gone, but I can do 8"."""
    if not reading.has("no", "undo", at_least=HINTED):
        return text
    kept = []
    for clause in _CLAUSE_END.split(text):
        alone = peek(clause)
        against = alone.confidence("no", "undo", *(("done",) if reading.has("undo") else ()))
        if against < max(alone.confidence("offer"), HINTED):
            kept.append(clause)
    return ", ".join(kept)


def read_offer(
    text: str, reading: Reading, wish: SpokenRequest, day: date | None, start: datetime | None
) -> SpokenOffer:
    """`day` and `start` are those in hand, which fill in what the turn leaves out."""
    named = read_terms(text, asked="time" if reading.has("offer") else None, today=wish.today)
    if not reading.has("offer"):
        named = [each for each in named if each != _TODAY]  # "anything else today?"
    named = [each for each in named if each.day or _clock(each)]
    if wish.kind == "cancel":
        is_another = named and not any(map(wish.is_old_time, named))
        return SpokenOffer(differs="time" if is_another and wish.booked_for else None)
    # An offer of a bare "nine" is for the new day, whatever the old booking's hour may be.
    named = [e for e in named if not wish.is_old_time(e) or (reading.has("offer") and not e.day)]
    fits = [_fit(each, wish, day, start) for each in named] if wish.timed else []
    fitting = sorted({each for each in fits if isinstance(each, datetime)})
    days = [each for each in fits if isinstance(each, date) and not isinstance(each, datetime)]
    party, people = read_party(text), read_particulars(text)
    other_party = party if party and wish.party and party.size != wish.party else None
    hour = start.hour % 12 if start else None
    if other_party and other_party.size % 12 == hour and not any(map(_clock, named)):
        other_party = None  # "it's made for nine on Saturday"
        party = party and replace(party, doubtful=True)
    may_be_hour = bool(party and party.doubtful and party.size != wish.party)
    others = [
        each
        for each in (*people.providers, *(people.subjects if wish.provider else ()))
        if not (is_named(each, wish.principal.name) or is_named(each, wish.provider or ""))
        and each not in PRONOUNS
    ]
    lacks_provider = wish.provider and not is_named(wish.provider, text)
    # A no that offers the very time that we asked for has changed something else.
    is_suspect = people.places or lacks_provider or (reading.has("no") and wish.exact in fitting)
    is_elsewhere = bool(fitting) and reading.has("offer") and names_a_branch(text)
    differs: Difference | None = None
    if others and wish.provider:
        differs = "provider"
    elif reading.has("instead", at_least=HINTED if is_suspect else SURE) or is_elsewhere:
        differs = "place" if people.places or is_elsewhere else "request"
    elif False in fits and not fitting:
        differs = "time"
    elif other_party and not other_party.doubtful:
        differs = "party"
    # A bare "Friday" may be another Friday than ours.
    is_dated = bool(fitting) and any(
        each.day and _clock(each) and (each.day.day or each.day.ahead is not None) for each in named
    )
    ours = wish.principal.name
    # "For Colos Jackson" is our Carlos, whom one of the two sides has misheard.
    names = [*people.names, *(each for each in people.guests if is_named(each, ours))]
    echoes = {
        "time": is_dated,
        "party": party and party.size == wish.party,
        "name": any(is_same_name(ours, each) for each in names),
    }
    return SpokenOffer(
        echoes=frozenset(name for name, is_said in echoes.items() if is_said and not differs),
        fitting=() if differs else tuple(fitting),
        day=days[0] if days and not differs else None,
        differs=differs,
        is_vague=False in fits or bool(may_be_hour and party and party.size % 12 != hour),
        lacks_day=None in fits and not fitting,
        provider=others[0] if others and not differs else None,
        name=next((each for each in names if not is_same_name(each, ours)), None),
    )


def names_a_branch(text: str) -> bool:
    return VOCABULARY.hears(text) & {"branch", "this_branch"} == {"branch"}


def names_a_fit(text: str, wish: SpokenRequest, day: date | None, start: datetime | None) -> bool:
    """Whether words have a time that the task allows, whatever they say of it."""
    named = read_terms(text, asked="time", today=wish.today) if wish.timed else []
    return any(isinstance(_fit(each, wish, day, start), datetime) for each in named)


def _clock(terms: SpokenTerms) -> Clock | None:
    """Of "any time between eight and nine", the start."""
    span = terms.span
    return terms.time or (span.earliest if span and span.latest else None)


def _fit(
    terms: SpokenTerms, wish: SpokenRequest, day: date | None, start: datetime | None
) -> datetime | date | Literal[False] | None:
    """The moment or day that is named, False if the task forbids it, or None with no day."""
    days = list(_days_meant(terms.day, wish, day)) if terms.day else [day] if day else []
    clock = _clock(terms)
    if not days:
        return False if terms.day else None
    if clock is None:
        return days[0]
    usual = start.time() if start else wish.usual_time or time(17 if wish.party else 12, 30)
    # "Nine" may be 9 AM or 9 PM. The one that the task allows is taken, and then said in full.
    moments = [
        datetime.combine(each, at)
        for each in days
        for at in (clock.nearest(usual), *clock.candidates)
    ]
    return next((each for each in moments if wish.allows(each)), False)


def _days_meant(said: Day, wish: SpokenRequest, in_hand: date | None) -> Iterator[date]:
    """The allowed days that the words can mean. "Friday" is first the one being talked about."""
    first = max(wish.first.date(), wish.today)
    window = (first + timedelta(ahead) for ahead in range(DAYS_SEARCHED))
    for day in (*filter(None, [in_hand]), *said.candidates(wish.today), *window):
        exact = Day(year=day.year, month=day.month, day=day.day)
        if wish.allows_day(day) and said.agrees(exact, wish.today):
            yield day
            return
