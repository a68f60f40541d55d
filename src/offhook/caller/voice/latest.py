"""What their latest turn does, taken as a reply to our last words."""

from typing import Literal, get_args

from offhook.caller.voice.offers import SpokenOffer
from offhook.caller.voice.request import VOCABULARY, SpokenRequest
from offhook.caller.voice.tools import Detail, Topic
from offhook.caller.voice.turns import SHORT_WORDS, question_in, repeats
from offhook.language.acts import HINTED, LIKELY, SURE, Act, Reading
from offhook.language.reader import FAINTEST
from offhook.language.times import read_times
from offhook.language.words import scan

MAX_CHECKS = 3
"""Of one kind, for as many offers."""

Check = Literal["sure_number", "sure_booked", "sure_done", "sure_free", "sure_now", "sure_same"]
"""A plain question that we ask before we act on a turn that we may have misread."""
CHECKS: tuple[Check, ...] = get_args(Check)
Asked = (
    Topic
    | Check
    | Literal["request", "accept", "decline", "read_back", "presence", "join", "secret"]
    | Literal["name", "consent", "no_extra", "unknown", "other"]
)
"""What our last words were for. An answer belongs to them only if they were heard to the end."""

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
_SIDE_QUESTIONS: tuple[Act, ...] = ("ask_other", "ask_email", "ask_address", "side_check")


class LatestTurn:
    """The part of a task's record that each turn of theirs replaces."""

    def __init__(self, wish: SpokenRequest) -> None:
        self.wish = wish
        self.text, self.reading, self.offer = "", Reading({}, 0.0), SpokenOffer()
        self.cues: set[str] = set()
        self.replies_to: Asked | None = None
        self.has_extra = self.says_done = self.wants_secret = False
        self.owes_consent = False
        """It answers our question about an earlier proposal, which still awaits our yes."""
        self._text_before = ""

    def begin(self, text: str, reading: Reading, asked: Asked | None) -> None:
        self._text_before, self.text, self.cues = self.text, text, VOCABULARY.hears(text)
        self.reading, self.replies_to, self.offer = reading, asked, SpokenOffer()
        self.says_done = self.owes_consent = False
        if "is_no_refusal" in self.cues:
            self.cues.discard("starts_no")
        is_asked = "?" in text or self.asks_aside or reading.has("condition", "ask_code")
        is_asked |= asked == "secret" and not reading.has("done", "will", "offer")
        self.wants_secret = reading.has("ask_birth") or ("secret" in self.cues and is_asked)
        may_sell = "?" in text and not reading.has("cost")
        least = HINTED if may_sell else LIKELY
        if (
            self.ends_in_okay or asked == "sure_same"
        ):  # maybe a house rule; our okay covers no extra
            least = SURE
        self.has_extra = reading.has("extra", at_least=least)
        self.has_extra |= self.wish.kind == "cancel" and reading.likely & {"offer", "check"} == {
            "offer"
        }

    @property
    def wants_consent(self) -> bool:
        """Whether they want a yes to something that is not our time, such as a house rule."""
        is_asked = self.ends_in_okay or "asks_for_a_yes" in self.cues
        is_asked |= self.reading.has("check") and not read_times(self.text)
        is_new = not (self.replies_to == "accept" and self.question in self._text_before)
        is_asked &= is_new and not (self.asks or self.offers_a_choice)
        return self.wish.binds and (is_asked or self.owes_consent)

    @property
    def ends_in_okay(self) -> bool:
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
        has_or = " OR " in scan(self.question).symbols and "asks_for_a_yes" not in self.cues
        return has_or and not read_times(self.question)

    @property
    def question(self) -> str:
        """The words in which it asks that."""
        return question_in(self.text)

    @property
    def asks_back(self) -> bool:
        """Whether what may read as a yes is a question, as "sorry, is that a yes?" is."""
        least = LIKELY if "starts_yes" in self.cues else HINTED
        is_question = self.reading.has("check", "repeat", at_least=least)
        return "asks_for_a_yes" in self.cues or (is_question and not self.text.endswith((".", "!")))

    @property
    def says_it_again(self) -> bool:
        """Whether they only repeat their last words, so that our reply missed them."""
        return repeats(self.text, self._text_before)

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
    def says_no(self) -> bool:
        least = FAINTEST if self.cues & {"full", "not_found"} else LIKELY
        chance = self.reading.confidence
        is_yes = self.says_yes or "starts_yes" in self.cues
        if self.replies_to in CHECKS and not is_yes:  # to which any no is the same no
            least = 0.0 if "starts_no" in self.cues else least
            return chance("no", "undo") + chance("side_no") >= least
        return self.reading.has("no", "side_no", "undo", at_least=least)

    @property
    def is_waiting(self) -> bool:
        """Whether they have asked for time, and have not gone on to answer."""
        went_on = self.reading.has("answer", "done", "offer", "no", "cost", *_DETAILS)
        went_on |= self.reading.has("undo", at_least=SURE)
        went_on |= self.replies_to in CHECKS and "starts_no" in self.cues
        return self.reading.has("wait", "transfer") and not went_on
