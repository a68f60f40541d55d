"""Authenticates a request, and applies its sender's rate limits."""

import hmac

from offhook.errors import InputError, VerificationError
from offhook.protocols.switchboard import SECRET, Refusal, line_of
from offhook.protocols.switchboard.passes import Pass, Role
from offhook.runtime import clock
from offhook.runtime.limits import Limiter, Rate
from offhook.switchboard.accounts import seal
from offhook.switchboard.accounts.lines import Lines, StoredLine, handle_of
from offhook.switchboard.keys import Keys
from offhook.switchboard.settings import MINUTE, Limits

_WHY_DOWN = {
    "dark": "The line's domain stopped showing its challenge. Register and prove it again.",
    "suspended": "The operator has suspended this line.",
}


class Gate:
    def __init__(self, lines: Lines, keys: Keys, limiter: Limiter, limits: Limits) -> None:
        self._lines, self._key, self._limiter, self._limits = lines, keys.passes, limiter, limits

    async def count_request(self, client: str) -> None:
        await self._count("requests", client, self._limits.requests_per_minute)

    async def count_registration(self, client: str) -> None:
        await self._count("registrations", client, self._limits.registrations_per_minute)

    async def count_secret_use(self, line: StoredLine | None, client: str) -> None:
        who = line.address if line else client
        await self._count("passes, notes and devices", who, self._limits.secret_uses_per_minute)

    async def count_call(self, caller: StoredLine) -> None:
        await self._count("calls", caller.address, self._limits.calls_per_minute)

    async def count_ring(self, line: StoredLine, node: str) -> None:
        rate = Rate(self._limits.rings_per_10_seconds, 10)
        if await self._limiter.take(f"switchboard rings {line.address} {node}", rate):
            raise Refusal("busy", "The line is getting too many calls.")

    async def by_secret(self, secret: str, client: str) -> StoredLine:
        line = await self._owner_of(secret)
        await self.count_secret_use(line, client)
        if line is None:
            raise Refusal("bad_pass", "This takes a line's current secret, which begins `ls_`.")
        if line.state != "up":
            raise Refusal("bad_pass", _WHY_DOWN[line.state])
        return line

    async def by_pass(self, credential: str, role: Role, client: str) -> StoredLine:
        """The line that a pass belongs to. The line's secret is accepted in place of a pass."""
        if credential.startswith(SECRET):
            return await self.by_secret(credential, client)
        try:
            claims = Pass.verify(credential, [self._key.jwk], clock.now())
        except VerificationError:
            raise Refusal("bad_pass", "The pass is missing, expired or not ours.") from None
        if claims.role != role:
            raise Refusal("bad_pass", f"This takes a pass whose role is `{role}`.")
        line = await self._lines.up(claims.sub)
        if line is None or line.gen != claims.gen:
            raise Refusal(
                "bad_pass", "The line is down, or its secret has changed since this pass."
            )
        return line

    def new_pass(self, line: StoredLine, role: Role) -> dict[str, object]:
        exp = int(clock.timestamp()) + self._limits.pass_seconds
        claims = Pass(line.address, exp, role, handle_of(line.address), line.gen)
        return {"pass": claims.sign(self._key), "exp": exp}

    async def _count(self, what: str, who: str, per_minute: int) -> None:
        if wait := await self._limiter.take(f"switchboard {what} {who}", Rate(per_minute, MINUTE)):
            raise Refusal("rate_limited", f"Too many {what}: {per_minute} a minute at most.", wait)

    async def _owner_of(self, secret: str) -> StoredLine | None:
        try:
            line = await self._lines.get(line_of(secret))
        except InputError:
            return None
        if line and hmac.compare_digest(line.secret_hash, seal.fingerprint(secret)):
            return line
        return None
