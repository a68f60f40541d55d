"""Whose each reference is, and how much strangers and each delegation have used."""

import secrets
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Literal

import msgspec

from offhook.business.atep.sessions import Grant
from offhook.business.desk import Quoted
from offhook.business.settings import BusinessSettings
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import Money
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

REFERENCE_ALPHABET = "2346789ACDEFHJKMNPRTUVWXY"  # none that is easily misread
REFERENCE_LENGTH = 8

BY_VOICE = "voice"
"""Stands for the platform of a caller who has none. The principal's id is the calling number."""
WITHHELD = "withheld"

Quota = Literal["holds", "bookings", "messages"]


class _Pool(IntEnum):
    """Those who share a quota."""

    TRUSTED = 0
    STRANGERS = 1
    VOICE = 2


def new_reference() -> str:
    """Never with "AM" or "PM" in it, since a recognizer may write "7 A M" as the time "7 AM"."""
    reference = "".join(secrets.choice(REFERENCE_ALPHABET) for _ in range(REFERENCE_LENGTH))
    return new_reference() if "AM" in reference or "PM" in reference else reference


class Quotas:
    def __init__(self, store: Store, business: str, settings: BusinessSettings) -> None:
        self._store, self._business, self._settings = store, business, settings

    async def add(
        self,
        tx: Transaction,
        reference: str,
        principal: DelegatingPrincipal,
        quota: Quota,
        until: datetime,
        quoted: Quoted | None = None,
    ) -> None:
        """Make a reference the principal's. A stranger's counts against `quota` until `until`."""
        await self.check_room(tx, principal, quota, reference)
        await tx.execute(
            "INSERT INTO business_claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (business, reference)"
            " DO UPDATE SET kind = excluded.kind, until = excluded.until",
            *(self._business, reference, principal.platform, principal.id),
            *(quota, int(self._pool(principal)), until.timestamp()),
            quoted and msgspec.json.encode(quoted),
        )

    def _pool(self, principal: DelegatingPrincipal) -> _Pool:
        if principal.platform == BY_VOICE:
            return _Pool.STRANGERS if principal.id == WITHHELD else _Pool.VOICE
        return _Pool.TRUSTED if self._settings.trusts(principal.platform) else _Pool.STRANGERS

    async def check_room(
        self, tx: Transaction, principal: DelegatingPrincipal, quota: Quota, besides: str = ""
    ) -> None:
        settings, pool = self._settings, self._pool(principal)
        if pool is _Pool.TRUSTED:
            return
        await tx.lock(f"quota {self._business}")
        used = await tx.all(
            "SELECT principal FROM business_claims WHERE business = ? AND stranger = ? AND kind = ?"
            " AND until > ? AND reference <> ?",
            *(self._business, int(pool), quota, clock.timestamp(), besides),
        )
        by_voice, most = pool is _Pool.VOICE, getattr(settings, f"stranger_{quota}")
        if by_voice and quota == "bookings":
            most = settings.voice_bookings
        theirs = sum(who == principal.id for (who,) in used)
        if len(used) >= most or (by_voice and theirs >= settings.voice_per_number):
            raise AtepError("needs_human", "A person here must take this request.")

    async def count_until(self, tx: Transaction, reference: str, until: datetime) -> None:
        """For a booking that has moved. Give `now` for one that is gone."""
        await tx.execute(
            "UPDATE business_claims SET until = ? WHERE business = ? AND reference = ?",
            *(until.timestamp(), self._business, reference),
        )

    async def begin_change(self, tx: Transaction, reference: str) -> None:
        """One at a time, or a commit that is tried again could be refused after it was made."""
        if not await tx.execute(
            "INSERT INTO business_settling VALUES (?, ?) ON CONFLICT DO NOTHING",
            *(self._business, reference),
        ):
            raise AtepError("not_available", "Another change to that booking is under way.")

    async def end_change(self, tx: Transaction, reference: str) -> None:
        await tx.execute(
            "DELETE FROM business_settling WHERE business = ? AND reference = ?",
            *(self._business, reference),
        )

    async def drop_hold(self, reference: str) -> None:
        await self._store.execute(
            "DELETE FROM business_claims WHERE business = ? AND reference = ? AND kind = 'holds'",
            *(self._business, reference),
        )

    async def owns(self, principal: DelegatingPrincipal, reference: str) -> bool:
        return await self._find(principal, reference) is not None

    async def platforms(self, references: Collection[str]) -> dict[str, str]:
        """The card URL, or `BY_VOICE`, through which each was made. Staff's own have none."""
        if not references:
            return {}
        rows = await self._store.all(
            "SELECT reference, platform FROM business_claims"
            f" WHERE business = ? AND reference IN ({', '.join('?' * len(references))})",
            *(self._business, *references),
        )
        return dict(rows)

    async def quoted(self, principal: DelegatingPrincipal, reference: str) -> Quoted | None:
        """The quote that this principal was given, until it is accepted."""
        row = await self._find(principal, reference)
        return msgspec.json.decode(row[0], type=Quoted) if row and row[0] else None

    async def take_offer(self, tx: Transaction, reference: str) -> bool:
        return bool(
            await tx.execute(
                "UPDATE business_claims SET offer = NULL"
                " WHERE business = ? AND reference = ? AND offer IS NOT NULL",
                *(self._business, reference),
            )
        )

    async def _find(
        self, principal: DelegatingPrincipal, reference: str
    ) -> tuple[bytes | None] | None:
        return await self._store.one(
            "SELECT offer FROM business_claims"
            " WHERE business = ? AND reference = ? AND platform = ? AND principal = ?",
            *(self._business, reference, principal.platform, principal.id),
        )

    async def check_caps(
        self, tx: Transaction, grant: Grant, bookings: int, cost: Money | None
    ) -> None:
        """Caps count per delegation, across sessions."""
        made, spent = await tx.one(
            "SELECT bookings, spent FROM business_spending WHERE business = ? AND delegation = ?",
            *(self._business, grant.key),
        ) or (0, 0.0)
        if bookings:
            grant.delegation.check_bookings(made)
        grant.delegation.check_spend(cost, spent)

    async def spend(self, tx: Transaction, grant: Grant, bookings: int, cost: Money | None) -> None:
        await tx.lock(f"spending {grant.key}")
        await self.check_caps(tx, grant, bookings, cost)
        await self._add_spending(tx, grant, bookings, cost.amount if cost else 0.0)

    async def refund(
        self, tx: Transaction, grant: Grant, bookings: int, cost: Money | None
    ) -> None:
        await self._add_spending(tx, grant, -bookings, -cost.amount if cost else 0.0)

    async def _add_spending(
        self, tx: Transaction, grant: Grant, bookings: int, amount: float
    ) -> None:
        await tx.execute(
            "INSERT INTO business_spending VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (business, delegation)"
            " DO UPDATE SET bookings = business_spending.bookings + excluded.bookings,"
            " spent = business_spending.spent + excluded.spent",
            *(self._business, grant.key, bookings, amount, grant.delegation.expires.timestamp()),
        )

    async def sweep(self, tx: Transaction, retention: timedelta) -> None:
        now = clock.now()
        await tx.execute(
            "DELETE FROM business_claims WHERE business = ?"
            " AND (until < ? OR (kind = 'holds' AND until < ?))",
            *(self._business, (now - retention).timestamp(), (now - timedelta(days=1)).timestamp()),
        )
        await tx.execute(
            "DELETE FROM business_spending WHERE business = ? AND keep_until < ?",
            *(self._business, now.timestamp()),
        )
