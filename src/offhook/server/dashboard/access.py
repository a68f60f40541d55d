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
_LINKS = "owner = ? AND receipt = ? AND expires > ?"


@dataclass(frozen=True, repr=False)
class Login:
    token: str
    business: str | None
    """The only one that it may see. None is the operator, who sees everything."""

    @property
    def form_token(self) -> str:
        """The token that each form sends back, which another site cannot know or forge."""
        return _derived(self.token, "form")

    def link_token(self, owner: str, receipt: str, form: str) -> str:
        """The token of the link that a form makes, so that sending it twice makes one link."""
        return _derived(self.token, f"link {owner} {receipt} {form}")


class Shared(NamedTuple):
    owner: str
    receipt: str


class Access:
    def __init__(self, runtime: Runtime, url: str | None = None) -> None:
        self._store, self.url = runtime.store, url or runtime.public_url

    @classmethod
    async def open(cls, runtime: Runtime, url: str | None = None) -> Self:
        """Open the logins. Links begin with `url`, or else with the public URL."""
        await runtime.store.migrate("dashboard", _MIGRATIONS)
        return cls(runtime, url)

    async def login_link(self, business: str | None = None) -> str:
        token = await self._store.run(lambda tx: _issue(tx, "login", business))
        return f"{self.url}{DASHBOARD_PATH}/login/{token}"

    async def can_log_in(self, link_token: str) -> bool:
        row = await self._store.one(f"SELECT 1 FROM {_IN_FORCE}", *_key(link_token, "login"))
        return row is not None

    async def log_in(self, link_token: str, browser: str | None = None) -> Login | None:
        """Spend a link's token. Given the same `browser` secret, it gives the same session."""
        browser = browser or secrets.token_urlsafe(SECRET_BYTES)

        async def spend(tx: Transaction) -> None:
            key = _key(link_token, "login")
            if row := await tx.one(f"DELETE FROM {_IN_FORCE} RETURNING owner", *key):
                await _issue(tx, "session", row[0], token=_derived(link_token, browser))

        if await self.can_log_in(link_token):  # a stranger's guess takes no turn at writing
            await self._store.run(spend)
        return await self.session_from(link_token, browser)

    async def session_from(self, link_token: str, browser: str) -> Login | None:
        """The session that a spent link gave to the browser which has that secret."""
        return await self.session(_derived(link_token, browser))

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

    async def receipt_link(self, owner: str, receipt: str, *, token: str | None = None) -> str:
        """Make a link to one receipt.

        Whoever has it can read that one receipt, with no login. `owner` is the archive's.

        Giving the same `token` again makes no second link, and reopens none that was withdrawn.
        """
        made = await self._store.run(lambda tx: _issue(tx, "receipt", owner, receipt, token))
        return self.link_of(made)

    def link_of(self, token: str) -> str:
        return f"{self.url}{RECEIPT_PATH}/{token}"

    async def shared_receipt(self, link_token: str) -> Shared | None:
        row = await self._store.one(
            f"SELECT owner, receipt FROM {_IN_FORCE}", *_key(link_token, "receipt")
        )
        return Shared(*row) if row else None

    async def count_receipt_links(self, owner: str, receipt: str) -> int:
        [(count,)] = await self._store.all(
            f"SELECT COUNT(*) FROM dashboard_tokens WHERE {_LINKS}",
            owner,
            receipt,
            clock.timestamp(),
        )
        return int(count)

    async def withdraw_receipt_links(self, owner: str, receipt: str) -> int:
        """Close every link that was made to a receipt, and count them."""
        return await self._store.execute(
            f"UPDATE dashboard_tokens SET kind = 'withdrawn', receipt = NULL WHERE {_LINKS}",
            *(owner, receipt, clock.timestamp()),
        )


async def _issue(
    tx: Transaction,
    kind: _Kind,
    owner: str | None,
    receipt: str | None = None,
    token: str | None = None,
) -> str:
    token = token or secrets.token_urlsafe(SECRET_BYTES)
    await tx.execute(f"DELETE FROM dashboard_tokens WHERE expires < {LAST_TRUSTED_TIME}")
    await tx.execute(
        "INSERT INTO dashboard_tokens VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        *(_digest(token), kind, owner, receipt, (clock.now() + _LIFETIMES[kind]).timestamp()),
    )
    return token


def _key(token: str, kind: _Kind) -> tuple[str, str, float]:
    """The arguments of `_IN_FORCE`."""
    return _digest(token), kind, clock.timestamp()


def _derived(secret: str, purpose: str) -> str:
    return b64url(hmac.digest(secret.encode(), purpose.encode(), "sha256"))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
