"""A task as it is put to someone who speaks no protocol, and the bounds of what it allows."""

from datetime import date, datetime, time, timedelta
from typing import Any, Literal, get_args

from offhook.caller import plan
from offhook.calls import tasks
from offhook.calls.transcript import Commitment
from offhook.conversation.phrases import Phrasebook
from offhook.conversation.saying import say_clock, say_code, say_day
from offhook.language.party import read_party
from offhook.language.terms import SpokenTerms
from offhook.language.times import Day as SaidDay
from offhook.language.times import TimeMention, read_times
from offhook.language.words import LANGUAGES
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.sentences import calendar_names, spoken_number, spoken_time
from offhook.protocols.atep.values import Day
from offhook.runtime import clock

PHRASES = Phrasebook("offhook.caller.voice")
VOCABULARY = Phrasebook("offhook.caller.voice", "vocabulary")

Kind = Literal["book", "reschedule", "cancel", "message", "availability", "quote", "ask", "goal"]

_PARTS_OF_DAY = {"morning": time(9), "afternoon": time(14), "evening": time(19)}


def today_at(card: Card | None) -> date:
    """Today's date: where they are if their card says, and otherwise where we are."""
    return clock.now().astimezone(card.zone if card else None).date()


def language_with(card: Card, ours: str) -> str:
    """The language to speak: ours if their card lists it, else the first that we share."""
    theirs = [tag.partition("-")[0].lower() for tag in card.languages]
    return ours if ours in theirs else next((each for each in theirs if each in LANGUAGES), ours)


class SpokenRequest:
    """A task as it is put in speech.

    Times here have no zone: they are read off the other side's wall clock.
    """

    def __init__(
        self, task: tasks.Task, principal: tasks.Principal, card: Card | None, language: str
    ) -> None:
        self.task, self.principal, self.card, self.language = task, principal, card, language
        self.now = clock.now().astimezone(card.zone if card else None)
        self.today = self.now.date()
        self.text: str = getattr(task, "text", "")
        self.reference: str | None = getattr(task, "reference", None)
        self.party: int | None = getattr(task, "party", None)
        self.booked_for: datetime | date | None = getattr(task, "booked_for", None)
        self.facts = {name.replace("_", " "): value for name, value in task.facts.items()}
        if note := getattr(task, "note", None):
            self.facts.setdefault("note", note)
        self.commitment = plan.commitment(task)
        self.delegated = task
        """The task, or for a goal the nearest one that a delegation and a receipt can name."""
        kind = plan.intent_of(task)
        if isinstance(task, tasks.Goal):
            self.party = party.size if (party := read_party(task.text)) else None
            self.delegated = _nearest_task(task, self.commitment, self.today)
            kind = "ask" if self.commitment == "information" else "goal"
        self.timed = self.delegated if isinstance(self.delegated, tasks.Timed) else None
        self.kind: Kind = next(each for each in get_args(Kind) if each == kind)
        self.provider = self.timed.provider if self.timed else None
        self.first, self.last = self._window()

    @property
    def binds(self) -> bool:
        return self.commitment != "information"

    @property
    def is_question(self) -> bool:
        return not self.binds and self.kind != "message"

    @property
    def deed(self) -> str:
        """What taking a time does."""
        return "reschedule" if self.commitment == "reschedule" else "book"

    @property
    def goal(self) -> str:
        """The task as a goal in words, for the reader and the judge."""
        return self.text if isinstance(self.task, tasks.Goal) else self.request

    @property
    def has_window(self) -> bool:
        return bool(self.timed and not self.exact)

    @property
    def exact(self) -> datetime | None:
        return self.first if self.timed and self.timed.at else None

    @property
    def usual_time(self) -> time | None:
        """What tells 8 in the morning from 8 at night: the task, or else their card's hours."""
        if self.timed and self.last - self.first < timedelta(hours=12):
            return (self.first + (self.last - self.first) / 2).time()
        if self.timed and self.timed.times_of_day:
            return _PARTS_OF_DAY[self.timed.times_of_day[0]]
        weekly = self.card.hours.weekly if self.card and self.card.hours else None
        hours = [int(edge[:2]) for day in (weekly or {}).values() for span in day for edge in span]
        return time((min(hours) + max(hours)) // 2) if hours else None

    def allows(self, moment: datetime) -> bool:
        if self.timed is None:
            return False
        return self.first <= moment <= self.last and plan.preferences(self.timed).suit(moment)

    def allows_day(self, day: date) -> bool:
        days = self.timed.days if self.timed else ()
        wanted = not days or get_args(Day)[day.weekday()] in days
        return bool(self.timed) and wanted and self.first.date() <= day <= self.last.date()

    def is_old_time(self, named: SpokenTerms) -> bool:
        """Whether words name the day and time that the booking has now."""
        old = self.booked_for
        if old is None:
            return False
        day = SaidDay(year=old.year, month=old.month, day=old.day)
        if named.day and not named.day.agrees(day, self.today):
            return False
        if named.time and isinstance(old, datetime):
            return old.time() in named.time.candidates
        return self.kind == "cancel" or not self.allows_day(date(old.year, old.month, old.day))

    def say(
        self, name: str, start: datetime | None = None, provider: str | None = None, **parts: object
    ) -> str:
        """One of our sentences about this task, with the time and provider that are agreed."""
        language, provider = self.language, provider or self.provider
        old, service = self.booked_for, self.service
        known = {
            "name": self.principal.name,
            "number": spoken_number(self.principal.contact),
            "what": self._what(provider),
            "provider": provider,
            "when": spoken_time(start, language) if start else self.when,
            "booking": PHRASES.say(
                "the_service" if service else "the_booking", language, service=service
            ),
            "old": spoken_time(old, language)
            if isinstance(old, datetime)
            else old and say_day(old, language),
            "reference": say_code(self.reference or ""),
            "text": self.text.strip(),
        }
        return PHRASES.say(name, language, **known | parts)

    def tell(self, detail: str, start: datetime | None) -> str:
        """Our answer when they ask for one detail."""
        if detail == "when" and self.kind in ("cancel", "reschedule"):
            old = self.say("tell_old_time" if self.booked_for else "tell_no_old_time")
            return f"{old} {self.request}" if self.timed else old
        earliest = PHRASES.say("earliest", self.language)
        if detail == "when" and self.has_window and not start and earliest not in self.when:
            return self.say("tell_when", when=f"{self.when}, {earliest}")  # a day is no time
        if detail == "service" and not (self.service and self.kind == "book"):
            return self.text if self.kind == "message" else self.request
        if detail == "provider" and not self.provider:
            detail = "preference"
        spelt, party = say_code(self.principal.name), self.party or 1
        return self.say(f"tell_{detail}", start, spelt=spelt, party=party)

    @property
    def request(self) -> str:
        if isinstance(self.task, tasks.Goal):
            return self._goal_as_request()
        extras = [getattr(self.task, "note", None)]
        if to := getattr(self.task, "to", None):
            extras.append(self.say("message_is_for", to=to))
        by_name = "_by_name" if self.booked_for and not self.reference else ""
        return " ".join(filter(None, [self.say(f"request_{self.kind}{by_name}"), *extras]))

    @property
    def fields(self) -> dict[str, str]:
        """The request as DIALTONE puts it. It has fields only for a booking."""
        if self.kind != "book":
            return {}
        return {
            "Request": f"{self.service} booking",
            "Party": str(self.party or ""),
            "Time": self.when,
            "Name": self.principal.name,
            "Flexibility": "none" if self.exact else "earliest available",
        }

    @property
    def service_id(self) -> str:
        task = plan.for_card(self.task, self.card) if self.card else self.task
        asked: str = getattr(task, "service", None) or ""
        is_listed = self.card and asked and not self.booked_for
        return plan.service_id(asked, self.card) if self.card and is_listed else asked

    @property
    def service(self) -> str:
        """The service by the name on their card, which is the one that their staff know."""
        listed = self.card.service(self.service_id) if self.card and not self.party else None
        return listed.name.lower() if listed else getattr(self.task, "service", None) or ""

    def _what(self, provider: str | None) -> str:
        language, what = self.language, self.service or PHRASES.say("the_booking", self.language)
        if self.service and language == "en":
            what = f"{'an' if what.startswith((*'aeiou', 'x-')) else 'a'} {what}"
        if self.party:
            what = PHRASES.say(
                "for_party" if self.party > 1 else "for_one", language, what=what, party=self.party
            )
        if provider:
            what = PHRASES.say("with_provider", language, what=what, provider=provider)
        return what

    @property
    def when(self) -> str:
        timed, language = self.timed, self.language
        if timed is None:
            return ""
        if self.exact:
            return spoken_time(self.exact, language)
        first, last = self._edge(self.first, timed.earliest), self._edge(self.last, timed.latest)
        is_one_day = self.first.date() == self.last.date()
        if is_one_day and first == last:
            parts = [first]
        elif is_one_day and all(isinstance(e, datetime) for e in (timed.earliest, timed.latest)):
            since, until = (say_clock(each.time(), language) for each in (self.first, self.last))
            day = say_day(self.first.date(), language)
            parts = [PHRASES.say("between", language, day=day, since=since, until=until)]
        else:
            parts = [PHRASES.say("earliest", language)]
            if timed.earliest:
                parts.append(PHRASES.say("from", language, edge=first))
            if timed.latest:
                parts.append(PHRASES.say("until", language, edge=last))
        either = PHRASES.say("or", language).join
        if timed.days:
            names = [calendar_names(language)[0][get_args(Day).index(day)] for day in timed.days]
            parts.append(PHRASES.say("on_days", language, days=either(names)))
        parts.append(either(PHRASES.say(part, language) for part in timed.times_of_day))
        return " ".join(filter(None, parts))

    def _edge(self, edge: datetime, given: date | None) -> str:
        """With its time of day only if the task gave one."""
        day = say_day(edge.date(), self.language)
        if isinstance(given, datetime):
            return f"{day}, {say_clock(edge.time(), self.language)}"
        return day

    def _window(self) -> tuple[datetime, datetime]:
        if self.timed is None:
            return datetime.max, datetime.min  # noqa: DTZ901
        window = plan.window(self.timed, self.card)
        zone = plan.known_zone(self.timed, self.card) or plan.LAST_ZONE
        start, end = (e.astimezone(zone).replace(tzinfo=None) for e in (window.start, window.end))
        return start, end

    def _goal_as_request(self) -> str:
        text = self.text.strip()
        if text.endswith("?"):
            return text
        swaps = PHRASES.tables[self.language]["pronouns"]
        said = " ".join(swaps.get(word, word) for word in text.rstrip(".").split())
        return self.say("request_goal", goal=said[0].lower() + said[1:])


def _nearest_task(goal: tasks.Goal, commitment: Commitment | None, today: date) -> tasks.Task:
    mentions = [each for each in read_times(goal.text) if not (each.excluded or each.former)]
    if commitment == "booking":
        return tasks.Book("", **bounds(mentions, today))
    if commitment == "reschedule":  # in "move Monday's to Friday" the last time is the new one
        return tasks.Reschedule(**bounds(mentions[-1:], today))
    return tasks.Cancel() if commitment == "cancellation" else tasks.Handoff()


def bounds(whens: list[TimeMention], today: date, usual_day: date | None = None) -> dict[str, Any]:
    """The members of a `Timed` task for the days and times that a goal names."""
    edges: list[datetime | date] = []
    day = usual_day
    for when in whens:
        first = when.day or when.first_day
        day = (first and first.on(today)) or day
        last = (when.last_day and when.last_day.on(today)) or day
        since, until = when.clock or when.earliest, when.clock or when.latest
        if since or until:
            start = since.candidates[0] if since else time.min
            end = until.candidates[0] if until else plan.END_OF_DAY
            edges += [datetime.combine(day or today, start), datetime.combine(last or today, end)]
        elif last:
            edges += [day or today, last]
    parts = [when.part for when in whens if when.part and not when.clock]
    limits: dict[str, Any] = {}
    if parts:
        limits["times_of_day"] = tuple("evening" if each == "night" else each for each in parts)
    if len(set(edges)) == 1 and isinstance(edges[0], datetime):
        return {"at": edges[0]}
    if edges:
        # In "Friday between 6 and 8" or "Monday or Tuesday", the first and last are the bounds.
        limits["earliest"] = min(edges, key=lambda each: each.isoformat())
        if not any(when.first_day and not when.last_day for when in whens):
            limits["latest"] = max(edges, key=lambda each: each.isoformat())
    days = {each.day.on(today) for each in whens if each.day}
    if len(days) > 1:
        limits["days"] = tuple(get_args(Day)[day.weekday()] for day in sorted(filter(None, days)))
    return limits
