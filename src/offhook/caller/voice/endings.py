"""Why a spoken task ends undone, as a status, a summary and our last words about it."""

from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.request import VOCABULARY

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
        return Stop("unknown" if record.ever_done else "try_later", summary)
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
        # If they have entered something else, only they know whether it was taken out.
        status = "unknown" if record.ever_done else "not_available"
        return Stop(status, summary, wish.say("undo_that" if record.ever_done else "book_nothing"))
    if setback == "refused":
        return _refusal(record)
    return Stop("failed", "They could not say.") if setback == "unsure" else None


def _refusal(record: TaskRecord) -> Stop:
    wish = record.wish
    if wish.is_question:
        return Stop("failed", "They did not answer the question.")
    if record.ever_done and not record.reading.has("undo"):
        return Stop("unknown", "They said that it is done, and then cast doubt on it.")
    if wish.kind in ("cancel", "reschedule") and "not_found" in VOCABULARY.hears(record.text):
        return Stop("not_found", "They found no such booking.")
    return Stop("not_available", "They said that they cannot do it.")
