"""Limits how many calls and sessions that came to nothing are kept, as anyone can start one."""

from offhook.business.atep.sessions import KEEP_UNBOUND
from offhook.runtime import clock
from offhook.runtime.store import Transaction

MAX_FRUITLESS = 100_000  # calls, and again sessions, for each business

_CALLS = "FROM calls WHERE owner = ? AND label IN ('unverified', 'refused')"
# One with a job still has a request to answer.
_SESSIONS = """
    business = ?
    AND NOT EXISTS (SELECT 1 FROM receipts r WHERE r.owner = s.business AND r.session = s.id)
    AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'resume ' || s.business AND j.key = s.id)
"""


async def sweep(tx: Transaction, business: str) -> None:
    await _delete_oldest_calls(tx, business)
    await _expire_oldest_sessions(tx, business)


async def _delete_oldest_calls(tx: Transaction, business: str) -> None:
    if cutoff := await tx.one(
        f"SELECT started_at {_CALLS} ORDER BY started_at DESC LIMIT 1 OFFSET ?",
        *(business, MAX_FRUITLESS),
    ):
        await tx.execute(f"DELETE {_CALLS} AND started_at <= ?", business, *cutoff)


async def _expire_oldest_sessions(tx: Transaction, business: str) -> None:
    """They are only marked, for their own sweep to take with their logs."""
    unbound_until = (clock.now() + KEEP_UNBOUND).timestamp()
    if cutoff := await tx.one(
        f"SELECT keep_until FROM business_sessions s WHERE {_SESSIONS} AND keep_until > ?"
        " ORDER BY keep_until DESC LIMIT 1 OFFSET ?",
        *(business, unbound_until, MAX_FRUITLESS),
    ):
        await tx.execute(
            f"UPDATE business_sessions AS s SET keep_until = ? WHERE {_SESSIONS}"
            " AND keep_until > ? AND keep_until <= ?",
            *(unbound_until, business, unbound_until, *cutoff),
        )
