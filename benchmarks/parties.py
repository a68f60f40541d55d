"""A business under `offhook serve`, on a switchboard's line, and a caller in this process."""

import asyncio
import json
import math
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from random import choices
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import offhook
from benchmarks.harness import UNLIMITED, Server, free_port, run_server
from benchmarks.sockets import running_switchboard
from offhook import cli
from offhook.caller.caller import Caller
from offhook.legs.memory import MemoryNetwork
from offhook.legs.switchboard.client import Line, Switchboard
from offhook.protocols.atep.values import new_id
from offhook.runtime import clock, load
from offhook.server.certificates import Certificates, write_certificates
from offhook.testing.demo_parties import CLINIC_NUMBER, CONTACT, PLATFORM, open_party

AT_ONCE = 100
DIFFERENT_TIMES = 1000
PROVIDERS = 20
BUSINESS = """
[server]
listen = "127.0.0.1:{port}"
tls_cert = {cert}
tls_key = {key}
[fetch]
ca = {ca}
allow = ["127.0.0.1"]
{neighbours}
[businesses.salon]
name = "Cedar Grove Salon"
email = "it@salon.example"
numbers = ["{number}"]
sessions_per_minute = {unlimited}
trusted = ["{platform}"]
line = {{ switchboard = "{switchboard}", secret = "{secret}", capacity = {capacity} }}
[businesses.salon.desk]
timezone = "America/New_York"
hours = {{ mon-sun = "09:00-17:00" }}
services = [{{ id = "cut", name = "Haircut", minutes = 30 }}]
providers = [{providers}]
"""
NEIGHBOUR = """
[businesses.shop-{n}]
name = "Shop {n}"
email = "it@shop.example"
numbers = ["+1{area}55501{last:02}"]
desk = {{ timezone = "America/New_York", hours = {{ mon-fri = "09:00-17:00" }} }}
"""
AREAS = (201, 202, 203, 205, 206, 207, 208, 209, 210, 212)  # each has 100 fictional numbers


def _times() -> Iterator[datetime]:
    """Calls in flight together want different times, so that none has to search twice."""
    first = (clock.now() + timedelta(days=2)).replace(tzinfo=None, hour=9, minute=0, second=0)
    for n in count():
        day, slot = divmod(n % DIFFERENT_TIMES, 16)
        yield first.replace(microsecond=0) + timedelta(days=day, minutes=30 * slot)


@dataclass
class Parties:
    server: Server
    tls: Certificates
    folder: Path
    caller: Caller
    line: str
    card: str
    requests: Counter[str] = field(default_factory=Counter)
    """Those that the business was sent, by method."""
    times: Iterator[datetime] = field(default_factory=_times)

    async def book(self) -> offhook.CallReport:
        """Search, book, confirm and countersign."""
        task = offhook.Book("cut", earliest=next(self.times))
        # A hello has the name in it, and one that has been read before costs less.
        name = f"Alex {''.join(choices(ascii_lowercase, k=7)).title()}"
        someone = offhook.Principal(name, CONTACT, new_id("customer"))
        report = await self.caller.call(f"~{self.line}", task, card=self.card, principal=someone)
        if report.label != "receipted":
            raise RuntimeError(f"a booking failed: {report.reasons}")
        return report

    def count_requests(self) -> None:
        fetcher = self.caller.platform.runtime.fetcher
        request = fetcher.request

        def counted(method, *args, **options):
            self.requests[method] += 1
            return request(method, *args, **options)

        fetcher.request = counted


@asynccontextmanager
async def running_parties(neighbours: int = 0) -> AsyncIterator[Parties]:
    """`neighbours` is how many other businesses the same process hosts."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        tls, port = write_certificates(folder), free_port()
        url = (await stack.enter_async_context(running_switchboard())).url
        board = await stack.enter_async_context(Switchboard(url))
        ours, theirs = await board.register(), await board.register()
        await ours.door(capacity=AT_ONCE)
        platform = {**PLATFORM, "line": {"switchboard": url, "secret": ours.secret}}
        node = await stack.enter_async_context(
            open_party(folder, tls, MemoryNetwork().phone(CONTACT), "caller", platform)
        )
        config = folder / "offhook.toml"
        config.write_text(
            BUSINESS.format(
                **{name: json.dumps(str(path)) for name, path in tls._asdict().items()},
                port=port,
                neighbours="".join(
                    NEIGHBOUR.format(n=n, area=AREAS[n // 100], last=n % 100)
                    for n in range(neighbours)
                ),
                number=CLINIC_NUMBER,
                unlimited=UNLIMITED,
                platform=node.caller.platform.identity.url,
                switchboard=url,
                secret=theirs.secret,
                capacity=AT_ONCE,
                providers=", ".join(f'{{ name = "Stylist {n}" }}' for n in range(PROVIDERS)),
            )
        )
        serve = [sys.executable, "-m", __name__, "serve", "--config", config]
        server = stack.enter_context(run_server(serve, port))
        await _until_answering(theirs)
        card = f"https://127.0.0.1:{port}/atep/cards/salon.json"
        yield Parties(server, tls, folder, node.caller, theirs.address, card)


async def _until_answering(line: Line) -> None:
    async with asyncio.timeout(30):
        while not (await line.door())["answerers"]:
            await asyncio.sleep(0.1)


if __name__ == "__main__":
    # A rate limit with no setting: a busy machine would shed calls.
    load.SLOW_SECONDS = load.MAX_UNMEASURED = math.inf
    cli.main()
