"""Reads a caller's turns with the learned reader, which gets a second look where it matters."""

import re
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from msgspec import structs

from offhook.business.voice.tools import Errand
from offhook.calls.transcript import Commitment
from offhook.language.acts import HINTED, LIKELY, SURE, Act, Reading, Sign
from offhook.language.money import read_amounts
from offhook.language.reader import LearnedReader
from offhook.language.times import read_times
from offhook.language.wishes import Marker, content_words, marks
from offhook.language.words import listed, plain_words, scan
from offhook.protocols import dialtone

CERTAIN = 0.98
STRAY_WORDS = 3
"""A yes with this many words of substance that we did not say is about something more."""

WANTS: dict[Act, Errand] = {
    "want_book": "book",
    "want_move": "move",
    "want_cancel": "cancel",
    "want_lookup": "look_up",
    "want_message": "message",
}
DOUBTS: tuple[Act, ...] = (
    *("no", "undo", "wait", "unsure", "leave", "repeat", "condition", "want_person"),
    *("want_message", "ask_other", "ask_day", "ask_time", "ask_hours", "ask_price"),
    *("ask_address", "ask_service", "ask_provider", "ask_robot"),
)
_KINDS: dict[Commitment | None, Act] = {"cancellation": "want_cancel", "reschedule": "want_move"}
_TAKES_BACK: tuple[Act, ...] = ("undo", "no")
_YES: tuple[Act, ...] = ("yes", "side_yes")
_NO_CONSENT: tuple[Marker, ...] = ("dissent", "hedge", "withdrawal")


class TurnReading(NamedTuple):
    reading: Reading
    kind: Commitment | None = None
    """What the turn would ask for as a goal, if it may open a request."""


def chance_of_yes(reading: Reading) -> float:
    """The chance that a turn says yes.

    We know what we asked, so it does not matter whether the reader took it for a side matter.
    """
    return reading.confidence("yes") + reading.confidence("side_yes")


def chance_of_no(reading: Reading) -> float:
    return reading.confidence("no") + reading.confidence("side_no")


def points_at_a_booking(text: str) -> bool:
    """Whether words have what a change needs: something of theirs, a move, or a time to give up."""
    symbols = set(scan(text).symbols.split())
    is_a_change = bool(symbols & {"MY", "MOVE", "NOT", "INSTEAD_OF", "IS_OUT"})
    return is_a_change or marks(text, "has_booking") or not read_times(text)


def accepts_a_fee(text: str, fees: Sequence[float]) -> bool:
    """Whether a plain yes is also firm enough to charge for, and names no other sum."""
    is_that_fee = all(float(each.value) in (*fees, sum(fees)) for each in read_amounts(text))
    return is_that_fee and marks(text, "firm_yes") and not marks(text, "keeping")


class CallReading:
    """Reads one call's turns.

    One reader follows each request. None is made for a call that stays in ATEP.
    """

    def __init__(self, greeting: str) -> None:
        self._greeting, self._last_said, self._our_words = greeting, "", set[str]()
        self._current: LearnedReader | None = None
        self._fresh: LearnedReader | None = None
        self._after_result: LearnedReader | None = None

    @property
    def _reader(self) -> LearnedReader:
        self._current = self._current or self._new_reader()
        return self._current

    def _new_reader(self, goal: str | None = None) -> LearnedReader:
        reader = LearnedReader(goal)
        reader.read("business", self._greeting)
        return reader

    def said(self, text: str, *, result: str = "") -> None:
        """Tell the reader what we said.

        `result` is the part that tells what was done, before "anything else?".
        """
        self._after_result = copy(self._reader) if result else None
        if self._after_result:
            self._after_result.read("business", result)
        self._reader.read("business", text)
        self._last_said = text
        self._our_words |= set(content_words(text))

    def peek(self, text: str) -> Reading:
        """What a turn of theirs would do. It is not remembered."""
        return copy(self._reader).read("caller", _after_the_hello(text))

    def peek_at_ours(self, text: str) -> Reading:
        return copy(self._reader).read("business", text)

    def hear(self, text: str, *, may_open: bool, after_read_back: bool) -> TurnReading:
        """Read a turn. One that `may_open` a request is also read alone, and as a call's goal."""
        text = _after_the_hello(text)
        reading = self._reader.read("caller", text)
        if marks(text, "withdrawal"):
            reading = _overruled(reading, text, ("leave", "undo"), (*_YES, "repeat", "wait"))
        elif after_read_back and marks(text, "dissent") and not reading.has("ask_hours"):
            reading = _overruled(reading, text, ("no",), (*_YES, "repeat", "ask_day", "ask_time"))
        wants_message = marks(text, "message_wish") and " NOT " not in scan(text).symbols
        if not (may_open and (wants_message or content_words(text))):
            self._fresh = None
            return TurnReading(reading)
        only_waits = reading.confidence("wait") >= max(LIKELY, reading.confidence("want_book"))
        self._fresh, as_goal = self._new_reader(), self._new_reader(text)
        for reader in (self._fresh, as_goal):
            reading = _with_likelier(reading, reader.read("caller", text), *WANTS)
        if only_waits:  # read as a call's goal, even "hang on" is a wish to book
            reading = _overruled(reading, text, (), ("want_book",))
        if self._after_result:
            reading = _with_likelier(reading, self._after_result.read("caller", text), *_TAKES_BACK)
        act = _KINDS.get(as_goal.commitment)
        if act == "want_move" and not points_at_a_booking(text):
            act = None
        if act and not reading.has(*WANTS, "thanks", "bye", "ask_other", "ask_price", "check"):
            reading = structs.replace(reading, acts={**reading.acts, act: Sign(text, LIKELY)})
        if marks(text, "small_talk"):
            reading = _overruled(reading, text, ("hello",), tuple(reading.acts))
        elif not reading.has("want_move", "want_cancel", at_least=SURE):
            wants_message &= not reading.has("want_book", at_least=CERTAIN)
            if wants_message or marks(text, "late"):
                reading = _overruled(reading, text, ("want_message",), (*WANTS, "ask_other"))
            elif marks(text, "for_staff") and not _has_an_errand(reading):
                reading = _overruled(reading, text, ("want_person",), tuple(reading.acts))
            elif marks(text, "checking"):
                reading = _overruled(reading, text, ("want_lookup",), tuple(WANTS))
        return TurnReading(reading, as_goal.commitment)

    def begin_request(self) -> None:
        """Start a new request at the turn just heard, and forget what came before it."""
        self._current, self._fresh = self._fresh or self._current, None

    def is_plain_yes(self, text: str) -> bool:
        """Whether a turn, not yet heard, is a confident yes with no question, denial or aside.

        The reader takes many short replies for a yes, so it must also have a word of assent.
        """
        text = _from_accepting_a_fee(text)
        if not marks(text, "assent") or any(marks(text, each) for each in _NO_CONSENT):
            return False
        # After a long call the reader can doubt even a bare yes, so it also reads the two alone.
        alone, turn = self._new_reader(), scan(text)
        alone.read("business", self._last_said)
        reading = _with_likelier(self.peek(text), copy(alone).read("caller", text), "yes", "no")
        denials = listed(turn.language, "denials")
        if "?" in text or " NOT " in turn.symbols or any(w.plain in denials for w in turn.words):
            return False
        if reading.has(*DOUBTS, at_least=HINTED) or reading.has("listen", "side_no"):
            return False
        thanks = reading.confidence("thanks")  # "great, thank you"
        is_yes = chance_of_yes(reading) + thanks >= SURE or thanks >= LIKELY
        return is_yes and all(
            self._agrees(alone, each) for each in re.split(r"[,;!]|\.(?!\d)", text)
        )

    def only_checks(self, text: str) -> bool:
        """Whether a turn asks if a time is right, in no words of substance but ours."""
        stray = set(content_words(text)) - self._our_words
        is_ours = all(marks(word, "making_sure") for word in stray)
        is_asked = marks(text, "making_sure") and not marks(text, "denial")
        return is_ours and is_asked and bool(read_times(text))

    def _agrees(self, reader: LearnedReader, clause: str) -> bool:
        stray = set(content_words(clause)) - self._our_words - listed("en", "not_names")
        stray = {word for word in stray if not marks(word, "assent")}
        if not stray or marks(clause, "accepts_fee", at_end=True):
            return True
        reading = copy(reader).read("caller", clause)
        is_yes = chance_of_yes(reading) >= SURE or reading.has("thanks", "bye")
        return is_yes and (len(stray) < STRAY_WORDS or chance_of_yes(reading) >= CERTAIN)


_FALLS_BACK = re.compile(r"^.*\bcontinuing \w+ voice\W*", re.IGNORECASE)
"""The word "ATEP" before it is seldom recognized."""


def _after_the_hello(text: str) -> str:
    """An agent's hello, token and word of falling back ask for nothing, and mislead the reader."""
    text = _FALLS_BACK.sub("", text) or text
    sentences = re.split(r"(?<=[.!?])\s+", text)
    for at in range(len(sentences) - 1, 0, -1):
        if "atep" in plain_words(sentences[at - 1]) or dialtone.hear_offer(sentences[at - 1]):
            return " ".join(sentences[at:])
    return text


def _from_accepting_a_fee(text: str) -> str:
    """A "one moment" does not count against the acceptance of a fee that follows it."""
    sentences = re.split(r"(?<=[.!])\s+", text)
    at = next((at for at, each in enumerate(sentences) if marks(each, "accepts_fee")), 0)
    return " ".join(sentences[at:])


def _has_an_errand(reading: Reading) -> bool:
    """A complaint names a service and a day, which the reader takes for a likely booking."""
    return reading.has("want_book", at_least=CERTAIN) or reading.has("want_message")


def _overruled(reading: Reading, text: str, acts: Sequence[Act], over: Sequence[Act]) -> Reading:
    """The reading with `acts` in place of others, for words that can mean nothing else."""
    kept = {act: sign for act, sign in reading.acts.items() if act not in over}
    return structs.replace(reading, acts=kept | dict.fromkeys(acts, Sign(text, 1.0)))


def _with_likelier(reading: Reading, other: Reading, *acts: Act) -> Reading:
    likelier = {
        act: other.acts[act] for act in acts if other.confidence(act) > reading.confidence(act)
    }
    return structs.replace(reading, acts={**reading.acts, **likelier})
