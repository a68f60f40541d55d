"""What is left to ask once they have said yes."""

from collections.abc import Callable

from offhook.caller.voice.modes import CERTAIN, OtherSide
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.tools import Ask, ReadBackTerms
from offhook.calls.verdict import Verdict
from offhook.conversation.brains.tools import HangUp, Tool
from offhook.language.reader import FAINTEST

MAX_READ_BACKS = 3


def closing_step(record: TaskRecord, line: OtherSide, judge: Callable[[], Verdict]) -> Tool:
    """The next step. The judge is asked, so that it cannot disagree."""
    wish, asked = record.wish, record.times_asked
    if wish.binds and wish.timed and not record.start:
        return Ask("time")
    if record.doubt == "sure_same":
        return Ask("sure_same")
    # A bot's code shows that it booked something, and only its own words show what.
    is_unsaid = line.speaking == "bot" and not (record.is_echoed or asked["read_back"])
    is_due = line.speaking == "person" or is_unsaid or record.in_doubt
    may_read_back = not wish.is_question and asked["read_back"] < MAX_READ_BACKS
    if may_read_back and wish.binds and not record.read_back and is_due:
        return ReadBackTerms()
    # They may be reading a message back to us, and have yet to take it.
    is_asked = record.reading.has("check", at_least=FAINTEST) and not asked["accept"]
    if wish.kind == "message" and is_asked and not asked["read_back"]:
        return ReadBackTerms()
    if not record.stands:
        return HangUp()
    verdict = judge()
    if may_read_back and not verdict.happened and asked["read_back"] < MAX_READ_BACKS - 1:
        return ReadBackTerms()
    needs_code = wish.binds and verdict.label != "human_attested" and not record.code.value
    if needs_code and not asked["code"]:
        return Ask("code")
    may_check = MAX_READ_BACKS + 1 if record.code.is_unchecked else 2
    if record.code.value and not record.reference and asked["code_check"] < may_check:
        return Ask("code_check")
    if record.answers.open_question:
        return Ask("next_question")
    may_be_bot = verdict.label == "human_attested" and verdict.confidence < CERTAIN
    hangs_on_who = not verdict.done or (may_be_bot and wish.binds and not record.code.value)
    hangs_on_who &= bool(verdict.happened) and not line.is_known_bot
    return Ask("who") if hangs_on_who and not asked["who"] else HangUp()
