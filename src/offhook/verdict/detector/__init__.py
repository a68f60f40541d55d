"""Who is on the line: a person, a phone system or an AI agent, judged turn by turn.

A call is cut into stretches, one for each voice, and each is judged on its own words alone, so a
menu's prompts say nothing about the person who picks up after them. A new voice starts when:

1. a recording gives way to turns that do not sound like one (the bar is lower if it said that
   someone would come, or the new voice greets us);
2. a person or an agent hands the call on, and the next turn greets us or sounds unlike them;
3. a person or an agent gives way to a hold message, or someone says that they have taken over.

A voice that comes back from hold without a handoff or a greeting is the same voice.
"""

from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from offhook.calls.transcript import Speaker, Turn
from offhook.calls.verdict import Counterpart, IvrKind
from offhook.language.reader import manner_of
from offhook.verdict.detector.features import JudgedTurn, end_of, read_turn, vouches
from offhook.verdict.detector.weights import CLASSES, Opinion, Weights, shipped_weights

DECIDED_CONFIDENCE = 0.8
LIKELY, SURE, VERY_SURE, CERTAIN = 0.5, 0.85, 0.97, 0.998  # bars for a change of voice
BRIEF_TURNS = 3  # of both sides: a greeting, our request and a handoff
HANDOFF_TURNS = 2  # how many of their turns a handoff stays open for

# Earlier lists win a tie.
_KINDS: dict[IvrKind, frozenset[str]] = {
    "screening": frozenset({"call_screening"}),
    "voicemail": frozenset({"voicemail"}),
    "menu": frozenset({"menu_option", "keypad_prompt", "speech_prompt", "rejects_input"}),
    "hold": frozenset({"hold_message"}),
}
_RECORDED = frozenset().union(*_KINDS.values())
_HOLD = _KINDS["hold"]
_PROMPTS = _RECORDED - _HOLD
_SOMEONE_COMES = frozenset({"handoff", "hold_message", "call_screening"})


class Detection(Struct, frozen=True, kw_only=True):
    """What the words so far say of one voice. It is `unknown` until that voice has spoken."""

    counterpart: Counterpart = "unknown"
    kind: IvrKind | None = None
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    """What weighed most for this answer, heaviest first."""
    decided_at: float | None = None
    """The end of the turn since which this answer has held at 80% or more, in seconds.

    None in a call with no times; estimated from the turn's length where it has only a start.
    """
    disclosed: bool = False
    """It described itself as automated."""
    person_evidence: tuple[str, ...] = ()
    """Signs of a person beyond fillers and short turns, which are cheap to fake."""


class DetectedStretch(Struct, frozen=True):
    """The part of a call that one voice held. Indexes count every turn heard, from 0."""

    first: int
    last: int
    detection: Detection


class _Newcomer(Struct):
    """The turns since a phone system's last plain prompt, which may turn out to be someone new."""

    first: int
    opinion: Opinion
    needed: float
    """How sure we must be that this is no recording."""
    system: DetectedStretch
    """The system's stretch as it stood before them."""
    utterances: list[JudgedTurn] = field(default_factory=list)


class Detector:
    """Hears a call's turns in order, both sides', and judges the speaker `side`."""

    def __init__(self, side: Speaker = "them", weights: Weights | None = None) -> None:
        self.stretches: list[DetectedStretch] = []
        self._side = side
        self._weights = weights or shipped_weights()
        self._opinion = Opinion(self._weights)
        self._newcomer: _Newcomer | None = None
        self._on_hold: Opinion | None = None
        self._kind: IvrKind | None = None
        self._handoff_turns = 0
        self._someone_comes = False
        self._before: Turn | None = None
        self._question = ""  # the other side's last words
        self._index = -1
        self._answered: set[int] = set()  # stretches whose menu or voicemail we answered

    def hear(self, turn: Turn) -> Detection:
        """Take in the next turn, and say who is on the line now."""
        self._index += 1
        if turn.speaker == self._side:
            if utterance := read_turn(turn, self._before):
                manner, vouched = manner_of(turn.text), vouches(utterance, self._question)
                self._hear_them(replace(utterance, manner=manner, vouches=vouched), end_of(turn))
                self._before = turn
        elif turn.speaker != "unknown":
            self._before, self._question = turn, turn.text
            if not _PROMPTS.isdisjoint(self._opinion.voice.counts):
                self._answered.add(len(self.stretches) - 1)
        return self.stretches[-1].detection if self.stretches else Detection()

    @property
    def detection(self) -> Detection:
        """Who dealt with the request last, which a hold message or a recorded goodbye did not."""
        if not self.stretches:
            return Detection()
        last = self.stretches[-1].detection
        for at, stretch in reversed(list(enumerate(self.stretches))):
            if at in self._answered and stretch.detection.counterpart == "ivr":
                return stretch.detection
            if stretch.detection.counterpart != "ivr":
                only_passed_us_on = (
                    last.kind == "hold" and stretch.last - stretch.first < BRIEF_TURNS
                )
                return last if only_passed_us_on else stretch.detection
        return last

    def _hear_them(self, utterance: JudgedTurn, now: float | None) -> None:
        if not self.stretches:
            self._begin(self._index, self._opinion)
            self._opinion.add(utterance)
        elif self._opinion.counterpart == "ivr":
            self._after_recording(utterance)
        else:
            self._after_live_voice(utterance)
        handoff = "handoff" in utterance.names
        self._handoff_turns = HANDOFF_TURNS if handoff else max(self._handoff_turns - 1, 0)
        self._someone_comes = not utterance.names.isdisjoint(_SOMEONE_COMES)
        self._kind = _next_kind(self._kind, utterance)
        kind = self._kind or ("voicemail" if "away_message" in utterance.names else "menu")
        current = self.stretches[-1]
        detection = self._judge(current.detection, kind, now)
        self.stretches[-1] = DetectedStretch(current.first, self._index, detection)

    def _after_recording(self, utterance: JudgedTurn) -> None:
        repeated = self._opinion.voice.has_said(utterance)
        self._opinion.add(utterance)
        greets = "pickup" in utterance.names
        routes = "handoff" in utterance.names and not greets and self._newcomer is None
        if repeated or routes or self._is_recording(utterance, _RECORDED, LIKELY):
            self._newcomer = None
            return
        # An unlisted prompt before a greeting must not count against whoever greets us.
        unlisted = self._newcomer is not None and self._newcomer.opinion.chance("ivr") >= VERY_SURE
        starts_over = self._someone_comes or (greets and (utterance.after_key or unlisted))
        if self._newcomer is None or starts_over:
            self._newcomer = self._meet(utterance)
        newcomer = self._newcomer
        newcomer.opinion.add(utterance)
        newcomer.utterances.append(utterance)
        if 1 - newcomer.opinion.chance("ivr") < newcomer.needed:
            return
        if self._on_hold:
            for each in newcomer.utterances:
                self._on_hold.add(each)
        self.stretches[-1] = newcomer.system
        self._begin(newcomer.first, self._on_hold or newcomer.opinion)

    def _meet(self, utterance: JudgedTurn) -> _Newcomer:
        heard = self._opinion.voice.counts
        opinion = Opinion(self._weights, called_in="called_in" in heard)
        if "pickup" in utterance.names:
            needed, self._on_hold = LIKELY, None
        elif self._on_hold or (self._someone_comes and "carries_on" not in utterance.names):
            needed = SURE
        else:
            # A menu answers a key, or speech, much as an agent does.
            listens = "speech_prompt" in heard or "call_screening" in heard
            needed = CERTAIN if listens or utterance.after_key else VERY_SURE
        # "I'm the virtual assistant. For sales, press 2" may be the voice that talks on.
        routed = self._someone_comes or utterance.after_key or "call_screening" in heard
        opinion.disclosed = "self_disclosure" in heard and not routed
        return _Newcomer(self._index, opinion, needed, self.stretches[-1])

    def _after_live_voice(self, utterance: JudgedTurn) -> None:
        from_agent = self._opinion.counterpart == "agent"
        if "takes_over" in utterance.names and from_agent:
            self._begin(self._index, Opinion(self._weights, called_in=True))
        elif "handoff" in utterance.names:
            pass  # "Connecting you now, please hold" is still the voice that is leaving
        elif self._handoff_turns:
            if self._is_recording(utterance, _RECORDED, LIKELY) or self._is_new_voice(utterance):
                self._begin(self._index, Opinion(self._weights, called_in=from_agent))
        elif self._is_recording(utterance, _HOLD, SURE):
            self._begin(self._index, Opinion(self._weights), on_hold=self._opinion)
        self._opinion.add(utterance)

    def _is_recording(self, utterance: JudgedTurn, cues: frozenset[str], needed: float) -> bool:
        """Whether a turn has one of `cues` and, taken alone, is plainly a phone system's."""
        if utterance.names.isdisjoint(cues):
            return False
        return Opinion(self._weights, [utterance]).chance("ivr") >= needed

    def _is_new_voice(self, utterance: JudgedTurn) -> bool:
        if "pickup" in utterance.names:
            return True
        if "carries_on" in utterance.names:
            return False
        alone = Opinion(self._weights, [utterance])
        return 1 - alone.chance(self._opinion.counterpart) >= SURE

    def _begin(self, first: int, opinion: Opinion, on_hold: Opinion | None = None) -> None:
        self.stretches.append(DetectedStretch(first, first, Detection()))
        self._opinion, self._on_hold, self._newcomer = opinion, on_hold, None
        self._handoff_turns, self._kind = 0, None

    def _judge(self, previous: Detection, kind: IvrKind, now: float | None) -> Detection:
        opinion = self._opinion
        counterpart, confidence = opinion.counterpart, max(opinion.probabilities)
        held = previous.counterpart == counterpart and previous.decided_at is not None
        decided_at = previous.decided_at if held else now
        return Detection(
            counterpart=counterpart,
            kind=kind if counterpart == "ivr" else None,
            confidence=confidence,
            probabilities=dict(zip(CLASSES, opinion.probabilities, strict=True)),
            evidence=opinion.evidence(),
            decided_at=decided_at if confidence >= DECIDED_CONFIDENCE else None,
            disclosed=opinion.disclosed,
            person_evidence=opinion.person_evidence(),
        )


def detect(
    turns: Iterable[Turn], side: Speaker = "them", weights: Weights | None = None
) -> Detection:
    """Who dealt with the request last, in a whole call."""
    detector = Detector(side, weights)
    for turn in turns:
        detector.hear(turn)
    return detector.detection


def _next_kind(kind: IvrKind | None, utterance: JudgedTurn) -> IvrKind | None:
    """What a phone system is doing now, if it has shown."""
    if utterance.names.isdisjoint(_RECORDED):
        return "menu" if utterance.after_key else kind
    return max(_KINDS, key=lambda each: sum(name in _KINDS[each] for name, _ in utterance.cues))
