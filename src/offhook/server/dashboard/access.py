"""Who may see what: one-time login links, sessions, and links to single receipts.

Each is a random token whose hash is in the store, so any node honours what another node or a
command has issued, and deleting the row takes it back.
"""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple, Self

from offhook.protocols.signing import b64url
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction
from offhook.runtime.trusted_time import LAST_TRUSTED_TIME

DASHBOARD_PATH = "/dashboard"
RECEIPT_PATH = "/receipt"
LOGIN_LIFETIME = timedelta(minutes=15)
SESSION_LIFETIME = timedelta(days=7)
RECEIPT_LINK_LIFETIME = timedelta(days=90)
SECRET_BYTES = 32

_Kind = Literal["login", "session", "receipt"]
_LIFETIMES = {
    "login": LOGIN_LIFETIME,
    "session": SESSION_LIFETIME,
    "receipt": RECEIPT_LINK_LIFETIME,
}
_MIGRATIONS = [
    """
    CREATE TABLE dashboard_tokens (
        digest TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        owner TEXT,
        receipt TEXT,
        expires DOUBLE PRECISION NOT NULL
    );
    CREATE INDEX dashboard_tokens_by_receipt ON dashboard_tokens (owner, receipt);
    CREATE INDEX dashboard_tokens_by_expiry ON dashboard_tokens (expires)
    """
]
_IN_FORCE = "dashboard_tokens WHERE digest = ? AND kind = ? AND expires > ?"
_LINKS_IN_FORCE = "dashboard_tokens WHERE owner = ? AND receipt = ? AND expires > ?"


@dataclass(frozen=True, repr=False)
class Login:
    token: str
    business: str | None
    """The only one that it may see. None is the operator, who sees everything."""

    @property
    def form_token(self) -> str:
        """Sent back by each form. Another site can make a browser post, but cannot know this."""
        return b64url(hmac.digest(self.token.encode(), b"form", "sha256"))


class Shared(NamedTuple):
    owner: str
    receipt: str


class Access:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._url = runtime.store, runtime.public_url

    @classmethod
    async def open(cls, runtime: Runtime) -> Self:
        await runtime.store.migrate("dashboard", _MIGRATIONS)
        return cls(runtime)

    async def login_link(self, business: str | None = None) -> str:
        token = await self._store.run(lambda tx: _issue(tx, "login", business))
        return f"{self._url}{DASHBOARD_PATH}/login/{token}"

    async def can_log_in(self, link_token: str) -> bool:
        row = await self._store.one(f"SELECT 1 FROM {_IN_FORCE}", *_key(link_token, "login"))
        return row is not None

    async def log_in(self, link_token: str) -> Login | None:
        """Spend a link's token."""

        async def spend(tx: Transaction) -> Login | None:
            row = await tx.one(
                f"DELETE FROM {_IN_FORCE} RETURNING owner", *_key(link_token, "login")
            )
            return Login(await _issue(tx, "session", row[0]), row[0]) if row else None

        # Read first, so that a stranger's guess takes no turn at writing.
        return await self._store.run(spend) if await self.can_log_in(link_token) else None

    async def session(self, token: str) -> Login | None:
        row = await self._store.one(f"SELECT owner FROM {_IN_FORCE}", *_key(token, "session"))
        return Login(token, row[0]) if row else None

    async def log_out(self, session: Login) -> None:
        await self._store.execute(f"DELETE FROM {_IN_FORCE}", *_key(session.token, "session"))

    async def revoke(self, business: str | None = None) -> None:
        """End the sessions and unused login links of one business, or of everyone."""
        only, args = ("AND owner = ?", [business]) if business else ("", [])
        await self._store.execute(
            f"DELETE FROM dashboard_tokens WHERE kind <> 'receipt' {only}", *args
        )

    async def receipt_link(self, owner: str, receipt: str) -> str:
        """Whoever has it can read that one receipt, with no login. `owner` is the archive's."""
        token = await self._store.run(lambda tx: _issue(tx, "receipt", owner, receipt))
        return f"{self._url}{RECEIPT_PATH}/{token}"

    async def shared_receipt(self, link_token: str) -> Shared | None:
        row = await self._store.one(
            f"SELECT owner, receipt FROM {_IN_FORCE}", *_key(link_token, "receipt")
        )
        return Shared(*row) if row else None

    async def count_receipt_links(self, owner: str, receipt: str) -> int:
        [(count,)] = await self._store.all(
            f"SELECT COUNT(*) FROM {_LINKS_IN_FORCE}", owner, receipt, clock.timestamp()
        )
        return int(count)

    async def withdraw_receipt_links(self, owner: str, receipt: str) -> int:
        """Close every link that was made to a receipt, and count them."""
        return await self._store.execute(
            f"DELETE FROM {_LINKS_IN_FORCE}", owner, receipt, clock.timestamp()
        )


async def _issue(
    tx: Transaction, kind: _Kind, owner: str | None, receipt: str | None = None
) -> str:
    token = secrets.token_urlsafe(SECRET_BYTES)
    await tx.execute(f"DELETE FROM dashboard_tokens WHERE expires < {LAST_TRUSTED_TIME}")
    await tx.execute(
        "INSERT INTO dashboard_tokens VALUES (?, ?, ?, ?, ?)",
        *(_digest(token), kind, owner, receipt, (clock.now() + _LIFETIMES[kind]).timestamp()),
    )
    return token


def _key(token: str, kind: _Kind) -> tuple[str, str, float]:
    """The arguments of `_IN_FORCE`."""
    return _digest(token), kind, clock.timestamp()


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
