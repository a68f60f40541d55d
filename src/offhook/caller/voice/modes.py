"""Which way to speak to whoever is on the line.

The mode follows the live detector, turn by turn. In doubt it is `person`: treating a person like
a machine is worse than being slow with a machine.
"""

from offhook.audio.music import MusicDetector
from offhook.caller.voice.greeting import GreetingJudge
from offhook.caller.voice.menu import read_options
from offhook.caller.voice.request import VOCABULARY
from offhook.calls.events import Mode, Switched
from offhook.conversation.brains.brain import Brain
from offhook.conversation.talk import Talk
from offhook.conversation.talking_leg import takes_tools
from offhook.language.reader import LearnedReader
from offhook.legs.audio import AudioLeg
from offhook.protocols import dialtone
from offhook.verdict.detector import DECIDED_CONFIDENCE, Detection, detect

SPEAKING: tuple[Mode, ...] = ("person", "bot", "dialtone")
"""The modes in which we have a conversation. The others face a recording."""
HOLD_S = 20 * 60.0
CERTAIN = 0.99
"""A receptionist's greeting alone often sounds 90% like a bot's."""


class OtherSide:
    """What is known of the other side, which lasts from one task of a call to the next."""

    def __init__(self, talk: Talk, disclosure: str, brain: Brain | None) -> None:
        self.talk, self.disclosure, self.brain = talk, disclosure, brain
        self.nonce = dialtone.new_nonce()
        self.mode: Mode | None = None
        self.voice = 1
        """Counts those with whom we could talk. The first is whoever heard our hello."""
        self.disclosed_to = 1
        self.machine_voice: int | None = None
        """The voice that sent an ATEP frame."""
        self.tokens = 0
        self.token_heard = False
        self.simulated = self.keyed_frame = False
        self.parted = False
        """Our last words were a goodbye."""
        self.host_leads = takes_tools(talk.call.leg)
        self._acknowledged_by: int | None = None
        self._has_talked = False
        self._music = music = MusicDetector()
        if isinstance(leg := talk.call.leg, AudioLeg):
            leg.tap(lambda side, samples: music.feed(samples) if side == "them" else None)
        self._greeting = GreetingJudge(talk)

    @property
    def speaking(self) -> Mode:
        return self.mode or "person"

    @property
    def is_machine(self) -> bool:
        return self.voice in (self.machine_voice, self._acknowledged_by)

    @property
    def is_known_bot(self) -> bool:
        return self.is_machine or self.talk.detection.disclosed

    def may_take_keys(self) -> bool:
        """Whether their greeting was a keypad menu or a mailbox, to which any key is a choice."""
        turns = self.talk.call.timeline.turns()
        theirs = " ".join(turn.text for turn in turns if turn.speaker == "them")
        if any(option.key for option in read_options(theirs)):
            return True
        detection = detect(turns)
        is_sure = detection.counterpart == "ivr" and detection.confidence >= DECIDED_CONFIDENCE
        return is_sure and detection.kind in ("menu", "voicemail")

    def hand_over(self) -> None:
        """Note that a person is about to pick up, who has heard nothing so far."""
        self.talk.new_voice()
        self.voice, self.token_heard = self.voice + 1, True

    async def listen(self, patience: float | None, *, may_hold: bool = False) -> str | None:
        """Their next turn. With no `patience`, it waits as for a mailbox's beep.

        With `may_hold`, music in place of a turn is a hold, which is waited out.
        """
        talk = self.talk
        before, voices = talk.detection, talk.voices
        heard = await (talk.listen_for_beep() if patience is None else talk.listen(patience))
        if heard is None and may_hold and self.mode != "hold" and self._music.is_playing():
            self._switch("hold")
            heard = await talk.listen(HOLD_S)
        if heard is None and self.mode:
            return None
        recording = self._recording()
        if not recording:
            if self._is_someone_new(before, self.talk.voices > voices):
                self.voice += 1
            self._has_talked = True
        self.simulated |= "simulated" in VOCABULARY.hears(heard or "")
        if self.tokens and dialtone.hear_acknowledgement(heard or "") == dialtone.Heard(self.nonce):
            self._acknowledged_by = self.voice
        self._switch(recording or self._live_mode())
        return heard

    def _switch(self, mode: Mode) -> None:
        if mode != self.mode:
            self.mode = mode
            self.talk.call.timeline.add(Switched, mode)

    def _recording(self) -> Mode | None:
        detection, last = self.talk.detection, self.talk.last_turn
        if detection.counterpart != "ivr":
            return None
        sure = detection.confidence >= DECIDED_CONFIDENCE
        if read_options(last) and detection.kind != "screening":
            return "voicemail" if detection.kind == "voicemail" and sure else "menu"
        # The detector needs a turn or two to be sure that someone has picked up. We cannot wait.
        cues = VOCABULARY.hears(last)
        live = "picks_up" in cues or (last.endswith("?") and detection.kind != "menu")
        live |= self.mode in SPEAKING
        return detection.kind if sure and (not live or "recording" in cues) else None

    def _is_someone_new(self, before: Detection, new_stretch: bool) -> bool:
        if self.mode is None:  # someone picked up during a recording that heard our hello
            return self.talk.voices > self.voice
        if self.mode in SPEAKING:
            return new_stretch and before.counterpart in ("human", "agent")
        greets = (
            LearnedReader(None).read("business", self.talk.last_turn).has("hello", "ask_purpose")
        )
        return greets or not self._has_talked  # or else the same voice is back from hold

    def _live_mode(self) -> Mode:
        detection = self.talk.detection
        if self.voice == self._acknowledged_by:
            return "dialtone"
        sure = detection.counterpart == "agent" and detection.confidence >= CERTAIN
        return "bot" if sure or detection.disclosed or self.is_machine else "person"
