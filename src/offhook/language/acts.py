"""What a turn can do, and the interface to whatever reads that from its words.

"The request" is what the call's goal asks for. An act that starts with `side_` concerns any other
matter, such as identity, parking or "are you still there?".
"""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, get_args

from msgspec import Struct

from offhook.calls.transcript import Commitment

Role = Literal["caller", "business"]
"""The caller has the goal, and the business can meet it. Either may be our side."""

MEANINGS = {
    "done": "says that the request has been carried out, or says yes to 'so it is booked?'",
    "side_done": "says that something else is done or exists, such as an earlier appointment",
    "will": "is willing or about to start, and no more",
    "answer": "gives the information that the goal asks for, even if that is a no",
    "offer": "proposes a day, time or option for the request, or says that it is available",
    "instead": "offers or does another thing than was asked: another provider, branch or remedy",
    "extra": "proposes added work or a purchase",
    "cost": "names a price, fee or deposit for the caller to pay",
    "check": "asks for a yes to the request or its terms, as a read-back does",
    "side_check": "asks for a yes on a side matter",
    "more": "asks whether there is anything else",
    "yes": "accepts the other side's offer, check or request",
    "no": "turns down the other side's offer, check or request, or says that it is not done",
    "side_yes": "says yes on a side matter",
    "side_no": "says no on a side matter",
    "condition": "makes the request wait on a deposit, an approval, a call back or the like",
    "undo": "takes back the speaker's own earlier yes, offer or confirmation",
    "unsure": "does not know, or only guesses",
    "trouble": "says that a failed system keeps the request from being dealt with now",
    "transfer": "puts the caller through to someone else",
    "wrong": "says that this is a wrong number",
    "leave": "gives up or withdraws the request",
    "tell": "gives or corrects the request's terms",
    "side_tell": "gives any other fact, such as a name or a birth date",
    "code": "gives a confirmation code for the request",
    "sent": "says that a confirmation text or email has gone or is going now",
    "wait": "asks for time",
    "listen": "only shows attention",
    "repeat": "did not hear or understand",
    "hello": "greets",
    "thanks": "thanks",
    "bye": "ends the call",
}
Act = Literal[
    "done", "side_done", "will", "answer", "offer", "instead", "extra", "cost", "check",
    "side_check", "more", "yes", "no", "side_yes", "side_no", "condition", "undo", "unsure",
    "trouble", "transfer", "wrong", "leave", "tell", "side_tell", "code", "sent", "wait", "listen",
    "repeat", "hello", "thanks", "bye",
    # What the caller wants done.
    "want_book", "want_cancel", "want_move", "want_lookup", "want_refund", "want_pay",
    "want_message", "want_person", "want_other",
    # What either side asks for. The purpose is "how can I help?", and `robot` is "are you one?".
    "ask_purpose", "ask_name", "ask_spelling", "ask_number", "ask_birth", "ask_email", "ask_day",
    "ask_time", "ask_party", "ask_service", "ask_provider", "ask_code", "ask_hours", "ask_price",
    "ask_address", "ask_robot", "ask_other",
]  # fmt: skip
ACTS: tuple[Act, ...] = get_args(Act)
HINTED, LIKELY, SURE = 0.2, 0.5, 0.8


class Sign(Struct, frozen=True):
    """The words of a turn that show an act, and the chance that they do."""

    words: str
    confidence: float


class Reading(Struct, frozen=True):
    """What one turn does."""

    acts: Mapping[Act, Sign]
    """Unlikely acts may be here too, so ask `has`."""
    met: float
    """The chance that, by the business's words so far, the goal is met."""

    def has(self, *acts: Act, at_least: float = LIKELY) -> bool:
        return self.confidence(*acts) >= at_least

    def confidence(self, *acts: Act) -> float:
        """The chance of the likeliest of `acts`."""
        return max((self.acts[act].confidence for act in acts if act in self.acts), default=0.0)

    @property
    def likely(self) -> frozenset[Act]:
        return frozenset(act for act in self.acts if self.has(act))


class CallReader(Protocol):
    """Reads one call's turns in order, both sides', and remembers them."""

    @property
    def commitment(self) -> Commitment | None:
        """What the goal asks for, or with no goal, the caller so far. None is any other action."""

    def read(self, role: Role, text: str) -> Reading: ...

    def read_all(self, turns: Sequence[tuple[Role, str]]) -> list[Reading]:
        """Read several turns, which a remote reader does in one request."""


class Reader(Protocol):
    """Starts a `CallReader`. With no goal, the request is what the caller asks for."""

    def __call__(self, goal: str | None) -> CallReader: ...
