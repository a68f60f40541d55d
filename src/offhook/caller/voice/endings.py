"""Why a spoken task ends undone, as a status, a summary and our last words about it."""

from offhook.caller.voice.latest import CHECKS, MAX_CHECKS, Check
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.request import SpokenRequest
from offhook.caller.voice.turns import has_figure

_DIFFERENCES = {
    "time": "day or time",
    "party": "party size",
    "provider": "provider",
    "place": "place",
    "request": "thing",
}


class Stop(Exception):
    """The task ends here, undone. `words` are the last that we say about it."""

    def __init__(self, status: str, summary: str, words: str = "") -> None:
        super().__init__(summary)
        self.status, self.words = status, words


def done_check(wish: SpokenRequest) -> Check:
    return "sure_booked" if wish.commitment == "booking" else "sure_done"


def last_check(record: TaskRecord, stop: Stop) -> Check | None:
    """What to ask before we end so, if it has not been asked. One turn is easily misread."""
    wish, setback = record.wish, record.setback
    check: Check
    if setback == "wrong_number":
        check = "sure_number"
    elif not wish.binds or setback in ("unwelcome", "has_one"):
        return None
    elif record.ever_done or (stop.status == "unknown" and not setback):
        check = done_check(wish)
    elif record.replies_to in ("sure_free", "sure_same", "decline") and _may_be_an_offer(
        record, stop
    ):
        return "sure_free" if record.times_asked["sure_free"] < MAX_CHECKS else None
    elif stop.words or record.replies_to in CHECKS:
        return None  # it is we who end it, or they have just said so again
    elif setback == "refused" and wish.timed and not record.setbacks.is_missing:
        check = "sure_free"
    else:
        check = "sure_now"
    return None if record.times_asked[check] else check


def _may_be_an_offer(record: TaskRecord, stop: Stop) -> bool:
    """As "she has nothing until three" is, though it reads as a no."""
    is_full = record.cues & {"full", "until"} == {"full"}
    is_no = stop.words or is_full or "starts_no" in record.cues or record.says_it_again
    return record.wish.has_window and has_figure(record.text) and not is_no


def why_undone(record: TaskRecord) -> Stop | None:
    """What the record shows to be in the way, if anything."""
    wish, setback = record.wish, record.setback
    if setback == "unwelcome":
        return Stop("declined", "They do not want this call.", wish.say("sorry_to_bother"))
    if setback == "wrong_number":
        summary = "They said that this is the wrong number."
        return Stop("wrong_number", summary, wish.say("sorry_to_bother"))
    if record.stands:
        return None
    if record.charge:
        cost = record.charge.cost
        what = f"{cost.total:.2f} {cost.currency}" if cost else "a cost with no clear total"
        summary = f"Not approved, so not done: {what}."
        return Stop("mandate_required", summary, wish.say("not_approved"))
    if setback == "try_later":
        summary = "They could not deal with it just now."
        return Stop("try_later", summary)
    if setback == "has_one":
        summary = "They say that there is such a booking already."
        return Stop("unknown", summary, wish.say("keep_that_one"))
    gave_up = record.wants_secret or record.asks_aside or record.reading.has("bye")
    if record.needed and (setback or gave_up):
        summary = f"They need what only {wish.principal.name} can give: {'; '.join(record.needed)}"
        return Stop(
            "needs_human",
            summary if summary.endswith(("?", ".")) else f"{summary}.",
            wish.say("principal_will_call"),
        )
    if setback == "deferred":
        status = "unknown" if wish.binds else "failed"
        return Stop(status, "It waits on a condition, a call back or an approval on their side.")
    if differs := record.offer.differs:
        did = "confirmed" if record.ever_done else "offered"
        summary = f"They {did} another {_DIFFERENCES[differs]} than we asked for."
        words = wish.say("undo_that" if record.ever_done else "book_nothing")
        return Stop("not_available" if record.setbacks.is_full else "failed", summary, words)
    if setback == "refused":
        return _refusal(record)
    return Stop("failed", "They could not say.") if setback == "unsure" else None


def _refusal(record: TaskRecord) -> Stop:
    wish = record.wish
    if wish.is_question:
        return Stop("failed", "They did not answer the question.")
    if record.ever_done:
        return Stop("unknown", "They said that it is done, and then cast doubt on it.")
    if wish.kind in ("cancel", "reschedule") and record.setbacks.is_missing:
        return Stop("not_found", "They found no such booking.")
    if record.setbacks.is_full and record.says_no:
        return Stop("not_available", "They said that no time that fits is free.")
    return Stop("failed", "They said that they cannot do it.")
