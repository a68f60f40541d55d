"""A receipt as a confirmation card, checked again each time that it is shown."""

from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from offhook.business.business import Business
from offhook.conversation.records.archive import Archive
from offhook.conversation.records.description import describe, intact
from offhook.errors import UsageError, VerificationError
from offhook.protocols.atep.bundle import Verified, verify
from offhook.protocols.atep.receipt import Receipt, receipt_id
from offhook.protocols.atep.values import new_id
from offhook.protocols.canonical import Json
from offhook.runtime.limits import Rate
from offhook.runtime.web.pages import PRIVATE
from offhook.server.dashboard.access import RECEIPT_LINK_LIFETIME
from offhook.server.dashboard.since import find_since
from offhook.server.dashboard.site import PageNotFound, Site, Visit
from offhook.server.dashboard.wording import PAGES

LINK_VIEWS = Rate(30, 60)
"""Of one receipt. Each may ask the desk, which callers need too."""


async def for_visitor(visit: Visit) -> Response:
    """A receipt's page for someone who has logged in.

    Its forms make and withdraw links. Only the login that made a link can see it again.
    """
    access, asked = visit.site.access, visit.form.get("do")
    owner, receipt = (visit.request.path_params[name] for name in ("owner", "receipt"))
    archive = visit.archive(owner)
    bundle = await _bundle(archive, receipt)
    if asked == "withdraw":
        await access.withdraw_receipt_links(owner, receipt)
        return visit.go_to("receipts", owner, receipt, told="withdrawn")
    if asked == "share":
        form = visit.form.get("once") or new_id("form")
        token = visit.session.link_token(owner, receipt, form)
        await access.receipt_link(owner, receipt, token=token)
        return visit.go_to("receipts", owner, receipt, made=form)
    token = visit.session.link_token(owner, receipt, visit.query.get("made", ""))
    links = await access.count_receipt_links(owner, receipt)
    sharing = {
        "link": access.link_of(token) if await access.shared_receipt(token) else None,
        "links": links,
        "days": RECEIPT_LINK_LIFETIME.days,
        "withdrawn": not links and visit.told == "withdrawn",
        "once": new_id("form"),
    }
    return await _show(visit.site, visit.request, archive, bundle, visit=visit, sharing=sharing)


async def by_link(site: Site, request: Request) -> Response:
    shared = await site.access.shared_receipt(request.path_params["token"])
    if shared is None or shared.owner not in site.owners:
        raise PageNotFound
    key = f"receipt views {shared.owner} {shared.receipt}"
    if await site.runtime.limiter.take(key, LINK_VIEWS):
        text = "This receipt has been opened many times just now. Try again in a minute."
        return PAGES.respond("notice.html", 429, title="Too many views", text=text)
    archive = Archive(site.runtime.store, shared.owner)
    return await _show(site, request, archive, await _bundle(archive, shared.receipt))


async def _bundle(archive: Archive, receipt: str) -> Json:
    if receipt.isprintable() and (bundle := await archive.bundle(receipt)):
        return bundle
    raise PageNotFound


async def _show(
    site: Site, request: Request, archive: Archive, bundle: Json, **context: Any
) -> Response:
    receipt, name = Receipt.from_wire(bundle["receipt"]), receipt_id(bundle["receipt"])
    wanted = request.query_params.get("as")
    if wanted == "json":
        return _download(msgspec.json.encode(bundle), f"{name}.json", "application/json")
    verified, finding = _check(bundle)
    since, event = None, None
    if verified:
        answerer = await _answerer(site, archive, receipt, name)
        since = await find_since(bundle, archive, answerer, site.runtime.fetcher)
        event = _event(since.latest if since else receipt)
    if wanted == "ics" and event:
        return _download(event, f"{name}.ics", "text/calendar")
    return PAGES.respond(
        "receipt.html",
        id=name,
        receipt=receipt,
        described=describe(receipt),
        verified=verified,
        finding=finding,
        since=since,
        has_event=event is not None,
        **context,
    )


def _check(bundle: Json) -> tuple[Verified | None, str]:
    """What was verified, if anything, and the finding in words."""
    try:
        verified = verify(bundle)
    except VerificationError as problem:
        return None, str(problem)
    return verified, intact(verified)


async def _answerer(site: Site, archive: Archive, receipt: Receipt, name: str) -> Business | None:
    """The business on this node that keeps the receipt too. To be named in it is not enough."""
    businesses = site.parties.businesses
    if archive.owner in businesses:
        return businesses[archive.owner]
    named = next((b for b in businesses.values() if b.identity.url == receipt.party.card), None)
    return named if named and await named.archive.bundle(name, with_log=False) else None


def _event(receipt: Receipt) -> bytes | None:
    from offhook.conversation.records.ical import to_ical  # icalendar is slow to import

    try:
        return to_ical(receipt)
    except UsageError:
        return None


def _download(content: bytes, name: str, kind: str) -> Response:
    headers = {**PRIVATE, "Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=kind)
