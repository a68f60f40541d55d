"""Other systems for a desk to book into: a real Radicale, and a gateway that misbehaves on cue."""

import base64
import runpy
import secrets
import socket
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from icalendar import Calendar
from msgspec import structs
from starlette.responses import Response
from starlette.routing import Route

from offhook.integrations.desk_settings import CalDavSettings, WebhookDeskSettings
from offhook.integrations.webhook_desk import open_webhook_desk
from tests.support import desks, needs
from tests.support.desks import HOUR, settings
from tests.support.network import free_port, serving

EXAMPLES = Path(__file__).parents[2] / "examples"
SECRET = "whsec_" + base64.b64encode(b"a secret for these tests only").decode()
LOGIN = {"username": "desk", "password": "pässword"}
_BASIC = {"Authorization": "Basic " + base64.b64encode(":".join(LOGIN.values()).encode()).decode()}
_MIDNIGHT = desks.at(0)
PATIENCE_SECONDS = 60


def at(hour, minute=0):
    """These tests run in real time, and this day stays the same even if midnight passes."""
    return _MIDNIGHT + timedelta(hours=hour, minutes=minute)


@contextmanager
def running_radicale(folder, certificates):
    """Yields the URL of the user's home."""
    needs.module("radicale")
    port = free_port()
    (folder / "users").write_text(":".join(LOGIN.values()), "utf-8")
    (folder / "config").write_text(
        f"[server]\nhosts = 127.0.0.1:{port}\nssl = True\n"
        f"certificate = {certificates.cert}\nkey = {certificates.key}\n"
        f"[auth]\ntype = htpasswd\nhtpasswd_filename = {folder / 'users'}\n"
        "htpasswd_encryption = plain\ndelay = 0\n"
        f"[storage]\nfilesystem_folder = {folder / 'data'}\n[logging]\nlevel = critical\n"
    )
    with listening_on(port, "-m", "radicale", "-C", folder / "config"):
        yield f"https://127.0.0.1:{port}/desk/"


@contextmanager
def listening_on(port, *arguments):
    """Runs a Python program, and waits for it to open its port."""
    with subprocess.Popen([sys.executable, *arguments]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            assert server.poll() is None
            yield
        finally:
            server.terminate()


class CalendarApp:
    """Another client of a calendar, which writes its own iCalendar text."""

    def __init__(self, fetcher, home):
        self.fetcher = fetcher
        self.url = f"{home}{secrets.token_hex(8)}/"

    async def send(self, method, path="", body=None):
        reply = await self.fetcher.request(method, self.url + path, body, _BASIC, PATIENCE_SECONDS)
        assert reply.status < 300, reply
        return reply.body.decode()

    async def create(self):
        await self.send("MKCALENDAR")
        return self

    async def put(self, *events, uid=None):
        """Each event is its properties, separated by spaces."""
        uid = uid or secrets.token_hex(8)
        lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Tests//EN"]
        for event in events:
            stamp = "DTSTAMP:20260101T000000Z"
            lines += ["BEGIN:VEVENT", f"UID:{uid}", stamp, *event.split(), "END:VEVENT"]
        await self.send("PUT", f"{uid}.ics", "\r\n".join([*lines, "END:VCALENDAR", ""]).encode())

    async def events(self):
        return Calendar.from_ical(await self.send("GET")).events


class Gateway:
    """Passes requests on. `fault(request, body, forward)`, if set, answers in its place."""

    def __init__(self, fetcher, upstream):
        self.fetcher, self.upstream, self.fault = fetcher, upstream, None

    async def answer(self, request):
        body = await request.body()

        async def forward(**changed):
            headers = {name: value for name, value in request.headers.items() if name != "host"}
            headers |= changed
            url = self.upstream + request.path_params["path"]
            reply = await self.fetcher.request(request.method, url, body, headers, PATIENCE_SECONDS)
            kept = {k: reply.headers[k] for k in ("ETag", "Location") if k in reply.headers}
            return Response(reply.body, reply.status, kept)

        return await (self.fault(request, body, forward) if self.fault else forward())


@asynccontextmanager
async def gateway_to(upstream, fetcher, certificates):
    gateway = Gateway(fetcher, upstream)
    methods = ["GET", "POST", "PUT", "DELETE", "REPORT", "PROPFIND"]
    async with serving(
        [Route("/{path:path}", gateway.answer, methods=methods)], certificates
    ) as port:
        gateway.url = f"https://127.0.0.1:{port}/"
        yield gateway


def on_writes(fault):
    """Reads pass, and `fault(forward)` answers whatever would book or move."""

    def choose(request, body, forward):
        writes = request.method == "PUT" or body.startswith((b'{"type":"book', b'{"type":"move'))
        return fault(forward) if writes else forward()

    return choose


def timed(start, end):
    return f"DTSTART:{start:%Y%m%dT%H%M%SZ} DTEND:{end:%Y%m%dT%H%M%SZ}"


class Peer:
    """A system behind a gateway, what a person can do there, and desks that book into it."""

    def __init__(self, stack, runtime):
        self.stack, self.runtime = stack, runtime

    async def desk(self, schedule=None, business="clinic", **changes):
        config = structs.replace(self.config, **{"timeout_seconds": PATIENCE_SECONDS, **changes})
        return await self.open(self.runtime, business, schedule or settings(), config)

    async def _front(self, url, certificates):
        gateway = gateway_to(url, self.runtime.fetcher, certificates)
        self.gateway = await self.stack.enter_async_context(gateway)


class CalDavPeer(Peer):
    async def start(self, certificates, home):
        needs.module("recurring_ical_events")
        self.open = needs.module("offhook.integrations.caldav").open_caldav_desk
        self.app = await CalendarApp(self.runtime.fetcher, home).create()
        await self._front(self.app.url, certificates)
        self.config = CalDavSettings(url=self.gateway.url, **LOGIN)
        return self

    async def starts(self):
        return sorted(event.start for event in await self.app.events())

    async def add(self, start):
        await self.app.put(timed(start, start + HOUR))

    async def move(self, start, more=""):
        (event,) = await self.app.events()
        await self.app.put(f"{timed(start, start + HOUR)} {more}", uid=event.uid)

    async def delete(self):
        (event,) = await self.app.events()
        await self.app.send("DELETE", f"{event.uid}.ics")


class WebhookPeer(Peer):
    """The example's booking system, which checks signatures with the reference library."""

    async def start(self, certificates):
        needs.module("standardwebhooks")
        system = runpy.run_path(EXAMPLES / "webhook_desk.py")["BookingSystem"](SECRET)
        self.open, self.bookings = open_webhook_desk, system.bookings
        port = await self.stack.enter_async_context(serving(system.routes, certificates))
        await self._front(f"https://127.0.0.1:{port}/", certificates)
        self.config = WebhookDeskSettings(url=f"{self.gateway.url}desk", secret=SECRET)
        return self

    async def starts(self):
        return sorted(datetime.fromisoformat(b["start"]) for b in self.bookings.values())

    async def add(self, start, reference="walk-in"):
        times = {"start": start.isoformat(), "end": (start + HOUR).isoformat()}
        self.bookings[reference] = {"reference": reference, **times}

    async def move(self, start):
        await self.add(start, *self.bookings)

    async def delete(self):
        self.bookings.clear()


@pytest.fixture(scope="module")
def radicale(tmp_path_factory, certificates):
    with running_radicale(tmp_path_factory.mktemp("radicale"), certificates) as home:
        yield home


@pytest.fixture
async def caldav(new_runtime, certificates, radicale):
    async with new_runtime() as runtime, AsyncExitStack() as stack:
        yield await CalDavPeer(stack, runtime).start(certificates, radicale)


@pytest.fixture
async def webhook(new_runtime, certificates):
    async with new_runtime() as runtime, AsyncExitStack() as stack:
        yield await WebhookPeer(stack, runtime).start(certificates)
