"""Server CPU for each relayed `say`, against a bare relay on Node's `ws` and nats-server.

Each server holds 100 calls, whose ends bounce a 200-byte frame between them. The three are
measured in turn, several times, and the median of each is taken.
"""

import asyncio
import json
import statistics

from benchmarks.harness import Result, Server
from benchmarks.socket_peers import NATS, NODE, NatsClient, running_nats, running_node
from benchmarks.sockets import Client, Switchboard, hang_up, running_switchboard

CALLS = 100
ROUNDS = 5
ROUND_SECONDS = 1
SETTLE_SECONDS = 0.2
SAY = json.dumps({"t": "say", "text": "x" * 176}).encode()


async def measure() -> Result:
    with running_node() as node, running_nats() as nats:
        async with running_switchboard() as switchboard:
            numbers = range(2 * CALLS)
            ends = {
                switchboard.server: [end for _ in range(CALLS) for end in await _call(switchboard)],
                node.server: [await Client.connect(f"{node.url}/{n // 2}") for n in numbers],
                nats.server: [await NatsClient.subscribe(nats.url, n) for n in numbers],
            }
            rounds = [[await _round(*each) for each in ends.items()] for _ in range(1 + ROUNDS)]
            for clients in ends.values():
                hang_up(clients)
    ours, on_node, on_nats = map(statistics.median, zip(*rounds[1:], strict=True))  # 0 warms up
    return Result.against_best("relay", ours, {NODE: on_node, NATS: on_nats}, "µs of CPU a frame")


async def _call(switchboard: Switchboard) -> tuple[Client, Client]:
    caller, line = await switchboard.post("/register"), await switchboard.post("/register")
    await switchboard.post("/line", line["secret"], strangers="ring")
    answerer = await switchboard.answerer(line["secret"])
    near = await switchboard.open(f"/call/{line['address']}", caller["secret"], "caller")
    ring = await answerer.expect("ring")
    far = await Client.connect(ring["connect"], ring["token"])
    await near.expect("ringing")
    await near.expect("connected")
    await far.expect("connected")
    hang_up([answerer])
    return near, far


async def _round(server: Server, ends: list[Client]) -> float:
    for end in ends:
        end.echoing, end.echoed = True, 0
    began = server.cpu_seconds()
    for end in ends[::2]:
        end.send(SAY)
    await asyncio.sleep(ROUND_SECONDS)
    for end in ends:
        end.echoing = False
    spent = server.cpu_seconds() - began
    await asyncio.sleep(SETTLE_SECONDS)
    if not all(end.echoed for end in ends):
        raise RuntimeError("a call relayed nothing")
    return spent * 1e6 / sum(end.echoed for end in ends)
