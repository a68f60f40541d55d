"""The newest calls that match a search, over several archives."""

import asyncio
import heapq
from collections.abc import Iterable
from typing import NamedTuple

from offhook.calls.report import CallReport
from offhook.conversation.records.archive import ArchiveSearch
from offhook.server.dashboard.session_log import with_session
from offhook.server.dashboard.site import Visit


class CallRow(NamedTuple):
    owner: str
    report: CallReport
    place: str
    """Where the next page starts, if this is a page's last."""


async def newest_calls(
    visit: Visit, owners: Iterable[str], search: ArchiveSearch, limit: int
) -> list[CallRow]:
    places: list[tuple[float, str, str]] = []
    for owner in owners:
        places += (
            (*place, owner) for place in await visit.archive(owner).find_calls(search, limit)
        )
        await asyncio.sleep(0)  # SQLite reads on the loop, which calls need too
    rows = []
    for started_at, call, owner in heapq.nlargest(limit, places):
        if report := await visit.archive(owner).call(call, with_logs=False):
            if (business := visit.businesses.get(owner)) and not report.done:
                report = await with_session(business, report)
            rows.append(CallRow(owner, report, f"{started_at!r} {call}"))
    return rows
