"""From our `confirm` or `message` to its receipt. Until then, across restarts, it is unknown."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec import Struct, structs

from offhook.caller import plan
from offhook.caller.atep.agreement import AtepAgreement, check_receipt
from offhook.caller.order import Order
from offhook.caller.pending import GIVE_UP_AFTER, Pending
from offhook.caller.tables import OWNER
from offhook.caller.unfinished import UnfinishedCalls
from offhook.calls.report import CallReport, Outcome
from offhook.conversation.atep_client import AtepClient, Progress, Rejected
from offhook.conversation.records.archive import Archive
from offhook.conversation.records.misdelivery import Misdelivered, report_misdelivery
from offhook.errors import OffhookError, PeerError, Unreachable, UsageError
from offhook.identity.finder import CardFinder
from offhook.identity.identity import Identity
from offhook.protocols.atep.envelope import Envelope, read_envelope
from offhook.protocols.atep.errors import AtepError, Error
from offhook.protocols.atep.intents import HandoffRequest
from offhook.protocols.atep.messages import Confirm, Fallback, Result
from offhook.protocols.atep.receipt import Receipt, receipt_id, sign_receipt
from offhook.protocols.atep.values import CLOCK_SKEW, Shape, new_id
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

SETTLE_JOB = "settle"
COUNTERSIGN_JOB = "countersign"
SETTLE_AFTER = timedelta(seconds=60)
"""By then the call that began it has usually given up, or its process is gone."""

_NO_RECEIPT = "We sent it, and have no receipt yet."


class _Sent(Struct, frozen=True):
    id: str
    call: str
    since: datetime
    agreed: AtepAgreement
    progress: Progress
    request: bytes


class Settlement:
    def __init__(
        self,
        runtime: Runtime,
        identity: Identity,
        finder: CardFinder,
        archive: Archive,
        pending: Pending,
        unfinished: UnfinishedCalls,
    ) -> None:
        self._runtime, self._store, self._jobs = runtime, runtime.store, runtime.jobs
        self._identity, self._finder, self._archive = identity, finder, archive
        self._pending, self._unfinished = pending, unfinished
        self._jobs.handle(SETTLE_JOB, self._settle_later)
        self._jobs.handle(COUNTERSIGN_JOB, self._countersign_later)

    async def commit(
        self, order: Order, exchange: AtepClient, agreed: AtepAgreement, body: Shape
    ) -> Outcome:
        """Send a message that makes them act. It is on disk first, so its reply cannot be lost."""
        request, progress = exchange.seal(body), exchange.progress
        sent = _Sent(new_id("p"), order.timeline.id, clock.now(), agreed, progress, request.form)
        commitment = plan.COMMITMENTS.get(agreed.intent, "information")
        record = msgspec.json.encode(sent)

        async def remember(tx: Transaction) -> None:
            await self._pending.add(tx, sent.id, order, progress.peer.url, commitment, record)
            await self._schedule(tx, {"id": sent.id, "call": sent.call})
            await self._unfinished.note(tx, sent.call, _outcome(agreed, "unknown", _NO_RECEIPT))

        await self._store.run(remember)
        return await self._settle(sent, exchange, request, maybe_sent=False)

    async def settle_first(self, order: Order, card_url: str | None) -> None:
        """Learn what came of earlier requests to a party, before asking it for more."""
        for request in await self._pending.left_behind(order, card_url):
            try:
                outcome = await self._resume(request)
            except Unreachable as problem:
                raise UsageError(f"{problem} We will not call again until it is known.") from None
            if outcome and outcome.status == "unknown":  # it is now one for the user to check
                return await self.settle_first(order, card_url)
        await self._pending.require_all_told(order, card_url)

    async def keep(
        self,
        exchange: AtepClient,
        agreed: AtepAgreement,
        envelope: Envelope,
        sent: _Sent | None = None,
    ) -> Outcome:
        """Check, sign and store the receipt in `envelope`, and send them our signature."""
        envelope.expect(Receipt)
        progress = exchange.progress
        try:
            receipt = check_receipt(agreed, envelope.wire["body"], progress)
        except Misdelivered:
            if progress.peer.card.healthcare:
                await report_misdelivery(
                    self._runtime, OWNER, self._identity, progress.peer, progress.session or ""
                )
            raise
        wire = sign_receipt(envelope.wire["body"], "caller", self._identity.keyring.key)
        cards = {"caller": self._identity.signed_card.wire, "answerer": progress.peer.wire}
        name = receipt_id(wire)
        outcome = _outcome(agreed, receipt.outcome, receipt.summary, name)

        async def store(tx: Transaction) -> None:
            await self._archive.add_receipt(tx, wire, cards, progress.log[:-1])
            job = {"receipt": name, "card": progress.peer.url}
            await self._jobs.enqueue(tx, COUNTERSIGN_JOB, job, clock.now() + SETTLE_AFTER, key=name)
            if sent:
                await self._close(tx, sent, outcome)

        await self._store.run(store)
        with suppress(Unreachable, PeerError):  # it is agreed either way, and the job tries again
            (await exchange.send(receipt, wire)).expect(Receipt)
            await self._store.run(lambda tx: self._jobs.cancel(tx, COUNTERSIGN_JOB, name))
        return outcome

    async def _settle(
        self, sent: _Sent, exchange: AtepClient, request: Envelope, *, maybe_sent: bool
    ) -> Outcome:
        agreed = sent.agreed
        try:
            reply = await exchange.deliver(request, maybe_sent=maybe_sent)
            if isinstance(reply.body, Result) and reply.body.intent == agreed.intent:
                response = reply.body.response
                agreed = structs.replace(agreed, reference=response["reference"], response=response)
                reply = await exchange.poll()
        except Rejected as rejection:
            outcome = _outcome(agreed, rejection.code, str(rejection))
        except OffhookError as problem:
            taken = agreed is not sent.agreed
            if not taken or clock.now() - sent.since < CLOCK_SKEW:
                return _outcome(agreed, "unknown", f"{_NO_RECEIPT} {problem}")
            # So late, their result came in a fresh envelope, and our log can no longer be theirs.
            summary = f"They took the message, as {agreed.reference}. Its receipt was lost."
            outcome = structs.replace(_outcome(agreed, agreed.outcome, summary), done=True)
        else:
            outcome = await self._conclude(exchange, agreed, reply, sent)
        if not outcome.receipt_id:
            await self._store.run(lambda tx: self._close(tx, sent, outcome))
        return outcome

    async def _conclude(
        self, exchange: AtepClient, agreed: AtepAgreement, reply: Envelope, sent: _Sent
    ) -> Outcome:
        # A `message` has no reference until it is taken, and a read-back always has a summary.
        acted = agreed.summary is None and agreed.reference is not None
        match reply.body:
            case Error(code=code) if not acted:
                return _outcome(agreed, code, str(AtepError.received(reply.body)))
            case Confirm(accept=False, reason=reason):
                return _outcome(agreed, "failed", f"They did not confirm. {reason}")
            case HandoffRequest(reason=reason) if not acted:
                return _outcome(agreed, "needs_human", f"They asked for a handoff. {reason}")
            case Fallback(reason=reason) if not (acted or agreed.summary):
                return _outcome(agreed, "fallback", f"They asked to go on by voice. {reason}")
        try:
            return await self.keep(exchange, agreed, reply, sent)
        except AtepError as wrong:  # asking again would bring the same reply
            return _outcome(agreed, "unknown", f"We did not sign. {wrong}")

    async def _schedule(self, tx: Transaction, job: dict[str, Any]) -> None:
        await self._jobs.enqueue(tx, SETTLE_JOB, job, clock.now() + SETTLE_AFTER, key=job["id"])

    async def _settle_later(self, job: dict[str, Any]) -> None:
        if await self._pending.is_under_way(job["call"]):  # it has no report to amend yet
            await self._store.run(lambda tx: self._schedule(tx, job))
        else:
            await self._resume(job["id"])

    async def _resume(self, request: str) -> Outcome | None:
        """None if it has been settled meanwhile. Raises `Unreachable` if it cannot be yet."""
        if (record := await self._pending.record(request)) is None:
            return None
        sent = msgspec.json.decode(record, type=_Sent)
        exchange = self._exchange(sent.progress)
        outcome = await self._settle(sent, exchange, read_envelope(sent.request), maybe_sent=True)
        if await self._pending.record(request):
            if await self._runtime.trusted_time.now() - sent.since < GIVE_UP_AFTER:
                raise Unreachable(
                    f"It is not yet known what came of {outcome.reference or 'our message'}."
                )
            await self._store.run(lambda tx: self._close(tx, sent, outcome))
        return outcome

    async def _countersign_later(self, job: dict[str, Any]) -> None:
        bundle = await self._archive.bundle(job["receipt"], with_log=False)
        if bundle is None:
            return
        wire: Json = bundle["receipt"]
        receipt = Receipt.from_wire(wire)
        if await self._runtime.trusted_time.now() - receipt.issued < GIVE_UP_AFTER:
            progress = Progress(
                peer=await self._finder.by_url(job["card"]), session=receipt.session
            )
            with suppress(PeerError):  # they have answered, and would answer the same again
                await self._exchange(progress).send_unlogged(receipt, wire)

    def _exchange(self, progress: Progress) -> AtepClient:
        return AtepClient(self._identity, self._finder, self._runtime.fetcher, progress)

    async def _close(self, tx: Transaction, sent: _Sent, outcome: Outcome) -> None:
        """Ask them no more about a request, and put what came of it in its call's report."""
        if outcome.status == "unknown":
            await self._pending.leave_to_user(tx, sent.id)
        else:
            await self._pending.settled(tx, sent.id, outcome)
        await self._jobs.cancel(tx, SETTLE_JOB, sent.id)
        await self._unfinished.note(tx, sent.call, outcome, _bare_report(sent))


def _bare_report(sent: _Sent) -> CallReport:
    """For a request that an earlier release stored with no report of its call."""
    card = sent.progress.peer
    return CallReport(
        id=sent.call,
        direction="outbound",
        peer=next(iter(card.card.numbers), card.url),
        started_at=sent.since,
        counterpart="agent",
        label="unverified",
        reasons=(),
        outcomes=(_outcome(sent.agreed, "unknown", _NO_RECEIPT),),
        mode="atep",
        party=card.card.party.name,
        session=sent.progress.session,
    )


def _outcome(
    agreed: AtepAgreement, status: str, summary: str, receipt: str | None = None
) -> Outcome:
    return Outcome(
        intent=agreed.intent,
        status=status,
        done=receipt is not None,
        summary=summary,
        reference=agreed.reference,
        response=agreed.response,
        receipt_id=receipt,
    )
