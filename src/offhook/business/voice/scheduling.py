"""Settling on a time that is free: ask, look, and offer the nearest others."""

from collections.abc import Awaitable, Callable
from datetime import datetime, time, timedelta

from offhook.business.desk import Booking
from offhook.business.voice.dialogue import Dialogue, ForAPerson
from offhook.business.voice.reading import PHRASES
from offhook.business.voice.request import HeardRequest
from offhook.conversation.answers import read_yes_no
from offhook.conversation.times import say_clock
from offhook.protocols import dialtone
from offhook.protocols.atep.intents import AvailabilityRequest, Preferences
from offhook.protocols.atep.sentences import spoken_time
from offhook.protocols.atep.values import Window
from offhook.runtime import clock

ROUNDS = 5
OFFERED = 2
SEARCHED = timedelta(days=60)
OPENINGS_READ = 100
"""Enough to reach the evening of a day that is cut into quarters of an hour."""

IsFree = Callable[[datetime], Awaitable[bool]]


class Scheduling:
    def __init__(
        self, dialogue: Dialogue, wish: HeardRequest, service: str, moving: Booking | None
    ) -> None:
        self._dialogue, self._wish, self._service = dialogue, wish, service
        self._business, self._schedule = dialogue.business, dialogue.business.schedule
        self._provider = moving.provider if moving else None

    async def choose(self, is_free: IsFree) -> datetime:
        dialogue, wish = self._dialogue, self._wish
        for _ in range(ROUNDS):
            if not wish.timed:
                await self._ask("ask_when")
            if wish.clock is not None and not wish.day:
                await self._ask("ask_day")
            start = wish.start(self._schedule)
            if start and await is_free(start):
                return start
            openings = await self._openings()
            if not openings:
                dialogue.note(dialogue.words("nothing_free"))
                raise ForAPerson
            on_the_day = wish.day in (None, openings[0].date())
            if wish.earliest and on_the_day:
                wish.settle_on(openings[0])
            elif on_the_day and not (start or wish.part):
                await self._ask("ask_time")
            else:
                await self._offer(_nearest(openings, start), refused=bool(start) or not on_the_day)
        raise ForAPerson

    async def is_open(self, start: datetime) -> bool:
        return start in await self._free_in(Window(start, start), Preferences())

    async def _ask(self, phrase: str) -> None:
        await self._dialogue.ask(
            self._dialogue.words(phrase), lambda text: self._hear(text) or None
        )

    def _hear(self, text: str) -> bool:
        return self._wish.hear(text, self._schedule, asked="time")

    async def _openings(self) -> list[datetime]:
        wish, now = self._wish, clock.now()
        first = (
            max(datetime.combine(wish.day, time(), self._schedule.zone), now) if wish.day else now
        )
        parts = (wish.part,) if wish.part else ()
        wanted = Preferences(times_of_day=parts, provider=self._provider)
        return await self._free_in(Window(first, first + SEARCHED), wanted)

    async def _free_in(self, window: Window, wanted: Preferences) -> list[datetime]:
        request = AvailabilityRequest(self._service, window, wanted, OPENINGS_READ)
        found = await self._business.ask_desk(self._business.desk.availability(request))
        return [opening.start.astimezone(self._schedule.zone) for opening in found]

    async def _offer(self, offered: list[datetime], *, refused: bool) -> None:
        dialogue, wish = self._dialogue, self._wish
        times = self._spoken(offered)
        if dialogue.compressed:
            question = dialtone.say_fields({"Status": "unavailable", "Time": times})
        else:
            question = dialogue.words("offer", times=times)
            question = f"{dialogue.words('not_free')} {question}" if refused else question

        def choice(text: str) -> bool | None:
            cues, agreed = PHRASES.hears(text), read_yes_no(text)
            wish.forget_time()
            if "neither" not in cues and not cues.isdisjoint({"first_one", "last_one"}):
                wish.settle_on(offered[-1 if "last_one" in cues else 0])
            elif self._hear(text):
                wish.day = wish.day or offered[0].date()
            elif agreed and "neither" not in cues:
                wish.settle_on(offered[0])
            elif agreed is None and "neither" not in cues:
                return None
            return True

        await dialogue.ask(question, choice)

    def _spoken(self, offered: list[datetime]) -> str:
        """The day is said once: "Friday January 8 at 9:30 AM or 10:30 AM"."""
        language = self._dialogue.language
        first, *others = offered
        return self._dialogue.words("or").join(
            [spoken_time(first, language), *(say_clock(at.time(), language) for at in others)]
        )


def _nearest(openings: list[datetime], start: datetime | None) -> list[datetime]:
    """Those of the first day that has any, at about the wanted time of day."""
    day = [at for at in openings if at.date() == openings[0].date()]
    if start:
        wanted = datetime.combine(day[0].date(), start.time(), day[0].tzinfo)
        day.sort(key=lambda at: abs(at - wanted))
    return sorted(day[:OFFERED])
