"""The list of calls, those under way, and their replays."""

from collections.abc import Iterable

from starlette.responses import Response

from offhook.calls.report import CallReport
from offhook.conversation.ongoing import roll_call
from offhook.conversation.records.archive import ArchiveSearch, Tally
from offhook.server.dashboard import search, sound
from offhook.server.dashboard.call_list import newest_calls
from offhook.server.dashboard.replay import (
    MAX_SIDE_BY_SIDE,
    TimeAxis,
    clock_for,
    entries_of,
    replay_of,
)
from offhook.server.dashboard.session_log import with_session
from offhook.server.dashboard.site import PageNotFound, Visit
from offhook.server.dashboard.wording import COUNTERPARTS, LABELS, RESULTS

PAGE_CALLS = 50
MAX_LIVE_CALLS = 12
MAX_TALLIES = 6
LEAST_LIVE_SECONDS = 30


async def listing(visit: Visit) -> Response:
    query = visit.query
    filters = {
        "q": query.get("q", "").strip(),
        "result": _one_of(RESULTS, query.get("result")),
        "label": _one_of(LABELS, query.get("label")),
        "counterpart": _one_of(COUNTERPARTS, query.get("counterpart")),
        "owner": _one_of(visit.owners, query.get("owner")),
    }
    wanted = ArchiveSearch(
        filters["q"], filters["label"], filters["counterpart"], _before(visit), filters["result"]
    )
    owners = [filters["owner"]] if filters["owner"] else [*visit.owners]
    rows = await newest_calls(visit, owners, wanted, PAGE_CALLS + 1)
    older = visit.url(**filters, before=rows[PAGE_CALLS - 1].place) if rows[PAGE_CALLS:] else None
    return visit.show(
        "calls.html",
        rows=rows[:PAGE_CALLS],
        filters=filters,
        tallies=await _tallies(visit, owners),
        older=older,
        found=await search.find(visit, owners, "" if visit.is_refresh else filters["q"]),
    )


async def _tallies(visit: Visit, owners: Iterable[str]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    for owner in owners:
        if len(tallies) < MAX_TALLIES and (tally := await visit.archive(owner).tally()).calls:
            tallies[owner] = tally
    return tallies


async def live(visit: Visit) -> Response:
    """The HTML fragment of the calls under way, which the list of calls fetches every second."""
    ongoing = await roll_call(visit.site.runtime.bus, visit.owners)
    shown = [
        (call, entries_of(call.events), TimeAxis.spanning(call.seconds, LEAST_LIVE_SECONDS))
        for call in ongoing[:MAX_LIVE_CALLS]
    ]
    return visit.show("live.html", calls=shown, more=len(ongoing) - len(shown))


async def replay(visit: Visit) -> Response:
    """The replay page. Each `call` in the query is `<owner>/<id>`."""
    named = dict.fromkeys(visit.request.query_params.getlist("call"))
    if not 0 < len(named) <= MAX_SIDE_BY_SIDE:
        advice = f"Go back, and tick up to {MAX_SIDE_BY_SIDE} calls to see side by side."
        return visit.notice(400, "Choose the calls", advice)
    replays = []
    for owner, _, call in (name.partition("/") for name in named):
        report = await _report(visit, owner, call)
        if business := visit.businesses.get(owner):
            report = await with_session(business, report)
        replays.append(replay_of(report, owner, sound.tracks(visit, owner, report)))
    return visit.show("replay.html", replays=replays, clock=clock_for(replays))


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
