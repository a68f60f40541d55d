"""The record of one spoken task: what was asked for, offered, agreed and read back."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from datetime import date, datetime
from typing import Any, Literal, get_args

from msgspec import Struct

from offhook.caller.voice.offers import SpokenOffer, read_offer, sentences, standing_words
from offhook.caller.voice.reference import HeardReference
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.caller.voice.tools import Detail, Topic
from offhook.language.acts import HINTED, LIKELY, SURE, Act, Reading, Role, Sign
from offhook.language.money import read_amounts, speaks_of_price
from offhook.language.particulars import Cost, is_named, read_particulars, total_cost
from offhook.language.reader import FAINTEST, LearnedReader
from offhook.language.terms import read_terms
from offhook.language.times import read_times
from offhook.language.words import scan

TURNS_QUOTED = 3
SHORT_WORDS = 4

Check = Literal["sure_number", "sure_booked", "sure_done", "sure_free", "sure_now"]
"""A plain question that we ask before we believe that the task cannot be done."""
CHECKS: tuple[Check, ...] = get_args(Check)
Asked = (
    Topic
    | Check
    | Literal["request", "accept", "decline", "read_back", "presence", "join", "secret"]
    | Literal["name", "no_extra", "unknown", "other"]
)
"""What our last words were for. An answer belongs to them only if they were heard to the end."""
Setback = Literal[
    "wrong_number", "unwelcome", "try_later", "has_one", "deferred", "refused", "unsure"
]

_DETAILS: dict[Act, Detail] = {
    "ask_name": "name",
    "ask_spelling": "spelling",
    "ask_number": "number",
    "ask_party": "party",
    "ask_day": "when",
    "ask_time": "when",
    "ask_service": "service",
    "ask_provider": "provider",
    "ask_code": "reference",
}
_NAMES_TERMS: tuple[Act, ...] = ("offer", "check", "done", "tell", "instead", "yes", "will")
_AGAINST: tuple[Act, ...] = ("no", "undo", "condition", "trouble", "instead", "unsure")
_DECISIVE: tuple[Act, ...] = (*_AGAINST, "done", "answer", "offer", "cost", "wrong", "extra")
_SIDE_QUESTIONS: tuple[Act, ...] = ("ask_other", "ask_email", "ask_address", "side_check")
_QUESTIONS: tuple[Act, ...] = (*_DETAILS, *_SIDE_QUESTIONS, "ask_purpose", "ask_birth")


class Charge(Struct, frozen=True):
    """A cost in their words. It has no `cost` if those do not come to one sum."""

    words: str
    cost: Cost | None


class TaskRecord:
    """Hears both sides' turns in order. `currencies` gives those that a bare "dollars" may mean."""

    def __init__(
        self, wish: SpokenRequest, nonce: str, currencies: Callable[[], Sequence[str]]
    ) -> None:
        self.wish, self._currencies = wish, currencies
        self._reader = LearnedReader(wish.goal)
        self._after_request = copy(self._reader)
        self._after_request.read("caller", wish.request)

        # Their latest turn.
        self.text, self.reading, self.offer = "", Reading({}, 0.0), SpokenOffer()
        self._text_before = ""
        self.cues: set[str] = set()
        self.setback: Setback | None = None
        self.has_extra = self.says_done = self.wants_secret = False
        self.replies_to: Asked | None = None

        # What is agreed so far.
        self.start: datetime | None = wish.exact
        self.provider: str | None = wish.provider
        self.code = HeardReference(nonce, wish.reference)
        self.paid: list[Cost] = []
        self.answer: str | None = None
        self.answers: dict[str, str | None] = {}
        self.shared: set[str] = set()
        self.is_under_way = False
        """They have been asked, in words or by a key."""
        self.request_heard = self.confirmed = self.read_back = False
        self.ever_done = False
        """They have said that something is done, so asking again could get it done twice."""

        # What stands in the way.
        self.charge: Charge | None = None
        self.needed: list[str] = []
        self.declined_extras = self.was_refused = self.is_missing = False
        self.times_asked: Counter[Asked] = Counter()

        one_day = wish.timed and wish.first.date() == wish.last.date()
        self._day: date | None = wish.first.date() if one_day else None
        self.awaited: Asked | None = None
        self._in_doubt, self._provider_named = False, not wish.provider
        self._said_full = self._had_room = False
        self._may_follow = False  # they have put it off in a way that may yet get it done
        self._turned_down: set[str] = set()
        self._figures: set[object] = set()  # of the charges that were approved
        self._charged_offer = SpokenOffer()  # what the latest charge is for
        self._decisive: list[str] = []

    @property
    def in_doubt(self) -> bool:
        """Whether something was said that only a yes to a read-back can settle."""
        return (
            self.wish.binds and not self.read_back and (self._in_doubt or not self._provider_named)
        )

    @property
    def stands(self) -> bool:
        """Whether they have confirmed it or answered, on terms that are all ours."""
        return self.confirmed and not (self.in_doubt or self.charge or self.offer.differs)

    @property
    def is_full(self) -> bool:
        """Whether they offered other things or said that they are full, and never had our time."""
        return self._said_full and not self._had_room

    @property
    def reference(self) -> str | None:
        """The booking's reference, if we can be sure of it."""
        return self.wish.reference or (self.code.value if self.code.is_sure else None)

    @property
    def wants_consent(self) -> bool:
        """Whether they want a yes to something that is not our time, such as a house rule."""
        is_asked = self._ends_in_okay or "asks_for_a_yes" in self.cues
        is_asked |= self.reading.has("check") and not read_times(self.text)
        is_new = not (self.replies_to == "accept" and self.question in self._text_before)
        return self.wish.binds and is_asked and is_new and not (self.asks or self.offers_a_choice)

    @property
    def _ends_in_okay(self) -> bool:
        is_question = not self.text.endswith((".", "!")) and len(self.text.split()) > SHORT_WORDS
        return is_question and "is_that_okay" in self.cues and not self.offer.fitting

    @property
    def asks(self) -> tuple[Detail, ...]:
        """The details of ours that their latest turn asks for."""
        wish = self.wish
        asked = dict.fromkeys(each for act, each in _DETAILS.items() if self.reading.has(act))
        has = {"when": wish.timed or wish.booked_for, "reference": wish.reference}
        return tuple(each for each in asked if has.get(each, True))

    @property
    def asks_aside(self) -> bool:
        """Whether it asks for something that is no detail of the request."""
        lacked = self.reading.has("ask_code", "ask_day", "ask_time") and not self.asks
        if lacked or self.reading.has(*_SIDE_QUESTIONS):
            return True
        is_hinted = self.reading.has(*_SIDE_QUESTIONS, at_least=HINTED) and not self.asks
        return "?" in self.text and (is_hinted or self.offers_a_choice)

    @property
    def offers_a_choice(self) -> bool:
        """Whether they offer a choice, as in "inside or outside?", which a yes cannot answer."""
        return " OR " in scan(self.question).symbols and not read_times(self.question)

    @property
    def question(self) -> str:
        """The words in which it asks that."""
        asking = [each for each in sentences(self.text) if each.endswith("?")]
        return " ".join(asking) or self.text

    @property
    def open_question(self) -> str | None:
        """The name of the next thing to bring back."""
        return next((name for name in self.wish.task.bring_back if name not in self.answers), None)

    @property
    def said(self) -> str | None:
        """Their own words, on which the outcome rests."""
        return " ".join(self._decisive[-TURNS_QUOTED:]) or self.text or None

    def peek(self, words: str, role: Role = "business") -> Reading:
        """How words would read as the next turn."""
        return copy(self._reader).read(role, words)

    def note_ours(self, words: str, asked: Asked, *, finished: bool = True) -> None:
        self._reader.read("caller", words)
        self.awaited = asked if finished else None
        self.request_heard |= finished and asked == "request"
        self.times_asked[asked] += finished or asked not in ("code", "who", *CHECKS)

    def note_charge(self, prompt: str) -> None:
        """Note any cost in a menu's prompt, which a key would agree to."""
        self._hear_charge(prompt, self.peek(prompt), None)

    def is_our_request(self, told: str) -> bool:
        """Whether a menu has read back a time that fits, and nothing that differs."""
        offer = read_offer(told, self.peek(told), self.wish, self._day, self.start)
        if offer.fitting:
            self.accept(offer.fitting[0])
        return bool(offer.fitting) or (self.wish.kind == "cancel" and not offer.differs)

    def accept(self, start: datetime) -> None:
        if start != self.start:
            self.confirmed = self.read_back = False
        self.start, self._day, self.was_refused = start, start.date(), False
        self.provider = self.offer.provider or self.provider

    def approve(self, charge: Charge) -> None:
        """Record the principal's yes to the cost. They have yet to confirm it at that price."""
        assert charge.cost
        self.paid.append(charge.cost)
        if fitting := self._charged_offer.fitting:
            self.offer = self._charged_offer
            self.accept(self.start if self.start and self.start in fitting else fitting[0])
        self._figures |= {charge.cost.total, *(a.value for a in read_amounts(charge.words))}
        self.charge, self.confirmed, self.read_back = None, False, False

    def hear(self, text: str) -> None:
        self._text_before, self.text = self.text, text
        reading = self._with_offer(
            text, self._with_question(text, self._reader.read("business", text))
        )
        asked, self.awaited = self.awaited, None
        self.reading, self.replies_to, self.offer = reading, asked, SpokenOffer()
        self.says_done = False
        self.cues = heard = VOCABULARY.hears(text)
        is_asked = "?" in text or self.asks_aside or reading.has("condition", "ask_code")
        is_asked |= asked == "secret" and not reading.has("done", "will", "offer")
        self.wants_secret = reading.has("ask_birth") or ("secret" in heard and is_asked)
        may_sell = "?" in text and not reading.has("cost")
        self.has_extra = reading.has("extra", at_least=HINTED if may_sell else LIKELY)
        self.has_extra |= self.wish.kind == "cancel" and reading.likely & {"offer", "check"} == {
            "offer"
        }
        if self.wish.kind == "message" and "condition" in reading.acts:
            # "I'll tell her" puts off any other request, and is all that a message asks.
            acts = dict(reading.acts)
            acts["will"] = acts.pop("condition")
            self.reading = reading = Reading(acts, reading.met)
        if self.is_waiting:
            self.awaited = asked
        if not self.is_under_way:
            self.setback = "unwelcome" if "unwelcome" in heard else None
            return
        if asked == "next_question" and not reading.has("undo"):
            self._hear_field(text, reading)
        elif asked == "code_check" and not reading.has("undo", "cost", at_least=SURE):
            denies = reading.has("no", "side_no", "undo")
            if not (self.is_waiting or reading.has("repeat")):
                self.code.hear_reply(text, agrees=self.says_yes, denies=denies)
        elif self.wish.is_question:
            self._hear_answer(text, reading, asked)
        elif asked != "who" or reading.has("undo"):
            words = standing_words(text, reading, self._alone)
            self._hear_terms(words, reading, asked)
            if asked == "read_back" and self.ever_done and not reading.has("undo"):
                self._hear_correction(text, reading)
            self._hear_charge(text, reading, asked)
            self._hear_confirmation(text, reading, asked)
        has_moved_on = self.offer.fitting or self.offer.differs or self.says_done or self.answer
        if (has_moved_on or self.asks) and not self.wants_secret:
            self.needed = []
        if asked in ("sure_booked", "sure_done") and self._says_no:
            self.ever_done &= self.says_done or bool(self.offer.differs)
            self.confirmed &= self.says_done
        self._hear_of_room(reading, asked)
        self.setback = "unwelcome" if "unwelcome" in heard else self._setback(reading, asked)
        if self.setback or (reading.has(*_DECISIVE) and asked not in ("who", "code", "code_check")):
            self._decisive.append(text)

    @property
    def is_willing(self) -> bool:
        """Whether they seem willing. The reader may split "sure, we can" between several acts."""
        acts: tuple[Act, ...] = ("yes", "will", "done", "offer", "check")
        return sum(map(self.reading.confidence, acts)) >= LIKELY and not self.reading.has("no")

    @property
    def says_yes(self) -> bool:
        has = self.reading.has
        return has("yes", "side_yes", "done") and not has("no", "side_no", "listen", "repeat")

    @property
    def _says_no(self) -> bool:
        least = FAINTEST if self.cues & {"full", "not_found"} else LIKELY
        return self.reading.has("no", "side_no", "undo", at_least=least)

    @property
    def is_waiting(self) -> bool:
        """Whether they have asked for time, and have not gone on to answer."""
        went_on = self.reading.has("answer", "done", "offer", "no", "cost", *_DETAILS)
        return self.reading.has("wait", "transfer") and not went_on

    def as_json(self) -> dict[str, Any]:
        """The record as a brain is shown it."""
        return {
            "request": self.wish.request,
            "facts": self.wish.facts,
            "offered_times_that_fit": [f"{each:%Y-%m-%d %H:%M}" for each in self.offer.fitting],
            "offer_differs_in": self.offer.differs,
            "they_ask_for": list(self.asks),
            "agreed_time": self.start and f"{self.start:%Y-%m-%d %H:%M}",
            "unapproved_cost": self.charge and self.charge.words,
            "confirmed": self.stands,
            "code": self.reference,
            "setback": self.setback,
        }

    def _hear_field(self, text: str, reading: Reading) -> None:
        name = self.open_question
        if name and not (self.is_waiting or reading.has("repeat") or reading.likely == {"listen"}):
            self.answers[name] = None if reading.has("unsure") or self.wants_secret else _told(text)

    def _hear_answer(self, text: str, reading: Reading, asked: Asked | None) -> None:
        kind = self.wish.kind
        gives = reading.has("answer") or (kind == "availability" and reading.has("offer"))
        gives &= reading.has("answer", at_least=SURE) or not reading.has("wait", at_least=HINTED)
        gives |= kind == "quote" and bool(read_amounts(text)) and not reading.has("unsure")
        if reading.has("undo"):
            self.answer, self.confirmed = None, False
        if gives and asked not in ("who", "presence") and (told := _told(text)):
            known = self.answer or ""
            self.answer = known if told in known else f"{known} {told}".strip()
            self.confirmed = True

    def _hear_charge(self, text: str, reading: Reading, asked: Asked | None) -> None:
        """By the money grammar as well as by the reader, since either may miss one."""
        if not self.wish.binds:
            return
        amounts = read_amounts(text, asked=asked == "cost" or reading.has("cost", at_least=SURE))
        if asked != "cost":  # a bare figure may be the hour or the party
            amounts = read_amounts(text) or amounts
        new = [each for each in amounts if each.value and each.value not in self._figures]
        has_word = speaks_of_price(text) and not amounts
        is_new = bool(new) or (not self.paid and self._hints_at_cost(text, reading, has_word))
        denies = asked == "cost" and reading.has("no", "side_no") and not reading.has("cost")
        if is_new and (new or not denies):
            self._charged_offer = self.offer if self.offer.fitting else self._charged_offer
            words = f"{self.charge.words} {text}" if self.charge else text
            self.charge = Charge(words, total_cost(new, self.wish.party or 1, self._currencies()))
            self._in_doubt |= self.ever_done
        elif asked == "cost" and (amounts or denies):
            self.charge = None  # there is none after all
            self.offer = self._charged_offer

    def _hints_at_cost(self, text: str, reading: Reading, has_word: bool) -> bool:
        """A term among other things is easily missed, so each sentence is also read alone."""
        if reading.has("cost", at_least=FAINTEST if has_word else LIKELY):
            return True
        if self.wants_consent and (has_word or "binds" in self.cues):
            return True
        parts = sentences(text)
        # A string attached to an offer, such as a card to hold it, may well be a cost.
        acts: tuple[Act, ...] = (
            ("cost", "condition") if reading.has("offer", "check") else ("cost",)
        )
        return len(parts) > 1 and any(self._alone(each).has(*acts) for each in parts)

    def _alone(self, words: str) -> Reading:
        """As the first reply to our request."""
        return copy(self._after_request).read("business", words)

    def _with_question(self, text: str, reading: Reading) -> Reading:
        """Where a question's kind was missed in a long turn or call, it is read again alone."""
        if "?" not in text or reading.has("check", "offer", "more", "repeat", *_QUESTIONS):
            return reading
        alone = self._alone(self.question)
        likeliest = max(_QUESTIONS, key=alone.confidence)
        if alone.confidence(likeliest) < HINTED:
            return reading
        sign = Sign(self.question, max(alone.confidence(likeliest), LIKELY))
        return Reading({**reading.acts, likeliest: sign}, reading.met)

    def _with_offer(self, text: str, reading: Reading) -> Reading:
        """An offer is easily missed if it is a bare "Five?", or follows a refusal."""
        is_bare = len(text.split()) <= SHORT_WORDS and reading.likely <= {"check", "listen"}
        if is_bare and not self.start and read_terms(text, asked="time"):
            return Reading({"offer": Sign(text, LIKELY)}, reading.met)
        *before, last = sentences(text) or [""]
        if not before or reading.has("offer") or not reading.has("no", "undo"):
            return reading
        sign = self._alone(last).acts.get("offer")
        return Reading({**reading.acts, "offer": sign}, reading.met) if sign else reading

    def _hear_terms(self, words: str, reading: Reading, asked: Asked | None) -> None:
        wish = self.wish
        concerns_it = asked == "time" or reading.has(*_NAMES_TERMS, "side_done", at_least=HINTED)
        if not (wish.binds and concerns_it):
            return
        words = " ".join(each for each in sentences(words) if "limit" not in VOCABULARY.hears(each))
        offer = read_offer(words, reading, wish, self._day, self.start)
        if not (offer.differs or reading.has("no")) and any(
            is_named(each, words) for each in self._turned_down
        ):
            offer = SpokenOffer(differs="request")
        if asked == "sure_free" and self._said_full and reading.has("done") and not offer.fitting:
            offer = SpokenOffer(differs="request")  # it may be a place on their waiting list
        is_aside = reading.confidence("side_done", "side_tell") > reading.confidence(*_NAMES_TERMS)
        if is_aside and asked != "time" and offer.differs in ("time", "party"):
            self._in_doubt = True
            return
        if offer.differs in ("provider", "place", "request"):
            named = read_particulars(words)
            ours = f"{wish.principal.name} {wish.provider or ''}"
            others = (*named.providers, *named.subjects, *named.places)
            self._turned_down |= {each for each in others if not is_named(each, ours)}
        self.offer, self._day = offer, offer.day or self._day
        if offer.day and self.start and offer.day != self.start.date():
            self.start, self.confirmed, self.read_back = None, False, False
        if not offer.differs:
            self._provider_named |= is_named(wish.provider or "", words)

    def _hear_correction(self, text: str, reading: Reading) -> None:
        """As in "no, it's the 12th". A recognizer may write no capital in "it's with paula"."""
        theirs = read_offer(text, reading, self.wish, self._day, self.start)
        lacks_ours = self.wish.provider and not is_named(self.wish.provider, text)
        if theirs.differs and reading.has("no"):
            self.offer = theirs
        elif lacks_ours and "with_someone" in self.cues and not reading.has("yes"):
            self.offer = SpokenOffer(differs="provider")

    def _hear_confirmation(self, text: str, reading: Reading, asked: Asked | None) -> None:
        offer, is_against = self.offer, reading.has(*_AGAINST, at_least=HINTED)
        claims = reading.has("done", at_least=SURE if reading.has("no", "offer") else LIKELY)
        claims &= not reading.has("undo", "condition", "listen")
        is_question = reading.has("check", "repeat") and not text.endswith((".", "!"))
        asks_back = asked == "read_back" and (is_question or "asks_for_a_yes" in self.cues)
        claims &= not asks_back
        is_new = offer.fitting and self.start not in offer.fitting
        claims &= not (is_new and self._alone(text).has("offer") and not reading.has("code"))
        self.says_done = claims and asked != "presence"
        may_have = (offer.differs or asked == "decline") and reading.has(
            "done", "side_done", at_least=HINTED
        )
        takes_back = reading.has("undo") and not (offer.fitting or offer.differs)
        self.ever_done |= self.wish.binds and bool(self.says_done or may_have or takes_back)
        if self.says_done and offer.fitting and self.start not in offer.fitting:
            self.accept(offer.fitting[0])
        if self.says_done:
            self.provider = offer.provider or self.provider
        is_changed = bool(offer.differs or offer.name or (offer.is_vague and self.says_done))
        self._in_doubt |= reading.has("instead", at_least=HINTED)
        # "We don't do codes" refuses the code, and not the booking.
        casts_doubt = is_against and (asked != "code" or reading.has(*_AGAINST, at_least=SURE))
        casts_doubt &= self.confirmed or self.says_done
        if is_changed or self.has_extra or casts_doubt or asked in CHECKS:
            self._in_doubt, self.read_back = True, False
        # Any question that we could not place may have been about an extra.
        self.declined_extras |= self.has_extra or self.wants_consent or self.asks_aside
        is_yes = reading.has("done", "yes", at_least=SURE) and not (
            reading.has("listen") or asks_back
        )
        if asked == "read_back" and is_yes and not (is_against or is_changed or self.is_waiting):
            # "You're down for ten" may be the booking itself, and say nothing of who it is with.
            skips_provider = offer.fitting and not is_named(self.wish.provider or "", text)
            is_first = self.times_asked["read_back"] == 1
            self.read_back = not (self.wish.provider and skips_provider and is_first)
            self._in_doubt |= not self.read_back
            self.confirmed = self.says_done = True
            self.ever_done |= self.wish.binds
        self.confirmed |= self.says_done
        if offer.differs or (reading.has("undo") and not self.says_done):
            self.confirmed = False
            self.read_back = False
            if offer.differs in ("time", None):
                self.start = self.wish.exact
        if offer.differs or (reading.has("no") and asked != "cost"):
            self.was_refused = not self.says_done or bool(offer.differs)
        if asked == "code" or reading.has("code", "done", at_least=HINTED):
            self.code.hear(text, asked=asked == "code" or reading.has("code"))

    def _hear_of_room(self, reading: Reading, asked: Asked | None) -> None:
        """Gather what would explain a no."""
        offer = self.offer
        self.is_missing |= "not_found" in self.cues
        is_offer = reading.confidence("offer", "instead") > reading.confidence("check", "done")
        self._said_full |= "full" in self.cues or bool(is_offer and offer.differs)
        is_gone = asked == "accept" and "full" in self.cues
        self._had_room &= not (
            is_gone or (reading.has("undo") and asked not in ("decline", *CHECKS))
        )
        self._had_room |= bool(offer.fitting) or self.says_done or offer.differs == "party"

    def _setback(self, reading: Reading, asked: Asked | None) -> Setback | None:
        """Why their latest turn ends the task, if it does. `setback` is still the last turn's."""
        offer, has = self.offer, reading.has
        if self.is_waiting or self.says_done or self.wants_secret or self.answer:
            return None
        if asked == "code_check" and self.confirmed:
            return None
        is_wrong = has("wrong") or "wrong_number" in self.cues
        if is_wrong and not (self.confirmed or (asked in CHECKS and self.says_yes)):
            return "wrong_number"
        goes_on = offer.fitting or offer.day or offer.differs or offer.lacks_day or self.charge
        if asked in CHECKS and self._says_no and not (goes_on or self._ends_in_okay):
            if self.setback in ("wrong_number", "try_later"):
                return self.setback
            return "deferred" if self.setback == "deferred" and self._may_follow else "refused"
        if has("trouble", at_least=HINTED if has("no") else LIKELY):
            return "try_later"
        if has("side_done") and offer.fitting and not has("offer") and self._is_first_booking:
            return "has_one"
        if asked == "cost" or (self._ends_in_okay and "full" not in self.cues):
            return None  # their no is to the cost, or is part of a house rule
        if has("condition") and not (self.charge or self.asks or self.code.value or offer.differs):
            self._may_follow |= has("will", "done", "side_done", "unsure", at_least=HINTED)
            return None if self.asks_aside and not self.needed else "deferred"
        if goes_on:
            return None
        is_no = self._says_no and reading.confidence("no") >= reading.confidence("side_no")
        if has("undo") or (is_no and (not self.confirmed or asked == "read_back")):
            return None if self.asks and not has("no", at_least=SURE) else "refused"
        is_retry = self.was_refused and asked == "decline"
        if is_retry and not (has("yes", "will", "repeat") or self.asks):
            return "refused"
        return "unsure" if has("unsure") and self.wish.is_question else None

    @property
    def _is_first_booking(self) -> bool:
        return self.wish.commitment == "booking" and not (
            self.ever_done or self.times_asked["accept"]
        )


def _told(text: str) -> str:
    """A turn less its questions."""
    return " ".join(each for each in sentences(text) if not each.endswith("?")) or text
