"""Answers from the settings: hours, prices, the address, who works here, and the owner's own."""

from collections.abc import Sequence
from datetime import date, time
from itertools import groupby

from babel.numbers import get_currency_name

from offhook.business.desk.hours import DAY_MINUTES, Span, read_closed, read_week
from offhook.business.desk.services import ServiceSettings
from offhook.business.voice.dialogue import Dialogue
from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.tools import AnswerQuestion
from offhook.conversation.saying import say_clock, say_day
from offhook.language.times import read_times
from offhook.language.wishes import marks
from offhook.protocols.atep.sentences import calendar_names
from offhook.runtime import clock

SERVICES_NAMED = 6


def answer(dialogue: Dialogue, record: ReceptionRecord, question: AnswerQuestion) -> str | None:
    """The answer to a question. None if the settings do not say."""
    settings, offered = dialogue.business.settings, dialogue.business.schedule.services
    services = [
        offered[each] for each in record.turn.services or record.services if each in offered
    ]
    match question.topic:
        case "hours":
            return hours(dialogue, record.turn.text)
        case "price":
            return prices(dialogue, services or list(settings.desk.services)[:SERVICES_NAMED])
        case "address" if settings.address:
            return dialogue.words("address", address=settings.address.rstrip("."))
        case "address":
            told = (each.answer for each in settings.answers if marks(each.question, "address"))
            return next(map(_as_a_sentence, told), None)
        case "services" if record.turn.services:
            return " ".join(_about(dialogue, each) for each in services)
        case "services" if not settings.desk.tables and offered:
            names = [each.name for each in offered.values()]
            return dialogue.words("services", services=listing(dialogue, names[:SERVICES_NAMED]))
        case "providers" if settings.desk.providers:
            names = [each.name for each in settings.desk.providers]
            return dialogue.words("providers", providers=listing(dialogue, names))
        case "owner" if 0 <= question.number < len(settings.answers):
            return _as_a_sentence(settings.answers[question.number].answer)
    return None


def _as_a_sentence(text: str) -> str:
    said = text.strip()
    return said if said.endswith((".", "!", "?")) else f"{said}."


def all_facts(dialogue: Dialogue) -> list[str]:
    """Everything that a brain may tell anyone."""
    settings = dialogue.business.settings
    facts = [hours(dialogue), *(_about(dialogue, each) for each in settings.desk.services)]
    if settings.address:
        facts.append(dialogue.words("address", address=settings.address))
    if names := [each.name for each in settings.desk.providers]:
        facts.append(dialogue.words("providers", providers=listing(dialogue, names)))
    return facts + [f"{each.question} {each.answer}" for each in settings.answers]


def listing(dialogue: Dialogue, names: Sequence[str], link: str = "and") -> str:
    *first, last = names
    return dialogue.words(link).join(filter(None, [", ".join(first), last]))


def prices(dialogue: Dialogue, services: Sequence[ServiceSettings]) -> str | None:
    currency, said = dialogue.business.schedule.currency, []
    for each in services:
        if each.price is not None and currency:
            amount = f"{each.price:.2f}".removesuffix(".00")
            unit = get_currency_name(currency, count=each.price, locale=dialogue.language)
            said.append(dialogue.words("price", service=each.name, price=f"{amount} {unit}"))
            late = each.late_terms("Cancelling", each.cancellation_fee, currency)
            said += [late.text] if late and len(services) == 1 else []
    return " ".join(said) or None


def _about(dialogue: Dialogue, service: ServiceSettings) -> str:
    length = dialogue.words("length", service=service.name, minutes=service.minutes)
    return " ".join(filter(None, [length, prices(dialogue, [service])]))


def hours(dialogue: Dialogue, text: str = "") -> str:
    """The opening hours of the days that they name, or else of the week."""
    desk, language = dialogue.business.settings.desk, dialogue.language
    week, today = read_week(desk.hours), clock.now().astimezone(desk.zone).date()
    if days := [day for each in read_times(text) if each.day and (day := each.day.on(today))]:
        told = (
            _open(dialogue, say_day(day, language), shifts_on(dialogue, day)) for day in days[:3]
        )
        return " ".join(dict.fromkeys(told))
    names, sentences = calendar_names(language)[0], []
    for shifts, run in groupby(range(7), key=week.__getitem__):
        first, *others = (names[weekday] for weekday in run)
        span = dialogue.words("days", first=first, last=others[-1]) if others else first
        sentences.append(_open(dialogue, span, shifts))
    return " ".join(sentences)


def shifts_on(dialogue: Dialogue, day: date) -> tuple[Span, ...]:
    desk = dialogue.business.settings.desk
    return () if day in read_closed(desk.closed) else read_week(desk.hours)[day.weekday()]


def _open(dialogue: Dialogue, days: str, shifts: tuple[Span, ...]) -> str:
    spans = dialogue.words("and").join(
        dialogue.words("shift", opens=_clock(dialogue, opens), closes=_clock(dialogue, closes))
        for opens, closes in shifts
    )
    said = dialogue.words("open" if shifts else "closed", days=days, shifts=spans)
    return said[0].upper() + said[1:]


def _clock(dialogue: Dialogue, minutes: int) -> str:
    return say_clock(time(*divmod(minutes % DAY_MINUTES, 60)), dialogue.language)
