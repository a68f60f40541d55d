"""CALL-E's v2 API, through `calle-ai`."""

import asyncio
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.requests import Request

from offhook.calls.events import Event
from offhook.calls.report import CallReport
from offhook.calls.transcript import Turn
from offhook.errors import InputError, PeerError, Unreachable, UsageError, needs_extra
from offhook.integrations.hosted.account import Account, HostedCall, VendorError
from offhook.integrations.hosted.calle_task import Attempt, CalleTask, fingerprint
from offhook.integrations.hosted.settings import VendorSettings
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.verdict.formats.fields import Hints, at_path
from offhook.verdict.formats.record import read_record
from offhook.verdict.report import events_of

with needs_extra("calle", "CALL-E"):
    import calle

POLL_SECONDS = 1
EVENTS_PAGE_SIZE = 100
LINE_POLL_SECONDS = 15
LINE_WAIT_SECONDS = 15 * 60
LONGEST_CALL = timedelta(hours=2)
_NO_FREE_LINE = ("account_concurrency_exceeded", "account_concurrency_unavailable")
_NOT_PLACED = (HTTPStatus.BAD_REQUEST, HTTPStatus.PAYMENT_REQUIRED, HTTPStatus.UNPROCESSABLE_ENTITY)
_ENDINGS = ("call.completed", "call.failed", "call.canceled")
_RUN_AGAIN = "Run the same command again: it picks that call up, and does not dial twice."


class _Made(Struct):
    id: str


class _Call(_Made):
    created_at: Annotated[datetime, Meta(tz=True)]
    result_status: str
    phone: str | None = None


class _Page(Struct):
    data: list[dict[str, Any]]
    next_cursor: str | None = None


def _ignore(_: object) -> None: ...


def _turns(events: dict[str, Any]) -> tuple[Turn, ...]:
    """An event's details have no promised shape. The stored transcript can do without them."""
    try:
        return read_record({"events": list(events.values())}, Hints())[0].turns
    except InputError:
        return ()


class Calle(Account):
    timeout_error = calle.CalleTimeoutError
    connection_error = calle.CalleConnectionError

    def __init__(self, runtime: Runtime, settings: VendorSettings) -> None:
        super().__init__(runtime, settings)
        self._sdk = calle.CalleClient(
            api_key=settings.api_key, base_url=settings.api_url, timeout=settings.timeout_seconds
        )

    def close(self) -> None:
        self._sdk.close()

    async def call(
        self,
        task: CalleTask,
        *,
        on_event: Callable[[Event], None] = _ignore,
        on_status: Callable[[str], None] = _ignore,
    ) -> CallReport:
        """Place a call, follow it, and judge and store it. This dials without asking.

        If the same task was cut short before its verdict, that call is picked up instead.
        """
        note = fingerprint(task)
        attempt = await self.notes.load(note, Attempt)
        picked_up = attempt is not None
        if attempt is None:
            attempt = Attempt()
            await self.notes.save(note, attempt)
        elif attempt.call_id:
            on_status("The last call for this task was not followed to its end. Picking it up.")
        try:
            call_id = attempt.call_id or await self._place(task.request(attempt), on_status)
            await self.notes.save(note, replace(attempt, call_id=call_id))
            on_status(f"CALL-E's id for the call is {call_id}.")
            report = await self.keep(await self._follow(call_id, on_event))
        except (VendorError, Unreachable) as error:
            if isinstance(error, Unreachable) or error.may_pass:
                raise Unreachable(f"{error} The call may have been placed. {_RUN_AGAIN}") from None
            placed = (await self.notes.load(note, Attempt) or attempt).call_id
            if error.status in ((HTTPStatus.NOT_FOUND,) if placed else _NOT_PLACED):
                await self.notes.drop(note)
            raise
        await self.notes.drop(note)
        if picked_up and clock.now() - report.started_at > LONGEST_CALL:
            # Whoever runs a task again tomorrow may want a new call, and this is not its result.
            raise UsageError(
                f"That call, of {report.started_at:%Y-%m-%d %H:%M %Z}, is {report.label}. "
                "Nothing was dialled now. To place a new call, run the command again."
            )
        return report

    async def _place(self, request: dict[str, Any], on_status: Callable[[str], None]) -> str:
        create = partial(self._sdk.calls.create, **request, idempotency_key=fingerprint(request))
        for waited in range(0, LINE_WAIT_SECONDS, LINE_POLL_SECONDS):
            try:
                return self.read(await self.ask(create), _Made).id
            except VendorError as refusal:
                if refusal.code not in _NO_FREE_LINE:
                    raise
            if not waited:
                on_status("All of the account's lines are in use. Waiting for one.")
            await asyncio.sleep(LINE_POLL_SECONDS)
        raise PeerError(f"None of CALL-E's lines came free in {LINE_WAIT_SECONDS // 60} minutes.")

    async def _follow(self, call_id: str, on_event: Callable[[Event], None]) -> HostedCall:
        events: dict[str, Any] = {}
        shown = 0
        deadline = clock.now() + LONGEST_CALL
        while clock.now() < deadline:
            call = await self._get(call_id, events)
            turns = _turns(events)
            # The last turn is still growing.
            told = list(events_of(turns if call.finished else turns[:-1]))
            for event in told[shown:]:
                on_event(event)
            shown = max(shown, len(told))
            if call.finished:
                return call
            await asyncio.sleep(POLL_SECONDS)
        raise self.unreachable(f"has no result after {LONGEST_CALL}")

    async def get(self, call_id: str) -> HostedCall:
        return await self._get(call_id, {})

    async def _get(self, call_id: str, events: dict[str, Any]) -> HostedCall:
        """The call first: if it is finished, the events that are read after it are all there."""
        record = await self.ask(partial(self._sdk.calls.get, call_id))
        call = self.read(record, _Call)
        await self._add_events(call_id, events)
        return HostedCall(
            id=call.id,
            record={**record, "events": list(events.values()) if _turns(events) else []},
            started_at=call.created_at,
            finished=call.result_status != "pending",  # which can be after `status` is completed
            peer=call.phone or "",
        )

    async def _add_events(self, call_id: str, events: dict[str, Any]) -> None:
        """The last event's id is a cursor, even after a page that named no next one."""
        cursor = next(reversed(events), None)
        while True:
            request = partial(
                self._sdk.calls.list_events, call_id, cursor=cursor, limit=EVENTS_PAGE_SIZE
            )
            page, known = self.read(await self.ask(request), _Page), len(events)
            events.update((self.read(event, _Made).id, event) for event in page.data)
            if page.next_cursor is None or len(events) == known:
                return
            cursor = page.next_cursor

    async def is_authentic(self, webhook: Request) -> bool:
        """Whether a webhook request has our secret.

        CALL-E signs nothing and sends no header of ours, so the secret is in the URL.
        """
        return self.is_webhook_secret(webhook.query_params.get("secret", ""))

    def call_ended_in(self, webhook: object) -> object:
        return at_path(webhook, "data.id") if at_path(webhook, "type") in _ENDINGS else None

    def is_worth_repeating(self, refusal: VendorError) -> bool:
        return refusal.may_pass and refusal.code not in _NO_FREE_LINE

    def refusal_in(self, error: Exception) -> VendorError | None:
        if not isinstance(error, calle.CalleAPIError):
            return None
        missing = error.details.get("missing_inputs")
        said = f"{error} ({error.code})" + (f" Missing: {missing}" if missing else "")
        return VendorError(self.settings, error.status_code, said, error.code)
