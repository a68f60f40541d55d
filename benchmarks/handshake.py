"""In how many of 20 calls the DIALTONE handshake lands, with a bot that greets at pickup.

The calls go over SIP between two processes, with Piper and Whisper `base` at both ends, and each
has a random nonce. There is no other implementation to run, so the peer's figure is our goal.
"""

import asyncio
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Result
from offhook.caller.caller import Caller
from offhook.calls.events import Event, Spoke, Switched
from offhook.calls.tasks import Principal
from offhook.protocols.atep.values import new_id
from offhook.testing.demo_parties import CONTACT, PRINCIPAL
from tests.legs.speech.rig import NUMBER, calling, table_on_friday

CALLS = 20
GOAL = 19
AT_ONCE = 2


class Handshake(NamedTuple):
    landed: bool
    turns: list[str]


async def measure() -> Result:
    landed = 0
    with tempfile.TemporaryDirectory() as folder:
        async with calling(Path(folder), "dialtone") as caller:
            for _ in range(CALLS // AT_ONCE):
                for call in await asyncio.gather(*(handshake(caller) for _ in range(AT_ONCE))):
                    landed += call.landed
                    print("landed" if call.landed else "MISSED", call.turns[2:], flush=True)
    return Result("handshake", landed, GOAL, f"of {CALLS} calls", landed / GOAL)


async def handshake(caller: Caller) -> Handshake:
    """It has landed once our own nonce is heard acknowledged, and we hang up there."""
    events: list[Event] = []

    def follow(event: Event) -> None:
        events.append(event)
        if _is_landing(event):
            call.cancel()

    # A booking that we hang up on is unknown, and would hold up this principal's next.
    principal = Principal(PRINCIPAL, CONTACT, id=new_id("p"))
    call = asyncio.create_task(
        caller.call(NUMBER, table_on_friday(), principal=principal, on_event=follow)
    )
    await asyncio.wait([call])
    if not call.cancelled():
        call.result()
    turns = [f"{each.speaker}: {each.text}" for each in events if isinstance(each, Spoke)]
    return Handshake(any(map(_is_landing, events)), turns)


def _is_landing(event: Event) -> bool:
    return isinstance(event, Switched) and event.mode == "dialtone"
