"""The built-in brain. It needs no model to book, move, cancel, leave a message or ask something.

It also keeps the record of what the other side has confirmed, whichever brain does the talking.
"""

import re
from datetime import date, datetime
from typing import Literal

from offhook.caller.voice.policy import Stop, clauses
from offhook.caller.voice.request import PHRASES, SpokenRequest
from offhook.calls.events import Mode
from offhook.conversation.answers import read_amounts, read_code, read_party, read_yes_no, say_code
from offhook.conversation.phrases import COMMON, spoken_words, without_codes
from offhook.conversation.times import read_times
from offhook.protocols import dialtone
from offhook.protocols.atep.sentences import spoken_time

MAX_OBJECTIONS = 2
"""To times that do not fit, before we give up."""
MAX_DOUBTS = 1
MIN_ANSWER_WORDS = 3

SILENCE = ""

_QUESTIONS = ("spelling", "name", "number", "party", "when", "what", "reference")
_ASIDES = ("unknown", "preference", "extra")
"""Questions beyond the task. A model may have been told the answers."""
_FIELDS = {"name": "Name", "party": "Party", "when": "Time", "what": "Request"}

_Asked = Literal["read_back", "code"]


class Script:
    """For one task. `reply` gives the next thing to say, `SILENCE`, or None if it cannot tell."""

    def __init__(self, wish: SpokenRequest, nonce: str, *, has_model: bool) -> None:
        self._wish, self._nonce = wish, nonce
        self._model_concludes = has_model and wish.kind == "ask"
        self._questions = _QUESTIONS if has_model else _QUESTIONS + _ASIDES
        self.start: datetime | None = wish.exact
        self.reference: str | None = wish.reference
        self.answer: str | None = None
        self.confirmed = False
        """They have said that it is done, or given the answer, and not taken it back."""
        self.finished = False
        self.surely_a_person = False
        one_day = wish.timed and wish.first.date() == wish.last.date()
        self._day: date | None = wish.first.date() if one_day else None
        self._awaited: _Asked | None = None
        self._asked: set[_Asked] = set()
        self._objections = self._doubts = 0
        self._has_code = self.said_done = False

    def request(self, mode: Mode) -> str:
        """Once they have said that it is done, asking again could get it done twice."""
        if self.said_done:
            return self._read_back()
        fields = self._wish.fields if mode == "dialtone" else {}
        return dialtone.say_fields(fields) or self._wish.request

    def overhear(self, heard: str) -> None:
        """Note what a turn gives, whoever answers it."""
        self.said_done |= self._wish.binds and says_done(heard)
        code = read_code(heard, asked=self._awaited == "code")
        if code and code != self._nonce:
            self.reference = self._wish.reference or code
            self._has_code |= code != self._wish.reference  # an echo of ours proves nothing

    def reply(self, heard: str, mode: Mode) -> str | None:
        awaited, self._awaited = self._awaited, None
        if self._wish.kind in ("ask", "quote", "availability") and not self._wish.binds:
            return self._hear_answer(heard, mode)
        return self._hear_dealing(heard, mode, awaited)

    def _hear_answer(self, heard: str, mode: Mode) -> str | None:
        wish, cues = self._wish, PHRASES.hears(heard)
        told = " ".join(
            clause
            for clause in clauses(heard)
            if not clause.endswith("?") and PHRASES.hears(clause).isdisjoint({"wait", "invites"})
        )
        if wish.kind == "quote":
            enough = bool(read_amounts(told))
        elif wish.kind == "availability":
            enough = "unavailable" in cues or bool(read_times(told, wish.today))
        else:
            short = read_yes_no(told) is not None and cues.isdisjoint({"wait", "invites"})
            enough = (short and "?" not in heard) or len(told.split()) >= MIN_ANSWER_WORDS
        answers = self._answers(heard, mode)
        if enough and "does_not_know" not in cues and not answers:
            self.answer, self.confirmed = f"{self.answer or ''} {told}".strip(), True
            self.finished = not self._model_concludes
            return None if self._model_concludes else SILENCE
        if "does_not_know" in cues and "wait" not in cues:
            raise Stop("failed", "They could not say.")
        return answers or self._small_talk(heard, cues, mode)

    def _hear_dealing(self, heard: str, mode: Mode, awaited: _Asked | None) -> str | None:
        wish, cues = self._wish, PHRASES.hears(heard)
        if "defers" in cues and not self._has_code:
            raise Stop("unknown", "It waits for a person on their side to confirm it.")
        if "has_one" in cues and wish.commitment == "booking" and not self.said_done:
            summary = "They say that there is such a booking already."
            raise Stop("unknown", summary, wish.say("keep_that_one"))
        # "We don't do reference numbers" refuses the code, and not the booking.
        refused = "unavailable" in cues and not (awaited == "code" and "retracts" not in cues)
        live = _live_clauses(heard)
        claimed, named = any(map(says_done, live)), self._with_hours_marked(live)
        offered = self._take_time(named) if wish.timed else None
        wrong_party = wish.party and read_party(named) not in (None, wish.party)
        agreed = read_yes_no(heard) if awaited == "read_back" else None
        if offered is False or wrong_party or (agreed is False and not (offered or claimed)):
            return self._object(claimed)
        if refused and not (offered or claimed):
            self.confirmed = False
            if self.said_done and "retracts" not in cues:  # "we don't take cards" undoes nothing
                return self._ask_again()
            if "not_found" in cues:
                raise Stop("not_found", "They found no such booking.")
            raise Stop("not_available", "They said no.")
        self.confirmed |= claimed or agreed is True
        if not (self.confirmed and self._has_code) and (answers := self._answers(heard, mode)):
            self._asked.discard("read_back")
            return answers
        if "wait" in cues and not (claimed or offered or "?" in heard):
            self._awaited = awaited
            return SILENCE
        if self.confirmed and (agreed or claimed or awaited != "read_back"):
            return self._conclude(mode)
        if "checks" in cues and (offered or self._is_about_us(heard, cues)):
            return wish.say(f"yes_{wish.kind}", self.start)
        if offered:
            return wish.say("accept_time", self.start)
        if wish.timed and not self.start and read_times(named, wish.today):
            return wish.say("ask_which_time")
        if self._objections and not self.said_done and "regrets" in cues:
            raise Stop("not_available", "They had no time that fits.")
        if read_yes_no(heard) and "?" not in heard and wish.kind != "goal":
            return self._read_back()
        return self._small_talk(heard, cues, mode)

    def is_our_request(self, told: str) -> bool:
        """Whether a menu has read back a time that fits, and no other party than ours."""
        wish = self._wish
        fits = self._take_time(told) if wish.timed else wish.kind == "cancel"
        return bool(fits) and read_party(told) in (None, wish.party)

    def _with_hours_marked(self, live: list[str]) -> str:
        """Where no other time is named, "booked for eight" and "eight is open" give the hour."""
        wish, text = self._wish, " ".join(live)
        timed = any(each.time for each in read_times(text, wish.today))
        if timed or not wish.timed or "counts_people" in PHRASES.hears(text):
            return text
        hour = rf"(?!{wish.party}\b)(?=\d\d?\b"
        bare = rf"\bfor {hour})|^{hour} (?:is|works|would)\b)"
        spoken = (" ".join(spoken_words(without_codes(each))) for each in live)
        return " ".join(re.sub(bare, "at ", each) for each in spoken)

    def _ask_again(self) -> str:
        self._doubts += 1
        if self._doubts > MAX_DOUBTS:
            raise Stop("unknown", "They said that it is done, and then cast doubt on it.")
        return self._read_back()

    def _take_time(self, text: str) -> bool | None:
        """Settle on the earliest time named that fits. False if none does, None with no time."""
        wish = self._wish
        near = self.start.time() if self.start else wish.usual_time
        mentions = read_times(text, wish.today, near, week_of=wish.first.date())
        moments = [moment for each in mentions if (moment := each.moment(self._day))]
        if fitting := [moment for moment in moments if wish.allows(moment)]:
            self.start = self.start if self.start in fitting else min(fitting)
            self._day = self.start.date()
            return True
        days = [each.day for each in mentions if each.day]
        if moments or (days and not any(map(wish.allows_day, days))):
            return False
        self._day = next(filter(wish.allows_day, days), self._day)
        return None

    def _object(self, claimed: bool) -> str:
        wish = self._wish
        self.confirmed, self.start = False, wish.exact
        self._asked.discard("read_back")
        self._objections += 1
        if self._objections >= MAX_OBJECTIONS:
            # If they say that they booked something else, only they know whether it stands.
            status = "unknown" if self.said_done else "not_available"
            raise Stop(
                status, "What they named is not what we asked for.", wish.say("book_nothing")
            )
        return f"{wish.say('undo_that' if claimed else 'not_that')} {wish.request}"

    def _conclude(self, mode: Mode) -> str:
        """A person gets a read-back, and whoever may be a machine is asked for a code."""
        wish = self._wish
        needs_read_back = mode == "person" and wish.kind != "message"
        if (wish.timed and not self.start) or (needs_read_back and "read_back" not in self._asked):
            return self._read_back()
        needs_code = wish.binds and not (mode == "person" and self.surely_a_person)
        if needs_code and not self._has_code and "code" not in self._asked:
            self._ask("code")
            return wish.say("code_field" if mode == "dialtone" else "ask_for_code")
        self.finished = True
        return SILENCE

    def _read_back(self) -> str:
        if self._wish.timed and not self.start:
            return self._wish.say("ask_which_time")
        self._ask("read_back")
        return self._wish.say(f"read_back_{self._wish.kind}", self.start)

    def _ask(self, what: _Asked) -> None:
        self._awaited = what
        self._asked.add(what)

    def _is_about_us(self, heard: str, cues: set[str]) -> bool:
        """Whether a question checks our own details, rather than something new."""
        wish = self._wish
        named = wish.principal.name.split()[0].casefold() in heard.casefold()
        settled = self.start or not wish.timed
        own_words = "go_ahead" in cues or f"about_{wish.kind}" in cues
        return bool(settled) and wish.kind != "goal" and (named or own_words)

    def _answers(self, heard: str, mode: Mode) -> str | None:
        wish = self._wish
        asking = [c for c in clauses(heard) if c.endswith("?") or "asks_for" in PHRASES.hears(c)]
        if not asking and not heard.endswith((".", "!")):  # a recognizer may leave out the "?"
            asking = [heard]
        cues = PHRASES.hears(" ".join(asking))
        asked = [name for name in self._questions if f"asks_{name}" in cues]
        if "spelling" in asked:
            asked = ["spelling"]
        elif "reference" in asked:
            asked = ["reference"]
        asked = [name for name in asked if name != "when" or wish.timed]
        if not asked:
            return None
        if mode == "dialtone" and all(wish.fields.get(_FIELDS.get(name, "")) for name in asked):
            return dialtone.say_fields({_FIELDS[n]: wish.fields[_FIELDS[n]] for n in asked})
        return " ".join(self._answer(name) for name in asked)

    def _answer(self, question: str) -> str:
        wish = self._wish
        if question == "what":
            return wish.text if wish.kind == "message" else self.request("person")
        if question == "reference" and not wish.reference:
            question = "unknown"
        spelt, party = say_code(wish.principal.name), wish.party or 1
        return wish.say(f"tell_{question}", self.start, spelt=spelt, party=party)

    def _small_talk(self, heard: str, cues: set[str], mode: Mode) -> str | None:
        if "wait" in cues:
            return SILENCE
        if "invites" in cues and not self.confirmed:
            return self.request(mode)
        if "bye" in COMMON.hears(heard):
            self.finished = True
            return SILENCE
        return None

    def summary(self) -> str:
        """What was confirmed, in our own words."""
        wish = self._wish
        if self.answer:
            return self.answer
        when = spoken_time(self.start, wish.language) if self.start else ""
        summary = wish.say(f"done_{wish.kind}", when=when, reference=self.reference)
        if self.reference and not wish.reference:
            return f"{summary} {wish.say('its_reference', reference=self.reference)}"
        return summary


def _live_clauses(heard: str) -> list[str]:
    """Less what is not to be had. "Nothing at 6, I could do 7" still offers the 7."""
    live: list[str] = []
    for clause in clauses(heard):
        pieces = clause.split(",")
        offers = [
            ",".join(pieces[at:])
            for at, each in enumerate(pieces)
            if "offers" in PHRASES.hears(each)
        ]
        dead = {"unavailable", "hours"}
        if "takes_back" in PHRASES.hears(clause):
            live.clear()
        live += [each for each in (clause, *offers) if PHRASES.hears(each).isdisjoint(dead)][:1]
    return live


def says_done(text: str) -> bool:
    """Whether it says that the thing is done, and does not only ask or promise it."""
    told = (PHRASES.hears(clause) for clause in clauses(text) if not clause.endswith("?"))
    return any(cues & {"confirms", "not_yet", "unavailable"} == {"confirms"} for cues in told)
