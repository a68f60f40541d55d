"""Retell, through `retell-sdk`."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request

from offhook.errors import PeerError, UsageError, needs_extra
from offhook.integrations.hosted.account import HostedCall, VendorError, checked_id, is_analysed
from offhook.integrations.hosted.history import PAGE_SIZE, History, ListedCall
from offhook.integrations.hosted.settings import VendorSettings
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.verdict.formats.fields import at_path

with needs_extra("retell", "Retell"):
    import retell
    from retell.lib import verify

SIGNATURE_HEADER = "X-Retell-Signature"
MAX_SIGNATURE_CHARS = 100
GREETING_WAIT_MS = 5000  # with no limit, two agents that both listen first would never speak
_OVER = ("ended", "error", "not_connected")

_Milliseconds = Annotated[int, Meta(ge=0, le=10**14)]


class _Item(Struct):
    call_id: str
    start_timestamp: _Milliseconds | None = None


class _Page(Struct):
    items: list[_Item]
    has_more: bool = False
    pagination_key: str | None = None


class _Call(_Item):
    call_status: str | None = None
    end_timestamp: _Milliseconds | None = None
    duration_ms: float | None = None
    direction: str | None = None
    from_number: str | None = None
    to_number: str | None = None


class _Engine(Struct):
    llm_id: str | None = None
    conversation_flow_id: str | None = None
    version: int | None = None


class _Agent(Struct):
    response_engine: _Engine


class Retell(History):
    timeout_error = retell.APITimeoutError
    connection_error = retell.APIConnectionError

    def __init__(self, runtime: Runtime, settings: VendorSettings) -> None:
        super().__init__(runtime, settings)
        self._sdk = retell.Retell(
            api_key=settings.api_key,
            base_url=settings.api_url,
            timeout=settings.timeout_seconds,
            max_retries=0,
        )

    def close(self) -> None:
        self._sdk.close()

    async def get(self, call_id: str) -> HostedCall:
        record = await self.ask(lambda: self._sdk.call.with_raw_response.retrieve(call_id).json())
        call = self.read(record, _Call)
        ended = _moment(call.end_timestamp or call.start_timestamp)
        return HostedCall(
            id=call.call_id,
            record=record,
            started_at=_moment(call.start_timestamp) or ended or clock.now(),
            finished=call.call_status in _OVER
            and (ended is None or is_analysed(record.get("call_analysis"), ended)),
            peer=(call.from_number if call.direction == "inbound" else call.to_number) or "",
            seconds=call.duration_ms and call.duration_ms / 1000,
        )

    async def listing(self, since: datetime, until: datetime) -> AsyncIterator[ListedCall]:
        """The calls between two times.

        Retell's list has no transcripts, so each call takes a request of its own.
        """
        between = [round(moment.timestamp() * 1000) for moment in (since, until)]
        key = None
        while True:
            page = self.read(await self.ask(partial(self._page, between, key)), _Page)
            for item in page.items:
                yield ListedCall(item.call_id, _moment(item.start_timestamp) or until)
            if not page.has_more:
                return
            if page.pagination_key in (None, key):
                raise PeerError("Retell says that it has more calls, and gives no way to them.")
            key = page.pagination_key

    def _page(self, between: list[int], key: str | None) -> object:
        return self._sdk.call.with_raw_response.list(
            filter_criteria={"start_timestamp": {"type": "range", "op": "bt", "value": between}},
            sort_order="descending",
            limit=PAGE_SIZE,
            pagination_key=key or retell.omit,
        ).json()

    async def listen_first(self, agent_id: str) -> str:
        """Have an agent wait for the other side's greeting.

        Who speaks first is a setting of the agent's LLM or flow, and not of the agent.
        """
        agent_id, agents = checked_id(agent_id), self._sdk.agent.with_raw_response
        agent = await self.ask(lambda: agents.retrieve(agent_id).json())
        engine = self.read(agent, _Agent).response_engine
        engine_id = engine.llm_id or engine.conversation_flow_id
        if engine_id is None:
            raise UsageError("That agent uses a custom LLM: have it send an empty first response.")
        engines = self._sdk.llm if engine.llm_id else self._sdk.conversation_flow
        await self.ask(
            lambda: engines.update(
                engine_id,
                version=retell.omit if engine.version is None else engine.version,
                start_speaker="user",
                begin_after_user_silence_ms=GREETING_WAIT_MS,
            )
        )
        return (
            f"Every agent that uses {engine_id} now waits up to {GREETING_WAIT_MS // 1000} s for "
            "the other side to speak. If your numbers use a published version, publish this one."
        )

    @property
    def takes_webhooks(self) -> bool:
        return True

    async def is_authentic(self, webhook: Request) -> bool:
        """Whether Retell signed a webhook request.

        Retell signs with one of the account's keys, which need not be the one that we use.
        """
        signature = webhook.headers.get(SIGNATURE_HEADER, "")
        if not 0 < len(signature) <= MAX_SIGNATURE_CHARS:
            return False
        body = (await webhook.body()).decode(errors="replace")
        key = self.settings.webhook_secret or self.settings.api_key
        return bool(verify(body, key, signature))  # type: ignore[no-untyped-call]

    def call_ended_in(self, webhook: object) -> object:
        ended = at_path(webhook, "event") in ("call_ended", "call_analyzed")
        return at_path(webhook, "call.call_id") if ended else None

    def refusal_in(self, error: Exception) -> VendorError | None:
        if not isinstance(error, retell.APIStatusError):
            return None
        said = at_path(error.body, "message") or error.body
        wait = error.response.headers.get("retry-after", "")
        return VendorError(self.settings, error.status_code, said, wait=wait)


def _moment(milliseconds: int | None) -> datetime | None:
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None
