"""Answers that change nothing: the opening hours, and whatever a brain can say."""

import logging
from datetime import time
from itertools import groupby

from offhook.business.desk.hours import DAY_MINUTES, Span, read_closed, read_week
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.reading import PHRASES
from offhook.calls.transcript import Turn
from offhook.conversation.answers import read_code
from offhook.conversation.brains.brain import Say, Situation
from offhook.conversation.times import read_times, say_clock, say_day
from offhook.errors import PeerError, Unreachable
from offhook.protocols.atep.sentences import calendar_names
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money
from offhook.runtime import clock

log = logging.getLogger(__name__)

THINKING_S = 8.0

_INSTRUCTIONS = """\
You answer the telephone for {name}. Answer the question in the language "{language}", only from \
what you are told here, and say so if you do not know. You cannot book, change, cancel, promise or \
look up anything. {hours} Services: {services}."""


def hours(dialogue: Dialogue, text: str = "") -> str:
    """Of the day that they name, or else of the week."""
    desk, language = dialogue.business.settings.desk, dialogue.language
    week, today = read_week(desk.hours), clock.now().astimezone(desk.zone).date()
    if day := next((each.day for each in read_times(text, today) if each.day), None):
        shifts = () if day in read_closed(desk.closed) else week[day.weekday()]
        return _open(dialogue, say_day(day, language), shifts)
    names, sentences = calendar_names(language)[0], []
    for shifts, run in groupby(range(7), key=week.__getitem__):
        first, *others = (names[weekday] for weekday in run)
        days = dialogue.words("days", first=first, last=others[-1]) if others else first
        sentences.append(_open(dialogue, days, shifts))
    return " ".join(sentences)


def _open(dialogue: Dialogue, days: str, shifts: tuple[Span, ...]) -> str:
    spans = dialogue.words("and").join(
        dialogue.words("shift", opens=_clock(dialogue, opens), closes=_clock(dialogue, closes))
        for opens, closes in shifts
    )
    said = dialogue.words("open" if shifts else "closed", days=days, shifts=spans)
    return said[0].upper() + said[1:]


def _clock(dialogue: Dialogue, minutes: int) -> str:
    return say_clock(time(*divmod(minutes % DAY_MINUTES, 60)), dialogue.language)


async def ask_brain(dialogue: Dialogue, question: str) -> str | None:
    """The brain is shown no booking and may only speak. Words that claim a deed are dropped."""
    business = dialogue.business
    if business.brain is None:
        return None
    situation = Situation(
        call=dialogue.talk.call.timeline.id,
        turns=(Turn("them", question),),
        instructions=_instructions(dialogue),
        may=("say",),
    )
    try:
        actions = await business.brain.decide(situation, THINKING_S)
    except (PeerError, Unreachable) as failure:
        log.warning("the brain of %s failed with %s", business.key, type(failure).__name__)
        return None
    answer = " ".join(action.text for action in actions if isinstance(action, Say))
    if "commits" in PHRASES.hears(answer) or read_code(answer) or len(answer) > MAX_TEXT_CHARS:
        return None
    return answer or None


def _instructions(dialogue: Dialogue) -> str:
    schedule = dialogue.business.schedule
    services = [
        f"{each.name} ({Money(each.price, schedule.currency)})"
        if each.price is not None and schedule.currency
        else each.name
        for each in schedule.services.values()
    ]
    return _INSTRUCTIONS.format(
        name=dialogue.business.settings.name,
        language=dialogue.language,
        hours=hours(dialogue),
        services=", ".join(services),
    )
