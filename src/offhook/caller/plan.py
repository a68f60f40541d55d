"""Reads tasks against a card: their times, and the least authority that they need."""

import difflib
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from msgspec import structs

from offhook.calls import tasks
from offhook.calls.report import Outcome
from offhook.calls.transcript import Commitment
from offhook.conversation.screening import CALL_DIRECTLY, is_about_scheduling, is_emergency
from offhook.errors import UsageError
from offhook.language.acts import Act
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.delegation import Caps, DateWindow
from offhook.protocols.atep.intents import PURCHASE, Preferences
from offhook.protocols.atep.values import MAX_TEXT_CHARS, Money, Window
from offhook.runtime import clock

DEFAULT_SEARCH = timedelta(days=30)
FIRST_YEAR, LAST_YEAR = 1901, 8999
"""Beyond these, arithmetic on dates overflows."""
END_OF_DAY = time(23, 59, 59)
ANY_ZONE = timedelta(days=1)
"""How far a date may be from ours, where a card names no time zone."""
LAST_ZONE = timezone(timedelta(hours=-12))
"""Stands in for a zone that is not known: a time that has passed here has passed everywhere."""

COMMITMENTS: dict[str, Commitment] = {
    "book": "booking",
    "reschedule": "reschedule",
    "cancel": "cancellation",
    "quote": "payment",
}
"""What it means to confirm each intent."""
_DEEDS: tuple[Act, ...] = (
    "want_book",
    "want_cancel",
    "want_move",
    "want_refund",
    "want_pay",
    "want_other",
)
_PLAIN_QUESTION = re.compile(r"\s*(?:do|does|did|is|are|was|were|has|have)\b", re.IGNORECASE)
"""Unlike "Can you ...?", these openings never ask for something to be done."""


def intent_of(task: tasks.Task) -> str:
    return task.intent if isinstance(task, tasks.Extension) else type(task).__name__.lower()


def undone(task: tasks.Task, status: str, summary: str) -> Outcome:
    return Outcome(intent=intent_of(task), status=status, done=False, summary=summary)


def commitment(task: tasks.Task) -> Commitment | None:
    """The kind of commitment that a task makes, or None for a kind that has no name.

    A goal is read as the judge reads it.
    """
    if isinstance(task, tasks.Goal):
        from offhook.language.reader import LearnedReader  # only a goal in words needs the model

        reader = LearnedReader(task.text)
        wants = reader.read("caller", task.text).has(*_DEEDS, at_least=0.3)
        asks = not wants or _PLAIN_QUESTION.match(task.text)
        is_question = task.text.rstrip().endswith("?") and asks
        return "information" if is_question else reader.commitment
    if isinstance(task, tasks.Quote) and not task.accept:
        return "information"
    return COMMITMENTS.get(intent_of(task), "information")


def binds(task: tasks.Task) -> bool:
    return commitment(task) != "information"


def needs_voice(task: tasks.Task) -> bool:
    """Whether a task can only be done by voice.

    ATEP has no intent for plain words, and finds a booking only by its reference.
    """
    by_name = getattr(task, "booked_for", None) and not getattr(task, "reference", None)
    return isinstance(task, tasks.Goal) or bool(task.bring_back or by_name)


def scope(wanted: Sequence[tasks.Task]) -> list[str]:
    """The scope that the tasks need, with `handoff`, since any task may need a person."""
    searches = any(isinstance(t, tasks.Timed) and (t.provider or not t.at) for t in wanted)
    actions = [*map(_action_of, wanted), "handoff"]
    return list(dict.fromkeys(["availability", *actions] if searches else actions))


def _action_of(task: tasks.Task) -> str:
    """The intent under which a task is delegated. A goal is one for a person."""
    return "handoff" if isinstance(task, tasks.Goal) else intent_of(task)


def caps(wanted: Sequence[tasks.Task], card: Card | None, max_spend: Money | None) -> Caps:
    windows = [window(t, card) for t in wanted if isinstance(t, tasks.Book | tasks.Reschedule)]
    dates = None
    if windows:
        zone = card.zone if card else None
        slack = timedelta() if zone else ANY_ZONE
        first = min(w.start for w in windows).astimezone(zone) - slack
        last = max(w.end for w in windows).astimezone(zone) + slack
        dates = DateWindow(first.date(), last.date())
    return Caps(max_spend, dates, sum(isinstance(task, tasks.Book) for task in wanted))


def check(wanted: Sequence[tasks.Task], card: Card | None) -> None:
    """Refuse tasks that would fail anyway, before anyone's phone rings."""
    if not wanted:
        raise UsageError("A call needs a task, such as Book(...) or Message(...).")
    for position, task in enumerate(wanted):
        for name in ("text", "note", "reason", "to", "location", "provider"):
            if len(getattr(task, name, None) or "") > MAX_TEXT_CHARS:
                raise UsageError(f"`{name}` can hold {MAX_TEXT_CHARS} characters at most.")
        for name, text in (*task.facts.items(), *task.bring_back.items()):
            if not (name.strip() and isinstance(text, str) and 0 < len(text) <= MAX_TEXT_CHARS):
                raise UsageError(f"`{name}` must be a text of 1 to {MAX_TEXT_CHARS} characters.")
        if any(map(is_emergency, _free_text(task))):
            raise UsageError(CALL_DIRECTLY)
        if intent_of(task) == PURCHASE:
            raise UsageError(f"{PURCHASE} is reserved, and ATEP 1.0 does not say what it does.")
        booked = any(isinstance(earlier, tasks.Book) for earlier in wanted[:position])
        is_change = isinstance(task, tasks.Reschedule | tasks.Cancel)
        if is_change and not (booked or getattr(task, "reference", None) or needs_voice(task)):
            raise UsageError(f"Give the reference of the booking to {intent_of(task)}, or its day.")
        if isinstance(task, tasks.Book) and task.party is not None and task.party < 1:
            raise UsageError("A party has at least one person.")
        if card:
            _check_against(for_card(task, card), card)
        elif isinstance(task, tasks.Timed):
            window(task, None)


def for_card(task: tasks.Task, card: Card) -> tasks.Task:
    """A task in the terms of their card.

    ATEP has no party size. A card lists `table-2` as a service, or else it goes in the note.
    """
    if not (isinstance(task, tasks.Book) and task.party):
        return task
    if card.service(sized := f"{task.service.casefold()}-{task.party}"):
        return structs.replace(task, service=sized, party=None)
    return structs.replace(
        task, note=f"Party of {task.party}. {task.note or ''}".strip(), party=None
    )


def _check_against(task: tasks.Task, card: Card) -> None:
    name = card.party.name
    if intent_of(task) not in card.intents and not isinstance(task, tasks.Goal):
        raise UsageError(f"{name} does not serve {intent_of(task)}.")
    if isinstance(task, tasks.Timed):
        window(task, card)
    if not getattr(task, "booked_for", None) and (wanted := getattr(task, "service", None)):
        service = card.service(service_id(wanted, card))
        reasons = [reason.id for reason in service.reasons] if service else []
        if isinstance(task, tasks.Book) and task.reason and task.reason not in reasons:
            raise UsageError(
                f"{name} lists these reasons for {wanted}: {', '.join(reasons) or 'none'}."
            )
    if card.healthcare:
        _check_healthcare(task, name)


def _check_healthcare(task: tasks.Task, name: str) -> None:
    """No word list knows all that is clinical, so no free text goes with a booking (9)."""
    texts = _free_text(task)
    if texts and isinstance(task, tasks.Book | tasks.Cancel):
        raise UsageError(f"{name} is a healthcare party, so we send it no free-text note.")
    if not all(map(is_about_scheduling, [*texts, *task.bring_back.values()])):
        raise UsageError(
            f"{name} is a healthcare party, so we send it only words that are plainly about "
            'scheduling, such as "Please call me about my appointment." For more, ask for a person.'
        )


def _free_text(task: tasks.Task) -> list[str]:
    """A booking's `reason` is an id from the card."""
    if isinstance(task, tasks.Extension):
        return list(_strings(task.request))
    names = ["note"] if isinstance(task, tasks.Book) else ["text", "reason", "location"]
    return [text for name in names if (text := getattr(task, name, None))]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def service_id(wanted: str, card: Card) -> str:
    """A service's id on the card. It may be asked for by its id or its name, in any case."""
    if not card.services or card.service(wanted):
        return wanted
    named = {
        s.id for s in card.services if wanted.casefold() in (s.id.casefold(), s.name.casefold())
    }
    if len(named) == 1:
        return named.pop()
    ids = [service.id for service in card.services]
    close = difflib.get_close_matches(wanted, ids, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(ids[:30])}."
    raise UsageError(f"{card.party.name} has no service called {wanted}. {hint}")


def preferences(task: tasks.Timed) -> Preferences:
    return Preferences(task.times_of_day, task.days, task.provider)


def known_zone(task: tasks.Timed, card: Card | None) -> tzinfo | None:
    """The other side's time zone: by their card, or else by the task's offset."""
    given = (getattr(when, "tzinfo", None) for when in (task.at, task.earliest, task.latest))
    return (card.zone if card else None) or next(filter(None, given), None)


def window(task: tasks.Timed, card: Card | None) -> Window:
    if task.at and (task.earliest or task.latest):
        raise UsageError("Give one time, or the earliest and the latest, but not both.")
    now = clock.now().replace(microsecond=0)
    zone = card.zone if card else known_zone(task, None) or LAST_ZONE
    # Apps write "no limit" as the first or last day that there is.
    earliest = task.earliest if task.earliest and task.earliest.year > FIRST_YEAR else None
    latest = task.latest
    if latest and latest.year >= LAST_YEAR:
        latest = date(LAST_YEAR - 1, 12, 1)
    for when in filter(None, (task.at, earliest, latest)):
        if not FIRST_YEAR < when.year < LAST_YEAR:
            raise UsageError(f"Nothing can be booked in the year {when.year}.")
    start = _moment(task.at or earliest or now, time.min, zone)
    end = _moment(task.at or latest or max(start, now) + DEFAULT_SEARCH, END_OF_DAY, zone)
    if end < max(start, now):
        raise UsageError(f"{end:%Y-%m-%d %H:%M} has passed, or is before the earliest time.")
    return Window(start, end)


def _moment(when: datetime | date, day_time: time, zone: tzinfo | None) -> datetime:
    """With a fixed offset, because times in one zone compare by their wall clocks."""
    moment = when if isinstance(when, datetime) else datetime.combine(when, day_time)
    if moment.tzinfo is None:
        if zone is None:
            raise UsageError("Their card names no time zone, so give the time an offset.")
        moment = moment.replace(tzinfo=zone)
        if isinstance(when, datetime) and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise UsageError(
                f"The clocks change at {when:%Y-%m-%d %H:%M} in {zone}, so that time is "
                "skipped or comes twice. Give it an offset."
            )
    return datetime.fromisoformat(moment.isoformat())
