"""The outbox. A mail is stored with its cause, and stays until an SMTP server has taken it."""

import logging
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct

from offhook.errors import Unreachable
from offhook.runtime import clock
from offhook.runtime.jobs import Jobs
from offhook.runtime.net.fetch import Fetcher
from offhook.runtime.settings import Secret, Table
from offhook.runtime.store import Store, Transaction

log = logging.getLogger(__name__)

SMTP_SECONDS = 30
SEND_JOB = "mail"

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_MIGRATIONS = [
    """
    CREATE TABLE outbox (
        id TEXT PRIMARY KEY,
        queued_at DOUBLE PRECISION NOT NULL,
        owner TEXT NOT NULL,
        recipient TEXT NOT NULL,
        subject TEXT NOT NULL,
        body TEXT NOT NULL,
        problem TEXT
    )
    """
]


class MailSettings(Table):
    """The `[mail]` table."""

    host: Annotated[str, Meta(min_length=1)]
    sender: str
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str | None = None
    password: Secret | None = None

    def __post_init__(self) -> None:
        if not _is_one_address(self.sender):
            raise ValueError('`sender` must be one address, as in "calls@example.com"')
        if (self.user is None) != (self.password is None):
            raise ValueError("give both `user` and `password`, or neither")
        if self.password and self.security == "none":
            raise ValueError('with `security = "none"` the password would travel in the clear')


class Mail(Struct, frozen=True):
    """A mail that has not been sent."""

    id: str
    queued_at: datetime
    owner: str
    to: str
    subject: str
    text: str
    problem: str | None
    """Why the last attempt failed."""


class Outbox:
    def __init__(
        self, store: Store, jobs: Jobs, settings: MailSettings | None, fetcher: Fetcher
    ) -> None:
        self._store, self._jobs, self._settings, self._fetcher = store, jobs, settings, fetcher

    @classmethod
    async def open(
        cls, store: Store, jobs: Jobs, settings: MailSettings | None, fetcher: Fetcher
    ) -> Self:
        await store.migrate("outbox", _MIGRATIONS)
        return cls(store, jobs, settings, fetcher)

    async def start(self) -> None:
        """Send from this process. Without settings, the jobs wait for a process that has them."""
        if self._settings:
            self._jobs.handle(SEND_JOB, self._send)
        elif await self.unsent():
            _warn()

    async def add(
        self, tx: Transaction, mail_id: str, *, owner: str, to: str, subject: str, text: str
    ) -> None:
        """Queue a mail, unless one with this id is waiting."""
        if await tx.execute(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING",
            *(mail_id, clock.timestamp(), owner, to, " ".join(subject.split()), text),
        ):
            await self._jobs.enqueue(tx, SEND_JOB, {"id": mail_id}, key=mail_id)
            if not self._settings:
                tx.after_commit(_warn)

    async def unsent(self) -> list[Mail]:
        """The mails that are waiting, oldest first."""
        rows = await self._store.all("SELECT * FROM outbox ORDER BY queued_at")
        return [Mail(id_, datetime.fromtimestamp(at, UTC), *rest) for id_, at, *rest in rows]

    async def dismiss(self, mail_id: str) -> bool:
        """Forget a mail that was sent some other way. False if it is not waiting."""

        async def work(tx: Transaction) -> bool:
            await self._jobs.cancel(tx, SEND_JOB, mail_id)
            return bool(await tx.execute("DELETE FROM outbox WHERE id = ?", mail_id))

        return await self._store.run(work)

    async def _send(self, job: dict[str, Any]) -> None:
        import aiosmtplib

        row = await self._store.one(
            "SELECT recipient, subject, body FROM outbox WHERE id = ?", job["id"]
        )
        if row is None or (settings := self._settings) is None:
            return None
        if not _is_one_address(row[0]):  # it may come from a stranger's card
            return await self._note(job["id"], "That is not an address.")
        try:
            await aiosmtplib.send(
                _message(settings.sender, *row),
                hostname=settings.host,
                port=settings.port or _PORTS[settings.security],
                username=settings.user,
                password=settings.password,
                use_tls=settings.security == "tls",
                start_tls=settings.security == "starttls",
                tls_context=self._fetcher.tls,
                timeout=SMTP_SECONDS,
            )
        except (aiosmtplib.SMTPException, OSError, ValueError) as problem:
            await self._note(job["id"], str(problem))
            raise Unreachable("A mail was not taken. `offhook outbox` says why.") from None
        await self.dismiss(job["id"])

    async def _note(self, mail_id: str, problem: str) -> None:
        await self._store.execute("UPDATE outbox SET problem = ? WHERE id = ?", problem, mail_id)


def _warn() -> None:
    log.warning("a mail is waiting, and there is no [mail] table: see `offhook outbox`")


def _message(sender: str, to: str, subject: str, text: str) -> Any:
    from email.message import EmailMessage
    from email.utils import format_datetime, make_msgid

    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Date"] = format_datetime(clock.now())
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text)
    return message


def _is_one_address(text: str) -> bool:
    from email.errors import MessageError
    from email.headerregistry import Address

    try:
        return Address(addr_spec=text).addr_spec == text
    except (ValueError, IndexError, AttributeError, MessageError):
        return False
