"""What to say to an offer or a booking that differs from the task. We may have misread it."""

from offhook.caller.voice.latest import CHECKS, MAX_CHECKS, Asked
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.turns import has_figure
from offhook.language.acts import SURE

MAX_OBJECTIONS = 1
"""And one more where the task allows several times."""


def objection(record: TaskRecord, *, is_person: bool) -> tuple[str, Asked] | None:
    """Our words, and what they are for. None if it is time to give up."""
    wish, asked = record.wish, record.times_asked
    if _may_be_free(record):
        return wish.say("sure_free"), "sure_free"
    is_slip = record.says_done and record.offer.differs == "time" and record.start
    if is_slip and is_person and not (asked["time"] or asked["decline"]):
        return wish.say("ask_time_again"), "time"
    if _is_final(record) or asked["decline"] >= MAX_OBJECTIONS + wish.has_window:
        return None
    return f"{wish.say('undo_that' if record.ever_done else 'not_that')} {wish.request}", "decline"


def _may_be_free(record: TaskRecord) -> bool:
    """Whether to ask for our time before we turn down what they offer."""
    wish, has, asked = record.wish, record.reading.has, record.times_asked["sure_free"]
    if record.ever_done or wish.kind == "goal" or not wish.timed or _answers_no(record):
        return False
    is_read_back = has("check") and not has("offer", at_least=SURE)
    if is_read_back and record.offer.differs not in ("place", "request"):
        return False
    may_offer = has("offer") or has_figure(record.text) or not has("no")
    return may_offer and (not asked or (record.names_our_time and asked < MAX_CHECKS))


def _is_final(record: TaskRecord) -> bool:
    differs = record.offer.differs
    insists = record.says_done and differs != "time" and record.replies_to == "decline"
    is_plain_no = _answers_no(record) and ("starts_no" in record.cues or record.says_it_again)
    is_plain_no &= not record.ever_done
    return insists or is_plain_no or (differs == "request" and record.reading.has("no"))


def _answers_no(record: TaskRecord) -> bool:
    return record.replies_to in CHECKS and record.says_no
