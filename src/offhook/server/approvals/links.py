"""Asks a principal through a signed, one-time link that is posted to the user's webhook.

The question waits in the store, so any process that serves the page can take its answer.
"""

import asyncio
import hmac
import logging
from datetime import timedelta

import msgspec

from offhook.caller.approvals import Question
from offhook.errors import Unreachable
from offhook.integrations.webhook_settings import ApprovalSettings
from offhook.integrations.webhooks import deliver, signing_key
from offhook.protocols.signing import b64url
from offhook.runtime import clock
from offhook.runtime.context import Runtime

log = logging.getLogger(__name__)

LINK_PATH = "/approve"
POLL_SECONDS = 0.5
RETRY_SECONDS = (1, 4, 15)
SWEEP_SECONDS = 3600
LAST_MOMENT = timedelta(seconds=4 * POLL_SECONDS)
"""A link closes this long before its question does, so that an answer taken is an answer heard."""

_MIGRATIONS = [
    """
    CREATE TABLE approval_links (
        id TEXT PRIMARY KEY,
        closes_at DOUBLE PRECISION NOT NULL,
        question BYTEA NOT NULL,
        approved BIGINT
    )
    """
]
_OPEN = "approved IS NULL AND closes_at > ?"


class LinkApprover:
    """An `Approver`. `get` and `answer` take the token that ends a link."""

    def __init__(self, runtime: Runtime, settings: ApprovalSettings) -> None:
        self._runtime, self._store, self._webhook = runtime, runtime.store, settings.webhook
        self._key = signing_key(settings.secret)

    async def start(self) -> None:
        await self._store.migrate("approval links", _MIGRATIONS)
        self._runtime.jobs.every("sweep approval links", SWEEP_SECONDS, self._sweep)

    async def __call__(self, question: Question) -> bool:
        await self._store.execute(
            "INSERT INTO approval_links VALUES (?, ?, ?, NULL)",
            *(question.id, (question.answer_by - LAST_MOMENT).timestamp()),
            msgspec.json.encode(question),
        )
        sending = self._runtime.spawn(self._send(question))
        try:
            return await self._wait_for_answer(question.id)
        finally:
            sending.cancel()
            await self._store.execute("DELETE FROM approval_links WHERE id = ?", question.id)

    def token(self, question: Question) -> str:
        """Whoever has it can answer."""
        return self._sign(question.id)

    def link(self, question: Question) -> str:
        return f"{self._runtime.public_url}{LINK_PATH}/{self.token(question)}"

    async def list(self) -> tuple[Question, ...]:
        """The open questions, the most pressing first."""
        rows = await self._store.all(
            f"SELECT question FROM approval_links WHERE {_OPEN} ORDER BY closes_at",
            clock.timestamp(),
        )
        return tuple(msgspec.json.decode(question, type=Question) for (question,) in rows)

    async def get(self, token: str) -> Question | None:
        """The question while it is open. Reading it answers nothing."""
        row = await self._store.one(
            f"SELECT question FROM approval_links WHERE id = ? AND {_OPEN}",
            *(self._question_id(token), clock.timestamp()),
        )
        return msgspec.json.decode(row[0], type=Question) if row else None

    async def answer(self, token: str, *, approved: bool) -> bool:
        """False if the question is not open, as after any first answer."""
        return bool(
            await self._store.execute(
                f"UPDATE approval_links SET approved = ? WHERE id = ? AND {_OPEN}",
                *(int(approved), self._question_id(token), clock.timestamp()),
            )
        )

    async def _wait_for_answer(self, question_id: str) -> bool:
        query = "SELECT approved FROM approval_links WHERE id = ? AND approved IS NOT NULL"
        while (row := await self._store.one(query, question_id)) is None:
            await asyncio.sleep(POLL_SECONDS)
        return bool(row[0])

    async def _send(self, question: Question) -> None:
        if self._webhook is None:  # the API and the dashboard list it
            return
        data = {**msgspec.to_builtins(question), "link": self.link(question)}
        body = msgspec.json.encode({"type": "approval", "data": data})
        for pause in (0, *RETRY_SECONDS):
            await asyncio.sleep(pause)
            try:
                await deliver(self._runtime.fetcher, self._webhook, self._key, question.id, body)
                return
            except Unreachable as failure:
                problem = str(failure)
        log.error("the webhook in [approvals] did not take a link. %s", problem)

    def _sign(self, question_id: str) -> str:
        signature = hmac.digest(self._key, f"link {question_id}".encode(), "sha256")
        return f"{question_id}.{b64url(signature)}"

    def _question_id(self, token: str) -> str:
        """Empty unless we signed the token."""
        question_id = token.partition(".")[0]
        ours = token.isascii() and hmac.compare_digest(token, self._sign(question_id))
        return question_id if ours else ""

    async def _sweep(self) -> None:
        """What a process that died left behind."""
        await self._store.execute(
            "DELETE FROM approval_links WHERE closes_at < ?",
            (clock.now() - LAST_MOMENT).timestamp(),
        )
