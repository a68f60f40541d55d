"""What was agreed by voice. As over ATEP: record the intent, commit at the desk, then say so."""

from datetime import datetime
from typing import Any, Literal, cast

import msgspec
from msgspec import Struct

from offhook.business.atep.sessions import Grant, Proposal
from offhook.business.atep.step import RESUME_AFTER, Effect
from offhook.business.bookings.commitment import AgreedChange
from offhook.business.business import Business
from offhook.business.customers.notices import NoticeOutcome
from offhook.business.receipts import draft_receipt, keep_receipt, signed_by_us
from offhook.errors import Unreachable
from offhook.protocols.atep.delegation import DelegatingPrincipal
from offhook.protocols.atep.receipt import PrincipalRef
from offhook.runtime import clock
from offhook.runtime.store import Transaction

SWEEP_SECONDS = 3600

Standing = Literal["waiting", "agreed", "done", "failed", "declined"]
"""`waiting` is for staff. `agreed` is recorded, and the desk has not yet said what came of it."""

_MIGRATIONS = [
    """
    CREATE TABLE reception_agreements (
        business TEXT NOT NULL,
        id TEXT NOT NULL,
        call TEXT NOT NULL,
        reference TEXT NOT NULL,
        standing TEXT NOT NULL,
        made_at DOUBLE PRECISION NOT NULL,
        record BYTEA NOT NULL,
        receipt TEXT,
        receipt_session TEXT,
        PRIMARY KEY (business, id)
    );
    CREATE INDEX reception_by_reference
        ON reception_agreements (business, reference, standing, made_at);
    CREATE INDEX reception_by_call ON reception_agreements (business, call);
    CREATE INDEX reception_by_standing ON reception_agreements (business, standing, made_at)
    """
]


class VoiceAgreement(Struct, frozen=True, kw_only=True):
    id: str
    at: datetime
    call: str
    name: str
    contact: str
    proposal: Proposal
    session: str | None = None
    """The ATEP session that fell back to this call."""
    grant: Grant | None = None
    """That session's delegation, if its caps bound this."""


class VoiceAgreements:
    def __init__(self, business: Business) -> None:
        self._business, self._store = business, business.runtime.store
        self._job = f"settle by voice {business.key}"

    async def open(self) -> None:
        await self._store.migrate("reception", _MIGRATIONS)

    def take_jobs(self) -> None:
        jobs = self._business.runtime.jobs
        jobs.handle(self._job, self._resume)
        jobs.every(f"sweep reception {self._business.key}", SWEEP_SECONDS, self._sweep)

    async def record(
        self,
        agreement: VoiceAgreement,
        owner: DelegatingPrincipal,
        standing: Standing,
        *effects: Effect,
    ) -> None:
        """Store a voice agreement. From here on, what is `agreed` is done even if we crash."""
        proposal = agreement.proposal

        async def work(tx: Transaction) -> None:
            await self._change(agreement).reserve(tx, owner)
            for effect in effects:
                await effect(tx)
            await tx.execute(
                "INSERT INTO reception_agreements VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                *(self._business.key, agreement.id, agreement.call, proposal.reference),
                *(standing, agreement.at.timestamp(), msgspec.json.encode(agreement)),
            )
            if standing == "agreed":
                await self._begin(tx, agreement)
            elif standing == "done":
                await self._close(tx, agreement, done=True, begun=False)

        await self._store.run(work)

    async def settle(self, agreement: VoiceAgreement) -> Standing:
        """Commit what is `agreed`. It stays so while the desk is silent, and a job asks again."""
        if (done := await self._change(agreement).commit()) is None:
            return "agreed"
        standing: Standing = "done" if done else "failed"
        await self.advance(agreement, "agreed", standing)
        return standing

    async def advance(self, agreement: VoiceAgreement, before: Standing, after: Standing) -> bool:
        """Move an agreement to its next state. False if someone else moved it first."""

        async def work(tx: Transaction) -> bool:
            if not await tx.execute(
                "UPDATE reception_agreements SET standing = ?"
                " WHERE business = ? AND id = ? AND standing = ?",
                *(after, self._business.key, agreement.id, before),
            ):
                return False
            if begun := before == "agreed":
                await self._business.runtime.jobs.cancel(tx, self._job, agreement.id)
            if after == "agreed":
                await self._begin(tx, agreement)
            else:
                await self._close(tx, agreement, done=after == "done", begun=begun)
            return True

        return await self._store.run(work)

    async def get(self, agreement: str, standing: Standing) -> VoiceAgreement | None:
        return next(iter(await self._select(standing, id=agreement)), None)

    async def about(self, reference: str, standing: Standing) -> list[VoiceAgreement]:
        return await self._select(standing, reference=reference)

    async def waiting(self) -> list[VoiceAgreement]:
        return await self._select("waiting")

    async def _select(self, standing: Standing, **columns: str) -> list[VoiceAgreement]:
        """Oldest first."""
        where = {"business": self._business.key, "standing": standing, **columns}
        rows = await self._store.all(
            "SELECT record FROM reception_agreements"
            f" WHERE {' AND '.join(f'{column} = ?' for column in where)} ORDER BY made_at",
            *where.values(),
        )
        return [msgspec.json.decode(record, type=VoiceAgreement) for (record,) in rows]

    async def take_receipt(
        self, tx: Transaction, agreement: VoiceAgreement, receipt: str, session: str
    ) -> bool:
        """Accept a receipt if it is the agreement's only one, whether new or offered again."""
        return bool(
            await tx.execute(
                "UPDATE reception_agreements SET receipt = ?, receipt_session = ?"
                " WHERE business = ? AND id = ? AND (receipt IS NULL OR receipt = ?)",
                *(receipt, session, self._business.key, agreement.id, receipt),
            )
        )

    async def credit(self, tx: Transaction, call: str) -> None:
        """Link a call's report to its receipts.

        A receipt may come before its call's report is stored, or after, so both do this.
        """
        await tx.lock(f"credit {call}")
        for (session,) in await tx.all(
            "SELECT receipt_session FROM reception_agreements"
            " WHERE business = ? AND call = ? AND receipt IS NOT NULL",
            *(self._business.key, call),
        ):
            await self._business.archive.link(tx, call, session)

    def _change(self, agreement: VoiceAgreement) -> AgreedChange:
        return AgreedChange(self._business, agreement.proposal, agreement.grant)

    async def _begin(self, tx: Transaction, agreement: VoiceAgreement) -> None:
        jobs, due = self._business.runtime.jobs, clock.now() + RESUME_AFTER
        await self._change(agreement).begin(tx)
        await jobs.enqueue(tx, self._job, {"id": agreement.id}, due, agreement.id)

    async def _close(
        self, tx: Transaction, agreement: VoiceAgreement, *, done: bool, begun: bool
    ) -> None:
        business, proposal = self._business, agreement.proposal
        await self._change(agreement).close(tx, done=done, begun=begun)
        # A caller has gone before staff review their request. A delegation needs no review.
        hung_up = business.settings.human_review == "yes" and not agreement.grant
        if proposal.booking and (done or hung_up):
            outcome = cast(NoticeOutcome, proposal.outcome if done else "declined")
            await business.customers.tell(tx, outcome, proposal.booking, or_ring=hung_up)
        if done:
            whose = agreement.grant or PrincipalRef(agreement.id, agreement.name)
            receipt = draft_receipt(business, agreement.session or agreement.call, proposal, whose)
            await keep_receipt(tx, business, signed_by_us(business, receipt))

    async def _resume(self, job: dict[str, Any]) -> None:
        agreement = await self.get(job["id"], "agreed")
        if agreement and await self.settle(agreement) == "agreed":
            raise Unreachable("The desk has not said whether an agreed change was made.")

    async def _sweep(self) -> None:
        now = await self._business.runtime.trusted_time.now()
        await self._store.execute(
            "DELETE FROM reception_agreements WHERE business = ? AND made_at < ?",
            *(self._business.key, (now - self._business.retention).timestamp()),
        )
