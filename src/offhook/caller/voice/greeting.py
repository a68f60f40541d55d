"""A first answer to who has picked up, given as soon as their greeting pauses."""

import asyncio

from offhook.calls.transcript import Turn
from offhook.conversation.talk import Talk
from offhook.legs.leg import HungUp, KeyHeard, LegEvent, SpeechStarted, WordsHeard
from offhook.verdict.detector import detect

QUIET_S = 0.55
"""Longer than a pause inside an ATEP hello, or before its frame, which needs no judging."""


class GreetingJudge:
    """Judges their words during the handshake, before `Talk.listen` has returned a turn."""

    def __init__(self, talk: Talk) -> None:
        self._talk, self._leg = talk, talk.call.leg
        self._timer: asyncio.TimerHandle | None = None
        self._leg.on_draft = self._judge_soon
        talk.call.listeners.append(self._hear)

    def _hear(self, event: LegEvent) -> None:
        if isinstance(event, WordsHeard):
            self._judge_soon("")
        elif self._timer and isinstance(event, SpeechStarted | KeyHeard | HungUp):
            self._timer.cancel()

    def _judge_soon(self, draft: str) -> None:
        if self._timer:
            self._timer.cancel()
        quiet_s, loop = self._leg.quiet_s, asyncio.get_running_loop()
        self._timer = loop.call_later(QUIET_S - quiet_s, self._judge, draft, quiet_s)

    def _judge(self, draft: str, quiet_s: float) -> None:
        went_on = self._leg.quiet_s < quiet_s
        if not (went_on or self._talk.voices):
            self._talk.report(detect([*self._talk.call.timeline.turns(), Turn("them", draft)]))
