"""The reception's built-in brain. It needs no model: it takes the first step that is due."""

from offhook.business.voice.checks import steps_due
from offhook.business.voice.record import ReceptionRecord
from offhook.business.voice.tools import Transfer
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.tools import Tool


class ReceptionBrain(Brain):
    """The rule-based brain. It proposes nothing if the settings do not answer a question."""

    def __init__(self, record: ReceptionRecord) -> None:
        self._record = record

    async def propose(self, situation: Situation) -> list[Tool]:
        if any(not result.ok for result in situation.results):
            return [Transfer("cannot_do")]
        return [] if self._record.turn.stumps else steps_due(self._record)[:1]
