"""Server CPU for a whole signed booking, against an a2a-sdk agent that echoes as many messages.

Ours is all the CPU of a business's `offhook serve`, so it includes the call's leg and the fetches
of the delegation's revocation. The peer echoes the nine requests that a booking takes by the
specification alone, however few ours needs. The two servers are measured in turn, several times,
and the median of each is taken.
"""

import json
import ssl
import statistics
import sys
import uuid
from pathlib import Path

import aiohttp

from benchmarks.harness import Result, Server, free_port, in_flight, run_server
from benchmarks.parties import Parties, running_parties

IN_FLIGHT = 32
ROUNDS = 3
BOOKINGS = 256  # in a round
ECHOES = 800
PLAIN_REQUESTS = 9  # hello, bind, release, delegation, search, book, poll, confirm, receipt
NEIGHBOURS = 500
TEXT = "x" * 650  # which makes a request about as long as one of our envelopes
PEER = Path(__file__).parent / "peers" / "a2a_echo.py"


async def measure() -> Result:
    async with running_parties() as parties:
        parties.count_requests()
        port, tls = free_port(), parties.tls
        command = [sys.executable, PEER, str(port), parties.folder / "a2a.db", tls.cert, tls.key]
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=tls.ca))
        with run_server(command, port) as echo:
            async with aiohttp.ClientSession(
                f"https://127.0.0.1:{port}", connector=connector
            ) as http:
                rounds = [
                    (await _ours(parties), await _peer(echo, http)) for _ in range(1 + ROUNDS)
                ]
    ours, peer = map(statistics.median, zip(*rounds[1:], strict=True))  # the first warms up
    requests = parties.requests.total() / BOOKINGS
    async with running_parties(NEIGHBOURS) as parties:
        _, crowded = await _ours(parties), await _ours(parties)
    details = {
        "requests in a booking": requests,
        "times the peer, for one request against one echo": peer / (ours / requests),
        f"ms of CPU a booking on a host of {NEIGHBOURS} more businesses": crowded,
    }
    whole = peer * PLAIN_REQUESTS
    return Result("booking", ours, whole, "ms of CPU a booking", whole / ours, details)


async def _ours(parties: Parties) -> float:
    parties.requests.clear()
    began = parties.server.cpu_seconds()
    await in_flight(IN_FLIGHT, BOOKINGS, parties.book)
    return (parties.server.cpu_seconds() - began) * 1000 / BOOKINGS


async def _peer(server: Server, http: aiohttp.ClientSession) -> float:
    async def echo() -> None:
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": TEXT}]}
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        async with http.post("/", json=call, headers={"A2A-Version": "1.0"}) as response:
            reply = await response.text()
        if TEXT not in json.dumps(json.loads(reply).get("result")):
            raise RuntimeError(f"the peer did not echo: {reply}")

    began = server.cpu_seconds()
    await in_flight(IN_FLIGHT, ECHOES, echo)
    return (server.cpu_seconds() - began) * 1000 / ECHOES
