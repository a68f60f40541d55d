"""The recordings of a call, for its replay."""

from pathlib import Path

from starlette.responses import FileResponse, Response

from offhook.calls.events import Connected
from offhook.calls.report import CallReport
from offhook.runtime.web.pages import PRIVATE
from offhook.server.dashboard.site import PageNotFound, Visit


def tracks(visit: Visit, owner: str, report: CallReport) -> list[tuple[str, float]]:
    """The address of each leg's sound, with the second of the call at which it begins."""
    starts = [event.at for event in report.events if isinstance(event, Connected)]
    files = _recordings(visit, owner, report.id)
    # A leg that ended before our hello left no file, so those that there are are the last.
    return [
        (visit.url("sound", owner, report.id, str(number)), start)
        for number, start in enumerate(starts[-len(files) :] if files else ())
    ]


async def download(visit: Visit) -> Response:
    named = visit.request.path_params
    owner, call = named["owner"], named["call"]
    if call.isprintable() and await visit.archive(owner).call(call):
        for number, file in enumerate(_recordings(visit, owner, call)):
            if str(number) == named["number"]:
                return FileResponse(file, headers=PRIVATE, media_type="audio/wav")
    raise PageNotFound


def _recordings(visit: Visit, owner: str, call: str) -> list[Path]:
    caller = visit.site.parties.caller
    if business := visit.businesses.get(owner):
        return business.recorder.of(call)
    if caller and caller.platform.archive.owner == owner:
        return caller.platform.recorder.of(call)
    return []
