"""Proof that a domain's owner wants a line: a challenge, shown on the web or in DNS.

A challenge stays published for as long as the line lives, and `/register/verify` names only the
domain. So each challenge proves once: it is a MAC over the one before it. Being derived, pending
challenges take no room, and asking for one cannot disturb anyone else's.
"""

import asyncio
import hmac
from http import HTTPStatus
from typing import Any

from offhook.errors import Unreachable
from offhook.protocols.signing import b64url
from offhook.protocols.switchboard import encode
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction
from offhook.switchboard.accounts.lines import Lines, StoredLine, locked, set_state
from offhook.switchboard.settings import DAY, KIB, Limits

_RECHECK = "switchboard.recheck"
_CHALLENGE_BYTES = 24
_MAX_FILE_BYTES = 16 * KIB


def places(domain: str) -> dict[str, str]:
    return {"well_known": f"https://{domain}/.well-known/agent-line", "dns": f"_agentline.{domain}"}


class Proofs:
    def __init__(self, runtime: Runtime, lines: Lines, key: bytes, limits: Limits) -> None:
        self._runtime, self._lines, self._key, self._limits = runtime, lines, key, limits
        runtime.jobs.handle(_RECHECK, self._recheck)

    def challenges(self, domain: str, former: StoredLine | None, claim: str) -> list[str]:
        """The challenges that would prove the domain now, today's first."""
        today, last = int(clock.timestamp() // DAY), former.challenge if former else ""
        days = range(today, today - self._limits.challenge_days - 1, -1)
        macs = (
            hmac.digest(self._key, encode([domain, last, claim, day]), "sha256") for day in days
        )
        return [f"sb-{b64url(mac[:_CHALLENGE_BYTES])}" for mac in macs]

    async def shown(self, domain: str) -> set[str]:
        """Every word that the domain publishes as proof, on the web or in DNS."""
        where = places(domain)
        found = await asyncio.gather(self._file(where["well_known"]), self._records(where["dns"]))
        return {word.strip("\"'") for text in found for word in text.split()}

    async def _file(self, url: str) -> str:
        try:
            reply = await self._runtime.fetcher.request("GET", url, max_bytes=_MAX_FILE_BYTES)
        except Unreachable:
            return ""
        return reply.body.decode("utf-8-sig", "replace") if reply.status == HTTPStatus.OK else ""

    async def _records(self, name: str) -> str:
        try:
            return " ".join(await self._runtime.fetcher.txt(name))
        except Unreachable:
            return ""

    async def look_again(
        self, tx: Transaction, domain: str, seconds: float, missing_since: float | None = None
    ) -> None:
        payload = {"domain": domain, "missing_since": missing_since}
        await self._runtime.jobs.enqueue(tx, _RECHECK, payload, clock.timestamp() + seconds, domain)

    async def _recheck(self, payload: dict[str, Any]) -> None:
        domain, limits = payload["domain"], self._limits
        line = await self._lines.get(domain)
        if line is None or line.state in ("dark", "deleted"):
            return
        now = clock.timestamp()
        since = payload["missing_since"] or now
        is_shown = line.challenge in await self.shown(domain)

        async def work(tx: Transaction) -> None:
            current = await locked(tx, domain)
            if current is None or current.challenge != line.challenge:  # proven anew meanwhile
                return
            if is_shown:
                statement = "UPDATE switchboard_lines SET proven = ? WHERE address = ?"
                await tx.execute(statement, now, domain)
                await self.look_again(tx, domain, limits.recheck_seconds)
            elif now - since < limits.dark_after_seconds or current.state != "up":
                await self.look_again(tx, domain, limits.recheck_retry_seconds, since)
            else:
                await set_state(tx, domain, was="up", to="dark")

        await self._runtime.store.run(work)
