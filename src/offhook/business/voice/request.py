"""What the caller has said that they want so far. Any turn may fill any part of it."""

from datetime import date, datetime, time
from typing import get_args

from msgspec import Struct

from offhook.business.desk.hours import DAY_MINUTES, read_week
from offhook.business.desk.schedule import Schedule
from offhook.business.voice.reading import PHRASES, read_service, without_cue
from offhook.conversation.answers import read_party
from offhook.conversation.times import Mention, read_times
from offhook.protocols import dialtone
from offhook.protocols.atep.values import TimeOfDay
from offhook.runtime import clock


class HeardRequest(Struct):
    service: str | None = None
    party: int | None = None
    day: date | None = None
    clock: time | None = None
    part: TimeOfDay | None = None
    earliest: bool = False

    @property
    def timed(self) -> bool:
        return bool(self.day or self.clock or self.part or self.earliest)

    @property
    def table(self) -> str:
        """The service that seats their party."""
        return f"table-{self.party}"

    def start(self, schedule: Schedule) -> datetime | None:
        if self.day is None or self.clock is None:
            return None
        return datetime.combine(self.day, self.clock, schedule.zone)

    def settle_on(self, start: datetime) -> None:
        self.day, self.clock, self.part, self.earliest = start.date(), start.time(), None, False

    def forget_time(self) -> None:
        self.day, self.clock, self.part, self.earliest = None, None, None, False

    def hear(self, text: str, schedule: Schedule, *, asked: str = "") -> bool:
        """Whether the turn named any part. A bare number is the `asked` one: "party" or "time"."""
        fields = dialtone.hear_fields(text) if ":" in text or "Request" in text.title() else {}
        heard = self._hear_service(text, fields.get("Party"), schedule, asked == "party")
        if when := fields.get("Time"):
            text, asked = when, "time"
        return self._hear_time(text, schedule, asked == "time") or heard

    def _hear_service(self, text: str, size: str | None, schedule: Schedule, asked: bool) -> bool:
        if schedule.settings.tables:
            party = read_party(size or text, asked=asked or bool(size))
            self.party = party or self.party
            return bool(party)
        service = read_service(text, list(schedule.services.values()))
        self.service = service.id if service else self.service
        return bool(service)

    def _hear_time(self, text: str, schedule: Schedule, asked: bool) -> bool:
        cues, today = PHRASES.hears(text), clock.now().astimezone(schedule.zone).date()
        if "earliest" in cues:  # "le premier créneau" names no date
            text = without_cue(text, "earliest")
        mentions = read_times(text, today, _middle_of_the_day(schedule), asked=asked)
        parts = [part for part in get_args(TimeOfDay) if part in cues]
        # "From Friday to Monday" and "not at two, at three" end with the time that is meant.
        meant = mentions[-1:] if "instead" in cues else mentions[:1]
        day, at = meant[0] if meant else Mention(None, None)
        self.day = day or self.day
        if at is not None:
            self.clock, self.part, self.earliest = at, None, False
        elif parts or "earliest" in cues:
            self.clock, self.part = None, parts[0] if parts else None
            self.earliest = "earliest" in cues
        return bool(mentions or parts or "earliest" in cues)


def _middle_of_the_day(schedule: Schedule) -> time:
    """So that "at seven" is in the evening at a restaurant, and in the morning at a bakery."""
    shifts = [shift for day in read_week(schedule.settings.hours) for shift in day]
    middle = (min(opens for opens, _ in shifts) + max(closes for _, closes in shifts)) // 2
    return time(*divmod(middle % DAY_MINUTES, 60))
