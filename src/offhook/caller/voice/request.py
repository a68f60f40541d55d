"""A task as it is put to someone who speaks no protocol, and the bounds of what it allows."""

from datetime import date, datetime, time, timedelta
from typing import Any, Literal, get_args

from offhook.caller import plan
from offhook.calls import tasks
from offhook.calls.transcript import Commitment
from offhook.conversation.answers import read_party, say_code
from offhook.conversation.phrases import Phrasebook
from offhook.conversation.times import Mention, read_times, say_clock, say_day
from offhook.protocols.atep.card import Card
from offhook.protocols.atep.sentences import calendar_names, spoken_number, spoken_time
from offhook.protocols.atep.values import Day
from offhook.runtime import clock
from offhook.verdict.words import LANGUAGES

PHRASES = Phrasebook("offhook.caller.voice")

Kind = Literal["book", "reschedule", "cancel", "message", "availability", "quote", "ask", "goal"]

_PARTS_OF_DAY = {"morning": time(9), "afternoon": time(14), "evening": time(19)}


def today_at(card: Card | None) -> date:
    """Where they are if their card says, and otherwise where we are."""
    return clock.now().astimezone(card.zone if card else None).date()


def language_with(card: Card, ours: str) -> str:
    """Ours if their card lists it, and otherwise the first of theirs that we speak."""
    theirs = [tag.partition("-")[0].lower() for tag in card.languages]
    return ours if ours in theirs else next((each for each in theirs if each in LANGUAGES), ours)


class SpokenRequest:
    """Times here have no zone: they are read off the other side's wall clock."""

    def __init__(
        self, task: tasks.Task, principal: tasks.Principal, card: Card | None, language: str
    ) -> None:
        self.task, self.principal, self.card, self.language = task, principal, card, language
        self.today = today_at(card)
        self.text: str = getattr(task, "text", "")
        self.reference: str | None = getattr(task, "reference", None)
        self.party: int | None = getattr(task, "party", None)
        self.commitment = plan.commitment(task)
        self.delegated = task
        """The task, or for a goal the nearest one that a delegation and a receipt can name."""
        kind = plan.intent_of(task)
        if isinstance(task, tasks.Goal):
            self.party = read_party(task.text)
            self.delegated = _nearest_task(task, self.commitment, self.today)
            kind = "ask" if self.commitment == "information" else "goal"
        self.timed = self.delegated if isinstance(self.delegated, tasks.Timed) else None
        self.kind: Kind = next(each for each in get_args(Kind) if each == kind)
        self.first, self.last = self._window()

    @property
    def binds(self) -> bool:
        return self.commitment != "information"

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

    def say(self, name: str, start: datetime | None = None, **parts: object) -> str:
        """One of our sentences about this task. `start` is the time that has been settled on."""
        known = {
            "name": self.principal.name,
            "number": spoken_number(self.principal.contact),
            "what": self.what,
            "when": spoken_time(start, self.language) if start else self.when,
            "reference": say_code(self.reference or ""),
            "text": self.text.strip(),
        }
        return PHRASES.say(name, self.language, **known | parts)

    @property
    def request(self) -> str:
        if isinstance(self.task, tasks.Goal):
            return self._goal_as_request()
        extras = [getattr(self.task, "note", None)]
        if to := getattr(self.task, "to", None):
            extras.append(self.say("message_is_for", to=to))
        return " ".join(filter(None, [self.say(f"request_{self.kind}"), *extras]))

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
        return plan.service_id(asked, self.card) if self.card and asked else asked

    @property
    def service(self) -> str:
        """By the name on their card, which is the one that their staff know."""
        listed = self.card.service(self.service_id) if self.card and not self.party else None
        return listed.name.lower() if listed else getattr(self.task, "service", None) or ""

    @property
    def what(self) -> str:
        language, what = self.language, self.service or PHRASES.say("the_booking", self.language)
        if self.service and language == "en":
            what = f"{'an' if what[0] in 'aeiou' else 'a'} {what}"
        if self.party:
            what = PHRASES.say(
                "for_party" if self.party > 1 else "for_one", language, what=what, party=self.party
            )
        if self.timed and self.timed.provider:
            what = PHRASES.say("with_provider", language, what=what, provider=self.timed.provider)
        return what

    @property
    def when(self) -> str:
        timed, language = self.timed, self.language
        if timed is None:
            return ""
        if self.exact:
            return spoken_time(self.exact, language)
        first, last = self._edge(self.first, timed.earliest), self._edge(self.last, timed.latest)
        if self.first.date() == self.last.date() and first == last:
            parts = [first]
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
    mentions = read_times(goal.text, today)
    if commitment == "booking":
        return tasks.Book("", **bounds(mentions, today))
    if commitment == "reschedule":  # in "move Monday's to Friday" the last time is the new one
        return tasks.Reschedule(**bounds(mentions[-1:], today))
    return tasks.Cancel() if commitment == "cancellation" else tasks.Handoff()


def bounds(mentions: list[Mention], today: date) -> dict[str, Any]:
    """The members of a `Timed` task for the days and times that a goal names."""
    if len(mentions) == 1 and (moment := mentions[0].moment(today)):
        return {"at": moment}
    if not mentions:
        return {}
    # In "Friday between 6 and 8" or "Monday or Tuesday", the first and the last are the bounds.
    starts = [m.moment(today) or datetime.combine(m.day or today, time.min) for m in mentions]
    if all(mention.time is None for mention in mentions):
        return {"earliest": min(starts).date(), "latest": max(starts).date()}
    ends = [m.moment(today) or datetime.combine(m.day or today, plan.END_OF_DAY) for m in mentions]
    return {"earliest": min(starts), "latest": max(ends)}
