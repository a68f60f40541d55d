"""Requests on which a party may have acted. Each is on disk before it is made.

One that was sent by ATEP has a `record`, from which atep/receipts.py learns its outcome. One that
was spoken has none, so only the user can find out. One that was done stays, as untold, until the
user has been told so: until then they would ask for it again.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from offhook.caller import plan
from offhook.caller.order import Order
from offhook.caller.tables import OWNER
from offhook.calls.report import CallReport, Outcome
from offhook.calls.transcript import Commitment
from offhook.conversation.ongoing import roll_call
from offhook.errors import StoreError, UsageError
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.store import Transaction

GIVE_UP_AFTER = timedelta(days=7)

_LAPSED = "record IS NULL AND since < ?"


class AlreadyDone(UsageError):
    """An earlier call did something of which the user has not been told. This tells them."""

    def __init__(self, call: str, summaries: Iterable[str]) -> None:
        super().__init__(
            f"An earlier call to them went through after all. {' '.join(summaries)} "
            "Call again only if you want this one too."
        )
        self.call = call


class Pending:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._bus = runtime.store, runtime.bus
        self._under_way: set[str] = set()

    @contextmanager
    def during(self, call: str) -> Iterator[None]:
        """Mark a call as under way in the block, so that only it settles its own requests."""
        self._under_way.add(call)
        try:
            yield
        finally:
            self._under_way.discard(call)

    async def is_under_way(self, call: str) -> bool:
        """Whether a call is under way, here or on another node."""
        if call in self._under_way:
            return True
        return any(each.id == call for each in await roll_call(self._bus, [OWNER]))

    async def add(
        self,
        tx: Transaction,
        request: str,
        order: Order,
        card_url: str | None,
        commitment: Commitment | None,
        record: bytes | None = None,
    ) -> None:
        await tx.execute(
            "INSERT INTO caller_pending VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(request, order.timeline.id, order.principal_id, order.target, card_url),
            *(commitment, clock.timestamp(), record),
        )

    async def record(self, request: str) -> bytes | None:
        row = await self._store.one("SELECT record FROM caller_pending WHERE id = ?", request)
        return row[0] if row else None

    async def settled(self, tx: Transaction, request: str, outcome: Outcome) -> None:
        """Record that a request's outcome is known. If done, the user has yet to be told."""
        gone = await tx.one(
            "DELETE FROM caller_pending WHERE id = ?"
            " RETURNING call, principal, target, card, since",
            request,
        )
        if gone and outcome.done:
            unnamed = outcome.reference and outcome.reference not in outcome.summary
            summary = outcome.summary + (f" Reference {outcome.reference}." if unnamed else "")
            await tx.execute(
                "INSERT INTO caller_untold VALUES (?, ?, ?, ?, ?, ?, ?)", request, *gone, summary
            )

    async def require_all_told(self, order: Order, card_url: str | None) -> None:
        """Raise `AlreadyDone` if calls to this party did what the user does not know of."""
        rows = await self._store.all(
            "SELECT id, call, summary FROM caller_untold"
            " WHERE principal = ? AND (target = ? OR card = ?) ORDER BY since",
            *(order.principal_id, order.target, card_url),
        )
        if untold := {id_: text for id_, call, text in rows if not await self.is_under_way(call)}:
            # Telling of this call now tells of them.
            moved = [(order.timeline.id, request) for request in untold]
            query = "UPDATE caller_untold SET call = ? WHERE id = ?"
            await self._store.run(lambda tx: tx.many(query, moved))
            raise AlreadyDone(order.timeline.id, dict.fromkeys(untold.values()))

    async def told(self, news: CallReport | AlreadyDone) -> None:
        """Record that the user has been given a report or an `AlreadyDone`.

        A report with an unknown outcome does not count, as it may be out of date already.
        """
        if isinstance(news, AlreadyDone):
            await self.told_of(news.call)
        elif all(each.status != "unknown" for each in news.outcomes):
            await self.told_of(news.id)

    async def told_of(self, call: str) -> None:
        """Record that the user knows all that a call did, or was stopped to tell of."""
        with suppress(StoreError):  # they are then told twice, which does no harm
            if await self._store.one("SELECT 1 FROM caller_untold WHERE call = ?", call):
                await self._store.execute("DELETE FROM caller_untold WHERE call = ?", call)

    async def leave_to_user(self, tx: Transaction, request: str) -> None:
        await tx.execute("UPDATE caller_pending SET record = NULL WHERE id = ?", request)

    async def add_spoken(self, order: Order, card_url: str | None) -> None:
        """Store all of a call's binding tasks, since a call that is killed reports none."""

        async def work(tx: Transaction) -> None:
            for position, task in enumerate(order.tasks):
                if plan.binds(task):
                    request = _spoken(order.timeline.id, position)
                    await self.add(tx, request, order, card_url, plan.commitment(task))

        await self._store.run(work)

    async def forget_spoken(self, call: str, outcomes: Sequence[Outcome]) -> None:
        """Forget the spoken requests whose outcome is now known.

        A bot's yes that does not count may still stand.
        """

        async def work(tx: Transaction) -> None:
            for position, outcome in enumerate(outcomes):
                if outcome.status not in ("unknown", "refused"):
                    await self.settled(tx, _spoken(call, position), outcome)

        await self._store.run(work)

    async def left_behind(self, order: Order, card_url: str | None) -> list[str]:
        """The requests that earlier calls to this party left to be settled.

        Raises if one cannot be, and `order` asks for the same kind of thing again.
        """
        rows = await self._store.all(
            "SELECT id, call, commitment, since, record IS NOT NULL FROM caller_pending"
            f" WHERE principal = ? AND (target = ? OR card = ?) AND NOT ({_LAPSED}) ORDER BY since",
            *(order.principal_id, order.target, card_url, _lapsed_before(clock.now())),
        )
        wanted = {plan.commitment(task) for task in order.tasks if plan.binds(task)}
        to_settle = []
        for request, call, commitment, since, has_record in rows:
            if has_record:
                if not await self.is_under_way(call):
                    to_settle.append(request)
            elif call == order.despite:
                await self._store.execute("DELETE FROM caller_pending WHERE id = ?", request)
            elif commitment in wanted and not await self.is_under_way(call):
                raise UsageError(_refusal(call, commitment, datetime.fromtimestamp(since, UTC)))
        return to_settle

    async def sweep(self, tx: Transaction, now: datetime, kept_from: datetime) -> None:
        await tx.execute(f"DELETE FROM caller_pending WHERE {_LAPSED}", _lapsed_before(now))
        await tx.execute("DELETE FROM caller_untold WHERE since < ?", kept_from.timestamp())


def _lapsed_before(now: datetime) -> float:
    return (now - GIVE_UP_AFTER).timestamp()


def _spoken(call: str, position: int) -> str:
    return f"{call} {position}"


def _refusal(call: str, commitment: str | None, since: datetime) -> str:
    return (
        f"It is not known what came of the {commitment or 'request'} that we asked them for at "
        f"{since.astimezone():%Y-%m-%d %H:%M %Z}, and asking again could get it done twice. "
        f"Check with them. Then, to ask anyway, set `despite` to that call's id, {call}."
    )
