"""The list of calls, those under way, and their replays."""

import asyncio
import heapq
from collections.abc import Iterable
from typing import NamedTuple

from starlette.responses import Response

from offhook.calls.report import CallReport
from offhook.conversation.ongoing import roll_call
from offhook.conversation.records.archive import ArchiveSearch, Tally
from offhook.protocols.atep.receipt import receipt_id
from offhook.server.dashboard.replay import (
    MAX_SIDE_BY_SIDE,
    Clock,
    clock_for,
    entries_of,
    replay_of,
)
from offhook.server.dashboard.site import PageNotFound, Visit
from offhook.server.dashboard.wording import COUNTERPARTS, LABELS

PAGE_CALLS = 50
MAX_LIVE_CALLS = 12
MAX_TALLIES = 6
LEAST_LIVE_SECONDS = 30


class _Place(NamedTuple):
    started_at: float
    id: str
    owner: str


async def listing(visit: Visit) -> Response:
    query = visit.request.query_params
    filters = {
        "q": query.get("q", "").strip(),
        "label": _one_of(LABELS, query.get("label")),
        "counterpart": _one_of(COUNTERPARTS, query.get("counterpart")),
        "owner": _one_of(visit.owners, query.get("owner")),
    }
    search = ArchiveSearch(filters["q"], filters["label"], filters["counterpart"], _before(visit))
    places: list[_Place] = []
    tallies: dict[str, Tally] = {}
    for owner in [filters["owner"]] if filters["owner"] else visit.owners:
        archive = visit.archive(owner)
        found = await archive.find_calls(search, PAGE_CALLS + 1)
        places += (_Place(*place, owner) for place in found)
        await asyncio.sleep(0)  # SQLite reads on the loop, which calls need too
        if len(tallies) < MAX_TALLIES and (tally := await archive.tally()).calls:
            tallies[owner] = tally
    newest = heapq.nlargest(PAGE_CALLS, places)
    rows = [
        (place.owner, report)
        for place in newest
        if (report := await visit.archive(place.owner).call(place.id, with_logs=False))
    ]
    older = None
    if len(places) > PAGE_CALLS:
        older = visit.url(**filters, before=f"{newest[-1].started_at!r} {newest[-1].id}")
    return visit.show("calls.html", rows=rows, filters=filters, tallies=tallies, older=older)


async def live(visit: Visit) -> Response:
    """A part of a page, which the list asks for every second."""
    ongoing = await roll_call(visit.site.runtime.bus, visit.owners)
    shown = [
        (call, entries_of(call.events), Clock.spanning(call.seconds, LEAST_LIVE_SECONDS))
        for call in ongoing[:MAX_LIVE_CALLS]
    ]
    return visit.show("live.html", calls=shown, more=len(ongoing) - len(shown))


async def replay(visit: Visit) -> Response:
    """Each `call` in the query is `<owner>/<id>`."""
    named = dict.fromkeys(visit.request.query_params.getlist("call"))
    if not 0 < len(named) <= MAX_SIDE_BY_SIDE:
        advice = f"Go back, and tick up to {MAX_SIDE_BY_SIDE} calls to see side by side."
        return visit.notice(400, "Choose the calls", advice)
    replays = []
    for owner, _, call in (name.partition("/") for name in named):
        replays.append(replay_of(await _report(visit, owner, call), owner))
    return visit.show(
        "replay.html", replays=replays, clock=clock_for(replays), receipt_id=receipt_id
    )


async def _report(visit: Visit, owner: str, call: str) -> CallReport:
    archive = visit.archive(owner)
    if call.isprintable() and (report := await archive.call(call)):
        return report
    raise PageNotFound


def _one_of(known: Iterable[str], given: str | None) -> str:
    return given if given and given in known else ""


def _before(visit: Visit) -> tuple[float, str] | None:
    started_at, _, call = visit.request.query_params.get("before", "").partition(" ")
    try:
        return (float(started_at), call) if call.isprintable() else None
    except ValueError:
        return None
