"""The caller's built-in brain: a few rules over the record, which need no model."""

import re
from collections.abc import Callable

from offhook.caller.voice.latest import CHECKS, MAX_CHECKS
from offhook.caller.voice.record import TaskRecord
from offhook.caller.voice.tools import (
    AcceptTime,
    Ask,
    AskPrincipal,
    DeclineOffer,
    JoinPrincipal,
    ReadBackTerms,
    Repeat,
    ShareFacts,
    StateRequest,
    Tell,
    Wait,
    Withhold,
)
from offhook.conversation.brains.brain import Brain, Situation
from offhook.conversation.brains.tools import Agree, HangUp, Tool
from offhook.language.acts import HINTED
from offhook.language.words import fold
from offhook.verdict.robot_question import asks_if_robot

MAX_SECRET_REQUESTS = 2
SLIGHT = 0.1
"""Enough of a sign to go by, where the alternative is to say that we did not follow."""
STEM_LETTERS = 5
"""Words that begin alike for this long, such as "insurer" and "insurance", are about one thing."""


class CallerBrain(Brain):
    """The caller's rule-based brain. `closing` gives the next step once they say yes."""

    def __init__(self, record: TaskRecord, closing: Callable[[], Tool]) -> None:
        self._record, self._closing = record, closing

    async def propose(self, situation: Situation) -> list[Tool]:
        step = None if situation.results else self.required() or self.vetted(self._reply())
        return [step] if step else []

    def required(self) -> Tool | None:
        """The reply to a turn that no other brain may answer (ATEP 7)."""
        record = self._record
        if record.setback in ("unwelcome", "wrong_number"):
            return HangUp()
        if record.replies_to == "join" and record.reading.has("yes", "side_yes", "will"):
            return JoinPrincipal()
        if record.wants_secret:
            asked = record.times_asked["secret"] + record.times_asked["join"]
            insists = asked >= MAX_SECRET_REQUESTS or (asked and record.reading.has("no"))
            return HangUp() if insists and not record.stands else Withhold()
        if record.charge and not (record.offer.differs or record.has_extra or record.is_waiting):
            if record.charge.cost:
                return AskPrincipal()
            has_asked = record.replies_to == "cost" or record.times_asked["cost"] >= MAX_CHECKS
            return HangUp() if has_asked else Ask("cost")
        return Repeat() if asks_if_robot(record.text) else None

    def last_resort(self) -> Tool | None:
        """The reply to a turn to which no brain had one."""
        record = self._record
        if record.reading.has("repeat", at_least=HINTED):
            return Repeat()
        if record.asks_aside or "?" in record.text:
            insists = record.replies_to == "unknown"  # so one of our facts may be the answer
            unshared = tuple(n for n in record.wish.facts if insists or n not in record.shared)
            if unshared or record.asks_aside or record.reading.has("ask_other", at_least=SLIGHT):
                return ShareFacts(unshared)
        if record.stands:
            return self._closing()
        return self.after_silence()

    def after_silence(self) -> Tool | None:
        """What to say when they seem willing and have stopped short: we ask outright."""
        record, wish = self._record, self._record.wish
        if wish.is_question:
            return None if record.awaited or record.reading.has("check") else StateRequest()
        if wish.kind == "goal" or record.was_refused:
            return None
        has_asked = record.times_asked["accept"] or record.times_asked["read_back"]
        may_be_done = record.reading.has("done", "side_done", "listen", at_least=SLIGHT)
        if record.confirmed or has_asked or may_be_done or record.replies_to == "no_extra":
            return Ask("time") if wish.timed and not record.start else self.vetted(ReadBackTerms())
        return None

    def vetted(self, step: Tool | None) -> Tool | None:
        """A step that says yes waits for the answer to any doubt."""
        doubt = self._record.doubt
        is_yes = isinstance(step, AcceptTime | Agree)
        is_yes |= isinstance(step, Repeat) and self._record.is_yes_stale
        if doubt and (is_yes or (doubt == "sure_same" and isinstance(step, ReadBackTerms))):
            return Ask(doubt)
        return step

    def _reply(self) -> Tool | None:
        record, offer, has = self._record, self._record.offer, self._record.reading.has
        if record.setback:
            may_go_on = record.setback == "unsure" or (record.setback == "refused" and has("undo"))
            return Wait() if may_go_on else HangUp()
        if offer.differs:
            return DeclineOffer()
        missed_it = record.replies_to in ("code", "who") and has("ask_purpose")
        if missed_it or (has("repeat") and not (record.asks or record.wants_consent)):
            return Repeat()
        if offer.name and not record.times_asked["name"]:
            return Tell(("name", "spelling"))
        is_read_back = has("check") and {"time", "name"} <= offer.echoes
        is_open = has("offer") or record.replies_to == "cost"
        is_open |= record.replies_to == "sure_same" and not is_read_back
        is_open |= record.doubt == "sure_same" and has("offer", "instead", at_least=HINTED)
        is_new = offer.fitting and (record.start not in offer.fitting or is_open)
        if is_new and not (record.says_done or (record.stands and record.start)):
            start = record.start if record.start in offer.fitting else offer.fitting[0]
            assert start
            return AcceptTime(start.date(), f"{start:%H:%M}")
        is_due = record.wants_consent or not record.confirmed
        if record.has_extra and is_due and not (record.asks or record.wish.kind == "goal"):
            return DeclineOffer() if record.request_heard else StateRequest()
        if has("check") and record.replies_to == "no_extra" and not offer.fitting:
            return Repeat()  # a yes now could pass for one to the extra
        if record.wants_consent and not (record.says_done or record.replies_to == "code_check"):
            return Agree()
        if has("check") and record.start and not (record.says_done or record.stands or record.asks):
            return self._share() if record.offers_a_choice else Agree()
        if not (record.stands and record.code.value):
            unshared = tuple(name for name in record.wish.facts if name not in record.shared)
            if record.asks and record.says_it_again and unshared:
                return ShareFacts(unshared)  # so it was not the detail that we took it for
            if record.asks:
                return Tell(record.asks)
            if record.asks_aside and not (record.stands and has("more")):
                return self._share()
        if record.is_waiting:
            return Wait()
        if record.confirmed:
            return self._closing()
        return self._go_on()

    def _go_on(self) -> Tool | None:
        """Nothing is confirmed yet, and they have asked for no detail."""
        record, wish, has = self._record, self._record.wish, self._record.reading.has
        if record.times_asked["request"] and not (
            record.request_heard or record.times_asked["accept"]
        ):
            return StateRequest()  # they talked over it
        if record.replies_to == "time" and record.ever_done and record.offer.fitting:
            return ReadBackTerms()
        was_misread = record.replies_to in CHECKS and record.says_yes and record.start
        if was_misread or has("ask_purpose") or record.reading.likely == {"hello"}:
            return ReadBackTerms() if record.ever_done else StateRequest()
        if has("listen") or (wish.is_question and not has("bye", "check", "offer")):
            return Wait()
        if wish.is_question or (wish.kind == "goal" and not wish.timed):
            return HangUp() if has("bye") else None
        if (
            record.is_willing
            or record.replies_to == "cost"
            or record.offer.day
            or record.offer.lacks_day
        ):
            if wish.timed and (not record.start or record.offer.lacks_day):
                return Ask("time")
            return Agree() if has("check") else ReadBackTerms()
        if wish.kind == "message" and has("bye") and not record.times_asked["read_back"]:
            return ReadBackTerms()
        return HangUp() if has("bye") else None

    def _share(self) -> Tool | None:
        """The facts that share a word with their question. With none, another brain may know."""
        asked = _stems(self._record.question)
        facts = self._record.wish.facts.items()
        names = tuple(name for name, value in facts if asked & _stems(f"{name} {value}"))
        return ShareFacts(names) if names else None


def _stems(text: str) -> set[str]:
    return {word[:STEM_LETTERS] for word in re.findall(r"\w{4,}", fold(text))}
