"""Enters what a turn says of which booking is meant, and turns to it once it is found."""

from collections.abc import Sequence

from offhook.business.desk import Booking
from offhook.business.voice.record import Clue, ReceptionRecord, VoiceRequest
from offhook.business.voice.wanted_time import Option, TimeReader, WantedTime
from offhook.language.times import TimeMention, read_choice
from offhook.language.wishes import (
    marks,
    read_shift,
)
from offhook.language.words import scan
from offhook.runtime import clock

MAX_CLUES = 4
"""So that nobody finds a booking by naming every day."""


def hear_clues(record: ReceptionRecord, text: str, whens: Sequence[TimeMention]) -> None:
    """Keep the days and times that they name before their booking is found."""
    request, is_answer = record.request, record.asked in ("booked_day", "reference")
    may_be_new = request.errand == "move" and not is_answer
    clues = [Clue(each, may_be_new and _is_new(each, text, whens)) for each in whens]
    kept = [each for each in request.clues if request.errand == "move" or not clues]
    request.clues = tuple([*clues, *kept] if is_answer else [*kept, *clues])[:MAX_CLUES]
    request.shift = read_shift(text) or request.shift


def _is_new(when: TimeMention, text: str, whens: Sequence[TimeMention]) -> bool:
    """Whether it is the time to move to, as Friday is in "move it to Friday"."""
    if when.former or when.excluded:
        return False
    turn = scan(text)
    before = [s for s in turn.symbols[: turn.place_after(when.start)].split() if s != "THE"]
    return before[-1:] in (["TO"], ["SUGGEST"]) or any(each.former for each in whens)


def hear_choice(
    record: ReceptionRecord, text: str, whens: Sequence[TimeMention], services: Sequence[str]
) -> None:
    """Take their choice among several bookings of theirs."""
    times = TimeReader(record.business.schedule, clock.now())
    chosen, choice = list(record.request.candidates), read_choice(text)
    if choice is not None and choice < len(chosen):
        chosen = [chosen[choice]]
    elif not marks(text, "both"):
        chosen = [each for each in chosen if not services or each.service in services]
        for when in whens:
            chosen = [each for each in chosen if times.names(when, each.start)]
        chosen = chosen if len(chosen) == 1 else []
    if chosen:
        settle_on(record, chosen)


def as_a_new_booking(record: ReceptionRecord) -> VoiceRequest:
    """What they have asked for so far, once it turns out that there is nothing to move."""
    old, times = record.request, TimeReader(record.business.schedule, clock.now())
    when = times.heard(WantedTime(), [clue.when for clue in old.clues[:1]], "", Option())
    services = old.services if len(old.services) == 1 else ()
    return VoiceRequest(
        "book", services=services, party=old.party, providers=old.providers, when=when
    )


def settle_on(record: ReceptionRecord, bookings: Sequence[Booking]) -> None:
    """Turn to a booking of theirs that has been found.

    Their booking is known, so whatever else they said of days and times is the new time.
    """
    request, times = record.request, TimeReader(record.business.schedule, clock.now())
    start, theirs = bookings[0].start, request.candidates or bookings[:1]
    request.bookings, request.candidates = tuple(bookings), ()
    if request.errand != "move":
        return
    old = times.exactly(start)
    new = [
        clue.when
        for clue in request.clues
        if not (clue.when.excluded or clue.when.former)
        and (clue.is_new or not any(times.names(clue.when, each.start) for each in theirs))
    ]
    seats = record.business.schedule.services.get(bookings[0].service)
    resized = request.party and seats and seats.seats != request.party
    handed_on = request.providers and bookings[0].provider not in request.providers
    if request.shift:
        request.when = WantedTime((old.shifted(request.shift),))
    elif new:
        request.when = times.heard(WantedTime(), new, "", old)
    else:
        request.when = WantedTime((old,)) if resized or handed_on else WantedTime()
