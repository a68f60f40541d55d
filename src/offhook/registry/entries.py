"""What the registry lists. Each look-up is by an index, and none returns a lapsed entry."""

from datetime import UTC, datetime, timedelta
from itertools import groupby

import msgspec

from offhook.errors import UsageError
from offhook.protocols.atep.card import SignedCard
from offhook.protocols.atep.registry import (
    CardEntry,
    Conformance,
    NumberEntry,
    PartyCards,
    PlatformEntry,
)
from offhook.protocols.atep.statement import Statement
from offhook.runtime import clock
from offhook.runtime.store import Transaction

ENTRY_LIFETIME = timedelta(days=90)
"""A number that has gone this long without a verification is not listed (4.4)."""
VOUCHED_FOR = timedelta(days=365)
"""For an operator's word on a platform, and for a tester's statement."""
MAX_PARTY_NUMBERS = 1000
PLATFORM_CODES = range(10, 1_000_000)


async def number(tx: Transaction, wanted: str) -> NumberEntry | None:
    row = await tx.one(
        "SELECT card, party, verified_at, platform, proven FROM registry_numbers"
        " WHERE number = ? AND live_until > ?",
        *(wanted, clock.timestamp()),
    )
    if row is None:
        return None
    card, party, at, code, proven = row
    level = await conformance(tx, card, party)
    return NumberEntry(wanted, card, party, _time(at), code, bool(proven), level)


async def platform(tx: Transaction, code: str) -> PlatformEntry | None:
    row = await tx.one(
        "SELECT card, party, verified_at FROM registry_platforms WHERE code = ? AND live_until > ?",
        *(code, clock.timestamp()),
    )
    if row is None:
        return None
    card, party, at = row
    return PlatformEntry(code, card, party, _time(at), await conformance(tx, card, party))


async def cards(tx: Transaction, party: str) -> PartyCards:
    """The listed cards that carry a party's id.

    Anyone can put any id in a card, so a reader must look for the URL that it means.
    """
    now = clock.timestamp()
    rows = await tx.all(
        "SELECT card, verified_at, code, NULL FROM registry_platforms"
        " WHERE party = ? AND live_until > ? UNION ALL"
        " SELECT card, verified_at, platform, number FROM registry_numbers"
        " WHERE party = ? AND live_until > ? LIMIT ?",
        *(party, now, party, now, MAX_PARTY_NUMBERS),
    )
    found = []
    for card, group in groupby(sorted(rows, key=lambda row: row[0]), key=lambda row: row[0]):
        _, times, codes, numbers = zip(*group, strict=True)
        level = await conformance(tx, card, party)
        listed = tuple(sorted(filter(None, numbers)))
        found.append(CardEntry(card, _time(min(times)), listed, codes[0], level))
    return PartyCards(party, tuple(found))


async def conformance(tx: Transaction, card: str, party: str) -> Conformance | None:
    """The highest level that the card has passed."""
    row = await tx.one(
        "SELECT listing FROM registry_statements WHERE card = ? AND party = ? AND issued > ?"
        " AND listing IS NOT NULL ORDER BY level DESC LIMIT 1",
        *(card, party, (clock.now() - VOUCHED_FOR).timestamp()),
    )
    return msgspec.json.decode(row[0], type=Conformance) if row else None


def live_until(verified_at: datetime, found: SignedCard) -> datetime:
    return min(verified_at + ENTRY_LIFETIME, found.card.expires)


async def put_number(
    tx: Transaction, listed: str, found: SignedCard, proven: bool, code: str | None
) -> None:
    now = clock.now()
    await remove_number(tx, listed)
    await tx.execute(
        "INSERT INTO registry_numbers VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
        *(listed, found.url, found.card.party.id, now.timestamp()),
        *(live_until(now, found).timestamp(), int(proven), code),
    )


async def remove_number(tx: Transaction, listed: str) -> bool:
    return bool(await tx.execute("DELETE FROM registry_numbers WHERE number = ?", listed))


async def put_platform(tx: Transaction, found: SignedCard, lifetime: timedelta) -> str:
    """List a platform, and return its code.

    No code is ever given to another platform, since old settings would then lead there.
    """
    await tx.lock("registry platforms")
    now = clock.now()
    row = await tx.one("SELECT code, live_until FROM registry_platforms WHERE card = ?", found.url)
    if row is None:
        ((issued,),) = await tx.all("SELECT COUNT(*) FROM registry_platforms")
        if issued >= len(PLATFORM_CODES):
            raise UsageError("Every platform code has been issued.")
        row = str(PLATFORM_CODES[issued]), 0.0
    code, listed_until = row
    await tx.execute(
        "INSERT INTO registry_platforms VALUES (?, ?, ?, ?, ?) ON CONFLICT (code) DO UPDATE SET"
        " party = excluded.party, verified_at = excluded.verified_at,"
        " live_until = excluded.live_until",
        *(code, found.url, found.card.party.id, now.timestamp()),
        max(listed_until, (now + lifetime).timestamp()),
    )
    return str(code)


async def remove_platform(tx: Transaction, code: str) -> bool:
    return bool(
        await tx.execute("UPDATE registry_platforms SET live_until = 0 WHERE code = ?", code)
    )


async def put_statement(tx: Transaction, said: Statement) -> None:
    """Store a tester's statement, unless there is a newer one for that card and level.

    So a later failure takes a pass back, and a replayed statement changes nothing.
    """
    listing = Conformance(said.level, said.tester, said.issued, said.rules("not testable"))
    await tx.execute(
        "INSERT INTO registry_statements VALUES (?, ?, ?, ?, ?) ON CONFLICT (card, level) DO UPDATE"
        " SET party = excluded.party, issued = excluded.issued, listing = excluded.listing"
        " WHERE excluded.issued > registry_statements.issued",
        *(said.card, said.level, said.party, said.issued.timestamp()),
        msgspec.json.encode(listing) if said.passed else None,
    )


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
