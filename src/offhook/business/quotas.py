"""Whose each reference is, and how much strangers and each delegation have used."""

import logging
import secrets
import statistics
from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import IntEnum
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import msgspec

from offhook.business.atep.sessions import Grant
from offhook.business.desk import Quoted
from offhook.business.settings import BusinessSettings
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.values import Money
from offhook.runtime import clock
from offhook.runtime.limits import Rate, RateWindow
from offhook.runtime.net.addresses import registrable_domain
from offhook.runtime.store import Store, Transaction

log = logging.getLogger(__name__)

LOGGED = Rate(1, 60)
"""How often a full quota is logged."""

REFERENCE_ALPHABET = "2346789ACDEFHJKMNPRTUVWXY"  # none that is easily misread
REFERENCE_LENGTH = 8

BY_VOICE = "voice"
"""Stands for the platform of a caller who has none. The principal's id is the calling number."""
WITHHELD = "withheld"

_DAY = 24 * 60
_IN_USE = "FROM business_claims WHERE business = ? AND stranger = ? AND kind = ? AND until > ?"

Quota = Literal["holds", "bookings", "messages"]


class _Pool(IntEnum):
    """Those who share a quota."""

    TRUSTED = 0
    STRANGERS = 1
    VOICE = 2


def new_reference() -> str:
    """A random booking reference.

    Never with "AM" or "PM" in it, since a recognizer may write "7 A M" as the time "7 AM".
    """
    reference = "".join(secrets.choice(REFERENCE_ALPHABET) for _ in range(REFERENCE_LENGTH))
    return new_reference() if "AM" in reference or "PM" in reference else reference


def weekly_appointments(settings: BusinessSettings) -> int:
    """About how many appointments the calendar holds in a week."""
    desk = settings.desk
    spans = [span for day in (desk.card_hours().weekly or {}).values() for span in day]
    minutes = sum((_minute(end) - _minute(start)) % _DAY or _DAY for start, end in spans)
    usual = statistics.median([service.minutes for service in desk.offered()] or [60])
    return int(minutes / usual * (len(desk.providers or desk.tables) or 1))


def _minute(time: str) -> int:
    return int(time[:2]) * 60 + int(time[3:])


class _Limit(NamedTuple):
    setting: str
    most: int
    each_domain: int | None = None
    """So that one platform cannot use up what all share."""


def _limits(settings: BusinessSettings) -> dict[tuple[_Pool, Quota], _Limit]:
    week = weekly_appointments(settings)

    def limit(setting: str, default: int, each_domain: int | None = None) -> _Limit:
        given = getattr(settings, setting)
        return _Limit(setting, default, each_domain) if given is None else _Limit(setting, given)

    holds = limit("stranger_holds", max(10, week // 20))
    messages = _Limit("stranger_messages", settings.stranger_messages)
    share = max(25, week)
    return {
        (_Pool.STRANGERS, "holds"): holds,
        (_Pool.STRANGERS, "bookings"): limit("stranger_bookings", 2 * share, share),
        (_Pool.STRANGERS, "messages"): messages,
        (_Pool.VOICE, "holds"): holds,
        (_Pool.VOICE, "bookings"): limit("voice_bookings", max(500, 8 * week)),
        (_Pool.VOICE, "messages"): messages,
    }


class Quotas:
    def __init__(self, store: Store, business: str, settings: BusinessSettings) -> None:
        self._store, self._business = store, business
        self._logging = RateWindow(LOGGED)
        self.follow(settings)

    def follow(self, settings: BusinessSettings) -> None:
        """Scale the quotas to these settings, as after a change to the calendar."""
        self._settings, self._limits = settings, _limits(settings)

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
        """Raise `needs_human` if the principal may have no more of them."""
        pool = self._pool(principal)
        if pool is _Pool.TRUSTED:
            return
        await tx.lock(f"quota {self._business}")
        used, limit = await self._used(tx, pool, quota, besides), self._limits[pool, quota]
        if pool is _Pool.VOICE:
            theirs, each = used[principal.id], self._settings.voice_per_number
        else:
            theirs, each = used[_domain(principal.platform)], limit.each_domain or limit.most
        if used.total() >= limit.most:
            why = _all_used(pool, quota, limit)
        elif theirs < each:
            return
        elif pool is _Pool.VOICE:
            why = f"One number has {theirs} {quota}, which is all that `voice_per_number` allows."
        else:
            why = _share_used(_domain(principal.platform), theirs, limit)
        if not self._logging.take():
            log.warning("A request to %s went to a person. %s", self._business, why)
        raise AtepError("needs_human", f"You have reached our quota of {quota}: ask for a person.")

    async def warnings(self) -> list[str]:
        """Each quota that is now sending callers to a person. One of 0 is meant to."""
        found = []
        for (pool, quota), limit in self._limits.items():
            used = await self._store.read(partial(self._used, pool=pool, quota=quota))
            if 0 < limit.most <= used.total():
                found.append(_all_used(pool, quota, limit))
            elif most := limit.each_domain:
                found += [_share_used(who, n, limit) for who, n in used.items() if n >= most]
        return found

    async def _used(
        self, tx: Transaction, pool: _Pool, quota: Quota, besides: str = ""
    ) -> Counter[str]:
        """How many each calling number has, or each platform's domain."""
        by_voice, used = pool is _Pool.VOICE, Counter[str]()
        for who, count in await tx.all(
            f"SELECT {'principal' if by_voice else 'platform'}, COUNT(*) {_IN_USE}"
            " AND reference <> ? GROUP BY 1",
            *(self._business, int(pool), quota, clock.timestamp(), besides),
        ):
            used[who if by_voice else _domain(who)] += count
        return used

    async def count_until(self, tx: Transaction, reference: str, until: datetime) -> None:
        """Change until when a booking counts, as it has moved. Give `now` for one that is gone."""
        await tx.execute(
            "UPDATE business_claims SET until = ? WHERE business = ? AND reference = ?",
            *(until.timestamp(), self._business, reference),
        )

    async def begin_change(self, tx: Transaction, reference: str) -> None:
        """Lock a booking for one change.

        With two at once, a commit that is tried again could be refused after it was made.
        """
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
        """Refuse what would pass a delegation's caps, which count across sessions."""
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

    async def sweep(self, tx: Transaction, now: datetime, retention: timedelta) -> None:
        await tx.execute(
            "DELETE FROM business_claims WHERE business = ?"
            " AND (until < ? OR (kind = 'holds' AND until < ?))",
            *(self._business, (now - retention).timestamp(), (now - timedelta(days=1)).timestamp()),
        )
        await tx.execute(
            "DELETE FROM business_spending WHERE business = ? AND keep_until < ?",
            *(self._business, now.timestamp()),
        )


@lru_cache(maxsize=4096)
def _domain(platform: str) -> str:
    return "Callers who show no number" if platform == BY_VOICE else registrable_domain(platform)


def _all_used(pool: _Pool, quota: Quota, limit: _Limit) -> str:
    who = "Callers by voice" if pool is _Pool.VOICE else "Platforms that are not `trusted`"
    return (
        f"{who} have used their quota of {limit.most} {quota}, so more go to a person. "
        f"Raise `{limit.setting}` to take more."
    )


def _share_used(domain: str, count: int, limit: _Limit) -> str:
    return (
        f"{domain}: {count} upcoming bookings, which is half of the strangers' quota, so more go "
        f"to a person. Add it to `trusted`, or set `{limit.setting}`."
    )
