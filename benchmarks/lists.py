"""The slowest of the dashboard's lists with 100,000 calls stored, against a budget of 200 ms.

Each figure is the median time to fetch a whole page over HTTP from a node on SQLite. All calls
are one owner's, which is the worst case, and each has its words and events.
"""

import asyncio
import sys
import time
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import msgspec
from msgspec import structs

from benchmarks.harness import Result
from offhook.calls.transcript import Transcript, Turn
from offhook.conversation.records.archive import Archive
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock
from offhook.server.config import Config
from offhook.server.dashboard.access import Access
from offhook.server.node import open_node
from offhook.verdict.judge import judge
from offhook.verdict.report import report_of

CALLS = 100_000
BATCH = 1000
ROUNDS = 7
BUDGET_MS = 200
APART = timedelta(minutes=1)

_ASKED = Turn("us", "I'd like to book a table for two on Friday at seven.")
_REPLIES = (
    "Uh, hang on, let me grab the book. Yep, got you down for two, Friday at seven.",
    "I'm a virtual assistant. Your table is booked for Friday at seven. Your code is 4821.",
    "Please leave a message after the tone.",
)


async def measure() -> Result:
    with TemporaryDirectory() as folder:
        vapi = {"api_key": "unused", "api_url": "http://127.0.0.1:9"}
        settings = {"data": Path(folder), "server": {"listen": "127.0.0.1:0"}, "vapi": vapi}
        async with (
            open_node(msgspec.convert(settings, Config)) as node,
            aiohttp.ClientSession(
                cookie_jar=aiohttp.CookieJar(unsafe=True), raise_for_status=True
            ) as http,
        ):
            await _fill(Archive(node.runtime.store, "hosted:vapi"))
            url = (await http.post(await (await Access.open(node.runtime)).login_link())).url
            oldest = (clock.now() - APART * (CALLS - 100)).timestamp()
            queries = {
                "newest": {},
                "oldest": {"before": f"{oldest} c"},
                "a common label": {"label": "unverified"},
                "a label that none has": {"label": "receipted"},
                "a counterpart": {"counterpart": "human"},
                "a search that one matches": {"q": f"Business {CALLS - 1}"},
                "a search that none matches": {"q": "nobody at all"},
            }
            times = {name: await _time(http, str(url % query)) for name, query in queries.items()}
    for name, ms in times.items():
        print(f"{name}: {ms:.0f} ms", file=sys.stderr)
    slowest = max(times.values())
    return Result("lists", slowest, BUDGET_MS, "ms for the slowest page", BUDGET_MS / slowest)


async def _fill(archive: Archive) -> None:
    now, kinds = clock.now(), []
    for reply in _REPLIES:
        turns = (_ASKED, Turn("them", reply)) * 4
        call = Transcript(turns=turns, goal="Book a table for two", reported_complete=True)
        kinds.append(report_of(call, judge(call), started_at=now))

    async def put(n: int) -> None:
        own = {"id": new_id("c"), "party": f"Business {n}", "peer": f"+146355501{n % 100:02}"}
        await archive.put_call(
            structs.replace(kinds[n % len(kinds)], started_at=now - APART * n, **own)
        )

    for first in range(0, CALLS, BATCH):
        await asyncio.gather(*map(put, range(first, first + BATCH)))


async def _time(http: aiohttp.ClientSession, url: str) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        page = await (await http.get(url)).text()
        times.append((time.perf_counter() - began) * 1000)
    if f"{CALLS:,} calls in all" not in page:
        raise RuntimeError("the page does not count every call")
    return median(times)
