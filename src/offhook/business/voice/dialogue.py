"""Asking and being answered, with what may come in any turn: an emergency, a token, a goodbye."""

import re
from collections.abc import Callable
from typing import TypeVar

from offhook.business.business import Business
from offhook.business.voice import reading
from offhook.business.voice.reading import PHRASES
from offhook.calls.events import Mode, Switched
from offhook.conversation.answers import read_consent, read_yes_no
from offhook.conversation.phrases import COMMON
from offhook.conversation.screening import is_emergency
from offhook.conversation.talk import PATIENCE_S, Talk
from offhook.protocols import dialtone
from offhook.verdict.detector import DECIDED_CONFIDENCE
from offhook.verdict.robot_question import asks_if_robot

TRIES = 3
"""At one question, before it is left to a person."""
SILENCES = 2
WAIT_S = 45.0
"""For someone who has said "one moment"."""
BREATH_S = 3.0
"""How long a caller may pause inside a number, or between an agent's hello and its request."""

T = TypeVar("T")

_KEY = re.compile(r"\[DTMF (.)\] ?")


class Leave(Exception):
    """The matter in hand is dropped."""


class Parting(Leave):
    """They have said goodbye or fallen silent, or we will not serve them."""


class Emergency(Leave):
    pass


class ForAPerson(Leave):
    """They asked for staff, or the matter is beyond us."""


class Clinical(ForAPerson):
    pass


class ChangedSubject(Leave):
    """They turned to something else with `text`, or gave up if there is none."""

    def __init__(self, text: str | None = None) -> None:
        self.text = text


class Dialogue:
    def __init__(self, business: Business, talk: Talk) -> None:
        self.business, self.talk, self.language = business, talk, talk.language
        self.name: str | None = None
        self.number: str | None = None
        self.known_machine = talk.call.leg.info.kind == "switchboard"
        """By its switchboard call, its frame or its token, until a person takes over."""
        self.signed_for = False
        """A delegation gave the name and number, which a recognizer can only make worse."""
        self.mode: Mode | None = None
        self.errand: reading.Errand | None = None
        self.unread: list[str] = []
        """Turns that were heard before we began to answer."""
        desk = business.settings.desk
        self.own_names = [s.name for s in desk.offered()] + [p.name for p in desk.providers]
        self._notes: list[str] = []
        self._whole = False
        self._silences = 0

    @property
    def compressed(self) -> bool:
        return self.mode == "dialtone"

    def words(self, phrase: str, /, **parts: object) -> str:
        """A machine gets the brief form of a phrase, where there is one."""
        brief = f"{phrase}_brief"
        if self.mode in ("bot", "dialtone") and brief in PHRASES.tables[self.language]["say"]:
            phrase = brief
        return PHRASES.say(phrase, self.language, **parts)

    def note(self, text: str, *, whole: bool = False) -> None:
        """Say this before whatever comes next, in the same turn. Nothing stops a `whole` one."""
        self._notes.append(text)
        self._whole |= whole

    async def say(self, text: str = "") -> None:
        whole = self._whole
        if turn := self._take_notes(text):
            await self.talk.say(turn, whole=whole)

    async def bye(self) -> None:
        await self.talk.bye(self._take_notes(self.words("bye")))

    def _take_notes(self, text: str) -> str:
        turn, self._notes, self._whole = " ".join([*self._notes, text]).strip(), [], False
        return turn

    async def ask(
        self,
        question: str,
        read: Callable[[str], T | None],
        unfinished: Callable[[str], object] = lambda _: False,
    ) -> T:
        """Put a question until `read` makes something of the answer."""
        tries = TRIES
        while tries:
            await self.say(question)
            text = await self._answer(read, unfinished)
            if text is None:
                continue
            cues = PHRASES.hears(text)
            if "staff" in cues:
                raise ForAPerson
            if "never_mind" in cues:
                raise ChangedSubject
            if asks_if_robot(text) or "repeat" in cues:
                continue
            if (answer := read(text)) is not None:
                return answer
            self._divert(text)
            tries -= 1
            if tries:
                self.note(self.words("not_understood"))
        raise ForAPerson

    async def agrees(self, terms: str, question: str) -> bool:
        """Whether they accept the terms. A yes that came before the end of them does not count."""
        self.note(terms, whole=True)
        await self.say()
        early = await self.hear(0)
        return (early is None or read_yes_no(early) is not False) and await self.ask(
            question, read_consent
        )

    async def _answer(
        self, read: Callable[[str], object], unfinished: Callable[[str], object]
    ) -> str | None:
        text = await self.listen()
        while text and unfinished(text) and (more := await self.hear(BREATH_S)):
            text = more if read(more) and not unfinished(more) else f"{text} {more}"
        return text

    def _divert(self, text: str) -> None:
        # "Book" is heard in much that is said about a booking, so it starts nothing new.
        if reading.read_errand(text) not in (None, "book", self.errand):
            raise ChangedSubject(text)
        if "bye" in COMMON.hears(text):
            raise Parting

    async def listen(self) -> str | None:
        """Their answer. None means that we should ask again, and silence ends in a goodbye."""
        text = await self.hear()
        if text and "wait" in PHRASES.hears(text):
            text = await self.hear(WAIT_S)
        self._silences = 0 if text else self._silences + 1
        if self._silences >= SILENCES:
            raise Parting
        if text is None:
            self.note(self.words("still_there"))
        return text

    async def hear(self, patience: float = PATIENCE_S) -> str | None:
        """Their next turn. What must be answered wherever it comes is answered here."""
        while text := self.unread.pop(0) if self.unread else await self.talk.listen(patience):
            if not (text := self._with_keys_read(text)):
                continue
            self.learn_who(text)
            offer = dialtone.hear_offer(text)
            self.known_machine |= offer is not None
            self._choose_mode()
            self.screen(text)
            if offer and offer.nonce:
                self._switch("dialtone")
                review = self.business.settings.human_review
                self.note(dialtone.say_acknowledgement(offer.nonce, review), whole=True)
                if not reading.read_errand(text):
                    await self.say()
                    patience = PATIENCE_S
                    continue
            return text
        return None

    def learn_who(self, text: str) -> None:
        """A name or a number, wherever they give one."""
        if self.signed_for and self.known_machine:
            return
        field = dialtone.hear_fields(text).get("Name") if self.compressed else None
        self.name = reading.read_name(field or text, asked=bool(field)) or self.name
        if "gives_number" in PHRASES.hears(text):
            self.number = self._read_number(text) or self.number

    def screen(self, text: str) -> None:
        theirs = reading.without(text, self.own_names)
        if is_emergency(theirs):
            raise Emergency
        if self.business.settings.healthcare and "clinical" in PHRASES.hears(theirs):
            raise Clinical

    async def ask_name(self) -> str:
        self.name = self.name or await self.ask(
            self.words("ask_name"), lambda text: reading.read_name(text, asked=True)
        )
        return self.name

    async def ask_number(self, phrase: str = "ask_number") -> str:
        self.number = self.number or await self.ask(
            self.words(phrase),
            self._read_number,
            lambda text: reading.digit_runs(text) and not self._read_number(text),
        )
        return self.number

    def _read_number(self, text: str) -> str | None:
        number = reading.read_number(text, self.business.settings.numbers[0])
        this_one = "this_number" in PHRASES.hears(text)
        return number or (self.talk.call.leg.info.caller if this_one else None)

    def _with_keys_read(self, text: str) -> str:
        """Keys are digits, and a lone 0 asks for staff. A frame is no turn of speech."""
        keys, speech = "".join(_KEY.findall(text)), _KEY.sub("", text).strip()
        if keys == "0" and not speech and self.errand is None:
            raise ForAPerson
        digits = "" if keys.startswith("#") else re.sub(r"\D", "", keys)
        return f"{speech} {digits}".strip()

    def _choose_mode(self) -> None:
        """In doubt they are a person."""
        heard = self.talk.detection
        machine = heard.counterpart in ("agent", "ivr") and heard.confidence >= DECIDED_CONFIDENCE
        if not (self.compressed and self.known_machine):
            self._switch("bot" if self.known_machine or heard.disclosed or machine else "person")

    def _switch(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode = mode
            self.talk.call.timeline.add(Switched, mode)
        if self.compressed:
            self.number = self.number or self.talk.call.leg.info.caller
