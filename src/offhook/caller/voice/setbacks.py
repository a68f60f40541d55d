"""Whether their latest turn ends the task, and what they have said that would explain a no."""

from typing import TYPE_CHECKING, Literal

from offhook.caller.voice.latest import CHECKS
from offhook.language.acts import HINTED, LIKELY, SURE
from offhook.language.terms import read_terms

if TYPE_CHECKING:
    from offhook.caller.voice.record import TaskRecord

Setback = Literal[
    "wrong_number", "unwelcome", "try_later", "has_one", "deferred", "refused", "unsure"
]
FAINT = 0.07


class Setbacks:
    def __init__(self, record: "TaskRecord") -> None:
        self._record = record
        self.latest: Setback | None = None
        self.is_missing = False
        """They have found no such booking."""
        self.had_room = False
        """They offered a time that fits."""
        self.may_have_missed = False
        """We passed over words that may have offered one."""
        self.said_full = False
        self._may_follow = False  # they have put it off in a way that may yet get it done

    @property
    def is_full(self) -> bool:
        """Whether they offered other times or said that they are full, and never had ours."""
        return self.said_full and not (self.had_room or self.may_have_missed)

    def hear(self) -> None:
        """Once the rest of the record has taken in the turn."""
        record = self._record
        if record.is_under_way:
            self._hear_of_room()
        if "unwelcome" in record.cues:
            self.latest = "unwelcome"
        else:
            self.latest = self._setback() if record.is_under_way else None

    def _hear_of_room(self) -> None:
        record = self._record
        offer, reading, cues = record.offer, record.reading, record.cues
        self.is_missing |= "not_found" in cues
        is_offer = reading.confidence("offer", "instead") >= max(
            reading.confidence("check", "done"), LIKELY
        )
        is_offer &= bool(offer.differs and read_terms(record.text, asked="time"))
        # "We're slammed, ring back at four" says nothing of their diary.
        is_aside = "not_now" in cues or reading.has("trouble", "wrong", at_least=HINTED)
        self.said_full |= ("full" in cues or is_offer) and not is_aside
        if reading.has("undo") and record.replies_to not in ("decline", "accept", *CHECKS):
            self.had_room = False
        if record.replies_to == "accept" and "full" in cues and is_offer:  # someone else took it
            self.had_room = False
        self.had_room |= bool(offer.fitting) or record.says_done or offer.differs == "party"

    def _setback(self) -> Setback | None:
        """`latest` is still the last turn's."""
        record = self._record
        offer, has, asked = record.offer, record.reading.has, record.replies_to
        if record.is_waiting or record.says_done or record.wants_secret or record.answers.is_given:
            return None
        if asked == "code_check" and record.confirmed:
            return None
        if self._is_wrong_number():
            return "wrong_number"
        goes_on = offer.fitting or offer.day or offer.differs or offer.lacks_day or record.charge
        if asked in CHECKS and "starts_no" in record.cues:  # a day in their reason is no offer
            goes_on = offer.fitting or offer.differs or offer.lacks_day or record.charge
        is_denied = record.says_no and not (record.ends_in_okay or record.owes_consent)
        is_repeated = (
            self.latest
            and has("condition", "trouble")
            and not (record.says_yes or record.asks or record.wants_consent)
        )
        if asked in CHECKS and (is_denied or is_repeated) and not goes_on:
            if self.latest in ("wrong_number", "try_later"):
                return self.latest
            return "deferred" if self.latest == "deferred" and self._may_follow else "refused"
        if has("trouble", at_least=HINTED if has("no") else LIKELY):
            return "try_later"
        is_first = record.wish.commitment == "booking" and not (
            record.ever_done or record.times_asked["accept"]
        )
        if has("side_done") and offer.fitting and not has("offer") and is_first:
            return "has_one"
        is_rule = record.ends_in_okay and not (record.wish.timed and "full" in record.cues)
        if asked == "cost" or record.owes_consent or is_rule:
            return None  # their no is to the cost, or is part of a house rule
        if has("condition") and not (
            record.charge or record.asks or record.code.value or offer.differs
        ):
            may_follow = has("will", "done", "side_done", "unsure", at_least=HINTED)
            self._may_follow |= may_follow and "not_now" not in record.cues
            return None if record.asks_aside and not record.needed else "deferred"
        return None if goes_on else self._refusal()

    def _is_wrong_number(self) -> bool:
        record = self._record
        # Little else reads even faintly so, and we ask before we believe it.
        is_early = not (record.doubts.has_room or record.ever_done or record.offer.fitting)
        is_wrong = record.reading.has("wrong", at_least=FAINT if is_early else LIKELY)
        is_wrong |= "wrong_number" in record.cues
        is_taken_back = record.replies_to in CHECKS and (
            record.says_yes or "starts_yes" in record.cues
        )
        return is_wrong and not (record.confirmed or is_taken_back)

    def _refusal(self) -> Setback | None:
        record = self._record
        has, chance, asked = record.reading.has, record.reading.confidence, record.replies_to
        is_no = record.says_no and chance("no") >= chance("side_no")
        if has("undo") or (is_no and (not record.confirmed or asked == "read_back")):
            return None if record.asks and not has("no", at_least=SURE) else "refused"
        goes_on = has("yes", "will", "repeat") or record.asks or record.wants_consent
        if record.was_refused and asked == "decline" and not goes_on:
            return "refused"
        return "unsure" if has("unsure") and record.wish.is_question else None
