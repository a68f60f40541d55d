"""Twilio's REST API: ringing a number, joining two calls, and sending a text."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp

from offhook.errors import OffhookError, PeerError, SettingsError, Unreachable, needs_extra
from offhook.integrations.twilio.settings import TwilioSettings
from offhook.legs.dialling import dialable
from offhook.runtime.net.fetch import explain

with needs_extra("twilio", "Calling through Twilio"):
    from twilio.base.exceptions import TwilioException  # type: ignore[import-untyped]
    from twilio.http.async_http_client import AsyncTwilioHttpClient  # type: ignore[import-untyped]
    from twilio.rest import Client  # type: ignore[import-untyped]
    from twilio.twiml.voice_response import VoiceResponse  # type: ignore[import-untyped]

REQUEST_SECONDS = 10
RETRY_AFTER_SECONDS = (1, 2, 4)
"""Only after a 429, which Twilio has not acted on. Any other retry could ring twice."""
RING_SECONDS = 60
QUEUE_SECONDS = 60
"""An account places one call a second unless Twilio has raised that, and the rest wait."""
POLL_SECONDS = 1.0

_ENDINGS = {
    "busy": "the line is busy",
    "no-answer": "nobody answered",
    "failed": "the network could not connect the call",
    "canceled": "the call was cancelled",
    "completed": "the call ended as soon as it was answered",
}


def stream_to(url: str, after_digits: str = "") -> str:
    """TwiML for a two-way media stream. Nothing follows it, so closing the stream hangs up."""
    twiml = VoiceResponse()
    if after_digits:
        twiml.play(digits=after_digits)
    twiml.connect().stream(url=url)
    return str(twiml)


class TwilioCalls:
    """The client of Twilio's REST API.

    Use it with `async with`. It needs no webhook, so it also serves a Pipecat pipeline.
    """

    def __init__(self, settings: TwilioSettings) -> None:
        self.settings = settings

    async def __aenter__(self) -> "TwilioCalls":
        self._http = AsyncTwilioHttpClient()
        client = Client(self.settings.account_sid, self.settings.auth_token, http_client=self._http)
        client.api.base_url = self.settings.api_url
        self._calls, self._account = client.calls, client.api.accounts(self.settings.account_sid)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def account(self) -> tuple[str, str]:
        """Its status, such as `active`, and its type: `Trial` or `Full`."""
        found = await self._request(self._account.fetch_async)
        return found.status, found.type

    async def ring(self, target: str, twiml: str, caller_id: str | None = None) -> str:
        """Call `target`, and return the call's SID once it is answered and `twiml` runs."""
        async with self.ringing(target, twiml, caller_id) as sid:
            await self.answered(sid)
        return sid

    @asynccontextmanager
    async def ringing(
        self, target: str, twiml: str, caller_id: str | None = None
    ) -> AsyncIterator[str]:
        """Yields the new call's SID. If the block fails or outlasts the ringing, the call ends."""
        ours = self.settings.number
        number, shown = dialable(target, ours), dialable(caller_id or ours, ours)
        # Twilio may place the call even if we are cancelled, so its SID must be caught to end it.
        creating = asyncio.ensure_future(
            self._request(
                self._calls.create_async, to=number, from_=shown, twiml=twiml, timeout=RING_SECONDS
            )
        )
        try:
            async with asyncio.timeout(QUEUE_SECONDS + RING_SECONDS):
                yield (await asyncio.shield(creating)).sid
        except BaseException as error:
            with suppress(OffhookError):
                await self._update((await creating).sid, status="completed")
            if isinstance(error, TimeoutError | PeerError | Unreachable):
                why = str(error) or "it was not connected in time."
                raise Unreachable(f"Could not call {number}: {why}") from None
            raise

    async def answered(self, sid: str) -> None:
        """Wait until the call is picked up, or raise `Unreachable` with the reason."""
        status = "queued"
        while status != "in-progress":
            if status in _ENDINGS:
                raise Unreachable(f"{_ENDINGS[status]}.")
            await asyncio.sleep(POLL_SECONDS)
            with suppress(PeerError, Unreachable):  # the phone rings on, whatever the API does
                status = (await self._request(self._calls(sid).fetch_async)).status

    async def is_over(self, sid: str) -> bool:
        """Whether a call has ended. False if Twilio cannot say."""
        with suppress(PeerError, Unreachable):
            return (await self._request(self._calls(sid).fetch_async)).status in _ENDINGS
        return False

    async def play_digits(self, sid: str, keys: str, stream_url: str) -> None:
        """End the call's stream, press `keys`, and start another stream to `stream_url`."""
        await self._update(sid, twiml=stream_to(stream_url, after_digits=keys))

    async def put_through(self, sid: str, target: str) -> None:
        """Ring `target`, and move call `sid` over only once they answer. Until then it is ours."""
        meeting = VoiceResponse()
        meeting.dial().conference(
            secrets.token_urlsafe(), beep="false", end_conference_on_exit=True, wait_url=""
        )
        async with self.ringing(target, str(meeting)) as theirs:
            await self.answered(theirs)
            await self._update(sid, twiml=str(meeting))

    async def text(self, number: str, sender: str, words: str) -> str:
        """Send a text, and return its SID once Twilio has queued it."""
        create = self._account.messages.create_async
        try:
            return str((await self._request(create, to=number, from_=sender, body=words)).sid)
        except _ServerFault as fault:  # it may have been queued all the same
            raise Unreachable(str(fault)) from None

    async def text_status(self, sid: str) -> str:
        return str((await self._request(self._account.messages(sid).fetch_async)).status)

    async def _update(self, sid: str, **changes: str) -> None:
        await self._request(self._calls(sid).update_async, **changes)

    async def _request(self, method: Callable[..., Awaitable[Any]], **arguments: object) -> Any:
        pauses = iter(RETRY_AFTER_SECONDS)
        while True:
            try:
                # The SDK's own `timeout` is not applied to asynchronous requests.
                async with asyncio.timeout(REQUEST_SECONDS):
                    return await method(**arguments)
            except TwilioException as refusal:
                if getattr(refusal, "status", None) != 429 or not (pause := next(pauses, None)):
                    raise _refused(refusal) from None
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise Unreachable(f"Twilio {explain(error, REQUEST_SECONDS)}.") from None
            await asyncio.sleep(pause)


class _ServerFault(PeerError):
    """Twilio answered with a status of 500 or more."""


def _refused(refusal: Any) -> OffhookError:
    if getattr(refusal, "status", None) == 401:
        return SettingsError("Twilio does not accept `account_sid` and `auth_token` in [twilio].")
    words = getattr(refusal, "msg", None) or getattr(refusal, "title", "no reason given")
    kind = _ServerFault if getattr(refusal, "status", 0) >= 500 else PeerError
    return kind(f"Twilio answered with error {getattr(refusal, 'code', '')}: {words}")
