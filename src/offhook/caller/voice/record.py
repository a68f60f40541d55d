"""The record of one spoken task: what was asked for, offered, agreed and read back."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any

from offhook.caller.voice.answers import Answers
from offhook.caller.voice.charges import Charge, Charges
from offhook.caller.voice.doubts import Doubt, Doubts
from offhook.caller.voice.latest import CHECKS, Asked, LatestTurn
from offhook.caller.voice.offers import (
    PRONOUNS,
    SpokenOffer,
    names_a_fit,
    read_offer,
    sentences,
    standing_words,
)
from offhook.caller.voice.reference import HeardReference
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.caller.voice.setbacks import Setback, Setbacks
from offhook.caller.voice.turns import TurnReader, has_figure
from offhook.language.acts import HINTED, LIKELY, SURE, Act, Reading, Role
from offhook.language.money import speaks_of_price
from offhook.language.particulars import is_named, read_particulars

TURNS_QUOTED = 3

_NAMES_TERMS: tuple[Act, ...] = ("offer", "check", "done", "tell", "instead", "yes", "will")
_AGAINST: tuple[Act, ...] = ("no", "undo", "condition", "trouble", "instead", "unsure")
_DECISIVE: tuple[Act, ...] = (*_AGAINST, "done", "answer", "offer", "cost", "wrong", "extra")


class TaskRecord(LatestTurn):
    """Hears both sides' turns in order. `currencies` gives those that a bare "dollars" may mean."""

    def __init__(
        self, wish: SpokenRequest, nonce: str, currencies: Callable[[], Sequence[str]]
    ) -> None:
        super().__init__(wish)
        self._turns = TurnReader(wish)

        # What is agreed so far.
        self.start: datetime | None = wish.exact
        self.provider: str | None = wish.provider
        self.code = HeardReference(nonce, wish.reference)
        self.charges = Charges(wish, self._turns, currencies)
        self.answers = Answers(wish)
        self.shared: set[str] = set()
        self.is_under_way = False
        """They have been asked, in words or by a key."""
        self.request_heard = self.confirmed = self.read_back = False
        self.ever_done = False
        """They have said that something is done, so asking again could get it done twice."""

        # What stands in the way.
        self.doubts, self.setbacks = Doubts(self, self._turns), Setbacks(self)
        self.needed: list[str] = []
        self.declined_extras = self.was_refused = False
        self.times_asked: Counter[Asked] = Counter()

        one_day = wish.timed and wish.first.date() == wish.last.date()
        self._day: date | None = wish.first.date() if one_day else None
        self.awaited: Asked | None = None
        self._in_doubt, self._provider_named = False, not wish.provider
        self._is_yes_cut_off = False
        self._turned_down: set[str] = set()
        self._unechoed = {"time", "party"} if wish.party else {"time"}
        self._charged_offer = SpokenOffer()  # what the latest charge is for
        self._decisive: list[str] = []

    @property
    def charge(self) -> Charge | None:
        """A cost that is not approved."""
        return self.charges.open

    @property
    def doubt(self) -> Doubt | None:
        """What to ask before we say yes to their latest proposal."""
        return next(iter(self.doubts.open), None)

    @property
    def setback(self) -> Setback | None:
        """Why their latest turn ends the task, if it does."""
        return self.setbacks.latest

    @property
    def names_our_time(self) -> bool:
        """Whether their latest turn has a time that fits, whatever it says of it."""
        return names_a_fit(self.text, self.wish, self._day, self.start)

    @property
    def is_yes_stale(self) -> bool:
        """Whether they cut our yes short to add something, which the yes must not cover."""
        return self._is_yes_cut_off and bool(self.doubt)

    @property
    def may_set_terms(self) -> bool:
        """Whether what asks for our yes may be more than a read-back."""
        has_sign = self.ends_in_okay or self.reading.has("cost", "condition", at_least=HINTED)
        return (has_sign or speaks_of_price(self.text)) and not self.doubts.is_plain(self.text)

    @property
    def is_echoed(self) -> bool:
        """Whether they have said our time and party themselves, in plain words."""
        return not (self.wish.timed and self._unechoed) and not self.doubt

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
    def reference(self) -> str | None:
        """The booking's reference, if we can be sure of it."""
        return self.wish.reference or (self.code.value if self.code.is_sure else None)

    @property
    def said(self) -> str | None:
        """Their own words, on which the outcome rests."""
        return " ".join(self._decisive[-TURNS_QUOTED:]) or self.text or None

    def peek(self, words: str, role: Role = "business") -> Reading:
        """How words would read as the next turn."""
        return self._turns.peek(words, role)

    def note_ours(self, words: str, asked: Asked, *, finished: bool = True) -> None:
        self._turns.note_ours(words)
        # If we pass over what may be a time that fits, we cannot say that none was free.
        is_unplaced = has_figure(self.text) and "?" in self.text and not self.offer.fitting
        self.setbacks.may_have_missed |= self.is_under_way and (
            (asked in ("no_extra", "unknown") and has_figure(self.text))
            or (asked in ("read_back", "cost") and is_unplaced)
            or (asked == "decline" and self.names_our_time)
        )
        self.doubts.has_room |= finished and asked == "accept"
        self._is_yes_cut_off = asked in ("accept", "consent") and not finished
        self.awaited = asked if finished else None
        self.request_heard |= finished and asked == "request"
        self.times_asked[asked] += finished or asked not in ("code", "who", *CHECKS)

    def note_charge(self, prompt: str) -> None:
        """Note any cost in a menu's prompt, which a key would agree to."""
        self.charges.hear(prompt, self.peek(prompt))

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
        self.charges.approve(charge)
        self.doubts.open = ()  # the principal has seen their words
        if fitting := self._charged_offer.fitting:
            self.offer = self._charged_offer
            self.accept(self.start if self.start and self.start in fitting else fitting[0])
        self.confirmed = self.read_back = False

    def hear(self, text: str) -> None:
        reading = self._turns.read(text, lacks_time=not self.start)
        asked, self.awaited = self.awaited, None
        self.begin(text, reading, asked)
        if self.is_waiting:
            self.awaited = asked
        if not self.is_under_way:
            self.doubts.note_greeting(text)
            self.setbacks.hear()
            return
        if asked == "next_question" and not reading.has("undo"):
            if not self.is_waiting:
                self.answers.hear_field(text, reading, is_secret=self.wants_secret)
        elif asked == "code_check" and not reading.has("undo", "cost", at_least=SURE):
            denies = reading.has("no", "side_no", "undo")
            if not (self.is_waiting or reading.has("repeat")):
                self.code.hear_reply(text, agrees=self.says_yes, denies=denies)
        elif self.wish.is_question:
            if asked not in ("who", "presence") or reading.has("undo"):
                self.answers.hear(text, reading)
            self.confirmed = self.answers.is_given
        elif asked != "who" or reading.has("undo"):
            self._hear_progress(text, reading, asked)
        has_moved_on = self.offer.fitting or self.offer.differs or self.says_done
        if (has_moved_on or self.answers.is_given or self.asks) and not self.wants_secret:
            self.needed = []
        if asked in ("sure_booked", "sure_done") and self.says_no:
            self.ever_done &= self.says_done or bool(self.offer.differs)
            self.confirmed &= self.says_done
        self.setbacks.hear()
        if self.setback or (reading.has(*_DECISIVE) and asked not in ("who", "code", "code_check")):
            self._decisive.append(text)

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
            **({"ask_before_a_yes": self.doubt} if self.doubt and not self.asks else {}),
            "confirmed": self.stands,
            "code": self.reference,
            "setback": self.setback,
        }

    def _hear_progress(self, text: str, reading: Reading, asked: Asked | None) -> None:
        self._hear_terms(standing_words(text, reading, self._turns.alone), reading, asked)
        if asked == "read_back" and self.ever_done and not reading.has("undo"):
            self._hear_correction(text, reading)
        is_reply = not (self.is_waiting or reading.has("repeat"))
        is_vetted = asked == "sure_same" and is_reply and self.doubts.hear_if_same(self.start)
        if self.wish.binds:
            self._hear_charge(text, reading, is_reply=is_reply and asked == "cost")
        self._hear_confirmation(text, reading, asked)
        if not self.wish.binds or self.wish.kind == "goal":
            return
        if is_vetted or (asked == "cost" and is_reply):
            self.doubts.resume(has_charge=bool(self.charge))
        elif is_reply or "asks_for_a_yes" in self.cues:
            self.doubts.hear(self.start, is_confirmed=self.confirmed, goes_on=self._is_yes_cut_off)
        if self.doubt == "cost" and not self.charge:
            self._charged_offer = self.offer

    def _hear_charge(self, text: str, reading: Reading, *, is_reply: bool) -> None:
        if is_reply:
            self.charges.hear_reply(text, reading, is_repeated=self.doubts.is_repeated)
        elif not self.charges.hear(text, reading, wants_consent=self.wants_consent):
            goes_ahead = (self.offer.fitting or self.is_willing) and not self.offer.differs
            if not (goes_ahead and self.charges.bring_back()):
                return
        if self.charge:
            self._charged_offer = self.offer if self.offer.fitting else self._charged_offer
            self._in_doubt |= self.ever_done
        else:  # there is none after all
            self.offer = self._charged_offer

    def _hear_terms(self, words: str, reading: Reading, asked: Asked | None) -> None:
        wish = self.wish
        concerns_it = asked in ("time", "sure_free", "sure_same") or reading.has(
            *_NAMES_TERMS, "side_done", at_least=HINTED
        )
        if not (wish.binds and concerns_it):
            return
        words = " ".join(each for each in sentences(words) if "limit" not in VOCABULARY.hears(each))
        offer = read_offer(words, reading, wish, self._day, self.start)
        if not (offer.differs or reading.has("no")) and any(
            is_named(each, words) for each in self._turned_down
        ):
            offer = SpokenOffer(differs="request")
        if (
            asked == "sure_free"
            and self.setbacks.said_full
            and reading.has("done")
            and not offer.fitting
        ):
            offer = SpokenOffer(differs="request")  # it may be a place on their waiting list
        is_aside = reading.confidence("side_done", "side_tell") > reading.confidence(*_NAMES_TERMS)
        is_aside |= self.ends_in_okay and not reading.has("offer", "check", at_least=SURE)
        if is_aside and asked != "time" and offer.differs in ("time", "party"):
            self._in_doubt = True
            return
        if offer.differs in ("provider", "place", "request"):
            named = read_particulars(words)
            ours = f"{wish.principal.name} {wish.provider or ''}"
            others = (*named.providers, *named.subjects, *named.places)
            self._turned_down |= {
                each for each in others if not (is_named(each, ours) or each in PRONOUNS)
            }
        self.offer, self._day = offer, offer.day or self._day
        if offer.fitting and self.start not in offer.fitting:
            self._unechoed.add("time")
        if reading.has("done", "check"):
            self._unechoed -= offer.echoes
        if offer.day and self.start and offer.day != self.start.date():
            self.start, self.confirmed, self.read_back = None, False, False
        if not offer.differs:
            self._provider_named |= is_named(wish.provider or "", words)

    def _hear_correction(self, text: str, reading: Reading) -> None:
        """As in "no, it's the 12th". A recognizer may write no capital in "it's with paula"."""
        theirs = read_offer(text, reading, self.wish, self._day, self.start)
        lacks_ours = self.wish.provider and not is_named(self.wish.provider, text)
        is_other = theirs.differs or (theirs.fitting and self.start not in theirs.fitting)
        if is_other and (reading.has("no") or "starts_no" in self.cues):
            self.offer, self.confirmed = theirs, False
        elif lacks_ours and "with_someone" in self.cues and not reading.has("yes"):
            self.offer = SpokenOffer(differs="provider")

    def _hear_confirmation(self, text: str, reading: Reading, asked: Asked | None) -> None:
        offer, is_against = self.offer, reading.has(*_AGAINST, at_least=HINTED)
        claims = reading.has("done", at_least=SURE if reading.has("no", "offer") else LIKELY)
        # "Your booking is confirmed for Friday" may read as one that they had before.
        is_either = reading.confidence("done") + reading.confidence("side_done") >= LIKELY
        is_either &= bool(offer.fitting) and not (claims or "already" in self.cues)
        is_either &= not reading.has("no", "offer", "check")
        self._in_doubt |= is_either
        claims = (claims or is_either) and not reading.has("undo", "condition", "listen")
        asks_back = asked == "read_back" and self.asks_back
        is_rule = not reading.has("done", at_least=SURE) or reading.has("side_tell", "ask_other")
        is_said_again = asked == "sure_same" and self.doubts.is_repeated
        is_said_again &= "starts_yes" not in self.cues
        claims &= not (asks_back or is_said_again or (self.ends_in_okay and is_rule))
        # After "please take it out", what is done may well be that.
        claims &= not (
            asked == "decline" and self.ever_done and not (offer.fitting or offer.differs)
        )
        is_new = offer.fitting and self.start not in offer.fitting
        claims &= not (is_new and self._turns.alone(text).has("offer") and not reading.has("code"))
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
        is_yes = reading.has("done", "yes", at_least=SURE) and not reading.has("listen")
        is_yes &= not asks_back
        casts_doubt |= asked == "read_back" and not (is_yes or self.says_yes or self.is_waiting)
        if is_changed or self.has_extra or casts_doubt or asked in CHECKS:
            self._in_doubt, self.read_back = True, False
        # Any question that we could not place may have been about an extra.
        self.declined_extras |= self.has_extra or self.wants_consent or self.asks_aside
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
            is_named_so = asked == "code" or "names_a_code" in self.cues
            self.code.hear(text, asked=asked == "code" or reading.has("code"), is_named=is_named_so)
