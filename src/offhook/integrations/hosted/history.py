"""Judging every call since a date, for the vendors that can list theirs."""

from abc import abstractmethod
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from http import HTTPStatus

from msgspec import Struct

from offhook.calls.report import CallReport
from offhook.errors import InputError, UsageError
from offhook.integrations.hosted.account import Account, HostedCall, VendorError
from offhook.runtime import clock

PAGE_SIZE = 100
CLOCK_SKEW = timedelta(minutes=5)  # ours may be ahead of theirs, so fetches overlap by this
PLAN_STEP = timedelta(hours=6)
_NOTE = "fetch"


class ListedCall(Struct, frozen=True):
    id: str
    at: datetime
    call: HostedCall | None = None
    """None where the listing leaves the transcript out."""


class Unjudged(Struct, frozen=True):
    id: str
    problem: str | None = None
    """None if it is only not finished, in which case the next fetch looks again."""


class _Progress(Struct):
    """A fetch walks back from `began` to `since`, and has got as far as `reached`."""

    since: datetime
    began: datetime
    reached: datetime | None
    """None once it is complete."""
    unfinished: set[str]


class History(Account):
    @abstractmethod
    def listing(self, since: datetime, until: datetime) -> AsyncIterator[ListedCall]:
        """The calls between two times, both included, newest first."""

    @abstractmethod
    async def listen_first(self, agent_id: str) -> str:
        """Have an agent wait for the other side's greeting. Says what was changed."""

    def plan_keeps(self, refusal: VendorError) -> timedelta | None:
        """How long the account's plan keeps calls, if it was refused for asking past that."""
        return None

    async def fetch(self, since: datetime | None = None) -> AsyncIterator[CallReport | Unjudged]:
        """Judge and store each call since a time, or since the last fetch.

        One that was cut short carries on, unless it is given another `since`.
        """
        progress = await self.notes.load(_NOTE, _Progress)
        unfinished = progress.unfinished if progress else set()
        seen: set[str] = set()
        if progress and progress.reached and since in (None, progress.since):
            async for result in self._walk(progress, seen):
                yield result
            since = None
        now = clock.now()
        progress = _Progress(self._start(since, progress), now, now + CLOCK_SKEW, unfinished)
        await self.notes.save(_NOTE, progress)
        async for result in self._walk(progress, seen):
            yield result
        for call_id in sorted(unfinished - seen):
            result = await self._settle(call_id, None, unfinished)
            await self.notes.save(_NOTE, progress)
            yield result

    def _start(self, since: datetime | None, last: _Progress | None) -> datetime:
        if since is None:
            if last is None:
                raise UsageError("Say where the first fetch starts, as in --since 2030-03-14.")
            return last.began - CLOCK_SKEW
        if since > clock.now():
            raise UsageError(f"{since:%Y-%m-%d %H:%M} is in the future.")
        if since < clock.now() - self.retention:
            raise UsageError(
                f"Calls are kept for {self.retention.days} days, so those since {since:%Y-%m-%d} "
                f"would be deleted again. Raise `retention_days` under [{self.settings.name}]."
            )
        return since

    async def _walk(
        self, progress: _Progress, seen: set[str]
    ) -> AsyncIterator[CallReport | Unjudged]:
        since, too_old = progress.since, None
        while progress.reached and since <= progress.reached:
            try:
                async for listed in self.listing(since, progress.reached):
                    if listed.id not in seen:
                        seen.add(listed.id)
                        result = await self._settle(listed.id, listed.call, progress.unfinished)
                        progress.reached = listed.at
                        await self.notes.save(_NOTE, progress)
                        yield result
                break
            except VendorError as refusal:
                if (kept := self.plan_keeps(refusal)) is None:
                    raise
                # Refused again, the plan counts its days otherwise than we do.
                step = since + PLAN_STEP if too_old else since
                since, too_old = max(step, clock.now() - kept + CLOCK_SKEW), refusal
        progress.reached = None
        await self.notes.save(_NOTE, progress)
        if too_old:
            yield Unjudged(f"Calls before {since:%Y-%m-%d %H:%M} UTC", str(too_old))

    async def _settle(
        self, call_id: str, call: HostedCall | None, unfinished: set[str]
    ) -> CallReport | Unjudged:
        """A call that cannot be read, or has been deleted, must not hold up the rest."""
        result: CallReport | Unjudged
        try:
            call = call or await self.get(call_id)
            if not call.finished:
                unfinished.add(call_id)
                return Unjudged(call_id)
            result = await self.keep(call)
        except (InputError, VendorError) as error:
            if isinstance(error, VendorError) and not self._is_gone(error):
                raise
            result = Unjudged(call_id, str(error))
        unfinished.discard(call_id)
        return result

    def _is_gone(self, refusal: VendorError) -> bool:
        deleted = refusal.status in (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)
        return deleted or self.plan_keeps(refusal) is not None
