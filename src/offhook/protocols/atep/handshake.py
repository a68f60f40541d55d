"""The handshake on the call (5), for either side: hellos, detection and binding.

Tell it what was heard and when, ask `step` what to do, and come back by `deadline`. Times are
seconds on any steady clock. It asks for one thing at a time, and `finished` says that it is done.
"""

import math
from dataclasses import dataclass

from offhook.protocols.atep.frames import BindingFrame, FrameParser, HelloFrame
from offhook.protocols.atep.values import Side

DETECTION_S = 8.0
BINDING_S = 15.0
HELLO_DUE_S = 10.0
LISTEN_S = 9.0
"""How long the caller lets a greeting run, so that its own hello is still in time."""
GREETING_PAUSE_S = 0.8
"""Quiet for this long ends a greeting. It is longer than any gap between two keys of a frame."""
LONGEST_HELLO_S = 15.0
STANDARD_PACE_MS = 100
"""The length of a tone, and of the gap after it (5.2)."""
FASTEST_PACE_MS = 50
REPEAT_AFTER_S = 2.0
"""A binding frame sent faster than the standard pace is repeated if this passes in silence."""


@dataclass(frozen=True, slots=True)
class GiveHello:
    """Speak the hello, then key the hello frame."""


@dataclass(frozen=True, slots=True)
class KeyChallenge:
    frame: BindingFrame
    pace_ms: int


Action = GiveHello | KeyChallenge


def agreed_pace(ours: int | None, theirs: int | None) -> int:
    if ours is None or theirs is None:
        return STANDARD_PACE_MS
    return min(max(ours, theirs, FASTEST_PACE_MS), STANDARD_PACE_MS)


class Handshake:
    def __init__(self, side: Side, now: float) -> None:
        self.side = side
        self.peer: HelloFrame | None = None
        """Their hello frame."""
        self.absent = False
        """The window closed with no frame: they are no ATEP agent."""
        self.matched = False
        """Their challenge was heard, and ours has been keyed."""
        self.failure: str | None = None
        self.hello_ended: float | None = None
        self.caller_frame_ended: float | None = None

        self._parser = FrameParser()
        self._connected = now
        self._busy: Action | None = None
        self._speaking = False
        self._first_sound: float | None = None
        self._last_sound = now
        self._last_key = -math.inf
        self._greeting_ended: float | None = None
        self._ours: str | None = None
        self._theirs: str | None = None
        self._heard: str | None = None
        self._pace_ms = STANDARD_PACE_MS
        self._times_heard = self._times_keyed = 0
        self._keyed_at = now

    def speech_started(self, now: float) -> None:
        self._speaking = True
        self._sound(now)

    def speech_ended(self, now: float) -> None:
        self._speaking = False
        self._sound(now)
        if not self.peer and now <= self._hello_cut_off():
            self._greeting_ended = now

    def keys_heard(self, keys: str, now: float) -> None:
        self._speaking = False
        self._last_key = now
        self._sound(now)
        for frame in self._parser.feed(keys):
            if self.absent or self.failure:
                return  # frames mean something only inside their windows (12)
            if isinstance(frame, BindingFrame):
                if self.peer:
                    self._heard = frame.challenge
                    self._times_heard += 1
            elif not self.peer:
                self.peer = frame
                if self.side == "answerer":
                    self.caller_frame_ended = now

    def challenges(self, ours: str, theirs: str, pace_ms: int = STANDARD_PACE_MS) -> None:
        """Set the two challenges, so that `step` keys ours and we listen for theirs."""
        self._ours, self._theirs, self._pace_ms = ours, theirs, pace_ms

    def finished(self, now: float) -> None:
        """Note that the last action has been played out."""
        if isinstance(self._busy, GiveHello):
            self.hello_ended = now
            if self.side == "caller":
                self.caller_frame_ended = now
        else:
            self._times_keyed += 1
            self._keyed_at = now
        self._busy = None

    def step(self, now: float) -> Action | None:
        """Apply any timeouts, and return what to do next, if anything."""
        self._settle(now)
        if self._busy is None and now >= self._action_due():
            if self.hello_ended is None:
                self._busy = GiveHello()
            elif self._ours:
                repeat = self._times_keyed > 0
                pace_ms = STANDARD_PACE_MS if repeat else self._pace_ms
                self._busy = KeyChallenge(BindingFrame(self._ours), pace_ms)
            return self._busy
        return None

    @property
    def binding_deadline(self) -> float:
        return math.inf if self.caller_frame_ended is None else self.caller_frame_ended + BINDING_S

    @property
    def deadline(self) -> float:
        """When to call `step` again if nothing is heard. Infinite if there is no need."""
        due = math.inf if self._busy else self._action_due()
        if self.absent or self.matched or self.failure:
            return due
        return min(due, self.binding_deadline if self.peer else self._window_closes())

    def _sound(self, now: float) -> None:
        self._last_sound = now
        if self._first_sound is None:
            self._first_sound = now

    def _settle(self, now: float) -> None:
        if self.absent or self.matched or self.failure:
            return
        if not self.peer:
            self.absent = now >= self._window_closes()
        elif self._heard and self._theirs and self._heard != self._theirs:
            self.failure = "The challenge heard on the call is not the one sent over HTTPS."
        elif self._heard and self._times_keyed:
            self.matched = True
        elif now >= self.binding_deadline:
            self.failure = "No binding frame was heard in time."

    def _action_due(self) -> float:
        if self.hello_ended is None:
            return self._hello_due()
        if not (self.peer and self._ours) or self.failure:
            return math.inf
        if self.side == "caller":
            # The answerer repeats its frame if our fast one was not heard; so then do we.
            owed = min(self._times_heard, 2 if self._is_fast() else 1) > self._times_keyed
            return -math.inf if owed else math.inf
        if self._speaking or self.matched:
            return math.inf
        if not self._times_keyed:
            return -math.inf
        if self._is_fast() and self._times_keyed == 1:
            return max(self._keyed_at, self._last_key) + REPEAT_AFTER_S
        return math.inf

    def _is_fast(self) -> bool:
        return self._pace_ms < STANDARD_PACE_MS

    def _hello_due(self) -> float:
        if self.side == "answerer" or self.peer:
            return -math.inf
        if self._first_sound is None:
            return self._connected + LISTEN_S
        latest = self._first_sound + LISTEN_S
        if not self._speaking:
            latest = min(latest, self._last_sound + GREETING_PAUSE_S)
        # A frame that has begun is heard out, though not keys without end.
        return min(max(latest, self._last_key + GREETING_PAUSE_S), self._first_sound + 2 * LISTEN_S)

    def _hello_cut_off(self) -> float:
        """Speech that goes on past this is no hello."""
        if self.side == "caller":
            return math.inf if self.hello_ended is None else self.hello_ended
        return (self.hello_ended or math.inf) + HELLO_DUE_S + LONGEST_HELLO_S

    def _window_closes(self) -> float:
        if self.hello_ended is None:
            return math.inf
        if self.side == "caller":
            return max((self._greeting_ended or self.hello_ended) + DETECTION_S, self.hello_ended)
        if self._speaking:
            return self._hello_cut_off() + DETECTION_S
        if self._greeting_ended is None:
            return self.hello_ended + HELLO_DUE_S + DETECTION_S
        return max(self._greeting_ended, self.hello_ended) + DETECTION_S
