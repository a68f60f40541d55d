"""What the vendors share: asking with patience, and judging and keeping a finished call."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from http import HTTPStatus
from json import JSONDecodeError
from typing import Any, ClassVar, Self, TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import Request

from offhook.calls.report import CallReport
from offhook.calls.transcript import Transcript
from offhook.calls.verdict import Verdict
from offhook.conversation.records.archive import Archive
from offhook.errors import InputError, PeerError, Unreachable
from offhook.integrations.hosted.notes import Checkpoints
from offhook.integrations.hosted.settings import VendorSettings
from offhook.integrations.tokens import is_among
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction
from offhook.verdict.formats.fields import Hints
from offhook.verdict.formats.record import read_record
from offhook.verdict.judge import judge
from offhook.verdict.report import report_of

RETRY_SECONDS = (1, 2, 4, 8)
LONGEST_RETRY_SECONDS = 60  # whatever Retry-After asks for
ANALYSIS_LAG = timedelta(minutes=5)  # a platform's claim of success follows the call's end
MAX_REASON_CHARS = 400
_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")

T = TypeVar("T")


class VendorError(PeerError):
    """A vendor answered with an error."""

    def __init__(
        self, vendor: VendorSettings, status: int, reason: object, code: str = "", wait: str = ""
    ) -> None:
        self.status, self.code = status, code
        said = str(reason).replace(vendor.api_key, "...")  # first, as a cut could halve the key
        self.reason = " ".join(said.split())[:MAX_REASON_CHARS]
        self.wait_seconds = min(int(wait), LONGEST_RETRY_SECONDS) if wait.isdecimal() else 0
        unknown = status == HTTPStatus.UNAUTHORIZED
        advice = f" Check `api_key` under [{vendor.name}]." if unknown else ""
        super().__init__(f"{vendor.title} answered {status}: {self.reason}{advice}")

    @property
    def may_pass(self) -> bool:
        busy = self.status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        return busy or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


class HostedCall(Struct, frozen=True, kw_only=True):
    """A call as its vendor's API gave it."""

    id: str
    record: dict[str, Any]
    started_at: datetime
    finished: bool
    """It is over, and the platform has made any claim that it is going to."""
    peer: str = ""
    seconds: float | None = None


class Account(ABC):
    """Our account with one vendor, whose module supplies what is abstract here."""

    timeout_error: ClassVar[type[Exception]]
    connection_error: ClassVar[type[Exception]]
    """What its SDK raises for each."""

    def __init__(self, runtime: Runtime, settings: VendorSettings) -> None:
        self.runtime, self.settings = runtime, settings
        self.archive = Archive(runtime.store, settings.owner)
        self.notes = Checkpoints(runtime.store, settings.owner)
        self.retention = timedelta(days=settings.retention_days)
        self._records = None
        if settings.records:
            from offhook.integrations.hosted.records import RecordChecker

            self._records = RecordChecker(
                settings.records, settings.zone, runtime.fetcher, self.notes
            )

    @classmethod
    @asynccontextmanager
    async def open(cls, runtime: Runtime, settings: VendorSettings) -> AsyncIterator[Self]:
        await Archive.open(runtime.store, settings.owner)
        await Checkpoints.migrate(runtime.store)
        account = cls(runtime, settings)
        try:
            await account.sweep()
            yield account
        finally:
            account.close()

    @abstractmethod
    async def get(self, call_id: str) -> HostedCall: ...

    @abstractmethod
    async def is_authentic(self, webhook: Request) -> bool: ...

    @abstractmethod
    def call_ended_in(self, webhook: object) -> object:
        """The id of the call that a webhook's body says is over. None for any other news."""

    @abstractmethod
    def refusal_in(self, error: Exception) -> VendorError | None:
        """The vendor's answer, if this is the SDK's error for one."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def takes_webhooks(self) -> bool:
        return self.settings.webhook_secret is not None

    def is_webhook_secret(self, given: str) -> bool:
        secret = self.settings.webhook_secret
        return secret is not None and is_among(given, [secret])

    async def judge(self, call_id: str) -> CallReport | None:
        """Fetch a call, judge it and store its report. None if it is not finished."""
        call = await self.get(checked_id(call_id))
        return await self.keep(call) if call.finished else None

    async def keep(self, call: HostedCall) -> CallReport:
        """Judge a call and store its report. The only news is a record that does not back it."""
        transcript, verdict = await asyncio.to_thread(self._judged, call)
        if self._records:
            verdict = await self._records.check(transcript, verdict)
        report = await asyncio.to_thread(
            report_of,
            transcript,
            verdict,
            started_at=call.started_at,
            peer=call.peer,
            leg=self.settings.name,
            seconds_on_line=call.seconds,
        )
        await self.archive.put_call(report, ended=False)
        if verdict.record not in (None, "found"):
            facts = {
                "id": call.id,
                "number": call.peer,
                "record": verdict.record,
                "verdict": verdict,
            }
            await self.runtime.store.run(lambda tx: self.archive.news.tell(tx, "record", **facts))
        return report

    async def sweep(self) -> None:
        before = await self.runtime.trusted_time.now() - self.retention

        async def work(tx: Transaction) -> None:
            await self.archive.forget(tx, before)
            await self.notes.forget(tx, before)

        await self.runtime.store.run(work)

    async def ask(self, request: Callable[[], object]) -> Any:
        """Make a request that is safe to repeat, and repeat it while the trouble may pass."""
        for seconds in RETRY_SECONDS:
            try:
                return await self.ask_once(request)
            except Unreachable:
                await asyncio.sleep(seconds)
            except VendorError as refusal:
                if not self.is_worth_repeating(refusal):
                    raise
                await asyncio.sleep(max(seconds, refusal.wait_seconds))
        return await self.ask_once(request)

    async def ask_once(self, request: Callable[[], object]) -> Any:
        """Make one request of the vendor's SDK.

        In a thread: one SDK can only block, and the others import for seconds at first use.
        """
        try:
            return await asyncio.to_thread(request)
        except self.timeout_error:
            raise self.unreachable("did not answer in time") from None
        except self.connection_error:
            raise self.unreachable("could not be reached") from None
        except JSONDecodeError:  # an SDK lets a proxy's error page through as this
            raise self.unreachable("sent something other than its API's JSON") from None
        except Exception as error:
            if refusal := self.refusal_in(error):
                raise refusal from None
            raise

    def is_worth_repeating(self, refusal: VendorError) -> bool:
        return refusal.may_pass

    def unreachable(self, why: str) -> Unreachable:
        return Unreachable(f"{self.settings.title} {why}.")

    def read(self, reply: object, shape: type[T]) -> T:
        try:
            return msgspec.convert(reply, shape, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.settings.title}'s reply cannot be read: {error}") from None

    def _judged(self, call: HostedCall) -> tuple[Transcript, Verdict]:
        ours = self.settings
        hints = Hints(
            claim=ours.claim, assume_complete=ours.assume_complete, goal=ours.goal, zone=ours.zone
        )
        transcript = read_record(call.record, hints)[0]
        return transcript, judge(transcript)


def checked_id(given: object) -> str:
    """Refuse an id that is not safe in a URL.

    An id goes into a URL's path, where Vapi's SDK does not quote it.
    """
    if not (isinstance(given, str) and _ID.fullmatch(given.strip())):
        raise InputError("An id is made of letters, digits, - and _.")
    return given.strip()


def is_analysed(analysis: object, ended_at: datetime) -> bool:
    """Whether a call's analysis has come, or has been waited for long enough.

    An assistant can be set to make no analysis, so one is not waited for for ever.
    """
    return bool(analysis) or clock.now() - ended_at > ANALYSIS_LAG
