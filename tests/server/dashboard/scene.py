"""A host of two businesses and a calling platform, and someone who visits their dashboards."""

import asyncio
import html
import re
import ssl
from base64 import b64encode
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import aiohttp
from starlette.responses import Response
from starlette.routing import Route
from yarl import URL

from offhook.business.bookings import changes
from offhook.business.bookings.by_voice import VoiceAgreement, VoiceAgreements
from offhook.business.desk import Booking
from offhook.business.quotas import new_reference
from offhook.calls.tasks import Book, Cancel
from offhook.calls.transcript import Transcript, Turn
from offhook.conversation.records.archive import Archive
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.runtime import clock
from offhook.server.dashboard.access import Access
from offhook.server.node import Node
from offhook.verdict.judge import judge
from offhook.verdict.report import report_of
from tests.support.network import serving
from tests.support.parties import CALLER_NUMBER, CLINIC, CLINIC_NUMBER, PLATFORM

MARKUP = """"'><img src=x onerror=window.ran=1><script>window.ran=1</script>"""
SALON = {**CLINIC, "name": "Juniper Salon", "numbers": ["+14635550101"]}
CONFIRMED = (
    Turn("them", "Luigi's, hello?", 0.6, 1.7),
    Turn("us", "I'd like to book a table for two on Friday at seven.", 2.0, 5.0),
    Turn(
        "them",
        "Uh, hang on, let me grab the book. Yep, got you down for two, Friday at seven.",
        5.6,
        9.0,
    ),
    Turn("us", "Thank you, goodbye.", 9.4, 10.4),
)


@dataclass
class Scene:
    world: object
    host: Node
    platform: Node

    async def call(self, *tasks, **options):
        card = self.host.business.identity.url
        return await self.platform.caller.call(CLINIC_NUMBER, *tasks, card=card, **options)

    async def ask_to_cancel(self, **options):
        """A call that waits for its principal's yes."""
        calling = asyncio.create_task(self.call(Book("scan"), Cancel(), **options))
        while not (questions := await self.platform.parties.approvals.list()):
            assert not calling.done(), calling.result()
            await asyncio.sleep(0.05)
        return calling, questions[0]

    async def visitor(self, node, business=None, *, logged_in=True):
        tls = ssl.create_default_context(cafile=self.world.certificates.ca)
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls))
        visitor = Visitor(await self.world.stack.enter_async_context(http), node)
        if logged_in:
            await visitor.post(await login_link(node, business))
        return visitor


async def open_scene(world, *, clinic=None, platform=None, host_tables=None, **options):
    """The caller's approval webhook takes each link and does nothing with it."""
    hook = Route("/", Response(), methods=["POST"])
    port = await world.stack.enter_async_context(serving([hook], world.certificates))
    secret = "whsec_" + b64encode(bytes(32)).decode()
    host = world.config(
        "clinic.example",
        business={**CLINIC, **(clinic or {})},
        businesses={"salon": SALON},
        **(host_tables or {}),
    )
    caller = world.config(
        "caller.example",
        caller={**PLATFORM, "back_off_minutes": 0, **(platform or {})},
        approvals={"webhook": f"https://caller.example:{port}/", "secret": secret},
    )
    return Scene(
        world,
        await world.stack.enter_async_context(world.open(host, CLINIC_NUMBER, **options)),
        await world.stack.enter_async_context(world.open(caller, CALLER_NUMBER)),
    )


async def staff_of(world, venue, **options):
    scene = await open_scene(world, clinic=venue, **options)
    staff = await scene.visitor(scene.host, "business")
    staff.scene, staff.business = scene, scene.host.business
    return staff


async def login_link(node, business=None):
    return await (await Access.open(node.runtime)).login_link(business)


async def keep_call(node, owner, call_id, turns=CONFIRMED, *, ago=0, peer="+14635550120"):
    call = Transcript(id=call_id, turns=turns, goal="Book a table for two", reported_complete=True)
    started_at = clock.now().replace(microsecond=0) - timedelta(seconds=ago)
    report = report_of(call, judge(call), started_at=started_at, peer=peer)
    await Archive(node.runtime.store, owner).put_call(report)
    return report


async def ask_for_review(business, name):
    """Leaves a request as the reception does, and returns its reference."""
    start = (clock.now() + timedelta(days=2)).astimezone(business.zone)
    start = start.replace(hour=15, minute=0, second=0, microsecond=0)
    booking = Booking(
        reference=new_reference(), service="check-up", start=start, name=name, contact=CALLER_NUMBER
    )
    proposal = changes.propose(business, "en", "booked", booking, None)
    request = VoiceAgreement(
        id="a_1", at=clock.now(), call="c_1", name=name, contact=CALLER_NUMBER, proposal=proposal
    )
    owner = DelegatingPrincipal(
        "urn:atep:principal:1", name, CALLER_NUMBER, "https://caller.example"
    )
    await VoiceAgreements(business).record(request, owner, "waiting")
    return booking.reference


class Page(NamedTuple):
    status: int
    text: str
    headers: dict
    url: str

    def field(self, name):
        return re.search(f'name="{name}" value="([^"]*)"', self.text)[1]

    def link(self, words):
        return re.search(f'href="([^"]*)">{words}', self.text)[1].replace("&amp;", "&")

    @property
    def words(self):
        """What a reader sees."""
        body = re.sub(r"<(style|script).*?</\1>", "", self.text, flags=re.S)
        return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())

    @property
    def alert(self):
        shown = re.findall('role="alert">(.*?)</p>', self.text, re.S)
        return html.unescape(re.sub("<[^>]*>", "", " ".join(shown)))

    def form(self, button, containing=""):
        """The address and fields that a browser would send for that button."""
        for form in re.findall("<form .*?</form>", self.text, re.S):
            pressed = re.search(f"<button([^>]*)>{re.escape(html.escape(button))}<", form)
            if pressed and containing in form:
                action = _attributes(form.partition(">")[0]).get("action", "").partition("#")[0]
                return action or self.url, _fields(form) | _named(_attributes(pressed[1]))
        raise AssertionError(f"No button says {button!r}: {self.words}")


def _attributes(tag):
    return {k: html.unescape(v) for k, v in re.findall(r'([\w-]+)(?:="([^"]*)")?', tag)}


def _named(given):
    return {given["name"]: given.get("value", "on")} if "name" in given else {}


def _fields(form):
    fields = {}
    for given in map(_attributes, re.findall("<input([^>]*)>", form)):
        if given.get("type") != "checkbox" or "checked" in given:
            fields |= _named(given)
    for name, text in re.findall(r'<textarea name="(\w+)"[^>]*>(.*?)</textarea>', form, re.S):
        fields[name] = html.unescape(text)
    for name, inner in re.findall(r'<select name="(\w+)"(.*?)</select>', form, re.S):
        options = [_attributes(each) for each in re.findall("<option([^>]*)>", inner)]
        fields[name] = next((o for o in options if "selected" in o), options[0])["value"]
    return fields


class Visitor:
    """Keeps its cookie, and follows redirects."""

    def __init__(self, http, node):
        self._http, self._base, self.cookie = http, URL(node.runtime.public_url), ""
        self._login_cookie = ""

    async def get(self, path):
        return await self.request("GET", path)

    async def post(self, path, headers=None, **form):
        return await self.request("POST", path, headers, data=form)

    async def submit(self, path, **form):
        return await self.post(path, form_token=(await self.get(path)).field("form_token"), **form)

    async def press(self, page, button, containing="", **typed):
        """Fill in a form of a page that was loaded earlier, and send it. None unticks a box."""
        path, fields = page.form(button, containing)
        return await self.post(path, **{k: v for k, v in (fields | typed).items() if v is not None})

    async def request(self, method, path, headers=None, **options):
        url = self._base.join(URL(path, encoded=True)).with_host("127.0.0.1")
        options |= {"allow_redirects": False, "server_hostname": self._base.host}
        headers = {"Cookie": f"{self.cookie}; {self._login_cookie}", **(headers or {})}
        async with self._http.request(method, url, headers=headers, **options) as reply:
            page = Page(reply.status, await reply.text(), reply.headers, path)
        if "-login=" in page.headers.get("Set-Cookie", ""):
            self._login_cookie = page.headers["Set-Cookie"].partition(";")[0]
        elif "Set-Cookie" in page.headers:
            self.set_cookie = page.headers["Set-Cookie"]
            self.cookie = self.set_cookie.partition(";")[0]
        return await self.get(page.headers["Location"]) if page.status == 303 else page
