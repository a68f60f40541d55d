"""A session as the answerer stores it. Any node can load one, step it and save it."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from cachetools import FIFOCache
from msgspec import Struct, field, structs

from offhook.business.desk import Booking, Quoted
from offhook.protocols.atep.delegation import Delegation, Mandate
from offhook.protocols.atep.errors import AtepError
from offhook.protocols.atep.messages import Hello, Intent
from offhook.protocols.atep.receipt import Outcome
from offhook.protocols.atep.session import ENDED, State
from offhook.protocols.atep.values import Money, Terms
from offhook.protocols.canonical import Json, digest
from offhook.runtime import clock
from offhook.runtime.store import Store, Transaction

KEEP_UNBOUND = timedelta(hours=1)
"""Anyone can open a session, so one that never bound is not kept for long."""
KEEP_SEEN = timedelta(hours=2)
"""Longer than a `hello` or a mandate stays valid."""
MAX_AT_HAND = 256
"""The latest sessions of a business, which a node that serves alone need not read back."""


class Overtaken(AtepError):
    """Another request stepped the session first. This one must leave everything as it is."""

    def __init__(self) -> None:
        super().__init__("malformed", "Another message of this session came first.")


class Grant(Struct, frozen=True):
    """A delegation that was accepted."""

    delegation: Delegation
    digest: str
    key: str
    """What its caps are counted under: the same however its credential is spelt."""


class Approval(Struct, frozen=True):
    """A mandate that was accepted."""

    mandate: Mandate
    digest: str
    key: str


class WaitingIntent(Struct, frozen=True):
    """An intent that was answered with `mandate_required`."""

    intent: Intent
    reference: str
    terms: Terms
    shown_at: datetime


class Proposal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What will be done if the caller accepts the read-back, and what its receipt will say."""

    intent: str
    outcome: Outcome
    reference: str | None
    summary: str
    details: Json | None = None
    booking: Booking | None = None
    quoted: Quoted | None = None
    cost: Money | None = None
    approval: Approval | None = None

    @property
    def bookings(self) -> int:
        """How many it counts against `max_bookings`."""
        return int(self.outcome == "booked")


class Session(Struct, kw_only=True, omit_defaults=True):
    """The stored state of one ATEP session.

    Its members are replaced and never changed in place, so a shallow copy is a snapshot.
    """

    id: str
    hello: Hello
    challenge: str
    expires_at: datetime
    state: State = State.NEW
    released: bool = False
    binding: bool = True
    """A `hello` has been answered, and its call is not yet bound."""
    spoken_aloud: bool = False
    """A redial has said the session's id on the line."""
    log_has_gap: bool = False
    """A request was served but not stored, so no later step can hash the log."""
    machine_only: bool | None = None
    """None until bound."""
    message_ids: tuple[str, ...] = ()
    """Of the log, in order."""
    answerer_at: tuple[int, ...] = ()
    """The places in the log that hold our own messages."""
    providers: frozenset[str] = frozenset()
    """Those in the slots that we offered."""
    grant: Grant | None = None
    waiting: WaitingIntent | None = None
    approval: Approval | None = None
    proposal: Proposal | None = None
    committed: bool | Json = field(default=False, name="caller_card")
    """A commitment is recorded and has no receipt. An earlier release stored a card to say so."""
    heard: str | None = None
    """The callback number that the leg heard, from a caller whose `hello` does not quote it."""
    version: int = 0

    @property
    def unanswered(self) -> bool:
        return bool(self.message_ids) and self.answerer_at[-1:] != (len(self.message_ids) - 1,)

    @property
    def status(self) -> "Status":
        ending = self.state if self.state in ENDED else None
        return Status(ending, self.released, self.binding)

    @property
    def granted(self) -> Grant:
        """The session's grant. The state table lets no intent through before there is one."""
        assert self.grant
        return self.grant


class Status(Struct, frozen=True):
    """What the leg is told of its session, over the bus, whenever it changes."""

    ending: State | None
    released: bool
    binding: bool


class LegRequest(Struct, frozen=True):
    """What a session asks of its leg, over the bus. The leg answers `DONE` and any words."""

    action: Literal["vouch", "transfer", "join", "say"]
    text: str = ""
    seconds: float = 0


DONE = b"done"


def status_subject(session: str) -> str:
    return f"atep.status.{session}"


def leg_subject(session: str) -> str:
    return f"atep.leg.{session}"


_LOG = "FROM business_log WHERE business = ? AND session = ?"
_BETWEEN = b"\n"
"""A row of the log holds the envelopes of one save. Canonical JSON has no line breaks."""

_decode = msgspec.json.Decoder(Session).decode


class Sessions:
    def __init__(self, store: Store, business: str, retention: timedelta) -> None:
        self._store, self._business, self._retention = store, business, retention
        self._at_hand: FIFOCache[str, Session] = FIFOCache(MAX_AT_HAND)

    async def load(self, session: str) -> Session | None:
        if session in self._at_hand:
            return copy(self._at_hand[session])
        row = await self._store.one(
            "SELECT record FROM business_sessions WHERE business = ? AND id = ?",
            *(self._business, session),
        )
        return _decode(row[0]) if row else None

    async def log(self, session: str) -> list[bytes]:
        rows = await self._store.all(
            f"SELECT envelopes {_LOG} ORDER BY position", self._business, session
        )
        return [envelope for (envelopes,) in rows for envelope in envelopes.split(_BETWEEN)]

    async def logged(self, session: str, position: int) -> bytes:
        ((first, envelopes),) = await self._store.all(
            f"SELECT position, envelopes {_LOG} AND position <= ? ORDER BY position DESC LIMIT 1",
            *(self._business, session, position),
        )
        return bytes(envelopes.split(_BETWEEN)[position - first])

    async def save(self, tx: Transaction, session: Session, appended: Sequence[bytes]) -> None:
        """Write the next version, or refuse if someone else has. `appended` ends the log."""
        keep = KEEP_UNBOUND if session.machine_only is None else self._retention
        session = structs.replace(session, version=session.version + 1)
        self._at_hand.pop(session.id, None)  # if the commit's outcome is lost, only the store knows
        saved = await tx.execute(
            "INSERT INTO business_sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (business, id)"
            " DO UPDATE SET version = excluded.version, record = excluded.record,"
            " keep_until = excluded.keep_until"
            " WHERE business_sessions.version = excluded.version - 1",
            *(self._business, session.id, session.version, msgspec.json.encode(session)),
            (clock.now() + keep).timestamp(),
        )
        if not saved:
            raise Overtaken
        if appended:
            first = len(session.message_ids) - len(appended)
            await tx.execute(
                "INSERT INTO business_log VALUES (?, ?, ?, ?)",
                *(self._business, session.id, first, _BETWEEN.join(appended)),
            )
        if self._store.serves_alone:
            tx.after_commit(lambda: self._at_hand.update({session.id: session}))

    async def first_use(self, tx: Transaction, *names: str) -> bool:
        """Whether something that may be used once, across all sessions, is new. Uses it up."""
        return bool(
            await tx.execute(
                "INSERT INTO business_seen VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                *(self._business, digest(" ".join(names).encode())),
                (clock.now() + KEEP_SEEN).timestamp(),
            )
        )

    async def sweep(self, tx: Transaction, now: datetime) -> None:
        tx.after_commit(self._at_hand.clear)
        old, args = "business = ? AND keep_until < ?", (self._business, now.timestamp())
        await tx.execute(
            "DELETE FROM business_log WHERE business = ?"
            f" AND session IN (SELECT id FROM business_sessions WHERE {old})",
            *(self._business, *args),
        )
        await tx.execute(f"DELETE FROM business_sessions WHERE {old}", *args)
        await tx.execute(f"DELETE FROM business_seen WHERE {old}", *args)
