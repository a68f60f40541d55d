"""The phone that a node's businesses answer and its caller dials with."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Protocol

from msgspec import structs
from starlette.routing import BaseRoute

from offhook.conversation.phrases import language_for
from offhook.errors import SettingsError, UsageError
from offhook.legs.leg import Phone
from offhook.legs.sip import SipSettings, open_sip_phone
from offhook.legs.speech import Speech, open_speech
from offhook.legs.speech.downloads import Progress
from offhook.runtime.tasks import Tasks
from offhook.runtime.web.sockets import SocketRoute
from offhook.server import trial
from offhook.server.config import Config

log = logging.getLogger(__name__)


class _Refusing(Protocol):
    takes_calls: bool


class Phones:
    """Opens SIP at first need, so that a node that only serves its card needs no extra."""

    def __init__(
        self, config: Config, stack: AsyncExitStack, given: Phone | None, progress: Progress | None
    ) -> None:
        self._config, self._stack, self._progress = config, stack, progress
        self._phone = given
        self._ours: _Refusing | None = None
        self._opening = asyncio.Lock()
        self._speech: Speech | None = None
        self._ears_loading: asyncio.Task[None] | None = None
        self._tasks = Tasks()
        stack.push_async_callback(self._tasks.close)
        self.hellos: list[str] = []
        """Ours, as far as they are known before a call."""
        self.dial_only = False
        """Another process has the port in `[phone]`, and answers there."""
        self.routes: list[BaseRoute] = []
        self.sockets: list[SocketRoute] = []
        """What the open phone's carrier must be able to reach."""

    @property
    def can_answer(self) -> bool:
        return not self.dial_only and bool(self._phone or self._config.phone or self._config.twilio)

    def stop_answering(self) -> None:
        """Give new calls a busy signal. A phone that we were given is its owner's to stop."""
        if self._ours:
            self._ours.takes_calls = False

    async def for_target(self, target: str) -> Phone:
        """The telephone, once it is ready to call `target`.

        That waits for the recognizer to load, unless `target` is a trial, which speaks ATEP.
        """
        phone = await self.telephone()
        if not (self._config.trial and target in trial.routes()):
            await asyncio.shield(self._load_ears())
        return phone

    async def for_answering(self) -> Phone:
        """The phone that answers. It takes ATEP calls while the ears still load."""
        phone = await self.telephone()
        self._load_ears()
        return phone

    async def speech(self) -> Speech:
        """The voice and the ears, for a call that comes by no phone."""
        async with self._opening:
            self._speech = self._speech or await self._open_speech()
        return self._speech

    async def telephone(self) -> Phone:
        async with self._opening:
            if self._phone is None:
                self._speech = self._speech or await self._open_speech()
                self._phone = await self._open(self._speech)
        return self._phone

    async def _open_speech(self) -> Speech:
        settings = self._config.speech
        if settings.hello and len(self.hellos) != 1:
            raise SettingsError(
                "speech.hello: a recording can stand for one hello only, so it needs "
                "either one business or a [caller.principal], and not both."
            )
        return await self._stack.enter_async_context(
            open_speech(settings, next(iter(self.hellos), None), self._progress)
        )

    async def _open(self, speech: Speech) -> Phone:
        if self._config.twilio is None:
            sip = await self._stack.enter_async_context(open_sip_phone(self._sip(), *speech))
            self._ours = sip
            return sip
        if self.dial_only:
            raise UsageError(
                "Twilio streams each call to the process that serves `public_url`, so no other "
                "can dial. Place the call through that process, or stop it first."
            )
        from offhook.integrations.twilio.phone import open_twilio_phone

        phone = await self._stack.enter_async_context(
            open_twilio_phone(self._config.twilio, self._config.server.url(), *speech)
        )
        self._ours = phone
        self.routes += phone.routes
        self.sockets += phone.sockets
        return phone

    def _load_ears(self) -> asyncio.Task[None]:
        self._ears_loading = self._ears_loading or self._tasks.spawn(self._try_ears())
        return self._ears_loading

    async def _try_ears(self) -> None:
        try:
            parties = [*self._config.all_businesses.values(), self._config.caller]
            for language in {language_for(party.language) for party in parties if party} or {"en"}:
                if self._speech:
                    await self._speech.load_ears(language)
        except UsageError as problem:
            log.warning("Only ATEP calls will work. %s", problem)

    def _sip(self) -> SipSettings:
        settings = self._config.phone or SipSettings()
        if self._config.trial:
            settings = structs.replace(settings, routes=trial.routes() | settings.routes)
        if not self.dial_only:
            return settings
        address, trunk = settings.listen_address, settings.trunk
        return structs.replace(
            settings,
            listen=address.host if address else None,
            trunk=structs.replace(trunk, register=False) if trunk else None,
        )
