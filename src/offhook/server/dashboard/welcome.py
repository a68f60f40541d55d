"""The page for a browser at the server's root or at an unknown path. It names nobody."""

from urllib.parse import urlsplit

from starlette.responses import Response

from offhook.server.dashboard.access import DASHBOARD_PATH
from offhook.server.dashboard.wording import PAGES


def welcome(public_url: str, status: int, *, directory: bool = False) -> Response:
    """Make the welcome page. `directory` is whether a switchboard's directory is served."""
    base = urlsplit(public_url).path
    return PAGES.respond(
        "welcome.html",
        status,
        title="An Offhook server" if status == 200 else "There is no page here",
        dashboard=base + DASHBOARD_PATH,
        directory=f"{base}/directory" if directory else None,
    )
