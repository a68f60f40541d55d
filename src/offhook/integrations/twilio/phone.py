"""Dialling and answering through Twilio.

Every request must bear Twilio's signature. A stream's URL also holds a ticket that we issued
for one call and that works once, so a signed request that someone has copied opens nothing.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qsl

from starlette.datastructures import MultiDict
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.errors import CallEnded, PeerError, Unreachable, needs_extra
from offhook.integrations.twilio.calls import POLL_SECONDS, TwilioCalls, stream_to
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.integrations.twilio.stream import TwilioLeg
from offhook.legs.audio import Ears, Voice
from offhook.legs.dialling import dialable, e164
from offhook.legs.leg import Handler, LegInfo, attend
from offhook.runtime import clock
from offhook.runtime.tasks import Tasks
from offhook.runtime.web.sockets import Socket, SocketRoute

with needs_extra("twilio", "Calling through Twilio"):
    from twilio.request_validator import RequestValidator  # type: ignore[import-untyped]
    from twilio.twiml.voice_response import VoiceResponse  # type: ignore[import-untyped]

VOICE_PATH = "/twilio/voice"
STREAM_PATH = "/twilio/stream/{ticket}"
STREAM_SECONDS = 15
"""From the answering of a call to the start of its stream."""
DIGIT_SECONDS = 1
"""The most that Twilio is given for each key. It does not say how long it takes."""
MAX_WEBHOOK_BYTES = 16 * 1024


@dataclass
class _Expected:
    """A call whose stream has yet to come."""

    caller: str | None
    dialled: str | None
    attestation: str | None = None
    ticket: str = field(default_factory=secrets.token_urlsafe)
    leg: asyncio.Future[TwilioLeg] = field(default_factory=asyncio.Future)


class TwilioPhone:
    """A `Phone` on Twilio. Its `routes` and `sockets` must be served at `public_url`."""

    def __init__(
        self, calls: TwilioCalls, public_url: str, voice: Voice, ears: Ears | None
    ) -> None:
        self.routes = [
            Route(VOICE_PATH, self._incoming, methods=["POST"], max_body_size=MAX_WEBHOOK_BYTES)
        ]
        self.sockets = [SocketRoute(STREAM_PATH, self._stream)]
        self._calls, self._url, self._voice, self._ears = calls, public_url, voice, ears
        self._number = calls.settings.number
        self._validator = RequestValidator(calls.settings.auth_token)
        self._handler: Handler | None = None
        self.takes_calls = True
        self._expected: dict[str, _Expected] = {}
        self._resuming: dict[str, TwilioLeg] = {}
        self._answering = Tasks()

    async def prepare(self, text: str) -> None:
        await self._voice.render(text)

    def shares_call_id(self, target: str) -> bool:
        dialable(target, self._number)
        return False

    def answer_with(self, handler: Handler) -> None:
        self._handler = handler

    async def dial(self, target: str, *, caller_id: str | None = None) -> TwilioLeg:
        call = _Expected(e164(caller_id or self._number, self._number), e164(target, self._number))
        async with (
            self._expecting(call),
            self._calls.ringing(target, self._twiml(call), caller_id) as sid,
        ):
            answered = asyncio.create_task(self._calls.answered(sid))
            try:
                await asyncio.wait((answered, call.leg), return_when=asyncio.FIRST_COMPLETED)
                if not call.leg.done():
                    answered.result()
            finally:
                answered.cancel()
            return await self._started(call)

    async def aclose(self) -> None:
        self._handler = None
        await self._answering.close()

    async def _incoming(self, request: Request) -> Response:
        form = MultiDict(parse_qsl((await request.body()).decode("latin-1"), True))
        query = f"?{request.url.query}" if request.url.query else ""
        if not self._is_signed(request, f"{self._url}{VOICE_PATH}{query}", form):
            return Response(status_code=HTTPStatus.FORBIDDEN)
        if self._handler is None or not self.takes_calls:
            refusal = VoiceResponse()
            refusal.reject()
            return Response(str(refusal), media_type="text/xml")
        caller, dialled = (e164(form.get(side, ""), self._number) for side in ("From", "To"))
        call = _Expected(caller, dialled, form.get("StirVerstat"))
        self._answering.spawn(self._answer(call, self._handler))
        return Response(self._twiml(call), media_type="text/xml")

    async def _answer(self, call: _Expected, handler: Handler) -> None:
        with suppress(Unreachable):
            async with self._expecting(call):
                leg = await self._started(call)
            await attend(leg, handler)

    async def _stream(self, request: HTTPConnection, socket: Socket) -> None:
        ticket = request.path_params["ticket"]
        url = self._stream_url(ticket)
        # Twilio may sign a stream's URL with a slash at its end.
        signed = self._is_signed(request, url, {}) or self._is_signed(request, f"{url}/", {})
        if signed and (leg := self._resuming.pop(ticket, None)) and not leg.ended.is_set():
            return leg.take(socket)
        if not signed or (call := self._expected.pop(ticket, None)) is None:
            return socket.refuse(HTTPStatus.FORBIDDEN)
        info = LegInfo(
            kind="twilio",
            connected_at=clock.now(),
            caller=call.caller,
            dialled=call.dialled,
            in_band=True,
            attestation=call.attestation,
        )
        calls = self._calls
        leg = TwilioLeg(
            info, self._voice, self._ears, calls.put_through, self._play_digits, calls.settings.dtmf
        )
        leg.take(socket)
        call.leg.set_result(leg)

    async def _play_digits(self, leg: TwilioLeg, sid: str, keys: str) -> None:
        """Returns once the keys are sent and a new stream carries `leg`."""
        ticket = secrets.token_urlsafe()
        self._resuming[ticket] = leg
        try:
            try:
                await self._calls.play_digits(sid, keys, self._stream_url(ticket))
            except Unreachable:
                pass  # with no reply Twilio may still have acted, which a new stream then shows
            except PeerError:
                if not await self._calls.is_over(sid):
                    raise
            async with asyncio.timeout(STREAM_SECONDS + DIGIT_SECONDS * len(keys)):
                while not leg.started.is_set():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(leg.started.wait(), POLL_SECONDS)
                    if not leg.started.is_set() and await self._calls.is_over(sid):
                        raise CallEnded("The call ended while keys were being pressed.")
        except TimeoutError:
            raise PeerError("Twilio did not confirm that the keys were pressed.") from None
        finally:
            self._resuming.pop(ticket, None)

    @asynccontextmanager
    async def _expecting(self, call: _Expected) -> AsyncIterator[None]:
        self._expected[call.ticket] = call
        try:
            yield
        except BaseException:
            if call.leg.done():
                await call.leg.result().hang_up()
            raise
        finally:
            self._expected.pop(call.ticket, None)

    async def _started(self, call: _Expected) -> TwilioLeg:
        try:
            async with asyncio.timeout(STREAM_SECONDS):
                leg = await asyncio.shield(call.leg)
                await leg.started.wait()
        except TimeoutError:
            raise Unreachable(f"it was answered, but no stream came to {self._url}.") from None
        return leg

    def _twiml(self, call: _Expected) -> str:
        return stream_to(self._stream_url(call.ticket))

    def _stream_url(self, ticket: str) -> str:
        return self._url.replace("http", "ws", 1) + STREAM_PATH.format(ticket=ticket)

    def _is_signed(self, request: HTTPConnection, url: str, form: Mapping[str, str]) -> bool:
        """`url` is from our own settings, since a proxy changes what the request says."""
        signature = request.headers.get("x-twilio-signature", "")
        return bool(self._validator.validate(url, form, signature))


@asynccontextmanager
async def open_twilio_phone(
    settings: TwilioSettings, public_url: str, voice: Voice, ears: Ears | None = None
) -> AsyncIterator[TwilioPhone]:
    async with TwilioCalls(settings) as calls:
        phone = TwilioPhone(calls, public_url, voice, ears)
        try:
            yield phone
        finally:
            await phone.aclose()
