"""Real switchboards on loopback, and a client that knows only the protocol's text.

Nothing here imports our frames: it speaks JSON, through `websockets` and aiohttp.
"""

import asyncio
import dataclasses
import json
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import aiohttp
from starlette.responses import Response
from starlette.routing import Route
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed
from yarl import URL

from offhook.runtime.bus import MemoryBus
from offhook.runtime.web.sockets import SocketServer
from offhook.server.config import ServerSettings
from offhook.server.http import build_app, serve_http
from offhook.server.listening import listen
from offhook.switchboard.role import open_switchboard
from offhook.switchboard.settings import Limits, SwitchboardSettings
from tests.support.network import serving

MINUTE, HOUR, DAY = 60, 3600, 86400


def now():
    return asyncio.get_running_loop().time()


async def settle():
    """On the virtual clock, this returns only when everything else has gone quiet."""
    await asyncio.sleep(0.001)


class Answer(NamedTuple):
    status: int
    json: dict
    headers: dict


class Wire(ClientConnection):
    async def put(self, t, **fields):
        await self.send(json.dumps({"t": t, **fields}))

    async def get(self):
        async with asyncio.timeout(20 * MINUTE):
            return json.loads(await self.recv())

    async def rest(self):
        """Every frame up to the close, and then the close code."""
        frames = []
        try:
            while True:
                frames.append(await self.get())
        except ConnectionClosed:
            return [*frames, self.close_code]

    async def so_far(self):
        frames = []
        try:
            while True:
                async with asyncio.timeout(0.01):
                    frames.append(await self.get())
        except TimeoutError:
            return frames


@dataclasses.dataclass
class Line:
    rig: "Rig"
    address: str
    secret: str

    async def pass_for(self, role):
        return (await self.rig.post("/pass", {"role": role}, self.secret)).json["pass"]

    async def door(self, **changes):
        answer = await self.rig.post("/line", changes, await self.pass_for("owner"))
        assert answer.status == 200, answer.json
        return answer.json

    async def status(self):
        return (await self.rig.get("/line", await self.pass_for("owner"))).json

    async def slips(self):
        return (await self.rig.get("/slips", s=self.secret)).json["slips"]

    async def answer(self, free=1, **options):
        wire = await self.rig.socket("/answer", await self.pass_for("answerer"), **options)
        wire.hello = await wire.get()
        await wire.put("ready", free=free)
        await wire.send("ping")
        assert await wire.recv() == "pong"
        return wire

    async def call(self, other, query="", **options):
        path = f"/call/{other.address}{query}"
        return await self.rig.socket(path, await self.pass_for("caller"), **options)

    async def outcome(self, other, query="", **options):
        return await (await self.call(other, query, **options)).rest()

    def ring_by_request(self, other, **query):
        return asyncio.create_task(self.rig.get(f"/call/{other.address}", s=self.secret, **query))


class Web:
    """The rest of the internet: domains' files, wake hooks and push services."""

    def __init__(self):
        self.files = {}
        self.posts = []
        self.status, self.delay = 200, 0

    async def serve(self, request):
        if request.method == "GET":
            body = self.files.get(f"{request.url.hostname}{request.url.path}")
            return Response(body, 404 if body is None else 200)
        self.posts.append((request, await request.body()))
        await asyncio.sleep(self.delay)
        return Response(status_code=self.status)


class Cable:
    """One node's connection to the bus, which a test can pull out."""

    def __init__(self, bus):
        self._bus, self.plugged, self.lose = bus, True, lambda message: False

    async def publish(self, subject, message):
        if self.plugged and not self.lose(message):
            await self._bus.publish(subject, message)

    async def subscribe(self, subject, callback):
        return await self._bus.subscribe(subject, lambda data: self.plugged and callback(data))

    async def request(self, subject, message, timeout):
        return await self._bus.request(subject if self.plugged else "nobody", message, timeout)

    async def serve(self, subject, responder):
        async def respond(message):
            return await responder(message) if self.plugged else await asyncio.Future()

        return await self._bus.serve(subject, respond)


class Node(NamedTuple):
    url: str
    cable: Cable
    stop: object


class Rig:
    """Lines are registered at `home`, and everything else goes `via` a node that may be another."""

    def __init__(self, http, node):
        self.home = self.via = node
        self._http, self._wires = http, []

    async def request(self, method, path, bearer=None, via=None, headers=(), **options):
        headers = dict(headers) | ({"Authorization": f"Bearer {bearer}"} if bearer else {})
        url = (via or self.via).url + path
        async with self._http.request(method, url, headers=headers, **options) as response:
            is_json = response.content_type == "application/json" and method != "HEAD"
            body = await (response.json() if is_json else response.text())
            return Answer(response.status, body, response.headers)

    async def get(self, path, bearer=None, via=None, headers=(), **query):
        return await self.request("GET", path, bearer, via, headers, params=query)

    async def post(self, path, body=None, bearer=None, via=None, headers=()):
        return await self.request("POST", path, bearer, via, headers, json=body)

    async def socket(self, path, bearer=None, via=None, headers=(), **options):
        headers = dict(headers) | ({"Authorization": f"Bearer {bearer}"} if bearer else {})
        wire = await connect(
            (via or self.via).url.replace("http", "ws") + path,
            additional_headers=headers,
            create_connection=Wire,
            **{"ping_interval": None, "proxy": None, **options},
        )
        self._wires.append(wire)
        return wire

    async def pick_up(self, ring, **options):
        return await self.socket(URL(ring["connect"]).path, ring["token"], **options)

    async def line(self, **door):
        made = (await self.post("/register", via=self.home)).json
        return await self._with_door(made, door)

    async def listed(self, domain="clinic.example", **door):
        asked = await self.post("/register", {"kind": "listed", "domain": domain})
        self.resolver.records[f"_agentline.{domain}"] = [asked.json["challenge"]]
        made = await self.post("/register/verify", {"domain": domain}, via=self.home)
        return await self._with_door(made.json, door)

    async def _with_door(self, made, door):
        line = Line(self, made["address"], made["secret"])
        if door:
            await line.door(**door)
        return line

    async def connect(self, caller, line, answerer, **options):
        """Both ends of a call that has just been picked up."""
        near = await caller.call(line, **options)
        far = await self.pick_up(await answerer.get())
        assert [(await near.get())["t"] for _ in range(2)] == ["ringing", "connected"]
        assert (await far.get())["t"] == "connected"
        return near, far

    async def talking(self, **options):
        line = await self.line(strangers="ring")
        return await self.connect(await self.line(), line, await line.answer(), **options)

    def cut_wires(self):
        for wire in self._wires:
            wire.transport.abort()


class LocalRig(Rig):
    """A rig whose nodes run in the test's own loop, and so on its clock."""

    def __init__(self, http, stack, runtime, resolver, web, settings):
        super().__init__(http, None)
        self.runtime, self.resolver, self.web, self.settings = runtime, resolver, web, settings
        self._stack, self._bus = stack, MemoryBus(runtime.tasks)

    async def start(self):
        stack = await self._stack.enter_async_context(AsyncExitStack())
        server = ServerSettings(listen="127.0.0.1:0")
        listener = stack.enter_context(listen(server))
        url, cable = server.url(listener.getsockname()[1]), Cable(self._bus)
        runtime = dataclasses.replace(self.runtime, public_url=url, bus=cable)
        role = await stack.enter_async_context(open_switchboard(runtime, self.settings))
        sockets = SocketServer(role.sockets)
        app = build_app(role.routes)
        await stack.enter_async_context(serve_http(app, listener, server, sockets.protocol))
        stack.push_async_callback(sockets.close)
        stack.callback(role.drain)
        return Node(url, cable, stack.aclose)


@asynccontextmanager
async def open_rig(runtime, resolver, certificates, *, nodes=1, limits=None, **settings):
    settings = SwitchboardSettings(limits=Limits(**limits or {}), **settings)
    web, fetch = Web(), runtime.fetcher.request
    async with AsyncExitStack() as stack:
        routes = [Route("/{path:path}", web.serve, methods=["GET", "POST"])]
        port = await stack.enter_async_context(serving(routes, certificates))
        # Whatever the switchboard fetches, it reaches this test's own server and nothing else.
        runtime.fetcher.request = lambda method, url, *args, **options: fetch(
            method, str(URL(url).with_port(port)), *args, **options
        )
        http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout())
        rig = LocalRig(
            await stack.enter_async_context(http), stack, runtime, resolver, web, settings
        )
        rig.home = await rig.start()
        rig.via = await rig.start() if nodes > 1 else rig.home
        stack.push_async_callback(runtime.jobs.close)
        stack.callback(rig.cut_wires)
        yield rig
