"""The reception's built-in brain. It needs no model: it takes the next step by the record."""

from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.tools import (
    AskCaller,
    Commit,
    DropRequest,
    FindBooking,
    FindTimes,
    Item,
    OfferTimes,
    ReadBack,
    Transfer,
    WaitForCaller,
)
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.tools import HangUp, TakeMessage, Tool


class ReceptionBrain(Brain):
    """The rule-based brain. It proposes nothing if the settings do not answer a question."""

    def __init__(self, record: ReceptionRecord) -> None:
        self._record = record

    async def propose(self, situation: Situation) -> list[Tool]:
        if any(not result.ok for result in situation.results):
            return [Transfer("cannot_do")]
        return [] if self._record.turn.stumps else [self._next_step()]

    def _next_step(self) -> Tool:
        record, turn = self._record, self._record.turn
        if turn.wants_person:
            return Transfer()
        if turn.questions:
            return turn.questions[0]
        if turn.waits:
            return WaitForCaller()
        if turn.consents:
            return Commit()
        if turn.leaves:
            return DropRequest()
        if turn.ends_call:
            return HangUp()
        if record.is_stuck:
            return Transfer("not_understood")
        match record.request.errand:
            case None:
                invitation: Item = "purpose" if turn.has_more else "anything_else"
                return AskCaller(record.request.in_doubt or invitation)
            case "message":
                return self._take_message()
            case "book":
                return self._book()
        if not record.request.bookings:
            item = record.lacks_to_find()
            return AskCaller(item) if item else FindBooking()
        if record.request.errand == "look_up":
            return FindBooking()
        return self._book() if record.request.errand == "move" else ReadBack()

    def _take_message(self) -> Tool:
        record = self._record
        if record.request.message is None:
            return AskCaller("message")
        item = record.lacks_to_book()
        return AskCaller(item) if item else TakeMessage(record.request.message)

    def _book(self) -> Tool:
        record, request = self._record, self._record.request
        if item := record.lacks_to_search():
            return AskCaller(item)
        if request.found is None:
            return FindTimes()
        if not request.found.visit:
            is_free_day = request.found.as_wanted and request.when.day is not None
            if is_free_day and not request.when.first.is_timed and not request.offered:
                return AskCaller("time")
            return OfferTimes()
        item = record.lacks_to_book()
        return AskCaller(item) if item else ReadBack()
