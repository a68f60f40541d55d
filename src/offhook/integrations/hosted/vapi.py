"""Vapi, through `vapi-server-sdk`."""

import re
from collections.abc import AsyncIterator, Callable
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.requests import Request

from offhook.errors import PeerError, needs_extra
from offhook.integrations.hosted.account import HostedCall, VendorError, checked_id, is_analysed
from offhook.integrations.hosted.history import PAGE_SIZE, History, ListedCall
from offhook.integrations.hosted.settings import VendorSettings
from offhook.runtime.context import Runtime
from offhook.verdict.formats.fields import at_path

with needs_extra("vapi", "Vapi"):
    import httpx
    import vapi
    from vapi.core import ApiError, RequestOptions

ONCE: RequestOptions = {"max_retries": 0}
"""Left to itself, the SDK would repeat even the purchase of a number."""
SECRET_HEADER = "X-Vapi-Secret"

_PAST_THE_PLAN = re.compile(r"only covers the last (\d{1,4}) days?")
_Moment = Annotated[datetime, Meta(tz=True)]


class Made(Struct, rename="camel"):
    id: str
    created_at: _Moment


class _Customer(Struct):
    number: str | None = None


class _Call(Made, rename="camel"):
    status: str | None = None
    started_at: _Moment | None = None
    ended_at: _Moment | None = None
    customer: _Customer | None = None


class _Replied(Exception):
    def __init__(self, document: object) -> None:
        self.document = document


def _skip_models(response: httpx.Response) -> None:
    """Take the JSON as it came, which is how an export is read.

    The SDK has no way to ask for that. Its models cost far more to build than a call does to
    judge, and they drop what they do not know.
    """
    if response.is_success:
        response.read()
        raise _Replied(response.json())


class Vapi(History):
    timeout_error = httpx.TimeoutException
    connection_error = httpx.HTTPError

    def __init__(self, runtime: Runtime, settings: VendorSettings) -> None:
        super().__init__(runtime, settings)
        self._http = httpx.Client(
            timeout=settings.timeout_seconds, event_hooks={"response": [_skip_models]}
        )
        self.sdk = vapi.Vapi(
            token=settings.api_key, base_url=settings.api_url, httpx_client=self._http
        )

    def close(self) -> None:
        self._http.close()

    async def ask_once(self, request: Callable[[], object]) -> Any:
        try:
            return await super().ask_once(request)
        except _Replied as reply:
            return reply.document

    async def get(self, call_id: str) -> HostedCall:
        return self._call(await self.ask(lambda: self.sdk.calls.get(call_id, request_options=ONCE)))

    async def listing(self, since: datetime, until: datetime) -> AsyncIterator[ListedCall]:
        def calls(**page: Any) -> object:
            return self.sdk.calls.list(created_at_ge=since, **page)

        async for record in self.newest_first(calls, until):
            made = self.read(record, Made)
            yield ListedCall(made.id, made.created_at, self._call(record))

    async def newest_first(
        self, lister: Callable[..., object], until: datetime | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """The calls, newest first.

        Vapi has no cursor, so each page starts at the time where the one before ended.

        Several records may share that time, so it is included, and those already seen are skipped.
        """
        seen: set[str] = set()
        while True:
            records = await self.ask(
                partial(lister, created_at_le=until, limit=PAGE_SIZE, request_options=ONCE)
            )
            page = self.read(records, list[Made])
            for made, record in zip(page, records, strict=True):
                if made.id not in seen:
                    seen.add(made.id)
                    yield record
            if len(page) < PAGE_SIZE:
                return
            if page[-1].created_at >= page[0].created_at:
                raise PeerError("Vapi's list does not go back in time, so it cannot be paged.")
            until = page[-1].created_at

    def plan_keeps(self, refusal: VendorError) -> timedelta | None:
        """How long the plan keeps calls, if this refusal says so.

        Only its words tell this from any other bad request.
        """
        found = refusal.status == HTTPStatus.BAD_REQUEST and _PAST_THE_PLAN.search(refusal.reason)
        return timedelta(days=int(found[1])) if found else None

    async def listen_first(self, agent_id: str) -> str:
        agent_id = checked_id(agent_id)
        await self.ask(
            lambda: self.sdk.assistants.update(
                agent_id, first_message_mode="assistant-waits-for-user", request_options=ONCE
            )
        )
        return f"Assistant {agent_id} now waits for the other side to speak."

    async def is_authentic(self, webhook: Request) -> bool:
        return self.is_webhook_secret(webhook.headers.get(SECRET_HEADER, ""))

    def call_ended_in(self, webhook: object) -> object:
        ended = at_path(webhook, "message.type") == "end-of-call-report"
        return at_path(webhook, "message.call.id") if ended else None

    def refusal_in(self, error: Exception) -> VendorError | None:
        if not isinstance(error, ApiError) or error.status_code is None:
            return None
        said = at_path(error.body, "message") or error.body
        said = "; ".join(map(str, said)) if isinstance(said, list) else said
        wait = (error.headers or {}).get("retry-after", "")
        return VendorError(self.settings, error.status_code, said, wait=wait)

    def _call(self, record: Any) -> HostedCall:
        call = self.read(record, _Call)
        began, ended = call.started_at, call.ended_at
        return HostedCall(
            id=call.id,
            # A call that never connected has no other key by which its format is known.
            record={"artifact": None, **record},
            started_at=began or call.created_at,
            finished=call.status == "ended"
            and is_analysed(record.get("analysis"), ended or call.created_at),
            peer=(call.customer and call.customer.number) or "",
            seconds=(ended - began).total_seconds() if began and ended else None,
        )
