"""What a practice peer makes of a caller's words, however a recognizer has written them."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import date, datetime, time

from offhook.conversation.saying import say_code
from offhook.language.party import read_party
from offhook.language.times import read_times
from offhook.protocols.atep.sentences import spoken_time
from offhook.runtime import clock

RESTAURANT = "Juniper Kitchen"
USUAL_TIME = time(19)
CODE_DIGITS = 5
"""Digits alone, since a recognizer gets them right far more often than letters."""

_NAME = re.compile(
    r"\b(?i:name(?: is| of)?|under|calling for|behalf of)\W+((?:[A-Z][\w'-]+ ?){1,3})"
)
_NOT_NAMES = re.compile(r"\b(?:Flexibility|Party|Time|Call\w*|ATEP)\b.*")
_ANY_TIME = re.compile(r"earliest|any ?time|available|whenever", re.IGNORECASE)
# Recognizers write "table for two" in all these ways.
_SOUNDS_LIKE = {"to": "2", "too": "2", "for": "4"}
_MISHEARD_PARTY = re.compile(
    r"\b(party\W*|for )(too?|for)\b(?=\W*(?:people|time|$))", re.IGNORECASE
)


@dataclass
class Reservation:
    party: int | None = None
    day: date | None = None
    clock: time | None = None
    name: str | None = None
    code: str = field(
        default_factory=lambda: "".join(secrets.choice("2345679") for _ in range(CODE_DIGITS))
    )

    def hear(self, text: str, asked: str | None = None) -> None:
        """Take in whatever details a turn has. `asked` is the one that we last asked for."""
        today = clock.now().astimezone().date()
        text = _MISHEARD_PARTY.sub(lambda found: found[1] + _SOUNDS_LIKE[found[2].lower()], text)
        if party := read_party(text, asked=asked == "party"):
            self.party = party.size
        whens = read_times(text, asked="time" if asked == "time" else None)
        for when in whens[:1]:
            day, hour = when.day or when.first_day, when.clock or when.earliest
            self.day = (day and day.on(today)) or self.day
            self.clock = hour.nearest(USUAL_TIME) if hour else self.clock
        if _ANY_TIME.search(text) or (self.day and asked == "time"):
            self.day = self.day or date.fromordinal(today.toordinal() + 1)
            self.clock = self.clock or USUAL_TIME
        if names := _NAME.findall(text):
            self.name = _NOT_NAMES.sub("", names[-1]).strip() or self.name
        elif asked == "name" and not whens:
            self.name = " ".join(re.findall(r"[\w'-]+", text)[-2:]).title() or None

    @property
    def missing(self) -> str | None:
        known = {"time": self.day and self.clock, "party": self.party, "name": self.name}
        return next((name for name, value in known.items() if not value), None)

    def fill(self, sentence: str) -> str:
        when = (
            spoken_time(datetime.combine(self.day, self.clock)) if self.day and self.clock else ""
        )
        return sentence.format(
            restaurant=RESTAURANT,
            party=self.party,
            when=when,
            name=self.name,
            code=say_code(self.code),
        )
