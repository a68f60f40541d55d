"""The record of a request: plain code that follows a call's readings to where it stands."""

from datetime import date
from typing import Literal, NamedTuple

from offhook.calls.transcript import Commitment
from offhook.language.acts import HINTED, SURE, Act, Reading, Role
from offhook.language.names import read_name, respell
from offhook.language.negotiation import Negotiation
from offhook.language.terms import Item, SpokenTerms

State = Literal[
    "open", "confirmed", "doubtful", "changed", "retracted", "disputed", "declined", "deferred",
    "substituted", "transferred", "failed", "wrong_number", "withdrawn", "unanswered",
]  # fmt: skip

MET = 0.6
NOT_MET = 0.4
"""Under this chance that the goal is met, a confirmation is not even in doubt."""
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
        self.terms = Negotiation(goal, commitment, today)
        self.name: str | None = None
        self._commitment = commitment
        self._yeses: tuple[Act, ...] = (
            ("answer", "done") if commitment == "information" else ("done",)
        )
        self._confirmed: tuple[int, float] | None = None
        self._unwanted: tuple[Item, bool] | None = None
        self._setback = Standing("open")
        self._met = 0.0
        self._heard_of_another = False
        self._last: dict[Role, Reading] = {"caller": Reading({}, 0.0), "business": Reading({}, 0.0)}
        self._unanswered: set[Act] = set()  # what the business has done since the caller spoke

    @property
    def standing(self) -> Standing:
        if self._confirmed is None:
            return self._setback
        turn, confidence = self._confirmed
        if self._met < NOT_MET:
            return self._setback
        if self._unwanted:
            item, is_certain = self._unwanted
            return Standing("changed" if is_certain else "doubtful", turn, item)
        is_booking = self._commitment in ("booking", "reschedule")
        if is_booking and self._heard_of_another and self.terms.confirmed == SpokenTerms():
            # "All set", with no day or time ever named, is about the profile or the old booking.
            return Standing("open")
        is_sure = self._met >= 0.5 and (self._met + confidence) / 2 >= CONFIRMED
        return Standing("confirmed" if is_sure else "doubtful", turn)

    @property
    def agreed(self) -> SpokenTerms | None:
        """The terms that were confirmed, if the confirmation stands."""
        return self.terms.confirmed.at_likeliest_time() if self.standing.happened else None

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
        has_cause |= self._commitment == "booking" and reading.has("want_cancel", at_least=0.3)
        if role == "business":
            was_pressed = self._last["caller"].has("check", "no") and not self._unanswered
            has_cause |= was_pressed and not reading.has("yes", *self._yeses)
        is_firm = self._confirmed is not None and self._confirmed[1] >= MET and self._met >= MET
        if reading.met > self._met:
            self._met = reading.met if role == "business" else self._met
        elif has_cause or (role == "business" and not is_firm):
            self._met = reading.met

    def overhear(self, turn: int, reading: Reading) -> None:
        """Take in a turn by an unnamed speaker, who confirms nothing, but can undo it."""
        if self._confirmed and (reading.has("undo", "no") or reading.met < NOT_MET):
            self._confirmed, self._setback = None, Standing("retracted", turn)

    def _hear_caller(self, turn: int, text: str, reading: Reading) -> None:
        self._hear_name(text, reading)
        if reading.has("leave", at_least=SURE):
            self._set_back(Standing("withdrawn", turn))
        if self._confirmed and self._objects(reading):
            self._confirmed, self._setback = None, Standing("disputed", turn)
        self.terms.hear_caller(text, reading, self._unanswered)
        # They may still accept other terms. What else they go on to ask for undoes nothing.
        self._unwanted = self._unwanted and self.terms.unwanted(self.terms.confirmed)

    def _objects(self, reading: Reading) -> bool:
        """A no straight after a confirmation, where they asked nothing and we are not leaving."""
        asked = any(act.startswith("ask_") or act in _QUESTIONS for act in self._unanswered)
        is_no = reading.has("no", "side_no") and not reading.has("thanks", "bye", at_least=HINTED)
        return is_no and "done" in self._unanswered and not asked

    def _hear_name(self, text: str, reading: Reading) -> None:
        if self.name and "ask_spelling" in self._unanswered:
            self.name = respell(self.name, text)
        elif reading.has(
            "side_tell", "hello", "want_book", "want_move", "want_cancel", at_least=HINTED
        ):
            name = read_name(text, asked="ask_name" in self._unanswered)
            if name and len(name.text.split()) >= len((self.name or "").split()):
                self.name = name.text

    def _hear_business(self, turn: int, text: str, reading: Reading) -> None:
        confidence = self._confidence(reading)
        self._heard_of_another |= not self._confirmed and reading.has("side_done", at_least=SURE)
        if reading.has("undo", at_least=SURE) and self._confirmed:
            self._confirmed, self._setback = None, Standing("retracted", turn)
        elif confidence < SURE or reading.has("condition"):
            self._note_setback(turn, reading)
        if confidence >= HINTED and reading.has("condition", "unsure", "undo", at_least=SURE):
            self._met = min(self._met, NOT_MET)  # a yes and a doubt in one breath
        elif confidence >= HINTED and reading.met >= HINTED:
            self._confirm(turn, text, reading, confidence)
        elif not (self._confirmed and self._met >= MET):
            if reading.has("offer", "check", "tell", "instead", at_least=HINTED):
                self.terms.hear_offer(text, reading, self._unanswered)
        elif reading.has("tell") and ("done" in self._unanswered or not reading.has("side_tell")):
            self._agree(text, reading)  # "you're booked for", and then "Friday at nine"
        elif reading.has("offer", "check"):
            self.terms.hear_offer(text, reading, self._unanswered)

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
        self._agree(text, reading)
        self._setback = Standing("open")
        if self._confirmed is None or confidence >= min(self._confirmed[1], SURE):
            self._confirmed = turn, confidence

    def _agree(self, text: str, reading: Reading) -> None:
        earlier = self.terms.confirmed
        self.terms.hear_confirmation(text, reading, again=bool(self._confirmed))
        if self.terms.confirmed != earlier or not self._confirmed:
            self._unwanted = self.terms.unwanted(self.terms.confirmed)
