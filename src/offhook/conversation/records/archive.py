"""The receipts and call reports that one party keeps. Every row has its owner's key."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Self

import msgspec
from msgspec import structs

from offhook.calls.events import Event, Pressed, Spoke
from offhook.calls.report import CallReport, marked_events, without_quotes
from offhook.conversation.events import PartyEvent
from offhook.protocols.atep.log_scope import is_only_about
from offhook.protocols.atep.receipt import receipt_id
from offhook.protocols.canonical import Json, canonical
from offhook.runtime import clock
from offhook.runtime.searching import SearchQuery, folded
from offhook.runtime.store import Store, Transaction

SEARCHED_CHARS = 400
"""Of each call and receipt. They are in the indexes, so that a search reads no report."""

_MIGRATIONS = [
    """
    CREATE TABLE receipts (
        owner TEXT NOT NULL,
        id TEXT NOT NULL,
        stored_at DOUBLE PRECISION NOT NULL,
        session TEXT NOT NULL,
        reference TEXT,
        both_signed BIGINT NOT NULL,
        receipt BYTEA NOT NULL,
        cards BYTEA NOT NULL,
        log BYTEA,
        about TEXT NOT NULL,
        PRIMARY KEY (owner, id)
    );
    CREATE INDEX receipts_by_time ON receipts (owner, stored_at);
    CREATE INDEX receipts_by_reference ON receipts (owner, reference, stored_at);
    CREATE INDEX receipts_by_session ON receipts (owner, session, about);
    CREATE TABLE calls (
        owner TEXT NOT NULL,
        id TEXT NOT NULL,
        started_at DOUBLE PRECISION NOT NULL,
        peer TEXT NOT NULL,
        session TEXT,
        counterpart TEXT NOT NULL,
        label TEXT NOT NULL,
        claimed BIGINT NOT NULL,
        about TEXT NOT NULL,
        report BYTEA NOT NULL,
        PRIMARY KEY (owner, id)
    );
    CREATE INDEX calls_by_time
        ON calls (owner, started_at, id, label, counterpart, claimed, session, about);
    CREATE INDEX calls_by_claim ON calls (owner, claimed, label);
    CREATE INDEX calls_by_session ON calls (owner, session)
    """
]
_COUNTS = "label NOT IN ('refused', 'unverified')"
_RESULTS = {"counts": _COUNTS, "overclaimed": f"claimed = 1 AND NOT {_COUNTS}"}


class Tally(NamedTuple):
    calls: int
    claimed: int
    """Reported as a success, by us or by the platform that carried them."""
    done: int
    """Those whose label bears the claim out."""


class ArchiveSearch(NamedTuple):
    text: str = ""
    """Part of a number, name, id, reference or summary. What was said is not searched."""
    label: str = ""
    counterpart: str = ""
    before: tuple[float, str] | None = None
    """The place of the last call on the page before."""
    result: str = ""
    """`counts`, or `overclaimed` for those that were claimed as a success and do not count."""


class Archive:
    def __init__(self, store: Store, owner: str) -> None:
        self._store = store
        self.owner = owner
        self.news = PartyEvent()

    @classmethod
    async def open(cls, store: Store, owner: str) -> Self:
        await store.migrate("archive", _MIGRATIONS)
        return cls(store, owner)

    async def add_receipt(
        self, tx: Transaction, receipt: Json, cards: Json, log: Iterable[bytes] | None = None
    ) -> None:
        """Store a receipt. Storing it again, as with its second signature, keeps the first log."""
        id_, both_signed = receipt_id(receipt), all(receipt["signatures"].values())
        await tx.execute(
            "INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, id)"
            " DO UPDATE SET both_signed = excluded.both_signed, receipt = excluded.receipt,"
            " cards = excluded.cards",
            *(self.owner, id_, clock.timestamp(), receipt["session"]),
            *(receipt.get("reference"), int(both_signed)),
            *(canonical(receipt), msgspec.json.encode(cards)),
            None if log is None else b"[" + b",".join(log) + b"]",
            _folded(
                id_, receipt.get("reference"), receipt["principal"]["name"], receipt["summary"]
            ),
        )
        if both_signed:
            await self._credit(tx, receipt["session"])
        await self.news.tell(tx, "receipt", id=id_, both_signed=both_signed, receipt=receipt)

    async def link(self, tx: Transaction, call: str, session: str) -> None:
        """Link a call that bound no session to the one that its voice receipt names."""
        await tx.execute(
            "UPDATE calls SET session = ? WHERE owner = ? AND id = ? AND session IS NULL",
            *(session, self.owner, call),
        )
        await self._credit(tx, session)

    async def _credit(self, tx: Transaction, session: str) -> None:
        """A released session outlives the call that we answered. Its receipt labels that call."""
        await tx.lock(f"archive {session}")
        await tx.execute(
            "UPDATE calls SET label = 'receipted', claimed = 1 WHERE owner = ? AND session = ?"
            " AND EXISTS (SELECT 1 FROM receipts WHERE owner = ? AND session = ?"
            " AND both_signed = 1)",
            *(self.owner, session) * 2,
        )

    async def bundle(self, receipt: str, *, with_log: bool | None = None) -> Json | None:
        """A receipt's bundle.

        By default with its log only if that tells of no other task, as a bundle is passed on.
        """
        row = await self._store.one(
            f"SELECT receipt, cards, {'NULL' if with_log is False else 'log'} FROM receipts"
            " WHERE owner = ? AND id = ?",
            *(self.owner, receipt),
        )
        if row is None:
            return None
        wire, cards, log = (part and msgspec.json.decode(part) for part in row)
        # An earlier release stored the caller's card while it waited for the caller's signature.
        cards = {side: cards[side] if wire["signatures"][side] else None for side in cards}
        if log is None or not (with_log or is_only_about(wire, log)):
            return {"receipt": wire, "cards": cards}
        return {"receipt": wire, "cards": cards, "log": log}

    async def awaiting_signature(self, session: str) -> list[Json]:
        """The session's receipts that only one side has signed."""
        rows = await self._store.all(
            "SELECT receipt FROM receipts WHERE owner = ? AND session = ? AND both_signed = 0",
            *(self.owner, session),
        )
        return [msgspec.json.decode(receipt) for (receipt,) in rows]

    async def rename_receipt(self, tx: Transaction, old: str, new: str) -> bool:
        """Give a receipt the id of its correction.

        Before a correction is stored. False if it has been signed or corrected meanwhile.
        """
        return bool(
            await tx.execute(
                "UPDATE receipts SET id = ? WHERE owner = ? AND id = ? AND both_signed = 0",
                *(new, self.owner, old),
            )
        )

    async def receipts(self, *, reference: str | None = None, limit: int = 100) -> list[Json]:
        """The receipts, newest first."""
        where, args = ("AND reference = ?", [reference]) if reference else ("", [])
        rows = await self._store.all(
            f"SELECT receipt FROM receipts WHERE owner = ? {where} ORDER BY stored_at DESC LIMIT ?",
            *(self.owner, *args, limit),
        )
        return [msgspec.json.decode(receipt) for (receipt,) in rows]

    async def find_receipts(self, text: str, limit: int) -> list[Json]:
        """Search the receipts by id, reference, name or summary, newest first."""
        like, patterns = SearchQuery(text).sql("about")
        rows = await self._store.all(
            "SELECT receipt FROM receipts WHERE owner = ? AND id IN"
            f" (SELECT id FROM receipts WHERE owner = ? AND {like} UNION SELECT ?)"
            " ORDER BY stored_at DESC LIMIT ?",
            *(self.owner, self.owner, *patterns, folded(text), limit),
        )
        return [msgspec.json.decode(receipt) for (receipt,) in rows]

    async def add_call(self, report: CallReport, *, recorded: bool, ended: bool = True) -> None:
        await self.put_call(as_kept(report, recorded=recorded), ended=ended)

    async def put_call(self, report: CallReport, *, ended: bool = True) -> None:
        await self._store.run(lambda tx: self.write_call(tx, report, ended=ended))

    async def write_call(self, tx: Transaction, report: CallReport, *, ended: bool = True) -> None:
        """Store a report as it is, in place of any with its id. It is news once it has `ended`."""
        session = report.session if report.direction == "inbound" else None
        claimed = report.done or bool(report.verdict and report.verdict.reported_complete)
        told = [words for each in report.outcomes for words in (each.reference, each.summary)]
        receipts = [each.receipt_id for each in report.outcomes]
        artifact = report.verdict.artifact if report.verdict else None
        about = _folded(report.peer, report.party, report.id, artifact, *receipts, *told)
        await tx.execute(
            "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, id)"
            " DO UPDATE SET counterpart = excluded.counterpart, label = excluded.label,"
            " claimed = excluded.claimed, about = excluded.about, report = excluded.report",
            *(self.owner, report.id, report.started_at.timestamp(), report.peer, session),
            *(report.counterpart, report.label, int(claimed), about),
            msgspec.json.encode(report),
        )
        if session:
            await self._credit(tx, session)
        if ended:
            brief = structs.replace(report, transcript=(), events=())
            await self.news.tell(tx, "call", id=report.id, done=report.done, report=brief)

    async def report(self, tx: Transaction, call_id: str) -> CallReport | None:
        """The report as it is stored, for a transaction that will write it again."""
        await tx.lock(f"report {call_id}")
        query = "SELECT report FROM calls WHERE owner = ? AND id = ?"
        row = await tx.one(query, self.owner, call_id)
        return msgspec.json.decode(row[0], type=CallReport) if row else None

    async def call(self, call_id: str, *, with_logs: bool = True) -> CallReport | None:
        """The report, with its receipts as they stand now."""
        row = await self._store.one(
            "SELECT report, label, session FROM calls WHERE owner = ? AND id = ?",
            self.owner,
            call_id,
        )
        if row is None:
            return None
        report = msgspec.json.decode(row[0], type=CallReport)
        late = await self._store.all(  # with ORDER BY, SQLite would walk every receipt by time
            "SELECT stored_at, id FROM receipts WHERE owner = ? AND session IN (?, ?)",
            *(self.owner, row[2], call_id),  # with no session, a voice receipt names the call
        )
        ids = [o.receipt_id for o in report.outcomes if o.receipt_id]
        ids += [id_ for _, id_ in sorted(late)]
        with_log = None if with_logs else False
        bundles = [await self.bundle(id_, with_log=with_log) for id_ in dict.fromkeys(ids)]
        return structs.replace(report, label=row[1], bundles=tuple(filter(None, bundles)))

    async def find_calls(self, search: ArchiveSearch, limit: int) -> list[tuple[float, str]]:
        """The place of each match, newest first: when it started, and its id."""
        terms: list[tuple[object, ...]] = [("owner = ?", self.owner)]
        if search.label:
            terms.append(("label = ?", search.label))
        if search.counterpart:
            terms.append(("counterpart = ?", search.counterpart))
        if search.before:
            terms.append(("(started_at, id) < (?, ?)", *search.before))
        if search.result:
            terms.append((_RESULTS[search.result],))
        if query := SearchQuery(search.text):
            like, patterns = query.sql("about")
            receipted = f"session IN (SELECT session FROM receipts WHERE owner = ? AND {like})"
            terms.append((f"({like} OR {receipted})", *patterns, self.owner, *patterns))
        return await self._store.all(
            f"SELECT started_at, id FROM calls WHERE {' AND '.join(str(t[0]) for t in terms)}"
            " ORDER BY started_at DESC, id DESC LIMIT ?",
            *(argument for term in terms for argument in term[1:]),
            limit,
        )

    async def tally(self) -> Tally:
        (counts,) = await self._store.all(
            "SELECT COUNT(*), COUNT(NULLIF(claimed, 0)),"
            f" COUNT(CASE WHEN {_COUNTS} THEN 1 END)"
            " FROM calls WHERE owner = ?",
            self.owner,
        )
        return Tally(*counts)

    async def forget(self, tx: Transaction, before: datetime) -> None:
        old = self.owner, before.timestamp()
        await tx.execute("DELETE FROM receipts WHERE owner = ? AND stored_at < ?", *old)
        await tx.execute("DELETE FROM calls WHERE owner = ? AND started_at < ?", *old)


def as_kept(report: CallReport, *, recorded: bool) -> CallReport:
    """A report as it may be stored.

    Words are kept only where our hello announced a recording. Receipts are kept apart.
    """
    if recorded and hello_was_given(report.events):
        return structs.replace(report, bundles=())
    report = without_quotes(report)
    events = tuple(map(wordless, marked_events(report)))
    return structs.replace(report, bundles=(), transcript=(), events=events)


def _folded(*parts: str | None) -> str:
    return folded(*parts)[:SEARCHED_CHARS]


def hello_was_given(events: Iterable[Event]) -> bool:
    """Whether our hello was spoken.

    It is the first thing that we say, and so the only place for the recording notice.
    """
    ours = (event for event in events if isinstance(event, Spoke) and event.speaker == "us")
    return (hello := next(ours, None)) is not None and not hello.interrupted


def wordless(event: Event) -> Event:
    if isinstance(event, Spoke):
        return structs.replace(event, text=None)
    if isinstance(event, Pressed):  # a person's keys may be an account number
        return structs.replace(event, keys="•" * len(event.keys))
    return event
