"""The reception's side of the line: our sentences, keys, DIALTONE's token, and the mode."""

import re

from offhook.business.business import Business
from offhook.calls.events import Mode, Spoke, Switched
from offhook.conversation.phrases import Phrasebook
from offhook.conversation.talk import PATIENCE_S, Talk
from offhook.protocols import dialtone
from offhook.verdict.detector import DECIDED_CONFIDENCE

PHRASES = Phrasebook("offhook.business.voice")
OVERLAP_S = 1.0
"""An answer may begin this long before the end of "Is that right?"."""
OPERATOR = "[operator]"
"""Stands for a lone 0 on the keypad."""

_KEY = re.compile(r"\[DTMF (.)\] ?")


class Dialogue:
    def __init__(self, business: Business, talk: Talk) -> None:
        self.business, self.talk, self.language = business, talk, talk.language
        self.known_machine = talk.call.leg.info.kind == "switchboard"
        """By its switchboard call, its frame or its token, until a person takes over."""
        self.mode: Mode | None = None
        self.unread: list[str] = []
        """Turns that were heard before we began to answer."""
        self._notes: list[str] = []
        self._whole = False
        self._spoke_until = 0.0

    @property
    def compressed(self) -> bool:
        return self.mode == "dialtone"

    @property
    def with_a_machine(self) -> bool:
        return self.mode in ("bot", "dialtone")

    @property
    def is_an_agent(self) -> bool:
        """Whether the caller is an agent by its own word, and not just the detector's guess."""
        return self.known_machine or self.talk.detection.disclosed

    def words(self, phrase: str, /, **parts: object) -> str:
        """The words of a phrase. An agent gets its brief form, where there is one."""
        brief = f"{phrase}_brief"
        if self.is_an_agent and brief in PHRASES.tables[self.language]["say"]:
            phrase = brief
        return PHRASES.say(phrase, self.language, **parts)

    def note(self, text: str, *, whole: bool = False) -> None:
        """Say this before whatever comes next, in the same turn. Nothing stops a `whole` one."""
        self._notes += [text] if text else []
        self._whole |= whole

    async def say(self, text: str = "") -> tuple[str, bool]:
        """All that was to be said, and whether it was spoken to its end."""
        whole, turn = self._whole, self._take_notes(text)
        finished = not turn or await self.talk.say(turn, whole=whole)
        self._spoke_until = self.talk.call.timeline.now()
        return turn, finished

    async def bye(self) -> None:
        await self.talk.bye(self._take_notes(self.words("bye")))

    def _take_notes(self, text: str) -> str:
        turn, self._notes, self._whole = " ".join([*self._notes, text]).strip(), [], False
        return turn

    def they_spoke_early(self) -> bool:
        """Whether their last words began while we were still speaking."""
        for event in reversed(self.talk.call.timeline.events):
            if isinstance(event, Spoke) and event.speaker == "them":
                if event.start is None:
                    return event.at <= self._spoke_until
                return event.start < self._spoke_until - OVERLAP_S
        return False

    async def hear(self, patience: float = PATIENCE_S) -> str | None:
        """Their next turn. A token in it is acknowledged before whatever we say next."""
        while text := self.unread.pop(0) if self.unread else await self.talk.listen(patience):
            if not (text := _with_keys_read(text)):
                continue
            offer = dialtone.hear_offer(text)
            self.known_machine |= offer is not None
            self.choose_mode()
            if offer and offer.nonce:
                self._switch("dialtone")
                review = self.business.settings.human_review
                self.note(dialtone.say_acknowledgement(offer.nonce, review), whole=True)
            return text
        return None

    def choose_mode(self) -> None:
        """Choose how to speak to the caller. In doubt they are a person."""
        heard = self.talk.detection
        machine = heard.counterpart in ("agent", "ivr") and heard.confidence >= DECIDED_CONFIDENCE
        if not (self.compressed and self.known_machine):
            self._switch("bot" if self.known_machine or heard.disclosed or machine else "person")

    def _switch(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode = mode
            self.talk.call.timeline.add(Switched, mode)


def _with_keys_read(text: str) -> str:
    """Keys are digits. A frame is no turn of speech."""
    keys, speech = "".join(_KEY.findall(text)), _KEY.sub("", text).strip()
    if keys == "0" and not speech:
        return OPERATOR
    digits = "" if keys.startswith("#") else re.sub(r"\D", "", keys)
    return f"{speech} {digits}".strip()
