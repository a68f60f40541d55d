"""What the dashboard shows, and the part of it that one visitor may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from offhook.business.business import Business
from offhook.conversation.records.archive import Archive
from offhook.errors import OffhookError
from offhook.runtime.context import Runtime
from offhook.runtime.web.pages import PRIVATE
from offhook.server.dashboard.access import DASHBOARD_PATH, Access, Login
from offhook.server.dashboard.wording import PAGES
from offhook.server.parties import Parties


class PageNotFound(OffhookError):
    """It does not exist, or it is someone else's. A visitor cannot tell which."""


@dataclass(frozen=True)
class Site:
    runtime: Runtime
    access: Access
    parties: Parties
    owners: Mapping[str, str]
    """The name of each archive, by its owner's key."""

    @cached_property
    def root(self) -> str:
        """The dashboard's path as a browser sees it, which a proxy may have put under another."""
        return urlsplit(self.runtime.public_url).path + DASHBOARD_PATH


@dataclass(frozen=True)
class Visit:
    """One request by someone who has logged in. Pages reach data only through this."""

    site: Site
    session: Login
    request: Request
    form: Mapping[str, str]

    @property
    def is_operator(self) -> bool:
        return self.session.business is None

    @cached_property
    def owners(self) -> Mapping[str, str]:
        only = self.session.business
        return self.site.owners if only is None else {only: self.site.owners[only]}

    @cached_property
    def businesses(self) -> dict[str, Business]:
        every = self.site.parties.businesses
        return {key: every[key] for key in self.owners if key in every}

    @property
    def approves(self) -> bool:
        return self.is_operator and self.site.parties.caller is not None

    def archive(self, owner: str) -> Archive:
        if owner not in self.owners:
            raise PageNotFound
        return Archive(self.site.runtime.store, owner)

    def url(self, *segments: str, **query: object) -> str:
        path = "/".join([self.site.root, *(quote(segment, safe="") for segment in segments)])
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{path}?{given}" if given else path

    def show(self, template: str, status: int = 200, /, **context: Any) -> Response:
        return PAGES.respond(template, status, visit=self, **context)

    def notice(self, status: int, title: str, text: str) -> Response:
        return self.show("problem.html", status, title=title, text=text)

    def go_to(self, *segments: str, **query: object) -> Response:
        return RedirectResponse(self.url(*segments, **query), 303, PRIVATE)
