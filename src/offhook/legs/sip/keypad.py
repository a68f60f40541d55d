"""Each key once, from baresip's reports of the starts and ends of telephone events.

baresip does not look at sequence numbers. It takes a packet that arrives after its key's end for
a new press of that key, and an end that arrives inside the next key for the end of that one.
"""

import math

STRAGGLER_S = 0.06
"""A key that starts again this soon after its end may be only a late packet."""
SHORTEST_PRESS_S = 0.05
OVERTAKING_S = (0.015, 0.12)
"""A key that starts this long after an end may have overtaken a copy of that end."""
NEXT_PACKET_S = 0.035
"""Shorter than the pause between two presses."""


class Keypad:
    """Turns telephone events into key presses.

    `started` and `ended` return the key that has been pressed, or "".
    """

    def __init__(self) -> None:
        self._key, self._in_doubt, self._may_have_overtaken = "", False, False
        self._started_at = self._ended_at = -math.inf

    def started(self, key: str, now: float) -> str:
        lasted = self._ended_at - self._started_at >= SHORTEST_PRESS_S
        pause, again = now - self._ended_at, key == self._key
        if again and self._may_have_overtaken and not lasted and pause < NEXT_PACKET_S:
            return ""  # it is still down
        # After a stall, whole presses arrive at once, and their times say nothing.
        self._in_doubt = again and (self._in_doubt or lasted) and pause < STRAGGLER_S
        self._may_have_overtaken = OVERTAKING_S[0] < pause < OVERTAKING_S[1]
        self._key, self._started_at = key, now
        return "" if self._in_doubt else key

    def ended(self, now: float) -> str:
        self._ended_at = now
        if self._in_doubt and now - self._started_at >= SHORTEST_PRESS_S:
            self._in_doubt = False
            return self._key
        return ""
