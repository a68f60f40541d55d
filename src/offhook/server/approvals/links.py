"""Asks a principal through a signed, one-time link that is posted to the user's webhook.

The question waits in the store, so any process that serves the page can take its answer. It
is open only while its call still waits, and an answer counts only once that call has taken it.
"""

import asyncio
import hmac
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

import msgspec

from offhook.caller.approvals import Question
from offhook.caller.atep.delegation import is_revoked
from offhook.errors import StoreError, Unreachable
from offhook.integrations.webhook_settings import ApprovalSettings
from offhook.integrations.webhooks import deliver, signing_key
from offhook.protocols.signing import b64url
from offhook.runtime import clock
from offhook.runtime.context import Runtime

log = logging.getLogger(__name__)

LINK_PATH = "/approve"
CLOSED = "It was answered, its time ran out, or its call has stopped or been revoked."
POLL_SECONDS = 0.5
RETRY_SECONDS = (1, 4, 15)
SWEEP_SECONDS = 3600
LEASE_SECONDS = 10
"""A question closes this long after its call last looked for an answer."""
HANDOVER_SECONDS = 3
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
_ANSWERED = "FROM approval_links WHERE id = ? AND approved IS NOT NULL"


class LinkApprover:
    """An `Approver` that asks by a one-time link. `get` and `answer` take the link's token."""

    def __init__(self, runtime: Runtime, settings: ApprovalSettings) -> None:
        self._runtime, self._store, self._webhook = runtime, runtime.store, settings.webhook
        self._key = signing_key(settings.secret)

    async def start(self) -> None:
        await self._store.migrate("approval links", _MIGRATIONS)
        self._runtime.jobs.every("sweep approval links", SWEEP_SECONDS, self._sweep)

    async def __call__(self, question: Question) -> bool:
        await self._store.execute(
            "INSERT INTO approval_links VALUES (?, ?, ?, NULL)",
            *(question.id, _closes_at(question), msgspec.json.encode(question)),
        )
        sending = self._runtime.spawn(self._send(question))
        try:
            return await self._wait_for_answer(question)
        finally:
            sending.cancel()
            await self._store.execute(
                "DELETE FROM approval_links WHERE id = ? AND approved IS NULL", question.id
            )

    def token(self, question: Question) -> str:
        """The token that ends a question's link. Whoever has it can answer."""
        return self._sign(question.id)

    def link(self, question: Question) -> str:
        return f"{self._runtime.public_url}{LINK_PATH}/{self.token(question)}"

    async def list(self) -> tuple[Question, ...]:
        """The open questions, the most pressing first."""
        return tuple(sorted(await self._open(), key=lambda question: question.answer_by))

    async def get(self, token: str) -> Question | None:
        """The question while it is open. Reading it answers nothing."""
        return next(iter(await self._open("AND id = ?", self._question_id(token))), None)

    async def answer(self, token: str, *, approved: bool) -> bool:
        """Answer a question. True if this was the first answer, and the call took it."""
        question = await self.get(token)
        if not question or not await self._store.execute(
            f"UPDATE approval_links SET approved = ? WHERE id = ? AND {_OPEN}",
            *(int(approved), question.id, clock.timestamp()),
        ):
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_SECONDS):
                while await self._store.one(f"SELECT 1 {_ANSWERED}", question.id):
                    await asyncio.sleep(POLL_SECONDS / 5)
                return True
        # A call that is only slow can be answered again.
        return not await self._store.execute(
            "UPDATE approval_links SET approved = NULL, closes_at = 0 WHERE id = ?", question.id
        )

    async def _open(self, more: str = "", *args: str) -> Sequence[Question]:
        rows = await self._store.all(
            f"SELECT question FROM approval_links WHERE {_OPEN} {more}", clock.timestamp(), *args
        )
        questions = (msgspec.json.decode(question, type=Question) for (question,) in rows)
        return [each for each in questions if not await is_revoked(self._store, each.call)]

    async def _wait_for_answer(self, question: Question) -> bool:
        """The answer is taken by deleting it, which tells whoever gave it that it was heard."""
        take = f"DELETE {_ANSWERED} RETURNING approved"
        while True:
            for _ in range(round(LEASE_SECONDS / 3 / POLL_SECONDS)):
                if await self._store.one(f"SELECT 1 {_ANSWERED}", question.id) and (
                    taken := await self._store.run(lambda tx: tx.one(take, question.id))
                ):
                    return bool(taken[0])
                await asyncio.sleep(POLL_SECONDS)
            with suppress(StoreError):
                await self._store.execute(
                    "UPDATE approval_links SET closes_at = ? WHERE id = ?",
                    *(_closes_at(question), question.id),
                )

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
        before = await self._runtime.trusted_time.now() - timedelta(seconds=SWEEP_SECONDS)
        await self._store.execute(
            "DELETE FROM approval_links WHERE closes_at < ?", before.timestamp()
        )


def _closes_at(question: Question) -> float:
    return min((question.answer_by - LAST_MOMENT).timestamp(), clock.timestamp() + LEASE_SECONDS)
