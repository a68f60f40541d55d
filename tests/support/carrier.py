"""A stand-in for Twilio, written from its documentation: the Calls API, TwiML and media streams.

Requests come from Twilio's own SDK, which also signs what is sent back.
"""

import asyncio
import base64
import json
import secrets
import ssl
from collections import deque
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import aiohttp
from msgspec import structs
from starlette.responses import JSONResponse
from starlette.routing import Route

from offhook import open_node
from offhook.audio.g711 import MU_LAW
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.legs.speech import Speech
from offhook.runtime.tasks import Tasks
from tests.legs.support import babble
from tests.support import needs
from tests.support.network import serving

ACCOUNT, TOKEN = "AC" + "0" * 32, "stand-in-token"
PACKET, QUIET = 160, b"\xff"
PACKET_SECONDS = 0.02
LATE_PACKETS = 25
"""A sound that stops dead is waited for, so that a loaded machine splits no tone."""

VALIDATOR = needs.module("twilio.request_validator").RequestValidator(TOKEN)


class Call:
    """One end of a line. `sink` gets the far end's mu-law, and `queue` is played to it."""

    def __init__(self, caller, dialled):
        self.sid, self.status = f"CA{secrets.token_hex(16)}", "ringing"
        self.caller, self.dialled = caller, dialled
        self.queue, self.heard = deque(), bytearray()
        self.far = self.socket = self.sink = self.conference = None
        self.over = asyncio.Event()
        self.keys = asyncio.Queue()
        """What a menu at this end would get. Tones in a stream's audio are not among them."""
        self._late = 0

    async def say(self, milliseconds):
        await self.play(babble(milliseconds))

    async def play(self, samples):
        done = asyncio.Event()
        self.queue.extend([MU_LAW.encode(samples), done.set])
        await done.wait()

    def clear(self):
        for item in self.queue:
            if callable(item):
                item()
        self.queue.clear()

    def end(self, status="completed"):
        if not self.over.is_set():
            self.status = status
            self.over.set()
            self.clear()
            if self.far:
                self.far.end(status)

    def next_packet(self, on_time):
        packet = b""
        while self.queue and (callable(self.queue[0]) or len(packet) < PACKET):
            item, room = self.queue.popleft(), PACKET - len(packet)
            if callable(item):
                item()
                self._late = 0
            else:
                packet += item[:room]
                self.queue.extendleft(filter(None, [item[room:]]))
                self._late = LATE_PACKETS if item[:room][-8:].strip(b"\xff\x7f\xfe\x7e") else 0
        if len(packet) < PACKET and self._late:
            self._late -= on_time  # making up for a stall gives the sender no time
            return packet
        return packet.ljust(PACKET, QUIET)


class Carrier:
    def __init__(self, session):
        self.numbers = {}
        """Who answers each: a webhook's URL, `async def person(call)`, or a final status."""
        self.calls = {}
        self.faults = deque()
        """What the next requests to place a call get: a response, or None for no answer."""
        self.attempts = 0
        self.refuses_updates = False
        self.sent = []
        """The kinds of frame that streams sent to us."""
        self.streams = []
        self.session, self.tasks, self.url = session, Tasks(), ""
        calls = f"/2010-04-01/Accounts/{ACCOUNT}/Calls"
        self.routes = [
            Route(f"{calls}.json", self._create, methods=["POST"]),
            Route(f"{calls}/{{sid}}.json", self._instance, methods=["GET", "POST"]),
        ]

    def table(self, number, **changes):
        given = {"account_sid": ACCOUNT, "auth_token": TOKEN, "api_url": self.url}
        return {**given, "number": number, **changes}

    def settings(self, number, **changes):
        return TwilioSettings(**self.table(number, **changes))

    async def webhook(self, url, form, signature=None):
        signature = VALIDATOR.compute_signature(url, form) if signature is None else signature
        headers = {"X-Twilio-Signature": signature}
        async with self.session.post(url, data=form, headers=headers) as response:
            return response.status, await response.text()

    def connect(self, url, signature=None):
        signature = VALIDATOR.compute_signature(url, {}) if signature is None else signature
        return self.session.ws_connect(url, headers={"X-Twilio-Signature": signature})

    async def dial(self, caller, dialled):
        """A call from outside Twilio, once it is answered or refused."""
        call = self._new(caller, dialled)
        await self._ring(call)
        return call

    def _new(self, caller, dialled):
        call = Call(caller, dialled)
        self.calls[call.sid] = call
        return call

    async def _create(self, request):
        self.attempts += 1
        form = dict(parse_qsl((await request.body()).decode()))
        if request.headers["authorization"] != "Basic " + _base64(f"{ACCOUNT}:{TOKEN}".encode()):
            return error(401, 20003, "Authenticate")
        if self.faults:
            if (fault := self.faults.popleft()) is None:
                await request.receive()  # until the client gives up
            return fault or error(500, 20500, "Too late")
        call = self._new(form["From"], form["To"])
        self.tasks.spawn(self._ring(call, form["Twiml"]))
        return JSONResponse({"sid": call.sid, "status": "queued"}, 201)

    async def _instance(self, request):
        call = self.calls[request.path_params["sid"]]
        form = dict(parse_qsl((await request.body()).decode()))
        if "Twiml" in form:
            if call.status != "in-progress":
                return error(400, 21220, "Call is not in-progress. Cannot redirect.")
            if self.refuses_updates:
                return error(500, 20500, "Internal Server Error")
            socket, call.socket = call.socket, None
            call.clear()
            await socket.send_json({"event": "stop"})
            await socket.close()
            running = self.tasks.spawn(self._run(call, form["Twiml"]))
            if "<Play" not in form["Twiml"]:
                await running
        elif "Status" in form:
            call.end(form["Status"])
        return JSONResponse({"sid": call.sid, "status": call.status})

    async def _ring(self, call, twiml=None):
        answerer = self.numbers.get(call.dialled, "failed")
        if answerer == "ringing":
            return None
        if isinstance(answerer, str) and "://" not in answerer:
            return call.end(answerer)
        call.far = far = self._new(call.caller, call.dialled)
        far.far = call
        if callable(answerer):
            self.tasks.spawn(answerer(far))
        else:
            form = {"CallSid": far.sid, "From": call.caller, "To": call.dialled, "ToCity": ""}
            form |= {"CallerName": "Zoë & Co", "StirVerstat": "TN-Validation-Passed-A"}
            await self._run(far, (await self.webhook(answerer, form))[1])
        if twiml:
            await self._run(call, twiml)
        if not call.over.is_set():
            call.status = far.status = "in-progress"
            self.tasks.spawn(self._carry(call, far))

    async def _run(self, call, twiml):
        document = ElementTree.fromstring(twiml)
        for play in document.findall("Play"):
            for key in play.get("digits"):
                call.far.keys.put_nowait(key)
                await asyncio.sleep(0.5)
            if call.over.is_set():
                return None
        if (conference := document.find("Dial/Conference")) is not None:
            call.conference = conference.text
        elif (stream := document.find("Connect/Stream")) is not None:
            self.streams.append(stream.get("url"))
            try:
                socket = await self.connect(stream.get("url"))
            except aiohttp.ClientError:
                return call.end()
            start = {"callSid": call.sid, "streamSid": f"MZ{call.sid[2:]}", "accountSid": ACCOUNT}
            start["customParameters"] = {each.get("name"): each.get("value") for each in stream}
            await socket.send_json({"event": "connected", "protocol": "Call", "version": "1.0.0"})
            await socket.send_json(
                {"event": "start", "start": start, "streamSid": start["streamSid"]}
            )
            call.socket = socket
            self.tasks.spawn(self._read(call, socket, start["streamSid"]))
        else:
            call.end("busy")

    async def _read(self, call, socket, stream_sid):
        async for message in socket:
            frame = json.loads(message.data)
            if frame.get("streamSid") != stream_sid:
                continue
            self.sent.append(frame["event"])
            if frame["event"] == "media":
                call.queue.append(base64.b64decode(frame["media"]["payload"]))
            elif frame["event"] == "mark":
                call.queue.append(lambda frame=frame: self.tasks.spawn(_send(socket, frame)))
            elif frame["event"] == "clear":
                call.clear()
        if call.socket is socket:
            call.end()

    async def _carry(self, *ends):
        loop = asyncio.get_running_loop()
        due = loop.time()
        while not ends[0].over.is_set():
            for call in ends:
                packet = call.far.next_packet(on_time=loop.time() - due < PACKET_SECONDS)
                call.heard += packet
                if packet and call.sink:
                    call.sink(packet)
                if packet and call.socket:
                    media = {"track": "inbound", "payload": _base64(packet)}
                    await _send(call.socket, {"event": "media", "media": media})
            due += PACKET_SECONDS
            await asyncio.sleep(due - loop.time())
        for socket in filter(None, [call.socket for call in ends]):
            await _send(socket, {"event": "stop", "stop": {"accountSid": ACCOUNT}})
            await socket.close()


def error(status, code, message):
    return JSONResponse({"code": code, "message": message, "status": status}, status)


def _base64(data):
    return base64.b64encode(data).decode()


async def _send(socket, frame):
    with suppress(ConnectionError):
        await socket.send_json(frame)


@asynccontextmanager
async def open_carrier(certificates):
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=certificates.ca))
    async with aiohttp.ClientSession(connector=connector) as session:
        carrier = Carrier(session)
        async with serving(carrier.routes) as port:
            carrier.url = f"http://127.0.0.1:{port}"
            try:
                yield carrier
            finally:
                await carrier.tasks.close()


class _Deaf:
    async def transcribe(self, utterance, language):
        return ""


class _Brisk:
    async def render(self, text):
        return babble(800)


@asynccontextmanager
async def babbling(*_):
    """In place of `open_speech`, so that no model is loaded."""
    yield Speech(_Brisk(), _Deaf())


def config_on(carrier, world, host, number, **tables):
    """Settings for a node that the carrier can reach, and that answers `number`."""
    config = world.config(host, twilio=carrier.table(number), **tables)
    server = structs.replace(config.server, public_url=None)
    carrier.numbers[number] = f"{server.url()}/twilio/voice"
    return structs.replace(config, server=server)


async def node_on(carrier, world, host, number, **tables):
    config = config_on(carrier, world, host, number, **tables)
    return await world.stack.enter_async_context(open_node(config, resolver=world.resolver))
