"""Server memory for each of 10,000 waiting answerers, against Node's `ws` and nats-server.

Each of our answerers holds a line of its own, each of Node's sockets waits on a path of its own,
and each of nats-server's has one subscription. All have pinged once, and none uses TLS. The figure
is the growth in resident memory, over the number of sockets.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from benchmarks.harness import Result, Server, allow_open_files
from benchmarks.socket_peers import NATS, NODE, NatsClient, running_nats, running_node
from benchmarks.sockets import Client, hang_up, running_switchboard

ANSWERERS = 10_000
WARM_UP = 100
AT_ONCE = 20

T = TypeVar("T")


async def measure() -> Result:
    allow_open_files(ANSWERERS)
    ours, peers = await _ours(), {NODE: await _node(), NATS: await _nats()}
    return Result.against_best("idle", ours, peers, "KiB a socket")


async def _ours() -> float:
    async with running_switchboard() as switchboard:
        lines = await _many(lambda _: switchboard.post("/register"), range(WARM_UP + ANSWERERS))
        return await _growth(switchboard.server, lambda n: switchboard.answerer(lines[n]["secret"]))


async def _node() -> float:
    async def waiter(number: int) -> Client:
        client = await Client.connect(f"{node.url}/{number}")
        client.transport.send_ping()
        await client.inbox.get()
        return client

    with running_node() as node:
        return await _growth(node.server, waiter)


async def _nats() -> float:
    with running_nats() as nats:
        return await _growth(nats.server, lambda n: NatsClient.subscribe(nats.url, n))


async def _growth(server: Server, connect: Callable[[int], Awaitable[Client]]) -> float:
    clients = await _many(connect, range(WARM_UP))
    before = server.memory_bytes()
    clients += await _many(connect, range(WARM_UP, WARM_UP + ANSWERERS))
    grown = server.memory_bytes() - before
    hang_up(clients)
    return grown / ANSWERERS / 1024


async def _many(make: Callable[[int], Awaitable[T]], numbers: range) -> list[T]:
    made: list[T] = []
    for start in range(0, len(numbers), AT_ONCE):
        made += await asyncio.gather(*map(make, numbers[start : start + AT_ONCE]))
    return made
