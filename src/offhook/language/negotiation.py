"""Follows the terms of a request through a call: what is wanted, offered and confirmed."""

from collections.abc import Collection, Sequence
from datetime import date

from msgspec.structs import replace

from offhook.calls.transcript import Commitment
from offhook.language.acts import HINTED, SURE, Act, Reading
from offhook.language.terms import ITEMS, Item, SpokenTerms, minutes_of, read_terms
from offhook.language.times import Day, read_choice, read_times

ARRIVAL_MINUTES = 30

_BINDING: dict[Commitment | None, tuple[Item, ...]] = {
    "booking": ("day", "time", "party"),
    "reschedule": ("day", "time", "party"),
    "cancellation": ("day", "time", "party"),
    "refund": ("amount",),
    "payment": ("amount",),
}
_ASKS: dict[Act, Item] = {"ask_day": "day", "ask_time": "time", "ask_party": "party"}
_ON_THE_REQUEST: tuple[Act, ...] = (
    "tell", "check", "yes", "no", "want_book", "want_move", "want_cancel", "want_refund", "want_pay"
)  # fmt: skip
_ASIDES: tuple[Act, ...] = ("side_tell", "side_done", "side_check", "side_no")
_JUST_TODAY = SpokenTerms(day=Day(ahead=0))


class Negotiation:
    """The terms of one request, as the two sides name and confirm them.

    `before`, where a method takes it, is what the business has done since the caller spoke.
    """

    def __init__(self, goal: str | None, commitment: Commitment | None, today: date | None) -> None:
        self.today = today
        self.current = SpokenTerms()
        """What a bare "you're booked" would mean now."""
        self.confirmed = SpokenTerms()
        """What the latest confirmation was of."""
        self._items, self._is_move = _BINDING.get(commitment, ()), commitment == "reschedule"
        self._wanted: dict[Item, list[SpokenTerms]] = {item: [] for item in ITEMS}
        self._excluded: list[Day] = []
        self._offered: list[
            SpokenTerms
        ] = []  # the latest offers or read-back, until they are answered
        self._has_changed = False
        named = self._read_wish(goal or "")
        self._want(named if self._is_move else named[::-1])  # the first choice is the one in hand

    def unwanted(self, terms: SpokenTerms) -> tuple[Item, bool] | None:
        """An item that the caller did not ask for or accept, and whether that is certain."""
        answers = {item: self._is_wanted(terms, item) for item in self._items}
        wrong = [(item, answer is False) for item, answer in answers.items() if not answer]
        return max(wrong, key=lambda each: each[1], default=None)

    def hear_caller(self, text: str, reading: Reading, before: Collection[Act]) -> None:
        asked = next((item for act, item in _ASKS.items() if act in before), None)
        choice = read_choice(text) if len(self._offered) > 1 else None
        if len(self._offered) > 1:  # "six" is then a time, and "the morning one" is not
            asked = "time" if choice is None and not read_times(text) else None
        is_aside = reading.has("side_tell", "side_yes") or "ask_birth" in before
        matters = reading.has(*_ON_THE_REQUEST, at_least=HINTED) or not is_aside
        named = self._read_wish(text, asked) if matters and not text.startswith("[DTMF") else []
        if self._accepts(reading, named, before):
            self._accept(named, choice)
            self._has_changed = True
            return
        # To repeat an offer without a yes is not to want it: "5:15? He asked for eight."
        news = [new for each in named if (new := self._unoffered(each)) != SpokenTerms()]
        corrects = reading.has("no", "undo") and reading.has("tell") and bool(news)
        if reading.has("no") and news and len(self._offered) == 1 and "offer" not in before:
            # To correct one part of a read-back is to let the rest stand.
            corrected = {i: None for i in ITEMS if any(each.names(i) for each in named)}
            self._allow([replace(self._offered[0], **corrected)])
        self._want(news, replacing=corrects)
        self._has_changed |= reading.has("tell", "undo", "want_move")
        if reading.has("no"):
            self._offered = []

    def hear_offer(self, text: str, reading: Reading, before: Collection[Act]) -> None:
        """Take in an offer, a read-back, or any other turn of the business that names terms."""
        is_offer = reading.has("offer")
        if reading.has(*_ASIDES) and not reading.has("offer", "check", "tell"):
            return
        asked: Item | None = "time" if is_offer and not reading.has("cost") else None
        named = self._read(text, asked)
        if not is_offer:  # "we need the table back by eight" offers no range
            named = [
                exact for each in named if (exact := replace(each, span=None)) != SpokenTerms()
            ]
            named = [max(named, key=self._fit)] if named else []
            if self._is_move and named and self._is_old_booking(named[0]):
                return
        elif reading.has("side_done"):  # "you're down for Monday. I have Friday"
            named = self._read(reading.acts["offer"].words, asked) or named
        if is_offer and reading.has("no") and len(named) > 1:  # "seven's gone, but there's eight"
            named = [each for each in named if not self._fits(self.current, each)] or named
            if reading.acts["offer"].words != reading.acts["no"].words:
                refused = [each.time for each in self._read(reading.acts["no"].words)]
                named = [each for each in named if each.time not in refused] or named
        if named and "offer" in before and self._offered:  # one offer, cut in two
            *others, last = self._offered
            is_its_time = last.time is None and named[0].day is None
            rest = (
                [last.updated(each, self.today) for each in named]
                if is_its_time
                else [last, *named]
            )
            named = [*others, *rest]
        if named:
            self._offer(named)

    def hear_confirmation(self, text: str, reading: Reading, *, again: bool) -> None:
        """Take in the terms that a turn confirms. With `again`, some are confirmed already."""
        named = self._read(text)
        nearby = (
            self._read(reading.acts["done"].words) if named and "done" in reading.acts else named
        )
        is_chat = reading.has("more", "thanks", "bye", *_ASIDES, at_least=HINTED)
        if is_chat or _JUST_TODAY not in nearby:
            named = [each for each in named if each != _JUST_TODAY]  # "anything else today?"
        # Other sentences may be of a side matter: "we close at ten", "be here at 6:45".
        has_asides = reading.has(*_ASIDES, "condition", "extra", "offer", "cost", "bye")
        named = [
            each
            for each in named
            if not self.unwanted(each)
            or each in nearby
            or not (has_asides or self._is_arrival(each))
        ] or [each for each in nearby if each != _JUST_TODAY]
        named = [each for each in named if not self._is_arrival(each)] or named
        # Their last word stands: "seven was taken, so I've booked you for nine".
        best = (
            max(named, key=self._fit, default=SpokenTerms())
            if has_asides
            else (named or [SpokenTerms()])[-1]
        )
        if again and self._is_move and not best.time:
            best = SpokenTerms()  # "yes, and Friday's is gone"
        if again and not self._has_changed:
            self.current = self.confirmed  # what was only mentioned since is not confirmed
        self._offer([self.current.updated(self._as_wanted(best), self.today)])
        self.confirmed, self._has_changed = self.current, False

    def _read(self, text: str, asked: Item | None = None) -> list[SpokenTerms]:
        """The terms in the business's words, where a deadline is no offer."""
        named = self._terms_in(text, asked)
        if asked is None:
            named = [replace(each, span=None) if _is_deadline(each) else each for each in named]
        return [each for each in named if each != SpokenTerms()]

    def _read_wish(self, text: str, asked: Item | None = None) -> list[SpokenTerms]:
        """The terms in the caller's words. The days that they rule out are remembered."""
        whens = read_times(text) if self._items else []
        self._excluded += [
            when.day for when in whens if when.excluded and when.day and not when.clock
        ]
        return self._terms_in(text, asked)

    def _terms_in(self, text: str, asked: Item | None) -> list[SpokenTerms]:
        if not self._items:
            return []
        money, near = "amount" in self._items, self.current.time
        return read_terms(text, asked=asked, money=money, today=self.today, near=near)

    def _want(self, named: Sequence[SpokenTerms], *, replacing: bool = False) -> None:
        self._allow(named, replacing=replacing)
        for terms in named:
            self.current = self.current.updated(terms, self.today)

    def _allow(self, named: Sequence[SpokenTerms], *, replacing: bool = False) -> None:
        """An exact day takes the place of a range of days, and a correction of every value."""
        for item, earlier in self._wanted.items():
            new = [terms for terms in named if terms.names(item)]
            if any(getattr(terms, item) for terms in new):
                kept = [old for old in earlier if item != "day" or old.day]
                earlier[:] = [] if replacing else kept
            earlier += new

    def _offer(self, named: list[SpokenTerms]) -> None:
        timed = [each for each in named if each.time]
        # A bare day only leads up to dated times: "the next Friday is the 2nd, at noon".
        self._offered = timed if timed and all(each.day for each in timed) else named
        if len(self._offered) == 1:
            self.current = self.current.updated(self._offered[0], self.today)

    def _accepts(self, reading: Reading, named: list[SpokenTerms], before: Collection[Act]) -> bool:
        """A "great, thanks" takes up an offer, but does not show that a change was noticed."""
        if not (self._offered or "check" in before):
            return False
        chooses = bool(named) and all(any(self._fits(n, o) for o in self._offered) for n in named)
        if reading.has("no"):
            return chooses and len(self._offered) > 1 and not reading.has("no", at_least=SURE)
        if chooses and not reading.has("ask_time", "ask_day", "repeat"):
            return True
        if "done" in before:
            return reading.has("yes", at_least=SURE) and not reading.has("thanks")
        is_unsure = reading.has("unsure", "wait", "repeat", "leave")
        return reading.has("yes", "want_book", "want_move", at_least=HINTED) and not is_unsure

    def _accept(self, named: list[SpokenTerms], choice: int | None) -> None:
        """The caller's yes: to the offer that they name or point at, or else to any of them."""
        offered, self._offered = self._offered, []
        chosen = [offer for offer in offered if any(self._fits(each, offer) for each in named)]
        if choice is not None and len(chosen) != 1 and choice < len(offered):
            chosen = [offered[choice]]
        elif not named:
            chosen = offered
        if chosen:
            # A yes to several offers settles only what they share.
            split = {i: None for i in ITEMS if len({getattr(o, i) for o in chosen} - {None}) > 1}
            self.current = replace(self.current.updated(chosen[0], self.today), **split)
        if chosen or not named:  # with whatever was offered before this question
            self._allow([*chosen, self.current])
        self._want(named)

    def _is_wanted(self, terms: SpokenTerms, item: Item) -> bool | None:
        wanted = self._wanted[item]
        answers = {each.allows(terms, item, self.today) for each in wanted}
        if item == "day" and terms.day and not any(each.day for each in wanted):
            answers = (
                {False} if any(d.agrees(terms.day, self.today) for d in self._excluded) else answers
            )
        return True if True in answers or not answers else None if None in answers else False

    def _fits(self, given: SpokenTerms, other: SpokenTerms) -> bool:
        """Whether two sets of terms have an item in common, and differ on none."""
        shared = [item for item in ITEMS if given.names(item) and getattr(other, item)]
        return bool(shared) and all(given.allows(other, i, self.today) is not False for i in shared)

    def _fit(self, terms: SpokenTerms) -> int:
        """How well some terms keep to what is in hand and what is wanted."""
        items = [item for item in ITEMS if getattr(terms, item)]
        kept = [self.current.allows(terms, item, self.today) for item in items]
        asked = [self._is_wanted(terms, item) for item in items]
        return sum(1 if each else -2 for each in kept + asked if each is not None)

    def _unoffered(self, terms: SpokenTerms) -> SpokenTerms:
        repeated = {
            item: None
            for item in ITEMS
            for offer in self._offered
            if getattr(offer, item) and offer.allows(terms, item, self.today)
        }
        return replace(terms, **repeated)

    def _is_old_booking(self, terms: SpokenTerms) -> bool:
        """As in "Thursday at two, is that the one?", after the caller named it and then another."""
        return bool(terms.day) and not self._fits(self.current, terms) and not self.unwanted(terms)

    def _is_arrival(self, terms: SpokenTerms) -> bool:
        """Whether it is only a time, a little before the one in hand."""
        if not (terms.time and self.current.time) or terms.day:
            return False
        start = self.current.time.candidates[0]
        return 0 < minutes_of(start) - minutes_of(terms.time.nearest(start)) <= ARRIVAL_MINUTES

    def _as_wanted(self, terms: SpokenTerms) -> SpokenTerms:
        """With a bare "5:15" as the 5:15 AM that the caller asked for, if they did."""
        exact = (w.time for w in self._wanted["time"] if w.time and len(w.time.candidates) == 1)
        same = next((clock for clock in exact if terms.time and clock.agrees(terms.time)), None)
        return replace(terms, time=same) if same else terms


def _is_deadline(terms: SpokenTerms) -> bool:
    """A range with one end, as in "come by 6:45" and "nothing to eat after eight"."""
    span = terms.span
    return span is not None and bool(span.earliest) != bool(span.latest) and not terms.day
