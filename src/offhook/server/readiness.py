"""Whether a node should be sent new work, and if not, why not."""

import asyncio
import logging
import math
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from offhook.errors import OffhookError, SettingsError, StoreError
from offhook.identity.keys import KEYS_FILE, Keyring
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.shared_settings import SharedSettings

log = logging.getLogger(__name__)

CHECK_SECONDS = 2
FRESH_SECONDS = 1  # anyone may ask, so the store is asked no more often than this


class Readiness:
    def __init__(self, runtime: Runtime, facts: SharedSettings, keyring: Keyring | None) -> None:
        """`keyring` is given if other nodes may sign in our name."""
        self._runtime, self._facts, self._keyring = runtime, facts, keyring
        self._checking = asyncio.Lock()
        self._checked_at = -math.inf
        self._found = {"store": True, "keys": True}
        self.route = Route("/readyz", self._respond)

    async def checks(self) -> dict[str, bool]:
        runtime = self._runtime
        async with self._checking:
            if runtime.loop.time() - self._checked_at >= FRESH_SECONDS:
                await self._check_store()
                self._checked_at = runtime.loop.time()
        return {**self._found, "bus": runtime.bus.is_up, "serving": not runtime.load.draining}

    async def require_same_keys(self) -> None:
        """Refuse a keyring that differs from the other nodes'.

        The store names the key in use. A keyring that has retired that key is newer.
        """
        if self._keyring is None:
            return
        ours, *retired = (key.thumbprint for key in self._keyring.public_keys)
        while (agreed := await self._facts.settle("key", ours)) != ours:
            if agreed not in retired:
                raise SettingsError(
                    f"The nodes on this database sign with another key ({agreed}). Copy "
                    f"{KEYS_FILE} from the one that has it to {self._runtime.data}."
                )
            await self._facts.replace("key", agreed, ours)

    async def _check_store(self) -> None:
        found = self._found | {"store": False}
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(CHECK_SECONDS):
                await self._facts.note("checked", str(clock.timestamp()))  # a full disk still reads
                found = {"store": True, "keys": await self._has_same_keys()}
        self._found = found

    async def _has_same_keys(self) -> bool:
        try:
            await self.require_same_keys()
        except StoreError:
            raise
        except OffhookError as problem:
            if self._found["keys"]:
                log.error("%s", problem)
            return False
        return True

    async def _respond(self, request: Request) -> Response:
        checks = await self.checks()
        status = 200 if all(checks.values()) else 503
        return JSONResponse(checks, status, {"Cache-Control": "no-store"})
