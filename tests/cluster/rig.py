"""A deployment on loopback: `offhook serve` processes, and what goes in front of them."""

import asyncio
import itertools
import json
import os
import shutil
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp

from offhook import Availability, Book, Principal
from offhook.caller.backoff import MustWait
from offhook.errors import OffhookError
from offhook.legs.switchboard.answering import Answering
from offhook.legs.switchboard.client import Switchboard
from offhook.runtime.settings import load
from offhook.server.config import Config
from offhook.server.configured import open_configured_runtime
from offhook.server.node import open_node
from tests.cluster import processes
from tests.support import needs
from tests.support.network import free_port
from tests.support.parties import CALLER_NUMBER, CLINIC, PLATFORM

SOAK = os.environ.get("OFFHOOK_SOAK") == "1"
POLL_SECONDS, REDIAL_SECONDS = 0.02, 1
PLENTY = 1_000_000
RATES = ("requests", "registrations", "secret_uses", "calls", "answerer_frames")
SWITCHBOARD = {"limits": {f"{rate}_per_minute": PLENTY for rate in RATES}}
SWITCHBOARD["limits"]["rings_per_10_seconds"] = PLENTY
QUOTAS = ("sessions_per_minute", "stranger_holds", "stranger_bookings")


def scale(short, long):
    return long if SOAK else short


async def until(condition, seconds=60):
    """Wait for something that the other processes do. Returns what `condition` returned."""
    async with asyncio.timeout(seconds):
        while True:
            result = condition()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(POLL_SECONDS)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, default=str)


def _pairs(table):
    return [
        f"{json.dumps(key)} = {toml(value)}" for key, value in table.items() if value or value == 0
    ]


class Rig:
    def __init__(self, stack, folder, certificates):
        self.stack, self.folder, self.certificates = stack, folder, certificates
        self.clock_offset = processes.FORKS.RawValue("d", 0)
        self.serial = itertools.count()
        self._ports = defaultdict(lambda: (free_port(), free_port()))

    def node(self, name, *, tls=True, front=None, server=None, main=(processes.serve,), **tables):
        """A process that is not yet started. `front` is the port of a balancer before it."""
        port, watch = self._ports[name]
        keys = self.certificates
        url = f"{'https' if tls else 'http'}://127.0.0.1:{front or port}"
        server = {
            "listen": f"127.0.0.1:{port}",
            "public_url": url,
            "metrics": f"127.0.0.1:{watch}",
            **({"tls_cert": keys.cert, "tls_key": keys.key} if tls else {}),
            **(server or {}),
        }
        fetch = {"ca": keys.ca, "allow": ["127.0.0.1"]}
        config = self.folder / f"{name}.toml"
        config.write_text(
            "\n".join(_pairs({"data": name, "server": server, "fetch": fetch, **tables}))
        )
        node = processes.Process(config, self.clock_offset, *main)
        node.port, node.watch, node.url, node.data = port, watch, url, self.folder / name
        node.card = f"{url}/.well-known/atep.json"
        self.stack.callback(node.kill)
        return node

    async def start(self, node):
        async def ready():
            assert node.exit_code is None, node.log
            return await self.is_ready(node)

        await asyncio.to_thread(node.start)
        await until(ready, 120)
        return node

    async def watch(self, node, path):
        async with self.http.get(f"http://127.0.0.1:{node.watch}{path}") as reply:
            return await reply.text()

    async def metric(self, node, name, **labels):
        """The sum of its samples that have these labels."""
        parse = needs.module("prometheus_client.parser").text_string_to_metric_families
        return sum(
            sample.value
            for family in parse(await self.watch(node, "/metrics"))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    async def checks(self, node):
        with suppress(aiohttp.ClientError):
            return json.loads(await self.watch(node, "/readyz"))
        return {"listening": False}

    async def is_ready(self, node):
        return all((await self.checks(node)).values())

    async def switchboard(self):
        node = await self.start(self.node("switchboard", tls=False, switchboard=SWITCHBOARD))
        board = await self.client(node.url)
        board.node = node
        return board

    async def client(self, url):
        return await self.stack.enter_async_context(Switchboard(url))

    def answer_with_echoes(self, line):
        answering = Answering(line, echo)
        self.stack.push_async_callback(answering.close)
        self.stack.callback(asyncio.create_task(answering.hold()).cancel)

    async def nodes(self, count, **tables):
        """Running nodes behind one address, each with its own copy of the keys."""
        ports = []
        front = await self.balancer(ports)
        nodes = [self.node(f"node-{n}", front=front, **tables) for n in range(count)]
        ports += [node.port for node in nodes]
        await self.start(nodes[0])
        for node in nodes[1:]:
            shutil.copytree(nodes[0].data, node.data)
            await self.start(node)
        return nodes

    async def balancer(self, ports):
        """Hands connections to each port in turn, passing over any that is closed."""
        turns, pipes = itertools.count(), set()

        async def pipe(reader, writer):
            with suppress(OSError):
                while data := await reader.read(65536):
                    writer.write(data)
            writer.close()

        async def relay(reader, writer):
            pipes.add(asyncio.current_task())
            turn = next(turns) % len(ports)
            for port in ports[turn:] + ports[:turn]:
                with suppress(OSError):
                    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))
                    break
            writer.close()
            pipes.discard(asyncio.current_task())

        server = await asyncio.start_server(relay, "127.0.0.1", 0, backlog=2048)
        self.stack.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def clinic_settings(self, board, **changes):
        """A `[business]` table with a new line, which becomes the one that `book` calls."""
        self._line = line = await board.register()
        await line.door(strangers="ring")
        self.target = f"~{line.address}"
        quotas = dict.fromkeys(QUOTAS, PLENTY)
        return {**CLINIC, **quotas, "line": {**_on(line), "capacity": 500}, **changes}

    async def caller_settings(self, board):
        return {**PLATFORM, "line": _on(await board.register())}

    async def answerers(self):
        """How many nodes hold the clinic's line. A node is ready a moment before it does."""
        return (await self._line.door())["answerers"]

    async def caller(self, board, clinic):
        """A calling platform in the test's own process, which calls `clinic`."""
        node = self.node("caller", caller=await self.caller_settings(board))
        self._caller = (await self.stack.enter_async_context(open_node(node.config))).caller
        self._card = clinic.card
        return self._caller

    async def call(self, task, name=None, **options):
        person = Principal(name or f"Person {next(self.serial)}", CALLER_NUMBER)
        return await self._caller.call(
            self.target, task, principal=person, card=self._card, **options
        )

    async def get_through(self, task, name=None, **options):
        """Rings again for as long as it is turned away, as a node on a busy machine sheds load."""
        while True:
            with suppress(MustWait):
                report = await self.call(task, name, **options)
                if report.session or report.mode:
                    return report
            await asyncio.sleep(REDIAL_SECONDS)

    async def answers(self):
        with suppress(MustWait):
            return (await self.call(Availability("check-up"))).done

    async def books(self):
        """The report, if the booking was receipted."""
        with suppress(MustWait):
            report = await self.call(Book("check-up"))
            return report if report.label == "receipted" else None

    @asynccontextmanager
    async def store_of(self, node):
        async with open_configured_runtime(load(node.config, Config)) as runtime:
            yield runtime.store


async def echo(leg):
    while words := await leg.hear():
        await leg.say(words)


async def reach(line, address):
    """A call that has carried words both ways, or None."""
    with suppress(OffhookError):
        leg = await line.call(address)
        await leg.say("Hello.")
        if await leg.hear() == "Hello.":
            return leg


def _on(line):
    return {"switchboard": str(line.board.url), "secret": line.secret}


@asynccontextmanager
async def open_rig(folder, certificates):
    async with AsyncExitStack() as stack:
        rig = Rig(stack, folder, certificates)
        rig.http = await stack.enter_async_context(aiohttp.ClientSession())
        yield rig
