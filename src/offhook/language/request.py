"""The record of a request: plain code that follows a call's readings to where it stands."""

from datetime import date
from typing import Literal, NamedTuple

from msgspec.structs import replace

from offhook.calls.transcript import Commitment
from offhook.language.acts import Act, Reading, Role
from offhook.language.names import read_name, respell
from offhook.language.terms import ITEMS, Item, Negotiation, Terms, read_terms
from offhook.language.times import Day, read_choice

State = Literal[
    "open", "confirmed", "doubtful", "changed", "retracted", "disputed", "declined", "deferred",
    "substituted", "transferred", "failed", "wrong_number", "withdrawn", "unanswered",
]  # fmt: skip

MET = 0.6
NOT_MET = 0.4
"""Under this chance that the goal is met, a confirmation is not even in doubt."""
HINTED = 0.2
SURE = 0.8
CONFIRMED = 0.7
"""The least mean of two chances: that a turn confirms it, and that the goal is met."""

# What a turn that confirms nothing shows of why. Earlier acts outrank later ones.
_SETBACKS: dict[Act, State] = {
    "wrong": "wrong_number",
    "trouble": "failed",
    "transfer": "transferred",
    "condition": "deferred",
    "instead": "substituted",
    "no": "declined",
    "unsure": "unanswered",
}
_CAUSES: tuple[Act, ...] = ("undo", "no", "condition", "trouble", "instead", "unsure", "leave")
_QUESTIONS: tuple[Act, ...] = ("check", "side_check", "more", "extra", "offer")
_ASKS: dict[Act, Item] = {"ask_day": "day", "ask_time": "time", "ask_party": "party"}
_WANTS: tuple[Act, ...] = ("want_book", "want_move", "want_cancel", "want_refund", "want_pay")
_ASIDES: tuple[Act, ...] = ("side_tell", "side_done", "side_check", "side_no")
_JUST_TODAY = Terms(day=Day(ahead=0))


class Standing(NamedTuple):
    """Where a request stands, and the turn that put it there."""

    state: State
    turn: int | None = None
    item: Item | None = None
    """What differs from the caller's request, if it is `changed` or `doubtful`."""

    @property
    def happened(self) -> bool | None:
        return None if self.state == "doubtful" else self.state == "confirmed"


class RequestRecord:
    """Hears both sides' turns in order. A confirmation takes all of these:

    1. a turn of the business that says that it is done, or gives the answer;
    2. the reader's view that the goal is then met;
    3. no later turn that takes it back, or that gives the reader cause to change its view;
    4. terms that the caller asked for or accepted.
    """

    def __init__(
        self, goal: str | None, commitment: Commitment | None, today: date | None = None
    ) -> None:
        self.terms = Negotiation(today)
        self.name: str | None = None
        self._commitment = commitment
        self._yeses: tuple[Act, ...] = (
            ("answer", "done") if commitment == "information" else ("done",)
        )
        self._confirmed: tuple[int, float] | None = None
        self._agreed = Terms()
        self._setback = Standing("open")
        self._met = 0.0
        self._last: dict[Role, Reading] = {"caller": Reading({}, 0.0), "business": Reading({}, 0.0)}
        self._unanswered: set[Act] = set()  # what the business has done since the caller spoke
        self.terms.want(self._read(goal or "")[::-1])  # its first choice is the one in hand

    @property
    def standing(self) -> Standing:
        if self._confirmed is None:
            return self._setback
        turn, confidence = self._confirmed
        if self._met < NOT_MET:
            return self._setback
        wanted = {item: self.terms.is_wanted(self._agreed, item) for item in self._binding_items}
        if item := next((item for item in wanted if wanted[item] is False), None):
            return Standing("changed", turn, item)
        if item := next((item for item in wanted if wanted[item] is None), None):
            return Standing("doubtful", turn, item)
        is_sure = self._met >= 0.5 and (self._met + confidence) / 2 >= CONFIRMED
        return Standing("confirmed" if is_sure else "doubtful", turn)

    @property
    def agreed(self) -> Terms | None:
        """The terms that were confirmed, if the confirmation stands."""
        return self._agreed.at_likeliest_time() if self.standing.happened else None

    def hear(self, turn: int, role: Role, text: str, reading: Reading) -> None:
        self._follow_met(role, reading)
        if role == "caller":
            self._hear_caller(turn, text, reading)
            self._unanswered = set()
        else:
            self._hear_business(turn, text, reading)
            self._unanswered |= reading.likely
        self._last[role] = reading

    def _follow_met(self, role: Role, reading: Reading) -> None:
        """Only the business's words meet a goal, and small talk after a clear yes undoes none."""
        has_cause = reading.has(*_CAUSES, at_least=0.3)
        if role == "business":
            was_pressed = self._last["caller"].has("check", "no") and not self._unanswered
            has_cause |= was_pressed and not reading.has("yes", *self._yeses)
        is_firm = self._confirmed is not None and self._confirmed[1] >= MET and self._met >= MET
        if reading.met > self._met:
            self._met = reading.met if role == "business" else self._met
        elif has_cause or (role == "business" and not is_firm):
            self._met = reading.met

    def overhear(self, turn: int, reading: Reading) -> None:
        """A speaker whom the transcript does not name confirms nothing, but can undo it."""
        if self._confirmed and (reading.has("undo", "no") or reading.met < NOT_MET):
            self._confirmed, self._setback = None, Standing("retracted", turn)

    @property
    def _binding_items(self) -> tuple[Item, ...]:
        if self._commitment in ("refund", "payment"):
            return ("amount",)
        return ITEMS[:3] if self._commitment in ("booking", "reschedule", "cancellation") else ()

    def _read(self, text: str, asked: Item | None = None) -> list[Terms]:
        if not self._binding_items:
            return []
        money = "amount" in self._binding_items
        today, near = self.terms.today, self.terms.current.time
        return read_terms(text, asked=asked, money=money, today=today, near=near)

    def _hear_caller(self, turn: int, text: str, reading: Reading) -> None:
        self._hear_name(text, reading)
        terms = self.terms
        asked = next((item for act, item in _ASKS.items() if act in self._unanswered), None)
        choice = read_choice(text) if len(terms.offered) > 1 else None
        if len(terms.offered) > 1:  # "six" is then a time, and "the last one" is not
            asked = "time" if choice is None else None
        concerns_it = reading.has("tell", "check", "yes", "no", *_WANTS, at_least=HINTED)
        is_aside = reading.has("side_tell", "side_yes") or "ask_birth" in self._unanswered
        named = self._read(text, asked) if concerns_it or not is_aside else []
        if reading.has("leave", at_least=SURE):
            self._set_back(Standing("withdrawn", turn))
        if self._confirmed and self._objects(reading):
            self._confirmed, self._setback = None, Standing("disputed", turn)
        if reading.has("no"):
            corrections = [new for each in named if (new := self._unoffered(each)) != Terms()]
            if corrections and len(terms.offered) == 1 and "offer" not in self._unanswered:
                # To correct one part of a read-back is to let the rest stand.
                corrected = {i: None for i in ITEMS if any(each.names(i) for each in named)}
                terms.wanted.append(replace(terms.offered[0], **corrected))
            terms.want(corrections)
            terms.offered = []
        elif self._accepts(reading, named) and (terms.offered or "check" in self._unanswered):
            terms.accept(named, choice)
        else:
            terms.want(named)

    def _objects(self, reading: Reading) -> bool:
        """A no straight after a confirmation, where they asked nothing and we are not leaving."""
        asked = any(act.startswith("ask_") or act in _QUESTIONS for act in self._unanswered)
        is_no = reading.has("no", "side_no") and not reading.has("thanks", "bye", at_least=HINTED)
        return is_no and "done" in self._unanswered and not asked

    def _accepts(self, reading: Reading, named: list[Terms]) -> bool:
        """A "great, thanks" takes up an offer, but does not show that a change was noticed."""
        if any(self.terms.fits(each, offer) for each in named for offer in self.terms.offered):
            return True
        if "done" in self._unanswered:
            return reading.has("yes", at_least=SURE) and not reading.has("thanks")
        if reading.has("unsure", "wait", "repeat", "leave"):
            return False
        return reading.has("yes", "want_book", "want_move", at_least=HINTED)

    def _unoffered(self, terms: Terms) -> Terms:
        """Less what it repeats of the offer, as in "no, 5:15 won't work: he asked for eight"."""
        repeated = {
            item: None
            for item in ITEMS
            for offer in self.terms.offered
            if getattr(offer, item) and offer.allows(terms, item, self.terms.today)
        }
        return replace(terms, **repeated)

    def _hear_name(self, text: str, reading: Reading) -> None:
        if self.name and "ask_spelling" in self._unanswered:
            self.name = respell(self.name, text)
        elif reading.has("side_tell", "hello", *_WANTS, at_least=HINTED):
            name = read_name(text, asked="ask_name" in self._unanswered)
            if name and len(name.text.split()) >= len((self.name or "").split()):
                self.name = name.text

    def _hear_business(self, turn: int, text: str, reading: Reading) -> None:
        confidence = self._confidence(reading)
        if reading.has("undo", at_least=SURE) and self._confirmed:
            self._confirmed, self._setback = None, Standing("retracted", turn)
        elif confidence < SURE or reading.has("condition"):
            self._note_setback(turn, reading)
        if confidence >= HINTED and reading.has("condition", "unsure", "undo", at_least=SURE):
            self._met = min(self._met, NOT_MET)  # a yes and a doubt in one breath
        elif confidence >= HINTED and reading.met >= HINTED:
            self._confirm(turn, text, reading, confidence)
        elif reading.has("offer", "check", "tell", "instead", at_least=HINTED):
            self._hear_offer(text, reading)

    def _confidence(self, reading: Reading) -> float:
        """A yes belongs to the question that it followed, and a listening noise is none."""
        confidence, question = reading.confidence(*self._yeses), self._last["caller"]
        if self._commitment == "information" or not confidence:
            return confidence
        aside = question.has("side_check", "repeat") and not question.has("check")
        if aside and reading.has("side_yes", "yes") and len(reading.acts["done"].words.split()) < 4:
            return 0.0
        return 0.0 if reading.confidence("listen") > max(confidence, 0.5) else confidence

    def _note_setback(self, turn: int, reading: Reading) -> None:
        if reading.has("undo") and self._confirmed:
            self._setback = Standing("retracted", turn)
        elif act := next((act for act in _SETBACKS if reading.has(act, at_least=0.7)), None):
            self._set_back(Standing(_SETBACKS[act], turn))
        elif reading.has("offer", "check", "will"):
            self._set_back(Standing("open"))

    def _set_back(self, standing: Standing) -> None:
        if self._setback.state != "retracted":
            self._setback = standing

    def _confirm(self, turn: int, text: str, reading: Reading, confidence: float) -> None:
        least = SURE if self._setback.state == "disputed" else 0.5 if self._confirmed else 0
        if confidence < least:
            return
        terms, named = self.terms, self._confirmed_terms(text, reading)
        terms.offer(
            [terms.current.updated(terms.as_wanted(replace(named, span=None)), terms.today)]
        )
        self._agreed, self._setback = terms.current, Standing("open")
        if self._confirmed is None or confidence >= min(self._confirmed[1], SURE):
            self._confirmed = turn, confidence

    def _confirmed_terms(self, text: str, reading: Reading) -> Terms:
        """Of the days and times in a confirmation, those that it confirms."""
        terms, named = self.terms, self._read(text)
        if not named:
            return Terms()
        nearby = self._read(reading.acts["done"].words)
        if reading.has("more", "thanks", "bye", *_ASIDES, at_least=HINTED):
            named = [each for each in named if each != _JUST_TODAY]  # "anything else today?"
            nearby = [each for each in nearby if each != _JUST_TODAY]
        best = terms.likeliest(named)
        is_wanted = all(terms.is_wanted(best, item) for item in ITEMS)
        # Other sentences may be of a side matter: "we close at ten", "be here at 6:45".
        if terms.is_arrival(best) or (reading.has(*_ASIDES, "condition") and not is_wanted):
            best = terms.likeliest(nearby)
        if self._confirmed and self._commitment == "reschedule" and not best.time:
            return Terms()  # "yes, and Friday's is gone"
        return best

    def _hear_offer(self, text: str, reading: Reading) -> None:
        terms, is_offer = self.terms, reading.has("offer")
        asked: Item | None = "time" if is_offer and not reading.has("cost") else None
        named = self._read(text, asked)
        if is_offer and reading.has("side_done"):  # "you're down for Monday. I have Friday"
            named = self._read(reading.acts["offer"].words, asked) or named
        if len(named) > 1 and reading.has("check") and not is_offer:
            named = [terms.likeliest(named)]
        if not reading.has("offer"):  # "we need the table back by eight" offers no range
            named = [exact for each in named if (exact := replace(each, span=None)) != Terms()]
        if reading.has("no") and len(named) > 1:  # "seven's gone, but there's eight"
            named = [each for each in named if not terms.fits(terms.current, each)] or named
            if reading.has("offer") and reading.acts["offer"].words != reading.acts["no"].words:
                refused = [each.time for each in self._read(reading.acts["no"].words)]
                named = [each for each in named if each.time not in refused] or named
        if not named or (reading.has(*_ASIDES) and not reading.has("offer", "check", "tell")):
            return
        if self._confirmed and self._met >= MET:
            is_cut = "done" in self._unanswered  # "you're booked for", "Friday at nine"
            if reading.has("tell", "check") and (is_cut or not reading.has(*_ASIDES)):
                terms.offer([self._agreed.updated(terms.likeliest(named), terms.today)])
                self._agreed = terms.current
        elif "offer" in self._unanswered:  # one list, cut in two
            terms.offer([*terms.offered, *named])
        else:
            terms.offer(named)
