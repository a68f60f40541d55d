"""The detector's evaluation, as `python -m evaluation report` wrote it into the package."""

import re
from functools import cache
from importlib.resources import files

from starlette.responses import Response

from offhook.server.dashboard.site import Visit

_SHARE = re.compile(r"<td>([0-9.]+%) \(([0-9]+) of ([0-9]+)\)</td>")
_SHARE_WITH_BAR = (
    r'<td><b>\1</b> <span class="hint">\2 of \3</span>'
    r'<meter aria-hidden="true" value="\2" max="\3"></meter></td>'
)


async def page(visit: Visit) -> Response:
    return visit.show("accuracy.html", report=_report())


@cache
def _report() -> str:
    from markdown_it import MarkdownIt

    source = (files("offhook.verdict") / "evaluation.md").read_text("utf-8")
    html: str = MarkdownIt("commonmark", {"html": False}).enable("table").render(source)
    html = re.sub(' style="text-align:[a-z]+"', "", html)  # the policy allows no inline style
    return (
        _SHARE.sub(_SHARE_WITH_BAR, html)
        .replace("<th></th>", "<th>Measure</th>")
        .replace("<table>", '<div class="card scroll good" tabindex="0"><table>')
        .replace("</table>", "</table></div>")
    )
