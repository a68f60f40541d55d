"""Matches a `hello` to its call. The specification does not say how, so doubt fails the binding."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import new_id

HELLO_LIFETIME = timedelta(minutes=10)
SAME_MOMENT = timedelta(seconds=8)
"""How far apart two ends may put the moment of connection, once their clocks are aligned."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A call, as our leg saw it or as a `hello` describes it. Times are on our clock."""

    id: str
    nonce: str
    caller: str | None
    dialled: str | None
    connected_at: datetime
    free: bool = True
    """Not yet paired, and not over."""

    def resembles(self, other: "Sighting") -> bool:
        return (
            _compatible(self.caller, other.caller)
            and _compatible(self.dialled, other.dialled)
            and abs(self.connected_at - other.connected_at) <= SAME_MOMENT
        )


def nonce_for(call_id: str | None) -> str:
    """The nonce of a call. Where both ends see one call id, both arrive at the same one."""
    return "n_" + hashlib.sha256(call_id.encode()).hexdigest()[:32] if call_id else new_id("n")


def hello_for(
    leg: Sighting, legs: Sequence[Sighting], hellos: Sequence[Sighting]
) -> Sighting | None:
    """The `hello` that belongs to `leg`, one of `legs`, or None if it has not come yet."""
    waiting = [hello for hello in hellos if hello.free]
    candidates = [hello for hello in waiting if hello.nonce == leg.nonce]
    rivals: list[Sighting] = []
    if not candidates:
        named = {other.nonce for other in legs} & {hello.nonce for hello in hellos}
        candidates = [h for h in waiting if h.nonce not in named and h.resembles(leg)]
        others = [o for o in legs if o.free and o.id != leg.id and o.nonce not in named]
        rivals = [other for other in others if any(h.resembles(other) for h in candidates)]
    if len(candidates) > 1 or rivals:
        raise AtepError("binding_failed", "The hello could belong to more than one call.")
    return candidates[0] if candidates else None


def _compatible(number: str | None, other: str | None) -> bool:
    return number is None or other is None or number == other
