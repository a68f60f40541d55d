"""A customer who rings the reception, answers what is asked, and checks each read-back."""

import re
from collections.abc import Callable
from datetime import date

from offhook.business.desk.schedule import Schedule
from offhook.legs.leg import Leg
from offhook.testing.simulator import hearing, wording
from offhook.testing.simulator.far_end import FarEnd
from offhook.testing.simulator.hearing import HeardTime, has, mentions, plain
from offhook.testing.simulator.periods import Period, read_period
from offhook.testing.simulator.scenarios import CUSTOMER_NUMBER, CustomerScenario, Enquiry, Wish

MAX_REPEATS = 2  # of a wish or a question, before a customer gives up

# What a question asks for. The first that matches counts.
_QUESTIONS = {
    "here": r"still there|can you hear me",
    "more": r"anything else|how (can|may) i help|what can i do|what would you like to do",
    "pass on": r"pass (that|it) on",
    "new or old": r"already have",
    "staff": r"call you back|take a message|put you through|leave a message|speak (to|with) some",
    "fault": r"what should i change|what (is|was|did i get) wrong|which (part|detail)",
    "spelling": r"spell(?!.*\bright)",
    "confirm": r"(is|was) (that|this|it) (all )?(right|correct|ok|the one)|^(shall|should) i"
    r"|have i got|did i get|go ahead\?|is that the (booking|appointment)",
    "reference": r"reference|confirmation (code|number)",
    "own number": r"number (that )?you('re| are) calling|(use|on|at) this number",
    "number": r"phone number|what number|which number",
    "own name": r"your (own )?name",
    "name": r"\bname\b|who is (it|the \w+) for",
    "party": r"how many",
    "old": r"(day|when|time) (is|was) (it|the|your|that)|which (booking|appointment)",
    "provider": r"\bwhom?\b|anyone in particular",
    "service": r"which service|what service|what (would you like|is it) (to book|for)",
    "message": r"(what|go).* message",
    "when": r"day and time|\bwhen\b|(another|other|different) (day|time)",
    "day": r"(what|which) (day|date)",
    "time": r"(what|which) time",
}
_DONE = {
    "book": r"you('re| are) (all )?(booked|set)|(that's|it's|i've|i have|is now|are) booked"
    r"|is booked for",
    "move": r"(that's|it's|i've|i have|is now|has been) (moved|rescheduled|changed)",
    "cancel": r"(that's|it's|i've|i have|is now|has been) cancell?ed",
    "message": r"taken your message|pass (that|it|your message) on",
}
_NOT_FREE = (
    r"(not|n't) (available|free|open)|(is|been) taken|sorry, we're closed|nothing|fully booked"
)
_LOST = r"didn't (catch|follow|understand|get)|say (that|it) again"


class SimulatedCustomer(FarEnd):
    def __init__(
        self, scenario: CustomerScenario, schedule: Schedule, today: date, seed: str, noise: float
    ) -> None:
        super().__init__("customer", scenario.says, today, seed, noise)
        self.murmurs = scenario.murmurs
        self.reference: str | None = None
        """Of the booking that they have, if they know it."""
        self.told_done: list[str] = []
        """The kinds of thing that the reception said were done."""
        self.with_staff = False
        self._scenario, self._schedule = scenario, schedule
        self._wishes = scenario.wishes
        self._wish = self._wishes.pop(0)
        self._asks = list(scenario.asks)
        self._asking: Enquiry | None = None
        self._old = read_period(scenario.has[0].at, today) if scenario.has else None
        self._repeats = self._choice = 0
        self._opened = self._settled = self._leaving = False
        self._last = self._read_back = self._turn = self._question = ""

    async def ring(self, leg: Leg) -> None:
        self.leg = leg
        while True:
            turn = await self.listen()
            self._note(turn)
            if self.with_staff or self._leaving:
                return
            leg.require_live()
            await self.say(self._reply(turn))

    def _note(self, turn: str) -> None:
        told = " ".join(plain(s) for s in hearing.sentences(turn) if not s.endswith("?"))
        for kind, pattern in _DONE.items():
            if re.search(pattern, told) and not re.search(r"\bnot booked|nothing", told):
                self.told_done.append(kind)
                self._settled = self._settled or kind == self._wish.wants
                if timed := [each for each in mentions(turn, self.today) if each.day and each.at]:
                    self._old = read_period(f"{timed[0].day} {timed[0].at:%H:%M}", self.today)
        if self._wish.wants == "cancel" and "taken that out" in told:
            self.told_done.append("cancel")
            self._settled = True
        if re.search(_NOT_FREE, told) and self._opened:
            self._choice += 1
        if self._asking and has(turn, self._asking.hear):
            self._asking = None

    def _reply(self, turn: str) -> str:
        questions = [each for each in hearing.sentences(turn) if each.endswith("?")]
        self._turn, self._question = turn, plain(questions[-1] if questions else "")
        topic = next((t for t, p in _QUESTIONS.items() if re.search(p, self._question)), None)
        if not self._opened:
            return self._open()
        if not questions and has(turn, "a yes or a no"):
            topic = "confirm"
        if topic in (None, "when", "day", "time") and self._times_offered():
            topic = "offer"
        elif topic is None and self._question:
            topic = self._choice_between()
        if self._asking and self._repeats < MAX_REPEATS and topic != "staff":
            self._repeats += 1
            return self._asking.say
        self._asking = None
        if topic is None:
            return self._no_question()
        self._last = self._answers()[topic]()
        return self._last

    def _answers(self) -> dict[str, Callable[[], str]]:
        wish, name = self._wish, self._name
        return {
            "here": lambda: f"{self.phrase('here')} {self._last}",
            "more": self._more,
            "staff": self._staff,
            "pass on": self._pass_on,
            "new or old": lambda: self.phrase("right" if self._changes_one else "new"),
            "fault": lambda: self._correction(self._read_back) or self._restate(),
            "confirm": self._confirm,
            "offer": lambda: self._aside("offer") or self._choose(),
            "spelling": lambda: self._say("spelling", letters=wording.spell(name.split()[-1])),
            "reference": self._give_reference,
            "own number": lambda: self._wrong_number(CUSTOMER_NUMBER) or self.phrase("right"),
            "number": lambda: self._say("number"),
            "name": lambda: self._say("name", "name" if wish.guest else "own_name"),
            "own name": lambda: (
                self.phrase("own_name", name=self._scenario.name)
                if wish.guest
                else self._say("name", "own_name")
            ),
            "party": lambda: self._say("party", party=wording.say_count(wish.party or 1)),
            "old": lambda: self._say("old") if self._old else self._say("when"),
            "provider": lambda: self._say("provider", "provider" if wish.provider else "anyone"),
            "service": lambda: self._say("service"),
            "message": lambda: self.own("message") or wish.message or self._restate(),
            "when": lambda: self._say_when("when"),
            "day": lambda: self._say_when("day"),
            "time": lambda: self._say_when("time"),
        }

    # What they know

    @property
    def _name(self) -> str:
        return self._wish.guest or self._scenario.name

    @property
    def _periods(self) -> list[Period]:
        return [read_period(each, self.today) for each in self._wish.when]

    @property
    def _changes_one(self) -> bool:
        return self._old is not None and self._wish.wants in ("move", "cancel", "answer")

    def _suits(self, heard: HeardTime) -> bool:
        return any(period.holds(*heard) for period in self._periods)

    def _values(self) -> dict[str, object]:
        wish, today, random = self._wish, self.today, self.random
        ids = wish.service_ids or [each.service for each in self._scenario.has[:1]]
        names = [self._schedule.services[i].name.lower() for i in ids if not wish.party]
        what = " and ".join(f"{'an' if name[0] in 'aeiou' else 'a'} {name}" for name in names)
        values: dict[str, object] = {
            "what": f"a table for {wording.say_count(wish.party)}" if wish.party else what,
            "name": self._name,
            "provider": wish.provider,
            "number": wording.say_number(self._scenario.number, random),
            "old": self._old and wording.say_period(self._old, today, random),
            **dict.fromkeys(("when", "day", "time"), "any time"),
        }
        if periods := self._periods:
            period = periods[min(self._choice, len(periods) - 1)]
            values["when"] = wording.say_period(period, today, random)
            values["day"] = wording.say_days(period, today, random)
            values["time"] = wording.say_hours(period, random)
        return values

    # What they say

    def _say(self, cue: str, phrase: str | None = None, **values: object) -> str:
        own = self._aside(cue) or self.own(cue)
        return own or self.phrase(phrase or cue, **self._values() | values)

    def _aside(self, cue: str | None) -> str | None:
        """A question of their own that is due."""
        self._asking = next((each for each in self._asks if each.at == cue), None)
        if self._asking is None:
            return None
        self._asks.remove(self._asking)
        return self._asking.say

    def _open(self) -> str:
        self._opened, self._repeats, self._choice = True, 0, 0
        self._settled = self._wish.wants == "answer"
        if self._settled and not self._wish.opens:
            return self._more()
        self._last = self._wish.opens or self._restate()
        return self._last

    def _restate(self) -> str:
        words = self.phrase(self._wish.wants, **self._values())
        return f"{words} With {self._wish.provider}." if self._wish.provider else words

    def _more(self) -> str:
        if not self._settled and self._repeats < MAX_REPEATS:
            self._repeats += 1
            return self._restate()
        if question := self._aside(self._asks[0].at if self._asks else None):
            self._repeats = MAX_REPEATS - 1
            return question
        if self._wishes and self._settled:
            self._wish = self._wishes.pop(0)
            return self._open()
        self._leaving = True
        return self._say("bye")

    def _give_up(self, phrase: str = "give_up") -> str:
        self._settled, self._wishes = True, []
        return self.phrase(phrase)

    def _staff(self) -> str:
        content = self._settled and self._scenario.ends == "unchanged"
        return self.phrase("no" if content else "yes")

    def _pass_on(self) -> str:
        if self._wish.wants in ("book", "move", "cancel") and not self._settled:
            return f"No. {self._restate()}"
        return self._staff()

    def _give_reference(self) -> str:
        if self.reference is None:
            return self._say("reference", "no_reference")
        return self._say("reference", reference=wording.spell(self.reference))

    def _say_when(self, cue: str) -> str:
        if self._old and not self._wish.when:
            return self._say("old")
        if self._choice > len(self._periods):
            return self._give_up()
        if not all(map(self._suits, mentions(self._question, self.today))):
            return self.phrase("wrong_when", **self._values())
        return self._say(cue)

    def _no_question(self) -> str:
        said = plain(self._turn)
        if re.search(_LOST, said) and not self._question:
            return self._last if self._settled else self._restate()
        if re.search(r"go ahead|what is the message", said) and self._wish.message:
            return self._wish.message
        if self._question:
            self.unclear.append(self._turn)
            return self.phrase("pardon")
        return self._more() if self._settled else self.phrase("go_on")

    # Offers and read-backs

    def _times_offered(self) -> list[HeardTime]:
        """Those in the question, or else in the sentence before it, unless that is a refusal."""
        for sentence in hearing.sentences(self._turn)[:-3:-1] if self._question else ():
            refusal = re.search(rf"{_NOT_FREE}|we're open", plain(sentence))
            if (found := mentions(sentence, self.today)) and (not refusal or has(sentence, "but")):
                asks_time = re.search(r"what time|which day|what day", self._question)
                return [] if asks_time and len(found) == 1 else found
        return []

    def _choice_between(self) -> str | None:
        """The topic of a question that only names its choices."""
        if any(has(self._question, each.name) for each in self._schedule.services.values()):
            return "service"
        if any(has(self._question, each.name) for each in self._schedule.settings.providers):
            return "provider"
        if re.search(r"morning or|\bam or|or (in )?the evening", self._question):
            return "time"
        return None

    def _choose(self) -> str:
        offered = self._times_offered()
        if self._wish.wants == "cancel" or (self._old and has(self._question, "which one")):
            mine = self._old and any(self._old.holds(*each) for each in offered)
            if mine or self._wish.wants == "cancel":
                return self._say("old")
        other = self._wrong_provider(" ".join(hearing.sentences(self._turn)[-2:]))
        good = next(filter(self._suits, offered), None)
        if good and not other:
            if own := self.own("offer"):
                return own
            if len(offered) == 1:
                return self.phrase("yes")
            day = wording.say_day(good.day, self.today, self.random) if good.day else ""
            at = wording.say_time(good.at, self.random) if good.at else ""
            return self.phrase("take", when=" at ".join(filter(None, (day, at))))
        self._repeats += 1
        if self._choice > len(self._periods) or self._repeats > len(self._periods) + MAX_REPEATS:
            return self._give_up()
        return other or self.phrase("other_time", **self._values())

    def _confirm(self) -> str:
        if mentions(self._turn, self.today):
            self._read_back = self._turn
        if self._settled and not self._asks:
            return self.phrase("no")
        if correction := self._correction(self._read_back):
            return self.own("wrong") or correction
        if re.search(r"(?<!no )\b(fee|charge)\b|costs", self._read_back) and self._wish.wants in (
            "move",
            "cancel",
        ):
            if not self._scenario.pays_fee:
                refusal = self._give_up("no_fee")
                return self.own("fee") or refusal
            return self._say("fee", "yes")
        return self._say("right")

    def _correction(self, read_back: str) -> str | None:
        """What to say about the first thing in a read-back that is not so."""
        wish, values = self._wish, self._values()
        heard = mentions(read_back, self.today)
        old = [each for each in heard if self._old and self._old.holds(*each)]
        doing = next((kind for kind in ("cancel", "move") if has(read_back, kind)), wish.wants)
        if doing != wish.wants:
            return f"No. {self._restate()}"
        if wish.wants == "cancel":
            return self.phrase("wrong_booking", **values) if heard and not old else None
        if wish.wants == "move" and old and not has(read_back, "move"):
            return None  # they only ask whether it is that booking
        if wish.when and heard and not self._suits(heard[-1 if wish.wants == "move" else 0]):
            return self.phrase("wrong_when", **values)
        if wish.wants == "book" and self._wrong_service(read_back, wish):
            return self.phrase("wrong_what", **values)
        return (
            self._wrong_provider(read_back)
            or self._wrong_name(read_back)
            or self._wrong_number(read_back)
        )

    def _wrong_service(self, read_back: str, wish: Wish) -> bool:
        if wish.party:
            return hearing.party_size(read_back) not in (None, wish.party)
        named = set()
        for service in sorted(self._schedule.services.values(), key=lambda s: -len(s.name)):
            if has(read_back, service.name):
                named.add(service.id)
                read_back = plain(read_back).replace(plain(service.name), "")
        return bool(named) and named != set(wish.services)

    def _wrong_provider(self, words: str) -> str | None:
        named = [p.name for p in self._schedule.settings.providers if has(words, f"with {p.name}")]
        if self._wish.provider and {*named} - {self._wish.provider}:
            return self.phrase("wrong_provider", provider=self._wish.provider)
        return None

    def _wrong_name(self, read_back: str) -> str | None:
        said = re.findall(r"(?:for|name|under|name is) ([A-Z][^,.?]*)", read_back)
        names = [re.split(r" (?:on|at|with|and) ", each)[0] for each in said]
        services = "|".join(each.name for each in self._schedule.services.values())
        names = [n for n in names if not mentions(n, self.today) and not has(n, services)]
        if names and not any(hearing.same_name(each, self._name) for each in names):
            return self.phrase("wrong_name", name=self._name)
        if names and self._scenario.spelled and not has(read_back, self._name.split()[-1]):
            return self.phrase("wrong_spelling", letters=wording.spell(self._name.split()[-1]))
        return None

    def _wrong_number(self, read_back: str) -> str | None:
        calling = has(read_back, "calling from|this number")
        digits = hearing.phone_digits(CUSTOMER_NUMBER if calling else read_back)
        if digits and not self._scenario.number.endswith(digits):
            return self.phrase("wrong_number", **self._values())
        return None
