"""In `offhook serve`: a webhook for each vendor, and the job that judges the call it names.

Only the id is taken from a webhook. The call itself is fetched with our own key, so a forged or
replayed one cannot put a word in the archive.
"""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib import import_module
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from offhook.conversation.records.archive import Archive
from offhook.errors import InputError, Unreachable
from offhook.integrations.hosted.account import Account, VendorError, checked_id
from offhook.integrations.hosted.settings import VendorSettings
from offhook.runtime import clock
from offhook.runtime.context import Runtime

log = logging.getLogger(__name__)

MAX_WEBHOOK_BYTES = 8 * 1024 * 1024  # a long call's transcript comes several times over
RECHECK_SECONDS = 30
GIVE_UP_SECONDS = 3 * 86_400
SWEEP_SECONDS = 3600


def account_class(settings: VendorSettings) -> type[Account]:
    """A vendor's `Account` class. This imports its SDK, or names the extra that is missing."""
    module = import_module(f"offhook.integrations.hosted.{settings.name}")
    found: type[Account] = getattr(module, settings.name.capitalize())
    return found


@asynccontextmanager
async def open_hosted(
    runtime: Runtime, settings: VendorSettings, follow: Callable[[Archive, int], None] | None = None
) -> AsyncIterator[list[BaseRoute]]:
    """Open one hosted platform's account, and give its webhook's routes.

    `follow` is given the account's archive and retention before any call is judged.
    """
    async with account_class(settings).open(runtime, settings) as account:
        if follow:
            follow(account.archive, settings.retention_days)

        async def sweep() -> None:
            await account.sweep()
            await runtime.store.scrub()

        runtime.jobs.every(f"sweep {settings.owner}", SWEEP_SECONDS, sweep)
        yield [_Webhook(account).route] if account.takes_webhooks else []


class _Webhook:
    def __init__(self, account: Account) -> None:
        self._account, self._kind = account, f"judge {account.settings.owner}"
        account.runtime.jobs.handle(self._kind, self._judge)
        self.route = Route(
            f"/hosted/{account.settings.name}",
            self._receive,
            methods=["POST"],
            max_body_size=MAX_WEBHOOK_BYTES,
        )

    async def _receive(self, request: Request) -> Response:
        if not await self._account.is_authentic(request):
            return JSONResponse({"error": "unauthorized"}, HTTPStatus.UNAUTHORIZED)
        try:
            ended = self._account.call_ended_in(msgspec.json.decode(await request.body()))
            call_id = None if ended is None else checked_id(ended)
        except (ValueError, RecursionError, InputError):
            return JSONResponse({"error": "unreadable"}, HTTPStatus.BAD_REQUEST)
        if call_id:
            await self._enqueue({"id": call_id, "until": clock.timestamp() + GIVE_UP_SECONDS}, 0)
        return JSONResponse({})

    async def _enqueue(self, job: dict[str, Any], seconds: float) -> None:
        runtime, at = self._account.runtime, clock.timestamp() + seconds
        await runtime.store.run(lambda tx: runtime.jobs.enqueue(tx, self._kind, job, at, job["id"]))

    async def _judge(self, job: dict[str, Any]) -> None:
        """What a vendor says of a call may quote it, so only a status is logged."""
        title = self._account.settings.title
        if clock.timestamp() > job["until"]:
            log.warning("Gave up on %s's call %s", title, job["id"])
            return
        try:
            if await self._account.judge(job["id"]) is None:
                await self._enqueue(job, RECHECK_SECONDS)
        except InputError:
            log.warning("%s's call %s cannot be read", title, job["id"])
        except VendorError as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise Unreachable(f"{title} answered {refusal.status}") from None
            log.warning("%s has no call %s, which a webhook named", title, job["id"])
