"""A number's life in the registry: verified, verified again within 90 days, removed (ATEP 4.4)."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from offhook.errors import Unreachable, UsageError, VerificationError
from offhook.identity.finder import CardFinder
from offhook.protocols.atep.card import WELL_KNOWN_PATH, SignedCard, is_hosted_by, origin
from offhook.protocols.atep.registry import Registration, Verification
from offhook.protocols.atep.values import MAX_TEXT_CHARS
from offhook.registry import admission, entries
from offhook.registry.admission import RegistrationRefused
from offhook.registry.settings import RegistrySettings
from offhook.registry.verifier import NoAgent, Verifier
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

log = logging.getLogger(__name__)

RECHECK_AFTER = timedelta(days=80)
RETRY_AFTER = timedelta(days=3)
"""Long enough to outlast a weekend's outage, and still inside the 90 days."""
FAILURES_TO_REMOVE = 2
CARD_CHECK_GAP = timedelta(hours=1)
"""A card that keeps expiring in moments cannot keep us fetching."""

_VERIFY, _RECHECK = "registry verify", "registry recheck"


class Verifications:
    def __init__(
        self, runtime: Runtime, settings: RegistrySettings, finder: CardFinder, verifier: Verifier
    ) -> None:
        self._store, self._jobs, self._settings = runtime.store, runtime.jobs, settings
        self._trusted_time = runtime.trusted_time
        self._finder, self._verifier = finder, verifier
        runtime.jobs.handle(_VERIFY, self._verify)
        runtime.jobs.handle(_RECHECK, self._recheck)

    async def start(self, asked: Registration) -> str:
        """Start verifying a number, and return the id. An unfit card is refused before any call."""
        admission.check_applicant(self._settings, asked)
        try:
            await self._verifier.card_for(asked.number, asked.card)
        except VerificationError as problem:
            raise RegistrationRefused(422, str(problem)) from None

        async def work(tx: Transaction) -> str:
            verification, new = await admission.admit(tx, self._settings, asked)
            if new:
                await self._jobs.enqueue(tx, _VERIFY, {"id": verification})
            return verification

        return await self._store.run(work)

    async def status(self, verification: str) -> Verification | None:
        row = await self._store.one(
            "SELECT status, reason FROM registry_verifications WHERE id = ?", verification
        )
        return Verification(*row) if row else None

    async def _verify(self, job: dict[str, Any]) -> None:
        row = await self._store.run(
            lambda tx: tx.one(
                "UPDATE registry_verifications SET dialled = dialled + 1"
                " WHERE id = ? AND status = 'pending' RETURNING number, card, dialled",
                job["id"],
            )
        )
        if row is None:
            return
        number, card, attempt = row
        reason, stranger = None, False
        try:
            if attempt > 1:  # a job may run twice, but one request pays for one call
                raise NoAgent("The registry was interrupted. Ask again.")
            await self._call_and_list(number, await self._verifier.card_for(number, card))
        except VerificationError as problem:
            reason, stranger = str(problem)[:MAX_TEXT_CHARS], isinstance(problem, NoAgent)
        except UsageError as problem:
            log.error("the registry cannot place calls: %s", problem)
            reason = "The registry's phone cannot call that number. Tell its operator."
        await self._store.execute(
            "UPDATE registry_verifications SET status = ?, reason = ?, stranger = ? WHERE id = ?",
            *("failed" if reason else "verified", reason, int(stranger), job["id"]),
        )

    async def _call_and_list(self, number: str, found: SignedCard) -> None:
        proven = await self._verifier.call(number, found)
        host = await self._platform_of(found)

        async def work(tx: Transaction) -> None:
            await tx.lock(f"registry number {number}")
            live = await entries.number(tx, number)
            if live and not proven and (live.proven or live.card != found.url):
                raise VerificationError(
                    "The number is listed already, and a binding with no proof may be relayed."
                )
            code = await entries.put_platform(tx, host, entries.ENTRY_LIFETIME) if host else None
            await entries.put_number(tx, number, found, proven, code)
            await self._schedule(tx, number, min(clock.now() + RECHECK_AFTER, found.card.expires))

        await self._store.run(work)

    async def _platform_of(self, found: SignedCard) -> SignedCard | None:
        """The platform that hosts a card: it has the well-known path, and the same key (4.1)."""
        with suppress(Unreachable, VerificationError):
            host = await self._finder.by_url(origin(found.url) + WELL_KNOWN_PATH)
            if host.card.party.kind == "platform" and is_hosted_by(found, host):
                return host
        return None

    async def _recheck(self, job: dict[str, Any]) -> None:
        """Due when the number must be called again, or sooner if its card was to expire."""
        number = job["number"]
        row = await self._store.one(
            "SELECT card, verified_at FROM registry_numbers WHERE number = ?", number
        )
        if row is None:
            return
        card, stamp = row
        verified_at = datetime.fromtimestamp(stamp, UTC)
        try:
            found = await self._verifier.card_for(number, card)
            if clock.now() >= verified_at + RECHECK_AFTER:
                await self._call_and_list(number, found)
            else:
                await self._store.run(lambda tx: self._renew(tx, number, verified_at, found))
        except VerificationError:
            if clock.now() - await self._trusted_time.now() > RETRY_AFTER:  # our clock may be why
                await self._store.run(
                    lambda tx: self._schedule(tx, number, clock.now() + RETRY_AFTER)
                )
            else:
                await self._store.run(lambda tx: self._count_failure(tx, number, stamp))

    async def _renew(
        self, tx: Transaction, number: str, verified_at: datetime, found: SignedCard
    ) -> None:
        await tx.execute(
            "UPDATE registry_numbers SET live_until = ?, failures = 0"
            " WHERE number = ? AND card = ?",
            *(entries.live_until(verified_at, found).timestamp(), number, found.url),
        )
        await self._schedule(tx, number, min(verified_at + RECHECK_AFTER, found.card.expires))

    async def _count_failure(self, tx: Transaction, number: str, verified_at: float) -> None:
        row = await tx.one(
            "UPDATE registry_numbers SET failures = failures + 1"
            " WHERE number = ? AND verified_at = ? RETURNING failures",
            *(number, verified_at),
        )
        if row and row[0] >= FAILURES_TO_REMOVE:
            await entries.remove_number(tx, number)
        elif row:
            await self._schedule(tx, number, clock.now() + RETRY_AFTER)

    async def _schedule(self, tx: Transaction, number: str, at: datetime) -> None:
        at = max(at, clock.now() + CARD_CHECK_GAP)
        await self._jobs.enqueue(tx, _RECHECK, {"number": number}, at, key=number)
