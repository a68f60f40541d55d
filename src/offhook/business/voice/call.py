"""A call by voice, from "how can I help?" to the goodbye."""

import re
from difflib import get_close_matches
from functools import cache

from offhook.business.business import Business
from offhook.business.quotas import REFERENCE_LENGTH
from offhook.business.voice import contact
from offhook.business.voice.booking_state import BookingState
from offhook.business.voice.brain import ReceptionBrain
from offhook.business.voice.catalogue import own_names
from offhook.business.voice.contact import HeardName
from offhook.business.voice.dialogue import OPERATOR, PHRASES, Dialogue
from offhook.business.voice.policy import ReceptionPolicy
from offhook.business.voice.reading import WANTS
from offhook.business.voice.record import LatestTurn
from offhook.conversation.pauses import NEARLY_A_NUMBER
from offhook.conversation.talk import PATIENCE_S, Talk
from offhook.language.acts import LIKELY, SURE, Act
from offhook.language.codes import read_codes, read_digits
from offhook.language.times import read_times
from offhook.language.words import LANGUAGES, plain_words
from offhook.protocols import dialtone
from offhook.protocols.atep.sentences import sentence
from offhook.protocols.atep.values import MAX_TEXT_CHARS

PROMPT_AFTER_S = 1.5
"""An ATEP caller begins its hello at once. Whoever is silent for this long is waiting for us."""
BREATH_S = 3.0
"""How long a caller may pause inside a number, or between an agent's hello and its request."""
WAIT_S = 60.0
"""For someone who has asked for time."""
JOINING_S = 120.0
"""For a principal to pick up and speak."""
SILENCES = 2
MISHEARD = 0.82
"""Words this like one of ATEP's own sentences are that sentence."""

_HI_AS_BYE = re.compile(r"^bye\b", re.IGNORECASE)
"""Nobody rings up to say goodbye, but a recognizer often hears it."""
_REQUESTS: tuple[Act, ...] = (*WANTS, "want_person", "ask_hours", "ask_price", "ask_address")


class Reception:
    def __init__(self, business: Business, talk: Talk) -> None:
        self._business = business
        self.dialogue = Dialogue(business, talk)
        self.matter = BookingState(business, talk.call.timeline.id, talk.call.leg.info.caller)
        self.policy = ReceptionPolicy(self.dialogue, self.matter)
        self._record = self.policy.record
        self._disclosure = business.hello.removesuffix(" ATEP.")

    async def inherit(self, session: str) -> None:
        await self.matter.inherit(session)
        if principal := self.matter.principal:
            self._record.name, self._record.number = HeardName(principal.name), principal.contact
            self._record.signed_for = True

    async def close(self) -> None:
        """Free what the call held. Staff hear of anyone who wanted a person and got none."""
        await self.matter.close()
        if self.matter.wants_a_person:
            record, call = self._record, self.dialogue.talk.call
            name, number = record.name and record.name.text, record.number or call.leg.info.caller
            await self._business.inbox.add_unanswered(call.timeline.id, name, number)

    async def overhear(self, *, bound: bool) -> bool:
        """Whether their turn ends the handshake or the session. Music and announcements do not."""
        text = await self.dialogue.talk.overhear() or ""
        # A caller that never heard our frame goes on without saying that it does.
        unaware = not bound and (dialtone.hear_offer(text) or self._asks_for_something(text, SURE))
        if unaware or _says(text, "unavailable"):
            self.dialogue.unread.append(text)
            return True
        if not bound:
            self._learn_who(text)
        return False

    async def greet_principal(self) -> None:
        """Keep quiet while they are rung, then tell them too what they are speaking to."""
        dialogue = self.dialogue
        dialogue.known_machine, self.matter.grant = False, None
        while text := await dialogue.talk.listen(JOINING_S):
            if not _says(text, "connecting"):
                dialogue.unread.append(text)
                break
            dialogue.talk.new_voice()
        dialogue.note(self._disclosure, whole=True)

    async def serve(self, patience: float) -> None:
        """Speak first if they do not within `patience`. A frame may cancel this for a while."""
        policy, brain = self.policy, ReceptionBrain(self._record)
        if not self.dialogue.talk.admit():
            await policy.turn_away()
            return
        self._prepare()
        text, silences = await self._first_turn(patience), 0
        while not policy.is_over:
            silences = 0 if text else silences + 1
            if silences > SILENCES:
                await policy.hang_up()
                return
            if text:
                opens = self.dialogue.talk.call.leg.carries_sound and not self._record.heard
                policy.hear(_HI_AS_BYE.sub("Hi", text) if opens else text)
            else:
                self._record.turn = LatestTurn(has_more=self._record.asked == "purpose")
            if not text and silences > 1 and self._record.asked == "consent":
                # Alone, so that a "yes, I'm here" answers nothing else.
                await policy.asking.ask("presence", self.dialogue.words("still_there"))
            else:
                if not text and silences > 1:
                    self.dialogue.note(self.dialogue.words("still_there"))
                await policy.take_turn(brain, self._business.brain if text else None)
            silences = max(silences, 1)
            text = None if policy.is_over else await self._next_turn()

    def _prepare(self) -> None:
        talk, settings = self.dialogue.talk, self._business.settings
        talk.prepare(*PHRASES.tables[self.dialogue.language]["say"].values())
        talk.prime(settings.name, *(() if settings.desk.tables else own_names(settings.desk)))

    async def _first_turn(self, patience: float) -> str | None:
        """After an agent's introduction, its frame, token or request comes next."""
        dialogue = self.dialogue
        text = await dialogue.hear(patience)
        while text and self.only_introduces(text):
            self._learn_who(text)
            if dialogue.compressed:
                await dialogue.say()
            text = await dialogue.hear(PATIENCE_S if dialogue.compressed else BREATH_S)
        return text

    def only_introduces(self, text: str) -> bool:
        is_a_hello = (
            self.dialogue.talk.detection.disclosed
            or "atep" in plain_words(text)
            or _says(text, "unavailable")
            or dialtone.hear_offer(text)
        )
        if not is_a_hello or self.policy.screening.alarm(text):
            return False
        return not self._asks_for_something(text, LIKELY)

    def _asks_for_something(self, text: str, at_least: float) -> bool:
        if not text or plain_words(text)[-1:] == ["atep"]:  # which ends every ATEP hello
            return False
        is_plain = read_times(text) or "Request" in dialtone.hear_fields(text) or "?" in text
        return bool(is_plain and at_least < SURE) or self.policy.reading.peek(text).has(
            *_REQUESTS, at_least=at_least
        )

    def _learn_who(self, text: str) -> None:
        record = self._record
        if self._record.signed_for:
            return
        if name := contact.volunteered_name(text):
            record.name = contact.as_heard(name, text)
        record.number = (
            contact.read_callback(text, self._business.settings.numbers[0]) or record.number
        )

    async def _next_turn(self) -> str | None:
        dialogue, policy = self.dialogue, self.policy
        text = await dialogue.hear(WAIT_S if self._record.is_waiting else PATIENCE_S)
        while text and self._is_only_a_noise(text):
            text = await dialogue.hear(BREATH_S)
            if text is None:
                await policy.asking.ask_for_a_yes()
                text = await dialogue.hear()
        while text and dialtone.hear_offer(text) and self.only_introduces(text):
            await dialogue.say()
            text = await dialogue.hear()
        while text and (pause := self._pause_within(text)) and (more := await dialogue.hear(pause)):
            more = "0" if more == OPERATOR else more
            is_said_anew = self._record.asked != "message" and not self._pause_within(more)
            text = more if is_said_anew and self._has_value(more) else f"{text} {more}"
        return text

    def _is_only_a_noise(self, text: str) -> bool:
        """An "mm-hmm" or a "yes" in the middle of a read-back answers nothing."""
        record = self._record
        if not (
            record.asked == "consent" and record.heard_out and self.dialogue.they_spoke_early()
        ):
            return False
        reading = self.policy.reading
        is_short = len(plain_words(text)) <= 3 and not read_digits(text) and not read_times(text)
        return is_short and (reading.peek(text).has("listen") or reading.is_plain_yes(text))

    def _pause_within(self, text: str) -> float:
        """How long to wait for the rest of a number, a reference or a message. 0 if it is whole."""
        match self._record.asked:
            case "number" | "own_number" if 1 < len(read_digits(text)) < NEARLY_A_NUMBER:
                return 0 if read_times(text) or self._has_value(text) else BREATH_S
            case "reference" if read_codes(text, asked=True) and not self._has_value(text):
                return BREATH_S
            case "message" if len(text) <= MAX_TEXT_CHARS and not self.dialogue.is_an_agent:
                return PROMPT_AFTER_S
        return 0

    def _has_value(self, text: str) -> bool:
        if self._record.asked in ("number", "own_number"):
            return bool(contact.read_number(text, self._business.settings.numbers[0]))
        return any(len(code.value) >= REFERENCE_LENGTH for code in read_codes(text, asked=True))


def _says(text: str, name: str) -> bool:
    """Whether a turn has the last three words of one of ATEP's sentences, or nearly."""
    said = plain_words(text)
    runs = [" ".join(said[at : at + 3]) for at in range(len(said))]
    return any(get_close_matches(end, runs, 1, MISHEARD) for end in _endings(name))


@cache
def _endings(name: str) -> list[str]:
    return [" ".join(plain_words(sentence(name, each, principal=""))[-3:]) for each in LANGUAGES]
