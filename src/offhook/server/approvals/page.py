"""The page behind an approval link. Opening it answers nothing, as previews open links too."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from offhook.runtime.web.pages import Pages
from offhook.server.approvals.links import CLOSED, LINK_PATH, LinkApprover

MAX_FORM_BYTES = 256

_ANSWERS = {b"answer=yes": True, b"answer=no": False}
_pages = Pages(__package__)


def approval_route(links: LinkApprover) -> Route:
    async def page(request: Request) -> Response:
        token = request.path_params["token"]
        approved = _ANSWERS.get(await request.body()) if request.method == "POST" else None
        if approved is None:
            if question := await links.get(token):
                return _pages.respond("approval.html", question=question)
        elif await links.answer(token, approved=approved):
            if approved:
                return _notice("You approved", "It is done once you have its receipt.")
            return _notice("You declined", "Nothing will be changed.")
        return _notice("This link is closed", CLOSED, 404)

    return Route(
        f"{LINK_PATH}/{{token}}", page, methods=["GET", "POST"], max_body_size=MAX_FORM_BYTES
    )


def _notice(title: str, text: str, status: int = 200) -> Response:
    return _pages.respond("notice.html", status, title=title, text=text)
