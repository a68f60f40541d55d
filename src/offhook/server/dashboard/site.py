"""What the dashboard shows, and the part of it that one visitor may see."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from offhook.business.business import Business
from offhook.conversation.records.archive import Archive
from offhook.errors import OffhookError
from offhook.runtime import clock
from offhook.runtime.context import Runtime
from offhook.runtime.web.pages import PRIVATE
from offhook.server.dashboard.access import DASHBOARD_PATH, Access, Login
from offhook.server.dashboard.wording import PAGES
from offhook.server.parties import Parties

TOLD_SECONDS = 15
"""How long a page goes on saying that something was done."""
REFRESH_HEADER = "offhook-refresh"
"""Sent by an open page that updates itself, with the tag of the last answer that it had."""


def fingerprint(value: object) -> str:
    """A short digest of `value`, which shows whether it has changed."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


@dataclass(frozen=True)
class Badges:
    inbox: int = 0
    approvals: int = 0


class PageNotFound(OffhookError):
    """The page does not exist, or is someone else's. A visitor cannot tell which."""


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
    badges: Badges = Badges()

    @property
    def query(self) -> Mapping[str, str]:
        return self.request.query_params

    @property
    def is_refresh(self) -> bool:
        """Whether an open page is refreshing, and so will use only its `data-live` parts."""
        return REFRESH_HEADER in self.request.headers

    @property
    def here(self) -> str:
        """This page's address, as a browser sees it."""
        path = self.request.scope["raw_path"].decode("latin-1").partition(DASHBOARD_PATH)[2]
        return f"{self.site.root}{path}?{urlencode(self.request.query_params.multi_items())}"

    @property
    def told(self) -> str:
        """The message from the form that led here, while it is still recent."""
        told, _, at = self.query.get("told", "").rpartition("@")
        fresh = at.isdecimal() and 0 <= clock.timestamp() - float(at) < TOLD_SECONDS
        return told if fresh else ""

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

    @cached_property
    def business(self) -> Business | None:
        """The business whose front desk this visit is at, or the only one that there is."""
        if key := self.request.path_params.get("business", self.query.get("desk")):
            return self.businesses.get(key)
        return next(iter(self.businesses.values())) if len(self.businesses) == 1 else None

    def require_business(self) -> Business:
        if self.business is None:
            raise PageNotFound
        return self.business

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
        if not self.is_refresh:
            return PAGES.respond(template, status, visit=self, **context)
        page = PAGES.respond(template, status, visit=self, style="", script="", **context)
        page.headers[REFRESH_HEADER] = tag = fingerprint(page.body)
        unchanged = tag == self.request.headers[REFRESH_HEADER]
        return Response(status_code=204, headers=PRIVATE) if unchanged else page

    def notice(self, status: int, title: str, text: str) -> Response:
        return self.show("problem.html", status, title=title, text=text)

    def go_to(self, *segments: str, **query: object) -> Response:
        if query.get("told"):
            query["told"] = f"{query['told']}@{int(clock.timestamp())}"
        return RedirectResponse(self.url(*segments, **query), 303, PRIVATE)
