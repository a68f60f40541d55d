"""Who spoke each turn: the detector's view, under vetoes that do not depend on its model."""

from bisect import bisect_right

from msgspec.structs import replace

from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Counterpart, Stretch
from offhook.protocols import dialtone
from offhook.verdict.detector import Detection, Detector
from offhook.verdict.detector.weights import Weights
from offhook.verdict.gate import MIN_CONFIDENCE

_ACKNOWLEDGED_CONFIDENCE = 1 - 0.1**dialtone.NONCE_DIGITS  # all but a lucky guess


class Stretches:
    def __init__(self, call: Transcript, weights: Weights) -> None:
        detector = Detector(weights=weights)
        for turn in call.turns:
            detector.hear(turn)
        found = detector.stretches
        self._firsts = [stretch.first for stretch in found]
        self._known_machine = call.known_machine
        self.nonce, acknowledged = _handshake(call)
        self._detections = [
            self._vetoed(each.detection, each.first <= acknowledged <= each.last, each is found[-1])
            for each in found
        ]
        last_acknowledged = bool(found) and acknowledged >= found[-1].first
        self.last = self._vetoed(detector.detection, last_acknowledged, True)
        self.stretches = tuple(
            Stretch(stretch.first, stretch.last, detection.counterpart, detection.kind)
            for stretch, detection in zip(found, self._detections, strict=True)
        )

    def at(self, turn: int) -> Detection:
        return self._detections[self.stretch_at(turn)] if self._detections else self.last

    def stretch_at(self, turn: int) -> int:
        return max(bisect_right(self._firsts, turn) - 1, 0)

    def _vetoed(self, heard: Detection, acknowledged: bool, is_last: bool) -> Detection:
        machine: Counterpart
        if acknowledged:
            machine, floor, why = "agent", _ACKNOWLEDGED_CONFIDENCE, "acknowledged our nonce"
        elif heard.counterpart == "human" and heard.disclosed:
            machine, floor, why = "agent", MIN_CONFIDENCE, "said that it is automated"
        elif heard.counterpart == "human" and self._known_machine:
            machine, floor, why = self._known_machine, MIN_CONFIDENCE, "known to be a machine"
        elif heard.counterpart == "ivr" and self._known_machine == "agent" and is_last:
            # A menu may come first, but an agent must not earn a phone system's higher label.
            machine, floor, why = "agent", MIN_CONFIDENCE, "known to be an agent"
        else:
            return heard
        confidence = max(heard.probabilities.get(machine, 0.0), floor)
        return replace(
            heard, counterpart=machine, kind=None, confidence=confidence, evidence=(why,)
        )


def _handshake(call: Transcript) -> tuple[str | None, int]:
    """The nonce that we offered, and the turn that acknowledged it or -1."""
    nonce = call.nonce
    for index, turn in enumerate(call.turns):
        if "dial" not in turn.text.lower():
            continue
        if turn.speaker == "us" and (offer := dialtone.hear_offer(turn.text)):
            nonce = call.nonce or offer.nonce or nonce
        elif (
            turn.speaker == "them"
            and nonce
            and dialtone.hear_acknowledgement(turn.text) == dialtone.Heard(nonce)
        ):
            return nonce, index
    return nonce, -1
