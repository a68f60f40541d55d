"""The demo's practice round: one booking task, sent to every practice peer."""

from datetime import datetime, time, timedelta
from pathlib import Path

import msgspec

from offhook.calls.report import CallReport
from offhook.calls.tasks import Book
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.legs.memory import MemoryNetwork
from offhook.runtime import clock
from offhook.server.certificates import write_certificates
from offhook.server.config import Config
from offhook.server.node import open_node
from offhook.testing.demo_parties import CONTACT, PLATFORM, open_party
from offhook.testing.line_demo import LineCall, line_demo
from offhook.testing.practice import PEERS, open_atep_peer
from offhook.testing.practice.atep import NUMBER
from offhook.testing.virtual_time import virtual_time
from offhook.verdict.judge import judge

DAYS_AHEAD = 3


async def practice_round(folder: Path) -> dict[str, CallReport]:
    """Call every practice peer.

    The calls go at the pace of life, on a clock that skips the waiting.
    """
    tls, network = write_certificates(folder), MemoryNetwork()
    day = clock.now().date() + timedelta(DAYS_AHEAD)
    task = Book("table", party=2, at=datetime.combine(day, time(19)))
    with virtual_time():
        async with (
            open_atep_peer(folder, tls, network.phone(NUMBER)) as restaurant,
            open_party(folder, tls, network.phone(CONTACT), "caller", PLATFORM) as node,
        ):
            reports = {"atep": await node.caller.call(NUMBER, task, card=restaurant.identity.url)}
            for place, (name, peer) in enumerate(PEERS.items(), 1):
                number = f"+{int(NUMBER) + place}"
                network.phone(number).answer_with(peer)
                reports[name] = await node.caller.call(number, task)
    return reports


async def line_round(folder: Path) -> tuple[LineCall, Verdict]:
    """Have one agent leave another a message on a loopback switchboard, and judge the call."""
    settings = {"data": folder / "board", "server": {"listen": "127.0.0.1:0"}, "switchboard": {}}
    async with open_node(msgspec.convert(settings, Config)) as node:
        call = await line_demo(node.runtime.public_url)
    transcript = Transcript(
        turns=call.turns,
        goal="Leave a message",
        reported_complete=bool(call.messages),
        known_machine="agent",
    )
    return call, judge(transcript)
