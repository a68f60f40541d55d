"""Receipts for what was agreed by voice (ATEP 5.5). We sign; they may countersign later."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from msgspec import structs

from offhook.caller.pending import Pending
from offhook.calls.report import Outcome, with_outcomes
from offhook.conversation.atep_client import AtepClient, Progress
from offhook.conversation.records.archive import Archive
from offhook.errors import PeerError, Unreachable, VerificationError
from offhook.identity.finder import CardFinder
from offhook.identity.identity import Identity
from offhook.protocols.atep.receipt import (
    Receipt,
    receipt_id,
    sign_receipt,
    verify_signature,
    with_signature,
)
from offhook.protocols.canonical import Json
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

OFFER_JOB = "offer voice receipt"
OFFER_AFTER_S = (5, 60, 600, 3600, 86_400)
"""Few, since a party that never countersigns need not say so."""


class VoiceReceipts:
    def __init__(
        self,
        runtime: Runtime,
        identity: Identity,
        finder: CardFinder,
        archive: Archive,
        pending: Pending,
    ) -> None:
        self._runtime, self._identity = runtime, identity
        self._finder, self._archive, self._pending = finder, archive, pending
        runtime.jobs.handle(OFFER_JOB, self._offer)

    async def issue(self, call: str, receipt: Receipt, log: list[bytes]) -> str:
        """Sign and store a receipt. If it names their card, it will be offered to them."""
        wire = sign_receipt(receipt.to_wire(), "caller", self._identity.keyring.key)
        cards = {"caller": self._identity.signed_card.wire, "answerer": None}
        name = receipt_id(wire)

        async def store(tx: Transaction) -> None:
            await self._archive.add_receipt(tx, wire, cards, log)
            if receipt.party.card:
                await self._enqueue(tx, {"call": call, "receipt": name, "tries": 0})

        await self._runtime.store.run(store)
        return name

    async def _enqueue(self, tx: Transaction, job: dict[str, Any]) -> None:
        if job["tries"] < len(OFFER_AFTER_S):
            due = clock.now() + timedelta(seconds=OFFER_AFTER_S[job["tries"]])
            await self._runtime.jobs.enqueue(tx, OFFER_JOB, job, due)

    async def _offer(self, job: dict[str, Any]) -> None:
        if await self._pending.is_under_way(job["call"]):  # it has no report to amend yet
            await self._runtime.store.run(lambda tx: self._enqueue(tx, job))
            return
        bundle = await self._archive.bundle(job["receipt"], with_log=False)
        if bundle is None:
            return
        try:
            with suppress(PeerError, VerificationError):  # they would answer the same again
                await self._get_countersigned(bundle, job["call"])
        except Unreachable:
            again = {**job, "tries": job["tries"] + 1}
            await self._runtime.store.run(lambda tx: self._enqueue(tx, again))

    async def _get_countersigned(self, bundle: Json, call: str) -> None:
        ours = bundle["receipt"]
        receipt = Receipt.from_wire(ours)
        card = await self._finder.by_url(receipt.party.card or "")
        progress = Progress(peer=card, session=receipt.session)
        exchange = AtepClient(self._identity, self._finder, self._runtime.fetcher, progress)
        theirs = (await exchange.send_unlogged(receipt, ours)).expect(Receipt).signatures.answerer
        wire = with_signature(ours, "answerer", theirs)
        verify_signature(wire, "answerer", progress.peer.card)
        cards = {**bundle["cards"], "answerer": progress.peer.wire}
        await self._runtime.store.run(lambda tx: self._archive.add_receipt(tx, wire, cards))
        await self.amend_report(call)

    async def amend_report(self, call: str) -> None:
        """Credit a stored report with those of its voice receipts that have been countersigned."""
        if (report := await self._archive.call(call, with_logs=False)) is None:
            return
        wires = (bundle["receipt"] for bundle in report.bundles)
        signed = {receipt_id(wire): wire for wire in wires if all(wire["signatures"].values())}
        outcomes = tuple(_countersigned(each, signed) for each in report.outcomes)
        if outcomes != report.outcomes:
            await self._archive.add_call(with_outcomes(report, outcomes), recorded=True)
            await self._pending.forget_spoken(call, outcomes)


def _countersigned(outcome: Outcome, signed: dict[str, Json]) -> Outcome:
    wire = signed.get(outcome.receipt_id or "")
    if wire is None or wire["outcome_channel"] != "voice":
        return outcome
    return structs.replace(
        outcome, status=wire["outcome"], done=True, summary=wire["summary"], spoken=None
    )
