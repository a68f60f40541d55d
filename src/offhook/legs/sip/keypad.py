"""Each key once, from baresip's reports of the starts and ends of telephone events.

baresip takes a packet that arrives after its key's end for a new press of that key.
"""

import math

STRAGGLER_S = 0.06
"""A key that starts again this soon after its end may be only a late packet."""
SHORTEST_PRESS_S = 0.05


class Keypad:
    """Turns telephone events into key presses.

    `started` and `ended` return the key that has been pressed, or "".
    """

    def __init__(self) -> None:
        self._key, self._in_doubt = "", False
        self._started_at = self._ended_at = -math.inf

    def started(self, key: str, now: float) -> str:
        # After a stall, whole presses arrive at once, and their times say nothing.
        was_timed = self._in_doubt or self._ended_at - self._started_at >= SHORTEST_PRESS_S
        self._in_doubt = key == self._key and was_timed and now - self._ended_at < STRAGGLER_S
        self._key, self._started_at = key, now
        return "" if self._in_doubt else key

    def ended(self, now: float) -> str:
        self._ended_at = now
        if self._in_doubt and now - self._started_at >= SHORTEST_PRESS_S:
            self._in_doubt = False
            return self._key
        return ""
