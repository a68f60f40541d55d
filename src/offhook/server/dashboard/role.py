"""The dashboard's routes. Those in `_PRIVATE` can be reached only through the guard."""

import dataclasses
import hmac
import logging
import secrets
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from offhook.conversation.records.archive import Archive
from offhook.errors import StoreError
from offhook.runtime.context import Runtime
from offhook.runtime.web.pages import PRIVATE
from offhook.runtime.web.sockets import SocketRoute
from offhook.server.dashboard import (
    accuracy,
    approvals,
    calls,
    microphone,
    receipts,
    search,
    sound,
    waiting,
)
from offhook.server.dashboard.access import (
    DASHBOARD_PATH,
    LOGIN_LIFETIME,
    RECEIPT_PATH,
    SECRET_BYTES,
    SESSION_LIFETIME,
    Access,
    Login,
)
from offhook.server.dashboard.desk import calendar, inbox, settings
from offhook.server.dashboard.site import PageNotFound, Site, Visit
from offhook.server.dashboard.wording import PAGES
from offhook.server.parties import Parties

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 64 * 1024

_NOT_FOUND = 404, "Nothing is here", "It may have been deleted, or the address may be wrong."
_NOT_OURS = 403, "Nothing was changed", "Go back, reload the page, and try again."
_LINK_CLOSED = (
    404,
    "This link is closed",
    "It was withdrawn, or its time ran out. Ask for a new one.",
)
_STORE_FAILED = (
    503,
    "The database did not answer",
    "Try again in a moment. If you were changing something, first see whether it was done.",
)

Page = Callable[[Visit], Awaitable[Response]]


async def _log_out(visit: Visit) -> Response:
    await visit.site.access.log_out(visit.session)
    return visit.go_to()


_PRIVATE: list[tuple[str, str, Page]] = [
    ("GET", "", calls.listing),
    ("GET", "/", calls.listing),
    ("GET", "/live", calls.live),
    ("GET", "/replay", calls.replay),
    ("GET", "/sound/{owner}/{call}/{number}", sound.download),
    ("GET", "/receipts/{owner}/{receipt}", receipts.for_visitor),
    ("POST", "/receipts/{owner}/{receipt}", receipts.for_visitor),
    ("GET", "/search", search.page),
    ("GET", "/waiting", waiting.page),
    ("GET", "/desk", calendar.choose),
    ("GET", "/desk/{business}", calendar.page),
    ("POST", "/desk/{business}", calendar.act),
    ("GET", "/desk/{business}/inbox", inbox.page),
    ("POST", "/desk/{business}/inbox", inbox.act),
    ("GET", "/desk/{business}/settings", settings.page),
    ("POST", "/desk/{business}/settings", settings.act),
    ("GET", "/desk/{business}/call", microphone.page),
    ("GET", "/approvals", approvals.page),
    ("POST", "/approvals", approvals.act),
    ("GET", "/accuracy", accuracy.page),
    ("POST", "/logout", _log_out),
]


class Dashboard:
    def __init__(self, site: Site) -> None:
        self._site, self.access = site, site.access
        url = urlsplit(site.access.url)
        self._secure = url.scheme == "https"
        self._cookie = f"offhook-{url.port or url.scheme}"  # a host's ports share their cookies
        self.routes: list[BaseRoute] = [
            _route(f"{DASHBOARD_PATH}/login/{{token}}", self._log_in, "GET", "POST"),
            _route(f"{RECEIPT_PATH}/{{token}}", partial(receipts.by_link, site), "GET"),
            *(
                _route(DASHBOARD_PATH + path, self._guarded(page), method)
                for method, path, page in _PRIVATE
            ),
        ]

    def sockets(self, open_speech: microphone.OpenSpeech) -> list[SocketRoute]:
        return [microphone.socket_route(self._site, self._cookie, open_speech)]

    def _guarded(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def serve(request: Request) -> Response:
            session = await self.access.session(request.cookies.get(self._cookie, ""))
            if session is None or not self._still_here(session.business):
                text = "You are not logged in, or your session has ended."
                return PAGES.respond("login.html", 401, title="Log in", text=text, link=False)
            posted = request.method == "POST"
            form = dict(parse_qsl((await request.body()).decode(errors="replace"), True))
            visit = Visit(self._site, session, request, form if posted else {})
            sent = form.get("form_token", "").encode()
            if posted and not hmac.compare_digest(sent, session.form_token.encode()):
                return visit.notice(*_NOT_OURS)
            visit = dataclasses.replace(visit, badges=await waiting.count_badges(visit))
            try:
                return await page(visit)
            except PageNotFound:
                return visit.notice(*_NOT_FOUND)

        return serve

    def _still_here(self, business: str | None) -> bool:
        return business is None or business in self._site.parties.businesses

    async def _log_in(self, request: Request) -> Response:
        """Opening a link does not spend it, as a chat's preview opens links too.

        It gives the browser a secret, with which that browser alone may use the link again:
        a double tap or a lost answer would otherwise lock its owner out.
        """
        token, cookie = request.path_params["token"], f"{self._cookie}-login"
        browser = request.cookies.get(cookie) or secrets.token_urlsafe(SECRET_BYTES)
        if request.method == "POST":
            session = await self.access.log_in(token, browser)
        elif await self.access.can_log_in(token):
            text = "This link works once, in this browser."
            page = PAGES.respond("login.html", title="Log in", text=text, link=True)
            return self._with_cookie(page, cookie, browser, LOGIN_LIFETIME)
        else:
            session = await self.access.session_from(token, browser)
        if session:
            return self._enter(session)
        text = "It was used already, or its time ran out."
        return PAGES.respond("login.html", 404, title="This link is closed", text=text, link=False)

    def _enter(self, session: Login) -> Response:
        landing = self._site.root + ("/desk" if session.business else "")
        response = RedirectResponse(landing, 303, PRIVATE)
        return self._with_cookie(response, self._cookie, session.token, SESSION_LIFETIME)

    def _with_cookie(self, response: Response, name: str, value: str, life: timedelta) -> Response:
        response.set_cookie(
            name,
            value,
            int(life.total_seconds()),
            path=self._site.root,
            secure=self._secure,
            httponly=True,
            samesite="lax",
        )
        return response


async def open_dashboard(
    runtime: Runtime,
    parties: Parties,
    others: Mapping[str, str] | None = None,
    url: str | None = None,
) -> Dashboard:
    """Open the dashboard.

    `others` names the archives that belong to no party, such as a hosted platform's.
    """
    owners = {key: business.settings.name for key, business in parties.businesses.items()}
    if parties.caller:
        platform = parties.caller.platform
        owners[platform.archive.owner] = platform.settings.name
    for owner, name in (others or {}).items():
        owners[(await Archive.open(runtime.store, owner)).owner] = name
    return Dashboard(Site(runtime, await Access.open(runtime, url), parties, owners))


def _route(path: str, endpoint: Callable[[Request], Awaitable[Response]], *methods: str) -> Route:
    async def serve(request: Request) -> Response:
        started_by = request.headers.get("sec-fetch-site", "same-origin")
        if request.method == "POST" and started_by != "same-origin":
            return _notice(*_NOT_OURS)
        try:
            return await endpoint(request)
        except (
            PageNotFound
        ):  # the guard answers for the pages behind it, so this was a receipt's link
            return _notice(*_LINK_CLOSED)
        except StoreError as problem:
            log.error("a page failed in the store: %s", problem)
            return _notice(*_STORE_FAILED)

    return Route(path, serve, methods=methods, max_body_size=MAX_FORM_BYTES)


def _notice(status: int, title: str, text: str) -> Response:
    return PAGES.respond("notice.html", status, title=title, text=text)
