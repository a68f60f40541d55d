"""The platforms that a business has asked not to call (ATEP 7.4), by registrable domain."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from offhook.errors import UsageError
from offhook.runtime import clock
from offhook.runtime.net.addresses import registrable_domain
from offhook.runtime.store import Store, Transaction


def typed_domain(typed: str) -> str:
    url = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*\.[a-z][\w-]*\.?|[0-9]{1,3}(\.[0-9]{1,3}){3}", host):
        raise UsageError("ATEP refuses a platform, not a number. Give its domain or card URL.")
    return registrable_domain(host)


class DoNotCall:
    """The list of refused platforms. Each is given by its domain or its card's URL."""

    def __init__(self, store: Store, business: str, days: int) -> None:
        self._store, self._business, self._period = store, business, timedelta(days=days)

    async def add(self, platform: str) -> datetime:
        """Refuse its sessions for the period in our card, and return when that ends."""
        until = (clock.now() + self._period).replace(microsecond=0)
        await self._store.execute(
            "INSERT INTO business_do_not_call VALUES (?, ?, ?)"
            " ON CONFLICT (business, domain) DO UPDATE SET until = excluded.until",
            *(self._business, registrable_domain(platform), until.timestamp()),
        )
        return until

    async def remove(self, platform: str) -> bool:
        return bool(
            await self._store.execute(
                "DELETE FROM business_do_not_call WHERE business = ? AND domain = ?",
                *(self._business, registrable_domain(platform)),
            )
        )

    async def until(self, platform: str) -> datetime | None:
        domain = registrable_domain(platform)
        return (await self._read("AND domain = ?", domain)).get(domain)

    async def all(self) -> dict[str, datetime]:
        return await self._read("ORDER BY domain")

    async def sweep(self, tx: Transaction, now: datetime) -> None:
        await tx.execute(
            "DELETE FROM business_do_not_call WHERE business = ? AND until < ?",
            *(self._business, now.timestamp()),
        )

    async def _read(self, more: str, *args: str) -> dict[str, datetime]:
        rows = await self._store.all(
            "SELECT domain, until FROM business_do_not_call"
            f" WHERE business = ? AND until > ? {more}",
            *(self._business, clock.timestamp(), *args),
        )
        return {domain: datetime.fromtimestamp(until, UTC) for domain, until in rows}
